"""Holdout error at default settings, compared with scikit-learn on the same preprocessed rows."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from sklearn import datasets
from sklearn.base import ClassifierMixin
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from benchmarks.support.scoring import compute_holdout_error
from benchmarks.support.tables import print_header, print_row
from moe_studio.data.dataset import Dataset
from moe_studio.data.load import load_dataset
from moe_studio.experiment.run import Run
from tests.helpers import make_dataset, train_experiment

REPEAT_COUNT = 10
HASTIE_DRAW_COUNT = 10
HASTIE_ROW_COUNT = 12_000
STUMP_COUNT = 400


def compute_reference_error(run: Run, make_classifier: Callable[..., ClassifierMixin]) -> float:
    """Return the mean holdout error, in percent, of a scikit-learn classifier on `run`'s folds."""
    errors = []
    for seed, fold in enumerate(run.folds):
        train_rows, holdout_rows = fold.prepare_rows()
        classifier = make_classifier(random_state=seed)
        errors.append(compute_holdout_error(classifier, train_rows, holdout_rows))
    return 100 * float(np.mean(errors))


def compute_run_error(run: Run) -> float:
    """Return the mean holdout error of `run`, in percent."""
    return 100 * float(np.mean([fold.measure().error for fold in run.folds]))


def measure_averaging(datasets_by_name: Mapping[str, Dataset]) -> None:
    print_header("Error %", "Averaging", "MLPClassifier", "Random forest")
    error_rows = []
    for name, dataset in datasets_by_name.items():
        run = train_experiment(dataset, machine="average", repeats=REPEAT_COUNT)
        errors = [
            compute_run_error(run),
            compute_reference_error(run, MLPClassifier),
            compute_reference_error(run, RandomForestClassifier),
        ]
        error_rows.append(errors)
        print_row(name, *(f"{error:.1f}" for error in errors))
    print_row("Mean", *(f"{error:.2f}" for error in np.mean(error_rows, axis=0)))
    print()


def measure_boosted_stumps() -> None:
    settings = {
        "machine": "adaboost",
        "member": "stump",
        "members": STUMP_COUNT,
        "protocol": "holdout",
        "holdout": 5 / 6,
    }
    make_reference = partial(AdaBoostClassifier, n_estimators=STUMP_COUNT)
    error_rows = []
    for seed in range(HASTIE_DRAW_COUNT):
        dataset = make_dataset(*datasets.make_hastie_10_2(HASTIE_ROW_COUNT, random_state=seed))
        discrete_run = train_experiment(dataset, rule="discrete", **settings)
        real_run = train_experiment(dataset, rule="real", **settings)
        errors = [
            compute_run_error(discrete_run),
            compute_run_error(real_run),
            compute_reference_error(discrete_run, make_reference),
        ]
        error_rows.append(errors)
    print_header(f"Hastie, {HASTIE_DRAW_COUNT} draws", "Discrete", "Real", "AdaBoostClassifier")
    statistics = {
        "Mean": np.mean(error_rows, axis=0),
        "Least": np.min(error_rows, axis=0),
        "Most": np.max(error_rows, axis=0),
    }
    for name, values in statistics.items():
        print_row(name, *(f"{value:.2f}" for value in values))


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    tuning_names = ("speech", "sonar", "cleveland", "ctg")
    measure_averaging({name: load_dataset(name) for name in tuning_names})
    # These data sets were not used to tune the default settings.
    measure_averaging(
        {
            "iris": make_dataset(*datasets.load_iris(return_X_y=True)),
            "make_classification": make_dataset(
                *datasets.make_classification(800, n_informative=6, random_state=0)
            ),
            "make_gaussian_quantiles": make_dataset(
                *datasets.make_gaussian_quantiles(n_samples=800, n_features=4, random_state=0)
            ),
        }
    )
    measure_boosted_stumps()
