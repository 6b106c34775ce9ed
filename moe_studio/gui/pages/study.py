"""The base study page, with settings on the left and incremental results on the right."""

from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from time import monotonic
from typing import Any

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QLayout, QProgressBar, QWidget

from moe_studio.common.errors import InputError
from moe_studio.common.flag_hints import remove_flag_hints
from moe_studio.common.tasks import Task
from moe_studio.data.load import LoadedData
from moe_studio.experiment.experiment import Experiment
from moe_studio.figures.shared.notes import omit_accepted_blocks, remove_block_flag_hints
from moe_studio.figures.spec.description import Block, Link
from moe_studio.figures.spec.formatting import format_duration, format_remaining_time
from moe_studio.figures.studies import build_study_tabs, load_study_figures
from moe_studio.gui.panels.study_results import StudyResultsPanel
from moe_studio.gui.state.study_runner import StudyRunner
from moe_studio.gui.state.worker import TaskFactory, Worker, to_task_factory
from moe_studio.gui.state.workspace import Workspace
from moe_studio.gui.widgets.basic import (
    TextLabel,
    build_button,
    build_card,
    build_column,
    build_row,
    build_scroll_area,
    build_splitter,
    describe_widget,
    wrap_layout,
)
from moe_studio.gui.widgets.form import NumberSpinBox, SettingsForm
from moe_studio.project.report import ReportItem
from moe_studio.settings import get_setting_values, replace_settings
from moe_studio.studies import StudyKind
from moe_studio.studies.base import Study, StudyInputs
from moe_studio.studies.process_pool import estimate_parallel_seconds
from moe_studio.studies.trial_study import TrialStudy


