"""The Data page, which displays how a file was parsed and lets the user override that."""

import math
from functools import partial

from PySide6.QtCore import QModelIndex, QPoint, Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QMenu, QPushButton, QWidget

from moe_studio.common.notes import Note, make_ambiguity_note
from moe_studio.data.load import LoadedData
from moe_studio.data.steps.documents import parse_step
from moe_studio.figures.shared.columns import build_class_balance_table
from moe_studio.figures.spec.description import Block, Text
from moe_studio.gui.panels.data.columns import ColumnsView
from moe_studio.gui.panels.data.format_form import FormatForm
from moe_studio.gui.panels.data.step_menus import (
    StepSuggestion,
    iter_cell_suggestions,
    iter_column_suggestions,
)
from moe_studio.gui.panels.data.steps_panel import StepsPanel
from moe_studio.gui.panels.notes import NotesView
from moe_studio.gui.render.blocks import BlocksView
from moe_studio.gui.render.tables.cells import EMPTY_CONTENT, CellsContent, CellsView
from moe_studio.gui.state.workspace import Workspace
from moe_studio.gui.widgets.basic import (
    TextLabel,
    build_button,
    build_card,
    build_column,
    build_row,
    build_scroll_area,
    build_splitter,
    describe_widget,
    format_shortcut,
    wrap_layout,
)
from moe_studio.gui.widgets.dialogs import DATA_FILE_FILTER, show_open_dialog
from moe_studio.project.report import ReportItem

UNUSED_DATA_NOTE = make_ambiguity_note(
    "The results are for the data in use, which differ from this reading of the file."
)


