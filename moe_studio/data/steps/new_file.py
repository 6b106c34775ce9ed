"""Apply the steps of the training file to a test file or a file to predict."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_count
from moe_studio.common.notes import Note, make_ambiguity_note
from moe_studio.common.tasks import Task
from moe_studio.data.dataset import Dataset
from moe_studio.data.reading.cells import ColumnCells
from moe_studio.data.reading.table import RawTable
from moe_studio.data.steps.base import ColumnStep, FileKind, Step, StepResult
from moe_studio.data.steps.pipeline import StepError, apply_steps, format_step_name
from moe_studio.data.steps.rows import FilterRows

NOT_SCORED_PREFIX = "The predictions were not scored. "


def prepare_new_columns(
    table: RawTable,
    cells_by_name: Mapping[str, ColumnCells],
    steps: Sequence[Step],
    file_kind: FileKind,
    dataset: Dataset,
    notes: list[Note],
) -> Task[RawTable]:
    """Return a table of `cells_by_name`, the matched columns of `table`, after `steps`.

    Its columns have their names in the training file. A prediction needs only the inputs of
    `dataset`, so any other column on which a step fails is omitted. Appends to `notes`.
    """
    columns = tuple(replace(cells, name=name) for name, cells in cells_by_name.items())
    table = replace(table, columns=columns, declarations={})
    input_names = {column.name for column in dataset.columns}
    try:
        table, results = yield from apply_steps(table, steps, file_kind)
    except StepError as error:
        step = error.step
        if file_kind == "test" or not isinstance(step, ColumnStep) or step.column in input_names:
            raise
        if step.column == dataset.target.name:
            notes.append(make_ambiguity_note(f"{NOT_SCORED_PREFIX}{error}"))
        other_cells = {name: cells for name, cells in cells_by_name.items() if name != step.column}
        return (
            yield from prepare_new_columns(table, other_cells, steps, file_kind, dataset, notes)
        )
    notes += _iter_filter_notes(steps, results, file_kind)
    return table


def _iter_filter_notes(
    steps: Sequence[Step], results: Sequence[StepResult], file_kind: FileKind
) -> Iterator[Note]:
    """Yield a note on the rows that each filter dropped, or would drop from a file to predict."""
    for index, (step, result) in enumerate(zip(steps, results, strict=True)):
        if not isinstance(step, FilterRows):
            continue
        step_name = format_step_name(index, step)
        if file_kind == "test":
            yield Note(f"{step_name}: {result.summary}.")
        elif step.operator != "missing":
            # The condition cannot be evaluated if the file lacks its column.
            with suppress(InputError):
                if row_count := step.count_excluded_values(result.table):
                    yield make_ambiguity_note(
                        f"{step_name} excludes {format_count(row_count, 'row')} of this file. "
                        "Every row was predicted, but the model was not trained on such rows."
                    )
