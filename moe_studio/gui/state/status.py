"""The status text, error message and progress that the window displays."""

from PySide6.QtCore import QObject, Signal

from moe_studio.common.flag_hints import remove_flag_hints


class StatusModel(QObject):
    """The current status of loading, training and saving."""

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.text = ""
        self.error_message = ""
        #: The completed fraction of the current task, from 0 to 1.
        self.progress = 0.0

    def set_text(self, text: str, error_message: str = "") -> None:
        """Replace both the status text and the error message."""
        self.text = text
        self.error_message = remove_flag_hints(error_message)
        self.changed.emit()

    def set_error_message(self, error_message: str) -> None:
        """Replace the error message and keep the status text."""
        self.set_text(self.text, error_message)
