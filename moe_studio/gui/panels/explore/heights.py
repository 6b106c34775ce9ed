"""Division of Explore's middle column between the map and the curves."""

from collections.abc import Mapping
from functools import partial
from math import ceil
from typing import NamedTuple

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QSplitter

from moe_studio.figures.frame import Frame
from moe_studio.figures.spec.description import Diagram
from moe_studio.gui.panels.explore.tabbed import TabbedPanel

#: The fraction of the column that the curves panel gets while it is active.
ACTIVE_CURVES_FRACTION = 0.6
#: The minimum height of the curves panel beside a diagram, while it is inactive and active.
MIN_CURVES_LINES = 16
MIN_ACTIVE_CURVES_LINES = 22
#: The height of the map panel's header and probe controls, and of its projection controls.
CONTROL_LINES = 7
PROJECTION_LINES = 2
#: The height of a map panel in which tables follow the diagram, in lines of text.
DIAGRAM_AND_TABLES_LINES = 36


class _DiagramShape(NamedTuple):
    """What determines the height of a map panel with a diagram."""

    #: The diagram's height divided by its width.
    aspect: float
    caption_length: int
    control_lines: int
    is_only_block: bool


def _find_diagram_shape(frame: Frame) -> _DiagramShape | None:
    blocks = frame.panels["map"].blocks
    diagram = next((block for block in blocks if isinstance(block, Diagram)), None)
    if diagram is None:
        return None
    has_projection_row = frame.scene.train_rows.input_count > 2
    return _DiagramShape(
        aspect=diagram.height / diagram.width,
        caption_length=len(diagram.caption),
        control_lines=CONTROL_LINES + (PROJECTION_LINES if has_projection_row else 0),
        is_only_block=len(blocks) == 1,
    )


class HeightAllocator(QObject):
    """Gives more height to the active panel, which is the one whose tab was selected last.

    If a diagram and the curves do not both fit, the inactive panel collapses to its tabs.
    """

    def __init__(
        self, splitter: QSplitter, map_panel: TabbedPanel, curves_panel: TabbedPanel
    ) -> None:
        super().__init__(splitter)
        self._splitter = splitter
        self._map_panel = map_panel
        self._curves_panel = curves_panel
        self._active_panel: TabbedPanel | None = None
        self._diagram_shape: _DiagramShape | None = None
        self._tab_keys: Mapping[str, str] = {}
        #: The user's splitter sizes while they are overridden, otherwise `None`.
        self._user_sizes: list[int] | None = None
        for panel in (map_panel, curves_panel):
            panel.activated.connect(partial(self._activate_panel, panel))
        map_panel.viewer.frame_ready.connect(self._on_frame_ready)
        splitter.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.FontChange):
            self.allocate_heights()
        return False

    def restore_user_sizes(self) -> None:
        self._active_panel = None
        self._diagram_shape = None
        self.allocate_heights()

    def set_active_panel(self, panel: TabbedPanel | None) -> None:
        """Activate `panel`, or neither, until the view's current tabs change."""
        self._tab_keys = self._map_panel.viewer.view.tab_keys
        self._activate_panel(panel)

    def allocate_heights(self) -> None:
        height = self._splitter.height() - self._splitter.handleWidth()
        line_height = self._splitter.fontMetrics().height()
        are_curves_active = self._active_panel is self._curves_panel
        min_curves_lines = MIN_ACTIVE_CURVES_LINES if are_curves_active else MIN_CURVES_LINES
        diagram_height = self._compute_diagram_height(line_height)
        is_enlarged = self._map_panel.is_enlarged or self._curves_panel.is_enlarged
        is_crowded = bool(diagram_height and not is_enlarged) and (
            diagram_height + min_curves_lines * line_height > height
        )
        user_sizes = self._user_sizes or self._splitter.sizes()
        self._map_panel.set_collapsed(is_crowded and are_curves_active)
        self._curves_panel.set_collapsed(is_crowded and self._active_panel is self._map_panel)
        if not all(user_sizes):  # A panel is hidden, or the page has no layout yet.
            return
        user_height = height * user_sizes[0] // sum(user_sizes)
        if self._map_panel.is_collapsed:
            map_height = 1
        elif self._curves_panel.is_collapsed:
            map_height = height - 1
        elif are_curves_active:
            map_height = min(user_height, round((1 - ACTIVE_CURVES_FRACTION) * height))
            map_height = max(map_height, diagram_height)
        elif diagram_height > user_height:
            map_height = min(diagram_height, height - 1)
        else:
            if self._user_sizes:
                self._splitter.setSizes(self._user_sizes)
            self._user_sizes = None
            return
        self._user_sizes = user_sizes
        self._splitter.setSizes([map_height, height - map_height])

    def _compute_diagram_height(self, line_height: int) -> int:
        """Return the map panel's height at which its diagram fills the width; 0 without one."""
        shape = self._diagram_shape
        if shape is None:
            return 0
        max_height = DIAGRAM_AND_TABLES_LINES * line_height
        if not shape.is_only_block:
            return max_height
        width = max(1, self._splitter.width())
        text_width = shape.caption_length * self._splitter.fontMetrics().averageCharWidth()
        margin_lines = shape.control_lines + ceil(text_width / width)
        return round(min(shape.aspect * width + margin_lines * line_height, 1.25 * max_height))

    def _activate_panel(self, panel: TabbedPanel | None) -> None:
        self._active_panel = panel
        self.allocate_heights()

    def _on_frame_ready(self, frame: Frame) -> None:
        """Follow tab changes of any origin. If both panels changed, neither is active."""
        if frame.scene.is_before_training:  # Dragging the timeline must not change the layout.
            return
        tab_keys = frame.scene.view.tab_keys
        diagram_shape = _find_diagram_shape(frame)
        if tab_keys == self._tab_keys and diagram_shape == self._diagram_shape:
            return
        panels = self._map_panel, self._curves_panel
        changed_panels = [
            panel
            for panel in panels
            if tab_keys.get(panel.panel_name) != self._tab_keys.get(panel.panel_name)
        ]
        if changed_panels:
            selected_panels = [panel for panel in changed_panels if tab_keys.get(panel.panel_name)]
            self._active_panel = selected_panels[0] if len(selected_panels) == 1 else None
        self._tab_keys = tab_keys
        self._diagram_shape = diagram_shape
        self.allocate_heights()
