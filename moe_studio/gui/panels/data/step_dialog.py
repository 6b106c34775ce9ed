"""The dialog that adds or edits one step, with a live preview."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from moe_studio.common.errors import InputError
from moe_studio.data.steps.base import Step
from moe_studio.data.steps.documents import STEP_CLASSES, parse_step
from moe_studio.data.steps.preview import StepPreview
from moe_studio.gui.panels.data.step_forms import StepForm
from moe_studio.gui.render.tables.cells import EMPTY_CONTENT, CellsContent, CellsView
from moe_studio.gui.state.worker import Worker, to_task_factory
from moe_studio.gui.widgets.basic import TextLabel, build_button, build_column, build_row

#: Returns the preview of a step, or `None` if there are no data for one. Runs on a worker thread.
type PreviewFunction = Callable[[Step], StepPreview | None]


class StepDialog(QDialog):
    """Displays `form`, and is accepted only once its `step` has been previewed without error."""

    def __init__(
        self,
        parent: QWidget,
        kind: str,
        form: StepForm,
        compute_preview: PreviewFunction,
        accept_text: str,
    ) -> None:
        super().__init__(parent)
        self.form = form
        self.step: Step | None = None
        self._kind = kind
        self._compute_preview = compute_preview
        self._is_accept_pending = False
        title = STEP_CLASSES[kind].title
        self.setWindowTitle(title)
        self.message_label = TextLabel()
        self.preview_view = CellsView("Preview of the step")
        self.preview_view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.accept_button = build_button(accept_text, f"{accept_text} (Enter)", self.accept)
        self.accept_button.setObjectName("primary")
        self.accept_button.setDefault(True)
        cancel_button = build_button("Cancel", "Change nothing", self.reject)
        layout = build_column(
            TextLabel(title, "title"),
            TextLabel(form.hint, "muted"),
            form,
            self.message_label,
            self.preview_view,
            build_row(None, cancel_button, self.accept_button),
            margin=16,
            spacing=8,
        )
        layout.setStretchFactor(self.preview_view, 1)
        self.setLayout(layout)
        self.resize(540, 500)
        self._worker = Worker(self)
        self._worker.succeeded.connect(self._show_preview)
        self._worker.failed.connect(lambda error_message: self._reject_step(error_message, "bad"))
        form.changed.connect(self._request_preview)
        self.finished.connect(self._worker.close)
        self.finished.connect(self.deleteLater)
        form.setFocus()
        self._request_preview()

    def accept(self) -> None:
        """Close the dialog if `step` is valid. During a preview, wait for its result."""
        self._is_accept_pending = self._worker.is_busy
        if self.step and not self._is_accept_pending:
            super().accept()

    def _request_preview(self) -> None:
        self._worker.cancel()
        self._is_accept_pending = False
        fields = self.form.build_document()
        if fields is None:
            self._reject_step("Complete the step to see its effect.", "muted")
            return
        try:
            step = parse_step({"step": self._kind, **fields})
        except InputError as error:
            self._reject_step(str(error), "bad")
            return
        self.step = step
        self.accept_button.setEnabled(True)
        self._worker.submit(to_task_factory(lambda: self._compute_preview(step)))

    def _reject_step(self, message: str, variant: str) -> None:
        self.step = None
        self.accept_button.setEnabled(False)
        self.message_label.set_text(message, variant)
        self.preview_view.show_content(EMPTY_CONTENT)

    def _show_preview(self, preview: StepPreview | None) -> None:
        summary = preview.summary if preview else ""
        self.message_label.set_text(summary[:1].upper() + summary[1:], "plain")
        self.preview_view.show_content(_build_content(preview) if preview else EMPTY_CONTENT)
        if self._is_accept_pending:
            self.accept()


def _build_content(preview: StepPreview) -> CellsContent:
    columns = preview.table.columns
    rows = preview.row_indices
    return CellsContent(
        [cells.name for cells in columns],
        preview.table.line_numbers[rows],
        lambda row, column: columns[column].get_text(rows[row]),
        lambda row, column: "warning" if columns[column].missing_mask[rows[row]] else "",
    )
