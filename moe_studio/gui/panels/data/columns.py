"""The table of a file's columns, with each column's role, missing count and histogram."""

from collections.abc import Generator
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter, QPen
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from moe_studio.data.load import LoadedData
from moe_studio.data.source import ROLE_LABELS
from moe_studio.figures.shared.columns import ColumnProfile, compute_column_profile
from moe_studio.gui.render.primitives.histogram import paint_histogram
from moe_studio.gui.render.tables.table import FontSizedTable, ItemRole, ModelIndex
from moe_studio.gui.state.worker import Worker
from moe_studio.gui.widgets import theme
from moe_studio.gui.widgets.basic import escape_tooltip

_ROOT_INDEX = QModelIndex()
_ROLE_BY_COLUMN = dict(enumerate(ROLE_LABELS, 1))
REASON_COLUMN, MISSING_COLUMN, HISTOGRAM_COLUMN, VALUES_COLUMN = range(
    len(ROLE_LABELS) + 1, len(ROLE_LABELS) + 5
)
_HEADER_TOOLTIPS = {
    "Column": "",
    "Target": "The column to predict",
    "Number": "A numeric input",
    "Category": "A categorical input",
    "Left out": "It is not used in training",
    "Holdout": "It marks the holdout rows, with test, 1, yes or true",
    "Group": "Rows that share its value, such as a speaker or a patient, stay on one "
    "side of a split",
    "Time": "Its dates or numbers order the rows: by default, folds train on earlier rows and "
    "test on later ones",
    "Why": "Why it has this role",
    "Missing": "Cells that are empty or cannot be read",
    "Histogram": "",
    "Values": "Its range, or its most frequent values",
}


class _ColumnsModel(QAbstractTableModel):
    loaded_data: LoadedData | None = None
    profiles: list[ColumnProfile]

    def rowCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return (
            len(self.loaded_data.table.columns)
            if self.loaded_data and self.loaded_data.table
            else 0
        )

    def columnCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return len(_HEADER_TOOLTIPS)

    def data(self, index: ModelIndex, role: int = ItemRole.DisplayRole) -> Any:
        assert self.loaded_data is not None
        assert self.loaded_data.table is not None
        row = index.row()
        column = index.column()
        roles = self.loaded_data.roles
        name = self.loaded_data.table.columns[row].name
        assignment = roles.columns[row] if roles else None
        if column in _ROLE_BY_COLUMN:
            is_selected = assignment is not None and assignment.role == _ROLE_BY_COLUMN[column]
            label = ROLE_LABELS[_ROLE_BY_COLUMN[column]]
            return {
                ItemRole.UserRole: is_selected,
                ItemRole.AccessibleTextRole: f"{name}: {label}, {'on' if is_selected else 'off'}",
            }.get(ItemRole(role))
        profile = self.profiles[row] if row < len(self.profiles) else None
        text_by_column = {
            0: self.loaded_data.display_names.get(name, name),
            REASON_COLUMN: assignment.reason if assignment else "",
        }
        if profile:
            text_by_column |= {
                MISSING_COLUMN: f"{profile.missing_count:,}",
                VALUES_COLUMN: profile.range_text,
            }
        if role == ItemRole.DisplayRole:
            return text_by_column.get(column)
        if role == ItemRole.ToolTipRole:
            return escape_tooltip(text_by_column.get(column, ""))
        return profile if role == ItemRole.UserRole and column == HISTOGRAM_COLUMN else None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = ItemRole.DisplayRole
    ) -> Any:
        if orientation == Qt.Orientation.Vertical:
            return None
        title, tooltip = list(_HEADER_TOOLTIPS.items())[section]
        alignment = (
            Qt.AlignmentFlag.AlignCenter
            if section in _ROLE_BY_COLUMN
            else Qt.AlignmentFlag.AlignLeft
        )
        return {
            ItemRole.DisplayRole: title,
            ItemRole.ToolTipRole: escape_tooltip(tooltip),
            ItemRole.TextAlignmentRole: alignment,
        }.get(ItemRole(role))


