"""Tests of the claims in the built-in lessons, against what each step displays at its own seed.

A test's name starts with the lesson index and the step number. A claim about the model, which no
tab states as a number, is checked on the displayed fold.
"""

import numpy as np
import pytest

from moe_studio.common.arrays import compute_argmax
from moe_studio.figures.maps.grid import get_grid
from moe_studio.figures.spec.description import Band, Boxes, Derivation, Line, Points, Table
from tests.lessons.screen import parse_number, show_step

HOLDOUT_CURVE = "holdout error"
TRAINING_CURVE = "training error"


def read_training_error(screen):
    return screen.read_curve("Error", TRAINING_CURVE).y[-1]


def read_squared_errors(screen):
    """Return the members' mean squared error, the ambiguity and the committee's squared error."""
    return screen.read_column("Members", 1)


def read_bound(screen, heading):
    return screen.read_column("Bound", heading)[-1]


def read_gate_outputs(screen):
    """Return the gate's curves below a fit, shaped (expert, x)."""
    return np.array([line.y for line in screen.read_layers("Fit", Line, 1) if line.name])


def read_loads(screen):
    return np.array([box.y_range[1] for box in screen.read_layers("Load", Boxes)[0].boxes])


def read_bands(screen):
    """Return the heights of the bands for noise, bias² and variance, by member count."""
    return [band.high - band.low for band in screen.read_layers("By members", Band)]


def compute_row_weights(screen):
    scene = screen.scene
    row_weights = scene.model.compute_row_weights(scene.step, scene.train_rows)
    return row_weights / row_weights.sum()


def compute_top_expert_error(screen):
    """Return the RMSE if only the expert with the largest gate output predicts each row."""
    committee = screen.scene.committee
    rows = screen.scene.holdout_rows
    top_experts = compute_argmax(committee.compute_soft_weights(rows.x))
    top_outputs = np.choose(top_experts, [expert(rows.x) for expert in committee.members])
    return rows.compute_error(top_outputs)


def test_0_1_committee_outperforms_most_networks_selected_on_validation():
    screen = show_step(0, 1)
    (points,) = screen.read_layers("Validation", Points)
    star_errors = points.y[points.marker_indices == 1]
    assert (len(points.y), len(star_errors)) == (60, 6)
    assert (star_errors > screen.error).mean() > 0.5
    assert parse_number(screen.read_text("Validation")) > 0


def test_0_2_committee_averages_two_mlps_and_two_rbf_networks():
    screen = show_step(0, 2)
    members = screen.scene.model.members
    assert [member.input_transform is None for member in members] == [True, False, True, False]
    assert screen.read_column("Working", "Weight") == [0.25, 0.25, 0.25, 0.25, 1]


@pytest.mark.parametrize("step_number", [2, 3, 4, 5, 6, 11])
def test_0_only_gated_mixing_weights_depend_on_input(step_number):
    scene = show_step(0, step_number).scene
    mixing_weights = scene.committee.compute_mixing_weights(scene.train_rows.x)
    weight_range = np.ptp(mixing_weights, axis=1).max()
    assert weight_range > 0.8 if step_number >= 5 else weight_range == 0
    assert mixing_weights.min() >= 0
    np.testing.assert_allclose(mixing_weights.sum(axis=0), 1, rtol=1e-5)


@pytest.mark.parametrize("step", [(0, 3), (3, 1)])
def test_0_3_and_3_1_filtering_halves_error_and_consumes_extra_rows(step):
    screen = show_step(*step)
    first_member_error, *_, committee_error = screen.read_bars("Filters")
    assert committee_error < first_member_error / 2
    assert screen.read_column("Filters", 1) == [300] * 3
    assert min(screen.read_column("Filters", "Consumed")[1:]) > 1.5 * 300
    mixing_weights = screen.read_column("Working", "Weight")[:3]
    assert max(mixing_weights) < sum(mixing_weights) / 2


def test_0_4_lower_weighted_error_gives_larger_vote_weight():
    screen = show_step(0, 4)
    errors = np.array(screen.read_column("Margins", 1))
    vote_weights = screen.read_column("Margins", 2)
    assert vote_weights == pytest.approx(np.log((100 - errors) / errors), abs=0.01)
    assert len(set(vote_weights)) == 4


def test_0_7_gradient_descent_lowers_loss_in_every_epoch():
    screen = show_step(0, 7)
    losses = screen.read_curve("Loss", "Committee, training").y
    assert len(losses) == 201
    assert (np.diff(losses) < 0).all()
    assert screen.error < 6


