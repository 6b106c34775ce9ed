"""Saving, opening, recovering and exporting projects through the main window."""

import shutil
import subprocess
import sys

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtWidgets import QApplication, QMenu

from moe_studio.experiment.summary import summarise_run
from moe_studio.gui.export.dialog import ExportDialog
from moe_studio.gui.shell.app import load_saved_theme
from tests.gui.user import UserDriver
from tests.helpers import FIXTURES_DIRECTORY, read_image

#: Windows allows no line break in a file's name.
SPECIAL_CHARACTER_FILE_NAME = "it's'''.csv" if sys.platform == "win32" else "it's\n'''.csv"

CONTROL_MODIFIER = Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def start_user(new_window, qtbot):
    """A function that starts a session on `source` in a new window, and returns its driver."""

    def start_session(source=None):
        user = UserDriver(new_window(), qtbot)
        user.window.start_session(source and str(source))
        user.wait_until_idle()
        return user

    return start_session


def save_project_as(user, path):
    user.trigger_menu_action("Save project")
    user.enter_file_path(path)


@pytest.mark.slow
def test_export_dialog_saves_figure_and_strip(user, tmp_path):
    user.trigger_menu_action("Dark theme")
    user.click(user.explore_page.map_panel.export_button)
    dialog = user.window.findChild(ExportDialog)
    user.qtbot.waitUntil(lambda: not dialog.preview.image_label.pixmap().isNull(), timeout=20_000)
    user.click(dialog.save_button)
    user.enter_file_path(tmp_path / "map")
    image = read_image(tmp_path / "map.png")
    assert (image.width, image.getpixel((0, 0))) == (2007, (255, 255, 255, 255))
    user.qtbot.keyClicks(dialog.strip_edit, "0, 10")
    user.click(dialog.save_button)
    user.enter_file_path(tmp_path / "strip.svg")
    assert "c-means 10" in (tmp_path / "strip.svg").read_text(encoding="utf-8")


def test_tables_and_figures_copy_to_clipboard(user, qtbot):
    user.select_from_more_menu(user.explore_page.diagnostics_panel, "Show the equation")
    grid = user.explore_page.diagnostics_panel.blocks_view.views[2].grid
    user.click(grid.viewport())
    qtbot.keyClick(grid, Qt.Key.Key_C, CONTROL_MODIFIER)
    user.wait_until_idle()
    mime_data = QApplication.clipboard().mimeData()
    assert mime_data.text().splitlines()[1].startswith("Expert 1\t")
    assert "<table>" in mime_data.html()
    position = QPoint(90, 90)
    event = QContextMenuEvent(
        QContextMenuEvent.Reason.Mouse, position, user.map_plot.mapToGlobal(position)
    )
    QApplication.sendEvent(user.map_plot.viewport(), event)
    menu = user.explore_page.map_panel.blocks_view.findChild(QMenu)
    user.click(menu, menu.actionGeometry(menu.actions()[0]).center())
    assert QApplication.clipboard().image().width() == 2007
    QApplication.clipboard().clear()


@pytest.mark.parametrize("source_kind", ["generated", "file", "pasted", "painted"])
@pytest.mark.slow
def test_copied_python_script_reproduces_results(user, source_kind, tmp_path):
    if source_kind == "generated":
        user.select_option(user.explore_page.settings_panel.dataset_combo, "moons")
        user.type_text("size", 150)
    elif source_kind == "file":
        user.drop_file(
            shutil.copy(FIXTURES_DIRECTORY / "id_leak.csv", tmp_path / SPECIAL_CHARACTER_FILE_NAME)
        )
        user.workspace.data_loader.assign_role("mass", "ignore")
    elif source_kind == "pasted":
        QApplication.clipboard().setText(
            (FIXTURES_DIRECTORY / "semicolon_decimal_comma.csv").read_text()
        )
        user.trigger_menu_action("Paste a table")
        user.confirm_target()
    else:
        user.open_page("Paint")
        user.click(user.window.paint_page.copy_button)
        user.open_page("Explore")
    user.type_text("seed", 5)
    user.trigger_menu_action("Copy as Python")
    stdout = subprocess.check_output([sys.executable, "-c", QApplication.clipboard().text()])
    summary = summarise_run(user.workspace.run)
    assert f"error: {summary['error']} " in stdout.decode()
    assert str(summary["bound"]) in stdout.decode()


