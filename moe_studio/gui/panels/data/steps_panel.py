"""The list of preparation steps, with the controls that add, edit, reorder and remove them."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QMenu, QWidget

from moe_studio.data.load import NO_DATA, LoadedData
from moe_studio.data.reading.table import RawTable
from moe_studio.data.steps.base import Step
from moe_studio.data.steps.documents import STEP_CLASSES, to_plain_document
from moe_studio.data.steps.pipeline import apply_steps
from moe_studio.data.steps.preview import StepPreview, preview_step, preview_test_rows
from moe_studio.data.steps.rows import HoldOutRows, describe_split
from moe_studio.gui.panels.data.step_dialog import StepDialog
from moe_studio.gui.panels.data.step_forms import COLUMN_FORMS, RANGES_FORMS, StepDocument
from moe_studio.gui.state.data_loader import DataLoader
from moe_studio.gui.state.worker import Worker
from moe_studio.gui.widgets import theme
from moe_studio.gui.widgets.basic import (
    TextLabel,
    build_button,
    build_column,
    build_row,
    describe_widget,
    escape_tooltip,
    format_shortcut,
)

EMPTY_LIST_HINT = (
    "Drop rows, take a logarithm, merge labels or choose the test rows. Use Add step, or "
    "right-click a column or a cell. The file itself is never changed."
)


class StepsPanel(QWidget):
    """Displays the steps of the pending data. Every change is one undoable edit."""

    def __init__(self, data_loader: DataLoader) -> None:
        super().__init__()
        self._data_loader = data_loader
        self._data = NO_DATA
        self._worker = Worker(self)
        self.add_menu = QMenu(self)
        for kind, step_class in STEP_CLASSES.items():
            self.add_menu.addAction(
                f"{step_class.title}…", partial(self.prompt_for_step, {"step": kind})
            )
        self.add_button = build_button(
            "Add step…", "Prepare the data without changing the file", self._show_add_menu
        )
        self.undo_button = build_button(
            "Undo",
            f"Undo the last change to the data ({format_shortcut('Ctrl+Z')})",
            data_loader.undo,
        )
        self.step_list = describe_widget(QListWidget(), "Preparation steps")
        self.step_list.setWordWrap(True)
        self.step_list.setSpacing(2)
        self.step_list.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.step_list.setTextElideMode(Qt.TextElideMode.ElideNone)
        self.step_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.step_list.currentRowChanged.connect(self._update_buttons)
        self.step_list.activated.connect(lambda: self._edit_selected_step())
        delete_shortcut = QShortcut(QKeySequence.StandardKey.Delete, self.step_list)
        delete_shortcut.setContext(Qt.ShortcutContext.WidgetShortcut)
        delete_shortcut.activated.connect(self._remove_selected_step)
        self.edit_button = build_button("Edit", "Edit the step", self._edit_selected_step)
        self.up_button = build_button("Up", "Apply the step earlier", partial(self._move_step, -1))
        self.down_button = build_button("Down", "Apply the step later", partial(self._move_step, 1))
        self.remove_button = build_button("Remove", "Remove the step", self._remove_selected_step)
        self._step_buttons = self.edit_button, self.up_button, self.down_button, self.remove_button
        for button in (*self._step_buttons, self.undo_button):
            button.setMinimumWidth(button.fontMetrics().horizontalAdvance(button.text()) + 20)
        self.message_label = TextLabel()
        self.message_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._worker.failed.connect(lambda message: self.message_label.set_text(message, "bad"))
        layout = build_column(
            build_row(
                TextLabel("Steps", "heading", wrap=False), None, self.undo_button, self.add_button
            ),
            self.message_label,
            self.step_list,
            build_row(*self._step_buttons, spacing=4),
            spacing=6,
        )
        layout.setStretchFactor(self.step_list, 1)
        layout.addStretch()
        self.setLayout(layout)

    def show_data(self, loaded_data: LoadedData) -> None:
        """List the steps of `loaded_data`. Select the failed one, or else a new last one."""
        steps = loaded_data.steps
        selected_index = min(self.step_list.currentRow(), len(steps) - 1)
        if len(steps) > len(self._data.steps):
            selected_index = len(steps) - 1
        self._data = loaded_data
        self.step_list.clear()
        for index, step in enumerate(steps):
            summary = self._summarise_step(index)
            text = f"{index + 1}. {step.describe()}" + (f" ({summary})" if summary else "")
            item = QListWidgetItem(text, self.step_list)
            item.setToolTip(escape_tooltip(text))
            if index == loaded_data.failed_step_index:
                item.setBackground(theme.resolve_colour("bad"))
                selected_index = index
        self.step_list.setCurrentRow(selected_index)
        for widget in (self.step_list, *self._step_buttons):
            widget.setVisible(bool(steps))
        self.message_label.set_text("" if steps else EMPTY_LIST_HINT, "muted")
        self.add_button.setEnabled(loaded_data.parsed_file is not None)
        self.undo_button.setVisible(self._data_loader.can_undo)
        self._update_buttons()

    def prompt_for_step(self, document: StepDocument) -> None:
        """Open the dialog for a new step, prefilled from `document`. The column is the target's."""
        data = self._data
        defaults = {}
        if data.roles:
            defaults["column"] = data.column_names[data.roles.find_columns("target")[0]]
        if document["step"] == "test_rows":
            for index, step in enumerate(data.steps):
                if isinstance(step, HoldOutRows):
                    self._prompt_at_index(index, {**to_plain_document(step), **document})
                    return
            if data.dataset:
                row_count = len(data.dataset.y)
                defaults["rows"] = f"{row_count * 3 // 4 + 1}-{row_count}"
        self._prompt_at_index(len(data.steps), {**defaults, **document})

    def _show_add_menu(self) -> None:
        self.add_menu.popup(self.add_button.mapToGlobal(self.add_button.rect().bottomLeft()))

    def _summarise_step(self, index: int) -> str:
        data = self._data
        if index == data.failed_step_index:
            return "failed"
        if isinstance(data.steps[index], HoldOutRows) and data.dataset:
            holdout_mask = data.dataset.holdout_mask
            return "" if holdout_mask is None else describe_split(holdout_mask)
        return data.step_summaries[index] if data.step_summaries else ""

    def _prompt_at_index(self, index: int, document: StepDocument) -> None:
        """Compute the input table of the step at `index`, and then open its dialog."""
        data = self._data
        parsed_file = data.parsed_file
        if parsed_file:
            self._worker.submit(
                lambda: apply_steps(parsed_file.table, data.steps[:index]),
                lambda result: self._open_dialog(data, index, document, result[0]),
            )
        elif document["step"] in RANGES_FORMS:
            self._open_dialog(data, index, document, None)
        else:
            self.message_label.set_text("This step can be edited once the file is read.", "bad")

    def _open_dialog(
        self, data: LoadedData, index: int, document: StepDocument, table: RawTable | None
    ) -> None:
        """Open the dialog of the step of `data` at `index`, whose input is `table`."""
        kind = document["step"]
        form = (
            COLUMN_FORMS[kind](document, table)
            if table and kind in COLUMN_FORMS
            else RANGES_FORMS[kind](document)
        )
        is_new_step = index == len(data.steps)

        def compute_preview(step: Step) -> StepPreview | None:
            if not isinstance(step, HoldOutRows):
                return preview_step(step, table) if table else None
            if not (data.dataset and data.table):
                return None
            dataset = data.dataset if is_new_step else replace(data.dataset, holdout_mask=None)
            return preview_test_rows(step, data.table, dataset)

        def save_step() -> None:
            assert dialog.step is not None
            if is_new_step:
                self._data_loader.add_steps(dialog.step)
            else:
                steps = (*data.steps[:index], dialog.step, *data.steps[index + 1 :])
                self._data_loader.set_steps(steps)

        dialog = StepDialog(self, kind, form, compute_preview, "Add" if is_new_step else "Save")
        dialog.accepted.connect(save_step)
        dialog.open()

    def _get_selected_index(self) -> int | None:
        """Return the index of the selected step, or `None` if the list is about to change."""
        index = self.step_list.currentRow()
        return index if index >= 0 and self._data_loader.steps == self._data.steps else None

    def _edit_selected_step(self) -> None:
        if (index := self._get_selected_index()) is not None:
            self._prompt_at_index(index, to_plain_document(self._data.steps[index]))

    def _remove_selected_step(self) -> None:
        if (index := self._get_selected_index()) is not None:
            steps = self._data.steps
            self._data_loader.set_steps((*steps[:index], *steps[index + 1 :]))

    def _move_step(self, offset: int) -> None:
        if (index := self._get_selected_index()) is not None:
            steps = list(self._data.steps)
            steps.insert(index + offset, steps.pop(index))
            self.step_list.setCurrentRow(index + offset)
            self._data_loader.set_steps(steps)

    def _update_buttons(self) -> None:
        index = self.step_list.currentRow()
        self.edit_button.setEnabled(index >= 0)
        self.remove_button.setEnabled(index >= 0)
        self.up_button.setEnabled(index > 0)
        self.down_button.setEnabled(0 <= index < self.step_list.count() - 1)
