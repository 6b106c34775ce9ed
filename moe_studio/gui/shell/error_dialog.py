"""Reporting of unexpected exceptions, after which the application keeps running."""

import sys
from types import TracebackType

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QApplication, QDialog, QPlainTextEdit

from moe_studio.crash_log import get_log_path, log_exception
from moe_studio.gui.widgets.basic import TextLabel, build_button, build_column, build_row


class ErrorDialog(QDialog):
    """Displays the traceback of an unexpected exception, with a button that copies it."""

    def __init__(self, details: str) -> None:
        super().__init__()
        self.setWindowTitle("MoE Studio")
        self.details_edit = QPlainTextEdit(details, readOnly=True)
        text = f"Something went wrong in MoE Studio. The details are also in {get_log_path()}"
        self.copy_button = build_button(
            "Copy the details", "", lambda: QApplication.clipboard().setText(details)
        )
        buttons = build_row(None, self.copy_button, build_button("Close", "", self.accept))
        self.setLayout(
            build_column(TextLabel(text), self.details_edit, buttons, margin=12, spacing=8)
        )
        self.resize(640, 400)


class ExceptionHandler(QObject):
    """Replaces `sys.excepthook` to log each distinct exception and display it in a dialog.

    At most one dialog is open, because an exception in a paint event recurs at every repaint.
    """

    _exception_raised = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.dialog: ErrorDialog | None = None
        self._reported_errors: set[str] = set()
        self._exception_raised.connect(self._show_dialog, Qt.ConnectionType.QueuedConnection)
        sys.excepthook = self._handle_exception

    def _handle_exception(
        self, exception_type: type[BaseException], error: BaseException, _: TracebackType | None
    ) -> None:
        error_key = f"{exception_type} {error}"
        if error_key not in self._reported_errors:
            self._reported_errors.add(error_key)
            self._exception_raised.emit(log_exception(error))

    def _show_dialog(self, details: str) -> None:
        if self.dialog is None or not self.dialog.isVisible():
            self.dialog = ErrorDialog(details)
            self.dialog.show()
