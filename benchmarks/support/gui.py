"""Control of a real window, which needs a display: xvfb-run -s '-screen 0 1920x1080x24'."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QEventLoop, QSettings, Qt, QTimer
from PySide6.QtWidgets import QApplication

from moe_studio.data.dataset import Dataset
from moe_studio.gui.shell.app import ensure_application
from moe_studio.gui.shell.menus import create_main_window
from moe_studio.gui.shell.window import MainWindow
from moe_studio.gui.widgets import theme
from tests.helpers import build_experiment

_TEMP_DIRECTORY_OWNER = tempfile.TemporaryDirectory()
TEMP_DIRECTORY = Path(_TEMP_DIRECTORY_OWNER.name)
QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(TEMP_DIRECTORY))


def open_window() -> MainWindow:
    if not ensure_application().styleSheet():
        theme.apply_theme(theme.LIGHT_THEME)
    window = create_main_window()
    window.resize(1366, 768)
    window.show()
    return window


def wait_until_idle(window: MainWindow) -> None:
    """Process events until `window` has finished its tasks and painted the last frame."""
    while window.is_busy:
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    QApplication.processEvents()


def run_event_loop(milliseconds: int) -> None:
    event_loop = QEventLoop()
    QTimer.singleShot(milliseconds, event_loop.quit)
    event_loop.exec()


def start_training(window: MainWindow, dataset: Dataset, **settings: object) -> None:
    window.workspace.set_dataset(dataset, build_experiment(**settings))
    window.workspace.start_training()


def train_and_wait(window: MainWindow, dataset: Dataset, **settings: object) -> None:
    start_training(window, dataset, **settings)
    wait_until_idle(window)


def start_timer(interval_ms: int, callback: Callable[[], object]) -> QTimer:
    """Return a running timer that calls `callback` every `interval_ms` milliseconds."""
    timer = QTimer(interval=interval_ms, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(callback)
    timer.start()
    return timer
