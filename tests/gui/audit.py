"""Checks for clipped widgets and for widgets without an accessible name."""

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QAccessible
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QLabel,
    QScrollArea,
    QStyleOptionViewItem,
    QWidget,
)

from moe_studio.figures.spec.arithmetic import to_plain_text
from moe_studio.gui.render.derivation import DerivationView
from moe_studio.gui.render.plots.plot import InteractivePlot
from moe_studio.gui.render.tables.table import TableGrid
from moe_studio.gui.shell.focus import iter_tab_stops
from moe_studio.gui.widgets.basic import ElidedLabel


def find_layout_defects(window):
    """Return a description of each clipped or unnamed visible widget in `window`."""
    for _ in range(4):  # Each pass updates one level of nested layouts.
        QApplication.processEvents()
    defects = []
    for widget in filter(QWidget.isVisible, window.findChildren(QWidget)):
        defect = _find_widget_defect(widget) if widget.window() is window else ""
        if defect:
            defects.append(
                f"{type(widget).__name__} {_get_accessible_name(widget)[:40]!r} {defect}"
            )
    for widget in iter_tab_stops(window.centralWidget()):
        if not _get_accessible_name(widget):
            defects.append(f"{type(widget).__name__} has no accessible name")
    return defects


def _get_accessible_name(widget):
    return QAccessible.queryAccessibleInterface(widget).text(QAccessible.Text.Name)


def _find_widget_defect(widget):
    if isinstance(widget, QScrollArea) and widget.widget().width() > widget.viewport().width():
        return f"has content width {widget.widget().width()} > {widget.viewport().width()}"
    if isinstance(widget, InteractivePlot) and not (widget.figure and widget.figure.layers):
        return "is blank"
    if isinstance(widget, InteractivePlot):
        plot_rect = widget.plotItem.geometry().toRect().adjusted(1, 1, -1, -1)
        return "" if widget.rect().contains(plot_rect) else "is larger than its view"
    if isinstance(widget, DerivationView):
        return _find_derivation_defect(widget)
    if isinstance(widget, TableGrid):
        is_too_short = widget.viewport().height() < widget.verticalHeader().length()
        if widget.is_full_height and is_too_short:
            return "is too short for its rows"
        return find_table_defect(widget)
    if isinstance(widget, QLabel) and widget.wordWrap() and not widget.pixmap():
        return "is too short" if widget.heightForWidth(widget.width()) > widget.height() else ""
    if isinstance(widget, QLabel | QAbstractButton) and not isinstance(widget, ElidedLabel):
        is_too_narrow = widget.sizeHint().width() > widget.width()
        if is_too_narrow and (widget.text() or isinstance(widget, QLabel)):
            return "is too narrow"
    return ""


def find_table_defect(grid):
    """Describe the first cell or heading whose size does not fit its wrapped text, or return ""."""
    model = grid.model()
    metrics = grid.fontMetrics()
    columns = range(model.columnCount())
    for column in columns:
        heading = model.headerData(column, Qt.Orientation.Horizontal)
        flags = model.headerData(column, Qt.Orientation.Horizontal, Qt.TextAlignmentRole)
        bounds = QRect(0, 0, grid.columnWidth(column) - 6, grid.horizontalHeader().height() - 3)
        size = metrics.boundingRect(bounds, flags, heading).size()
        if size.width() > bounds.width() or size.height() > bounds.height():
            return f"clips the heading {heading!r}"
    for row in range(min(model.rowCount(), 20)):
        sizes = [_measure_cell(grid, model.index(row, column)) for column in columns]
        if any(size.width() > grid.columnWidth(column) for column, size in enumerate(sizes)):
            return f"clips row {row}"
        if not 0 <= grid.rowHeight(row) - max(size.height() for size in sizes) < metrics.height():
            return f"gives row {row} the wrong height"
    return ""


def _measure_cell(grid, index):
    option = QStyleOptionViewItem()
    grid.initViewItemOption(option)
    option.rect = grid.visualRect(index)
    if grid.wordWrap():
        option.features |= QStyleOptionViewItem.ViewItemFeature.WrapText
    return grid.itemDelegate().sizeHint(option, index)


def _find_derivation_defect(view):
    for step, rects in zip(view.derivation.steps, view.step_rects, strict=True):
        for text, rect in zip((step.name, to_plain_text(step.expression)), rects, strict=True):
            text_rect = view.fontMetrics().boundingRect(
                rect.toRect(), Qt.TextFlag.TextWordWrap, text
            )
            if text_rect.height() > rect.height() or rect.bottom() > view.height() + 1:
                return f"clips {text!r}"
    return ""
