"""Tests of fixing and accepting data warnings in the window."""

import numpy as np
import pytest
from PySide6.QtWidgets import QLabel

from moe_studio.common.tasks import run_to_completion
from moe_studio.project.decode import decode_project
from moe_studio.project.encode import encode_project
from tests.experiment.outlier_file import build_outlier_csv
from tests.helpers import FIXTURES_DIRECTORY


@pytest.fixture
def outlier_path(tmp_path):
    path = tmp_path / "outlier.csv"
    path.write_text(build_outlier_csv())
    return path


def list_visible_texts(user):
    return [label.text() for label in user.window.findChildren(QLabel) if label.isVisible()]


def is_outlier_warning_visible(user):
    return any("4321.5" in text for text in list_visible_texts(user))


def test_accepting_hides_warning_without_retraining_and_can_be_undone(user, outlier_path):
    user.drop_file(outlier_path)
    user.open_page("Explore")
    run = user.workspace.run
    assert is_outlier_warning_visible(user)
    user.click(user.explore_page.settings_panel.notes_view.cards[0].accept_button)
    assert not is_outlier_warning_visible(user)
    assert user.workspace.run is run
    user.trigger_menu_action("Undo")
    assert is_outlier_warning_visible(user)
    user.trigger_menu_action("Redo")
    assert not is_outlier_warning_visible(user)
    assert user.workspace.run is run
    user.workspace.update_settings(seed=5)
    user.trigger_menu_action("Undo")
    assert user.workspace.experiment == run.experiment
    assert not is_outlier_warning_visible(user)
    user.open_page("Data")
    user.click(user.window.data_page.notes_view.cards[0].restore_button)
    assert not user.workspace.state.accepted_warnings


def test_acceptance_is_saved_and_survives_reload_until_warning_changes(user, outlier_path):
    user.drop_file(outlier_path)
    page = user.window.data_page
    user.click(page.notes_view.cards[0].accept_button)
    user.click(page.reload_button)
    assert page.notes_view.cards[0].label.text().startswith("Accepted: ")
    record = run_to_completion(encode_project(user.workspace.state))
    user.workspace.restore_project(run_to_completion(decode_project(record.to_document())))
    user.wait_until_idle()
    user.open_page("Explore")
    assert not is_outlier_warning_visible(user)
    outlier_path.write_text(outlier_path.read_text().replace("4321.5", "1234.5"))
    user.drop_file(outlier_path)
    assert page.notes_view.cards[0].accept_button.isVisible()


def test_error_names_no_flag(user):
    user.drop_file(FIXTURES_DIRECTORY / "semicolon_decimal_comma.csv")
    user.open_page("Data")
    user.select_option(user.window.data_page.format_form.field_combos["separator"], "\t")
    assert "--separator" in user.workspace.data_loader.pending_data.error_message
    messages = [text for text in list_visible_texts(user) if "only one column" in text]
    assert len(messages) == 2
    assert all(text.endswith("on the Data page.") for text in messages)


def test_fix_button_in_explore_adds_preparation_step(user, outlier_path):
    user.drop_file(outlier_path)
    user.open_page("Explore")
    (button,) = user.explore_page.settings_panel.notes_view.fix_buttons
    assert button.text() == "Mark 4321.5 as missing"
    user.click(button)
    dataset = user.workspace.run.dataset
    assert np.argwhere(np.isnan(dataset.x)).tolist() == [[7, 0]]
    assert not dataset.ambiguities
