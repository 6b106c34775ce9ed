"""The structure that members describe, and a committee's additive combination."""

from functools import partial

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.ensemble import GradientBoostingClassifier

from moe_studio.data.load import load_dataset
from moe_studio.learning.networks.network import Network
from moe_studio.learning.networks.radial_basis import RadialBasis
from moe_studio.learning.tree import LeafNode, SplitNode
from moe_studio.machines import MACHINES
from moe_studio.machines.framework.committee import Committee, WeightedSum
from tests.helpers import fit_full_model

ACTIVATIONS = {
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "softmax": partial(softmax, axis=0),
}


def compute_layer_outputs(structure, x):
    """Return the outputs of each layer of `structure` for the row `x`. A tree has one layer."""
    if isinstance(structure, SplitNode):
        is_above = x[structure.input_index] > structure.threshold
        return compute_layer_outputs(structure.right if is_above else structure.left, x)
    if isinstance(structure, LeafNode):
        return [structure.outputs]
    layer_outputs = []
    for layer in structure:
        if isinstance(layer, RadialBasis):
            x = layer(x[:, None])[:, 0]
        else:
            x = ACTIVATIONS[layer.activation](layer.weights @ x + layer.biases)
        layer_outputs.append(x)
    return layer_outputs


@pytest.mark.parametrize(
    "settings",
    [{"machine": kind} for kind in MACHINES] + [{"machine": "average", "member": "mixed"}],
    ids=str,
)
def test_member_structure_reproduces_its_outputs(settings):
    model, rows = fit_full_model(load_dataset("vowels"), epochs=5, members=3, **settings)
    x = rows.x[:, ::300]
    for member in model.build_committee(model.step_count - 1).members:
        outputs_by_row = [compute_layer_outputs(member.describe_structure(), row) for row in x.T]
        outputs_by_layer = [np.transpose(outputs) for outputs in zip(*outputs_by_row, strict=True)]
        np.testing.assert_allclose(outputs_by_layer[-1], member(x), atol=1e-5)
        if isinstance(member, Network):
            activations = member.compute_activations(x)
            for expected, actual in zip(outputs_by_layer, activations, strict=True):
                np.testing.assert_allclose(expected, actual, atol=1e-4)


def test_additive_committee_matches_scikit_learn_gradient_boosting():
    dataset = load_dataset("speech")
    reference = GradientBoostingClassifier(n_estimators=5, learning_rate=0.3, random_state=0).fit(
        dataset.x, dataset.y
    )
    members = [
        lambda x, trees=trees: np.array([tree.predict(x.T) for tree in trees])
        for trees in reference.estimators_
    ]
    log_priors = np.log(np.bincount(dataset.y))
    committee = Committee(members, WeightedSum(np.full(5, 0.3), log_priors), has_log_odds=True)
    np.testing.assert_allclose(
        committee.predict_probabilities(dataset.x.T).T, reference.predict_proba(dataset.x)
    )
