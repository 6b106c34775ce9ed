"""Formatting of counts and lists for English sentences."""

from collections.abc import Iterable


def format_count(count: int, noun: str, plural: str = "") -> str:
    """Return text such as "1 row" or "1,200 rows". `plural` defaults to `noun` plus "s"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_list(items: Iterable[str], max_items: int = 6) -> str:
    """Return "a, b and c". A list longer than `max_items` is truncated to "a, b and 5 more"."""
    entries = list(items)
    if len(entries) > max_items:
        omitted_count = len(entries) - max_items + 1
        entries = [*entries[: max_items - 1], f"{omitted_count:,} more"]
    return " and ".join(filter(None, [", ".join(entries[:-1]), *entries[-1:]]))
