"""Grids and curves that follow the thresholds of trees, so that each jump is drawn where it is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from moe_studio.common.arrays import Array, compute_argmax
from moe_studio.figures.maps.grid import FINE_RESOLUTION, Grid, get_grid
from moe_studio.figures.scene.projection import Projection
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.description import Line, Range, Raster, Stroke
from moe_studio.learning.tree import DecisionTree
from moe_studio.machines.framework.committee import Member

#: Thresholds closer than this fraction of the axis differ only by rounding, and count as one.
MERGE_TOLERANCE = 1e-5
#: The distance of a sample from the threshold beside it, as a fraction of the axis.
SAMPLE_OFFSET = 1e-5


@dataclass(frozen=True, eq=False)
class ThresholdGrid(Grid):
    """A grid with unequal cells, for a model that jumps at some of the cells' edges."""

    #: For x and for y: the ascending positions of the edges, including the view limits.
    edges: tuple[Array, Array]

    def build_raster(self, colours: Array, alpha: Array | float) -> Raster:
        return replace(super().build_raster(colours, alpha), is_smooth=False, edges=self.edges)

    def _smooth_scores(self, scores: Array) -> Array:
        """Return `scores` unchanged: smoothing would move a jump off its threshold."""
        return scores


@dataclass(frozen=True, eq=False)
class StepGrid(ThresholdGrid):
    """A grid for a model that is constant within each cell. Its lines run along cell edges."""

    def compute_contour(self, values: Array, level: float = 0.0) -> Array:
        return self._trace_edges(values > level)

    def build_boundary_line(self, scores: Array, stroke: Stroke) -> Line:
        x, y = self._trace_edges(compute_argmax(scores)).T
        return Line(x, y, stroke, square_caps=stroke.line_style == "solid")

    def _trace_edges(self, labels: Array) -> Array:
        """Return the segments between cells of unequal `labels`: (point, 2), broken by NaN."""
        labels = labels.reshape(len(self.y_centres), len(self.x_centres))
        x_edges, y_edges = self.edges
        horizontal = _find_segments(labels, x_edges, y_edges)
        vertical = _find_segments(labels.T, y_edges, x_edges)[:, ::-1]
        return np.vstack([horizontal, vertical])


@dataclass(frozen=True, eq=False)
class ObliqueTreeGrid(Grid):
    """A regular grid for trees on a PCA or LDA plane, where the splits are oblique lines."""

    def _smooth_scores(self, scores: Array) -> Array:
        """Smooth the winner's indicator, since `scores` would shift the line to the weaker side."""
        return super()._smooth_scores(np.arange(len(scores))[:, None] == compute_argmax(scores))


