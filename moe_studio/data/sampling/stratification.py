"""Sample rows so that the class proportions are preserved."""

import numpy as np

from moe_studio.common.arrays import Array

#: A numeric target is stratified into this many quantile bins.
QUANTILE_BIN_COUNT = 10


def compute_strata(y: Array, class_count: int) -> Array:
    """Return the stratum of each row: its class, or its quantile bin if `class_count` is 0."""
    return y if class_count else y.argsort(kind="stable").argsort() * QUANTILE_BIN_COUNT // len(y)


def assign_stratified_folds(strata: Array, fold_count: int, rng: np.random.Generator) -> Array:
    """Return a fold index from 0 to `fold_count` − 1 for each row, balanced within `strata`."""
    return _rank_by_stratum(strata, rng) % fold_count


def sample_stratified_fraction(strata: Array, fraction: float, rng: np.random.Generator) -> Array:
    """Return a mask of `fraction` of the rows of each stratum.

    The mask selects at least one row and, where possible, leaves at least two unselected.
    """
    row_count = len(strata)
    sample_size = int(np.clip(round(fraction * row_count), 1, max(1, row_count - 2)))
    return sample_stratified_count(strata, sample_size, rng)


def sample_stratified_count(strata: Array, sample_size: int, rng: np.random.Generator) -> Array:
    """Return a mask of `sample_size` rows, drawn from `strata` in proportion to their sizes."""
    row_count = len(strata)
    return np.asarray(
        (_rank_by_stratum(strata, rng) * sample_size + row_count // 2) % row_count < sample_size
    )


def _rank_by_stratum(strata: Array, rng: np.random.Generator) -> Array:
    """Return the rank of each row when sorted by stratum and shuffled within each stratum."""
    permutation = rng.permutation(len(strata))
    ranks = np.empty(len(strata), np.int64)
    ranks[permutation[np.argsort(strata[permutation], kind="stable")]] = np.arange(len(strata))
    return ranks