def test_reopened_project_restores_view_without_training(user, start_user, tmp_path):
    user.type_text("experts", 2)
    user.select_tab(user.explore_page.map_panel, "Gate")
    user.trigger_menu_action("Zoom in")
    user.click(user.explore_page.curves_panel.timeline.back_button)
    assert user.window.isWindowModified()
    save_project_as(user, tmp_path / "p.moe")
    assert not user.window.isWindowModified()
    second_user = start_user(tmp_path / "p.moe")
    assert second_user.workspace.status == "Opened p.moe."
    assert second_user.frame.scene.view == user.frame.scene.view
    assert second_user.frame.headline == user.frame.headline
    assert len(second_user.workspace.history) == 2
    assert not second_user.window.isWindowModified()


def test_unsaved_changes_prompt_and_corrupt_project_keeps_state(user, tmp_path):
    user.type_text("experts", 2)
    run = user.workspace.run
    corrupt_path = tmp_path / "bad.moe"
    corrupt_path.write_bytes(b"PK\x03\x04 cut")
    user.drop_file(corrupt_path)
    user.click_dialog_button("Discard")
    assert "cut off" in user.window.error_banner.message_label.text()
    assert user.workspace.run is run
    user.window.close()
    user.click_dialog_button("Save")
    user.enter_file_path(tmp_path / "kept.moe")
    assert (tmp_path / "kept.moe").exists()
    assert not user.window.isVisible()


def test_closing_waits_for_pending_save(user, tmp_path):
    path = tmp_path / "p.moe"
    save_project_as(user, path)
    path.unlink()
    user.window.document.save()
    user.window.close()
    user.wait_until_idle()
    assert path.exists()
    assert not user.window.isVisible()


def test_saving_prompts_before_overwriting_save_of_another_window(user, start_user, tmp_path):
    path = tmp_path / "p.moe"
    save_project_as(user, path)
    second_user = start_user(path)
    second_user.type_text("seed", 3)
    second_user.trigger_menu_action("Save project")
    expected_content = path.read_bytes()
    user.trigger_menu_action("Save project")
    user.click_dialog_button("Cancel")
    assert path.read_bytes() == expected_content


@pytest.mark.slow
def test_only_unlocked_autosave_is_offered_for_recovery(user, start_user):
    second_user = start_user()
    for driver, expert_count in ((user, 2), (second_user, 5)):
        driver.window.recovery_bar.autosave_timer.setInterval(0)
        driver.type_text("experts", expert_count)
        driver.qtbot.waitUntil(driver.window.recovery_bar.autosave_file.path.exists)
        driver.wait_until_idle()
    assert not start_user().window.recovery_bar.isVisible()
    # Simulate the termination of its process.
    second_user.window.recovery_bar.autosave_file.unlock()
    third_user = start_user()
    third_user.click(third_user.window.recovery_bar.recover_button)
    assert third_user.frame.scene.run.experiment.machine.experts == 5
    assert third_user.window.isWindowModified()
    user.window.discard_and_close()
    assert not user.window.recovery_bar.autosave_file.path.exists()


