"""Rendering of the axes and layers of a `Figure`, without mouse or keyboard interaction."""

import html
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QFontMetrics, QPainter, QPaintEvent, QTransform
from PySide6.QtWidgets import QSizePolicy

from moe_studio.figures.spec.description import Axis, Figure, Labels, Layer, Points
from moe_studio.figures.spec.formatting import estimate_tick_label_length, format_tick
from moe_studio.gui.render.primitives.layers import LayerGroupItem, PointsItem
from moe_studio.gui.widgets import theme


def _count_stacked_labels(figure: Figure) -> int:
    """Return the maximum number of labels or y tick labels that are stacked vertically."""
    labels = (
        label for layer in figure.layers if isinstance(layer, Labels) for label in layer.labels
    )
    return max([len(figure.y_axis.ticks or ()) + 2, *Counter(label.x for label in labels).values()])


class NumberAxis(pg.AxisItem):  # type: ignore[misc]
    """An axis whose tick labels stay distinct for large values.

    pyqtgraph formats six significant digits, so ticks near 1.7e12 would have equal labels.
    """

    def tickStrings(self, values: Sequence[float], scale: float, spacing: float) -> list[str]:
        return [format_tick(value, spacing) for value in values]

    def tickSpacing(self, low: float, high: float, size: float) -> Any:
        """Return the tick spacing, increased for long labels so that they do not overlap."""
        density = (
            min(1, 7 / estimate_tick_label_length(low, high)) ** 2
            if self.orientation == "bottom"
            else 1
        )
        return super().tickSpacing(low, high, size * density)


