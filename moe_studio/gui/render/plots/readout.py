"""A tooltip with the values of a figure's curves at the pointer's x position."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter, QPen
from PySide6.QtWidgets import QToolTip

from moe_studio.figures.spec.description import Text
from moe_studio.figures.spec.readouts import build_readout_table, collect_x_positions
from moe_studio.gui.render.plots.base_plot import BasePlot
from moe_studio.gui.render.tables.table import format_table_tooltip
from moe_studio.gui.widgets import theme

MAX_TOOLTIP_ROWS = 16


class CurveReadout:
    """A tooltip with curve values, and a vertical cursor line at their x position."""

    def __init__(self, plot: BasePlot) -> None:
        self._plot = plot
        self.cursor_x: float | None = None

    def show_near(self, x: float, offset: int = 0) -> None:
        """Show the values at the sample nearest to `x`, or `offset` samples after that one."""
        figure = self._plot.figure
        assert figure is not None
        x_positions = collect_x_positions(figure)
        index = np.clip(np.abs(x_positions - x).argmin() + offset, 0, len(x_positions) - 1)
        self.cursor_x = float(x_positions[index])
        table = build_readout_table(figure, x_positions[index])
        omitted_count = len(table.rows) - MAX_TOOLTIP_ROWS
        caption = f"And {omitted_count:,} more." if omitted_count > 0 else ""
        tooltip = format_table_tooltip(
            Text(figure.y_axis.label),
            replace(table, rows=table.rows[:MAX_TOOLTIP_ROWS], caption=caption),
        )
        tooltip_position = QPointF(
            self._plot.to_pixel_coordinates(self.cursor_x, 0).x() + 8, 0
        ).toPoint()
        QToolTip.showText(self._plot.mapToGlobal(tooltip_position), tooltip, self._plot)
        self._plot.viewport().update()

    def move_by(self, offset: int) -> None:
        """Move the cursor by `offset` samples, starting at the centre if it is hidden."""
        x = self._plot.view_box.viewRect().center().x() if self.cursor_x is None else self.cursor_x
        self.show_near(x, offset)

    def hide(self) -> None:
        if self.cursor_x is not None:
            self.cursor_x = None
            QToolTip.hideText()
            self._plot.viewport().update()

    def draw_cursor_line(self, painter: QPainter) -> None:
        if self.cursor_x is not None:
            painter.setPen(QPen(theme.resolve_colour("accent"), 1, Qt.PenStyle.DashLine))
            bottom, top = self._plot.view_box.viewRange()[1]
            painter.drawLine(
                self._plot.to_pixel_coordinates(self.cursor_x, bottom),
                self._plot.to_pixel_coordinates(self.cursor_x, top),
            )
