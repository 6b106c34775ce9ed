"""The sample of rows from which an explanation is computed."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.formatting import format_count


@dataclass(frozen=True)
class SampleSize:
    """How many of the available rows of a split were used."""

    #: "training" or "holdout".
    split_name: str
    used_count: int
    available_count: int

    @classmethod
    def from_folds(cls, fold_sizes: Iterable[Self]) -> Self:
        """Return the total of `fold_sizes`, which counts a row once for each fold that has it."""
        sizes = list(fold_sizes)
        used_count = sum(size.used_count for size in sizes)
        return cls(sizes[0].split_name, used_count, sum(size.available_count for size in sizes))

    @property
    def description(self) -> str:
        rows_text = format_count(self.available_count, f"{self.split_name} row")
        if self.used_count == self.available_count:
            return f"the {rows_text}"
        return f"a random {self.used_count:,} of the {rows_text}"


def sample_rows(row_indices: Array, max_count: int) -> Array:
    """Return `row_indices`, or a reproducible random sample of `max_count` of them, in order."""
    if len(row_indices) <= max_count:
        return row_indices
    return np.sort(np.random.default_rng(0).choice(row_indices, max_count, replace=False))
