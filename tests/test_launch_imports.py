"""Launching the window imports no library that the first frame does not need."""

import subprocess
import sys

import pytest

DEFERRED_MODULES = {"chardet", "clevercsv", "filelock", "markdown_it", "matplotlib", "sklearn"}
LAUNCH_SCRIPT = """
import sys
import moe_studio.gui.shell.app
from moe_studio.data.load import load_dataset
load_dataset("speech")
print(*sys.modules)
"""


@pytest.mark.slow
def test_window_modules_and_bundled_data_import_no_deferred_module():
    module_names = subprocess.check_output([sys.executable, "-c", LAUNCH_SCRIPT], text=True).split()
    assert "moe_studio.gui.shell.window" in module_names
    assert DEFERRED_MODULES.intersection(module_names) == set()
