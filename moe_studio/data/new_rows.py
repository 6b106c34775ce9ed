"""Parse and encode a file of new rows consistently with the training file."""

from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_count, format_list
from moe_studio.common.notes import Note, make_ambiguity_note
from moe_studio.data.assembly import validate_numeric_cells
from moe_studio.data.dataset import Column, Dataset
from moe_studio.data.reading.cell_parsing import normalise_label, parse_boolean, parse_number
from moe_studio.data.reading.cells import ColumnCells
from moe_studio.data.reading.records import TrainingFileFormat
from moe_studio.data.reading.table import RawTable, read_file_bytes, read_table
from moe_studio.data.reading.values.missing_codes import mask_missing_codes
from moe_studio.data.reading.values.training_rules import interpret_like_training
from moe_studio.data.source import Format
from moe_studio.data.steps.base import FileKind, Step
from moe_studio.data.steps.new_file import NOT_SCORED_PREFIX, prepare_new_columns
from moe_studio.data.steps.pipeline import (
    build_display_names,
    count_logarithms,
    invert_logarithms,
    rename_columns,
)

#: A value is extrapolated if it lies outside the training range by this fraction of that range.
EXTRAPOLATION_MARGIN = 0.5


@dataclass(frozen=True, eq=False)
class NewRows:
    """The rows of a file, encoded like the training data."""

    table: RawTable
    x: Array
    #: The target, with NaN where it is missing, or `None` if the file has no usable target column.
    y_true: Array | None
    notes: tuple[Note, ...]
    #: The cells of each matched column, by its name in the training file.
    cells_by_name: Mapping[str, ColumnCells]
    #: By column name, the labels absent from training. Their codes follow the training codes.
    unseen_labels: Mapping[str, Sequence[str]]
    #: The target's name in the training file, and how often the steps took its logarithm.
    target_name: str = ""
    target_log_count: int = 0


class TrainingData(Protocol):
    """The training data that a new file must match, and the format of their file."""

    @property
    def format(self) -> Format: ...

    @property
    def column_names(self) -> list[str]: ...

    @property
    def steps(self) -> tuple[Step, ...]: ...

    def require_dataset(self) -> Dataset: ...


def read_new_rows(
    path: Path,
    requested_format: Format,
    training_data: TrainingData,
    content: bytes | None = None,
    file_kind: FileKind = "prediction",
) -> Generator[float | None, None, NewRows]:
    """Return the encoded rows of `path`, or of `content` if it is given, yielding progress.

    The steps of `training_data` that suit `file_kind` are applied. Raise `InputError` if the
    columns are incompatible with `training_data`.
    """
    steps = training_data.steps
    file_names = {display: name for name, display in build_display_names(steps).items()}
    dataset = rename_columns(training_data.require_dataset(), file_names)
    separator_by_name = {column.name: column.decimal_separator for column in dataset.columns}
    training_format = TrainingFileFormat(separator_by_name, training_data.format.decimal or ".")
    content = read_file_bytes(path) if content is None else content
    table = yield from read_table(path.name, content, requested_format, training_format)
    notes = list(table.notes)
    unseen_labels: dict[str, list[str]] = {}
    cells_by_name = _match_columns(dataset, table, training_data.column_names, notes)
    for column in dataset.columns:
        if column.levels is None:
            _check_decimal_separator(table, cells_by_name[column.name], training_data.format)
    training_rows = slice(None) if dataset.holdout_mask is None else ~dataset.holdout_mask
    missing_values = requested_format.missing_values
    if missing_values is None:
        missing_values = training_data.format.missing_values
    for column, values in zip(
        (*dataset.columns, dataset.target), (*dataset.x.T, dataset.y), strict=True
    ):
        if column.name in cells_by_name:
            log_count = count_logarithms(steps, column.name)
            cells_by_name[column.name] = interpret_like_training(
                cells_by_name[column.name],
                table.line_numbers,
                column,
                invert_logarithms(values[training_rows], log_count, digit_count=12),
                missing_values,
                notes,
            )
    if steps:
        # A filter may read a column that is no input, and must see its missing cells too.
        cells_by_name = {
            name: mask_missing_codes(cells, missing_values or ())
            for name, cells in cells_by_name.items()
        }
        prepared_table = yield from prepare_new_columns(
            replace(table, format=replace(table.format, labels=training_data.format.labels)),
            cells_by_name,
            steps,
            file_kind,
            dataset,
            notes,
        )
        cells_by_name = {cells.name: cells for cells in prepared_table.columns}
        # Only a test file loses rows. Predictions are exported beside the original columns.
        if file_kind == "test":
            table = prepared_table
    x = np.empty((len(table.line_numbers), len(dataset.columns)))
    for index, column in enumerate(dataset.columns):
        cells = cells_by_name[column.name]
        x[:, index] = _encode_column(
            table, cells, column, dataset.x[training_rows, index], notes, unseen_labels
        )
        yield None
    incomplete_row_count = int(np.isnan(x).any(axis=1).sum())
    if incomplete_row_count:
        notes.append(Note(f"Missing inputs in {format_count(incomplete_row_count, 'row')}."))
    y_true = None
    target_cells = cells_by_name.get(dataset.target.name)
    if target_cells and not target_cells.missing_mask.all():
        try:
            y_true = _encode_column(
                table, target_cells, dataset.target, dataset.y[training_rows], notes, unseen_labels
            )
        except InputError as error:  # Predictions do not depend on the target column.
            notes.append(make_ambiguity_note(f"{NOT_SCORED_PREFIX}{error}"))
    return NewRows(
        table=table,
        x=x,
        y_true=y_true,
        notes=tuple(notes),
        cells_by_name=cells_by_name,
        unseen_labels=unseen_labels,
        target_name=dataset.target.name,
        target_log_count=count_logarithms(steps, dataset.target.name),
    )


