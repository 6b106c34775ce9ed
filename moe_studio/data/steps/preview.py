"""Preview one step: its effect in words, and the rows that it affects."""

from dataclasses import dataclass, replace

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.formatting import format_count
from moe_studio.data.dataset import Dataset
from moe_studio.data.reading.table import RawTable
from moe_studio.data.steps.base import ColumnStep, Step
from moe_studio.data.steps.ranges import match_ranges
from moe_studio.data.steps.rows import FilterRows, HoldOutRows, SkipLines, describe_split


@dataclass(frozen=True, eq=False)
class StepPreview:
    """The effect of a step, and the `row_indices` of `table` that illustrate it."""

    summary: str
    table: RawTable
    row_indices: Array


def preview_step(step: Step, table: RawTable) -> StepPreview:
    """Return the rows that `step` drops from `table`, or its cells before and after `step`."""
    result = step.apply(table)
    if isinstance(step, SkipLines):
        row_indices = np.flatnonzero(match_ranges(table.line_numbers, step.lines))
        summary = f"{format_count(len(row_indices), 'more row')} skipped"
        return StepPreview(summary, table, row_indices)
    assert isinstance(step, ColumnStep)
    assert result.affected_mask is not None
    row_indices = np.flatnonzero(result.affected_mask)
    if isinstance(step, FilterRows):
        summary = (
            f"{result.summary}, {len(result.table.line_numbers):,} kept. Dropped rows, by line:"
        )
        return StepPreview(summary, table, row_indices)
    columns = (
        replace(step.get_cells(table), name="Before"),
        replace(step.get_cells(result.table), name="After"),
    )
    return StepPreview(result.summary, replace(table, columns=columns), row_indices)


def preview_test_rows(step: HoldOutRows, table: RawTable, dataset: Dataset) -> StepPreview:
    """Return the test rows that `step` chooses in `dataset`, which was assembled from `table`."""
    step.apply_to_dataset(dataset, group_name="")
    mask = step.build_mask(len(dataset.y))
    return StepPreview(
        f"{describe_split(mask)}. Test rows, by line:", table, dataset.row_numbers[mask] - 1
    )
