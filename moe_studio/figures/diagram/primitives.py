"""The basic elements of diagrams: wires, operator nodes, bars and inset maps."""

from collections.abc import Sequence

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.figures.diagram.text_metrics import estimate_text_width
from moe_studio.figures.maps.grid import get_plotted_rows
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.arithmetic import format_fixed
from moe_studio.figures.spec.description import (
    Box,
    Colour,
    DiagramElement,
    DiagramNode,
    Inset,
    Layer,
    Line,
    Link,
    Stroke,
    TextElement,
)
from moe_studio.figures.spec.wrapping import BOLD_WIDTH_FACTOR, wrap_text

type Position = tuple[float, float]
#: At the full width of a printed page, this width gives a font size of just over 8 points.
DIAGRAM_WIDTH = 860
LINE_HEIGHT = 17
#: The width of a number such as 0.64.
NUMBER_WIDTH = 38
#: The line height within a bar with a wrapped name, and the bar's height beyond its lines.
WRAPPED_LINE_HEIGHT = 16.5
WRAPPED_BAR_PADDING = 5
#: Smaller values are displayed as 0.00, so their bars have zero length.
MIN_BAR_VALUE = 0.005
#: The maximum width-to-height ratio of an inset whose axes are scaled independently.
MAX_INSET_ASPECT_RATIO = 1.7
_INTERPOLATION_FRACTIONS = np.linspace(0, 1, 20)


def build_wire(start: Position, end: Position, stroke: Stroke) -> Line:
    """Return a smoothstep curve from `start` to `end` that is horizontal at both ends."""
    smoothstep = _INTERPOLATION_FRACTIONS**2 * (3 - 2 * _INTERPOLATION_FRACTIONS)
    x = start[0] + (end[0] - start[0]) * _INTERPOLATION_FRACTIONS
    y = start[1] + (end[1] - start[1]) * smoothstep
    return Line(x, y, stroke)


def build_polyline(stroke: Stroke, *vertices: Position) -> Line:
    x, y = np.array(vertices, float).T
    return Line(x, y, stroke)


def build_operator_node(
    centre: Position,
    radius: float,
    symbol: str,
    colour: Colour,
    tooltip: str = "",
    link: Link | None = None,
) -> list[DiagramElement]:
    """Return a circle that contains `symbol`."""
    x, y = centre
    circle = DiagramNode(
        x_range=(x - radius, x + radius),
        y_range=(y - radius, y + radius),
        outline=Stroke(colour, 1.6),
        corner_radius=radius,
        tooltip=tooltip,
        link=link,
    )
    return [circle, TextElement(x, y, symbol, "centre")]


def build_labelled_bars(
    top_left: Position,
    width: float,
    named_values: Sequence[tuple[str, float, Colour]],
    bold_name: str = "",
) -> list[DiagramElement]:
    """Return one line per item of `named_values`, with its name, a bar and its value.

    A full-length bar represents 1, or the largest value if that exceeds 1.
    """
    left, top = top_left
    values = [value for _, value, _ in named_values]
    value_width = NUMBER_WIDTH
    if any(value < 0 or value >= 10 for value in values):
        value_width += 12
    text_width = max(estimate_text_width(name) for name, _, _ in named_values)
    name_width = 4 + text_width * (BOLD_WIDTH_FACTOR if bold_name else 1)

    if name_width > 0.6 * (width - value_width):
        # Long names use the full width, and translucent bars are drawn behind them.
        name_width = width - value_width
        bar_left = left
        half_height = 7.5
        alpha = 0.4
    else:
        bar_left = left + name_width + 2
        half_height = 5.0
        alpha = 1.0
    unit_length = (left + width - value_width - 2 - bar_left) / max(1, *values)

    elements: list[DiagramElement] = []
    for index, (name, value, colour) in enumerate(named_values):
        y = top + (index + 0.5) * LINE_HEIGHT
        bar_right = bar_left + _compute_bar_length(value, unit_length)
        elements += [
            Box((bar_left, bar_right), (y - half_height, y + half_height), colour, alpha),
            TextElement(left, y, name, is_bold=name == bold_name, max_width=name_width),
            TextElement(left + width, y, format_fixed(value, 2), "right"),
        ]
    return elements


