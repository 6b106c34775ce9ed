"""Pens, brushes and symbols for the markers and strokes of a figure description."""

from functools import cache, lru_cache

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import (
    QBrush,
    QImage,
    QPainter,
    QPainterPath,
    QPen,
    QPixmap,
    QPolygonF,
    QTransform,
)

from moe_studio.common.arrays import Array
from moe_studio.figures.spec.description import Marker, Points, Stroke
from moe_studio.figures.spec.palette import MARKER_SHAPES
from moe_studio.gui.widgets import theme

_DASH_PATTERNS = {"dashed": (5.0, 3.5), "dotted": (1.5, 2.5)}


def build_pen(stroke: Stroke, pixel_ratio: float) -> QPen:
    """Return a cosmetic pen for `stroke`, given `pixel_ratio` device pixels per Qt pixel."""
    width = stroke.width * theme.get_current_theme().line_scale
    pen = QPen(theme.resolve_colour(stroke.colour, stroke.alpha), width * pixel_ratio)
    pen.setCosmetic(True)
    pen.setCapStyle(Qt.PenCapStyle.FlatCap)
    if stroke.line_style in _DASH_PATTERNS:
        pen.setDashPattern([length / width**0.5 for length in _DASH_PATTERNS[stroke.line_style]])
    return pen


def get_pixel_ratio(painter: QPainter) -> float:
    return painter.device().devicePixelRatioF()


def get_marker_style(marker: Marker, pixel_ratio: float) -> tuple[QPen, QBrush]:
    """Return the cached pen and brush of `marker`. pyqtgraph caches sprites by their identity."""
    return _build_marker_style(marker, pixel_ratio, theme.get_current_theme())


@lru_cache(maxsize=4096)
def _build_marker_style(marker: Marker, pixel_ratio: float, _: theme.Theme) -> tuple[QPen, QBrush]:
    if marker.is_filled:
        return QPen(Qt.PenStyle.NoPen), QBrush(theme.resolve_colour(marker.colour, marker.alpha))
    pen = build_pen(Stroke(marker.colour, 1.1, alpha=marker.alpha), pixel_ratio)
    return pen, QBrush(Qt.BrushStyle.NoBrush)


@cache
def build_symbol_path(shape: str) -> QPainterPath:
    path = QPainterPath()
    path.addPolygon(QPolygonF([QPointF(x, -y) for x, y in MARKER_SHAPES[shape]]))
    path.closeSubpath()
    return path


def to_qimage(pixels: Array) -> QImage:
    """Convert uint8 RGBA `pixels` of shape (height, width, 4), top row first, to an image."""
    height, width, _ = pixels.shape
    return QImage(pixels.tobytes(), width, height, QImage.Format.Format_RGBA8888).copy()


def draw_marker(painter: QPainter, marker: Marker, centre: QPointF, size: float) -> None:
    pen, brush = get_marker_style(marker, get_pixel_ratio(painter))
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.translate(centre)
    painter.scale(size, size)
    painter.setPen(pen)
    painter.setBrush(brush)
    painter.drawPath(build_symbol_path(marker.shape))
    painter.restore()


def draw_points(painter: QPainter, points: Points, transform: QTransform, scale: float) -> None:
    """Draw `points` one at a time. `PointsItem` is faster for many points."""
    marker_indices = (
        np.zeros(len(points.x), int) if points.marker_indices is None else points.marker_indices
    )
    sizes = np.broadcast_to(points.size, len(marker_indices))
    for x, y, marker_index, size in zip(points.x, points.y, marker_indices, sizes, strict=True):
        draw_marker(
            painter, points.markers[marker_index], transform.map(QPointF(x, y)), size * scale
        )


def render_marker_pixmap(marker: Marker, size: int, pixel_ratio: float) -> QPixmap:
    pixmap = QPixmap(round(size * pixel_ratio), round(size * pixel_ratio))
    pixmap.setDevicePixelRatio(pixel_ratio)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        draw_marker(painter, marker, QPointF(size / 2, size / 2), size * 0.8)
    return pixmap
