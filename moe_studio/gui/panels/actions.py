"""The Export button and the More menu in the header of a panel of results."""

from collections.abc import Sequence

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from moe_studio.figures.spec.description import Block
from moe_studio.gui.render.blocks import EXPORTABLE_BLOCK_TYPES, BlocksView
from moe_studio.gui.widgets.buttons import FlatButton, HelpAction, MenuButton


class PanelActions(QObject):
    """Exports, reports and explains the content of `blocks_view`. `panel` lays the buttons out."""

    def __init__(self, panel: QWidget, blocks_view: BlocksView, panel_title: str) -> None:
        super().__init__(panel)
        self.export_button = FlatButton(
            "Export", f"Export: {panel_title}", "Copy or save this figure or table"
        )
        self.export_button.clicked.connect(lambda: blocks_view.export_requested.emit(None, False))
        self.report_action = QAction("Add to report", panel)
        self.report_action.triggered.connect(lambda: blocks_view.report_requested.emit(None))
        self.help_action = HelpAction(panel)
        self.more_button = MenuButton("More", f"More: {panel_title}", "Further views and actions")
        self.more_button.popup_menu.addActions([self.report_action, self.help_action])

    def update_enabled(self, blocks: Sequence[Block]) -> None:
        is_exportable = any(isinstance(block, EXPORTABLE_BLOCK_TYPES) for block in blocks)
        self.export_button.setEnabled(is_exportable)
        self.report_action.setEnabled(is_exportable)
