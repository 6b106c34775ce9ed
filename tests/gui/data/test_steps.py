"""Preparing data by pointing and clicking on the Data page."""

import csv
import math

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtWidgets import QApplication

from moe_studio.data.source import DataSource
from moe_studio.data.steps.documents import build_steps
from moe_studio.gui.panels.data.step_dialog import StepDialog
from moe_studio.gui.panels.data.target_dialog import TargetDialog
from tests.data.tables import build_salaries_csv
from tests.helpers import EXTERNAL_DATA_DIRECTORY

HITTERS_PATH = EXTERNAL_DATA_DIRECTORY / "Hitters.csv"


@pytest.fixture
def salaries_path(tmp_path):
    path = tmp_path / "salaries.csv"
    path.write_text(build_salaries_csv())
    return path


def open_salaries(user, path, **step_options):
    user.workspace.update_settings(epochs=5)
    steps = build_steps(**step_options)
    user.workspace.open_data(DataSource(str(path), roles={"Salary": "target"}, steps=steps))
    user.wait_until_idle()
    user.open_page("Data")
    return user.window.data_page


def open_context_menu(view, row, column):
    index = view.model().index(row, column)
    assert view.viewport().rect().contains(view.visualRect(index).center())
    position = view.visualRect(index).center()
    global_position = view.viewport().mapToGlobal(position)
    event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, position, global_position)
    QApplication.sendEvent(view.viewport(), event)


def click_menu_entry(user, text):
    menu = QApplication.activePopupWidget()
    action = next(action for action in menu.actions() if action.text().startswith(text))
    user.click(menu, menu.actionGeometry(action).center())


def open_step_dialog(user, text):
    user.click(user.window.data_page.steps_panel.add_button)
    click_menu_entry(user, text)
    return user.find_visible_child(StepDialog)


def list_steps(page):
    step_list = page.steps_panel.step_list
    return [step_list.item(index).text() for index in range(step_list.count())]


@pytest.mark.parametrize("training_count", [40, pytest.param(200, marks=pytest.mark.slow)])
def test_salary_exercise_takes_at_most_12_clicks(user, salaries_path, training_count, monkeypatch):
    path = HITTERS_PATH if training_count == 200 else salaries_path
    if not path.exists():
        pytest.skip("Hitters.csv is absent.")
    content = path.read_bytes()
    rows = list(csv.DictReader(content.decode().splitlines()))
    salaries = [float(row["Salary"]) for row in rows if row["Salary"] != "NA"]
    user.workspace.update_settings(epochs=5)
    clicks = []
    click_mouse = user.qtbot.mouseClick
    monkeypatch.setattr(
        user.qtbot,
        "mouseClick",
        lambda *args, **kwargs: (clicks.append("left"), click_mouse(*args, **kwargs)),
    )
    user.drop_file(path, should_confirm=False)
    clicks.append("drop")
    target_dialog = user.find_visible_child(TargetDialog)
    column_list = target_dialog.column_list
    (item,) = column_list.findItems("Salary", Qt.MatchFlag.MatchExactly)
    assert column_list.viewport().rect().contains(column_list.visualItemRect(item).center())
    user.click(column_list.viewport(), column_list.visualItemRect(item).center())
    user.click(target_dialog.train_button)
    page = user.window.data_page
    if not page.isVisible():
        user.select_tab(user.window.page_tabs, "Data")
    for text in ("Drop rows where 'Salary' is missing", "Take the logarithm"):
        open_context_menu(page.columns_view, list(rows[0]).index("Salary"), 0)
        clicks.append("right")
        click_menu_entry(user, text)
    dialog = open_step_dialog(user, "Choose the test rows")
    user.type_text(dialog.form.ranges_edit, f"{training_count + 1}-{len(salaries)}")
    assert len(clicks) <= 12, clicks
    run = user.workspace.run
    assert user.workspace.is_run_current(run)
    assert run.dataset.target.name == "log(Salary)"
    assert run.dataset.y == pytest.approx([math.log(salary) for salary in salaries])
    assert run.folds[0].split.train_indices.tolist() == list(range(training_count))
    assert run.folds[0].split.holdout_indices.tolist() == list(range(training_count, len(salaries)))
    assert f"{len(rows) - len(salaries)} rows dropped" in list_steps(page)[0]
    assert path.read_bytes() == content


