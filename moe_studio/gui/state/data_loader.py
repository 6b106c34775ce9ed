"""Background loading of data sources, with undoable edits of their format, roles and steps."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from moe_studio.common.notes import Fix
from moe_studio.data.bundled import BUNDLED_DATASETS
from moe_studio.data.fixes import apply_fix, update_format
from moe_studio.data.generators import GENERATORS, SamplingSettings
from moe_studio.data.load import LoadedData, load_source, restore_table
from moe_studio.data.source import DataSource, HoldoutFile, Role, TaskType
from moe_studio.data.steps.base import Step
from moe_studio.data.steps.rows import SkipLines
from moe_studio.gui.preferences import add_recent_file
from moe_studio.gui.state.store import StateStore
from moe_studio.gui.state.undo import UndoStack
from moe_studio.gui.state.worker import Worker
from moe_studio.settings import replace_settings


class DataLoader(QObject):
    """Loads a source, and reloads it whenever a column role, a step or the format changes."""

    started = Signal()
    progressed = Signal(object)
    reload_refused = Signal(str)
    #: The arguments are the `LoadedData`, which may be invalid, and whether its source is new.
    finished = Signal(object, bool)

    def __init__(self, store: StateStore) -> None:
        super().__init__(store)
        self._store = store
        self._requested_source = DataSource("")
        self._is_new_source = False
        self._table_worker = Worker(self)
        self.worker = Worker(self)
        self.worker.progressed.connect(self.progressed)
        self.worker.succeeded.connect(self._on_load_finished)
        self.worker.failed.connect(self._on_load_failed)

    @property
    def pending_data(self) -> LoadedData | None:
        return self._store.state.pending_data

    @property
    def sampling(self) -> SamplingSettings:
        return self._store.state.sampling

    @property
    def steps(self) -> tuple[Step, ...]:
        """The preparation steps, including those of a load in progress."""
        return self._get_latest_source().steps

    @property
    def can_undo(self) -> bool:
        return bool(self._store.state.source_undo.past)

    def cancel(self) -> None:
        self.worker.cancel()
        self._table_worker.cancel()

    def load_missing_table(self) -> None:
        """Parse the table of `pending_data` if it is absent: a project stores only the file."""
        pending_data = self.pending_data
        if pending_data and pending_data.dataset and not pending_data.table:
            self._table_worker.submit(
                lambda: restore_table(pending_data), partial(self._on_table_loaded, pending_data)
            )

    def open_source(self, source: DataSource | str) -> None:
        """Start loading `source`. A string is the key of built-in data or a file path."""
        if isinstance(source, str):
            is_builtin = source.lower() in (*BUNDLED_DATASETS, *GENERATORS)
            if not is_builtin and Path(source).exists():
                source = str(Path(source).absolute())
            source = DataSource(source, sampling=self.sampling)
        self._set_undo_stack(UndoStack())
        self._load_source(source, is_new_source=True)

    def reload(self) -> None:
        """Read the file of `pending_data`, and its holdout file, from disk again."""
        if not (self.pending_data and self.pending_data.source.is_on_disk):
            self.reload_refused.emit(
                "These data were not read from a file since the app started, so open the file "
                "again."
            )
            return
        source = self.pending_data.source
        holdout_file = source.holdout_file
        if holdout_file and Path(holdout_file.name).is_absolute():
            holdout_file = HoldoutFile(holdout_file.name)
        self._load_source(replace(source, content=None, holdout_file=holdout_file))

    def update_sampling(self, generator_name: str, **changes: Any) -> None:
        """Apply `changes` to the sampling settings, and generate the data again."""
        sampling = replace_settings(self.sampling, changes)
        self._store.set_state(replace(self._store.state, sampling=sampling))
        self._load_source(DataSource(generator_name, sampling=sampling))

    def update_format(self, **changes: Any) -> None:
        """Apply `changes` to the file format. Infer roles again if the columns may change."""
        self._edit_source(update_format(self._get_latest_source(), changes))

    def assign_role(self, column_name: str, role: Role) -> None:
        self.assign_roles({column_name: role})

    def assign_roles(self, roles: Mapping[str, Any]) -> None:
        self._edit_source(self._get_latest_source().with_roles(roles))

    def apply_fix(self, fix: Fix) -> None:
        self._edit_source(apply_fix(self._get_latest_source(), fix))

    def set_task(self, task: Any) -> None:
        self._edit_source(replace(self._get_latest_source(), task=task))

    def set_steps(self, steps: Sequence[Step]) -> None:
        """Replace the preparation steps, as one undoable edit."""
        self._edit_source(replace(self._get_latest_source(), steps=tuple(steps)))

    def add_steps(self, *steps: Step) -> None:
        self.set_steps((*self.steps, *steps))

    def skip_malformed_line(self) -> None:
        """Add a step that skips the line for which `pending_data` were refused."""
        if self.pending_data and self.pending_data.malformed_line and not self.worker.is_busy:
            self.add_steps(SkipLines(lines=str(self.pending_data.malformed_line)))

    def set_test_file(self, path: str | None) -> None:
        """Use the file at `path` as the holdout set, or remove the holdout file if `None`."""
        holdout_file = HoldoutFile(str(Path(path).absolute())) if path else None
        self._edit_source(replace(self._get_latest_source(), holdout_file=holdout_file))

    def confirm_target(self, loaded_data: LoadedData, target: str, task: TaskType) -> None:
        """Finish opening `loaded_data` with the `target` column and `task` that the user chose."""
        source = replace(loaded_data.source.with_roles({target: "target"}), task=task)
        self._load_source(source, previous_data=loaded_data, is_new_source=True)

    def undo(self, is_backward: bool = True) -> None:
        """Undo or redo an edit of the source, unless the step belongs to another file."""
        current_source = self._get_latest_source()
        step = self._store.state.source_undo.step(current_source, is_backward)
        if step is None:
            return
        undo_stack, source = step
        if source.name == current_source.name and source.content == current_source.content:
            self._set_undo_stack(undo_stack)
            self._reload_source(source)

    def _get_latest_source(self) -> DataSource:
        """Return the source that is being loaded, or else that of `pending_data`."""
        if self.worker.is_busy or not self.pending_data:
            return self._requested_source
        return self.pending_data.source

    def _set_undo_stack(self, undo_stack: UndoStack[DataSource]) -> None:
        self._store.set_state(replace(self._store.state, source_undo=undo_stack))

    def _edit_source(self, source: DataSource) -> None:
        self._set_undo_stack(self._store.state.source_undo.push(self._get_latest_source()))
        self._reload_source(source)

    def _reload_source(self, source: DataSource) -> None:
        """Load `source`, reusing the parsed table if the file and its format are unchanged."""
        previous_data = self.pending_data
        is_table_reusable = (
            previous_data is not None
            and previous_data.source.name == source.name
            and previous_data.source.format == source.format
        )
        # A file that was refused for a malformed line has not been opened yet.
        is_new_source = bool(previous_data and previous_data.malformed_line and self._is_new_source)
        self._load_source(source, previous_data if is_table_reusable else None, is_new_source)

    def _load_source(
        self,
        source: DataSource,
        previous_data: LoadedData | None = None,
        is_new_source: bool = False,
    ) -> None:
        self._requested_source = source
        self._is_new_source = is_new_source
        self.worker.submit(lambda: load_source(source, previous_data))
        self.started.emit()

    def _on_table_loaded(self, requested_data: LoadedData, data_with_table: LoadedData) -> None:
        if requested_data is self.pending_data:
            self._store.set_state(replace(self._store.state, pending_data=data_with_table))

    def _on_load_failed(self, error_message: str) -> None:
        self._on_load_finished(LoadedData(self._requested_source, error_message=error_message))

    def _on_load_finished(self, loaded_data: LoadedData) -> None:
        if self._is_new_source and loaded_data.table and loaded_data.source.is_on_disk:
            add_recent_file(loaded_data.source.name)
        self.finished.emit(loaded_data, self._is_new_source)
