"""The facade through which widgets read and change the session state."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject, Signal

from moe_studio.common.errors import InputError
from moe_studio.common.notes import Fix, omit_accepted
from moe_studio.data.dataset import Dataset
from moe_studio.data.load import LoadedData, wrap_dataset
from moe_studio.data.painting import Painting
from moe_studio.data.source import DataSource, Role, TaskType
from moe_studio.data.steps.base import Step
from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.history import HistoryEntry
from moe_studio.experiment.run import Run
from moe_studio.figures.scene.scene import View
from moe_studio.gui.state.data_loader import DataLoader
from moe_studio.gui.state.report_editor import ReportEditor
from moe_studio.gui.state.session_state import EXAMPLE_DATASET, SessionState
from moe_studio.gui.state.settings_state import SettingsState
from moe_studio.gui.state.status import StatusModel
from moe_studio.gui.state.store import StateStore
from moe_studio.gui.state.study_editor import StudyEditor
from moe_studio.gui.state.trainer import TRAINING_STATUS, Trainer
from moe_studio.gui.state.undo import UndoStack
from moe_studio.gui.state.warning_editor import WarningEditor
from moe_studio.project.contents import Project


class Workspace(QObject):
    """Translates the user's commands into state changes, loading and training.

    Panels communicate only through the workspace and the `Viewer`, never with each other.
    """

    #: A new source was opened. The argument is whether the user should review its parsing.
    source_opened = Signal(bool)
    #: The `LoadedData` argument is not used until the user has confirmed its target column.
    target_requested = Signal(object)
    #: The user pressed Stop.
    stopped = Signal()
    #: Another state is about to become active: a project's, a lesson step's or the user's.
    about_to_replace_state = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._store = StateStore(self)
        self._status = StatusModel(self)
        self._trainer = Trainer(self._store, self._status)
        self.data_loader = DataLoader(self._store)
        self.report_editor = ReportEditor(self._store)
        self.warning_editor = WarningEditor(self._store)
        self.study_editor = StudyEditor(self._store)
        self.running_study_keys: set[str] = set()
        self.should_auto_retrain = True
        #: The error of the file given at launch, which stays visible once the example has loaded.
        self._launch_error_message = ""
        #: Whether a lesson interrupted the user's training, which then restarts afterwards.
        self._is_training_interrupted = False
        #: Whether the user pressed Train for the data that are being loaded.
        self._should_train_after_load = False

        # `StateStore` documents these signals, and derives them from each state change.
        self.state_changed = self._store.changed
        self.state_replaced = self._store.replaced
        self.data_changed = self._store.data_changed
        self.settings_changed = self._store.settings_changed
        self.history_changed = self._store.history_changed
        self.run_changed = self._store.run_changed
        self.view_changed = self._store.view_changed
        self.accepted_warnings_changed = self._store.accepted_warnings_changed
        self.status_changed = self._status.changed

        self.data_loader.started.connect(self._on_load_started)
        self.data_loader.progressed.connect(self._on_load_progressed)
        self.data_loader.reload_refused.connect(self.set_error_message)
        self.data_loader.finished.connect(self._on_load_finished)

    @property
    def state(self) -> SessionState:
        """The active state: the lesson's if `is_in_lesson`, otherwise the user's."""
        return self._store.state

    @property
    def user_state(self) -> SessionState:
        return self._store.user_state

    @property
    def lesson_state(self) -> SessionState | None:
        return self._store.lesson_state

    @property
    def is_in_lesson(self) -> bool:
        return self._store.is_in_lesson

    @property
    def loaded_data(self) -> LoadedData:
        return self.state.loaded_data

    @property
    def dataset(self) -> Dataset | None:
        return self.state.loaded_data.dataset

    @property
    def experiment(self) -> Experiment:
        return self.state.experiment

    @property
    def run(self) -> Run | None:
        """The latest run that has at least one fold. A failure never clears it."""
        return self.state.run

    @property
    def history(self) -> tuple[HistoryEntry, ...]:
        return self.state.history

    @property
    def status(self) -> str:
        return self._status.text

    @property
    def error_message(self) -> str:
        return self._status.error_message

    @property
    def progress(self) -> float:
        return self._status.progress

    @property
    def is_training(self) -> bool:
        return self._trainer.worker.is_busy

    @property
    def is_busy(self) -> bool:
        return self.is_training or self.data_loader.worker.is_busy

    def is_run_current(self, run: Run) -> bool:
        """Return whether `run` was trained on the current data set with the current settings."""
        return run.is_result_of(self.dataset, self.experiment)

    def open_data(self, source: DataSource | str) -> None:
        """Start loading `source`. If it is unreadable, the current data stay in use.

        A file always opens in the user's state, never in a lesson's.
        """
        data_source = DataSource(source) if isinstance(source, str) else source
        if not data_source.builtin_key:
            self.switch_to_user_state()
        self.data_loader.open_source(source)

    def confirm_roles(
        self, loaded_data: LoadedData, target: str, task: TaskType, input_roles: Mapping[str, Role]
    ) -> None:
        """Finish opening `loaded_data` with the user's choices, and train however long it takes."""
        loaded_data = replace(loaded_data, source=loaded_data.source.with_roles(input_roles))
        self.data_loader.confirm_target(loaded_data, target, task)
        self._should_train_after_load = True

    def discard_pending_data(self) -> None:
        """Revert the Data page to the data in use, or open the example if there are none."""
        self._set_pending_data(self.loaded_data)
        self.set_error_message("")
        if self.dataset is None:
            self.open_data(EXAMPLE_DATASET)

    def apply_fix(self, fix: Fix) -> None:
        """Apply `fix` to the data in use, even if other data are pending."""
        self._edit_data_in_use()
        self.data_loader.apply_fix(fix)

    def add_steps(self, *steps: Step) -> None:
        """Append preparation `steps` to the data in use, even if other data are pending."""
        self._edit_data_in_use()
        self.data_loader.add_steps(*steps)

    def set_dataset(self, dataset: Dataset, experiment: Experiment | None = None) -> None:
        self.set_loaded_data(wrap_dataset(dataset), experiment)

    def set_loaded_data(
        self, loaded_data: LoadedData, experiment: Experiment | None = None
    ) -> None:
        """Use `loaded_data` with `experiment`, or with the current settings adjusted to them."""
        dataset = loaded_data.require_dataset()
        state = self.state.prepare_for_dataset(dataset)
        settings_state = state.settings_state.with_experiment(experiment or state.experiment)
        state = state.with_settings_edit(settings_state).with_data(loaded_data)
        state = state.with_settings_state(state.settings_state.adjust_to_dataset(dataset))
        self._set_training_inputs(state, self.should_auto_retrain or self.run is None)

    def select_machine(self, kind: str) -> None:
        self._edit_settings(self.state.settings_state.with_machine_kind(kind))

    def update_settings(self, **changes: Any) -> None:
        self.edit_experiment(lambda experiment: experiment.with_settings(changes))

    def edit_experiment(self, transform: Callable[[Experiment], Experiment]) -> None:
        """Apply `transform` as an undo step. If it raises `InputError`, display the message."""
        try:
            experiment = transform(self.experiment)
            self._edit_settings(self.state.settings_state.with_experiment(experiment))
        except InputError as error:
            self._store.refresh_settings_editors()
            self.set_error_message(str(error))

    def undo(self, is_backward: bool = True) -> None:
        """Undo or redo a settings edit, skipping steps that have no effect on the current data."""
        state = self.state
        undo_stack = state.settings_undo
        settings_state = state.settings_state
        while step := undo_stack.step(settings_state, is_backward):
            undo_stack, settings_state = step
            adjusted_settings = settings_state.adjust_to_dataset(self.dataset)
            if adjusted_settings.experiment != state.experiment:
                state = state.with_settings_state(adjusted_settings)
                state = replace(state, settings_undo=undo_stack)
                self._set_training_inputs(state, self.should_auto_retrain)
                return

    def set_history(self, history: Iterable[HistoryEntry]) -> None:
        self._store.set_state(replace(self.state, history=tuple(history)))

    def set_user_history(self, history: Iterable[HistoryEntry]) -> None:
        """Replace the user's history, even while a lesson's state is active."""
        self._store.set_user_state(replace(self.user_state, history=tuple(history)))

    def set_view(self, view: View) -> None:
        if view is not self.state.view:
            self._store.set_state(replace(self.state, view=view))

    def set_painting(self, painting: Painting, undo_stack: UndoStack[Painting]) -> None:
        self._store.set_state(replace(self.state, painting=painting, painting_undo=undo_stack))

    def restore_project(self, project: Project) -> None:
        """Make `project` the user's state. Train only if it has no run."""
        self._prepare_state_replacement()
        self._activate_state(SessionState.from_project(project), is_lesson=False)
        self._is_training_interrupted = False
        self._trainer.update_run(should_retrain=project.run is None)

    def switch_to_lesson_state(self, step_project: Project) -> None:
        """Activate a new state for `step_project`, keeping the lesson's results and painting."""
        if self.is_training and not self.is_in_lesson:
            self._is_training_interrupted = True
        self._prepare_state_replacement()
        previous_state = self.lesson_state or SessionState(run=self.run)
        step_project = replace(
            step_project,
            run=previous_state.run,
            history=previous_state.history,
            studies=previous_state.studies,
            painting=previous_state.painting,
        )
        self._activate_state(SessionState.from_project(step_project), is_lesson=True)
        self._trainer.update_run(should_retrain=False)

    def switch_to_user_state(self) -> None:
        """Activate the user's state, and restart the training that a lesson interrupted."""
        if not self.is_in_lesson:
            return
        self._prepare_state_replacement()
        self._activate_state(self.user_state, is_lesson=False)
        self.set_status("Your own work is back.")
        if self._is_training_interrupted:
            self._is_training_interrupted = False
            self.start_training()

    def end_lesson(self) -> None:
        """Activate the user's state and delete the lesson's."""
        self.switch_to_user_state()
        self._store.discard_lesson_state()
        if self.dataset is None and not self.is_busy:
            self.open_data(EXAMPLE_DATASET)

    def set_auto_retrain(self, is_enabled: bool) -> None:
        self.should_auto_retrain = is_enabled
        has_current_run = self.run is not None and self.is_run_current(self.run)
        if is_enabled and not self.is_training and not has_current_run:
            self._trainer.update_run(should_retrain=True)

    def start_training(self) -> None:
        self._trainer.start()

    def stop_tasks(self) -> None:
        """Stop loading, training and every task connected to `stopped`. Keep the partial run."""
        self.stopped.emit()
        if not self.is_busy:
            return
        self._trainer.worker.flush_progress()
        status = f"Stopped at {self.progress:.0%}." if self.is_training else "Stopped."
        self._trainer.worker.cancel()
        self.data_loader.worker.cancel()
        self._store.refresh_data_editors()
        self.set_status(status)

    def set_study_running(self, study_key: str, is_running: bool) -> None:
        if is_running != (study_key in self.running_study_keys):
            self.running_study_keys ^= {study_key}
            self.status_changed.emit()

    def set_status(self, status: str) -> None:
        """Display `status` and clear the error message."""
        self._status.set_text(status)

    def set_error_message(self, error_message: str) -> None:
        self._status.set_error_message(error_message)

    def handle_failure(self, error_message: str) -> None:
        """Display `error_message`. If no data are open, as after a bad launch, open the example."""
        if self.dataset is None and not self.is_busy and not self._launch_error_message:
            self._launch_error_message = error_message
            self.open_data(EXAMPLE_DATASET)
        else:
            self._reset_status(error_message)

    def _reset_status(self, error_message: str = "") -> None:
        self._status.set_text(TRAINING_STATUS if self.is_training else "", error_message)

    def _edit_data_in_use(self) -> None:
        """Make the data in use the pending data, which `data_loader` edits."""
        pending_data = self.state.pending_data
        if pending_data is None or pending_data.dataset is not self.dataset:
            self._set_pending_data(self.loaded_data)

    def _set_pending_data(self, loaded_data: LoadedData) -> None:
        self._store.set_state(replace(self.state, pending_data=loaded_data))

    def _edit_settings(self, settings_state: SettingsState) -> None:
        state = self.state.with_settings_edit(settings_state)
        if state is not self.state:
            self._set_training_inputs(state, self.should_auto_retrain)

    def _set_training_inputs(self, state: SessionState, should_retrain: bool) -> None:
        """Assign `state`, whose data or settings make the training in progress obsolete."""
        self._trainer.worker.cancel()
        self._store.set_state(state)
        self._trainer.update_run(should_retrain)

    def _prepare_state_replacement(self) -> None:
        """Stop every task that would write its result to the active state."""
        self.about_to_replace_state.emit()
        self._trainer.worker.cancel()
        self.data_loader.cancel()

    def _activate_state(self, state: SessionState, is_lesson: bool) -> None:
        self._status.progress = state.run.progress if state.run else 0.0
        self._store.activate_state(state, is_lesson)

    def _on_load_started(self) -> None:
        self._should_train_after_load = False
        self._on_load_progressed()

    def _on_load_progressed(self, progress: float = 0.0) -> None:
        self._status.progress = progress
        self._status.set_text("Reading…", self._launch_error_message)

    def _on_load_finished(self, loaded_data: LoadedData, is_new_source: bool) -> None:
        if is_new_source and loaded_data.needs_target_confirmation:
            self._set_pending_data(loaded_data)
            self._reset_status()
            self.target_requested.emit(loaded_data)
            return
        dataset = loaded_data.dataset
        if dataset is not None:
            self.set_loaded_data(loaded_data)
            has_current_run = self.run is not None and self.is_run_current(self.run)
            if self._should_train_after_load and not (self.is_training or has_current_run):
                self.start_training()
            self.set_error_message(self._launch_error_message)
            self._launch_error_message = ""
        else:
            self._set_pending_data(loaded_data)
            if loaded_data.table or loaded_data.malformed_line:
                self._reset_status(loaded_data.error_message)
            else:
                self.handle_failure(loaded_data.error_message)
        if is_new_source and (loaded_data.table or loaded_data.malformed_line):
            needs_review = dataset is None or bool(
                omit_accepted(dataset.ambiguities, self.state.accepted_warnings)
            )
            self.source_opened.emit(needs_review)
