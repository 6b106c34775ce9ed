"""A top-1 gate multiplies the selected expert's output by its gate value, as in Switch."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm

from moe_studio.experiment.summary import summarise_run
from moe_studio.learning.training.job import split_weights_by_group
from tests.helpers import fit_full_model, make_dataset, train_experiment


@pytest.mark.parametrize("machine", ["mixture", "hierarchical"])
@pytest.mark.parametrize("objective", ["likelihood", "squared"])
@pytest.mark.parametrize("is_regression", [False, True])
def test_gate_weights_depend_on_targets(machine, objective, is_regression):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((120, 2))
    y = x[:, 0] * x[:, 1] if is_regression else x[:, 0] * x[:, 1] > 0
    gate_weights = []
    for targets in (y, rng.permutation(y)):
        dataset = make_dataset(x, targets, is_regression)
        model, _ = fit_full_model(dataset, machine=machine, objective=objective, top_k=1, epochs=20)
        gate_weights.append(split_weights_by_group(model.groups, model.snapshots.weights)[1])
    original_weights, shuffled_weights = gate_weights
    np.testing.assert_array_equal(original_weights[0], shuffled_weights[0])
    assert np.abs(original_weights[-1] - shuffled_weights[-1]).max() > 0.1


@pytest.mark.parametrize("data", ["speech", "mcycle"])
@pytest.mark.parametrize("machine", ["mixture", "hierarchical"])
def test_log_likelihood_and_error_follow_from_reported_coefficients(data, machine):
    run = train_experiment(
        data, machine=machine, member="linear", top_k=1, epochs=20, protocol="all"
    )
    (summary,) = summarise_run(run)["folds"]
    fold = run.folds[0]
    committee = fold.model.build_committee(-1)
    rows, _ = fold.prepare_rows()
    x = run.dataset.x[fold.split.train_indices]
    y = run.dataset.y[fold.split.train_indices]
    gate_outputs = committee.compute_soft_weights(rows.x)
    experts = [summary["experts"][index] for index in gate_outputs.argmax(axis=0)]
    outputs = np.array(
        [
            expert["intercept"] + np.dot(expert["slopes"], row)
            for expert, row in zip(experts, x, strict=True)
        ]
    )
    if run.dataset.classes:
        probabilities = softmax(gate_outputs.max(axis=0) * outputs.T, axis=0)
        np.testing.assert_allclose(
            committee.predict_probabilities(rows.x), probabilities, atol=1e-4
        )
        expected_log_likelihood = np.log(probabilities[y, np.arange(len(y))]).sum()
        expected_error = np.mean(probabilities.argmax(axis=0) != y)
    else:
        predictions = y.mean() + gate_outputs.max(axis=0) * (outputs - y.mean())
        expected_log_likelihood = norm.logpdf(
            y, predictions, [expert["sd"] for expert in experts]
        ).sum()
        expected_error = np.sqrt(np.mean((predictions - y) ** 2))
    assert summary["log_likelihood"] == pytest.approx(expected_log_likelihood, rel=1e-4)
    assert summary["train_error"] == pytest.approx(expected_error, rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_top_one_gate_fits_piecewise_data(seed):
    assert train_experiment("piecewise", machine="mixture", top_k=1, seed=seed).error < 0.26
