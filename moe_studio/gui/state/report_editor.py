"""Undoable edits of the report."""

from dataclasses import replace

from moe_studio.gui.state.store import StateStore
from moe_studio.project.report import Report, ReportItem


class ReportEditor:
    """Edits the report of the user's state, so that items added during a lesson outlast it."""

    def __init__(self, store: StateStore) -> None:
        self._store = store

    @property
    def report(self) -> Report:
        return self._store.user_state.report

    def set_report(self, report: Report, typing_target: str | int | None = None) -> None:
        """Replace the report as an undo step. Consecutive edits of one `typing_target` merge."""
        state = self._store.user_state
        undo_stack = state.report_undo
        if typing_target is None or typing_target != state.report_typing_target:
            undo_stack = undo_stack.push(state.report)
        self._store.set_user_state(
            replace(
                state, report=report, report_undo=undo_stack, report_typing_target=typing_target
            )
        )

    def append_item(self, item: ReportItem) -> None:
        self.set_report(replace(self.report, items=(*self.report.items, item)))

    def undo(self, is_backward: bool) -> None:
        """Undo the latest edit if `is_backward`, otherwise redo it."""
        state = self._store.user_state
        if step := state.report_undo.step(state.report, is_backward):
            undo_stack, report = step
            self._store.set_user_state(
                replace(state, report=report, report_undo=undo_stack, report_typing_target=None)
            )
