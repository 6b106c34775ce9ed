"""Compact labelled buttons for the headers of panels."""

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from moe_studio.gui.widgets.basic import describe_widget


class FlatButton(QToolButton):
    """A text button that is no taller than a tab. `name` is its accessible name."""

    def __init__(self, text: str, name: str, tooltip: str) -> None:
        super().__init__()
        self.setText(text)
        describe_widget(self, name, tooltip)


class MenuButton(FlatButton):
    """Opens `popup_menu`. Unlike `QToolButton.setMenu`, it starts no nested event loop."""

    def __init__(self, text: str, name: str, tooltip: str) -> None:
        super().__init__(f"{text} ▾", name, tooltip)
        self.popup_menu = QMenu(self)
        self.clicked.connect(self._open_menu)

    def _open_menu(self) -> None:
        self.popup_menu.popup(self.mapToGlobal(self.rect().bottomLeft()))


class HelpAction(QAction):
    """An action for which the window opens the glossary entry of `panel`."""

    def __init__(self, panel: QWidget) -> None:
        super().__init__("Explain this view", panel)
        self.panel = panel
