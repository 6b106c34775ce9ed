"""The window asks before it trains on an uncertain target or a leaking input."""

import numpy as np
import pytest
from PySide6.QtCore import Qt

from moe_studio.gui.render.primitives.histogram import HistogramWidget
from moe_studio.gui.state import trainer
from tests.helpers import FAULTS_DIRECTORY


def open_dialog(user, file_name):
    user.drop_file(FAULTS_DIRECTORY / file_name, should_confirm=False)
    return user.find_target_dialog()


def get_visible_names(dialog):
    items = map(dialog.column_list.item, range(dialog.column_list.count()))
    return [item.text() for item in items if not item.isHidden()]


def test_enter_trains_on_best_guess_however_long_the_run(user, monkeypatch):
    monkeypatch.setattr(trainer, "MAX_AUTO_TRAIN_SECONDS", 0)
    previous_run = user.workspace.run
    dialog = open_dialog(user, "marks_0_to_20.csv")
    assert user.workspace.run is previous_run
    assert get_visible_names(dialog) == ["final", "hours", "first_mark"]
    assert dialog.findChild(HistogramWidget).heights.sum() == 90
    user.qtbot.keyClick(dialog.search_edit, Qt.Key.Key_Return)
    user.wait_until_idle()
    dataset = user.frame.scene.dataset
    assert (dataset.target.name, dataset.classes, dataset.ambiguities) == ("final", (), [])
    assert user.explore_page.isVisible()


def test_dialog_can_be_cancelled_or_deferred(user):
    previous_dataset = user.workspace.dataset
    user.qtbot.keyClick(open_dialog(user, "all_letters_class_first.data"), Qt.Key.Key_Escape)
    assert user.workspace.data_loader.pending_data.dataset is previous_dataset
    user.click(open_dialog(user, "all_letters_class_first.data").view_data_button)
    assert user.workspace.dataset is previous_dataset
    user.click(user.window.data_page.use_data_button)
    assert user.workspace.run.dataset.target.name == "column 5"


def test_search_and_arrow_keys_select_any_column(user):
    dialog = open_dialog(user, "several_flags.csv")
    assert len(get_visible_names(dialog)) == 6
    user.qtbot.keyClicks(dialog.search_edit, "INz")
    assert not dialog.train_button.isEnabled()
    user.qtbot.keyClick(dialog.search_edit, Qt.Key.Key_Backspace)
    assert get_visible_names(dialog) == ["online", "savings", "income"]
    for _ in range(2):
        user.qtbot.keyClick(dialog.search_edit, Qt.Key.Key_Down)
    assert dialog.selected_target == ("income", "regression")
    user.click(dialog.train_button)
    assert user.workspace.run.dataset.target.name == "income"


@pytest.mark.parametrize("should_keep", [False, True])
def test_input_whose_threshold_gives_class_is_confirmed(user, should_keep):
    dialog = open_dialog(user, "sign_gives_class.csv")
    assert dialog.exclude_checkbox.text() == "Leave out 'today'"
    if should_keep:
        user.qtbot.keyClick(dialog.exclude_checkbox, Qt.Key.Key_Space)
    user.click(dialog.train_button)
    names = [column.name for column in user.workspace.run.dataset.columns]
    assert names == (["lag1", "lag2", "today"] if should_keep else ["lag1", "lag2"])


def test_missing_values_field_overrides_detection(user):
    assert not open_dialog(user, "code_999.csv")
    assert np.isnan(user.workspace.dataset.x).sum() == 10
    edit = user.window.data_page.format_form.missing_values_edit
    user.qtbot.keyClicks(edit, "none")
    user.qtbot.keyClick(edit, Qt.Key.Key_Return)
    user.wait_until_idle()
    assert (user.workspace.dataset.x == 999).sum() == 10
