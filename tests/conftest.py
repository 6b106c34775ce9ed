"""Configure the environment and Hypothesis before any test imports Qt or NumPy."""

import gc
import os
import shutil
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
_log_directory = TemporaryDirectory()
os.environ["XDG_STATE_HOME"] = _log_directory.name
if os.name == "nt":  # On Windows, Qt's offscreen platform loads fonts only from QT_QPA_FONTDIR.
    _font_directory = TemporaryDirectory(ignore_cleanup_errors=True)
    os.environ["QT_QPA_FONTDIR"] = _font_directory.name
    _matplotlib_directory = Path(find_spec("matplotlib").origin).parent
    for font_path in _matplotlib_directory.glob("mpl-data/fonts/ttf/DejaVuSans*"):
        if font_path.stem in ("DejaVuSans", "DejaVuSans-Bold"):
            shutil.copy(font_path, _font_directory.name)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def pytest_runtest_call():
    """Undo the application's `gc.freeze()` before each test.

    `gc.get_referrers` ignores frozen objects, so Hypothesis would find no reference to its own
    random generator, and warn.
    """
    gc.unfreeze()


@pytest.fixture(scope="session")
def qapp_cls():
    """The class of the process's only `QApplication`, whichever test creates it first."""
    from moe_studio.gui.shell.app import Application

    return Application
