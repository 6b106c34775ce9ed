"""Dragging a map's handles, with the mouse or the keyboard."""

from PySide6.QtCore import QObject, QPointF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter, QPen

from moe_studio.figures.spec.description import DragHandle
from moe_studio.gui.render.plots.base_plot import BasePlot
from moe_studio.gui.render.plots.picking import ARROW_KEY_DIRECTIONS
from moe_studio.gui.widgets import theme

#: The maximum Manhattan distance at which a click selects a handle.
HIT_RADIUS_PIXELS = 12
#: The distance by which an arrow key moves a handle.
KEY_STEP_PIXELS = 8


class HandleController(QObject):
    """Converts mouse and key events to operations on the drag handles of a plot.

    Enter selects the next handle, the arrow keys move it, Delete removes it and Insert adds one.
    """

    #: Emitted with the handle, its position in data coordinates, and whether it was released.
    handle_moved = Signal(object, object, bool)
    handle_added = Signal(object)
    handle_removed = Signal(object)

    def __init__(self, plot: BasePlot) -> None:
        super().__init__(plot)
        self._plot = plot
        self.dragged_handle: DragHandle | None = None
        self._selected_name = ""
        self._drag_position = QPointF()
        self._has_moved = False

    @property
    def handles(self) -> list[DragHandle]:
        return list(self._plot.figure.drag_handles) if self._plot.figure else []

    @property
    def selected_handle(self) -> DragHandle | None:
        return next((handle for handle in self.handles if handle.name == self._selected_name), None)

    def find_handle_near(self, position: QPointF) -> DragHandle | None:
        """Return the nearest handle within `HIT_RADIUS_PIXELS` of `position`, or `None`."""

        def compute_distance(handle: DragHandle) -> float:
            return (self._to_pixel_position(handle) - position).manhattanLength()

        return min(
            (handle for handle in self.handles if compute_distance(handle) <= HIT_RADIUS_PIXELS),
            key=compute_distance,
            default=None,
        )

    def begin_drag(self, handle: DragHandle | None) -> bool:
        """Start dragging `handle`, and return whether it is not `None`."""
        self.dragged_handle = handle
        self._has_moved = False
        if handle:
            self._drag_position = self._to_pixel_position(handle)
        return handle is not None

    def update_drag(self, position: QPointF) -> None:
        """Move the dragged handle to `position`, once the pointer has moved over 3 pixels."""
        self._has_moved |= (position - self._drag_position).manhattanLength() > 3
        if self.dragged_handle and self._has_moved:
            self._drag_position = position
            self.handle_moved.emit(self.dragged_handle, self.to_clamped_data_point(position), False)

    def end_drag(self) -> None:
        released_handle = self.dragged_handle
        self.dragged_handle = None
        if released_handle and self._has_moved:
            self.handle_moved.emit(
                released_handle, self.to_clamped_data_point(self._drag_position), True
            )

    def handle_key_press(self, event: QKeyEvent) -> bool:
        """Apply the handle operation bound to `event`, and return whether there was one."""
        key = Qt.Key(event.key())
        selected_handle = self.selected_handle
        handle_names = [handle.name for handle in self.handles]
        if key in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and handle_names:
            next_index = handle_names.index(selected_handle.name) + 1 if selected_handle else 0
            self._selected_name = handle_names[next_index] if next_index < len(handle_names) else ""
            self._plot.viewport().update()
        elif key in ARROW_KEY_DIRECTIONS and selected_handle:
            if self.dragged_handle is None:
                self.begin_drag(selected_handle)
            x_direction, y_direction = ARROW_KEY_DIRECTIONS[key]
            offset = QPointF(x_direction, -y_direction) * KEY_STEP_PIXELS
            self.update_drag(self._drag_position + offset)
        elif key in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace) and selected_handle:
            self.handle_removed.emit(selected_handle)
        elif (key == Qt.Key.Key_Insert and handle_names) or (
            key == Qt.Key.Key_Plus and selected_handle
        ):
            self.handle_added.emit(self.to_clamped_data_point(QPointF(self._plot.rect().center())))
        else:
            return False
        return True

    def draw_selection(self, painter: QPainter) -> None:
        selected_handle = self.selected_handle
        if selected_handle and self._plot.hasFocus():
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(theme.resolve_colour("accent"), 3))
            painter.drawEllipse(self._to_pixel_position(selected_handle), 15, 15)

    def to_clamped_data_point(self, position: QPointF) -> tuple[float, float]:
        """Convert the pixel `position` to data coordinates, clamped to the visible range."""
        point = self._plot.to_data_coordinates(position)
        ((left, right), (bottom, top)) = self._plot.view_box.viewRange()
        return min(max(point.x(), left), right), min(max(point.y(), bottom), top)

    def _to_pixel_position(self, handle: DragHandle) -> QPointF:
        return self._plot.to_pixel_coordinates(handle.x, handle.y)
