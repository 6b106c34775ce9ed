"""The window displays each fold's searched weight decay, its curve and the linear model."""

from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.tabs import find_tab
from tests.helpers import train_experiment


def test_window_displays_searched_decay_and_linear_model(user):
    user.select_option(user.explore_page.settings_panel.dataset_combo, "cleveland")
    expected_run = train_experiment("cleveland")
    expected_decay = expected_run.folds[0].model.resolved_settings["weight_decay"]
    assert user.find_setting_editor("weight_decay").value() == expected_decay
    user.select_tab(user.explore_page.diagnostics_panel, "Weight decay")
    (figure,) = user.frame.panels["diagnostics"].blocks
    assert figure.legend[0].label == f"in use: λ = {expected_decay:g}"
    user.select_tab(user.explore_page.diagnostics_panel, "Scores")
    scene = Scene(expected_run, View(shows_mean=user.window.viewer.view.shows_mean))
    expected_table = find_tab(scene, "diagnostics", "scores").build_complete_blocks(scene)[0]
    table = user.frame.panels["diagnostics"].blocks[0]
    assert table.header[2] == "Linear model"
    assert [row.cells for row in table.rows] == [row.cells for row in expected_table.rows]
