import pytest
from PySide6.QtCore import QEvent, QSettings

from moe_studio.gui.shell.app import ensure_application
from moe_studio.gui.shell.menus import create_main_window
from moe_studio.gui.state.worker import Worker
from moe_studio.gui.widgets import theme
from tests.gui.user import UserDriver


@pytest.fixture
def new_window(qapp, qtbot, tmp_path):
    """A factory of main windows. The test fails if a closed window leaves a thread running."""
    ensure_application()
    QSettings.setPath(
        QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path / "config")
    )
    theme.apply_theme(theme.LIGHT_THEME, use_style_sheet=False)
    windows = []

    def create_window():
        qapp.setStyleSheet("")  # As at launch: a window builds much faster without a style sheet.
        window = create_main_window()
        windows.append(window)
        theme.apply_theme(theme.get_current_theme())
        window.resize(1366, 768)
        window.show()
        window.activateWindow()
        return window

    yield create_window
    # The offscreen platform would otherwise free the contents after the interpreter has exited.
    qapp.clipboard().clear()
    for window in windows:
        window.discard_and_close()
        assert not any(worker.isRunning() for worker in window.findChildren(Worker))
        window.deleteLater()
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def user(new_window, qtbot):
    """A `UserDriver` on a window that has finished training on the example."""
    driver = UserDriver(new_window(), qtbot)
    driver.window.start_session()
    driver.wait_until_idle()
    return driver
