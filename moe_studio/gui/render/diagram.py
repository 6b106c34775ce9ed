"""A view of a `Diagram`, with a draggable probe and clickable nodes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QFont,
    QFontMetricsF,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPixmap,
    QResizeEvent,
    QTransform,
)
from PySide6.QtWidgets import QSizePolicy, QWidget

from moe_studio.figures.spec.description import (
    DIAGRAM_FONT_SIZE,
    Box,
    Diagram,
    DiagramNode,
    Inset,
    Layer,
    Line,
    Points,
    Stroke,
    TextElement,
)
from moe_studio.gui.render.plots.picking import ARROW_KEY_DIRECTIONS
from moe_studio.gui.render.primitives import pens
from moe_studio.gui.render.primitives.layers import (
    build_line_path,
    build_pixel_transform,
    paint_layer,
)
from moe_studio.gui.widgets import theme
from moe_studio.gui.widgets.basic import TextLabel, build_column, escape_tooltip

#: The fraction of an inset's axis range by which an arrow key moves the probe.
PROBE_STEP_FRACTION = 0.025
#: The minimum font size. If the diagram does not fit at this size, the panel scrolls.
MIN_FONT_PIXELS = 9.5


class _CachedInset(NamedTuple):
    """A rendered inset. The reference to `layers` prevents the reuse of their id."""

    layers: Sequence[Layer]
    render_key: tuple[QSize, theme.Theme]
    pixmap: QPixmap


def _to_rect(element: Box | DiagramNode | Inset) -> QRectF:
    return QRectF(
        QPointF(element.x_range[0], element.y_range[0]),
        QPointF(element.x_range[1], element.y_range[1]),
    )


class DiagramCanvas(QWidget):
    """Paints a diagram and handles its mouse and keyboard input.

    The arrow keys move the probe, Space focuses the next linked node, and Enter activates its link.
    """

    #: Emitted with the probe's new position (x, y), in data coordinates.
    probe_moved = Signal(object)
    #: Emitted with the probe's offset (dx, dy), in data coordinates.
    probe_nudged = Signal(object)
    link_activated = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.diagram = Diagram("", 1, 1, ())
        #: If true, the diagram shrinks to fit the panel. Otherwise it fills the panel's width.
        self.is_only_block = True
        self._dragged_inset: Inset | None = None
        self._focused_link_index: int | None = None
        #: The insets of the last paint event, keyed by `id(inset.layers)`.
        self._inset_cache: dict[int, _CachedInset] = {}
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def show_diagram(self, diagram: Diagram) -> None:
        has_height_changed = diagram.height != self.diagram.height
        self.diagram = diagram
        self.setAccessibleName(diagram.title)
        self.setAccessibleDescription(
            " ".join(
                element.text for element in diagram.elements if isinstance(element, TextElement)
            )
        )
        if has_height_changed:
            self.updateGeometry()
        self.update()

    def minimumSizeHint(self) -> QSize:
        scale = (
            MIN_FONT_PIXELS / DIAGRAM_FONT_SIZE
            if self.is_only_block
            else min(1.2, self.width() / self.diagram.width)
        )
        return QSize(200, round(self.diagram.height * scale))

    def resizeEvent(self, event: QResizeEvent) -> None:
        if not self.is_only_block:
            self.updateGeometry()

    @property
    def transform(self) -> QTransform:
        """The transform from diagram units to widget pixels."""
        scale = min(self.width() / self.diagram.width, self.height() / self.diagram.height)
        left = (self.width() - scale * self.diagram.width) / 2
        top = (self.height() - scale * self.diagram.height) / 2
        return QTransform(scale, 0, 0, scale, round(left), round(top))

    def paintEvent(self, event: QPaintEvent) -> None:
        transform = self.transform
        scale = transform.m11()
        previous_cache = self._inset_cache
        self._inset_cache = {}
        regular_font = QFont(self.font())
        regular_font.setPointSizeF(max(1, DIAGRAM_FONT_SIZE * scale * 72 / self.logicalDpiY()))
        regular_font.setHintingPreference(QFont.HintingPreference.PreferVerticalHinting)
        bold_font = QFont(regular_font)
        bold_font.setBold(True)
        fonts = [(font, QFontMetricsF(font)) for font in (regular_font, bold_font)]
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for element in self.diagram.elements:
                if isinstance(element, TextElement):
                    font, metrics = fonts[element.is_bold]
                    self._draw_text(painter, element, transform, font, metrics)
                elif isinstance(element, Line):
                    painter.strokePath(
                        transform.map(build_line_path(element)),
                        _build_scaled_pen(painter, element.stroke, scale),
                    )
                elif isinstance(element, Box):
                    painter.fillRect(
                        transform.mapRect(_to_rect(element)),
                        theme.resolve_colour(element.colour, element.alpha),
                    )
                elif isinstance(element, DiagramNode):
                    painter.setPen(_build_scaled_pen(painter, element.outline, scale))
                    painter.setBrush(theme.resolve_colour("background"))
                    radius = element.corner_radius * scale
                    painter.drawRoundedRect(transform.mapRect(_to_rect(element)), radius, radius)
                else:
                    rect = transform.mapRect(_to_rect(element)).toRect()
                    render_key = (rect.size(), theme.get_current_theme())
                    cached_inset = previous_cache.get(id(element.layers))
                    if cached_inset and cached_inset.render_key == render_key:
                        pixmap = cached_inset.pixmap
                    else:
                        pixmap = self._render_inset(element, rect.size())
                    self._inset_cache[id(element.layers)] = _CachedInset(
                        element.layers, render_key, pixmap
                    )
                    painter.drawPixmap(rect.topLeft(), pixmap)
            self._draw_focus(painter)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            return
        self._focused_link_index = None
        element = self._find_element_at(event.position())
        if isinstance(element, Inset):
            self._dragged_inset = element
            self.mouseMoveEvent(event)
        elif element:
            self.link_activated.emit(element.link)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        position = event.position()
        if inset := self._dragged_inset:
            rect = self.transform.mapRect(_to_rect(inset))
            x_fraction = (position.x() - rect.left()) / rect.width()
            y_fraction = (rect.bottom() - position.y()) / rect.height()
            lower, upper = np.array(inset.view_limits).T
            probe = lower + np.clip((x_fraction, y_fraction), 0, 1) * (upper - lower)
            self.probe_moved.emit(tuple(probe.tolist()))
            return
        element = self._find_element_at(position)
        if isinstance(element, Inset):
            self.setToolTip(escape_tooltip("Drag the probe"))
            self.setCursor(Qt.CursorShape.CrossCursor)
        elif element:
            self.setToolTip(escape_tooltip(element.tooltip))
            self.setCursor(Qt.CursorShape.PointingHandCursor)
        else:
            self.setToolTip("")
            self.setCursor(Qt.CursorShape.ArrowCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._dragged_inset = None

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        nodes = self._linked_nodes
        insets = [element for element in self.diagram.elements if isinstance(element, Inset)]
        if key in ARROW_KEY_DIRECTIONS and insets:
            axis_ranges = np.ptp(insets[0].view_limits, axis=1)
            self.probe_nudged.emit(PROBE_STEP_FRACTION * axis_ranges * ARROW_KEY_DIRECTIONS[key])
        elif key == Qt.Key.Key_Space and nodes:
            is_backward = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            if self._focused_link_index is None:
                self._focused_link_index = -1 if is_backward else 0
            else:
                self._focused_link_index += -1 if is_backward else 1
            self.update()
        elif (
            key in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
            and nodes
            and self._focused_link_index is not None
        ):
            self.link_activated.emit(nodes[self._focused_link_index % len(nodes)].link)
        else:
            event.ignore()

    @property
    def _linked_nodes(self) -> list[DiagramNode]:
        return [
            element
            for element in self.diagram.elements
            if isinstance(element, DiagramNode) and element.link
        ]

    def _find_element_at(self, position: QPointF) -> Inset | DiagramNode | None:
        insets = (element for element in self.diagram.elements if isinstance(element, Inset))
        candidates: list[Inset | DiagramNode] = [*insets, *self._linked_nodes]
        return next(
            (
                candidate
                for candidate in candidates
                if self.transform.mapRect(_to_rect(candidate)).contains(position)
            ),
            None,
        )

    def _draw_text(
        self,
        painter: QPainter,
        text_element: TextElement,
        transform: QTransform,
        font: QFont,
        metrics: QFontMetricsF,
    ) -> None:
        text = text_element.text
        max_width = text_element.max_width * transform.m11()
        width = metrics.horizontalAdvance(text)
        if width > max_width:
            text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, max_width)
            width = metrics.horizontalAdvance(text)
        x_offset = {"left": 0, "centre": 0.5, "right": 1}[text_element.align] * width
        painter.setFont(font)
        painter.setPen(theme.resolve_colour(text_element.colour))
        painter.drawText(
            transform.map(QPointF(text_element.x, text_element.y))
            + QPointF(-x_offset, metrics.capHeight() / 2),
            text,
        )

    def _render_inset(self, inset: Inset, size: QSize) -> QPixmap:
        size = size.expandedTo(QSize(1, 1))  # `size` can be empty before the first layout.
        pixmap = QPixmap(size * self.devicePixelRatioF())
        rect = QRectF(0, 0, size.width(), size.height())
        pixmap.setDevicePixelRatio(self.devicePixelRatioF())
        pixmap.fill(theme.resolve_colour("background"))
        transform = build_pixel_transform(inset.view_limits, rect)
        with QPainter(pixmap) as painter:
            for layer in inset.layers:
                if isinstance(layer, Points):
                    pens.draw_points(painter, layer, transform, self.transform.m11())
                else:
                    paint_layer(painter, layer, transform)
            painter.setPen(theme.resolve_colour("border"))
            painter.drawRect(rect)
        return pixmap

    def _draw_focus(self, painter: QPainter) -> None:
        painter.setPen(QPen(theme.resolve_colour("accent"), 3))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        nodes = self._linked_nodes
        if self.hasFocus() and self._focused_link_index is not None and nodes:
            rect = self.transform.mapRect(_to_rect(nodes[self._focused_link_index % len(nodes)]))
            painter.drawRect(rect.adjusted(-2, -2, 2, 2))
        elif self.hasFocus() and self.window().testAttribute(
            Qt.WidgetAttribute.WA_KeyboardFocusChange
        ):
            painter.drawRect(self.rect())


def _build_scaled_pen(painter: QPainter, stroke: Stroke, scale: float) -> QPen:
    width = max(1, stroke.width * scale) / theme.get_current_theme().line_scale
    return pens.build_pen(
        Stroke(stroke.colour, width, stroke.line_style, stroke.alpha), pens.get_pixel_ratio(painter)
    )


class DiagramView(QWidget):
    """A diagram with its caption."""

    def __init__(self) -> None:
        super().__init__()
        self.canvas = DiagramCanvas()
        self.caption_label = TextLabel(variant="muted")
        layout = build_column(self.canvas, self.caption_label, spacing=2)
        layout.setStretch(0, 1)
        self.setLayout(layout)

    def show_block(self, diagram: Diagram) -> None:
        self.canvas.show_diagram(diagram)
        self.caption_label.set_text(diagram.caption)
