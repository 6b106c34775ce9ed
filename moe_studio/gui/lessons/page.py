"""The page that lists the built-in lessons and those opened from a file."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QImage, QPixmap, QResizeEvent
from PySide6.QtWidgets import QGridLayout, QLabel, QWidget

from moe_studio.common.errors import InputError
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.files import write_atomic
from moe_studio.gui.lessons.controller import LessonController
from moe_studio.gui.state.worker import Worker, to_task_factory
from moe_studio.gui.state.workspace import Workspace
from moe_studio.gui.widgets.basic import (
    Card,
    TextLabel,
    build_button,
    build_column,
    build_row,
    build_scroll_area,
    wrap_layout,
)
from moe_studio.gui.widgets.dialogs import LESSON_FILE_FILTER, show_open_dialog, show_save_dialog

if TYPE_CHECKING:
    from moe_studio.lessons.lesson import Lesson

INTRO_TEXT = (
    "A lesson stays open beside the experiments that its steps set up. To write "
    "your own, save a copy of one, edit it as text, and open it."
)
MAX_LISTED_STEPS = 9
#: The minimum width of a card, in line heights.
MIN_CARD_WIDTH_LINES = 24
MAX_COLUMNS = 3


def _load_builtin_lessons_lazily() -> list[Lesson]:
    # Importing the Markdown parser at module level would slow the launch.
    from moe_studio.lessons.lesson import load_builtin_lessons

    return load_builtin_lessons()


def _format_step_list(lesson: Lesson) -> str:
    """Return the numbered titles of the first `MAX_LISTED_STEPS` steps, one per line."""
    lines = [
        f"{number}.  {elide_text(step.title, 60)}"
        for number, step in enumerate(lesson.steps[:MAX_LISTED_STEPS], 1)
    ]
    if len(lesson.steps) > MAX_LISTED_STEPS:
        lines.append("…")
    return "\n".join(lines)


class LessonCard(Card):
    """Displays the title, steps and buttons of one lesson."""

    def __init__(
        self,
        lesson: Lesson,
        heading: str,
        lesson_controller: LessonController,
        workspace: Workspace,
    ) -> None:
        super().__init__()
        self.lesson = lesson
        self._workspace = workspace
        if lesson.path:
            start_lesson = partial(lesson_controller.open_lesson, lesson.path)
        else:
            start_lesson = partial(lesson_controller.set_step, lesson)
        self.start_button = build_button("Start", f"Start: {lesson.title}", start_lesson)
        self.start_button.setObjectName("primary")
        self.start_button.setAccessibleName(f"Start: {lesson.title}")
        self.save_copy_button = build_button(
            "Save a copy…", "Save this lesson's text, to edit it", self._prompt_to_save_copy
        )
        title_label = TextLabel(elide_text(heading, 90), "title")
        introduction_label = TextLabel(elide_text(lesson.introduction.plain_text, 300))
        button_row = build_row(self.start_button, None, self.save_copy_button)
        body_row = build_row(TextLabel(_format_step_list(lesson), "muted"), spacing=10)
        body_row.setStretch(0, 1)
        if cover_label := self._build_cover_label():
            body_row.addWidget(cover_label)
        self.setLayout(
            build_column(
                title_label, introduction_label, body_row, None, button_row, margin=14, spacing=10
            )
        )

    def _build_cover_label(self) -> QLabel | None:
        """Return a label with the scaled cover image, or `None` if there is no valid image."""
        if not self.lesson.cover_image:
            return None
        pixmap = QPixmap.fromImage(QImage.fromData(self.lesson.cover_image.png))
        if pixmap.isNull():
            return None
        pixel_ratio = self.devicePixelRatioF()
        size = QSize(11, 8) * self.fontMetrics().height() * pixel_ratio
        pixmap = pixmap.scaled(
            size, Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
        )
        pixmap.setDevicePixelRatio(pixel_ratio)
        return QLabel(pixmap=pixmap)

    def _prompt_to_save_copy(self) -> None:
        show_save_dialog(self, "Save a copy of the lesson", self.lesson.file_name, self._save_copy)

    def _save_copy(self, path: Path) -> None:
        try:
            write_atomic(path, self.lesson.source_text.encode())
            self._workspace.set_status(f"Saved {path.name}.")
        except InputError as error:
            self._workspace.set_error_message(str(error))


class LessonsPage(QWidget):
    """Displays a `LessonCard` for each lesson, in a grid that adapts to the width."""

    glossary_requested = Signal(str)

    def __init__(self, lesson_controller: LessonController, workspace: Workspace) -> None:
        super().__init__()
        self._controller = lesson_controller
        self._workspace = workspace
        self.cards: list[LessonCard] = []
        self._user_lessons: dict[Path, Lesson] = {}
        self._builtin_lessons: list[Lesson] = []
        self._column_count = 0
        self._grid = QGridLayout()
        self._grid.setContentsMargins(0, 0, 0, 0)
        self.open_button = build_button(
            "Open a lesson…",
            "Open a lesson's Markdown file",
            lambda: show_open_dialog(
                self,
                "Open a lesson",
                LESSON_FILE_FILTER,
                lambda path: lesson_controller.open_lesson(Path(path)),
            ),
        )
        self.glossary_button = build_button(
            "Glossary", "What the words mean (F1)", lambda: self.glossary_requested.emit("")
        )
        top_row = build_row(
            TextLabel(INTRO_TEXT, "muted"), self.open_button, self.glossary_button, margin=4
        )
        top_row.setStretch(0, 1)
        self.setLayout(build_column(top_row, build_scroll_area(wrap_layout(self._grid))))
        self._load_worker = Worker(self)
        self._first_lesson_worker = Worker(self)
        self._first_lesson_worker.succeeded.connect(self._open_first_lesson)
        self._load_worker.succeeded.connect(self._on_lessons_loaded)
        lesson_controller.step_changed.connect(self._register_user_lesson)

    def start_first_lesson(self) -> None:
        self._first_lesson_worker.submit(to_task_factory(_load_builtin_lessons_lazily))

    def _open_first_lesson(self, lessons: list[Lesson]) -> None:
        self._controller.set_step(lessons[0])

    def showEvent(self, event: object) -> None:
        if not self._builtin_lessons:
            self._load_worker.submit(to_task_factory(_load_builtin_lessons_lazily))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange_cards()

    def _on_lessons_loaded(self, lessons: list[Lesson]) -> None:
        self._builtin_lessons = lessons
        self._rebuild_cards()

    def _register_user_lesson(self) -> None:
        lesson = self._controller.lesson
        if lesson and lesson.path and self._user_lessons.get(lesson.path) != lesson:
            self._user_lessons[lesson.path] = lesson
            self._rebuild_cards()

    def _rebuild_cards(self) -> None:
        for card in self.cards:
            card.hide()
            card.deleteLater()
        lessons_with_headings = [(lesson, lesson.title) for lesson in self._user_lessons.values()]
        for index, lesson in enumerate(self._builtin_lessons):
            heading = f"{index}. {lesson.title}" if index else f"Start here: {lesson.title}"
            lessons_with_headings.append((lesson, heading))
        self.cards = [
            LessonCard(lesson, heading, self._controller, self._workspace)
            for lesson, heading in lessons_with_headings
        ]
        self._column_count = 0
        self._arrange_cards()

    def _arrange_cards(self) -> None:
        min_card_width = MIN_CARD_WIDTH_LINES * self.fontMetrics().height()
        column_count = max(1, min(MAX_COLUMNS, self.width() // min_card_width))
        if column_count == self._column_count:
            return
        self._column_count = column_count
        for column in range(MAX_COLUMNS):
            self._grid.setColumnStretch(column, 1 if column < column_count else 0)
        for index, card in enumerate(self.cards):
            row, column = divmod(index, column_count)
            self._grid.removeWidget(card)
            self._grid.addWidget(card, row, column)
