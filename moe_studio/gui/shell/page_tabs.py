"""The tabs of the window's pages, and of the current page's sub-pages."""

from collections.abc import Mapping

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget

from moe_studio.gui.widgets.basic import build_row, set_tab_titles


class PageTabs(QWidget):
    """Selects the current widget of a page stack in two levels. A page remembers its sub-page."""

    def __init__(
        self, page_stack: QStackedWidget, groups: Mapping[str, Mapping[str, QWidget]]
    ) -> None:
        """`groups` maps the title of each page to its sub-pages by title."""
        super().__init__()
        self._page_stack = page_stack
        self._groups = list(groups.values())
        self._last_pages = [next(iter(group.values())) for group in self._groups]
        self.tab_bar = QTabBar(drawBase=False, expanding=False, usesScrollButtons=False)
        self.tab_bar.setAccessibleName("Pages")
        self.tab_bar.setObjectName("pages")
        set_tab_titles(self.tab_bar, list(groups))
        self.sub_tab_bar = QTabBar(drawBase=False, expanding=False, usesScrollButtons=False)
        self.sub_tab_bar.setAccessibleName("Sub-pages")
        self.sub_tab_bar.setObjectName("subPages")
        self.setLayout(build_row(self.tab_bar, self.sub_tab_bar, spacing=20))
        self.tab_bar.currentChanged.connect(self._on_tab_changed)
        self.sub_tab_bar.currentChanged.connect(self._on_sub_tab_changed)
        page_stack.currentChanged.connect(self._select_current_tabs)
        self._select_current_tabs()

    def set_page_listed(self, page: QWidget, is_listed: bool) -> None:
        """Show or hide the tab of the group that contains `page`."""
        index = self._find_group_index(page)
        if self.tab_bar.isTabVisible(index) != is_listed:
            self.tab_bar.setTabVisible(index, is_listed)
            self.tab_bar.updateGeometry()  # `setTabVisible` does not invalidate the size hint.

    def _find_group_index(self, page: QWidget) -> int:
        return next(index for index, group in enumerate(self._groups) if page in group.values())

    def _on_tab_changed(self, index: int) -> None:
        self._page_stack.setCurrentWidget(self._last_pages[index])

    def _on_sub_tab_changed(self, index: int) -> None:
        group = self._groups[self.tab_bar.currentIndex()]
        self._page_stack.setCurrentWidget(list(group.values())[index])

    def _select_current_tabs(self) -> None:
        page = self._page_stack.currentWidget()
        assert page is not None
        index = self._find_group_index(page)
        group = self._groups[index]
        self._last_pages[index] = page
        with QSignalBlocker(self.tab_bar), QSignalBlocker(self.sub_tab_bar):
            self.set_page_listed(page, True)
            self.tab_bar.setCurrentIndex(index)
            set_tab_titles(self.sub_tab_bar, list(group))
            self.sub_tab_bar.setCurrentIndex(list(group.values()).index(page))
        self.sub_tab_bar.setVisible(len(group) > 1)