class StudyPage(QWidget):
    """The page for one kind of study.

    Its controls are a form of the study's settings, unless a subclass overrides `build_controls`.
    """

    #: Emitted when a trial is opened, so that the window switches to the Explore page.
    trial_opened = Signal()
    start_button_text = "Start"
    sidebar_width = 270
    #: The question that the study answers. By default it is the study's description.
    question = ""
    #: What the study does, which is displayed until it has results.
    introduction = ""

    def __init__(self, workspace: Workspace, kind: StudyKind) -> None:
        super().__init__()
        self.workspace = workspace
        self.study_key = kind.key
        self.title = kind.title
        self._study_class = kind.load_class()
        self.start_button = build_button(self.start_button_text, "", self.start_study)
        self.start_button.setObjectName("primary")
        self.stop_button = build_button("Stop", "Stop, and keep what is finished", self.stop_study)
        self.toggle_results_button = build_button(
            "Show the other results", "The project keeps the earlier results", self._swap_results
        )
        self.estimate_label = TextLabel(variant="muted")
        self.results_panel = StudyResultsPanel(kind.title)
        self.results_panel.question_label.setText(self.question or self._study_class.description)
        self.progress_bar = describe_widget(
            QProgressBar(maximum=1000, textVisible=False), "Progress of the study"
        )
        self.progress_bar.setFixedHeight(10)
        self._displayed_study: Study | None = None
        #: The workspace's inactive study, if the user has switched to its results.
        self._selected_inactive_study: Study | None = None
        self._user_runner = workspace.study_editor.create_runner(
            self, self.study_key, is_for_lesson=False
        )
        self._lesson_runner = workspace.study_editor.create_runner(
            self, self.study_key, is_for_lesson=True
        )
        for runner in (self._user_runner, self._lesson_runner):
            runner.changed.connect(self.refresh)
            runner.progressed.connect(self._show_progress)
            runner.failed.connect(workspace.set_error_message)
        self._compose_worker = Worker(self)
        self._trial_worker = Worker(self)
        self._compose_worker.succeeded.connect(self._show_tabs)
        self._trial_worker.succeeded.connect(self._open_trial)
        for worker in (self._compose_worker, self._trial_worker):
            worker.failed.connect(workspace.set_error_message)
        self.results_panel.blocks_view.link_activated.connect(self._on_link_activated)
        self.results_panel.tab_selected.connect(self.set_preferred_tab)
        self._refresh_timer = QTimer(self, singleShot=True, interval=0)
        self._refresh_timer.timeout.connect(self.refresh)
        for signal in (
            workspace.settings_changed,
            workspace.data_changed,
            workspace.history_changed,
            workspace.accepted_warnings_changed,
        ):
            signal.connect(self._refresh_timer.start)
        workspace.stopped.connect(self.stop_study)
        workspace.about_to_replace_state.connect(self._lesson_runner.stop)
        workspace.state_replaced.connect(self._show_progress)
        workspace.about_to_replace_state.connect(self._trial_worker.cancel)
        controls_area = build_scroll_area(
            wrap_layout(build_column(*self.build_controls(), spacing=6))
        )
        button_row = build_row(self.start_button, self.stop_button)
        self.sidebar = build_card(
            controls_area,
            self.estimate_label,
            self.toggle_results_button,
            self.progress_bar,
            button_row,
        )
        sizes = {self.sidebar: self.sidebar_width, self.results_panel: 1350 - self.sidebar_width}
        self.setLayout(
            build_row(
                build_splitter(
                    f"{self.study_key}-columns",
                    Qt.Orientation.Horizontal,
                    sizes,
                    fixed_widget=self.sidebar,
                )
            )
        )

    def build_controls(self) -> list[QWidget | QLayout | None]:
        """Return the sidebar's widgets and layouts, in which `None` adds a stretch."""
        self.form = SettingsForm(self._study_class.settings_class)
        self.form.value_changed.connect(lambda name, value: self.update_settings(**{name: value}))
        return [TextLabel(self.title, "heading"), self.form, None]

    def show_settings(self) -> None:
        """Display the current settings in the controls."""
        values = get_setting_values(self.settings)
        self.form.show_values(values, active_names=values, show_advanced=True)

    def make_extra_tabs_task(self, study: Study | None) -> TaskFactory:
        """Return a factory for a thread-safe task that builds additional tabs, keyed by title."""
        return to_task_factory(dict)

    def build_report_item(self) -> ReportItem | None:
        """Return a report item for the current tab, or `None` if no study is displayed.

        For a study that is independent of the experiment, the item includes the current run,
        because the Paper page also describes that run.
        """
        study = self._displayed_study
        if not study:
            return None
        run = None if study.uses_experiment else self.workspace.run
        return ReportItem(
            "study",
            tab=self.results_panel.current_tab_title,
            history_entries=tuple(entry for entry in self.workspace.history if entry.run is run),
            study=study,
        )

    def build_repeats_row(self, tooltip: str) -> QLayout:
        self.repeats_spinbox = describe_widget(NumberSpinBox(1, 1000, 1, 0), "Repeats", tooltip)
        self.repeats_spinbox.valueChanged.connect(
            lambda value: self.update_settings(repeats=int(value))
        )
        return build_row(TextLabel("Repeats"), self.repeats_spinbox)

    @property
    def settings(self) -> Any:
        return (
            self.workspace.state.study_settings.get(self.study_key)
            or self._study_class.settings_class()
        )

    @property
    def inputs(self) -> StudyInputs:
        state = self.workspace.state
        return StudyInputs(
            state.loaded_data, state.experiment, state.machines, state.dataset_copies
        )

    @property
    def study(self) -> Study | None:
        """The running study, else the selected inactive study, else the stored study."""
        state = self.workspace.state
        inactive_study = state.inactive_studies.get(self.study_key)
        selected_study = inactive_study if inactive_study is self._selected_inactive_study else None
        return self._running_study or selected_study or state.studies.get(self.study_key)

    @property
    def _active_runner(self) -> StudyRunner:
        """The runner of the displayed state."""
        return self._lesson_runner if self.workspace.is_in_lesson else self._user_runner

    @property
    def _running_study(self) -> Study | None:
        return self._active_runner.study

    def build_study(self) -> Study:
        """Return the study that Start would run. Raise `InputError` for invalid settings."""
        return self._study_class.from_settings(self.settings, self.inputs)

    def update_settings(self, **changes: object) -> None:
        self.workspace.study_editor.set_settings(
            self.study_key, replace_settings(self.settings, changes)
        )
        self.refresh()

    def set_preferred_tab(self, title: str) -> None:
        """Select the tab `title` as soon as the results contain it."""
        self.workspace.study_editor.select_tab(self.study_key, title)

    def apply_lesson_step(self, tab_titles: Sequence[str]) -> None:
        """Select `tab_titles`, and start the study unless its complete results are current."""
        for title in tab_titles:
            self.set_preferred_tab(title)
        planned_study = self._try_build_study()
        study = self.study
        if not (
            planned_study
            and study
            and study.is_complete
            and study.cache_key == planned_study.cache_key
        ):
            # The stored results belong to a previous step.
            self.workspace.study_editor.discard_results(self.study_key)
            self.start_study()
        self.refresh()

    def showEvent(self, event: object) -> None:
        self.refresh()

    def start_study(self) -> None:
        planned_study = self._try_build_study()
        if planned_study is not None:
            self._selected_inactive_study = None
            self._active_runner.start(planned_study)

    def stop_study(self) -> None:
        self._active_runner.stop()

    def refresh(self) -> None:
        """Update the progress and, if the page is visible, the controls and the results."""
        self._show_progress()
        if not self.isVisible():
            return
        self.show_settings()
        planned_study = None
        inactive_study = None
        if not self._running_study:
            planned_study = self._try_build_study()
            inactive_study = self.workspace.state.inactive_studies.get(self.study_key)
        study = self.study
        if planned_study is not None:
            prefix = ""
            if inactive_study and inactive_study is not study:
                prefix = "Stopped, so the earlier results are kept. "
            elif study and not study.is_complete:
                prefix = "Stopped; the finished part is kept. "
            seconds = max(1, estimate_parallel_seconds(planned_study.estimated_seconds))
            self.estimate_label.set_text(
                f"{prefix}A full run takes about {format_duration(seconds)}.", "muted"
            )
        self.toggle_results_button.setVisible(inactive_study is not None)
        self.toggle_results_button.setText(
            f"Show the {'earlier' if inactive_study is study else 'stopped'} results"
        )
        self.start_button.setEnabled(planned_study is not None)
        self._show_subject(study, planned_study)
        self._compose_tabs(study or planned_study)

    def _show_subject(self, study: Study | None, planned_study: Study | None) -> None:
        """Describe `study` above the results, and warn if it differs from `planned_study`."""
        label = self.results_panel.subject_label
        self.results_panel.introduction_label.set_text("" if study else self.introduction)
        if study is None:
            label.set_text("")
            return
        subject = load_study_figures(study).describe_subject(study)
        if self._running_study or (
            planned_study is not None and study.cache_key == planned_study.cache_key
        ):
            label.set_text(f"Results for {subject}.", "muted")
        else:
            text = f"These results are for {subject}, with other settings than now."
            label.set_text(f"{text} Press {self.start_button_text} for new ones.", "warning")

    def _try_build_study(self) -> Study | None:
        """Return the result of `build_study`, or display its error and return `None`."""
        try:
            planned_study = self.build_study()
            if isinstance(planned_study, TrialStudy) and all(
                trial.error_message for trial in planned_study.trials
            ):
                raise InputError(f"No experiment can run. {planned_study.trials[0].error_message}")
            return planned_study
        except InputError as error:
            self.estimate_label.set_text(remove_flag_hints(str(error)), "bad")
            return None

    def _swap_results(self) -> None:
        """Toggle between the stored and the inactive results, without modifying either."""
        inactive_study = self.workspace.state.inactive_studies[self.study_key]
        self._selected_inactive_study = (
            None if inactive_study is self._selected_inactive_study else inactive_study
        )
        self.refresh()

    def _show_progress(self) -> None:
        progress = self.study.progress if self.study else 0.0
        is_running = self._running_study is not None
        self.stop_button.setEnabled(is_running)
        self.workspace.set_study_running(self.study_key, is_running)
        self.progress_bar.setValue(round(1000 * progress))
        if is_running and progress > 0.02:
            elapsed_seconds = monotonic() - self._active_runner.start_time
            self.estimate_label.set_text(
                f"About {format_remaining_time(elapsed_seconds, progress)} left.", "muted"
            )

    def _compose_tabs(self, study: Study | None) -> None:
        run = self.workspace.run
        build_extra_tabs = self.make_extra_tabs_task(study)
        self._displayed_study = study
        accepted_warnings = self.workspace.state.accepted_warnings

        def build_tabs() -> Task[dict[str, list[Block]]]:
            extra_tabs: dict[str, list[Block]] = yield from build_extra_tabs()
            tabs = (build_study_tabs(study, run) if study else {}) | extra_tabs
            return {
                title: list(
                    map(remove_block_flag_hints, omit_accepted_blocks(blocks, accepted_warnings))
                )
                for title, blocks in tabs.items()
            }

        self._compose_worker.submit(build_tabs)

    def _show_tabs(self, contents: dict[str, list[Block]]) -> None:
        self.results_panel.show_contents(
            contents, self.workspace.state.study_tabs.get(self.study_key, "")
        )

    def _on_link_activated(self, link: Link) -> None:
        study = self._displayed_study
        if study and link.panel == "study":
            trial_index = int(str(link.view_changes["index"]))
            self._trial_worker.submit(to_task_factory(lambda: study.get_experiment(trial_index)))

    def _open_trial(self, trial_inputs: tuple[LoadedData, Experiment] | None) -> None:
        if trial_inputs:
            loaded_data, experiment = trial_inputs
            self.workspace.set_loaded_data(loaded_data, experiment)
            self.trial_opened.emit()


def create_study_page(workspace: Workspace, kind: StudyKind) -> StudyPage:
    """Return the page for `kind`.

    If this package has a module named `kind.module_name`, its `PAGE_CLASS` replaces `StudyPage`.
    """
    module_name = f"{__package__}.{kind.module_name}"
    page_class: type[StudyPage] = (
        import_module(module_name).PAGE_CLASS if find_spec(module_name) else StudyPage
    )
    return page_class(workspace, kind)
