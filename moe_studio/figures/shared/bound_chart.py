"""The bar chart of a bound: one labelled bar per term, then the totals and the measured error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from moe_studio.figures.shared.headline import ErrorEstimate
from moe_studio.figures.spec.description import (
    Axis,
    Box,
    Boxes,
    Colour,
    Figure,
    Label,
    Labels,
    Layer,
    LegendKey,
    Line,
    Marker,
    Points,
    Stroke,
)
from moe_studio.figures.spec.formatting import NBSP, format_percent, format_percentage_points
from moe_studio.figures.spec.palette import make_swatch

PENALTY_ALPHA = 0.4
BAR_HALF_HEIGHT = 0.34
THIN_BAR_HALF_HEIGHT = 0.12
#: A bound is off the scale if it exceeds this multiple of the itemised bound and of the error.
MAX_LENGTH_RATIO = 1.5
#: Any bound above this error rate is off the scale.
MAX_PLOTTED_BOUND = 1.3
#: The width of one character of a label, as a fraction of the longest bar.
CHARACTER_WIDTH_FRACTION = 0.045
VACUOUS_LIMIT_STROKE = Stroke("muted", line_style="dashed")
ERROR_STROKE = Stroke("foreground", line_style="dotted")
INTERVAL_STROKE = Stroke("foreground", 2)
OFF_SCALE_MARKER = Marker("foreground", "right")


@dataclass(frozen=True)
class TermBar:
    """One network's term of the itemised bound. Its two components are error rates."""

    name: str
    member_index: int
    colour: Colour
    alpha: float
    train_error: float
    penalty: float


@dataclass(frozen=True)
class TotalBar:
    """A bound as an error rate, or NaN with the `missing_reason` to display instead."""

    name: str
    colour: Colour
    value: float
    missing_reason: str = ""


def build_bound_chart(
    title: str,
    terms: Sequence[TermBar],
    totals: Sequence[TotalBar],
    estimate: ErrorEstimate | None,
    caption: str,
) -> Figure:
    """Return the chart in which `terms` accumulate to `totals[0]`.

    The measured error is directly below that total, and the other `totals` follow as thin bars.
    """
    max_length = _compute_max_bar_length(totals, estimate)
    names = [term.name for term in terms] + [total.name for total in totals]
    total_ys = [-index for index in range(len(terms), len(names))]
    if estimate:
        names.insert(len(terms) + 1, "Measured error")
        total_ys[1:] = [y - 1 for y in total_ys[1:]]
    boxes, labels = _build_term_bars(terms, is_cumulative=100 * totals[0].value <= max_length)
    total_boxes, total_labels = _build_total_bars(totals, total_ys)
    clipped_boxes = [
        replace(box, x_range=(box.x_range[0], min(box.x_range[1], max_length)))
        for box in (*boxes, *total_boxes)
        if box.x_range[0] <= max_length
    ]
    layers: list[Layer] = [Boxes(clipped_boxes)]
    keys = [
        LegendKey("solid: training error", make_swatch("muted")),
        LegendKey("pale: penalty", make_swatch("muted", PENALTY_ALPHA)),
    ]
    if estimate:
        y = total_ys[0] - 1
        error = 100 * estimate.error
        interval = 100 * np.array([estimate.low, estimate.high])
        layers += [
            Line(np.full(2, error), np.array([0.5 - len(names), y + 1.5]), ERROR_STROKE),
            Line(interval, np.full(2, y), INTERVAL_STROKE),
            Points(np.array([error]), np.array([y]), [Marker("foreground")], size=9),
        ]
        total_labels = _shift_labels_past_line(total_labels, error, max_length)
        labels.append(Label(interval[1], y, format_percentage_points(estimate.error), "left"))
        interval_name = f"95{NBSP}% interval" if estimate.is_interval else "± 1 SD"
        keys.append(LegendKey(interval_name, INTERVAL_STROKE))
    labels += total_labels

    off_scale_ys = [label.y for label in labels if label.x > max_length * (1 + 1e-6)]
    if off_scale_ys:
        marker_xs = np.full(len(off_scale_ys), 1.02 * max_length)
        layers.append(Points(marker_xs, np.array(off_scale_ys), [OFF_SCALE_MARKER], size=10))
        keys.append(LegendKey("off the scale", OFF_SCALE_MARKER))
        labels = [
            replace(label, x=1.05 * max_length) if label.y in off_scale_ys else label
            for label in labels
        ]
    y_limits = 0.5 - len(names), 0.5
    if max_length >= 100:
        layers.append(Line(np.full(2, 100), np.array(y_limits), VACUOUS_LIMIT_STROKE))
        keys.append(LegendKey(f"100{NBSP}%", VACUOUS_LIMIT_STROKE))
        labels = _shift_labels_past_line(labels, 100, max_length)
    character_width = CHARACTER_WIDTH_FRACTION * max_length
    x_max = max(label.x + character_width * (len(label.text) + 1) for label in labels)
    x_axis = Axis("Error (%)", (0, x_max))
    y_axis = Axis("", y_limits, [(-index, name) for index, name in enumerate(names)])
    return Figure(title, x_axis, y_axis, [*layers, Labels(labels)], keys, caption, caveat=caption)