def test_0_8_error_is_half_sum_of_squared_residuals():
    screen = show_step(0, 8)
    (derivation,) = screen.read_blocks("Row error", Derivation)
    rows = screen.scene.train_rows
    expected = 0.5 * np.square(screen.scene.committee(rows.x) - rows.targets).sum()
    error_text = derivation.steps[-2].expression.rpartition("=")[2]
    assert parse_number(error_text) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("step_number", "title"), [(9, "Gate update"), (10, "Expert update")])
def test_0_9_and_10_worked_update_equals_change_made_by_training(step_number, title):
    (derivation,) = show_step(0, step_number).read_blocks(title, Derivation)
    update, change = (step.expression.rpartition("=")[2] for step in derivation.steps[-2:])
    assert "training made" in derivation.steps[-1].name
    assert parse_number(update) == pytest.approx(parse_number(change), rel=1e-3)


def test_1_1_members_disagree_far_from_training_rows():
    screen = show_step(1, 1)
    scene = screen.scene

    def compute_member_variance(x):
        return np.var([member(x) for member in scene.committee.members], axis=0).mean()

    assert len(scene.train_rows) == 60
    grid_variance = compute_member_variance(get_grid(scene).x)
    assert grid_variance > 3 * compute_member_variance(scene.train_rows.x)
    committee_error, member_error = screen.read_bars("Members")
    assert committee_error <= member_error


def test_1_2_committee_outperforms_best_member_on_validation():
    screen = show_step(1, 2)
    committee_error, member_error, selected_error = screen.read_bars("Members")
    assert committee_error < min(member_error, selected_error)
    assert len(screen.scene.selected_folds) == 10
    assert 18 <= len(screen.scene.model.validation_rows) <= 22


def test_1_3_error_reduction_equals_ambiguity_and_comes_mostly_from_first_members():
    member_error, ambiguity, committee_error = read_squared_errors(show_step(1, 3))
    assert committee_error == pytest.approx(member_error - ambiguity, abs=2e-4)
    assert read_squared_errors(show_step(1, 3, members=5))[1] > ambiguity / 2 > 0


def test_1_4_averaging_linear_members_helps_only_with_bootstrap():
    screen = show_step(1, 4)
    committee_error, member_error = screen.read_bars("Members")
    assert committee_error == pytest.approx(member_error, abs=0.1)
    assert read_squared_errors(screen)[1] < 0.001
    bootstrap_screen = show_step(1, 4, bootstrap=True)
    committee_error, member_error = bootstrap_screen.read_bars("Members")
    assert committee_error < member_error - 1
    assert read_squared_errors(bootstrap_screen)[1] > 0.03


def test_2_1_large_network_overfits():
    screen = show_step(2, 1)
    holdout_curve = screen.read_curve("Error", HOLDOUT_CURVE)
    assert screen.bayes_error == 18.5
    assert read_training_error(screen) < 5
    assert holdout_curve.x[holdout_curve.y.argmin()] <= 100
    assert screen.error > holdout_curve.y.min() + 2


def test_2_2_weight_decay_raises_training_error_and_lowers_holdout_error():
    assert read_training_error(show_step(2, 2)) > read_training_error(show_step(2, 1))
    assert show_step(2, 2).error < show_step(2, 1).error


def test_2_3_averaging_does_not_reduce_bias_of_small_network():
    noise, bias, variance = read_bands(show_step(2, 3))
    assert (bias > np.maximum(variance, noise)).all()
    assert bias[-1] == pytest.approx(bias[0], rel=0.05)


def test_2_4_averaging_reduces_variance_but_not_bias():
    screen = show_step(2, 4)
    noise, bias, variance = read_bands(screen)
    assert 0.01 < variance[-1] < variance[0] / 2
    assert variance[-2] - variance[-1] < (variance[0] - variance[1]) / 10
    assert bias[-1] == pytest.approx(bias[0], rel=0.05)
    (measured_points,) = screen.read_layers("By members", Points)
    np.testing.assert_allclose(measured_points.y, bias + variance + noise, rtol=0.05)


@pytest.mark.slow
def test_2_5_variance_dominates_late_in_training():
    screen = show_step(2, 5)
    member_bias, committee_bias = screen.read_column("By epochs", "Bias²")
    member_variance, committee_variance = screen.read_column("By epochs", "Variance")
    assert committee_bias == pytest.approx(member_bias, abs=0.001)
    assert 5 * member_bias < committee_variance < member_variance


