"""Loss, error and bound curves over the training steps."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.formatting import format_count, format_list
from moe_studio.experiment.run import Measurement
from moe_studio.figures.maps.grid import compute_padded_range
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.shared.headline import get_bayes_error_label
from moe_studio.figures.shared.series import (
    compute_error_series,
    compute_split_series,
    compute_timeline_series,
    describe_curve_scope,
    get_curve_step_numbers,
)
from moe_studio.figures.spec.description import (
    Axis,
    Block,
    Figure,
    Layer,
    LegendKey,
    Line,
    LineStyle,
    Marker,
    Points,
    Stroke,
)
from moe_studio.figures.spec.palette import BOUND_STROKES, SERIES_COLOURS, build_placeholder_key
from moe_studio.figures.spec.readouts import select_curves
from moe_studio.learning.bound import ORIGINAL_DIVISOR
from moe_studio.machines.framework.model import GATE_INDEX

CURVE_WIDTH = 1.6
MAX_CURVES = 17
MAX_LEGEND_KEYS = 6
SPLIT_LINE_STYLES: dict[str, LineStyle] = {"training": "solid", "holdout": "dashed"}
CURSOR_STROKE = Stroke("foreground", line_style="dotted")


def build_timeline_curve(scene: Scene, values: Array, stroke: Stroke, name: str) -> Line:
    return Line(get_curve_step_numbers(scene)[: len(values)], values, stroke, name)


def build_finite_points(x: Array, y: Array, marker: Marker, size: float) -> Points:
    """Return the points (`x`, `y`) at which `y` is finite."""
    return Points(x[np.isfinite(y)], y[np.isfinite(y)], [marker], size=size)


def build_timeline_figure(
    scene: Scene,
    title: str,
    y_label: str,
    lines: Sequence[Line],
    legend_keys: Sequence[LegendKey],
    caption: str = "",
) -> Figure:
    step_numbers = get_curve_step_numbers(scene)
    x_axis = build_integer_axis(scene.model.step_unit, step_numbers[0], step_numbers[-1])
    # The cursor is omitted at the last step, where it is uninformative and would confuse in print.
    cursor_x = (
        step_numbers[max(scene.step, 0)] if scene.step < len(scene.model.step_numbers) - 1 else None
    )
    if scene.view.has_log_step_axis:
        x_axis = _build_log_axis(x_axis.label, step_numbers)
        cursor_x = cursor_x and float(_to_log_position(cursor_x, step_numbers))
        lines = [replace(line, x=_to_log_position(line.x, step_numbers)) for line in lines]
    return build_curve_figure(title, x_axis, y_label, lines, cursor_x, legend_keys, caption)


def _to_log_position(step_numbers: Array | int, all_step_numbers: Array) -> Array:
    """Return log10 of `step_numbers`, which are shifted by 1 if `all_step_numbers` start at 0."""
    return np.asarray(np.log10(step_numbers + (all_step_numbers[0] == 0)))


def _build_log_axis(label: str, step_numbers: Array) -> Axis:
    tick_numbers = [0, *(digit * 10**power for power in range(7) for digit in (1, 3))]
    ticks = [
        (float(_to_log_position(number, step_numbers)), f"{number:,}")
        for number in tick_numbers
        if step_numbers[0] <= number <= step_numbers[-1]
    ]
    positions = _to_log_position(step_numbers, step_numbers)
    return Axis(
        f"{label} (log scale)",
        compute_padded_range(positions, 0.02),
        ticks,
        value_mapping=(positions.tolist(), step_numbers.tolist()),
    )


def build_integer_axis(label: str, first: int, last: int) -> Axis:
    """Return an axis from `first` to `last`, with ticks only at integers if it is short."""
    is_short = last - first < 12
    margin = max(0.01 * (last - first), 0.2 if is_short else 0.0)
    ticks = [(number, str(number)) for number in range(first, last + 1)] if is_short else None
    return Axis(label, (first - margin, last + 2 * margin), ticks)


def build_loss_tab(scene: Scene) -> list[Block]:
    losses_by_split = compute_split_series(
        scene, lambda trace: trace.losses, lambda model: model.loss_member_indices
    )
    lines = []
    keys = []
    for column, member_index in enumerate(scene.model.loss_member_indices):
        name = scene.get_member_name(member_index)
        colour = scene.get_member_colour(member_index)
        alpha = scene.get_member_alpha(member_index)
        width = 2 * CURVE_WIDTH if member_index == scene.view.highlighted_member else CURVE_WIDTH
        for split_name, losses in losses_by_split.items():
            stroke = Stroke(colour, width, SPLIT_LINE_STYLES[split_name], alpha)
            lines.append(
                build_timeline_curve(scene, losses[:, column], stroke, f"{name}, {split_name}")
            )
        keys.append(LegendKey(name, Stroke(colour, 2 * CURVE_WIDTH)))
    loss_note = _describe_loss(scene)
    output_name = scene.run.experiment.training.get_output_name(scene.train_rows)
    y_label = scene.model.get_loss_name(output_name)
    if len(keys) > MAX_LEGEND_KEYS:
        keys = [build_placeholder_key(scene.model.member_noun, 2 * CURVE_WIDTH)]
    keys += [
        LegendKey(split_name, Stroke("muted", CURVE_WIDTH, SPLIT_LINE_STYLES[split_name]))
        for split_name in losses_by_split
    ]
    max_lines = MAX_CURVES * len(losses_by_split)
    caption = f"{describe_curve_scope(scene)} {loss_note}".strip()
    figure = build_timeline_figure(scene, "Loss", y_label, lines[:max_lines], keys, caption)
    # A second figure maps the remaining curves to the same x axis, which may be logarithmic.
    overflow_figure = build_timeline_figure(scene, "", "", lines[max_lines:], legend_keys=())
    return [replace(figure, export_only_curves=select_curves(overflow_figure))]


def _describe_loss(scene: Scene) -> str:
    """Return the caption about the loss's unit, and about any omitted rows or members."""
    member_indices = list(scene.model.loss_member_indices)
    unseen_counts = scene.measurement.evaluation_trace.unseen_class_counts
    caption = ""
    if unseen_counts.any() and GATE_INDEX not in member_indices:
        rows_text = format_count(unseen_counts[0], "holdout row")
        caption = f"Left out of the loss: {rows_text} of an unseen class."
    elif unseen_counts.any():
        rows_text = format_count(unseen_counts.sum(), "holdout row")
        counts_text = format_list(
            f"{scene.get_member_name(index)}: {count}"
            for index, count in zip(member_indices, unseen_counts, strict=True)
            if count
        )
        caption = (
            f"Left out of the loss, but counted as errors: {rows_text} "
            f"of a class that the network never saw ({counts_text})."
        )
    if not scene.dataset.classes:
        caption = "The loss is that of the standardised target, so it has no unit."
    if unseen_counts.any() and len(scene.selected_folds) > 1:
        caption = f"In fold {scene.fold_index + 1}: {caption}"
    if len(member_indices) > MAX_CURVES:
        caption = f"The first {MAX_CURVES} of {len(member_indices)} are drawn. {caption}"
    return caption