def build_model_grid(
    scene: Scene, members: Sequence[Member], column_count: int = FINE_RESOLUTION
) -> Grid:
    """Return the grid for a model made of `members`. It has no more cells than `get_grid` gives."""
    grid, projection = get_grid(scene, column_count), scene.projection
    trees = [member for member in members if isinstance(member, DecisionTree)]
    has_only_trees = len(trees) == len(members)
    if not trees:
        return grid
    if projection.plane.kind != "inputs":
        if not has_only_trees:
            return grid
        return ObliqueTreeGrid(grid.view_limits, grid.x_centres, grid.y_centres, grid.x)
    x_thresholds, y_thresholds = (
        _to_positions(projection, axis, find_thresholds(trees, projection, axis, limits))
        for axis, limits in enumerate(grid.view_limits)
    )
    x_limits, y_limits = grid.view_limits
    if has_only_trees:
        cell_count = grid.x.shape[1]
        max_columns = max(len(grid.x_centres), cell_count // (len(np.unique(y_thresholds)) + 1))
        x_edges = _build_edges(x_thresholds, x_limits, max_columns)
        y_edges = _build_edges(y_thresholds, y_limits, cell_count // (len(x_edges) - 1))
        x_centres, y_centres = _compute_midpoints(x_edges), _compute_midpoints(y_edges)
    else:
        x_centres, x_edges = _snap_samples(grid.x_centres, x_thresholds, x_limits)
        y_centres, y_edges = _snap_samples(grid.y_centres, y_thresholds, y_limits)
    points = np.stack([np.tile(x_centres, len(y_centres)), np.repeat(y_centres, len(x_centres))])
    grid_type = StepGrid if has_only_trees else ThresholdGrid
    return grid_type(
        grid.view_limits,
        x_centres,
        y_centres,
        projection.inverse_transform(points),
        (x_edges, y_edges),
    )


def sample_jumps(
    members: Sequence[Member], projection: Projection, limits: Range, max_count: int
) -> tuple[Array, Array]:
    """For a model of one input, sample both sides of at most `max_count` thresholds in `limits`.

    Return the samples' positions and their prepared inputs, shaped (1, sample).
    """
    trees = [member for member in members if isinstance(member, DecisionTree)]
    thresholds = find_thresholds(trees, projection, 0, limits)
    if len(thresholds):
        thresholds = _select_thresholds(
            thresholds, (thresholds[0], thresholds[-1] + 1e-6), max_count
        )
    # Inputs are float32, so these are the last value at or below a threshold, and the next value.
    below = thresholds.astype(np.float32)
    below = np.where(below > thresholds, np.nextafter(below, -np.inf), below)
    inputs = np.column_stack([below, np.nextafter(below, np.inf)]).ravel()
    return _to_positions(projection, 0, inputs.astype(float)), inputs[None]


def find_thresholds(
    trees: Sequence[DecisionTree], projection: Projection, axis: int, limits: Range
) -> Array:
    """Return the thresholds on the input of `axis` that lie within `limits` on the map.

    They are ascending and in prepared units, with one entry for each split that uses them.
    """
    feature = np.abs(projection.basis[axis]).argmax()
    scale = projection.basis[axis, feature]
    if not trees or not scale:
        return np.empty(0)
    features = np.concatenate([tree.feature for tree in trees])
    thresholds = np.concatenate([tree.threshold for tree in trees])
    is_split = np.concatenate([tree.children[0] != tree.children[1] for tree in trees])
    low, high = (np.array(limits) - projection.offset[axis]) / scale
    is_visible = (features == feature) & (low < thresholds) & (thresholds < high)
    return np.asarray(np.sort(thresholds[is_split & is_visible]))


def _to_positions(projection: Projection, axis: int, inputs: Array) -> Array:
    return np.asarray(inputs * projection.basis[axis].sum() + projection.offset[axis])


def _select_thresholds(thresholds: Array, limits: Range, max_count: int) -> Array:
    """Return at most `max_count` distinct values of the ascending `thresholds`.

    If there are more, keep the most used in each bin of the finest binning that leaves few enough.
    """
    tolerance = MERGE_TOLERANCE * (limits[1] - limits[0])
    starts = np.flatnonzero(np.diff(thresholds, prepend=-np.inf) > tolerance)
    values = thresholds[starts]
    use_counts = np.diff(starts, append=len(thresholds))
    selected = values
    for bins_per_value in (8, 4, 2, 1.5, 1):
        if len(selected) <= max_count:
            break
        selected = _select_most_used(values, use_counts, limits, int(bins_per_value * max_count))[1]
    return selected


def _select_most_used(
    values: Array, use_counts: Array, limits: Range, bin_count: int
) -> tuple[Array, Array]:
    """Return the occupied ones of `bin_count` equal bins, and the most used value in each."""
    order = np.argsort(-use_counts, kind="stable")
    bins = np.interp(values[order], limits, (0, bin_count)).astype(int).clip(0, bin_count - 1)
    occupied_bins, first_indices = np.unique(bins, return_index=True)
    return occupied_bins, values[order[first_indices]]


def _build_edges(thresholds: Array, limits: Range, max_cells: int) -> Array:
    return np.hstack([limits[0], _select_thresholds(thresholds, limits, max_cells - 1), limits[1]])


def _snap_samples(samples: Array, thresholds: Array, limits: Range) -> tuple[Array, Array]:
    """Return `samples` with a pair moved to the two sides of each threshold, and the edges."""
    values, use_counts = np.unique(thresholds, return_counts=True)
    pair_count = len(samples) // 2
    extent = limits[1] - limits[0]
    paired_limits = limits[0], limits[0] + extent * 2 * pair_count / len(samples)
    pairs, selected = _select_most_used(values, use_counts, paired_limits, pair_count)
    snapped = samples.copy()
    snapped[2 * pairs] = selected - SAMPLE_OFFSET * extent
    snapped[2 * pairs + 1] = selected + SAMPLE_OFFSET * extent
    snapped = np.sort(snapped.clip(*limits))
    return snapped, np.hstack([limits[0], _compute_midpoints(snapped), limits[1]])


def _compute_midpoints(positions: Array) -> Array:
    return np.asarray(positions[:-1] + np.diff(positions) / 2)


def _find_segments(labels: Array, column_edges: Array, row_edges: Array) -> Array:
    """Return the maximal segments between adjacent rows of `labels` that differ, broken by NaN."""
    differs = np.zeros((len(labels) - 1, labels.shape[1] + 2), bool)
    differs[:, 1:-1] = labels[1:] != labels[:-1]
    rows, columns = np.nonzero(differs[:, 1:] != differs[:, :-1])  # Starts and ends alternate.
    segments = np.full((len(rows) // 2, 3, 2), np.nan)
    segments[:, :2, 0] = column_edges[columns].reshape(-1, 2)
    segments[:, :2, 1] = row_edges[rows + 1].reshape(-1, 2)
    return segments.reshape(-1, 2)
