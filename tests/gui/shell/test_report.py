"""Figure export, the user's report and presentation mode, driven by mouse and keyboard."""

import html
import re
from itertools import groupby

import numpy as np
import pytest
from PySide6.QtCore import Qt

from moe_studio.cli import main
from moe_studio.common.tasks import run_to_completion
from moe_studio.export.reports.user_report import rebuild_report_item
from moe_studio.figures.spec.description import Points
from moe_studio.gui.export.dialog import ExportDialog
from moe_studio.gui.widgets import theme
from moe_studio.lessons.lesson import load_builtin_lessons
from moe_studio.project.file import open_project
from tests.export.pdf_text import extract_pdf_text
from tests.helpers import read_image


def get_item_titles(user):
    return [item.title or item.text for item in user.workspace.state.report.items]


def test_figure_is_saved_in_three_clicks(user, tmp_path):
    user.click(user.explore_page.map_panel.export_button)
    user.click(user.window.findChild(ExportDialog).save_button)
    user.enter_file_path(tmp_path / "map.png")
    assert read_image(tmp_path / "map.png").width == int(170 / 25.4 * 300)


@pytest.fixture
def report_page(user):
    """The open Report page, with three figures and one table from two runs."""
    assert not user.window.tab_bar.isTabVisible(user.window.tab_bar.count() - 1)
    user.add_to_report(user.explore_page.map_panel)
    user.add_to_report(user.explore_page.curves_panel)
    user.type_text("experts", 2)
    user.add_to_report(user.explore_page.diagnostics_panel)
    user.select_tab(user.explore_page.curves_panel, "Confusion")
    user.add_to_report(user.explore_page.curves_panel)
    tab_bar = user.window.tab_bar
    assert tab_bar.rect().contains(tab_bar.tabRect(tab_bar.count() - 1))
    user.open_page("Report")
    return user.window.report_page


@pytest.mark.slow
def test_saved_report_has_author_text_and_settings_of_each_run_once(user, report_page, tmp_path):
    assert [item.is_table for item in user.workspace.state.report.items] == [False] * 3 + [True]
    user.click(report_page.add_text_button)
    typed_text = "<script>x</script> & #a @b"
    user.qtbot.keyClicks(report_page.author_edit, "The author")
    user.qtbot.keyClicks(report_page.text_edit, typed_text)
    user.click(report_page.save_html_button)
    user.enter_file_path(tmp_path / "r.html")
    markup = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert (markup.count("<b>Figure "), markup.count("<script")) == (3, 0)
    assert markup.index("<img") < markup.index(html.escape(typed_text)) < markup.rindex("<img")
    assert (markup.count("Experts: 3"), markup.count("Experts: 2")) == (1, 1)
    assert [number for number, _ in groupby(re.findall(r"\(Run (.)\)", markup))] == ["1", "2"]
    user.click(report_page.save_pdf_button)
    user.enter_file_path(tmp_path / "r.pdf")
    assert (tmp_path / "r.pdf").read_bytes().startswith(b"%PDF")
    pdf_text = extract_pdf_text((tmp_path / "r.pdf").read_bytes())
    for expected_text in (typed_text, "The author", "Figure 3.", "Table 1.", "Methods"):
        assert pdf_text.count(expected_text) == 1


def test_invalid_equation_gets_inline_message_and_text_is_kept(user):
    page = user.window.report_page
    user.trigger_menu_action("Report")
    user.click(page.add_text_button)
    user.qtbot.keyClicks(page.text_edit, "So $a^$")
    user.wait_until_idle()
    assert page.equation_error_label.isVisible()
    assert "$a^$ will be printed as typed" in page.equation_error_label.text()
    assert get_item_titles(user) == ["So $a^$"]
    user.qtbot.keyClick(page.text_edit, Qt.Key.Key_Left)
    user.qtbot.keyClicks(page.text_edit, "2")
    user.wait_until_idle()
    assert not page.equation_error_label.isVisible()


@pytest.mark.slow
def test_whole_tab_author_and_full_tables_are_saved(user, tmp_path):
    page = user.window.report_page
    user.select_tab(user.explore_page.diagnostics_panel, "Scores")
    user.add_to_report(user.explore_page.diagnostics_panel)
    user.open_page("Report")
    titles = {block.title for block in page.preview_view.blocks}
    assert titles == {
        block.title for block in user.explore_page.diagnostics_panel.blocks_view.blocks
    }
    assert {"ROC", "Scores by class"} < titles
    assert not page.full_tables_checkbox.isVisible()
    user.open_page("Explore")
    user.workspace.update_settings(repeats=13, epochs=2)
    user.wait_until_idle()
    user.select_tab(user.explore_page.curves_panel, "Folds")
    user.add_to_report(user.explore_page.curves_panel)
    user.open_page("Report")
    page.item_list.setCurrentRow(1)
    user.wait_until_idle()
    user.click(page.full_tables_checkbox)
    user.qtbot.keyClicks(page.author_edit, "The author")
    user.trigger_menu_action("Save project")
    user.enter_file_path(tmp_path / "p.moe")
    report = run_to_completion(open_project(tmp_path / "p.moe")).report
    assert report.author == "The author"
    flags = [(item.is_whole_tab, item.has_full_tables) for item in report.items]
    assert flags == [(True, False), (True, True)]