def _match_columns(
    dataset: Dataset, table: RawTable, training_names: list[str], notes: list[Note]
) -> dict[str, ColumnCells]:
    """Return the columns of `table` by their names in the training file.

    `training_names` are all column names of the training file. They are assigned by position if
    `table` has no header.
    """
    input_names = [column.name for column in dataset.columns]
    file_columns = {cells.name: cells for cells in table.columns}
    if not table.format.header and not (
        table.declarations and set(input_names) <= set(file_columns)
    ):
        for names in (
            training_names,
            [name for name in training_names if name != dataset.target.name],
            input_names,
        ):
            if len(names) == len(table.columns):
                notes.append(Note(f"Its columns were taken, in order, as {format_list(names)}."))
                return dict(zip(names, table.columns, strict=True))
        raise InputError(
            f"{table.name} has no header, and its {len(table.columns)} columns are neither the "
            f"training file's nor just its inputs. Add a header with {format_list(input_names)}."
        )
    # Matching ignores case only if no two training names differ by case alone.
    spelling_counts = Counter(name.casefold() for name in {*training_names, *input_names})
    cells_by_name = {}
    for name in dict.fromkeys((*input_names, dataset.target.name, *training_names)):
        if name in file_columns:
            cells_by_name[name] = file_columns[name]
        elif spelling_counts[name.casefold()] <= 1:
            index = table.find_column_index(name)
            if index is not None:
                cells_by_name[name] = table.columns[index]
    missing_names = [f"'{name}'" for name in input_names if name not in cells_by_name]
    if missing_names:
        raise InputError(
            f"{table.name} lacks {format_list(missing_names)}. It has {format_list(file_columns)}."
        )
    return cells_by_name


def _check_decimal_separator(table: RawTable, cells: ColumnCells, training_format: Format) -> None:
    """Raise `InputError` for an ambiguous number if the field separator differs from training.

    Such a file may have been saved in another locale.
    """
    separators = table.format.separator, training_format.separator
    if (
        cells.first_ambiguous_row is not None
        and all(separators)
        and len(set(separators)) > 1
        and len(table.columns) > 1
    ):
        raise InputError(
            f"Line {table.line_numbers[cells.first_ambiguous_row]:,} of {table.name}, column "
            f"'{cells.name}': {cells.get_text(cells.first_ambiguous_row)} could be read in two "
            "ways, and this file has a different separator from the training file. Set the "
            "decimal mark (--decimal)."
        )


