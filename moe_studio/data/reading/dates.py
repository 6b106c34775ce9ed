"""Parse a column of dates and times into numbers that sort chronologically."""

import re
from contextlib import suppress
from datetime import date
from typing import Literal

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.tasks import Task
from moe_studio.data.reading.cells import ColumnCells

#: The order of day, month and year in a date such as 03/04/05.
type FieldOrder = Literal["dmy", "mdy", "ymd"]

SECONDS_PER_DAY = 86_400
#: The number of distinct cells that are parsed between two yields.
BLOCK_SIZE = 1000
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = re.compile(
    r"(?:^|,? (?:at )?|t)(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]m)? ?[a-z]{0,4}"
    r" ?(?:(?P<sign>[-+])(?P<offset_hours>\d\d?):?(?P<offset_minutes>\d\d)?)?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_ORDINAL_SUFFIX = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b")
_NUMERIC_DATE = re.compile(r"(\d{1,4})[-/.] ?(\d{1,2})[-/.] ?(\d{1,4})")
_YEAR_FIRST_PERIOD = re.compile(r"(?P<year>[12]\d{3})[-/ ]?(?P<unit>[-/qmw])(?P<number>\d{1,2})")
_YEAR_LAST_PERIOD = re.compile(r"(?P<unit>[qw]?)(?P<number>\d{1,2})[-/ ](?P<year>[12]\d{3})")
_NAMED_MONTH = re.compile(
    rf"(\d{{0,4}})[-/., ]*({'|'.join(_MONTHS)})[a-z]*[-/., ]*(?:(\d{{1,4}})[-/, ]+)?(\d{{0,4}})"
)


def parse_time(text: str, field_order: FieldOrder) -> float:
    """Return `text` in seconds, or NaN if it is no valid date or time under `field_order`.

    A clock time without a date counts from midnight, so it is less than `SECONDS_PER_DAY`.
    """
    text = _WEEKDAY.sub("", text.casefold())
    seconds = 0.0
    if clock := _CLOCK.search(text):
        seconds = _to_seconds(clock)
        text = text[: clock.start()]
        if not text:
            return seconds
    with suppress(ValueError):
        return _parse_date(text, field_order).toordinal() * SECONDS_PER_DAY + seconds
    return np.nan


def find_field_orders(cells: ColumnCells) -> list[FieldOrder]:
    """Return the field orders to try on `cells`: none unless most sampled cells are dates."""
    tokens = [
        token
        for token, is_missing in zip(cells.tokens[:50], cells.missing_token_mask, strict=False)
        if not is_missing
    ]
    orders: list[FieldOrder] = ["dmy", "mdy", "ymd"]
    valid_flags = [
        any(not np.isnan(parse_time(token, order)) for order in orders) for token in tokens
    ]
    if 2 * sum(valid_flags) <= len(valid_flags):
        return []
    matches = filter(None, map(_NUMERIC_DATE.search, tokens))
    return orders if any(len(match[1]) <= 2 for match in matches) else orders[:1]


def parse_times(cells: ColumnCells, field_order: FieldOrder) -> Task[Array]:
    """Return `parse_time` of each cell. A plain number among the dates is NaN."""
    if cells.token_codes is None:
        return np.full(len(cells.numbers), np.nan)
    seconds: list[float] = []
    for start in range(0, len(cells.tokens), BLOCK_SIZE):
        seconds += [
            parse_time(token, field_order) for token in cells.tokens[start : start + BLOCK_SIZE]
        ]
        yield
    return np.asarray(np.array([*seconds, np.nan])[cells.token_codes])


def _to_seconds(clock: re.Match[str]) -> float:
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] == "pm" else 0)
    offset = 60 * int(clock["offset_hours"] or 0) + int(clock["offset_minutes"] or 0)
    minutes = 60 * hour + int(clock["minute"]) + (offset if clock["sign"] == "-" else -offset)
    return 60 * minutes + float((clock["second"] or "0").replace(",", "."))


def _parse_date(text: str, field_order: FieldOrder) -> date:
    """Parse `text` as a date, or raise `ValueError`. A period gives its first day."""
    if match := _NUMERIC_DATE.fullmatch(text):
        order = "ymd" if len(match[1]) > 2 else field_order
        fields = dict(zip(order, match.groups(), strict=True))
        return date(_parse_year(fields["y"]), int(fields["m"]), int(fields["d"]))
    if match := _YEAR_FIRST_PERIOD.fullmatch(text) or _YEAR_LAST_PERIOD.fullmatch(text):
        year = int(match["year"])
        number = int(match["number"])
        if match["unit"] == "w":
            return date.fromisocalendar(year, number, 1)
        return date(year, 3 * number - 2 if match["unit"] == "q" else number, 1)
    if match := _NAMED_MONTH.fullmatch(_ORDINAL_SUFFIX.sub("", text)):
        numbers = [number for number in match.group(1, 3, 4) if number]
        if 1 <= len(numbers) <= 2:
            year_text = numbers.pop(0 if len(numbers[0]) == 4 else -1)
            day = int(numbers[0]) if numbers else 1
            return date(_parse_year(year_text), _MONTHS.index(match[2]) + 1, day)
    raise ValueError(f"{text!r} is not a date.")


def _parse_year(text: str) -> int:
    """Expand a two-digit `text` as `strptime` does: 69 to 99 are in the twentieth century."""
    if len(text) == 2:
        return int(text) + (1900 if int(text) >= 69 else 2000)
    if len(text) != 4:
        raise ValueError(f"A year has 2 or 4 digits, got {text!r}.")
    return int(text)
