"""A figure with one map panel for each member, the gate and the committee."""

from dataclasses import replace
from typing import cast

import numpy as np

from moe_studio.figures.maps import classification, regression
from moe_studio.figures.maps.grid import FINE_RESOLUTION, get_plotted_rows
from moe_studio.figures.maps.rows import (
    build_background_if_visible,
    build_map_figure,
    build_row_keys,
    build_row_layers,
    describe_member_limit,
)
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.description import (
    Block,
    Figure,
    Layer,
    LegendKey,
    Line,
    Marker,
    Stroke,
)
from moe_studio.figures.spec.palette import get_class_colour
from moe_studio.figures.spec.panels import arrange_side_by_side
from moe_studio.machines.framework.model import COMMITTEE_INDEX, GATE_INDEX

MAX_MEMBER_PANELS = 10


def build_member_panels_tab(scene: Scene) -> list[Block]:
    member_indices = list(range(min(len(scene.committee.members), MAX_MEMBER_PANELS)))
    figures = [_build_member_panel(scene, index) for index in member_indices]
    if scene.model.is_gated:
        member_indices.append(GATE_INDEX)
        figures.append(cast(Figure, classification.build_gate_tab(scene)[0]))
    member_indices.append(COMMITTEE_INDEX)
    figures.append(_build_member_panel(scene, COMMITTEE_INDEX))
    member_noun = scene.model.member_noun.lower()
    combination = "the gate chooses among them" if scene.model.is_gated else "they are combined"
    caption = f"Each {member_noun} alone, and the committee's prediction once {combination}."
    caveat = describe_member_limit(scene, MAX_MEMBER_PANELS)
    if _is_coloured_by_prediction(scene):
        caveat = f"{regression.PREDICTION_COLOUR_CAVEAT} {caveat}".strip()
    panels = [
        replace(figure, title=scene.get_member_name(index))
        for index, figure in zip(member_indices, figures, strict=True)
    ]
    return arrange_side_by_side(panels, f"{caption} {caveat}".strip(), caveat)


def get_member_panel_overrides(scene: Scene) -> dict[str, bool]:
    """Show holdout rows if colours are predictions, because members differ most on those rows."""
    shows_holdout = _is_coloured_by_prediction(scene) and scene.run.has_holdout
    return {"training": not shows_holdout, "holdout": shows_holdout, "mistakes": False}


def _is_coloured_by_prediction(scene: Scene) -> bool:
    """Return whether row colours show predictions, because no background or curve does."""
    return not scene.is_layer_visible("background") and not _has_curves(scene)


def _has_curves(scene: Scene) -> bool:
    return not scene.dataset.classes and scene.train_rows.input_count == 1


def _build_member_panel(scene: Scene, member_index: int) -> Figure:
    plotted_rows = get_plotted_rows(scene)
    committee = scene.committee
    is_committee = member_index == COMMITTEE_INDEX
    x = plotted_rows.rows.x
    member_mask = np.ones(len(plotted_rows.rows), bool)
    predict = committee if is_committee else committee.get_member_predictor(member_index)
    keys = build_row_keys(scene, has_class_keys=True)
    if scene.model.is_gated and not is_committee:
        member_mask = committee.compute_soft_weights(x).argmax(axis=0) == member_index
        keys.append(classification.OTHER_EXPERT_KEY)
    if _has_curves(scene):
        x_positions, curve_inputs = regression.sample_x_axis(scene, member_index)
        curve = Line(
            x_positions,
            regression.predict_in_target_units(scene, predict, curve_inputs),
            Stroke(scene.get_member_colour(member_index), 2.5),
        )
        row_layers = build_row_layers(
            scene, np.zeros(len(member_mask), int), ["muted"], member_mask
        )
        if not scene.is_layer_visible("holdout"):
            keys.append(LegendKey("training", Marker("muted")))
        return build_map_figure(scene, "", [*row_layers, curve], keys, caption="")
    if scene.dataset.classes:
        outputs = predict(x)
        codes = outputs.argmax(axis=0) if _is_coloured_by_prediction(scene) else plotted_rows.rows.y
        colours = [get_class_colour(code) for code in range(len(scene.dataset.classes))]
        row_layers = build_row_layers(
            scene, codes, colours, member_mask, outputs, uses_class_shapes=True
        )
    else:
        if _is_coloured_by_prediction(scene):
            values = regression.predict_in_target_units(scene, predict, x)
        else:
            values = scene.dataset.y[plotted_rows.row_indices]
        row_layers, colour_keys = regression.build_colour_mapped_rows(scene, values, member_mask)
        keys = [*colour_keys, *keys]
    layers = [*_build_panel_background(scene, member_index), *row_layers]
    return build_map_figure(scene, "", layers, keys, caption="")


def _build_panel_background(scene: Scene, member_index: int) -> list[Layer]:
    if member_index == COMMITTEE_INDEX and scene.dataset.classes:
        return classification.build_committee_background(scene)
    map_module = classification if scene.dataset.classes else regression
    return build_background_if_visible(
        scene, lambda: map_module.build_member_background(scene, member_index, FINE_RESOLUTION // 2)
    )