def _encode_column(
    table: RawTable,
    cells: ColumnCells,
    column: Column,
    training_values: Array,
    notes: list[Note],
    unseen_labels: dict[str, list[str]],
) -> Array:
    """Return `cells` encoded like the training `column`. Updates `notes` and `unseen_labels`."""
    if column.levels is not None:
        codes, unseen_labels[column.name] = _encode_labels(table, cells, column.levels, notes)
        return codes
    low = float(np.fmin.reduce(training_values))
    high = float(np.fmax.reduce(training_values))
    if (
        len(cells.non_numeric_rows)
        and cells.token_codes is not None
        and np.isin(training_values[~np.isnan(training_values)], (0, 1)).all()
    ):
        token_values = np.array([*map(parse_boolean, cells.tokens), None], float)
        boolean_values = token_values[cells.token_codes]
        if not np.isnan(boolean_values[cells.non_numeric_rows]).all():
            notes.append(
                Note(f"In '{cells.name}', yes and true were read as 1, and no and false as 0.")
            )
        cells = replace(
            cells, numbers=np.where(np.isnan(cells.numbers), boolean_values, cells.numbers)
        )
    non_numeric_count = len(cells.non_numeric_rows)
    is_mostly_text = non_numeric_count > 1 and 2 * non_numeric_count >= (~cells.missing_mask).sum()
    if is_mostly_text or non_numeric_count == len(cells.numbers):
        unit_suffix = f" in {column.unit}" if column.unit else ""
        example = cells.get_text(cells.non_numeric_rows[0])[:40]
        raise InputError(
            f"In training '{column.name}' held numbers{unit_suffix}, but in {table.name} it holds "
            f"'{example}' and other non-numeric values."
        )
    notes += validate_numeric_cells(table, cells)
    margin = EXTRAPOLATION_MARGIN * (high - low)
    extrapolated_rows = np.flatnonzero(
        (cells.numbers < low - margin) | (cells.numbers > high + margin)
    )
    if cells.unit.casefold() != column.unit.casefold() and not cells.missing_mask.all():
        training_unit_text, new_unit_text = (
            f"with {unit}" if unit else "with no unit" for unit in (column.unit, cells.unit)
        )
        text = (
            f"In training '{column.name}' was written {training_unit_text}, but in {table.name} "
            f"{new_unit_text}."
        )
        if len(extrapolated_rows) or cells.unit == "%" or (cells.unit and column.unit):
            raise InputError(f"{text} Write it as in training.")
        scale_example = ", so that 0.5 is 50 %" if column.unit == "%" else ""
        notes.append(
            make_ambiguity_note(
                f"{text} Its numbers were taken to be on the same scale{scale_example}."
            )
        )
    if len(extrapolated_rows) and high > low:
        text = (
            f"'{cells.name}' lies far outside the training rows ({low:.6g} to {high:.6g}) in "
            f"{format_count(len(extrapolated_rows), 'row')}, from line "
            f"{table.line_numbers[extrapolated_rows[0]]:,} "
            f"('{cells.get_text(int(extrapolated_rows[0]))[:40]}'). Predictions there are "
            "extrapolations."
        )
        notes.append(make_ambiguity_note(text))
    return cells.numbers


def _encode_labels(
    table: RawTable, cells: ColumnCells, training_levels: Sequence[str], notes: list[Note]
) -> tuple[Array, list[str]]:
    """Return the codes of `cells`, and the labels that are not in `training_levels`.

    Each unseen label gets a new code after those of `training_levels`.
    """
    key_functions: list[Callable[[str], object]] = [str, normalise_label, _parse_numeric_label]
    if all(parse_boolean(level) is not None for level in training_levels):
        key_functions.append(parse_boolean)
    # The lookups run from strictest to loosest. A key that two levels share matches neither.
    lookups = []
    for key_function in key_functions:
        key_counts = Counter(map(key_function, training_levels))
        lookups.append(
            {
                key_function(level): code
                for code, level in enumerate(training_levels)
                if key_counts[key_function(level)] == 1 and key_function(level) is not None
            }
        )

    def find_training_code(label: str) -> int | None:
        matches = (
            lookup.get(key_function(label))
            for key_function, lookup in zip(key_functions, lookups, strict=True)
        )
        return next((code for code in matches if code is not None), None)

    codes, labels, _ = cells.to_categories(
        has_exact_labels=True, retained_labels={normalise_label(level) for level in training_levels}
    )
    label_codes = []
    unseen_labels: list[str] = []
    for label in labels:
        label_code = find_training_code(label)
        if label_code is None:
            label_code = len(training_levels) + len(unseen_labels)
            unseen_labels.append(label)
        label_codes.append(label_code)
    quoted_labels = [f"'{label}'" for label in unseen_labels]
    if len(quoted_labels) == len(labels) > 1:
        raise InputError(
            f"In training '{cells.name}' held {format_list(training_levels)}, but in {table.name} "
            f"it holds {format_list(quoted_labels)}. Write it as in training."
        )
    if quoted_labels:
        notes.append(
            make_ambiguity_note(
                f"'{cells.name}' holds {format_list(quoted_labels)}, which training never saw: it "
                "matches no known value."
            )
        )
    label_indices = np.nan_to_num(codes, nan=len(labels)).astype(int)
    return np.array([*label_codes, np.nan])[label_indices], unseen_labels


def _parse_numeric_label(label: str) -> float | None:
    number = parse_number(label)
    return number.get_value(".") if number and not number.unit else None
