"""Find rows with equal inputs: duplicated records, or chance repeats in low-resolution data."""

from dataclasses import dataclass

import numpy as np

from moe_studio.common.arrays import Array

#: Small data sets are shuffled up to this many times, to reduce the variance of the repeat count.
MAX_SHUFFLES = 10
#: The minimum number of repeats for a single class to show that rows are duplicated.
MIN_CLASS_REPEATS = 10


@dataclass(frozen=True, eq=False)
class DuplicateRows:
    """The rows with equal inputs, and whether chance explains their number."""

    #: For each row, the index of the first row with the same inputs.
    first_indices: Array
    #: The number of rows that repeat a previous row.
    duplicate_count: int
    #: Shuffling each input within each class leaves at least half as many repeats.
    is_explained_by_chance: bool


def find_duplicates(x: Array, class_codes: Array | None = None) -> DuplicateRows:
    """Find the equal rows of `x`. Without `class_codes`, all rows are judged as one class."""
    hashes = hash_rows(x)
    _, first_indices, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    duplicate_count = len(x) - len(first_indices)
    if not duplicate_count:
        return DuplicateRows(np.arange(len(x)), 0, False)
    # Constant inputs repeat under any shuffle, even where no class has two rows.
    is_chance = len(first_indices) == 1 or _is_explained_by_chance(x, hashes, class_codes)
    return DuplicateRows(first_indices[inverse], duplicate_count, is_chance)


def _is_explained_by_chance(x: Array, hashes: Array, class_codes: Array | None) -> bool:
    """Return whether chance explains the repeats within every class."""
    class_rows = [np.arange(len(x))]
    if class_codes is not None:
        class_rows = [np.flatnonzero(class_codes == code) for code in np.unique(class_codes)]
    repeat_counts = _count_repeats(hashes, class_rows)
    chance_counts = _count_shuffled_repeats(x, class_rows)
    if not chance_counts.any() or repeat_counts.sum() > 2 * chance_counts.sum():
        return False
    if ((repeat_counts >= MIN_CLASS_REPEATS) & (repeat_counts > 2 * chance_counts)).any():
        return False
    # A class made of a few rows copied many times has so few values that its shuffled rows repeat
    # too. Shuffling multiplies its distinct rows, though, and then all rows together decide.
    class_sizes = np.array([len(rows) for rows in class_rows])
    if (
        len(class_rows) > 1
        and (class_sizes - chance_counts > 2 * (class_sizes - repeat_counts)).any()
    ):
        return _is_explained_by_chance(x, hashes, None)
    return True


def _count_repeats(hashes: Array, class_rows: list[Array]) -> Array:
    return np.array([(np.diff(np.sort(hashes[rows])) == 0).sum() for rows in class_rows])


def _count_shuffled_repeats(x: Array, class_rows: list[Array]) -> Array:
    """Return each class's mean number of repeats after shuffling each input among its rows."""
    rng = np.random.default_rng(0)
    counts = []
    for _ in range(int(np.clip(200_000 // x.size, 1, MAX_SHUFFLES))):
        hashes = np.zeros(len(x), np.uint64)
        for index, column in enumerate(x.T):
            column_hashes = hash_rows(column[:, None], seed=index)
            for rows in class_rows:
                hashes[rows] += rng.permutation(column_hashes[rows])
        counts.append(_count_repeats(hashes, class_rows))
    return np.asarray(np.mean(counts, axis=0))


def hash_rows(x: Array, seed: int = 0) -> Array:
    """Return a 64-bit hash of each row of `x`, to find equal rows in linear time and memory."""
    hashes = np.zeros(len(x), np.uint64)
    odd_multipliers = (
        np.random.default_rng(seed).integers(2**63, size=x.shape[1], dtype=np.uint64) * 2 + 1
    )
    block_size = max(1, 2**18 // len(odd_multipliers))
    for start in range(0, len(hashes), block_size):
        block_slice = slice(start, start + block_size)
        bits = np.add(x[block_slice], 0.0, order="C").view(np.uint64)  # Adding 0 turns −0 into 0.
        bits = (bits ^ bits >> 32) * odd_multipliers
        hashes[block_slice] = ((bits ^ bits >> 29) * odd_multipliers).sum(axis=1)
    return hashes
