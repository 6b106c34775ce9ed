"""Bagging, forests and gradient boosting at default settings, compared with scikit-learn.

Set the environment variable LETTER to a copy of UCI's Letter Recognition to include that data set.
"""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import ensemble

from benchmarks.support.measurement import time_call
from benchmarks.support.scoring import compute_holdout_error
from benchmarks.support.tables import print_header, print_row
from moe_studio.common.tasks import run_to_completion
from moe_studio.common.threads import get_core_count
from moe_studio.data.bundled import BUNDLED_DATASETS
from moe_studio.data.dataset import Dataset
from moe_studio.data.load import load_dataset, wrap_dataset
from moe_studio.experiment.run import Run
from moe_studio.project.contents import Project
from moe_studio.project.file import open_project, save_project
from tests.helpers import train_experiment

#: The factory of the equivalent scikit-learn classifier for each machine kind.
REFERENCE_FACTORIES = {
    "bagging": partial(ensemble.BaggingClassifier, n_estimators=50, n_jobs=get_core_count()),
    "forest": partial(ensemble.RandomForestClassifier, n_jobs=get_core_count()),
    "gradient": ensemble.GradientBoostingClassifier,
}


def compute_reference_error(run: Run, kind: str) -> float:
    """Return the mean holdout error of scikit-learn's equivalent of `kind` on `run`'s folds."""
    errors = []
    for fold in run.folds:
        train_rows, holdout_rows = fold.prepare_rows()
        classifier = REFERENCE_FACTORIES[kind](random_state=0)
        errors.append(compute_holdout_error(classifier, train_rows, holdout_rows))
    return float(np.mean(errors))


def compute_mean_member_error(run: Run) -> float:
    """Return the holdout error of `run`'s members, averaged over members and folds."""
    return float(np.mean([fold.measure().evaluation_trace.member_errors for fold in run.folds]))


def format_errors(error: float, reference_error: float) -> str:
    return f"{100 * error:.1f} / {100 * reference_error:.1f}"


def measure_dataset(name: str, dataset: Dataset) -> list[tuple[float, float]]:
    """Print the table row of `dataset`, and return the error and reference error of each column."""
    repeat_count = 1 if len(dataset.y) > 2000 else 3
    train_machine = partial(train_experiment, dataset, repeats=repeat_count)
    error_pairs = []
    cells = []
    for kind in REFERENCE_FACTORIES:
        seconds, run = time_call(partial(train_machine, machine=kind))
        reference_seconds, reference_error = time_call(partial(compute_reference_error, run, kind))
        error_pairs.append((run.error, reference_error))
        speedup = reference_seconds / seconds
        cells.append(f"{format_errors(run.error, reference_error)}; {speedup:.1f}×")
    stacking_run = train_machine(machine="stacking")
    member_error = compute_mean_member_error(stacking_run)
    error_pairs.append((stacking_run.error, member_error))
    print_row(name, *cells, format_errors(stacking_run.error, member_error))
    return error_pairs


def measure_forest_project(name: str, dataset: Dataset) -> None:
    run = train_experiment(dataset, machine="forest")
    project = Project(wrap_dataset(dataset), run.experiment, run)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "forest.moe"
        save_timing = time_call(
            lambda: run_to_completion(save_project(project, path)), repeat_count=2
        )
        open_timing = time_call(lambda: run_to_completion(open_project(path)), repeat_count=2)
        print(
            f"\nA forest on {name}: {path.stat().st_size / 1e6:.0f} MB, "
            f"saved in {save_timing.seconds:.1f} s, opened in {open_timing.seconds:.1f} s."
        )


def main() -> None:
    datasets_by_name = {
        name: load_dataset(name)
        for name, bundled_dataset in BUNDLED_DATASETS.items()
        if bundled_dataset.is_classification
    }
    if "LETTER" in os.environ:
        datasets_by_name["letter"] = load_dataset(os.environ["LETTER"])
    train_experiment("speech", machine="forest")  # Trigger the lazy imports before timing.
    print_header(
        "Error %, ours / theirs; times as fast", *REFERENCE_FACTORIES, "stacking / its mean member"
    )
    error_rows = [measure_dataset(name, dataset) for name, dataset in datasets_by_name.items()]
    mean_cells = [
        format_errors(error, reference_error)
        for error, reference_error in np.mean(error_rows, axis=0)
    ]
    print_row("Mean", *mean_cells)
    last_name = list(datasets_by_name)[-1]
    measure_forest_project(last_name, datasets_by_name[last_name])
