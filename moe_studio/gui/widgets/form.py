"""A form generated from a class of declared settings."""

from collections.abc import Callable, Collection, Mapping
from decimal import Decimal
from typing import Any

from PySide6.QtCore import QEvent, QLocale, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QStandardItemModel, QValidator
from PySide6.QtWidgets import (
    QCheckBox,
    QDoubleSpinBox,
    QGridLayout,
    QLineEdit,
    QSizePolicy,
    QWidget,
)

from moe_studio.gui.widgets.basic import (
    TextLabel,
    ValueComboBox,
    WheelEventFilter,
    build_row,
    describe_widget,
    escape_tooltip,
    wrap_layout,
)
from moe_studio.settings import Setting, list_settings

#: Displayed for a setting on Auto until a run with the current data and settings determines it.
UNKNOWN_VALUE = "–"


class NumberSpinBox(QDoubleSpinBox):
    """A spin box that emits a value when typing is complete and displays no trailing zeros.

    It displays a decimal point, as the figures do, and also accepts a decimal comma. In a German
    locale, Qt would parse the point of 0.5 as a thousands separator and return 5.
    """

    def __init__(self, minimum: float, maximum: float, step: float, decimals: int) -> None:
        super().__init__()
        self.setLocale(QLocale.c())
        self.setDecimals(decimals)
        self.setRange(minimum, maximum)
        self.setSingleStep(step)
        self.setKeyboardTracking(False)
        self.setCorrectionMode(QDoubleSpinBox.CorrectionMode.CorrectToNearestValue)

    def textFromValue(self, value: float) -> str:
        return format(Decimal(f"{value:.{self.decimals()}f}").normalize(), "f")

    def validate(self, text: str, position: int) -> tuple[QValidator.State, str, int]:
        return super().validate(text.replace(",", "."), position)

    def event(self, event: QEvent) -> bool:
        """Leave the Undo and Redo shortcuts to the window, where they apply to the settings."""
        if (
            event.type() == QEvent.Type.ShortcutOverride
            and isinstance(event, QKeyEvent)
            and (
                event.matches(QKeySequence.StandardKey.Undo)
                or event.matches(QKeySequence.StandardKey.Redo)
            )
        ):
            return False
        return super().event(event)

    def show_value(self, value: float) -> None:
        """Display `value` without a signal. Partly typed text is kept if `value` is unchanged."""
        if self.specialValueText():
            self.setSpecialValueText("")
        if value != self.value():
            with QSignalBlocker(self):
                self.setValue(value)

    def show_text(self, text: str) -> None:
        """Display `text` instead of a number, until the next `show_value`."""
        if text != self.specialValueText():
            self.show_value(self.minimum())  # Qt displays the special text at the minimum only.
            self.setSpecialValueText(text)


