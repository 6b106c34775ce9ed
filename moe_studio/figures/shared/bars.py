"""Horizontal bar charts of errors."""

from collections.abc import Sequence

from moe_studio.experiment.run import average_fold_errors
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.shared.headline import estimate_error, get_bayes_error_label
from moe_studio.figures.spec.description import (
    Axis,
    Block,
    Box,
    Boxes,
    Colour,
    Figure,
    Label,
    Labels,
    Text,
)
from moe_studio.figures.spec.formatting import format_error
from moe_studio.figures.spec.palette import SERIES_COLOURS


def build_error_bar_chart(
    scene: Scene,
    title: str,
    named_errors: Sequence[tuple[str, float, Colour]],
    is_holdout_error: bool = True,
) -> Figure:
    """Return a chart with one bar for each (name, error, colour), from top to bottom."""
    scale = scene.error_scale
    boxes, labels, ticks = [], [], []
    for index, (name, error, colour) in enumerate(named_errors):
        boxes.append(Box((0, scale * error), (-index - 0.3, -index + 0.3), colour))
        labels.append(Label(scale * error, -index, format_error(scene.dataset, error), "left"))
        ticks.append((-index, name))
    x_max = 1.3 * scale * max(error for _, error, _ in named_errors) or 1.0
    split_label = (
        f"{scene.run.split_name.capitalize()} {'error (%)' if scene.dataset.classes else 'RMSE'}"
    )
    x_axis = Axis(split_label if is_holdout_error else scene.error_label, (0, x_max))
    y_axis = Axis("", (0.5 - len(named_errors), 0.5), ticks)
    return Figure(title, x_axis, y_axis, [Boxes(boxes), Labels(labels)])


GENERALISATION_GAP_TEXT = (
    "An over-fitted model does much better on the training rows than on the holdout rows. If "
    "both errors are high, it under-fits: it is too small, or has not trained for long enough."
)


def build_generalisation_gap_tab(scene: Scene) -> list[Block]:
    train_errors = [measurement.train_trace.error for measurement in scene.fold_measurements]
    train_error = float(
        average_fold_errors(scene.selected_folds, train_errors, on_training_rows=True)
    )
    named_errors = [
        ("Training", train_error, "muted"),
        ("Holdout", estimate_error(scene).error, "foreground"),
    ]
    if scene.dataset.bayes_error is not None:
        named_errors.append(
            (get_bayes_error_label(scene), scene.dataset.bayes_error, SERIES_COLOURS[2])
        )
    figure = build_error_bar_chart(
        scene, "Generalisation gap", named_errors, is_holdout_error=False
    )
    return [figure, Text(GENERALISATION_GAP_TEXT, "muted")]
