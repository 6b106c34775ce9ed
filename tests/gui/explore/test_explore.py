"""Tests of the Explore page."""

import json
import shlex

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtGui import QHelpEvent
from PySide6.QtWidgets import QApplication, QToolTip

from moe_studio.cli import main
from moe_studio.experiment.summary import summarise_run
from moe_studio.figures.spec.description import Boxes, Line
from moe_studio.gui.render.equation import EquationView
from tests.gui.user import LEFT_BUTTON


@pytest.fixture
def csv_file(tmp_path):
    rng = np.random.default_rng(0)
    lines = [
        f"{rng.normal(index % 2):.3f},{rng.normal():.3f},<i>{index % 2}</i>" for index in range(60)
    ]
    path = tmp_path / "mine.csv"
    path.write_text("\n".join(["<b>x</b>,50% & up,kind", *lines]))
    return path


def test_startup_shows_trained_run_credit_and_typeset_equation(user):
    user.select_from_more_menu(user.explore_page.diagnostics_panel, "Show the equation")
    assert user.workspace.run.is_complete
    assert "Peterson and Barney" in user.explore_page.settings_panel.description_label.text()
    assert user.explore_page.diagnostics_panel.error_label.text().endswith("%")
    assert user.explore_page.diagnostics_panel.findChild(EquationView).pixmap().width() > 100
    assert all(overlay.isHidden() for overlay in user.explore_page.stale_overlays)


def test_gui_results_match_cli_results(user, capsys):
    user.select_option(user.explore_page.settings_panel.dataset_combo, "cleveland")
    user.type_text("experts", 2)
    user.select_option("protocol", "kfold")
    user.type_text("folds", 3)
    user.type_text("seed", 11)
    user.select_option(user.explore_page.diagnostics_panel.scope_combo, True)
    main(shlex.split("run cleveland --experts 2 --protocol kfold --folds 3 --seed 11 --json"))
    cli_summary = json.loads(capsys.readouterr().out)
    assert summarise_run(user.workspace.run) == cli_summary
    assert (
        user.explore_page.diagnostics_panel.error_label.text()
        == f"{100 * cli_summary['error']:.1f}\u00a0%"
    )
    margin = 100 * (cli_summary["bound"]["corrected"] - cli_summary["error"])
    verdict = user.explore_page.diagnostics_panel.blocks_view.views[1].text()
    assert f"the corrected one holds, {margin:.1f} points above the error" in verdict


def test_results_are_marked_stale_until_manual_training(user):
    previous_run = user.workspace.run
    user.click(user.window.training_controls.retrain_checkbox)
    user.type_text("experts", 4)
    assert user.workspace.run is previous_run
    assert all(overlay.isVisible() for overlay in user.explore_page.stale_overlays)
    user.click(user.window.training_controls.train_button)
    assert len(user.explore_page.map_panel.thumbnail_grid.buttons) == 5
    assert all(overlay.isHidden() for overlay in user.explore_page.stale_overlays)


def test_long_run_requires_manual_start_updates_curves_and_stops(user, qtbot):
    user.type_text("epochs", 100000)
    assert "Press Train" in user.window.training_controls.status_label.text()
    user.click(user.window.training_controls.train_button, wait=False)
    qtbot.waitUntil(lambda: "left" in user.workspace.status and not user.window.viewer.is_stale)
    initial_step_count = user.frame.scene.step_count
    qtbot.waitUntil(lambda: user.frame.scene.step_count > initial_step_count)
    user.click(user.window.training_controls.stop_button)
    assert "Stopped" in user.window.training_controls.status_label.text()
    assert (
        initial_step_count
        < len(user.explore_page.curves_panel.blocks_view.plots[0].figure.layers[0].x)
        < 201
    )


def test_auto_setting_shows_value_and_can_be_overridden(user):
    user.select_option(user.explore_page.settings_panel.dataset_combo, "sonar")
    spinbox = user.find_setting_editor("fuzziness")
    assert 1.2 < spinbox.value() < 1.35
    user.click(
        next(widget for widget in spinbox.parent().children() if widget.property("text") == "Auto")
    )
    user.type_text("fuzziness", 2)
    assert (
        "coincide" in user.explore_page.settings_panel.notes_view.labels_by_level["warning"].text()
    )