class SettingField:
    """The label and the editor of one setting."""

    def __init__(self, setting: Setting, on_changed: Callable[[Any], None]) -> None:
        self.setting = setting
        metadata = setting.metadata
        self.auto_checkbox: QCheckBox | None = None
        #: The number that was displayed last, which the setting takes when Auto is unchecked.
        self._last_number = metadata.minimum or 0.0
        self._is_automatic = False
        self.editor: ValueComboBox | QCheckBox | NumberSpinBox | QLineEdit
        self._option_labels: Mapping[Any, str] = setting.choices
        if setting.type is bool and setting.supports_auto:
            self._option_labels = {None: "Auto", True: "Yes", False: "No"}
        if self._option_labels:
            self.editor = combo = ValueComboBox(metadata.label)
            combo.activated.connect(lambda: on_changed(combo.currentData()))
        elif setting.type is bool:
            self.editor = QCheckBox()
            self.editor.clicked.connect(on_changed)
        elif metadata.minimum is None:
            self.editor = line_edit = QLineEdit()
            line_edit.editingFinished.connect(lambda: on_changed(line_edit.text()))
        else:
            assert metadata.maximum is not None
            decimals = 0 if setting.type is int else 4
            self.editor = spinbox = NumberSpinBox(
                metadata.minimum, metadata.maximum, metadata.step, decimals
            )
            spinbox.valueChanged.connect(lambda value: on_changed(setting.type(value)))
            if setting.supports_auto:
                self.auto_checkbox = describe_widget(
                    QCheckBox("Auto"),
                    f"{metadata.label}: auto",
                    metadata.help,
                    has_glossary_entry=True,
                )
                self.auto_checkbox.clicked.connect(
                    lambda is_checked: on_changed(
                        None if is_checked else setting.type(self._last_number)
                    )
                )
        self.editor.setObjectName(setting.name)
        self.editor.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        describe_widget(self.editor, metadata.label, metadata.help, has_glossary_entry=True)
        self.label = describe_widget(
            TextLabel(metadata.label, wrap=False),
            metadata.label,
            metadata.help,
            has_glossary_entry=True,
        )
        layout = build_row(spacing=4)
        layout.addWidget(self.editor, 1)
        if self.auto_checkbox:
            layout.addWidget(self.auto_checkbox)
        self.container = wrap_layout(layout)

    def show_value(self, value: Any, is_visible: bool) -> None:
        self.label.setVisible(is_visible)
        self.container.setVisible(is_visible)
        self._is_automatic = self.setting.supports_auto and value is None
        if self.auto_checkbox:
            self.auto_checkbox.setChecked(value is None)
            self.editor.setEnabled(value is not None)
        if isinstance(self.editor, ValueComboBox):
            self.editor.set_options(self._option_labels, value)
        elif isinstance(self.editor, QCheckBox):
            self.editor.setChecked(value)
        elif isinstance(self.editor, QLineEdit):
            self.editor.setText(self.setting.format_value(value))
            self.editor.setCursorPosition(0)
        elif value is not None:
            self._show_number(self.editor, value)

    def show_automatic(self, value: Any) -> None:
        """Display `value` if the setting is on Auto. `None` means that the value is unknown."""
        if not self._is_automatic:
            return
        if isinstance(self.editor, ValueComboBox) and value is not None:
            self.editor.set_options(
                {**self._option_labels, None: f"Auto: {self._option_labels[value].lower()}"}, None
            )
        elif isinstance(self.editor, ValueComboBox):
            self.editor.set_options(self._option_labels, None)
        elif isinstance(self.editor, NumberSpinBox) and value is None:
            self.editor.show_text(UNKNOWN_VALUE)
        elif isinstance(self.editor, NumberSpinBox):
            rounded_value = float(f"{value:.3g}") if self.setting.type is float else value
            self._show_number(self.editor, rounded_value)

    def _show_number(self, editor: NumberSpinBox, value: float) -> None:
        self._last_number = min(max(value, editor.minimum()), editor.maximum())
        if value == self._last_number:
            editor.show_value(value)
        else:  # An automatic value can lie outside the range that the user may type.
            editor.show_text(editor.textFromValue(value))

    def apply_restrictions(self, reasons: Mapping[str | None, str]) -> None:
        """Disable the options whose values are keys of `reasons`, with the reason as tooltip.

        The key `None` disables the entire setting.
        """
        metadata = self.setting.metadata
        setting_reason = reasons.get(None)
        self.container.setEnabled(setting_reason is None)
        for widget in (self.label, self.editor):
            describe_widget(
                widget, metadata.label, setting_reason or metadata.help, has_glossary_entry=True
            )
        model = self.editor.model() if isinstance(self.editor, ValueComboBox) else None
        if isinstance(model, QStandardItemModel):
            for index, value in enumerate(self._option_labels):
                option_reason = reasons.get(value) if value else None
                model.item(index).setEnabled(option_reason is None)
                model.item(index).setToolTip(escape_tooltip(option_reason or ""))


class SettingsForm(QWidget):
    """A label and an editor for each setting of a group."""

    value_changed = Signal(str, object)

    def __init__(self, settings_class: type) -> None:
        super().__init__()
        self.fields = [
            SettingField(setting, self._make_change_callback(setting.name))
            for setting in list_settings(settings_class)
        ]
        self._grid = layout = QGridLayout(self)
        wheel_filter = WheelEventFilter(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(4)
        layout.setColumnStretch(1, 1)
        for index, field in enumerate(self.fields):
            layout.addWidget(field.label, index, 0, Qt.AlignmentFlag.AlignVCenter)
            layout.addWidget(field.container, index, 1)
            wheel_filter.install_on(field.editor)
        self.changeEvent(None)

    def changeEvent(self, event: object) -> None:
        """Set the label column's width from the current font, so that all forms align."""
        self._grid.setColumnMinimumWidth(0, self.fontMetrics().horizontalAdvance("Missing inputs "))

    def show_values(
        self, values: Mapping[str, Any], active_names: Collection[str], show_advanced: bool
    ) -> None:
        """Display `values`, and hide the settings that are not in `active_names`.

        An advanced setting is visible if `show_advanced` is true or its value is not the default.
        """
        for field in self.fields:
            setting = field.setting
            value = values[setting.name]
            is_visible = (
                show_advanced or not setting.metadata.is_advanced or value != setting.default
            )
            field.show_value(value, is_visible and setting.name in active_names)

    def show_automatic_values(self, values: Mapping[str, float]) -> None:
        """Display `values` in the settings on Auto. A missing name is displayed as unknown."""
        for field in self.fields:
            field.show_automatic(values.get(field.setting.name))

    def _make_change_callback(self, setting_name: str) -> Callable[[Any], None]:
        return lambda value: self.value_changed.emit(setting_name, value)
