"""Measurement of elapsed time and peak memory."""

import subprocess
import sys
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

#: Prints the peak resident memory in KiB. Unlike getrusage, VmHWM excludes the parent's peak.
_PRINT_PEAK_MEMORY = (
    'print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))'
)


class Timing[T](NamedTuple):
    seconds: float
    result: T


def time_call[T](function: Callable[[], T], repeat_count: int = 1) -> Timing[T]:
    """Return the minimum duration of `repeat_count` calls of `function`, and the last result."""
    durations = []
    for _ in range(repeat_count):
        start_time = perf_counter()
        result = function()
        durations.append(perf_counter() - start_time)
    return Timing(min(durations), result)


def measure_script(script: str, *args: str) -> tuple[float, int]:
    """Run Python `script` in a subprocess. Return its seconds and its peak resident bytes."""
    command = [sys.executable, "-c", f"{script}\n{_PRINT_PEAK_MEMORY}", *args]
    seconds, peak_kib = time_call(lambda: int(subprocess.check_output(command)))
    return seconds, peak_kib * 1024
