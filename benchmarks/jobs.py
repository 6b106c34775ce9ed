"""Complete training jobs compared with their closest scikit-learn equivalents, on one thread each.

Set the environment variable LETTER to a copy of UCI's Letter Recognition to include that data set.
"""

import os
import warnings
from functools import partial

import numpy as np
from sklearn.datasets import make_hastie_10_2
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from benchmarks.support.measurement import time_call
from benchmarks.support.reference_trainers import build_full_batch_mlp
from benchmarks.support.scoring import compute_holdout_error
from benchmarks.support.tables import print_header, print_row
from moe_studio.data.load import load_dataset
from moe_studio.estimators import AveragingClassifier, BoostingClassifier
from moe_studio.experiment.run import Run
from moe_studio.learning.clustering.cmeans import PARTITION_CACHE
from tests.helpers import make_dataset, train_experiment

REPEAT_COUNT = 3
STUMP_COUNT = 400
STUMP_ROW_COUNTS = 2000, 20_000


def split_and_standardise(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return `x_train, x_test, y_train, y_test`: stratified halves with standardised inputs."""
    x_train, x_test, y_train, y_test = train_test_split(
        x, y, test_size=0.5, stratify=y, random_state=0
    )
    scaler = StandardScaler().fit(x_train)
    x_train = scaler.transform(x_train).astype(np.float32)
    x_test = scaler.transform(x_test).astype(np.float32)
    return x_train, x_test, y_train, y_test


def measure_averaging(source: str) -> None:
    """Time ten members of 32 ReLU units.

    Every member trains on all rows, without bootstrapping, which lowers scikit-learn's error.
    """
    dataset = load_dataset(source)
    x_train, x_test, y_train, y_test = split_and_standardise(dataset.x, dataset.y)
    build_ensemble = partial(BaggingClassifier, n_estimators=10, bootstrap=False, random_state=0)
    estimators = {
        "AveragingClassifier": AveragingClassifier(random_state=0),
        "Bagging, 100 full batches": build_ensemble(build_full_batch_mlp(32, len(y_train))),
        "Bagging, MLP's defaults": build_ensemble(MLPClassifier(32)),
    }
    seconds_by_name = {}
    for name, estimator in estimators.items():
        seconds = time_call(partial(estimator.fit, x_train, y_train), REPEAT_COUNT).seconds
        seconds_by_name[name] = seconds
        time_ratio = seconds / seconds_by_name["AveragingClassifier"]
        error_percent = 100 * (1 - estimator.score(x_test, y_test))
        print_row(
            dataset.name, name, f"{seconds:.2f}", f"{time_ratio:.1f}×", f"{error_percent:.1f}"
        )


def measure_stumps(train_row_count: int) -> None:
    x, y = make_hastie_10_2(2 * train_row_count, random_state=0)
    x_train, x_test, y_train, y_test = split_and_standardise(x, y)

    def fit_stumps() -> BoostingClassifier:
        return BoostingClassifier(member="stump", members=STUMP_COUNT).fit(x_train, y_train)

    def fit_reference_stumps() -> AdaBoostClassifier:
        return AdaBoostClassifier(n_estimators=STUMP_COUNT).fit(x_train, y_train)

    def compute_curves() -> object:
        run: Run = train_experiment(
            make_dataset(x, y),
            machine="adaboost",
            member="stump",
            members=STUMP_COUNT,
            protocol="holdout",
            holdout=0.5,
        )
        (fold,) = run.folds
        return fold.measure_steps(range(STUMP_COUNT), fold.prepare_rows())

    def compute_reference_curves() -> object:
        classifier = fit_reference_stumps()
        train_scores = list(classifier.staged_score(x_train, y_train))
        test_scores = list(classifier.staged_score(x_test, y_test))
        return train_scores, test_scores

    cases = {
        "fit": (fit_stumps, fit_reference_stumps),
        "and both errors at every round": (compute_curves, compute_reference_curves),
    }
    for name, (function, reference_function) in cases.items():
        seconds = time_call(function, REPEAT_COUNT).seconds
        reference_seconds = time_call(reference_function, REPEAT_COUNT).seconds
        print_row(
            f"{train_row_count:,} rows, {name}",
            f"{seconds:.2f}",
            f"{reference_seconds:.2f}",
            f"{reference_seconds / seconds:.1f}×",
        )


def measure_complete_run(source: str) -> None:
    """Time a run as the window executes it: both folds, with measurement, on all cores."""
    dataset = load_dataset(source)
    seconds, run = time_call(lambda: train_experiment(dataset, machine="average"), REPEAT_COUNT)
    fold_rows = [fold.prepare_rows() for fold in run.folds]

    def evaluate_forest(job_count: int) -> None:
        forest = RandomForestClassifier(random_state=0, n_jobs=job_count)
        for train_rows, holdout_rows in fold_rows:
            compute_holdout_error(forest, train_rows, holdout_rows)

    serial_seconds = time_call(partial(evaluate_forest, 1), REPEAT_COUNT).seconds
    parallel_seconds = time_call(partial(evaluate_forest, -1), REPEAT_COUNT).seconds
    print(
        f"\nAveraging on {dataset.name}, both folds, on all cores: {seconds:.2f} s. "
        f"A scikit-learn forest: {serial_seconds:.2f} s on one core, "
        f"{parallel_seconds:.2f} s on all."
    )


def measure_partition_cache() -> None:
    ctg = load_dataset("ctg")
    train_experiment(ctg, seed=1)  # Trigger the lazy imports before timing.
    train_with_cache = partial(train_experiment, ctg, repeats=10)

    def train_without_cache() -> None:
        PARTITION_CACHE.clear()
        train_with_cache()

    uncached_seconds = time_call(train_without_cache, REPEAT_COUNT).seconds
    cached_seconds = time_call(train_with_cache, REPEAT_COUNT).seconds
    print(
        f"\nCTG, 20 folds: {uncached_seconds:.2f} s, "
        f"and {cached_seconds:.2f} s once the partitions are cached."
    )


def main() -> None:
    warnings.simplefilter("ignore")
    letter_path = os.environ.get("LETTER")
    print_header("Data", "Ten networks", "Seconds", "Against ours", "Holdout error %")
    measure_averaging("ctg")
    if letter_path:
        measure_averaging(letter_path)
    print()
    print_header(
        f"{STUMP_COUNT} stumps on Hastie's spheres", "Seconds", "AdaBoostClassifier", "Against ours"
    )
    for row_count in STUMP_ROW_COUNTS:
        measure_stumps(row_count)
    measure_partition_cache()
    measure_complete_run(letter_path or "ctg")
