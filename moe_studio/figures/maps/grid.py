"""The positions of the rows on a map, and the grid on which a model is evaluated."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from contourpy import FillType, LineType, SerialContourGenerator, ZInterp

from moe_studio.common.arrays import Array, compute_argmax
from moe_studio.data.dataset import Dataset
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.experiment.run import Fold
from moe_studio.figures.scene.projection import Projection
from moe_studio.figures.scene.scene import Scene, get_prepared_rows
from moe_studio.figures.spec.description import Colour, Line, Range, Raster, Stroke, ViewLimits
from moe_studio.figures.spec.palette import to_rgb

#: If more rows than this are in view, a sample is plotted. Zooming in reveals the others.
MAX_PLOTTED_ROWS = 4000
#: The number of grid columns of a full-size map, and of a thumbnail.
FINE_RESOLUTION = 200
COARSE_RESOLUTION = 72
#: The limits of width / height for a map with equal axis scales.
MIN_ASPECT_RATIO = 1.35
MAX_ASPECT_RATIO = 1.6
#: With fewer rows than this, the default view includes all of them.
MIN_ROWS_FOR_OUTLIERS = 10


@dataclass(frozen=True, eq=False)
class PlottedRows:
    """The rows that a map plots, in drawing order."""

    rows: PreparedRows
    #: Each row's index in the dataset, whether it is a holdout row, and the (2, row) positions.
    row_indices: Array
    holdout_mask: Array
    positions: Array
    view_limits: ViewLimits
    #: The limits without zoom, and the limits that also contain the outliers.
    default_limits: ViewLimits
    data_limits: ViewLimits
    #: The number of rows within `view_limits`, before sampling.
    in_view_count: int
    #: Whether both axes have the same unit, and should therefore have the same scale.
    has_equal_aspect: bool
    #: For each row outside the default view: the (2, row) position of its marker at the edge, and
    #: whether it is a holdout row. There are none in a view that the user has zoomed.
    edge_positions: Array
    edge_holdout_mask: Array


@dataclass(frozen=True, eq=False)
class Grid:
    """The cells of a map, at whose centres a model is evaluated for the background."""

    view_limits: ViewLimits
    x_centres: Array
    y_centres: Array
    #: The prepared inputs of every cell, (input, cell).
    x: Array

    def build_raster(self, colours: Array, alpha: Array | float) -> Raster:
        pixels = np.empty((self.x.shape[1], 4), np.uint8)
        pixels[:, :3] = colours
        pixels[:, 3] = 255 * alpha
        return Raster(pixels.reshape(len(self.y_centres), len(self.x_centres), 4), self.view_limits)

    def build_region_raster(
        self, scores: Array, colours: list[Colour], alpha: Array | float = 1.0
    ) -> Raster:
        """Colour each cell by its highest score, with an opacity that increases with that score."""
        uniform_score = 1 / len(scores)
        confidence = (
            (scores.max(axis=0) - uniform_score) / (1 - uniform_score)
            if uniform_score < 1
            else np.ones(scores.shape[1])
        )
        opacity = (0.07 + 0.27 * confidence.clip(0, 1)) * alpha
        cell_colours = to_rgb(colours).take(compute_argmax(scores), axis=0)
        return self.build_raster(cell_colours, opacity.clip(0, 1))

    @cached_property
    def _centre_meshes(self) -> tuple[Array, ...]:
        return np.meshgrid(self.x_centres, self.y_centres)

    def compute_contour(self, values: Array, level: float = 0.0) -> Array:
        """Return the contour of `values` at `level`, shaped (point, 2) with NaN separators.

        Cells whose value is not finite are excluded.
        """
        shape = len(self.y_centres), len(self.x_centres)
        x, y = self._centre_meshes
        # On a small grid, the masked arrays of `contour_generator` cost more than the contour.
        generator = SerialContourGenerator(
            x,
            y,
            values.reshape(shape),
            ~np.isfinite(values).reshape(shape),
            corner_mask=True,
            line_type=LineType.ChunkCombinedNan,
            fill_type=FillType.OuterOffset,
            quad_as_tri=False,
            z_interp=ZInterp.Linear,
        )
        vertices = generator.lines(level)[0][0]
        return np.empty((0, 2)) if vertices is None else np.vstack([vertices, [np.nan, np.nan]])

    def build_boundary_line(self, scores: Array, stroke: Stroke) -> Line:
        """Return the line along which the argmax of `scores` changes.

        Each segment is traced only once, so that a dashed stroke keeps its gaps.
        """
        scores = self._smooth_scores(scores)
        cell_codes = compute_argmax(scores)
        present_codes = np.flatnonzero(np.bincount(cell_codes))
        contours = [np.empty((0, 2))]
        for index, code in enumerate(present_codes[:-1]):
            margin = scores[code] - scores[present_codes[index + 1 :]].max(axis=0)
            contours.append(self.compute_contour(np.where(cell_codes < code, np.nan, margin)))
        vertices = np.concatenate(contours)
        return Line(vertices[:, 0], vertices[:, 1], stroke)

    def _smooth_scores(self, scores: Array) -> Array:
        """Smooth `scores` with a binomial kernel, which leaves a linear slope unchanged.

        Without smoothing, the contour of discontinuous scores, such as those of a hard gate, would
        be aliased.
        """
        z = scores.reshape(len(scores), len(self.y_centres), len(self.x_centres)).astype(np.float32)
        for lines in (z, z.mT) * 2:
            lines[:, 1:-1] = 0.25 * (lines[:, :-2] + lines[:, 2:]) + 0.5 * lines[:, 1:-1]
        return z.reshape(scores.shape)

    def rasterize_points(
        self, positions: Array, colours: Array, alpha: Array | float = 1.0
    ) -> Raster:
        """Return a raster with a small square at each of the (2, point) `positions`.

        This replaces the background where a slice would be misleading.
        """
        column_count = len(self.x_centres)
        row_count = len(self.y_centres)
        square_size = max(2, round(column_count / 40))  # In cells, so it scales with the grid.
        pixels = np.zeros((row_count, column_count, 4), np.uint8)
        columns, rows = (
            np.interp(coordinates, limits, (0, cell_count - square_size)).round().astype(int)
            for coordinates, limits, cell_count in zip(
                positions, self.view_limits, (column_count, row_count), strict=True
            )
        )
        rgba = np.column_stack([colours, np.broadcast_to(230 * alpha, len(colours))])
        for column_offset, row_offset in np.ndindex(square_size, square_size):
            pixels[rows + row_offset, columns + column_offset] = rgba
        return Raster(pixels, self.view_limits, is_smooth=False)


def get_plotted_rows(scene: Scene) -> PlottedRows:
    return _select_plotted_rows(scene.fold, scene.projection, scene.view.view_limits)


def get_grid(scene: Scene, resolution: int = FINE_RESOLUTION) -> Grid:
    # Many inputs, classes or members make each cell expensive, so the resolution is reduced.
    member_count = len(scene.model.build_committee(scene.step_count - 1).members)
    cell_cost = (
        (scene.train_rows.input_count + 4 * scene.train_rows.output_count)
        * (1 + member_count)
        / 200
    )
    resolution = max(resolution // 2, round(resolution / max(1, cell_cost) ** 0.3 / 8) * 8)
    resolution = round(
        resolution * (scene.detail_scale if scene.train_rows.input_count < 100 else 1)
    )
    return _build_grid(scene.projection, get_plotted_rows(scene).view_limits, resolution)


def get_bayes_predictions(scene: Scene) -> Array:
    """Return the conditional mean of the generating distribution at each cell of the map."""
    return _compute_bayes_predictions(scene.fold, get_grid(scene))


@lru_cache(maxsize=1)
def _compute_bayes_predictions(fold: Fold, grid: Grid) -> Array:
    assert fold.dataset.distribution is not None
    return fold.dataset.distribution.compute_conditional_mean(
        fold.preprocessor.to_data_units(grid.x)
    )


def compute_row_heights(dataset: Dataset) -> Array:
    """Return each row's y on a map of one input: its target, or a fixed jitter for classes."""
    return np.random.default_rng(0).random(len(dataset.y)) if dataset.classes else dataset.y


