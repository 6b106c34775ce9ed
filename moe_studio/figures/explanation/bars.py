"""The horizontal bar chart with one bar for each input."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from moe_studio.figures.spec.description import (
    Axis,
    Box,
    Boxes,
    Colour,
    Figure,
    Label,
    Labels,
    Layer,
    Line,
    Link,
    Stroke,
)

BAR_HALF_HEIGHT = 0.35


@dataclass(frozen=True)
class InputBar:
    """One bar, which extends from 0 to `value`."""

    name: str
    value: float
    value_text: str
    colour: Colour
    #: The half-width of the error bar.
    spread: float = 0.0
    tooltip: str = ""
    link: Link | None = None


def build_input_bar_chart(
    title: str, x_label: str, bars: Sequence[InputBar], caption: str
) -> Figure:
    """Return a chart of `bars` from top to bottom. A bar's link covers the width of the plot."""
    low = min(0.0, *(bar.value - bar.spread for bar in bars))
    high = max(0.0, *(bar.value + bar.spread for bar in bars))
    width = (high - low) or 1.0
    # Long names narrow the plot, so that the value labels need a larger fraction of it.
    label_margin = 0.6 if max(len(bar.name) for bar in bars) > 16 else 0.35
    x_limits = (low - 0.03 * width if low else 0.0, high + label_margin * width)
    has_error_bars = any(bar.spread for bar in bars)
    boxes = []
    labels = []
    error_bars: list[Layer] = []
    for rank, bar in enumerate(bars):
        y_range = (-rank - BAR_HALF_HEIGHT, -rank + BAR_HALF_HEIGHT)
        if bar.link:
            boxes.append(Box(x_limits, y_range, "muted", 0.06, tooltip=bar.tooltip, link=bar.link))
        x_range = (min(bar.value, 0.0), max(bar.value, 0.0))
        alpha = 0.5 if has_error_bars else 1.0
        boxes.append(Box(x_range, y_range, bar.colour, alpha, tooltip=bar.tooltip))
        labels.append(Label(max(bar.value + bar.spread, 0.0), -rank, bar.value_text, "left"))
        if bar.spread:
            ends = np.array([bar.value - bar.spread, bar.value + bar.spread])
            error_bars.append(Line(ends, np.full(2, -rank), Stroke("foreground", 1.5)))
    ticks = [(-rank, bar.name) for rank, bar in enumerate(bars)]
    return Figure(
        title=title,
        x_axis=Axis(x_label, x_limits),
        y_axis=Axis("", (0.5 - len(bars), 0.5), ticks),
        layers=[Boxes(boxes), *error_bars, Labels(labels)],
        caption=caption,
    )
