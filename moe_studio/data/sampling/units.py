"""Define which rows are independent, for every split, resample and confidence interval."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.data.sampling.stratification import (
    assign_stratified_folds,
    compute_strata,
    sample_stratified_count,
    sample_stratified_fraction,
)

#: Rows in time order are resampled in at most this many blocks of consecutive times.
TIME_BLOCK_COUNT = 10

#: The indices of the training rows and of the holdout rows, each in ascending order.
type RowSplit = tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class SamplingUnits:
    """The dependence between rows: units that no split divides, and an optional time order.

    A unit is one row, a group, a set of copies, or groups that share copies. Methods that take
    `y` and `class_count` stratify by the target; `class_count` is 0 for regression.
    """

    #: An integer for each row, equal for the rows of one unit.
    labels: Array
    #: An integer for each row that rises with time, or `None` if the rows have no order.
    time_ranks: Array | None = None
    #: Whether splits also stratify by the size of a unit, which balances sets of copies.
    stratify_by_size: bool = False

    @classmethod
    def from_row_count(cls, row_count: int) -> Self:
        """Return the units of `row_count` independent rows."""
        return cls(np.arange(row_count))

    @cached_property
    def indices(self) -> Array:
        """The unit of each row, from 0 to `unit_count` − 1."""
        return _to_dense_ranks(self.labels)

    @property
    def row_count(self) -> int:
        return len(self.labels)

    @property
    def unit_count(self) -> int:
        return int(self.indices.max(initial=-1)) + 1

    @property
    def is_independent(self) -> bool:
        """Whether every row is its own unit and there is no time order."""
        return self.time_ranks is None and self.unit_count == self.row_count

    @cached_property
    def cluster_indices(self) -> Array:
        """The cluster of each row, from 0. Bootstraps and intervals treat clusters as independent.

        Clusters are the units or, with a time order, blocks of the units that start at consecutive
        times. Units that run in parallel, such as subjects observed on the same days, have too
        few start times to form blocks, and remain clusters.
        """
        if self.time_ranks is None:
            return self.indices
        times = _to_dense_ranks(self.time_ranks)
        start_times = np.full(self.unit_count, len(times))
        np.minimum.at(start_times, self.indices, times)
        start_ranks = _to_dense_ranks(start_times)
        start_count = start_ranks.max() + 1
        block_count = min(TIME_BLOCK_COUNT, times.max() + 1)
        if start_count < block_count or block_count == 1:
            return self.indices
        return np.asarray(start_ranks * block_count // start_count)[self.indices]

    def take(self, rows: Array) -> Self:
        """Return the units of the subset `rows`."""
        time_ranks = None if self.time_ranks is None else self.time_ranks[rows]
        return replace(self, labels=self.labels[rows], time_ranks=time_ranks)

    def without_time_order(self) -> Self:
        return replace(self, time_ranks=None)

    def make_folds(
        self, y: Array, class_count: int, fold_count: int, rng: np.random.Generator
    ) -> Iterator[RowSplit]:
        """Yield `fold_count` folds, or fewer if there are too few units or times.

        Without a time order, each row is held out once. With one, the distinct times are split as
        by scikit-learn's `TimeSeriesSplit`, so the earliest rows are never held out.
        """
        folds: Iterator[RowSplit]
        if self.time_ranks is None:
            fold_indices = assign_stratified_folds(self._stratify(y, class_count), fold_count, rng)
            masks = ((fold_indices == index)[self.indices] for index in range(fold_count))
            folds = map(_to_row_split, masks)
        else:
            times = _to_dense_ranks(self.time_ranks)
            time_count = int(times.max()) + 1
            width = max(1, time_count // (fold_count + 1))
            starts = range(max(1, time_count - fold_count * width), time_count, width)
            folds = (self._split_at_time(times, start, start + width, rng) for start in starts)
        return (fold for fold in folds if all(map(len, fold)))

    def hold_out(
        self, y: Array, class_count: int, fraction: float, rng: np.random.Generator
    ) -> RowSplit | None:
        """Hold out `fraction` of the units, or the latest `fraction` of the distinct times.

        Return `None` if that leaves either side without rows.
        """
        if self.time_ranks is None:
            unit_mask = sample_stratified_fraction(self._stratify(y, class_count), fraction, rng)
            split = _to_row_split(unit_mask[self.indices])
        else:
            times = _to_dense_ranks(self.time_ranks)
            time_count = int(times.max()) + 1
            start = max(1, time_count - max(1, round(fraction * time_count)))
            split = self._split_at_time(times, start, time_count, rng)
        return split if all(map(len, split)) else None

    def subsample(
        self, y: Array, class_count: int, row_count: int, rng: np.random.Generator
    ) -> Array:
        """Return the indices of `row_count` rows.

        With a time order, they are the latest rows. Otherwise they come from the fewest units,
        taken in random order, that fill the quota of each stratum.
        """
        if self.time_ranks is not None:
            order = np.lexsort((rng.permutation(self.unit_count)[self.indices], self.time_ranks))
            return np.sort(order[-row_count:])
        strata = compute_strata(y, class_count)
        mask = sample_stratified_count(strata, row_count, rng)
        if not self.is_independent:
            quotas = np.bincount(strata[mask], minlength=strata.max() + 1)
            order = np.lexsort((rng.permutation(self.unit_count)[self.indices], strata))
            sorted_strata = strata[order]
            ranks = np.arange(len(order)) - np.searchsorted(sorted_strata, sorted_strata)
            mask[order] = ranks < quotas[sorted_strata]
        return np.flatnonzero(mask)

    def draw_bootstrap(self, rng: np.random.Generator) -> Array:
        """Draw clusters with replacement, and return how often each row was drawn."""
        cluster_count = int(self.cluster_indices.max()) + 1
        sampled_clusters = rng.integers(cluster_count, size=cluster_count)
        return np.bincount(sampled_clusters, minlength=cluster_count)[self.cluster_indices]

    def compute_effective_size(self, losses: Array) -> float:
        """Return how many independent rows would measure the mean of `losses` as precisely.

        That is the variance of one loss over the cluster-robust variance of their mean, which is
        inflated for its few degrees of freedom. The result is at most `row_count`, and at least
        what it would be if all rows of a cluster had the same loss.
        """
        from scipy.special import stdtrit  # Slow to import.

        if self.is_independent:
            return float(self.row_count)
        losses = losses.astype(float)
        loss_range = np.ptp(losses)
        if not loss_range:
            return _compute_kish_size(self.indices)
        residuals = (losses - losses.mean()) / loss_range
        cluster_sums = np.bincount(self.cluster_indices, residuals) / self.row_count
        cluster_count = len(cluster_sums)
        if cluster_count == 1:
            return 1.0
        variance = np.square(cluster_sums).sum() * cluster_count / (cluster_count - 1)
        variance *= (stdtrit(cluster_count - 1, 0.975) / stdtrit(self.row_count - 1, 0.975)) ** 2
        # A rare unit whose rows all fail may be absent from the sample, so allow for one.
        variance += 1 / self.unit_count**2
        min_size = _compute_kish_size(self.cluster_indices)
        return float(np.clip(residuals.var() / variance, min_size, self.row_count))

    def _stratify(self, y: Array, class_count: int) -> Array:
        """Return the stratum of each unit, which is that of its first row."""
        _, first_rows, sizes = np.unique(self.labels, return_index=True, return_counts=True)
        strata = compute_strata(y[first_rows], class_count)
        return strata * sizes.max() + sizes if self.stratify_by_size else strata

    def _split_at_time(
        self, times: Array, start: int, stop: int, rng: np.random.Generator
    ) -> RowSplit:
        """Train on `times` before `start`, and hold out those from `start` to before `stop`.

        Of the units with rows in both periods, a random half keep only their holdout rows, and the
        others only their training rows.
        """
        train_mask = times < start
        holdout_mask = ~train_mask & (times < stop)
        shared_units = np.intersect1d(self.indices[train_mask], self.indices[holdout_mask])
        holdout_unit_count = len(shared_units) // 2
        if np.isin(self.indices[holdout_mask], shared_units).all():
            holdout_unit_count = max(1, holdout_unit_count)
        holdout_units, train_units = np.split(rng.permutation(shared_units), [holdout_unit_count])
        train_mask &= ~np.isin(self.indices, holdout_units)
        holdout_mask &= ~np.isin(self.indices, train_units)
        return np.flatnonzero(train_mask), np.flatnonzero(holdout_mask)


def merge_labels(first_labels: Array, second_labels: Array) -> Array:
    """Return a label for each row, equal for rows that either labelling connects.

    `first_labels` and `second_labels` hold integers from 0 to below the number of rows.
    """
    from scipy.sparse import coo_array, csgraph  # Slow to import.

    row_count = len(first_labels)
    edges = coo_array(
        (np.ones(row_count), (first_labels, row_count + second_labels)), (2 * row_count,) * 2
    )
    return np.asarray(csgraph.connected_components(edges, directed=False)[1][first_labels])


def _to_dense_ranks(values: Array) -> Array:
    if (values[1:] > values[:-1]).all():  # Independent rows need no sort.
        return np.arange(len(values))
    return np.unique(values, return_inverse=True)[1]


def _to_row_split(holdout_mask: Array) -> RowSplit:
    return np.flatnonzero(~holdout_mask), np.flatnonzero(holdout_mask)


def _compute_kish_size(cluster_indices: Array) -> float:
    """Return the effective number of rows if the rows of each cluster are perfectly correlated."""
    return float(len(cluster_indices) ** 2 / np.square(np.bincount(cluster_indices)).sum())
