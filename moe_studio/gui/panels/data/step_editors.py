"""Editors of the values that a step selects or renames in a column."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QFormLayout, QLineEdit, QWidget

from moe_studio.data.reading.limits import MAX_CLASSES
from moe_studio.data.reading.table import RawTable
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.gui.widgets.basic import (
    TextLabel,
    build_column,
    build_scroll_area,
    describe_widget,
    wrap_layout,
)

#: The values of a column with more labels than this are typed instead of ticked.
MAX_CHECKBOXES = 20
MAX_LIST_HEIGHT = 130


def list_labels(table: RawTable, column_name: str, max_count: int) -> tuple[str, ...]:
    """Return the labels in `column_name`, or nothing if there are more than `max_count`."""
    index = table.resolve_column_index(column_name)
    cells = table.columns[index]
    if len(cells.tokens) > 10 * max_count or len(np.unique(cells.numbers)) > max_count + 1:
        return ()
    labels = cells.to_categories(table.has_exact_labels(index)).levels
    return labels if len(labels) <= max_count else ()


def split_values(text: str) -> list[str]:
    """Split `text` at semicolons and commas, except a comma between two digits."""
    values = (value.strip() for value in re.split(r";|,(?!\d)|(?<!\d),", text))
    return [value for value in values if value]


def build_line_edit(name: str, text: object = "", placeholder: str = "") -> QLineEdit:
    line_edit = describe_widget(QLineEdit(str(text)), name)
    line_edit.setPlaceholderText(placeholder)
    return line_edit


class ValuesEditor(QWidget):
    """Selects values of a column: by checkboxes if it has few, and otherwise by typing."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.checkboxes: dict[str, QCheckBox] = {}
        self.line_edit = build_line_edit("Values")
        self.line_edit.textChanged.connect(self.changed)
        self._scroll_area = build_scroll_area(QWidget())
        self._scroll_area.setMaximumHeight(MAX_LIST_HEIGHT)
        self.setLayout(build_column(self.line_edit, self._scroll_area))

    @property
    def values(self) -> list[str]:
        if not self.checkboxes:
            return split_values(self.line_edit.text())
        return [label for label, checkbox in self.checkboxes.items() if checkbox.isChecked()]

    def show_values(self, labels: Sequence[str], values: Sequence[str], placeholder: str) -> None:
        """Offer `labels`, or a text field with `placeholder` if there are none; select `values`."""
        self.checkboxes = {}
        for label in dict.fromkeys([*labels, *values] if labels else ()):
            checkbox = describe_widget(QCheckBox(elide_text(label, 48).replace("&", "&&")), label)
            checkbox.setChecked(label in values)
            checkbox.toggled.connect(self.changed)
            self.checkboxes[label] = checkbox
        self._scroll_area.setWidget(wrap_layout(build_column(*self.checkboxes.values(), None)))
        self._scroll_area.setVisible(bool(labels))
        self.line_edit.setVisible(not labels)
        self.line_edit.setPlaceholderText(placeholder)
        with QSignalBlocker(self.line_edit):
            self.line_edit.setText("; ".join(values))


class LabelsEditor(QWidget):
    """A text field for the new name of each label of a column."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.line_edits: dict[str, QLineEdit] = {}
        self._scroll_area = build_scroll_area(QWidget())
        self._scroll_area.setFixedHeight(MAX_LIST_HEIGHT + 30)
        self.setLayout(build_column(self._scroll_area))

    @property
    def new_labels(self) -> dict[str, str]:
        """The new name of each label that has one."""
        names = {label: line_edit.text().strip() for label, line_edit in self.line_edits.items()}
        return {label: name for label, name in names.items() if name not in ("", label)}

    def show_labels(self, labels: Sequence[str], new_labels: Mapping[str, str]) -> None:
        layout = QFormLayout()
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setLabelAlignment(Qt.AlignmentFlag.AlignLeft)
        self.line_edits = {}
        for label in dict.fromkeys([*labels, *new_labels]):
            line_edit = build_line_edit(
                f"New name of {label}", new_labels.get(label, ""), "unchanged"
            )
            line_edit.textChanged.connect(self.changed)
            layout.addRow(TextLabel(elide_text(label, 28), wrap=False), line_edit)
            self.line_edits[label] = line_edit
        if not self.line_edits:
            message = f"This column has no labels, or more than {MAX_CLASSES}."
            layout.addRow(TextLabel(message, "muted"))
        self._scroll_area.setWidget(wrap_layout(layout))
