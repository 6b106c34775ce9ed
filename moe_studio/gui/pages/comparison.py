"""The Compare page: the run history, selected runs, and all machines on identical splits."""

from dataclasses import replace
from typing import cast

from PySide6.QtWidgets import QLayout, QWidget

from moe_studio.common.formatting import format_count
from moe_studio.common.tasks import Task
from moe_studio.data.bundled import BUNDLED_DATASETS
from moe_studio.data.generators import GENERATORS
from moe_studio.experiment.history import MAX_UNPINNED_RUNS
from moe_studio.export.reports.user_report import (
    CURVES_TAB_TITLE,
    MACHINE_MAPS_TAB_TITLE,
    SIDE_BY_SIDE_TAB_TITLE,
)
from moe_studio.figures.spec.description import Block, Text
from moe_studio.figures.studies.runs import (
    build_machine_maps,
    build_overlaid_curves,
    build_run_comparison,
)
from moe_studio.gui.pages.study import StudyPage
from moe_studio.gui.panels.history import HistoryPanel
from moe_studio.gui.state.worker import TaskFactory
from moe_studio.gui.widgets.basic import TextLabel, build_row, format_shortcut
from moe_studio.gui.widgets.multi_select import MultiSelectButton
from moe_studio.machines import MACHINES
from moe_studio.project.report import ReportItem
from moe_studio.studies.base import Study, StudyInputs
from moe_studio.studies.comparison import Comparison, ComparisonSettings


