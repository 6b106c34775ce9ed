"""A seeded driver that performs random actions, mostly without waiting for their results."""

import json
import random
import zipfile
from collections import Counter
from dataclasses import replace

from PySide6.QtCore import QEventLoop, QPoint, Qt, QTimer
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractScrollArea,
    QApplication,
    QFileDialog,
    QLineEdit,
    QMenu,
    QTabBar,
    QWidget,
)

from moe_studio.common.tasks import run_to_completion
from moe_studio.experiment.experiment import SETTING_NAMES
from moe_studio.gui.pages.study import StudyPage
from moe_studio.gui.panels.data.target_dialog import TargetDialog
from moe_studio.gui.panels.explore.tabbed import TabbedPanel
from moe_studio.gui.render.diagram import DiagramCanvas
from moe_studio.gui.render.plots.legend import Legend
from moe_studio.gui.render.plots.plot import InteractivePlot
from moe_studio.gui.state.session_state import has_same_content
from moe_studio.gui.state.study_runner import StudyRunner
from moe_studio.gui.widgets.basic import ValueComboBox
from moe_studio.gui.widgets.form import NumberSpinBox
from moe_studio.lessons.lesson import load_builtin_lessons
from moe_studio.machines import MACHINES
from moe_studio.project.file import save_project
from moe_studio.settings import find_setting
from tests.gui.user import LEFT_BUTTON
from tests.helpers import FAULTS_DIRECTORY, FIXTURES_DIRECTORY

LESSONS = load_builtin_lessons()
SHORTCUTS = (
    "F1",
    "F5",
    "Esc",
    "F6",
    "F7",
    "F8",
    "Ctrl+Z",
    "Ctrl+Z",
    "Ctrl+Shift+Z",
    "Space",
    "PgDown",
    "PgUp",
    "Ctrl+Shift+R",
    "F11",
)
MENU_ACTIONS = (
    "Save project",
    "Open…",
    "Copy as Python",
    "Reload",
    "Zoom in",
    "Export all…",
    "Present, full screen",
)
THEME_ACTIONS = "Dark theme", "Light theme", "Projector: larger text and lines"


def run_event_loop(duration_ms):
    event_loop = QEventLoop()
    QTimer.singleShot(duration_ms, event_loop.quit)
    event_loop.exec()


class LessonIsolationChecker:
    """Asserts that a lesson does not modify the user's state.

    Only the user may change that state during a lesson: by editing the report, by saving, which
    marks the runs as saved, and through a study that was already running when the lesson started.
    """

    def __init__(self, window, project_path):
        self.window = window
        self.workspace = window.workspace
        self.project_path = project_path
        self.finished_lesson_count = 0
        #: The expected user state, and its serialised form. Both are `None` outside a lesson.
        self.expected_state = None
        self.expected_file_content = None
        #: The cache key of each study that was running when the lesson started, by study key.
        self.running_cache_keys = {}
        self.workspace.state_replaced.connect(self.on_state_replaced)

    def check_user_state(self):
        if self.expected_state is None:
            return
        state = self.workspace.user_state
        expected_studies = dict(self.expected_state.studies)
        for key, study in state.studies.items():
            if key in self.running_cache_keys and study.cache_key == self.running_cache_keys[key]:
                expected_studies[key] = study
        expected_history = self.expected_state.history
        if _describe_history(state.history) == _describe_history(expected_history):
            expected_history = state.history
        expected_state = replace(
            self.expected_state,
            report=state.report,
            studies=expected_studies,
            history=expected_history,
        )
        assert has_same_content(state, expected_state)
        if not has_same_content(expected_state, self.expected_state):
            self.set_expected_state(expected_state)

    def on_state_replaced(self):
        user_state = self.workspace.user_state
        if self.workspace.is_in_lesson:
            if self.expected_state is None:
                self.set_expected_state(user_state)
                studies = [runner.study for runner in self.window.findChildren(StudyRunner)]
                self.running_cache_keys = {study.key: study.cache_key for study in studies if study}
        elif self.expected_state:
            # The token differs if an opened project has replaced the user's state.
            if user_state.document_token is self.expected_state.document_token:
                self.check_restored_state()
            self.expected_state = None
            self.expected_file_content = None

    def check_restored_state(self):
        self.check_user_state()
        assert self.workspace.state is self.workspace.user_state
        # The member under the pointer is not restored.
        expected_view = replace(self.expected_state.view, highlighted_member=None)
        _assert_equal(vars(self.window.viewer.view), vars(expected_view))
        _assert_equal(self.serialise_state(self.workspace.user_state), self.expected_file_content)
        self.finished_lesson_count += 1

    def set_expected_state(self, state):
        self.expected_state = state
        view = replace(state.view, highlighted_member=None)
        self.expected_file_content = self.serialise_state(replace(state, view=view))

    def serialise_state(self, state):
        """Return the project record and the checksums of the file that `state` saves to."""
        project = self.window.document.build_project(state)
        run_to_completion(save_project(project, self.project_path))
        with zipfile.ZipFile(self.project_path) as archive:
            record = json.loads(archive.read("project.json"))
            return record, json.loads(archive.read("manifest.json"))["sha256"]


