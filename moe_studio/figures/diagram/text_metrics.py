"""Text width estimates and abbreviations for diagrams, which are laid out without a font."""

import re
import unicodedata
from functools import cache, lru_cache

from moe_studio.figures.spec.description import DIAGRAM_FONT_SIZE

#: Character widths in DejaVu Sans, which is at least as wide as the usual system fonts.
_CHARACTER_WIDTHS = {
    " .,:;'|!ijlIJ": 4.8,
    "ftr()-/": 6.2,
    "_csz": 8.2,
    "mwMW%": 14.8,
    "−+×=<>": 12.6,
}


def estimate_text_width(text: str) -> float:
    """Return the approximate width of `text` in diagram units."""
    return sum(map(_estimate_character_width, text))


@cache
def _estimate_character_width(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF":
        return DIAGRAM_FONT_SIZE
    for characters, width in _CHARACTER_WIDTHS.items():
        if character in characters:
            return width
    return 11 if character.isupper() else 9.5


@lru_cache(maxsize=8)
def select_short_names(names: tuple[str, ...], max_width: float) -> tuple[str, ...]:
    """Return the first form of `names` that is unique and fits in `max_width` diagram units.

    The forms are the full name, its first word, its last word, and finally the class number that
    the confusion matrix uses.
    """
    token_lists = [re.findall(r"[^\s_/-]+", name) or [name] for name in names]
    full_names = [" ".join(name.split()) for name in names]
    first_tokens = [tokens[0] for tokens in token_lists]
    last_tokens = [tokens[-1] for tokens in token_lists]
    for candidates in (full_names, first_tokens, last_tokens):
        are_unique = len(set(candidates)) == len(names)
        if are_unique and max(map(estimate_text_width, candidates), default=0) <= max_width:
            return tuple(candidates)
    return tuple(f"({number})" for number in range(1, len(names) + 1))
