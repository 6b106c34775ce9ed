"""Background training of the active state's experiment."""

from dataclasses import replace
from time import monotonic

from PySide6.QtCore import QObject

from moe_studio.common.formatting import format_count
from moe_studio.experiment.history import append_run, find_history_entry
from moe_studio.experiment.run import Run
from moe_studio.experiment.runner import run_experiment
from moe_studio.figures.spec.formatting import format_duration, format_remaining_time
from moe_studio.gui.state.status import StatusModel
from moe_studio.gui.state.store import StateStore
from moe_studio.gui.state.worker import Worker

#: A run with a longer estimated duration starts only when the user presses Train.
MAX_AUTO_TRAIN_SECONDS = 5.0
TRAINING_STATUS = "Training…"


class Trainer(QObject):
    """Trains on a worker, and stores the partial and final runs in the active state."""

    def __init__(self, store: StateStore, status: StatusModel) -> None:
        super().__init__(store)
        self._store = store
        self._status = status
        self._start_time = 0.0
        self.worker = Worker(self)
        self.worker.progressed.connect(self._on_progressed)
        self.worker.succeeded.connect(self._on_succeeded)
        self.worker.failed.connect(self._on_failed)

    def start(self) -> None:
        """Train the current experiment. Do nothing if no data set is loaded."""
        dataset = self._store.state.loaded_data.dataset
        experiment = self._store.state.experiment
        if dataset is None:
            return
        self._start_time = monotonic()
        self._status.progress = 0.0
        self.worker.submit(lambda: run_experiment(dataset, experiment))
        self._status.set_text(TRAINING_STATUS)

    def update_run(self, should_retrain: bool) -> None:
        """Restore the current experiment's run from the history, or train it if `should_retrain`.

        A run that is estimated to exceed `MAX_AUTO_TRAIN_SECONDS` is not started.
        """
        state = self._store.state
        dataset = state.loaded_data.dataset
        estimated_seconds = state.experiment.estimate_seconds(dataset) if dataset else 0.0
        entry = find_history_entry(state.history, dataset, state.experiment)
        if entry:
            self._status.progress = entry.run.progress
            self._set_run(entry.run)
            self._status.set_text(f"These settings are trained already ({entry.title}).")
        elif estimated_seconds > MAX_AUTO_TRAIN_SECONDS:
            duration = format_duration(estimated_seconds)
            self._status.set_text(f"This run takes about {duration}. Press Train to start it.")
        elif should_retrain:
            self.start()
        else:
            self._status.set_text("Press Train to use the new settings.")

    def _set_run(self, run: Run) -> None:
        if run is not self._store.state.run:
            self._store.set_state(replace(self._store.state, run=run))

    def _on_progressed(self, run: Run) -> None:
        self._status.progress = run.progress
        elapsed_seconds = monotonic() - self._start_time
        text = TRAINING_STATUS
        if run.progress > 0.01 and elapsed_seconds > 0.3:
            text = f"Training, about {format_remaining_time(elapsed_seconds, run.progress)} left"
        if run.folds:
            self._set_run(run)
        self._status.set_text(text, self._status.error_message)

    def _on_succeeded(self, run: Run) -> None:
        elapsed_seconds = monotonic() - self._start_time
        state = self._store.state
        history = append_run(state.history, state.loaded_data, run, elapsed_seconds)
        self._status.progress = run.progress
        self._store.set_state(replace(state, run=run, history=history))
        folds_text = format_count(run.finished_count, "fold")
        self._status.set_text(
            f"Trained {folds_text} in {format_duration(elapsed_seconds)}.",
            self._status.error_message,
        )

    def _on_failed(self, error_message: str) -> None:
        self._status.set_text("Not trained.", error_message)