def test_dialog_previews_and_shows_errors_inline(user, salaries_path):
    page = open_salaries(user, salaries_path)
    dialog = open_step_dialog(user, "Bin numbers")
    assert not dialog.accept_button.isEnabled()
    user.type_text(dialog.form.thresholds_edit, "500, 300")
    assert "ascending" in dialog.message_label.text()
    user.select_option(dialog.form.column_combo, "League")
    user.type_text(dialog.form.thresholds_edit, "300")
    assert "'League' must be numeric" in dialog.message_label.text()
    assert not dialog.accept_button.isEnabled()
    user.select_option(dialog.form.column_combo, "Salary")
    model = dialog.preview_view.model()
    before, after = (model.index(0, column).data() for column in (0, 1))
    assert after == ("over 300" if float(before) > 300 else "300 or less")
    assert list_steps(page) == []
    user.click(dialog.accept_button)
    assert user.workspace.run.dataset.classes == ("300 or less", "over 300")


@pytest.mark.slow
def test_steps_can_be_edited_reordered_removed_undone_and_reloaded(user, salaries_path):
    condition = {"column": "Hits", "action": "drop", "operator": "<", "values": [60]}
    documents = [{"step": "filter_rows", **condition}]
    page = open_salaries(user, salaries_path, documents=documents, log_transform="Hits")
    panel = page.steps_panel
    original_dataset = user.workspace.dataset
    user.click(panel.up_button)
    assert "would drop every row" in user.workspace.error_message
    assert list_steps(page)[1] == "2. Drop rows where 'Hits' is below 60 (failed)"
    user.click(panel.edit_button)
    user.type_text(user.find_visible_child(StepDialog).form.values_editor.line_edit, math.log(59.5))
    assert user.workspace.dataset is not original_dataset
    assert user.workspace.dataset.has_same_data(original_dataset)
    user.click(panel.remove_button)
    assert len(user.workspace.dataset.y) == 50
    user.click(panel.undo_button)
    salaries_path.write_text(build_salaries_csv() + "New X,100,3,A,77,E\nLow X,10,3,A,88,E\n")
    user.click(page.reload_button)
    assert user.workspace.dataset.y.tolist() == [*original_dataset.y, 77]


@pytest.mark.slow
def test_cell_menu_corrects_a_cell_and_merges_labels(user, salaries_path):
    page = open_salaries(user, salaries_path)
    open_context_menu(page.cells_view, 1, 1)
    click_menu_entry(user, "Correct this cell")
    user.type_text(user.find_visible_child(StepDialog).form.value_edit, "123")
    assert user.workspace.dataset.x[0, 0] == 123
    open_context_menu(page.cells_view, 1, 3)
    click_menu_entry(user, "Merge or rename")
    user.type_text(user.find_visible_child(StepDialog).form.labels_editor.line_edits["A"], "AL")
    assert user.workspace.dataset.columns[2].levels == ("AL", "N")


def test_refused_file_offers_to_skip_each_malformed_line(user, salaries_path):
    lines = build_salaries_csv().splitlines()
    lines[49] += ",1,2"
    lines[54] += ",3"
    salaries_path.write_text("\n".join(lines))
    user.drop_file(salaries_path, should_confirm=False)
    button = user.window.data_page.skip_line_button
    for line_number in (50, 55):
        assert button.text() == f"Skip line {line_number}"
        user.click(button)
    assert user.find_visible_child(TargetDialog)
    assert len(user.workspace.state.pending_data.table.line_numbers) == 58
