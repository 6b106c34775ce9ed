"""The longest time for which the window is unresponsive during each kind of long task."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from unittest.mock import patch

import numpy as np

from benchmarks.support.gui import (
    TEMP_DIRECTORY,
    open_window,
    start_timer,
    train_and_wait,
    wait_until_idle,
)
from benchmarks.support.synthetic_data import make_blob_dataset, write_blob_csv
from benchmarks.support.tables import print_header, print_row
from moe_studio.data.dataset import Dataset
from moe_studio.data.load import load_dataset
from moe_studio.gui.export import exporter
from moe_studio.gui.export.export_all_dialog import ExportAllDialog
from moe_studio.gui.project import document
from moe_studio.gui.shell.window import MainWindow
from moe_studio.machines import MACHINES

CTG_REPEAT_COUNT = 10
LARGE_ROW_COUNT = 100_000
FILE_ROW_COUNTS = 2000, 100_000, 1_000_000
STUDY_KEYS = "compare", "sweep", "bias", "paper"


def measure_longest_stall(window: MainWindow, action: Callable[[], object]) -> float:
    """Return the longest interval, in milliseconds, between ticks of a 1 ms timer.

    The timer runs from the call of `action` until `window` is idle.
    """
    tick_times = [perf_counter()]
    timer = start_timer(1, lambda: tick_times.append(perf_counter()))
    action()
    wait_until_idle(window)
    timer.stop()
    assert not window.workspace.error_message, window.workspace.error_message
    return 1000 * np.diff([*tick_times, perf_counter()]).max()


def print_longest_stall(window: MainWindow, name: str, action: Callable[[], object]) -> None:
    print_row(name, f"{measure_longest_stall(window, action):.0f}")


def make_dialog_stub(path: Path) -> Callable[..., object]:
    """Return a replacement for a file dialog, which passes `path` to its last argument."""
    return lambda *args: args[-1](path)


def export_all_figures(window: MainWindow) -> None:
    window.exporter.export_all()
    window.findChild(ExportAllDialog).accept()


def measure_training(window: MainWindow, name: str, dataset: Dataset, repeat_count: int) -> None:
    stalls_by_kind = {}
    for kind in MACHINES:
        settings = {"machine": kind, "repeats": repeat_count}
        if kind == "adaboost":
            settings["members"] = 10
        action = partial(train_and_wait, window, dataset, **settings)
        stalls_by_kind[kind] = measure_longest_stall(window, action)
    worst_kind = max(stalls_by_kind, key=lambda kind: stalls_by_kind[kind])
    print_row(f"Training each machine, {name}", f"{stalls_by_kind[worst_kind]:.0f} ({worst_kind})")


def measure_studies(window: MainWindow) -> None:
    for study_key in STUDY_KEYS:
        page = window.study_pages[study_key]
        window.navigator.show_page(page)
        wait_until_idle(window)
        print_longest_stall(window, f"Study: {study_key}", page.start_button.click)
    window.navigator.show_page(window.explore_page)


def measure_file_workflow(window: MainWindow, row_count: int) -> None:
    """Open a CSV file of `row_count` rows, train, save and reopen the project, and export it."""
    workspace = window.workspace
    print_stall = partial(print_longest_stall, window)
    csv_path = write_blob_csv(TEMP_DIRECTORY / "rows.csv", row_count)
    project_path = TEMP_DIRECTORY / f"{row_count}.moe"
    workspace.should_auto_retrain = False
    print_stall(f"Opening {row_count:,} rows", partial(window.open_file, csv_path))
    workspace.update_settings(epochs=100 if row_count < 1_000_000 else 10)
    print_stall("… training", workspace.start_training)
    with patch.object(document, "show_save_dialog", make_dialog_stub(project_path)):
        print_stall("… saving the project", window.document.save_as)
    print_stall("… opening it", partial(window.open_file, str(project_path)))
    with patch.object(exporter, "show_directory_dialog", make_dialog_stub(TEMP_DIRECTORY)):
        print_stall("… exporting all", partial(export_all_figures, window))
    for study_key in list(workspace.state.studies):
        workspace.study_editor.discard_results(study_key)


def main() -> None:
    window = open_window()
    ctg = load_dataset("ctg")
    print_header("During", "Longest stall, ms")
    open_example = partial(window.open_file, "speech")
    print_longest_stall(window, "The first picture, with its imports", open_example)
    measure_training(window, "CTG", ctg, CTG_REPEAT_COUNT)
    large_dataset = make_blob_dataset(LARGE_ROW_COUNT)
    measure_training(window, f"{LARGE_ROW_COUNT:,} rows", large_dataset, repeat_count=1)
    window.workspace.set_history([])
    train_and_wait(window, ctg)
    measure_studies(window)
    for row_count in FILE_ROW_COUNTS:
        measure_file_workflow(window, row_count)
    window.discard_and_close()
