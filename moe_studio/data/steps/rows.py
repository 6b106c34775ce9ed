"""Steps that select rows: skipped lines, row filters and the test rows."""

from dataclasses import replace
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from moe_studio.common.arrays import Array
from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_count
from moe_studio.common.notes import Note, make_ambiguity_note, sort_by_severity
from moe_studio.common.records import Items, map_to_key
from moe_studio.data.assembly import build_group_note, build_time_overlap_notes
from moe_studio.data.dataset import Dataset
from moe_studio.data.reading.table import RawTable
from moe_studio.data.steps.base import ColumnStep, FileKind, Step, StepResult
from moe_studio.data.steps.cell_edits import (
    drop_rows,
    find_missing_cells,
    match_values,
    parse_constant,
    require_numbers,
)
from moe_studio.data.steps.ranges import RangesText, describe_ranges, match_ranges, parse_ranges

type Operator = Literal["missing", "=", "<", "<=", ">", ">="]

OPERATOR_LABELS: dict[Operator, str] = {
    "missing": "is missing",
    "=": "is",
    "<": "is below",
    "<=": "is at most",
    ">": "is above",
    ">=": "is at least",
}
_COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


class SkipLines(Step):
    """Ignore lines of the file. Loading does so before parsing, wherever the step is listed."""

    title: ClassVar[str] = "Skip lines"
    kind: Annotated[Literal["skip_lines"], map_to_key("step")] = "skip_lines"
    lines: Annotated[RangesText, map_to_key("lines")]

    def describe(self) -> str:
        return f"Skip {describe_ranges(self.lines, 'line')}"

    def apply(self, table: RawTable) -> StepResult:
        """Drop the lines from a `table` that was parsed with them, as in a preview."""
        return StepResult(drop_rows(table, match_ranges(table.line_numbers, self.lines)))


class FilterRows(ColumnStep):
    """Keep or drop the rows that satisfy a condition. A missing cell satisfies no comparison."""

    title: ClassVar[str] = "Keep or drop rows"
    file_kinds: ClassVar[tuple[FileKind, ...]] = ("training", "test")
    kind: Annotated[Literal["filter_rows"], map_to_key("step")] = "filter_rows"
    action: Annotated[Literal["keep", "drop"], map_to_key("action")]
    operator: Annotated[Operator, map_to_key("operator")]
    #: The alternatives for "=", one number for a comparison, and nothing for "missing".
    values: Annotated[Items[str], map_to_key("values")] = ()

    @model_validator(mode="after")
    def _validate_values(self) -> Self:
        if self.operator == "missing" and self.values:
            raise ValueError("the condition 'is missing' takes no value")
        if self.operator == "=" and not self.values:
            raise ValueError("the condition needs at least one value")
        if self.operator in _COMPARISONS and len(self.values) != 1:
            raise ValueError(f"a comparison needs one number, got {len(self.values)}")
        return self

    def describe(self) -> str:
        condition = f"{OPERATOR_LABELS[self.operator]} {' or '.join(self.values)}".strip()
        return f"{self.action.capitalize()} rows where '{self.column}' {condition}"

    def apply(self, table: RawTable) -> StepResult:
        dropped_mask = self._find_dropped_rows(table)
        summary = f"{format_count(int(dropped_mask.sum()), 'row')} dropped"
        return StepResult(drop_rows(table, dropped_mask), summary, dropped_mask)

    def count_excluded_values(self, table: RawTable) -> int:
        """Return how many rows of `table` have a value in `column` and would be dropped."""
        missing_mask = find_missing_cells(self.get_cells(table))
        return int((self._find_dropped_rows(table) & ~missing_mask).sum())

    def _find_dropped_rows(self, table: RawTable) -> Array:
        match_mask = self._evaluate_condition(table)
        return match_mask if self.action == "drop" else ~match_mask

    def _evaluate_condition(self, table: RawTable) -> Array:
        cells = self.get_cells(table)
        if self.operator == "missing":
            return find_missing_cells(cells)
        if self.operator == "=":
            return match_values(table, self.column, self.values)
        threshold = parse_constant(self.values[0], cells)
        if threshold is None:
            raise InputError(f"A comparison needs a number, got '{self.values[0]}'.")
        return np.asarray(_COMPARISONS[self.operator](require_numbers(cells), threshold))


class HoldOutRows(Step):
    """Make `rows` the holdout set. They are counted among the rows of the assembled data set."""

    title: ClassVar[str] = "Choose the test rows"
    kind: Annotated[Literal["test_rows"], map_to_key("step")] = "test_rows"
    rows: Annotated[RangesText, map_to_key("rows")]

    def describe(self) -> str:
        return f"Test on {describe_ranges(self.rows, 'row')}"

    def apply(self, table: RawTable) -> StepResult:
        return StepResult(table)

    def build_mask(self, row_count: int) -> Array:
        """Return the holdout mask of a data set of `row_count` rows."""
        last_row = max(rows[-1] for rows in parse_ranges(self.rows))
        if last_row > row_count:
            raise InputError(
                f"There is no row {last_row:,}: {format_count(row_count, 'row')} remain after "
                "the other steps and without those that have no target."
            )
        mask = match_ranges(np.arange(1, row_count + 1), self.rows)
        if mask.all():
            raise InputError("It would leave no training rows.")
        return mask

    def apply_to_dataset(self, dataset: Dataset, group_name: str) -> Dataset:
        """Return `dataset` with its holdout mask set. `group_name` names its Group column."""
        if dataset.holdout_mask is not None:
            raise InputError(
                "A Holdout column, a test file or another step already gives the test rows. Use "
                "only one of them."
            )
        mask = self.build_mask(len(dataset.y))
        dataset.validate_rows(~mask)
        dataset = replace(dataset, holdout_mask=mask)
        notes = [*dataset.notes, *build_time_overlap_notes(dataset)]
        if untrained_message := dataset.describe_untrained_classes(~mask, mask):
            notes.append(make_ambiguity_note(untrained_message))
        groups = dataset.groups
        if groups is not None and (
            shared_count := len(np.intersect1d(groups[mask], groups[~mask]))
        ):
            notes = [note for note in notes if note != build_group_note(group_name, groups)]
            text = (
                f"The training and test rows share {format_count(shared_count, 'group')} of "
                f"'{group_name}', so the error is not that on new groups."
            )
            notes.append(Note(text, "warning"))
        return replace(dataset, notes=sort_by_severity(notes))


def describe_split(holdout_mask: Array) -> str:
    test_count = int(holdout_mask.sum())
    training_text = format_count(len(holdout_mask) - test_count, "training row")
    return f"{training_text}, {format_count(test_count, 'test row')}"
