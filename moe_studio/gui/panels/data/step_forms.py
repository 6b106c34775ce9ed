"""A form for each kind of step. A form edits the step's plain dictionary."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFormLayout, QLineEdit, QWidget

from moe_studio.data.reading.cells import format_cell_number
from moe_studio.data.reading.limits import MAX_CLASSES
from moe_studio.data.reading.table import RawTable
from moe_studio.data.steps.rows import OPERATOR_LABELS
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.gui.panels.data.step_editors import (
    MAX_CHECKBOXES,
    LabelsEditor,
    ValuesEditor,
    build_line_edit,
    list_labels,
    split_values,
)
from moe_studio.gui.widgets.basic import ValueComboBox

type StepDocument = Mapping[str, Any]


class StepForm(QWidget):
    """The fields of one step, prefilled from a dictionary that may lack keys."""

    #: A sentence that explains the step.
    hint: ClassVar[str]
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._layout = QFormLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)

    def build_document(self) -> dict[str, Any] | None:
        """Return the step's keys except "step", or `None` while a required field is empty."""
        raise NotImplementedError

    def _add_line_edit(self, label: str, text: object, placeholder: str = "") -> QLineEdit:
        line_edit = build_line_edit(label, text, placeholder)
        line_edit.selectAll()
        line_edit.textChanged.connect(self.changed)
        self._layout.addRow(label, line_edit)
        return line_edit

    def _add_combo(self, label: str, options: Mapping[Any, str], value: str) -> ValueComboBox:
        combo = ValueComboBox(label)
        combo.set_options(options, value if value in options else next(iter(options)))
        combo.activated.connect(lambda: self._on_option_selected(combo))
        self._layout.addRow(label, combo)
        return combo

    def _on_option_selected(self, combo: ValueComboBox) -> None:
        self.changed.emit()


class RangesForm(StepForm):
    """A form with one field of ranges, which is saved under `key`."""

    key: ClassVar[str]

    def __init__(self, document: StepDocument) -> None:
        super().__init__()
        self.ranges_edit = self._add_line_edit(
            self.key.capitalize(), document.get(self.key, ""), "such as 50, 61-63"
        )
        self.setFocusProxy(self.ranges_edit)

    def build_document(self) -> dict[str, Any] | None:
        text = self.ranges_edit.text().strip()
        return {self.key: text} if text else None


class SkipLinesForm(RangesForm):
    """The lines of a `SkipLines` step."""

    hint = "Lines are numbered as in the file, and are skipped before anything else is read."
    key = "lines"


class HoldOutRowsForm(RangesForm):
    """The rows of a `HoldOutRows` step."""

    hint = (
        "These rows are the holdout set, and the others are the training set. Rows are counted "
        "after all other steps, and without those that have no target."
    )
    key = "rows"


class ColumnForm(StepForm):
    """A form whose first field selects a column of `table`, the input of the step."""

    def __init__(self, document: StepDocument, table: RawTable) -> None:
        super().__init__()
        self._table = table
        options = {cells.name: elide_text(cells.name, 60) for cells in table.columns}
        self.column_combo = self._add_combo("Column", options, document.get("column", ""))
        self.setFocusProxy(self.column_combo)
        self._add_fields(document)

    @property
    def column_name(self) -> str:
        return str(self.column_combo.currentData())

    def build_document(self) -> dict[str, Any] | None:
        fields = self._read_fields()
        return None if fields is None else {"column": self.column_name, **fields}

    def _add_fields(self, document: StepDocument) -> None:
        """Add the fields below the column, prefilled from `document`."""

    def _read_fields(self) -> dict[str, Any] | None:
        return {}


class LogTransformForm(ColumnForm):
    """The column of a `LogTransform` step."""

    hint = "Every value must be above 0. Results name the column log(…), and are on that scale."


class FilterRowsForm(ColumnForm):
    """The condition and the action of a `FilterRows` step."""

    hint = "The condition also applies to a test file. Predict keeps every row."

    def _add_fields(self, document: StepDocument) -> None:
        self.operator_combo = self._add_combo(
            "Condition", OPERATOR_LABELS, document.get("operator", "")
        )
        self.values_editor = ValuesEditor()
        self.values_editor.changed.connect(self.changed)
        self._layout.addRow("Value", self.values_editor)
        actions = {"drop": "Drop these rows", "keep": "Keep only these rows"}
        self.action_combo = self._add_combo("Action", actions, document.get("action", ""))
        self._show_values(document.get("values", []))

    def _read_fields(self) -> dict[str, Any] | None:
        operator = self.operator_combo.currentData()
        values = [] if operator == "missing" else self.values_editor.values
        if operator != "missing" and not values:
            return None
        return {"action": self.action_combo.currentData(), "operator": operator, "values": values}

    def _on_option_selected(self, combo: ValueComboBox) -> None:
        if combo is not self.action_combo:
            is_typed = combo is self.operator_combo and not self.values_editor.checkboxes
            self._show_values(self.values_editor.values if is_typed else [])
        self.changed.emit()

    def _show_values(self, values: list[str]) -> None:
        operator = self.operator_combo.currentData()
        if operator == "=":
            labels = list_labels(self._table, self.column_name, MAX_CHECKBOXES)
            self.values_editor.show_values(labels, values, "one or more, such as 3; 4")
        else:
            self.values_editor.show_values((), values, "a number")
        self._layout.setRowVisible(self.values_editor, operator != "missing")


