"""Long runs and studies on one core and on all cores, including process start-up."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.support.measurement import time_call
from benchmarks.support.synthetic_data import make_blob_dataset
from benchmarks.support.tables import print_header, print_row
from moe_studio.common.tasks import run_to_completion
from moe_studio.common.threads import get_core_count
from moe_studio.data.load import load_source
from moe_studio.data.source import DataSource
from moe_studio.experiment.runner import run_experiment
from moe_studio.experiment.summary import RunSummary
from moe_studio.learning.clustering.cmeans import PARTITION_CACHE
from moe_studio.machines import MACHINES
from moe_studio.studies.base import StudyInputs
from moe_studio.studies.bias import BiasSettings, BiasStudy
from moe_studio.studies.comparison import Comparison, ComparisonSettings
from moe_studio.studies.replication import Replication, build_replication
from moe_studio.studies.sweep import Sweep, build_sweep
from tests.helpers import build_experiment

SMALL_ROW_COUNT = 10_000
LARGE_ROW_COUNT = 200_000
TREE_MACHINE_KINDS = "bagging", "forest", "adaboost", "gradient", "stacking"
STUDY_REPEAT_COUNT = 20
PAPER_REPEAT_COUNT = 100
BIAS_SET_COUNT = 400


def extract_study_results(study: BiasStudy | Comparison | Replication | Sweep) -> list:
    """Return the results of `study` that must not depend on the core count."""
    if isinstance(study, BiasStudy):
        return np.ravel(study.member_curves_by_epoch).tolist()
    return [outcome.summary for outcome in study.outcomes]


def print_speedup_header() -> None:
    print_header("Seconds", "1 core", f"{get_core_count()} cores", "Gain", "Same numbers")


def print_speedup(name: str, create_task: Callable, extract_results: Callable[..., object]) -> None:
    """Time `create_task(core_count=...)` on one core and on all cores, and compare the results."""

    def run_task(core_count: int) -> object:
        PARTITION_CACHE.clear()
        return run_to_completion(create_task(core_count=core_count))

    serial_timings = []
    parallel_timings = []
    # The two alternate, so that a temporary slowdown of the computer affects both equally.
    for _ in range(2):
        serial_timings.append(time_call(partial(run_task, 1)))
        parallel_timings.append(time_call(partial(run_task, get_core_count())))
    serial_seconds = min(timing.seconds for timing in serial_timings)
    parallel_seconds = min(timing.seconds for timing in parallel_timings)
    serial_results = extract_results(serial_timings[0].result)
    parallel_results = extract_results(parallel_timings[0].result)
    print_row(
        name,
        f"{serial_seconds:.2f}",
        f"{parallel_seconds:.2f}",
        f"{serial_seconds / parallel_seconds:.2f}×",
        "yes" if serial_results == parallel_results else "NO",
    )


def measure_runs() -> None:
    """Time single runs through `run_experiment`, which the window and the command line share."""
    small_dataset = make_blob_dataset(SMALL_ROW_COUNT)
    large_dataset = make_blob_dataset(LARGE_ROW_COUNT)
    cases = [
        (kind, small_dataset if kind in TREE_MACHINE_KINDS else large_dataset, {"machine": kind})
        for kind in MACHINES
    ]
    cases += [
        ("mixture, one fold", large_dataset, {"machine": "mixture", "protocol": "holdout"}),
        ("mixture by EM", small_dataset, {"machine": "mixture", "optimiser": "em"}),
        ("average", make_blob_dataset(500), {"machine": "average"}),
    ]
    print_speedup_header()
    for name, dataset, settings in cases:
        create_task = partial(run_experiment, dataset, build_experiment(**settings))
        print_speedup(f"{name}, {len(dataset.y):,} rows", create_task, RunSummary.from_run)


def measure_studies() -> None:
    ctg = run_to_completion(load_source(DataSource("ctg")))
    experiment = build_experiment(repeats=STUDY_REPEAT_COUNT)
    expert_sweep = build_sweep(ctg, experiment, {"experts": range(1, 9)})
    grid_sweep = build_sweep(ctg, experiment, {"experts": [2, 3, 4, 5], "hidden": [4, 8, 16, 32]})
    comparison = Comparison.from_settings(
        ComparisonSettings(repeats=STUDY_REPEAT_COUNT), StudyInputs(ctg, experiment)
    )
    replication = build_replication(PAPER_REPEAT_COUNT, seed=0, paper_data_by_key={})
    task_factories: dict[str, Callable] = {
        f"Sweep of experts on CTG, {STUDY_REPEAT_COUNT} repeats": expert_sweep.run,
        "Sweep of experts × hidden units": grid_sweep.run,
        f"Compare all on CTG, {STUDY_REPEAT_COUNT} repeats": comparison.run,
        f"The paper, {PAPER_REPEAT_COUNT} repeats": replication.run,
        f"Bias, {BIAS_SET_COUNT} sets": BiasStudy(BiasSettings(sets=BIAS_SET_COUNT)).run,
    }
    print_speedup_header()
    for name, create_task in task_factories.items():
        print_speedup(name, create_task, extract_study_results)


def main() -> None:
    measure_runs()
    print()
    measure_studies()
