"""Compact storage of one column: numbers as floats, and each distinct text token once."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isfinite
from typing import NamedTuple

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.notes import Note
from moe_studio.data.reading.cell_parsing import normalise_label
from moe_studio.data.reading.values.factorisation import factorise

NO_TOKEN = -1
#: Integers of at least this magnitude are codes, which a float would round.
MAX_EXACT_INTEGER = 1e15


@dataclass(frozen=True, eq=False)
class ColumnCells:
    """One column of a file, with its numbers parsed."""

    name: str
    #: Each cell as a number, or NaN.
    numbers: Array
    #: Each cell's index into `tokens`, or `NO_TOKEN` for a bare number; `None` if all are numbers.
    token_codes: Array | None = None
    tokens: Sequence[str] = ()
    #: For each token, whether it denotes a missing value.
    missing_token_mask: Array = field(default_factory=lambda: np.zeros(0, bool))
    #: Notes on unusual or ambiguous number formats.
    notes: tuple[Note, ...] = ()
    #: The unit and the decimal separator of the numbers in the file.
    unit: str = ""
    decimal_separator: str = "."
    #: The first row whose value depends on a decimal separator that could only be guessed.
    first_ambiguous_row: int | None = None
    #: The original text of each non-integer value, if the column has few distinct values.
    number_spellings: Mapping[float, str] = field(default_factory=dict)
    #: The numbers were parsed from clock times, so the column is no input by default.
    is_time_of_day: bool = False

    def get_text(self, row_index: int) -> str:
        """Return the text of the cell at `row_index`. A number may be reformatted."""
        if self.token_codes is not None and self.token_codes[row_index] != NO_TOKEN:
            return self.tokens[int(self.token_codes[row_index])]
        value = self.numbers[row_index]
        return self.number_spellings.get(value) or format_cell_number(value)

    @cached_property
    def missing_mask(self) -> Array:
        if self.token_codes is None:
            return np.broadcast_to(False, len(self.numbers))
        return np.asarray(np.append(self.missing_token_mask, False)[self.token_codes])

    @cached_property
    def non_numeric_rows(self) -> Array:
        """The indices of the cells that are neither numeric nor missing."""
        return np.flatnonzero(np.isnan(self.numbers) & ~self.missing_mask)

    def select_rows(self, row_indices: Array | slice) -> ColumnCells:
        codes = None if self.token_codes is None else self.token_codes[row_indices]
        return replace(self, numbers=self.numbers[row_indices], token_codes=codes)

    def to_categories(
        self, has_exact_labels: bool = False, retained_labels: Container[str] = ()
    ) -> Categories:
        """Return the column encoded as category codes.

        Unless `has_exact_labels`, labels that differ only in case or a trailing full stop are
        merged. Tokens in `retained_labels` are labels even if they normally denote a missing value.
        """
        codes = (
            np.full(len(self.numbers), NO_TOKEN)
            if self.token_codes is None
            else self.token_codes.astype(np.intp)
        )
        number_mask = codes == NO_TOKEN
        distinct_numbers, number_indices = factorise(self.numbers[number_mask])[:2]
        codes[number_mask] = len(self.tokens) + number_indices
        spellings = [
            *self.tokens,
            *(
                self.number_spellings.get(number) or format_cell_number(number)
                for number in distinct_numbers.tolist()
            ),
        ]
        number_by_code = np.full(len(spellings), np.nan)
        number_by_code[codes] = self.numbers
        counts = np.bincount(codes, minlength=len(spellings))
        for code in np.flatnonzero(self.missing_token_mask).tolist():
            counts[code] *= spellings[code].casefold() in retained_labels
        # Each key is (is text, numeric value, text), so numbers sort before text.
        codes_by_key: dict[tuple[bool, float, str], list[int]] = {}
        for code in np.flatnonzero(counts).tolist():
            spelling = spellings[code]
            value = float(number_by_code[code])
            is_numeric_label = (
                isfinite(value) and abs(value) < MAX_EXACT_INTEGER and not spelling[-1].isalpha()
            )
            # 1 and 1.0 are one label, but 1.1 and 1.10 may be two.
            if is_numeric_label:
                key = (False, value, spelling if value % 1 or has_exact_labels else "")
            elif has_exact_labels:
                key = (True, 0.0, f"{normalise_label(spelling)} {spelling}")
            else:
                key = (True, 0.0, normalise_label(spelling))
            codes_by_key.setdefault(key, []).append(code)
        level_by_code = np.full(len(spellings), np.nan)
        levels = []
        merged_spellings = {}
        for level, key in enumerate(sorted(codes_by_key)):
            level_by_code[codes_by_key[key]] = level
            spelling_counts: Counter[str] = Counter()
            for code in codes_by_key[key]:
                spelling_counts[spellings[code]] += int(counts[code])
            levels.append(
                max(spelling_counts, key=lambda spelling: (spelling_counts[spelling], spelling))
            )
            if len(codes_by_key[key]) > 1 and key[0]:
                merged_spellings[levels[-1]] = spelling_counts
        return Categories(level_by_code[codes], tuple(levels), merged_spellings)


class Categories(NamedTuple):
    """A column encoded as category codes."""

    #: Each cell's index into `levels`, or NaN.
    codes: Array
    levels: tuple[str, ...]
    #: For each level with several spellings, the count of each spelling.
    merged_spellings: dict[str, Counter[str]]


def format_cell_number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")
