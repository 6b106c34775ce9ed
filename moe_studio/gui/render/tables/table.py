"""Widgets that display a `Table` description."""

import html
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QEvent,
    QModelIndex,
    QPersistentModelIndex,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QHideEvent, QPixmap, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QSizePolicy, QTableView, QWidget

from moe_studio.figures.spec.description import Table, Text
from moe_studio.gui.render.primitives.pens import render_marker_pixmap
from moe_studio.gui.render.tables.table_layout import TableLayout, to_wrappable
from moe_studio.gui.widgets import theme
from moe_studio.gui.widgets.basic import TextLabel, build_column, escape_tooltip

type ModelIndex = QModelIndex | QPersistentModelIndex
ItemRole = Qt.ItemDataRole
_ROOT_INDEX = QModelIndex()


class _TableModel(QAbstractTableModel):
    def __init__(self, view: TableGrid) -> None:
        super().__init__(view)
        self.table = Table("", (), ())
        self._view = view

    def rowCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return len(self.table.rows)

    def columnCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return len(self.table.header)

    def data(self, index: ModelIndex, role: int = ItemRole.DisplayRole) -> Any:
        row = self.table.rows[index.row()]
        column = index.column()
        if role == ItemRole.DisplayRole:
            return (
                to_wrappable(row.cells[column])
                if column in self.table.text_columns
                else row.cells[column]
            )
        if role == ItemRole.TextAlignmentRole:
            return self._get_alignment(column)
        if role == ItemRole.DecorationRole and row.marker and column == 0:
            return render_marker_pixmap(
                row.marker, self._view.table_layout.marker_size, self._view.devicePixelRatioF()
            )
        if role == ItemRole.DecorationRole:
            return self._build_indent(column)
        if role == ItemRole.BackgroundRole and row.cell_backgrounds:
            return theme.resolve_colour(*row.cell_backgrounds[column])
        if role == ItemRole.FontRole and row.is_bold:
            return self._view.table_layout.bold_font
        if role == ItemRole.ToolTipRole and len(row.cells[column]) > 10:
            return escape_tooltip(row.cells[column])
        return None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = ItemRole.DisplayRole
    ) -> Any:
        if orientation == Qt.Orientation.Vertical or section >= len(self.table.header):
            return None
        if role == ItemRole.DisplayRole:
            return to_wrappable(self.table.header[section])
        if role == ItemRole.TextAlignmentRole:
            return self._get_alignment(section).value | Qt.TextFlag.TextWordWrap.value
        if role == ItemRole.DecorationRole:
            return self._build_indent(section)
        if role == ItemRole.ToolTipRole and self.table.column_tooltips:
            return escape_tooltip(self.table.column_tooltips[section])
        return None

    def _build_indent(self, column: int) -> QPixmap | None:
        """Return a transparent decoration, which indents every line of a cell or heading."""
        width = self._view.table_layout.get_indent(column)
        if not width:
            return None
        pixmap = QPixmap(width, 1)
        pixmap.fill(Qt.GlobalColor.transparent)
        return pixmap

    def _get_alignment(self, column: int) -> Qt.AlignmentFlag:
        if column in self.table.text_columns:
            return Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignLeft
        return Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight


class FontSizedTable(QTableView):
    """A table view whose row and column sizes are recomputed when the font changes."""

    def __init__(self) -> None:
        super().__init__()
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.FontChange:
            self._update_section_sizes()

    def _update_section_sizes(self) -> None:
        raise NotImplementedError


