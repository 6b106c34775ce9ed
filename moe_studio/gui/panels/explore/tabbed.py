"""The base class of the panels that display a machine's tabs."""

from PySide6.QtCore import QPoint, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QToolTip

from moe_studio.figures.frame import Frame, PanelContent
from moe_studio.figures.scene.tab import PanelName
from moe_studio.figures.shared.row_details import build_row_details
from moe_studio.gui.panels.actions import PanelActions
from moe_studio.gui.panels.explore.tab_selector import TabSelector
from moe_studio.gui.render.blocks import BlocksView
from moe_studio.gui.render.tables.table import format_table_tooltip
from moe_studio.gui.state.viewer import Viewer
from moe_studio.gui.widgets import theme
from moe_studio.gui.widgets.basic import (
    Card,
    build_row,
    build_scroll_area,
    wrap_layout,
)
from moe_studio.gui.widgets.buttons import FlatButton


class TabbedPanel(Card):
    """One of Explore's three panels of results.

    A subclass lays out `tab_row`, `corner_layout` and `body`, which collapsing hides.
    """

    enlarge_toggled = Signal(bool)
    #: Emitted when the user selects a tab, even the current one.
    activated = Signal()

    def __init__(
        self, viewer: Viewer, panel_name: PanelName, title: str, max_figure_lines: int = 0
    ) -> None:
        super().__init__()
        self.viewer = viewer
        self.panel_name = panel_name
        self.is_collapsed = False
        self.blocks_view = BlocksView(max_figure_lines)
        self.panel_actions = PanelActions(self, self.blocks_view, title)
        self.export_button = self.panel_actions.export_button
        self.more_button = self.panel_actions.more_button
        self.tab_bar = TabSelector(title, self.more_button.popup_menu)
        self.tab_bar.tab_selected.connect(self.select_tab)
        #: Checked and visible while the panel is enlarged.
        self.enlarge_button = FlatButton("Restore", f"Restore: {title}", "Show all panels (Esc)")
        self.enlarge_button.setCheckable(True)
        self.enlarge_button.hide()
        self.enlarge_button.toggled.connect(self.enlarge_button.setVisible)
        self.enlarge_button.toggled.connect(self.enlarge_toggled)
        enlarge_action = self.add_option("Enlarge this panel")
        enlarge_action.toggled.connect(self.enlarge_button.setChecked)
        self.enlarge_button.toggled.connect(enlarge_action.setChecked)
        self.tab_row = build_row(self.tab_bar, self.more_button, None, spacing=0)
        self.corner_layout = build_row(self.enlarge_button, self.export_button, spacing=4)
        self.blocks_view.tag_hovered.connect(
            lambda member_index: viewer.update_view(highlighted_member=member_index)
        )
        self.blocks_view.row_hovered.connect(self._show_row_tooltip)
        self.blocks_view.row_clicked.connect(self._select_row)
        self.blocks_view.row_double_clicked.connect(self._open_row)
        self.blocks_view.link_activated.connect(
            lambda link: viewer.select_tab(link.panel, link.tab_key, **link.view_changes)
        )
        self.scroll_area = build_scroll_area(self.blocks_view)
        self.body_layout = build_row(self.scroll_area)
        self.body = wrap_layout(self.body_layout)
        self._content: PanelContent | None = None
        self._theme = theme.get_current_theme()
        viewer.frame_ready.connect(self.show_frame)

    @property
    def is_enlarged(self) -> bool:
        return self.enlarge_button.isChecked()

    def add_option(self, text: str) -> QAction:
        """Add a checkable action to the More menu, and return it."""
        action = QAction(text, self, checkable=True)
        self.more_button.popup_menu.insertAction(self.panel_actions.report_action, action)
        return action

    def set_collapsed(self, is_collapsed: bool) -> None:
        if is_collapsed != self.is_collapsed:
            self.is_collapsed = is_collapsed
            self.body.setVisible(not is_collapsed)
            self.tab_bar.setProperty("collapsed", is_collapsed)
            self.tab_bar.setStyleSheet("/* restyle */")
            self.updateGeometry()

    def show_frame(self, frame: Frame) -> None:
        content = frame.panels[self.panel_name]
        if content is self._content and theme.get_current_theme() is self._theme:
            return
        self._content = content
        self._theme = theme.get_current_theme()
        self.tab_bar.show_tabs(content, frame.scene.view.tab_keys == self.viewer.view.tab_keys)
        self.blocks_view.show_blocks(content.blocks)
        self.setProperty("term", content.tab_titles[content.selected_tab_key])
        self.panel_actions.update_enabled(content.blocks)

    def select_tab(self, tab_key: str) -> None:
        assert self._content is not None
        if tab_key in self._content.memberless_tab_keys:
            self.viewer.select_tab(self.panel_name, tab_key, member_index=0)
        else:
            self.viewer.select_tab(self.panel_name, tab_key)
        self.activated.emit()

    def select_adjacent_tab(self, direction: int) -> None:
        """Move by `direction`, 1 or -1, through all listed tabs, including those under More."""
        if self._content:
            tab_keys = list(self._content.tab_titles)
            current_key = self.viewer.view.tab_keys.get(self.panel_name)
            if current_key not in tab_keys:
                current_key = self._content.selected_tab_key
            self.select_tab(tab_keys[(tab_keys.index(current_key) + direction) % len(tab_keys)])

    def _show_row_tooltip(self, row_index: int | None, position: QPoint) -> None:
        if row_index is None or self.viewer.frame is None:
            QToolTip.hideText()
        else:
            QToolTip.showText(
                position,
                format_table_tooltip(*build_row_details(self.viewer.frame.scene, row_index)),
                self,
            )

    def _has_current_rows(self) -> bool:
        """Return whether the displayed frame is of the run's data set, and not an earlier one."""
        frame = self.viewer.frame
        run = self.viewer.workspace.run
        return frame is not None and run is not None and frame.scene.dataset is run.dataset

    def _open_row(self, row_index: int) -> None:
        if self._has_current_rows():
            self.viewer.open_row(row_index)

    def _select_row(self, row_index: int | None) -> None:
        if not self._has_current_rows():
            return
        if row_index is not None:
            self.viewer.select_tab("diagnostics", "row", row_index=row_index, probe_inputs=None)
        elif self.viewer.view.row_index is not None:
            self.viewer.select_tab("diagnostics", "", row_index=None)
