"""Build a `Dataset` from a table and its column roles, with a note on every change made."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_count, format_list
from moe_studio.common.notes import FormatFix, Note, RoleFix, make_ambiguity_note, sort_by_severity
from moe_studio.common.tasks import Task
from moe_studio.data.dataset import Column, Dataset
from moe_studio.data.outliers import compute_inlier_range
from moe_studio.data.reading.cells import ColumnCells
from moe_studio.data.reading.limits import MAX_CLASSES, MAX_LEVELS, MAX_MAGNITUDE
from moe_studio.data.reading.table import RawTable
from moe_studio.data.roles.assignment import RoleAssignment
from moe_studio.data.roles.column_types import ColumnStats
from moe_studio.data.roles.leakage import find_leaking_inputs, parse_holdout_mask
from moe_studio.data.roles.thresholds import build_threshold_note
from moe_studio.data.roles.time_order import to_ranks
from moe_studio.data.row_identifiers import find_identifier_cells
from moe_studio.data.source import TaskType
from moe_studio.data.steps.fixes import build_drop_missing_fix, build_mark_missing_fix

#: The maximum number of cells that one note lists.
MAX_REPORTED_CELLS = 5


def assemble_dataset(
    table: RawTable, column_stats: Sequence[ColumnStats], roles: RoleAssignment
) -> Task[Dataset]:
    """Return the encoded data set, or raise `InputError` if `table` cannot be trained on."""
    notes = [*roles.ambiguities, *table.notes]
    input_indices = roles.find_columns("number", "category")
    (target_index,) = roles.find_columns("target")
    if len(table.columns) == 1:
        raise InputError(
            f"{table.name} has only one column, and learning needs an input and a target. If it "
            "should have more, set Separator on the Data page, or --separator."
        )
    target, y = _encode_target(table, target_index, column_stats[target_index], roles.task, notes)
    retained_rows = _drop_rows_without_time(table, roles, np.flatnonzero(~np.isnan(y)), notes)
    x = np.empty((len(retained_rows), len(input_indices)))
    columns = []
    missing_counts = {}
    for position, index in enumerate(input_indices):
        if roles.columns[index].role == "category":
            column, values = _encode_categorical_column(
                table, table.columns[index], table.has_exact_labels(index), notes
            )
        else:
            column, values = _encode_numeric_column(table, table.columns[index], notes)
        if len(column.levels or ()) > MAX_LEVELS:
            raise InputError(
                f"'{column.name}' has too many values for a category: over {MAX_LEVELS:,}. Leave "
                "it out on the Data page, or with --ignore."
            )
        values = values[retained_rows]
        x[:, position] = values
        columns.append(column)
        missing_count = int(np.isnan(values).sum())
        if missing_count:
            missing_counts[column.name] = missing_count
        yield
    ignored_columns = [
        f"{column_role.name} ({column_role.reason})"
        for column_role in roles.columns
        if column_role.role == "ignore"
    ]
    if ignored_columns:
        notes.append(Note(f"Left out: {format_list(ignored_columns, 10)}."))
    if missing_counts:
        notes.append(
            Note(
                f"Missing inputs: {format_count(sum(missing_counts.values()), 'cell')}, in "
                f"{format_list(missing_counts)}."
            )
        )
    y = y[retained_rows].astype(np.intp if target.levels is not None else float)
    dataset = Dataset(
        name=table.name,
        x=x,
        y=y,
        columns=tuple(columns),
        target=target,
        row_numbers=retained_rows + 1,
        identifier_cells=find_identifier_cells(table, column_stats, roles),
    )
    dataset.validate_rows()
    if not input_indices:
        raise InputError(
            f"{table.name} has no input to learn from. Left out: "
            f"{format_list(ignored_columns) or 'none'}. Make one an input on the Data page, or "
            "with --number or --category."
        )
    dataset = _apply_split_columns(dataset, table, roles, retained_rows, notes)
    inferred_positions = [
        position
        for position, index in enumerate(input_indices)
        if index not in roles.user_assigned_indices
    ]
    leaking_names = [
        columns[position].name for position in find_leaking_inputs(dataset, inferred_positions)
    ]
    if leaking_names:
        is_single = len(leaking_names) == 1
        text = (
            f"{format_list(map(repr, leaking_names), 12)} {'gives' if is_single else 'give'} the "
            f"target away: {'it is' if is_single else 'they are'} '{target.name}' in another "
            "form, so the error says little."
        )
        fix = RoleFix(
            f"Leave {'it' if is_single else 'them'} out",
            tuple((name, "ignore") for name in leaking_names),
        )
        notes.append(make_ambiguity_note(text, "roles", fix))
    if roles.threshold_indices:
        names = [table.columns[index].name for index in roles.threshold_indices]
        notes.append(build_threshold_note(names, target.name))
    return replace(
        dataset, notes=sort_by_severity([*notes, *dataset.build_singleton_class_notes()])
    )


def validate_numeric_cells(table: RawTable, cells: ColumnCells) -> list[Note]:
    """Return notes on the number format and the non-numeric cells of a numeric column.

    Raise `InputError` if a value exceeds `MAX_MAGNITUDE`.
    """
    max_magnitude = np.fmax.reduce(np.abs(cells.numbers))
    if max_magnitude > MAX_MAGNITUDE:
        row = int(np.argmax(np.abs(cells.numbers) == max_magnitude))
        raise InputError(
            f"'{cells.name}' has too large a number on "
            f"{_format_cell_locations(table, cells, [row])}: the limit is {MAX_MAGNITUDE:g}. Use "
            "a larger unit or, if it denotes a missing value, leave the cell empty."
        )
    if not len(cells.non_numeric_rows):
        return list(cells.notes)
    text = (
        f"Column '{cells.name}' holds numbers, but not on "
        f"{_format_cell_locations(table, cells, cells.non_numeric_rows)}. "
        f"{'That cell counts' if len(cells.non_numeric_rows) == 1 else 'Those cells count'} as "
        "missing."
    )
    fix = build_mark_missing_fix(cells, cells.non_numeric_rows)
    return [*cells.notes, make_ambiguity_note(text, fix=fix)]


def _format_cell_locations(
    table: RawTable, cells: ColumnCells, row_indices: Array | list[int]
) -> str:
    """Return a list in prose of the line numbers and texts of `cells` at `row_indices`."""
    locations = [
        f"line {table.line_numbers[row]:,} ('{cells.get_text(row)[:40]}')"
        for row in row_indices[:MAX_REPORTED_CELLS]
    ]
    omitted_count = len(row_indices) - len(locations)
    if omitted_count > 0:
        locations.append(f"{omitted_count:,} more")
    return format_list(locations)


def _encode_target(
    table: RawTable, column_index: int, column_stats: ColumnStats, task: TaskType, notes: list[Note]
) -> tuple[Column, Array]:
    """Return the target column and its values, NaN where missing. Appends to `notes`."""
    cells = table.columns[column_index]
    if task == "regression":
        target, y = _encode_numeric_column(table, cells, notes)
    elif column_stats.is_numeric and len(cells.non_numeric_rows) == 1:
        # A single text cell among numeric class codes is a missing value, not a class.
        stray_token_mask = (
            np.arange(len(cells.tokens)) == cells.token_codes[cells.non_numeric_rows[0]]
            if cells.token_codes is not None
            else False
        )
        target, y = _encode_categorical_column(
            table,
            replace(cells, missing_token_mask=cells.missing_token_mask | stray_token_mask),
            table.has_exact_labels(column_index),
            notes,
        )
    else:
        target, y = _encode_categorical_column(
            table, cells, table.has_exact_labels(column_index), notes
        )
    missing_rows = np.flatnonzero(np.isnan(y))
    if len(missing_rows):
        missing_spellings = sorted(
            {f"'{cells.get_text(row)}'" for row in missing_rows[:1000].tolist()} - {"''"}
        )
        text = (
            f"Left out: {format_count(len(missing_rows), 'row')} with no target, from line "
            f"{table.line_numbers[missing_rows[0]]:,}"
        )
        notes.append(
            make_ambiguity_note(
                text
                + (
                    f" ({format_list(missing_spellings)} was read as missing)."
                    if missing_spellings
                    else "."
                ),
                fix=build_drop_missing_fix(cells, missing_rows),
            )
        )
    class_count = len(target.levels or ())
    if class_count > MAX_CLASSES:
        advice = "Choose another target on the Data page, or with --target."
        if column_stats.is_numeric:
            advice = "It holds numbers, so set Task to regression on the Data page, or use --task."
        raise InputError(
            f"The target '{target.name}' has {class_count:,} classes, and the limit is "
            f"{MAX_CLASSES}. {advice}"
        )
    return target, y


def _encode_categorical_column(
    table: RawTable, cells: ColumnCells, has_exact_labels: bool, notes: list[Note]
) -> tuple[Column, Array]:
    """Return the categorical column and the code of each of `cells`. Appends to `notes`."""
    codes, levels, merged_spellings = cells.to_categories(has_exact_labels)
    if merged_spellings:
        text = (
            f"In '{cells.name}', spellings that differ only in case, spaces or a full stop were "
            f"merged: {format_list(merged_spellings)}. Labels, on the Data page, keeps them apart."
        )
        # Short codes that are all frequent, such as AA, Aa and aa, may be distinct on purpose.
        has_frequent_variants = any(
            len(level) <= 2
            and len(spelling_counts) > 1
            and 5 * min(spelling_counts.values()) >= spelling_counts.total()
            for level, spelling_counts in merged_spellings.items()
        )
        is_ambiguous = has_frequent_variants and not table.format.labels
        fix = FormatFix("Keep the spellings apart", "labels", "exact") if is_ambiguous else None
        notes.append(Note(text, "doubt" if is_ambiguous else "note", "labels", fix))
    if "NA" in levels:
        notes.append(
            Note(
                f"In '{cells.name}', NA looks like the other values, so it is not read as missing."
            )
        )
    return Column(cells.name, levels), codes


def _encode_numeric_column(
    table: RawTable, cells: ColumnCells, notes: list[Note]
) -> tuple[Column, Array]:
    """Return the numeric column and the value of each of `cells`. Appends to `notes`."""
    missing_mask = np.isnan(cells.numbers)
    if missing_mask.all():
        raise InputError(f"'{cells.name}' holds no numbers, so it cannot be read as a number.")
    notes += validate_numeric_cells(table, cells)
    low, high = compute_inlier_range(
        cells.numbers[~missing_mask] if missing_mask.any() else cells.numbers
    )
    outlier_rows = np.flatnonzero((cells.numbers < low) | (cells.numbers > high))
    if len(outlier_rows):
        text = (
            f"Column '{cells.name}' runs from {low:.6g} to {high:.6g}, but for "
            f"{_format_cell_locations(table, cells, outlier_rows)}. Training clips such an outlier "
            "to that range. If it is an error, correct the cell."
        )
        notes.append(make_ambiguity_note(text, fix=build_mark_missing_fix(cells, outlier_rows)))
    column = Column(cells.name, unit=cells.unit, decimal_separator=cells.decimal_separator)
    return column, cells.numbers


def _apply_split_columns(
    dataset: Dataset,
    table: RawTable,
    roles: RoleAssignment,
    retained_rows: Array,
    notes: list[Note],
) -> Dataset:
    """Return `dataset` with its holdout mask, groups and time ranks set. Appends to `notes`."""
    holdout_mask = groups = None
    if holdout_indices := roles.find_columns("holdout"):
        cells = table.columns[holdout_indices[0]]
        holdout_mask = parse_holdout_mask(cells)[retained_rows]
        notes.append(
            Note(f"'{cells.name}' marks {format_count(holdout_mask.sum(), 'holdout row')}.")
        )
        if not holdout_mask.all():
            untrained_message = dataset.describe_untrained_classes(~holdout_mask, holdout_mask)
            if untrained_message:
                notes.append(make_ambiguity_note(untrained_message))
    if group_indices := roles.find_columns("group"):
        cells = table.columns[group_indices[0]]
        codes = cells.to_categories().codes[retained_rows]
        # Each row with a missing group forms a separate group.
        codes = np.where(np.isnan(codes), -1 - np.arange(len(codes)), codes)
        groups = np.unique(codes, return_inverse=True)[1]
        if holdout_mask is None or not np.isin(groups[holdout_mask], groups[~holdout_mask]).any():
            notes.append(build_group_note(cells.name, groups))
    time_ranks = to_ranks(roles.time.values[retained_rows]) if roles.time else None
    dataset = replace(dataset, holdout_mask=holdout_mask, groups=groups, time_ranks=time_ranks)
    notes += build_time_overlap_notes(dataset)
    return dataset


def build_group_note(column_name: str, groups: Array) -> Note:
    return Note(
        f"Each of the {groups.max() + 1:,} groups in '{column_name}' stays on one side of a split."
    )


def build_time_overlap_notes(dataset: Dataset) -> list[Note]:
    """Return a warning if marked holdout rows of `dataset` precede some of its training rows."""
    holdout_mask = dataset.holdout_mask
    ranks = dataset.time_ranks
    if holdout_mask is None or ranks is None or holdout_mask.all():
        return []
    overlap_count = int((ranks[holdout_mask] < ranks[~holdout_mask].max()).sum())
    text = (
        "The last training row is later in time than "
        f"{format_count(overlap_count, 'holdout row')}, so the error is not that of a forecast, "
        "and may be too low."
    )
    return [Note(text, "warning")] if overlap_count else []


def _drop_rows_without_time(
    table: RawTable, roles: RoleAssignment, rows: Array, notes: list[Note]
) -> Array:
    """Return the `rows` that have a time, or all of them if there is no Time column."""
    if roles.time is None:
        return rows
    missing_mask = np.isnan(roles.time.values[rows])
    if missing_mask.any():
        cells = table.columns[roles.time.index]
        text = (
            f"Left out: {format_count(int(missing_mask.sum()), 'row')} with no valid time in "
            f"'{cells.name}', on {_format_cell_locations(table, cells, rows[missing_mask])}."
        )
        notes.append(make_ambiguity_note(text))
    return np.asarray(rows[~missing_mask])
