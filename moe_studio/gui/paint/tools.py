"""The painting tools, and the edit that each applies at the brush position."""

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QListWidget,
    QListWidgetItem,
    QRadioButton,
    QSlider,
    QWidget,
)

from moe_studio.common.arrays import Array
from moe_studio.data.painting import MAX_PAINTED_CLASSES, Painting
from moe_studio.figures.spec.palette import get_class_marker
from moe_studio.gui.paint.brush import BrushPlot
from moe_studio.gui.paint.controller import PaintController
from moe_studio.gui.render.primitives.pens import render_marker_pixmap
from moe_studio.gui.widgets.basic import (
    TextLabel,
    build_button,
    build_column,
    build_row,
    describe_widget,
    wrap_layout,
)

#: The range of the brush radius in pixels. At the minimum, the brush adds single points.
MIN_BRUSH_RADIUS = 3
MAX_BRUSH_RADIUS = 70
#: The maximum distance at which the Move and Relabel tools select a point.
HIT_RADIUS_PIXELS = 14


class PaintToolPanel(QWidget):
    """Controls for the painted class, the active tool and the brush size."""

    def __init__(self, paint_controller: PaintController, brush_plot: BrushPlot) -> None:
        super().__init__()
        self._paint_controller = paint_controller
        self._brush_plot = brush_plot
        self._rng = np.random.default_rng()
        #: The Move tool searches once per stroke. The index is `None` if no point was in range.
        self._has_searched_for_point = False
        self._dragged_index: int | None = None
        self.class_list = describe_widget(QListWidget(), "Class to paint")
        self.add_class_button = build_button(
            "Add a class",
            "",
            lambda: paint_controller.replace_painting(paint_controller.painting.with_new_class()),
        )
        self.draw_radio = QRadioButton("Draw")
        self.erase_radio = QRadioButton("Erase")
        self.move_radio = describe_widget(QRadioButton("Move"), "Move", "Drag a single point")
        self.relabel_radio = describe_widget(
            QRadioButton("Relabel"), "Relabel", "Give a point the chosen class"
        )
        self.draw_radio.setChecked(True)
        self.snap_checkbox = describe_widget(
            QCheckBox("Snap to round numbers"), "Snap", "Set single points, on a grid"
        )
        self.size_slider = describe_widget(
            QSlider(Qt.Orientation.Horizontal), "Brush size", "The smallest sets single points"
        )
        self.size_slider.setRange(MIN_BRUSH_RADIUS, MAX_BRUSH_RADIUS)
        self.size_slider.setValue(round(brush_plot.radius))
        self._class_section = wrap_layout(
            build_column(TextLabel("Class", "heading"), self.class_list, self.add_class_button)
        )
        self.setLayout(
            build_column(
                self._class_section,
                TextLabel("Brush", "heading"),
                build_row(self.draw_radio, self.erase_radio),
                build_row(self.move_radio, self.relabel_radio),
                self.size_slider,
                self.snap_checkbox,
                spacing=6,
            )
        )
        self.class_list.currentRowChanged.connect(self._on_class_selected)
        self.size_slider.valueChanged.connect(self._configure_brush)
        for button in (self.move_radio, self.relabel_radio, self.snap_checkbox):
            button.toggled.connect(self._configure_brush)
        brush_plot.stroke_started.connect(self._on_stroke_started)
        brush_plot.brush_applied.connect(self._apply_tool)

    def show_painting(self, painting: Painting) -> None:
        self._class_section.setVisible(bool(painting.classes))
        self.add_class_button.setEnabled(len(painting.classes) < MAX_PAINTED_CLASSES)
        self.relabel_radio.setEnabled(bool(painting.classes))
        if self.relabel_radio.isChecked() and not painting.classes:
            self.draw_radio.setChecked(True)
        displayed_classes = [
            self.class_list.item(index).text() for index in range(self.class_list.count())
        ]
        if displayed_classes != list(painting.classes):
            with QSignalBlocker(self.class_list):
                was_class_appended = displayed_classes == list(painting.classes[:-1])
                self.class_list.clear()
                for class_code, class_name in enumerate(painting.classes):
                    icon = render_marker_pixmap(
                        get_class_marker(class_code), 16, self.devicePixelRatioF()
                    )
                    QListWidgetItem(icon, class_name, self.class_list)
                self.class_list.setCurrentRow(len(displayed_classes) if was_class_appended else 0)

    def _on_class_selected(self) -> None:
        if not self.relabel_radio.isChecked():
            self.draw_radio.setChecked(True)

    def _configure_brush(self) -> None:
        is_single_point = (
            self.move_radio.isChecked()
            or self.relabel_radio.isChecked()
            or self.snap_checkbox.isChecked()
        )
        self._brush_plot.radius = HIT_RADIUS_PIXELS if is_single_point else self.size_slider.value()
        self._brush_plot.is_continuous = is_single_point
        self.size_slider.setEnabled(not is_single_point)

    def _on_stroke_started(self) -> None:
        self._has_searched_for_point = False
        self._paint_controller.begin_stroke()

    def _apply_tool(self, centre: Array, radii: Array, is_erasing: bool) -> None:
        """Apply the active tool to the ellipse with `centre` and `radii`, in data coordinates."""
        painting = self._paint_controller.painting
        class_code = max(0, self.class_list.currentRow())
        is_snapping = self.snap_checkbox.isChecked()
        position = painting.snap_to_grid(centre) if is_snapping else centre
        tolerance = radii * 1e-6
        if is_erasing or self.erase_radio.isChecked():
            painting = painting.with_points_erased(centre, radii)
        elif self.move_radio.isChecked():
            if not self._has_searched_for_point:
                self._dragged_index = painting.find_nearest_point(centre, radii)
                self._has_searched_for_point = True
            if self._dragged_index is not None and self._dragged_index < len(painting.class_codes):
                painting = painting.with_point_moved(self._dragged_index, position)
        elif self.relabel_radio.isChecked():
            nearest_index = painting.find_nearest_point(centre, radii)
            if nearest_index is not None:
                painting = painting.with_points_relabelled(
                    painting.points[nearest_index], tolerance, class_code
                )
        elif is_snapping and painting.find_nearest_point(position, tolerance) is not None:
            painting = painting.with_points_relabelled(position, tolerance, class_code)
        else:
            is_single_point = is_snapping or self._brush_plot.radius <= MIN_BRUSH_RADIUS
            point_count = 1 if is_single_point else 1 + round(self._brush_plot.radius / 16)
            spray_radii = np.zeros_like(radii) if is_single_point else radii
            painting = painting.with_sprayed_points(
                position, spray_radii, class_code, point_count, self._rng
            )
        self._paint_controller.extend_stroke(painting)
