"""Encode values as consecutive codes, in linear time if they are small integers."""

import numpy as np

from moe_studio.common.arrays import Array


def factorise(values: Array) -> tuple[Array, Array, Array]:
    """Return the sorted distinct `values`, each value's index among them, and their counts."""
    if len(values) and 0 <= values.min() <= values.max() < 4 * len(values):
        integers = values.astype(np.intp)
        if (integers == values).all() and not np.signbit(values).any():
            counts = np.bincount(integers)
            distinct_values = np.flatnonzero(counts)
            codes = (np.cumsum(counts > 0) - 1)[integers]
            return distinct_values.astype(values.dtype), codes, counts[distinct_values]
    return np.unique(values, return_inverse=True, return_counts=True)
