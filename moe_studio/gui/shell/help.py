"""Context help: opens the glossary at the term of a control, panel or link."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtGui import QCursor
from PySide6.QtWidgets import QApplication, QStackedWidget, QToolTip, QWidget

from moe_studio.gui.widgets.buttons import HelpAction

if TYPE_CHECKING:
    from moe_studio.gui.shell.glossary import GlossaryDialog


class HelpController(QObject):
    """Opens the glossary at the "term" property of a widget, its nearest ancestor or the page."""

    def __init__(self, window: QWidget, page_stack: QStackedWidget) -> None:
        super().__init__(window)
        self._window = window
        self._page_stack = page_stack
        self.glossary_dialog: GlossaryDialog | None = None
        for action in window.findChildren(HelpAction):
            action.triggered.connect(partial(self._show_widget_help, action.panel))

    def show_term(self, term: str) -> None:
        from moe_studio.gui.shell.glossary import GlossaryDialog

        self.glossary_dialog = self.glossary_dialog or GlossaryDialog(self._window)
        self.glossary_dialog.show_term(term)

    def show_context_help(self) -> None:
        """Show the term of the widget whose tooltip is visible, or else of the focused widget."""
        hovered_widget = QApplication.widgetAt(QCursor.pos()) if QToolTip.isVisible() else None
        self._show_widget_help(hovered_widget or self._window.focusWidget())

    def _show_widget_help(self, widget: QWidget | None, *_: object) -> None:
        while widget is not None and not widget.property("term"):
            widget = widget.parentWidget()
        term_owner = widget or self._page_stack.currentWidget() or self
        self.show_term(str(term_owner.property("term") or ""))
