"""Font fallback, and the measurement and wrapping of printed text."""

import logging
from contextlib import suppress
from functools import lru_cache

from matplotlib.font_manager import FontProperties, findfont, findSystemFonts, fontManager, get_font
from matplotlib.textpath import text_to_path

from moe_studio.figures.spec.wrapping import wrap_text

SANS_FAMILY = "DejaVu Sans"
SERIF_FAMILY = "DejaVu Serif"
#: Rendered text can be wider than its measured width by this factor.
RENDERED_WIDTH_FACTOR = 1.02
# The font manager logs a warning whenever a fallback font has no bold face.
logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)


@lru_cache(maxsize=64)
def select_font_families(characters: frozenset[str], is_serif: bool = False) -> list[str]:
    """Return matplotlib's bundled families, then installed ones for the `characters` they lack."""
    families = [SERIF_FAMILY, SANS_FAMILY] if is_serif else [SANS_FAMILY]
    missing_code_points = {ord(character) for character in characters if character.isprintable()}
    missing_code_points -= get_font(findfont(SANS_FAMILY)).get_charmap().keys()
    if missing_code_points:
        # matplotlib's font cache omits the fonts that were installed after its first run.
        for font_path in set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
            with suppress(OSError, RuntimeError):
                fontManager.addfont(font_path)
    upright_fonts = [
        font
        for font in fontManager.ttflist
        if font.style == "normal" and "Last Resort" not in font.name
    ]
    upright_fonts.sort(key=lambda font: (font.weight != 400, "Sans" not in font.name))
    for font in upright_fonts:
        if not missing_code_points:
            break
        try:
            covered_code_points = missing_code_points & get_font(font.fname).get_charmap().keys()
        except OSError, RuntimeError:  # The font was uninstalled after matplotlib cached it.
            continue
        if covered_code_points:
            families.append(font.name)
            missing_code_points -= covered_code_points
    return families


def measure_text_width(text: str, font_size: float) -> float:
    """Return the width of the longest line of `text`, in points, with the current `rcParams`."""
    font = FontProperties(size=font_size)
    measure_line = text_to_path.get_text_width_height_descent
    return max(
        float(measure_line(line, font, ismath=False)[0]) if line else 0 for line in text.split("\n")
    )


def wrap_to_width(text: str, font_size: float, max_width: float) -> str:
    """Return `text` with line breaks inserted, so that it is at most `max_width` points wide."""
    lines = wrap_text(
        text, max_width / RENDERED_WIDTH_FACTOR, lambda line: measure_text_width(line, font_size)
    )
    return "\n".join(lines)
