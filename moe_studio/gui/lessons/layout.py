"""The layout of the lesson panel beside the pages."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSplitter, QWidget

from moe_studio.gui.lessons.controller import LessonController
from moe_studio.gui.lessons.panel import LessonPanel
from moe_studio.gui.pages.explore import ExplorePage
from moe_studio.gui.widgets.basic import build_splitter

if TYPE_CHECKING:
    from moe_studio.lessons.setup import StepSetup

#: The minimum window width, in line heights, that fits both a lesson and Explore's settings.
MIN_SIDE_BY_SIDE_WIDTH_LINES = 115


def build_lesson_splitter(
    controller: LessonController, panel: LessonPanel, explore_page: ExplorePage, page_stack: QWidget
) -> QSplitter:
    """Return a splitter with the lesson `panel` to the left of `page_stack`."""
    was_open = False

    def update_settings_visibility() -> None:
        """Hide Explore's settings when a lesson opens in a narrow window, until it closes."""
        nonlocal was_open
        is_open = controller.lesson is not None
        if is_open == was_open:
            return
        was_open = is_open
        window = panel.window()
        is_wide = window.width() >= MIN_SIDE_BY_SIDE_WIDTH_LINES * window.fontMetrics().height()
        panel.all_settings_checkbox.setChecked(is_wide)
        explore_page.settings_panel.setVisible(not is_open or is_wide)

    def allocate_heights(setup: StepSetup) -> None:
        """Enlarge the curves only if `setup` presents them without the map."""
        panel_names = setup.presented_panels
        are_curves_active = "curves" in panel_names and "map" not in panel_names
        active_panel = explore_page.curves_panel if are_curves_active else None
        explore_page.height_allocator.set_active_panel(active_panel)

    controller.view_applied.connect(allocate_heights)
    controller.step_changed.connect(update_settings_visibility)
    controller.setup_applied.connect(explore_page.restore_panels)
    panel.all_settings_checkbox.toggled.connect(explore_page.settings_panel.setVisible)
    return build_splitter(
        "lesson", Qt.Orientation.Horizontal, {panel: 340, page_stack: 1010}, panel
    )
