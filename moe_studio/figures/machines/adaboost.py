"""AdaBoost figures: row weights, weighted errors, vote weights and margins."""

from dataclasses import replace
from typing import cast

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.figures.derivations.adaboost import build_adaboost_derivation
from moe_studio.figures.derivations.tab import create_derivation_tab_spec
from moe_studio.figures.diagram.machine import create_diagram_tab_specs
from moe_studio.figures.diagram.style import DiagramStyle
from moe_studio.figures.maps.classification import BOUNDARY_STROKE, build_committee_background
from moe_studio.figures.maps.grid import get_plotted_rows
from moe_studio.figures.maps.rows import (
    UNSAMPLED_ROW_MARKER,
    build_background_if_visible,
    build_map_figure,
    build_marker_area_key,
    build_row_keys,
    build_row_markers,
    build_weighted_rows,
)
from moe_studio.figures.maps.thumbnails import (
    THUMBNAIL_MARKER_SIZE,
    build_thumbnail_rows,
    select_thumbnail_rows,
)
from moe_studio.figures.maps.tree_grid import build_model_grid
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import MachineFigures, TabSpec, get_training_layer_overrides
from moe_studio.figures.shared import curves
from moe_studio.figures.shared.agreement import EXPECTED_STROKE
from moe_studio.figures.shared.curves import (
    CURVE_WIDTH,
    build_timeline_curve,
    build_timeline_figure,
)
from moe_studio.figures.shared.series import select_curve_folds
from moe_studio.figures.shared.tabs import (
    CONFUSION_AND_FOLDS_TABS,
    ERROR_TAB,
    MAP_TABS,
    SCORES_AND_ROW_TABS,
)
from moe_studio.figures.spec.description import (
    Axis,
    Block,
    Box,
    Boxes,
    Figure,
    Layer,
    LegendKey,
    Line,
    Marker,
    Stroke,
    Table,
    TableRow,
    Text,
)
from moe_studio.figures.spec.formatting import format_percentage_points
from moe_studio.figures.spec.palette import make_swatch
from moe_studio.learning.theory import compute_adaboost_bound
from moe_studio.learning.tree import DecisionTree
from moe_studio.machines.adaboost import AdaBoostModel

LATEST_MEMBER_STROKE = Stroke("foreground", 1.3, "dashed")
FLIPPED_LABEL_MARKER = Marker("foreground", "diamond", is_filled=False)
ZERO_MARGIN_STROKE = Stroke("alert", line_style="dashed")
MARGIN_BIN_COUNT = 40
MAX_LISTED_MEMBERS = 5


def build_row_weights_tab(scene: Scene) -> list[Block]:
    plotted_rows = get_plotted_rows(scene)
    train_indices = np.flatnonzero(~plotted_rows.holdout_mask)
    weights = np.zeros(len(plotted_rows.row_indices))
    weights[train_indices] = _compute_row_weights(scene, scene.step, train_indices)
    background_layers = build_committee_background(scene, 0.7)
    layers = [
        *background_layers[:1],
        *build_weighted_rows(scene, weights),
        *build_background_if_visible(scene, lambda: [_build_latest_boundary(scene)]),
        *background_layers[1:],
    ]
    legend_keys = build_row_keys(scene, has_class_keys=True)
    caption = "A row's area is its weight for the newest member."
    if _uses_resampling(scene):
        layers.append(build_row_markers(scene, weights == 0, UNSAMPLED_ROW_MARKER, 0.7))
        legend_keys.append(LegendKey("not drawn", UNSAMPLED_ROW_MARKER))
        caption = "A row's area is how often it was drawn for the newest member."
    if scene.dataset.flipped_mask is not None:
        flipped_mask = scene.dataset.flipped_mask[plotted_rows.row_indices]
        layers.append(build_row_markers(scene, flipped_mask, FLIPPED_LABEL_MARKER, 2.2))
        legend_keys.append(LegendKey("label flipped", FLIPPED_LABEL_MARKER, marker_scale=1.4))
    legend_keys += [
        build_marker_area_key("times drawn" if _uses_resampling(scene) else "weight"),
        LegendKey("committee", BOUNDARY_STROKE),
        LegendKey("newest member", LATEST_MEMBER_STROKE),
    ]
    return [build_map_figure(scene, "Sample weights", layers, legend_keys, caption)]


