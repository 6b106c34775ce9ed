"""The map of the decision boundaries of equally weighted members and of their committee."""

from collections.abc import Iterator
from dataclasses import replace

from moe_studio.figures.maps.classification import BOUNDARY_STROKE, build_committee_background
from moe_studio.figures.maps.rows import (
    build_background_if_visible,
    build_map_figure,
    build_row_keys,
    build_rows_by_class,
    describe_member_limit,
)
from moe_studio.figures.maps.tree_grid import build_model_grid
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import TabSpec, is_classification
from moe_studio.figures.spec.description import Block, Layer, LegendKey, Stroke
from moe_studio.figures.spec.palette import build_placeholder_key

MAX_BOUNDARIES = 30


def build_boundaries_tab(scene: Scene) -> list[Block]:
    committee_layers = build_committee_background(scene, alpha=0.6)
    # The committee's raster is the bottom layer, and its boundary line is the top layer.
    layers = [
        *committee_layers[:1],
        *build_background_if_visible(scene, lambda: list(_iter_member_boundaries(scene))),
        *build_rows_by_class(scene),
        *committee_layers[1:],
    ]
    keys = [
        *build_row_keys(scene, has_class_keys=True),
        LegendKey("committee", BOUNDARY_STROKE),
        build_placeholder_key(scene.model.member_noun, 1),
    ]
    caveat = ""
    if scene.is_layer_visible("background"):
        caveat = describe_member_limit(scene, MAX_BOUNDARIES)
    title = "The members' boundaries"
    if scene.projection.slice_note:
        title += ", in a slice"
    background_caption = "Where the members' boundaries differ, the committee's runs between them."
    figure = build_map_figure(
        scene, title, layers, keys, caption="", background_caption=background_caption, caveat=caveat
    )
    return [replace(figure, caveat=caveat)]


def _iter_member_boundaries(scene: Scene) -> Iterator[Layer]:
    for index, member in enumerate(scene.committee.members[:MAX_BOUNDARIES]):
        if index in scene.muted_members:
            continue
        colour = scene.get_member_colour(index)
        if index == scene.view.highlighted_member:
            stroke = Stroke(colour, 3)
        else:
            stroke = Stroke(colour, 1, alpha=0.7 * scene.get_member_alpha(index))
        grid = build_model_grid(scene, [member])
        yield grid.build_boundary_line(member(grid.x), stroke)


def _get_layer_overrides(scene: Scene) -> dict[str, bool]:
    """Always show the boundaries, and hide the rows if the slice is not representative of them."""
    return {
        "background": True,
        "training": scene.is_slice_representative,
        "holdout": False,
        "mistakes": False,
    }


BOUNDARIES_TAB = TabSpec(
    panel="map",
    key="boundaries",
    title="Boundaries",
    build_blocks=build_boundaries_tab,
    conditions=(is_classification,),
    uses_member_colours=True,
    get_layer_overrides=_get_layer_overrides,
)
