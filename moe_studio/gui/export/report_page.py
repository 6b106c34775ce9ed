"""The page on which the user orders, annotates and saves the items of the report."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QLineEdit, QListWidget, QPlainTextEdit, QWidget

from moe_studio.common.formatting import format_list
from moe_studio.export.reports.content import ReportPart
from moe_studio.export.reports.html_writer import render_html
from moe_studio.export.reports.markdown_tree import find_equation_error
from moe_studio.export.reports.pdf_writer import render_pdf
from moe_studio.export.reports.run_report import to_slug
from moe_studio.export.reports.table_layout import is_long_table
from moe_studio.export.reports.user_report import build_report_document, rebuild_report_item
from moe_studio.export.run_names import RunNames
from moe_studio.figures.spec.description import Table
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.figures.studies import load_study_figures
from moe_studio.files import write_atomic
from moe_studio.gui.export.report_preview import to_preview_blocks
from moe_studio.gui.preferences import load_page_setup
from moe_studio.gui.render.blocks import BlocksView
from moe_studio.gui.state.worker import Worker, to_task_factory
from moe_studio.gui.state.workspace import Workspace
from moe_studio.gui.widgets.basic import (
    TextLabel,
    build_button,
    build_card,
    build_row,
    build_scroll_area,
    build_splitter,
    describe_widget,
)
from moe_studio.gui.widgets.dialogs import show_save_dialog
from moe_studio.project.report import Report, ReportItem

HINT_TEXT = (
    "Add figures and tables with Add to report, in a panel's More menu or on a right-click. The "
    "report is kept in the project."
)
MARKDOWN_HINT = "Write here. You can use # Heading, - list, *italic*, **bold** and $x^2$."


class ReportPage(QWidget):
    """Lists the report's items, beside the preview and the text of the selected item."""

    #: The user requested the data, run or study that the `ReportItem` argument was made from.
    source_requested = Signal(object)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._report_editor = workspace.report_editor
        self._displayed_report = Report()
        self._previewed_item = ReportItem()
        self.title_edit = describe_widget(QLineEdit(placeholderText="The report's title"), "Title")
        self.author_edit = describe_widget(QLineEdit(placeholderText="Your name"), "Author")
        self.item_list = describe_widget(QListWidget(), "Items", "The report's items, in order")
        self.item_list.setWordWrap(True)
        self.item_list.setSpacing(2)
        self.text_edit = describe_widget(
            QPlainTextEdit(tabChangesFocus=True), "Text", MARKDOWN_HINT
        )
        self.equation_error_label = TextLabel(variant="bad")
        self.equation_error_label.hide()
        self.full_tables_checkbox = describe_widget(
            QCheckBox("Print long tables whole"),
            "Print long tables whole",
            "Otherwise the report has their first, bold and last rows",
        )
        self.full_tables_checkbox.hide()
        self.add_text_button = build_button(
            "Add text", "Write a passage after this item", self._add_text_item
        )
        self.up_button = build_button("Up", "Move this item up", partial(self._move_item, -1))
        self.down_button = build_button("Down", "Move this item down", partial(self._move_item, 1))
        self.remove_button = build_button(
            "Remove", "Take this item out. Undo brings it back.", self._remove_item
        )
        self.source_button = build_button(
            "Go to its run",
            "Show it where it came from",
            lambda: self.source_requested.emit(self._selected_item),
        )
        self.save_html_button = build_button(
            "Save HTML…", "Save the whole report", partial(self._prompt_to_save, "html")
        )
        self.save_pdf_button = build_button(
            "Save PDF…", "Save the whole report", partial(self._prompt_to_save, "pdf")
        )
        self.save_pdf_button.setObjectName("primary")
        self.preview_view = BlocksView()
        sidebar = build_card(
            self.title_edit,
            self.author_edit,
            self.item_list,
            build_row(self.up_button, self.down_button, self.add_text_button, self.remove_button),
            TextLabel(HINT_TEXT, "muted"),
            build_row(self.save_html_button, self.save_pdf_button),
        )
        self._scroll_area = build_scroll_area(self.preview_view)
        self._heading_label = TextLabel(variant="heading")
        item_card = build_card(
            build_row(self._heading_label, None, self.full_tables_checkbox, self.source_button),
            self._scroll_area,
            self.text_edit,
            self.equation_error_label,
        )
        splitter = build_splitter(
            "report-columns", Qt.Orientation.Horizontal, {sidebar: 400, item_card: 950}, sidebar
        )
        self.setLayout(build_row(splitter))
        self._preview_worker = Worker(self)
        self._preview_worker.succeeded.connect(self._show_preview)
        self._equation_worker = Worker(self)
        self._equation_worker.succeeded.connect(self._show_equation_error)
        self._save_worker = Worker(self, writes_files=True)
        self._save_worker.progressed.connect(
            lambda progress: workspace.set_status(f"Saving… {progress:.0%}")
        )
        self._save_worker.succeeded.connect(
            lambda path: workspace.set_status(f"Saved {path.name}.")
        )
        for worker in (self._preview_worker, self._equation_worker, self._save_worker):
            worker.failed.connect(workspace.set_error_message)
        self.item_list.currentRowChanged.connect(self._show_selected_item)
        self.title_edit.textEdited.connect(self._set_title)
        self.author_edit.textEdited.connect(self._set_author)
        self.full_tables_checkbox.clicked.connect(self._set_full_tables)
        self.text_edit.textChanged.connect(self._on_text_changed)
        workspace.state_changed.connect(self._refresh)

    def showEvent(self, event: object) -> None:
        # Runs may have been renamed on another page.
        self._displayed_report = Report()
        self._previewed_item = ReportItem()
        self._refresh()
        self._show_selected_item()

    def undo(self, is_backward: bool = True) -> None:
        """Undo or redo, and select the first item that changes."""
        previous_items = self._report.items
        self._report_editor.undo(is_backward)
        for index, item in enumerate(self._report.items):
            if index >= len(previous_items) or item is not previous_items[index]:
                self.item_list.setCurrentRow(index)
                break

    @property
    def _report(self) -> Report:
        return self._report_editor.report

    @property
    def _selected_item(self) -> ReportItem | None:
        index = self.item_list.currentRow()
        return self._report.items[index] if 0 <= index < len(self._report.items) else None

    def _rename_runs(self) -> list[ReportItem]:
        """Return the report's items, with the history's current name for each run."""
        run_names = RunNames(self._workspace.user_state.history)
        return [run_names.rename_runs(item) for item in self._report.items]

    def _refresh(self) -> None:
        if not self.isVisible() or self._report is self._displayed_report:
            return
        self._displayed_report = self._report
        selected_index = self.item_list.currentRow()
        if self.title_edit.text() != self._report.title:
            self.title_edit.setText(self._report.title)
        if self.author_edit.text() != self._report.author:
            self.author_edit.setText(self._report.author)
        with QSignalBlocker(self.item_list):
            self.item_list.clear()
            self.item_list.addItems([_format_item_label(item) for item in self._rename_runs()])
            self.item_list.setCurrentRow(min(max(0, selected_index), self.item_list.count() - 1))
        self._show_selected_item()

    def _show_selected_item(self) -> None:
        item = self._selected_item
        index = self.item_list.currentRow()
        is_text = item is None or item.origin == "text"
        self.up_button.setEnabled(index > 0)
        self.down_button.setEnabled(index < self.item_list.count() - 1)
        for widget in (
            self.remove_button,
            self.text_edit,
            self.save_html_button,
            self.save_pdf_button,
        ):
            widget.setEnabled(item is not None)
        self.source_button.setVisible(not is_text)
        self._scroll_area.setVisible(not is_text)
        self._heading_label.setText((item.title or "Your text") if item else "The report is empty")
        self.text_edit.setMaximumHeight(10**6 if is_text else 5 * self.fontMetrics().height())
        self.text_edit.setPlaceholderText(
            MARKDOWN_HINT if is_text else "Your words for its caption, if you like."
        )
        text = item.text if item else ""
        if self.text_edit.toPlainText() != text:
            with QSignalBlocker(self.text_edit):
                self.text_edit.setPlainText(text)
        if "$" in text:
            self._equation_worker.submit(to_task_factory(partial(find_equation_error, text)))
        else:
            self._equation_worker.cancel()
            self._show_equation_error("")
        if item is None or is_text:
            self._preview_worker.cancel()
            self._previewed_item = ReportItem()
            self.full_tables_checkbox.hide()
            return
        self.full_tables_checkbox.setChecked(item.has_full_tables)
        previewed_item = replace(item, text="", has_full_tables=False)
        if previewed_item != self._previewed_item:
            self._previewed_item = previewed_item
            self._preview_worker.submit(partial(rebuild_report_item, self._rename_runs()[index]))

    def _show_preview(self, parts: Sequence[ReportPart]) -> None:
        self.preview_view.show_blocks(
            [block for part in parts for block in to_preview_blocks(part)]
        )
        self.full_tables_checkbox.setVisible(
            any(isinstance(part, Table) and is_long_table(part) for part in parts)
        )

    def _show_equation_error(self, error_message: str) -> None:
        self.equation_error_label.setText(error_message)
        self.equation_error_label.setVisible(bool(error_message))

    def _set_items(self, items: Sequence[ReportItem], selected_index: int) -> None:
        self._report_editor.set_report(replace(self._report, items=tuple(items)))
        self.item_list.setCurrentRow(selected_index)

    def _set_title(self, title: str) -> None:
        typing_target = "title" if _is_keystroke(self._report.title, title) else None
        self._report_editor.set_report(replace(self._report, title=title), typing_target)

    def _set_author(self, author: str) -> None:
        typing_target = "author" if _is_keystroke(self._report.author, author) else None
        self._report_editor.set_report(replace(self._report, author=author), typing_target)

    def _set_full_tables(self, has_full_tables: bool) -> None:
        items = list(self._report.items)
        index = self.item_list.currentRow()
        items[index] = replace(items[index], has_full_tables=has_full_tables)
        self._set_items(items, index)

    def _on_text_changed(self) -> None:
        text = self.text_edit.toPlainText()
        item = self._selected_item
        if item and item.text != text:
            index = self.item_list.currentRow()
            items = list(self._report.items)
            items[index] = replace(item, text=text)
            typing_target = index if _is_keystroke(item.text, text) else None
            self._report_editor.set_report(replace(self._report, items=tuple(items)), typing_target)

    def _add_text_item(self) -> None:
        items = list(self._report.items)
        index = self.item_list.currentRow() + 1
        items.insert(index, ReportItem())
        self._set_items(items, index)
        self.text_edit.setFocus()

    def _move_item(self, offset: int) -> None:
        items = list(self._report.items)
        index = self.item_list.currentRow()
        items.insert(index + offset, items.pop(index))
        self._set_items(items, index + offset)

    def _remove_item(self) -> None:
        items = list(self._report.items)
        index = self.item_list.currentRow()
        del items[index]
        self._set_items(items, min(index, len(items) - 1))

    def _prompt_to_save(self, file_format: str) -> None:
        report = self._report
        page_setup = load_page_setup()
        history = self._workspace.user_state.history
        accepted_warnings = self._workspace.user_state.accepted_warnings

        def write_report(path: Path) -> Generator[float | None, None, Path]:
            document = yield from build_report_document(
                report, page_setup, history, accepted_warnings
            )
            render_document = render_pdf if file_format == "pdf" else render_html
            return write_atomic(path, render_document(document))

        def start_saving(path: Path) -> None:
            self._save_worker.submit(partial(write_report, path))

        default_name = f"{to_slug(report.title or 'report')}.{file_format}"
        show_save_dialog(self, "Save the report", default_name, start_saving)


def _is_keystroke(previous_text: str, text: str) -> bool:
    """Return whether the length changed by one. Replacing a selection is a separate undo step."""
    return abs(len(text) - len(previous_text)) == 1


def _format_item_label(item: ReportItem) -> str:
    if item.origin == "text":
        return f"Text: {elide_text(item.text, 80)}"
    if item.study:
        subject = load_study_figures(item.study).describe_subject(item.study)
    else:
        run_labels = (
            f"{entry.title}: {entry.run.experiment.machine.title} on {entry.run.dataset.name}"
            for entry in item.history_entries
        )
        subject = format_list(run_labels, 2)
    kind = "Table" if item.is_table else "Figure"
    return f"{'Tab' if item.is_whole_tab else kind}: {item.title}\n{subject}".strip()