def test_2_6_committee_is_best_with_over_trained_members():
    screen = show_step(2, 6)
    member_epoch, committee_epoch = screen.read_column("By epochs", "Epoch of the lowest sum")
    assert committee_epoch > 2 * member_epoch
    member_curve = screen.read_curve("By epochs", "one network, their sum")
    committee_curve = screen.read_curve("By epochs", "committee, their sum")
    early_index, late_index = np.searchsorted(member_curve.x, [member_epoch, committee_epoch])
    assert member_curve.y[late_index] > 1.05 * member_curve.y[early_index]
    assert committee_curve.y[late_index] < 0.97 * committee_curve.y[early_index]
    bias = screen.read_curve("By epochs", "one network, bias²").y
    assert bias[late_index] < bias[early_index]
    member_variance, committee_variance = screen.read_column("By epochs", "Variance")
    assert 0.4 < committee_variance / member_variance < 0.6


def test_3_2_boosting_stumps_lowers_error_and_upweights_rows_near_boundary():
    screen = show_step(3, 2)
    assert screen.at_step(0).error == pytest.approx(40, abs=2)
    assert screen.error < 8
    scene = screen.scene
    rows = scene.train_rows
    row_weights = compute_row_weights(screen)
    positive_probability = scene.dataset.distribution.compute_conditional_mean(
        scene.fold.preprocessor.to_data_units(rows.x)
    )
    is_unambiguous = np.where(rows.y, positive_probability, 1 - positive_probability) > 0.9
    assert row_weights[~is_unambiguous].mean() > 3 * row_weights[is_unambiguous].mean()


def test_3_3_resampling_matches_reweighting_with_members_near_chance():
    screen = show_step(3, 3)
    assert screen.error == pytest.approx(show_step(3, 3, boost="reweight").error, abs=2)
    assert 42 < screen.read_curve("Weighted error", "member").y[50:].mean() < 50


def test_3_4_recursion_iterates_bound_from_worst_member():
    screen = show_step(3, 4)
    bounds = screen.read_curve("Recursion", "3ε² − 2ε³, iterated").y / 100
    assert 100 * bounds[0] == pytest.approx(max(screen.read_column("Theory", 1)), abs=0.05)
    errors = bounds[:-1]
    # The probability that exactly two, or all three, of three independent members are wrong.
    np.testing.assert_allclose(bounds[1:], 3 * errors**2 * (1 - errors) + errors**3)
    assert screen.read_column("Recursion", "4") == [81, pytest.approx(100 * bounds[4], abs=0.05)]
    assert bounds[4] < 0.001
    assert screen.error < 100 * bounds[1]
    assert screen.bayes_error == 5


@pytest.mark.slow
def test_3_5_mislabelled_rows_gain_weight_and_raise_holdout_error():
    screen = show_step(3, 5)
    clean_screen = show_step(3, 5, label_noise=0)
    holdout_errors = screen.read_curve("Error", HOLDOUT_CURVE).y
    clean_errors = clean_screen.read_curve("Error", HOLDOUT_CURVE).y
    assert read_training_error(screen) == 0
    assert holdout_errors.argmin() < 20
    assert screen.error - holdout_errors.min() > max(2, clean_errors[-1] - clean_errors.min())
    train_indices = screen.scene.fold.split.train_indices
    is_flipped = (screen.scene.dataset.y != clean_screen.scene.dataset.y)[train_indices]
    row_weights = compute_row_weights(screen)
    assert row_weights[is_flipped].mean() > 1.5 * row_weights[~is_flipped].mean()


def test_3_6_outliers_are_among_few_rows_with_half_of_weight():
    screen = show_step(3, 6)
    scene = screen.scene
    row_weights = compute_row_weights(screen)
    order = np.argsort(-row_weights)
    assert 15 / len(order) == pytest.approx(0.05, abs=0.002)
    assert row_weights[order[:15]].sum() == pytest.approx(0.5, abs=0.06)
    largest_indices = scene.fold.split.train_indices[order[:10]]
    is_hod = scene.dataset.y == scene.dataset.classes.index("hod")
    largest_hod_values = scene.dataset.x[largest_indices[is_hod[largest_indices]], 0]
    assert {592, 1300} <= set(largest_hod_values)
    low, high = np.quantile(scene.dataset.x[is_hod, 0], [0.03, 0.97])
    assert 592 < low < high < 1300
    assert screen.error > screen.read_curve("Error", HOLDOUT_CURVE).y.min() + 2


