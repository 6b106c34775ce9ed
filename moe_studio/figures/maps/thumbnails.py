"""Thumbnail maps of a member, the gate or the committee, with a sample of the rows."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache

import numpy as np

from moe_studio.common.arrays import Array, compute_argmax
from moe_studio.data.outliers import compute_inlier_range
from moe_studio.figures.maps import classification, regression
from moe_studio.figures.maps.grid import COARSE_RESOLUTION, get_grid, get_plotted_rows
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.description import Layer, Marker, Points, Raster
from moe_studio.figures.spec.palette import (
    apply_colour_map,
    get_class_colour,
    get_class_marker,
    to_rgb,
)
from moe_studio.machines.framework.model import COMMITTEE_INDEX, GATE_INDEX

MAX_THUMBNAIL_ROWS = 200
MAX_RASTERIZED_ROWS = 600
THUMBNAIL_MARKER_SIZE = 3.5


def build_thumbnail_layers(scene: Scene, member_index: int) -> list[Layer]:
    if not scene.is_layer_visible("background") and scene.projection.slice_note:
        return [_rasterize_row_predictions(scene, member_index)]
    build_background = (
        classification.build_member_background
        if scene.dataset.classes
        else regression.build_member_background
    )
    return build_background(scene, member_index, COARSE_RESOLUTION, alpha_scale=2)


def _rasterize_row_predictions(scene: Scene, member_index: int) -> Raster:
    """Return a raster of rows coloured by prediction. An expert shows only its routed rows."""
    plotted_rows = get_plotted_rows(scene)
    committee = scene.committee
    x = plotted_rows.rows.x[:, :MAX_RASTERIZED_ROWS]
    positions = plotted_rows.positions[:, :MAX_RASTERIZED_ROWS]
    if scene.model.is_gated and member_index != COMMITTEE_INDEX:
        expert_indices = compute_argmax(committee.compute_soft_weights(x))
        if member_index == GATE_INDEX:
            return rasterize_rows_by_member(scene, positions, expert_indices)
        member_mask = expert_indices == member_index
        x = x[:, member_mask]
        positions = positions[:, member_mask]
    if member_index == COMMITTEE_INDEX:
        outputs = committee(x)
    else:
        outputs = committee.get_member_predictor(member_index)(x)
    if scene.dataset.classes:
        class_colours = to_rgb([get_class_colour(code) for code in range(len(outputs))])
        colours = class_colours[compute_argmax(outputs)]
    else:
        low, high = compute_inlier_range(scene.dataset.y)
        colours = apply_colour_map(
            (scene.fold.preprocessor.to_target_units(outputs[0]) - low) / (high - low)
        )
    return get_grid(scene, COARSE_RESOLUTION).rasterize_points(positions, colours)


def build_routed_row_layers(scene: Scene, member_index: int) -> list[Layer]:
    """Return a layer of the rows that the gate routes to `member_index`, coloured by expert."""
    plotted_rows = get_plotted_rows(scene)
    expert_indices = compute_argmax(
        scene.committee.compute_soft_weights(plotted_rows.rows.x[:, :MAX_RASTERIZED_ROWS])
    )
    routed_indices = np.flatnonzero((expert_indices == member_index) | (member_index == GATE_INDEX))
    return [
        rasterize_rows_by_member(
            scene, plotted_rows.positions[:, routed_indices], expert_indices[routed_indices]
        )
    ]


def rasterize_rows_by_member(scene: Scene, positions: Array, member_indices: Array) -> Raster:
    colours = to_rgb(
        [scene.get_member_colour(index) for index in range(len(scene.committee.members))]
    )
    return get_grid(scene, COARSE_RESOLUTION).rasterize_points(positions, colours[member_indices])


def select_thumbnail_rows(scene: Scene) -> Array:
    """Return the training rows that thumbnails show, as indices into `get_plotted_rows`."""
    return np.flatnonzero(~get_plotted_rows(scene).holdout_mask)[:MAX_THUMBNAIL_ROWS]


def build_thumbnail_rows(
    scene: Scene, plotted_indices: Array, size: float | Array = THUMBNAIL_MARKER_SIZE
) -> Points:
    """Return the points of the rows at `plotted_indices`, which index `get_plotted_rows`."""
    plotted_rows = get_plotted_rows(scene)
    return build_thumbnail_points(
        scene,
        plotted_rows.positions[:, plotted_indices],
        plotted_rows.rows.y[plotted_indices],
        size,
    )


def build_thumbnail_points(
    scene: Scene, positions: Array, y: Array, size: float | Array = THUMBNAIL_MARKER_SIZE
) -> Points:
    """Return points at the (2, point) `positions`, with larger markers for a small dataset."""
    size = size * (1.8 if len(scene.train_rows) <= 40 else 1)
    if not scene.dataset.classes:
        return Points(positions[0], positions[1], [Marker("muted", alpha=0.6)], size=size)
    markers = [get_class_marker(code) for code in range(len(scene.dataset.classes))]
    return Points(positions[0], positions[1], markers, y, size)


def get_cached_layers(
    scene: Scene, cache_key: Hashable, build_layers: Callable[[], list[Layer]]
) -> Sequence[Layer]:
    """Return the result of `build_layers`, cached under `cache_key` while only the probe moves."""
    layer_cache = _get_layer_cache(
        scene.fold,
        scene.step,
        scene.projection,
        get_plotted_rows(scene).view_limits,
        scene.muted_members,
        scene.detail_scale,
        scene.is_layer_visible("background"),
    )
    if cache_key not in layer_cache:
        layer_cache[cache_key] = build_layers()
    return layer_cache[cache_key]


@lru_cache(maxsize=1)
def _get_layer_cache(*_: Hashable) -> dict[Hashable, list[Layer]]:
    """Return an empty dictionary whenever the arguments change, and otherwise the previous one."""
    return {}