def _build_latest_boundary(scene: Scene) -> Line:
    """Return the latest member's boundary. A stump's split is drawn even if its leaves agree."""
    member = scene.committee.members[scene.step]
    grid = build_model_grid(scene, [member])
    if isinstance(member, DecisionTree) and member.depth == 1:
        contour = grid.compute_contour(grid.x[member.feature[0]] > member.threshold[0], 0.5)
        return Line(contour[:, 0], contour[:, 1], LATEST_MEMBER_STROKE)
    return grid.build_boundary_line(member(grid.x), LATEST_MEMBER_STROKE)


def _compute_row_weights(scene: Scene, member_index: int, plotted_indices: Array) -> Array:
    """Return a member's row weights or, with resampling, its sample counts.

    `plotted_indices` index the plotted rows, and must select only training rows.
    """
    if not len(plotted_indices):
        return np.empty(0)
    model = scene.cast_model(AdaBoostModel)
    plotted_rows = get_plotted_rows(scene)
    sample_counts = model.compute_sample_counts(member_index, scene.train_rows)
    if sample_counts is None:
        rows = plotted_rows.rows.select_rows(plotted_indices)
        return model.compute_row_weights(member_index, rows).clip(1e-9)
    train_indices = scene.fold.split.train_indices
    sorter = train_indices.argsort()
    ranks = np.searchsorted(train_indices, plotted_rows.row_indices[plotted_indices], sorter=sorter)
    return np.asarray(sample_counts[sorter[ranks]])


def build_error_and_bound_tab(scene: Scene) -> list[Block]:
    """Return the error curves, with the training error bound for discrete two-class AdaBoost."""
    if scene.cast_model(AdaBoostModel).is_real or len(scene.dataset.classes) > 2:
        return curves.build_error_tab(scene)
    models = [cast(AdaBoostModel, fold.model) for fold in select_curve_folds(scene)]
    fold_bounds = [
        compute_adaboost_bound(model.weighted_errors[: model.step_count]) for model in models
    ]
    round_count = max(map(len, fold_bounds)) if len(fold_bounds) > 1 else scene.step_count
    # A fold that stopped early repeats its last value.
    padded_bounds = [
        bounds[np.minimum(np.arange(round_count), len(bounds) - 1)] for bounds in fold_bounds
    ]
    bound_curve = (np.mean(padded_bounds, axis=0), EXPECTED_STROKE)
    return curves.build_error_tab(
        scene, extra_curves={"bound on the training error, Π 2√(ε(1 − ε))": bound_curve}
    )


def build_weighted_error_tab(scene: Scene) -> list[Block]:
    errors = 100 * np.array(scene.cast_model(AdaBoostModel).weighted_errors[: scene.step_count])
    chance_errors = np.full(len(errors), 100 - 100 / max(2, scene.train_rows.class_mask.sum()))
    member_stroke = Stroke("foreground", CURVE_WIDTH)
    chance_stroke = Stroke("muted", CURVE_WIDTH, "dashed")
    lines = [
        build_timeline_curve(scene, errors, member_stroke, "member"),
        build_timeline_curve(scene, chance_errors, chance_stroke, "chance"),
    ]
    legend_keys = [
        LegendKey("each member, on the weighted training rows", member_stroke),
        LegendKey("chance", chance_stroke),
    ]
    title = "The members' weighted errors"
    return [build_timeline_figure(scene, title, "Error (%)", lines, legend_keys)]


def build_vote_weights_tab(scene: Scene) -> list[Block]:
    model = scene.cast_model(AdaBoostModel)
    stroke = Stroke("foreground", CURVE_WIDTH)
    votes = np.array(model.mean_contributions[: scene.step_count])
    lines = [build_timeline_curve(scene, votes, stroke, "vote")]
    label = "mean absolute ½ log odds" if model.is_real else "log((1 − ε) / ε) + log(classes − 1)"
    legend_keys = [LegendKey(label, stroke)]
    return [build_timeline_figure(scene, "The members' votes", "Vote", lines, legend_keys)]


def build_margins_tab(scene: Scene) -> list[Block]:
    model = scene.cast_model(AdaBoostModel)
    train_margins = model.compute_margins(scene.step, scene.train_rows)
    holdout_margins = model.compute_margins(scene.step, scene.scored_rows)
    description = (
        "A row's margin is the lead of its true class in the vote; below 0 it is misclassified. "
        f"In fold {scene.fold_index + 1} the minimum training margin is "
        f"{train_margins.min():.2f}, and the median {np.median(train_margins):.2f}."
    )
    return [
        _build_margin_histogram(scene, train_margins, holdout_margins),
        Text(description, "muted"),
        _build_members_table(scene, model),
    ]


