"""Gradient boosting, compared with scikit-learn."""

import numpy as np
import pytest
from scipy.special import logit
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
)
from threadpoolctl import threadpool_limits

from moe_studio.common.tasks import run_to_completion
from moe_studio.experiment.runner import run_experiment
from moe_studio.learning.histogram_tree import MIN_LEAF_ROWS
from moe_studio.machines.gradient import MIN_HISTOGRAM_ROWS, GradientBoosting
from tests.helpers import build_experiment, fit_full_model, make_dataset, train_experiment


def test_binary_trees_and_initial_value_match_scikit_learn_log_odds():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((400, 3))
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + 0.3 * rng.standard_normal(400) > 0.3
    model, rows = fit_full_model(make_dataset(x, y), machine="gradient", members=8, shrinkage=0.3)
    reference = GradientBoostingClassifier(n_estimators=8, learning_rate=0.3, random_state=0)
    reference.fit(rows.x.T, rows.y)
    assert model.initial_prediction == pytest.approx([0, logit(reference.init_.class_prior_[1])])
    for tree, (reference_tree,) in zip(model.members, reference.estimators_, strict=True):
        assert not tree(rows.x)[0].any()
        np.testing.assert_allclose(tree(rows.x)[1], reference_tree.predict(rows.x.T), atol=1e-4)
    np.testing.assert_allclose(
        model.build_committee(7)(rows.x)[1], reference.decision_function(rows.x.T), atol=1e-4
    )


def test_initial_value_and_first_leaf_match_reference_on_moons():
    model = train_experiment("moons", machine="gradient", members=1, protocol="all").folds[0].model
    assert model.initial_prediction[1] == pytest.approx(0.100, abs=5e-4)
    assert pytest.approx(1.725, abs=5e-4) in model.members[0].outputs[1].tolist()


@pytest.mark.parametrize("is_regression", [False, True])
def test_gradient_boosting_matches_scikit_learn(is_regression):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((400, 3))
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + 0.3 * rng.standard_normal(400)
    dataset = make_dataset(x, y if is_regression else y > 0, is_regression)
    model, rows = fit_full_model(dataset, machine="gradient", members=12, shrinkage=0.3)
    reference_class = GradientBoostingRegressor if is_regression else GradientBoostingClassifier
    reference = reference_class(n_estimators=12, learning_rate=0.3, random_state=0)
    reference.fit(rows.x.T, rows.y)
    committee = model.build_committee(11)
    if is_regression:
        actual = committee(rows.x)[0]
        expected = reference.predict(rows.x.T)
    else:
        actual = committee.predict_probabilities(rows.x).T
        expected = reference.predict_proba(rows.x.T)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def make_large_dataset(class_count, row_count=MIN_HISTOGRAM_ROWS):
    """Return inputs with few distinct values, which binning therefore leaves exact."""
    rng = np.random.default_rng(0)
    x = rng.integers(30, size=(row_count, 4)) / 10
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] / 3 + 0.3 * rng.standard_normal(row_count)
    if not class_count:
        return make_dataset(x, y, True)
    return make_dataset(x, y.argsort().argsort() * class_count // row_count)


@pytest.mark.parametrize("class_count", [0, 2])
def test_histogram_boosting_matches_scikit_learn_when_bins_are_exact(class_count):
    model, rows = fit_full_model(make_large_dataset(class_count), machine="gradient", members=6)
    reference_class = GradientBoostingClassifier if class_count else GradientBoostingRegressor
    reference = reference_class(
        n_estimators=6, max_depth=4, min_samples_leaf=MIN_LEAF_ROWS, random_state=0
    )
    reference.fit(rows.x.T, rows.y)
    predict = reference.decision_function if class_count else reference.predict
    np.testing.assert_allclose(model.build_committee(5)(rows.x)[-1], predict(rows.x.T), atol=1e-4)


@pytest.mark.parametrize("class_count", [3, 8])
def test_multiclass_histogram_boosting_is_as_accurate_as_one_tree_per_class(class_count):
    dataset = make_large_dataset(class_count, 2 * MIN_HISTOGRAM_ROWS + 100)
    fold = train_experiment(dataset, machine="gradient", members=40).folds[0]
    train_rows, holdout_rows = fold.prepare_rows()
    assert len(train_rows) >= MIN_HISTOGRAM_ROWS
    reference = HistGradientBoostingClassifier(max_iter=40, max_depth=4)
    with threadpool_limits(1):
        reference.fit(train_rows.x.T, train_rows.y)
        reference_error = 1 - reference.score(holdout_rows.x.T, holdout_rows.y)
    assert fold.measure().error < reference_error + 0.01


@pytest.mark.parametrize(
    ("row_count", "output_count", "expected"),
    [
        (2499, 2, 3),
        (2500, 1, 4),
        (5000, 2, 5),
        (10_000, 26, 10),
        (10**6, 2, 6),
        (10**6, 5000, 16),
    ],
)
def test_automatic_depth_follows_rows_and_classes(row_count, output_count, expected):
    assert GradientBoosting().get_max_depth(row_count, output_count) == expected
    assert GradientBoosting(tree_depth=2).get_max_depth(row_count, output_count) == 2


def test_histogram_boosting_is_silent_and_independent_of_core_count(capfd):
    dataset = make_large_dataset(3, 2 * MIN_HISTOGRAM_ROWS + 100)
    experiment = build_experiment(machine="gradient", members=4, tree_depth=12)
    serial_run, parallel_run = (
        run_to_completion(run_experiment(dataset, experiment, core_count=core_count))
        for core_count in (1, 2)
    )
    for serial_fold, parallel_fold in zip(serial_run.folds, parallel_run.folds, strict=True):
        np.testing.assert_equal(
            serial_fold.model.to_record().to_document(),
            parallel_fold.model.to_record().to_document(),
        )
    assert capfd.readouterr() == ("", "")


def test_saved_histogram_model_keeps_predictions():
    model, rows = fit_full_model(make_large_dataset(3), machine="gradient", members=3)
    record = model.record_class.from_document(model.to_record().to_document())
    restored_model = type(model).from_record(record)
    np.testing.assert_array_equal(
        restored_model.build_committee(2)(rows.x), model.build_committee(2)(rows.x)
    )