class RandomUser:
    def __init__(self, user, seed, output_directory):
        self.user = user
        self.window = user.window
        self.qtbot = user.qtbot
        self.rng = random.Random(seed)
        self.output_directory = output_directory
        #: How often each action, dialog and check has occurred.
        self.event_counts = Counter()
        self.action_weights = {
            self.select_option: 22,
            self.step_spinbox: 14,
            self.switch_tab: 16,
            self.click_button: 18,
            self.click_timeline: 6,
            self.click_diagnostics_plot: 2,
            self.press_shortcut: 9,
            self.move_focus: 7,
            self.drag_in_scroll_area: 7,
            self.edit_diagram_or_handle: 5,
            self.trigger_menu_action: 5,
            self.toggle_layer: 3,
            self.edit_report: 4,
            self.add_preparation_step: 2,
            self.switch_theme: 0.5,
            self.stop_and_check: 3,
            self.start_or_close_lesson: 3,
        }
        self.lesson_checker = LessonIsolationChecker(
            self.window, output_directory.parent / "user-state.moe"
        )
        self.popup_timer = QTimer(self.window, interval=100)
        self.popup_timer.timeout.connect(self.close_popup_menu)
        self.popup_timer.start()

    def close_popup_menu(self):
        """Close the active menu, because a click on a menu button blocks until then."""
        popup = QApplication.activePopupWidget()
        if isinstance(popup, QMenu):
            popup.close()

    def perform_random_action(self):
        action = self.rng.choices(list(self.action_weights), list(self.action_weights.values()))[0]
        if dialog := QApplication.activeModalWidget():
            self.respond_to_dialog(dialog)
            self.event_counts[type(dialog).__name__] += 1
        else:
            self.window.activateWindow()
            action()
            self.event_counts[action.__name__] += 1
        run_event_loop(self.rng.choice([0, 0, 5, 20, 60]))
        self.lesson_checker.check_user_state()

    def start_or_close_lesson(self):
        controller = self.window.lesson_controller
        if controller.lesson and self.rng.random() < 0.5:
            self.user.click(self.window.lesson_panel.close_button, wait=False)
        else:
            lesson = self.rng.choice(LESSONS)
            controller.set_step(lesson, self.rng.randrange(len(lesson.steps)))

    def select_option(self):
        combo = self.sample_widget(ValueComboBox)
        if combo and combo.count():
            index = self.rng.randrange(combo.count())
            if combo.model().item(index).isEnabled():
                combo.setCurrentIndex(index)
                combo.activated.emit(index)

    def step_spinbox(self):
        if spinbox := self.sample_widget(NumberSpinBox):
            key = self.rng.choice([Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageDown])
            self.qtbot.keyClick(spinbox, key)

    def switch_tab(self):
        if self.rng.random() < 0.3 and (panel := self.sample_widget(TabbedPanel)):
            actions = panel.more_button.popup_menu.actions()
            self.rng.choice([action for action in actions if action.isVisible()]).trigger()
            return
        tab_bar = self.window.tab_bar if self.rng.random() < 0.4 else self.sample_widget(QTabBar)
        should_open_explore = tab_bar is self.window.tab_bar and self.rng.random() < 0.5
        if tab_bar and tab_bar.isVisible() and tab_bar.count():
            index = 0 if should_open_explore else self.rng.randrange(tab_bar.count())
            self.qtbot.mouseClick(tab_bar, LEFT_BUTTON, pos=tab_bar.tabRect(index).center())

    def click_button(self):
        self.user.click(self.sample_widget(QAbstractButton), wait=False)

    def click_timeline(self):
        slider = self.window.active_timeline.slider
        if slider.isVisible():
            self.qtbot.mouseClick(slider, LEFT_BUTTON, pos=self.sample_position(slider))

    def click_diagnostics_plot(self):
        """Click in a plot whose bars may be links, such as those of the Importance tab."""
        if plot := self.sample_widget(InteractivePlot, self.window.explore_page.diagnostics_panel):
            viewport = plot.viewport()
            self.qtbot.mouseClick(viewport, LEFT_BUTTON, pos=self.sample_position(viewport))

    def press_shortcut(self):
        self.user.press_keys(self.rng.choice(SHORTCUTS), wait=False)

    def move_focus(self):
        for _ in range(self.rng.randrange(1, 6)):
            self.user.press_keys("Tab", wait=False)

    def drag_in_scroll_area(self):
        if scroll_area := self.sample_widget(QAbstractScrollArea, self.window.page_stack):
            viewport = scroll_area.viewport()
            position = self.sample_position(viewport)
            self.qtbot.mousePress(viewport, LEFT_BUTTON, pos=position)
            for _ in range(self.rng.choice([0, 3])):
                position = self.sample_position(viewport)
                self.qtbot.mouseMove(viewport, position)
            self.qtbot.mouseRelease(viewport, LEFT_BUTTON, pos=position)

    def edit_diagram_or_handle(self):
        """Click and press a key in a diagram, or else drag a centre or the probe on the map."""
        if canvas := self.sample_widget(DiagramCanvas):
            self.qtbot.mouseClick(canvas, LEFT_BUTTON, pos=self.sample_position(canvas))
            key = self.rng.choice([Qt.Key.Key_Space, Qt.Key.Key_Return, Qt.Key.Key_Up])
            self.qtbot.keyClick(canvas, key)
            return
        plot = self.sample_widget(InteractivePlot, self.window.explore_page.map_panel)
        if plot and plot.handle_controller.handles:
            handle = self.rng.choice(plot.handle_controller.handles)
            viewport = plot.viewport()
            start_position = self.user.to_pixel_position(plot, handle.x, handle.y)
            end_position = self.sample_position(viewport)
            self.qtbot.mousePress(viewport, LEFT_BUTTON, pos=start_position)
            self.qtbot.mouseMove(viewport, end_position)
            run_event_loop(self.rng.choice([0, 30]))
            self.qtbot.mouseRelease(viewport, LEFT_BUTTON, pos=end_position)

    def toggle_layer(self):
        """Click a random position in a legend, or trigger an action of the layers menu."""
        legend = self.sample_widget(Legend) if self.rng.random() < 0.5 else None
        if legend:
            self.qtbot.mouseClick(legend, LEFT_BUTTON, pos=self.sample_position(legend))
        else:
            layers_menu = self.window.explore_page.map_panel.layers_button.popup_menu
            self.rng.choice(layers_menu.actions()).trigger()

    def edit_report(self):
        text_edit = self.window.report_page.text_edit
        checkbox = self.window.report_page.full_tables_checkbox
        if checkbox.isVisible() and self.rng.random() < 0.3:
            checkbox.click()
        elif text_edit.isVisible() and text_edit.isEnabled():
            editor = self.rng.choice([text_edit, text_edit, self.window.report_page.author_edit])
            texts = ["<b>x</b> ", "$a^ & ", "$a^$ ", "# *words* "]
            self.qtbot.keyClicks(editor, self.rng.choice(texts))
        elif panel := self.sample_widget(TabbedPanel):
            panel.panel_actions.report_action.trigger()

    def add_preparation_step(self):
        """Trigger an entry of the Add step menu, or of a cell's context menu."""
        page = self.window.data_page
        self.window.navigator.show_page(page)
        menu = page.steps_panel.add_menu if page.steps_panel.add_button.isEnabled() else None
        if self.rng.random() < 0.6:
            page.cells_view.customContextMenuRequested.emit(self.sample_position(page.cells_view))
            menu = QApplication.activePopupWidget()
        if isinstance(menu, QMenu) and page.steps_panel.isVisible():
            self.rng.choice([action for action in menu.actions() if action.text()]).trigger()
            menu.close()

    def trigger_menu_action(self):
        self.user.trigger_menu_action(self.rng.choice(MENU_ACTIONS), wait=False)

    def switch_theme(self):
        self.user.trigger_menu_action(self.rng.choice(THEME_ACTIONS), wait=False)

    def stop_and_check(self):
        """Stop all long tasks, then assert that visible results are current or marked as stale."""
        run_event_loop(200)
        self.window.workspace.stop_tasks()
        self.window.explore_page.curves_panel.timeline.pause()
        self.user.wait_until_idle()
        assert "Something went wrong" not in self.window.workspace.error_message
        page = self.window.page_stack.currentWidget()
        if page is self.window.explore_page:
            self.check_explore_page(page)
        elif isinstance(page, StudyPage) and page.study and page.start_button.isEnabled():
            is_marked_stale = page.results_panel.subject_label.property("tone") == "warning"
            assert is_marked_stale != (page.study.cache_key == page.build_study().cache_key)
            self.event_counts["checked a study"] += 1
        self.event_counts["checked after a lesson"] = self.lesson_checker.finished_lesson_count

    def check_explore_page(self, page):
        workspace = self.window.workspace
        frame = self.window.viewer.frame
        settings = workspace.experiment.to_settings()
        for editor in self.window.centralWidget().findChildren(QWidget):
            name = editor.objectName()
            if name in SETTING_NAMES and editor.isVisible() and editor.isEnabled():
                assert _read_editor_value(editor) == settings[name], name
        assert page.settings_panel.machine_combo.currentData() == settings["machine"]
        assert page.settings_panel.dataset_combo.currentData() == workspace.loaded_data.source.key
        run = frame.scene.run
        is_current = run.dataset is workspace.dataset and run.experiment == workspace.experiment
        assert [overlay.isHidden() for overlay in page.stale_overlays] == [is_current] * 3
        assert page.diagnostics_panel.error_label.text() == frame.headline[0].text
        self.event_counts["checked Explore, " + ("current" if is_current else "stale")] += 1

    def respond_to_dialog(self, dialog):
        if isinstance(dialog, QFileDialog):
            dialog.findChild(QLineEdit, "fileNameEdit").setText(str(self.sample_path(dialog)))
            dialog.accept()
            if dialog.isVisible():
                dialog.reject()
        elif isinstance(dialog, TargetDialog) and self.rng.random() < 0.3:
            dialog.search_edit.setText(self.rng.choice(["", "a", "e", "no such column"]))
        else:
            self.user.click(self.sample_widget(QAbstractButton, dialog), wait=False)

    def sample_widget(self, widget_class, parent=None):
        """Return a random visible and enabled `widget_class` under `parent`, or `None`."""
        widgets = (parent or self.window).findChildren(widget_class)
        candidates = [widget for widget in widgets if widget.isVisible() and widget.isEnabled()]
        return self.rng.choice(candidates) if candidates else None

    def sample_position(self, widget):
        x = self.rng.randrange(max(1, widget.width()))
        y = self.rng.randrange(max(1, widget.height()))
        return QPoint(x, y)

    def sample_path(self, dialog):
        """Return a path for the file `dialog`. A file to open is a fixture or an earlier output."""
        if dialog.fileMode() == QFileDialog.FileMode.Directory:
            return self.output_directory
        if dialog.acceptMode() == QFileDialog.AcceptMode.AcceptSave:
            return self.output_directory / f"{self.event_counts.total()}.{dialog.defaultSuffix()}"
        fixture_paths = sorted([*FIXTURES_DIRECTORY.glob("*.*"), *FAULTS_DIRECTORY.iterdir()])
        output_paths = sorted(self.output_directory.glob("*.*")) or [""]
        return self.rng.choice(self.rng.choice([fixture_paths, output_paths]))


def _describe_history(history):
    """Return the fields of each history entry as a dictionary, ignoring `is_saved`."""
    return [vars(replace(entry, is_saved=True)) for entry in history]


def _assert_equal(actual, expected, path=""):
    """Compare nested containers, and report the `path` of the first difference."""
    if isinstance(actual, dict) and isinstance(expected, dict) and actual.keys() == expected.keys():
        keys = actual.keys()
    elif (
        isinstance(actual, list | tuple)
        and type(actual) is type(expected)
        and len(actual) == len(expected)
    ):
        keys = range(len(actual))
    elif actual == expected:
        return
    else:
        raise AssertionError(f"{path}: expected {str(expected)[:200]}, got {str(actual)[:200]}")
    for key in keys:
        _assert_equal(actual[key], expected[key], f"{path}/{key}")


def _read_editor_value(editor):
    if isinstance(editor, ValueComboBox):
        return editor.currentData()
    if isinstance(editor, QLineEdit):
        return find_setting(editor.objectName(), *MACHINES.values()).parse_value(editor.text())
    return editor.value() if isinstance(editor, NumberSpinBox) else editor.isChecked()
