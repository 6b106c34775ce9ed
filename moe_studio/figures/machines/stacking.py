"""Stacking figures: out-of-fold predictions, the fitted weights, and the unweighted average."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.experiment.run import average_fold_errors
from moe_studio.figures.derivations.tab import (
    MAX_LISTED_ROWS,
    build_sum_derivation,
    create_derivation_tab_spec,
    describe_truncation,
    to_ascii_minus,
)
from moe_studio.figures.diagram.machine import create_diagram_tab_specs
from moe_studio.figures.diagram.style import DiagramStyle
from moe_studio.figures.maps.grid import compute_padded_range
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import MachineFigures, TabSpec
from moe_studio.figures.shared import curves
from moe_studio.figures.shared.bars import build_error_bar_chart
from moe_studio.figures.shared.curves import build_timeline_curve, build_timeline_figure
from moe_studio.figures.shared.forward_pass import compute_forward_pass
from moe_studio.figures.shared.headline import estimate_error
from moe_studio.figures.shared.series import compute_error_series
from moe_studio.figures.shared.tabs import (
    CONFUSION_AND_FOLDS_TABS,
    ERROR_TAB,
    MAP_TABS,
    PREDICTIONS_TAB,
    SCORES_AND_ROW_TABS,
)
from moe_studio.figures.spec.arithmetic import format_significant
from moe_studio.figures.spec.description import (
    Axis,
    Block,
    Figure,
    LegendKey,
    Marker,
    Points,
    Stroke,
    Table,
    TableRow,
    Text,
)
from moe_studio.figures.spec.formatting import elide_text, format_error
from moe_studio.figures.spec.palette import make_swatch
from moe_studio.machines.stacking import StackingDiagnostics, StackingModel

UNIFORM_WEIGHT_STROKE = Stroke("foreground", line_style="dashed")


def _collect_step_values(
    scene: Scene, get_history: Callable[[StackingModel], Array]
) -> list[Array]:
    """Return, for each selected fold, the entry of `get_history(model)` at the current step."""
    return [
        get_history(cast(StackingModel, fold.model))[fold.clamp_step(scene.fold_step)]
        for fold in scene.selected_folds
    ]


def build_combiner_tab(scene: Scene) -> list[Block]:
    folds = scene.selected_folds
    weights = np.mean(_collect_step_values(scene, lambda model: model.mixing_weights), axis=0)
    out_of_fold_errors = average_fold_errors(
        folds,
        _collect_step_values(scene, lambda model: model.out_of_fold_errors),
        on_training_rows=True,
    )
    member_errors = average_fold_errors(
        folds,
        [measurement.evaluation_trace.member_errors for measurement in scene.fold_measurements],
    )
    fold_diagnostics = scene.collect_diagnostics(StackingDiagnostics)
    unweighted_errors = [diagnostics.unweighted_error for diagnostics in fold_diagnostics]
    bars = [
        ("Stacked", estimate_error(scene).error, "foreground"),
        ("Plain average", float(average_fold_errors(folds, unweighted_errors)), "muted"),
    ]
    rows = []
    for index, weight in enumerate(weights):
        name = scene.get_member_name(index)
        colour = scene.get_member_colour(index)
        bars.append((name, member_errors[index], colour))
        error_text = format_error(scene.dataset, out_of_fold_errors[index])
        cells = [name, error_text, f"{weight:.2f}", f"{1 / len(weights):.2f}"]
        rows.append(TableRow(cells, make_swatch(colour), member_index=index))
    header = ("", f"Out-of-fold {'%' if scene.dataset.classes else 'RMSE'}", "Weight", "Plain")
    caption = (
        "The weights minimise the squared error of the out-of-fold predictions. A weaker member "
        "can still get weight if its errors are on other rows."
    )
    return [
        build_error_bar_chart(scene, "Stacking against the plain average", bars),
        Table("The combiner's weights", header, rows, caption=caption),
    ]


def _build_member_stroke(scene: Scene, member_index: int, width: float) -> Stroke:
    colour = scene.get_member_colour(member_index)
    return Stroke(colour, width, alpha=scene.get_member_alpha(member_index))


def build_mixing_weights_tab(scene: Scene) -> list[Block]:
    weights_by_member = scene.cast_model(StackingModel).mixing_weights[: scene.step_count].T
    lines = []
    for index, weights in enumerate(weights_by_member):
        stroke = _build_member_stroke(scene, index, width=2)
        lines.append(build_timeline_curve(scene, weights, stroke, scene.get_member_name(index)))
    uniform_weights = np.full(scene.step_count, 1 / len(weights_by_member))
    lines.append(
        build_timeline_curve(scene, uniform_weights, UNIFORM_WEIGHT_STROKE, "plain average")
    )
    legend_keys = [LegendKey(line.name, line.stroke) for line in lines]
    return [build_timeline_figure(scene, "The members' weights", "Weight", lines, legend_keys)]


def build_error_tab(scene: Scene) -> list[Block]:
    split_name = scene.run.split_name
    errors_by_member = compute_error_series(scene, lambda trace: trace.member_errors)[split_name].T
    member_curves = {}
    for index, errors in enumerate(errors_by_member):
        name = f"{scene.get_member_name(index)}, {split_name}"
        member_curves[name] = (errors, _build_member_stroke(scene, index, width=1))
    return curves.build_error_tab(scene, extra_curves=member_curves)


def _get_out_of_fold_predictions(scene: Scene) -> Array:
    """Return the fully trained members' out-of-fold predictions, shaped (member, row).

    They are probabilities of the true class or, for regression, values in the target's units.
    """
    predictions = scene.cast_model(StackingModel).out_of_fold_predictions
    if scene.dataset.classes:
        return predictions
    return scene.fold.preprocessor.to_target_units(predictions)


def _get_out_of_fold_row_indices(scene: Scene) -> Array:
    """Return the dataset indices of the rows whose out-of-fold predictions are stored."""
    return np.asarray(
        scene.fold.split.train_indices[scene.cast_model(StackingModel).out_of_fold_row_indices]
    )


def _describe_out_of_fold_rows(scene: Scene) -> str:
    """Return a sentence to append if only some training rows have out-of-fold predictions."""
    row_count = len(_get_out_of_fold_row_indices(scene))
    if row_count == len(scene.train_rows):
        return ""
    if scene.run.sampling_units.time_ranks is None:
        return f" The first {row_count:,} rows are kept."
    return (
        f" {row_count:,} rows are kept. Members train on earlier rows, so the earliest have none."
    )


def build_out_of_fold_tab(scene: Scene) -> list[Block]:
    """Return a strip plot of the out-of-fold predictions of each member and their weighted sum."""
    predictions = _get_out_of_fold_predictions(scene)
    row_count = predictions.shape[1]
    if not row_count:
        return [Text("The training rows could not be split into folds.", "muted")]
    row_indices = _get_out_of_fold_row_indices(scene)
    weights = scene.cast_model(StackingModel).mixing_weights[-1]
    strip_values = np.vstack([predictions, weights @ predictions])
    x_label = "Probability given to the true class"
    if not scene.dataset.classes:
        strip_values = strip_values - scene.dataset.y[row_indices]
        x_label = f"Prediction minus true {elide_text(scene.dataset.target.name)}"

    jitter = 0.6 * np.random.default_rng(0).random(row_count) - 0.3
    colours = [*map(scene.get_member_colour, range(len(weights))), "foreground"]
    layers = [
        Points(x, jitter - index, [Marker(colour, alpha=0.45)], size=5, row_indices=row_indices)
        for index, (x, colour) in enumerate(zip(strip_values, colours, strict=True))
    ]
    labels = [
        f"{scene.get_member_name(index)} × {weight:.2f}" for index, weight in enumerate(weights)
    ]
    ticks = [(-index, label) for index, label in enumerate([*labels, "= their blend"])]
    caption = (
        "Each dot is a training row, predicted by a fully trained member that did not train on it."
    )
    figure = Figure(
        title="The out-of-fold predictions",
        x_axis=Axis(x_label, compute_padded_range(strip_values)),
        y_axis=Axis("", (0.5 - len(ticks), 0.5), ticks),
        layers=layers,
        caption=caption + _describe_out_of_fold_rows(scene),
    )
    return [figure]


def _build_stacking_derivation(scene: Scene) -> list[Block]:
    dataset = scene.dataset
    model = scene.cast_model(StackingModel)
    predictions = _get_out_of_fold_predictions(scene)
    stacked_predictions = model.mixing_weights[-1] @ predictions
    member_count, row_count = predictions.shape
    visible_count = scene.limit_row_count(row_count, MAX_LISTED_ROWS)
    rows = []
    for index, row_index in enumerate(_get_out_of_fold_row_indices(scene)[:visible_count]):
        values = (*predictions[:, index], stacked_predictions[index])
        cells = [
            f"{dataset.row_numbers[row_index]:,}",
            str(model.inner_fold_indices[index] + 1),
            dataset.target.format_value(dataset.y[row_index]),
            *(to_ascii_minus(format_significant(value)) for value in values),
        ]
        rows.append(TableRow(cells))
    member_names = [scene.get_member_name(index) for index in range(member_count)]
    header = ("Row", "Inner fold", dataset.target.name, *member_names, "Blend")
    caption = "At the end of training."
    if dataset.classes:
        caption = "At the end of training, as probabilities of the true class."
    caption += _describe_out_of_fold_rows(scene) + describe_truncation(visible_count, row_count)
    table = Table("The out-of-fold predictions", header, rows, caption=caption)
    return [*build_sum_derivation(scene, compute_forward_pass(scene)), table]


DIAGRAM_STYLE = DiagramStyle(
    get_caption=lambda _: (
        "The weights were learnt from out-of-fold predictions, and do not depend on the input."
    )
)
FIGURES = MachineFigures(
    tabs=(
        *MAP_TABS,
        TabSpec("map", "answers", "Out of fold", build_out_of_fold_tab),
        *create_diagram_tab_specs(DIAGRAM_STYLE),
        TabSpec(
            "curves", "says", "Member weights", build_mixing_weights_tab, uses_member_colours=True
        ),
        replace(ERROR_TAB, build_blocks=build_error_tab),
        *CONFUSION_AND_FOLDS_TABS,
        create_derivation_tab_spec(_build_stacking_derivation),
        TabSpec("diagnostics", "combiner", "Combiner", build_combiner_tab, supports_fold_mean=True),
        PREDICTIONS_TAB,
        *SCORES_AND_ROW_TABS,
    )
)
