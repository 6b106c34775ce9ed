"""Losses and gradients of the mixture-of-experts objectives."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm

from moe_studio.learning.networks.gating import GateTree
from moe_studio.learning.networks.network import Architecture
from moe_studio.learning.training.job import (
    NetworkGroup,
    TrainingJob,
    TrainingSettings,
    WeightSnapshots,
)
from moe_studio.learning.training.objectives import (
    VARIANCE_FLOOR,
    LikelihoodObjective,
    SquaredErrorObjective,
    build_objective,
)
from tests.helpers import assert_gradient_matches_finite_differences, make_random_rows


def make_random_snapshots(rng, groups):
    weights = 0.7 * rng.standard_normal(sum(group.weight_count for group in groups))
    return WeightSnapshots.from_initial_weights(weights, 1, 2)


@pytest.mark.parametrize("objective_class", [SquaredErrorObjective, LikelihoodObjective])
@pytest.mark.parametrize("tree", [GateTree(1, 3), GateTree(2, 2), GateTree(2, 3), GateTree(3, 2)])
@pytest.mark.parametrize(
    ("output_name", "class_count"), [("softmax", 3), ("logistic", 2), ("linear", 0)]
)
@pytest.mark.parametrize("hidden_count", [0, 2])
def test_gradients_match_finite_differences(
    objective_class, tree, output_name, class_count, hidden_count
):
    rng = np.random.default_rng(0)
    groups = [
        NetworkGroup(Architecture(2, hidden_count, class_count or 1), 0.2, tree.leaf_count),
        NetworkGroup(Architecture(2, 0, tree.branching), 0.1, tree.gate_count),
    ]
    if objective_class is LikelihoodObjective and not class_count:
        groups.append(NetworkGroup(Architecture(0, 0, 1), 0, tree.leaf_count))
    jobs = []
    for row_count in (20, 23):
        snapshots = make_random_snapshots(rng, groups)
        rows = make_random_rows(rng, row_count, 2, class_count)
        row_weights = rng.random(row_count)
        objective = objective_class(tree, output_name)
        jobs.append(
            TrainingJob(rows, tuple(groups), objective, TrainingSettings(), snapshots, row_weights)
        )
    assert_gradient_matches_finite_differences(jobs)


@pytest.mark.parametrize("objective_name", ["squared", "likelihood"])
@pytest.mark.parametrize("tree", [GateTree(1, 4), GateTree(2, 2)])
@pytest.mark.parametrize(("top_k", "balance"), [(None, 0), (1, 0), (1, 0.7), (2, 0), (3, 0.7)])
@pytest.mark.parametrize(
    ("output_name", "class_count"), [("softmax", 3), ("softmax", 2), ("logistic", 2), ("linear", 0)]
)
def test_hidden_and_sparse_gate_gradients_match_finite_differences(
    objective_name, tree, top_k, balance, output_name, class_count, monkeypatch
):
    # With the smallest block size, the expert loads are accumulated over two blocks.
    monkeypatch.setattr("moe_studio.learning.training.stack.BLOCK_ELEMENTS", 1)
    rng = np.random.default_rng(0)
    groups = [
        NetworkGroup(Architecture(2, 0, class_count or 1), 0.2, 4),
        NetworkGroup(Architecture(2, 3, tree.branching), 0.1, tree.gate_count),
    ]
    if objective_name == "likelihood" and not class_count:
        groups.append(NetworkGroup(Architecture(0, 0, 1), 0, 4))
    snapshots = make_random_snapshots(rng, groups)
    objective = build_objective(objective_name, tree, output_name, top_k, balance)
    rows = make_random_rows(rng, 300, 2, class_count)
    job = TrainingJob(rows, tuple(groups), objective, TrainingSettings(), snapshots)
    assert_gradient_matches_finite_differences([job])


def test_balance_loss_matches_closed_form():
    rng = np.random.default_rng(0)
    tree = GateTree(1, 4)
    expert_outputs = rng.standard_normal((1, 4, 1, 50))
    gate_logits = rng.standard_normal((1, 1, 4, 50))
    targets = rng.standard_normal((1, 1, 1, 50))
    unbalanced = SquaredErrorObjective(tree, "linear", 1)
    balanced = SquaredErrorObjective(tree, "linear", 1, 0.5).with_batch_statistics(
        lambda _: [(gate_logits, np.ones((1, 1, 50)))]
    )
    net_inputs = [expert_outputs, gate_logits]
    penalty = balanced.compute_loss(net_inputs, targets) - unbalanced.compute_loss(
        net_inputs, targets
    )
    gate_weights = softmax(gate_logits[0, 0], axis=0)
    loads = np.bincount(gate_weights.argmax(axis=0)) / 50
    assert penalty.mean() == pytest.approx(0.5 * 4 * loads @ gate_weights.mean(axis=1))


def test_hierarchical_losses_match_closed_forms():
    rng = np.random.default_rng(1)
    tree = GateTree(2, 2)
    expert_outputs = rng.standard_normal((1, 4, 1, 9))
    gate_logits = rng.standard_normal((1, 3, 2, 9))
    targets = rng.standard_normal((1, 1, 1, 9))
    log_variances = np.repeat(rng.standard_normal((1, 4, 1, 1)), 9, axis=-1)
    root, left, right = softmax(gate_logits[0], axis=1)
    gate_weights = np.array(
        [root[0] * left[0], root[0] * left[1], root[1] * right[0], root[1] * right[1]]
    )

    mixture_output = (gate_weights * expert_outputs[0, :, 0]).sum(axis=0)
    objective = SquaredErrorObjective(tree, "linear")
    losses = objective.compute_loss([expert_outputs, gate_logits], targets)[0]
    np.testing.assert_allclose(losses, 0.5 * (targets.ravel() - mixture_output) ** 2)

    sds = np.sqrt(VARIANCE_FLOOR + np.exp(log_variances[0, :, 0]))
    densities = norm.pdf(targets.ravel(), expert_outputs[0, :, 0], sds)
    objective = LikelihoodObjective(tree, "linear")
    losses = objective.compute_loss([expert_outputs, gate_logits, log_variances], targets)[0]
    np.testing.assert_allclose(losses, -np.log((gate_weights * densities).sum(axis=0)))
