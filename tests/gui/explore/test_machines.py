"""Tests of the machine-specific views and settings on the Explore page."""

import numpy as np
import pytest

from moe_studio.figures.spec.description import Boxes, Line, Points
from moe_studio.machines import MACHINES


@pytest.mark.parametrize("kind", MACHINES)
@pytest.mark.slow
def test_each_tab_of_each_machine_renders_distinct_image(user, kind):
    user.select_option(user.explore_page.settings_panel.machine_combo, kind)
    for panel in (
        user.explore_page.map_panel,
        user.explore_page.curves_panel,
        user.explore_page.diagnostics_panel,
    ):
        images = []
        for title in user.frame.panels[panel.panel_name].tab_titles.values():
            user.select_tab(panel, title)
            image = panel.blocks_view.grab().toImage()
            assert image not in images
            images.append(image)
            assert panel.blocks_view.height() <= panel.scroll_area.height() or title in (
                "Inside",
                "Regions",
                "Working",
            )
    assert not user.workspace.error_message


@pytest.mark.slow
def test_regression_target_disables_classification_only_machines(user):
    machine_combo = user.explore_page.settings_panel.machine_combo
    user.select_option(user.explore_page.settings_panel.dataset_combo, "mcycle")
    assert machine_combo.currentData() == "mixture"
    item = machine_combo.model().item(machine_combo.findData("adaboost"))
    assert not item.isEnabled()
    assert "for classification" in item.toolTip()
    assert [plot.figure.title for plot in user.explore_page.map_panel.blocks_view.plots] == [
        "Fit",
        "The gates",
    ]
    user.select_option(user.explore_page.settings_panel.dataset_combo, "speech")
    assert machine_combo.currentData() == "fuzzy"


@pytest.mark.slow
def test_timeline_steps_through_boosting_rounds(user):
    user.select_option(user.explore_page.settings_panel.machine_combo, "adaboost")
    user.click(user.explore_page.curves_panel.timeline.back_button)
    assert user.explore_page.curves_panel.timeline.step_label.text() == "Round 49 / 50"
    layers = user.map_plot.figure.layers
    assert np.ptp(next(layer for layer in layers if isinstance(layer, Points)).size) > 10
    assert any(isinstance(layer, Line) and layer.stroke.line_style == "dashed" for layer in layers)


@pytest.mark.slow
def test_clicking_hierarchy_node_shows_its_region(user):
    user.select_option(user.explore_page.settings_panel.machine_combo, "hierarchical")
    tree_plot = user.explore_page.diagnostics_panel.blocks_view.plots[0]
    box = next(layer for layer in tree_plot.figure.layers if isinstance(layer, Boxes)).boxes[2]
    user.click(
        tree_plot.viewport(),
        user.to_pixel_position(tree_plot, np.mean(box.x_range), np.mean(box.y_range)),
    )
    assert user.map_plot.figure.title == "Experts 3–4"


@pytest.mark.slow
def test_changing_generator_settings_resamples_dataset(user):
    user.select_option(user.explore_page.settings_panel.dataset_combo, "gaussians")
    assert "18.5" in user.explore_page.diagnostics_panel.detail_label.text()
    user.type_text("size", 200)
    user.type_text("label_noise", 0.1)
    assert len(user.frame.scene.dataset.y) == 200
    assert "24.8" in user.explore_page.diagnostics_panel.detail_label.text()
    assert "true boundary" in [entry.label for entry in user.map_plot.figure.legend]


@pytest.mark.slow
def test_axis_ticks_stay_unscaled_after_dataset_change(user):
    for dataset_key in ("ethanol", "tone", "speech", "moons"):
        user.select_option(user.explore_page.settings_panel.dataset_combo, dataset_key)
        for plot in (
            user.map_plot,
            *user.explore_page.curves_panel.blocks_view.plots,
            *user.explore_page.diagnostics_panel.blocks_view.plots,
        ):
            axes = map(plot.plotItem.getAxis, ("left", "bottom"))
            assert [axis.autoSIPrefixScale for axis in axes] == [1, 1]


@pytest.mark.slow
def test_inapplicable_setting_is_disabled_with_reason_in_tooltip(user):
    optimiser_combo = user.find_setting_editor("optimiser")
    em_item = optimiser_combo.model().item(optimiser_combo.findData("em"))
    assert not em_item.isEnabled()
    assert "softmax" in em_item.toolTip()
    user.select_option(user.explore_page.settings_panel.machine_combo, "mixture")
    user.click(user.explore_page.settings_panel.advanced_checkbox)
    balance_editor = user.find_setting_editor("balance")
    assert not balance_editor.isEnabled()
    assert "set Top k" in balance_editor.toolTip()
    user.select_option(optimiser_combo, "em")
    user.trigger_menu_action("Step back")
    assert user.explore_page.curves_panel.timeline.step_label.text() == "E step 199 / 200"
    user.select_option(user.explore_page.settings_panel.machine_combo, "average")
    assert user.workspace.experiment.training.optimiser == "rprop"
    assert user.workspace.error_message == ""
