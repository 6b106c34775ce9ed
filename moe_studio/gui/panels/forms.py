"""Forms for the workspace's settings, optionally restricted to those that a lesson allows."""

from collections.abc import Collection
from functools import partial

from PySide6.QtCore import QObject

from moe_studio.data.generators import GENERATORS, SamplingSettings
from moe_studio.figures.scene.automatic import get_automatic_values
from moe_studio.gui.state.viewer import Viewer
from moe_studio.gui.widgets.basic import build_column
from moe_studio.gui.widgets.form import SettingsForm
from moe_studio.settings import get_active_values, get_setting_values

FORM_SECTIONS = "data", "machine", "training", "evaluation"


class ExperimentForms(QObject):
    """Creates settings forms lazily and adds them to `section_layouts`.

    The owner inserts those layouts into its own layout.
    """

    def __init__(
        self,
        viewer: Viewer,
        allowed_names: Collection[str] | None = None,
        sections: Collection[str] = FORM_SECTIONS,
    ) -> None:
        super().__init__(viewer)
        self._viewer = viewer
        self._workspace = viewer.workspace
        self.allowed_names = allowed_names
        self._is_advanced_visible = False
        self.section_layouts = {section: build_column() for section in sections}
        self._forms: dict[type, SettingsForm] = {}
        viewer.workspace.settings_changed.connect(self.refresh)
        viewer.workspace.run_changed.connect(self.show_automatic_values)
        viewer.view_changed.connect(self.show_automatic_values)

    def set_allowed_names(self, allowed_names: Collection[str]) -> None:
        if allowed_names != self.allowed_names:
            self.allowed_names = allowed_names
            self.refresh()

    def set_advanced_visible(self, is_visible: bool) -> None:
        self._is_advanced_visible = is_visible
        self.refresh()

    def refresh(self) -> None:
        """Display the current values in the forms with active settings, and hide other forms."""
        experiment = self._workspace.experiment
        active_names = self._collect_active_names()
        groups = (self._workspace.data_loader.sampling, *experiment.setting_groups)
        groups_by_section = dict(zip(FORM_SECTIONS, groups, strict=True))
        restrictions = experiment.restrictions
        show_advanced = self._is_advanced_visible or self.allowed_names is not None
        visible_classes = set()
        for section, layout in self.section_layouts.items():
            values = get_setting_values(groups_by_section[section])
            if active_names.isdisjoint(values):
                continue
            settings_class = type(groups_by_section[section])
            visible_classes.add(settings_class)
            if settings_class not in self._forms:
                form = self._forms[settings_class] = SettingsForm(settings_class)
                form.value_changed.connect(partial(self._on_value_changed, settings_class))
                layout.addWidget(form)
            form = self._forms[settings_class]
            form.show_values(values, active_names, show_advanced)
            for field in form.fields:
                reasons = {
                    restriction.forbidden_value: restriction.reason
                    for restriction in restrictions
                    if restriction.setting_name == field.setting.name
                }
                field.apply_restrictions(reasons)
        for settings_class, form in self._forms.items():
            form.setVisible(settings_class in visible_classes)
        self.show_automatic_values()

    def _collect_active_names(self) -> set[str]:
        """Return the names of the allowed settings that apply to the current data and machine."""
        workspace = self._workspace
        if workspace.dataset is None:
            names = set(workspace.experiment.to_settings())
        else:
            names = set(workspace.experiment.get_active_settings(workspace.dataset))
        if generator := GENERATORS.get(workspace.loaded_data.source.builtin_key):
            names |= set(get_active_values(workspace.data_loader.sampling, bool(generator.classes)))
        return names if self.allowed_names is None else names.intersection(self.allowed_names)

    def _on_value_changed(self, settings_class: type, name: str, value: object) -> None:
        if settings_class is SamplingSettings:
            self._workspace.data_loader.update_sampling(
                self._workspace.loaded_data.source.builtin_key, **{name: value}
            )
        else:
            self._workspace.edit_experiment(
                lambda experiment: experiment.with_setting(settings_class, name, value)
            )

    def show_automatic_values(self) -> None:
        """Display the selected fold's automatic values, unless the run is outdated."""
        workspace = self._workspace
        run = workspace.run
        values: dict[str, float] = {}
        if run and run.folds and workspace.is_run_current(run):
            values = get_automatic_values(run, self._viewer.view.fold_index)
        if generator := GENERATORS.get(workspace.loaded_data.source.builtin_key):
            values["noise"] = generator.noise
        for form in self._forms.values():
            form.show_automatic_values(values)
