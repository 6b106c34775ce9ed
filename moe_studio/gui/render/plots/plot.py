"""Plot widgets with zooming, tooltips and selection."""

from typing import Any

from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, Signal
from PySide6.QtGui import (
    QFocusEvent,
    QHideEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
)
from PySide6.QtWidgets import QToolTip, QWidget

from moe_studio.figures.spec.description import Box, Figure, ViewLimits
from moe_studio.figures.spec.readouts import select_curves
from moe_studio.gui.render.plots import picking
from moe_studio.gui.render.plots.base_plot import BasePlot
from moe_studio.gui.render.plots.handles import HandleController
from moe_studio.gui.render.plots.legend import Legend
from moe_studio.gui.render.plots.picking import ARROW_KEY_DIRECTIONS
from moe_studio.gui.render.plots.readout import CurveReadout
from moe_studio.gui.render.plots.zoom import clamp_view_limits, compute_data_limits, is_same_view
from moe_studio.gui.widgets import theme
from moe_studio.gui.widgets.basic import (
    TextLabel,
    build_column,
    escape_tooltip,
    is_in_scrollable_area,
)
from moe_studio.gui.widgets.buttons import FlatButton

ZOOM_FACTOR = 1.5


class InteractivePlot(BasePlot):
    """A `BasePlot` that handles mouse and keyboard events."""

    #: Emitted with the new view limits, or `None` when the zoom is reset.
    zoomed = Signal(object)
    #: Emitted with the member index of the box under the pointer, or `None`.
    tag_hovered = Signal(object)
    row_hovered = Signal(object, QPoint)
    row_clicked = Signal(object)
    row_double_clicked = Signal(int)
    link_activated = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._hovered_tag: int | None = None
        self._press_position = QPointF()
        self._selected_item_index = -1
        self._has_opened_row = False
        self.handle_controller = HandleController(self)
        self.readout = CurveReadout(self)
        self._has_curves = False
        #: The limits at which a map stops zooming out. `None` uses the figure's own limits.
        self.map_data_limits: ViewLimits | None = None
        self.reset_zoom_button = FlatButton(
            "Reset zoom", "Reset zoom", "Show the whole figure (or double-click the background)"
        )
        self.reset_zoom_button.setParent(self)
        self.reset_zoom_button.hide()
        self.reset_zoom_button.clicked.connect(self.reset_zoom)
        self.view_box.sigResized.connect(self._move_reset_button)
        self.setAcceptDrops(False)  # A dropped file goes to the window.
        self.view_box.sigRangeChangedManually.connect(self._on_range_changed)

    def show_figure(self, figure: Figure) -> None:
        super().show_figure(figure)
        self._has_curves = any(len(curve.x) for curve in select_curves(figure))
        is_interactive = self._is_zoomable or picking.list_links(figure)
        self.setFocusPolicy(
            Qt.FocusPolicy.StrongFocus if is_interactive else Qt.FocusPolicy.NoFocus
        )
        self.view_box.setMouseEnabled(self._is_zoomable, self._is_zoomable)
        if not self._is_map:
            self._set_reset_visible(self.has_manual_range)

    def set_map_zoomed(self, is_zoomed: bool) -> None:
        """Follow the zoom of the view, if this plot is a map."""
        if self._is_map:
            self.has_manual_range = self.has_manual_range and is_zoomed
            self._set_reset_visible(is_zoomed)

    def zoom(self, factor: float) -> None:
        self.view_box.scaleBy((1 / factor, 1 / factor))
        self._on_range_changed()

    def find_row_at(self, position: QPointF) -> int | None:
        point = self.to_data_coordinates(position)
        pixel_size = self.view_box.viewPixelSize()
        return picking.find_row_near(self.figure, point, pixel_size) if self.figure else None

    def reset_zoom(self) -> None:
        """Reset the zoom, which is stored in the `View` for a map and locally for curves."""
        if self._is_map:
            self.zoomed.emit(None)
        elif self.figure:
            self.has_manual_range = False
            self.show_figure(self.figure)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.handle_controller.dragged_handle:
            self.handle_controller.update_drag(event.position())
            return
        super().mouseMoveEvent(event)
        if event.buttons() or self.figure is None:
            return
        global_position = event.globalPosition().toPoint()
        box = self._find_box_at(event.position())
        self._set_hovered_tag(box.member_index if box else None)
        handle = self.handle_controller.find_handle_near(event.position())
        row_index = self.find_row_at(event.position())
        tooltip = box.tooltip if box else ""
        if handle:
            cursor_shape = Qt.CursorShape.OpenHandCursor
            tooltip = f"{handle.name}: drag to move it"
        elif box and box.link:
            cursor_shape = Qt.CursorShape.PointingHandCursor
        else:
            cursor_shape = Qt.CursorShape.ArrowCursor
        self.viewport().setCursor(cursor_shape)
        point = self.to_data_coordinates(event.position())
        if (
            self._has_curves
            and not tooltip
            and row_index is None
            and self.view_box.viewRect().contains(point)
        ):
            self.readout.show_near(point.x())
            return
        self.readout.hide()
        if tooltip:
            QToolTip.showText(global_position, escape_tooltip(tooltip), self)
        else:
            self.row_hovered.emit(row_index, global_position)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._press_position = event.position()
        self._has_opened_row = False
        self.readout.hide()
        if event.button() == Qt.MouseButton.RightButton:  # Reserved for the context menu.
            return
        handle = self.handle_controller.find_handle_near(event.position())
        if self.handle_controller.begin_drag(handle):
            QToolTip.hideText()
        else:
            super().mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self.handle_controller.dragged_handle:
            self.handle_controller.end_drag()
        else:
            super().mouseReleaseEvent(event)
        is_click = (event.position() - self._press_position).manhattanLength() < 4
        # After a double-click the map may show another fold, with another row under the pointer.
        if (
            is_click
            and not self._has_opened_row
            and event.button() == Qt.MouseButton.LeftButton
            and self.figure
        ):
            box = self._find_box_at(event.position())
            row_index = self.find_row_at(event.position())
            if box and box.link:
                self.link_activated.emit(box.link)
            elif row_index is not None or self._is_map:
                self.row_clicked.emit(row_index)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        row_index = self.find_row_at(event.position())
        self._has_opened_row = row_index is not None
        if row_index is None:
            self.reset_zoom()
        else:
            self.row_double_clicked.emit(row_index)

    def wheelEvent(self, event: Any) -> None:
        """Zoom the plot. In a scrollable area, a plot of curves zooms only if it has focus."""
        if self._is_map or (
            self._is_zoomable and (self.hasFocus() or not is_in_scrollable_area(self))
        ):
            super().wheelEvent(event)
        else:
            event.ignore()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        is_shift_pressed = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        if self.handle_controller.handle_key_press(event):
            return
        if (
            self._has_curves
            and key in (Qt.Key.Key_Left, Qt.Key.Key_Right)
            and is_shift_pressed == self._is_map
        ):
            self.readout.move_by(ARROW_KEY_DIRECTIONS[key][0])
        elif self._is_zoomable and key in (Qt.Key.Key_Plus, Qt.Key.Key_Equal, Qt.Key.Key_Minus):
            self.zoom(1 / ZOOM_FACTOR if key == Qt.Key.Key_Minus else ZOOM_FACTOR)
        elif key == Qt.Key.Key_0:
            self.reset_zoom()
        elif self._is_zoomable and (direction := ARROW_KEY_DIRECTIONS.get(key)):
            view_rect = self.view_box.viewRect()
            x_offset = direction[0] * view_rect.width() / 10
            y_offset = direction[1] * view_rect.height() / 10
            self.view_box.translateBy((x_offset, y_offset))
            self._on_range_changed()
        elif event.key() == Qt.Key.Key_Space:
            self._select_next_item(-1 if is_shift_pressed else 1)
        else:
            event.ignore()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if not event.isAutoRepeat() and Qt.Key(event.key()) in ARROW_KEY_DIRECTIONS:
            self.handle_controller.end_drag()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self.viewport()) as painter:
            self.readout.draw_cursor_line(painter)
            self.handle_controller.draw_selection(painter)
            if self.hasFocus() and self.window().testAttribute(
                Qt.WidgetAttribute.WA_KeyboardFocusChange
            ):
                painter.setPen(QPen(theme.resolve_colour("accent"), 3))
                painter.drawRect(self.viewport().rect())

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self.viewport().update()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.readout.hide()
        self.viewport().update()

    def viewportEvent(self, event: QEvent) -> bool:
        """Consume tooltip events, on which the graphics scene would hide this plot's tooltip."""
        return event.type() == QEvent.Type.ToolTip or bool(super().viewportEvent(event))

    def contextMenuEvent(self, event: QEvent) -> None:
        event.ignore()

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        self._set_hovered_tag(None)

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self._set_hovered_tag(None)
        self.readout.hide()

    @property
    def _is_map(self) -> bool:
        return self.figure is not None and self.figure.is_zoomable

    @property
    def _is_zoomable(self) -> bool:
        return self._is_map or self._has_curves

    def _select_next_item(self, direction: int) -> None:
        """Activate the next link or row, or the previous one if `direction` is -1."""
        assert self.figure is not None
        self._selected_item_index += direction
        if links := picking.list_links(self.figure):
            self.link_activated.emit(links[self._selected_item_index % len(links)])
        elif row_indices := picking.list_rows_by_x(self.figure):
            self.row_clicked.emit(row_indices[self._selected_item_index % len(row_indices)])

    def _on_range_changed(self, *_: object) -> None:
        """Confine the user's zoom and pan to the data."""
        if self.figure is None:
            return
        data_limits = (self._is_map and self.map_data_limits) or compute_data_limits(self.figure)
        view_limits = clamp_view_limits(self.view_box.viewRange(), data_limits)
        self.view_box.setRange(xRange=view_limits[0], yRange=view_limits[1], padding=0)
        if self._is_map:
            self.has_manual_range = True
            self.zoomed.emit(view_limits)
        else:
            default_limits = self.figure.x_axis.limits, self.figure.y_axis.limits
            self.has_manual_range = not is_same_view(view_limits, default_limits)
            self._set_reset_visible(self.has_manual_range)

    def _set_reset_visible(self, is_visible: bool) -> None:
        if is_visible:
            self._move_reset_button()
        self.reset_zoom_button.setVisible(is_visible)

    def _move_reset_button(self, *_: object) -> None:
        button = self.reset_zoom_button
        button.adjustSize()
        corner = self.view_box.sceneBoundingRect().topRight().toPoint()
        button.move(corner + QPoint(-button.width() - 4, 4))

    def _set_hovered_tag(self, tag: int | None) -> None:
        if tag != self._hovered_tag:
            self._hovered_tag = tag
            self.tag_hovered.emit(tag)

    def _find_box_at(self, position: QPointF) -> Box | None:
        return (
            picking.find_box_at(self.figure, self.to_data_coordinates(position))
            if self.figure
            else None
        )


class FigureView(QWidget):
    """A plot with its legend and its caption."""

    def __init__(self, plot: InteractivePlot | None = None) -> None:
        super().__init__()
        self.plot = plot or InteractivePlot()
        self.legend = Legend()
        self.caption_label = TextLabel(variant="muted")
        layout = build_column(self.plot, self.legend, self.caption_label, spacing=2)
        layout.setStretch(0, 1)
        self.setLayout(layout)

    def show_block(self, figure: Figure, is_subplot: bool = False) -> None:
        """Display `figure`. A subplot has a heading, but no legend or caption of its own."""
        is_same_figure = self.plot.figure and self.plot.figure.title == figure.title
        self.plot.is_subplot = is_subplot
        self.plot.show_figure(figure)
        self.legend.show_entries(() if is_subplot else figure.legend)
        # The caption retains its height between steps, so that the plot is not resized.
        self.caption_label.setMinimumHeight(
            self.caption_label.height() if is_same_figure and self.caption_label.isVisible() else 0
        )
        self.caption_label.set_text("" if is_subplot else figure.caption)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self.caption_label.setMinimumHeight(0)
