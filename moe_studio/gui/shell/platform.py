"""Error messages for platforms on which Qt cannot start and would abort the process."""

import os
import sys
import tomllib
from importlib.resources import files

from moe_studio.common.errors import InputError

NO_DISPLAY_MESSAGE = (
    "There is no display to open the window on. Start MoE Studio from a desktop, or over "
    "`ssh -X`. The commands, such as `moe-studio run` and `moe-studio screenshot`, need no display."
)
OS_REQUIREMENTS = {"win32": "64-bit Windows 10 or newer", "darwin": "macOS 14 or newer"}


def _format_library_advice() -> str:
    if sys.platform in OS_REQUIREMENTS:
        requirement = OS_REQUIREMENTS[sys.platform]
        return f"MoE Studio needs {requirement}. If you have that, install the app again."
    packages = tomllib.loads((files("moe_studio_resources") / "qt-libraries.toml").read_text())
    return (
        "On Debian or Ubuntu, `python3 studio.py run` in a checkout installs what is missing, and "
        f"so does: sudo apt-get install {' '.join(packages.values())}"
    )


def require_qt(needs_display: bool) -> None:
    """Raise `InputError` if Qt cannot be imported, or if `needs_display` and there is none."""
    if sys.platform == "linux" and not needs_display:
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    elif sys.platform == "linux" and not any(
        os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    ):
        raise InputError(NO_DISPLAY_MESSAGE)
    try:
        import PySide6.QtWidgets  # noqa: F401
    except ImportError as error:
        raise InputError(f"Qt cannot be loaded ({error}). {_format_library_advice()}") from None


def format_platform_advice() -> str:
    """Return advice for a window that cannot open.

    Qt's warnings name the same library whatever the cause, so the text lists both possible causes.
    """
    if sys.platform in OS_REQUIREMENTS:
        return f"The window cannot open. {_format_library_advice()}"
    display = os.environ.get("WAYLAND_DISPLAY") or os.environ.get("DISPLAY")
    return (
        f"The window cannot open: the display ({display or 'not set'}) does not answer, or a "
        "library that Qt needs is missing. Start MoE Studio from a desktop. "
        f"{_format_library_advice()}"
    )
