"""Append the rows of a test file as holdout rows, without affecting how training rows are read."""

from dataclasses import replace

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_count, format_list
from moe_studio.common.notes import Note, make_ambiguity_note, sort_by_severity
from moe_studio.common.tasks import Task
from moe_studio.data.assembly import build_group_note, build_time_overlap_notes
from moe_studio.data.dataset import Column, Dataset
from moe_studio.data.new_rows import NewRows
from moe_studio.data.reading.cell_parsing import normalise_label
from moe_studio.data.reading.cells import ColumnCells
from moe_studio.data.reading.limits import MAX_CLASSES
from moe_studio.data.reading.table import RawTable
from moe_studio.data.roles.assignment import RoleAssignment
from moe_studio.data.roles.time_order import read_matching_times, to_ranks
from moe_studio.data.row_identifiers import append_identifier_cells
from moe_studio.data.sampling.duplicates import hash_rows
from moe_studio.data.steps.new_file import NOT_SCORED_PREFIX


def build_same_file_error(file_name: str) -> InputError:
    return InputError(
        f"{file_name} cannot be the test file: it has the same rows as the training file, so the "
        "error would be the training error. Choose another file, or none."
    )


def append_holdout_rows(
    dataset: Dataset, new_rows: NewRows, table: RawTable, roles: RoleAssignment
) -> Task[Dataset]:
    """Return `dataset` with `new_rows` appended as its holdout rows.

    `table` and `roles` are those from which `dataset` was assembled.
    """
    file_name = new_rows.table.name
    target_name = dataset.target.name
    if dataset.holdout_mask is not None:
        raise InputError(
            f"A column marks holdout rows, and {file_name} is the test file. Use only one of the "
            "two."
        )
    if new_rows.y_true is None:
        causes = [
            note.text.removeprefix(NOT_SCORED_PREFIX)
            for note in new_rows.notes
            if NOT_SCORED_PREFIX in note.text
        ]
        cause = (
            causes[0]
            if causes
            else f"It gives no '{target_name}'. Use the Predict page for unlabelled rows."
        )
        raise InputError(f"{file_name} cannot be the test file. {cause}")
    retained_rows = np.flatnonzero(~np.isnan(new_rows.y_true))
    train_row_count = len(dataset.y)
    if not len(retained_rows):
        raise InputError(
            f"{file_name} cannot be the test file. None of its rows has a value for "
            f"'{target_name}'."
        )
    if np.array_equal(
        _hash_rows(dataset.x, dataset.y),
        _hash_rows(new_rows.x[retained_rows], new_rows.y_true[retained_rows]),
    ):
        raise build_same_file_error(file_name)

    def add_unseen_levels(column: Column) -> Column:
        unseen_levels = new_rows.unseen_labels.get(column.name, ())
        return (
            replace(column, levels=(*(column.levels or ()), *unseen_levels))
            if unseen_levels
            else column
        )

    last_row_number = int(dataset.row_numbers.max())
    combined_dataset = replace(
        dataset,
        x=np.vstack([dataset.x, new_rows.x[retained_rows]]),
        y=np.concatenate([dataset.y, new_rows.y_true[retained_rows].astype(dataset.y.dtype)]),
        columns=tuple(map(add_unseen_levels, dataset.columns)),
        target=add_unseen_levels(dataset.target),
        row_numbers=np.concatenate([dataset.row_numbers, last_row_number + 1 + retained_rows]),
        holdout_mask=np.arange(train_row_count + len(retained_rows)) >= train_row_count,
        groups=None,
        time_ranks=None,
        identifier_cells=append_identifier_cells(
            dataset.identifier_cells, last_row_number, new_rows.table
        ),
    )
    if len(combined_dataset.classes) > MAX_CLASSES:
        raise InputError(
            f"With {file_name} there are {len(combined_dataset.classes):,} classes, and the limit "
            f"is {MAX_CLASSES}."
        )
    notes = [
        replace(note, text=f"In {file_name}: {note.text}", topic="", fix=None)
        for note in new_rows.notes
    ]
    notes.append(
        Note(
            f"{file_name} gives {format_count(len(retained_rows), 'holdout row')}, numbered from "
            f"{last_row_number + 1:,}."
        )
    )
    dropped_count = len(new_rows.x) - len(retained_rows)
    if dropped_count:
        notes.append(
            make_ambiguity_note(
                f"Left out of {file_name}: {format_count(dropped_count, 'row')} with no target."
            )
        )
    # The note on singleton classes applies to resampled splits, and this split is fixed.
    outdated_notes = dataset.build_singleton_class_notes()
    if dataset.groups is not None:
        group_cells = table.columns[roles.find_columns("group")[0]]
        holdout_groups, shared_group_names = _encode_holdout_groups(
            group_cells, new_rows.cells_by_name.get(group_cells.name), retained_rows
        )
        combined_dataset = replace(
            combined_dataset,
            groups=np.concatenate([dataset.groups, dataset.groups.max() + 1 + holdout_groups]),
        )
        text = (
            f"{format_count(len(shared_group_names), 'group')} of '{group_cells.name}' "
            f"({format_list(shared_group_names, 4)}) stand in both files, so the error is not "
            "that on new groups."
        )
        if group_cells.name not in new_rows.cells_by_name:
            text = (
                f"{file_name} has no column '{group_cells.name}', so its groups may be those of "
                "training."
            )
        if shared_group_names or group_cells.name not in new_rows.cells_by_name:
            notes.append(Note(text, "warning"))
            outdated_notes.append(build_group_note(group_cells.name, dataset.groups))
    if roles.time is not None:
        time_name = table.columns[roles.time.index].name
        times = np.full(len(new_rows.x), np.nan)
        if time_name in new_rows.cells_by_name:
            times = yield from read_matching_times(roles.time, time_name, new_rows.cells_by_name)
        missing_count = int(np.isnan(times[retained_rows]).sum())
        if missing_count:
            text = (
                f"{file_name} has no valid time in '{time_name}' for "
                f"{format_count(missing_count, 'row')}. Such rows are taken to be the latest, in "
                "the order of the file."
            )
            notes.append(make_ambiguity_note(text))
        training_times = roles.time.values[dataset.row_numbers - 1]
        combined_dataset = replace(
            combined_dataset,
            time_ranks=to_ranks(np.concatenate([training_times, times[retained_rows]])),
        )
        notes += build_time_overlap_notes(combined_dataset)
    retained_notes = (note for note in dataset.notes if note not in outdated_notes)
    return replace(combined_dataset, notes=sort_by_severity([*retained_notes, *notes]))


def _hash_rows(x: Array, y: Array) -> Array:
    """Return the sorted hashes of the rows of `x` and `y`, which do not depend on their order."""
    return np.sort(hash_rows(x) + hash_rows(y[:, None], seed=1))


def _encode_holdout_groups(
    train_cells: ColumnCells, holdout_cells: ColumnCells | None, retained_rows: Array
) -> tuple[Array, list[str]]:
    """Return the group code of each retained holdout row, and the groups shared with training."""
    if holdout_cells is None:
        return np.arange(len(retained_rows)), []
    codes, names, _ = holdout_cells.to_categories()
    codes = np.where(
        np.isnan(codes[retained_rows]), -1 - np.arange(len(retained_rows)), codes[retained_rows]
    )
    train_labels = set(map(normalise_label, train_cells.to_categories().levels))
    shared_names = [name for name in names if normalise_label(name) in train_labels]
    return np.unique(codes, return_inverse=True)[1], shared_names
