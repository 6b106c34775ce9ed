"""A tabbed panel for the figures and tables of a study."""

from PySide6.QtCore import QSignalBlocker, Signal

from moe_studio.figures.spec.description import Block
from moe_studio.gui.panels.actions import PanelActions
from moe_studio.gui.render.blocks import BlocksView
from moe_studio.gui.widgets.basic import (
    Card,
    CompactTabBar,
    TextLabel,
    build_column,
    build_row,
    build_scroll_area,
    set_tab_titles,
    wrap_layout,
)


class StudyResultsPanel(Card):
    """Displays a study's results, with one list of blocks per tab."""

    #: Emitted with the title of the tab that the user selected.
    tab_selected = Signal(str)

    def __init__(self, name: str) -> None:
        super().__init__()
        self.blocks_by_tab: dict[str, list[Block]] = {}
        self.tab_bar = CompactTabBar(f"Results: {name}")
        self.blocks_view = BlocksView()
        self.tab_bar.currentChanged.connect(self._show_current_tab)
        self.panel_actions = PanelActions(self, self.blocks_view, name)
        self.export_button = self.panel_actions.export_button
        #: The question that the study answers, and what to do while there are no results.
        self.question_label = TextLabel(variant="title")
        self.introduction_label = TextLabel()
        self.subject_label = TextLabel()
        #: The titles of the tabs on which `subject_label` is hidden.
        self.tabs_without_subject: set[str] = set()
        self._subject_container = wrap_layout(build_column(self.subject_label))
        self.tab_bar.currentChanged.connect(
            lambda index: self.tab_selected.emit(self.tab_bar.tabText(index))
        )
        self.setLayout(
            build_column(
                self.question_label,
                self.introduction_label,
                build_row(self.tab_bar, self.panel_actions.more_button, None, self.export_button),
                self._subject_container,
                build_scroll_area(self.blocks_view),
                margin=10,
            )
        )

    def show_contents(self, contents: dict[str, list[Block]], preferred_title: str) -> None:
        """Display `contents`, and select the tab `preferred_title` or else the first tab."""
        with QSignalBlocker(self.tab_bar):
            set_tab_titles(self.tab_bar, list(contents))
            titles = [title.casefold() for title in contents]
            self.tab_bar.setCurrentIndex(
                titles.index(preferred_title.casefold())
                if preferred_title.casefold() in titles
                else 0
            )
        self.blocks_by_tab = contents
        self._show_current_tab()

    @property
    def current_tab_title(self) -> str:
        return self.tab_bar.tabText(self.tab_bar.currentIndex())

    def _show_current_tab(self) -> None:
        blocks = self.blocks_by_tab.get(self.current_tab_title, [])
        self.blocks_view.show_blocks(blocks)
        self._subject_container.setVisible(self.current_tab_title not in self.tabs_without_subject)
        self.panel_actions.update_enabled(blocks)