def compute_padded_range(values: Array, margin_fraction: float = 0.05) -> Range:
    low, high = float(values.min()), float(values.max())
    margin = (high - low) * margin_fraction or abs(high) * margin_fraction or 1.0
    return low - margin, high + margin


def _compute_inlier_range(positions: Array) -> Range:
    """Return a padded range without outliers, which would compress the other rows on the map.

    The bulk excludes one value or 1 % of the values, whichever is more, at each end. An outlier
    is further from the bulk than the bulk is wide.
    """
    if len(positions) < MIN_ROWS_FOR_OUTLIERS:
        return compute_padded_range(positions)
    tail_count = max(1, len(positions) // 100)
    bulk_indices = [tail_count, len(positions) - 1 - tail_count]
    low, high = np.partition(positions, bulk_indices)[bulk_indices].tolist()
    width = high - low
    if width:
        positions = positions[(positions >= low - width) & (positions <= high + width)]
    return compute_padded_range(positions)


def _has_common_unit(fold: Fold, projection: Projection, view_limits: ViewLimits) -> bool:
    """Return whether both axes have the same unit.

    Few datasets declare units, so two inputs must also have similar ranges.
    """
    if projection.plane.kind != "inputs" or not projection.axis_labels[1]:
        return projection.plane.kind == "pca"
    columns = (
        column
        for column in fold.dataset.columns
        if column.name in (projection.plane.x, projection.plane.y)
    )
    width, height = np.ptp(view_limits, axis=1)
    return len({column.unit for column in columns}) == 1 and 0.5 < width / height < 2.5


def _clamp_aspect_ratio(view_limits: ViewLimits) -> ViewLimits:
    """Expand `view_limits` about their centre to an aspect ratio that fits a panel or a page."""
    x_centre, y_centre = np.mean(view_limits, axis=1).tolist()
    width, height = np.ptp(view_limits, axis=1).tolist()
    half_width = max(width, MIN_ASPECT_RATIO * height) / 2
    half_height = max(height, width / MAX_ASPECT_RATIO) / 2
    x_limits = x_centre - half_width, x_centre + half_width
    y_limits = y_centre - half_height, y_centre + half_height
    return x_limits, y_limits


@lru_cache(maxsize=1)
def _project_rows(fold: Fold, projection: Projection) -> tuple[Array, Array]:
    """Return the dataset indices and the (2, row) positions of the training, then holdout, rows."""
    indices = np.concatenate([fold.split.train_indices, fold.split.holdout_indices])
    positions = np.hstack([projection.transform(rows.x) for rows in get_prepared_rows(fold)])
    if not projection.axis_labels[1]:
        positions[1] = compute_row_heights(fold.dataset)[indices]
    return indices, positions


@lru_cache(maxsize=2)
def _select_plotted_rows(
    fold: Fold, projection: Projection, view_limits: ViewLimits | None
) -> PlottedRows:
    row_indices, positions = _project_rows(fold, projection)
    default_limits = _compute_inlier_range(positions[0]), _compute_inlier_range(positions[1])
    has_equal_aspect = _has_common_unit(fold, projection, default_limits)
    is_default_view = view_limits is None
    if has_equal_aspect:
        default_limits = _clamp_aspect_ratio(default_limits)
    x_limits, y_limits = (
        (min(limits[0], padded_range[0]), max(limits[1], padded_range[1]))
        for limits, padded_range in zip(
            default_limits, map(compute_padded_range, positions), strict=True
        )
    )
    view_limits = view_limits or default_limits
    low, high = np.array(view_limits).T[:, :, None]
    in_view_mask = ((positions >= low) & (positions <= high)).all(axis=0)
    in_view_indices = np.flatnonzero(in_view_mask)
    outside_indices = np.flatnonzero(~in_view_mask & is_default_view)
    edge_margin = 0.02 * (high - low)
    # Rows are ordered by a multiplicative hash of their indices. The sample is then stable while
    # the view moves, and no class or split is always drawn on top.
    hashes = row_indices[in_view_indices].astype(np.uint32) * np.uint32(2654435761)
    if len(in_view_indices) > MAX_PLOTTED_ROWS:
        sample_indices = np.argpartition(hashes, MAX_PLOTTED_ROWS)[:MAX_PLOTTED_ROWS]
        plotted_indices = in_view_indices[sample_indices[hashes[sample_indices].argsort()]]
    else:
        plotted_indices = in_view_indices[hashes.argsort()]
    rows = fold.preprocessor.transform_rows(fold.dataset, row_indices[plotted_indices])
    holdout_mask = plotted_indices >= len(fold.split.train_indices)
    return PlottedRows(
        rows=rows,
        row_indices=row_indices[plotted_indices],
        holdout_mask=holdout_mask,
        positions=positions[:, plotted_indices],
        view_limits=view_limits,
        default_limits=default_limits,
        data_limits=(x_limits, y_limits),
        in_view_count=len(in_view_indices),
        has_equal_aspect=has_equal_aspect,
        edge_positions=positions[:, outside_indices].clip(low + edge_margin, high - edge_margin),
        edge_holdout_mask=outside_indices >= len(fold.split.train_indices),
    )


@lru_cache(maxsize=4)
def _build_grid(projection: Projection, view_limits: ViewLimits, resolution: int) -> Grid:
    x_centres, y_centres = (
        low + (high - low) * (np.arange(cell_count) + 0.5) / cell_count
        for (low, high), cell_count in zip(
            view_limits, (resolution, resolution * 3 // 4), strict=True
        )
    )
    points = np.stack([coordinates.ravel() for coordinates in np.meshgrid(x_centres, y_centres)])
    return Grid(view_limits, x_centres, y_centres, projection.inverse_transform(points))
