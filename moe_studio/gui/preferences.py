"""User preferences that persist between launches."""

import json

from PySide6.QtCore import QByteArray, QSettings
from PySide6.QtWidgets import QSplitter, QWidget

from moe_studio.export.printing.page_setup import PageSetup
from moe_studio.settings import build_settings, get_setting_values

MAX_RECENT_FILES = 10


def open_preferences() -> QSettings:
    return QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "moe-studio", "window")


def load_recent_files() -> list[str]:
    """Return the paths of the recently opened files, newest first."""
    paths = open_preferences().value("recent", [], list)
    return [str(path) for path in paths] if isinstance(paths, list) else []


def add_recent_file(path: str) -> None:
    unique_paths = list(dict.fromkeys([path, *load_recent_files()]))
    open_preferences().setValue("recent", unique_paths[:MAX_RECENT_FILES])


def load_page_setup() -> PageSetup:
    """Return the page setup of the last export, or the default if none is stored or valid."""
    try:
        return build_settings(PageSetup, json.loads(str(open_preferences().value("paper", "{}"))))
    except ValueError:
        return PageSetup()


def save_page_setup(setup: PageSetup) -> None:
    open_preferences().setValue("paper", json.dumps(get_setting_values(setup)))


def save_layout(window: QWidget) -> None:
    """Store the geometry of `window` and the sizes of its splitters."""
    preferences = open_preferences()
    preferences.setValue("geometry", window.saveGeometry())
    for splitter in window.findChildren(QSplitter):
        # A size is zero beside a maximised panel, and on a page that was never displayed.
        if all(splitter.sizes()):
            preferences.setValue(f"splitters/{splitter.objectName()}", splitter.saveState())


def restore_layout(window: QWidget) -> None:
    """Apply the geometry and splitter sizes that `save_layout` stored to `window`."""
    preferences = open_preferences()
    geometry = preferences.value("geometry")
    if isinstance(geometry, QByteArray):
        window.restoreGeometry(geometry)
    for splitter in window.findChildren(QSplitter):
        splitter_state = preferences.value(f"splitters/{splitter.objectName()}")
        if isinstance(splitter_state, QByteArray):
            splitter.restoreState(splitter_state)