@pytest.mark.slow
def test_report_items_can_be_moved_removed_restored_and_saved(user, report_page, tmp_path):
    first_title, second_title, *remaining_titles = get_item_titles(user)
    user.click(report_page.down_button)
    assert get_item_titles(user) == [second_title, first_title, *remaining_titles]
    user.click(report_page.remove_button)
    assert get_item_titles(user) == [second_title, *remaining_titles]
    user.trigger_menu_action("Undo")
    assert get_item_titles(user) == [second_title, first_title, *remaining_titles]
    user.trigger_menu_action("Save project")
    path = tmp_path / "p.moe"
    user.enter_file_path(path)
    items = run_to_completion(open_project(path)).report.items
    assert [item.title for item in items] == get_item_titles(user)
    expert_counts = [item.history_entries[0].run.experiment.machine.experts for item in items]
    assert expert_counts == [3, 3, 2, 2]
    assert main(["export", str(path), "--out", str(tmp_path / "out"), "--dpi", "72"]) == 0
    assert (tmp_path / "out" / "my-report.html").read_text(encoding="utf-8").count(
        "<b>Figure "
    ) == 3
    assert "Figure 3." in extract_pdf_text((tmp_path / "out" / "my-report.pdf").read_bytes())


def test_source_button_restores_run_of_item(user, report_page):
    user.click(report_page.source_button)
    assert user.explore_page.isVisible()
    assert len(user.frame.scene.committee.members) == user.workspace.experiment.machine.experts == 3
    assert not user.window.viewer.is_stale


def test_layers_toggle_and_legend_click_isolates_class(user):
    def get_points_layer():
        return next(layer for layer in user.map_plot.figure.layers if isinstance(layer, Points))

    user.select_tab(user.explore_page.map_panel, "Decisions")
    split = user.frame.scene.fold.split
    assert len(get_points_layer().row_indices) == len(split.train_indices) + len(
        split.holdout_indices
    )
    user.explore_page.map_panel.layer_actions["training"].trigger()
    user.wait_until_idle()
    assert sorted(get_points_layer().row_indices) == sorted(split.holdout_indices)
    legend = user.explore_page.map_panel.blocks_view.views[0].legend
    user.click(legend, list(legend.iter_entry_rects())[1][1].center().toPoint())
    is_opaque = np.array([marker.alpha > 0.9 for marker in get_points_layer().markers])[
        get_points_layer().marker_indices
    ]
    np.testing.assert_array_equal(
        is_opaque, user.workspace.dataset.y[get_points_layer().row_indices] == 1
    )
    user.explore_page.map_panel.layer_actions["legend"].trigger()
    user.wait_until_idle()
    assert not legend.entries


def test_row_number_matches_across_data_page_details_and_report(user):
    user.open_page("Data")
    cells_view = user.window.data_page.cells_view
    assert cells_view.model().headerData(4, Qt.Orientation.Vertical).startswith("5 ")
    index = cells_view.model().index(4, 1)
    position = cells_view.visualRect(index).center()
    user.click(cells_view.viewport(), position)
    user.qtbot.mouseDClick(cells_view.viewport(), Qt.MouseButton.LeftButton, pos=position)
    user.wait_until_idle()
    description, _, inputs_table, _ = user.explore_page.diagnostics_panel.blocks_view.blocks
    assert description.text.startswith("Row 5 ")
    assert any(
        row.cells[1] == index.siblingAtColumn(column).data()
        for row in inputs_table.rows
        for column in range(cells_view.model().columnCount())
    )
    user.add_to_report(user.explore_page.diagnostics_panel)
    parts = run_to_completion(rebuild_report_item(user.workspace.state.report.items[0]))
    assert parts[0] == description


def test_presentation_starts_on_panel_of_lesson_step(user):
    user.click(user.explore_page.settings_panel.first_lesson_button)
    user.trigger_menu_action("Present, full screen")
    assert user.explore_page.diagnostics_panel.isVisible()
    assert not user.explore_page.map_panel.isVisible()


def test_circles_dataset_has_equal_axis_scales(user):
    user.select_option(user.explore_page.settings_panel.dataset_combo, "circles")
    assert np.divide(*user.map_plot.view_box.viewPixelSize()) == pytest.approx(1, abs=0.02)


@pytest.mark.slow
def test_presentation_navigates_lesson_and_restores_window(user):
    window = user.window
    lesson = load_builtin_lessons()[0]
    window.lesson_controller.set_step(lesson, 0)
    user.trigger_menu_action("Present, full screen")
    assert window.isFullScreen()
    assert not window.tab_bar.isVisible()
    for key, step_index in (("PgDown", 1), ("PgDown", 2), ("PgUp", 1)):
        window.activateWindow()
        user.wait_until_idle()
        user.press_keys(key)
        assert user.frame.scene.run.experiment == lesson.steps[step_index].setup.experiment
    assert user.explore_page.curves_panel.timeline.isVisible()
    assert not user.explore_page.diagnostics_panel.isVisible()
    map_panel = user.explore_page.map_panel
    assert map_panel.width() * map_panel.height() > 0.4 * window.width() * window.height()
    user.press_keys("Esc")
    assert not window.isFullScreen()
    assert window.tab_bar.isVisible()
    assert user.explore_page.diagnostics_panel.isVisible()
    assert not theme.get_current_theme().is_projector_mode
