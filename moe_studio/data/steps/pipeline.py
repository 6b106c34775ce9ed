"""Apply a list of steps to the training table, the assembled data set and new rows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.errors import InputError
from moe_studio.common.notes import Note, make_ambiguity_note
from moe_studio.common.tasks import Task
from moe_studio.data.dataset import Column, Dataset
from moe_studio.data.reading.table import RawTable
from moe_studio.data.roles.assignment import RoleAssignment
from moe_studio.data.steps.base import ColumnStep, FileKind, Step, StepResult
from moe_studio.data.steps.ranges import parse_ranges
from moe_studio.data.steps.rows import FilterRows, HoldOutRows, SkipLines
from moe_studio.data.steps.values import LogTransform, format_log_name


class StepError(InputError):
    """The failure of the step at `step_index`. The message names the step, and `cause` does not."""

    def __init__(self, step_index: int, step: Step, cause: str) -> None:
        super().__init__(f"{format_step_name(step_index, step)} failed. {cause}")
        self.step_index = step_index
        self.step = step
        self.cause = cause


def format_step_name(step_index: int, step: Step) -> str:
    return f"Step {step_index + 1} ({step.describe()})"


def describe_steps(steps: Sequence[Step]) -> str:
    """Return the numbered `steps` as one sentence, or "" if there are none."""
    descriptions = (f"({number}) {step.describe()}" for number, step in enumerate(steps, 1))
    return f"Preparation steps: {'; '.join(descriptions)}." if steps else ""


def collect_skipped_lines(steps: Sequence[Step]) -> tuple[range, ...]:
    return tuple(
        lines for step in steps if isinstance(step, SkipLines) for lines in parse_ranges(step.lines)
    )


def resolve_step_columns(steps: Sequence[Step], table: RawTable) -> tuple[Step, ...]:
    """Return `steps` with each column number or case variant replaced by the name in `table`."""
    resolved_steps = list(steps)
    for index, step in enumerate(steps):
        if isinstance(step, ColumnStep):
            with _wrap_step_errors(index, step):
                resolved_steps[index] = step.model_copy(
                    update={"column": step.get_cells(table).name}
                )
    return tuple(resolved_steps)


def apply_steps(
    table: RawTable, steps: Sequence[Step], file_kind: FileKind = "training"
) -> Task[tuple[RawTable, list[StepResult]]]:
    """Return `table` after the `steps` that apply to `file_kind`, and the result of each step.

    A file of new rows may lack a column whose values a step edits, such as the target.
    """
    column_names = {cells.name for cells in table.columns}
    results = []
    for index, step in enumerate(steps):
        is_column_absent = isinstance(step, ColumnStep) and step.column not in column_names
        is_optional = file_kind != "training" and not isinstance(step, FilterRows)
        result = StepResult(table)
        if file_kind in step.file_kinds and not (is_column_absent and is_optional):
            with _wrap_step_errors(index, step):
                result = step.apply(table)
        table = result.table
        results.append(result)
        yield
    return table, results


def iter_no_effect_notes(steps: Sequence[Step], results: Sequence[StepResult]) -> Iterator[Note]:
    """Yield a note for each of `steps` that matched no row, which suggests a mistyped value."""
    for index, (step, result) in enumerate(zip(steps, results, strict=True)):
        if result.affected_mask is not None and not result.affected_mask.any():
            yield make_ambiguity_note(f"{format_step_name(index, step)} changed nothing.")


def apply_test_rows(dataset: Dataset, steps: Sequence[Step], roles: RoleAssignment) -> Dataset:
    """Return `dataset` with the holdout rows that `steps` choose, if any."""
    group_name = next((column.name for column in roles.columns if column.role == "group"), "")
    for index, step in enumerate(steps):
        if isinstance(step, HoldOutRows):
            with _wrap_step_errors(index, step):
                dataset = step.apply_to_dataset(dataset, group_name)
    return dataset


def count_logarithms(steps: Sequence[Step], column_name: str) -> int:
    return sum(isinstance(step, LogTransform) and step.column == column_name for step in steps)


def invert_logarithms(values: Array, log_count: int, digit_count: int) -> Array:
    """Return `values` exponentiated `log_count` times, to `digit_count` significant digits."""
    if not log_count:
        return values
    with np.errstate(over="ignore"):
        for _ in range(log_count):
            values = np.exp(values)
    return np.array([float(f"{value:.{digit_count}g}") for value in values.tolist()])


def build_display_names(steps: Sequence[Step]) -> dict[str, str]:
    """Return the name in results, such as log(Salary), of each column that `steps` rescale."""
    display_names: dict[str, str] = {}
    for step in steps:
        if isinstance(step, LogTransform):
            display_names[step.column] = format_log_name(
                display_names.get(step.column, step.column)
            )
    return display_names


def rename_columns(dataset: Dataset, new_names: Mapping[str, str]) -> Dataset:
    """Return `dataset` with its inputs and target renamed by `new_names`, keyed by old name."""

    def rename_column(column: Column) -> Column:
        return replace(column, name=new_names.get(column.name, column.name))

    if not new_names:
        return dataset
    return replace(
        dataset,
        columns=tuple(map(rename_column, dataset.columns)),
        target=rename_column(dataset.target),
    )


@contextmanager
def _wrap_step_errors(step_index: int, step: Step) -> Iterator[None]:
    """Convert an `InputError` into a `StepError` of `step`."""
    try:
        yield
    except InputError as error:
        raise StepError(step_index, step, str(error)) from None
