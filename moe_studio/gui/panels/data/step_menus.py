"""The context menus of a column and of a cell, which add steps or prefill their dialogs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from moe_studio.data.load import LoadedData
from moe_studio.data.steps.cell_edits import find_missing_cells, is_mostly_numeric
from moe_studio.figures.spec.formatting import elide_text


@dataclass(frozen=True)
class StepSuggestion:
    """A menu entry, and the plain dictionary of its step."""

    text: str
    document: dict[str, Any]

    @property
    def opens_dialog(self) -> bool:
        return self.text.endswith("…")


def iter_column_suggestions(loaded_data: LoadedData, column_index: int) -> Iterator[StepSuggestion]:
    """Yield the steps that suit the column at `column_index`."""
    assert loaded_data.table is not None
    cells = loaded_data.table.columns[column_index]
    name = elide_text(cells.name, 24)

    def build_suggestion(text: str, kind: str, **fields: str) -> StepSuggestion:
        return StepSuggestion(text, {"step": kind, "column": cells.name, **fields})

    is_numeric = is_mostly_numeric(cells)
    if find_missing_cells(cells).any():
        yield build_suggestion(
            f"Drop rows where '{name}' is missing", "filter_rows", action="drop", operator="missing"
        )
    yield build_suggestion("Keep or drop rows…", "filter_rows", operator=">" if is_numeric else "=")
    if is_numeric:
        # The dialog explains the refusal of a value that is not positive.
        suffix = "…" if (cells.numbers <= 0).any() else ""
        yield build_suggestion(f"Take the logarithm of '{name}'{suffix}", "log_transform")
        yield build_suggestion("Bin numbers into classes…", "bin")
    yield build_suggestion("Merge or rename labels…", "rename_labels")
    yield build_suggestion("Mark a value as missing…", "mark_missing")


def iter_cell_suggestions(
    loaded_data: LoadedData, row_index: int, column_index: int
) -> Iterator[StepSuggestion]:
    """Yield the steps that suit one cell and its row."""
    assert loaded_data.table is not None
    cells = loaded_data.table.columns[column_index]
    line_number = int(loaded_data.table.line_numbers[row_index])
    text = cells.get_text(row_index)
    yield StepSuggestion(
        "Correct this cell…",
        {"step": "correct_cell", "column": cells.name, "line": line_number, "value": text},
    )
    if not cells.missing_mask[row_index]:
        label = elide_text(text, 24)
        selection = {"column": cells.name, "values": [text]}
        yield StepSuggestion(f"Mark '{label}' as missing", {"step": "mark_missing", **selection})
        yield StepSuggestion(
            f"Drop rows with '{label}' in this column",
            {"step": "filter_rows", "action": "drop", "operator": "=", **selection},
        )
    yield StepSuggestion(f"Skip line {line_number:,}", {"step": "skip_lines", "lines": line_number})
    dataset = loaded_data.dataset
    if dataset and not loaded_data.source.holdout_file:
        first_row = int(np.searchsorted(dataset.row_numbers, row_index + 1)) + 1
        if 1 < first_row <= len(dataset.y):
            yield StepSuggestion(
                "Test on the rows from here on…",
                {"step": "test_rows", "rows": f"{first_row}-{len(dataset.y)}"},
            )
