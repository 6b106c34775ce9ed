"""The Paint page: the committee is retrained while the user draws points."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QWidget

from moe_studio.data.painting import (
    CANVAS_LABELS,
    MAX_PAINTED_POINTS,
    Painting,
    find_painting_error,
)
from moe_studio.figures.canvas_frame import CanvasFrame, compose_canvas_frame
from moe_studio.figures.maps.painting import build_canvas_figure
from moe_studio.figures.shared.headline import format_error_heading
from moe_studio.gui.paint.brush import BrushPlot
from moe_studio.gui.paint.controller import PaintController
from moe_studio.gui.paint.tools import PaintToolPanel
from moe_studio.gui.panels.explore.timeline import Timeline
from moe_studio.gui.panels.forms import FORM_SECTIONS, ExperimentForms
from moe_studio.gui.panels.machine_combo import MachineComboBox
from moe_studio.gui.render.plots.plot import FigureView
from moe_studio.gui.state.viewer import Viewer
from moe_studio.gui.state.worker import Worker, to_task_factory
from moe_studio.gui.widgets.basic import (
    TextLabel,
    ValueComboBox,
    build_button,
    build_card,
    build_column,
    build_row,
    build_scroll_area,
    build_splitter,
    escape_tooltip,
    wrap_layout,
)
from moe_studio.gui.widgets.dialogs import show_save_dialog

EMPTY_CANVAS_TEXT = "Drag here to paint your own data set.\nThe committee retrains as you paint."


class PaintPage(QWidget):
    """Three columns: the tools, the canvas with its timeline, and the error with the settings."""

    def __init__(self, viewer: Viewer, paint_controller: PaintController) -> None:
        super().__init__()
        self._viewer = viewer
        self._workspace = viewer.workspace
        self._paint_controller = paint_controller
        self.frame: CanvasFrame | None = None
        self._forms: ExperimentForms | None = None
        self._is_frame_pending = False
        self.brush_plot = BrushPlot()
        self.canvas_view = FigureView(self.brush_plot)
        self.tool_panel = PaintToolPanel(paint_controller, self.brush_plot)
        self.timeline = Timeline(viewer)
        self.canvas_kind_combo = ValueComboBox(
            "Kind of canvas", "Choosing one clears the canvas. Undo restores it."
        )
        self.canvas_kind_combo.activated.connect(self._reset_canvas)
        self.clear_button = build_button("Empty", "Start on an empty canvas", self._reset_canvas)
        self.copy_button = build_button("Copy the open data", "", self._copy_current_dataset)
        self.undo_button = build_button("Undo", "", paint_controller.undo)
        self.redo_button = build_button(
            "Redo", "", lambda: paint_controller.undo(is_backward=False)
        )
        self.save_button = build_button("Save as CSV…", "", self.prompt_to_save)
        self.heading_label = TextLabel("Holdout error", "heading")
        self.error_label = TextLabel("–", "large")
        self.detail_label = TextLabel(variant="muted")
        self.hint_label = TextLabel(variant="muted")
        tools_card = build_card(
            TextLabel("Canvas", "heading"),
            self.canvas_kind_combo,
            build_row(self.clear_button, self.copy_button),
            self.tool_panel,
            build_row(self.undo_button, self.redo_button),
            self.hint_label,
            None,
            self.save_button,
        )
        self._settings_layout = build_column(
            TextLabel("Committee", "heading"), MachineComboBox(self._workspace), spacing=6
        )
        settings_area = build_scroll_area(wrap_layout(build_column(self._settings_layout, None)))
        results_card = build_card(
            self.heading_label, self.error_label, self.detail_label, settings_area
        )
        results_card.setMinimumWidth(17 * self.fontMetrics().height())
        sizes = {
            tools_card: 240,
            build_card(self.canvas_view, self.timeline): 850,
            results_card: 260,
        }
        self.setLayout(
            build_row(
                build_splitter(
                    "paint-parts", Qt.Orientation.Horizontal, sizes, fixed_widget=tools_card
                )
            )
        )
        self._compose_worker = Worker(self)
        self._compose_worker.succeeded.connect(self._show_frame)
        # Coalesce the many brush events that can arrive between two repaints.
        self._redraw_timer = QTimer(self, singleShot=True, interval=0)
        self._redraw_timer.timeout.connect(self.refresh)
        paint_controller.changed.connect(self._redraw_timer.start)
        self._workspace.status_changed.connect(self._redraw_timer.start)
        self._workspace.run_changed.connect(self._request_frame)
        viewer.view_changed.connect(self._request_frame)

    def showEvent(self, event: object) -> None:
        if self._forms is None:  # Created lazily, to keep the application's start fast.
            self._forms = ExperimentForms(self._viewer, sections=FORM_SECTIONS[1:])
            for layout in self._forms.section_layouts.values():
                self._settings_layout.addLayout(layout)
            self._forms.refresh()
        self._request_frame()
        self.refresh()

    def hideEvent(self, event: object) -> None:
        self.timeline.pause()

    def prompt_to_save(self) -> None:
        show_save_dialog(self, "Save the painting", "painted.csv", self._paint_controller.save_csv)

    def refresh(self) -> None:
        """Update the canvas, labels and buttons from the painting, if the page is visible."""
        if not self.isVisible():
            return
        controller = self._paint_controller
        painting = controller.painting
        workspace = self._workspace
        is_painting_in_use = painting.is_source_of(workspace.dataset)
        is_run_current = (
            is_painting_in_use
            and workspace.run is not None
            and workspace.is_run_current(workspace.run)
        )
        if painting.error_message or not (
            is_run_current or controller.is_publish_pending or workspace.is_training
        ):
            self.frame = None
        frame = self.frame
        layers = frame.layers if frame else ()
        caption = frame.caption if frame else ""
        self.brush_plot.placeholder_text = "" if len(painting.class_codes) else EMPTY_CANVAS_TEXT
        self.brush_plot.viewport().update()
        self.canvas_view.show_block(build_canvas_figure(painting, layers, caption))
        self.error_label.setText(frame.headline[0].text if frame else "–")
        self.detail_label.set_text(frame.headline[1].text if frame else "")
        self.timeline.setEnabled(frame is not None)
        self.tool_panel.show_painting(painting)
        self.canvas_kind_combo.set_options(CANVAS_LABELS, painting.canvas_kind)
        copy_error_message = (
            find_painting_error(workspace.dataset) if workspace.dataset else "No data are open."
        )
        self.copy_button.setEnabled(not copy_error_message)
        self.copy_button.setToolTip(
            escape_tooltip(copy_error_message or "Paint on a copy of the data that are open")
        )
        self.undo_button.setEnabled(bool(controller.undo_stack.past))
        self.redo_button.setEnabled(bool(controller.undo_stack.future))
        self.save_button.setEnabled(len(painting.class_codes) > 0)
        hint = "The Explore page has all the figures of this run."
        if painting.error_message:
            hint = f"{painting.error_message} Until then, Explore keeps the data that it has."
        elif len(painting.class_codes) >= MAX_PAINTED_POINTS:
            hint = f"The canvas is full, at {MAX_PAINTED_POINTS:,} points."
        elif not is_painting_in_use and not controller.is_publish_pending:
            hint = "Other data are open. Paint a point to come back to these."
        self.hint_label.setText(hint)

    def _reset_canvas(self) -> None:
        canvas_kind = self.canvas_kind_combo.currentData()
        if canvas_kind != self._paint_controller.painting.canvas_kind:
            self.tool_panel.snap_checkbox.setChecked(canvas_kind == "line")
        self._paint_controller.replace_painting(Painting.create_empty(canvas_kind))

    def _copy_current_dataset(self) -> None:
        assert self._workspace.dataset is not None
        self.frame = None
        self._paint_controller.replace_painting(Painting.from_dataset(self._workspace.dataset))

    def _request_frame(self) -> None:
        """Compose a frame on the worker, or defer the request if one is in progress.

        A frame in progress is not cancelled, so that the canvas keeps updating during a drag.
        """
        run = self._workspace.run
        view = self._viewer.view
        painting = self._paint_controller.painting
        self._is_frame_pending = self._compose_worker.is_busy
        if (
            self.isVisible()
            and run
            and run.dataset.name == Painting.DATASET_NAME
            and not self._is_frame_pending
        ):
            self._compose_worker.submit(
                to_task_factory(lambda: compose_canvas_frame(run, view, painting))
            )

    def _show_frame(self, frame: CanvasFrame) -> None:
        if self._is_frame_pending:
            self._request_frame()
        painting = self._paint_controller.painting
        dataset = frame.scene.dataset
        has_same_feature_count = dataset.x.shape[1] == painting.inputs.shape[1]
        has_same_task = bool(dataset.classes) == bool(painting.classes)
        if not (has_same_feature_count and has_same_task):
            return
        self.frame = frame
        self.heading_label.setText(format_error_heading(frame.scene.run))
        self.timeline.show_scene(frame.scene)
        self.refresh()
