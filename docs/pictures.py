"""Regenerate the manual's screenshots and the lesson covers: python docs/pictures.py [DIRECTORY]"""

import io
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from PIL import Image
from PySide6.QtCore import QEventLoop, QSettings, QTimer
from PySide6.QtWidgets import QWidget

from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import load_dataset
from moe_studio.experiment.runner import run_experiment
from moe_studio.export.printing.page_setup import PageSetup
from moe_studio.export.printing.renderer import render_figure
from moe_studio.figures.export_figure import build_tab_export_items
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.spec.description import Axis, Figure
from moe_studio.figures.tabs import list_available_tabs
from moe_studio.gui.export.dialog import ExportDialog
from moe_studio.gui.panels.data.target_dialog import TargetDialog
from moe_studio.gui.shell.app import ensure_application
from moe_studio.gui.shell.menus import create_main_window
from moe_studio.gui.shell.window import MainWindow
from moe_studio.gui.widgets import theme
from moe_studio.lessons.lesson import parse_lesson

ROOT = Path(__file__).resolve().parent.parent
IMAGES_DIRECTORY = ROOT / "docs/images"
FAULTS_DIRECTORY = ROOT / "tests/fixtures/faults"
LESSONS_DIRECTORY = ROOT / "resources/moe_studio_resources/lessons"
COVERS_DIRECTORY = ROOT / "resources/moe_studio_resources/covers"
WINDOW_SIZE = 1366, 768

#: The step number and the tab key of each built-in lesson's cover figure, in file name order.
COVER_SOURCES = (
    (5, "diagram"),
    (1, "boundaries"),
    (2, "decisions"),
    (2, "weights"),
    (2, "partition"),
    (5, "bound"),
    (1, "fit"),
    (1, "sample"),
    (2, "responsibilities"),
)


def wait_until_idle(window: MainWindow) -> None:
    """Process events until `window` is idle. Exit if the window displays an error."""
    for _ in range(4):  # Layouts and previews update shortly after the event that triggers them.
        event_loop = QEventLoop()
        QTimer.singleShot(60, event_loop.quit)
        event_loop.exec()
        while window.is_busy:
            ensure_application().processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    if window.workspace.error_message:
        sys.exit(window.workspace.error_message)


def iter_screenshot_targets(window: MainWindow) -> Iterator[tuple[str, QWidget]]:
    """Set up `window` for each screenshot, and yield the image name and the widget to capture."""
    explore_page = window.explore_page
    window.open_file("speech")
    yield "explore", window

    window.viewer.select_tab("map", "diagram")
    yield "diagram", window

    window.viewer.update_view(tab_keys={})
    wait_until_idle(window)
    explore_page.map_panel.panel_actions.report_action.trigger()
    explore_page.diagnostics_panel.panel_actions.report_action.trigger()
    window.navigator.show_page(window.report_page)
    yield "report", window

    window.navigator.show_page(explore_page)
    wait_until_idle(window)
    explore_page.map_panel.export_button.click()
    wait_until_idle(window)
    export_dialog = window.findChild(ExportDialog)
    yield "export", export_dialog
    export_dialog.reject()

    for image_name, study_key in (("paper", "paper"), ("comparison", "compare")):
        study_page = window.study_pages[study_key]
        window.navigator.show_page(study_page)
        study_page.start_button.click()
        yield image_name, window

    window.navigator.show_page(window.lessons_page)
    wait_until_idle(window)
    window.lesson_controller.set_step(window.lessons_page.cards[4].lesson, step_index=1)
    window.lesson_panel.solution_button.click()
    yield "lesson", window
    window.lesson_controller.set_step(None)

    window.open_file("speech")
    wait_until_idle(window)
    window.select_theme("dark")
    window.lesson_controller.set_step(window.lessons_page.cards[0].lesson, step_index=4)
    window.presentation_bar.toggle_presentation()
    window.showNormal()
    window.resize(*WINDOW_SIZE)
    yield "projector", window
    window.presentation_bar.toggle_presentation()
    window.lesson_controller.set_step(None)
    window.select_theme("light")

    window.open_file(str(FAULTS_DIRECTORY / "marks_0_to_20.csv"))
    wait_until_idle(window)
    target_dialog = window.findChild(TargetDialog)
    yield "question", target_dialog
    target_dialog.reject()

    window.navigator.show_page(window.data_page)
    window.open_file(str(FAULTS_DIRECTORY / "repeated_subjects.csv"))
    yield "data", window


def save_screenshots(output_directory: Path) -> None:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as settings_directory:
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, settings_directory)
        ensure_application()
        theme.apply_theme(theme.LIGHT_THEME)
        window = create_main_window()
        window.resize(*WINDOW_SIZE)
        window.show()
        try:
            for image_name, widget in iter_screenshot_targets(window):
                wait_until_idle(window)
                widget.grab().save(str(output_directory / f"{image_name}.png"))
        finally:
            window.discard_and_close()


def remove_axis_labels(figure: Figure) -> Figure:
    """Return a copy of `figure` without axis labels and ticks."""
    return replace(
        figure,
        x_axis=Axis(label="", limits=figure.x_axis.limits, ticks=()),
        y_axis=Axis(label="", limits=figure.y_axis.limits, ticks=()),
    )


def render_cover(lesson_path: Path, step_number: int, tab_key: str) -> Image.Image:
    """Return a thumbnail of the tab `tab_key` for the run of the lesson's step `step_number`."""
    lesson = parse_lesson(lesson_path.name, lesson_path.read_text(encoding="utf-8"))
    setup = lesson.steps[step_number - 1].setup
    run = run_to_completion(run_experiment(load_dataset(setup.source), setup.experiment))
    scene = Scene(run, View())
    tab_spec = next(spec for spec in list_available_tabs(scene) if spec.key == tab_key)
    export_figure = build_tab_export_items(scene, tab_spec)[0]
    unlabelled_panels = [
        ("", [remove_axis_labels(figure) for figure in figures[:1]])
        for _, figures in export_figure.panels
    ]
    page_setup = PageSetup(
        size="custom", width=77, height=56, title=False, legend=False, note=False
    )
    png_bytes = render_figure(
        replace(export_figure, panels=unlabelled_panels), page_setup, "png", dpi=120
    )
    image = Image.open(io.BytesIO(png_bytes))
    image.thumbnail((364, 264))
    return image.convert("RGB").quantize(128)


def save_covers(output_directory: Path) -> None:
    lesson_paths = sorted(LESSONS_DIRECTORY.glob("*.md"))
    for lesson_path, (step_number, tab_key) in zip(lesson_paths, COVER_SOURCES, strict=True):
        cover = render_cover(lesson_path, step_number, tab_key)
        cover.save(output_directory / f"{lesson_path.stem}.png")


if __name__ == "__main__":
    save_covers(COVERS_DIRECTORY)
    save_screenshots(Path(sys.argv[1]) if sys.argv[1:] else IMAGES_DIRECTORY)
