"""Combine the errors of several folds into one."""

from collections.abc import Sequence

import numpy as np

from moe_studio.common.arrays import Array


def pool_rmse(
    errors: Sequence[float] | Sequence[Array] | Array,
    row_counts: Sequence[int] | Array,
    repeat_indices: Sequence[int] | Array,
) -> Array:
    """Return the mean over repeats of the root of each repeat's pooled squared errors.

    The first axis of `errors` runs over folds, each with the RMSE of its `row_counts` rows. The
    plain mean of those RMSEs would tend to the mean absolute error as the folds shrink.
    """
    values = np.moveaxis(np.asarray(errors, float), 0, -1)
    counts = np.asarray(row_counts)
    repeat_errors = []
    for repeat in np.unique(repeat_indices):
        mask = np.equal(repeat_indices, repeat)
        weights = np.sqrt(counts[mask] / counts[mask].sum())
        repeat_errors.append(np.hypot.reduce(values[..., mask] * weights, axis=-1))
    return np.asarray(np.mean(repeat_errors, axis=0))
