"""Synthetic data on which no default setting was tuned."""

from pathlib import Path

import numpy as np

from moe_studio.data.dataset import Dataset
from tests.helpers import make_dataset

FEATURE_COUNT = 20


def make_blobs(row_count: int, class_count: int = 4) -> tuple[np.ndarray, np.ndarray]:
    """Return inputs of shape (row, feature) and targets, from three Gaussians per class.

    The Gaussians overlap. A `class_count` of 0 gives a smooth regression target with noise.
    """
    rng = np.random.default_rng(11)
    centre_count = 3 * max(class_count, 2)
    centres = rng.standard_normal((centre_count, FEATURE_COUNT)) * 3 / FEATURE_COUNT**0.5
    centre_indices = rng.integers(centre_count, size=row_count)
    x = centres[centre_indices] + rng.standard_normal((row_count, FEATURE_COUNT))
    if class_count:
        return x, centre_indices % class_count
    return x, np.sin(x[:, 0]) + x[:, 1] * x[:, -1] / 3 + 0.2 * rng.standard_normal(row_count)


def make_blob_dataset(row_count: int, class_count: int = 4) -> Dataset:
    x, y = make_blobs(row_count, class_count)
    return make_dataset(x, y, is_regression=not class_count)


def write_blob_csv(path: Path, row_count: int) -> str:
    """Write `row_count` classification rows to `path`, and return the path as a string."""
    x, y = make_blobs(row_count)
    header = ",".join([*(f"x{index}" for index in range(FEATURE_COUNT)), "class"])
    np.savetxt(path, np.column_stack([x, y]), fmt="%.5g", delimiter=",", header=header, comments="")
    return str(path)
