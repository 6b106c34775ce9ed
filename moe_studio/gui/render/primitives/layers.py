"""Painting of figure layers, and the pyqtgraph items that display them across frames."""

from math import ceil
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath, QPixmap, QTransform

from moe_studio.common.arrays import Array
from moe_studio.figures.spec.description import (
    Band,
    Boxes,
    Labels,
    Layer,
    Line,
    Points,
    Raster,
    ViewLimits,
)
from moe_studio.gui.render.primitives import pens
from moe_studio.gui.render.primitives.comparison import count_equal_layers
from moe_studio.gui.widgets import theme


def paint_layer(painter: QPainter, layer: Layer, transform: QTransform) -> None:
    """Paint `layer`, which `transform` maps to pixels. `Points` layers are ignored."""
    if isinstance(layer, Raster):
        (left, right), (bottom, top) = layer.view_limits
        rect = transform.mapRect(QRectF(left, bottom, right - left, top - bottom))
        pixels = layer.pixels
        if layer.edges is not None:
            # While the user zooms in, the previous raster can be far larger than the device.
            rect &= QRectF(painter.window())
            pixels = _resample_raster(
                pixels, layer.edges, rect, transform, pens.get_pixel_ratio(painter)
            )
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, layer.is_smooth)
        painter.drawImage(rect, pens.to_qimage(pixels[::-1]))
    elif isinstance(layer, Line):
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        pen = pens.build_pen(layer.stroke, pens.get_pixel_ratio(painter))
        if layer.square_caps:
            pen.setCapStyle(Qt.PenCapStyle.SquareCap)
        painter.strokePath(transform.map(build_line_path(layer)), pen)
    elif isinstance(layer, Band):
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for polygon in layer.compute_polygons():
            path = pg.arrayToQPath(*polygon.astype(float).T)
            painter.fillPath(transform.map(path), theme.resolve_colour(layer.colour, layer.alpha))
    elif isinstance(layer, Boxes):
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        for box in layer.boxes:
            rect = QRectF(
                QPointF(box.x_range[0], box.y_range[0]), QPointF(box.x_range[1], box.y_range[1])
            )
            painter.fillRect(transform.mapRect(rect), theme.resolve_colour(box.colour, box.alpha))
    elif isinstance(layer, Labels):
        metrics = painter.fontMetrics()
        for label in layer.labels:
            text_width = metrics.horizontalAdvance(label.text)
            offset = QPointF(
                5 if label.align == "left" else -text_width / 2, metrics.capHeight() / 2
            )
            painter.setPen(theme.resolve_colour(label.colour))
            painter.drawText(transform.map(QPointF(label.x, label.y)) + offset, label.text)


def _resample_raster(
    pixels: Array,
    edges: tuple[Array, Array],
    rect: QRectF,
    transform: QTransform,
    pixel_ratio: float,
) -> Array:
    """Resample `pixels`, which have uneven `edges`, to the device pixels of `rect`."""
    x_edges = edges[0] * transform.m11() + transform.dx()
    y_edges = edges[1] * transform.m22() + transform.dy()
    column_count = ceil(rect.width() * pixel_ratio)
    row_count = ceil(rect.height() * pixel_ratio)
    x_centres = np.linspace(rect.left(), rect.right(), 2 * column_count + 1)[1::2]
    y_centres = np.linspace(rect.bottom(), rect.top(), 2 * row_count + 1)[1::2]
    column_indices = np.searchsorted(x_edges[1:-1], x_centres)
    row_indices = np.searchsorted(-y_edges[1:-1], -y_centres)  # The painter's y runs downward.
    return np.asarray(
        pixels.view(np.uint32).take(column_indices, axis=1).take(row_indices, axis=0).view(np.uint8)
    )


def build_pixel_transform(view_limits: ViewLimits, rect: QRectF) -> QTransform:
    """Return the transform that maps `view_limits` to `rect`, with the y axis flipped."""
    (left, right), (bottom, top) = view_limits
    transform = QTransform.fromTranslate(rect.left(), rect.bottom())
    transform.scale(rect.width() / (right - left), -rect.height() / (top - bottom))
    return transform.translate(-left, -bottom)


