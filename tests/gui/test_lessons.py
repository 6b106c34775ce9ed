"""Following lessons in the main window, and their isolation from the user's state."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from moe_studio.common.tasks import run_to_completion
from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.history import MAX_UNPINNED_RUNS
from moe_studio.gui.state.session_state import EXAMPLE_DATASET, has_same_content
from moe_studio.machines.adaboost import AdaBoost
from moe_studio.machines.framework.model import GATE_INDEX
from moe_studio.machines.mixture import SoftmaxMixture
from moe_studio.project.file import open_project
from tests.gui.audit import find_layout_defects
from tests.gui.user import UserDriver
from tests.helpers import FIXTURES_DIRECTORY
from tests.lessons.test_files import with_settings


def start_lesson(user, lesson_index):
    user.open_page("Lessons")
    user.click(user.window.lessons_page.cards[lesson_index].start_button)
    return user.window.lesson_panel


@pytest.mark.parametrize("lesson_index", range(9))
@pytest.mark.slow
def test_each_step_applies_its_setup_beside_visible_page(user, lesson_index):
    window = user.window
    panel = start_lesson(user, lesson_index)
    for step in window.lesson_controller.lesson.steps:
        assert panel.heading_label.text() == step.title
        setup = step.setup
        assert panel.isVisible()
        assert window.study_pages.get(setup.page_key, window.explore_page).isVisible()
        assert not user.workspace.error_message
        if setup.page_key == "explore":
            scene = user.frame.scene
            assert scene.run.experiment == setup.experiment
            assert not window.viewer.is_stale
            selected_titles = {
                content.tab_titles[content.selected_tab_key]
                for content in user.frame.panels.values()
            }
            assert selected_titles >= set(setup.tab_titles)
            assert set(setup.presented_panels) <= set(scene.view.tab_keys)
            if "map" in setup.presented_panels:
                assert user.explore_page.map_panel.body.isVisible()
            assert (scene.step == -scene.setup_step_count) == (setup.view_settings.timeline == 0)
            for name in setup.suggested_settings:
                assert panel.isAncestorOf(user.find_setting_editor(name))
        else:
            bias_page = window.study_pages["bias"]
            assert bias_page.study.settings == setup.study_settings
            assert bias_page.study.is_complete
            tab_bar = bias_page.results_panel.tab_bar
            assert tab_bar.tabText(tab_bar.currentIndex()) == setup.tab_titles[0]
        assert panel.explanation_view.text().count("<img") == len(
            panel.explanation_view.rich_text.formulas
        )
        assert not panel.solution_view.isVisible()
        user.click(panel.solution_button)
        assert panel.solution_view.isVisible()
        assert find_layout_defects(window) == []
        user.click(panel.forward_button)
    assert window.lessons_page.isVisible()
    assert not panel.isVisible()
    user.open_page("Explore")
    assert user.explore_page.settings_panel.isVisible()


def test_step_controls_retrain_and_setup_button_resets_them(user):
    user.click(user.window.training_controls.retrain_checkbox)
    panel = start_lesson(user, 1)  # Setup trains even with auto-retrain disabled.
    user.click(user.window.training_controls.retrain_checkbox)
    user.type_text("members", 3)
    assert len(user.frame.scene.committee.members) == 3
    assert not user.explore_page.settings_panel.isVisible()
    user.click(panel.all_settings_checkbox)
    assert user.explore_page.settings_panel.findChild(QWidget, "members").value() == 3
    user.click(panel.setup_button)
    assert len(user.frame.scene.committee.members) == 8
    assert not user.window.viewer.is_stale


def test_lesson_copy_can_be_edited_and_reopened(user, tmp_path):
    user.open_page("Lessons")
    user.click(user.window.lessons_page.cards[4].save_copy_button)
    path = tmp_path / "mine.md"
    user.enter_file_path(path)
    text = path.read_text(encoding="utf-8")
    user.open_page("Explore")
    path.write_text(text.replace("hidden: 1", "hidden: -1", 1), encoding="utf-8")
    user.drop_file(path)
    line_number = text[: text.index("hidden: 1")].count("\n") + 1
    assert user.window.error_banner.message_label.text().startswith(
        f"mine.md, line {line_number}: Hidden units"
    )
    assert not user.window.lesson_panel.isVisible()
    path.write_text(text.replace("hidden: 1", "hidden: 7", 1), encoding="utf-8")
    user.drop_file(path)
    assert user.frame.scene.run.experiment.machine.hidden == 7
    assert not user.window.error_banner.isVisible()


def test_lesson_step_starts_sweep(user, tmp_path):
    lines = "page: sweep", "data: xor", "vary: Hidden units = 1, 3", "and also: experts = 1, 2"
    path = tmp_path / "sweep.md"
    path.write_text(with_settings(*lines, "show: table"))
    user.drop_file(path)
    page = user.window.study_pages["sweep"]
    trials = [trial for trial, _ in page.study.list_successful_results()]
    grid_points = [tuple(trial.varied_settings.values()) for trial in trials]
    assert grid_points == [(1, 1), (1, 2), (3, 1), (3, 2)]
    assert page.results_panel.tab_bar.tabText(page.results_panel.tab_bar.currentIndex()) == "Table"


@pytest.mark.parametrize(
    ("lines", "expected_message"),
    [
        (["data: sine"], "line 6: the target is a number"),
        (["data: xor", "show: Votes"], "line 7"),
        (["data: xor", "inspect: 9"], "line 7: inspect is 9"),
        (["data: xor", "machine: single", "inspect: gate"], "line 8: this machine has no gate"),
    ],
)
def test_error_during_setup_reports_line_number(user, tmp_path, lines, expected_message):
    path = tmp_path / "late.md"
    path.write_text(with_settings(*lines))
    user.drop_file(path)
    assert user.window.error_banner.message_label.text().startswith(f"late.md, {expected_message}")


def test_controls_panels_and_lesson_links_open_glossary(user):
    def read_term_and_close():
        glossary = user.window.help_controller.glossary_dialog
        assert glossary.isVisible()
        term = glossary.heading_label.text()
        glossary.close()
        user.window.activateWindow()
        user.wait_until_idle()
        return term

    user.find_setting_editor("gate_hidden").setFocus()
    assert "F1" in user.find_setting_editor("gate_hidden").toolTip()
    user.press_keys("F1")
    assert read_term_and_close() == "Hidden unit"
    user.select_tab(user.explore_page.diagnostics_panel, "Divisor")
    user.select_from_more_menu(user.explore_page.diagnostics_panel, "Explain this view")
    assert read_term_and_close() == "Divisor"
    start_lesson(user, 1).explanation_view.setFocus(Qt.FocusReason.TabFocusReason)
    user.press_keys("Tab")
    user.press_keys("Return")
    assert read_term_and_close() == "Weight"
    glossary = user.window.help_controller.glossary_dialog
    user.qtbot.keyClicks(glossary.search_edit, "rprop")
    assert glossary.heading_label.text() == "Optimiser"
    user.qtbot.keyClicks(glossary.search_edit, "zzz")
    assert glossary.heading_label.text() == "Nothing matches"


@pytest.mark.slow
def test_closing_lesson_restores_user_run(user):
    user.drop_file(FIXTURES_DIRECTORY / "windows_1252.csv")
    user.open_page("Explore")
    user.type_text("experts", 2)
    user.select_tab(user.explore_page.map_panel, "Gate")
    run = user.workspace.run
    panel = start_lesson(user, 5)
    for epochs in range(1, MAX_UNPINNED_RUNS + 2):
        user.workspace.update_settings(epochs=epochs)
        user.wait_until_idle()
    user.click(panel.forward_button)
    user.click(panel.close_button)
    assert user.frame.scene.run is run
    assert user.frame.panels["map"].selected_tab_key == "gate"
    assert not user.window.viewer.is_stale
    assert not any(entry.is_pinned for entry in user.workspace.history)
    user.select_option(user.explore_page.settings_panel.machine_combo, "mixture")
    assert user.workspace.experiment.machine == SoftmaxMixture()


def test_data_opened_during_lesson_remain_after_closing(user):
    panel = start_lesson(user, 0)
    user.drop_file(FIXTURES_DIRECTORY / "windows_1252.csv")
    user.click(panel.close_button)
    assert user.workspace.dataset.name == "windows_1252.csv"


def test_closing_lesson_restores_user_study(user):
    user.open_page("Bias")
    user.type_text("sets", 3)
    user.click(user.window.study_pages["bias"].start_button)
    user_study = user.window.study_pages["bias"].study
    panel = start_lesson(user, 2)
    user.select_option(panel.step_combo, 2)
    assert user.window.study_pages["bias"].study is not user_study
    user.click(panel.close_button)
    assert user.window.study_pages["bias"].study is user_study


@pytest.mark.slow
def test_saving_during_lesson_saves_user_state(user, tmp_path):
    window = user.window
    bias_page = user.window.study_pages["bias"]
    user.open_page("Bias")
    user.type_text("sets", 3)
    user.click(bias_page.start_button)
    user.open_page("Explore")
    user.click(window.training_controls.retrain_checkbox)
    user.drop_file(FIXTURES_DIRECTORY / "windows_1252.csv")  # No training starts.
    user.trigger_menu_action("Save project")
    path = tmp_path / "p.moe"
    user.enter_file_path(path)
    user.type_text("experts", 2)
    user_state = user.workspace.state
    panel = start_lesson(user, 2)
    user.select_option(panel.step_combo, 2)
    assert bias_page.study.settings.sets == 20
    assert has_same_content(window.document.build_autosave_project(), user_state)
    window.close()
    user.click_dialog_button("Save")
    saved_project = run_to_completion(open_project(path))
    assert (
        saved_project.studies["bias"].settings.sets
        == saved_project.study_settings["bias"].sets
        == 3
    )
    assert (saved_project.loaded_data.title, saved_project.experiment) == (
        "windows_1252.csv",
        user_state.experiment,
    )


@pytest.mark.slow
def test_lesson_does_not_modify_user_state(user, tmp_path):
    user.type_text("experts", 2)
    user.open_page("Sweep")
    user.type_text(user.window.study_pages["sweep"].value_edits[0], "3, 5")
    user.trigger_menu_action("Save project")
    user.enter_file_path(tmp_path / "p.moe")
    user_state = user.workspace.state
    steps = [
        ("data: moons", "machine: adaboost", "rounds: 1"),
        ("page: sweep", "data: xor", "vary: hidden = 1, 2", "epochs: 3"),
        ("page: compare", "data: moons", "epochs: 3"),
    ]
    text = "# Mine\n" + "".join(with_settings(*lines).removeprefix("# Title") for lines in steps)
    path = tmp_path / "mine.md"
    path.write_text(text)
    user.drop_file(path)
    for _ in steps:
        assert not user.window.isWindowModified()
        comparison_study = user.window.study_pages["compare"].study
        user.click(user.window.lesson_panel.forward_button)
    assert AdaBoost() in [trial.experiment.machine for trial in comparison_study.trials]
    assert user.workspace.state is user_state
    user.open_page("Sweep")
    assert user.window.study_pages["sweep"].value_edits[0].text() == "3, 5"
    user.trigger_menu_action("Undo")
    assert user.workspace.experiment == Experiment()


def test_closing_lesson_prompts_to_save_painting(user, tmp_path):
    panel = start_lesson(user, 0)
    user.open_page("Paint")
    user.paint_stroke((200, 150), (400, 150))
    painting = user.window.paint_controller.painting
    user.click(panel.close_button)
    user.click_dialog_button("Save it as a project…")
    user.enter_file_path(tmp_path / "lesson.moe")
    saved_project = run_to_completion(open_project(tmp_path / "lesson.moe"))
    assert len(saved_project.painting.class_codes) == len(painting.class_codes) > 0
    assert not panel.isVisible()
    assert not len(user.window.paint_controller.painting.class_codes)


def test_welcome_section_is_visible_until_first_edit(user):
    settings_panel = user.explore_page.settings_panel
    user.click(settings_panel.first_lesson_button)
    assert (
        user.frame.scene.run.experiment
        == user.window.lesson_controller.current_step.setup.experiment
    )
    user.click(user.window.lesson_panel.close_button)
    user.open_page("Explore")
    assert settings_panel.open_data_button.isVisible()
    user.type_text("experts", 2)
    assert not settings_panel.open_data_button.isVisible()


def list_visible_panels(user):
    page = user.explore_page
    panels = page.map_panel, page.curves_panel, page.diagnostics_panel
    return [panel.panel_name for panel in panels if panel.isVisible()]


@pytest.mark.slow
def test_presentation_shows_named_panels_under_their_titles(user, tmp_path):
    steps = [
        ("data: xor", "repeats: 2", "scope: mean", "present: Bound, Partition"),
        ("data: xor", "show: Confusion, Gate"),
        ("data: xor", "machine: mixture", "inspect: gate", "present: Inside"),
        ("page: bias", "sets: 3", "epochs: 5"),
    ]
    text = "# Mine\n" + "".join(with_settings(*lines).removeprefix("# Title") for lines in steps)
    path = tmp_path / "mine.md"
    path.write_text(text)
    user.drop_file(path)
    user.trigger_menu_action("Present, full screen")
    bar = user.window.presentation_bar
    assert list_visible_panels(user) == ["map", "diagnostics"]
    assert user.explore_page.curves_panel.timeline.isVisible()
    assert bar.panel_combo.currentText() == "Partition + Bound"
    assert bar.title_label.text().endswith(f"{user.frame.headline[0].text}, mean of 4 folds")
    user.select_option(bar.panel_combo, "diagnostics")
    assert list_visible_panels(user) == ["diagnostics"]
    user.click(bar.forward_button)
    assert list_visible_panels(user) == ["curves"]
    assert bar.panel_combo.currentText() == "Confusion"
    user.click(bar.forward_button)
    assert bar.panel_combo.currentText() == "Inside"
    assert user.frame.scene.view.member_index == GATE_INDEX
    user.click(bar.forward_button)
    sidebar = user.window.study_pages["bias"].sidebar
    assert bar.title_label.text() == "Bias study"
    assert not bar.panel_combo.isVisible()
    assert not sidebar.isVisible()
    user.click(bar.close_button)
    assert sidebar.isVisible()
    user.open_page("Explore")
    assert list_visible_panels(user) == ["map", "curves", "diagnostics"]


def test_lesson_opened_at_launch_is_set_up(new_window, qtbot, tmp_path):
    path = tmp_path / "mine.md"
    path.write_text(with_settings("data: xor", "experts: 2"))
    user = UserDriver(new_window(), qtbot)
    user.window.start_session(str(path))
    user.wait_until_idle()
    assert user.window.lesson_controller.is_setup_active
    assert user.frame.scene.dataset.name == "XOR"
    user.click(user.window.lesson_panel.close_button)
    assert user.workspace.loaded_data.source.name == EXAMPLE_DATASET
    assert user.workspace.run.is_complete
