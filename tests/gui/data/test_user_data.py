"""Tests of opening, pasting and painting the user's data, and of predicting new rows."""

import shutil

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from moe_studio.data.load import load_dataset
from moe_studio.gui.preferences import load_recent_files
from tests.helpers import FAULTS_DIRECTORY, FIXTURES_DIRECTORY


def assign_role(user, row, role_title):
    columns_view = user.window.data_page.columns_view
    titles = [
        columns_view.model().headerData(column, Qt.Orientation.Horizontal) for column in range(8)
    ]
    user.click(
        columns_view.viewport(),
        columns_view.visualRect(columns_view.model().index(row, titles.index(role_title))).center(),
    )


def test_confirmed_file_is_trained_and_click_changes_column_role(user):
    user.drop_file(FIXTURES_DIRECTORY / "id_leak.csv")
    assert user.explore_page.isVisible()
    assert user.frame.scene.measurement.error > 0.4
    user.open_page("Data")
    assign_role(user, 0, "Number")
    assert user.workspace.run.dataset.columns[0].name == "sample_no"
    assign_role(user, 1, "Target")
    assert user.workspace.run.dataset.description.endswith("4 inputs · regression")
    assert load_recent_files() == [str(FIXTURES_DIRECTORY / "id_leak.csv")]


def test_time_role_is_inferred_and_can_be_changed(user):
    user.drop_file(FAULTS_DIRECTORY / "random_walks.csv")
    assert user.window.data_page.isVisible()
    assert user.workspace.dataset.time_ranks.tolist() == list(range(400))
    user.click(user.window.data_page.notes_view.fix_buttons[0])
    assert user.workspace.dataset.time_ranks is None
    assign_role(user, 0, "Time")
    assert user.workspace.dataset.time_ranks.tolist() == list(range(400))


def test_fix_button_restores_recoded_class_column(user):
    user.drop_file(FAULTS_DIRECTORY / "recoded_with_one_typo.csv")
    assert [column.name for column in user.workspace.dataset.columns] == ["a", "b", "c"]
    user.click(user.window.data_page.notes_view.fix_buttons[0])
    assert user.workspace.dataset.columns[-1].name == "code"


def test_non_numeric_cell_opens_data_page_and_reload_reads_corrected_file(user, tmp_path):
    path = tmp_path / "typo.csv"
    valid_path = FIXTURES_DIRECTORY / "one_member_class.csv"
    path.write_text(valid_path.read_text().replace("6.27", "six"))
    user.drop_file(path)
    page = user.window.data_page
    assert page.isVisible()
    assert any("line 3 ('six')" in card.label.text() for card in page.notes_view.cards)
    assert page.cells_view.model().index(1, 1).data() == "six"
    shutil.copy(valid_path, path)
    user.click(page.reload_button)
    assert page.cells_view.model().index(1, 1).data() == "6.27"


def test_invalid_format_override_preserves_current_run(user):
    user.drop_file(FIXTURES_DIRECTORY / "semicolon_decimal_comma.csv")
    run = user.workspace.run
    page = user.window.data_page
    user.open_page("Data")
    user.select_option(page.format_form.field_combos["separator"], "\t")
    assert "only one column" in user.window.error_banner.message_label.text()
    assert user.workspace.run is run
    user.click(page.revert_button)
    assert page.format_form.field_combos["separator"].currentText() == "Auto: semicolon"


def test_pasted_table_is_trained_with_duplicate_rows_grouped(user):
    lines = [f"{index * 7 % 19},5\t{index * 3 % 17}\t{'ab'[index % 2]}" for index in range(20)]
    QApplication.clipboard().setText("\n".join(["p\tq\tclass", *lines, *lines]))
    user.trigger_menu_action("Paste a table")
    assert user.workspace.run.dataset.x[1, 0] == 7.5
    note_labels = user.explore_page.settings_panel.notes_view.labels_by_level
    assert "20 rows repeat the inputs of others" in note_labels["note"].text()
    user.click(user.explore_page.settings_panel.advanced_checkbox)
    user.select_option("copies_together", False)
    assert "the error is too low" in note_labels["warning"].text()


def test_stop_button_cancels_file_loading(user, tmp_path, qtbot):
    path = tmp_path / "long.csv"
    run = user.workspace.run
    path.write_text("p,q,kind\n" + "1.5,2.5,a\n3.5,1.5,b\n" * 900_000)
    user.workspace.open_data(str(path))
    qtbot.waitUntil(lambda: 0 < user.workspace.progress < 1)
    user.click(user.window.training_controls.stop_button)
    assert user.workspace.is_run_current(run)