def test_4_1_one_hidden_unit_confuses_vowels_within_each_cluster():
    screen = show_step(4, 1)
    assert round(screen.error) == 17
    vowels = "heed", "hid", "hod", "hud"
    counts = np.array([screen.read_column("Confusion", vowel) for vowel in vowels])
    np.fill_diagonal(counts, 0)
    assert counts[:2, :2].sum() + counts[2:, 2:].sum() > 0.85 * counts.sum()


def test_4_2_partition_starts_diffuse_and_ends_with_two_vowels_in_each_region():
    screen = show_step(4, 2)
    assert parse_number(screen.read_text("Regions")) < 0.55
    objective = screen.read_curve("Loss", "objective").y
    assert (np.diff(objective) <= 1e-9).all()
    assert objective[-1] < objective[0] / 2
    assert screen.at_step(None).read_column("Regions", "Classes") == [2, 2]


def test_4_3_experts_lower_error_and_fail_outside_their_regions():
    screen = show_step(4, 3)
    assert round(screen.error) == 8
    scene = screen.scene
    regions = scene.model.partition.assign_regions(scene.holdout_rows.x)
    for expert_index, expert in enumerate(scene.committee.members):
        outside_rows = scene.holdout_rows.select_rows(regions != expert_index)
        assert outside_rows.compute_error(expert(outside_rows.x)) > 0.9


def test_4_4_experts_cause_most_errors_and_voting_is_much_worse():
    screen = show_step(4, 4)
    first_error, second_error, gate_error, *_ = screen.read_column("Errors", 1)
    assert first_error + second_error > 10 * gate_error
    assert show_step(4, 4, combine="vote").error > 3 * screen.error
    scene = screen.scene
    confidences = [expert(scene.holdout_rows.x).max(axis=0) for expert in scene.committee.members]
    regions = scene.model.partition.assign_regions(scene.holdout_rows.x)
    assert (np.argmax(confidences, axis=0) != regions).mean() > 1 / 3


def test_4_4_equal_errors_are_not_called_higher():
    gate_row = show_step(4, 4).read_blocks("Errors", Table)[-1].rows[-1]
    assert list(gate_row.cells) == ["Gate", "0.0", "0.0", "equal"]


def test_5_1_more_weights_raise_bound_but_not_holdout_error():
    small_screen = show_step(5, 1)
    large_screen = show_step(5, 1, hidden=32)
    assert read_training_error(large_screen) < read_training_error(small_screen)
    assert read_bound(large_screen, "Orig.") > 2 * read_bound(small_screen, "Orig.")
    assert large_screen.error == pytest.approx(small_screen.error, abs=2)


def test_5_2_sonar_bound_is_vacuous_and_dominated_by_gate_penalty():
    screen = show_step(5, 2)
    *expert_terms, gate_term, total = screen.read_column("Bound", "Orig.")
    assert total == pytest.approx(173, abs=2)
    assert gate_term > max(expert_terms)
    assert screen.read_column("Bound", "α %")[-1] < 1
    assert screen.read_column("Bound", "d")[-1] == 380
    assert screen.read_column("Bound", "m")[-1] == 104


def test_5_3_ctg_bound_equals_error_near_divisor_18():
    assert parse_number(show_step(5, 3).read_text("Divisor")) == pytest.approx(18, abs=3)


def test_5_4_only_original_bound_holds_on_cleveland():
    screen = show_step(5, 4)
    assert read_training_error(screen) < 10
    assert 40 < screen.error < read_bound(screen, "Orig.")
    assert screen.error - read_bound(screen, "Corr.") == pytest.approx(20, abs=3)


def test_5_5_redundant_units_raise_original_bound_but_not_effective_bound():
    small_screen = show_step(5, 5)
    large_screen = show_step(5, 5, hidden=32)
    assert 1.7 < read_bound(large_screen, "Orig.") / read_bound(small_screen, "Orig.") < 2
    small_bound = read_bound(small_screen, "Eff.")
    assert read_bound(large_screen, "Eff.") == pytest.approx(small_bound, rel=0.1)