class DataPage(QWidget):
    """Displays the file format, the data notes, each column's role, the steps and the table."""

    #: Emitted with the 1-based number of the row that the user activated.
    row_requested = Signal(int)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        data_loader = workspace.data_loader
        self._displayed_data: LoadedData | None = None
        self._is_data_unused = False
        self.title_label = TextLabel(variant="heading")
        self.description_label = TextLabel(variant="muted")
        self.reload_button = describe_widget(
            QPushButton("Reload"), "Reload", f"Read the file again ({format_shortcut('Ctrl+R')})"
        )
        self.reload_button.clicked.connect(data_loader.reload)
        self.revert_button = describe_widget(
            QPushButton("Back to the data in use"), "Back to the data in use"
        )
        self.revert_button.clicked.connect(workspace.discard_pending_data)
        self.use_data_button = build_button(
            "Train on this reading",
            "",
            lambda: workspace.set_loaded_data(self._displayed_data or workspace.loaded_data),
        )
        prompt_for_test_file = partial(
            show_open_dialog, self, "Test file", DATA_FILE_FILTER, data_loader.set_test_file
        )
        self.test_file_button = build_button(
            "Test file…",
            "Hold out the rows of a second file with the same columns",
            prompt_for_test_file,
        )
        self.clear_test_file_button = build_button(
            "No test file", "Split the first file again", lambda: data_loader.set_test_file(None)
        )
        self.skip_line_button = build_button(
            "Skip line", "Read the file without that line", data_loader.skip_malformed_line
        )
        self.skip_line_button.setObjectName("primary")
        self.steps_panel = StepsPanel(data_loader)
        self.format_form = FormatForm(data_loader)
        self.notes_view = NotesView(workspace)
        self.class_balance_view = BlocksView()
        self.notes_view.fix_requested.connect(data_loader.apply_fix)
        self.columns_view = ColumnsView()
        self.cells_view = CellsView("The table")
        self.cells_view.activated.connect(lambda index: self.row_requested.emit(index.row() + 1))
        self.columns_view.role_assigned.connect(data_loader.assign_role)
        self.columns_view.clicked.connect(self._scroll_to_column)
        self._connect_context_menus()
        self._hint_label = TextLabel(variant="muted")
        sidebar_layout = build_column(
            self.title_label,
            self.description_label,
            self.format_form,
            build_row(self.reload_button, self.test_file_button, self.clear_test_file_button, None),
            self.skip_line_button,
            self.revert_button,
            self.use_data_button,
            self.notes_view,
            self.class_balance_view,
            spacing=8,
        )
        legend_label = TextLabel(
            "Double-click a row to explain its prediction. Yellow: missing. Red: not a number. "
            "Grey: left out.",
            "muted",
        )
        columns_card = build_card(
            _build_heading_row("Columns", self._hint_label), self.columns_view
        )
        rows_card = build_card(_build_heading_row("Rows", legend_label), self.cells_view)
        self._steps_card = build_card(self.steps_panel)
        rows_splitter = build_splitter(
            "data-steps",
            Qt.Orientation.Horizontal,
            {self._steps_card: 290, rows_card: 750},
            fixed_widget=self._steps_card,
        )
        tables_splitter = build_splitter(
            "data-rows", Qt.Orientation.Vertical, {columns_card: 300, rows_splitter: 380}
        )
        sidebar = build_card(build_scroll_area(wrap_layout(sidebar_layout)))
        self.setLayout(
            build_row(
                build_splitter(
                    "data-columns",
                    Qt.Orientation.Horizontal,
                    {sidebar: 310, tables_splitter: 1040},
                    fixed_widget=sidebar,
                )
            )
        )
        workspace.data_changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def build_report_item(self) -> ReportItem | None:
        return (
            ReportItem("data", loaded_data=self._displayed_data)
            if self._displayed_data and self._displayed_data.dataset
            else None
        )

    def _refresh(self) -> None:
        loaded_data = self._workspace.data_loader.pending_data
        if not self.isVisible() or loaded_data is None:
            return
        is_unused = (
            loaded_data.dataset is not None and loaded_data.dataset is not self._workspace.dataset
        )
        self.use_data_button.setVisible(is_unused)
        if (loaded_data, is_unused) == (self._displayed_data, self._is_data_unused):
            return
        self._workspace.data_loader.load_missing_table()
        self._is_data_unused = is_unused
        self._displayed_data = loaded_data
        dataset = loaded_data.dataset
        self.title_label.setText(loaded_data.title)
        self.description_label.set_text(
            f"{dataset.description}\nTarget: {dataset.target.name}\n{dataset.credit}".strip()
            if dataset
            else ""
        )
        self.reload_button.setVisible(loaded_data.source.is_on_disk)
        self.test_file_button.setVisible(
            dataset is not None
            and not loaded_data.is_synthetic
            and not loaded_data.source.holdout_file
        )
        self.clear_test_file_button.setVisible(loaded_data.source.holdout_file is not None)
        self.revert_button.setVisible(dataset is None and self._workspace.dataset is not None)
        self._hint_label.setText(
            "These roles are fixed."
            if loaded_data.is_synthetic
            else "Click a circle to change a role."
        )
        self.skip_line_button.setVisible(loaded_data.malformed_line is not None)
        self.skip_line_button.setText(f"Skip line {loaded_data.malformed_line or 0:,}")
        self._steps_card.setVisible(not loaded_data.is_synthetic)
        self.steps_panel.show_data(loaded_data)
        self.format_form.show_data(loaded_data)
        self.columns_view.show_data(loaded_data)
        self.cells_view.show_content(_build_cells_content(loaded_data))
        notes = list(dataset.notes) if dataset else [Note(loaded_data.error_message, "warning")]
        if is_unused:
            notes.insert(0, UNUSED_DATA_NOTE)
        self.notes_view.show_notes(notes or [Note("The file was read without changes.")])
        balance_blocks: list[Block] = (
            [Text("Class balance", "heading"), build_class_balance_table(dataset)]
            if dataset and dataset.classes
            else []
        )
        self.class_balance_view.show_blocks(balance_blocks)

    def _connect_context_menus(self) -> None:
        columns_view = self.columns_view
        cells_view = self.cells_view
        header = cells_view.horizontalHeader()
        for view in (columns_view, cells_view, header):
            view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        columns_view.customContextMenuRequested.connect(
            lambda point: self._show_step_menu(
                columns_view.viewport().mapToGlobal(point), columns_view.rowAt(point.y())
            )
        )
        header.customContextMenuRequested.connect(
            lambda point: self._show_step_menu(
                header.mapToGlobal(point), header.logicalIndexAt(point)
            )
        )
        cells_view.customContextMenuRequested.connect(
            lambda point: self._show_step_menu(
                cells_view.viewport().mapToGlobal(point),
                cells_view.columnAt(point.x()),
                cells_view.rowAt(point.y()),
            )
        )

    def _show_step_menu(self, position: QPoint, column_index: int, row_index: int = -1) -> None:
        """Offer the steps for a column and, unless `row_index` is −1, for one of its cells."""
        loaded_data = self._displayed_data
        if column_index < 0 or not (loaded_data and loaded_data.parsed_file):
            return
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        cell_suggestions = (
            iter_cell_suggestions(loaded_data, row_index, column_index) if row_index >= 0 else ()
        )
        for suggestions in (cell_suggestions, iter_column_suggestions(loaded_data, column_index)):
            menu.addSeparator()
            for suggestion in suggestions:
                menu.addAction(
                    suggestion.text.replace("&", "&&"), partial(self._apply_suggestion, suggestion)
                )
        menu.popup(position)

    def _apply_suggestion(self, suggestion: StepSuggestion) -> None:
        if suggestion.opens_dialog:
            self.steps_panel.prompt_for_step(suggestion.document)
        else:
            self._workspace.data_loader.add_steps(parse_step(suggestion.document))

    def _scroll_to_column(self, index: QModelIndex) -> None:
        top_row = max(0, self.cells_view.rowAt(0))
        self.cells_view.scrollTo(self.cells_view.model().index(top_row, index.row()))


def _build_heading_row(title: str, hint_label: TextLabel) -> QWidget:
    layout = build_row(TextLabel(title, "heading", wrap=False), hint_label, spacing=12)
    layout.setStretch(1, 1)
    return wrap_layout(layout)


def _build_cells_content(loaded_data: LoadedData) -> CellsContent:
    """Return the cells of `loaded_data`, with ignored, missing and non-numeric cells styled."""
    table = loaded_data.table
    roles = loaded_data.roles
    if table is None:
        return EMPTY_CONTENT

    def get_cell_variant(row_index: int, column_index: int) -> str:
        column = table.columns[column_index]
        role = roles.columns[column_index].role if roles else "ignore"
        if role == "ignore":
            return "muted"
        if column.missing_mask[row_index]:
            return "warning"
        is_numeric = role == "number" or (role == "target" and roles and roles.task == "regression")
        return "bad" if is_numeric and math.isnan(column.numbers[row_index]) else ""

    return CellsContent(
        [loaded_data.display_names.get(column.name, column.name) for column in table.columns],
        table.line_numbers,
        lambda row_index, column_index: table.columns[column_index].get_text(row_index),
        get_cell_variant,
        has_row_numbers=True,
    )
