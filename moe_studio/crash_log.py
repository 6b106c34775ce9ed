"""Logging of unexpected exceptions, and an error dialog that works without Qt."""

import ctypes
import faulthandler
import logging
import platform
import shutil
import subprocess
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from platformdirs import user_log_path

from moe_studio import __version__

#: A log that is larger than this is truncated at start-up.
MAX_LOG_BYTES = 1_000_000
_logger = logging.getLogger("moe_studio")


def get_log_path() -> Path:
    return user_log_path("moe-studio", appauthor=False) / "moe-studio.log"


def configure_logging() -> None:
    """Log exceptions and native crashes to the log file. Do nothing if it cannot be opened."""
    with suppress(OSError):
        path = get_log_path()
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = "w" if path.exists() and path.stat().st_size > MAX_LOG_BYTES else "a"
        handler = logging.FileHandler(path, mode, encoding="utf-8", errors="backslashreplace")
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        _logger.addHandler(handler)
        assert handler.stream is not None
        # On Windows, faulthandler also reports harmless exceptions of the native file dialog.
        if sys.platform != "win32":
            faulthandler.enable(handler.stream)


def log_exception(error: BaseException) -> str:
    """Log `error`, and return the logged text: version information and the traceback."""
    versions = (
        f"MoE Studio {__version__}, Python {platform.python_version()}, {platform.platform()}"
    )
    details = f"{versions}\n{''.join(traceback.format_exception(error))}"
    _logger.error("%s", details)
    return details


def show_native_error_dialog(message: str) -> None:
    """Show `message` in a native message box, unless standard error is a terminal."""
    if sys.stderr is not None and sys.stderr.isatty():
        return
    if sys.platform == "win32":
        ctypes.windll.user32.MessageBoxW(None, message, "MoE Studio", 0x10)
        return
    apple_script = 'on run {text_}\ndisplay alert "MoE Studio" message text_\nend run'
    for command in (
        ["osascript", "-e", apple_script, message],
        ["zenity", "--error", "--no-markup", f"--text={message}"],
        ["kdialog", "--error", message],
    ):
        if shutil.which(command[0]):
            with suppress(OSError):
                subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            return
