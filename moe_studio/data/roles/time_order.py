"""The role Time: read a column's times, and decide whether the rows are a time series."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.errors import InputError
from moe_studio.common.notes import Note, make_ambiguity_note
from moe_studio.common.tasks import Task
from moe_studio.data.name_hints import NameHint, infer_name_hints
from moe_studio.data.reading.cells import ColumnCells
from moe_studio.data.reading.dates import (
    SECONDS_PER_DAY,
    FieldOrder,
    find_field_orders,
    parse_time,
    parse_times,
)
from moe_studio.data.reading.table import RawTable
from moe_studio.data.roles.column_types import ColumnStats, ColumnType
from moe_studio.data.roles.dependence import (
    compute_group_means,
    encode_target,
    measure_serial_dependence,
    read_values,
)

MIN_DISTINCT_TIMES = 8
#: A column is only guessed to be Time if this fraction of the rows has a time.
MIN_VALID_FRACTION = 0.9
#: Serial dependence is measured on at most this many of the earliest rows.
MAX_TESTED_ROWS = 50_000
MAX_TESTED_INPUTS = 5
MAX_TREND_DEGREE = 25
#: A plain number that repeats with fewer values than this is a factor, such as the hour of the day.
MIN_PANEL_TIMES = 32
_FIELD_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass(frozen=True, eq=False)
class TimeColumn:
    """A column of the table, read as times."""

    index: int
    #: For each row, a number that sorts chronologically, or NaN.
    values: Array
    #: `None` for a column of plain numbers.
    field_order: FieldOrder | None = None
    #: The column that gives the clock time of each date, if they are separate.
    clock_name: str | None = None
    notes: tuple[Note, ...] = ()


def is_time_candidate(cells: ColumnCells, column_stats: ColumnStats) -> bool:
    """Return whether `cells` are dates, or numbers or clock times under a name such as time."""
    if NameHint.BIRTH in column_stats.name_hints or column_stats.column_type in (
        ColumnType.EMPTY,
        ColumnType.CONSTANT,
    ):
        return False
    if column_stats.is_numeric or _is_clock(cells):
        return bool(column_stats.name_hints & (NameHint.TIME | NameHint.DATE))
    return bool(find_field_orders(cells))


def read_time_column(table: RawTable, index: int, column_stats: ColumnStats) -> Task[TimeColumn]:
    """Read column `index` of `table` as times. Raise `InputError` if it holds none."""
    cells = table.columns[index]
    if column_stats.is_numeric:
        return TimeColumn(index, read_values(cells, is_numeric=True))
    times_by_order = {}
    for order in find_field_orders(cells):
        times_by_order[order] = yield from parse_times(cells, order)
    if not times_by_order:
        example = cells.get_text(int(np.argmin(cells.missing_mask)))[:40]
        raise InputError(
            f"'{cells.name}' cannot be the Time column: it holds '{example}', and Time needs "
            "numbers or dates such as 2024-01-31."
        )
    order, notes = _choose_field_order(cells, times_by_order)
    column = TimeColumn(index, times_by_order[order], order, notes=notes)
    if np.nansum(column.values % SECONDS_PER_DAY) == 0:
        for clock_cells in table.columns:
            if NameHint.TIME in infer_name_hints(clock_cells.name) and _is_clock(clock_cells):
                values = yield from _add_clock_times(column.values, clock_cells)
                return replace(column, values=values, clock_name=clock_cells.name)
    return column


def read_matching_times(
    column: TimeColumn, name: str, cells_by_name: Mapping[str, ColumnCells]
) -> Task[Array]:
    """Parse column `name` of a second file as the training file's time `column` was parsed."""
    if column.field_order is None:
        return read_values(cells_by_name[name], is_numeric=True)
    values = yield from parse_times(cells_by_name[name], column.field_order)
    if column.clock_name is not None and column.clock_name in cells_by_name:
        values = yield from _add_clock_times(values, cells_by_name[column.clock_name])
    return values


def to_ranks(times: Array) -> Array:
    """Return the dense rank of each of `times`. NaNs rank last, one after another."""
    missing_mask = np.isnan(times)
    distinct_times = np.unique(times[~missing_mask])
    last_ranks = len(distinct_times) + missing_mask.cumsum() - 1
    return np.where(missing_mask, last_ranks, np.searchsorted(distinct_times, times))