def test_timeline_updates_map_curves_and_bound(user, qtbot):
    timeline = user.explore_page.curves_panel.timeline
    blocks_view = user.explore_page.diagnostics_panel.blocks_view
    user.select_tab(user.explore_page.map_panel, "Decisions")
    final_terms_table = blocks_view.blocks[2]
    final_image = user.map_plot.grab().toImage()
    qtbot.keyClick(timeline.slider, Qt.Key.Key_Home)
    user.wait_until_idle()
    assert timeline.step_label.text().startswith("c-means 0 /")
    assert user.map_plot.figure.title == "Fuzzy partition"
    for _ in range(user.frame.scene.model.setup_step_count + 1):
        user.click(timeline.forward_button)
    assert timeline.step_label.text() == "Epoch 1 / 100"
    assert user.explore_page.curves_panel.blocks_view.plots[0].figure.layers[-1].x[0] == 1
    assert blocks_view.blocks[2] != final_terms_table
    assert user.map_plot.figure.title == "Decisions"
    assert user.map_plot.grab().toImage() != final_image
    user.click(timeline.play_button, wait=False)
    qtbot.waitUntil(lambda: user.frame.scene.step > 3)
    user.click(timeline.play_button)
    assert not timeline.is_playing
    user.click(timeline.slider, QPoint(timeline.slider.width() - 2, 8))
    assert blocks_view.blocks[2] == final_terms_table
    user.select_option(timeline.fold_combo, 1)
    assert user.frame.scene.fold is user.workspace.run.folds[1]


def test_changing_divisor_does_not_retrain(user):
    run = user.workspace.run
    user.type_text(user.explore_page.diagnostics_panel.divisor_spinbox, 1)
    total_cells = user.explore_page.diagnostics_panel.blocks_view.blocks[2].rows[-1].cells
    assert total_cells[-3] == total_cells[-2]
    assert user.workspace.run is run


def test_hovering_term_highlights_its_region_and_curve(user):
    bar_plot = user.explore_page.diagnostics_panel.blocks_view.plots[0]
    box = next(layer for layer in bar_plot.figure.layers if isinstance(layer, Boxes)).boxes[3]
    initial_alpha_sum = user.map_plot.figure.layers[0].pixels[..., 3].sum()
    user.hover(
        bar_plot.viewport(),
        user.to_pixel_position(bar_plot, np.mean(box.x_range), np.mean(box.y_range)),
    )
    lines = [
        layer
        for layer in user.explore_page.curves_panel.blocks_view.plots[0].figure.layers
        if isinstance(layer, Line)
    ]
    assert [line.stroke.alpha == 1 for line in lines[:8:2]] == [False, True, False, False]
    assert user.map_plot.figure.layers[0].pixels[..., 3].sum() < 0.6 * initial_alpha_sum
    grid = user.explore_page.diagnostics_panel.blocks_view.views[2].grid
    user.hover(grid.viewport(), grid.visualRect(grid.model().index(2, 0)).center())
    assert user.frame.scene.view.highlighted_member == 2
    user.hover(user.explore_page.settings_panel, QPoint(3, 3))
    assert user.frame.scene.view.highlighted_member is None


def test_clicking_point_shows_row_details(user):
    row, pixel = user.find_rightmost_point()
    user.hover(user.map_plot.viewport(), pixel)
    assert f"Row {row + 1}" in QToolTip.text()
    tooltip_event = QHelpEvent(
        QEvent.Type.ToolTip, pixel, user.map_plot.viewport().mapToGlobal(pixel)
    )
    QApplication.sendEvent(user.map_plot.viewport(), tooltip_event)
    user.qtbot.wait(400)  # Qt hides a tooltip 300 ms after the request to hide it.
    assert QToolTip.isVisible()
    user.click(user.map_plot.viewport(), pixel)
    explanation, *_, table = user.explore_page.diagnostics_panel.blocks_view.blocks
    assert user.workspace.dataset.classes[user.workspace.dataset.y[row]] in explanation.text
    assert "The gate picks Expert" in explanation.text
    assert list(table.header) == ["", "Membership", "Gate", "Prediction"]


