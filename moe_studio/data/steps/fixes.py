"""The preparation steps that data warnings offer as fixes."""

from moe_studio.common.arrays import Array
from moe_studio.common.formatting import format_count
from moe_studio.common.notes import StepFix
from moe_studio.data.reading.cells import ColumnCells

#: A warning about more cells than this offers no step that lists their values.
MAX_FIXED_CELLS = 1000


def build_mark_missing_fix(cells: ColumnCells, row_indices: Array) -> StepFix | None:
    """Return the fix that marks the values of `cells` at `row_indices` as missing."""
    if len(row_indices) > MAX_FIXED_CELLS:
        return None
    values = list(dict.fromkeys(map(cells.get_text, row_indices.tolist())))
    subject = values[0] if len(values) == 1 else format_count(len(values), "value")
    document = {"step": "mark_missing", "column": cells.name, "values": values}
    return StepFix.from_documents(f"Mark {subject} as missing", document)


def build_drop_missing_fix(cells: ColumnCells, row_indices: Array) -> StepFix:
    """Return the fix that drops the rows in which `cells` is missing, which are `row_indices`."""
    document = {
        "step": "filter_rows",
        "column": cells.name,
        "action": "drop",
        "operator": "missing",
    }
    return StepFix.from_documents(f"Drop {format_count(len(row_indices), 'row')}", document)