def measure_time_dependence(
    column: TimeColumn,
    column_stats: ColumnStats,
    target: Array,
    is_classification: bool,
    inputs: Sequence[Array],
    groups: Array | None,
) -> float:
    """Return the z-score of the serial dependence of `target`, or 0 if `column` is not Time.

    `inputs` are the other numeric inputs, and `groups` the codes of the Group column.
    """
    rows = np.flatnonzero(~np.isnan(column.values) & ~np.isnan(target))
    if not len(rows) or len(rows) < MIN_VALID_FRACTION * (~np.isnan(target)).sum():
        return 0.0
    rows = rows[np.argsort(column.values[rows], kind="stable")[:MAX_TESTED_ROWS]]
    times = column.values[rows]
    counts = np.unique(times, return_counts=True)[1]
    if len(counts) < MIN_DISTINCT_TIMES:
        return 0.0
    encoded_target = encode_target(target[rows], is_classification)
    if groups is not None:  # The Group already accounts for what a subject's rows share.
        codes = np.unique(groups[rows], return_inverse=True)[1]
        encoded_target -= compute_group_means(codes, encoded_target)[codes]
    z_score = measure_serial_dependence(times, encoded_target)
    is_timestamp = times[0] > (20_000 if NameHint.DATE in column_stats.name_hints else 190_000)
    if not z_score or column.field_order or is_timestamp:
        return z_score
    # A plain number may be a measurement, such as a duration or the year in which a car was built.
    is_unique = len(counts) >= 0.9 * len(rows)
    is_balanced = np.mean(counts == np.median(counts)) >= 0.8
    if times[0] >= 1700 and times[-1] <= 2100:
        return z_score if is_unique or is_balanced else 0.0
    if not is_unique and not (is_balanced and len(counts) >= MIN_PANEL_TIMES):
        return 0.0
    # It is an input if the rows are independent around a smooth function of it.
    series = [values[rows] for values in inputs]
    steps = np.diff(np.unique(times))
    if np.mean(np.isclose(steps, np.median(steps), rtol=0.1)) >= 0.7:
        series.append(encoded_target[:, 0] if is_classification else target[rows])
    return z_score if any(_has_dependent_residuals(times, values) for values in series) else 0.0


def has_sequential_classes(times: Array, target: Array) -> bool:
    """Return whether the classes in `target` occur in sequence, so that early folds lack some."""
    valid_mask = ~np.isnan(times) & ~np.isnan(target)
    classes = target[valid_mask][np.lexsort((target[valid_mask], times[valid_mask]))]
    _, starts, counts = np.unique(classes, return_index=True, return_counts=True)
    run_count = 1 + np.count_nonzero(np.diff(classes))
    if run_count <= 2 * len(counts):
        return bool((starts >= len(classes) / 6).any())
    # A rare class may be absent from the first rows by chance.
    return bool((starts[counts >= 10] >= len(classes) / 3).any())


def _has_dependent_residuals(times: Array, values: Array) -> bool:
    """Return whether `values` are serially dependent around a smooth function of `times`."""
    valid_mask = ~np.isnan(values)
    ranks = to_ranks(times[valid_mask])
    values = values[valid_mask]
    if len(values) < MIN_DISTINCT_TIMES or not ranks.any():
        return False
    degree = min(MAX_TREND_DEGREE, 1 + int(ranks.max()) // 10)
    basis = np.polynomial.legendre.legvander(2 * ranks / ranks.max() - 1, degree)
    residuals = values - basis @ np.linalg.lstsq(basis, values)[0]
    # The residuals of a noise-free function are approximation error, not serial dependence.
    if residuals.var() <= 1e-4 * values.var():
        return False
    return bool(measure_serial_dependence(ranks, encode_target(residuals, is_classification=False)))


def _is_clock(cells: ColumnCells) -> bool:
    """Return whether most of a sample of `cells` are clock times without a date."""
    tokens = cells.tokens[:20]
    return 2 * sum(parse_time(token, "dmy") < 2 * SECONDS_PER_DAY for token in tokens) > len(tokens)


def _add_clock_times(dates: Array, clock_cells: ColumnCells) -> Task[Array]:
    seconds = yield from parse_times(clock_cells, "dmy")
    return np.asarray(dates + np.nan_to_num(seconds))


def _choose_field_order(
    cells: ColumnCells, times_by_order: Mapping[FieldOrder, Array]
) -> tuple[FieldOrder, tuple[Note, ...]]:
    """Return the order that parses the most cells, and a note if another sorts them otherwise."""

    def is_sorted(order: FieldOrder) -> bool:
        steps = np.diff(times_by_order[order][~np.isnan(times_by_order[order])])
        return bool((steps >= 0).all() or (steps <= 0).all())

    valid_counts = {
        order: int((~np.isnan(values)).sum()) for order, values in times_by_order.items()
    }
    orders = [
        order for order in times_by_order if valid_counts[order] == max(valid_counts.values())
    ]
    best_order, *other_orders = sorted(orders, key=lambda order: not is_sorted(order))
    ranks = to_ranks(times_by_order[best_order])
    # Nearly any date with a two-digit year could also be read year first, which is rarely meant.
    for other_order in (order for order in other_orders if order != "ymd"):
        if not np.array_equal(ranks, to_ranks(times_by_order[other_order])):
            row = int(
                np.nanargmax(np.abs(times_by_order[best_order] - times_by_order[other_order]))
            )
            reason = ", which puts the rows in order" if is_sorted(best_order) else ""
            text = (
                f"The order of day and month in '{cells.name}' is ambiguous, as in "
                f"'{cells.get_text(row)}'. The dates were read "
                f"{_FIELD_ORDER_NAMES[best_order]}{reason}. If that is wrong, write them as "
                "year-month-day, such as 2024-01-31."
            )
            return best_order, (make_ambiguity_note(text),)
    return best_order, ()
