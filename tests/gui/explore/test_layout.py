"""Tests of Explore's layout in the smallest supported window."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox

from moe_studio.common.tasks import run_to_completion
from moe_studio.figures.frame import compose_frame
from moe_studio.gui.export.dialog import ExportDialog
from moe_studio.gui.render.plots.zoom import clamp_view_limits
from tests.gui.audit import find_layout_defects
from tests.gui.user import list_tab_titles


@pytest.fixture
def user(user):
    user.window.resize(1280, 720)
    user.wait_until_idle()
    return user


def to_pixels(pixmap):
    image = pixmap.toImage().convertToFormat(QImage.Format.Format_RGB32)
    return np.array(image.constBits(), int).reshape(image.height(), image.width(), 4)


def is_scrollable(panel):
    for _ in range(4):  # Each pass updates one level of nested layouts.
        QApplication.processEvents()
    return panel.scroll_area.verticalScrollBar().maximum() > 0


def test_first_screen_has_few_tabs_and_one_open_control(user):
    page = user.explore_page
    panels = page.map_panel, page.curves_panel, page.diagnostics_panel
    assert [list_tab_titles(panel.tab_bar) for panel in panels] == [
        ["Partition", "Decisions", "Diagram", "Inside"],
        ["Loss", "Error and bound", "Working"],
        ["Bound", "Scores"],
    ]
    assert user.find_setting_editor("combine").findData("vote") >= 0
    assert not page.settings_panel.advanced_checkbox.isChecked()
    user.select_tab(page.map_panel, "Inside")
    assert page.map_panel.blocks_view.blocks[0].title == "Inside Expert 1"
    texts = [button.text() for button in user.window.findChildren(QAbstractButton)]
    for combo in user.window.findChildren(QComboBox):
        texts += map(combo.itemText, range(combo.count()))
    assert texts.count("Open…") == 1


def test_tab_from_more_menu_stays_in_tab_bar_while_selected(user):
    panel = user.explore_page.curves_panel
    user.select_from_more_menu(panel, "Confusion")
    assert user.frame.scene.view.tab_keys == {"curves": "confusion"}
    assert list_tab_titles(panel.tab_bar)[panel.tab_bar.currentIndex()] == "Confusion"
    user.select_tab(panel, "Loss")
    assert "Confusion" not in list_tab_titles(panel.tab_bar)


@pytest.mark.slow
def test_figure_is_saved_in_three_clicks(user, tmp_path):
    user.click(user.explore_page.map_panel.export_button)
    user.click(user.find_visible_child(ExportDialog).save_button)
    user.enter_file_path(tmp_path / "map.png")
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")


def test_selected_panel_gets_the_height(user):
    map_panel = user.explore_page.map_panel
    curves_panel = user.explore_page.curves_panel
    initial_sizes = user.explore_page.middle_splitter.sizes()
    user.select_tab(curves_panel, "Loss")
    assert curves_panel.height() > 1.3 * map_panel.height()
    user.select_tab(map_panel, "Diagram")
    assert not is_scrollable(map_panel)
    user.select_tab(curves_panel, "Working")
    assert curves_panel.body.height() > 20 * curves_panel.fontMetrics().height()
    user.select_tab(map_panel, "Partition")
    assert map_panel.body.isVisible()
    assert curves_panel.body.isVisible()
    assert user.explore_page.middle_splitter.sizes() == initial_sizes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset_key", "kind"), [("ctg", "fuzzy"), ("sonar", "fuzzy"), ("speech", "hierarchical")]
)
def test_diagram_probe_and_row_tables_fit(user, dataset_key, kind):
    page = user.explore_page
    user.select_option(page.settings_panel.dataset_combo, dataset_key)
    user.select_option(page.settings_panel.machine_combo, kind)
    user.select_tab(page.diagnostics_panel, "Scores")
    user.click(user.map_plot.viewport(), user.find_rightmost_point()[1])
    user.select_tab(page.map_panel, "Diagram")
    edit = page.map_panel.probe_bar.value_edits[0]
    user.type_text(edit, "-123456.789")
    assert not is_scrollable(page.map_panel)
    assert edit.width() > edit.fontMetrics().horizontalAdvance(edit.text()) + 8
    user.type_text(page.map_panel.probe_bar.row_edit, 5)
    assert user.frame.panels["diagnostics"].selected_tab_key == "row"
    assert find_layout_defects(user.window) == []
    assert user.window.scroll_area.horizontalScrollBar().maximum() == 0
    assert user.window.scroll_area.verticalScrollBar().maximum() == 0


def test_probe_selects_category_by_name(user, tmp_path):
    colours = "red", "green", "blue"
    lines = [
        f"{colours[i % 3]},{i * 0.37:.2f},{'ny'[i % 5 < 2]},{'ab'[i % 3 == 0]}" for i in range(60)
    ]
    path = tmp_path / "colours.csv"
    path.write_text("\n".join(["colour,size,ripe,class", *lines]))
    user.drop_file(path)
    user.open_page("Explore")
    user.select_tab(user.explore_page.map_panel, "Diagram")
    probe_bar = user.explore_page.map_panel.probe_bar
    combo = probe_bar.category_combos[0]
    assert not probe_bar.value_edits[0].isVisible()
    for column_index, column_name, names in ((0, "colour", colours), (2, "ripe", "ny")):
        user.select_option(probe_bar.input_combos[0], column_index)
        for name in names:
            user.select_option(combo, combo.itemData(combo.findText(name)))
            scene = user.frame.scene
            inputs = zip(scene.fold.preprocessor.input_names, scene.view.probe_inputs, strict=True)
            for input_name, value in inputs:
                if input_name.startswith(column_name):
                    assert value == (input_name == f"{column_name} = {name}")
            assert combo.currentText() == name


@pytest.mark.parametrize("panel_name", ["map_panel", "curves_panel"])
def test_zoom_stops_at_data_and_shows_reset_button(user, panel_name):
    plot = getattr(user.explore_page, panel_name).blocks_view.plots[0]
    default_limits = plot.view_box.viewRange()
    plot.setFocus()
    assert not plot.reset_zoom_button.isVisible()
    for key in ("+", "Down", "Down", "Down"):
        user.press_keys(key)
    assert plot.view_box.viewRange()[1][0] == pytest.approx(default_limits[1][0])
    user.click(plot.reset_zoom_button)
    np.testing.assert_allclose(plot.view_box.viewRange(), default_limits)
    assert not plot.reset_zoom_button.isVisible()
    plot.setFocus()
    user.press_keys("-")
    np.testing.assert_allclose(plot.view_box.viewRange()[0], default_limits[0])


def test_clamped_limits_lie_within_data_and_keep_their_size():
    rng = np.random.default_rng(0)
    for view_limits, data_limits in np.sort(rng.normal(size=(200, 2, 2, 2))):
        limits = np.array(clamp_view_limits(view_limits, data_limits))
        assert (limits[:, 0] >= data_limits[:, 0] - 1e-12).all()
        assert (limits[:, 1] <= data_limits[:, 1] + 1e-12).all()
        expected_sizes = np.minimum(np.diff(view_limits), np.diff(data_limits))
        np.testing.assert_allclose(np.diff(limits), expected_sizes)


@pytest.mark.slow
@pytest.mark.parametrize("shows_mistakes", [False, True])
def test_step_change_paints_the_same_pixels_as_a_full_repaint(user, shows_mistakes):
    viewer = user.window.viewer
    viewer.update_view(layer_overrides={"mistakes": shows_mistakes})
    for step in (40, 20, 2):
        user.wait_until_idle()
        viewer.update_view(step=step)
    user.wait_until_idle()
    screen_pixels = to_pixels(user.window.screen().grabWindow(user.window.winId()))
    viewer.frame_ready.emit(run_to_completion(compose_frame(user.workspace.run, viewer.view)))
    user.trigger_menu_action("Dark theme")  # A change of theme discards every cached image.
    user.trigger_menu_action("Light theme")
    expected_pixels = to_pixels(user.window.grab())
    left = user.explore_page.map_panel.mapTo(user.window, QPoint()).x()
    assert np.abs(screen_pixels - expected_pixels)[:, left:].max() <= 4
