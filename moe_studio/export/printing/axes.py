"""The ticks, labels and limits of matplotlib axes. Lengths are in points."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as MplFigure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import Bbox

from moe_studio.export.printing.fonts import wrap_to_width
from moe_studio.figures.spec.description import Axis
from moe_studio.figures.spec.formatting import estimate_tick_label_length, format_tick


def configure_axis(
    axes: Axes, axis_name: str, axis: Axis, label: str, length: float, font_size: float
) -> None:
    """Apply `axis` and `label` to the axis `axis_name`, "x" or "y", which is `length` long."""
    is_x_axis = axis_name == "x"
    mpl_axis = axes.xaxis if is_x_axis else axes.yaxis
    lower_limit, upper_limit = axis.limits
    if axis.ticks is None:
        if is_x_axis:
            label_length = estimate_tick_label_length(lower_limit, upper_limit)
            tick_spacing_em = max(4.2, 0.65 * label_length + 1)
        else:
            tick_spacing_em = 2.1
        interval_count = int(min(8, max(2, length / font_size / tick_spacing_em)))

        def format_tick_label(value: float, _position: int) -> str:
            return format_tick(value, upper_limit - lower_limit).replace("-", "−")

        mpl_axis.set_major_locator(MaxNLocator(interval_count, steps=[1, 2, 5, 10]))
        mpl_axis.set_major_formatter(FuncFormatter(format_tick_label))
    else:
        tick_labels = [wrap_to_width(text, font_size, 12 * font_size) for _, text in axis.ticks]
        mpl_axis.set_ticks([position for position, _ in axis.ticks], tick_labels)
        axes.spines["bottom" if is_x_axis else "left"].set_visible(bool(axis.ticks))
    set_limits = axes.set_xlim if is_x_axis else axes.set_ylim
    set_limits(lower_limit, upper_limit)
    mpl_axis.set_label_text(wrap_to_width(label, font_size, max(length, 4 * font_size)))
    mpl_axis.labelpad = 2


def remove_edge_ticks(axes: Axes) -> None:
    """Remove automatic x ticks near the limits, whose labels would touch the next panel's."""
    x_min, x_max = axes.get_xlim()
    ticks = axes.get_xticks()
    inner_ticks = ticks[np.abs((ticks - x_min) / (x_max - x_min) - 0.5) < 0.44]
    if len(inner_ticks) > 1 and isinstance(axes.xaxis.get_major_locator(), MaxNLocator):
        axes.set_xticks(inner_ticks)


def extend_limits_for_labels(axes: Axes) -> None:
    """Increase the upper x limit so that the value label of the longest bar is inside `axes`."""
    plot_box = axes.get_window_extent()
    x_min, x_max = axes.get_xlim()
    x_span = x_max - x_min
    for text_artist in axes.texts:
        text_box = text_artist.get_window_extent()
        if text_box.x1 > plot_box.x1 and plot_box.width > text_box.width + 8:
            text_offset = (text_box.x0 - plot_box.x0) / plot_box.width * x_span
            available_width = plot_box.width - text_box.width - 4
            x_max = max(x_max, x_min + text_offset * plot_box.width / available_width)
    axes.set_xlim(x_min, x_max)


def add_shared_axis_labels(canvas: MplFigure, x_label: str, y_label: str) -> None:
    """Draw `x_label` below all the plots of `canvas`, and `y_label` to their left."""
    plots_box = Bbox.union([axes.get_window_extent() for axes in canvas.axes])
    axis_boxes = (axis.get_tightbbox() for axes in canvas.axes for axis in (axes.xaxis, axes.yaxis))
    page_size = canvas.bbox.size
    left, bottom = (Bbox.union([plots_box, *filter(None, axis_boxes)]).p0 - 2) / page_size
    centre_x, centre_y = (plots_box.p0 + plots_box.p1) / 2 / page_size
    canvas.text(centre_x, bottom, x_label, ha="center", va="top")
    canvas.text(
        left, centre_y, y_label, ha="center", va="bottom", rotation=90, rotation_mode="anchor"
    )
