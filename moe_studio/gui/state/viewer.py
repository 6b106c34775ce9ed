"""The view of the current run, and the background composition of its frames."""

from dataclasses import replace
from time import monotonic
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from moe_studio.common.threads import pause_worker_threads
from moe_studio.experiment.history import HistoryEntry, append_run, find_history_entry
from moe_studio.experiment.run import Run
from moe_studio.figures.frame import Frame, compose_frame
from moe_studio.figures.scene.scene import View
from moe_studio.figures.shared.row_details import find_holdout_fold
from moe_studio.gui.state.worker import Worker
from moe_studio.gui.state.workspace import Workspace

#: Composing competes with training for the GIL. During training, each frame is therefore followed
#: by a delay of this multiple of its composition time, up to `MAX_THROTTLE_SECONDS`.
THROTTLE_FACTOR = 4
MAX_THROTTLE_SECONDS = 1.0
#: The delay before the first frame of a run in training. A shorter run is drawn only once.
FIRST_FRAME_DELAY_MS = 70
#: A run whose estimate is below `MAX_SHORT_RUN_SECONDS` has a longer delay, because on a slow or
#: busy computer an intermediate frame would cost about as much as the training.
MAX_SHORT_RUN_SECONDS = 0.1
SHORT_RUN_DELAY_MS = 500


