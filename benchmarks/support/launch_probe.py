"""Run the `moe-studio` command, and print when its window is visible and when it has trained.

The one argument is the directory for the preferences. The output is two Unix timestamps.
"""

import sys
import time

from PySide6.QtCore import QSettings, QTimer
from PySide6.QtWidgets import QApplication, QMainWindow

from moe_studio.cli import main

POLL_INTERVAL_MS = 5


def poll_window(timestamps: list[float]) -> None:
    """Append to `timestamps` at each milestone. After the last, print them and close the window."""
    widgets = QApplication.topLevelWidgets()
    window = next(widget for widget in widgets if isinstance(widget, QMainWindow))
    frame = window.viewer.frame
    milestones = window.windowHandle().isExposed(), frame and frame.scene.run.is_complete
    if milestones[len(timestamps)]:
        window.repaint()
        timestamps.append(time.time())
    if len(timestamps) < len(milestones):
        QTimer.singleShot(POLL_INTERVAL_MS, lambda: poll_window(timestamps))
    else:
        print(*timestamps)
        window.discard_and_close()


if __name__ == "__main__":
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, sys.argv[1])
    original_exec = QApplication.exec

    def run_polled_event_loop(*_: object) -> int:
        QTimer.singleShot(0, lambda: poll_window([]))
        return original_exec()

    QApplication.exec = run_polled_event_loop
    sys.exit(main([]))
