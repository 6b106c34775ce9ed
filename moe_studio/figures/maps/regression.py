"""Regression maps: curves over one input, a surface over two, and predicted against actual."""

from collections.abc import Callable, Container
from dataclasses import replace

import numpy as np

from moe_studio.common.arrays import Array, compute_argmax, select_spaced_indices
from moe_studio.data.outliers import compute_inlier_range
from moe_studio.figures.maps import classification
from moe_studio.figures.maps.grid import (
    FINE_RESOLUTION,
    MAX_PLOTTED_ROWS,
    compute_padded_range,
    get_plotted_rows,
)
from moe_studio.figures.maps.rows import (
    GROUND_TRUTH_STROKE,
    build_background_if_visible,
    build_map_figure,
    build_member_keys,
    build_row_keys,
    build_row_layers,
    describe_member_limit,
)
from moe_studio.figures.maps.tree_grid import build_model_grid, sample_jumps
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.description import (
    Axis,
    Band,
    Block,
    Figure,
    Layer,
    LegendKey,
    Line,
    Marker,
    Points,
    Stroke,
)
from moe_studio.figures.spec.formatting import elide_text, format_number
from moe_studio.figures.spec.palette import (
    COLOUR_MAP,
    FADED_ALPHA,
    apply_colour_map,
    build_placeholder_key,
    make_swatch,
)
from moe_studio.machines.framework.model import COMMITTEE_INDEX, GATE_INDEX
from moe_studio.machines.mixture_model import MixtureModel

COMMITTEE_STROKE = Stroke("foreground", 2.5)
#: The committee's curve while a member is selected.
THIN_COMMITTEE_STROKE = Stroke("foreground", 1.2)
MAX_CURVES = 32
MAX_NAMED_MEMBERS = 8
COLOUR_LEVEL_COUNT = 16
CURVE_POINT_COUNT = 300
#: The maximum number of thresholds that a curve follows exactly. Each needs two samples.
MAX_JUMPS = 300
#: The caveat of a map whose rows are coloured by prediction.
PREDICTION_COLOUR_CAVEAT = "Colour shows the prediction."
#: An expert's ± 2σ band is drawn where its weight exceeds this fraction of a uniform weight.
MIN_BAND_RELATIVE_WEIGHT = 0.4


def build_fit_tab(scene: Scene) -> list[Block]:
    if scene.train_rows.input_count > 1:
        return [_build_surface_figure(scene, "Fit", COMMITTEE_INDEX)]
    highlighted_member = scene.view.highlighted_member
    if highlighted_member in (None, GATE_INDEX):
        return build_univariate_figures(scene, "Fit", highlighted_members=None)
    return build_univariate_figures(scene, "Fit", highlighted_members=[highlighted_member])


def build_member_tab(scene: Scene) -> list[Block]:
    member_index = scene.view.member_index or 0
    if scene.train_rows.input_count > 1:
        return [_build_surface_figure(scene, scene.get_member_name(member_index), member_index)]
    return build_univariate_figures(scene, scene.get_member_name(member_index), [member_index])


def build_node_tab(scene: Scene) -> list[Block]:
    assert scene.view.node_experts is not None
    return build_univariate_figures(
        scene, classification.format_node_name(scene.view.node_experts), scene.view.node_experts
    )


def build_member_background(
    scene: Scene, member_index: int, resolution: int, alpha_scale: float = 1.0
) -> list[Layer]:
    if member_index == GATE_INDEX:
        return classification.build_member_background(scene, member_index, resolution, alpha_scale)
    if scene.train_rows.input_count > 1:
        return _build_surface_layers(scene, member_index, resolution, alpha_scale)
    x_positions, x = sample_x_axis(scene, member_index)
    predictions = predict_in_target_units(scene, _get_predictor(scene, member_index), x)
    return [Line(x_positions, predictions, Stroke(scene.get_member_colour(member_index), 1.5))]


