"""Time to export one figure, and to save and open a project."""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.support.measurement import time_call
from benchmarks.support.tables import print_header, print_row
from moe_studio.common.formatting import format_count
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import LoadedData, load_source
from moe_studio.data.source import DataSource
from moe_studio.experiment.history import MAX_UNPINNED_RUNS, HistoryEntry
from moe_studio.experiment.run import Run
from moe_studio.export.printing.page_setup import FIGURE_FORMATS, PageSetup
from moe_studio.export.printing.renderer import render_figure
from moe_studio.figures.export_figure import ExportFigure, build_tab_export_items
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.tabs import find_tab
from moe_studio.project.contents import Project
from moe_studio.project.file import open_project, save_project
from tests.helpers import train_experiment

REPEAT_COUNT = 3


def render_decisions_figure(run: Run, file_format: str) -> bytes:
    scene = Scene(run, View())
    export_figure = build_tab_export_items(scene, find_tab(scene, "map", "decisions"))[0]
    assert isinstance(export_figure, ExportFigure)
    return render_figure(export_figure, PageSetup(), file_format)


def measure_figure_export(dataset_name: str) -> None:
    run = train_experiment(dataset_name)
    descriptions = []
    for file_format in FIGURE_FORMATS:
        timing = time_call(partial(render_decisions_figure, run, file_format), REPEAT_COUNT)
        descriptions.append(f"{file_format.upper()} {timing.seconds:.2f} s")
    print_row(f"Decisions figure, {dataset_name}", ", ".join(descriptions))


def measure_project_file(loaded_data: LoadedData, run_count: int, path: Path) -> None:
    """Time saving a project with `run_count` runs to `path`, and opening that file."""
    runs = [train_experiment(loaded_data.dataset, seed=seed) for seed in range(run_count)]
    history = tuple(
        HistoryEntry(run_number, loaded_data, run, elapsed_seconds=0)
        for run_number, run in enumerate(runs)
    )
    project = Project(loaded_data, runs[-1].experiment, runs[-1], history)
    save_timing = time_call(lambda: run_to_completion(save_project(project, path)), REPEAT_COUNT)
    open_timing = time_call(lambda: run_to_completion(open_project(path)), REPEAT_COUNT)
    print_row(
        f"CTG project of {format_count(run_count, 'run')}, {path.stat().st_size / 1e6:.1f} MB",
        f"opens in {open_timing.seconds:.2f} s, saves in {save_timing.seconds:.2f} s",
    )


def main() -> None:
    print_header("What", "Measured")
    for dataset_name in ("speech", "ctg"):
        measure_figure_export(dataset_name)
    ctg = run_to_completion(load_source(DataSource("ctg")))
    with tempfile.TemporaryDirectory() as directory:
        for run_count in (1, MAX_UNPINNED_RUNS):
            measure_project_file(ctg, run_count, Path(directory) / "ctg.moe")