def test_zoom_pan_and_reset_change_map_limits(user, qtbot):
    full_limits = np.array(user.map_plot.view_box.viewRange())
    user.trigger_menu_action("Zoom in")
    zoomed_limits = np.array(user.map_plot.figure.layers[0].view_limits)
    np.testing.assert_allclose(np.diff(zoomed_limits), np.diff(full_limits) / 1.5)
    viewport = user.map_plot.viewport()
    qtbot.mousePress(viewport, LEFT_BUTTON, pos=QPoint(200, 100))
    for x in (220, 240, 260):
        qtbot.wait(20)
        qtbot.mouseMove(viewport, QPoint(x, 100))
    qtbot.mouseRelease(viewport, LEFT_BUTTON, pos=QPoint(260, 100))
    user.wait_until_idle()
    assert user.map_plot.figure.layers[0].view_limits[0][0] < zoomed_limits[0, 0]
    user.click(user.map_plot.reset_zoom_button)
    np.testing.assert_allclose(user.map_plot.view_box.viewRange(), full_limits)


def test_long_legend_shows_all_entries(user):
    user.select_option(user.explore_page.settings_panel.dataset_combo, "ctg")
    user.select_tab(user.explore_page.map_panel, "Decisions")
    legend = user.explore_page.map_panel.blocks_view.views[0].legend
    entry_rects = [rect.toRect() for _, rect in legend.iter_entry_rects()]
    assert len(entry_rects) == 11
    assert all(legend.visibleRegion().boundingRect().contains(rect) for rect in entry_rects)


def test_plane_controls_and_thumbnails_change_map(user):
    panel = user.explore_page.map_panel
    user.select_from_more_menu(panel, "Choose the axes")
    assert panel.x_axis_combo.isVisible()
    user.select_option(panel.x_axis_combo, "F2")
    assert (user.map_plot.figure.x_axis.label, user.map_plot.figure.y_axis.label) == (
        "F2 (Hz)",
        "F1 (Hz)",
    )
    user.select_option(panel.plane_combo, "lda")
    assert user.map_plot.figure.x_axis.label == "LD 1"
    user.click(panel.thumbnail_grid.buttons[1])
    assert user.map_plot.figure.title == "Expert 2"
    user.click(panel.thumbnail_grid.buttons[3])
    assert user.map_plot.figure.title == "The gate's choice"
    user.select_from_more_menu(panel, "Enlarge this panel")
    assert not user.explore_page.diagnostics_panel.isVisible()


def test_dropped_file_is_trained_and_its_markup_is_escaped(user, csv_file):
    user.drop_file(csv_file)
    assert user.frame.scene.dataset.name == "mine.csv"
    assert user.map_plot.plotItem.getAxis("bottom").label.toPlainText().strip() == "<b>x</b>"
    user.hover(user.map_plot.viewport(), user.find_rightmost_point()[1])
    assert "&lt;i&gt;" in QToolTip.text()


def test_open_action_loads_file(user, csv_file):
    user.trigger_menu_action("Open…")
    user.enter_file_path(csv_file)
    user.confirm_target()
    assert user.explore_page.settings_panel.dataset_combo.currentText() == "mine.csv"


@pytest.mark.parametrize(
    ("content", "message"), [("a,kind\n1,x\n5,x\n3,x\n9,x\n", "one class"), (None, "Cannot open")]
)
def test_invalid_file_shows_error_and_preserves_run(user, tmp_path, content, message):
    run = user.workspace.run
    path = tmp_path / "bad.csv"
    if content:
        path.write_text(content)
    user.drop_file(path)
    assert user.window.error_banner.isVisible()
    assert message in user.window.error_banner.message_label.text()
    assert user.workspace.run is run
    assert not user.window.viewer.is_stale


def test_dark_theme_applies_to_plots(user):
    assert user.map_plot.grab().toImage().pixelColor(2, 2).lightness() > 240
    user.trigger_menu_action("Dark theme")
    assert user.map_plot.grab().toImage().pixelColor(2, 2).lightness() < 60
