"""Gradient boosting figures: the residuals that each tree fits, and the effect of shrinkage."""

from dataclasses import replace

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.tasks import Task
from moe_studio.experiment.runner import refit_fold
from moe_studio.figures.derivations.gradient import build_gradient_derivation
from moe_studio.figures.derivations.tab import create_derivation_tab_spec
from moe_studio.figures.diagram.machine import create_diagram_tab_specs
from moe_studio.figures.diagram.style import DiagramStyle
from moe_studio.figures.maps import classification, regression
from moe_studio.figures.maps.grid import FINE_RESOLUTION, compute_padded_range, get_plotted_rows
from moe_studio.figures.maps.rows import (
    build_background_if_visible,
    build_map_figure,
    build_marker_area_key,
    build_row_keys,
    build_weighted_rows,
    get_marker_size,
)
from moe_studio.figures.maps.thumbnails import (
    THUMBNAIL_MARKER_SIZE,
    build_thumbnail_rows,
    select_thumbnail_rows,
)
from moe_studio.figures.maps.tree_grid import build_model_grid
from moe_studio.figures.scene.fold_cache import CachedFoldResult
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import (
    MachineFigures,
    TabSpec,
    get_training_layer_overrides,
    has_holdout,
)
from moe_studio.figures.shared.bars import build_generalisation_gap_tab
from moe_studio.figures.shared.curves import CURVE_WIDTH, build_curve_figure, build_integer_axis
from moe_studio.figures.shared.tabs import (
    CONFUSION_AND_FOLDS_TABS,
    ERROR_TAB,
    LOSS_TAB,
    MAP_TABS,
    PREDICTIONS_TAB,
    SCORES_AND_ROW_TABS,
)
from moe_studio.figures.spec.description import (
    Axis,
    Block,
    Figure,
    Layer,
    LegendKey,
    Line,
    Marker,
    Points,
    Stroke,
    Table,
    TableRow,
    Text,
)
from moe_studio.figures.spec.formatting import elide_text, format_error
from moe_studio.figures.spec.palette import SERIES_COLOURS, SIGN_COLOURS, to_rgb
from moe_studio.machines.gradient import GradientBoosting, GradientBoostingModel, compute_residuals

SHRINKAGE_VALUES = (1.0, 0.3, 0.1, 0.03)
LATEST_TREE_STROKE = Stroke("foreground", 2.5)
_RESIDUAL_CAPTION = "A row's area is the residual that the newest tree was fitted to"
#: The markers of a positive and a negative residual, by their legend labels.
_RESIDUAL_MARKERS = {
    "predicted too low": Marker(SERIES_COLOURS[0], "up", alpha=0.7),
    "predicted too high": Marker(SERIES_COLOURS[1], "down", alpha=0.7),
}


def _compute_plotted_residuals(scene: Scene, member_index: int) -> Array:
    """Return the residuals that a member fitted, shaped (output, plotted row); 0 for holdout."""
    plotted_rows = get_plotted_rows(scene)
    model = scene.cast_model(GradientBoostingModel)
    scores = model.compute_scores_before(member_index, plotted_rows.rows.x)
    residuals = compute_residuals(scores, plotted_rows.rows)
    return np.asarray(residuals * ~plotted_rows.holdout_mask, float)


def build_residuals_tab(scene: Scene) -> list[Block]:
    residuals = _compute_plotted_residuals(scene, scene.step)
    if scene.dataset.classes:
        return [_build_classification_residual_map(scene, residuals)]
    train_residuals = residuals[0, ~get_plotted_rows(scene).holdout_mask]
    if scene.train_rows.input_count == 1:
        return [_build_univariate_residual_figure(scene, train_residuals)]
    return [_build_regression_residual_map(scene, train_residuals)]


def _build_classification_residual_map(scene: Scene, residuals: Array) -> Figure:
    background_layers = build_background_if_visible(
        scene, lambda: classification.build_member_background(scene, scene.step, FINE_RESOLUTION)
    )
    return build_map_figure(
        scene,
        title="The residuals",
        layers=[*background_layers, *build_weighted_rows(scene, 5 * residuals.max(axis=0))],
        legend_keys=[
            *build_row_keys(scene, has_class_keys=True),
            build_marker_area_key("residual"),
        ],
        caption=f"{_RESIDUAL_CAPTION}: 1 minus the probability of its class.",
        background_caption="The background shows the class that this tree raises most.",
    )