class ComparePage(StudyPage):
    """Displays the run history next to the results of the comparison study."""

    start_button_text = "Compare all"
    sidebar_width = 440
    question = "Which machine has the lowest holdout error?"
    introduction = "The comparison trains every selected machine on the same splits and ranks them."

    def build_controls(self) -> list[QWidget | QLayout | None]:
        self.history_panel = HistoryPanel(self.workspace)
        self.description_label = TextLabel(variant="muted")
        self.history_panel.run_restored.connect(self.trial_opened)
        self.results_panel.tabs_without_subject = {SIDE_BY_SIDE_TAB_TITLE, CURVES_TAB_TITLE}
        self.history_panel.selection_changed.connect(self._on_history_selection_changed)
        self.start_button.pressed.connect(lambda: self.set_preferred_tab("All machines"))
        hint = (
            f"The latest {MAX_UNPINNED_RUNS} runs are kept, and any you save or pin. "
            "Select some to compare."
        )
        self.datasets_button = MultiSelectButton(
            "Data sets", "Further data to compare the machines on"
        )
        self.machines_button = MultiSelectButton(
            "Machines", "The machines to compare with the current one"
        )
        self.datasets_button.selection_changed.connect(
            lambda keys: self.update_settings(data_sets=keys)
        )
        self.machines_button.selection_changed.connect(
            lambda keys: self.update_settings(machines=keys)
        )
        return [
            TextLabel("History", "heading"),
            TextLabel(hint, "muted"),
            self.history_panel,
            TextLabel("Compare all", "heading"),
            self.description_label,
            build_row(self.datasets_button, self.machines_button),
            self.build_repeats_row("More repeats give steadier intervals"),
        ]

    @property
    def inputs(self) -> StudyInputs:
        """The study inputs, with the user's data from the saved study, history and open files."""
        state = self.workspace.state
        trials = cast(Comparison, self.study).trials if self.study else ()
        available_data = [trial.loaded_data for trial in trials]
        available_data += [entry.loaded_data for entry in state.history]
        available_data += state.user_data.values()
        user_data_by_title = {
            loaded_data.title: loaded_data
            for loaded_data in available_data
            if not loaded_data.source.builtin_key
        }
        return replace(super().inputs, user_data_by_title=user_data_by_title)

    @property
    def settings(self) -> ComparisonSettings:
        """The stored settings, without the datasets that are no longer available."""
        settings: ComparisonSettings = super().settings
        available_titles = self._collect_dataset_titles()
        return replace(
            settings, data_sets=tuple(key for key in settings.data_sets if key in available_titles)
        )

    def show_settings(self) -> None:
        settings = self.settings
        machine = self.workspace.experiment.machine
        self.repeats_spinbox.show_value(settings.repeats)
        self.history_panel.refresh()
        if dataset := self.workspace.dataset:
            self.description_label.setText(
                f"{machine.title} on {dataset.name}, against other kinds with the settings that "
                "they last had in Explore."
            )
        datasets_summary = (
            format_count(len(settings.data_sets), "more data set")
            if settings.data_sets
            else "These data only"
        )
        self.datasets_button.set_options(
            self._collect_dataset_titles(), settings.data_sets, datasets_summary
        )
        titles_by_kind = {
            kind: machine_class.title
            for kind, machine_class in MACHINES.items()
            if kind != machine.kind
        }
        selected_kinds = [kind for kind in settings.machines if kind in titles_by_kind]
        self.machines_button.set_options(
            titles_by_kind,
            selected_kinds,
            format_count(len(selected_kinds), "rival") if settings.machines else "Every kind",
        )

    def make_extra_tabs_task(self, study: Study | None) -> TaskFactory:
        """Return a task factory for the tabs of machine maps, side-by-side runs and curves.

        Maps and curves are slow to compute, so each is built only while its tab is selected.
        """
        entries = self.history_panel.selected_entries
        selected_tab = self.workspace.state.study_tabs.get(self.study_key)
        modifier = format_shortcut("Ctrl+A").rstrip("+A")
        hint: list[Block] = [Text(f"Select runs in the history ({modifier} and click).", "muted")]
        is_idle = not self.workspace.running_study_keys

        def build_tabs() -> Task[dict[str, list[Block]]]:
            maps: list[Block] = [Text("The maps are drawn while no study is running.", "muted")]
            if selected_tab == MACHINE_MAPS_TAB_TITLE and isinstance(study, Comparison) and is_idle:
                maps = yield from build_machine_maps(study)
            curves = hint
            if entries:
                curves = build_overlaid_curves(entries) if selected_tab == CURVES_TAB_TITLE else []
            return {
                MACHINE_MAPS_TAB_TITLE: maps,
                SIDE_BY_SIDE_TAB_TITLE: build_run_comparison(*entries) if entries else hint,
                CURVES_TAB_TITLE: curves,
            }

        return build_tabs

    def build_report_item(self) -> ReportItem | None:
        if self.results_panel.current_tab_title in (SIDE_BY_SIDE_TAB_TITLE, CURVES_TAB_TITLE):
            return ReportItem(
                "history",
                tab=self.results_panel.current_tab_title,
                history_entries=tuple(self.history_panel.selected_entries),
            )
        return super().build_report_item()

    def set_preferred_tab(self, title: str) -> None:
        super().set_preferred_tab(title)
        if title in (CURVES_TAB_TITLE, MACHINE_MAPS_TAB_TITLE):
            self.refresh()

    def _collect_dataset_titles(self) -> dict[str, str]:
        """Return the titles by key of all available datasets except the current one."""
        titles = {key: builtin.title for key, builtin in (BUNDLED_DATASETS | GENERATORS).items()}
        titles |= {title: title for title in self.inputs.user_data_by_title}
        current_data = self.workspace.loaded_data
        current_keys = (current_data.source.builtin_key, current_data.title)
        return {key: title for key, title in titles.items() if key not in current_keys}

    def _on_history_selection_changed(self) -> None:
        selected_count = len(self.history_panel.selected_entries)
        selected_tab = self.workspace.state.study_tabs.get(self.study_key)
        if selected_count > 1 and selected_tab != CURVES_TAB_TITLE:
            self.set_preferred_tab(
                SIDE_BY_SIDE_TAB_TITLE if selected_count == 2 else CURVES_TAB_TITLE
            )
        self.refresh()


PAGE_CLASS = ComparePage
