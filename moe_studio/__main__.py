"""The entry point of `python -m moe_studio`."""

import sys

from moe_studio.cli import main

sys.exit(main())