class BasePlot(pg.PlotWidget):  # type: ignore[misc]
    """Draws a `Figure`, and reuses its graphics items between frames."""

    #: The minimum height, in lines of text.
    _min_height_lines: float = 8
    #: Whether the plot is one of several in a row, each with a heading.
    is_subplot = False

    def __init__(self) -> None:
        super().__init__(
            enableMenu=False,
            axisItems={orientation: NumberAxis(orientation) for orientation in ("left", "bottom")},
        )
        self.figure: Figure | None = None
        self.view_box: pg.ViewBox = self.plotItem.vb
        #: Whether the user has zoomed or panned. A new frame must then not reset the range.
        self.has_manual_range = False
        self._layer_items: list[LayerGroupItem | PointsItem] = []
        self._axis_states: dict[str, object] = {}
        self.plotItem.hideButtons()
        for orientation in ("left", "bottom"):
            # This call must precede `setLabel`: on a labelled axis it rescales the ticks.
            self.plotItem.getAxis(orientation).enableAutoSIPrefix(False)
        self.view_box.disableAutoRange()
        self.view_box.sigResized.connect(self._fit_axis_labels, Qt.ConnectionType.QueuedConnection)
        for signal in (self.view_box.sigResized, self.sigDeviceRangeChanged):
            signal.connect(self._enforce_aspect_ratio, Qt.ConnectionType.QueuedConnection)
        #: The total horizontal and vertical margins, in pixels, that keep the aspect equal.
        self._margins = 0.0, 0.0
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    def minimumSizeHint(self) -> QSize:
        return QSize(160, round(self._min_height_lines * self.fontMetrics().height()))

    def show_figure(self, figure: Figure) -> None:
        if not figure.is_zoomable and (self.figure and self.figure.title) != figure.title:
            self.has_manual_range = False
        self.figure = figure
        if self.is_subplot:
            base_lines = 14
        else:
            base_lines = 13 if figure.x_axis.limits == figure.y_axis.limits else 8
        min_height_lines = max(base_lines, 1.2 * _count_stacked_labels(figure))
        if self._min_height_lines != min_height_lines:
            self._min_height_lines = min_height_lines
            self.updateGeometry()
        self.setAccessibleName(figure.title)
        self._update_axis("bottom", figure.x_axis)
        self._update_axis("left", figure.y_axis)
        if not self.has_manual_range:
            limits = np.array([figure.x_axis.limits, figure.y_axis.limits], float)
            x_range, y_range = limits.tolist()
            self.view_box.setRange(xRange=x_range, yRange=y_range, padding=0)
        self._update_layer_items(figure.layers)
        self._enforce_aspect_ratio()
        # pyqtgraph would apply a new range while it paints, which schedules a second repaint.
        self.view_box.updateMatrix()
        if self.is_subplot:
            self.viewport().update()

    def _enforce_aspect_ratio(self, *_: object) -> None:
        """Set the margins that give both axes the same scale, if the figure requires that.

        Wide margins can make the plot item larger than the widget, so the overflow is subtracted
        from the available size.
        """
        margins = (0.0, 0.0)
        widget_rect = QRectF(self.rect())
        overflow = self.plotItem.size() - widget_rect.size()
        width = self.view_box.width() + self._margins[0] - overflow.width()
        height = self.view_box.height() + self._margins[1] - overflow.height()
        if self.figure and self.figure.has_equal_aspect and min(width, height) > 20:
            aspect_ratio = float(
                np.ptp(self.figure.x_axis.limits) / np.ptp(self.figure.y_axis.limits)
            )
            margins = max(0, width - aspect_ratio * height), max(0, height - width / aspect_ratio)
        if np.abs(np.subtract(margins, self._margins)).max() > 1 or not overflow.isNull():
            self._margins = margins
            self._apply_margins()
            self.plotItem.setGeometry(widget_rect)
            self.plotItem.layout.activate()

    def _apply_margins(self) -> None:
        """Apply `_margins` to the layout, plus padding for the outermost tick labels."""
        line_height = self.fontMetrics().height()
        x_margin = self._margins[0] / 2
        y_margin = self._margins[1] / 2
        top_padding = line_height * (1.5 if self.is_subplot else 0.5)
        self.plotItem.layout.setContentsMargins(
            7 + x_margin, top_padding + y_margin, line_height + x_margin, 3 + y_margin
        )

    def to_data_coordinates(self, position: QPointF) -> QPointF:
        return QPointF(self.view_box.mapSceneToView(self.mapToScene(position.toPoint())))

    def to_pixel_coordinates(self, x: float, y: float) -> QPointF:
        return QPointF(self.mapFromScene(self.view_box.mapViewToScene(QPointF(x, y))))

    def paintEvent(self, event: QPaintEvent) -> None:
        """Paint the plot, and a subplot's heading directly above its view box."""
        super().paintEvent(event)
        if self.figure and self.is_subplot:
            plot_rect = self.view_box.sceneBoundingRect()
            metrics = self.fontMetrics()
            text = metrics.elidedText(self.figure.title, Qt.TextElideMode.ElideMiddle, self.width())
            text_width = metrics.horizontalAdvance(text)
            left = max(0, min(plot_rect.center().x() - text_width / 2, self.width() - text_width))
            with QPainter(self.viewport()) as painter:
                painter.setPen(theme.resolve_colour("foreground"))
                painter.drawText(QPointF(left, plot_rect.top() - metrics.height() / 2), text)

    def _update_axis(self, orientation: str, axis: Axis) -> None:
        state = axis.label, axis.ticks, self.is_subplot, theme.get_current_theme(), self.font()
        if self._axis_states.get(orientation) == state:
            return
        self._axis_states[orientation] = state
        self.setBackground(theme.resolve_colour("background"))
        self._apply_margins()
        axis_item = self.plotItem.getAxis(orientation)
        self.plotItem.showAxis(orientation, axis.ticks != ())
        axis_item.setPen(theme.resolve_colour("muted"), width=theme.get_current_theme().line_scale)
        axis_item.setTextPen(theme.resolve_colour("foreground"))
        axis_item.setStyle(maxTickLevel=0, tickLength=4, tickAlpha=255, tickFont=self.font())
        axis_item.setStyle(tickTextOffset=3, hideOverlappingLabels=False)
        axis_item.setTickDensity(1.3 if orientation == "left" else 1.0)
        axis_item.setTicks(None if axis.ticks is None else [list(axis.ticks)])
        axis_item.setLabel(
            html.escape(axis.label) or None, color=theme.get_current_theme().foreground
        )
        if orientation == "left":
            axis_item.label.setTransform(QTransform.fromTranslate(-5, 0))  # Avoids the tick labels.
        self._fit_axis_labels()

    def _fit_axis_labels(self) -> None:
        """Reduce the font of each label that is longer than its axis, and elide it if necessary."""
        if self.figure is None:
            return
        axes = {
            "left": (self.figure.y_axis, self.view_box.height()),
            "bottom": (self.figure.x_axis, self.view_box.width()),
        }
        for orientation, (axis, axis_length) in axes.items():
            axis_item = self.plotItem.getAxis(orientation)
            font = self.font()
            max_width = int(axis_length) + 12
            width_ratio = max_width / max(1, self.fontMetrics().horizontalAdvance(axis.label))
            font_scale = 1 if width_ratio >= 1 else max(0.7, 0.95 * width_ratio)
            font.setPointSizeF(font.pointSizeF() * font_scale)
            text = QFontMetrics(font).elidedText(
                axis.label, Qt.TextElideMode.ElideMiddle, max_width
            )
            if axis.label and (axis_item.labelText, axis_item.label.font()) != (
                html.escape(text),
                font,
            ):
                axis_item.label.setFont(font)
                axis_item.setLabel(
                    html.escape(text) or " ", color=theme.get_current_theme().foreground
                )
                axis_item.resizeEvent()

    def _update_layer_items(self, layers: Sequence[Layer]) -> None:
        """Display `layers`, with one item per `Points` layer and one per sequence of others."""
        layer_groups: list[list[Layer]] = []
        for layer in layers:
            if (
                layer_groups
                and not isinstance(layer, Points)
                and not isinstance(layer_groups[-1][0], Points)
            ):
                layer_groups[-1].append(layer)
            else:
                layer_groups.append([layer])
        unused_items = self._layer_items
        self._layer_items = []
        for z_value, layer_group in enumerate(layer_groups):
            item_class = PointsItem if isinstance(layer_group[0], Points) else LayerGroupItem
            item = next(
                (candidate for candidate in unused_items if isinstance(candidate, item_class)), None
            )
            if item is None:
                item = item_class()
                self.view_box.addItem(item, ignoreBounds=True)
            else:
                unused_items.remove(item)
            item.setZValue(z_value)
            item.show_layers(layer_group)
            self._layer_items.append(item)
        for item in unused_items:
            self.view_box.removeItem(item)
