"""Detect a numeric input whose thresholds reproduce the classes of the target."""

from itertools import pairwise
from math import lgamma, log

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.formatting import format_list
from moe_studio.common.notes import Note, RoleFix, make_ambiguity_note
from moe_studio.data.roles.leakage import SIGNIFICANCE_LEVEL

#: The fraction of rows that may be on the wrong side, as rounding at a threshold causes.
MAX_ERROR_RATE = 0.005
#: Classes further apart than this, by `_measure_margin`, are clusters. A cut gives about 0.2.
MAX_MARGIN = 0.45


def has_class_thresholds(values: Array, classes: Array, input_count: int) -> bool:
    """Return whether each of `classes` occupies its own interval of `values`.

    The intervals must adjoin, as when a threshold cuts one distribution: separate clusters are an
    easy problem, not a leak. Chance must not explain the order for any of `input_count` inputs.
    """
    valid_mask = ~np.isnan(values) & ~np.isnan(classes)
    if 2 * valid_mask.sum() < len(values):
        return False
    values = values[valid_mask]
    classes = classes[valid_mask]
    class_values = [np.sort(values[classes == code]) for code in np.unique(classes)]
    if len(class_values) < 2:
        return False
    class_values.sort(key=lambda sorted_values: sorted_values[len(sorted_values) // 2])
    error_count = 0
    for lower_values, upper_values in pairwise(class_values):
        # For each threshold: the lower class's rows above it, and the upper class's rows up to it.
        pair_error_count = np.min(
            len(lower_values)
            - lower_values.searchsorted(lower_values, "right")
            + upper_values.searchsorted(lower_values, "right")
        )
        error_count += pair_error_count
        if error_count > MAX_ERROR_RATE * len(values) or 10 * pair_error_count > min(
            len(lower_values), len(upper_values)
        ):
            return False
    distinct_values = np.unique(values)
    if len(distinct_values) <= len(class_values):  # A recoded target is reported elsewhere.
        return False
    resolution = np.diff(distinct_values).min()
    margins = [_measure_margin(lower, upper, resolution) for lower, upper in pairwise(class_values)]
    if np.median(margins) > MAX_MARGIN:
        return False
    log_probability = (
        lgamma(len(class_values) + 1)
        + sum(lgamma(len(sorted_values) + 1) for sorted_values in class_values)
        - lgamma(len(values) + 1)
    )
    return log_probability + log(input_count) < log(SIGNIFICANCE_LEVEL)


def build_threshold_note(input_names: list[str], target_name: str) -> Note:
    quoted_names = format_list((f"'{name}'" for name in input_names), 12)
    text = (
        f"Thresholds on {'' if len(input_names) == 1 else 'any one of '}{quoted_names} give the "
        f"class of '{target_name}'. If the class was derived from such an input, the error is too "
        "low."
    )
    fix = RoleFix(f"Leave {quoted_names} out", tuple((name, "ignore") for name in input_names))
    return make_ambiguity_note(text, "roles", fix)


def _measure_margin(lower_values: Array, upper_values: Array, resolution: float) -> float:
    """Return the distance between two sorted classes, relative to the smaller class's range.

    Both omit a tenth of the smaller class at each end. It is 0 if a class has a single value, as
    an amount that only the other class pays has.
    """
    if not np.ptp(lower_values) or not np.ptp(upper_values):
        return 0.0
    smaller_class = min(lower_values, upper_values, key=len)
    offset = max(0, len(smaller_class) // 10 - 1)
    distance = upper_values[offset] - lower_values[-1 - offset] - resolution
    return float(distance / (smaller_class[-1 - offset] - smaller_class[offset] + resolution))
