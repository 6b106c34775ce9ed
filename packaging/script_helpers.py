"""Commands and assertions shared by the packaging scripts. Only the standard library is used."""

import subprocess
import sys
from typing import Any


def run_command(*command: object, **options: Any) -> None:
    """Run `command` with the `subprocess.run` keywords `options`, and raise if it fails."""
    subprocess.run([str(argument) for argument in command], check=True, **options)


def check_condition(condition: object, description: str, details: str = "") -> None:
    """Print `description` if `condition` is true. Otherwise exit with it and with `details`."""
    if not condition:
        sys.exit(f"FAILED: {description}\n{details}")
    print(f"ok: {description!a}", flush=True)
