"""Output of an `ExportRequest` to the clipboard or to a file."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QApplication

from moe_studio.common.errors import InputError
from moe_studio.figures.spec.description import Table
from moe_studio.gui.export.clipboard import copy_image, copy_table
from moe_studio.gui.export.request import ExportRequest
from moe_studio.gui.state.worker import Worker, to_task_factory


class ExportWriter(QObject):
    """Copies or saves requests in submission order, rendering figures in the background."""

    #: The arguments are the text and the `TextLabel` variant of a status message.
    message_changed = Signal(str, str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.worker = Worker(self, writes_files=True)
        self.worker.progressed.connect(
            lambda progress: self.message_changed.emit(f"Drawing… {progress:.0%}", "muted")
        )
        self.worker.failed.connect(lambda message: self.message_changed.emit(message, "bad"))

    def copy_item(self, request: ExportRequest, file_format: str) -> None:
        """Copy a table in `file_format`, or a figure as a PNG, to the clipboard."""
        if isinstance(request.item, Table):
            copy_table(request.item, file_format)
            self.message_changed.emit("Copied.", "good")
        else:
            self.worker.submit(to_task_factory(partial(request.render, "png")), self._copy_png)

    def copy_caption(self, request: ExportRequest) -> None:
        try:
            caption = request.build_caption()
        except InputError as error:
            self.message_changed.emit(str(error), "bad")
            return
        QApplication.clipboard().setText(caption)
        self.message_changed.emit("Copied the caption.", "good")

    def save_item(self, request: ExportRequest, selected_format: str, path: Path) -> None:
        """Save to `path` in `selected_format`, unless the suffix of `path` names another format."""
        suffix = path.suffix[1:].lower()
        file_format = selected_format if to_file_suffix(selected_format) == suffix else suffix
        self.worker.submit(
            partial(request.write_file, path, file_format),
            lambda _: self.message_changed.emit(f"Saved {path.name}.", "good"),
        )

    def _copy_png(self, png: bytes) -> None:
        copy_image(png)
        self.message_changed.emit("Copied.", "good")


def to_file_suffix(file_format: str) -> str:
    """Return the file suffix of `file_format`, without a dot. Both CSV formats use "csv"."""
    return file_format.removesuffix(";")