def test_6_1_gate_learns_breakpoints():
    screen = show_step(6, 1)
    assert np.abs(read_gate_outputs(screen.at_step(0)) - 1 / 3).max() < 0.15
    segments = np.digitize(screen.read_curve("Fit", "Expert 1", 1).x, [-0.3, 0.4])
    gate_outputs = read_gate_outputs(screen)
    point_counts = np.zeros((3, 3))
    np.add.at(point_counts, (segments, gate_outputs.argmax(axis=0)), 1)
    assert sorted(point_counts.argmax(axis=1)) == [0, 1, 2]
    assert point_counts.max(axis=1).sum() > 0.95 * point_counts.sum()
    assert gate_outputs.max(axis=0).mean() > 0.9


def test_6_2_likelihood_objective_makes_each_expert_accurate_individually():
    screen = show_step(6, 2)
    assert read_gate_outputs(screen).max(axis=0).mean() > 0.95
    assert compute_top_expert_error(screen) < 1.1 * screen.error


def test_6_3_squared_objective_fits_better_with_individually_inaccurate_experts():
    likelihood_screen = show_step(6, 2)
    screen = show_step(6, 3)
    assert screen.error < likelihood_screen.error
    likelihood_top_output = read_gate_outputs(likelihood_screen).max(axis=0).mean()
    assert read_gate_outputs(screen).max(axis=0).mean() < likelihood_top_output
    assert compute_top_expert_error(screen) > 2 * screen.error


def test_6_4_each_level_of_linear_gates_lowers_error():
    errors = [show_step(6, 4, depth=depth).error for depth in (1, 2, 3, 4)]
    assert (np.diff(errors) < 0).all()
    assert 28 < errors[0] < 40
    assert errors[-1] < 6


def test_7_1_bagging_outperforms_its_trees_and_out_of_bag_error_estimates_holdout_error():
    screen = show_step(7, 1)
    committee_error, member_error = screen.read_bars("Members")
    assert member_error - committee_error == pytest.approx(7, abs=1)
    out_of_bag_error = screen.read_curve("Error", "out-of-bag error").y[-1]
    assert out_of_bag_error == pytest.approx(screen.error, abs=2)


def test_7_2_and_3_boosting_improves_stumps_more_than_bagging():
    bagging_screen = show_step(7, 2)
    assert bagging_screen.read_bars("Members") == pytest.approx([34, 46], abs=1)
    assert bagging_screen.bayes_error == 0
    assert show_step(7, 3, members=150).error < show_step(7, 3).error < bagging_screen.error - 5


def test_7_4_and_5_label_noise_harms_boosting_more_than_bagging():
    boosting_screen = show_step(7, 4)
    bagging_screen = show_step(7, 5)
    assert round(boosting_screen.error) == 28
    assert read_training_error(boosting_screen) < boosting_screen.bayes_error - 10
    assert read_training_error(bagging_screen) > read_training_error(boosting_screen)
    assert bagging_screen.error < boosting_screen.error
    for screen in (boosting_screen, bagging_screen):
        assert len(screen.scene.committee.members) == 50


def test_8_1_linear_mixture_outperforms_single_linear_expert():
    assert show_step(8, 1).error < 10
    assert show_step(8, 1, experts=1).error > 30


def test_8_2_em_recovers_both_regression_lines():
    screen = show_step(8, 2).at_step(None)
    lines = [screen.read_curve("Responsibility", f"Expert {number}") for number in (1, 2)]
    slopes = sorted(np.polyfit(line.x, line.y, 1)[0] for line in lines)
    assert slopes == pytest.approx([0, 1], abs=0.06)
    (curve,) = [line for line in screen.read_layers("Likelihood", Line) if line.name]
    assert curve.y[-1] == pytest.approx(143, abs=0.5)
    assert np.diff(curve.y).min() > -1e-3
    assert curve.x[-1] == 40
    assert screen.scene.step_label == "M step 40 / 40"


def test_8_3_top_one_gate_is_close_to_dense_gate():
    screen = show_step(8, 3)
    assert np.count_nonzero(screen.read_column("Working", "Gate", table_index=1)[:-1]) == 1
    assert 2 / 3 * screen.error < show_step(8, 3, top_k=4).error < screen.error


@pytest.mark.slow
def test_8_4_and_5_sparse_gate_collapses_without_balance_loss():
    collapsed_screen = show_step(8, 4)
    balanced_screen = show_step(8, 5)
    assert collapsed_screen.read_column("Load", "%")[-1] < 25
    assert (read_loads(collapsed_screen) < 2).sum() >= 4
    assert 2 < read_loads(balanced_screen).min() < read_loads(balanced_screen).max() < 20
    assert balanced_screen.error >= collapsed_screen.error
