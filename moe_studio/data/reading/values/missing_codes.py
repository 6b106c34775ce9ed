"""Detect and mask codes that denote a missing value, such as 999 on a scale from 1 to 5."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.formatting import format_count, format_list
from moe_studio.common.notes import FormatFix, Note, make_ambiguity_note
from moe_studio.data.name_hints import NameHint, infer_name_hints
from moe_studio.data.outliers import OUTLIER_GAP_RATIO
from moe_studio.data.reading.cell_parsing import parse_number
from moe_studio.data.reading.cells import NO_TOKEN, ColumnCells, format_cell_number

_NINES = tuple(10.0**digit_count - 1 for digit_count in range(2, 10))
_POSITIVE_CODES = frozenset((*_NINES, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99))
_CODES = _POSITIVE_CODES | {-code for code in _POSITIVE_CODES} | {-9.0, -200.0}
#: Surveys put these beside a code of nines, for "refused" or "not applicable".
_COMPANION_CODES = {
    sign * code: sign * np.array([code - 1, code - 2, code // 9 * 8, code // 9 * 7])
    for code in _NINES
    for sign in (1, -1)
}
#: A code that occurs this often needs a smaller distance from the other values.
MIN_REPEATS = 3
#: That distance, as a multiple of the range of the other values, and the same for a heavy tail.
REPEATED_GAP_RATIO = 1.5
HEAVY_TAIL_GAP_RATIO = 2
#: A column with more distinct values than this is a measurement, not a rating scale.
MAX_SCALE_VALUES = 11
MIN_OTHER_VALUES = 8


def find_missing_codes(column_name: str, numbers: Array) -> list[str]:
    """Return the conventional codes in `numbers` that lie far outside all the other values."""
    codes: list[float] = []
    while len(numbers):
        extremes = {float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers))} & _CODES
        if not extremes or infer_name_hints(column_name) & (
            NameHint.IDENTIFIER | NameHint.SUBJECT | NameHint.CODE
        ):
            break
        # Another code, further inside, must not widen the range of the ordinary values.
        present_codes = np.intersect1d(list(_CODES), numbers).tolist()
        candidate_groups = [
            _add_companions(present_codes, numbers),
            *(_add_companions([code], numbers) for code in sorted(extremes)),
            sorted(extremes),
            *([code] for code in sorted(extremes)),
        ]
        distinct_groups = dict.fromkeys(map(tuple, candidate_groups))
        group = next((group for group in distinct_groups if _are_codes(group, numbers)), None)
        if group is None:
            break
        codes += group
        numbers = numbers[~np.isin(numbers, group)]
    return [format_cell_number(code) for code in sorted(codes)]


def _add_companions(codes: list[float], numbers: Array) -> list[float]:
    companions = [companion for code in codes for companion in _COMPANION_CODES.get(code, ())]
    return [*codes, *(float(companion) for companion in companions if companion in numbers)]


def _are_codes(candidates: Sequence[float], numbers: Array) -> bool:
    candidate_mask = np.isin(numbers, candidates)
    other_values = numbers[~candidate_mask & ~np.isnan(numbers)]
    is_repeated = candidate_mask.sum() >= MIN_REPEATS
    return len(other_values) > 0 and all(
        _is_code(candidate, other_values, bool(is_repeated)) for candidate in candidates
    )


def _is_code(candidate: float, other_values: Array, is_repeated: bool) -> bool:
    """Return whether `candidate` is too far from `other_values` to be an extreme measurement."""
    distinct_values = np.unique(other_values)
    low = float(distinct_values[0])
    high = float(distinct_values[-1])
    if candidate <= -999 and low > candidate / 10:
        return True
    if len(other_values) < MIN_OTHER_VALUES or low == high:
        return False
    is_measurement = len(distinct_values) > MAX_SCALE_VALUES
    if candidate < 0 and is_repeated and is_measurement and low > candidate / 10:
        return True
    if (distinct_values % 10 == 9).mean() > 0.5:  # Prices such as 19, 29 and 99.
        return False
    lower_quartile, upper_quartile = np.quantile(other_values, (0.25, 0.75))
    has_heavy_tail = high - low > max(MAX_SCALE_VALUES, 6 * (upper_quartile - lower_quartile))
    gap = max(low - candidate, candidate - high)
    if is_repeated:
        return gap >= (high - low) * (
            HEAVY_TAIL_GAP_RATIO if has_heavy_tail else REPEATED_GAP_RATIO
        )
    return not has_heavy_tail and gap >= (high - low) * OUTLIER_GAP_RATIO


def mask_missing_codes(cells: ColumnCells, codes: Sequence[str]) -> ColumnCells:
    """Return `cells` with every cell missing that equals one of `codes`, as a number or as text."""
    for code in codes:
        token_mask = np.array([token.casefold() == code.casefold() for token in cells.tokens], bool)
        if token_mask.any():
            cells = replace(cells, missing_token_mask=cells.missing_token_mask | token_mask)
            cells = replace(cells, numbers=np.where(cells.missing_mask, np.nan, cells.numbers))
        number = parse_number(code)
        if number is None or number.unit:
            continue
        row_mask = cells.numbers == number.get_value(".")
        if row_mask.any():
            token_codes = NO_TOKEN if cells.token_codes is None else cells.token_codes
            cells = replace(
                cells,
                numbers=np.where(row_mask, np.nan, cells.numbers),
                token_codes=np.where(row_mask, len(cells.tokens), token_codes).astype(np.intc),
                tokens=[*cells.tokens, code],
                missing_token_mask=np.append(cells.missing_token_mask, True),
            )
    return cells


def apply_missing_codes(
    cells: ColumnCells,
    line_numbers: Array,
    requested_codes: Sequence[str] | None,
    notes: list[Note],
    training_values: Array | None = None,
) -> ColumnCells:
    """Return `cells` with `requested_codes` masked, or else the detected ones. Appends to `notes`.

    New rows are judged together with their `training_values`.
    """
    codes = requested_codes
    if codes is None:
        numbers = cells.numbers
        if training_values is not None:
            # Repeating the new values makes one code suffice where training masked several.
            repeat_count = MIN_REPEATS if np.isnan(training_values).any() else 1
            numbers = np.append(training_values, np.tile(numbers, repeat_count))
        codes = find_missing_codes(cells.name, numbers)
        if training_values is not None:
            codes = [code for code in codes if float(code) not in training_values]
    masked_cells = mask_missing_codes(cells, codes)
    if masked_cells is cells:
        return cells
    masked_rows = np.flatnonzero(masked_cells.missing_mask & ~cells.missing_mask)
    if not len(masked_rows):
        return masked_cells
    location = (
        f"{format_count(len(masked_rows), 'cell')} of '{cells.name}', from line "
        f"{line_numbers[masked_rows[0]]:,} ('{masked_cells.get_text(int(masked_rows[0]))}')"
    )
    if requested_codes is not None:
        notes.append(Note(f"A missing-value code was found in {location}."))
    else:
        verb = "lies far from the other values, and was"
        if len(codes) > 1:
            verb = "lie far from the other values, and were"
        text = (
            f"{format_list(codes)} {verb} read as missing in {location}. If that is wrong, set "
            "Missing values on the Data page, or --missing-values."
        )
        fix = FormatFix("Read the codes as numbers", "missing_values", "none")
        notes.append(make_ambiguity_note(text, fix=fix))
    return masked_cells
