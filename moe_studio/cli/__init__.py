"""The command-line interface, which calls the same code as the GUI."""

import argparse
import errno
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from moe_studio import __version__
from moe_studio.common.errors import InputError
from moe_studio.studies import STUDIES

#: The help text of each command. A command is implemented by the module of the same name, which
#: defines `add_arguments(parser)` and `run_command(arguments)` and is imported only when invoked.
COMMANDS = {
    "inspect": "show how a data file is read",
    "run": "train a committee and print its error and bound",
    **{key: kind.command_help for key, kind in STUDIES.items() if kind.command_help},
    "predict": "apply a project's committee to new rows",
    "export": "write every figure and table of a project, and a report",
    "screenshot": "save a picture of the whole window, once it has trained",
}
_DISK_FULL_ERRNOS = errno.ENOSPC, errno.EFBIG, errno.EDQUOT
_OUT_OF_MEMORY_MESSAGES = (
    "failed to map segment",
    "cannot allocate",
    "can't start new thread",
    "bad_alloc",
)


class _ArgumentParser(argparse.ArgumentParser):
    """A parser that reports a usage error in one line."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"moe-studio: {message} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, or open the window if there is none. Return the exit status."""
    args = list(sys.argv[1:] if argv is None else argv)
    # Training uses blocks that fit one core's cache, and idle BLAS threads would busy-wait and slow
    # the GUI. Apple's Accelerate can be limited only through the environment.
    for variable_name in ("OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(variable_name, "1")
    _configure_output_streams()
    if args and args[0] in COMMANDS:
        command_name = args.pop(0)
        parser = _ArgumentParser(
            f"moe-studio {command_name}", description=COMMANDS[command_name], allow_abbrev=False
        )
    else:
        command_name = "window"
        parser = _build_top_level_parser()
    try:
        command_module = import_module(f"{__name__}.{command_name}")
        command_module.add_arguments(parser)
        exit_status = int(command_module.run_command(parser.parse_args(args)) or 0)
        sys.stdout.flush()  # Detect a full disk here, and not during interpreter shutdown.
        return exit_status
    except KeyboardInterrupt:
        return 130
    except InputError as error:
        error_message = str(error)
    except (MemoryError, ImportError, RuntimeError, OSError) as error:
        if _is_broken_pipe(error):
            _discard_output()
            return 141
        if _is_out_of_memory(error):
            error_message = "There is not enough memory to run this command."
        elif isinstance(error, OSError) and error.errno in _DISK_FULL_ERRNOS:
            _discard_output()
            error_message = f"Cannot write the output: {error.strerror}."
        else:
            raise
    print(f"moe-studio: {error_message}", file=sys.stderr)
    return 2


def _configure_output_streams() -> None:
    """Ensure that stdout and stderr exist, and that redirected output is encoded as UTF-8."""
    if sys.stdout is None or sys.stderr is None:  # A GUI executable on Windows has neither.
        sys.stdout = sys.stderr = io.StringIO()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(
                encoding=None if stream.isatty() else "utf-8", errors="backslashreplace"
            )


def _is_broken_pipe(error: BaseException) -> bool:
    """Return whether `error` is a broken pipe, which Windows reports as `EINVAL` with no file."""
    if isinstance(error, BrokenPipeError):
        return True
    return (
        os.name == "nt"
        and isinstance(error, OSError)
        and error.errno == errno.EINVAL
        and error.filename is None
    )


def _discard_output() -> None:
    """Redirect stdout to the null device, so that the flush at exit cannot fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _is_out_of_memory(error: BaseException | None) -> bool:
    """Return whether `error` or one of its causes is a failed allocation.

    Under a memory limit, the failure may occur while loading a library or starting a thread.
    """
    if error is None:
        return False
    return (
        isinstance(error, MemoryError)
        or any(message in str(error).lower() for message in _OUT_OF_MEMORY_MESSAGES)
        or _is_out_of_memory(error.__cause__ or error.__context__)
    )


def _build_top_level_parser() -> _ArgumentParser:
    command_list = "\n".join(f"  {name:<12}{help_text}" for name, help_text in COMMANDS.items())
    parser = _ArgumentParser(
        "moe-studio",
        usage="moe-studio [FILE]\n       moe-studio COMMAND ...",
        description="Explore committee machines. With no command, the window opens.",
        epilog=f"commands (each has its own --help):\n{command_list}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"MoE Studio {__version__}")
    return parser
