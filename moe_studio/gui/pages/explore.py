"""The Explore page, with the settings, the map, the curves and the diagnostics."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QWidget

from moe_studio.gui.panels.explore.diagnostics import DiagnosticsPanel
from moe_studio.gui.panels.explore.heights import HeightAllocator
from moe_studio.gui.panels.explore.map import MapPanel
from moe_studio.gui.panels.explore.settings import SettingsPanel
from moe_studio.gui.panels.explore.stale_overlay import StaleOverlay
from moe_studio.gui.panels.explore.tabbed import TabbedPanel
from moe_studio.gui.panels.explore.timeline import CurvesPanel
from moe_studio.gui.state.viewer import Viewer
from moe_studio.gui.widgets.basic import build_row, build_splitter

#: The delay before outdated results are greyed out, which prevents flicker during short runs.
STALE_OVERLAY_DELAY_MS = 200


class ExplorePage(QWidget):
    """Lays out the settings panel and the three result panels."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self._viewer = viewer
        self.settings_panel = SettingsPanel(viewer)
        self.map_panel = MapPanel(viewer)
        self.curves_panel = CurvesPanel(viewer)
        self.diagnostics_panel = DiagnosticsPanel(viewer)
        self._result_panels: list[TabbedPanel] = [
            self.map_panel,
            self.curves_panel,
            self.diagnostics_panel,
        ]
        self.middle_splitter = build_splitter(
            "explore-rows", Qt.Orientation.Vertical, {self.map_panel: 385, self.curves_panel: 290}
        )
        self.height_allocator = HeightAllocator(
            self.middle_splitter, self.map_panel, self.curves_panel
        )
        self.column_splitter = build_splitter(
            "explore-columns",
            Qt.Orientation.Horizontal,
            {self.settings_panel: 250, self.middle_splitter: 670, self.diagnostics_panel: 430},
            fixed_widget=self.settings_panel,
        )
        self.setLayout(build_row(self.column_splitter))
        self.stale_overlays = [StaleOverlay(panel) for panel in self._result_panels]
        self._overlay_timer = QTimer(self, singleShot=True, interval=STALE_OVERLAY_DELAY_MS)
        self._overlay_timer.timeout.connect(self._update_overlays)
        for panel in self._result_panels:
            panel.enlarge_toggled.connect(self._on_enlarge_toggled)
        viewer.frame_ready.connect(self._schedule_overlay_update)
        viewer.workspace.status_changed.connect(self._schedule_overlay_update)
        self._schedule_overlay_update()

    def showEvent(self, event: object) -> None:
        self._viewer.set_visible(True)

    def hideEvent(self, event: object) -> None:
        self._viewer.set_visible(False)

    def _on_enlarge_toggled(self) -> None:
        """Show only the enlarged panels, of which a presentation may have two, or else all."""
        enlarged_panels = [panel for panel in self._result_panels if panel.is_enlarged]
        visible_panels = enlarged_panels or self._result_panels
        for panel in self._result_panels:
            panel.setVisible(panel in visible_panels)
        self.middle_splitter.setVisible(visible_panels != [self.diagnostics_panel])
        has_curves = self.curves_panel in visible_panels
        layout = (self.curves_panel if has_curves else visible_panels[0]).layout()
        assert layout is not None
        layout.addWidget(self.curves_panel.timeline)  # Keep the timeline in a visible panel.
        self.height_allocator.allocate_heights()

    def restore_panels(self) -> None:
        for panel in self._result_panels:
            panel.enlarge_button.setChecked(False)

    def _schedule_overlay_update(self) -> None:
        viewer = self._viewer
        if (
            viewer.is_stale
            and (viewer.workspace.is_busy or viewer.is_busy)
            and self.stale_overlays[0].isHidden()
        ):
            if not self._overlay_timer.isActive():
                self._overlay_timer.start()
        else:
            self._overlay_timer.stop()
            self._update_overlays()

    def _update_overlays(self) -> None:
        viewer = self._viewer
        if viewer.workspace.is_busy or viewer.is_busy:
            text = "Working…"
        else:
            text = "Out of date: press Train" if viewer.frame else "Press Train"
        for overlay in self.stale_overlays:
            overlay.set_state(
                viewer.is_stale or viewer.frame is None,
                text if overlay is self.stale_overlays[0] else "",
            )
