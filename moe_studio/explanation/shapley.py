"""Sampled Shapley values: each column's contribution to the prediction for one row.

A path starts at a training row and replaces its values by those of the explained row, one column
at a time in random order. A column's contribution is the mean change in the prediction at its
turn. The changes along a path telescope, so the contributions add up exactly.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.tasks import Task
from moe_studio.explanation.estimator import FoldEstimator
from moe_studio.explanation.sampling import SampleSize, sample_rows

#: Each pair of paths has one order of the columns and its reverse, which reduces the variance.
MAX_PATH_PAIRS = 2000
MIN_PATH_PAIRS = 8
#: The limit on the cells of all paths, which takes effect on data with hundreds of columns.
MAX_PATH_CELLS = 20_000_000
BATCH_CELLS = 2**17


@dataclass(frozen=True, eq=False)
class RowContributions:
    """A decomposition of one prediction: `mean_prediction + contributions.sum() == prediction`."""

    #: The predicted class, whose probability is explained, or `None` for regression.
    class_code: int | None
    #: The mean over the sampled training rows.
    mean_prediction: float
    prediction: float
    #: One value for each column.
    contributions: Array
    sample_size: SampleSize


def compute_contributions(estimator: FoldEstimator, row: Array) -> Task[RowContributions]:
    """Return the contributions to the prediction for `row`, which has one value for each column."""
    return estimator.run_cancellably(partial(_sample_contributions, row=row))


def _sample_contributions(estimator: FoldEstimator, row: Array) -> RowContributions:
    column_count = len(row)
    prediction_budget = min(estimator.prediction_budget, MAX_PATH_CELLS // column_count)
    max_pairs = prediction_budget // (2 * (column_count + 1))
    max_pairs = min(max(max_pairs, MIN_PATH_PAIRS), MAX_PATH_PAIRS)
    available_rows = estimator.fold.split.train_indices
    row_indices = sample_rows(available_rows, max_pairs)
    # Every sampled row starts equally many paths, so that the paths start at the mean prediction.
    start_rows = np.tile(row_indices, 2 * (max_pairs // len(row_indices)))
    ranks = np.random.default_rng(0).random((len(start_rows) // 2, column_count)).argsort(axis=1)
    ranks = np.vstack([ranks, column_count - 1 - ranks])
    class_code = int(estimator.predict(row[None])[0]) if len(estimator.classes_) else None
    predictions = _predict_paths(estimator, row, start_rows, ranks, class_code)
    changes = np.take_along_axis(np.diff(predictions, axis=1), ranks, axis=1)
    return RowContributions(
        class_code=class_code,
        mean_prediction=float(predictions[:, 0].mean()),
        prediction=float(predictions[:, -1].mean()),
        contributions=changes.mean(axis=0),
        sample_size=SampleSize("training", len(row_indices), len(available_rows)),
    )


def _predict_paths(
    estimator: FoldEstimator, row: Array, start_rows: Array, ranks: Array, class_code: int | None
) -> Array:
    """Return the predictions along each path, shaped (path, number of replaced columns).

    `ranks`, shaped (path, column), holds each column's position in the order of replacement.
    """
    path_length = len(row) + 1
    predictions = np.empty(len(start_rows) * path_length)
    batch_size = max(1, BATCH_CELLS // len(row))
    for start in range(0, len(predictions), batch_size):
        indices = np.arange(start, min(start + batch_size, len(predictions)))
        path_indices, replaced_counts = np.divmod(indices, path_length)
        replaced_mask = ranks[path_indices] < replaced_counts[:, None]
        x = np.where(replaced_mask, row, estimator.fold.dataset.x[start_rows[path_indices]])
        if class_code is None:
            predictions[indices] = estimator.predict(x)
        else:
            predictions[indices] = estimator.predict_proba(x)[:, class_code]
    return predictions.reshape(-1, path_length)