def build_wrapped_bars(
    top_left: Position,
    width: float,
    named_values: Sequence[tuple[str, float, Colour]],
    bold_name: str,
) -> list[DiagramElement]:
    """Return bars like those of `build_labelled_bars`, each as tall as its wrapped name."""
    left, top = top_left
    bar_left = left - 3
    unit_length = (width + 6) / max(1, *(value for _, value, _ in named_values))
    elements: list[DiagramElement] = []
    for name, value, colour in named_values:
        is_bold = name == bold_name
        lines = _wrap_bar_name(name, value, width, is_bold)
        bottom = top + WRAPPED_BAR_PADDING + WRAPPED_LINE_HEIGHT * len(lines)
        y_range = (top + 1.5, bottom - 1.5)
        bar_right = bar_left + _compute_bar_length(value, unit_length)
        elements += [
            Box((bar_left, left + width + 3), y_range, "muted", alpha=0.1),
            Box((bar_left, bar_right), y_range, colour, alpha=0.4),
        ]
        for index, line in enumerate(lines):
            y = top + 10.5 + WRAPPED_LINE_HEIGHT * index
            is_last = index == len(lines) - 1
            max_width = _compute_last_line_width(value, width) if is_last else width + 5
            elements.append(TextElement(left, y, line, is_bold=is_bold, max_width=max_width))
        elements.append(TextElement(left + width, y, format_fixed(value, 2), "right"))
        top = bottom
    return elements


def compute_wrapped_bars_height(
    width: float, named_values: Sequence[tuple[str, float, Colour]], bold_name: str
) -> float:
    """Return the total height of the bars that `build_wrapped_bars` returns."""
    line_count = sum(
        len(_wrap_bar_name(name, value, width, name == bold_name))
        for name, value, _ in named_values
    )
    return WRAPPED_BAR_PADDING * len(named_values) + WRAPPED_LINE_HEIGHT * line_count


def _wrap_bar_name(name: str, value: float, width: float, is_bold: bool) -> list[str]:
    """Return at least two lines of `name`. The last, which may be empty, fits beside `value`."""
    width_factor = BOLD_WIDTH_FACTOR if is_bold else 1
    lines = wrap_text(name, width / width_factor, estimate_text_width)
    last_line_width = estimate_text_width(lines[-1]) * width_factor
    if len(lines) == 1 or last_line_width > _compute_last_line_width(value, width):
        lines.append("")
    return lines


def _compute_last_line_width(value: float, width: float) -> float:
    """Return the part of a bar's `width` that is available for text beside `value`."""
    return width - estimate_text_width(format_fixed(value, 2)) - 4


def _compute_bar_length(value: float, unit_length: float) -> float:
    return unit_length * value if value >= MIN_BAR_VALUE else 0.0


def build_probe_inset(
    scene: Scene, top_left: Position, size: Position, layers: Sequence[Layer], probe_position: Array
) -> list[DiagramElement]:
    """Return an inset map of `layers`, with a ring at `probe_position` (in map coordinates).

    A probe outside the view limits is clamped to the edge, and its ring is dotted.
    """
    plotted_rows = get_plotted_rows(scene)
    view_limits = plotted_rows.view_limits
    view_size = np.ptp(view_limits, axis=1)
    left, top = top_left
    width, height = size
    if plotted_rows.has_equal_aspect or width > MAX_INSET_ASPECT_RATIO * height:
        # Shrink and centre the inset so that the map is not distorted.
        aspect_ratio = MAX_INSET_ASPECT_RATIO
        if plotted_rows.has_equal_aspect:
            aspect_ratio = float(view_size[0] / view_size[1])
        fitted_width = min(width, aspect_ratio * height)
        fitted_height = min(height, width / aspect_ratio)
        left += (width - fitted_width) / 2
        top += (height - fitted_height) / 2
        width, height = fitted_width, fitted_height

    fractions = (probe_position - np.array(view_limits)[:, 0]) / view_size
    x_fraction, y_fraction = fractions.clip(0, 1)
    is_inside = (fractions == (x_fraction, y_fraction)).all()
    x = left + x_fraction * width
    y = top + max((1 - y_fraction) * height, 4)  # The ring must not overlap the title above.
    angles = np.linspace(0, 2 * np.pi, 17)
    ring_x = x + 5.5 * np.cos(angles)
    ring_y = y + 5.5 * np.sin(angles)
    return [
        Inset((left, left + width), (top, top + height), view_limits, layers),
        Line(ring_x, ring_y, Stroke("background", 4)),
        Line(ring_x, ring_y, Stroke("foreground", 2, "solid" if is_inside else "dotted")),
    ]
