"""Tests of mouse and keyboard interaction with the probe, centres, readouts and paint tools."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF
from PySide6.QtWidgets import QApplication, QMenu, QToolTip

from moe_studio.common.tasks import run_to_completion
from moe_studio.figures.spec.description import DiagramNode, Inset, TextElement
from moe_studio.gui.export.dialog import ExportDialog
from moe_studio.gui.panels.machine_combo import MachineComboBox
from moe_studio.project.file import open_project, save_project
from tests.gui.user import LEFT_BUTTON


def get_diagram_canvas(user):
    return user.explore_page.map_panel.blocks_view.views[0].canvas


def get_element_position(canvas, element, x_fraction=0.5, y_fraction=0.5):
    """Return the pixel at the given fractions of the width and height of `element`."""
    x = np.interp(x_fraction, (0, 1), element.x_range)
    y = np.interp(y_fraction, (0, 1), element.y_range)
    return canvas.transform.map(QPointF(x, y)).toPoint()


def find_node(canvas, tooltip):
    return next(
        element
        for element in canvas.diagram.elements
        if isinstance(element, DiagramNode) and element.tooltip == tooltip
    )


def get_prediction_text(canvas):
    return next(
        element.text
        for element in canvas.diagram.elements
        if isinstance(element, TextElement) and element.text.startswith("y(")
    )


def drag_mouse(user, widget, start, end, release=True):
    user.qtbot.mousePress(widget, LEFT_BUTTON, pos=start)
    for fraction in (0.5, 1):
        user.qtbot.mouseMove(widget, start + (end - start) * fraction)
        user.wait_until_idle()
    if release:
        user.qtbot.mouseRelease(widget, LEFT_BUTTON, pos=end)
        user.wait_until_idle()


@pytest.mark.slow
def test_probe_follows_drag_typed_values_and_row_number(user):
    user.select_tab(user.explore_page.map_panel, "Diagram")
    user.select_tab(user.explore_page.curves_panel, "Working")
    canvas = get_diagram_canvas(user)
    probe_bar = user.explore_page.map_panel.probe_bar
    inset = [element for element in canvas.diagram.elements if isinstance(element, Inset)][2]
    drag_mouse(
        user,
        canvas,
        get_element_position(canvas, inset),
        get_element_position(canvas, inset, 0.75, 0.8),
    )
    expected = [
        np.interp(fraction, (0, 1), limits)
        for fraction, limits in zip((0.75, 0.2), inset.view_limits, strict=True)
    ]
    assert [float(edit.text()) for edit in probe_bar.value_edits] == pytest.approx(
        expected, rel=0.04
    )
    assert get_prediction_text(canvas) == "y(hod)"
    user.type_text(probe_bar.value_edits[0], 280)
    user.type_text(probe_bar.value_edits[1], "2800,5")
    assert get_prediction_text(canvas) == "y(heed)"
    derivation_view = user.explore_page.curves_panel.blocks_view.views[0]
    assert derivation_view.derivation.title == "The prediction at the probe (F1 = 280, F2 = 2800.5)"
    user.qtbot.waitUntil(
        lambda: len(derivation_view.step_images) == len(derivation_view.derivation.steps),
        timeout=30_000,
    )
    user.type_text(probe_bar.row_edit, 10)
    dataset = user.workspace.dataset
    row_values = dataset.x[dataset.row_numbers == 10][0].tolist()
    assert [float(edit.text()) for edit in probe_bar.value_edits] == row_values
    user.type_text(probe_bar.value_edits[0], "high")
    assert "needs a number" in user.workspace.error_message
    user.select_tab(user.explore_page.map_panel, "Decisions")
    (probe_handle,) = user.map_plot.figure.drag_handles
    drag_mouse(
        user,
        user.map_plot.viewport(),
        user.to_pixel_position(user.map_plot, probe_handle.x, probe_handle.y),
        user.to_pixel_position(user.map_plot, 900, 1500),
    )
    assert user.window.viewer.view.probe_inputs == pytest.approx((900, 1500), rel=0.02)


def test_node_opens_member_and_muting_leaves_run_unchanged(user, tmp_path):
    user.select_tab(user.explore_page.map_panel, "Diagram")
    canvas = get_diagram_canvas(user)
    run = user.workspace.run
    initial_error_text = user.explore_page.diagnostics_panel.error_label.text()
    user.click(canvas, get_element_position(canvas, find_node(canvas, "Mute Expert 3")))
    assert float(user.explore_page.diagnostics_panel.error_label.text()[:-2]) > 40
    assert "Without Expert 3" in user.explore_page.diagnostics_panel.detail_label.text()
    assert (user.workspace.run, user.window.document.has_unsaved_changes) == (run, False)
    project_path = run_to_completion(save_project(user.workspace.state, tmp_path / "a.moe"))
    assert run_to_completion(open_project(project_path)).view.muted_members == ()
    user.click(canvas, get_element_position(canvas, find_node(canvas, "Open Expert 3"), 0.2, 0.1))
    assert get_diagram_canvas(user).diagram.title == "Inside Expert 3"
    user.click(user.explore_page.map_panel.probe_bar.mute_checkbox)
    assert user.explore_page.diagnostics_panel.error_label.text() == initial_error_text


def test_keyboard_moves_probe_and_opens_diagram_node(user):
    user.select_tab(user.explore_page.map_panel, "Diagram")
    canvas = get_diagram_canvas(user)
    probe_bar = user.explore_page.map_panel.probe_bar
    initial_values = [float(edit.text()) for edit in probe_bar.value_edits]
    canvas.setFocus()
    user.press_keys("Right")
    assert float(probe_bar.value_edits[0].text()) > initial_values[0]
    assert float(probe_bar.value_edits[1].text()) == initial_values[1]
    for key in ("Space", "Space", "Return"):
        user.press_keys(key)
    assert get_diagram_canvas(user).diagram.title == "Inside Expert 2"


@pytest.mark.slow
def test_dragging_centre_updates_regions_and_retrains_on_release(user):
    plot = user.map_plot
    points_bar = user.explore_page.map_panel.points_bar
    initial_run = user.workspace.run
    handle = plot.figure.drag_handles[0]
    initial_row_count = user.frame.panels["diagnostics"].blocks[2].rows[0].cells[1]
    end = user.to_pixel_position(plot, 700, 3000)
    drag_mouse(
        user, plot.viewport(), user.to_pixel_position(plot, handle.x, handle.y), end, release=False
    )
    assert user.workspace.run is initial_run
    assert (
        int(user.frame.panels["diagnostics"].blocks[2].rows[0].cells[1])
        < int(initial_row_count) / 2
    )
    user.qtbot.mouseRelease(plot.viewport(), LEFT_BUTTON, pos=end)
    user.wait_until_idle()
    retrained_run = user.workspace.run
    assert retrained_run.experiment.machine.centres[0] == pytest.approx((700, 3000), rel=0.02)
    assert not user.frame.scene.is_before_training
    assert any(
        "optimistic" in note.text for note in user.explore_page.settings_panel.notes_view.notes
    )
    plot.setFocus()
    for key in ("Return", "Return", "Return", "Left", "Delete"):
        user.press_keys(key)
    assert len(user.workspace.run.folds[0].model.experts) == 2
    manual_runs = [entry.run for entry in user.workspace.history if entry.run is not initial_run]
    best_run = min(manual_runs, key=lambda run: run.error)
    assert len(manual_runs) == 3
    assert (
        f"best so far {100 * best_run.error:.1f}\u00a0% · c-means {100 * initial_run.error:.1f}"
        in points_bar.score_label.text()
    )
    plot.parentWidget().customContextMenuRequested.emit(user.to_pixel_position(plot, 900, 1300))
    menu = next(menu for menu in user.window.findChildren(QMenu) if menu.isVisible())
    user.click(menu, menu.actionGeometry(menu.actions()[-1]).center())
    assert user.workspace.experiment.machine.centres[2] == pytest.approx((900, 1300), rel=0.02)
    for _ in range(4):
        user.trigger_menu_action("Undo")
    assert (user.workspace.run, points_bar.isVisible()) == (initial_run, False)


def test_undo_does_not_restore_centres_of_other_dataset(user):
    user.workspace.update_settings(centres="390,2450; 800,1300", epochs=5)
    user.workspace.update_settings(epochs=4)
    user.select_option(user.explore_page.settings_panel.dataset_combo, "moons")
    user.trigger_menu_action("Undo")
    assert user.workspace.experiment.training.epochs == 5
    assert (user.workspace.experiment.machine.centres, user.workspace.error_message) == (None, "")


def test_curve_supports_readout_zoom_and_copying_values(user):
    user.select_tab(user.explore_page.curves_panel, "Error")
    plot = user.explore_page.curves_panel.blocks_view.plots[0]
    history = user.frame.scene.measurement_history
    user.hover(plot.viewport(), user.to_pixel_position(plot, 40, 30))
    assert plot.readout.cursor_x == 40
    plot.setFocus()
    user.press_keys("Right")
    assert f">{100 * history[41].error:.2f}".rstrip("0") in QToolTip.text()
    full_width = plot.view_box.viewRect().width()
    user.press_keys("+")
    user.trigger_menu_action("Step back")
    assert plot.view_box.viewRect().width() < 0.7 * full_width
    assert user.window.viewer.view.view_limits is None
    user.press_keys("0")
    assert plot.view_box.viewRect().width() == pytest.approx(full_width)
    user.click(user.explore_page.curves_panel.export_button)
    dialog = user.window.findChild(ExportDialog)
    user.select_option(dialog.item_combo, 1)
    user.click(dialog.copy_button)
    header, *lines = (line.split("\t") for line in QApplication.clipboard().text().splitlines())
    assert header == ["Epoch", "training error", "holdout error"]
    assert np.array(lines, float)[:, 2] == pytest.approx(
        [100 * measurement.error for measurement in history], abs=1e-4
    )
    dialog.reject()


@pytest.mark.slow
def test_painted_adaboost_example_matches_textbook_values(user):
    user.open_page("Paint")
    page = user.window.paint_page
    user.select_option(page.canvas_kind_combo, "line")
    for x in range(10):
        user.click(
            page.brush_plot.viewport(), user.to_pixel_position(page.brush_plot, x + 0.2, 0.7)
        )
    user.click(page.tool_panel.relabel_radio)
    page.tool_panel.class_list.setCurrentRow(1)
    for x in (3, 4, 5, 9):
        user.click(page.brush_plot.viewport(), user.to_pixel_position(page.brush_plot, x, 0.5))
    user.select_option(page.findChild(MachineComboBox), "adaboost")
    user.select_option("protocol", "all")
    user.type_text("members", 3)
    assert (page.heading_label.text(), page.error_label.text()) == ("Training error", "0.0\u00a0%")
    user.trigger_menu_action("Step back")
    assert page.error_label.text() == "30.0\u00a0%"
    assert page.canvas_view.caption_label.text().endswith("round 2.")
    user.trigger_menu_action("Step forward")
    user.open_page("Explore")
    user.select_tab(user.explore_page.curves_panel, "Working")
    rows = user.explore_page.curves_panel.blocks_view.views[0].grid.table_model.table.rows
    assert [(row.cells[1][7:10], row.cells[2], row.cells[4]) for row in rows] == [
        ("2.5", "0.300", "0.424"),
        ("8.5", "0.214", "0.650"),
        ("5.5", "0.182", "0.752"),
    ]


def test_painted_curve_supports_moving_point_and_shows_selected_fold_error(user, tmp_path):
    user.open_page("Paint")
    page = user.window.paint_page
    user.select_option(page.canvas_kind_combo, "curve")
    user.paint_stroke((100, 400), (300, 200), (600, 450))
    initial_points = user.window.paint_controller.painting.points
    assert user.workspace.dataset.y.tolist() == initial_points[:, 1].tolist()
    user.click(page.tool_panel.move_radio)
    start = user.to_pixel_position(page.brush_plot, *initial_points[initial_points[:, 0].argmax()])
    drag_mouse(user, page.brush_plot.viewport(), start, start + QPoint(60, -200))
    displacements = user.window.paint_controller.painting.points - initial_points
    assert np.count_nonzero(displacements.any(axis=1)) == 1
    assert displacements[:, 1].max() > 0.5
    user.select_option(page.timeline.fold_combo, 1)
    error = user.workspace.run.folds[1].measure().error
    assert page.error_label.text() == f"RMSE {error:#.3g}"
    assert "fold 2" in page.canvas_view.caption_label.text()
    project_path = run_to_completion(save_project(user.workspace.state, tmp_path / "a.moe"))
    saved_state = run_to_completion(open_project(project_path))
    assert saved_state.painting.is_source_of(saved_state.run.dataset)