class TableGrid(FontSizedTable):
    """The cells of a `Table`, with columns that fit their text."""

    #: Emitted with the member index of the row under the pointer, or `None`.
    tag_hovered = Signal(object)
    link_activated = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        #: Whether the grid requests the height of all rows, so that the enclosing panel scrolls.
        self.is_full_height = True
        self._geometry_key: tuple[bool, QSize] | None = None
        self.table_model = _TableModel(self)
        self.table_layout = TableLayout(self.table_model.table, self.font())
        self.setModel(self.table_model)
        self.setShowGrid(False)
        self.setMouseTracking(True)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Minimum)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(1)
        header = self.horizontalHeader()
        header.setMinimumSectionSize(1)
        header.setHighlightSections(False)
        header.setTextElideMode(Qt.TextElideMode.ElideNone)  # Headings wrap instead.
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.entered.connect(
            lambda index: self.tag_hovered.emit(
                self.table_model.table.rows[index.row()].member_index
            )
        )
        self.clicked.connect(self._activate_row_link)
        self.activated.connect(self._activate_row_link)
        self.horizontalScrollBar().rangeChanged.connect(self._limit_height)

    def show_table(self, table: Table) -> None:
        previous_table = self.table_model.table
        model = self.table_model
        if table == previous_table:
            return
        self.setAccessibleName(table.title)
        if (len(table.rows), table.header) == (len(previous_table.rows), previous_table.header):
            model.table = table
            self._update_changed_cells(previous_table)
        else:
            model.beginResetModel()
            model.table = table
            model.endResetModel()
        self._update_section_sizes()

    def _update_changed_cells(self, previous_table: Table) -> None:
        """Repaint only the cells that differ, because each painted cell queries seven roles."""
        table = self.table_model.table
        if table.text_columns != previous_table.text_columns:
            self.viewport().update()
        for row_index, (row, previous_row) in enumerate(
            zip(table.rows, previous_table.rows, strict=True)
        ):
            is_restyled = replace(row, cells=previous_row.cells) != previous_row
            for column, cell in enumerate(row.cells):
                if is_restyled or cell != previous_row.cells[column]:
                    self.update(self.table_model.index(row_index, column))

    def _update_section_sizes(self) -> None:
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 4)
        self.table_layout = TableLayout(self.table_model.table, self.font())
        self.setWordWrap(self.table_layout.wraps_rows)
        self._fit_columns()

    def sizeHint(self) -> QSize:
        vertical_header = self.verticalHeader()
        max_rows_height = (
            vertical_header.length()
            if self.is_full_height
            else 3 * vertical_header.defaultSectionSize()
        )
        return QSize(100, self._compute_height(min(max_rows_height, vertical_header.length())))

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def _compute_height(self, rows_height: int) -> int:
        scroll_bar = self.horizontalScrollBar()
        scroll_bar_height = scroll_bar.sizeHint().height() if scroll_bar.maximum() > 0 else 0
        return self.horizontalHeader().minimumHeight() + rows_height + scroll_bar_height + 1

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_columns()

    def event(self, event: QEvent) -> bool:
        """Skip shortcut overrides, so that the enclosing view's Copy copies the whole table."""
        return event.type() != QEvent.Type.ShortcutOverride and super().event(event)

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self.tag_hovered.emit(None)

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        if self.underMouse():
            self.tag_hovered.emit(None)

    def _activate_row_link(self, index: QModelIndex) -> None:
        if link := self.table_model.table.rows[index.row()].link:
            self.link_activated.emit(link)

    def _fit_columns(self) -> None:
        widths = self.table_layout.compute_column_widths(self.viewport().width())
        for index, width in enumerate(widths):
            self.setColumnWidth(index, width)
        self.horizontalHeader().setFixedHeight(self.table_layout.compute_header_height(widths))
        if self.table_layout.wraps_rows:
            # `resizeRowsToContents` would query every role of every cell at each timeline step.
            for index, row in enumerate(self.table_model.table.rows):
                self.setRowHeight(index, self.table_layout.compute_row_height(row, widths))
        self.updateGeometries()
        self._limit_height()

    def _limit_height(self) -> None:
        """Limit the height to that of the rows, so that the caption follows the last row."""
        self.setMaximumHeight(min(self._compute_height(self.verticalHeader().length()), 100_000))
        geometry_key = self.is_full_height, self.sizeHint()
        if geometry_key != self._geometry_key:  # `updateGeometry` lays out every ancestor again.
            self._geometry_key = geometry_key
            self.updateGeometry()


class TableView(QWidget):
    """A table with its caption."""

    def __init__(self) -> None:
        super().__init__()
        self.grid = TableGrid()
        self.caption_label = TextLabel(variant="muted")
        layout = build_column(self.grid, self.caption_label, None, spacing=2)
        layout.setStretch(0, 1000)
        self.setLayout(layout)

    def show_block(self, table: Table) -> None:
        self.grid.show_table(table)
        self.caption_label.set_text(table.caption)


def format_table_tooltip(text: Text, table: Table) -> str:
    """Return rich text with `text`, then `table` and its caption, all HTML-escaped."""

    def format_row(cells: Iterable[str], tag: str) -> str:
        cell_elements = (
            f'<{tag} align="left">{html.escape(cell)}&nbsp;&nbsp;</{tag}>' for cell in cells
        )
        return f"<tr>{''.join(cell_elements)}</tr>"

    rows_html = format_row(table.header, "th") + "".join(
        format_row(row.cells, "td") for row in table.rows
    )
    return (
        f'<qt>{html.escape(text.text)}<table style="white-space: nowrap">{rows_html}</table>'
        f"{html.escape(table.caption)}</qt>"
    )
