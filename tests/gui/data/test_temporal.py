"""Tests of the automatic selection of the temporal protocol."""

from dataclasses import replace

import numpy as np

from moe_studio.data.load import load_dataset


def test_protocol_follows_time_order_of_selected_data(user):
    def get_run_protocol():
        assert (
            user.find_setting_editor("protocol").currentData()
            == user.workspace.experiment.evaluation.protocol
        )
        return user.workspace.run.experiment.evaluation.protocol

    time_ranks = np.random.default_rng(0).permutation(208)
    user.workspace.set_dataset(replace(load_dataset("sonar"), name="Series", time_ranks=time_ranks))
    user.wait_until_idle()
    assert get_run_protocol() == "temporal"
    user.select_option("protocol", "holdout")
    assert get_run_protocol() == "holdout"
    assert any("splits them at random" in note.text for note in user.workspace.run.notes)
    user.select_option("protocol", "temporal")
    user.select_option(user.explore_page.settings_panel.dataset_combo, "cleveland")
    assert get_run_protocol() == "swap"
