"""The column that names each row, such as a passenger's name or a sample number."""

from collections.abc import Sequence

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.data.name_hints import NameHint, tokenize_name
from moe_studio.data.reading.cells import NO_TOKEN, ColumnCells
from moe_studio.data.reading.table import RawTable
from moe_studio.data.roles.assignment import RoleAssignment
from moe_studio.data.roles.column_types import ColumnStats, ColumnType

#: In descending order of preference.
_IDENTIFIER_TYPES = (
    ColumnType.NAMES,
    ColumnType.IDENTIFIER,
    ColumnType.SERIAL_NUMBERS,
    ColumnType.REPEATING_IDENTIFIER,
    ColumnType.ROW_NUMBERS,
)


def find_identifier_cells(
    table: RawTable, column_stats: Sequence[ColumnStats], roles: RoleAssignment
) -> ColumnCells | None:
    """Return the column that best identifies a row among those that are not inputs, if any."""
    ranks_by_index = {}
    for index in roles.find_columns("ignore", "group"):
        stats = column_stats[index]
        column_type = stats.column_type
        has_name_heading = "name" in tokenize_name(table.columns[index].name)
        if column_type is ColumnType.FREE_TEXT and has_name_heading:
            column_type = ColumnType.NAMES  # Names of three or more words resemble free text.
        if column_type in _IDENTIFIER_TYPES:
            ranks_by_index[index] = _IDENTIFIER_TYPES.index(column_type)
        elif NameHint.IDENTIFIER in stats.name_hints and stats.distinct_count > 1:
            ranks_by_index[index] = len(_IDENTIFIER_TYPES)
    if not ranks_by_index:
        return None
    cells = table.columns[min(ranks_by_index, key=ranks_by_index.__getitem__)]
    return ColumnCells(cells.name, cells.numbers, cells.token_codes, tuple(cells.tokens))


def append_identifier_cells(
    cells: ColumnCells | None, row_count: int, table: RawTable
) -> ColumnCells | None:
    """Return the first `row_count` of `cells`, followed by the same column of `table`, if any."""
    if cells is None:
        return None
    cells = cells.select_rows(slice(row_count))
    column_index = table.find_column_index(cells.name)
    if column_index is None:
        return cells
    new_cells = table.columns[column_index]
    return ColumnCells(
        name=cells.name,
        numbers=np.concatenate([cells.numbers, new_cells.numbers]),
        token_codes=np.concatenate(
            [_shift_token_codes(cells, 0), _shift_token_codes(new_cells, len(cells.tokens))]
        ),
        tokens=(*cells.tokens, *new_cells.tokens),
    )


def _shift_token_codes(cells: ColumnCells, offset: int) -> Array:
    if cells.token_codes is None:
        return np.full(len(cells.numbers), NO_TOKEN, np.int32)
    codes = cells.token_codes.astype(np.int32)
    return np.where(codes == NO_TOKEN, NO_TOKEN, codes + offset)
