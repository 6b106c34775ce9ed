"""The preview of a figure or table in the export dialog."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import QLabel, QPlainTextEdit, QSizePolicy, QWidget

from moe_studio.figures.spec.description import Table
from moe_studio.gui.export.request import ExportRequest
from moe_studio.gui.state.worker import Worker, to_task_factory
from moe_studio.gui.widgets.basic import build_row

MIN_PREVIEW_DPI = 40
MAX_PREVIEW_DPI = 170


class ExportPreview(QWidget):
    """Displays a figure as an image rendered in the background, or a table as text."""

    #: The arguments are the text and the `TextLabel` variant of a status message.
    message_changed = Signal(str, str)

    def __init__(self) -> None:
        super().__init__()
        self.image_label = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self.image_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.text_edit = QPlainTextEdit(readOnly=True)
        self.text_edit.setAccessibleName("Preview")
        self.text_edit.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setLayout(build_row(self.image_label, self.text_edit))
        self.worker = Worker(self)
        self.worker.failed.connect(self._show_error)

    def set_table_mode(self, is_table: bool) -> None:
        self.image_label.setVisible(not is_table)
        self.text_edit.setVisible(is_table)

    def show_request(self, request: ExportRequest, file_format: str) -> None:
        """Preview `request`: a table in `file_format`, and a figure as a PNG that fits."""
        if isinstance(request.item, Table):
            self.worker.cancel()
            self.text_edit.setPlainText(request.render(file_format).decode("utf-8-sig"))
            self.message_changed.emit(
                "Copy gives a table that spreadsheets and word processors take.", "muted"
            )
            return
        width_inches = request.width_mm / 25.4
        logical_dpi = min(MAX_PREVIEW_DPI, self.image_label.width() / width_inches)
        dpi = max(MIN_PREVIEW_DPI, logical_dpi * self.devicePixelRatioF())
        self.worker.submit(
            to_task_factory(partial(request.render, "png", dpi)),
            partial(self._show_image, request.width_mm),
        )

    def _show_image(self, width_mm: float, png: bytes) -> None:
        image = QImage.fromData(png)
        height_mm = width_mm * image.height() / image.width()
        self.message_changed.emit(f"{width_mm} × {height_mm:.0f} mm", "muted")
        pixel_ratio = self.devicePixelRatioF()
        max_height = self.image_label.height() * pixel_ratio
        if image.height() > max_height:
            image = image.scaledToHeight(
                int(max_height), Qt.TransformationMode.SmoothTransformation
            )
        image.setDevicePixelRatio(pixel_ratio)
        self.image_label.setPixmap(QPixmap.fromImage(image))

    def _show_error(self, error_message: str) -> None:
        self.image_label.clear()
        self.message_changed.emit(error_message, "bad")
