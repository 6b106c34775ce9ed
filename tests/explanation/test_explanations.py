"""Importance, partial dependence and Shapley values against independent computations."""

from concurrent.futures import CancelledError
from dataclasses import replace
from itertools import permutations
from threading import Event

import numpy as np
import pytest

from moe_studio.common.errors import InputError
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.dataset import Column
from moe_studio.explanation.dependence import build_grid, compute_partial_dependence
from moe_studio.explanation.estimator import FoldEstimator
from moe_studio.explanation.importance import compute_importance
from moe_studio.explanation.shapley import compute_contributions
from moe_studio.machines import MACHINES
from tests.helpers import make_dataset, train_experiment

LEVEL_EFFECTS = np.array([0.0, 4.0, -2.0])


def make_additive_dataset(row_count=400):
    """Return y = 3 x0 − 0.1 x1 + 0 x2 + the effect of a category with three levels."""
    rng = np.random.default_rng(1)
    numbers = rng.standard_normal((row_count, 3)) * [1, 10, 1] + [0, 50, 0]
    codes = rng.integers(3, size=row_count)
    y = numbers @ [3, -0.1, 0] + LEVEL_EFFECTS[codes]
    dataset = make_dataset(np.column_stack([numbers, codes]), y, is_regression=True)
    return replace(dataset, columns=(*dataset.columns[:3], Column("kind", ("a", "b", "c"))))


@pytest.fixture(scope="module")
def linear_fold():
    return train_experiment(make_additive_dataset(), machine="single", hidden=0).folds[0]


def compute_linear_terms(fold, x):
    """Return each column's term for the rows `x`, from a least-squares fit to the predictions."""

    def encode_rows(rows):
        return np.column_stack([rows[:, :3], np.eye(3)[rows[:, 3].astype(int)]])

    predictions = FoldEstimator.from_fold(fold).predict(fold.dataset.x)
    coefficients = np.linalg.lstsq(encode_rows(fold.dataset.x), predictions)[0]
    np.testing.assert_allclose(encode_rows(fold.dataset.x) @ coefficients, predictions, atol=1e-4)
    terms = encode_rows(x) * coefficients
    return np.column_stack([terms[:, :3], terms[:, 3:].sum(axis=1)])


def test_contributions_of_linear_model_are_exact(linear_fold):
    x = linear_fold.dataset.x
    terms = compute_linear_terms(linear_fold, x)
    mean_terms = terms[linear_fold.split.train_indices].mean(axis=0)
    result = run_to_completion(compute_contributions(FoldEstimator.from_fold(linear_fold), x[7]))
    np.testing.assert_allclose(result.contributions, terms[7] - mean_terms, atol=1e-4)
    assert result.mean_prediction == pytest.approx(mean_terms.sum(), abs=1e-4)


def test_contributions_with_interactions_match_enumeration_of_all_orders():
    x = np.random.default_rng(2).uniform(-1, 2, (120, 4))
    dataset = make_dataset(x, x[:, 0] * x[:, 1] * x[:, 2], is_regression=True)
    fold = train_experiment(dataset, machine="bagging", members=5).folds[0]
    estimator = FoldEstimator.from_fold(fold)
    row = x[dataset.y.argmax()]
    expected = np.zeros(4)
    for order in permutations(range(4)):
        rows = x[fold.split.train_indices]
        for column in order:
            previous_mean = estimator.predict(rows).mean()
            rows[:, column] = row[column]
            expected[column] += (estimator.predict(rows).mean() - previous_mean) / 24
    result = run_to_completion(compute_contributions(estimator, row))
    np.testing.assert_allclose(result.contributions, expected, atol=0.02 * expected.sum())


@pytest.mark.parametrize("kind", MACHINES)
def test_estimator_reproduces_error_and_contributions_add_up(kind):
    fold = train_experiment("cleveland", machine=kind, epochs=5, members=3).folds[0]
    x = fold.dataset.x
    estimator = FoldEstimator.from_fold(fold)
    holdout_rows = fold.split.holdout_indices
    error = np.mean(estimator.predict(x[holdout_rows]) != fold.dataset.y[holdout_rows])
    assert error == pytest.approx(fold.measure().error)
    row = np.where(np.arange(x.shape[1]) == 0, np.nan, x[0])
    result = run_to_completion(compute_contributions(estimator, row))
    probability = estimator.predict_proba(row[None]).max()
    mean = estimator.predict_proba(x[fold.split.train_indices])[:, result.class_code].mean()
    assert result.mean_prediction == pytest.approx(mean, abs=1e-6)
    assert mean + result.contributions.sum() == pytest.approx(probability, abs=1e-6)


