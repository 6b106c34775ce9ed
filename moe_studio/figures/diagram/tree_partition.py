"""The map beside a drawn tree: the cells of its leaves, with that of the probe outlined."""

from collections.abc import Iterator, Sequence

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.figures.diagram.data_units import skip_empty_splits
from moe_studio.figures.maps.grid import get_plotted_rows
from moe_studio.figures.maps.thumbnails import (
    MAX_RASTERIZED_ROWS,
    build_thumbnail_layers,
    build_thumbnail_points,
    build_thumbnail_rows,
    get_cached_layers,
    select_thumbnail_rows,
)
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.description import Layer, Line, Marker, Points, Stroke
from moe_studio.figures.spec.palette import FADED_ALPHA
from moe_studio.learning.tree import LeafNode, SplitNode

PATH_STROKE = Stroke("alert", 3)
CELL_STROKE = Stroke("muted", 0.8)
ROW_MARKER_SIZE = 5
LEAF_MARKER_SIZE = 8


def build_partition_layers(
    scene: Scene,
    member_index: int,
    root: SplitNode | LeafNode,
    splits: Sequence[tuple[SplitNode, bool]],
) -> list[Layer]:
    """Return the cells of the leaves, and an outline of the cell to which `splits` lead.

    A plane that is only a slice has no such cells, so the rows of other leaves are faded.
    """
    if scene.projection.slice_note:
        return _build_leaf_row_layers(scene, splits)
    (left, right), (bottom, top) = get_plotted_rows(scene).view_limits
    view_polygon = np.array([[left, right, right, left], [bottom, bottom, top, top]], float)

    def build_layers() -> list[Layer]:
        return [
            *build_thumbnail_layers(scene.unmuted_scene, member_index),
            _build_outlines(list(_iter_cells(scene, root, view_polygon)), CELL_STROKE),
            build_thumbnail_rows(scene, select_thumbnail_rows(scene), ROW_MARKER_SIZE),
        ]

    probe_cell = view_polygon
    for split, is_above in splits:
        probe_cell = _clip_polygon(scene, probe_cell, split, is_above)
    layers = get_cached_layers(scene, ("partition", member_index), build_layers)
    return [*layers, _build_outlines([probe_cell], PATH_STROKE)]


def _build_leaf_row_layers(scene: Scene, splits: Sequence[tuple[SplitNode, bool]]) -> list[Layer]:
    plotted_rows = get_plotted_rows(scene)
    indices = np.flatnonzero(~plotted_rows.holdout_mask)[:MAX_RASTERIZED_ROWS]
    positions = plotted_rows.positions[:, indices]
    leaf_mask = np.ones(len(indices), bool)
    for split, is_above in splits:
        values = plotted_rows.rows.x[split.input_index, indices].astype(float)
        leaf_mask &= (values > split.threshold) == is_above
    other_x, other_y = positions[:, ~leaf_mask]
    leaf_targets = plotted_rows.rows.y[indices[leaf_mask]]
    return [
        Points(other_x, other_y, [Marker("muted", alpha=FADED_ALPHA)], size=ROW_MARKER_SIZE),
        build_thumbnail_points(scene, positions[:, leaf_mask], leaf_targets, LEAF_MARKER_SIZE),
    ]


def _iter_cells(scene: Scene, node: SplitNode | LeafNode, polygon: Array) -> Iterator[Array]:
    """Yield the part of `polygon` that belongs to each leaf under `node`."""
    node = skip_empty_splits(node)
    if isinstance(node, LeafNode):
        yield polygon
    elif polygon.size:
        for is_above, child in ((False, node.left), (True, node.right)):
            yield from _iter_cells(scene, child, _clip_polygon(scene, polygon, node, is_above))


def _clip_polygon(scene: Scene, polygon: Array, split: SplitNode, is_above: bool) -> Array:
    """Return the part of the convex `polygon`, shaped (2, vertex), on one side of `split`."""
    projection = scene.projection
    values = projection.inverse_basis[split.input_index] @ (polygon - projection.offset)
    margins = (values - split.threshold) * (1 if is_above else -1)
    vertices = []
    for index, margin in enumerate(margins):
        previous_margin = margins[index - 1]
        if (margin >= 0) != (previous_margin >= 0):
            fraction = margin / (margin - previous_margin)
            vertices.append((1 - fraction) * polygon[:, index] + fraction * polygon[:, index - 1])
        if margin >= 0:
            vertices.append(polygon[:, index])
    return np.reshape(vertices, (-1, 2)).T


def _build_outlines(polygons: Sequence[Array], stroke: Stroke) -> Line:
    separator = np.full((2, 1), np.nan)
    x, y = np.hstack(
        [part for polygon in polygons for part in (polygon, polygon[:, :1], separator)]
    )
    return Line(x, y, stroke)
