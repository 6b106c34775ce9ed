"""Clicks select the tree that is drawn, and the weight whose gradient step is derived."""

import numpy as np
import pytest
from PySide6.QtCore import QPointF

from moe_studio.figures.spec.description import Derivation, DiagramNode
from moe_studio.gui.render.tables.table import TableView


@pytest.mark.slow
def test_arrow_selects_adjacent_tree(user):
    user.select_option(user.explore_page.settings_panel.machine_combo, "adaboost")
    map_panel = user.explore_page.map_panel
    user.select_tab(map_panel, "Tree")
    canvas = map_panel.blocks_view.views[0].canvas
    member_count = len(user.frame.scene.committee.members)
    assert canvas.diagram.title == f"The decision tree of Member {member_count}"
    arrow = next(
        node for node in canvas.diagram.elements if isinstance(node, DiagramNode) and node.link
    )
    centre = QPointF(np.mean(arrow.x_range), np.mean(arrow.y_range))
    user.click(canvas, canvas.transform.map(centre).toPoint())
    assert canvas.diagram.title == f"The decision tree of Member {member_count - 1}"


@pytest.mark.slow
def test_clicking_weight_derives_its_update(user):
    user.select_option(user.explore_page.settings_panel.machine_combo, "mixture")
    user.select_option("objective", "squared")
    user.select_option("optimiser", "gd")
    curves_panel = user.explore_page.curves_panel
    user.select_tab(curves_panel, "Gate update")
    grid = next(view for view in curves_panel.blocks_view.views if isinstance(view, TableView)).grid
    user.click(grid.viewport(), grid.visualRect(grid.model().index(5, 0)).center())
    titles = [
        block.title for block in curves_panel.blocks_view.blocks if isinstance(block, Derivation)
    ]
    assert "The gate's weight a: bias → Expert 2" in titles
