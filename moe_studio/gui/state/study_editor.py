"""Edits of the settings, selected tabs and results of studies."""

from dataclasses import replace

from PySide6.QtCore import QObject

from moe_studio.data.load import LoadedData
from moe_studio.gui.state.store import StateStore
from moe_studio.gui.state.study_runner import StudyRunner


class StudyEditor:
    """Edits the study fields of the active state. A `study_key` is a key of `STUDIES`."""

    def __init__(self, store: StateStore) -> None:
        self._store = store

    def create_runner(self, parent: QObject, study_key: str, is_for_lesson: bool) -> StudyRunner:
        """Return a runner that stores its results in the lesson's state or the user's."""
        return StudyRunner(parent, self._store, study_key, is_for_lesson)

    def set_settings(self, study_key: str, settings: object) -> None:
        state = self._store.state
        study_settings = {**state.study_settings, study_key: settings}
        self._store.set_state(replace(state, study_settings=study_settings))

    def select_tab(self, study_key: str, tab_title: str) -> None:
        state = self._store.state
        self._store.set_state(replace(state, study_tabs={**state.study_tabs, study_key: tab_title}))

    def discard_results(self, study_key: str) -> None:
        state = self._store.state
        studies = {key: study for key, study in state.studies.items() if key != study_key}
        self._store.set_state(replace(state, studies=studies))

    def set_dataset_copy(self, dataset_key: str, loaded_data: LoadedData) -> None:
        """Store `loaded_data` as the user's copy of the paper's data set `dataset_key`."""
        state = self._store.state
        dataset_copies = {**state.dataset_copies, dataset_key: loaded_data}
        self._store.set_state(replace(state, dataset_copies=dataset_copies))