class MarkMissingForm(ColumnForm):
    """The values of a `MarkMissing` step."""

    hint = "A missing input is filled from the training rows. A row with no target is left out."

    def _add_fields(self, document: StepDocument) -> None:
        self.values_editor = ValuesEditor()
        self.values_editor.changed.connect(self.changed)
        self._layout.addRow("Values", self.values_editor)
        self._show_values(document.get("values", []))

    def _read_fields(self) -> dict[str, Any] | None:
        return {"values": self.values_editor.values} if self.values_editor.values else None

    def _on_option_selected(self, combo: ValueComboBox) -> None:
        self._show_values([])
        self.changed.emit()

    def _show_values(self, values: list[str]) -> None:
        labels = list_labels(self._table, self.column_name, MAX_CHECKBOXES)
        self.values_editor.show_values(labels, values, "one or more, such as 999; -200")


class RenameLabelsForm(ColumnForm):
    """The new labels of a `RenameLabels` step."""

    hint = "Type a new name beside a label. Labels with the same name are merged."

    def _add_fields(self, document: StepDocument) -> None:
        self.labels_editor = LabelsEditor()
        self.labels_editor.changed.connect(self.changed)
        self._layout.addRow("New names", self.labels_editor)
        self._show_labels(document.get("labels", {}))

    def _read_fields(self) -> dict[str, Any] | None:
        new_labels = self.labels_editor.new_labels
        return {"labels": new_labels} if new_labels else None

    def _on_option_selected(self, combo: ValueComboBox) -> None:
        self._show_labels({})
        self.changed.emit()

    def _show_labels(self, new_labels: Mapping[str, str]) -> None:
        labels = list_labels(self._table, self.column_name, MAX_CLASSES)
        self.labels_editor.show_labels(labels, new_labels)


class BinValuesForm(ColumnForm):
    """The thresholds and class names of a `BinValues` step."""

    hint = "A value equal to a threshold falls in the lower class."

    def _add_fields(self, document: StepDocument) -> None:
        thresholds = ", ".join(map(format_cell_number, document.get("thresholds", [])))
        self.thresholds_edit = self._add_line_edit(
            "Thresholds", thresholds, "one or more, such as 2.5, 8"
        )
        self.labels_edit = self._add_line_edit(
            "Class names", "; ".join(document.get("labels", [])), "optional, such as Low, High"
        )
        self.setFocusProxy(self.thresholds_edit)

    def _read_fields(self) -> dict[str, Any] | None:
        thresholds = re.findall(r"[^,;\s]+", self.thresholds_edit.text())
        labels = split_values(self.labels_edit.text())
        return {"thresholds": thresholds, "labels": labels} if thresholds else None


class CorrectCellForm(ColumnForm):
    """The line and the value of a `CorrectCell` step, which records the cell's current text."""

    hint = "The line is numbered as in the file. An empty value makes the cell missing."

    def _add_fields(self, document: StepDocument) -> None:
        self.line_edit = self._add_line_edit("Line", document.get("line", ""), "such as 50")
        self.value_edit = self._add_line_edit("New value", document.get("value", ""))
        self.setFocusProxy(self.value_edit if "line" in document else self.line_edit)

    def _read_fields(self) -> dict[str, Any] | None:
        line_text = self.line_edit.text().strip()
        if not line_text:
            return None
        fields = {"line": line_text, "value": self.value_edit.text().strip()}
        if line_text.isdecimal():
            cells = self._table.columns[self._table.resolve_column_index(self.column_name)]
            for row_index in np.flatnonzero(self._table.line_numbers == int(line_text)).tolist():
                fields["old_value"] = cells.get_text(row_index)
        return fields


RANGES_FORMS: dict[str, type[RangesForm]] = {
    "skip_lines": SkipLinesForm,
    "test_rows": HoldOutRowsForm,
}
COLUMN_FORMS: dict[str, type[ColumnForm]] = {
    "filter_rows": FilterRowsForm,
    "log_transform": LogTransformForm,
    "bin": BinValuesForm,
    "rename_labels": RenameLabelsForm,
    "mark_missing": MarkMissingForm,
    "correct_cell": CorrectCellForm,
}
