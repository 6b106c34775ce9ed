"""Reconcile type inference and the user's earlier choices with a table that steps changed."""

from collections.abc import Sequence
from dataclasses import replace

from moe_studio.common.tasks import Task
from moe_studio.data.reading.table import RawTable
from moe_studio.data.roles.column_types import ColumnStats, ColumnType, compute_column_stats
from moe_studio.data.source import DataSource
from moe_studio.data.steps.base import ColumnStep, Step
from moe_studio.data.steps.rows import FilterRows

#: These types are inferred from a complete sequence, so dropping rows would disguise them.
_SEQUENCE_TYPES = ColumnType.ROW_NUMBERS, ColumnType.SERIAL_NUMBERS, ColumnType.IDENTIFIER


def update_column_stats(
    table: RawTable, parsed_stats: Sequence[ColumnStats], steps: Sequence[Step]
) -> Task[list[ColumnStats]]:
    """Return the statistics of `table` after `steps`. `parsed_stats` are those before them."""
    edited_names = {
        step.column
        for step in steps
        if isinstance(step, ColumnStep) and not isinstance(step, FilterRows)
    }
    column_stats = yield from compute_column_stats(table)
    return [
        old if old.column_type in _SEQUENCE_TYPES and cells.name not in edited_names else new
        for cells, old, new in zip(table.columns, parsed_stats, column_stats, strict=True)
    ]


def update_role_choices(
    source: DataSource,
    table: RawTable,
    parsed_stats: Sequence[ColumnStats],
    column_stats: Sequence[ColumnStats],
) -> DataSource:
    """Return `source` without the choices that treat as numeric a column that steps made labels."""
    roles = dict(source.roles)
    task = source.task
    for key, role in source.roles.items():
        index = table.resolve_column_index(key)
        if parsed_stats[index].is_numeric and not column_stats[index].is_numeric:
            if role == "number":
                roles[key] = "category"
            elif role == "target":
                task = "classification"
    return replace(source, roles=roles, task=task)
