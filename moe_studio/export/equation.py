"""Typesetting of equations with matplotlib's mathtext."""

import re
from dataclasses import dataclass
from functools import lru_cache
from threading import Lock

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.errors import InputError

#: The maximum number of characters in an equation.
MAX_EQUATION_LENGTH = 600
#: The maximum width and height of one line of an equation, in ems.
MAX_EQUATION_SIZE_EM = 60
#: A longer error message of the parser is a listing of its grammar.
MAX_REASON_LENGTH = 200
_BREAK_OPERATORS = "=", "+", "-", r"\leq", r"\geq", r"\le", r"\ge", r"\approx", r"\times", r"\cdot"
_OPENING_BRACKETS = "{", "(", "[", r"\left"
_CLOSING_BRACKETS = "}", ")", "]", r"\right"
#: All mathtext parsers share one stateful grammar, so parsing is not thread-safe.
_PARSER_LOCK = Lock()


@dataclass(frozen=True, eq=False)
class EquationImage:
    """A rasterised equation."""

    #: The uint8 opacity of each pixel, shaped (y, x).
    coverage: Array
    #: The distance from the top of the image to the baseline of the last line, in pixels.
    baseline: float


@dataclass(frozen=True)
class EquationOutline:
    """One line of an equation as a vector image."""

    svg: str
    width_em: float
    #: The distance from the baseline to the bottom of the image.
    depth_em: float


@lru_cache(maxsize=256)
def typeset_equation(lines: tuple[str, ...], pixels_per_em: float) -> EquationImage:
    """Return an image of the mathtext `lines`, right-aligned. Raise `InputError` if invalid."""
    # matplotlib is slow to import, and must not delay the first plot.
    from matplotlib.font_manager import FontProperties
    from matplotlib.mathtext import MathTextParser

    font = FontProperties(size=pixels_per_em, math_fontfamily="stix")
    char_count = len("".join(lines))
    if not 0 < char_count <= MAX_EQUATION_LENGTH:
        raise InputError(
            f"an equation must have 1 to {MAX_EQUATION_LENGTH} characters, not {char_count:,}."
        )
    masks = []
    for source_line in lines:
        line = _expand_aliases(source_line)
        try:
            with _PARSER_LOCK:
                extent = MathTextParser("path").parse(f"${line}$", dpi=72, prop=font)
                longest_side = max(abs(extent.width), extent.height)
                if not 0 < longest_side <= MAX_EQUATION_SIZE_EM * pixels_per_em:
                    raise ValueError(
                        f"A line is empty or too large: the limit is {MAX_EQUATION_SIZE_EM} em."
                    )
                raster = MathTextParser("agg").parse(f"${line}$", dpi=72, prop=font)
        except (ValueError, RecursionError, OverflowError) as error:
            reason = str(error).strip().splitlines()[-1].split("Exception: ")[-1].split("  (at")[0]
            if len(reason) > MAX_REASON_LENGTH:
                reason = "Check its braces, and the arguments of its commands, ^ and _."
            raise InputError(f"this equation cannot be typeset. {reason}") from None
        masks.append(np.asarray(raster.image))
    padding = round(pixels_per_em / 8)
    width = max(mask.shape[1] for mask in masks)
    padded_masks = [
        np.pad(mask, ((padding, padding), (width - mask.shape[1], 0))) for mask in masks
    ]
    # mathtext adds a margin of one pixel.
    last_line_top = sum(map(len, padded_masks[:-1])) + padding + 1
    return EquationImage(np.vstack(padded_masks), last_line_top + extent.height - extent.depth)


@lru_cache(maxsize=256)
def outline_equation(line: str) -> EquationOutline:
    """Return the outlines of the mathtext `line`. Raise `InputError` if it is invalid."""
    # matplotlib is slow to import, and must not delay the first plot.
    from matplotlib.font_manager import FontProperties
    from matplotlib.path import Path
    from matplotlib.textpath import TextToPath

    typeset_equation((line,), 12)  # Validates the syntax and the size.
    converter = TextToPath()
    font = FontProperties(math_fontfamily="stix")
    with _PARSER_LOCK:
        vertices, codes = converter.get_text_path(font, f"${_expand_aliases(line)}$", ismath=True)
    # SVG's y axis points downward.
    points = np.reshape(vertices, (-1, 2)) * (1, -1)
    commands_by_code = {Path.MOVETO: "M", Path.LINETO: "L", Path.CURVE3: "Q", Path.CURVE4: "C"}
    commands = []
    # The origin keeps the baseline within the image.
    drawn_points = [np.zeros((1, 2))]
    for coordinates, code in Path(points, codes).iter_segments(simplify=False):
        if code == Path.CLOSEPOLY:
            commands.append("Z")
        else:
            numbers = " ".join(f"{value:.2f}" for value in coordinates)
            commands.append(commands_by_code[code] + numbers)
            drawn_points.append(coordinates.reshape(-1, 2))
    margin = converter.FONT_SCALE / 50
    left, top = np.vstack(drawn_points).min(axis=0) - margin
    right, bottom = np.vstack(drawn_points).max(axis=0) + margin
    view_box = f"{left:.2f} {top:.2f} {right - left:.2f} {bottom - top:.2f}"
    path = f'<path d="{"".join(commands)}"/>'
    return EquationOutline(
        svg=f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{view_box}">{path}</svg>',
        width_em=float(right - left) / converter.FONT_SCALE,
        depth_em=float(bottom) / converter.FONT_SCALE,
    )


def _expand_aliases(line: str) -> str:
    r"""Replace \le and \ge, which mathtext lacks, by \leq and \geq."""
    return re.sub(r"\\(le|ge)(?![a-zA-Z])", r"\\\1q", line)


def split_at_operators(line: str) -> list[str]:
    """Split the mathtext `line` before each operator outside brackets, where it may be wrapped.

    A line with unbalanced brackets is returned as a single segment.
    """
    segments = [""]
    bracket_depth = 0
    for token in re.findall(r"\\[a-zA-Z]+|\\.|.", line):
        is_top_level_operator = not bracket_depth and token in _BREAK_OPERATORS
        ends_in_script = segments[-1].rstrip().endswith(("^", "_"))
        if is_top_level_operator and segments[-1].strip() and not ends_in_script:
            segments.append("{}")
        if token in _OPENING_BRACKETS:
            bracket_depth += 1
        elif token in _CLOSING_BRACKETS:
            bracket_depth -= 1
        segments[-1] += token
    return [line] if bracket_depth else segments
