"""Holdout error of the default machine, with and without the search for its weight decay."""

from collections.abc import Mapping

import numpy as np
from sklearn import datasets
from sklearn.linear_model import LinearRegression, LogisticRegression

from benchmarks.support.tables import print_header, print_row
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.dataset import Dataset
from moe_studio.data.load import load_dataset
from moe_studio.experiment.baseline import compute_baseline_error
from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.linear_model import get_linear_folds, train_linear_folds
from moe_studio.experiment.run import Run, average_fold_errors
from moe_studio.experiment.runner import run_experiment
from tests.helpers import make_dataset

REPEAT_COUNT = 5
DIGIT_ROW_COUNT = 600


def compute_scikit_learn_error(run: Run) -> float:
    """Return the error of scikit-learn's default linear model on the folds of `run`."""
    errors = []
    for fold in run.folds:
        train_rows, holdout_rows = fold.prepare_rows()
        model = LogisticRegression(max_iter=1000) if run.dataset.classes else LinearRegression()
        predictions = model.fit(train_rows.x.T, train_rows.y).predict(holdout_rows.x.T)
        if run.dataset.classes:
            errors.append(np.mean(predictions != holdout_rows.y))
        else:
            errors.append(holdout_rows.compute_error(predictions[None]))
    return float(average_fold_errors(run.folds, errors))


def compute_errors(dataset: Dataset) -> list[float]:
    """Return the errors of a table row: in percent, or as a percentage of the baseline's RMSE."""
    experiment = Experiment.create_default(dataset).with_settings({"repeats": REPEAT_COUNT})
    run = run_to_completion(run_experiment(dataset, experiment))
    rule_decay = experiment.training.resolve_weight_decay(run.folds[0].prepare_rows()[0])
    rule_experiment = experiment.with_settings({"weight_decay": rule_decay})
    rule_run = run_to_completion(run_experiment(dataset, rule_experiment))
    run_to_completion(train_linear_folds(run, run.folds))
    linear_folds = get_linear_folds(run.folds) or []
    linear_errors = [fold.measure().error for fold in linear_folds]
    linear_error = float(average_fold_errors(linear_folds, linear_errors))
    scale = 100 if dataset.classes else 100 / compute_baseline_error(run.folds)
    errors = run.error, rule_run.error, linear_error, compute_scikit_learn_error(run)
    return [scale * error for error in errors]


def print_comparison(title: str, datasets_by_name: Mapping[str, Dataset]) -> None:
    print_header(title, "Searched λ", "λ by inputs", "Linear model", "scikit-learn's linear model")
    error_rows = []
    for name, dataset in datasets_by_name.items():
        error_rows.append(compute_errors(dataset))
        print_row(name, *(f"{error:.1f}" for error in error_rows[-1]))
    print_row("Mean", *(f"{error:.2f}" for error in np.mean(error_rows, axis=0)))
    print()


def make_column_regression(x: np.ndarray, column_index: int) -> Dataset:
    """Return the task of predicting one column of `x` from the others."""
    return make_dataset(np.delete(x, column_index, axis=1), x[:, column_index], is_regression=True)


def main() -> None:
    tuning_names = "sonar", "cleveland", "vowels", "ctg"
    print_comparison("Tuned on, error %", {name: load_dataset(name) for name in tuning_names})
    wine = datasets.load_wine(return_X_y=True)
    cancer = datasets.load_breast_cancer(return_X_y=True)
    diabetes = datasets.load_diabetes(return_X_y=True)
    digit_x, digit_y = datasets.load_digits(return_X_y=True)
    classification_datasets = {
        "wine": make_dataset(*wine),
        "breast cancer": make_dataset(*cancer),
        "digits": make_dataset(digit_x[:DIGIT_ROW_COUNT], digit_y[:DIGIT_ROW_COUNT]),
        "iris": make_dataset(*datasets.load_iris(return_X_y=True)),
    }
    print_comparison("Not tuned on, error %", classification_datasets)
    regression_datasets = {
        "diabetes": make_dataset(*diabetes, is_regression=True),
        "diabetes: BMI": make_column_regression(diabetes[0], 2),
        "wine: alcohol": make_column_regression(wine[0], 0),
        "breast cancer: texture": make_column_regression(cancer[0], 1),
    }
    print_comparison("Not tuned on, RMSE as % of the baseline's", regression_datasets)
