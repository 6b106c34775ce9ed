"""The panel that displays the current lesson step beside the pages."""

from PySide6.QtCore import QSize, QTimer, Signal
from PySide6.QtWidgets import QCheckBox

from moe_studio.gui.lessons.controller import LessonController
from moe_studio.gui.panels.forms import ExperimentForms
from moe_studio.gui.render.rich_text import RichTextView
from moe_studio.gui.state.viewer import Viewer
from moe_studio.gui.widgets.basic import (
    Card,
    TextLabel,
    ValueComboBox,
    build_button,
    build_column,
    build_row,
    build_scroll_area,
    describe_widget,
    wrap_layout,
)
from moe_studio.gui.widgets.icons import IconButton


class LessonPanel(Card):
    """Displays the text and the controls of the current step."""

    glossary_requested = Signal(str)

    def __init__(self, lesson_controller: LessonController, viewer: Viewer) -> None:
        super().__init__()
        self._controller = lesson_controller
        self.title_label = TextLabel(variant="muted")
        self.heading_label = TextLabel(variant="title")
        self.close_button = IconButton(
            "close",
            "Close the lesson",
            "Close the lesson, and go back to your own work",
        )
        self.close_button.clicked.connect(lambda: lesson_controller.close_lesson())
        self.explanation_view = RichTextView()
        self.observation_view = RichTextView()
        self.question_view = RichTextView()
        self.solution_view = RichTextView("good")
        for text_view in (
            self.explanation_view,
            self.observation_view,
            self.question_view,
            self.solution_view,
        ):
            text_view.linkActivated.connect(self.glossary_requested)
        self.setup_button = build_button(
            "Reset the step",
            "Restore this step's data, settings and tabs",
            lesson_controller.start_setup,
        )
        self.solution_button = build_button("Show the answer", "Think first", self._toggle_solution)
        self.try_forms = ExperimentForms(viewer, ())
        self._observation_section = wrap_layout(
            build_column(TextLabel("Look", "heading"), self.observation_view, spacing=2)
        )
        self._try_section = wrap_layout(
            build_column(TextLabel("Try", "heading"), *self.try_forms.section_layouts.values())
        )
        self._question_section = wrap_layout(
            build_column(TextLabel("Question", "heading"), self.question_view, spacing=2)
        )
        step_layout = build_column(
            self.heading_label,
            self.explanation_view,
            self._observation_section,
            self._try_section,
            self._question_section,
            self.solution_button,
            self.solution_view,
            None,
            spacing=9,
        )
        self.scroll_area = build_scroll_area(wrap_layout(step_layout))
        self.all_settings_checkbox = describe_widget(
            QCheckBox("All settings"), "All settings", "Show Explore's own column of settings too"
        )
        self.back_button = build_button(
            "Back",
            "The step before",
            lambda: self._navigate_to_step(lesson_controller.step_index - 1),
        )
        self.step_combo = ValueComboBox("Step", "Go to any step", min_chars=5)
        self.step_combo.activated.connect(self._navigate_to_step)
        self.forward_button = build_button(
            "Next",
            "The next step",
            lambda: self._navigate_to_step(lesson_controller.step_index + 1),
        )
        self.forward_button.setObjectName("primary")
        title_row = build_row(self.title_label, self.close_button)
        title_row.setStretch(0, 1)
        navigation_row = build_row(self.back_button, self.step_combo, self.forward_button)
        navigation_row.setStretch(1, 1)
        setup_row = build_row(self.all_settings_checkbox, None, self.setup_button)
        self._controls = wrap_layout(build_column(setup_row, navigation_row, spacing=6))
        self.setLayout(
            build_column(title_row, self.scroll_area, self._controls, margin=10, spacing=6)
        )
        lesson_controller.step_changed.connect(self._show_current_step)
        lesson_controller.setup_applied.connect(self._update_setup_controls)
        viewer.workspace.settings_changed.connect(self._update_setup_controls)
        self.hide()

    def minimumSizeHint(self) -> QSize:
        """Narrower without the controls, so that two presented panels fit beside the lesson."""
        width_lines = 14 if self._controls.isHidden() else 18
        return QSize(width_lines * self.fontMetrics().height(), super().minimumSizeHint().height())

    def set_controls_visible(self, is_visible: bool) -> None:
        """Show or hide the navigation controls, which the presentation bar replaces."""
        self._controls.setVisible(is_visible)
        self.updateGeometry()

    def _navigate_to_step(self, step_index: int) -> None:
        if self._controller.lesson and step_index < len(self._controller.lesson.steps):
            self._controller.set_step(self._controller.lesson, step_index)
        else:
            self._controller.close_lesson(is_finished=True)

    def _show_current_step(self) -> None:
        lesson = self._controller.lesson
        step = self._controller.current_step
        step_index = self._controller.step_index
        self.setVisible(lesson is not None)
        if lesson is None or step is None:
            return
        self.title_label.setText(f"{step_index + 1} of {len(lesson.steps)} · {lesson.title}")
        self.heading_label.setText(step.title)
        self.explanation_view.show_rich_text(
            step.description if step_index else lesson.introduction + step.description
        )
        self.observation_view.show_rich_text(step.observation_text)
        self.question_view.show_rich_text(step.question_text)
        self.solution_view.show_rich_text(step.answer_text)
        self.setup_button.setVisible(step.setup is not None)
        self.all_settings_checkbox.setVisible(
            step.setup is None or step.setup.page_key == "explore"
        )
        self._observation_section.setVisible(bool(step.observation_text.html))
        self._question_section.setVisible(bool(step.question_text.html))
        self.solution_button.setVisible(bool(step.answer_text.html))
        self.solution_view.hide()
        self.solution_button.setText("Show the answer")
        step_labels = {
            index: f"{index + 1}. {lesson_step.title}"
            for index, lesson_step in enumerate(lesson.steps)
        }
        self.step_combo.set_options(step_labels, step_index)
        self.back_button.setEnabled(step_index > 0)
        self.forward_button.setText("Next" if step_index + 1 < len(lesson.steps) else "Finish")
        self._update_setup_controls()
        self.forward_button.setFocus()
        self.scroll_area.verticalScrollBar().setValue(0)

    def _update_setup_controls(self) -> None:
        setup = self._controller.current_setup
        is_active = self._controller.is_setup_active
        self.try_forms.set_allowed_names(setup.suggested_settings if setup and is_active else ())
        self._try_section.setVisible(bool(self.try_forms.allowed_names))

    def _toggle_solution(self) -> None:
        is_visible = self.solution_view.isHidden()
        self.solution_view.setVisible(is_visible)
        self.solution_button.setText("Hide the answer" if is_visible else "Show the answer")
        if is_visible:
            QTimer.singleShot(
                20, self, lambda: self.scroll_area.ensureWidgetVisible(self.solution_view, 0, 0)
            )
