"""Accumulate the cells of one column in blocks of rows, and parse their numbers."""

import re
import struct
from array import array
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.formatting import format_list
from moe_studio.common.notes import FormatFix, Note, make_ambiguity_note
from moe_studio.data.reading.cell_parsing import (
    MISSING_TOKENS,
    ParsedNumber,
    infer_decimal_separator,
    normalise_cell,
    parse_number,
)
from moe_studio.data.reading.cells import (
    MAX_EXACT_INTEGER,
    NO_TOKEN,
    ColumnCells,
    format_cell_number,
)
from moe_studio.data.reading.limits import MAX_CLASSES
from moe_studio.data.source import DECIMAL_SEPARATOR_NAMES

_ZERO_PADDED_PATTERN = re.compile(r"\n0\d")


class ColumnCollector:
    """A builder of `ColumnCells`. A bare number costs only one `float` call."""

    def __init__(self, decimal_separator: str) -> None:
        self._decimal_separator = decimal_separator
        # Both arrays grow in place. Codes extend only to the last block that had a token.
        self._numbers = array("d")
        self._token_codes = array("i")
        self._code_by_token: dict[str, int] = {}
        #: The first spelling of each non-integer value; `None` once there are too many.
        self._number_spellings: dict[float, str] | None = {}
        self._seen_cells: set[str] = set()

    def add_cells(self, cells: Sequence[str]) -> None:
        """Append `cells`, converting them in one pass if all are bare numbers."""
        if cells[0] in self._code_by_token and self._add_known_tokens(cells):
            return
        joined_text = "\n" + "\n".join(cells)
        has_spelling_variants = self._decimal_separator in joined_text and self._record_spellings(
            cells
        )
        if (
            not has_spelling_variants
            and "_" not in joined_text
            and not (self._decimal_separator == "," and "." in joined_text)
        ):
            texts = (
                joined_text.replace(",", ".").split("\n")[1:]
                if self._decimal_separator == ","
                else cells
            )
            try:
                numbers = _parse_bare_numbers(texts, joined_text)
            except ValueError:
                pass
            else:
                is_zero_padded = (
                    self._decimal_separator not in joined_text
                    and _ZERO_PADDED_PATTERN.search(joined_text)
                )
                if (
                    len(texts) == len(cells)
                    and np.abs(numbers).max() < MAX_EXACT_INTEGER
                    and not is_zero_padded
                ):
                    self._numbers.frombytes(numbers.tobytes())
                    return
        self._add_cells_individually(cells)

    def add_numbers(self, numbers: Array) -> None:
        """Append the float64 `numbers` of a format whose parser has already converted them."""
        if np.abs(numbers).max() < MAX_EXACT_INTEGER:
            self._numbers.frombytes(numbers.tobytes())
            return
        # As in `add_cells`, NaN, infinities and values from `MAX_EXACT_INTEGER` up become tokens.
        token_mask = ~(np.abs(numbers) < MAX_EXACT_INTEGER)
        codes = np.full(len(numbers), NO_TOKEN, np.intc)
        codes[token_mask] = [
            self._code_by_token.setdefault(format_cell_number(value), len(self._code_by_token))
            for value in numbers[token_mask]
        ]
        self._pad_codes()
        self._numbers.frombytes(np.where(token_mask, np.nan, numbers).tobytes())
        self._token_codes.frombytes(codes.tobytes())

    def _add_known_tokens(self, cells: Sequence[str]) -> bool:
        """Append `cells` and return true if each is a token that has occurred before."""
        try:
            codes = list(map(self._code_by_token.__getitem__, cells))
        except KeyError:
            return False
        self._pad_codes()
        self._numbers += array("d", [np.nan]) * len(cells)
        self._token_codes.frombytes(struct.pack(f"{len(codes)}i", *codes))
        return True

    def _record_spellings(self, cells: Sequence[str]) -> bool:
        """Record the number spellings in `cells`, and return whether any cell is a known token.

        Labels such as 1.1 and 1.10 must stay distinct, so a second spelling of a value is stored as
        a token.
        """
        if self._number_spellings is None:
            return False
        distinct_cells = dict.fromkeys(cells)
        if len(self._seen_cells.union(distinct_cells)) > MAX_CLASSES:
            self._number_spellings = None
            return False
        for cell in distinct_cells:
            if cell in self._seen_cells:
                continue
            self._seen_cells.add(cell)
            with suppress(ValueError):
                value = float(cell.replace(self._decimal_separator, "."))
                text = cell.strip()
                if value % 1 > 0 and self._number_spellings.setdefault(value, text) != text:
                    self._code_by_token.setdefault(cell, len(self._code_by_token))
        return not self._code_by_token.keys().isdisjoint(distinct_cells)

    def _add_cells_individually(self, cells: Sequence[str]) -> None:
        code_by_token = self._code_by_token
        has_decimal_comma = self._decimal_separator == ","
        codes = list(map(code_by_token.get, cells))
        numbers = [np.nan] * len(cells)
        for index in [index for index, code in enumerate(codes) if code is None]:
            cell = cells[index]
            try:
                value = float(
                    cell.replace(".", "!").replace(",", ".") if has_decimal_comma else cell
                )
            except ValueError:
                value = np.nan
            if (
                abs(value) < MAX_EXACT_INTEGER
                and "_" not in cell
                and not (cell[0] == "0" and cell[1:2].isdigit())
            ):
                codes[index], numbers[index] = NO_TOKEN, value
            else:
                codes[index] = code_by_token.setdefault(cell, len(code_by_token))
        self._pad_codes()
        self._numbers.fromlist(numbers)
        self._token_codes.fromlist(codes)  # type: ignore[arg-type]

    def _pad_codes(self) -> None:
        self._token_codes += array("i", [NO_TOKEN]) * (len(self._numbers) - len(self._token_codes))

    def build_cells(
        self,
        column_name: str,
        line_numbers: Array,
        is_separator_known: bool,
        default_separator: str | None = None,
    ) -> ColumnCells:
        """Return the collected column, with its tokens parsed as numbers where possible.

        `is_separator_known` means that the file or the user determined the decimal separator.
        `default_separator` replaces the file's separator if no token requires a specific one.
        """
        numbers = np.frombuffer(self._numbers)
        spellings = self._number_spellings or {}
        if not self._code_by_token:
            return ColumnCells(
                column_name,
                numbers,
                decimal_separator=self._decimal_separator,
                number_spellings=spellings,
            )
        self._pad_codes()
        codes = np.frombuffer(self._token_codes, np.intc)
        tokens = [normalise_cell(token) for token in self._code_by_token]
        parsed_numbers = [parse_number(token) for token in tokens]
        token_counts = np.bincount(codes + 1, minlength=len(tokens) + 1)[1:]
        _drop_false_units(parsed_numbers, token_counts, len(codes))
        decimal_separator = (
            infer_decimal_separator(parsed_numbers) or default_separator or self._decimal_separator
        )
        token_values = np.array(
            [number.get_value(decimal_separator) if number else np.nan for number in parsed_numbers]
            + [np.nan]
        )
        numbers = np.where(codes == NO_TOKEN, numbers, token_values[codes])
        notes = []
        first_ambiguous_row = None
        if units := sorted({number.unit for number in parsed_numbers if number and number.unit}):
            conversion = "read as hundredths" if units == ["%"] else "read without it"
            text = f"'{column_name}': numbers written with {format_list(units)} were {conversion}."
            notes.append(make_ambiguity_note(text) if len(units) > 1 else Note(text))
        if (
            decimal_separator != self._decimal_separator
            and (numbers[codes == NO_TOKEN] % 1 > 0).any()
        ):
            notes.append(
                make_ambiguity_note(
                    f"Column '{column_name}' mixes decimal points and commas. Both were read as "
                    "such."
                )
            )
        ambiguous_code = next(
            (code for code, number in enumerate(parsed_numbers) if number and number.is_ambiguous),
            None,
        )
        if ambiguous_code is not None and infer_decimal_separator(parsed_numbers) is None:
            row_index = int(np.argmax(codes == ambiguous_code))
            text = (
                f"Line {line_numbers[row_index]:,}, column '{column_name}': "
                f"{tokens[ambiguous_code]} was read as "
                f"{format_cell_number(token_values[ambiguous_code])}. If that is wrong, set the "
                "decimal mark."
            )
            other_separator = "," if decimal_separator == "." else "."
            fix = FormatFix(
                f"Use a decimal {DECIMAL_SEPARATOR_NAMES[other_separator]}",
                "decimal",
                other_separator,
            )
            notes.append(
                Note(text)
                if is_separator_known or default_separator
                else make_ambiguity_note(text, "decimal", fix)
            )
            first_ambiguous_row = None if is_separator_known else row_index
        missing_token_mask = _find_missing_tokens(
            tokens, is_numeric=bool(2 * np.isfinite(numbers).sum() > np.isnan(numbers).sum())
        )
        return ColumnCells(
            name=column_name,
            numbers=numbers,
            token_codes=codes,
            tokens=tokens,
            missing_token_mask=missing_token_mask,
            notes=tuple(notes),
            unit=" ".join(units),
            decimal_separator=decimal_separator,
            first_ambiguous_row=first_ambiguous_row,
            number_spellings=spellings,
        )


