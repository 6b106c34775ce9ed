"""Interpret a column of new rows by the rules that its training column was read with."""

from collections.abc import Sequence

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.notes import Note
from moe_studio.data.dataset import Column
from moe_studio.data.reading.cell_parsing import parse_number
from moe_studio.data.reading.cells import ColumnCells
from moe_studio.data.reading.values.check_marks import BLANK_LABEL, label_blank_cells
from moe_studio.data.reading.values.missing_codes import apply_missing_codes


def interpret_like_training(
    cells: ColumnCells,
    line_numbers: Array,
    column: Column,
    training_values: Array,
    missing_values: Sequence[str] | None,
    notes: list[Note],
) -> ColumnCells:
    """Return `cells` with check marks and missing-value codes resolved. Appends to `notes`."""
    if column.levels is not None:
        if BLANK_LABEL in column.levels:
            cells = label_blank_cells(cells)
        level_values = [
            number.get_value(".") if number else np.nan
            for number in map(parse_number, column.levels)
        ]
        codes = np.nan_to_num(training_values, nan=len(level_values)).astype(int)
        training_values = np.array([*level_values, np.nan])[codes]
    return apply_missing_codes(cells, line_numbers, missing_values, notes, training_values)
