"""The project file of the user's state: saving, opening, and prompts about unsaved changes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_list
from moe_studio.common.tasks import Task
from moe_studio.experiment.history import mark_saved
from moe_studio.gui.preferences import add_recent_file
from moe_studio.gui.state.session_state import SessionState, has_same_content
from moe_studio.gui.state.study_runner import StudyRunner
from moe_studio.gui.state.worker import Worker
from moe_studio.gui.state.workspace import Workspace
from moe_studio.gui.widgets.dialogs import show_question_dialog, show_save_dialog
from moe_studio.project.contents import PROJECT_SUFFIX, Project
from moe_studio.project.file import open_project, save_project
from moe_studio.project.lock import run_locked

#: A file's modification time in nanoseconds and its size, or `None` if it is absent.
type FileStamp = tuple[int, int] | None
type Callback = Callable[[], object]


class ProjectDocument(QObject):
    """Saves and opens the user's state, even while a lesson's state is active."""

    #: The path or the content of the user's state has changed.
    changed = Signal()

    def __init__(self, window: QWidget, workspace: Workspace) -> None:
        super().__init__(window)
        self._window = window
        self._workspace = workspace
        self.path: Path | None = None
        #: The content of the file at `path`.
        self._saved_project: Project | None = None
        #: The user's state at the previous `state_changed` signal.
        self._last_seen_project: Project = workspace.user_state
        self._file_stamp: FileStamp = None
        self._reader = Worker(self)
        self._writer = Worker(self, writes_files=True)
        #: Callbacks that wait for the pending saves.
        self._deferred_callbacks: list[Callback] = []
        self._writer.drained.connect(self._run_deferred_callbacks)
        for worker in (self._reader, self._writer):
            worker.failed.connect(workspace.handle_failure)
        workspace.state_changed.connect(self._on_state_changed)

    @property
    def has_unsaved_changes(self) -> bool:
        user_state = self._workspace.user_state
        if self._saved_project:
            return not has_same_content(user_state, self._saved_project)
        return not user_state.is_unmodified_example

    def build_project(self, state: SessionState | None = None) -> Project | None:
        """Return `state`, by default the user's, as a project to save, or `None` without data."""
        state = state or self._workspace.user_state
        if state.loaded_data.dataset is None:
            return None
        is_training = self._workspace.is_training and state is self._workspace.state
        if is_training and state.run and not state.run.is_complete:
            # The training thread still writes to this run.
            state = replace(state, run=state.history[-1].run if state.history else None)
        return replace(state, origin=None)

    def build_autosave_project(self) -> Project | None:
        """Return the result of `build_project`, with the project file recorded in `origin`."""
        project = self.build_project()
        if project is None or self.path is None:
            return project
        return replace(project, origin=(str(self.path), self._file_stamp))

    def confirm_lesson_discard(self, callback: Callback) -> None:
        """Call `callback`, after offering to save the lesson's painting or pinned runs, if any."""
        lesson_state = self._workspace.lesson_state
        project = lesson_state and self.build_project(lesson_state)
        if not project or not (
            len(project.painting.class_codes) or any(entry.is_pinned for entry in project.history)
        ):
            callback()
            return

        def write_project(path: Path) -> None:
            self._writer.submit(lambda: _save_locked(project, path), lambda _: callback())

        def prompt_to_save() -> None:
            show_save_dialog(
                self._window, "Save the lesson's work", f"lesson{PROJECT_SUFFIX}", write_project
            )

        show_question_dialog(
            self._window,
            "What you painted or pinned during the lesson ends with it.",
            {"Save it as a project…": prompt_to_save, "Discard": callback},
        )

    def confirm_discard(self, callback: Callback) -> None:
        """Call `callback`, which discards the user's state, once that is saved or abandoned."""
        confirm_again = partial(self.confirm_discard, callback)
        active_runners = self._find_active_runners()

        def stop_studies() -> None:
            for runner in active_runners:
                runner.stop()
            confirm_again()

        def continue_after_save() -> None:
            assert self._saved_project is not None
            if self._has_edits_since(self._saved_project):
                confirm_again()
            else:
                callback()

        if self._writer.is_busy:
            self._deferred_callbacks.append(confirm_again)
        elif active_runners:
            titles = format_list(runner.title for runner in active_runners)
            show_question_dialog(
                self._window, f"A study is still running: {titles}.", {"Stop it": stop_studies}
            )
        elif self.has_unsaved_changes:
            show_question_dialog(
                self._window,
                "This work has changes that are not saved.",
                {"Save": lambda: self.save(continue_after_save), "Discard": callback},
            )
        else:
            callback()

    def open(self, path: Path, on_recovered: Callback | None = None) -> None:
        """Open the project at `path`. With `on_recovered`, treat the file as an autosave."""

        def activate_project(project: Project, file_stamp: FileStamp) -> None:
            self._workspace.restore_project(project)
            if on_recovered:
                origin_name, origin_stamp = project.origin or (None, None)
                origin_path = Path(origin_name) if origin_name else None
                self._set_saved_state(origin_path, origin_stamp, Project())
                on_recovered()
                self._workspace.set_status("Recovered.")
            else:
                self._set_saved_state(path, file_stamp, self._workspace.user_state)
                self._workspace.set_status(f"Opened {path.name}.")

        def start_reading() -> None:
            previous_state = self._workspace.user_state
            file_stamp = _read_file_stamp(path)

            def activate_or_restart(project: Project) -> None:
                if self._writer.is_busy or self._has_edits_since(previous_state):
                    self.confirm_discard(start_reading)
                else:
                    activate_project(project, file_stamp)

            self._reader.submit(lambda: open_project(path), activate_or_restart)
            self._workspace.set_status("Opening…")

        self.confirm_discard(start_reading)

    def save(self, on_saved: Callback = lambda: None) -> None:
        """Save to `path`. Prompt first if it is unset or another program has changed the file."""
        path = self.path
        if self._writer.is_busy:  # A pending save changes `path` and the file stamp.
            self._deferred_callbacks.append(partial(self.save, on_saved))
        elif path is None:
            self.save_as(on_saved)
        elif _read_file_stamp(path) not in (None, self._file_stamp):
            show_question_dialog(
                self._window,
                f"{path.name} was changed by another window or program.",
                {
                    "Save a copy…": lambda: self.save_as(on_saved),
                    "Overwrite": lambda: self._write_project(path, on_saved),
                },
            )
        else:
            self._write_project(path, on_saved, self._file_stamp)

    def save_as(self, on_saved: Callback = lambda: None) -> None:
        default_name = self.path.name if self.path else f"project{PROJECT_SUFFIX}"
        write_project = partial(self._write_project, on_saved=on_saved)
        show_save_dialog(self._window, "Save the project", default_name, write_project)

    def _write_project(
        self, path: Path, on_saved: Callback, expected_stamp: FileStamp = None
    ) -> None:
        workspace = self._workspace
        if workspace.user_state.loaded_data.dataset is None:
            return
        workspace.set_user_history(mark_saved(workspace.user_state.history))
        saved_state = workspace.user_state
        project = self.build_project()
        assert project is not None

        def on_written(file_stamp: FileStamp) -> None:
            self._set_saved_state(path, file_stamp, saved_state)
            if workspace.is_in_lesson:
                workspace.set_status(f"Saved {path.name}: your own work, without the lesson's.")
            else:
                workspace.set_status(f"Saved {path.name}.")
            on_saved()

        self._writer.submit(lambda: _save_locked(project, path, expected_stamp), on_written)
        workspace.set_status("Saving…")

    def _run_deferred_callbacks(self) -> None:
        while self._deferred_callbacks and not self._writer.is_busy:
            callback = self._deferred_callbacks.pop(0)
            callback()

    def _find_active_runners(self) -> list[StudyRunner]:
        return [runner for runner in self._window.findChildren(StudyRunner) if runner.study]

    def _has_edits_since(self, previous_project: Project) -> bool:
        """Return whether the user has edited anything or started a study since `previous_project`.

        The completion of a training run does not count as an edit.
        """
        state = self._workspace.user_state
        return (
            state.report != previous_project.report
            or state.painting != previous_project.painting
            or state.experiment != previous_project.experiment
            or state.studies != previous_project.studies
            or bool(self._find_active_runners())
        )

    def _on_state_changed(self) -> None:
        previous_project = self._last_seen_project
        project = self._last_seen_project = self._workspace.user_state
        if project is not previous_project and not has_same_content(previous_project, project):
            self.changed.emit()

    def _set_saved_state(
        self, path: Path | None, file_stamp: FileStamp, saved_project: Project
    ) -> None:
        self.path = path.absolute() if path else None
        self._file_stamp = file_stamp
        self._saved_project = saved_project
        if self.path:
            add_recent_file(str(self.path))
        self.changed.emit()


def _save_locked(project: Project, path: Path, expected_stamp: FileStamp = None) -> Task[FileStamp]:
    """Save `project` while holding the lock of `path`, and return the new file stamp.

    Raise `InputError` if `expected_stamp` is given and the file has another stamp.
    """

    def save_if_unchanged() -> Task[FileStamp]:
        if expected_stamp and _read_file_stamp(path) not in (None, expected_stamp):
            raise InputError(
                f"{path.name} was not saved: another window or program has just changed it."
            )
        yield from save_project(project, path)
        return _read_file_stamp(path)

    return run_locked(path, save_if_unchanged())


def _read_file_stamp(path: Path) -> FileStamp:
    try:
        file_status = path.stat()
    except OSError:
        return None
    return file_status.st_mtime_ns, file_status.st_size