def build_line_path(line: Line) -> QPainterPath:
    if not np.isfinite(line.y).any():
        return QPainterPath()
    # A step function has many samples inside its horizontal segments, which only slow the stroke.
    x, y = line.x.astype(float), line.y.astype(float)
    is_vertex = np.ones(len(x), bool)
    is_vertex[1:-1] = ~(
        (y[:-2] == y[1:-1]) & (y[1:-1] == y[2:]) & (x[:-2] <= x[1:-1]) & (x[1:-1] <= x[2:])
    )
    path: QPainterPath = pg.arrayToQPath(x[is_vertex], y[is_vertex], "finite")
    return path


class LayerGroupItem(pg.GraphicsObject):  # type: ignore[misc]
    """Paints consecutive layers other than `Points`, as one item to reduce scene overhead."""

    def __init__(self) -> None:
        super().__init__()
        self._layers: list[Layer] = []
        self._theme = theme.get_current_theme()
        #: The number of leading layers that the last change left as they were.
        self._static_count = 0
        #: An image of those layers, which is valid for `_cache_key`.
        self._static_pixmap = QPixmap()
        self._cache_key: tuple[object, ...] = ()

    def show_layers(self, layers: list[Layer]) -> None:
        is_same_theme = self._theme is theme.get_current_theme()
        equal_count = count_equal_layers(layers, self._layers) if is_same_theme else 0
        if equal_count == len(layers) == len(self._layers):
            return
        if equal_count != self._static_count:
            self._cache_key = ()
        self._static_count = equal_count
        self._layers = layers
        self._theme = theme.get_current_theme()
        self.update()

    def boundingRect(self) -> QRectF:
        return self.viewRect() or QRectF()

    def viewTransformChanged(self) -> None:
        super().viewTransformChanged()
        self.prepareGeometryChange()

    def paint(self, painter: QPainter, *_: Any) -> None:
        transform = painter.transform()
        painter.resetTransform()
        if self._static_count:
            painter.drawPixmap(0, 0, self._render_static_layers(painter, transform))
        for layer in self._layers[self._static_count :]:
            paint_layer(painter, layer, transform)

    def _render_static_layers(self, painter: QPainter, transform: QTransform) -> QPixmap:
        """Return the cached image of the static layers, such as curves under a moving cursor."""
        size = self.getViewWidget().viewport().size()
        pixel_ratio = pens.get_pixel_ratio(painter)
        cache_key = transform, size, pixel_ratio, painter.font()
        if cache_key != self._cache_key:
            self._cache_key = cache_key
            self._static_pixmap = QPixmap(size * pixel_ratio)
            self._static_pixmap.setDevicePixelRatio(pixel_ratio)
            self._static_pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(self._static_pixmap) as pixmap_painter:
                pixmap_painter.setFont(painter.font())
                for layer in self._layers[: self._static_count]:
                    paint_layer(pixmap_painter, layer, transform)
        return self._static_pixmap


class PointsItem(pg.ScatterPlotItem):  # type: ignore[misc]
    """Displays one `Points` layer, and updates its data only when the layer changes."""

    def __init__(self) -> None:
        super().__init__(antialias=True)
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        self._render_key: tuple[object, ...] = ()

    def boundingRect(self) -> QRectF:
        """Return the visible range, which is cheaper to find than the bounds of the markers."""
        return self.viewRect() or QRectF()

    def show_layers(self, layers: list[Layer]) -> None:
        (points,) = layers
        assert isinstance(points, Points)
        marker_indices = (
            np.zeros(len(points.x), int) if points.marker_indices is None else points.marker_indices
        )
        array_bytes = (
            np.asarray(array).tobytes()
            for array in (points.x, points.y, marker_indices, points.size)
        )
        pixel_ratio = self.getViewWidget().devicePixelRatioF()
        render_key = theme.get_current_theme(), pixel_ratio, list(points.markers), *array_bytes
        if render_key == self._render_key:
            return
        self._render_key = render_key
        style_table = np.empty((len(points.markers), 3), object)
        for index, marker in enumerate(points.markers):
            pen, brush = pens.get_marker_style(marker, pixel_ratio)
            style_table[index] = pens.build_symbol_path(marker.shape), pen, brush
        symbols, outline_pens, brushes = style_table[marker_indices].T
        size = points.size * theme.get_current_theme().text_scale ** 0.5
        self.setData(points.x, points.y, symbol=symbols, pen=outline_pens, brush=brushes, size=size)
