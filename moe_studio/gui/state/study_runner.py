"""Run a study in the background and store its results in the state that started it."""

from dataclasses import replace
from time import monotonic

from PySide6.QtCore import QObject, Signal

from moe_studio.gui.state.session_state import SessionState
from moe_studio.gui.state.store import StateStore
from moe_studio.gui.state.worker import Worker
from moe_studio.studies import STUDIES
from moe_studio.studies.base import Study
from moe_studio.studies.trial_study import TrialStudy


class StudyRunner(QObject):
    """Runs one kind of study for either the user's state or the lesson's.

    The user's study continues while a lesson's state is active. The owner must stop a lesson's
    study before that state is replaced.
    """

    #: The study started, stopped, or has more results.
    changed = Signal()
    progressed = Signal()
    failed = Signal(str)

    def __init__(
        self, parent: QObject, store: StateStore, study_key: str, is_for_lesson: bool
    ) -> None:
        super().__init__(parent)
        self.title = STUDIES[study_key].title
        #: The running study with its partial results, or `None` when idle.
        self.study: Study | None = None
        self.start_time = 0.0
        self._store = store
        self._study_key = study_key
        self._is_for_lesson = is_for_lesson
        self._document_token = store.user_state.document_token
        self._worker = Worker(self)
        self._worker.progressed.connect(self._update_results)
        self._worker.succeeded.connect(self._finish_study)
        self._worker.failed.connect(self.stop)
        self._worker.failed.connect(self.failed)
        store.changed.connect(self._cancel_if_document_changed)

    def start(self, planned_study: Study) -> None:
        self.stop()
        self.start_time = monotonic()
        self._worker.submit(lambda: planned_study.run(None))
        self._update_results(planned_study)

    def stop(self) -> None:
        """Stop the study. Results that did not replace the stored ones go to `inactive_studies`."""
        self._worker.flush_progress()
        self._worker.cancel()
        study = self.study
        if study is None:
            return
        self.study = None
        if _count_results(study):
            state = self._state
            inactive_studies = {**state.inactive_studies, self._study_key: study}
            if state.studies.get(self._study_key) is study:
                del inactive_studies[self._study_key]
            self._set_state(replace(state, inactive_studies=inactive_studies))
        self.changed.emit()

    @property
    def _state(self) -> SessionState:
        return self._store.state if self._is_for_lesson else self._store.user_state

    def _set_state(self, state: SessionState) -> None:
        if self._is_for_lesson:
            self._store.set_state(state)
        else:
            self._store.set_user_state(state)

    def _update_results(self, study: Study) -> None:
        previous_study = self.study
        self.study = study
        state = self._state
        if _is_replacement(study, state.studies.get(self._study_key)):
            self._set_state(replace(state, studies={**state.studies, self._study_key: study}))
        if previous_study is None or previous_study.finished_count != study.finished_count:
            self.changed.emit()
        self.progressed.emit()

    def _finish_study(self, study: Study) -> None:
        self._update_results(study)
        self.stop()
        if isinstance(study, TrialStudy) and not study.list_successful_results():
            self.failed.emit(f"No experiment could run. {study.outcomes[0].error_message}")

    def _cancel_if_document_changed(self) -> None:
        """Cancel the study when another project opens, which must not receive its results."""
        if self._document_token is not self._store.user_state.document_token:
            self._document_token = self._store.user_state.document_token
            self._worker.cancel()
            self.study = None
            self.changed.emit()


def _count_results(study: Study) -> int:
    """Return the number of finished results of `study`, excluding trials that failed."""
    if isinstance(study, TrialStudy):
        return len(study.list_successful_results())
    return study.finished_count


def _is_replacement(study: Study, stored_study: Study | None) -> bool:
    """Return whether `study` may replace `stored_study`.

    A study without results never replaces one with results. An incomplete study replaces only an
    incomplete one that has at most as many results.
    """
    if stored_study is None or not _count_results(stored_study):
        return study.finished_count > 0
    if study.is_complete:
        return _count_results(study) > 0
    return not stored_study.is_complete and _count_results(study) >= _count_results(stored_study)
