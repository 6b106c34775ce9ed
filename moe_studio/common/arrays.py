"""Small helpers for NumPy arrays."""

from typing import Any

import numpy as np

type Array = np.ndarray[Any, np.dtype[Any]]


def compute_argmax(scores: Array) -> Array:
    """Return `scores.argmax(axis=-2)`, several times faster for few outputs and many rows."""
    output_count = scores.shape[-2]
    ranks = np.arange(output_count, 0, -1, dtype=np.min_scalar_type(output_count))[:, None]
    best_ranks = ((scores == scores.max(axis=-2, keepdims=True)) * ranks).max(axis=-2)
    return np.asarray(output_count - best_ranks)


def select_spaced_indices(count: int, max_count: int) -> Array:
    """Return at most `max_count` evenly spaced indices from 0 to `count - 1`, inclusive."""
    selected_count = min(count, max_count)
    spacing = (count - 1) / max(1, selected_count - 1)
    return np.asarray(np.rint(np.arange(selected_count) * spacing), np.intp)
