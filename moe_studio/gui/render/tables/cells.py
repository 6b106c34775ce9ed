"""A table view of any size, which requests only the visible cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt
from PySide6.QtWidgets import QHeaderView, QTableView

from moe_studio.common.arrays import Array
from moe_studio.gui.render.tables.table import FontSizedTable, ItemRole, ModelIndex
from moe_studio.gui.widgets import theme

_ROOT_INDEX = QModelIndex()


@dataclass(frozen=True, eq=False)
class CellsContent:
    """The content of a `CellsView`. The callbacks take a row index and a column index."""

    header: Sequence[str]
    #: The line number of each row, for the vertical header.
    line_numbers: Array | Sequence[int]
    get_text: Callable[[int, int], str]
    #: Returns "muted" for muted text, "good", "warning" or "bad" for a background, or "".
    get_variant: Callable[[int, int], str] = lambda row, column: ""
    #: Whether the vertical header also shows the 1-based row number.
    has_row_numbers: bool = False


EMPTY_CONTENT = CellsContent((), (), lambda row, column: "")


class _CellsModel(QAbstractTableModel):
    content = EMPTY_CONTENT

    def rowCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return len(self.content.line_numbers)

    def columnCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return len(self.content.header)

    def data(self, index: ModelIndex, role: int = ItemRole.DisplayRole) -> Any:
        if role == ItemRole.DisplayRole:
            return self.content.get_text(index.row(), index.column())[:200]
        if role == ItemRole.BackgroundRole:
            variant = self.content.get_variant(index.row(), index.column())
            return theme.resolve_colour(variant) if variant not in ("", "muted") else None
        if (
            role == ItemRole.ForegroundRole
            and self.content.get_variant(index.row(), index.column()) == "muted"
        ):
            return theme.resolve_colour("muted", 0.8)
        return None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = ItemRole.DisplayRole
    ) -> Any:
        is_horizontal = orientation == Qt.Orientation.Horizontal
        labels = self.content.header if is_horizontal else self.content.line_numbers
        if role != ItemRole.DisplayRole or section >= len(labels):
            return None
        label = str(labels[section])
        return (
            f"{section + 1}  (line {label})"
            if self.content.has_row_numbers and not is_horizontal
            else label
        )


class CellsView(FontSizedTable):
    """A scrolling table of a file's cells."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._model = _CellsModel(self)
        self.setModel(self._model)
        self.setAccessibleName(name)
        self.setCornerButtonEnabled(False)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideRight)
        for header in (self.verticalHeader(), self.horizontalHeader()):
            header.setHighlightSections(False)  # Highlighting queries every row of a column.
            header.setSectionsClickable(False)

    def show_content(self, content: CellsContent) -> None:
        previous_content = self._model.content
        if (
            content.line_numbers is previous_content.line_numbers
            and content.header == previous_content.header
        ):
            self._model.content = content
            self.viewport().update()
            return
        self._model.beginResetModel()
        self._model.content = content
        self._model.endResetModel()
        self._update_section_sizes()

    def _update_section_sizes(self) -> None:
        content = self._model.content
        measure_width = self.fontMetrics().horizontalAdvance
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setDefaultSectionSize(measure_width("0" * 12))
        for column, name in enumerate(content.header[:100]):
            sample_row_count = min(20, len(content.line_numbers))
            cell_texts = [content.get_text(row, column) for row in range(sample_row_count)]
            text_width = max(map(measure_width, (name, *cell_texts, "00000")))
            self.setColumnWidth(column, min(measure_width("0" * 32), text_width + 20))