def _parse_bare_numbers(texts: Sequence[str], joined_text: str) -> Array:
    """Return `texts`, which are the lines of `joined_text`, as floats, or raise `ValueError`."""
    encoded_text = joined_text.encode("ascii", "replace")
    if encoded_text.translate(None, b"0123456789") == b"\n" * len(texts) and all(texts):
        # NumPy parses unsigned integers several times as fast as `float`. Overflow saturates.
        return np.fromstring(encoded_text, np.int64, sep="\n").astype(float)
    return np.fromiter(map(float, texts), float, len(texts))


def _drop_false_units(
    parsed_numbers: list[ParsedNumber | None], token_counts: Array, row_count: int
) -> None:
    """Replace entries of `parsed_numbers` by `None` if their letter suffix is not a unit.

    A suffix is a unit only if it is the only one and most rows have it, unlike the typo in 12o.
    """
    unit_counts: Counter[str] = Counter()
    for number, count in zip(parsed_numbers, token_counts, strict=True):
        if number and number.unit[:1].isalpha():
            unit_counts[number.unit] += count
    if unit_counts and (len(unit_counts) > 1 or 2 * unit_counts.total() <= row_count):
        parsed_numbers[:] = [
            None if number and number.unit in unit_counts else number for number in parsed_numbers
        ]


def _find_missing_tokens(tokens: list[str], is_numeric: bool) -> Array:
    """Return a mask of the `tokens` that denote a missing value.

    In a text column, a missing-value marker that resembles the other labels is a label.
    """
    missing_markers = set(MISSING_TOKENS)
    labels = [token for token in tokens if token.casefold() not in MISSING_TOKENS]
    if labels and not is_numeric:
        missing_markers -= {"none", "nil"}
        if all(len(token) <= 2 and token.isalpha() for token in labels) and any(
            len(token) == 2 for token in labels
        ):
            missing_markers.discard("na")  # North America beside EU, or sodium beside Cl.
        if "+" in labels:
            missing_markers -= {"-", "--"}
    return np.array([token.casefold() in missing_markers for token in tokens])
