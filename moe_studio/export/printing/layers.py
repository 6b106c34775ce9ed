"""Drawing of the layers of a `Figure` on matplotlib axes."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.image import PcolorImage
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path

from moe_studio.common.arrays import Array
from moe_studio.figures.spec.description import (
    Band,
    Boxes,
    Colour,
    Labels,
    Layer,
    LegendKey,
    Line,
    Marker,
    Points,
    Raster,
    Stroke,
)
from moe_studio.figures.spec.palette import MARKER_SHAPES, to_rgb

ROLE_COLOURS = {
    "foreground": "#14181d",
    "muted": "#606975",
    "alert": "#c8102e",
    "background": "#ffffff",
    "first": "#12307f",
    "second": "#7d2600",
    "third": "#00593a",
}
#: A layer with more points than this is rasterised, because an SVG would grow to megabytes.
MAX_VECTOR_POINTS = 1000
_LINE_STYLES: dict[str, Any] = {"solid": "-", "dashed": (0, (4, 2.5)), "dotted": (0, (1.2, 2))}
_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114]) / 255


class PrintStyle:
    """Converts colours, strokes and markers to matplotlib properties.

    In greyscale, `used_colours` are mapped to evenly spaced grey levels, in order of their luma.
    """

    def __init__(self, used_colours: Iterable[Colour], is_greyscale: bool, scale: float) -> None:
        #: The number of printed points per pixel of the figure description.
        self.scale = scale
        self._is_greyscale = is_greyscale
        data_colours = [colour for colour in used_colours if colour not in ROLE_COLOURS]
        self._luma_levels = np.unique(to_rgb(data_colours or ["#808080"]) @ _LUMA_WEIGHTS)
        level_count = len(self._luma_levels)
        self._grey_levels = np.linspace(0.12, 0.72 if level_count > 2 else 0.55, level_count)

    def to_rgba(self, colour: Colour, alpha: float = 1.0) -> tuple[float, float, float, float]:
        """Return the printed red, green, blue and alpha of `colour`, each from 0 to 1."""
        rgb = to_rgb([ROLE_COLOURS.get(colour, colour)])
        if self._is_greyscale and colour in ROLE_COLOURS:
            grey_level = 0 if colour == "alert" else 255 * rgb[0] @ _LUMA_WEIGHTS
            rgb = np.full((1, 3), grey_level).round()
        elif self._is_greyscale:
            rgb = self.convert_pixels(rgb)
        red, green, blue = (rgb[0] / 255).tolist()
        return red, green, blue, alpha

    def convert_pixels(self, pixels: Array) -> Array:
        """Return the printed colours of `pixels`, whose last axis is RGB or RGBA from 0 to 255."""
        if not self._is_greyscale:
            return pixels
        pixels = pixels.copy()
        luma = pixels[..., :3] @ _LUMA_WEIGHTS
        grey_levels = np.interp(luma, self._luma_levels, self._grey_levels)
        pixels[..., :3] = 255 * np.expand_dims(grey_levels, -1)
        return pixels

    def to_line_properties(self, stroke: Stroke) -> dict[str, Any]:
        """Return the keyword arguments of a `Line2D` that is drawn with `stroke`."""
        return {
            "color": self.to_rgba(stroke.colour, stroke.alpha),
            "linewidth": max(0.5, stroke.width * self.scale),
            "linestyle": _LINE_STYLES[stroke.line_style],
        }

    def build_legend_handle(self, legend_key: LegendKey, font_size: float) -> Line2D:
        symbol = legend_key.symbol
        if isinstance(symbol, Stroke):
            return Line2D([], [], **self.to_line_properties(symbol))
        marker_style, marker_diameter = _build_marker_style(symbol)
        colour = self.to_rgba(symbol.colour, symbol.alpha)
        return Line2D(
            [],
            [],
            linestyle="",
            marker=marker_style,
            markersize=0.7 * font_size * marker_diameter * legend_key.marker_scale,
            markerfacecolor=colour if symbol.is_filled else "none",
            markeredgecolor=colour,
            markeredgewidth=0 if symbol.is_filled else 0.7,
        )


def iter_layer_colours(layers: Iterable[Layer]) -> Iterator[Colour]:
    """Yield the colours of the points, bands, lines and boxes in `layers`."""
    for layer in layers:
        if isinstance(layer, Points):
            yield from (marker.colour for marker in layer.markers)
        elif isinstance(layer, Band):
            yield layer.colour
        elif isinstance(layer, Line):
            yield layer.stroke.colour
        elif isinstance(layer, Boxes):
            yield from (box.colour for box in layer.boxes)


def draw_layers(axes: Axes, layers: Iterable[Layer], print_style: PrintStyle) -> None:
    """Draw `layers` on `axes`, from the bottom layer to the top layer."""
    for layer_index, layer in enumerate(layers):
        z_order = 0.001 * layer_index
        if isinstance(layer, Raster):
            _draw_raster(axes, layer, print_style, z_order)
        elif isinstance(layer, Line):
            line_properties = print_style.to_line_properties(layer.stroke)
            axes.add_line(Line2D(layer.x, layer.y, zorder=z_order, **line_properties))
        elif isinstance(layer, Points):
            _draw_points(axes, layer, print_style, z_order)
        elif isinstance(layer, Band):
            face_colour = print_style.to_rgba(layer.colour, layer.alpha)
            axes.add_collection(
                PolyCollection(layer.compute_polygons(), facecolors=[face_colour], zorder=z_order)
            )
        elif isinstance(layer, Boxes):
            _draw_boxes(axes, layer, print_style, z_order)
        elif isinstance(layer, Labels):
            _draw_labels(axes, layer, print_style)


def _draw_boxes(axes: Axes, layer: Boxes, print_style: PrintStyle, z_order: float) -> None:
    polygons = []
    for box in layer.boxes:
        left, right = box.x_range
        bottom, top = box.y_range
        polygons.append([(left, bottom), (right, bottom), (right, top), (left, top)])
    face_colours = [print_style.to_rgba(box.colour, box.alpha) for box in layer.boxes]
    axes.add_collection(
        PolyCollection(
            polygons, facecolors=face_colours, edgecolors="white", linewidths=0.3, zorder=z_order
        )
    )


def _draw_labels(axes: Axes, layer: Labels, print_style: PrintStyle) -> None:
    for label in layer.labels:
        is_left_aligned = label.align == "left"
        axes.annotate(
            label.text,
            xy=(label.x, label.y),
            xytext=(3 if is_left_aligned else 0, 0),
            textcoords="offset points",
            ha="left" if is_left_aligned else "center",
            va="center_baseline",
            color=print_style.to_rgba(label.colour),
        )


def _draw_raster(axes: Axes, raster: Raster, print_style: PrintStyle, z_order: float) -> None:
    (left, right), (bottom, top) = raster.view_limits
    extent = left, right, bottom, top
    pixels = print_style.convert_pixels(raster.pixels)
    # Composite onto white, because a viewer may interpolate colour and alpha differently.
    alpha = pixels[..., 3:] / 255
    opaque_pixels = (pixels[..., :3] * alpha + 255 * (1 - alpha)).astype(np.uint8)
    if raster.edges is None:
        axes.imshow(
            opaque_pixels,
            extent=extent,
            origin="lower",
            aspect="auto",
            interpolation="bilinear",
            zorder=z_order,
        )
    else:
        x_edges, y_edges = raster.edges
        axes.add_image(
            PcolorImage(axes, x_edges, y_edges, opaque_pixels, extent=extent, zorder=z_order)
        )


def _draw_points(axes: Axes, points: Points, print_style: PrintStyle, z_order: float) -> None:
    """Draw `points` as one collection in their given order, so that no class is always on top."""
    if not len(points.x):
        return
    marker_indices = points.marker_indices
    if marker_indices is None:
        marker_indices = np.zeros(len(points.x), int)
    marker_colours = [print_style.to_rgba(marker.colour, marker.alpha) for marker in points.markers]
    colours = np.array(marker_colours)[marker_indices]
    is_filled = np.array([marker.is_filled for marker in points.markers])[marker_indices]
    diameters = np.broadcast_to(points.size, len(marker_indices)) * print_style.scale
    transparent_factors = [1, 1, 1, 0]
    collection = axes.scatter(
        points.x,
        points.y,
        s=np.square(diameters),
        facecolors=colours * np.where(is_filled[:, None], 1, transparent_factors),
        edgecolors=colours * np.where(is_filled[:, None], transparent_factors, 1),
        linewidths=max(0.45, 0.9 * print_style.scale),
        zorder=z_order,
        rasterized=len(marker_indices) > MAX_VECTOR_POINTS,
    )
    marker_paths = [_build_marker_path(marker) for marker in points.markers]
    collection.set_paths([marker_paths[index] for index in marker_indices])


def _build_marker_path(marker: Marker) -> Path:
    vertices = MARKER_SHAPES[marker.shape]
    return Path(np.vstack([vertices, vertices[:1]]), closed=True)


def _build_marker_style(marker: Marker) -> tuple[MarkerStyle, float]:
    """Return the style of `marker` and its diameter, which matplotlib normalises to 1."""
    diameter = 2 * float(np.abs(MARKER_SHAPES[marker.shape]).max())
    return MarkerStyle(_build_marker_path(marker)), diameter
