"""Start-up time of `moe-studio` in a new process, and memory use over a long session."""

import subprocess
import sys
import time

import numpy as np
import psutil

from benchmarks.support.gui import TEMP_DIRECTORY, open_window, run_event_loop, wait_until_idle
from benchmarks.support.measurement import time_call
from benchmarks.support.tables import print_header, print_row
from moe_studio.gui.shell.window import MainWindow

LAUNCH_COUNT = 7
RETRAINING_COUNT = 500


def time_launch() -> list[float]:
    """Return the seconds until the window is visible, and until the first run is displayed."""
    command = [sys.executable, "-m", "benchmarks.support.launch_probe", str(TEMP_DIRECTORY)]
    start_time = time.time()
    timestamps = subprocess.check_output(command).split()
    return [float(timestamp) - start_time for timestamp in timestamps]


def measure_idle_memory(window: MainWindow) -> float:
    """Return the resident memory in MiB after `window` has been idle for three seconds."""
    wait_until_idle(window)
    run_event_loop(3000)
    return psutil.Process().memory_info().rss / 2**20


def measure_launch() -> None:
    launch_times = [time_launch() for _ in range(LAUNCH_COUNT)]
    visible_seconds, trained_seconds = np.median(launch_times, axis=0)
    print_row("Launch to a visible window", f"{visible_seconds:.2f} s")
    print_row("Launch to the trained speech example", f"{trained_seconds:.2f} s")
    help_command = [sys.executable, "-m", "moe_studio", "--help"]
    help_timing = time_call(lambda: subprocess.check_output(help_command), repeat_count=3)
    print_row("`moe-studio --help`", f"{help_timing.seconds:.2f} s")


def measure_memory() -> None:
    window = open_window()
    window.open_file("speech")
    initial_mib = measure_idle_memory(window)
    print_row("Memory at rest", f"{initial_mib:.0f} MiB")
    for seed in range(1, RETRAINING_COUNT + 1):
        window.workspace.update_settings(seed=seed)
        wait_until_idle(window)
    final_mib = measure_idle_memory(window)
    print_row(
        f"After {RETRAINING_COUNT} retrainings",
        f"{final_mib:.0f} MiB, {final_mib / initial_mib - 1:+.1%}",
    )
    window.discard_and_close()


def main() -> None:
    print_header("What", "Measured")
    measure_launch()
    measure_memory()
