"""A button with a menu of checkboxes."""

from collections.abc import Collection, Mapping

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QMenu, QPushButton, QWidgetAction

from moe_studio.gui.widgets.basic import build_row, describe_widget, wrap_layout


class MultiSelectButton(QPushButton):
    """A button whose menu stays open while the user toggles its checkboxes."""

    #: Emitted with the tuple of the checked keys.
    selection_changed = Signal(object)

    def __init__(self, name: str, tooltip: str) -> None:
        super().__init__()
        describe_widget(self, name, tooltip)
        self.checkboxes: dict[str, QCheckBox] = {}
        self._menu = QMenu(self)
        self._labels: dict[str, str] = {}
        self.setMenu(self._menu)

    def set_options(
        self, labels: Mapping[str, str], selected_keys: Collection[str], summary: str
    ) -> None:
        """List `labels` in the menu, check `selected_keys` and set the button text to `summary`."""
        self.setText(summary)
        if labels != self._labels:
            self._labels = dict(labels)
            self.checkboxes = {}
            self._menu.clear()
            for key, label in labels.items():
                self.checkboxes[key] = checkbox = QCheckBox(label.replace("&", "&&"))
                checkbox.clicked.connect(self._emit_selection)
                action = QWidgetAction(self._menu)
                action.setDefaultWidget(wrap_layout(build_row(checkbox, margin=3)))
                action.defaultWidget().setFocusProxy(checkbox)
                action.defaultWidget().setFocusPolicy(Qt.FocusPolicy.StrongFocus)
                self._menu.addAction(action)
        for key, checkbox in self.checkboxes.items():
            checkbox.setChecked(key in selected_keys)

    def _emit_selection(self) -> None:
        self.selection_changed.emit(
            tuple(key for key, checkbox in self.checkboxes.items() if checkbox.isChecked())
        )
