"""The Sweep page, which varies one or two settings of the current experiment."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QCheckBox, QLayout, QLineEdit, QWidget

from moe_studio.data.generators import SamplingSettings
from moe_studio.gui.pages.study import StudyPage
from moe_studio.gui.widgets.basic import TextLabel, ValueComboBox, describe_widget
from moe_studio.settings import Setting, find_setting, list_settings
from moe_studio.studies.sweep import SweepSettings, format_default_values, get_sweepable_settings


class SweepPage(StudyPage):
    """Each sweep axis has a combo box for the setting and a line edit for its values."""

    question = "How does the error depend on a setting?"
    introduction = (
        "The sweep trains the machine of the Explore page once for each value, on the same splits, "
        "and plots its errors against the setting."
    )

    def build_controls(self) -> list[QWidget | QLayout | None]:
        self.description_label = TextLabel(variant="muted")
        self.setting_combos = [
            ValueComboBox("First setting"),
            ValueComboBox("Second setting", "With two, the result is a heat map"),
        ]
        self.value_edits = [
            describe_widget(QLineEdit(), "Values", "Numbers or choices, with commas between them")
            for _ in self.setting_combos
        ]
        for axis_index, (combo, line_edit) in enumerate(
            zip(self.setting_combos, self.value_edits, strict=True)
        ):
            combo.activated.connect(partial(self._on_setting_selected, axis_index))
            line_edit.textEdited.connect(partial(self._on_values_edited, axis_index))
        metadata = list_settings(SweepSettings)[-1].metadata
        self.validate_checkbox = describe_widget(
            QCheckBox(metadata.label), metadata.label, metadata.help, has_glossary_entry=True
        )
        self.validate_checkbox.clicked.connect(
            lambda is_checked: self.update_settings(validate=is_checked)
        )
        return [
            TextLabel("Sweep", "heading"),
            self.description_label,
            TextLabel("Vary"),
            self.setting_combos[0],
            self.value_edits[0],
            TextLabel("And also"),
            self.setting_combos[1],
            self.value_edits[1],
            self.build_repeats_row("More repeats give steadier curves"),
            self.validate_checkbox,
            None,
        ]

    @property
    def settings(self) -> SweepSettings:
        """The stored settings, without the axes that do not apply to the current experiment.

        If no axis remains, the first sweepable setting is varied over its default values.
        """
        settings: SweepSettings = super().settings
        sweepable_settings = self._find_sweepable_settings()
        settings_classes = [type(group) for group in self.workspace.experiment.setting_groups]
        values_by_name: dict[str, str] = {}
        for axis_text in (settings.vary, settings.and_also):
            name, _, values = axis_text.partition("=")
            setting = find_setting(name, *settings_classes, SamplingSettings)
            if setting and setting.name in sweepable_settings:
                values_by_name.setdefault(setting.name, values)
        axes = [f"{name}={values}" for name, values in values_by_name.items()]
        if not axes:
            axes.append(self._format_default_axis(next(iter(sweepable_settings), "")))
        return replace(settings, vary=axes[0], and_also=axes[1] if len(axes) > 1 else "")

    def show_settings(self) -> None:
        dataset = self.workspace.dataset
        experiment = self.workspace.experiment
        settings = self.settings
        self.repeats_spinbox.show_value(settings.repeats)
        self.validate_checkbox.setChecked(settings.validate)
        if dataset is None:
            return
        self.description_label.setText(
            f"{experiment.machine.title} on {dataset.name}, with its other settings as in Explore."
        )
        labels = {
            name: setting.metadata.label
            for name, setting in self._find_sweepable_settings().items()
        }
        for combo, line_edit, axis_text in zip(
            self.setting_combos, self.value_edits, (settings.vary, settings.and_also), strict=True
        ):
            name, _, values = axis_text.partition("=")
            combo.set_options(labels, name)
            if line_edit.text().strip() != values.strip():
                line_edit.setText(values.strip())
            line_edit.setVisible(bool(name))
            labels = {"": "Nothing"} | {key: label for key, label in labels.items() if key != name}

    def _find_sweepable_settings(self) -> dict[str, Setting]:
        dataset = self.workspace.dataset
        return get_sweepable_settings(dataset, self.workspace.experiment) if dataset else {}

    def _format_default_axis(self, setting_name: str) -> str:
        """Return "name=values" with default values, or "" if the setting is not sweepable."""
        dataset = self.workspace.dataset
        setting = self._find_sweepable_settings().get(setting_name)
        if dataset is None or setting is None:
            return ""
        values = format_default_values(setting, dataset, self.workspace.experiment)
        return f"{setting_name}={values}"

    def _on_setting_selected(self, axis_index: int, _option_index: int) -> None:
        setting_name = self.setting_combos[axis_index].currentData()
        self._set_axis(axis_index, self._format_default_axis(setting_name))

    def _on_values_edited(self, axis_index: int, text: str) -> None:
        setting_name = self.setting_combos[axis_index].currentData()
        self._set_axis(axis_index, f"{setting_name}={text}")

    def _set_axis(self, axis_index: int, axis_text: str) -> None:
        if axis_index == 0:
            self.update_settings(vary=axis_text)
        else:
            self.update_settings(and_also=axis_text)


PAGE_CLASS = SweepPage
