"""Tests of keyboard navigation, projector mode, locales and clipping."""

import numpy as np
import pytest
from PySide6.QtCore import QLocale
from PySide6.QtWidgets import QAbstractButton, QAbstractSpinBox, QComboBox, QTabBar, QWidget

from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.spec.description import Stroke
from moe_studio.figures.tabs import list_available_tabs
from moe_studio.gui.render.plots.legend import Legend
from moe_studio.gui.render.primitives import pens
from moe_studio.gui.shell.app import load_saved_theme
from moe_studio.gui.widgets import theme
from moe_studio.machines import MACHINES
from tests.gui.audit import find_layout_defects
from tests.gui.user import PAGE_TITLES, UserDriver
from tests.helpers import build_experiment, make_dataset


def press_tab_until(user, is_target):
    for _ in range(100):
        if is_target(user.window.focusWidget()):
            return
        user.press_keys("Tab")
    raise AssertionError("No widget satisfied is_target within 100 Tab presses.")


def test_tab_key_cycles_through_all_controls_on_each_page(user):
    window = user.window
    for page_number, title in enumerate(PAGE_TITLES, 1):
        window.tab_bar.setFocus()
        user.press_keys(f"Ctrl+{page_number}")
        assert window.page_stack.currentWidget().property("term") == f"{title} page"
        focused_widgets = []
        for _ in range(100):
            user.qtbot.keyClick(window.focusWidget(), "\t")
            if window.focusWidget() is window.tab_bar:
                break
            focused_widgets.append(window.focusWidget())
        assert window.focusWidget() is window.tab_bar
        control_types = QAbstractButton, QAbstractSpinBox, QComboBox, QTabBar
        controls = [
            widget
            for widget in window.page_stack.findChildren(QWidget)
            if isinstance(widget, control_types) and widget.isVisible() and widget.isEnabled()
        ]
        # Tab skips unchecked radio buttons, which the arrow keys reach.
        tool_panel = window.paint_page.tool_panel
        unchecked_radios = [tool_panel.erase_radio, tool_panel.move_radio, tool_panel.relabel_radio]
        assert [widget for widget in controls if widget not in focused_widgets] in (
            [],
            unchecked_radios,
        )
        assert find_layout_defects(window) == []


def test_settings_tab_order_is_top_to_bottom(user):
    user.select_option(user.explore_page.settings_panel.machine_combo, "average")
    user.explore_page.settings_panel.dataset_combo.setFocus()
    y_positions = []
    while user.explore_page.settings_panel.isAncestorOf(
        focused_widget := user.window.focusWidget()
    ):
        y_positions.append(focused_widget.mapTo(user.window, focused_widget.rect().center()).y())
        user.qtbot.keyClick(focused_widget, "\t")
    assert len(y_positions) > 10
    assert y_positions == sorted(y_positions)


def test_space_key_selects_row_on_map(user):
    unfocused_pixel = user.map_plot.grab().toImage().pixel(0, 50)
    press_tab_until(user, lambda widget: widget is user.map_plot)
    assert (
        user.map_plot.grab().toImage().pixel(0, 50)
        == theme.resolve_colour("accent").rgb()
        != unfocused_pixel
    )
    user.press_keys("Space")
    first_row_index = user.window.viewer.view.row_index
    user.press_keys("Space")
    assert user.frame.panels["diagnostics"].selected_tab_key == "row"
    assert None not in (first_row_index, user.window.viewer.view.row_index)
    assert user.window.viewer.view.row_index != first_row_index


def test_space_key_selects_hierarchy_node(user):
    user.select_option(user.explore_page.settings_panel.machine_combo, "hierarchical")
    press_tab_until(
        user, lambda widget: widget is user.explore_page.diagnostics_panel.blocks_view.plots[0]
    )
    user.press_keys("Space")
    assert user.frame.panels["map"].selected_tab_key == "node"


@pytest.mark.slow
def test_projector_mode_scales_text_and_lines_and_persists(user):
    def measure_sizes():
        widgets = (
            user.explore_page.settings_panel.machine_combo,
            user.explore_page.diagnostics_panel.detail_label,
            user.map_plot,
        )
        return np.array(
            [
                *(widget.fontMetrics().height() for widget in widgets),
                pens.build_pen(Stroke("foreground"), 1).widthF(),
            ]
        )

    default_sizes = measure_sizes()
    user.press_keys("F9")
    user.trigger_menu_action("Dark theme")
    assert (measure_sizes() > 1.2 * default_sizes).all()
    assert load_saved_theme() == theme.get_current_theme()
    for title in PAGE_TITLES:
        user.open_page(title)
        assert find_layout_defects(user.window) == []
    user.press_keys("F9")
    assert (measure_sizes() == default_sizes).all()
    assert theme.get_current_theme() == theme.DARK_THEME


