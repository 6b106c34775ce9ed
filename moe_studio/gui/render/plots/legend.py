"""A legend that is laid out below its figure, so that it never covers data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from moe_studio.figures.spec.description import LegendKey, Link, Marker
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.figures.spec.wrapping import wrap_legend
from moe_studio.gui.render.plots.picking import ARROW_KEY_DIRECTIONS
from moe_studio.gui.render.primitives import pens
from moe_studio.gui.widgets import theme
from moe_studio.gui.widgets.basic import escape_tooltip


class Legend(QWidget):
    """The legend entries of a figure, wrapped into as many lines as necessary."""

    #: Emitted with the link of an entry that was clicked or activated with the keyboard.
    link_activated = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.entries: Sequence[LegendKey] = ()
        self._focused_index = 0
        self.setMouseTracking(True)
        self.setFixedHeight(0)

    def show_entries(self, entries: Sequence[LegendKey]) -> None:
        entries = [
            replace(entry, label=elide_text(entry.label, 32 if len(entries) > 8 else 60))
            for entry in entries
        ]
        if entries != self.entries:
            self.entries = entries
            self.setAccessibleName("Legend: " + ", ".join(entry.label for entry in entries))
            has_links = any(entry.link for entry in entries)
            self.setFocusPolicy(Qt.FocusPolicy.TabFocus if has_links else Qt.FocusPolicy.NoFocus)
            self.setToolTip(escape_tooltip("Click a class to single it out" if has_links else ""))
            self._update_height()
            self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        link = self._find_link_at(event.position())
        self.setCursor(Qt.CursorShape.PointingHandCursor if link else Qt.CursorShape.ArrowCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        link = self._find_link_at(event.position())
        if link and event.button() == Qt.MouseButton.LeftButton:
            self.link_activated.emit(link)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        if key in ARROW_KEY_DIRECTIONS:
            self._focused_index += ARROW_KEY_DIRECTIONS[key][0]
            self.update()
        elif key in (Qt.Key.Key_Space, Qt.Key.Key_Return) and self._focused_entry:
            self.link_activated.emit(self._focused_entry.link)
        else:
            event.ignore()

    @property
    def _focused_entry(self) -> LegendKey | None:
        linked_entries = [entry for entry in self.entries if entry.link]
        return linked_entries[self._focused_index % len(linked_entries)] if linked_entries else None

    def _find_link_at(self, position: QPointF) -> Link | None:
        return next(
            (entry.link for entry, rect in self.iter_entry_rects() if rect.contains(position)), None
        )

    def resizeEvent(self, event: object) -> None:
        self._update_height()

    def changeEvent(self, event: object) -> None:
        self._update_height()

    def compute_height(self) -> int:
        return round(max((rect.bottom() for _, rect in self.iter_entry_rects()), default=0))

    def _update_height(self) -> None:
        self.setFixedHeight(self.compute_height())

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            for entry, rect in self.iter_entry_rects():
                centre_y = rect.center().y()
                sample_width = self._compute_sample_width(entry)
                if isinstance(entry.symbol, Marker):
                    centre = QPointF(rect.left() + 0.4 * sample_width, centre_y)
                    pens.draw_marker(
                        painter, entry.symbol, centre, 0.6 * sample_width * entry.marker_scale
                    )
                else:
                    painter.setPen(pens.build_pen(entry.symbol, self.devicePixelRatioF()))
                    start = QPointF(rect.left(), centre_y)
                    painter.drawLine(start, QPointF(rect.left() + sample_width - 4, centre_y))
                if self.hasFocus() and entry is self._focused_entry:
                    painter.setPen(theme.resolve_colour("accent"))
                    painter.drawRect(rect.adjusted(0, 0, 0, -1))
                painter.setPen(theme.resolve_colour("foreground"))
                painter.drawText(
                    rect.adjusted(sample_width, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, entry.label
                )

    def _compute_sample_width(self, entry: LegendKey) -> float:
        return self.fontMetrics().height() * (1.0 if isinstance(entry.symbol, Marker) else 1.6)

    def iter_entry_rects(self) -> Iterator[tuple[LegendKey, QRectF]]:
        """Yield each entry with its rectangle in widget coordinates."""
        metrics = self.fontMetrics()
        height = metrics.height() + 2
        spacing = 0.6 * height
        widths = [
            self._compute_sample_width(entry) + metrics.horizontalAdvance(entry.label) + 2
            for entry in self.entries
        ]
        # The arrow keys step through `self.entries`, so the layout must keep that order.
        lines = wrap_legend(widths, self.width(), spacing, allow_reordering=False)
        for line_index, entry_indices in enumerate(lines):
            x = 0.0
            for index in entry_indices:
                yield self.entries[index], QRectF(x, line_index * height, widths[index], height)
                x += widths[index] + spacing
