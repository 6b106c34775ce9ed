"""Creation of the Qt application, and the entry points that open the main window."""

import gc
import os
import signal
import sys
from importlib.resources import files
from typing import TYPE_CHECKING

from pyqtgraph.util.garbage_collector import GarbageCollector
from PySide6.QtCore import (
    QBuffer,
    QEvent,
    QEventLoop,
    QMessageLogContext,
    Qt,
    QtMsgType,
    Signal,
    qInstallMessageHandler,
)
from PySide6.QtGui import QFileOpenEvent, QIcon, QImageWriter
from PySide6.QtWidgets import QApplication

from moe_studio import __version__
from moe_studio.common.errors import InputError
from moe_studio.crash_log import log_exception, show_native_error_dialog
from moe_studio.data.load import load_builtin_data
from moe_studio.gui.preferences import open_preferences
from moe_studio.gui.shell.error_dialog import ErrorDialog, ExceptionHandler
from moe_studio.gui.shell.menus import create_main_window
from moe_studio.gui.shell.platform import format_platform_advice
from moe_studio.gui.state.session_state import EXAMPLE_DATASET
from moe_studio.gui.widgets import theme
from moe_studio.project.contents import Project

if TYPE_CHECKING:
    from moe_studio.lessons.lesson import Lesson


class Application(QApplication):
    """Converts the file-open event, which macOS sends instead of an argument, into a signal."""

    file_open_requested = Signal(str)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent):
            self.file_open_requested.emit(event.file())
            return True
        return super().event(event)


def ensure_application() -> QApplication:
    """Return the application singleton, creating it and configuring it for worker threads once."""
    app = QApplication.instance()
    if not isinstance(app, QApplication):
        previous_handler = qInstallMessageHandler(_handle_qt_message)
        app = Application(sys.argv[:1])
        qInstallMessageHandler(previous_handler)
    # The application name cannot serve as this flag, because Qt derives a default from argv[0].
    if not app.property("collector"):
        app.setApplicationName("MoE Studio")
        app.setApplicationVersion(__version__)
        app.setDesktopFileName("moe-studio")
        app.setWindowIcon(QIcon(str(files("moe_studio_resources") / "icon.svg")))
        app.setStyle("Fusion")
        # Automatic garbage collection may run on any thread, but a Qt object must be destroyed on
        # the thread that owns it. `GarbageCollector` disables it and collects from a timer.
        collector = GarbageCollector(interval=0.5)
        collector.timer.setParent(app)
        app.setProperty("collector", collector)
        gc.freeze()
        # A thread that loops over tiny NumPy calls would otherwise starve the GUI thread.
        # Windows waits in whole milliseconds, and would busy-wait on a shorter interval.
        sys.setswitchinterval(0.001 if os.name == "nt" else 0.0005)
    return app


def load_saved_theme() -> theme.Theme:
    """Return the theme stored in the preferences, or else the one that matches the desktop."""
    preferences = open_preferences()
    base_theme = theme.THEMES.get(str(preferences.value("theme"))) or theme.detect_desktop_theme()
    is_projector_mode = bool(preferences.value("projector", False, bool))
    return base_theme.with_projector_mode(is_projector_mode, QApplication.primaryScreen())


def run_window(source: str | None) -> int:
    """Open the main window on `source`, run the event loop, and return the exit code."""
    app = ensure_application()
    try:
        theme.apply_theme(load_saved_theme(), use_style_sheet=False)
        window = create_main_window()
        theme.apply_theme(theme.get_current_theme())
        window.start_session(source)
    except Exception as error:
        ErrorDialog(log_exception(error)).exec()
        return 1
    ExceptionHandler(app)
    if isinstance(app, Application):
        app.file_open_requested.connect(window.open_file)
    signal.signal(signal.SIGINT, lambda *_: window.close())
    return app.exec()


def capture_screenshot(
    content: Project | tuple[Lesson, int],
    size: tuple[int, int],
    theme_name: str,
    is_visible: bool,
    metadata: tuple[str, str],
) -> bytes:
    """Return a PNG of the main window after training `content`.

    `content` is a project, or a lesson and a step index. `size` is the width and height in pixels,
    and `metadata` is a key and a text to store in the PNG.
    """
    app = ensure_application()
    # Suppress the offscreen platform's warnings about unsupported features.
    qInstallMessageHandler(_handle_qt_message)
    theme.apply_theme(theme.THEMES[theme_name])
    window = create_main_window()
    window.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen, not is_visible)
    window.resize(*size)
    window.show()
    try:
        if isinstance(content, Project):
            window.workspace.restore_project(content)
            if not (content.run and window.workspace.is_run_current(content.run)):
                window.workspace.start_training()
        else:
            window.workspace.restore_project(Project(load_builtin_data(EXAMPLE_DATASET)))
            lesson, step_index = content
            window.lesson_controller.set_step(lesson, step_index)
        for _ in range(4):  # Each pass updates one level of nested layouts.
            while window.is_busy:
                app.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
            app.processEvents()
        if window.workspace.error_message:
            raise InputError(window.workspace.error_message)
        image = window.grab().toImage()
        image.setText(*metadata)
        png_buffer = QBuffer()
        QImageWriter(png_buffer, b"png").write(image)
        return bytes(png_buffer.data().data())
    finally:
        window.discard_and_close()


def _handle_qt_message(message_type: QtMsgType, context: QMessageLogContext, message: str) -> None:
    if message_type == QtMsgType.QtFatalMsg:
        print(f"moe-studio: {format_platform_advice()}", file=sys.stderr, flush=True)
        log_exception(RuntimeError(message))
        show_native_error_dialog(format_platform_advice())
        os._exit(2)  # Qt aborts as soon as this returns.
