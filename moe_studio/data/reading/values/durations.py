"""Read mm:ss and h:mm:ss as numbers of seconds."""

import re
from dataclasses import replace

import numpy as np

from moe_studio.common.notes import Note
from moe_studio.data.name_hints import NameHint, infer_name_hints, tokenize_name
from moe_studio.data.reading.cells import NO_TOKEN, ColumnCells

_DURATION_PATTERN = re.compile(r"(\d{1,4})(?::([0-5]\d))?:([0-5]\d(?:[.,]\d+)?)", re.ASCII)
_DURATION_WORDS = {"duration", "length", "pace", "lap", "runtime", "spent", "taken", "total"}
_CLOCK_WORDS = {"start", "end", "arrival", "departure", "clock", "at", "when", "bedtime", "of"}
#: A column is parsed only if one of its first tokens is a duration.
PROBED_TOKEN_COUNT = 10


def parse_durations(cells: ColumnCells) -> ColumnCells:
    """Return `cells` with their durations in seconds, if most filled cells are durations."""
    if cells.token_codes is None or not any(
        map(_DURATION_PATTERN.fullmatch, cells.tokens[:PROBED_TOKEN_COUNT])
    ):
        return cells
    matches = [_DURATION_PATTERN.fullmatch(token) for token in cells.tokens]
    seconds = np.array([*(_to_seconds(match) if match else np.nan for match in matches), np.nan])
    numbers = np.where(cells.token_codes == NO_TOKEN, cells.numbers, seconds[cells.token_codes])
    if 2 * np.isfinite(seconds[cells.token_codes]).sum() <= (~cells.missing_mask).sum():
        return cells
    valid_matches = [match for match in matches if match]
    example = valid_matches[0]
    text = (
        f"'{cells.name}' was read as a number of seconds: {example[0]} is "
        f"{_to_seconds(example):.10g}."
    )
    return replace(
        cells,
        numbers=numbers,
        notes=(*cells.notes, Note(text)),
        is_time_of_day=_is_time_of_day(cells.name, [match[1] for match in valid_matches]),
    )


def _to_seconds(match: re.Match[str]) -> float:
    minutes = 60 * int(match[1]) + int(match[2]) if match[2] else int(match[1])
    return 60 * minutes + float(match[3].replace(",", "."))


def _is_time_of_day(column_name: str, leading_fields: list[str]) -> bool:
    """Return whether the fields before the first colon are more likely the hours of a clock."""
    hours = [int(field) for field in leading_fields]
    name_tokens = set(tokenize_name(column_name))
    if max(hours) > 23 or name_tokens & _DURATION_WORDS:
        return False
    is_zero_padded = all(len(field) == 2 for field in leading_fields)
    if name_tokens & _CLOCK_WORDS or infer_name_hints(column_name) & (
        NameHint.TIME | NameHint.DATE
    ):
        return is_zero_padded or max(hours) >= 10
    return is_zero_padded and hours == sorted(hours)