class Viewer(QObject):
    """Edits the `View`, and composes a `Frame` whenever the view or the run changes."""

    frame_ready = Signal(object)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.workspace = workspace
        self.view_changed = workspace.view_changed
        self.frame: Frame | None = None
        self._run: Run | None = None
        self._is_frame_pending = False
        self._is_visible = True
        self._compose_start_time = 0.0
        self._throttle_timer = QTimer(self, singleShot=True)
        self._throttle_timer.timeout.connect(self._request_frame_if_outdated)
        workspace.stopped.connect(self._throttle_timer.stop)
        workspace.stopped.connect(self._request_frame_if_outdated)
        self._compose_worker = Worker(self)
        self._compose_worker.succeeded.connect(self._on_frame_composed)
        self._compose_worker.failed.connect(self._on_compose_failed)
        self._measure_worker = Worker(self)
        self._measure_worker.succeeded.connect(self._request_frame)
        self._measure_worker.failed.connect(workspace.set_error_message)
        workspace.run_changed.connect(self._on_run_changed)
        workspace.state_replaced.connect(self._on_state_replaced)
        workspace.settings_changed.connect(self.end_preview)

    @property
    def view(self) -> View:
        return self.workspace.state.view

    @property
    def is_busy(self) -> bool:
        is_outdated = self.frame is not None and self.frame.scene.run is not self._run
        is_throttled = is_outdated and self._throttle_timer.isActive() and self._is_visible
        return self._compose_worker.is_busy or self._measure_worker.is_busy or is_throttled

    @property
    def is_stale(self) -> bool:
        """Whether the displayed frame belongs to other data or settings than the current ones."""
        return self.frame is not None and not self.workspace.is_run_current(self.frame.scene.run)

    def update_view(self, **changes: Any) -> None:
        """Apply `changes` to the fields of the view, and request a frame if any differs."""
        view = replace(self.view, **changes)
        if view != self.view:
            self.workspace.set_view(view)
            self._request_frame()

    def select_tab(self, panel_name: str, tab_key: str | None, **changes: Any) -> None:
        """Select `tab_key`, unless `None`, in `panel_name`, and apply `changes` to the view."""
        if tab_key is None:
            self.update_view(**changes)
            return
        if panel_name == "map" and self.frame and self.frame.scene.is_before_training:
            # Only the partition exists before training, so move to the last step.
            changes.update(dragged_points=None, step=None)
        if panel_name == "diagnostics":
            changes.setdefault("error_part", None)
        self.update_view(tab_keys={**self.view.tab_keys, panel_name: tab_key}, **changes)

    def open_row(self, row: int) -> None:
        """Show the details of `row` with the fully trained model of its holdout fold, if any."""
        assert self._run is not None
        holdout_fold = find_holdout_fold(self._run, row, self.view.fold_index)
        fold_index = self.view.fold_index if holdout_fold is None else holdout_fold
        self.select_tab(
            "diagnostics",
            "row",
            row_index=row,
            probe_inputs=None,
            fold_index=fold_index,
            step=None,
            muted_members=(),
        )

    def end_preview(self) -> None:
        """Clear the dragged points, unless the run that uses them is still pending."""
        if self.view.dragged_points and self.frame:
            setting_name = self.frame.scene.points_setting_name
            configured_points = self.workspace.experiment.to_settings().get(setting_name)
            if configured_points != self.view.dragged_points or not self.is_stale:
                self.update_view(dragged_points=None)

    def restore_view(self, view: View) -> None:
        """Replace the whole view, and discard the frame that is being composed."""
        self._compose_worker.cancel()
        self.workspace.set_view(view)
        self._request_frame()

    def restore_run(self, entry: HistoryEntry, view: View) -> None:
        """Display the run of `entry` with `view`, adding it to the history if it was evicted."""
        workspace = self.workspace
        run = entry.run
        existing_entry = find_history_entry(workspace.history, run.dataset, run.experiment)
        if existing_entry is None and run.is_complete:
            workspace.set_history(
                append_run(workspace.history, entry.loaded_data, run, entry.elapsed_seconds)
            )
        workspace.set_loaded_data((existing_entry or entry).loaded_data, run.experiment)
        self.restore_view(view)

    def set_visible(self, is_visible: bool) -> None:
        """Suspend frame composition while `is_visible` is false."""
        self._is_visible = is_visible
        if self._is_frame_pending:
            self._request_frame()

    def _on_state_replaced(self) -> None:
        """Adopt the run of the new state, so that `_on_run_changed` does not reset its view."""
        self._run = self.workspace.run
        self._throttle_timer.stop()
        if self._run is None:
            self.frame = None
        view = self.view
        if view.highlighted_member is not None:
            view = replace(view, highlighted_member=None)
        self.restore_view(view)

    def _on_run_changed(self) -> None:
        previous_run = self._run
        run = self._run = self.workspace.run
        if run is None or run is previous_run:
            return
        if previous_run is not None and previous_run.folds[0] is not run.folds[0]:
            self.workspace.set_view(_reset_stale_selections(self.view, previous_run, run))
            self._compose_worker.cancel()
            is_short_run = run.experiment.estimate_seconds(run.dataset) < MAX_SHORT_RUN_SECONDS
            self._throttle_timer.start(SHORT_RUN_DELAY_MS if is_short_run else FIRST_FRAME_DELAY_MS)
        if run.is_complete or not self._throttle_timer.isActive():
            self._request_frame()

    def _request_frame_if_outdated(self) -> None:
        if self.frame is None or self.frame.scene.run is not self._run:
            self._request_frame()

    def _request_frame(self) -> None:
        """Compose a frame after the one in progress, so that a drag keeps producing frames."""
        run = self._run
        view = self.view
        previous_frame = self.frame
        self._is_frame_pending = self._compose_worker.is_busy or not self._is_visible
        if run is not None and not self._is_frame_pending:
            self._compose_start_time = monotonic()
            self._measure_worker.cancel()
            self._compose_worker.submit(lambda: compose_frame(run, view, previous_frame))

    def _on_frame_composed(self, frame: Frame) -> None:
        self.frame = frame
        compose_seconds = monotonic() - self._compose_start_time
        if self._is_frame_pending:
            self._request_frame()
        with pause_worker_threads():
            self.frame_ready.emit(frame)
        if self.workspace.is_training:
            delay_seconds = min(MAX_THROTTLE_SECONDS, THROTTLE_FACTOR * compose_seconds)
            self._throttle_timer.start(round(1000 * delay_seconds))
        elif frame.has_pending_tasks and not self._compose_worker.is_busy:
            self._measure_worker.submit(frame.run_pending_tasks)

    def _on_compose_failed(self, error_message: str) -> None:
        if self._is_frame_pending:
            self._request_frame()
        self.workspace.set_error_message(error_message)


def _reset_stale_selections(view: View, previous_run: Run, run: Run) -> View:
    """Return `view` without the selections that refer to `previous_run` and not to `run`."""
    view = replace(
        view,
        step=None,
        highlighted_member=None,
        node_experts=None,
        error_part=None,
        muted_members=(),
        dragged_points=None,
    )
    if previous_run.experiment.machine.kind != run.experiment.machine.kind:
        view = replace(view, tab_keys={}, member_index=None)
    if previous_run.dataset is not run.dataset:
        view = replace(
            view, view_limits=None, row_index=None, probe_inputs=None, isolated_class=None
        )
    if previous_run.dataset.columns != run.dataset.columns:
        view = replace(view, plane=None)
    if view.fold_index >= run.fold_count:
        view = replace(view, fold_index=0)
    return view
