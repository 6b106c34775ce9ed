"""Parse the text of single cells: numbers, missing values, booleans and dates."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

MISSING_TOKENS = frozenset(
    {
        *("", "?", "na", "n/a", "n.a.", "nan", "null", "nil", "none", "missing", "<na>", "\\n"),
        *("-", "--", "---", "–", "—", ".", "..", "#n/a", "#div/0!", "#value!", "#num!", "#ref!"),
        *("#name?", "#null!"),
    }
)
_BOOLEAN_VALUES = dict.fromkeys(
    ("1", "true", "t", "yes", "y", "wahr", "vrai", "verdadero"), 1.0
) | dict.fromkeys(("0", "false", "f", "no", "n", "falsch", "faux", "falso"), 0.0)
_NUMBER_PATTERN = re.compile(
    r"(?P<open>\()?(?P<sign>[-+−–]?)\s?(?P<currency>[$€£¥₹]?)\s?(?P<inner_sign>[-−]?)"
    r"(?P<digits>[.,]?\d[\d.,'’ ]{0,40}?)(?P<exponent>[eE][-+]?\d{1,3})?"
    r"(?P<trailing_sign>-?)\s?(?P<unit>[%$€£¥₹]|[^\W\d_][^\s\d,;]{0,5}|°[CF]?|)(?(open)\))",
    re.ASCII,
)
_MONTH_PATTERN = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME_PATTERN = (
    r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:[a-z]{1,4})?(?:[-+]\d\d?:?\d{0,2})?"
)
_DAY_PATTERN = (
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.] ?\d{1,2}[-/.] ?\d{2,4}|(?:19|20)\d\d-[01]\d"
    rf"|(?:\d{{1,2}}(?:st|nd|rd|th|\.)?[- /]?)?{_MONTH_PATTERN}[- /,]*"
    rf"(?:\d{{1,2}}(?:st|nd|rd|th)?,? )?\d{{2,4}}"
)
_DATE_PATTERN = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:{_DAY_PATTERN})(?:,?[ t]{_TIME_PATTERN})?|{_TIME_PATTERN}",
    re.IGNORECASE,
)
#: Maps full-width characters to ASCII, and deletes invisible characters.
_NORMALISATION_TABLE = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | dict.fromkeys(
    (0, 0x200B, 0xFEFF)
)


def normalise_label(label: str) -> str:
    """Return the key that all spelling variants of `label` share."""
    return label.casefold().rstrip(".") or label


def normalise_cell(cell: str) -> str:
    """Normalise the whitespace and Unicode of `cell`, and strip a spreadsheet's escape quote."""
    if not cell.isascii() or "\0" in cell:
        cell = unicodedata.normalize("NFC", cell).translate(_NORMALISATION_TABLE)
    cell = " ".join(cell.split())
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in MISSING_TOKENS


def is_date(cell: str) -> bool:
    return len(cell) < 48 and _DATE_PATTERN.fullmatch(cell) is not None


@dataclass(frozen=True)
class ParsedNumber:
    """A parsed number, with its value under each decimal separator that its text permits."""

    value_by_separator: dict[str, float]
    unit: str

    @property
    def decimal_separator(self) -> str | None:
        """The only decimal separator that the text permits, or `None` if it permits both."""
        return next(iter(self.value_by_separator)) if len(self.value_by_separator) == 1 else None

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.value_by_separator.values())) > 1

    def get_value(self, decimal_separator: str) -> float:
        return self.value_by_separator.get(
            decimal_separator, next(iter(self.value_by_separator.values()))
        )


def parse_number(cell: str) -> ParsedNumber | None:
    """Parse forms such as 1,234.5, 1.234,5, 1 234, (12), −3, 5 %, $4 and 12 kg, else `None`."""
    match = _NUMBER_PATTERN.fullmatch(cell)
    if match is None:
        return None
    is_negative = (
        match["open"]
        or match["inner_sign"]
        or match["trailing_sign"]
        or match["sign"] not in ("", "+")
    )
    scale = (-1 if is_negative else 1) * (0.01 if match["unit"] == "%" else 1)
    value_by_separator = {}
    for decimal_separator, thousands_separator in (".,", ",."):
        integer_digits, _, fraction_digits = match["digits"].strip().partition(decimal_separator)
        delimiter = f"[{thousands_separator}'’ ]"
        grouping_match = re.fullmatch(
            rf"\d*|[1-9]\d{{0,2}}(?:{delimiter}\d{{2,3}})*{delimiter}\d{{3}}", integer_digits
        )
        if grouping_match and (not fraction_digits or fraction_digits.isdigit()):
            digits = re.sub(r"\D", "", integer_digits)
            value_by_separator[decimal_separator] = scale * float(
                f"0{digits}.{fraction_digits}{match['exponent'] or ''}"
            )
    is_valid = value_by_separator and all(
        abs(value) < float("inf") for value in value_by_separator.values()
    )
    return (
        ParsedNumber(value_by_separator, match["currency"] or match["unit"]) if is_valid else None
    )


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number. Letter units do not count, as they also occur in names."""
    number = parse_number(normalise_cell(cell))
    return number is not None and not number.unit.isalpha()


def infer_decimal_separator(numbers: Iterable[ParsedNumber | None]) -> str | None:
    """Return the decimal separator that most of `numbers` require, or `None` if none needs one."""
    separators = [number.decimal_separator for number in numbers if number]
    point_count = separators.count(".")
    comma_count = separators.count(",")
    if point_count == comma_count == 0:
        return None
    return "." if point_count >= comma_count else ","


def find_embedded_separator(rows: Sequence[Sequence[str]]) -> str | None:
    """Return a separator that still occurs between values inside a cell in most of `rows`."""

    def has_several_values(cell: str, separator: str, is_only_cell: bool) -> bool:
        fields = cell.split(None if separator == " " else separator)
        number_count = sum(map(is_number, fields))
        # Single spaces and commas also occur in text, and between a number and its unit.
        min_number_count = 2 if separator in " ," and "  " not in cell.strip() else 1
        if separator == " " and min_number_count == 2 and not is_only_cell:
            # In a table that is already split, "30 - 60 minutes" and "5 ft 10" are phrases.
            has_numeric_majority = number_count >= 3 and 2 * number_count > len(fields)
            return has_numeric_majority or number_count == len(fields) > 1
        return len(fields) > 1 and number_count >= max(min_number_count, len(fields) / 2)

    text_rows = [
        [cell for cell in row[:60] if not is_number(cell) and not is_date(normalise_cell(cell))]
        for row in rows
    ]
    for separator in ";|\t, ":
        match_count = sum(
            any(
                has_several_values(cell, separator, len(row) == 1)
                for cell in text_cells
                if separator in cell
            )
            for row, text_cells in zip(rows, text_rows, strict=True)
        )
        if 2 * match_count > len(rows):
            return separator
    return None


def parse_boolean(token: str) -> float | None:
    """Return 1 for a spelling of yes or true, 0 for one of no or false, and otherwise `None`."""
    return _BOOLEAN_VALUES.get(normalise_label(token))
