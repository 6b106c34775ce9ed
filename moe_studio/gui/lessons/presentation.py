"""Presentation mode: one or two full-screen panels, with the timeline and the lesson step."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QMainWindow, QStackedWidget, QWidget

from moe_studio.figures.frame import Frame
from moe_studio.figures.scene.tab import PANEL_NAMES, PanelName
from moe_studio.figures.shared.headline import describe_fold_average, format_error_heading
from moe_studio.gui.lessons.controller import LessonController
from moe_studio.gui.lessons.panel import LessonPanel
from moe_studio.gui.pages.explore import ExplorePage
from moe_studio.gui.pages.study import StudyPage
from moe_studio.gui.state.viewer import Viewer
from moe_studio.gui.widgets import theme
from moe_studio.gui.widgets.basic import ElidedLabel, ValueComboBox, build_row
from moe_studio.gui.widgets.icons import IconButton

#: Joins the panel names in a value of the panel combo box.
_NAME_SEPARATOR = "+"


def _describe_run(frame: Frame) -> str:
    """Return the machine, the data set and the headline error of `frame`, with its folds."""
    scene = frame.scene
    run = scene.run
    subject = f"{run.experiment.machine.title} on {run.dataset.name}"
    if scene.is_before_training or scene.is_previewing:
        return subject
    title = f"{subject} · {format_error_heading(run).lower()} {frame.headline[0].text}"
    if scene.muted_members:
        return f"{title}, without {scene.muted_names}"
    if len(scene.selected_folds) > 1:
        return f"{title}, {describe_fold_average(scene).lower()} {len(scene.selected_folds)} folds"
    return title


class PresentationBar(QWidget):
    """Replaces the menu bar and the page tabs during a presentation.

    PageDown and PageUp open and set up the next and the previous lesson step. Without a lesson,
    they switch the tabs of the maximised panel.
    """

    started = Signal()
    #: The argument is the theme to apply: with large text at the start, the previous at the end.
    theme_requested = Signal(object)

    def __init__(
        self,
        window: QMainWindow,
        top_bar: QWidget,
        page_stack: QStackedWidget,
        explore_page: ExplorePage,
        lesson_panel: LessonPanel,
        controller: LessonController,
        viewer: Viewer,
    ) -> None:
        super().__init__()
        self._window = window
        self._page_stack = page_stack
        self._viewer = viewer
        self._explore_page = explore_page
        self._lesson_panel = lesson_panel
        self._controller = controller
        panels = explore_page.map_panel, explore_page.curves_panel, explore_page.diagnostics_panel
        self._panels = {panel.panel_name: panel for panel in panels}
        self.is_active = False
        #: The panels on the screen, and those that the current lesson step names.
        self._visible_panel_names: tuple[PanelName, ...] = ("map",)
        self._step_panel_names: tuple[PanelName, ...] = ()
        #: The widgets that a presentation hides, and whether each was hidden before it.
        self._was_hidden_by_widget = dict.fromkeys(
            (window.menuBar(), top_bar, explore_page.settings_panel), False
        )
        self._previous_window_state = window.windowState()
        self._previous_text_scale = 1.0
        self.panel_combo = ValueComboBox("Figure", "Which panels fill the screen", min_chars=20)
        self.panel_combo.activated.connect(self._on_panels_selected)
        self.title_label = ElidedLabel("heading")
        self.back_button = IconButton(
            "back", "The step before", "The step before (PageUp)", flat=False
        )
        self.forward_button = IconButton(
            "forward", "The next step", "The next step (PageDown)", flat=False
        )
        self.close_button = IconButton(
            "close", "End the presentation", "End the presentation (Esc or F11)"
        )
        self.close_button.clicked.connect(self.toggle_presentation)
        for button, direction, key in (
            (self.back_button, -1, "PgUp"),
            (self.forward_button, 1, "PgDown"),
        ):
            navigate = partial(self._navigate, direction)
            button.clicked.connect(navigate)
            QShortcut(QKeySequence(key), self).activated.connect(navigate)
        layout = build_row(
            self.panel_combo,
            self.title_label,
            self.back_button,
            self.forward_button,
            self.close_button,
            spacing=10,
        )
        layout.setStretch(1, 1)
        self.setLayout(layout)
        viewer.frame_ready.connect(self._update_titles)
        page_stack.currentChanged.connect(self._update_titles)
        controller.setup_applied.connect(self._select_step_panels)
        controller.step_changed.connect(self._update_layout)
        self.hide()

    def toggle_presentation(self) -> None:
        self.is_active = not self.is_active
        self.setVisible(self.is_active)
        self._lesson_panel.set_controls_visible(not self.is_active)
        self._update_study_sidebars()
        if self.is_active:
            self._start_presentation()
        else:
            self._end_presentation()

    def _start_presentation(self) -> None:
        current_theme = theme.get_current_theme()
        self._previous_window_state = self._window.windowState()
        self._previous_text_scale = current_theme.text_scale
        for widget in self._was_hidden_by_widget:
            self._was_hidden_by_widget[widget] = widget.isHidden()
        self._visible_panel_names = (self._find_active_panel_name(),)
        self.started.emit()
        self._select_step_panels()
        self.theme_requested.emit(current_theme.with_projector_mode(True, self._window.screen()))
        self._window.showFullScreen()

    def _end_presentation(self) -> None:
        for widget, was_hidden in self._was_hidden_by_widget.items():
            widget.setHidden(was_hidden)
        self._explore_page.settings_panel.setVisible(
            not self._controller.lesson or self._lesson_panel.all_settings_checkbox.isChecked()
        )
        self._explore_page.restore_panels()
        previous_theme = replace(theme.get_current_theme(), text_scale=self._previous_text_scale)
        self.theme_requested.emit(previous_theme)
        self._window.setWindowState(self._previous_window_state)

    def _find_active_panel_name(self) -> PanelName:
        """Return the name of the first panel that is maximised or focused, or else "map"."""
        focused_widget = self._window.focusWidget()
        for name, panel in self._panels.items():
            has_focus = focused_widget and panel.isAncestorOf(focused_widget)
            if panel.enlarge_button.isChecked() or has_focus:
                return name
        return "map"

    def _select_step_panels(self) -> None:
        """Maximise the panels that the current lesson step names, if it is set up."""
        setup = self._controller.current_setup
        is_set_up = self._controller.is_setup_active
        self._step_panel_names = setup.presented_panels if setup and is_set_up else ()
        self._visible_panel_names = self._step_panel_names or self._visible_panel_names
        self._update_layout()

    def _on_panels_selected(self) -> None:
        names = self.panel_combo.currentData().split(_NAME_SEPARATOR)
        self._visible_panel_names = tuple(names)
        self._update_layout()

    def _update_layout(self) -> None:
        if not self.is_active:
            return
        for widget in self._was_hidden_by_widget:
            widget.hide()
        for name, panel in self._panels.items():
            panel.enlarge_button.setChecked(name in self._visible_panel_names)
            panel.enlarge_button.hide()
        self._update_study_sidebars()
        self._update_titles()

    def _update_study_sidebars(self) -> None:
        """Hide the settings of the study pages while a lesson, which starts them, is presented."""
        for page in self._page_stack.findChildren(StudyPage):
            page.sidebar.setHidden(self.is_active and self._controller.lesson is not None)

    def _navigate(self, direction: int) -> None:
        """Move by `direction`, 1 or -1, through the lesson's steps or else the panel's tabs."""
        controller = self._controller
        if controller.lesson is None:
            self._panels[self._visible_panel_names[0]].select_adjacent_tab(direction)
        elif 0 <= controller.step_index + direction < len(controller.lesson.steps):
            controller.set_step(controller.lesson, controller.step_index + direction)

    def _update_titles(self) -> None:
        """Name the displayed study or run, and label each panel with its selected tab."""
        if not self.is_active:
            return
        page = self._page_stack.currentWidget()
        frame = self._viewer.frame
        self.panel_combo.setVisible(page is self._explore_page and frame is not None)
        if isinstance(page, StudyPage):
            self.title_label.setText(f"{page.title} study")
            return
        self.title_label.setText(_describe_run(frame) if frame else "")
        if frame is None:
            return
        tab_titles = {
            name: content.tab_titles[content.selected_tab_key]
            for name, content in frame.panels.items()
        }
        single_panels = [(name,) for name in PANEL_NAMES]
        options = {
            _NAME_SEPARATOR.join(names): " + ".join(tab_titles[name] for name in names)
            for names in (self._step_panel_names, *single_panels)
            if names
        }
        self.panel_combo.set_options(options, _NAME_SEPARATOR.join(self._visible_panel_names))
