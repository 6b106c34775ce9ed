"""Buttons with Phosphor icons from QtAwesome, in the theme's colours."""

from functools import cache
from importlib.resources import files

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QStyle, QToolButton
from qtawesome.iconic_font import IconicFont

from moe_studio.gui.widgets import theme
from moe_studio.gui.widgets.basic import describe_widget

#: The Phosphor icon name of each `IconButton.icon_name`.
PHOSPHOR_ICON_NAMES = {
    "play": "play-fill",
    "pause": "pause-fill",
    "back": "caret-left-bold",
    "forward": "caret-right-bold",
    "plus": "plus-bold",
    "minus": "minus-bold",
    "close": "x-bold",
}


@cache
def _load_icon_font() -> IconicFont:
    """Load the Phosphor font alone, from the package directory.

    `qtawesome.icon` would load all 12 fonts, and on Windows install them for the user.
    """
    directory = str(files("qtawesome") / "fonts")
    return IconicFont(("ph", "phosphor-1.3.0.ttf", "phosphor-charmap-1.3.0.json", directory))


class IconButton(QToolButton):
    """A tool button that displays the icon `icon_name`, a key of `PHOSPHOR_ICON_NAMES`."""

    def __init__(self, icon_name: str, name: str, tooltip: str = "", flat: bool = True) -> None:
        super().__init__()
        self.icon_name = icon_name
        self.setAutoRaise(flat)
        describe_widget(self, name, tooltip)

    def sizeHint(self) -> QSize:
        height = self.fontMetrics().height() + 9
        return QSize(height if self.autoRaise() else height + 6, height)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        foreground = theme.resolve_colour("foreground", 0.85 if self.isEnabled() else 0.3)
        color = foreground.name(QColor.NameFormat.HexArgb)
        icon = _load_icon_font().icon(f"ph.{PHOSPHOR_ICON_NAMES[self.icon_name]}", color=color)
        size = QSize(self.height(), self.height()) * 0.68
        rect = QStyle.alignedRect(
            self.layoutDirection(), Qt.AlignmentFlag.AlignCenter, size, self.rect()
        )
        with QPainter(self) as painter:
            icon.paint(painter, rect)
