"""Mixtures of experts that are trained by gradient descent."""

import json

import numpy as np
import pytest

from moe_studio.common.errors import InputError
from moe_studio.machines import MACHINES
from tests.helpers import build_experiment, train_and_summarise, train_experiment


@pytest.mark.parametrize(("data", "max_error"), [("speech", 0.10), ("mcycle", 28)])
def test_four_linear_experts_reach_target_error(data, max_error):
    summary = train_and_summarise(data, machine="mixture", member="linear", experts=4, repeats=10)
    assert summary["error"] < max_error


def test_one_linear_expert_matches_least_squares():
    run = train_experiment("mcycle", machine="mixture", member="linear", experts=1, weight_decay=0)
    fold = run.folds[0]
    x = fold.dataset.x[:, 0]
    y = fold.dataset.y
    coefficients = np.polyfit(x[fold.split.train_indices], y[fold.split.train_indices], 1)
    predictions = np.polyval(coefficients, x[fold.split.holdout_indices])
    expected_error = np.mean((predictions - y[fold.split.holdout_indices]) ** 2) ** 0.5
    assert fold.measure().error == pytest.approx(expected_error, rel=1e-3)


@pytest.mark.parametrize("data", ["speech", "tone"])
@pytest.mark.parametrize("objective", ["likelihood", "squared"])
def test_expert_error_contributions_sum_to_total_error(data, objective):
    fold = train_experiment(data, machine="hierarchical", branching=3, objective=objective).folds[0]
    measurement = fold.measure()
    assert measurement.train_trace.mean_gate_weights.sum() == pytest.approx(1, abs=1e-5)
    expected = measurement.error if fold.dataset.classes else measurement.error**2
    assert fold.compute_diagnostics().error_contributions.sum() == pytest.approx(expected, rel=1e-4)


def test_unused_expert_adds_note():
    for fold in train_experiment("speech", machine="mixture", experts=8, weight_decay=1).folds:
        assert fold.measure().train_trace.mean_gate_weights.min() < 0.0125
        assert "fell out of use" in fold.model.notes[0].text
    assert not train_experiment("speech", machine="mixture", experts=2, epochs=2).notes


@pytest.mark.parametrize(
    "kind",
    [
        kind
        for kind, machine_class in MACHINES.items()
        if not machine_class.regression_error_message and machine_class().has_networks
    ],
)
def test_divergence_adds_note(kind):
    summary = train_and_summarise("mcycle", machine=kind, optimiser="gd", learning_rate=1000)
    notes = json.loads(json.dumps(summary, allow_nan=False))["notes"]
    assert any("diverged" in note for note in notes)


def test_gate_tree_with_too_many_experts_is_rejected():
    with pytest.raises(InputError, match="makes 125 experts"):
        build_experiment(machine="hierarchical", depth=3, branching=5)
