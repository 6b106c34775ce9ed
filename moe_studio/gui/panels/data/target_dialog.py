"""The dialog that confirms an uncertain target, or a leaking input, before training."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QApplication,
    QCheckBox,
    QDialog,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QWidget,
)

from moe_studio.common.formatting import format_list
from moe_studio.data.load import LoadedData
from moe_studio.data.roles.target import infer_task_type
from moe_studio.data.source import Role, TaskType
from moe_studio.figures.shared.columns import compute_column_profile
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.gui.render.primitives.histogram import HistogramWidget
from moe_studio.gui.widgets.basic import (
    TextLabel,
    ValueComboBox,
    build_button,
    build_column,
    build_row,
    describe_widget,
)

_TASK_LABELS: dict[TaskType, str] = {"classification": "classification", "regression": "regression"}
_LIST_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


class TargetDialog(QDialog):
    """A searchable list of all columns. The inferred target is preselected; Enter accepts it."""

    #: The result code if the Data page or another file replaces the dialog.
    SUPERSEDED = 2

    def __init__(self, parent: QWidget, loaded_data: LoadedData) -> None:
        super().__init__(parent)
        assert loaded_data.table is not None
        assert loaded_data.roles is not None
        assert loaded_data.column_stats is not None
        self.setWindowTitle("MoE Studio")
        self._table = loaded_data.table
        self._roles = loaded_data.roles
        self._column_stats = loaded_data.column_stats
        self._names = loaded_data.column_names
        #: The column index of each row of `column_list`: the candidates first.
        self._column_indices = list(
            dict.fromkeys(
                [
                    *self._roles.find_columns("target"),
                    *self._roles.target_candidates,
                    *range(len(self._names)),
                ]
            )
        )
        self._threshold_names = [self._names[index] for index in self._roles.threshold_indices]
        self._create_controls()
        self._create_layout(loaded_data.title)
        self.column_list.currentRowChanged.connect(self._show_selected_column)
        self.column_list.itemDoubleClicked.connect(self.accept)
        self.column_list.setCurrentRow(0)
        self.search_edit.textChanged.connect(self._filter_columns)
        self.search_edit.installEventFilter(self)
        (self.search_edit if self._roles.target_candidates else self.train_button).setFocus()
        self.finished.connect(self.deleteLater)

    @property
    def selected_target(self) -> tuple[str, TaskType]:
        return self._names[self._selected_index], self.task_combo.currentData()

    @property
    def input_roles(self) -> dict[str, Role]:
        """The selected roles of the inputs whose thresholds determine the target's class."""
        if self.exclude_checkbox.isHidden():
            return {}
        role: Role = "ignore" if self.exclude_checkbox.isChecked() else "number"
        return dict.fromkeys(self._threshold_names, role)

    @property
    def _selected_index(self) -> int:
        return self._column_indices[self.column_list.currentRow()]

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Forward the arrow keys from the search field to the list."""
        if isinstance(event, QKeyEvent) and event.key() in _LIST_KEYS:
            return QApplication.sendEvent(self.column_list, event)
        return super().eventFilter(watched, event)

    def _create_controls(self) -> None:
        self.search_edit = describe_widget(QLineEdit(), "Search columns")
        self.search_edit.setPlaceholderText("Search columns")
        self.column_list = describe_widget(QListWidget(), "Target column")
        self.column_list.setUniformItemSizes(True)
        for index in self._column_indices:
            QListWidgetItem(elide_text(self._names[index], 60), self.column_list)
        self._histogram = HistogramWidget(np.zeros(1))
        self._range_label = TextLabel("", "muted", wrap=False)
        self.task_combo = ValueComboBox(
            "Task", "Classification predicts a class, and regression a number", 14
        )
        quoted_names = format_list(f"'{elide_text(name)}'" for name in self._threshold_names)
        self._threshold_label = TextLabel(
            f"Thresholds on {quoted_names} give the class. If the class was derived from such an "
            "input, training with it makes the error too low."
        )
        self.exclude_checkbox = describe_widget(
            QCheckBox(f"Leave out {quoted_names}".replace("&", "&&")), "Leave out leaking inputs"
        )
        self.exclude_checkbox.setChecked(True)
        self.train_button = build_button("Train", "Train on this choice (Enter)", self.accept)
        self.train_button.setObjectName("primary")
        self.train_button.setDefault(True)
        self.view_data_button = build_button(
            "See the data", "Show every column first", lambda: self.done(self.SUPERSEDED)
        )

    def _create_layout(self, data_title: str) -> None:
        target_panel = QWidget()
        target_panel.setLayout(
            build_column(
                TextLabel(
                    f"{elide_text(data_title, 50)} does not say. You can change it later, on the "
                    "Data page.",
                    "muted",
                ),
                self.search_edit,
                self.column_list,
                build_row(self._histogram, self._range_label, None),
                build_row(TextLabel("Task", wrap=False), self.task_combo, None),
                margin=0,
                spacing=8,
            )
        )
        is_target_uncertain = bool(self._roles.target_candidates)
        title = "What do you want to predict?" if is_target_uncertain else "Is the target leaking?"
        cancel_button = build_button("Cancel", "Keep the data that are open", self.reject)
        self.setLayout(
            build_column(
                TextLabel(title, "title"),
                target_panel,
                self._threshold_label,
                self.exclude_checkbox,
                build_row(self.view_data_button, None, cancel_button, self.train_button),
                margin=16,
                spacing=12,
            )
        )
        target_panel.setVisible(is_target_uncertain)
        self.setMinimumWidth(440)

    def _filter_columns(self, query: str) -> None:
        """Show the columns whose names contain `query`, and select the best match."""
        query = query.strip().casefold()
        names = [self._names[index].casefold() for index in self._column_indices]
        matching_rows = [row for row, name in enumerate(names) if query in name]
        for row, name in enumerate(names):
            self.column_list.setRowHidden(row, query not in name)
        if matching_rows:
            self.column_list.setCurrentRow(min(matching_rows, key=lambda row: names[row] != query))
        self.train_button.setEnabled(bool(matching_rows))

    def _show_selected_column(self) -> None:
        column_index = self._selected_index
        cells = self._table.columns[column_index]
        profile = compute_column_profile(
            cells,
            replace(self._roles.columns[column_index], role="target"),
            self._table.has_exact_labels(column_index),
        )
        self._histogram.heights = profile.bin_counts
        self._histogram.update()
        self._range_label.setText(elide_text(profile.range_text, 40))
        is_inferred_target = column_index == self._column_indices[0]
        task = self._roles.task
        if not is_inferred_target:
            task = infer_task_type(self._table, column_index, self._column_stats[column_index]).task
        self.task_combo.set_options(_TASK_LABELS, task)
        self.task_combo.setEnabled(not np.isnan(cells.numbers).all())
        for widget in (self._threshold_label, self.exclude_checkbox):
            widget.setVisible(is_inferred_target and bool(self._threshold_names))