def build_error_tab(
    scene: Scene,
    extra_curves: Mapping[str, tuple[Array, Stroke]] | None = None,
    title: str = "Error",
    caption: str = "",
) -> list[Block]:
    """Return the error curves, plus `extra_curves`, which maps names to (values, stroke)."""
    curves = {
        f"{split_name} error": (
            errors,
            Stroke("foreground", CURVE_WIDTH, SPLIT_LINE_STYLES[split_name]),
        )
        for split_name, errors in compute_error_series(scene, lambda trace: trace.error).items()
    } | dict(extra_curves or {})
    if scene.dataset.bayes_error is not None:
        bayes_errors = np.full(len(curves["training error"][0]), scene.dataset.bayes_error)
        curves[get_bayes_error_label(scene)] = (
            bayes_errors,
            Stroke(SERIES_COLOURS[2], CURVE_WIDTH, "dotted"),
        )
    lines = [
        build_timeline_curve(scene, scene.error_scale * values, stroke, name)
        for name, (values, stroke) in curves.items()
    ]
    keys = [LegendKey(name, stroke) for name, (_, stroke) in curves.items()]
    return [
        build_timeline_figure(
            scene,
            title,
            scene.error_label,
            lines,
            keys,
            f"{describe_curve_scope(scene, is_error=True)} {caption}".strip(),
        )
    ]


def build_error_and_bound_tab(scene: Scene) -> list[Block]:
    def compute_bound(divisor: float, measurement: Measurement) -> float:
        return measurement.bound.compute_total(divisor) if measurement.bound else np.nan

    divisors = {"original": ORIGINAL_DIVISOR, "corrected": scene.view.divisor}
    curves = {
        f"{name} bound": (
            compute_timeline_series(scene, partial(compute_bound, divisor)),
            BOUND_STROKES[name],
        )
        for name, divisor in divisors.items()
    }
    return build_error_tab(scene, curves, "Error and bound")


def build_curve_figure(
    title: str,
    x_axis: Axis,
    y_label: str,
    lines: Sequence[Line],
    cursor_x: float | None,
    legend_keys: Sequence[LegendKey],
    caption: str,
) -> Figure:
    values = np.concatenate([[0], *(line.y for line in lines)])
    values = values[np.isfinite(values)]
    y_range = 1.05 * float(values.min()), 1.05 * float(values.max()) or 1.0
    # Lines with fewer than four points also get markers, so that they are visible.
    layers: list[Layer] = [*lines]
    layers += [
        build_finite_points(line.x, line.y, Marker(line.stroke.colour), 6)
        for line in lines
        if len(line.x) < 4
    ]
    if cursor_x is not None:
        layers.append(Line(np.array([cursor_x, cursor_x]), np.array(y_range), CURSOR_STROKE))
    y_axis = Axis(y_label, (y_range[0] - 0.02 * y_range[1], y_range[1]))
    return Figure(title, x_axis, y_axis, layers, legend_keys, caption)
