"""The layout of an exported figure's plots, as one panel or as a grid of panels (a), (b), (c).

A panel is a heading and a vertical stack of plots. Lengths are in points.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from math import ceil, inf
from string import ascii_lowercase

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as MplFigure

from moe_studio.common.arrays import Array
from moe_studio.common.errors import InputError
from moe_studio.export.printing.axes import (
    add_shared_axis_labels,
    configure_axis,
    extend_limits_for_labels,
    remove_edge_ticks,
)
from moe_studio.export.printing.fonts import wrap_to_width
from moe_studio.export.printing.layers import PrintStyle, draw_layers
from moe_studio.export.printing.page_setup import LabelOverrides
from moe_studio.figures.spec.description import Figure, Labels
from moe_studio.figures.spec.formatting import estimate_tick_label_length

#: The minimum width and height of a plot.
MIN_PLOT_SIZE = 28
#: The minimum width of a panel that has its own axes.
MIN_PANEL_WIDTH = 145
#: The minimum width of a panel with shared axes, in a grid of at most six panels.
MIN_SHARED_PANEL_WIDTH = 105
#: The minimum width of a panel with shared axes, in a grid of more than six panels.
MIN_COMPACT_PANEL_WIDTH = 85

type FigurePanels = Sequence[tuple[str, Sequence[Figure]]]


def _has_shared_axes(panels: FigurePanels) -> bool:
    """Return whether all `panels` have the same axis labels and limits."""
    axis_signatures = {
        tuple(
            (figure.x_axis.label, figure.x_axis.limits, figure.y_axis.label, figure.y_axis.limits)
            for figure in stack
        )
        for _, stack in panels
    }
    return len(axis_signatures) == 1


def compute_grid_shape(panels: FigurePanels, width: float, font_size: float) -> tuple[int, int]:
    """Return the column count and the row count of a grid of `panels` that fits in `width`."""
    panel_count = len(panels) or 1
    min_width = MIN_PANEL_WIDTH
    if _has_shared_axes(panels):
        min_width = MIN_SHARED_PANEL_WIDTH if panel_count <= 6 else MIN_COMPACT_PANEL_WIDTH
    max_columns = int(width / (min_width * font_size / 9))
    row_count = ceil(panel_count / max(1, min(panel_count, max_columns)))
    return ceil(panel_count / row_count), row_count


def compute_preferred_height(panels: FigurePanels, width: float, font_size: float) -> float:
    """Return the height of the grid of `panels` on a page whose height is not fixed."""
    column_count, row_count = compute_grid_shape(panels, width, font_size)
    _, stack = panels[0]
    main_figure = stack[0]
    y_axis = main_figure.y_axis
    if y_axis.ticks and not y_axis.label:
        return row_count * font_size * (5 + 2.8 * len(y_axis.ticks))

    has_shared_axes = _has_shared_axes(panels)
    y_axis_width_em = 5.5
    if main_figure.is_zoomable:
        y_axis_width_em = 3 + 0.64 * estimate_tick_label_length(*y_axis.limits)
    if not has_shared_axes:
        y_axis_width_em *= column_count
    column_spacing = font_size if column_count > 1 else 0
    plot_width = (width - font_size * y_axis_width_em) / column_count - column_spacing

    default_aspect_ratio = 1.3 if main_figure.is_zoomable or len(panels) > 1 else 2.3
    aspect_ratio = _compute_aspect_ratio(main_figure) or default_aspect_ratio
    label_count = max(
        (len(layer.labels) for layer in main_figure.layers if isinstance(layer, Labels)), default=0
    )
    plot_height = max(
        min(plot_width / aspect_ratio, 0.62 * width + 40),
        9 * font_size if len(panels) == 1 else 0,
        0.9 * font_size * label_count,
    )
    headings = _format_panel_headings(panels, font_size, plot_width + 0.7 * font_size)
    top_padding = _compute_top_padding(headings, font_size)
    panel_height = plot_height + (0.33 * plot_height + font_size) * (len(stack) - 1) + top_padding
    x_axis_count = 1 if has_shared_axes else row_count
    return row_count * panel_height + 3.2 * font_size * x_axis_count


def _format_panel_headings(panels: FigurePanels, font_size: float, max_width: float) -> list[str]:
    """Return the wrapped headings, prefixed with (a), (b), ... if there are several `panels`."""
    headings = []
    for panel_index, (heading, _) in enumerate(panels):
        prefix = f"({ascii_lowercase[panel_index]}) " if len(panels) > 1 else ""
        headings.append(wrap_to_width(prefix + heading, font_size, max_width))
    return headings


def _compute_top_padding(headings: Sequence[str], font_size: float) -> float:
    """Return the height above a plot for its heading or, without one, for the top tick label."""
    line_count = max(len(heading.splitlines()) for heading in headings)
    return font_size * (0.8 + 1.3 * line_count if line_count else 0.3)


def _compute_aspect_ratio(figure: Figure) -> float | None:
    """Return the ratio of width to height, or `None` unless both axes must have the same scale."""
    if not figure.has_equal_aspect:
        return None
    return float(np.ptp(figure.x_axis.limits) / np.ptp(figure.y_axis.limits))


def _resolve_label(default_label: str, override: str | None) -> str:
    return default_label if override is None else override


def draw_panels(
    canvas: MplFigure,
    panels: FigurePanels,
    label_overrides: LabelOverrides,
    print_style: PrintStyle,
    rect: Sequence[float],
    column_count: int,
) -> None:
    """Draw `panels` as a grid that fills `rect`, which is (left, bottom, width, height).

    Panels with shared axes have tick labels only on the left and bottom edges of the grid, and one
    label for each axis.
    """
    left, bottom, width, height = rect
    font_size = matplotlib.rcParams["font.size"]
    row_count = ceil(len(panels) / column_count)
    has_shared_axes = _has_shared_axes(panels)
    _, first_stack = panels[0]

    shared_x_label = ""
    shared_y_label = ""
    if has_shared_axes and len(panels) > 1:
        x_label = _resolve_label(first_stack[-1].x_axis.label, label_overrides.x_label)
        shared_x_label = wrap_to_width(x_label, font_size, width)
        label_overrides = replace(label_overrides, x_label="")
        if len(first_stack) == 1:
            y_label = _resolve_label(first_stack[0].y_axis.label, label_overrides.y_label)
            shared_y_label = wrap_to_width(y_label, font_size, height - 4 * font_size)
            label_overrides = replace(label_overrides, y_label="")
        x_label_height = 1.3 * font_size * len(shared_x_label.splitlines())
        y_label_width = 1.3 * font_size * len(shared_y_label.splitlines())
        left += y_label_width
        width -= y_label_width
        bottom += x_label_height
        height -= x_label_height

    axes_stacks = [
        _draw_figure_stack(
            canvas,
            stack,
            label_overrides,
            print_style,
            cell_width=width / column_count,
            cell_height=height / row_count,
            has_x_labels=not has_shared_axes or panel_index + column_count >= len(panels),
            has_y_labels=not has_shared_axes or panel_index % column_count == 0,
        )
        for panel_index, (_, stack) in enumerate(panels)
    ]
    all_axes = list(chain.from_iterable(axes_stacks))

    right_padding = font_size * 0.8
    if column_count == 1:  # The last tick label of the x axis may extend beyond the plot.
        tight_box = all_axes[-1].get_tightbbox()
        overhang = inf
        if tight_box and first_stack[0].is_zoomable:
            overhang = tight_box.x1 - all_axes[-1].bbox.x1
        right_padding = min(1.5 * font_size, overhang + 1)
    elif has_shared_axes:
        for axes in all_axes:
            remove_edge_ticks(axes)
    left_padding, bottom_padding = _measure_axis_paddings(all_axes)
    if has_shared_axes:  # The grid is padded once, instead of each cell.
        right_margin = 0.7 * font_size if column_count > 1 else 0
        left += left_padding
        width = width - left_padding - right_margin
        bottom += bottom_padding
        height -= bottom_padding
        left_padding = 0
        bottom_padding = 0

    cell_width = width / column_count
    cell_height = height / row_count
    headings = _format_panel_headings(panels, font_size, cell_width - left_padding - 2)
    top_padding = _compute_top_padding(headings, font_size)
    for panel_index, ((_, stack), stacked_axes) in enumerate(zip(panels, axes_stacks, strict=True)):
        stacked_axes[0].set_title(headings[panel_index], size=font_size, pad=3, loc="left")
        row_index, column_index = divmod(panel_index, column_count)
        plot_rect = (
            left + column_index * cell_width + left_padding,
            bottom + (row_count - 1 - row_index) * cell_height + bottom_padding,
            cell_width - left_padding - right_padding,
            cell_height - bottom_padding - top_padding,
        )
        _arrange_axes(canvas, stacked_axes, plot_rect, _compute_aspect_ratio(stack[0]))
    if shared_x_label or shared_y_label:
        add_shared_axis_labels(canvas, shared_x_label, shared_y_label)


def _measure_axis_paddings(all_axes: Sequence[Axes]) -> tuple[float, float]:
    """Return the left and bottom paddings that fit the axis and tick labels of `all_axes`."""
    left_padding = 0.0
    bottom_padding = 0.0
    for axes in all_axes:
        plot_box = axes.get_window_extent()
        if y_axis_box := axes.yaxis.get_tightbbox():
            left_padding = max(left_padding, plot_box.x0 - y_axis_box.x0 + 3)
        if x_axis_box := axes.xaxis.get_tightbbox():
            bottom_padding = max(bottom_padding, plot_box.y0 - x_axis_box.y0 + 3)
    return left_padding, bottom_padding


def _draw_figure_stack(
    canvas: MplFigure,
    stack: Sequence[Figure],
    label_overrides: LabelOverrides,
    print_style: PrintStyle,
    *,
    cell_width: float,
    cell_height: float,
    has_x_labels: bool,
    has_y_labels: bool,
) -> list[Axes]:
    """Draw each figure of `stack` on new axes, which `_arrange_axes` must then position.

    `has_x_labels` and `has_y_labels` select whether an axis has its label and its tick labels.
    """
    font_size = matplotlib.rcParams["font.size"]
    height_fractions = _compute_height_fractions(len(stack))
    stacked_axes = []
    for index, (figure, height_fraction) in enumerate(zip(stack, height_fractions, strict=True)):
        axes = canvas.add_axes((0.2, 0.2, 0.6, 0.6))
        draw_layers(axes, figure.layers, print_style)

        y_override = label_overrides.y_label if index == 0 else None
        y_label = _resolve_label(figure.y_axis.label, y_override) if has_y_labels else ""
        y_length = (cell_height - 4 * font_size) * height_fraction
        configure_axis(axes, "y", figure.y_axis, y_label, y_length, font_size)

        y_axis_box = None
        if has_x_labels and has_y_labels and cell_width > MIN_PANEL_WIDTH * font_size / 7:
            y_axis_box = axes.yaxis.get_tightbbox()
        y_axis_width = y_axis_box.width if y_axis_box else font_size
        shows_x_labels = has_x_labels and index == len(stack) - 1
        x_label = (
            _resolve_label(figure.x_axis.label, label_overrides.x_label) if shows_x_labels else ""
        )
        x_length = cell_width - y_axis_width - 2.5 * font_size
        configure_axis(axes, "x", figure.x_axis, x_label, x_length, font_size)

        axes.tick_params(labelbottom=shows_x_labels, labelleft=has_y_labels)
        stacked_axes.append(axes)
    return stacked_axes


def _compute_height_fractions(plot_count: int) -> Array:
    """Return each plot's fraction of the height of a stack. The first is three times as tall."""
    relative_heights = np.array([3.0] + [1.0] * (plot_count - 1))
    return np.asarray(relative_heights / (plot_count + 2))


