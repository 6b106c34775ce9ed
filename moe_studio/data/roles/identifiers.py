"""Find a subject identifier from its values, whatever its name, position and row order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.tasks import Task
from moe_studio.data.name_hints import NameHint
from moe_studio.data.reading.cells import ColumnCells
from moe_studio.data.reading.table import RawTable
from moe_studio.data.reading.values.factorisation import factorise
from moe_studio.data.roles.column_types import ColumnStats, ColumnType
from moe_studio.data.roles.dependence import (
    compute_autocorrelation,
    compute_group_means,
    encode_target,
    read_values,
)
from moe_studio.data.roles.leakage import SIGNIFICANCE_LEVEL
from moe_studio.data.sampling.duplicates import hash_rows

MAX_SAMPLE_ROWS = 20_000
MAX_SAMPLE_CELLS = 2_000_000
#: The number of inputs that are used to detect duplicate rows and clustering by subject.
MAX_COMPARED_INPUTS = 30
#: The fewer values a column has, the more evidence it needs. See `_is_identifier`.
MIN_SUBJECTS = 6
SEVERAL_SUBJECTS = 10
MANY_SUBJECTS = 20
_CANDIDATE_TYPES = (
    ColumnType.INTEGERS,
    ColumnType.LABELS,
    ColumnType.NAMES,
    ColumnType.HIGH_CARDINALITY,
)
_INPUT_HINTS = NameHint.ORDINAL | NameHint.COMMON_INPUT | NameHint.TIME


@dataclass(frozen=True, eq=False)
class _Sample:
    """One candidate column beside the target and the other numeric inputs, on distinct rows."""

    values: Array
    #: The whole column, of which `values` is a sample.
    cells: ColumnCells
    is_numeric: bool
    target: Array
    is_classification: bool
    inputs: Sequence[Array]


def find_hidden_identifiers(
    table: RawTable,
    column_stats: Sequence[ColumnStats],
    candidates: Mapping[int, ColumnType],
    input_indices: Sequence[int],
    group_indices: Sequence[int],
    target: Array,
    is_classification: bool,
) -> Task[list[int]]:
    """Return the indices of the `candidates` that identify subjects.

    `input_indices` and `group_indices` are the columns that have those roles so far. `target` holds
    class codes or numbers, and NaN where it is missing.
    """
    candidate_indices = [
        index
        for index, column_type in candidates.items()
        if column_type in _CANDIDATE_TYPES
        and column_stats[index].distinct_count >= MIN_SUBJECTS
        and not column_stats[index].name_hints & _INPUT_HINTS
        and any(other_index != index for other_index in input_indices)
    ]
    if not candidate_indices or np.isnan(target).all():
        return []
    compared_indices = _select_compared_inputs(table, input_indices)
    rows = yield from sample_distinct_rows(table, column_stats, input_indices, target)

    def read_column(index: int) -> Array:
        return read_values(table.columns[index].select_rows(rows), column_stats[index].is_numeric)

    values_by_index = {
        index: read_column(index) for index in compared_indices if column_stats[index].is_numeric
    }

    def is_identifier(index: int, subset: Array | slice) -> bool:
        other_inputs = [
            values[subset]
            for other_index, values in values_by_index.items()
            if other_index != index
        ]
        sample = _Sample(
            values=read_column(index)[subset],
            cells=table.columns[index],
            is_numeric=column_stats[index].is_numeric,
            target=target[rows][subset],
            is_classification=is_classification,
            inputs=other_inputs,
        )
        return _is_identifier(sample)

    def rank_candidate(index: int) -> tuple[int, float, str]:
        """Return a sort key: the finest partition first, then labels or the densest numbering."""
        values = np.unique(read_column(index))
        value_range = np.nanmax(values) - np.nanmin(values) if column_stats[index].is_numeric else 0
        return -len(values), value_range, table.columns[index].name

    matches = []
    for index in candidate_indices:
        if is_identifier(index, slice(None)):
            matches.append(index)
        yield
    # An attribute of the subject, such as its weight, passes that test too. With one row for each
    # subject, only an identifier of something else still does.
    identifiers: list[int] = []
    for index in sorted(matches, key=rank_candidate):
        subsets = (
            _find_first_rows(read_column(group_index), read_column(index))
            for group_index in (*group_indices, *identifiers)
        )
        if all(is_identifier(index, subset) for subset in subsets):
            identifiers.append(index)
        yield
    return identifiers


def _find_first_rows(*columns: Array) -> Array:
    """Return the index of the first row with each combination of values in `columns`."""
    return np.unique(hash_rows(np.column_stack(columns)), return_index=True)[1]


def _select_compared_inputs(table: RawTable, input_indices: Sequence[int]) -> list[int]:
    """Return the first `input_indices` by column name, so that column order has no effect."""
    return sorted(input_indices, key=lambda index: table.columns[index].name)[:MAX_COMPARED_INPUTS]


def sample_distinct_rows(
    table: RawTable,
    column_stats: Sequence[ColumnStats],
    input_indices: Sequence[int],
    target: Array,
) -> Task[Array]:
    """Return row indices sampled by content hash, so that order and duplicates have no effect."""
    hashes = hash_rows(target[:, None])
    for seed, index in enumerate(_select_compared_inputs(table, input_indices), 1):
        hashes += hash_rows(
            read_values(table.columns[index], column_stats[index].is_numeric)[:, None], seed
        )
        yield
    rows = np.unique(hashes, return_index=True)[1]
    row_count = min(MAX_SAMPLE_ROWS, max(2000, MAX_SAMPLE_CELLS // len(table.columns)))
    return np.asarray(rows[~np.isnan(target[rows])][:row_count])


def _is_identifier(sample: _Sample) -> bool:
    """Return whether rows with equal values share their target as the rows of a subject do.

    A measurement affects the target and the other inputs smoothly, or in a few bands. An
    identifier's effect is arbitrary from one value to the next.
    """
    valid_mask = ~np.isnan(sample.values)
    _, codes, sizes = factorise(sample.values[valid_mask])
    target = sample.target[valid_mask]
    value_count = len(sizes)
    repeat_count = len(codes) - value_count
    if value_count < MIN_SUBJECTS or 2 * len(codes) < len(valid_mask) or not repeat_count:
        return False
    frequencies = factorise(target)[2] / len(target)
    if float(np.square(frequencies).sum()) ** repeat_count >= SIGNIFICANCE_LEVEL:
        return False
    encoded_target = encode_target(target, sample.is_classification)
    means = compute_group_means(codes, encoded_target)
    within_variance = np.square(encoded_target.T - means.T.take(codes, axis=1)).sum() / repeat_count
    # The intraclass correlation: the fraction of the target's variance that the value explains.
    correlation = 1 - within_variance / encoded_target.var(axis=0, ddof=1).sum()
    is_constant = within_variance < 1e-12
    if not is_constant and correlation < max(
        0.3, 4 * (2 / repeat_count) ** 0.5 * (1 - correlation)
    ):
        return False
    numbers = sample.cells.numbers
    if sample.is_numeric and not is_constant and len(np.unique(numbers)) > 0.6 * len(numbers):
        return False  # A fine measurement, such as a census weight, that similar rows share.
    values_per_class = value_count / len(frequencies) if sample.is_classification else np.inf
    clustering = _measure_clustering(codes, [values[valid_mask] for values in sample.inputs])
    is_clustered = clustering >= 0.75 and len(sample.inputs) >= 2 and values_per_class >= 2
    if is_clustered and (value_count >= SEVERAL_SUBJECTS or is_constant):
        return True
    if value_count < SEVERAL_SUBJECTS or values_per_class < 3:
        return False
    # The rows of a category, such as a make of car, cluster too, but its sizes are uneven.
    is_balanced = value_count >= MANY_SUBJECTS and sizes.std() < 0.5 * sizes.mean()
    min_correlation = 0.5 if sample.is_numeric or (is_balanced and clustering >= 0.5) else 0.9
    if clustering >= 0.25 and correlation >= min_correlation:
        return True
    if sample.is_numeric and _has_pattern(means, sample.is_classification):
        return False
    if is_constant or value_count < MANY_SUBJECTS:
        return bool(is_constant)
    if sample.is_classification:
        return bool(correlation >= 0.9)
    # A category, such as a district, may shift the target arbitrarily. A measurement cannot.
    weights = 1 / (1 / sizes[1:] + 1 / sizes[:-1])
    is_uneven = np.median(weights * np.diff(means[:, 0]) ** 2) > 2 * within_variance
    return bool(sample.is_numeric and correlation >= 0.7 and is_uneven)


def _has_pattern(means: Array, is_classification: bool) -> bool:
    """Return whether the target `means`, shaped (value, column), form bands, a trend or a cycle."""
    levels = means.argmax(axis=1) if is_classification else means[:, 0]
    band_count = 1 + np.count_nonzero(np.diff(levels))
    if band_count <= (means.shape[1] + 2 if is_classification else 4):
        return True
    centred_means = means - means.mean(axis=0)
    first_z_score, *later_z_scores = (
        compute_autocorrelation(centred_means, lag) * len(means) ** 0.5 for lag in range(1, 8)
    )
    return bool(
        abs(first_z_score) > 2.5
        or first_z_score > 0.6 * len(means) ** 0.5
        or np.abs(later_z_scores).max() > 3.3
    )


def _measure_clustering(codes: Array, inputs: Sequence[Array]) -> float:
    """Return the mean fraction of the variance of `inputs` that lies between adjacent `codes`.

    An input that follows the codes smoothly adds nothing, nor one whose fraction chance explains.
    """
    sizes = np.bincount(codes)
    weights = 1 / (1 / sizes[1:] + 1 / sizes[:-1])
    repeat_count = len(codes) - len(sizes)
    relative_error = (3 * len(weights) + 2 * len(weights) ** 2 / repeat_count) ** 0.5
    fractions = []
    for values in inputs:
        ranks = encode_target(values, is_classification=False)
        if not np.ptp(ranks):
            continue
        means = compute_group_means(codes, ranks)
        within_variance = np.square(ranks - means[codes]).sum() / repeat_count
        excess = weights @ np.diff(means[:, 0]) ** 2 - len(weights) * within_variance
        is_significant = excess > 4 * relative_error * within_variance
        fraction = min(1, excess / (2 * weights.sum()) / ranks.var())
        fractions.append(fraction if is_significant else 0.0)
    return float(np.mean(fractions or [0]))
