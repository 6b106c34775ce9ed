"""Tracks the open lesson and step, and sets up the step's experiment."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from moe_studio.common.errors import InputError
from moe_studio.common.tasks import Task
from moe_studio.data.load import LoadedData
from moe_studio.gui.state.viewer import Viewer
from moe_studio.gui.state.worker import Worker
from moe_studio.project.contents import Project

if TYPE_CHECKING:
    from moe_studio.lessons.lesson import Lesson, LessonStep
    from moe_studio.lessons.setup import StepSetup

LESSON_SUFFIXES = ".md", ".markdown"


def _load_lesson_lazily(path: Path) -> Task[Lesson]:
    # Importing the Markdown parser at module level would slow the launch.
    from moe_studio.lessons.lesson import open_lesson

    return open_lesson(path)


class LessonController(QObject):
    """Sets up each step in a separate lesson state, so that the user's state is not modified."""

    #: Another lesson or step was opened, or the lesson was closed.
    step_changed = Signal()
    #: The `StepSetup` argument was applied, so its page should be displayed.
    setup_applied = Signal(object)
    #: The tabs and the view of the `StepSetup` argument were applied to its run.
    view_applied = Signal(object)
    #: The user has finished the last step.
    lesson_finished = Signal()

    def __init__(
        self, viewer: Viewer, confirm_close: Callable[[Callable[[], object]], object]
    ) -> None:
        """Create the controller. `confirm_close` calls its argument if the lesson may close."""
        super().__init__(viewer)
        self._confirm_close = confirm_close
        self._viewer = viewer
        self._workspace = viewer.workspace
        self.lesson: Lesson | None = None
        self.step_index = 0
        #: The most recently applied setup.
        self._applied_setup: StepSetup | None = None
        #: The applied setup while its view still waits for the run.
        self._pending_setup: StepSetup | None = None

        self._lesson_worker = Worker(self)
        self._data_worker = Worker(self)
        self._lesson_worker.succeeded.connect(self._on_lesson_opened)
        self._lesson_worker.failed.connect(self._workspace.handle_failure)
        self._data_worker.succeeded.connect(self._apply_setup)
        self._data_worker.failed.connect(self.report_error)
        self._workspace.run_changed.connect(self._apply_pending_view)
        self._workspace.stopped.connect(self._data_worker.cancel)

    @property
    def current_step(self) -> LessonStep | None:
        return self.lesson.steps[self.step_index] if self.lesson else None

    @property
    def current_setup(self) -> StepSetup | None:
        return self.current_step.setup if self.current_step else None

    @property
    def is_setup_active(self) -> bool:
        """Whether the current step is set up, and its data and machine kind are still in use."""
        setup = self.current_setup
        if setup is None or setup is not self._applied_setup or not self._workspace.is_in_lesson:
            return False
        return setup.source is None or (
            self._workspace.loaded_data.source.name == setup.source.name
            and self._workspace.experiment.machine.kind == setup.experiment.machine.kind
        )

    def open_lesson(self, path: Path) -> None:
        self._lesson_worker.submit(lambda: _load_lesson_lazily(path.absolute()))

    def set_step(self, lesson: Lesson | None, step_index: int = 0) -> None:
        """Open step `step_index` of `lesson` and set it up. `None` ends the lesson."""
        self._data_worker.cancel()
        self.lesson = lesson
        self.step_index = step_index
        if lesson is None:
            self._workspace.end_lesson()
        self.step_changed.emit()
        self.start_setup()

    def close_lesson(self, is_finished: bool = False) -> None:
        def on_confirmed() -> None:
            self.set_step(None)
            if is_finished:
                self.lesson_finished.emit()

        self._confirm_close(on_confirmed)

    def start_setup(self) -> None:
        if self.current_setup:
            self._data_worker.submit(self.current_setup.load_data)

    def report_error(self, error_message: str) -> None:
        self._workspace.set_error_message(
            f"{self.lesson.file_name}, {error_message}" if self.lesson else error_message
        )

    def _on_lesson_opened(self, lesson: Lesson) -> None:
        """Open `lesson` at its first step, or at the current step if the same file is reopened."""
        is_reopened = self.lesson is not None and self.lesson.path == lesson.path
        if self._workspace.dataset:
            self._workspace.set_error_message("")
        self.set_step(lesson, min(self.step_index, len(lesson.steps) - 1) if is_reopened else 0)

    def _apply_setup(self, loaded_data: LoadedData | None) -> None:
        workspace = self._workspace
        setup = self.current_setup
        assert setup is not None
        self._applied_setup = setup
        self._pending_setup = None
        workspace.switch_to_lesson_state(self._build_step_project(setup, loaded_data))
        if setup.study_settings is None:
            self._pending_setup = setup
            run = workspace.run
            if not (run and run.is_complete and workspace.is_run_current(run)):
                workspace.start_training()
            self._apply_pending_view()
        self.setup_applied.emit(setup)

    def _build_step_project(self, setup: StepSetup, loaded_data: LoadedData | None) -> Project:
        """Return the project for `setup`. `loaded_data` is `None` if its study needs no data."""
        workspace = self._workspace
        if loaded_data is None:
            project = Project(workspace.loaded_data, workspace.experiment)
        else:
            experiment = setup.get_experiment(loaded_data.require_dataset())
            # Reusing the data of the previous step keeps the runs in the lesson's history valid.
            previous_data = (workspace.lesson_state or workspace.state).loaded_data
            is_same_source = previous_data.source == loaded_data.source
            project = Project(previous_data if is_same_source else loaded_data, experiment)
        if setup.study_settings is not None:
            project = replace(project, study_settings={setup.page_key: setup.study_settings})
        return project

    def _apply_pending_view(self) -> None:
        """Apply the view of the pending setup once a run of the current settings exists."""
        setup = self._pending_setup
        run = self._workspace.run
        if setup and run and self._workspace.is_run_current(run):
            self._pending_setup = None
            try:
                if self.is_setup_active and run.experiment == setup.get_experiment(run.dataset):
                    self._viewer.restore_view(setup.build_view(run))
                    self.view_applied.emit(setup)
            except InputError as error:
                self.report_error(str(error))
