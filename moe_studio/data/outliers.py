"""Detect isolated extreme values, which would dominate the scaling of their column."""

import numpy as np

from moe_studio.common.arrays import Array

#: Outliers lie beyond a gap that is this many times the range of all the other values.
OUTLIER_GAP_RATIO = 5
#: With fewer values than this, no value is considered an outlier.
MIN_VALUES = 10


def compute_inlier_range(values: Array) -> tuple[float, float]:
    """Return the minimum and maximum of `values`, excluding outliers.

    `values` must be non-empty and free of NaN. At each end, at most one value or 1 % of the values,
    whichever is more, can be outliers.
    """
    minimum, maximum = float(values.min()), float(values.max())
    if len(values) < MIN_VALUES or not _has_wide_gap(values, minimum, maximum):
        return minimum, maximum
    max_outlier_count = max(1, len(values) // 100)
    partitioned_values = np.partition(
        values, (max_outlier_count, len(values) - 1 - max_outlier_count)
    )
    # Each tail runs outwards from the last certain inlier. Halving prevents overflow.
    lower_tail = -np.sort(-partitioned_values[: max_outlier_count + 1]) / 2
    upper_tail = np.sort(partitioned_values[-1 - max_outlier_count :]) / 2
    if lower_tail[0] == upper_tail[0]:  # The column is nearly constant, like a rare flag.
        return minimum, maximum
    return -2 * _find_last_inlier(-lower_tail, -upper_tail[0]), 2 * _find_last_inlier(
        upper_tail, lower_tail[0]
    )


def _has_wide_gap(values: Array, minimum: float, maximum: float) -> bool:
    """Return whether a sample of `values` has a gap wider than a third of their range.

    This is a fast necessary condition for outliers.
    """
    sample = np.sort(np.append(values[:: max(1, len(values) // 64)], (minimum, maximum))) / 2
    return bool(3 * np.diff(sample).max() > sample[-1] - sample[0])


def _find_last_inlier(sorted_values: Array, opposite_limit: float) -> float:
    """Return the last of the ascending `sorted_values` before the first outlier gap."""
    gap_indices = np.flatnonzero(
        np.diff(sorted_values) / OUTLIER_GAP_RATIO > sorted_values[:-1] - opposite_limit
    )
    return float(sorted_values[gap_indices[0] if len(gap_indices) else -1])
