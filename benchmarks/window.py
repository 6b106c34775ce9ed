"""Latency and frame rate of the window in response to the keyboard and the mouse."""

from collections.abc import Callable
from itertools import count
from time import perf_counter

import numpy as np
from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QWidget

from benchmarks.support.gui import (
    open_window,
    run_event_loop,
    start_timer,
    start_training,
    train_and_wait,
    wait_until_idle,
)
from benchmarks.support.synthetic_data import make_blob_dataset
from benchmarks.support.tables import print_header, print_row
from moe_studio.data.dataset import Dataset
from moe_studio.data.load import load_dataset
from moe_studio.data.painting import Painting
from moe_studio.figures.spec.description import Inset
from moe_studio.gui.shell.window import MainWindow
from moe_studio.gui.state.trainer import Trainer
from moe_studio.gui.state.viewer import Viewer
from moe_studio.gui.state.worker import to_task_factory

LEFT_BUTTON = Qt.MouseButton.LeftButton
DRAG_DURATION_MS = 3000
#: A typical mouse reports its position 125 times per second.
MOUSE_INTERVAL_MS = 8
MOVES_PER_REVOLUTION = 200
SETTING_CHANGE_COUNT = 30
RELEASE_COUNT = 20
LARGE_ROW_COUNT = 100_000
STOP_DELAYS_MS = 1, 5, 20, 50, 100, 200, 300, 500, 800, 1200
STOP_MACHINE_KINDS = "fuzzy", "average", "adaboost", "mixture"

#: Maps an angle in radians to a position (x, y), as fractions of a widget's width and height.
type DragPath = Callable[[float], tuple[float, float]]


class RepaintCounter(QObject):
    """An event filter that counts paint events: with a `viewer`, only those of a new frame."""

    def __init__(self, viewer: Viewer | None = None) -> None:
        super().__init__()
        self.repaint_count = 0
        self._viewer = viewer
        self._previous_frame: object = None

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Paint:
            if self._viewer is None:
                self.repaint_count += 1
            elif self._viewer.frame is not self._previous_frame:
                self.repaint_count += 1
                self._previous_frame = self._viewer.frame
        return False


def format_latencies(latencies_ms: list[float]) -> str:
    return f"{np.median(latencies_ms):.0f} ms (worst {max(latencies_ms):.0f})"


def measure_setting_change(window: MainWindow) -> str:
    """Time changes of the seed, which reuse no cached work: splitting and clustering run again."""
    seed_editor = window.explore_page.findChild(QWidget, "seed")
    latencies_ms = []
    for _ in range(SETTING_CHANGE_COUNT):
        previous_frame = window.viewer.frame
        start_time = perf_counter()
        QTest.keyClick(seed_editor, Qt.Key.Key_Up)
        wait_until_idle(window)
        latencies_ms.append(1000 * (perf_counter() - start_time))
        assert window.viewer.frame is not previous_frame, "Changing the seed produced no new frame"
        assert not window.viewer.is_stale
    return format_latencies(latencies_ms)


def measure_drag(
    window: MainWindow,
    widget: QWidget,
    path: DragPath,
    observed_widget: QWidget | None = None,
    new_frames_only: bool = False,
) -> str:
    """Drag along `path` in `widget`, and return the formatted repaint rate of `observed_widget`.

    `observed_widget` defaults to `widget`. With `new_frames_only`, a repaint counts only if it
    displays a newly composed frame.
    """
    observed_widget = observed_widget or widget
    window_handle = window.windowHandle()
    counter = RepaintCounter(window.viewer if new_frames_only else None)
    move_indices = count()

    def compute_next_position() -> QPoint:
        x, y = path(2 * np.pi * next(move_indices) / MOVES_PER_REVOLUTION)
        return widget.mapTo(window, QPoint(round(widget.width() * x), round(widget.height() * y)))

    QTest.mousePress(window_handle, LEFT_BUTTON, pos=compute_next_position())
    observed_widget.installEventFilter(counter)
    timer = start_timer(
        MOUSE_INTERVAL_MS, lambda: QTest.mouseMove(window_handle, compute_next_position())
    )
    run_event_loop(DRAG_DURATION_MS)
    timer.stop()
    observed_widget.removeEventFilter(counter)
    QTest.mouseRelease(window_handle, LEFT_BUTTON, pos=compute_next_position())
    wait_until_idle(window)
    return f"{1000 * counter.repaint_count / DRAG_DURATION_MS:.0f} frames a second"


def compute_circle_position(angle: float) -> tuple[float, float]:
    """Return a position on a circular `DragPath` around the centre of a widget."""
    return 0.5 + 0.2 * np.cos(angle), 0.5 + 0.2 * np.sin(angle)


def make_circular_path(widget: QWidget, start: QPointF, radius: float = 25) -> DragPath:
    """Return a circle of `radius` pixels that begins at the pixel `start` of `widget`."""
    return lambda angle: (
        (start.x() + radius * (np.cos(angle) - 1)) / widget.width(),
        (start.y() + radius * np.sin(angle)) / widget.height(),
    )


def measure_timeline_drag(window: MainWindow) -> str:
    """Count repaints of the curves, because a map without a background may not change."""
    curves_panel = window.explore_page.curves_panel
    return measure_drag(
        window,
        curves_panel.timeline.slider,
        path=lambda angle: (0.7 + 0.25 * np.cos(3 * angle), 0.5),
        observed_widget=curves_panel.blocks_view.plots[0].viewport(),
        new_frames_only=True,
    )


