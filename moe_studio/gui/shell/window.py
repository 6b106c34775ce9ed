"""The main window, which assembles the pages and dispatches opened, pasted and dropped files."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QStackedWidget, QWidget

from moe_studio.common.threads import pause_worker_threads
from moe_studio.data.load import LoadedData
from moe_studio.data.source import DataSource
from moe_studio.gui.export.exporter import Exporter
from moe_studio.gui.export.report_page import ReportPage
from moe_studio.gui.lessons.controller import LESSON_SUFFIXES, LessonController
from moe_studio.gui.lessons.layout import build_lesson_splitter
from moe_studio.gui.lessons.page import LessonsPage
from moe_studio.gui.lessons.panel import LessonPanel
from moe_studio.gui.lessons.presentation import PresentationBar
from moe_studio.gui.pages.data import DataPage
from moe_studio.gui.pages.explore import ExplorePage
from moe_studio.gui.pages.predict import PredictPage
from moe_studio.gui.pages.study import create_study_page
from moe_studio.gui.paint.controller import PaintController
from moe_studio.gui.paint.page import PaintPage
from moe_studio.gui.panels.controls import ErrorBanner, TrainingControls
from moe_studio.gui.panels.data.target_dialog import TargetDialog
from moe_studio.gui.panels.explore.timeline import Timeline
from moe_studio.gui.preferences import open_preferences, restore_layout, save_layout
from moe_studio.gui.project.document import ProjectDocument
from moe_studio.gui.project.recovery import RecoveryBar
from moe_studio.gui.shell.focus import move_focus
from moe_studio.gui.shell.help import HelpController
from moe_studio.gui.shell.navigation import NavigationTargets, PageNavigator
from moe_studio.gui.shell.page_tabs import PageTabs
from moe_studio.gui.state.data_loader import DataLoader
from moe_studio.gui.state.session_state import EXAMPLE_DATASET
from moe_studio.gui.state.viewer import Viewer
from moe_studio.gui.state.worker import Worker
from moe_studio.gui.state.workspace import Workspace
from moe_studio.gui.widgets import theme
from moe_studio.gui.widgets.basic import (
    build_button,
    build_column,
    build_row,
    build_scroll_area,
    wrap_layout,
)
from moe_studio.gui.widgets.dialogs import ALL_FILES_FILTER, show_open_dialog
from moe_studio.project.contents import is_project_file
from moe_studio.studies import STUDIES


def _is_lesson_file(source: str) -> bool:
    return source.lower().endswith(LESSON_SUFFIXES)


class MainWindow(QMainWindow):
    """The pages and the controls above them. `create_main_window` adds the menus."""

    def __init__(self) -> None:
        super().__init__()
        self._can_discard = False
        self._is_started = False
        self._is_closing = False
        self.workspace = Workspace(self)
        self.viewer = Viewer(self.workspace)
        self.paint_controller = PaintController(self.workspace)
        self.document = ProjectDocument(self, self.workspace)
        self.recovery_bar = RecoveryBar(self.document, self.workspace)
        self.training_controls = TrainingControls(self.workspace)
        self.error_banner = ErrorBanner(self.workspace)
        self.open_button = build_button(
            "Open…", "Open a data file, a project or a lesson", self.prompt_to_open
        )
        self._create_pages()
        self._create_tabs()
        self._create_central_widget()
        navigation_targets = NavigationTargets(
            explore=self.explore_page,
            lessons=self.lessons_page,
            data=self.data_page,
            report=self.report_page,
            studies=self.study_pages,
        )
        self.navigator = PageNavigator(
            self.page_tabs, self.page_stack, navigation_targets, self.viewer, self.lesson_controller
        )
        self.help_controller = HelpController(self, self.page_stack)
        self.exporter = Exporter(self, self.viewer)
        self._connect_signals()
        self.setAcceptDrops(True)
        self._update_title()
        screen_size = self.screen().availableSize()
        self.resize(min(screen_size.width(), 1500), min(screen_size.height() - 30, 900))

    def _create_pages(self) -> None:
        self.explore_page = ExplorePage(self.viewer)
        self.data_page = DataPage(self.workspace)
        self.paint_page = PaintPage(self.viewer, self.paint_controller)
        self.predict_page = PredictPage(self.viewer)
        self.study_pages = {
            key: create_study_page(self.workspace, kind) for key, kind in STUDIES.items()
        }
        self.lesson_controller = LessonController(self.viewer, self.document.confirm_lesson_discard)
        self.lessons_page = LessonsPage(self.lesson_controller, self.workspace)
        self.lesson_panel = LessonPanel(self.lesson_controller, self.viewer)
        self.report_page = ReportPage(self.workspace)

    def _create_tabs(self) -> None:
        self.page_stack = QStackedWidget()
        data_pages: dict[str, QWidget] = {
            "Data": self.data_page,
            "Paint": self.paint_page,
            "Predict": self.predict_page,
        }
        study_pages = {STUDIES[key].title: page for key, page in self.study_pages.items()}
        #: The pages and sub-pages, in the order of their keyboard shortcuts.
        self.pages_by_title: dict[str, QWidget] = {
            "Explore": self.explore_page,
            "Lessons": self.lessons_page,
            **data_pages,
            **study_pages,
            "Report": self.report_page,
        }
        for title, page in self.pages_by_title.items():
            page.setProperty("term", f"{title} page")
            self.page_stack.addWidget(page)
        self.page_tabs = PageTabs(
            self.page_stack,
            {
                "Explore": {"Explore": self.explore_page},
                "Data": data_pages,
                "Studies": study_pages,
                "Lessons": {"Lessons": self.lessons_page},
                "Report": {"Report": self.report_page},
            },
        )
        self.tab_bar = self.page_tabs.tab_bar
        training_pages = [self.explore_page, *data_pages.values()]
        self.page_stack.currentChanged.connect(
            lambda: self.training_controls.set_training_available(
                self.page_stack.currentWidget() in training_pages
            )
        )

    def _create_central_widget(self) -> None:
        top_row = build_row(self.page_tabs, self.training_controls, self.open_button, spacing=8)
        top_row.setStretch(1, 1)
        top_bar = wrap_layout(top_row)
        lesson_splitter = build_lesson_splitter(
            self.lesson_controller, self.lesson_panel, self.explore_page, self.page_stack
        )
        # Scrolling keeps every control reachable on a screen that is smaller than a page.
        self.scroll_area = build_scroll_area(lesson_splitter)
        self.scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAsNeeded)
        self.presentation_bar = PresentationBar(
            window=self,
            top_bar=top_bar,
            page_stack=self.page_stack,
            explore_page=self.explore_page,
            lesson_panel=self.lesson_panel,
            controller=self.lesson_controller,
            viewer=self.viewer,
        )
        layout = build_column(
            top_bar,
            self.presentation_bar,
            self.recovery_bar,
            self.error_banner,
            self.scroll_area,
            margin=6,
            spacing=6,
        )
        layout.setStretch(4, 1)
        self.setCentralWidget(wrap_layout(layout))

    def _connect_signals(self) -> None:
        settings_panel = self.explore_page.settings_panel
        settings_panel.first_lesson_button.clicked.connect(self.lessons_page.start_first_lesson)
        settings_panel.open_data_button.clicked.connect(self.prompt_to_open)
        self.presentation_bar.theme_requested.connect(self._apply_theme)
        self.presentation_bar.started.connect(self.navigator.ensure_figure_page)
        self.lesson_panel.glossary_requested.connect(self.help_controller.show_term)
        self.lessons_page.glossary_requested.connect(self.help_controller.show_term)
        self.document.changed.connect(self._update_title)
        self.workspace.data_changed.connect(self._update_title)
        self.workspace.target_requested.connect(self._prompt_for_target)

    @property
    def is_busy(self) -> bool:
        return self.paint_controller.is_publish_pending or any(
            worker.is_busy for worker in self.findChildren(Worker)
        )

    def start_session(self, source: str | None = None) -> None:
        """Restore the layout, show the window, and open `source` or else the example.

        A window without a session neither autosaves nor stores its layout.
        """
        self._is_started = True
        restore_layout(self)
        self.show()
        if source and _is_lesson_file(source):
            self.open_file(EXAMPLE_DATASET)
        self.open_file(source or EXAMPLE_DATASET)
        self.recovery_bar.start_autosave()

    def open_file(self, source: str) -> None:
        if is_project_file(source):
            self.document.open(Path(source))
        elif _is_lesson_file(source):
            self.lesson_controller.open_lesson(Path(source))
        else:
            self.workspace.open_data(source)

    @property
    def active_timeline(self) -> Timeline:
        if self.paint_page.isVisible():
            return self.paint_page.timeline
        return self.explore_page.curves_panel.timeline

    def undo(self) -> None:
        if not self.workspace.warning_editor.undo():
            self._get_undo_target().undo()

    def redo(self) -> None:
        if not self.workspace.warning_editor.undo(is_backward=False):
            self._get_undo_target().undo(is_backward=False)

    def handle_escape(self) -> None:
        """Stop running tasks, or else end the presentation, or else restore a maximised panel."""
        if self.workspace.is_busy or self.workspace.running_study_keys:
            self.workspace.stop_tasks()
        elif self.presentation_bar.is_active:
            self.presentation_bar.toggle_presentation()
        else:
            self.explore_page.restore_panels()

    def prompt_to_open(self) -> None:
        show_open_dialog(self, "Open", ALL_FILES_FILTER, self.open_file)

    def paste_table(self) -> None:
        text = QApplication.clipboard().text()
        self.workspace.open_data(DataSource("Pasted table", text.encode(errors="replace")))

    def select_theme(self, name: str) -> None:
        open_preferences().setValue("theme", name)
        text_scale = theme.get_current_theme().text_scale
        self._apply_theme(replace(theme.THEMES[name], text_scale=text_scale))

    def toggle_projector_mode(self) -> None:
        current_theme = theme.get_current_theme()
        is_enabled = not current_theme.is_projector_mode
        open_preferences().setValue("projector", is_enabled)
        self._apply_theme(current_theme.with_projector_mode(is_enabled, self.screen()))

    def _apply_theme(self, new_theme: theme.Theme) -> None:
        theme.apply_theme(new_theme)
        if self.viewer.frame:
            self.viewer.frame_ready.emit(self.viewer.frame)
        self.paint_page.refresh()
        for page in self.study_pages.values():
            page.refresh()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.UpdateRequest:  # All painting happens within this event.
            with pause_worker_threads():
                return super().event(event)
        if event.type() == QEvent.Type.DevicePixelRatioChange and self.isVisible():
            # The window has moved to a screen with another scale factor.
            self._apply_theme(replace(theme.get_current_theme()))
        return super().event(event)

    def focusNextPrevChild(self, next: bool) -> bool:
        return move_focus(self.centralWidget() or self, next)

    def discard_and_close(self) -> None:
        """Close the window unconditionally, without prompting about unsaved changes."""
        self._can_discard = True
        self.close()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]
        if not paths:
            return
        event.acceptProposedAction()
        path = paths[0]
        is_data_file = not is_project_file(path) and not _is_lesson_file(path)
        if is_data_file and self.predict_page.isVisible():
            self.predict_page.open_file(path)
        else:
            self.open_file(path)

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._can_discard:
            event.ignore()
            self._is_closing = True
            self.document.confirm_lesson_discard(
                lambda: self.document.confirm_discard(self._on_close_confirmed)
            )
            self._is_closing = False
            if not self._can_discard:
                return
        for worker in self.findChildren(Worker):
            worker.close()
        self.recovery_bar.stop_autosave()
        if self.presentation_bar.is_active:
            self.presentation_bar.toggle_presentation()
        if self._is_started:
            self.explore_page.height_allocator.restore_user_sizes()
            save_layout(self)
        super().closeEvent(event)

    def _on_close_confirmed(self) -> None:
        """Close the window once pending exports end. If one fails, stay open and show its error."""
        error_messages = [worker.finish_writes() for worker in self.findChildren(Worker)]
        if any(error_messages):
            self.workspace.set_error_message(" ".join(filter(None, error_messages)))
            return
        self._can_discard = True
        if not self._is_closing:  # Otherwise no prompt was needed, and `closeEvent` continues.
            self.close()

    def _get_undo_target(self) -> PaintController | DataLoader | Workspace | ReportPage:
        """Return the object whose edits Undo and Redo apply to on the visible page."""
        if self.report_page.isVisible():
            return self.report_page
        if self.data_page.isVisible():
            return self.workspace.data_loader
        return self.paint_controller if self.paint_page.isVisible() else self.workspace

    def _prompt_for_target(self, loaded_data: LoadedData) -> None:
        for previous_dialog in self.findChildren(TargetDialog):
            previous_dialog.done(TargetDialog.SUPERSEDED)
        dialog = TargetDialog(self, loaded_data)
        dialog.accepted.connect(
            lambda: self.workspace.confirm_roles(
                loaded_data, *dialog.selected_target, dialog.input_roles
            )
        )
        dialog.rejected.connect(self.workspace.discard_pending_data)
        dialog.view_data_button.clicked.connect(lambda: self.navigator.show_page(self.data_page))
        dialog.open()

    def _update_title(self) -> None:
        if self.document.path:
            name = self.document.path.name
        elif self.workspace.dataset:
            name = self.workspace.dataset.name
        else:
            name = "Untitled"
        # Qt replaces "[*]" by the modified marker, and "[*][*]" by a literal "[*]".
        self.setWindowTitle(f"{name.replace('[*]', '[*][*]')}[*] – MoE Studio")
        self.setWindowModified(self.document.has_unsaved_changes)