def _build_regression_residual_map(scene: Scene, residuals: Array) -> Figure:
    """Return the map of the plotted training rows' standardised `residuals`."""
    plotted_rows = get_plotted_rows(scene)
    train_mask = ~plotted_rows.holdout_mask
    x, y = plotted_rows.positions[:, train_mask]
    marker_sizes = 1.6 * get_marker_size(plotted_rows) * np.sqrt(np.abs(residuals))
    points = Points(
        x,
        y,
        markers=list(_RESIDUAL_MARKERS.values()),
        marker_indices=(residuals < 0).astype(int),
        size=marker_sizes.round().clip(2, 32),
        row_indices=plotted_rows.row_indices[train_mask],
    )
    grid = build_model_grid(scene, scene.get_members(scene.step))
    tree_outputs = scene.committee.members[scene.step](grid.x)[0]
    colours = to_rgb(SIGN_COLOURS)[(tree_outputs < 0).astype(int)]
    alphas = 0.45 * np.abs(tree_outputs) / (np.abs(tree_outputs).max() or 1)
    raster = grid.build_raster(colours, alphas)
    legend_keys = [LegendKey(label, marker) for label, marker in _RESIDUAL_MARKERS.items()]
    return build_map_figure(
        scene,
        title="The residuals",
        layers=[*build_background_if_visible(scene, lambda: [raster]), points],
        legend_keys=[*legend_keys, build_marker_area_key("residual")],
        caption=f"{_RESIDUAL_CAPTION}.",
        background_caption="That tree adds in blue, and subtracts in brown.",
    )


def _build_univariate_residual_figure(scene: Scene, standardised_residuals: Array) -> Figure:
    """Return the plotted training rows' residuals against the one input, with the latest tree.

    The y range includes the first round's residuals, so that their decrease is visible.
    """
    plotted_rows = get_plotted_rows(scene)
    train_mask = ~plotted_rows.holdout_mask
    target_scale = scene.fold.preprocessor.target_scale
    residuals = target_scale * standardised_residuals
    initial_residuals = target_scale * _compute_plotted_residuals(scene, 0)[0]
    curve_x, curve_inputs = regression.sample_x_axis(scene, scene.step)
    tree_outputs = target_scale * scene.committee.members[scene.step](curve_inputs)[0]
    marker = Marker("muted", alpha=0.7)
    layers: list[Layer] = [
        Line(curve_x, 0 * curve_x, Stroke("muted", line_style="dotted")),
        Points(
            x=plotted_rows.positions[0, train_mask],
            y=residuals,
            markers=[marker],
            size=get_marker_size(plotted_rows),
            row_indices=plotted_rows.row_indices[train_mask],
        ),
        Line(curve_x, tree_outputs, LATEST_TREE_STROKE, "tree"),
    ]
    target_label = elide_text(scene.dataset.get_axis_label(scene.dataset.target.name), 32)
    y_limits = compute_padded_range(np.hstack([initial_residuals, residuals, 0]))
    return Figure(
        title="The residuals",
        x_axis=Axis(elide_text(scene.projection.axis_labels[0], 44), plotted_rows.view_limits[0]),
        y_axis=Axis(f"Residual of {target_label}", y_limits),
        layers=layers,
        legend=[
            LegendKey("residual of a training row", marker),
            LegendKey("the tree that is fitted to them", LATEST_TREE_STROKE),
        ],
        caption="The residuals that the newest tree was fitted to.",
    )


def _run_shrinkage_sweep(scene: Scene) -> Task[dict[float, Array]]:
    """Return the error by round for each shrinkage, refitting the current fold as needed."""
    machine = scene.run.experiment.machine
    assert isinstance(machine, GradientBoosting)
    errors_by_shrinkage = {}
    for shrinkage in sorted({*SHRINKAGE_VALUES, machine.shrinkage}, reverse=True):
        fold = scene.fold
        if shrinkage != machine.shrinkage:
            fold = yield from refit_fold(scene.run, fold, replace(machine, shrinkage=shrinkage))
        trace = fold.model.compute_trace(slice(0, fold.model.step_count), scene.scored_rows)
        errors_by_shrinkage[shrinkage] = trace.error
        yield
    return errors_by_shrinkage


