"""Page switching in response to the user, a lesson, a report item or an opened file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QStackedWidget, QWidget

from moe_studio.gui.export.report_page import ReportPage
from moe_studio.gui.lessons.controller import LessonController
from moe_studio.gui.pages.data import DataPage
from moe_studio.gui.pages.study import StudyPage
from moe_studio.gui.paint.page import PaintPage
from moe_studio.gui.shell.page_tabs import PageTabs
from moe_studio.gui.state.viewer import Viewer
from moe_studio.project.report import ReportItem

if TYPE_CHECKING:
    from moe_studio.lessons.setup import StepSetup


@dataclass(frozen=True)
class NavigationTargets:
    """The pages that an event can switch to."""

    explore: QWidget
    lessons: QWidget
    data: DataPage
    report: ReportPage
    #: The page of each study, by study key.
    studies: Mapping[str, StudyPage]


class PageNavigator(QObject):
    """Switches to the page that displays the result of an event."""

    def __init__(
        self,
        page_tabs: PageTabs,
        page_stack: QStackedWidget,
        pages: NavigationTargets,
        viewer: Viewer,
        lesson_controller: LessonController,
    ) -> None:
        super().__init__(page_tabs)
        self._page_tabs = page_tabs
        self._page_stack = page_stack
        self._pages = pages
        self._viewer = viewer
        self._workspace = viewer.workspace
        self._lesson_controller = lesson_controller
        for study_page in pages.studies.values():
            study_page.trial_opened.connect(lambda: self.show_page(pages.explore))
        pages.data.row_requested.connect(self._show_row_details)
        pages.report.source_requested.connect(self._show_item_source)
        lesson_controller.step_changed.connect(self._on_lesson_step_changed)
        lesson_controller.setup_applied.connect(self._show_setup_page)
        lesson_controller.lesson_finished.connect(lambda: self.show_page(pages.lessons))
        page_stack.currentChanged.connect(self._update_report_tab_visibility)
        self._workspace.state_changed.connect(self._update_report_tab_visibility)
        self._workspace.source_opened.connect(self._on_source_opened)
        self._update_report_tab_visibility()

    def show_page(self, page: QWidget) -> None:
        self._page_stack.setCurrentWidget(page)

    def show_page_by_shortcut(self, page: QWidget) -> None:
        self._page_tabs.tab_bar.setFocus(Qt.FocusReason.ShortcutFocusReason)
        self.show_page(page)

    def ensure_figure_page(self) -> None:
        """Switch to Explore, unless the Paint page or a study page is displayed."""
        if not isinstance(self._page_stack.currentWidget(), StudyPage | PaintPage):
            self.show_page(self._pages.explore)

    def _on_lesson_step_changed(self) -> None:
        if self._lesson_controller.lesson and self._pages.lessons.isVisible():
            self.show_page(self._pages.explore)

    def _show_setup_page(self, setup: StepSetup) -> None:
        study_page = self._pages.studies.get(setup.page_key)
        self.show_page(study_page or self._pages.explore)
        if study_page:
            study_page.apply_lesson_step(setup.tab_titles)

    def _on_source_opened(self, needs_review: bool) -> None:
        """Switch to the Data page if `needs_review`, and to Explore for an unambiguous file."""
        if needs_review:
            self.show_page(self._pages.data)
        elif not self._pages.data.isVisible():
            self.show_page(self._pages.explore)

    def _update_report_tab_visibility(self) -> None:
        """Show the Report tab only while it is selected or the report has items."""
        is_selected = self._page_stack.currentWidget() is self._pages.report
        has_items = bool(self._workspace.report_editor.report.items)
        self._page_tabs.set_page_listed(self._pages.report, is_selected or has_items)

    def _show_row_details(self, row_number: int) -> None:
        """Open the row with the one-based `row_number` of the data file in Explore."""
        workspace = self._workspace
        run = workspace.run
        is_displayed_data_in_use = workspace.state.pending_data is workspace.loaded_data
        if not (run and is_displayed_data_in_use and workspace.is_run_current(run)):
            workspace.set_error_message("Train on these data first.")
            return
        row_indices = (run.dataset.row_numbers == row_number).nonzero()[0]
        if len(row_indices):
            self._viewer.open_row(int(row_indices[0]))
            self.show_page(self._pages.explore)
        else:
            workspace.set_error_message(f"Row {row_number:,} has no target, so it is not used.")

    def _show_item_source(self, item: ReportItem) -> None:
        """Display the data, run or study of `item`. For a replaced study, open its first trial."""
        workspace = self._workspace
        workspace.switch_to_user_state()
        if item.study and workspace.state.studies.get(item.study.key) is item.study:
            study_page = self._pages.studies[item.study.key]
            study_page.set_preferred_tab(item.tab)
            self.show_page(study_page)
            return
        if item.loaded_data:
            workspace.set_loaded_data(item.loaded_data)
        elif item.study and (first_trial := item.study.get_experiment(0)):
            loaded_data, experiment = first_trial
            workspace.set_loaded_data(loaded_data, experiment)
        elif item.history_entries:
            view = replace(item.view, tab_keys={**item.view.tab_keys, item.origin: item.tab})
            self._viewer.restore_run(item.history_entries[0], view)
        self.show_page(self._pages.data if item.loaded_data else self._pages.explore)
