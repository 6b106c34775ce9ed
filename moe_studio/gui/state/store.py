"""The owner of the session state, and the source of its change signals."""

from PySide6.QtCore import QObject, Signal

from moe_studio.gui.state.session_state import SessionState


class StateStore(QObject):
    """Holds the user's state and a lesson's state, of which one is active.

    Every signal is derived by comparing the active state before and after an assignment. The
    store is private to `gui.state`: other packages use the operations of `Workspace`.
    """

    #: Emitted after every assignment, also to the inactive state.
    changed = Signal()
    #: Another document became active. All the signals below follow.
    replaced = Signal()
    data_changed = Signal()
    #: Also emitted for new data, which determine the settings that apply.
    settings_changed = Signal()
    history_changed = Signal()
    run_changed = Signal()
    view_changed = Signal()
    accepted_warnings_changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._user_state = SessionState()
        self._lesson_state: SessionState | None = None
        self._is_in_lesson = False

    @property
    def user_state(self) -> SessionState:
        return self._user_state

    @property
    def lesson_state(self) -> SessionState | None:
        return self._lesson_state

    @property
    def is_in_lesson(self) -> bool:
        """Whether the lesson's state is the active one."""
        return self._is_in_lesson

    @property
    def state(self) -> SessionState:
        """The active state, which the window displays and edits."""
        if self._is_in_lesson and self._lesson_state:
            return self._lesson_state
        return self._user_state

    def set_state(self, state: SessionState) -> None:
        """Assign the active state."""
        self.activate_state(state, is_lesson=self._is_in_lesson)

    def activate_state(self, state: SessionState, is_lesson: bool) -> None:
        """Assign the lesson's state if `is_lesson`, otherwise the user's, and make it active."""
        previous_state = self.state
        self._is_in_lesson = is_lesson
        if is_lesson:
            self._lesson_state = state
        else:
            self._user_state = state
        self._emit_changes(previous_state, state)

    def set_user_state(self, state: SessionState) -> None:
        """Assign the user's state, even while the lesson's state is active."""
        previous_state = self.state
        self._user_state = state
        self._emit_changes(previous_state, self.state)

    def discard_lesson_state(self) -> None:
        """Delete the lesson's state, which must be inactive."""
        assert not self._is_in_lesson
        self._lesson_state = None

    def refresh_data_editors(self) -> None:
        """Make widgets reread the unchanged data, because their request was cancelled."""
        self.data_changed.emit()

    def refresh_settings_editors(self) -> None:
        """Make widgets reread the unchanged settings, because their input was rejected."""
        self.settings_changed.emit()

    def _emit_changes(self, old: SessionState, new: SessionState) -> None:
        """Emit the signal of each part that differs between the active states `old` and `new`."""
        is_replaced = new.document_token is not old.document_token
        has_new_data = new.loaded_data is not old.loaded_data
        has_new_settings = new.settings_state != old.settings_state or new.sampling != old.sampling
        changes = (
            (self.changed, True),
            (self.replaced, is_replaced),
            (self.data_changed, has_new_data or new.pending_data is not old.pending_data),
            (self.settings_changed, has_new_data or has_new_settings),
            (self.history_changed, new.history != old.history),
            (self.run_changed, new.run is not old.run),
            (self.view_changed, new.view is not old.view),
            (self.accepted_warnings_changed, new.accepted_warnings != old.accepted_warnings),
        )
        for signal, has_changed in changes:
            if has_changed or is_replaced:
                signal.emit()