def test_undo_and_redo_restore_settings(user):
    first_run = user.workspace.run
    user.type_text("experts", 2)
    user.select_option(user.explore_page.settings_panel.machine_combo, "single")
    user.trigger_menu_action("Undo")
    assert user.find_setting_editor("experts").value() == 2
    user.find_setting_editor("experts").setFocus()
    user.qtbot.keyClick(user.find_setting_editor("experts"), Qt.Key.Key_Z, CONTROL_MODIFIER)
    user.wait_until_idle()
    assert user.frame.scene.run is first_run
    user.trigger_menu_action("Redo")
    assert len(user.frame.scene.model.experts) == 2


def test_layout_and_theme_persist_between_sessions(user, start_user):
    user.explore_page.middle_splitter.setSizes([340, 340])
    user.trigger_menu_action("Dark theme")
    user.window.close()
    upper_height, lower_height = start_user().explore_page.middle_splitter.sizes()
    assert upper_height == pytest.approx(lower_height, abs=8)
    assert load_saved_theme().name == "dark"


@pytest.mark.slow
def test_export_all_and_screenshot_write_files(user, tmp_path):
    user.select_option(user.explore_page.settings_panel.machine_combo, "single")
    user.open_page("Data")  # The report must not depend on Explore's last frame.
    user.workspace.update_settings(seed=1)
    user.wait_until_idle()
    (tmp_path / "report").mkdir()
    user.export_all("pdf")
    user.enter_file_path(tmp_path)
    assert len(list((tmp_path / "report-2").glob("figure-*.pdf"))) == 11
    user.trigger_menu_action("Save a screenshot…")
    user.enter_file_path(tmp_path / "window.png")
    assert read_image(tmp_path / "window.png").size == (1366, 768)


@pytest.mark.slow
def test_closing_waits_for_pending_export(user, tmp_path):
    user.select_option(user.explore_page.settings_panel.machine_combo, "filtering")
    user.export_all("svg")
    user.enter_file_path(tmp_path, wait=False)
    assert not (tmp_path / "report" / "report.html").exists()
    user.window.discard_and_close()
    assert (tmp_path / "report" / "report.html").exists()


@pytest.mark.slow
def test_first_run_and_stopped_run_are_unsaved_changes_but_example_is_not(
    user, start_user, tmp_path
):
    assert not user.window.isWindowModified()
    user = start_user(FIXTURES_DIRECTORY / "id_leak.csv")
    user.confirm_target()
    assert user.window.isWindowModified()
    user.click(user.window.training_controls.retrain_checkbox)
    user.type_text("epochs", 90_000)
    save_project_as(user, tmp_path / "p.moe")
    previous_run = user.workspace.run
    user.click(user.window.training_controls.train_button, wait=False)
    user.qtbot.waitUntil(lambda: user.workspace.run is not previous_run)
    user.click(user.window.training_controls.stop_button)
    assert user.window.isWindowModified()


@pytest.mark.slow
def test_undo_and_data_switch_keep_machine_compatible_with_target(user):
    def get_machine_kind():
        assert not user.workspace.error_message
        return user.frame.scene.run.experiment.machine.kind

    dataset_combo = user.explore_page.settings_panel.dataset_combo
    user.type_text("seed", 1)
    user.select_option(dataset_combo, "mcycle")
    user.trigger_menu_action("Undo")
    assert (get_machine_kind(), user.find_setting_editor("seed").value()) == ("mixture", 0)
    user.select_option(dataset_combo, "speech")
    assert get_machine_kind() == "fuzzy"
    user.select_option(dataset_combo, "mcycle")
    user.type_text("experts", 2)
    user.select_option(dataset_combo, "speech")
    assert (get_machine_kind(), user.find_setting_editor("experts").value()) == ("mixture", 2)


def test_data_page_parses_table_of_opened_project(start_user):
    user = start_user(FIXTURES_DIRECTORY / "projects" / "format-1" / "categories.moe")
    user.open_page("Data")
    user.wait_until_idle()
    assert user.window.data_page.cells_view.model().index(7, 1).data() == "six"
    assert not user.window.data_page.use_data_button.isVisible()
    assert not user.window.isWindowModified()
