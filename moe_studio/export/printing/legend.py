"""The legend of an exported figure."""

from collections.abc import Sequence

from matplotlib.figure import Figure as MplFigure
from matplotlib.legend import Legend

from moe_studio.export.printing.fonts import (
    RENDERED_WIDTH_FACTOR,
    measure_text_width,
    wrap_to_width,
)
from moe_studio.export.printing.layers import PrintStyle
from moe_studio.figures.spec.description import LegendKey, Stroke
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.figures.spec.wrapping import split_at_break_points, wrap_legend

#: The spacing between a handle and its label, in units of the font size.
HANDLE_TEXT_PADDING = 0.35
#: The spacing between two keys, in units of the font size.
COLUMN_SPACING = 0.7


def add_legend(
    canvas: MplFigure,
    legend_keys: Sequence[LegendKey],
    print_style: PrintStyle,
    font_size: float,
    max_width: float,
) -> list[Legend]:
    """Add `legend_keys` to `canvas`, and return one `Legend` for each row, from top to bottom.

    The keys are wrapped at `max_width` points and not aligned in columns, to minimise the height.
    """
    font_size = max(8, font_size - (2 if font_size > 10 else 1))
    max_label_width = max_width - 3 * font_size
    elided_labels = (_elide_label(key.label, font_size, max_label_width) for key in legend_keys)
    labels = [wrap_to_width(label, font_size, max_label_width) for label in elided_labels]
    handle_length = 1.3 if any(isinstance(key.symbol, Stroke) for key in legend_keys) else 0.9
    handle_width = (handle_length + HANDLE_TEXT_PADDING) * font_size
    key_widths = [
        RENDERED_WIDTH_FACTOR * measure_text_width(label, font_size) + handle_width
        for label in labels
    ]
    rows = wrap_legend(key_widths, max_width, COLUMN_SPACING * font_size, allow_reordering=True)
    legends = []
    for key_indices in rows:
        handles = [
            print_style.build_legend_handle(legend_keys[index], font_size) for index in key_indices
        ]
        # `Figure.legend` drops a label that starts with "_", so the labels are set afterwards.
        placeholder_labels = ["-"] * len(handles)
        legend = canvas.legend(
            handles,
            placeholder_labels,
            loc="lower center",
            ncols=len(handles),
            fontsize=font_size,
            frameon=False,
            borderpad=0,
            borderaxespad=0,
            handlelength=handle_length,
            handletextpad=HANDLE_TEXT_PADDING,
            columnspacing=COLUMN_SPACING,
        )
        for text_artist, index in zip(legend.get_texts(), key_indices, strict=True):
            text_artist.set_text(labels[index])
        legends.append(legend)
    return legends


def _elide_label(label: str, font_size: float, max_width: float) -> str:
    """Elide the middle of `label` until it wraps to `max_width` points without breaking a word."""
    max_length = 80
    while max_length > 8 and any(
        measure_text_width(segment, font_size) * RENDERED_WIDTH_FACTOR > max_width
        for segment in split_at_break_points(elide_text(label, max_length))
    ):
        max_length = min(max_length, len(label)) - 1
    return elide_text(label, max_length)
