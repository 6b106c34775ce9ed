"""Gradient boosting and the forest on large tables, from file to result, against their peers.

Set ADULT and LETTER to copies of UCI's Adult and Letter Recognition to include those data sets.
Each side runs on one thread, and is timed in CPU seconds.
"""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from threadpoolctl import threadpool_limits

from benchmarks.support.tables import print_header, print_row
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import load_dataset
from moe_studio.experiment.run import Run
from moe_studio.experiment.runner import run_experiment
from tests.helpers import build_experiment

#: The peers of each machine kind, by name.
PEER_FACTORIES = {
    "gradient": {
        "HistGradientBoostingClassifier": HistGradientBoostingClassifier,
        "LightGBM": partial(LGBMClassifier, n_jobs=1, verbosity=-1),
    },
    "forest": {"RandomForestClassifier": RandomForestClassifier},
}
#: 100 trees would take 40 seconds a side on the synthetic table, so both sides grow fewer.
SYNTHETIC_FOREST_SIZE = 20


def write_synthetic_csv(path: Path) -> Path:
    x, y = make_classification(100_000, 20, n_informative=10, random_state=0)
    table = pd.DataFrame(x).add_prefix("x").assign(label=np.array(["no", "yes"])[y])
    table.to_csv(path, index=False, float_format="%.6g")
    return path


def run_machine(path: Path, kind: str, **settings: object) -> Run:
    experiment = build_experiment(machine=kind, **settings)
    return run_to_completion(run_experiment(load_dataset(str(path)), experiment, core_count=1))


def run_peer(path: Path, run: Run, create_classifier: Callable[..., BaseEstimator]) -> float:
    """Read `path` with pandas, and return the mean holdout error on the folds of `run`.

    Text columns are one-hot encoded, as in `run`.
    """
    has_header = run.dataset.target.name in pd.read_csv(path, nrows=0).columns
    table = pd.read_csv(path, header=0 if has_header else None)
    x = pd.get_dummies(table.drop(columns=table.columns[find_target_index(table, run)]))
    x = x.to_numpy(np.float32)
    y = run.dataset.y
    assert len(x) == len(y), f"pandas read {len(x)} rows of {path}, expected {len(y)}"
    errors = []
    for fold in run.folds:
        train_indices = fold.split.train_indices
        holdout_indices = fold.split.holdout_indices
        classifier = create_classifier(random_state=0).fit(x[train_indices], y[train_indices])
        errors.append(np.mean(classifier.predict(x[holdout_indices]) != y[holdout_indices]))
    return float(np.mean(errors))


def find_target_index(table: pd.DataFrame, run: Run) -> int:
    """Return the index of the column of `table` whose values are the classes of `run`."""
    first_class = run.dataset.classes[run.dataset.y[0]]
    return [str(value).strip() for value in table.iloc[0]].index(first_class)


def time_cpu[T](function: Callable[[], T]) -> tuple[float, T]:
    start_time = process_time()
    result = function()
    return process_time() - start_time, result


def measure_machine(name: str, path: Path, kind: str, member_count: int) -> None:
    seconds, run = time_cpu(partial(run_machine, path, kind, members=member_count))
    reading_seconds, _ = time_cpu(partial(load_dataset, str(path)))
    for peer_name, create_classifier in PEER_FACTORIES[kind].items():
        if kind == "forest":
            create_classifier = partial(create_classifier, n_estimators=member_count)
        peer_seconds, peer_error = time_cpu(partial(run_peer, path, run, create_classifier))
        print_row(
            name,
            f"{kind}, {member_count} trees",
            f"{seconds:.2f} ({100 * run.error:.1f})",
            f"{reading_seconds:.2f}",
            peer_name,
            f"{peer_seconds:.2f} ({100 * peer_error:.1f})",
            f"{seconds / peer_seconds:.2f}",
        )


def main() -> None:
    paths = {
        name: Path(os.environ[name.upper()])
        for name in ("Adult", "letter")
        if name.upper() in os.environ
    }
    with tempfile.TemporaryDirectory() as directory, threadpool_limits(1):
        synthetic_path = write_synthetic_csv(Path(directory) / "synthetic.csv")
        for path in (*paths.values(), synthetic_path):  # Trigger the lazy imports.
            run_machine(path, "gradient", members=1)
        print_header(
            "Data",
            "Machine",
            "Seconds (error %)",
            "Of which reading",
            "Peer",
            "Seconds (error %)",
            "Ratio",
        )
        for name, path in paths.items():
            measure_machine(name, path, "gradient", 100)
            measure_machine(name, path, "forest", 100)
        measure_machine("100,000 × 20", synthetic_path, "gradient", 100)
        measure_machine("100,000 × 20", synthetic_path, "forest", SYNTHETIC_FOREST_SIZE)