def _build_margin_histogram(scene: Scene, train_margins: Array, holdout_margins: Array) -> Figure:
    edges = np.linspace(-1, 1, MARGIN_BIN_COUNT + 1)
    train_percentages, holdout_percentages = (
        100 * np.histogram(margins.clip(-1, 1), edges)[0] / len(margins)
        for margins in (train_margins, holdout_margins)
    )
    y_max = 1.08 * max(train_percentages.max(), holdout_percentages.max())
    boxes = [
        Box((edges[index], edges[index + 1]), (0, percentage), "muted", alpha=0.45)
        for index, percentage in enumerate(train_percentages)
    ]
    layers: list[Layer] = [
        Boxes(boxes),
        Line(np.zeros(2), np.array([0, y_max]), ZERO_MARGIN_STROKE),
    ]
    legend_keys = [LegendKey("training", make_swatch("muted", 0.45))]
    if scene.run.has_holdout:
        stroke = Stroke("foreground", CURVE_WIDTH)
        outline_y = np.hstack([0, np.repeat(holdout_percentages, 2), 0])
        layers.append(Line(np.repeat(edges, 2), outline_y, stroke))
        legend_keys.append(LegendKey("holdout", stroke))
    legend_keys.append(LegendKey("misclassified below 0", ZERO_MARGIN_STROKE))
    return Figure(
        title="The distribution of margins",
        x_axis=Axis("Margin", (-1.05, 1.05)),
        y_axis=Axis("Rows (%)", (0, y_max)),
        layers=layers,
        legend=legend_keys,
    )


def _build_members_table(scene: Scene, model: AdaBoostModel) -> Table:
    """Return the weighted errors and the votes of the latest members."""
    member_count = scene.step + 1
    visible_count = scene.limit_row_count(member_count, MAX_LISTED_MEMBERS)
    rows = []
    for index in range(member_count - visible_count, member_count):
        cells = [
            scene.get_member_name(index),
            format_percentage_points(model.weighted_errors[index]),
            f"{model.mean_contributions[index]:.2f}",
        ]
        rows.append(TableRow(cells, make_swatch(scene.get_member_colour(index))))
    header = ("Newest" if visible_count < member_count else "", "Weighted error %", "Vote")
    return Table("The members", header, rows)


def _uses_resampling(scene: Scene) -> bool:
    return bool(scene.cast_model(AdaBoostModel).sample_seeds)


def _build_weighted_row_layers(scene: Scene, member_index: int) -> list[Layer]:
    """Return thumbnail rows whose marker area is the row's weight or sample count."""
    row_indices = select_thumbnail_rows(scene)
    weights = _compute_row_weights(scene, member_index, row_indices)
    sampled_mask = weights > 0
    marker_sizes = (THUMBNAIL_MARKER_SIZE * np.sqrt(weights[sampled_mask])).clip(1, 14)
    return [build_thumbnail_rows(scene, row_indices[sampled_mask], marker_sizes)]


def _get_diagram_caption(scene: Scene) -> str:
    if scene.cast_model(AdaBoostModel).is_real:
        return "Outputs are ½ log odds."
    return "A member's weight is its fraction of all the votes."


def _format_weighted_error(scene: Scene, member_index: int) -> str:
    return f"ε = {scene.cast_model(AdaBoostModel).weighted_errors[member_index]:.3f}"


def _get_rows_caption(scene: Scene) -> str:
    quantity = "how often it was drawn" if _uses_resampling(scene) else "its weight"
    return f"A row's area is {quantity} for that member."


DIAGRAM_STYLE = DiagramStyle(
    get_caption=_get_diagram_caption,
    get_subtitle=_format_weighted_error,
    build_row_layers=_build_weighted_row_layers,
    get_arrow_label=lambda scene, _: "a new sample" if _uses_resampling(scene) else "new weights",
    get_rows_caption=_get_rows_caption,
)
FIGURES = MachineFigures(
    tabs=(
        TabSpec(
            panel="map",
            key="weights",
            title="Weights",
            build_blocks=build_row_weights_tab,
            get_layer_overrides=get_training_layer_overrides,
        ),
        *MAP_TABS,
        *create_diagram_tab_specs(DIAGRAM_STYLE),
        replace(ERROR_TAB, build_blocks=build_error_and_bound_tab),
        TabSpec("curves", "weighted", "Weighted error", build_weighted_error_tab),
        TabSpec("curves", "votes", "Votes", build_vote_weights_tab),
        *CONFUSION_AND_FOLDS_TABS,
        create_derivation_tab_spec(build_adaboost_derivation),
        TabSpec("diagnostics", "margins", "Margins", build_margins_tab),
        *SCORES_AND_ROW_TABS,
    )
)
