"""The Partial dependence tab: the mean prediction as a function of one input."""

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.tasks import Task
from moe_studio.explanation.dependence import PartialDependence, compute_partial_dependence
from moe_studio.figures.explanation.importance import (
    IMPORTANCE,
    UNTRAINED_MESSAGE,
    create_importance_task,
    describe_unavailability,
    get_selected_steps,
)
from moe_studio.figures.scene.fold_cache import CachedFoldResult
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.description import (
    Axis,
    Block,
    Figure,
    Layer,
    LegendKey,
    Line,
    Marker,
    Points,
    Range,
    Stroke,
    Text,
)
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.figures.spec.palette import SERIES_COLOURS, get_class_colour

MAX_PLOTTED_CLASSES = 6


def _find_selected_column(scene: Scene) -> int | None:
    """Return the view's input, or else the most important one, which is `None` while pending."""
    column_names = [column.name for column in scene.dataset.columns]
    if scene.view.dependence_input in column_names:
        return column_names.index(scene.view.dependence_input)
    if describe_unavailability(scene):
        return 0
    importance = IMPORTANCE.get_result(scene)
    return importance.ranked_columns[0] if importance else None


def _compute_selected_dependence(scene: Scene) -> Task[PartialDependence]:
    column_index = _find_selected_column(scene)
    assert column_index is not None
    return compute_partial_dependence(scene.selected_folds, column_index, scene.fold_step)


_DEPENDENCE = CachedFoldResult(
    _compute_selected_dependence,
    lambda scene: (get_selected_steps(scene), _find_selected_column(scene)),
)


def _is_column_empty(scene: Scene, column_index: int) -> bool:
    return bool(np.isnan(scene.dataset.x[:, column_index]).all())


def create_dependence_task(scene: Scene) -> Task[None] | None:
    def rank_inputs_first() -> Task[None]:
        yield from create_importance_task(scene) or ()
        yield from create_dependence_task(scene) or ()

    if scene.is_before_training:
        return None
    column_index = _find_selected_column(scene)
    if column_index is None:
        return rank_inputs_first()
    return None if _is_column_empty(scene, column_index) else _DEPENDENCE.create_pending_task(scene)


def build_dependence_tab(scene: Scene) -> list[Block]:
    if scene.is_before_training:
        return [Text(UNTRAINED_MESSAGE, "muted")]
    column_index = _find_selected_column(scene)
    if column_index is not None and _is_column_empty(scene, column_index):
        return [Text(f"'{scene.dataset.columns[column_index].name}' has no values.", "muted")]
    dependence = _DEPENDENCE.get_result(scene)
    if column_index is None or dependence is None:
        return [Text("Computing the partial dependence…", "muted")]
    return [_build_dependence_figure(scene, column_index, dependence)]


def _build_dependence_figure(
    scene: Scene, column_index: int, dependence: PartialDependence
) -> Figure:
    dataset = scene.dataset
    column = dataset.columns[column_index]
    x_label = elide_text(dataset.get_axis_label(column.name), 40)
    if column.levels is None:
        x = dependence.grid
        x_axis = Axis(x_label, _compute_limits(x, 0.02))
    else:
        x = np.arange(len(dependence.grid), dtype=float)
        label_length = max(5, 60 // len(x))
        names = [elide_text(column.format_value(code), label_length) for code in dependence.grid]
        x_axis = Axis(x_label, (-0.5, len(x) - 0.5), list(enumerate(names)))
    output_indices = _select_outputs(dependence.mean_predictions)
    values = dependence.mean_predictions * (100 if dataset.classes else 1)
    layers: list[Layer] = []
    legend = []
    for index in output_indices:
        name = dataset.classes[index] if dataset.classes else dataset.target.name
        colour = get_class_colour(index) if dataset.classes else SERIES_COLOURS[0]
        # Categories have no order, so the line only guides the eye.
        stroke = Stroke(colour, 2) if column.levels is None else Stroke(colour, 1, "dotted")
        layers.append(Line(x, values[index], stroke, name))
        layers.append(Points(x, values[index], [Marker(colour)], size=9 if column.levels else 4))
        if dataset.classes:
            legend.append(LegendKey(name, Marker(colour)))
    y_label = f"Predicted {elide_text(dataset.target.name, 16)}"
    if dataset.classes:
        y_label = "Vote (%)" if scene.committee.uses_voting else "Probability (%)"
    return Figure(
        title=f"Partial dependence on {elide_text(column.name)}",
        x_axis=x_axis,
        y_axis=Axis(y_label, _compute_limits(values[output_indices], 0.08)),
        layers=layers,
        legend=legend,
        caption=_describe_dependence(scene, column_index, dependence),
    )


def _select_outputs(mean_predictions: Array) -> list[int]:
    """Return the outputs to plot: the second of two classes, or else those that vary most."""
    if len(mean_predictions) == 2:
        return [1]
    ranked_outputs = np.argsort(-np.ptp(mean_predictions, axis=1), kind="stable")
    return sorted(ranked_outputs[:MAX_PLOTTED_CLASSES].tolist())


def _compute_limits(values: Array, margin_fraction: float) -> Range:
    low = float(values.min())
    high = float(values.max())
    margin = margin_fraction * ((high - low) or abs(high) or 1.0)
    return low - margin, high + margin


def _describe_dependence(scene: Scene, column_index: int, dependence: PartialDependence) -> str:
    rows_text = dependence.sample_size.description
    if len(scene.selected_folds) > 1:
        rows_text += " of all folds"
    caption = f"Mean prediction for {rows_text}, with this input set to each value."
    level_count = len(scene.dataset.columns[column_index].levels or ())
    if level_count > len(dependence.grid):
        caption += f" The {len(dependence.grid)} most frequent of {level_count:,} categories."
    if len(scene.dataset.classes) > MAX_PLOTTED_CLASSES:
        caption += f" The {MAX_PLOTTED_CLASSES} classes that vary most."
    return caption