def _compute_max_bar_length(totals: Sequence[TotalBar], estimate: ErrorEstimate | None) -> float:
    """Return the percentage at which bars are clipped, so that no bound compresses the others."""
    error_limit = estimate.high if estimate else 0.0
    reference = max(totals[0].value, error_limit)
    if reference > MAX_PLOTTED_BOUND:
        return 100 * MAX_PLOTTED_BOUND
    limit = min(MAX_LENGTH_RATIO * reference, MAX_PLOTTED_BOUND)
    lengths = [total.value for total in totals if total.value <= limit]
    longest = max([reference, *lengths])
    has_off_scale_bound = any(total.value > limit for total in totals)
    # A clipped bar must remain visibly longer than any complete one.
    return 100 * longest * (1.12 if has_off_scale_bound else 1) or 1.0


def _build_term_bars(
    terms: Sequence[TermBar], is_cumulative: bool
) -> tuple[list[Box], list[Label]]:
    """Return two boxes and a label per term. If `is_cumulative`, each starts at the last's end."""
    boxes = []
    labels = []
    end = 0.0
    for index, term in enumerate(terms):
        if not is_cumulative:
            end = 0.0
        for name, value, alpha in (
            ("training error", term.train_error, 1),
            ("penalty", term.penalty, PENALTY_ALPHA),
        ):
            box = Box(
                x_range=(end, end + 100 * value),
                y_range=(-index - BAR_HALF_HEIGHT, -index + BAR_HALF_HEIGHT),
                colour=term.colour,
                alpha=alpha * term.alpha,
                member_index=term.member_index,
                tooltip=f"{term.name}, {name}: {format_percent(value)}",
            )
            boxes.append(box)
            end += 100 * value
        text = format_percentage_points(term.train_error + term.penalty)
        labels.append(Label(end, -index, text, "left"))
    return boxes, labels


def _build_total_bars(
    totals: Sequence[TotalBar], y_positions: Sequence[int]
) -> tuple[list[Box], list[Label]]:
    boxes = []
    labels = []
    for index, (total, y) in enumerate(zip(totals, y_positions, strict=True)):
        if np.isnan(total.value):
            labels.append(Label(0, y, total.missing_reason, "left", "muted"))
            continue
        half_height = THIN_BAR_HALF_HEIGHT if index else BAR_HALF_HEIGHT
        box = Box(
            x_range=(0, 100 * total.value),
            y_range=(y - half_height, y + half_height),
            colour=total.colour,
            tooltip=f"{total.name}: {format_percent(total.value)}",
        )
        boxes.append(box)
        labels.append(Label(100 * total.value, y, format_percentage_points(total.value), "left"))
    return boxes, labels


def _shift_labels_past_line(
    labels: Sequence[Label], line_x: float, max_length: float
) -> list[Label]:
    """Return `labels`, with those that a vertical line at `line_x` would cross moved past it."""
    return [
        replace(label, x=line_x)
        if 0 < line_x - label.x < CHARACTER_WIDTH_FRACTION * max_length * len(label.text)
        else label
        for label in labels
    ]
