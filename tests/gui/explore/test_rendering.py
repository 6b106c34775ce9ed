"""Tests of icon buttons and wrapped tables, outside the main window."""

import pytest
from PySide6.QtWidgets import QApplication

from moe_studio.figures.spec.description import Marker, Table, TableRow
from moe_studio.gui.render.tables.table import TableGrid
from moe_studio.gui.widgets import theme
from moe_studio.gui.widgets.icons import PHOSPHOR_ICON_NAMES, IconButton
from tests.gui.audit import find_table_defect


@pytest.mark.usefixtures("new_window")
@pytest.mark.parametrize(
    "color_theme", [theme.LIGHT_THEME, theme.DARK_THEME], ids=["light", "dark"]
)
def test_each_icon_is_distinct_and_contrasts_with_the_theme(qtbot, color_theme):
    theme.apply_theme(color_theme)
    renderings = set()
    for icon_name in PHOSPHOR_ICON_NAMES:
        button = IconButton(icon_name, icon_name)
        qtbot.addWidget(button)
        image = button.grab().toImage()
        lightness = [
            image.pixelColor(x, y).lightness()
            for x in range(image.width())
            for y in range(image.height())
        ]
        assert max(lightness) - min(lightness) > 100, icon_name
        renderings.add(tuple(lightness))
    assert len(renderings) == len(PHOSPHOR_ICON_NAMES)


@pytest.mark.usefixtures("new_window")
def test_table_wraps_long_names_without_clipping_at_any_width(qtbot):
    theme.apply_theme(theme.LIGHT_THEME)
    names = "AD_accelerative_decelerative", "Committee of five experts", "W" * 40, "short"
    rows = [
        TableRow(
            (name, "12.5", "better than one network"), is_bold=index == 1, marker=Marker("accent")
        )
        for index, name in enumerate(names)
    ]
    grid = TableGrid()
    qtbot.addWidget(grid)
    grid.show_table(
        Table("Errors", ("Class", "Holdout error %", "Verdict"), rows, text_columns=(0, 2))
    )
    grid.show()
    row_heights = []
    for width in range(200, 1100, 37):
        grid.setFixedWidth(width)
        QApplication.processEvents()
        assert find_table_defect(grid) == "", width
        row_heights.append(grid.rowHeight(2))
    assert row_heights[0] > 2 * row_heights[-1]
