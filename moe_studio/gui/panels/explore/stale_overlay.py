"""An overlay for results that no longer match the settings."""

from PySide6.QtCore import QEvent, QObject, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from moe_studio.gui.widgets import theme


class StaleOverlay(QWidget):
    """Dims its parent and displays a message. Mouse events pass through to the parent."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.message = ""
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        parent.installEventFilter(self)
        self.hide()

    def set_state(self, is_visible: bool, message: str = "") -> None:
        if message != self.message:
            self.message = message
            self.update()
        if is_visible and not self.isVisible():
            self.raise_()
        self.setVisible(is_visible)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize and isinstance(watched, QWidget):
            self.resize(watched.size())
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.resolve_colour("window", 0.62))
            if self.message:
                text_rect = QRectF(self.fontMetrics().boundingRect(self.message))
                message_rect = text_rect.adjusted(-14, -9, 14, 9)
                message_rect.moveCenter(QRectF(self.rect()).center())
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(theme.resolve_colour("border"))
                painter.setBrush(theme.resolve_colour("warning"))
                painter.drawRoundedRect(message_rect, 6, 6)
                painter.setPen(theme.resolve_colour("foreground"))
                painter.drawText(message_rect, Qt.AlignmentFlag.AlignCenter, self.message)
