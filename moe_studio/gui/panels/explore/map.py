"""The map panel, with its projection and zoom controls and the member thumbnails."""

from PySide6.QtCore import QSize

from moe_studio.figures.frame import Frame
from moe_studio.figures.scene.layers import LAYER_LABELS
from moe_studio.figures.scene.projection import Plane, list_plane_kinds
from moe_studio.figures.spec.description import DragHandle, ViewLimits
from moe_studio.gui.panels.explore.points import PointsBar
from moe_studio.gui.panels.explore.probe import ProbeBar
from moe_studio.gui.panels.explore.tabbed import TabbedPanel
from moe_studio.gui.panels.explore.thumbnails import ThumbnailGrid
from moe_studio.gui.render.plots.zoom import is_same_view
from moe_studio.gui.state.viewer import Viewer
from moe_studio.gui.widgets.basic import (
    TextLabel,
    ValueComboBox,
    build_column,
    build_row,
    wrap_layout,
)
from moe_studio.gui.widgets.buttons import MenuButton

_PLANE_LABELS = {"inputs": "Inputs", "pca": "PCA", "lda": "LDA"}


class MapPanel(TabbedPanel):
    """The map's tabs, its controls, and the thumbnails."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__(viewer, "map", "Map")
        self.plane_combo = ValueComboBox(
            "Projection",
            "What the map shows: two inputs, the directions of most variance (PCA), or those that "
            "best separate the classes (LDA).",
            min_chars=4,
            has_glossary_entry=True,
        )
        self.x_axis_combo = ValueComboBox("x axis", "The input on the horizontal axis", min_chars=6)
        self.y_axis_combo = ValueComboBox("y axis", "The input on the vertical axis", min_chars=6)
        for combo in (self.plane_combo, self.x_axis_combo, self.y_axis_combo):
            combo.activated.connect(self._on_plane_selected)
        self.blocks_view.zoomed.connect(self._on_zoomed)
        viewer.view_changed.connect(self._sync_zoom_state)
        self.layers_button = MenuButton("Layers", "Layers", "Choose what the map shows")
        menu = self.layers_button.popup_menu
        self.layer_actions = {
            layer_name: menu.addAction(label) for layer_name, label in LAYER_LABELS.items()
        }
        for layer_name, action in self.layer_actions.items():
            action.setCheckable(True)
            action.triggered.connect(
                lambda is_checked, layer_name=layer_name: viewer.update_view(
                    layer_overrides={**viewer.view.layer_overrides, layer_name: is_checked}
                )
            )
        menu.addSeparator()
        menu.addAction("Restore the default layers").triggered.connect(
            lambda: viewer.update_view(layer_overrides={})
        )
        self.thumbnail_grid = ThumbnailGrid(viewer)
        self.axes_action = self.add_option("Choose the axes")
        self.axes_action.toggled.connect(self._update_projection_row)
        self._axis_controls = wrap_layout(
            build_row(
                TextLabel("x axis", wrap=False),
                self.x_axis_combo,
                TextLabel("y axis", wrap=False),
                self.y_axis_combo,
            )
        )
        self._projection_row = wrap_layout(
            build_row(
                TextLabel("Projection", wrap=False), self.plane_combo, self._axis_controls, None
            )
        )
        self._input_count = 0
        self.body_layout.addWidget(self.thumbnail_grid, 2)
        self.body_layout.setStretch(0, 9)
        self.probe_bar = ProbeBar(viewer)
        self.points_bar = PointsBar(viewer)
        self.blocks_view.probe_moved.connect(self.probe_bar.move_probe)
        self.blocks_view.probe_nudged.connect(self.probe_bar.shift_probe)
        self.blocks_view.handle_moved.connect(self._on_handle_moved)
        self.blocks_view.handle_added.connect(self.points_bar.add_point)
        self.blocks_view.handle_removed.connect(self.points_bar.remove_point)
        header = build_row(self.tab_row, self.layers_button, self.corner_layout, spacing=4)
        self.setLayout(
            build_column(
                header, self._projection_row, self.body, self.probe_bar, self.points_bar, margin=8
            )
        )
        self._update_projection_row()

    def show_frame(self, frame: Frame) -> None:
        super().show_frame(frame)
        for plot in self.blocks_view.plots:
            plot.map_data_limits = frame.data_limits
        self._sync_zoom_state()
        if frame.scene.view.plane != self.viewer.view.plane:
            return
        plane = frame.plane
        input_names = frame.scene.fold.preprocessor.input_names
        self.plane_combo.set_options(
            {kind: _PLANE_LABELS[kind] for kind in list_plane_kinds(frame.scene.fold)}, plane.kind
        )
        self._input_count = len(input_names)
        self._update_projection_row()
        self._axis_controls.setVisible(plane.kind == "inputs")
        if plane.kind == "inputs":
            for combo, input_name in ((self.x_axis_combo, plane.x), (self.y_axis_combo, plane.y)):
                combo.set_options(dict(zip(input_names, input_names, strict=True)), input_name)
        for layer_name, action in self.layer_actions.items():
            action.setVisible(layer_name in frame.layer_visibility)
            action.setChecked(frame.layer_visibility.get(layer_name, False))

    def minimumSizeHint(self) -> QSize:
        line_height = self.fontMetrics().height()
        extra_height = 0 if self.is_collapsed else 9 * line_height
        return QSize(27 * line_height, super().minimumSizeHint().height() + extra_height)

    def set_collapsed(self, is_collapsed: bool) -> None:
        super().set_collapsed(is_collapsed)
        self._update_projection_row()

    def reset_zoom(self) -> None:
        self._on_zoomed(None)

    def _update_projection_row(self) -> None:
        """Show the projection's controls for over two inputs, and on request for exactly two."""
        has_two_inputs = self._input_count == 2
        self.axes_action.setVisible(has_two_inputs)
        is_needed = self._input_count > 2 or (has_two_inputs and self.axes_action.isChecked())
        self._projection_row.setVisible(is_needed and not self.is_collapsed)

    def _on_zoomed(self, view_limits: ViewLimits | None) -> None:
        frame = self.viewer.frame
        if view_limits and frame and is_same_view(view_limits, frame.default_limits):
            view_limits = None
        self.viewer.update_view(view_limits=view_limits)
        self._sync_zoom_state()

    def _on_plane_selected(self) -> None:
        x, y = self.x_axis_combo.currentData() or "", self.y_axis_combo.currentData() or ""
        if x == y and self.viewer.frame:  # Selecting the other axis's input swaps the axes.
            x, y = self.viewer.frame.plane.y, self.viewer.frame.plane.x
        self.viewer.update_view(plane=Plane(self.plane_combo.currentData(), x, y), view_limits=None)

    def _on_handle_moved(
        self, handle: DragHandle, position: tuple[float, float], is_released: bool
    ) -> None:
        if handle.point_index is None:
            self.probe_bar.move_probe(position)
        else:
            self.points_bar.move_point(handle, position, is_released)

    def zoom(self, factor: float) -> None:
        for plot in self.blocks_view.plots[:1]:
            plot.zoom(factor)

    def _sync_zoom_state(self) -> None:
        is_zoomed = self.viewer.view.view_limits is not None
        for plot in self.blocks_view.plots:
            plot.set_map_zoomed(is_zoomed)
