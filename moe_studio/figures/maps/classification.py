"""Classification maps: the gate's regions, the committee's decisions, and single members."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from moe_studio.common.arrays import Array, compute_argmax
from moe_studio.figures.maps.grid import FINE_RESOLUTION, Grid, get_grid, get_plotted_rows
from moe_studio.figures.maps.rows import (
    build_background_if_visible,
    build_map_figure,
    build_member_keys,
    build_row_keys,
    build_rows_by_class,
    build_rows_by_member,
    compute_member_alphas,
)
from moe_studio.figures.maps.tree_grid import build_model_grid
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.description import Block, Colour, Layer, LegendKey, Marker, Stroke
from moe_studio.figures.spec.palette import get_class_colour
from moe_studio.machines.framework.committee import Committee, normalise_outputs
from moe_studio.machines.framework.model import COMMITTEE_INDEX, GATE_INDEX

#: The committee's boundary is the widest line on a map. Small maps use the thin stroke.
BOUNDARY_STROKE = Stroke("foreground", 2)
THIN_BOUNDARY_STROKE = Stroke("foreground", 1, alpha=0.6)
OTHER_EXPERT_KEY = LegendKey("faint: another expert's row", Marker("muted", alpha=0.3))
#: The (colour, alpha) of each member.
type MemberStyles = tuple[tuple[Colour, float], ...]


def build_gate_tab(scene: Scene) -> list[Block]:
    gate_weights = scene.committee.compute_soft_weights(get_plotted_rows(scene).rows.x)
    layers = [
        *build_region_background(scene, scene.committee.compute_soft_weights),
        *build_rows_by_member(scene, gate_weights.argmax(axis=0)),
    ]
    keys = [*build_member_keys(scene), *build_row_keys(scene, has_class_keys=False)]
    figure = build_map_figure(
        scene,
        "The gate's choice",
        layers,
        keys,
        caption="Colour is the expert that the gate favours.",
        background_caption="Darker means a higher gate output.",
    )
    return [figure]


def build_decisions_tab(scene: Scene) -> list[Block]:
    layers = [*build_committee_background(scene), *build_rows_by_class(scene)]
    shading_condition = (
        "a larger vote margin" if scene.committee.uses_voting else "a higher probability"
    )
    background_caption = (
        f"The background shows the predicted class; darker means {shading_condition}."
    )
    keys = build_row_keys(scene, has_class_keys=True)
    return [build_map_figure(scene, "Decisions", layers, keys, "", background_caption)]


def build_committee_background(scene: Scene, alpha: float = 1.0) -> list[Layer]:
    def build_layers() -> list[Layer]:
        grid = build_model_grid(scene, scene.committee.members)
        return build_class_background(
            grid, scene.committee.predict_probabilities(grid.x), alpha, BOUNDARY_STROKE
        )

    return build_background_if_visible(scene, build_layers)


def format_node_name(expert_indices: range) -> str:
    return (
        f"Experts {expert_indices.start + 1}–{expert_indices.stop}"
        if len(expert_indices) > 1
        else f"Expert {expert_indices.stop}"
    )


def build_member_tab(scene: Scene) -> list[Block]:
    member_index = scene.view.member_index or 0
    x = get_plotted_rows(scene).rows.x
    predictions = scene.committee.get_member_predictor(member_index)(x)
    caption = "Rings mark the rows that it misclassifies."
    member_mask = np.ones(x.shape[1], bool)
    keys = build_row_keys(scene, has_class_keys=True)
    if scene.model.is_gated:
        keys.append(OTHER_EXPERT_KEY)
        member_mask = scene.committee.compute_soft_weights(x).argmax(axis=0) == member_index
        caption = (
            "Faint where the gate favours another expert. Rings mark its errors on its own rows."
        )
    layers = [
        *build_background_if_visible(
            scene, lambda: build_member_background(scene, member_index, FINE_RESOLUTION)
        ),
        *build_rows_by_class(scene, member_mask, predictions),
    ]
    return [build_map_figure(scene, scene.get_member_name(member_index), layers, keys, caption)]


def build_member_background(
    scene: Scene, member_index: int, resolution: int, alpha_scale: float = 1.0
) -> list[Layer]:
    """Return the layers that show the output of one member, the gate or the committee."""
    committee = scene.committee
    grid = build_model_grid(scene, scene.get_members(member_index), resolution)
    colours = [scene.get_member_colour(index) for index in range(len(committee.members))]
    if member_index == GATE_INDEX:
        gate_weights = _compute_gate_weights(committee, grid)
        return [grid.build_region_raster(gate_weights, colours, alpha_scale)]
    if member_index == COMMITTEE_INDEX:
        return build_class_background(grid, committee.predict_probabilities(grid.x), alpha_scale)
    alpha: Array | float = alpha_scale
    if scene.model.is_gated:
        alpha = alpha_scale * (0.25 + 0.75 * _compute_gate_weights(committee, grid)[member_index])
    return build_class_background(
        grid, normalise_outputs(committee.get_member_predictor(member_index)(grid.x)), alpha
    )


@lru_cache(maxsize=1)
def _compute_gate_weights(committee: Committee, grid: Grid) -> Array:
    """Return the soft weights at each cell of `grid`, which all thumbnails of a frame share."""
    return committee.compute_soft_weights(grid.x)


def build_class_background(
    grid: Grid,
    probabilities: Array,
    alpha: Array | float = 1.0,
    stroke: Stroke = THIN_BOUNDARY_STROKE,
) -> list[Layer]:
    colours = [get_class_colour(code) for code in range(len(probabilities))]
    return [
        grid.build_region_raster(probabilities, colours, alpha),
        grid.build_boundary_line(probabilities, stroke),
    ]


def build_region_background(scene: Scene, compute_scores: Callable[[Array], Array]) -> list[Layer]:
    """Return a background in the colour of the member with the highest score in each cell."""

    def build_layers() -> list[Layer]:
        grid = get_grid(scene)
        return build_region_layers(grid, compute_scores(grid.x), get_member_styles(scene))

    return build_background_if_visible(scene, build_layers)


def get_member_styles(scene: Scene) -> MemberStyles:
    alphas = compute_member_alphas(scene, len(scene.committee.members))
    return tuple((scene.get_member_colour(index), alpha) for index, alpha in enumerate(alphas))


def build_region_layers(grid: Grid, scores: Array, member_styles: MemberStyles) -> list[Layer]:
    colours, alphas = zip(*member_styles, strict=True)
    return [
        grid.build_region_raster(scores, [*colours], np.array(alphas)[compute_argmax(scores)]),
        grid.build_boundary_line(scores, Stroke("muted", 1.5)),
    ]
