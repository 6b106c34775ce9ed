"""The form that overrides the detected format of a file."""

from functools import partial
from typing import Any

from PySide6.QtWidgets import QFormLayout, QLineEdit, QWidget

from moe_studio.data.load import LoadedData
from moe_studio.data.reading.formats.delimited import ENCODING_LABELS
from moe_studio.data.source import (
    DECIMAL_SEPARATOR_NAMES,
    LABEL_RULE_NAMES,
    SEPARATOR_NAMES,
    Format,
    parse_missing_values,
)
from moe_studio.figures.shared.columns import describe_format_fields
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.gui.state.data_loader import DataLoader
from moe_studio.gui.widgets.basic import ValueComboBox, WheelEventFilter, describe_widget

_FIELD_DESCRIPTIONS = {
    "sheet": ("Sheet", "The sheet of the workbook that holds the table"),
    "encoding": ("Encoding", "The character encoding of the file"),
    "separator": ("Separator", "The character between the values of a row"),
    "decimal": ("Decimal mark", "The character before the fractional part of a number"),
    "header": ("Header", "The line that holds the columns' names"),
    "labels": (
        "Labels",
        "Whether labels that differ only in letter case, such as Oak and oak, are one",
    ),
}
#: The header combo box lists at least the line numbers below this value.
HEADER_OPTION_COUNT = 40


def _build_encoding_labels(sample: bytes) -> dict[str, str]:
    """Return a label for each encoding, with a preview of `sample` decoded in that encoding."""
    return {
        encoding: f"{label}: {elide_text(sample.decode(encoding, 'replace'), 32)}"
        if sample and not encoding.startswith(("utf-16", "utf-32"))
        else label
        for encoding, label in ENCODING_LABELS.items()
    }


class FormatForm(QWidget):
    """A combo box for each format field that applies to the file, showing the detected value."""

    def __init__(self, data_loader: DataLoader) -> None:
        super().__init__()
        self._data_loader = data_loader
        self._form_layout = QFormLayout(self)
        wheel_filter = WheelEventFilter(self)
        self._form_layout.setContentsMargins(0, 0, 0, 0)
        self._form_layout.setVerticalSpacing(4)
        self._source_name = ""
        self._sample_bytes = b""
        self.field_combos = {
            field_name: ValueComboBox(label, tooltip)
            for field_name, (label, tooltip) in _FIELD_DESCRIPTIONS.items()
        }
        self.task_combo = ValueComboBox(
            "Task", "Classification predicts a class, and regression a number"
        )
        for field_name, combo in self.field_combos.items():
            self._form_layout.addRow(_FIELD_DESCRIPTIONS[field_name][0], combo)
            combo.activated.connect(partial(self._set_format_field, field_name))
            wheel_filter.install_on(combo)
        self.missing_values_edit = describe_widget(QLineEdit(), "Missing values")
        self.missing_values_edit.setPlaceholderText("Auto")
        self.missing_values_edit.setToolTip(
            "Codes that mean missing, such as 999, -200. Type none to turn their detection off."
        )
        self.missing_values_edit.editingFinished.connect(self._set_missing_values)
        self._form_layout.addRow("Missing values", self.missing_values_edit)
        self._form_layout.addRow("Task", self.task_combo)
        self.task_combo.activated.connect(
            lambda: data_loader.set_task(self.task_combo.currentData())
        )

    def show_data(self, loaded_data: LoadedData) -> None:
        self.setVisible(not loaded_data.is_synthetic)
        table = loaded_data.table
        format_overrides = loaded_data.source.format
        detected_values = describe_format_fields(table.format if table else Format())
        # The sample is retained while decoding fails, so that the previews remain available.
        if table or loaded_data.source.name != self._source_name:
            self._source_name = loaded_data.source.name
            self._sample_bytes = table.encoding_sample if table else b""
        header_line = table.format.header or 0 if table else 0
        options_by_field: dict[str, dict[Any, str]] = {
            "sheet": {
                name: name
                for name in (table.sheet_names if table else filter(None, [format_overrides.sheet]))
            },
            "encoding": _build_encoding_labels(self._sample_bytes),
            "labels": dict(LABEL_RULE_NAMES),
            "separator": SEPARATOR_NAMES,
            "decimal": DECIMAL_SEPARATOR_NAMES,
            "header": {0: "none"}
            | {
                number: f"line {number}"
                for number in range(1, max(HEADER_OPTION_COUNT, header_line + 5))
            },
        }
        for field_name, combo in self.field_combos.items():
            value = getattr(format_overrides, field_name)
            auto_label = (
                f"Auto: {detected_values[field_name]}"
                if value is None and field_name in detected_values
                else "Auto"
            )
            combo.set_options({None: auto_label} | options_by_field[field_name], value)
            is_applicable = (
                field_name in detected_values if table else bool(options_by_field[field_name])
            )
            if table and not table.format.separator and field_name in ("decimal", "header"):
                is_applicable = bool(table.sheet_names)  # The ARFF format defines both fields.
            if field_name == "labels":
                has_merged_labels = loaded_data.dataset and any(
                    note.topic == "labels" for note in loaded_data.dataset.notes
                )
                is_applicable = bool(has_merged_labels or value)
            self._form_layout.setRowVisible(combo, is_applicable)
        self.missing_values_edit.setText(
            describe_format_fields(format_overrides).get("missing values", "")
        )
        self._form_layout.setRowVisible(self.missing_values_edit, table is not None)
        task = loaded_data.source.task
        auto_label = f"Auto: {loaded_data.roles.task}" if loaded_data.roles and not task else "Auto"
        self.task_combo.set_options(
            {None: auto_label, "classification": "classification", "regression": "regression"}, task
        )
        self._form_layout.setRowVisible(self.task_combo, table is not None)

    def _set_missing_values(self) -> None:
        if not self.missing_values_edit.isModified():
            return
        self.missing_values_edit.setModified(False)
        text = self.missing_values_edit.text().strip()
        self._data_loader.update_format(missing_values=parse_missing_values(text) if text else None)

    def _set_format_field(self, field_name: str, _: int) -> None:
        self._data_loader.update_format(**{field_name: self.field_combos[field_name].currentData()})
