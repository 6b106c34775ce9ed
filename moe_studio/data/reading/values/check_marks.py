"""Read a column that holds one mark or nothing as a binary category."""

from dataclasses import replace

import numpy as np

from moe_studio.data.reading.cell_parsing import normalise_label, parse_boolean
from moe_studio.data.reading.cells import ColumnCells

#: The label of the cells without a mark.
BLANK_LABEL = "(blank)"
#: Any other value, including 1, is a constant unless more than this fraction of the cells is blank.
MIN_BLANK_FRACTION = 0.1
_MARKS = frozenset(("x", "×", "✓", "✔", "√", "☑", "*", "+", "checked", "selected", "on", "ja"))


def is_check_mark(text: str) -> bool:
    return normalise_label(text) in _MARKS or parse_boolean(text) == 1


def is_check_mark_column(cells: ColumnCells) -> bool:
    """Return whether all filled `cells` hold one mark, and the others mean that it is absent."""
    if len(cells.tokens) > 10 or not cells.missing_mask.any():
        return False
    if np.fmin.reduce(cells.numbers) < np.fmax.reduce(cells.numbers):
        return False
    levels = cells.to_categories().levels
    if len(levels) != 1:
        return False
    has_many_blanks = bool(cells.missing_mask.mean() > MIN_BLANK_FRACTION)
    if not np.isnan(cells.numbers).all():
        return has_many_blanks and bool(np.nanmax(cells.numbers) == 1)
    # A survey tool writes the text of a selected option.
    is_option_text = has_many_blanks and "" in cells.tokens and (~cells.missing_mask).sum() > 2
    return is_check_mark(levels[0]) or bool(is_option_text)


def label_blank_cells(cells: ColumnCells) -> ColumnCells:
    """Return `cells` as text, with `BLANK_LABEL` for a blank or a spelling of false.

    If no cell is blank, a missing-value token such as ? stands for one.
    """
    codes, levels, _ = cells.to_categories(has_exact_labels=True)
    tokens = [*levels, BLANK_LABEL, "?"]
    blank_mask = cells.missing_mask
    if "" in cells.tokens and cells.token_codes is not None:
        blank_mask = np.array([*(not token for token in cells.tokens), False])[cells.token_codes]
    false_codes = [code for code, level in enumerate(levels) if parse_boolean(level) == 0]
    if len(levels) > 1 or levels in (("0",), ()):
        blank_mask = blank_mask | np.isin(codes, false_codes)
    token_codes = np.where(blank_mask, len(levels), np.nan_to_num(codes, nan=len(levels) + 1))
    return replace(
        cells,
        numbers=np.full(len(codes), np.nan),
        token_codes=token_codes.astype(np.intc),
        tokens=tokens,
        missing_token_mask=np.arange(len(tokens)) == len(levels) + 1,
    )
