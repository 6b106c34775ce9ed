"""Undoable acceptance of data warnings, which changes neither the data nor any run."""

from dataclasses import replace

from moe_studio.common.notes import Note
from moe_studio.gui.state.session_state import AcceptanceSnapshot
from moe_studio.gui.state.store import StateStore


class WarningEditor:
    """Edits `accepted_warnings` of the active state."""

    def __init__(self, store: StateStore) -> None:
        self._store = store

    def set_accepted(self, note: Note, is_accepted: bool) -> None:
        """Accept or restore the data warning `note`, as one undo step."""
        state = self._store.state
        keys = state.accepted_warnings - {note.acceptance_key}
        if is_accepted:
            keys |= {note.acceptance_key}
        undo_stack = state.acceptance_undo.push(self._take_snapshot())
        self._store.set_state(replace(state, accepted_warnings=keys, acceptance_undo=undo_stack))

    def undo(self, is_backward: bool = True) -> bool:
        """Undo or redo an acceptance unless another edit is nearer. Return whether one was."""
        state = self._store.state
        current = self._take_snapshot()
        step = state.acceptance_undo.step(current, is_backward)
        if step is None:
            return False
        undo_stack, snapshot = step
        if replace(snapshot, keys=current.keys) != current:
            return False
        self._store.set_state(
            replace(state, accepted_warnings=snapshot.keys, acceptance_undo=undo_stack)
        )
        return True

    def _take_snapshot(self) -> AcceptanceSnapshot:
        state = self._store.state
        stacks = (state.settings_undo, state.source_undo, state.painting_undo, state.report_undo)
        edit_counts = tuple(len(stack.past) for stack in stacks)
        return AcceptanceSnapshot(
            state.accepted_warnings, state.loaded_data.source.key, edit_counts
        )