@pytest.mark.parametrize("input_text", ["0.5", "0,5"])
def test_german_locale_accepts_both_decimal_separators(new_window, qtbot, input_text):
    original_locale = QLocale()
    QLocale.setDefault(QLocale("de_DE"))
    try:
        user = UserDriver(new_window(), qtbot)
        user.window.start_session("moons")
        user.wait_until_idle()
        user.select_option("optimiser", "gd")
        user.type_text("learning_rate", 3)
        user.type_text("learning_rate", input_text)
        assert user.frame.scene.run.experiment.training.learning_rate == 0.5
    finally:
        QLocale.setDefault(original_locale)


@pytest.mark.parametrize("dataset_key", ["sonar", "26 classes", "mcycle"])
@pytest.mark.slow
def test_no_widget_is_clipped_for_any_machine(user, dataset_key):
    if dataset_key == "26 classes":
        x = np.random.default_rng(0).standard_normal((260, 3))
        user.workspace.set_dataset(make_dataset(x, np.arange(260) % 26))
    else:
        user.select_option(user.explore_page.settings_panel.dataset_combo, dataset_key)
    user.wait_until_idle()
    for kind, machine in MACHINES.items():
        if user.workspace.dataset.classes or not machine.regression_error_message:
            user.workspace.set_dataset(
                user.workspace.dataset, build_experiment(machine=kind, epochs=9)
            )
            user.wait_until_idle()
            assert find_layout_defects(user.window) == [], kind


def test_pinning_run_preserves_current_list_row(user):
    for seed in (1, 2):
        user.type_text("seed", seed)
    user.press_keys("Ctrl+6")
    press_tab_until(
        user, lambda widget: widget is user.window.study_pages["compare"].history_panel.run_list
    )
    for key in ("Down", "Space", "Down", "Space"):
        user.press_keys(key)
    assert [entry.is_pinned for entry in user.workspace.history] == [True, True, False]


def test_undo_on_data_page_affects_only_column_roles(user):
    user.type_text("experts", 2)
    user.open_page("Data")
    user.workspace.data_loader.assign_role("F1", "ignore")
    user.wait_until_idle()
    for shortcut, expected_column_count in (("Ctrl+Z", 2), ("Ctrl+Z", 2), ("Ctrl+Shift+Z", 1)):
        user.press_keys(shortcut)
        assert len(user.workspace.dataset.columns) == expected_column_count
        assert user.workspace.experiment.machine.experts == 2


@pytest.mark.parametrize(
    ("dataset_key", "kind"), [("ctg", "fuzzy"), ("sonar", "gradient"), ("mcycle", "average")]
)
@pytest.mark.slow
def test_no_tab_clips_or_elides_its_content(user, dataset_key, kind):
    user.window.open_file(dataset_key)
    user.wait_until_idle()
    user.select_option(user.explore_page.settings_panel.machine_combo, kind)
    page = user.explore_page
    panels_by_name = {
        panel.panel_name: panel
        for panel in (page.map_panel, page.curves_panel, page.diagnostics_panel)
    }
    for tab_spec in list_available_tabs(Scene(user.workspace.run, View(member_index=0))):
        user.window.viewer.select_tab(tab_spec.panel, tab_spec.key, member_index=0, row_index=5)
        user.wait_until_idle()
        assert find_layout_defects(user.window) == [], tab_spec.key
        panel = panels_by_name[tab_spec.panel]
        assert panel.tab_bar.tabRect(panel.tab_bar.count() - 1).right() <= panel.tab_bar.width(), (
            tab_spec.key
        )
        legends = filter(QWidget.isVisible, panel.findChildren(Legend))
        assert not [
            entry.label for legend in legends for entry in legend.entries if "…" in entry.label
        ]


def test_equal_aspect_map_fits_after_resize(user):
    user.window.open_file("sonar")
    user.wait_until_idle()
    user.explore_page.map_panel.blocks_view.setFixedSize(300, 1200)
    find_layout_defects(user.window)
    user.explore_page.map_panel.blocks_view.setFixedSize(500, 250)
    assert find_layout_defects(user.window) == []
    pixel_width, pixel_height = user.map_plot.view_box.viewPixelSize()
    assert pixel_width == pytest.approx(pixel_height, rel=0.02)
