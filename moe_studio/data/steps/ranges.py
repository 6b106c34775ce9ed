"""Sets of 1-based line or row numbers, written as text such as "50,61-63"."""

import re
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator

from moe_studio.common.arrays import Array

_RANGE_PATTERN = re.compile(r"(\d{1,9})(?:\s*[-–]\s*(\d{1,9}))?", re.ASCII)


def parse_ranges(text: str) -> tuple[range, ...]:
    """Return the ranges in `text`, whose bounds are inclusive. Raise `ValueError` if invalid."""
    ranges = []
    for element in text.split(","):
        match = _RANGE_PATTERN.fullmatch(element.strip())
        if match is None or not 1 <= int(match[1]) <= int(match[2] or match[1]):
            raise ValueError(
                f"expected numbers from 1 or ascending ranges, such as 50,61-63, got '{text}'"
            )
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    return tuple(ranges)


def normalise_ranges(value: object) -> str:
    """Return the canonical text of `value`: text, a number, a `range` or a list of those."""
    if isinstance(value, range) and value.step == 1:
        return normalise_ranges(f"{value.start}-{value.stop - 1}")
    if isinstance(value, list | tuple | range):
        value = ",".join(map(normalise_ranges, value))
    return ",".join(
        f"{numbers[0]}-{numbers[-1]}" if len(numbers) > 1 else str(numbers[0])
        for numbers in parse_ranges(str(value))
    )


def match_ranges(numbers: Array, text: str) -> Array:
    """Return a mask of the `numbers` that lie in the ranges of `text`."""
    mask = np.zeros(len(numbers), bool)
    for bounds in parse_ranges(text):
        mask |= (numbers >= bounds.start) & (numbers < bounds.stop)
    return mask


def describe_ranges(text: str, noun: str) -> str:
    """Return a phrase such as "line 50" or "lines 50, 61–63"."""
    suffix = "" if text.isdecimal() else "s"
    return f"{noun}{suffix} {text.replace(',', ', ').replace('-', '–')}"


type RangesText = Annotated[str, BeforeValidator(normalise_ranges)]
