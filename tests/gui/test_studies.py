"""Tests of the study pages and the run history."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QLineEdit

from moe_studio.common.tasks import run_to_completion
from moe_studio.data.bundled import read_bundled_content
from moe_studio.figures.spec.description import Boxes, Points
from moe_studio.figures.spec.readouts import select_curves
from moe_studio.project.file import open_project
from tests.gui.user import LEFT_BUTTON


def click_row(user, grid, row):
    user.click(grid.viewport(), grid.visualRect(grid.model().index(row, 0)).center())


def assert_all_tabs_have_content(user, page):
    for title in page.results_panel.blocks_by_tab:
        user.select_tab(page.results_panel, title)
        assert page.results_panel.blocks_view.blocks


def test_replication_runs_and_clicking_row_opens_trial_in_explore(user):
    page = user.window.study_pages["paper"]
    user.open_page("Paper")
    assert "takes about" in page.estimate_label.text()
    user.type_text(page.repeats_spinbox, 1)
    user.click(page.start_button)
    assert_all_tabs_have_content(user, page)
    user.select_tab(page.results_panel, "Tables")
    table = page.results_panel.blocks_view.blocks[0]
    assert table.rows[3].cells[2:5] == ["50.2", "0.2", "–"]
    click_row(user, page.results_panel.blocks_view.views[0].grid, 5)
    assert user.explore_page.isVisible()
    error = np.mean([fold.measure().error for fold in user.frame.scene.run.folds])
    assert table.rows[5].cells[-2] == f"{100 * error:.1f}"


def test_stopped_study_retains_and_saves_completed_trials(user, qtbot, tmp_path):
    page = user.window.study_pages["paper"]
    user.open_page("Paper")
    user.type_text(page.repeats_spinbox, 60)
    user.click(page.start_button, wait=False)
    qtbot.waitUntil(lambda: bool(page.study.outcomes), timeout=30_000)
    user.click(page.stop_button)
    assert 0 < len(page.study.outcomes) < 8
    assert page.results_panel.blocks_view.blocks[0].rows[1].cells[4] != "not yet"
    user.trigger_menu_action("Save project")
    user.enter_file_path(tmp_path / "p.moe")
    saved_study = run_to_completion(open_project(tmp_path / "p.moe")).studies["paper"]
    assert [outcome.summary for outcome in saved_study.outcomes] == [
        outcome.summary for outcome in page.study.outcomes
    ]


def test_clicking_error_component_highlights_its_rows(user):
    user.select_tab(user.explore_page.diagnostics_panel, "Errors")
    click_row(user, user.explore_page.diagnostics_panel.blocks_view.views[1].grid, 2)
    points = next(layer for layer in user.map_plot.figure.layers if isinstance(layer, Points))
    highlight_mask = np.array([marker.alpha > 0.5 for marker in points.markers])[
        points.marker_indices
    ]
    assert (
        highlight_mask.sum()
        == user.frame.scene.fold.compute_diagnostics().routing_counts[2, 1, :, 0].sum()
        > 0
    )


def test_history_supports_comparing_renaming_deleting_and_restoring_runs(user, qtbot):
    user.type_text("experts", 2)
    page = user.window.study_pages["compare"]
    user.open_page("Compare")
    run_list = page.history_panel.run_list

    def select_run(row, modifiers=Qt.KeyboardModifier.NoModifier):
        qtbot.mouseClick(
            run_list.viewport(),
            LEFT_BUTTON,
            modifiers,
            run_list.visualItemRect(run_list.topLevelItem(row)).center(),
        )
        user.wait_until_idle()

    select_run(0)
    select_run(1, Qt.KeyboardModifier.ControlModifier)
    assert len(page.results_panel.blocks_view.plots) == 2
    assert page.results_panel.blocks_view.blocks[-1].rows[-1].cells == ["Experts", "3", "2"]
    select_run(1)
    user.click(page.history_panel.rename_button)
    user.type_text(run_list.findChild(QLineEdit), "<b>first</b>")
    qtbot.waitUntil(lambda: user.workspace.history[0].is_pinned)
    assert user.workspace.history[0].title == "<b>first</b>"
    select_run(0)
    user.click(page.history_panel.delete_button)
    select_run(0)
    user.click(page.history_panel.restore_button)
    assert [entry.run for entry in user.workspace.history] == [user.frame.scene.run]


def test_comparison_verdicts_match_intervals_and_become_stale(user):
    page = user.window.study_pages["compare"]
    user.open_page("Compare")
    user.type_text(page.repeats_spinbox, 1)
    user.click(page.start_button)
    verdicts = [row.cells[-1] for row in page.results_panel.blocks_view.blocks[1].rows]
    differences = [outcome.difference for outcome in page.study.outcomes[1:]]
    assert verdicts == [
        "reference",
        *("worse" if difference.low > 0 else "cannot tell" for difference in differences),
    ]
    assert all(0.01 < difference.high - difference.low < 0.1 for difference in differences)
    user.open_page("Explore")
    user.select_option(user.explore_page.settings_panel.dataset_combo, "sonar")
    user.open_page("Compare")
    assert "four vowels, with other settings" in page.results_panel.subject_label.text()


def test_sweep_shows_curves_for_one_setting_and_heat_map_for_two(user):
    page = user.window.study_pages["sweep"]
    user.open_page("Sweep")
    user.type_text(page.repeats_spinbox, 1)
    user.type_text(page.value_edits[0], "2, x")
    assert not page.start_button.isEnabled()
    user.type_text(page.value_edits[0], "1, 2, 99")
    user.click(page.start_button)
    assert list(page.results_panel.blocks_by_tab) == [
        "Error",
        "Bounds",
        "Original bound",
        "Corrected bound",
        "Effective bound",
        "Table",
    ]
    assert_all_tabs_have_content(user, page)
    user.select_option(page.setting_combos[1], "label_noise")
    user.type_text(page.value_edits[1], "0, 0.2")
    user.click(page.start_button)
    user.select_tab(page.results_panel, "Error")
    plot = page.results_panel.blocks_view.plots[0]
    assert len(next(layer for layer in plot.figure.layers if isinstance(layer, Boxes)).boxes) == 6
    user.click(plot.viewport(), user.to_pixel_position(plot, 1, 1))
    assert user.frame.scene.dataset.name.endswith("20% mislabelled")


def test_bias_variance_study_completes_and_fills_all_tabs(user):
    page = user.window.study_pages["bias"]
    user.open_page("Bias")
    user.type_text("sets", 4)
    user.type_text("epochs", 50)
    for problem_key in ("sine", "hastie"):
        user.select_option("problem", problem_key)
        user.click(page.start_button)
        assert page.study.is_complete
        assert_all_tabs_have_content(user, page)


@pytest.mark.slow
def test_stopping_new_sweep_preserves_completed_sweep(user, qtbot):
    page = user.window.study_pages["sweep"]
    user.open_page("Sweep")
    user.type_text(page.value_edits[0], "1, 2")
    user.click(page.start_button)
    completed_study = page.study
    user.type_text(page.value_edits[0], "1, 2, 3, 4, 5, 6, 7, 8")
    user.type_text(page.repeats_spinbox, 30)
    for min_finished_count in (0, 1):
        user.click(page.start_button, wait=False)
        qtbot.waitUntil(
            lambda min_finished_count=min_finished_count: (
                page.study.finished_count >= min_finished_count
            ),
            timeout=30_000,
        )
        user.click(page.stop_button)
        assert (
            page.study is user.window.document.build_project().studies["sweep"] is completed_study
        )
    user.click(page.toggle_results_button)
    assert 0 < page.study.finished_count < 8
    user.click(page.toggle_results_button)
    assert page.study is completed_study


def test_comparison_tabulates_selected_datasets_and_machines(user):
    user.open_page("Compare")
    page = user.window.study_pages["compare"]
    user.type_text(page.repeats_spinbox, 1)
    for button, keys in (
        (page.datasets_button, ["sonar", "moons"]),
        (page.machines_button, ["single"]),
    ):
        button.menu().popup(QPoint())
        for key in keys:
            user.click(button.checkboxes[key])
        button.menu().close()
    user.click(page.start_button)
    overview, details = page.results_panel.blocks_view.blocks[:2]
    assert [row.cells[0] for row in overview.rows] == [
        "Mixture, fuzzy regions",
        "One network",
        "Baseline",
    ]
    assert (len(overview.header), len(details.rows)) == (5, 6)


def test_selecting_three_runs_overlays_their_curves(user):
    user.type_text("hidden", 2)
    user.select_option(user.explore_page.settings_panel.machine_combo, "adaboost")
    user.open_page("Compare")
    page = user.window.study_pages["compare"]
    page.history_panel.run_list.setFocus()
    user.press_keys("Ctrl+A")
    curves = select_curves(page.results_panel.blocks_view.plots[0].figure)
    errors = [100 * entry.run.error for entry in user.workspace.history]
    assert [curve.y[-1] for curve in curves[1::2]] == pytest.approx(errors)
    user.select_tab(page.results_panel, "Side by side")
    assert len(page.results_panel.blocks_view.plots) == 3


def test_ten_class_confusion_and_bound_tables_fit_without_scrolling(user):
    user.select_option(user.explore_page.settings_panel.dataset_combo, "ctg")
    user.select_option(user.explore_page.diagnostics_panel.scope_combo, True)
    user.select_tab(user.explore_page.curves_panel, "Confusion")
    user.select_tab(user.explore_page.diagnostics_panel, "Bound")
    confusion_grid = user.explore_page.curves_panel.blocks_view.views[0].grid
    terms_grid = user.explore_page.diagnostics_panel.blocks_view.views[2].grid
    assert (
        sum(
            int(cell.replace(",", ""))
            for row in confusion_grid.table_model.table.rows
            for cell in row.cells[1:]
        )
        == 2126
    )
    for grid in (confusion_grid, terms_grid):
        assert grid.horizontalScrollBar().maximum() == grid.verticalScrollBar().maximum() == 0
    assert 40 < float(terms_grid.table_model.table.rows[-1].cells[-1]) < 55


def test_data_page_sets_and_clears_test_file(user, tmp_path):
    lines = read_bundled_content("sonar").decode().splitlines(keepends=True)
    for name, rows in {"a.csv": lines[1::2], "b.csv": lines[2::8]}.items():
        (tmp_path / name).write_text("".join([lines[0], *rows]))
    user.drop_file(tmp_path / "a.csv")
    user.open_page("Data")
    user.click(user.window.data_page.test_file_button)
    user.enter_file_path(tmp_path / "b.csv")
    assert [
        (len(fold.split.train_indices), len(fold.split.holdout_indices))
        for fold in user.workspace.run.folds
    ] == [(104, 26)]
    user.click(user.window.data_page.clear_test_file_button)
    assert user.workspace.run.fold_count == 2