def measure_panning(window: MainWindow) -> str:
    plot = window.explore_page.map_panel.blocks_view.plots[0]
    plot.zoom(1.5)  # Panning stops at the data, so an unzoomed map cannot move.
    frame_rate = measure_drag(window, plot.viewport(), compute_circle_position)
    plot.reset_zoom()
    wait_until_idle(window)
    return frame_rate


def measure_probe_drag(window: MainWindow) -> str:
    window.viewer.select_tab("map", "diagram")
    wait_until_idle(window)
    canvas = window.explore_page.map_panel.blocks_view.views[0].canvas
    inset = next(element for element in canvas.diagram.elements if isinstance(element, Inset))
    start = canvas.transform.map(QPointF(np.mean(inset.x_range) + 30, np.mean(inset.y_range)))
    path = make_circular_path(canvas, start)
    frame_rate = measure_drag(window, canvas, path, new_frames_only=True)
    window.viewer.select_tab("map", "", probe_inputs=None)
    wait_until_idle(window)
    return frame_rate


def locate_first_centre(window: MainWindow) -> tuple[QWidget, QPointF]:
    """Return the map's viewport, and the pixel of the first cluster centre in that viewport."""
    plot = window.explore_page.map_panel.blocks_view.plots[0]
    handle = plot.figure.drag_handles[0]
    return plot.viewport(), plot.to_pixel_coordinates(handle.x, handle.y)


def measure_centre_drag(window: MainWindow) -> str:
    viewport, start = locate_first_centre(window)
    return measure_drag(window, viewport, make_circular_path(viewport, start), new_frames_only=True)


def measure_centre_release(window: MainWindow) -> str:
    """Time from the release of a dragged centre until the retrained run is painted."""
    latencies_ms = []
    for release_index in range(RELEASE_COUNT):
        viewport, start = locate_first_centre(window)
        previous_run = window.workspace.run
        end = start.toPoint() + QPoint(12 * (-1) ** release_index, 1)
        QTest.mousePress(viewport, LEFT_BUTTON, pos=start.toPoint())
        QTest.mouseMove(viewport, end)
        wait_until_idle(window)
        start_time = perf_counter()
        QTest.mouseRelease(viewport, LEFT_BUTTON, pos=end)
        wait_until_idle(window)
        latencies_ms.append(1000 * (perf_counter() - start_time))
        assert window.viewer.frame.scene.run is not previous_run, "The release started no new run"
    window.workspace.update_settings(centres=None)
    wait_until_idle(window)
    return format_latencies(latencies_ms)


def measure_painting(window: MainWindow) -> str:
    """Paint two classes, and return the frame rate of the second stroke, which retrains."""
    page = window.paint_page
    window.navigator.show_page(page)
    for class_code in (0, 1):
        page.tool_panel.class_list.setCurrentRow(class_code)
        frame_rate = measure_drag(window, page.brush_plot.viewport(), compute_circle_position)
    assert window.workspace.run.dataset.name == Painting.DATASET_NAME
    window.navigator.show_page(window.explore_page)
    return frame_rate


def measure_stop_latency(window: MainWindow, dataset: Dataset, kind: str, delay_ms: int) -> float:
    """Click Stop `delay_ms` into a run. Return the milliseconds until its worker is available."""
    worker = window.workspace.findChild(Trainer).worker
    start_training(window, dataset, machine=kind, repeats=50)
    run_event_loop(delay_ms)
    assert window.workspace.is_training, f"The {kind} run finished within {delay_ms} ms"
    end_times: list[float] = []
    start_time = perf_counter()
    window.training_controls.stop_button.click()
    worker.submit(to_task_factory(lambda: end_times.append(perf_counter())))
    # The trainer must not receive the result of this task as a run.
    worker.blockSignals(True)
    while not end_times:
        run_event_loop(1)
    worker.cancel()
    run_event_loop(20)
    worker.blockSignals(False)
    return 1000 * (end_times[0] - start_time)


def measure_stop(window: MainWindow, name: str, dataset: Dataset) -> None:
    measurements = [
        (measure_stop_latency(window, dataset, kind, delay_ms), kind)
        for kind in STOP_MACHINE_KINDS
        for delay_ms in STOP_DELAYS_MS
    ]
    latency_ms, kind = max(measurements)
    print_row(f"Stop, the worst of {len(measurements)}, {name}", f"{latency_ms:.0f} ms ({kind})")


def main() -> None:
    window = open_window()
    large_dataset = make_blob_dataset(LARGE_ROW_COUNT)
    large_name = f"{LARGE_ROW_COUNT:,} rows"
    print_header("What", "Measured")
    for name in ("speech", "ctg"):
        train_and_wait(window, load_dataset(name))
        print_row(f"Changed setting to finished picture, {name}", measure_setting_change(window))
        print_row(f"Dragging the timeline, {name}", measure_timeline_drag(window))
        print_row(f"Dragging the probe, {name}", measure_probe_drag(window))
        print_row(f"Dragging a centre, {name}", measure_centre_drag(window))
        print_row(f"Releasing it to the retrained picture, {name}", measure_centre_release(window))
        print_row(f"Panning, {name}", measure_panning(window))
    train_and_wait(window, large_dataset)
    print_row(f"Panning, {large_name}", measure_panning(window))
    print_row("Painting, while it retrains", measure_painting(window))
    measure_stop(window, "CTG", load_dataset("ctg"))
    measure_stop(window, large_name, large_dataset)
    window.discard_and_close()
