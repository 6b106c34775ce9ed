"""Tests that a setting on Auto displays the current run's value, or a dash if it is unknown."""

import numpy as np
import pytest
from PySide6.QtWidgets import QCheckBox, QWidget

from moe_studio.gui.widgets.form import NumberSpinBox
from moe_studio.machines import MACHINES
from tests.helpers import make_dataset


def find_auto_checkbox(spinbox):
    return spinbox.parent().findChild(QCheckBox)


def write_ten_class_csv(path):
    lines = [f"{index * 7 % 120 + 0.5},{index % 7},class {index // 12}" for index in range(120)]
    path.write_text("\n".join(["length,width,label", *lines]))
    return path


def train_adaboost_on_two_classes(user):
    user.workspace.update_settings(machine="adaboost", members=3)
    user.select_option(user.explore_page.settings_panel.dataset_combo, "moons")
    assert user.find_setting_editor("tree_depth").text() == "1"


def test_value_of_previous_file_is_not_displayed_before_training(user, tmp_path):
    train_adaboost_on_two_classes(user)
    user.workspace.set_auto_retrain(False)
    user.drop_file(write_ten_class_csv(tmp_path / "ten.csv"))
    user.open_page("Explore")
    assert user.find_setting_editor("tree_depth").text() == "–"
    # Selecting a tab composes a frame of the outdated run.
    user.select_tab(user.explore_page.diagnostics_panel, "Scores")
    assert user.find_setting_editor("tree_depth").text() == "–"
    user.click(user.window.training_controls.train_button)
    assert user.find_setting_editor("tree_depth").text() == "4"


def test_value_is_updated_while_explore_is_hidden(user, tmp_path):
    train_adaboost_on_two_classes(user)
    spinbox = user.find_setting_editor("tree_depth")
    user.open_page("Paint")
    user.open_page("Data")
    user.workspace.open_data(str(write_ten_class_csv(tmp_path / "ten.csv")))
    user.wait_until_idle()
    assert spinbox.text() == "4"
    user.open_page("Paint")
    assert user.find_setting_editor("tree_depth") is not spinbox
    assert user.find_setting_editor("tree_depth").text() == "4"


def test_value_follows_fold_and_persists_when_auto_is_unchecked(user):
    user.workspace.update_settings(machine="bagging", members=2, protocol="kfold", folds=3)
    user.wait_until_idle()
    depths = [max(tree.depth for tree in fold.model.members) for fold in user.workspace.run.folds]
    assert len(set(depths)) > 1
    spinbox = user.find_setting_editor("tree_depth")
    for fold_index, depth in enumerate(depths):
        user.select_option(user.explore_page.curves_panel.timeline.fold_combo, fold_index)
        assert spinbox.text() == str(depth)
    user.workspace.set_auto_retrain(False)
    user.type_text("members", 3)
    assert spinbox.text() == "–"
    user.click(find_auto_checkbox(spinbox))
    assert user.workspace.experiment.machine.tree_depth == depths[-1]
    user.type_text(spinbox, 1)
    assert spinbox.text() == "1"


def test_value_below_the_editable_range_is_not_clamped(user):
    dataset = make_dataset(np.arange(12)[:, None], [0, 1] * 6)
    user.workspace.set_dataset(
        dataset, user.workspace.experiment.with_settings({"machine": "filtering"})
    )
    user.wait_until_idle()
    subset_size = len(user.frame.scene.model.subsets[0])
    assert subset_size < user.find_setting_editor("subset").minimum()
    assert user.find_setting_editor("subset").text() == str(subset_size)


def test_automatic_choice_names_the_option_in_use(user):
    x = np.random.default_rng(0).normal(size=(30, 2))
    user.workspace.update_settings(machine="adaboost", members=2)
    user.workspace.set_dataset(make_dataset(np.vstack([x, x[:10]]), np.arange(40) % 2))
    user.wait_until_idle()
    assert user.find_setting_editor("copies_together").currentText() == "Auto: yes"


@pytest.mark.slow
def test_every_automatic_number_of_every_machine_has_a_value(user):
    user.click(user.explore_page.settings_panel.advanced_checkbox)
    user.workspace.update_settings(epochs=2)
    user.select_option(user.explore_page.settings_panel.dataset_combo, "moons")
    for kind in MACHINES:
        user.workspace.update_settings(machine=kind, members=3)
        user.wait_until_idle()
        spinboxes = [
            spinbox
            for spinbox in user.explore_page.settings_panel.findChildren(NumberSpinBox)
            if spinbox.isVisible()
        ]
        texts = {
            spinbox.objectName(): spinbox.text()
            for spinbox in spinboxes
            if not QWidget.isEnabled(spinbox)
        }
        assert "–" not in texts.values(), kind
        assert texts["train_rows"] == str(len(user.frame.scene.train_rows))
