"""The controller of the painting and its undo history."""

from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from moe_studio.common.errors import InputError
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.painting import Painting
from moe_studio.export.spreadsheet import write_csv
from moe_studio.gui.state.undo import UndoStack
from moe_studio.gui.state.workspace import Workspace

#: The minimum interval between retrainings during a stroke.
RETRAIN_INTERVAL_MS = 90


class PaintController(QObject):
    """Records each stroke as an undo step, and publishes the painting as the workspace's dataset.

    Publishing triggers retraining, so it happens at most once per `RETRAIN_INTERVAL_MS`.
    """

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._painting_before_stroke = self.painting
        self._publish_timer = QTimer(self, singleShot=True, interval=RETRAIN_INTERVAL_MS)
        self._publish_timer.timeout.connect(self.publish_dataset)
        workspace.about_to_replace_state.connect(self._publish_timer.stop)
        workspace.state_replaced.connect(self.changed)

    @property
    def painting(self) -> Painting:
        return self._workspace.state.painting

    @property
    def undo_stack(self) -> UndoStack[Painting]:
        return self._workspace.state.painting_undo

    @property
    def is_publish_pending(self) -> bool:
        return self._publish_timer.isActive()

    def begin_stroke(self) -> None:
        self._painting_before_stroke = self.painting

    def extend_stroke(self, painting: Painting) -> None:
        """Make `painting` current. All changes since `begin_stroke` form one undo step."""
        if painting is self.painting:
            return
        undo_stack = self.undo_stack
        if self.painting is self._painting_before_stroke:
            undo_stack = undo_stack.push(self.painting)
        self._set_painting(undo_stack, painting)

    def replace_painting(self, painting: Painting) -> None:
        self.begin_stroke()
        self.extend_stroke(painting)

    def undo(self, is_backward: bool = True) -> None:
        """Undo the last stroke, or redo the next one if `is_backward` is false."""
        if step := self.undo_stack.step(self.painting, is_backward):
            undo_stack, painting = step
            self._set_painting(undo_stack, painting)

    def save_csv(self, path: Path) -> None:
        try:
            run_to_completion(write_csv(path, self.painting.to_text_rows()))
        except InputError as error:
            self._workspace.set_error_message(str(error))
        else:
            self._workspace.set_status(f"Saved {path.name}.")

    def publish_dataset(self) -> None:
        if not self.painting.error_message:
            self._workspace.set_dataset(self.painting.to_dataset())
        self.changed.emit()

    def _set_painting(self, undo_stack: UndoStack[Painting], painting: Painting) -> None:
        self._workspace.set_painting(painting, undo_stack)
        self.changed.emit()
        if not self._publish_timer.isActive():
            self._publish_timer.start()
