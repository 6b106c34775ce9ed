"""Unexpected exceptions, application start-up and platform differences."""

import subprocess
import sys

import numpy as np
import pytest
from PySide6.QtCore import Qt, QTimer, QUrl
from PySide6.QtGui import QFileOpenEvent, QImage, QPainter, QTransform
from PySide6.QtWidgets import QApplication, QPlainTextEdit

import moe_studio
from moe_studio.figures.spec.description import Line, Stroke
from moe_studio.gui.render.primitives.layers import paint_layer
from moe_studio.gui.shell.error_dialog import ExceptionHandler
from moe_studio.gui.shell.platform import format_platform_advice
from tests.helpers import FIXTURES_DIRECTORY

FAILING_STARTUP_SCRIPT = """
import pathlib, sys
from moe_studio import crash_log
crash_log.get_log_path = lambda: pathlib.Path(sys.argv[1], "moe-studio.log")
from moe_studio.cli import main
from moe_studio.gui.shell import app
app.create_main_window = lambda: 1 / 0
app.ErrorDialog.exec = lambda dialog: print("SHOWN", dialog.details_edit.toPlainText())
sys.exit(main([]))
"""


def test_unexpected_exception_opens_dialog_with_copyable_traceback(
    user, qtbot, monkeypatch, caplog
):
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    handler = ExceptionHandler(user.window)
    QTimer.singleShot(0, lambda: {}["lost"])
    qtbot.waitUntil(lambda: handler.dialog is not None)
    user.click(handler.dialog.copy_button)
    assert "KeyError: 'lost'" in QApplication.clipboard().text()
    assert "KeyError: 'lost'" in caplog.text
    handler.dialog.close()


def test_startup_exception_is_logged_and_displayed(tmp_path):
    process = subprocess.run(
        [sys.executable, "-c", FAILING_STARTUP_SCRIPT, tmp_path], capture_output=True, text=True
    )
    assert process.returncode == 1
    assert process.stdout.startswith("SHOWN")
    assert "ZeroDivisionError" in next(tmp_path.rglob("moe-studio.log")).read_text()


def test_file_open_event_opens_project(user, qapp):
    event = QFileOpenEvent(
        QUrl.fromLocalFile(str(FIXTURES_DIRECTORY / "projects" / "version-1.moe"))
    )
    qapp.file_open_requested.connect(user.window.open_file, Qt.ConnectionType.SingleShotConnection)
    assert qapp.sendEvent(qapp, event)
    user.wait_until_idle()
    assert len(user.workspace.history) == 8


def test_about_dialog_lists_credits_and_licences(user):
    user.trigger_menu_action("About MoE Studio")
    text_edits = user.window.findChildren(QPlainTextEdit)
    text = " ".join(text_edit.toPlainText() for text_edit in text_edits)
    for expected_text in ("Peterson and Barney", "LGPL-3.0", "==== numpy"):
        assert expected_text in text


def test_application_is_configured_regardless_of_executable_name():
    code = (
        "import gc, sys; sys.argv[0] = 'MoE Studio'\n"
        "from moe_studio.gui.shell.app import ensure_application\n"
        "app = ensure_application()\n"
        "print(app.style().name(), ensure_application().applicationVersion(), gc.isenabled())"
    )
    stdout = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert stdout.split() == ["fusion", moe_studio.__version__, "False"]


@pytest.mark.parametrize(
    ("platform_name", "expected_text"), [("win32", "Windows 10"), ("darwin", "macOS 14")]
)
def test_windows_and_macos_advice_does_not_mention_apt(platform_name, expected_text, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform_name)
        advice = format_platform_advice()
    assert expected_text in advice
    assert "apt-get" not in advice


@pytest.mark.parametrize("pixel_ratio", [1, 2])
def test_line_width_scales_with_device_pixel_ratio(qapp, pixel_ratio):
    image = QImage(40 * pixel_ratio, 40 * pixel_ratio, QImage.Format.Format_Grayscale8)
    image.setDevicePixelRatio(pixel_ratio)
    image.fill(255)
    with QPainter(image) as painter:
        paint_layer(
            painter, Line(np.array([0, 40]), np.array([20, 20]), Stroke("#000000", 4)), QTransform()
        )
    assert (
        sum(image.pixelColor(5, y).value() < 128 for y in range(image.height())) == 4 * pixel_ratio
    )
