"""Clickable thumbnails of each member and of the gate."""

from math import ceil

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import (
    QHideEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
)
from PySide6.QtWidgets import QAbstractButton, QWidget

from moe_studio.figures.frame import Frame, Thumbnail
from moe_studio.figures.maps.grid import MAX_ASPECT_RATIO
from moe_studio.figures.spec.description import Diagram, Figure
from moe_studio.figures.spec.palette import make_swatch
from moe_studio.gui.render.plots.legend import Legend
from moe_studio.gui.render.primitives.layers import build_pixel_transform, paint_layer
from moe_studio.gui.render.primitives.pens import draw_marker
from moe_studio.gui.state.viewer import Viewer
from moe_studio.gui.widgets import theme
from moe_studio.gui.widgets.basic import TextLabel, build_column, describe_widget, wrap_layout
from moe_studio.machines.framework.model import GATE_INDEX

SPACING_PIXELS = 6


class ThumbnailButton(QAbstractButton):
    """The thumbnail of one member or of the gate. A click toggles its tab in the map panel."""

    def __init__(self, viewer: Viewer, thumbnail: Thumbnail, parent: QWidget) -> None:
        super().__init__(parent)
        self._viewer = viewer
        self.thumbnail = thumbnail
        self.is_selected = False
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setMouseTracking(True)
        self.clicked.connect(self._toggle_member_tab)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Highlight the member.

        `enterEvent` is unsuitable: it also fires when a layout change moves the button under a
        stationary pointer.
        """
        super().mouseMoveEvent(event)
        self._viewer.update_view(highlighted_member=self.thumbnail.member_index)

    def hideEvent(self, event: QHideEvent) -> None:
        if self._viewer.view.highlighted_member == self.thumbnail.member_index:
            self._viewer.update_view(highlighted_member=None)

    def leaveEvent(self, event: QEvent) -> None:
        self._viewer.update_view(highlighted_member=None)

    def paintEvent(self, event: QPaintEvent) -> None:
        thumbnail = self.thumbnail
        metrics = self.fontMetrics()
        line_height = metrics.height()
        map_rect = QRectF(self.rect()).adjusted(1, line_height + 1, -1, -1)

        if thumbnail.has_equal_aspect:
            x_extent, y_extent = np.ptp(thumbnail.view_limits, axis=1)
            aspect_ratio = float(x_extent / y_extent)
        else:
            aspect_ratio = min(
                MAX_ASPECT_RATIO, max(1, map_rect.width() / max(1, map_rect.height()))
            )
        map_rect.setSize(
            QSizeF(aspect_ratio, 1).scaled(map_rect.size(), Qt.AspectRatioMode.KeepAspectRatio)
        )
        title = thumbnail.title
        if (
            metrics.horizontalAdvance(title.rstrip("0123456789") + "00")
            > self.width() - line_height
        ):
            title = title.split()[-1]
        with QPainter(self) as painter:
            draw_marker(
                painter,
                make_swatch(thumbnail.colour),
                QPointF(0.4 * line_height, line_height / 2),
                0.7 * line_height,
            )
            painter.setPen(theme.resolve_colour("foreground"))
            painter.drawText(QRectF(line_height, 0, self.width(), line_height), title)
            is_highlighted = self.is_selected or self.hasFocus()
            border_colour = theme.resolve_colour("accent" if is_highlighted else "border")
            painter.setPen(QPen(border_colour, 2 if is_highlighted else 1))
            painter.drawRect(map_rect)
            painter.setClipRect(map_rect)
            for layer in thumbnail.layers:
                paint_layer(painter, layer, build_pixel_transform(thumbnail.view_limits, map_rect))

    def _toggle_member_tab(self) -> None:
        member_index = self.thumbnail.member_index
        if self.is_selected:
            self._viewer.select_tab("map", "", member_index=None)
        elif member_index == GATE_INDEX:
            self._viewer.select_tab("map", "gate", member_index=member_index)
        else:
            self._viewer.select_tab("map", "member", member_index=member_index)


class ThumbnailGrid(QWidget):
    """A grid of thumbnails, with a note and a legend below it."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self._viewer = viewer
        self.buttons: list[ThumbnailButton] = []
        self.legend = Legend()
        self.note_label = TextLabel(variant="muted")
        self._footer = wrap_layout(build_column(self.note_label, self.legend, spacing=0))
        self._footer.setParent(self)
        viewer.frame_ready.connect(self._on_frame_ready)

    def minimumSizeHint(self) -> QSize:
        return QSize((7 if len(self.buttons) <= 6 else 9) * self.fontMetrics().height(), 0)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange_buttons()

    def _on_frame_ready(self, frame: Frame) -> None:
        thumbnail_count = len(frame.thumbnails)
        legend_entries = frame.thumbnail_keys or []
        if (legend_entries, frame.thumbnail_note) != (
            list(self.legend.entries),
            self.note_label.text(),
        ):
            self.legend.show_entries(legend_entries)
            self.note_label.set_text(frame.thumbnail_note)
            self._arrange_buttons()
        if thumbnail_count != len(self.buttons):
            for button in self.buttons[thumbnail_count:]:
                button.hide()
                button.deleteLater()
            new_thumbnails = frame.thumbnails[len(self.buttons) :]
            self.buttons[thumbnail_count:] = [
                ThumbnailButton(self._viewer, thumbnail, self) for thumbnail in new_thumbnails
            ]
            self.updateGeometry()
            self._arrange_buttons()
        member_index = frame.scene.view.member_index
        content = frame.panels["map"]
        selected_member = {"gate": GATE_INDEX, "member": member_index, "inside": member_index}.get(
            content.selected_tab_key
        )
        for button, thumbnail in zip(self.buttons, frame.thumbnails, strict=True):
            if button.thumbnail is thumbnail and button.isVisible():
                continue
            button.thumbnail = thumbnail
            button.is_selected = thumbnail.member_index == selected_member
            describe_widget(button, thumbnail.title, f"{thumbnail.title}: click to enlarge")
            button.show()
            button.update()
        # Diagrams and subplots contain their own member maps and need the full width. A sequential
        # model has thumbnails from its first round, so that the map is not resized at the second.
        has_member_maps = any(
            isinstance(block, Diagram) or (isinstance(block, Figure) and block.is_beside_previous)
            for block in content.blocks
        )
        has_multiple_members = thumbnail_count > 1 or (
            frame.scene.model.is_sequential and frame.scene.step_count > 1
        )
        self.setVisible(has_multiple_members and thumbnail_count > 0 and not has_member_maps)

    def _arrange_buttons(self) -> None:
        """Lay out the buttons in the number of columns that maximises the thumbnail size."""
        button_count = len(self.buttons)
        line_height = self.fontMetrics().height()
        if not button_count:
            return

        self._footer.resize(self.width(), line_height)
        self.legend.resize(self.width(), self.legend.height())
        footer_height = self.legend.compute_height() + (
            line_height if self.note_label.text() else 0
        )
        self._footer.setGeometry(0, self.height() - footer_height, self.width(), footer_height)
        available_height = self.height() - footer_height

        def compute_cell_size(column_count: int) -> tuple[int, int]:
            width = (self.width() + SPACING_PIXELS) // column_count
            row_count = ceil(button_count / column_count)
            return width, min((available_height + SPACING_PIXELS) // row_count, width + line_height)

        def compute_map_width(column_count: int) -> float:
            width, height = compute_cell_size(column_count)
            return min(width, MAX_ASPECT_RATIO * (height - line_height))

        column_count = max(range(1, 5), key=compute_map_width)
        width, height = compute_cell_size(column_count)
        for index, button in enumerate(self.buttons):
            row, column = divmod(index, column_count)
            button.setGeometry(
                column * width, row * height, width - SPACING_PIXELS, height - SPACING_PIXELS
            )
