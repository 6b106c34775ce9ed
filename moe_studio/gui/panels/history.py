"""The run history panel, in which runs are renamed, pinned, restored, deleted or selected."""

from dataclasses import replace

from PySide6.QtCore import QItemSelectionModel, QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.history import HistoryEntry
from moe_studio.experiment.run import Run
from moe_studio.figures.spec.formatting import format_error, format_settings_group
from moe_studio.gui.state.workspace import Workspace
from moe_studio.gui.widgets.basic import (
    build_button,
    build_column,
    build_row,
    describe_widget,
    escape_tooltip,
)


def _describe_changed_settings(run: Run) -> str:
    """Return two lines: the machine's title, and the settings that differ from their defaults."""
    experiment = run.experiment
    active_values = experiment.get_active_settings(run.dataset)
    default_values = Experiment(type(experiment.machine)()).to_settings()
    changed_values = {
        name: value for name, value in active_values.items() if value != default_values[name]
    }
    group_texts = (
        format_settings_group(group, changed_values) for group in experiment.setting_groups
    )
    return f"{experiment.machine.title}\n{', '.join(filter(None, group_texts)) or 'defaults'}"


class HistoryPanel(QWidget):
    """The list of history entries, with buttons to rename, restore and delete them."""

    selection_changed = Signal()
    run_restored = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._displayed_entries: tuple[HistoryEntry, ...] = ()
        self.run_list = describe_widget(
            QTreeWidget(), "Runs", "Tick a run to pin it. Select several to compare them."
        )
        self.run_list.setHeaderLabels(["Pin, name", "Settings", "Data", "Error"])
        self.run_list.setRootIsDecorated(False)
        self.run_list.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.run_list.setEditTriggers(QTreeWidget.EditTrigger.NoEditTriggers)
        self.run_list.header().setStretchLastSection(False)
        self.run_list.header().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.run_list.header().setSectionResizeMode(2, QHeaderView.ResizeMode.Interactive)
        self.run_list.header().setSectionResizeMode(3, QHeaderView.ResizeMode.ResizeToContents)
        self.run_list.header().setSectionResizeMode(0, QHeaderView.ResizeMode.ResizeToContents)
        self.run_list.itemChanged.connect(self._on_item_edited, Qt.ConnectionType.QueuedConnection)
        self.run_list.itemDelegate().closeEditor.connect(
            self.refresh, Qt.ConnectionType.QueuedConnection
        )
        self.run_list.itemSelectionChanged.connect(self._update_buttons)
        self.run_list.itemSelectionChanged.connect(self.selection_changed)
        self.run_list.itemDoubleClicked.connect(self._restore_selected_run)
        self.rename_button = build_button(
            "Name",
            "Name the run, which also pins it",
            lambda: self.run_list.editItem(self.run_list.selectedItems()[0], 0),
        )
        self.restore_button = build_button(
            "Restore", "Go back to this run's data and settings", self._restore_selected_run
        )
        self.delete_button = build_button(
            "Delete", "Remove the selected runs from the history", self._delete_selected_runs
        )
        self.setLayout(
            build_column(
                self.run_list,
                build_row(self.rename_button, self.restore_button, self.delete_button),
            )
        )
        self._update_buttons()

    @property
    def selected_entries(self) -> list[HistoryEntry]:
        """The selected history entries, oldest first."""
        items = map(self.run_list.topLevelItem, range(len(self._displayed_entries)))
        return [
            entry
            for entry, item in zip(self._displayed_entries, items, strict=True)
            if item and item.isSelected()
        ][::-1]

    def refresh(self) -> None:
        """Rebuild the list if the history has changed, and preserve the selection."""
        entries = self._workspace.history[::-1]
        # Rebuilding the list would destroy an open editor and discard the name typed in it.
        is_editing = self.run_list.state() == QTreeWidget.State.EditingState
        if entries == self._displayed_entries or is_editing:
            return
        selected_runs = {entry.run for entry in self.selected_entries}
        self._displayed_entries = entries
        with QSignalBlocker(self.run_list):
            # Clearing the list resets the keyboard's current row.
            current_row = self.run_list.currentIndex().row()
            self.run_list.clear()
            for entry in entries:
                self._add_item(entry, is_selected=entry.run in selected_runs)
            self.run_list.selectionModel().setCurrentIndex(
                self.run_list.model().index(current_row, 0),
                QItemSelectionModel.SelectionFlag.NoUpdate,
            )
        self._update_buttons()

    def _add_item(self, entry: HistoryEntry, is_selected: bool) -> None:
        run = entry.run
        warnings = [note.prefixed_text for note in run.notes if note.level == "warning"]
        error_text = format_error(run.dataset, run.error)
        if run.dataset.classes:
            error_text += " %"
        if not run.has_holdout:
            error_text += "\ntraining"
        if warnings:
            error_text += "\nwarning"
        cells = [entry.title, _describe_changed_settings(run), run.dataset.name, error_text]
        item = QTreeWidgetItem(self.run_list, cells)
        item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
        item.setCheckState(0, Qt.CheckState.Checked if entry.is_pinned else Qt.CheckState.Unchecked)
        item.setSelected(is_selected)
        for column, cell in enumerate(cells):
            tooltip = " ".join([cell.replace("\n", ": "), *warnings])
            item.setToolTip(column, escape_tooltip(tooltip))

    def _update_buttons(self) -> None:
        selected_count = len(self.selected_entries)
        self.rename_button.setEnabled(selected_count == 1)
        self.restore_button.setEnabled(selected_count == 1)
        self.delete_button.setEnabled(selected_count > 0)

    def _on_item_edited(self) -> None:
        """Apply the list's names and pins to the history, which may have newer runs."""
        entries_by_number = {entry.run_number: entry for entry in self._workspace.history}
        for index, entry in enumerate(self._displayed_entries):
            item = self.run_list.topLevelItem(index)
            assert item is not None
            is_renamed = item.text(0) != entry.title
            is_pinned = is_renamed or item.checkState(0) == Qt.CheckState.Checked
            if is_renamed or is_pinned != entry.is_pinned:
                name = item.text(0).strip() if is_renamed else entry.name
                current_entry = entries_by_number.get(entry.run_number, entry)
                entries_by_number[entry.run_number] = replace(
                    current_entry, name=name, is_pinned=is_pinned
                )
        self._workspace.set_history(entries_by_number.values())

    def _restore_selected_run(self) -> None:
        if entries := self.selected_entries:
            entry = entries[0]
            self._workspace.set_loaded_data(entry.loaded_data, entry.run.experiment)
            self.run_restored.emit()

    def _delete_selected_runs(self) -> None:
        run_numbers = {entry.run_number for entry in self.selected_entries}
        self._workspace.set_history(
            entry for entry in self._workspace.history if entry.run_number not in run_numbers
        )
