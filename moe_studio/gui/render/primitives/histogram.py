"""A small histogram of a column's values."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from moe_studio.common.arrays import Array
from moe_studio.gui.widgets import theme


def paint_histogram(painter: QPainter, rect: QRectF, heights: Array) -> None:
    """Paint one bar for each of `heights`, scaled so that the tallest fills `rect`."""
    bar_width = rect.width() / max(5, len(heights))
    for index, fraction in enumerate(heights / heights.max(initial=1)):
        bar_height = max(1, fraction * rect.height()) if fraction > 0 else 0
        bar_rect = QRectF(
            rect.left() + index * bar_width, rect.bottom() - bar_height, bar_width - 1, bar_height
        )
        painter.fillRect(bar_rect, theme.resolve_colour("accent", 0.6))


class HistogramWidget(QWidget):
    """A histogram without axes, about two lines of text high."""

    def __init__(self, heights: Array) -> None:
        super().__init__()
        self.heights = heights
        line_height = self.fontMetrics().height()
        self.setFixedSize(7 * line_height, round(1.7 * line_height))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_histogram(painter, QRectF(self.rect()), self.heights)