class _ColumnsDelegate(QStyledItemDelegate):
    """Paints the role cells as radio buttons, and the histogram cells as bars."""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        super().paint(painter, option, index)
        value = index.data(ItemRole.UserRole)
        histogram_rect = QRectF(option.rect).adjusted(4, 3, -8, -3)
        painter.save()
        if isinstance(value, bool):
            radius = histogram_rect.height() / 3
            centre = QRectF(option.rect).center()
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(
                QPen(
                    theme.resolve_colour("accent") if value else theme.resolve_colour("muted", 0.6),
                    1.2,
                )
            )
            painter.drawEllipse(centre, radius, radius)
            if value:
                painter.setBrush(theme.resolve_colour("accent"))
                painter.drawEllipse(centre, radius / 1.8, radius / 1.8)
        elif value is not None:
            paint_histogram(painter, histogram_rect, value.bin_counts)
        painter.restore()


class ColumnsView(FontSizedTable):
    """A table with one row for each column of the file. Clicking a role cell assigns the role."""

    #: Emitted with the name of a column and its new role.
    role_assigned = Signal(str, str)

    def __init__(self) -> None:
        super().__init__()
        self._model = _ColumnsModel(self)
        self._model.profiles = []
        self.setModel(self._model)
        self.setItemDelegate(_ColumnsDelegate(self))
        self.setAccessibleName("Columns and their roles")
        self.setShowGrid(False)
        self.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self.verticalHeader().hide()
        self.horizontalHeader().setStretchLastSection(True)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Interactive)
        self._update_section_sizes()
        self.clicked.connect(self._assign_role)
        self._profile_worker = Worker(self)
        self._profile_worker.progressed.connect(self._show_profiles)
        self._profile_worker.succeeded.connect(self._show_profiles)

    def show_data(self, loaded_data: LoadedData) -> None:
        previous_data = self._model.loaded_data
        if (
            previous_data
            and previous_data.parsed_file
            and previous_data.parsed_file is loaded_data.parsed_file
        ):
            # Without a reset, the scroll position survives a change of roles or steps.
            self._model.loaded_data = loaded_data
        else:
            self._model.beginResetModel()
            self._model.loaded_data = loaded_data
            self._model.profiles = []
            self._model.endResetModel()
        target_indices = _find_target_indices(loaded_data)
        if target_indices and (
            not previous_data
            or target_indices != _find_target_indices(previous_data)
            or previous_data.title != loaded_data.title
        ):
            self.doItemsLayout()  # The scroll range is otherwise that of the previous model.
            self.scrollTo(self._model.index(target_indices[0], 0))
        self._fit_reason_column()
        self.viewport().update()
        self._profile_worker.submit(lambda: _compute_profiles(loaded_data))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Space, Qt.Key.Key_Return):
            self._assign_role(self.currentIndex())
        else:
            super().keyPressEvent(event)

    def _update_section_sizes(self) -> None:
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 11)
        sizing_text_by_column = {0: "n" * 17, HISTOGRAM_COLUMN: "n" * 11}
        for column, title in enumerate(_HEADER_TOOLTIPS):
            width = self.fontMetrics().horizontalAdvance(sizing_text_by_column.get(column, title))
            self.setColumnWidth(column, width + 14)
        self._fit_reason_column()

    def _fit_reason_column(self) -> None:
        roles = self._model.loaded_data.roles if self._model.loaded_data else None
        reasons = {"n" * 12, *(column.reason for column in (roles.columns if roles else ()))}
        self.setColumnWidth(
            REASON_COLUMN, max(map(self.fontMetrics().horizontalAdvance, reasons)) + 14
        )

    def _assign_role(self, index: QModelIndex) -> None:
        loaded_data = self._model.loaded_data
        if (
            loaded_data
            and loaded_data.table
            and not loaded_data.is_synthetic
            and index.column() in _ROLE_BY_COLUMN
        ):
            self.role_assigned.emit(
                loaded_data.table.columns[index.row()].name, _ROLE_BY_COLUMN[index.column()]
            )

    def _show_profiles(self, profiles: list[ColumnProfile]) -> None:
        self._model.profiles = profiles
        self.viewport().update()


def _find_target_indices(loaded_data: LoadedData) -> list[int]:
    return loaded_data.roles.find_columns("target") if loaded_data.roles else []


def _compute_profiles(
    loaded_data: LoadedData,
) -> Generator[list[ColumnProfile], None, list[ColumnProfile]]:
    """Compute the profile of each column, and yield the partial list after each one."""
    profiles: list[ColumnProfile] = []
    if loaded_data.table and loaded_data.roles:
        for column_index, cells in enumerate(loaded_data.table.columns):
            has_exact_labels = loaded_data.table.has_exact_labels(column_index)
            assignment = loaded_data.roles.columns[column_index]
            profiles.append(compute_column_profile(cells, assignment, has_exact_labels))
            yield profiles
    return profiles
