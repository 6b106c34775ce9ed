"""Steps that change the values in one column."""

from itertools import pairwise
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_count, format_list
from moe_studio.common.records import Items, map_to_key
from moe_studio.data.reading.cell_parsing import normalise_cell, normalise_label
from moe_studio.data.reading.cells import format_cell_number
from moe_studio.data.reading.table import RawTable
from moe_studio.data.steps.base import ColumnStep, FileKind, StepResult
from moe_studio.data.steps.cell_edits import (
    match_values,
    parse_constant,
    require_numbers,
    write_numbers,
    write_token,
    write_value,
)

_ALL_FILES: tuple[FileKind, ...] = ("training", "test", "prediction")


class MarkMissing(ColumnStep):
    """Treat the cells that equal one of `values` as missing."""

    title: ClassVar[str] = "Mark a value as missing"
    file_kinds: ClassVar[tuple[FileKind, ...]] = _ALL_FILES
    kind: Annotated[Literal["mark_missing"], map_to_key("step")] = "mark_missing"
    values: Annotated[Items[str], Field(min_length=1), map_to_key("values")]

    def describe(self) -> str:
        return f"Mark {format_list(self.values, 12)} as missing in '{self.column}'"

    def apply(self, table: RawTable) -> StepResult:
        mask = match_values(table, self.column, self.values)
        return self.replace_cells(table, write_value(self.get_cells(table), mask, ""), mask)


class CorrectCell(ColumnStep):
    """Replace the cell on one line of the file by `value`."""

    title: ClassVar[str] = "Correct a cell"
    kind: Annotated[Literal["correct_cell"], map_to_key("step")] = "correct_cell"
    line_number: Annotated[PositiveInt, map_to_key("line")]
    value: Annotated[str, map_to_key("value")]
    #: The text that the cell must have, which detects lines that moved since the step was made.
    old_value: Annotated[str | None, map_to_key("old_value")] = None

    def describe(self) -> str:
        return f"Set '{self.column}' on line {self.line_number:,} to {self.value or 'missing'}"

    def apply(self, table: RawTable) -> StepResult:
        cells = self.get_cells(table)
        mask = table.line_numbers == self.line_number
        if not mask.any():
            raise InputError(f"Line {self.line_number:,} of {table.name} is not a row of data.")
        row_index = int(mask.argmax())
        text = cells.get_text(row_index)
        if self.old_value is not None:
            accepted_values = (self.old_value, self.value)
            if (
                text not in accepted_values
                and not (match_values(table, self.column, accepted_values)[row_index])
            ):
                raise InputError(
                    f"Line {self.line_number:,} of {table.name} holds '{text[:40]}', expected "
                    f"'{self.old_value[:40]}'. Edit or remove the step."
                )
        return self.replace_cells(table, write_value(cells, mask, self.value), mask)


class RenameLabels(ColumnStep):
    """Rename all keys of `labels` at once. Labels that get the same name are merged."""

    title: ClassVar[str] = "Merge or rename labels"
    file_kinds: ClassVar[tuple[FileKind, ...]] = _ALL_FILES
    kind: Annotated[Literal["rename_labels"], map_to_key("step")] = "rename_labels"
    labels: Annotated[dict[str, str], Field(min_length=1), map_to_key("labels")]

    def describe(self) -> str:
        old_labels_by_name: dict[str, list[str]] = {}
        for old_label, new_label in self.labels.items():
            old_labels_by_name.setdefault(new_label or "missing", []).append(old_label)
        changes = (
            f"{format_list(old_labels, 12)} to {new_label}"
            for new_label, old_labels in old_labels_by_name.items()
        )
        return f"In '{self.column}', rename {'; '.join(changes)}"

    def apply(self, table: RawTable) -> StepResult:
        cells = self.get_cells(table)
        changed_mask = np.zeros(len(cells.numbers), bool)
        for old_label, new_label in self.labels.items():
            mask = match_values(table, self.column, [old_label])
            cells = write_value(cells, mask, new_label)
            changed_mask |= mask
        has_text = any(
            label and parse_constant(label, cells) is None for label in self.labels.values()
        )
        return self.replace_cells(table, cells, changed_mask, "category" if has_text else None)