SHRINKAGE_SWEEP = CachedFoldResult(_run_shrinkage_sweep, lambda scene: scene.step_count)


def build_shrinkage_tab(scene: Scene) -> list[Block]:
    errors_by_shrinkage = SHRINKAGE_SWEEP.get_result(scene)
    if errors_by_shrinkage is None:
        return [Text("This fold is being trained again with other shrinkages.", "muted")]
    colours = iter([*SERIES_COLOURS, "muted"])
    lines = []
    rows = []
    for shrinkage, errors in errors_by_shrinkage.items():
        is_current = shrinkage == scene.cast_model(GradientBoostingModel).shrinkage
        stroke = Stroke("foreground", 2.5) if is_current else Stroke(next(colours), CURVE_WIDTH)
        rounds = np.arange(1, len(errors) + 1)
        lines.append(Line(rounds, scene.error_scale * errors, stroke, f"shrinkage {shrinkage:g}"))
        cells = [
            f"{shrinkage:g}",
            format_error(scene.dataset, errors.min()),
            f"{errors.argmin() + 1:,}",
            format_error(scene.dataset, errors[-1]),
        ]
        rows.append(TableRow(cells, is_bold=is_current))
    unit = "error (%)" if scene.dataset.classes else "RMSE"
    figure = build_curve_figure(
        title="Shrinkage against over-fitting",
        x_axis=build_integer_axis("Round", 1, max(len(line.x) for line in lines)),
        y_label=f"{scene.run.split_name.capitalize()} {unit}",
        lines=lines,
        cursor_x=None,
        legend_keys=[LegendKey(line.name, line.stroke) for line in lines],
        caption="",
    )
    header = ("Shrinkage", "Minimum", "In round", "Last")
    caption = (
        "A curve that rises again is over-fitting. A minimum that is selected from a curve is "
        "optimistic."
    )
    return [figure, Table("The error under each shrinkage", header, rows, caption=caption)]


def _build_residual_row_layers(scene: Scene, member_index: int) -> list[Layer]:
    """Return thumbnail rows whose marker area is the row's largest absolute residual."""
    row_indices = select_thumbnail_rows(scene)
    magnitudes = np.abs(_compute_plotted_residuals(scene, member_index)[:, row_indices]).max(axis=0)
    marker_sizes = (2 * THUMBNAIL_MARKER_SIZE * np.sqrt(magnitudes)).clip(1, 12)
    return [build_thumbnail_rows(scene, row_indices, marker_sizes)]


def _format_diagram_caption(scene: Scene) -> str:
    if scene.committee.is_binary_logit:
        outputs_description = (
            f"Outputs are log-odds of {elide_text(scene.dataset.classes[1])}. The committee's bars "
            "are the probabilities that their sum gives."
        )
    elif scene.dataset.classes:
        outputs_description = "Outputs are logits, which softmax turns into probabilities."
    else:
        outputs_description = "Corrections are drawn relative to the initial prediction."
    return f"The sum begins with an initial prediction. {outputs_description}"


DIAGRAM_STYLE = DiagramStyle(
    get_caption=_format_diagram_caption,
    build_row_layers=_build_residual_row_layers,
    get_arrow_label=lambda *_: "new residuals",
    get_rows_caption=lambda _: "A row's area is its residual.",
)
FIGURES = MachineFigures(
    tabs=(
        *MAP_TABS,
        TabSpec(
            panel="map",
            key="residuals",
            title="Residuals",
            build_blocks=build_residuals_tab,
            get_layer_overrides=get_training_layer_overrides,
        ),
        *create_diagram_tab_specs(DIAGRAM_STYLE),
        ERROR_TAB,
        LOSS_TAB,
        *CONFUSION_AND_FOLDS_TABS,
        create_derivation_tab_spec(build_gradient_derivation),
        TabSpec(
            panel="diagnostics",
            key="gap",
            title="Gap",
            build_blocks=build_generalisation_gap_tab,
            conditions=(has_holdout,),
            supports_fold_mean=True,
        ),
        TabSpec(
            panel="diagnostics",
            key="shrinkage",
            title="Shrinkage",
            build_blocks=build_shrinkage_tab,
            create_pending_task=SHRINKAGE_SWEEP.create_pending_task,
        ),
        PREDICTIONS_TAB,
        *SCORES_AND_ROW_TABS,
    )
)
