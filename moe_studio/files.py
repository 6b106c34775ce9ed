"""Atomic file writes, and checks that protect existing files from being overwritten."""

import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from time import time
from typing import BinaryIO

import psutil

from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_list

#: A temporary file that has not been modified for this long is considered abandoned.
STALE_TEMP_FILE_SECONDS = 600


@contextmanager
def open_atomic(path: Path) -> Iterator[BinaryIO]:
    """Yield a binary stream whose content replaces `path` once it is complete and synced."""
    path = path.resolve()
    check_writable(path)
    remove_stale_temp_files(path.parent)
    temp_path = path.with_name(f".{path.name[:100]}.{os.getpid()}-{secrets.token_hex(4)}.part")
    try:
        with temp_path.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if path.exists():
            shutil.copymode(path, temp_path)
        temp_path.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        with suppress(OSError):
            temp_path.unlink()


def write_atomic(path: Path, content: bytes) -> Path:
    """Replace `path` with `content` atomically, and return `path`."""
    with open_atomic(path) as stream:
        stream.write(content)
    return path


def check_writable(path: Path) -> None:
    """Raise `InputError` if `path` cannot be written. Call this before starting a long task."""
    try:
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise InputError(f"Cannot write {path}: it is read-only, or not a file.")
        directory = path.resolve().parent
        if not (directory.is_dir() and os.access(directory, os.W_OK | os.X_OK)):
            raise InputError(f"Cannot write {path}: its directory is read-only or does not exist.")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def check_destination(
    path: Path, is_own_output: Callable[[Path], bool], force: bool, *input_paths: Path
) -> None:
    """Raise `InputError` unless a command may write to `path`.

    An existing file may be replaced if it is empty, if `is_own_output(path)` is true, or if `force`
    is set. A file in `input_paths` may never be replaced.
    """
    check_writable(path)
    if not path.exists():
        return
    if any(input_path.exists() and path.samefile(input_path) for input_path in input_paths):
        raise InputError(f"{path} is one of the inputs. Write to another file.")
    if not (force or path.stat().st_size == 0 or is_own_output(path)):
        raise build_overwrite_error([str(path)])


def build_overwrite_error(file_names: Sequence[str]) -> InputError:
    """Return the error for existing files that the command did not write, or that were edited."""
    if len(file_names) == 1:
        reason = "exists already, and is not an unmodified output"
    else:
        reason = "exist already, and are not unmodified outputs"
    return InputError(
        f"{format_list(file_names)} {reason} of this command. Choose another path, or add --force."
    )


def remove_stale_temp_files(directory: Path) -> None:
    """Remove temporary files that killed processes left. Each name contains its writer's PID."""
    with suppress(OSError):
        for name in os.listdir(directory):  # noqa: PTH208 - faster than `iterdir` for many files
            match = re.fullmatch(r"\..+\.(\d{1,9})-[0-9a-f]{8}\.part", name, re.DOTALL)
            if not match:
                continue
            temp_path = directory / name
            is_orphaned = not psutil.pid_exists(int(match[1]))
            if is_orphaned or time() - temp_path.stat().st_mtime > STALE_TEMP_FILE_SECONDS:
                temp_path.unlink()
