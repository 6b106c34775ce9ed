"""Serialise the processes that read, change and write the same project file."""

import zlib
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from moe_studio.common.tasks import POLL_INTERVAL_SECONDS

#: Projects share this many lock files, by the hash of their name, so the files do not accumulate.
LOCK_FILE_COUNT = 64


def run_locked[T](path: Path, task: Generator[Any, None, T]) -> Generator[Any, None, T]:
    """Run `task` while holding the lock for `path`. Waiting for the lock is cancellable.

    The lock file is in the user's state directory. If that is read-only, `task` runs unlocked.
    """
    from filelock import FileLock, Timeout  # Importing it at launch would cost 7 MiB.

    lock_index = zlib.crc32(ascii(path.resolve().name.casefold()).encode()) % LOCK_FILE_COUNT
    lock_directory = user_state_path("moe-studio", appauthor=False) / "locks"
    lock = FileLock(lock_directory / f"{lock_index}.lock")
    try:
        with suppress(OSError):
            while not lock.is_locked:
                with suppress(Timeout):
                    lock.acquire(timeout=POLL_INTERVAL_SECONDS, poll_interval=POLL_INTERVAL_SECONDS)
                yield None
        return (yield from task)
    finally:
        lock.release()
