"""Line wrapping of text and of legend keys, for any unit of width."""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

type TextWidthFunction = Callable[[str], float]
#: The approximate ratio of the widths of bold and regular text.
BOLD_WIDTH_FACTOR = 1.15


def wrap_text(text: str, max_width: float, measure_width: TextWidthFunction) -> list[str]:
    """Split `text` into lines at spaces, and within a word only if it exceeds `max_width`."""
    if measure_width(text) <= max_width:
        return [text]
    lines = [""]
    line_width = 0.0
    space_width = measure_width("n n") - measure_width("nn")
    for word in text.split(" "):
        for fragment in _iter_word_fragments(word, max_width, measure_width):
            fragment_width = measure_width(fragment)
            if line_width + fragment_width > max_width and lines[-1]:
                lines.append("")
                line_width = 0
            lines[-1] += fragment
            line_width += fragment_width
        lines[-1] += " "
        line_width += space_width
    return [line.rstrip() for line in lines]


def split_at_break_points(text: str) -> list[str]:
    """Split `text` at spaces, and after underscores, hyphens and slashes."""
    return [fragment for fragment in re.split(r" |(?<=[_/-])", text) if fragment]


def _iter_word_fragments(
    word: str, max_width: float, measure_width: TextWidthFunction
) -> Iterator[str]:
    """Yield `word` if it fits `max_width`; otherwise its fragments, or their characters."""
    if measure_width(word) <= max_width:
        yield word
        return
    for fragment in split_at_break_points(word):
        if measure_width(fragment) <= max_width:
            yield fragment
        else:
            yield from fragment


def wrap_legend(
    key_widths: Sequence[float], max_width: float, gap: float, *, allow_reordering: bool
) -> list[list[int]]:
    """Return the key indices of each legend line: the fewest lines, of similar widths.

    Adjacent keys are `gap` apart. With `allow_reordering`, a legend of more than three lines
    moves keys to earlier lines if that saves a line.
    """
    widths = [width + gap for width in key_widths]
    line_width = max_width + gap
    ordered_lines = _pack_keys(widths, line_width, first_fit=False)
    if len(ordered_lines) <= 1:
        return ordered_lines
    if allow_reordering and len(ordered_lines) > 3:
        reordered_lines = _pack_keys(widths, line_width, first_fit=True)
        if len(reordered_lines) < len(ordered_lines):
            return reordered_lines
    # The narrowest limit that needs no extra line balances the lines.
    limits = np.linspace(line_width / 2, line_width, 20).tolist()
    candidates = (_pack_keys(widths, limit, first_fit=False) for limit in limits)
    return next(lines for lines in candidates if len(lines) <= len(ordered_lines))


def _pack_keys(widths: Sequence[float], line_width: float, *, first_fit: bool) -> list[list[int]]:
    """Append each index to the last line, or with `first_fit` to the first line that it fits."""
    lines: list[list[int]] = []
    for index, width in enumerate(widths):
        for line in lines if first_fit else lines[-1:]:
            if sum(widths[key_index] for key_index in line) + width <= line_width:
                line.append(index)
                break
        else:
            lines.append([index])
    return lines
