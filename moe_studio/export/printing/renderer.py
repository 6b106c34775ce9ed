"""Rendering of a figure as PNG, SVG or PDF at its printed size. Lengths are in points."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple
from itertools import accumulate
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as MplFigure

from moe_studio.export.printing.diagram import draw_diagram
from moe_studio.export.printing.fonts import select_font_families, wrap_to_width
from moe_studio.export.printing.layers import PrintStyle, iter_layer_colours
from moe_studio.export.printing.legend import add_legend
from moe_studio.export.printing.page_setup import LabelOverrides, PageSetup, adjust_page_setup
from moe_studio.export.printing.panels import (
    compute_grid_shape,
    compute_preferred_height,
    draw_panels,
)
from moe_studio.figures.export_figure import ExportFigure
from moe_studio.figures.spec.description import DIAGRAM_FONT_SIZE, TextElement

POINTS_PER_MM = 72 / 25.4
PAGE_MARGIN = 4
#: The line height, in units of the font size.
LINE_SPACING = 1.3
#: The minimum fraction of an automatic page height that a stretchable map and its axes occupy.
MAP_HEIGHT_FRACTION = 0.7
#: The page height is increased if the text of a diagram would be smaller than this.
MIN_DIAGRAM_FONT_SIZE = 8.05
NO_LABEL_OVERRIDES = LabelOverrides()
_RC_PARAMS: dict[Any, Any] = {
    "text.parse_math": False,
    "text.hinting": "no_hinting",
    "svg.fonttype": "none",
    "svg.hashsalt": "moe-studio",
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "lines.solid_capstyle": "butt",
    "xtick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "xtick.major.pad": 2,
    "ytick.major.width": 0.6,
    "ytick.major.size": 2.5,
    "ytick.major.pad": 2,
}
#: matplotlib's `rcParams` are global, so only one thread may render at a time.
_RENDER_LOCK = threading.Lock()


def render_figure(
    export_figure: ExportFigure,
    page_setup: PageSetup,
    file_format: str,
    label_overrides: LabelOverrides = NO_LABEL_OVERRIDES,
    dpi: float = 0,
) -> bytes:
    """Return `export_figure` encoded in `file_format`. A `dpi` of 0 selects `page_setup.dpi`."""
    with open_canvas(export_figure, page_setup, label_overrides) as canvas:
        return encode_canvas(canvas, file_format, dpi or page_setup.dpi)


def encode_canvas(canvas: MplFigure, file_format: str, dpi: float) -> bytes:
    """Return `canvas` encoded in `file_format`. Call this inside the `open_canvas` context."""
    options_by_format: dict[str, dict[str, Any]] = {
        "png": {"pil_kwargs": {"compress_level": 3}},  # Faster than the default level.
        # Without a timestamp, the output is reproducible.
        "svg": {"metadata": {"Date": None}},
        "pdf": {"metadata": {"CreationDate": None}},
    }
    stream = io.BytesIO()
    canvas.savefig(stream, format=file_format, dpi=dpi, **options_by_format.get(file_format, {}))
    return stream.getvalue()


@contextmanager
def open_canvas(
    export_figure: ExportFigure,
    page_setup: PageSetup,
    label_overrides: LabelOverrides = NO_LABEL_OVERRIDES,
) -> Iterator[MplFigure]:
    """Yield `export_figure` as a matplotlib figure, with its `rcParams` set and the lock held."""
    page_setup = adjust_page_setup(export_figure, page_setup)
    _, _, font_size = page_setup.dimensions
    characters = frozenset("".join(_iter_figure_texts(export_figure, label_overrides)))
    rc_params: dict[Any, Any] = _RC_PARAMS | {
        "font.family": select_font_families(characters, page_setup.serif),
        "font.size": font_size,
    }
    with _RENDER_LOCK, matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # No installed font has the glyph.
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(rc_params)
        yield _compose_canvas(export_figure, page_setup, label_overrides)


def _iter_figure_texts(
    export_figure: ExportFigure, label_overrides: LabelOverrides
) -> Iterator[str]:
    """Yield the texts whose characters the fonts must cover."""
    yield export_figure.title
    yield export_figure.note
    yield from export_figure.axis_labels
    yield from (key.label for key in export_figure.legend)
    for heading, stack in export_figure.panels:
        yield heading
        for figure in stack:
            for axis in (figure.x_axis, figure.y_axis):
                yield from (tick_label for _, tick_label in axis.ticks or ())
    if export_figure.diagram:
        for element in export_figure.diagram.elements:
            if isinstance(element, TextElement):
                yield element.text
    yield from filter(None, astuple(label_overrides))


def _compose_canvas(
    export_figure: ExportFigure, page_setup: PageSetup, label_overrides: LabelOverrides
) -> MplFigure:
    """Return a matplotlib figure with, from top to bottom, the title, plots, legend and note."""
    width_mm, _, font_size = page_setup.dimensions
    width = width_mm * POINTS_PER_MM
    content_width = width - 2 * PAGE_MARGIN
    column_count, _ = compute_grid_shape(export_figure.panels, content_width, font_size)
    layers = (
        layer for _, stack in export_figure.panels for figure in stack for layer in figure.layers
    )
    min_scale = 0.42 if column_count == 1 else 0.36
    scale = min(font_size / 12, max(min_scale, width / column_count / 560))
    print_style = PrintStyle(iter_layer_colours(layers), page_setup.grey, scale)

    canvas = MplFigure((width / 72, 4), dpi=72, facecolor="white")
    FigureCanvasAgg(canvas)
    title = ""
    if page_setup.title:
        title = export_figure.title if label_overrides.title is None else label_overrides.title
    title_font_size = font_size + 1
    title = wrap_to_width(title, 1.15 * title_font_size, content_width)
    note = page_setup.select_note(export_figure)
    if page_setup.grey:
        note = note.replace("Colour is", "Shade is")
    note_font_size = max(8, font_size - 2)
    note = wrap_to_width(note, note_font_size, content_width)
    legend_keys = export_figure.legend if page_setup.legend else ()
    legends = add_legend(canvas, legend_keys, print_style, font_size, content_width)

    header_height = PAGE_MARGIN + _count_lines(title) * title_font_size * LINE_SPACING
    note_top = PAGE_MARGIN + _count_lines(note) * note_font_size * LINE_SPACING
    legend_heights = (legend.get_window_extent().height + 1.5 for legend in reversed(legends))
    *legend_bottoms, footer_height = accumulate(legend_heights, initial=note_top + 1)
    height = _compute_page_height(
        export_figure, page_setup, content_width, reserved_height=header_height + footer_height
    )
    canvas.set_size_inches(width / 72, height / 72)
    title_top = 1 - PAGE_MARGIN / height
    canvas.text(0.5, title_top, title, size=title_font_size, weight="bold", ha="center", va="top")
    canvas.text(
        PAGE_MARGIN / width,
        PAGE_MARGIN / height,
        note,
        size=note_font_size,
        color="#444444",
        va="bottom",
    )
    for legend, legend_bottom in zip(reversed(legends), legend_bottoms, strict=True):
        legend.set_bbox_to_anchor((0.5, legend_bottom / height))

    content_height = height - header_height - footer_height
    if diagram := export_figure.diagram:
        diagram_scale = min(
            content_width / diagram.width, (content_height - 2 * PAGE_MARGIN) / diagram.height
        )
        bottom_left = (width - diagram_scale * diagram.width) / 2, footer_height + PAGE_MARGIN
        draw_diagram(canvas, diagram, bottom_left, diagram_scale, page_setup.grey)
    else:
        rect = PAGE_MARGIN, footer_height, content_width, content_height
        draw_panels(canvas, export_figure.panels, label_overrides, print_style, rect, column_count)
    return canvas


def _compute_page_height(
    export_figure: ExportFigure, page_setup: PageSetup, content_width: float, reserved_height: float
) -> float:
    """Return the page height, of which the title, legend and note occupy `reserved_height`."""
    _, height_mm, font_size = page_setup.dimensions
    requested_height = height_mm * POINTS_PER_MM
    panels = export_figure.panels
    if diagram := export_figure.diagram:
        reserved_height += 2 * PAGE_MARGIN
        if not requested_height:
            return reserved_height + diagram.height * content_width / diagram.width
        min_diagram_height = diagram.height * MIN_DIAGRAM_FONT_SIZE / DIAGRAM_FONT_SIZE
        return max(requested_height, reserved_height + min_diagram_height)
    if not requested_height:
        _, first_stack = panels[0]
        min_grid_height = 0.0
        if first_stack[0].is_zoomable and not first_stack[0].has_equal_aspect:
            min_grid_height = reserved_height * MAP_HEIGHT_FRACTION / (1 - MAP_HEIGHT_FRACTION)
        preferred_height = compute_preferred_height(panels, content_width, font_size)
        return reserved_height + max(min_grid_height, preferred_height)
    if page_setup.size == "custom":
        return requested_height
    # A slide is made taller if its panels would not fit.
    _, row_count = compute_grid_shape(panels, content_width, font_size)
    return max(requested_height, reserved_height + font_size * (4 + 7 * row_count))


def _count_lines(text: str) -> int:
    return text.count("\n") + 1 if text else 0
