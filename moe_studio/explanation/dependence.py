"""Partial dependence: the mean prediction when one column is set to the same value in all rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.tasks import Task, import_in_thread
from moe_studio.data.dataset import Dataset
from moe_studio.experiment.run import Fold
from moe_studio.explanation.estimator import FoldEstimator
from moe_studio.explanation.sampling import SampleSize, sample_rows

GRID_SIZE = 20
#: The grid of a numeric column spans these percentiles, as in scikit-learn.
GRID_PERCENTILES = 5, 95
MAX_GRID_CATEGORIES = 12
MAX_SAMPLE_ROWS = 500


@dataclass(frozen=True, eq=False)
class PartialDependence:
    """The mean prediction at each value of a grid over one column."""

    #: Ascending numbers or category codes.
    grid: Array
    #: Shaped (output, grid value): one row for each class, or a single one for regression.
    mean_predictions: Array
    sample_size: SampleSize


def build_grid(dataset: Dataset, column_index: int) -> Array:
    """Return a column's most frequent categories, its few distinct values, or an even grid."""
    values = dataset.x[:, column_index]
    values = values[~np.isnan(values)]
    distinct_values, counts = np.unique(values, return_counts=True)
    if dataset.columns[column_index].levels is not None:
        return np.sort(distinct_values[np.argsort(-counts, kind="stable")[:MAX_GRID_CATEGORIES]])
    if len(distinct_values) <= GRID_SIZE:
        return np.asarray(distinct_values)
    low, high = np.percentile(values, GRID_PERCENTILES)
    if low == high:  # Nearly all rows have the same value.
        low, high = distinct_values[[0, -1]]
    return np.asarray(np.linspace(low, high, GRID_SIZE))


def compute_partial_dependence(
    folds: Sequence[Fold], column_index: int, step: int | None = None
) -> Task[PartialDependence]:
    """Return the dependence on `column_index` over the training rows, averaged over `folds`.

    The column must have at least one value that is not missing.
    """
    yield from import_in_thread("sklearn.inspection")
    grid = build_grid(folds[0].dataset, column_index)
    fold_predictions = []
    sample_sizes = []
    for fold in folds:
        available_rows = fold.split.train_indices
        row_indices = sample_rows(available_rows, MAX_SAMPLE_ROWS)
        predict_grid = partial(
            _predict_grid, row_indices=row_indices, column_index=column_index, grid=grid
        )
        estimator = FoldEstimator.from_fold(fold, step)
        fold_predictions.append((yield from estimator.run_cancellably(predict_grid)))
        sample_sizes.append(SampleSize("training", len(row_indices), len(available_rows)))
    mean_predictions = np.mean(fold_predictions, axis=0)
    return PartialDependence(grid, mean_predictions, SampleSize.from_folds(sample_sizes))


def _predict_grid(
    estimator: FoldEstimator, row_indices: Array, column_index: int, grid: Array
) -> Array:
    """Return the mean prediction of `row_indices`, shaped (output, grid value)."""
    from sklearn.inspection import partial_dependence

    if len(row_indices) == 2:  # scikit-learn mistakes an axis of two rows for that of two classes.
        row_indices = np.tile(row_indices, 2)
    x = estimator.fold.dataset.x[row_indices]
    result = partial_dependence(estimator, x, [column_index], custom_values={column_index: grid})
    means = np.asarray(result["average"])
    # Of two classes, scikit-learn returns only the second.
    return np.vstack([1 - means, means]) if len(estimator.classes_) == 2 else means
