"""Vectorised matching and editing of the cells of one column. Inputs are never modified."""

from collections.abc import Iterable
from dataclasses import replace
from math import isfinite

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.errors import InputError
from moe_studio.data.reading.cell_parsing import normalise_cell, normalise_label, parse_number
from moe_studio.data.reading.cells import MAX_EXACT_INTEGER, NO_TOKEN, ColumnCells
from moe_studio.data.reading.table import RawTable


def parse_constant(text: str, cells: ColumnCells) -> float | None:
    """Return the number that the user's `text` denotes in the column `cells`, or `None`."""
    try:
        value = float(text)
    except ValueError:
        number = parse_number(normalise_cell(text))
        if number is None or number.unit not in ("", cells.unit):
            return None
        return number.get_value(cells.decimal_separator)
    return value if isfinite(value) and "_" not in text else None


def match_values(table: RawTable, column: str, values: Iterable[str]) -> Array:
    """Return a mask of the cells of `column` that equal one of `values`, as label or number."""
    index = table.resolve_column_index(column)
    cells = table.columns[index]
    to_key = str if table.has_exact_labels(index) else normalise_label
    texts = [normalise_cell(value) for value in values]
    constants = (parse_constant(text, cells) for text in texts)
    # Longer integers are codes, which differ even if their floats are equal.
    numbers = [
        number for number in constants if number is not None and abs(number) < MAX_EXACT_INTEGER
    ]
    mask = np.isin(cells.numbers, numbers)
    if cells.token_codes is not None:
        keys = set(map(to_key, texts))
        token_mask = np.array([*(to_key(token) in keys for token in cells.tokens), False])
        mask |= token_mask[cells.token_codes]
    return mask


def is_mostly_numeric(cells: ColumnCells) -> bool:
    return len(cells.non_numeric_rows) <= int(np.isfinite(cells.numbers).sum())


def find_missing_cells(cells: ColumnCells) -> Array:
    """Return a mask of the missing `cells`, which in a numeric column include unparsable ones."""
    return np.asarray(np.isnan(cells.numbers) if is_mostly_numeric(cells) else cells.missing_mask)


def require_numbers(cells: ColumnCells) -> Array:
    """Return the numbers of `cells`. Raise `InputError` if the column is mostly text."""
    if not is_mostly_numeric(cells):
        example = cells.get_text(int(cells.non_numeric_rows[0]))[:40]
        raise InputError(f"'{cells.name}' must be numeric, but holds text such as '{example}'.")
    return cells.numbers


def write_numbers(cells: ColumnCells, mask: Array, numbers: Array | float) -> ColumnCells:
    """Return `cells` with `numbers` written where `mask` is true."""
    codes = None if cells.token_codes is None else np.where(mask, NO_TOKEN, cells.token_codes)
    return replace(cells, numbers=np.where(mask, numbers, cells.numbers), token_codes=codes)


def write_token(
    cells: ColumnCells, mask: Array, token: str, is_missing: bool = False
) -> ColumnCells:
    """Return `cells` with the label or missing marker `token` written where `mask` is true."""
    codes = NO_TOKEN if cells.token_codes is None else cells.token_codes
    return replace(
        cells,
        numbers=np.where(mask, np.nan, cells.numbers),
        token_codes=np.where(mask, len(cells.tokens), codes).astype(np.intc),
        tokens=(*cells.tokens, token),
        missing_token_mask=np.append(cells.missing_token_mask, is_missing),
    )


def write_value(cells: ColumnCells, mask: Array, text: str) -> ColumnCells:
    """Return `cells` with `text` written where `mask` is true. An empty `text` is missing."""
    number = parse_constant(text, cells)
    if number is not None:
        return write_numbers(cells, mask, number)
    token = normalise_cell(text)
    return write_token(cells, mask, token, is_missing=not token)


def remove_unused_tokens(cells: ColumnCells) -> ColumnCells:
    """Return `cells` without unused tokens, which type inference would count as values."""
    if cells.token_codes is None:
        return cells
    used_mask = np.bincount(cells.token_codes + 1, minlength=len(cells.tokens) + 1)[1:] > 0
    if used_mask.all():
        return cells
    new_codes = np.append(np.cumsum(used_mask) - 1, NO_TOKEN).astype(np.intc)
    return replace(
        cells,
        token_codes=new_codes[cells.token_codes] if used_mask.any() else None,
        tokens=[cells.tokens[code] for code in np.flatnonzero(used_mask).tolist()],
        missing_token_mask=cells.missing_token_mask[used_mask],
    )


def drop_rows(table: RawTable, dropped_mask: Array) -> RawTable:
    """Return `table` without the rows of `dropped_mask`. Raise `InputError` if none remains."""
    if dropped_mask.all():
        raise InputError(f"It would drop every row of {table.name}.")
    if not dropped_mask.any():
        return table
    rows = np.flatnonzero(~dropped_mask)
    columns = tuple(
        remove_unused_tokens(replace(cells.select_rows(rows), first_ambiguous_row=None))
        for cells in table.columns
    )
    return replace(table, columns=columns, line_numbers=table.line_numbers[rows])
