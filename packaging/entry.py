"""The entry point of the frozen application."""

import multiprocessing
import os
import sys

from platformdirs import user_cache_dir

from moe_studio.cli import main

# PyInstaller gives matplotlib a new cache directory at every start, which would rescan all fonts.
os.environ["MPLCONFIGDIR"] = user_cache_dir("moe-studio", appauthor=False)
multiprocessing.freeze_support()  # A study spawns this executable once per additional core.
sys.exit(main())
