"""Stacking: the mixing weights and the out-of-fold errors."""

import numpy as np
import pytest
from scipy.optimize import minimize

from moe_studio.experiment.summary import summarise_run
from moe_studio.machines.stacking import solve_stacking_weights
from tests.helpers import fit_full_model, make_dataset, train_experiment


@pytest.mark.parametrize("seed", range(5))
def test_stacking_weights_match_constrained_optimum(seed):
    rng = np.random.default_rng(seed)
    residuals = rng.standard_normal((4, 4)) @ rng.standard_normal((4, 50)) + rng.standard_normal(50)
    residual_products = residuals @ residuals.T / 50
    optimum = minimize(
        lambda weights: weights @ residual_products @ weights,
        x0=np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        tol=1e-12,
    )
    assert solve_stacking_weights(residual_products) == pytest.approx(optimum.x, abs=1e-4)


@pytest.mark.parametrize("copy_count", [1, 3])
def test_overfitted_member_gets_small_weight(copy_count):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((300, 4))
    y = rng.integers(2, size=300)
    dataset = make_dataset(np.tile(x, (copy_count, 1)), np.tile(y, copy_count))
    run = train_experiment(dataset, machine="stacking", tree_depth=64, epochs=30, protocol="all")
    tree_summary = summarise_run(run)["folds"][0]["members"][1]
    assert run.folds[0].measure().train_trace.member_errors[1] == 0
    assert tree_summary["out_of_fold_error"] > 0.4
    assert tree_summary["weight"] < 0.2


@pytest.mark.parametrize("data", ["speech", "sonar", "ethanol"])
def test_stacking_error_is_below_mean_member_error(data):
    run = train_experiment(data, machine="stacking")
    assert run.error < np.mean([fold.measure().holdout_trace.member_errors for fold in run.folds])


def test_stacking_reports_out_of_fold_rmse():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((200, 2))
    dataset = make_dataset(x, x[:, 0] + 0.5 * rng.standard_normal(200), is_regression=True)
    model, rows = fit_full_model(dataset, machine="stacking", epochs=30)
    expected = rows.target_scale * np.sqrt(
        np.square(model.out_of_fold_predictions - rows.y).mean(axis=1)
    )
    np.testing.assert_allclose(model.out_of_fold_errors[-1], expected, rtol=1e-5)
    assert model.out_of_fold_errors[-1, 0] == pytest.approx(0.5, abs=0.1)
