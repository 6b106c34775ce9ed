"""A tab bar for a panel's primary tabs, with the other tabs in a menu."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, QSize, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu

from moe_studio.figures.frame import PanelContent
from moe_studio.gui.widgets.basic import CompactTabBar, set_tab_titles

#: The horizontal padding that a tab loses in a narrow panel.
TAB_PADDING_PIXELS = 12


class TabSelector(CompactTabBar):
    """Displays the primary tabs, then the selected tab. The others lead `overflow_menu`."""

    #: Emitted with the key of the tab that the user selected, even if it was selected already.
    tab_selected = Signal(str)

    def __init__(self, name: str, overflow_menu: QMenu) -> None:
        super().__init__(name)
        self._overflow_menu = overflow_menu
        self._separator = overflow_menu.insertSeparator(overflow_menu.actions()[0])
        self._overflow_actions: list[QAction] = []
        self._overflow_titles: dict[str, str] = {}
        self._tab_keys: list[str] = []
        self.currentChanged.connect(lambda index: self.tab_selected.emit(self._tab_keys[index]))
        self.tabBarClicked.connect(self._on_tab_clicked)

    def show_tabs(self, content: PanelContent, should_select: bool) -> None:
        """List the tabs of `content` and, if `should_select`, make its selected tab current."""
        titles = content.tab_titles
        primary_keys = content.primary_tab_keys
        tab_keys = list(dict.fromkeys([*primary_keys, content.selected_tab_key]))
        with QSignalBlocker(self):
            set_tab_titles(self, [titles[key] for key in tab_keys])
            if should_select or tab_keys != self._tab_keys:
                self.setCurrentIndex(tab_keys.index(content.selected_tab_key))
        self._tab_keys = tab_keys
        self._set_overflow_titles({key: titles[key] for key in titles if key not in primary_keys})

    def tabSizeHint(self, index: int) -> QSize:
        return super().tabSizeHint(index) + QSize(TAB_PADDING_PIXELS, 0)

    def minimumTabSizeHint(self, index: int) -> QSize:
        return super().tabSizeHint(index)

    def _on_tab_clicked(self, index: int) -> None:
        if index >= 0 and index == self.currentIndex():
            self.tab_selected.emit(self._tab_keys[index])

    def _set_overflow_titles(self, titles: dict[str, str]) -> None:
        if list(titles.items()) == list(self._overflow_titles.items()):
            return
        self._overflow_titles = titles
        for action in self._overflow_actions:
            self._overflow_menu.removeAction(action)
            action.deleteLater()
        self._overflow_actions = [QAction(title, self) for title in titles.values()]
        for key, action in zip(titles, self._overflow_actions, strict=True):
            action.triggered.connect(partial(self._select_overflow_tab, key))
        self._overflow_menu.insertActions(self._separator, self._overflow_actions)

    def _select_overflow_tab(self, key: str, *_: object) -> None:
        self.tab_selected.emit(key)
