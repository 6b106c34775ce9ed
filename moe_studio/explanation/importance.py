"""Permutation importance: the increase in a fold's error when one column is shuffled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.errors import InputError
from moe_studio.common.tasks import Task, import_in_thread
from moe_studio.data.dataset import Dataset
from moe_studio.experiment.run import Fold
from moe_studio.explanation.estimator import FoldEstimator
from moe_studio.explanation.sampling import SampleSize, sample_rows

SHUFFLE_COUNT = 5
#: A fold's sample has at least this many rows, even if that exceeds the prediction budget.
MIN_SAMPLE_ROWS = 200
TOO_FEW_ROWS_MESSAGE = (
    "Permutation importance shuffles an input among a fold's holdout rows, so each fold needs at "
    "least 2. Use fewer folds or a larger holdout set."
)


@dataclass(frozen=True, eq=False)
class PermutationImportance:
    """The increase in the error rate or the RMSE for each column, over shuffles and folds."""

    #: Shaped (column, shuffle), with the shuffles of all folds.
    error_increases: Array
    fold_count: int
    sample_size: SampleSize

    @property
    def means(self) -> Array:
        return np.asarray(self.error_increases.mean(axis=1))

    @property
    def standard_deviations(self) -> Array:
        return np.asarray(self.error_increases.std(axis=1, ddof=1))

    @property
    def ranked_columns(self) -> list[int]:
        """The column indices in descending order of importance."""
        return [int(index) for index in np.argsort(-self.means, kind="stable")]

    @property
    def method_description(self) -> str:
        shuffles_text = f"{SHUFFLE_COUNT} shuffles"
        rows_text = self.sample_size.description
        if self.fold_count > 1:
            shuffles_text += f" in each of {self.fold_count:,} folds"
            rows_text += " of those folds"
        return f"Mean ± standard deviation of {shuffles_text}, on {rows_text}."

    def extend_summary(self, summary: dict[str, Any], dataset: Dataset) -> dict[str, Any]:
        """Return a run's JSON `summary` with an `importance` list, and a note on its rows."""
        means = self.means.tolist()
        deviations = self.standard_deviations.tolist()
        entries = [
            {"feature": dataset.columns[index].name, "mean": means[index], "sd": deviations[index]}
            for index in self.ranked_columns
        ]
        notes = [*summary["notes"], f"Permutation importance: {self.method_description}"]
        return summary | {"notes": notes, "importance": entries}


def has_rows_to_shuffle(folds: Sequence[Fold]) -> bool:
    return all(len(fold.split.evaluation_indices) > 1 for fold in folds)


def compute_importance(
    folds: Sequence[Fold], step: int | None = None
) -> Task[PermutationImportance]:
    """Return the importance of each column on the evaluation rows of `folds`, at `step`."""
    if not has_rows_to_shuffle(folds):
        raise InputError(TOO_FEW_ROWS_MESSAGE)
    yield from import_in_thread("sklearn.inspection")
    error_increases = []
    sample_sizes = []
    for fold in folds:
        estimator = FoldEstimator.from_fold(fold, step)
        available_rows = fold.split.evaluation_indices
        max_count = estimator.prediction_budget // (SHUFFLE_COUNT * len(fold.dataset.columns))
        row_indices = sample_rows(available_rows, max(MIN_SAMPLE_ROWS, max_count))
        shuffle_columns = partial(_compute_error_increases, row_indices=row_indices)
        error_increases.append((yield from estimator.run_cancellably(shuffle_columns)))
        split_name = "holdout" if len(fold.split.holdout_indices) else "training"
        sample_sizes.append(SampleSize(split_name, len(row_indices), len(available_rows)))
    return PermutationImportance(
        np.hstack(error_increases), len(folds), SampleSize.from_folds(sample_sizes)
    )


def _compute_error_increases(estimator: FoldEstimator, row_indices: Array) -> Array:
    """Return the increases in the error on `row_indices`, shaped (column, shuffle).

    Each call of a large committee has a high fixed cost. One copy of the rows for each shuffle is
    therefore stacked, shuffled and predicted together, and each copy is scored separately. The
    expected increase is the same as with `n_repeats`.
    """
    from sklearn.inspection import permutation_importance

    dataset = estimator.fold.dataset
    stacked_rows = np.tile(row_indices, SHUFFLE_COUNT)
    results = permutation_importance(
        estimator,
        dataset.x[stacked_rows],
        dataset.y[stacked_rows],
        scoring=_score_copies,
        n_repeats=1,
        random_state=0,
    )
    return np.hstack([result.importances for result in results.values()])


def _score_copies(estimator: FoldEstimator, x: Array, y: Array) -> dict[int, float]:
    """Return the negated error rate or RMSE of each of the `SHUFFLE_COUNT` copies in `x`."""
    residuals = (estimator.predict(x) - y).reshape(SHUFFLE_COUNT, -1)
    if len(estimator.classes_):
        errors = (residuals != 0).mean(axis=1)
    else:
        errors = np.sqrt(np.square(residuals).mean(axis=1))
    return dict(enumerate((-errors).tolist()))
