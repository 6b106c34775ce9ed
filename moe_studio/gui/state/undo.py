"""An immutable undo and redo stack."""

from collections.abc import Callable
from dataclasses import dataclass

MAX_UNDO_STEPS = 200


@dataclass(frozen=True)
class UndoStack[T]:
    """The values before and after the current one, nearest last. The owner holds that one."""

    past: tuple[T, ...] = ()
    future: tuple[T, ...] = ()

    def push(self, current: T) -> UndoStack[T]:
        """Return a stack with `current` as its latest undo step, and no redo steps."""
        return UndoStack((*self.past[-MAX_UNDO_STEPS:], current))

    def map_values(self, transform: Callable[[T], T]) -> UndoStack[T]:
        """Return a stack with `transform` applied to every value."""
        return UndoStack(tuple(map(transform, self.past)), tuple(map(transform, self.future)))

    def step(self, current: T, is_backward: bool) -> tuple[UndoStack[T], T] | None:
        """Return the stack and the value after one undo or redo, or `None` if there is no step."""
        if is_backward and self.past:
            return UndoStack(self.past[:-1], (*self.future, current)), self.past[-1]
        if not is_backward and self.future:
            return UndoStack((*self.past, current), self.future[:-1]), self.future[-1]
        return None