def test_painting_supports_erase_undo_and_csv_export(user, tmp_path, qtbot):
    page = user.window.paint_page
    controller = user.window.paint_controller
    user.open_page("Paint")
    user.paint_stroke((200, 150), (700, 150))
    assert "two classes" in page.hint_label.text()
    class_list = page.tool_panel.class_list
    user.click(class_list.viewport(), class_list.visualItemRect(class_list.item(1)).center())
    user.paint_stroke((200, 450), (700, 450))
    painting = controller.painting
    assert user.workspace.run.dataset.x is painting.points
    assert page.error_label.text() == "0.0\u00a0%"
    user.paint_stroke((200, 450), (400, 450), button=Qt.MouseButton.RightButton)
    assert len(user.workspace.run.dataset.y) < len(painting.class_codes)
    qtbot.keyClick(page.brush_plot, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    user.wait_until_idle()
    assert controller.painting is painting
    assert len(user.workspace.history) == 2
    user.window.close()
    user.click_dialog_button("Cancel")
    assert user.window.isVisible()
    user.click(page.save_button)
    user.enter_file_path(tmp_path / "mine.csv")
    saved_dataset = load_dataset(str(tmp_path / "mine.csv"))
    np.testing.assert_array_equal(saved_dataset.x, painting.points)
    np.testing.assert_array_equal(saved_dataset.y, painting.class_codes)


def test_painting_on_copy_preserves_original_dataset(user):
    original_dataset = user.workspace.dataset
    user.open_page("Paint")
    user.click(user.window.paint_page.copy_button)
    user.paint_stroke((600, 100))
    assert len(user.workspace.dataset.y) > len(original_dataset.y) == 608
    assert user.workspace.dataset.classes == original_dataset.classes


def test_predict_page_describes_model_and_saves_predictions(user, tmp_path):
    page = user.window.predict_page
    input_path = tmp_path / "new.csv"
    input_path.write_text("F2,F1\n2900,270\n1100,760\n")
    user.open_page("Predict")
    user.click(page.open_button)
    user.enter_file_path(input_path)
    assert "retrained on all" in page.model_label.text()
    user.select_option(page.model_combo, True)
    assert f"{len(user.frame.scene.train_rows)} rows" in page.model_label.text()
    user.click(page.save_button)
    user.enter_file_path(tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines()
    assert [line.split(",")[2] for line in lines] == ["predicted vowel", "heed", "hod"]


def test_fix_button_excludes_columns_that_leak_target(user):
    user.drop_file(FAULTS_DIRECTORY / "one_hot_copy_of_target.csv", should_confirm=False)
    assert not user.find_target_dialog()
    user.click(user.window.data_page.notes_view.fix_buttons[0])
    dataset = user.workspace.run.dataset
    assert [column.name for column in dataset.columns] == ["length", "width"]
    assert dataset.ambiguities == []


def test_format_form_previews_encoding_and_separates_merged_labels(user, tmp_path):
    text = (
        (FAULTS_DIRECTORY / "base.csv")
        .read_text()
        .replace("length", "μήκος")
        .replace("oak", "OAK", 5)
    )
    path = tmp_path / "greek.csv"
    path.write_bytes(text.encode("cp1253"))
    user.drop_file(path)
    user.open_page("Data")
    combos = user.window.data_page.format_form.field_combos
    assert (
        combos["encoding"].itemText(combos["encoding"].findData("cp1253")) == "Windows Greek: μήκος"
    )
    user.select_option(combos["encoding"], "cp1253")
    user.select_option(combos["labels"], "exact")
    assert user.workspace.dataset.columns[0].name == "μήκος"
    assert user.workspace.dataset.classes == ("ash", "elm", "OAK", "oak")


def test_tick_labels_of_large_values_are_distinct(user):
    user.drop_file(FAULTS_DIRECTORY / "large_target.csv")
    axis = user.map_plot.plotItem.getAxis("left")
    tick_labels = axis.tickStrings([1.7e12 - 30, 1.7e12, 1.7e12 + 30], 1, 30)
    assert list(map(float, tick_labels)) == [1.7e12 - 30, 1.7e12, 1.7e12 + 30]