def _arrange_axes(
    canvas: MplFigure,
    stacked_axes: Sequence[Axes],
    rect: Sequence[float],
    aspect_ratio: float | None,
) -> None:
    """Position `stacked_axes` from top to bottom in `rect`, centred if `aspect_ratio` is fixed."""
    left, bottom, width, height = rect
    font_size = matplotlib.rcParams["font.size"]
    page_extents = np.tile(canvas.get_size_inches() * 72, 2)
    height_fractions = _compute_height_fractions(len(stacked_axes))
    height -= font_size * (len(stacked_axes) - 1)
    if aspect_ratio:
        fitted_width = min(width, aspect_ratio * height)
        fitted_height = min(height, width / aspect_ratio)
        left += (width - fitted_width) / 2
        bottom += (height - fitted_height) / 2
        width = fitted_width
        height = fitted_height
    if min(width, height * height_fractions[-1] * len(height_fractions)) < MIN_PLOT_SIZE:
        raise InputError(
            "The page is too small for the plot and its text. Choose a larger size or fewer "
            "panels, or turn off “Note below”."
        )
    for axes, fraction in zip(reversed(stacked_axes), reversed(height_fractions), strict=True):
        axes.set_position(tuple(np.array([left, bottom, width, height * fraction]) / page_extents))
        bottom += height * fraction + font_size
        extend_limits_for_labels(axes)
    canvas.align_ylabels(stacked_axes)
