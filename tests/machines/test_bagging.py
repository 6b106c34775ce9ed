"""Bagging and random forests."""

import numpy as np
import pytest

from moe_studio.common.errors import InputError
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import load_builtin_data
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.spec.readouts import select_curves
from moe_studio.figures.tabs import find_tab
from tests.helpers import fit_full_model, make_dataset, train_experiment


def test_members_fit_only_their_samples_and_out_of_bag_error_excludes_them():
    rng = np.random.default_rng(0)
    dataset = make_dataset(rng.standard_normal((300, 2)), rng.integers(3, size=300))
    model, rows = fit_full_model(dataset, machine="bagging", members=25)
    sample_counts = np.array([model.compute_sample_counts(index, 300) for index in range(25)])
    is_out_of_bag = sample_counts == 0
    outputs = np.array([member(rows.x) for member in model.members])
    is_correct = outputs.argmax(axis=1) == rows.y
    assert (sample_counts.sum(axis=1) == 300).all()
    assert is_correct[sample_counts > 0].all()
    assert is_correct[is_out_of_bag].mean() < 0.4
    out_of_bag_predictions = (outputs * is_out_of_bag[:, None]).sum(axis=0).argmax(axis=0)
    expected_error = (out_of_bag_predictions != rows.y).mean()
    assert run_to_completion(model.compute_out_of_bag_errors(rows, 25))[-1] == expected_error


def test_fewer_features_per_split_reduce_tree_correlation():
    scene = Scene(train_experiment("sonar", machine="forest", members=2), View())
    (curve,) = select_curves(
        find_tab(scene, "diagnostics", "correlation").build_complete_blocks(scene)[0]
    )
    assert curve.y[0] < 0.7 * curve.y[-1]


def test_forest_exceeding_memory_is_rejected_before_training(monkeypatch):
    monkeypatch.setattr("moe_studio.experiment.memory.get_available_memory", lambda: 10**8)
    with pytest.raises(InputError, match="shallower trees"):
        train_experiment("ctg", machine="forest", members=2000)


@pytest.mark.parametrize("kind", ["bagging", "forest"])
def test_voting_gives_each_member_one_vote(kind):
    settings = {"machine": kind, "members": 7, "tree_depth": 2}
    dataset = load_builtin_data("speech").dataset
    model, rows = fit_full_model(dataset, combine="vote", **settings)
    predictions = np.array([member(rows.x).argmax(axis=0) for member in model.members])
    vote_fractions = [(predictions == code).mean(axis=0) for code in range(rows.class_count)]
    np.testing.assert_allclose(
        model.build_committee(6).predict_display_scores(rows.x), vote_fractions, atol=1e-6
    )
    averaging_model, _ = fit_full_model(dataset, combine="average", **settings)
    assert np.abs(averaging_model.build_committee(6)(rows.x) - vote_fractions).max() > 0.1