def test_importance_matches_expectation_over_all_pairs_of_rows(linear_fold):
    rows = linear_fold.split.holdout_indices
    terms = compute_linear_terms(linear_fold, linear_fold.dataset.x[rows])
    residuals = terms.sum(axis=1) - linear_fold.dataset.y[rows]
    shuffled_residuals = residuals[:, None, None] - terms[:, None] + terms[None]
    expected = np.sqrt(np.square(shuffled_residuals).mean(axis=(0, 1)))
    expected -= np.sqrt(np.square(residuals).mean())
    importance = run_to_completion(compute_importance([linear_fold]))
    np.testing.assert_allclose(importance.means, expected, rtol=0.08, atol=0.01)
    assert importance.ranked_columns == [0, 3, 1, 2]
    assert 0 < importance.standard_deviations[0] < 0.15 * expected[0]
    assert importance.sample_size.description == f"the {len(rows)} holdout rows"


def test_shuffling_only_informative_input_gives_chance_error():
    x = np.random.default_rng(3).standard_normal((12_000, 21))
    fold = train_experiment(make_dataset(x, x[:, 4] > 0), machine="adaboost", members=1).folds[0]
    importance = run_to_completion(compute_importance([fold]))
    assert importance.means[4] == pytest.approx(0.5, abs=0.03)
    assert not np.delete(importance.means, 4).any()
    assert importance.sample_size.description.startswith("a random 1,142 of the ")


def test_importance_rejects_folds_with_one_holdout_row(linear_fold):
    split = replace(linear_fold.split, holdout_indices=linear_fold.split.holdout_indices[:1])
    with pytest.raises(InputError, match="at least 2"):
        run_to_completion(compute_importance([replace(linear_fold, split=split)]))


@pytest.mark.parametrize("column_index", [1, 3])
def test_partial_dependence_of_linear_model_is_its_term(linear_fold, column_index):
    result = run_to_completion(compute_partial_dependence([linear_fold], column_index))
    rows = linear_fold.dataset.x[linear_fold.split.train_indices]
    expected = []
    for value in result.grid:
        rows[:, column_index] = value
        expected.append(compute_linear_terms(linear_fold, rows).sum(axis=1).mean())
    np.testing.assert_allclose(result.mean_predictions, [expected], atol=1e-4)
    assert len(result.grid) == (3 if column_index == 3 else 20)


@pytest.mark.parametrize("data", ["cleveland", "speech"])
def test_partial_dependence_has_mean_probability_of_each_class(data):
    folds = train_experiment(data, machine="single", epochs=20).folds
    result = run_to_completion(compute_partial_dependence(folds, 0))
    fold_means = []
    for fold in folds:
        rows = fold.dataset.x[fold.split.train_indices]
        rows[:, 0] = result.grid[2]
        committee = fold.model.build_committee(fold.model.step_count - 1)
        x = fold.preprocessor.transform_inputs(rows)
        fold_means.append(committee.predict_probabilities(x).mean(axis=1))
    np.testing.assert_allclose(result.mean_predictions[:, 2], np.mean(fold_means, 0), atol=1e-5)


def test_grid_of_nearly_constant_column_spans_its_range():
    values = np.concatenate([np.zeros(1000), np.arange(1, 31), [np.nan]])
    grid = build_grid(make_dataset(values[:, None], values > 0), 0)
    assert (grid[0], grid[-1]) == (0, 30)


def test_closing_task_aborts_predictions_on_its_thread(linear_fold):
    aborted_event = Event()

    def predict_until_cancelled(estimator):
        try:
            while True:
                estimator.predict(linear_fold.dataset.x)
        except CancelledError:
            aborted_event.set()

    task = FoldEstimator.from_fold(linear_fold).run_cancellably(predict_until_cancelled)
    next(task)
    task.close()
    assert aborted_event.wait(10)