class LogTransform(ColumnStep):
    """Replace a numeric column by its natural logarithm."""

    title: ClassVar[str] = "Take the logarithm"
    file_kinds: ClassVar[tuple[FileKind, ...]] = _ALL_FILES
    kind: Annotated[Literal["log_transform"], map_to_key("step")] = "log_transform"

    def describe(self) -> str:
        return f"Take the natural logarithm of '{self.column}'"

    def apply(self, table: RawTable) -> StepResult:
        cells = self.get_cells(table)
        numbers = require_numbers(cells)
        if any(other.name == format_log_name(cells.name) for other in table.columns):
            raise InputError(f"{table.name} already has a column '{format_log_name(cells.name)}'.")
        invalid_rows = np.flatnonzero(numbers <= 0)
        if len(invalid_rows):
            row_index = int(invalid_rows[0])
            raise InputError(
                f"Line {table.line_numbers[row_index]:,} of {table.name} holds "
                f"{cells.get_text(row_index)}, and a logarithm needs values above 0. "
                f"'{cells.name}' is 0 or less in {format_count(len(invalid_rows), 'row')}."
            )
        mask = ~np.isnan(numbers)
        return self.replace_cells(
            table, write_numbers(cells, mask, np.log(numbers)), mask, "number"
        )


class BinValues(ColumnStep):
    """Replace numbers by classes. A value equal to a threshold falls in the lower class."""

    title: ClassVar[str] = "Bin numbers into classes"
    file_kinds: ClassVar[tuple[FileKind, ...]] = _ALL_FILES
    kind: Annotated[Literal["bin"], map_to_key("step")] = "bin"
    thresholds: Annotated[Items[float], Field(min_length=1), map_to_key("thresholds")]
    #: The class names from lowest to highest. By default they state their intervals.
    labels: Annotated[Items[str], map_to_key("labels")] = ()

    @model_validator(mode="after")
    def _validate_bins(self) -> Self:
        if any(low >= high for low, high in pairwise(self.thresholds)):
            raise ValueError("thresholds must be in ascending order")
        class_count = len(self.thresholds) + 1
        distinct_labels = {normalise_label(normalise_cell(label)) for label in self.labels} - {""}
        if self.labels and not len(self.labels) == len(distinct_labels) == class_count:
            raise ValueError(f"expected {class_count} different class names, or none")
        return self

    @property
    def class_names(self) -> tuple[str, ...]:
        bounds = list(map(format_cell_number, self.thresholds))
        inner_names = (f"over {low} to {high}" for low, high in pairwise(bounds))
        return self.labels or (f"{bounds[0]} or less", *inner_names, f"over {bounds[-1]}")

    def describe(self) -> str:
        bounds = format_list(map(format_cell_number, self.thresholds), 12)
        names = format_list((f"'{name}'" for name in self.class_names), 12)
        return f"Bin '{self.column}' at {bounds} into {names}"

    def apply(self, table: RawTable) -> StepResult:
        cells = self.get_cells(table)
        numbers = require_numbers(cells)
        valid_mask = ~np.isnan(numbers)
        class_codes = np.searchsorted(self.thresholds, numbers, side="left")
        cells = write_value(cells, ~valid_mask, "")
        class_sizes = []
        for code, name in enumerate(self.class_names):
            mask = valid_mask & (class_codes == code)
            cells = write_token(cells, mask, normalise_cell(name))
            class_sizes.append(f"{int(mask.sum()):,}")
        result = self.replace_cells(table, cells, valid_mask, "category")
        return StepResult(
            result.table, f"classes of {format_list(class_sizes, 12)} rows", valid_mask
        )


def format_log_name(column_name: str) -> str:
    return f"log({column_name})"
