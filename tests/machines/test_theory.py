"""Theoretical bounds and formulas, compared with measured errors and with SciPy."""

import numpy as np
import pytest
from scipy import stats

from moe_studio.data.preprocessing import PreparedRows
from moe_studio.figures.machines.average import get_validation_members
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.spec.readouts import select_curves
from moe_studio.figures.tabs import find_tab
from moe_studio.learning.theory import compute_filtering_bound, compute_majority_vote_error
from moe_studio.machines.framework.agreement import compute_error_correlation, measure_agreement
from moe_studio.machines.framework.committee import Committee, WeightedSum
from tests.helpers import train_experiment


def build_tab_blocks(run, panel, tab_key, **view_fields):
    scene = Scene(run, View(**view_fields))
    return find_tab(scene, panel, tab_key).build_complete_blocks(scene)


@pytest.mark.parametrize("boost", ["reweight", "resample"])
@pytest.mark.parametrize("shows_mean", [False, True])
def test_adaboost_training_error_stays_below_bound(boost, shows_mean):
    run = train_experiment("sonar", machine="adaboost", members=30, boost=boost)
    figure = build_tab_blocks(run, "curves", "error", shows_mean=shows_mean)[0]
    training_curve, _, bound_curve = select_curves(figure)
    assert (training_curve.y <= bound_curve.y).all()
    # The bound is the mean exponential loss under the textbooks' vote weights, half of SAMME's.
    losses = []
    for fold in run.folds[: 2 if shows_mean else 1]:
        train_rows, _ = fold.prepare_rows()
        margins = fold.model.compute_margins(29, train_rows)
        losses.append(np.exp(-margins * sum(fold.model.vote_weights) / 2).mean())
    assert bound_curve.y[-1] == pytest.approx(100 * np.mean(losses))


@pytest.mark.parametrize("seed", range(4))
def test_filtering_error_stays_below_bound(seed):
    (fold,) = train_experiment(
        "moons", machine="filtering", member="linear", seed=seed, protocol="holdout"
    ).folds
    errors = fold.compute_diagnostics()
    assert errors[0] == fold.measure(0).error
    assert fold.measure().error <= max(
        compute_filtering_bound(min(0.5, errors.max())), errors.max()
    )
    assert compute_filtering_bound(0.2) == pytest.approx(stats.binom.sf(1, 3, 0.2))


def test_majority_vote_error_counts_tie_as_half_error():
    half_tie_probability = stats.binom.pmf(2, 4, 0.3) / 2
    expected = (
        0.3,
        0.3,
        stats.binom.sf(2, 4, 0.3) + half_tie_probability,
        stats.binom.sf(10, 21, 0.3),
    )
    assert compute_majority_vote_error(0.3, np.array([1, 2, 4, 21])) == pytest.approx(expected)
    run = train_experiment("moons", machine="average", combine="vote", members=5, epochs=10)
    _, binomial_curve = select_curves(build_tab_blocks(run, "diagnostics", "theory")[0])
    member_error = run.folds[0].measure().holdout_trace.member_errors.mean()
    assert binomial_curve.y[-1] == pytest.approx(100 * stats.binom.sf(2, 5, member_error))


@pytest.mark.parametrize("shared_fraction", [0, 0.6])
def test_error_correlation_equals_shared_variance_fraction(shared_fraction):
    rng = np.random.default_rng(0)
    shared_noise = shared_fraction**0.5 * rng.standard_normal(20_000)
    independent_noise = (1 - shared_fraction) ** 0.5 * rng.standard_normal((12, 1, 20_000))
    residuals = shared_noise + independent_noise
    # The targets are 0, so each member's outputs are its residuals.
    members = [lambda x, outputs=outputs: outputs for outputs in residuals]
    committee = Committee(members, WeightedSum.create_uniform(12))
    rows = PreparedRows(residuals[0], np.zeros(20_000), class_count=0)
    agreement = measure_agreement(committee, rows)
    correlation = compute_error_correlation(
        agreement.committee_mse[-1], agreement.mean_member_mse[-1], member_count=12
    )
    assert correlation == pytest.approx(shared_fraction, abs=0.01)
    assert agreement.correlations == pytest.approx(np.corrcoef(residuals[:10, 0]), abs=0.001)
    expected_mse = shared_fraction + (1 - shared_fraction) / np.arange(1, 13)
    assert agreement.committee_mse == pytest.approx(expected_mse, abs=0.03)


def test_validation_tab_plots_holdout_against_validation_errors():
    run = train_experiment("sonar", machine="average", members=4, epochs=20)
    points = build_tab_blocks(run, "diagnostics", "validation")[0].layers[1]
    validation_members = get_validation_members(run, run.folds[0]).networks
    _, holdout_rows = run.folds[0].prepare_rows()
    assert points.y.tolist() == [
        100 * holdout_rows.compute_error(network(holdout_rows.x)) for network in validation_members
    ]
    assert points.x[points.marker_indices == 1] == points.x.min()