def build_predictions_tab(scene: Scene) -> list[Block]:
    split = scene.fold.split
    splits = [("training", scene.train_rows, split.train_indices, Marker("muted", alpha=0.45))]
    if scene.run.has_holdout:
        holdout_marker = Marker("foreground", is_filled=False)
        splits.append(("holdout", scene.holdout_rows, split.holdout_indices, holdout_marker))
    layers: list[Layer] = []
    keys = []
    plotted_values = []
    for split_name, rows, row_indices, marker in splits:
        sample_indices = select_spaced_indices(len(rows), MAX_PLOTTED_ROWS // 2)
        y_true = scene.dataset.y[row_indices[sample_indices]]
        y_pred = predict_in_target_units(scene, scene.committee, rows.x[:, sample_indices])
        layers.append(
            Points(y_true, y_pred, [marker], size=6, row_indices=row_indices[sample_indices])
        )
        keys.append(LegendKey(split_name, marker))
        plotted_values += [y_true, y_pred]
    limits = compute_padded_range(np.concatenate(plotted_values))
    diagonal_stroke = Stroke("foreground", line_style="dashed")
    layers.append(Line(np.array(limits), np.array(limits), diagonal_stroke))
    keys.append(LegendKey("no error", diagonal_stroke))
    target_label = elide_text(scene.dataset.get_axis_label(scene.dataset.target.name), 24)
    x_axis = Axis(f"{target_label}, actual", limits)
    y_axis = Axis(f"{target_label}, predicted", limits)
    return [Figure("Predicted against actual", x_axis, y_axis, layers, keys, has_equal_aspect=True)]


def build_univariate_figures(
    scene: Scene,
    title: str,
    highlighted_members: Container[int | None] | None,
    expert_indices: Array | None = None,
) -> list[Block]:
    """Return the fit over one input and, for a gated model, a figure of the gate below it.

    `expert_indices` assigns each plotted row to an expert for colouring. The default is the
    gate's assignment.
    """
    committee = scene.committee
    plotted_rows = get_plotted_rows(scene)
    is_gated = scene.model.is_gated
    x_positions, x = sample_x_axis(scene)
    gate_weights = committee.compute_soft_weights(x)
    mixing_weights = committee.compute_mixing_weights(x)
    member_count = len(committee.members)
    if expert_indices is None:
        if is_gated:
            expert_indices = compute_argmax(committee.compute_soft_weights(plotted_rows.rows.x))
        else:
            expert_indices = np.zeros(len(plotted_rows.rows), int)
    colours = (
        [scene.get_member_colour(index) for index in range(member_count)] if is_gated else ["muted"]
    )
    is_highlighted = np.array(
        [
            highlighted_members is None or index in highlighted_members
            for index in range(member_count)
        ]
    )
    layers = build_row_layers(
        scene, expert_indices, colours, is_highlighted[expert_indices] | (not is_gated)
    )
    has_member_keys = member_count <= MAX_NAMED_MEMBERS
    keys = build_member_keys(scene) if is_gated and has_member_keys else []
    # Members that are additive corrections are not plotted: they would only clutter their sum.
    plotted_members = range(0)
    if member_count > 1 and committee.initial_prediction is None:
        plotted_members = range(min(member_count, MAX_CURVES))
    selected_index = scene.view.member_index
    selected_members = []
    if (
        highlighted_members
        and selected_index is not None
        and selected_index in highlighted_members
        and selected_index < member_count
        and member_count > 1
    ):
        selected_members.append(selected_index)
    expert_sds = None
    if isinstance(scene.model, MixtureModel) and scene.is_layer_visible("background"):
        expert_sds = scene.model.compute_expert_sds(scene.step, scene.train_rows)
    gate_curves = []
    for index in sorted({*plotted_members, *selected_members}):
        predictions = predict_in_target_units(scene, committee.get_member_predictor(index), x)
        colour = scene.get_member_colour(index)
        alpha = 1 if is_highlighted[index] else FADED_ALPHA
        name = scene.get_member_name(index)
        if is_gated:
            layers.append(
                Line(x_positions, predictions, Stroke(colour, 1, "dashed", 0.6 * alpha), name)
            )
            favoured_predictions = np.where(
                compute_argmax(gate_weights) == index, predictions, np.nan
            )
            layers.append(
                Line(x_positions, favoured_predictions, Stroke(colour, 5, alpha=0.6 * alpha))
            )
            if expert_sds is not None:
                half_width = 2 * float(expert_sds[index]) * scene.fold.preprocessor.target_scale
                # A top-1 gate scales the expert's output, and σ refers to the scaled output.
                centre = (
                    predict_in_target_units(scene, committee, x)
                    if committee.top_k == 1
                    else predictions
                )
                band_mask = mixing_weights[index] > MIN_BAND_RELATIVE_WEIGHT / member_count
                centre = np.where(band_mask, centre, np.nan)
                band = Band(
                    x_positions, centre - half_width, centre + half_width, colour, 0.16 * alpha
                )
                layers.insert(0, band)
            gate_curves.append(
                Line(x_positions, gate_weights[index], Stroke(colour, 1.8, alpha=alpha), name)
            )
        else:
            width = 3 if highlighted_members and is_highlighted[index] else 1
            layers.append(
                Line(x_positions, predictions, Stroke(colour, width, alpha=0.8 * alpha), name)
            )
            if has_member_keys or index in selected_members:
                keys.append(LegendKey(name, Stroke(colour, 3)))
    model_name = "committee" if member_count > 1 else "network"
    stroke = THIN_COMMITTEE_STROKE if selected_members else COMMITTEE_STROKE
    layers.append(
        Line(x_positions, predict_in_target_units(scene, committee, x), stroke, model_name)
    )
    keys += [*build_row_keys(scene, has_class_keys=False), LegendKey(model_name, stroke)]
    if expert_sds is not None and member_count > 1:
        keys.append(LegendKey("± 2σ", make_swatch("muted", 0.3)))
    if plotted_members and not has_member_keys:
        keys.append(build_placeholder_key(scene.model.member_noun, 1))
    if plotted_members and is_gated:
        keys.append(LegendKey("favoured", Stroke("muted", 5, alpha=0.6)))
        keys.append(LegendKey("not favoured", Stroke("muted", 1, "dashed")))
    if scene.dataset.distribution:
        true_means = scene.dataset.distribution.compute_conditional_mean(x_positions[:, None])
        layers.append(Line(x_positions, true_means, GROUND_TRUTH_STROKE, "true curve"))
        keys.append(LegendKey("true curve", GROUND_TRUTH_STROKE))
    caveat = describe_member_limit(scene, MAX_CURVES) if plotted_members else ""
    figure = build_map_figure(scene, title, layers, keys, caption="", caveat=caveat)
    return _stack_gate_figure(figure, gate_curves) if gate_curves else [figure]


def _stack_gate_figure(fit_figure: Figure, gate_curves: list[Line]) -> list[Block]:
    """Return `fit_figure` above a figure of `gate_curves`, which takes its legend and caption."""
    upper_figure = replace(
        fit_figure, x_axis=Axis("", fit_figure.x_axis.limits), legend=(), caption=""
    )
    gate_figure = Figure(
        title="The gates",
        x_axis=fit_figure.x_axis,
        y_axis=Axis("Gate", (-0.06, 1.06), ticks=((0, "0"), (1, "1"))),
        layers=gate_curves,
        legend=fit_figure.legend,
        caption=fit_figure.caption,
    )
    return [upper_figure, gate_figure]


def build_colour_mapped_rows(
    scene: Scene, values: Array, highlight_mask: Array
) -> tuple[list[Layer], list[LegendKey]]:
    """Return the rows coloured by `values`, in the target's units, and the colour scale's keys."""
    low, high = _compute_target_range(scene)
    levels = ((values - low) / (high - low) * COLOUR_LEVEL_COUNT).clip(0, COLOUR_LEVEL_COUNT - 1)
    colours = [
        "#" + rgb.tobytes().hex()
        for rgb in apply_colour_map((np.arange(COLOUR_LEVEL_COUNT) + 0.5) / COLOUR_LEVEL_COUNT)
    ]
    stops = np.linspace(low, high, len(COLOUR_MAP))
    keys = [
        LegendKey(format_number(value, high - low), make_swatch(colour))
        for value, colour in zip(stops, COLOUR_MAP, strict=True)
    ]
    title_key = LegendKey(f"{elide_text(scene.dataset.target.name, 24)}:", Marker("background"))
    return build_row_layers(scene, levels.astype(int), colours, highlight_mask), [title_key, *keys]


def _build_surface_figure(scene: Scene, title: str, member_index: int) -> Figure:
    """Return the predicted surface or, if the background is hidden, rows coloured by prediction."""
    plotted_rows = get_plotted_rows(scene)
    if scene.is_layer_visible("background"):
        values = scene.dataset.y[plotted_rows.row_indices]
        caption = f"A row's colour is its {elide_text(scene.dataset.target.name)}."
        caveat = ""
    else:
        predict = _get_predictor(scene, member_index)
        values = predict_in_target_units(scene, predict, plotted_rows.rows.x)
        caption = ""
        caveat = PREDICTION_COLOUR_CAVEAT
    row_layers, colour_keys = build_colour_mapped_rows(scene, values, np.ones(len(values), bool))
    background_layers = build_background_if_visible(
        scene, lambda: _build_surface_layers(scene, member_index, FINE_RESOLUTION)
    )
    return build_map_figure(
        scene,
        title,
        layers=[*background_layers, *row_layers],
        legend_keys=[*colour_keys, *build_row_keys(scene, has_class_keys=False)],
        caption=caption,
        background_caption="The background shows the prediction.",
        caveat=caveat,
    )


def _build_surface_layers(
    scene: Scene, member_index: int, resolution: int, alpha_scale: float = 1.0
) -> list[Layer]:
    grid = build_model_grid(scene, scene.get_members(member_index), resolution)
    low, high = _compute_target_range(scene)
    predictions = predict_in_target_units(scene, _get_predictor(scene, member_index), grid.x)
    fractions = (predictions - low) / (high - low)
    contours = np.concatenate(
        [grid.compute_contour(fractions, level) for level in np.linspace(0, 1, 9)[1:-1]]
    )
    contour_line = Line(contours[:, 0], contours[:, 1], Stroke("foreground", alpha=0.25))
    return [grid.build_raster(apply_colour_map(fractions), 0.38 * alpha_scale), contour_line]


def _get_predictor(scene: Scene, member_index: int) -> Callable[[Array], Array]:
    if member_index == COMMITTEE_INDEX:
        return scene.committee
    return scene.committee.get_member_predictor(member_index)


def _compute_target_range(scene: Scene) -> tuple[float, float]:
    return compute_inlier_range(scene.dataset.y)


def sample_x_axis(scene: Scene, member_index: int = COMMITTEE_INDEX) -> tuple[Array, Array]:
    """Return ascending x positions within the view limits, and their preprocessed inputs.

    The positions include both sides of each threshold of `member_index`, so that its steps are
    vertical.
    """
    limits = get_plotted_rows(scene).view_limits[0]
    x_positions = np.linspace(*limits, CURVE_POINT_COUNT)
    jump_positions, jump_inputs = sample_jumps(
        scene.get_members(member_index), scene.projection, limits, MAX_JUMPS
    )
    # A regular sample next to a jump is redundant. The first and last are kept to span the view.
    redundant_indices = np.searchsorted(x_positions, jump_positions)
    x_positions = np.delete(
        x_positions,
        redundant_indices[(redundant_indices > 0) & (redundant_indices < CURVE_POINT_COUNT - 1)],
    )
    inputs = np.hstack(
        [scene.projection.inverse_transform(np.stack([x_positions, 0 * x_positions])), jump_inputs]
    )
    x_positions = np.hstack([x_positions, jump_positions])
    order = x_positions.argsort(kind="stable")
    return x_positions[order], inputs[:, order]


def predict_in_target_units(scene: Scene, predict: Callable[[Array], Array], x: Array) -> Array:
    return scene.fold.preprocessor.to_target_units(predict(x)[0])
