"""A plot that converts mouse and keyboard input into brush events."""

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QMouseEvent, QPainter, QPen

from moe_studio.figures.spec.description import Figure
from moe_studio.gui.render.plots.picking import ARROW_KEY_DIRECTIONS
from moe_studio.gui.render.plots.plot import InteractivePlot
from moe_studio.gui.widgets import theme


class BrushPlot(InteractivePlot):
    """The canvas plot, which emits `brush_applied` at positions along each stroke."""

    stroke_started = Signal()
    #: Emitted with the brush's centre and radii in data coordinates, and whether it is erasing.
    brush_applied = Signal(object, object, bool)

    def __init__(self) -> None:
        super().__init__()
        self.radius = 24.0
        #: The instruction in the middle of an empty canvas.
        self.placeholder_text = ""
        #: If true, the brush is applied at every mouse move instead of at regular distances.
        self.is_continuous = False
        self._brush_position: QPointF | None = None
        self._last_applied_position = QPointF()

    def show_figure(self, figure: Figure) -> None:
        super().show_figure(figure)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.stroke_started.emit()
        self._apply_brush(event.position(), event.button() == Qt.MouseButton.RightButton)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        event.accept()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._move_brush(event.position())
        is_erasing = bool(event.buttons() & Qt.MouseButton.RightButton)
        if self.is_continuous and event.buttons():
            self._apply_brush(event.position(), is_erasing)
            return
        # Apply the brush at regular distances, independently of the mouse event rate.
        spacing = max(6.0, self.radius / 2)
        while event.buttons():
            offset = event.position() - self._last_applied_position
            distance = float(np.hypot(offset.x(), offset.y()))
            if distance < spacing:
                break
            self._apply_brush(
                self._last_applied_position + offset * (spacing / distance), is_erasing
            )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Move the brush on arrow keys, dragging with Shift. Paint on Space and erase on Delete."""
        position = self._brush_position or QPointF(self.rect().center())
        key = Qt.Key(event.key())
        if key in ARROW_KEY_DIRECTIONS:
            dx, dy = ARROW_KEY_DIRECTIONS[key]
            new_position = position + QPointF(dx, -dy) * 16
            self._move_brush(new_position)
            if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
                self.stroke_started.emit()
                self._apply_brush(position, is_erasing=False)
                self._apply_brush(new_position, is_erasing=False)
        elif key in (Qt.Key.Key_Space, Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.stroke_started.emit()
            self._apply_brush(position, is_erasing=key != Qt.Key.Key_Space)
        else:
            event.ignore()

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self._move_brush(self._brush_position or QPointF(self.rect().center()))

    def leaveEvent(self, event: QEvent) -> None:
        self._move_brush(None)

    def drawForeground(self, painter: QPainter, rect: QRectF) -> None:
        if self.placeholder_text:
            painter.setPen(theme.resolve_colour("muted"))
            flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
            painter.drawText(self.view_box.sceneBoundingRect(), flags, self.placeholder_text)
        if self._brush_position is not None:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(theme.resolve_colour("muted"), 1))
            painter.drawEllipse(
                self.mapToScene(self._brush_position.toPoint()), self.radius, self.radius
            )

    def _move_brush(self, position: QPointF | None) -> None:
        self._brush_position = position
        self.viewport().update()

    def _apply_brush(self, position: QPointF, is_erasing: bool) -> None:
        self._last_applied_position = position
        point = self.to_data_coordinates(position)
        if self.view_box.viewRect().contains(point):
            radii = self.radius * np.array(self.view_box.viewPixelSize())
            self.brush_applied.emit(np.array([point.x(), point.y()]), radii, is_erasing)
