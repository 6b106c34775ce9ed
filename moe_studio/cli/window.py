"""The default command, `moe-studio [FILE]`: open the main window."""

import gc
import sys
from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        nargs="?",
        help="a data file, a project, a lesson, or the name of a shipped data set",
    )


def run_command(arguments: Namespace) -> int:
    """Run the GUI and return its exit status. A startup error is logged and shown in a dialog."""
    from moe_studio.crash_log import (
        configure_logging,
        get_log_path,
        log_exception,
        show_native_error_dialog,
    )

    configure_logging()
    try:
        from moe_studio.gui.shell.platform import require_qt

        require_qt(needs_display=True)
        # Collections would slow the imports, and the window collects from a timer anyway.
        gc.disable()
        from moe_studio.gui.shell.app import run_window

        return run_window(arguments.file)
    except Exception as error:
        log_exception(error)
        error_message = f"{error} (The details are in {get_log_path()})"
        print(f"moe-studio: {error_message}", file=sys.stderr)
        show_native_error_dialog(f"MoE Studio cannot start. {error_message}")
        return 2
