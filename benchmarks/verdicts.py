"""How often Compare declares a winner, between equal learners and between unequal ones.

The rows have two sets of features, and each learner is least squares on one set. With equal signal
in both sets the learners have equal expected error, but they misclassify different rows and their
fits vary between splits. In grouped data, a group's rows share their class and most of their
input variance.
"""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from benchmarks.support.tables import print_header, print_row
from moe_studio.data.dataset import Dataset
from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.paired import compute_paired_difference
from moe_studio.experiment.run import Run
from moe_studio.experiment.splitting.protocols import EvaluationSettings
from moe_studio.experiment.splitting.splits import Split, iter_splits
from tests.helpers import make_dataset

PROTOCOLS = "swap", "holdout", "kfold", "column"
TRIAL_COUNT = 1000
ROW_COUNT = 600
FEATURES_PER_LEARNER = 4
GROUP_SIZE = 10
#: The distance of a class mean from the decision boundary.
SIGNAL = 0.84
#: The distance for the weaker learner, whose error is about 10 percentage points higher.
WEAK_SIGNAL = 0.52


def sample_dataset(kind: str, protocol: str, has_gap: bool, rng: np.random.Generator) -> Dataset:
    """Return a random data set of `kind`: "classes", "groups" or "number" (regression).

    With `has_gap`, the second learner's features have the weaker signal.
    """
    is_grouped = kind == "groups"
    is_regression = kind == "number"
    unit_indices = np.arange(ROW_COUNT) // (GROUP_SIZE if is_grouped else 1)
    if is_regression:
        y = rng.standard_normal(ROW_COUNT)[unit_indices]
        signed_y = y
    else:
        y = rng.integers(2, size=ROW_COUNT)[unit_indices]
        signed_y = 2 * y - 1
    group_variance = 0.8 if is_grouped else 0.0
    row_noise, group_noise = rng.standard_normal((2, ROW_COUNT, 2 * FEATURES_PER_LEARNER))
    x = group_variance**0.5 * group_noise[unit_indices] + (1 - group_variance) ** 0.5 * row_noise
    signals = [SIGNAL, WEAK_SIGNAL if has_gap else SIGNAL]
    x[:, [0, FEATURES_PER_LEARNER]] += np.outer(signed_y, signals)
    return replace(
        make_dataset(x, y, is_regression=is_regression),
        groups=unit_indices if is_grouped else None,
        holdout_mask=np.arange(ROW_COUNT) >= 0.7 * ROW_COUNT if protocol == "column" else None,
    )


def compute_row_losses(dataset: Dataset, split: Split, features: slice) -> np.ndarray:
    """Return the loss on each holdout row of least squares on the columns `features`."""
    x = np.column_stack([dataset.x[:, features], np.ones(ROW_COUNT)])
    x_train = x[split.train_indices]
    coefficients = np.linalg.solve(x_train.T @ x_train, x_train.T @ dataset.y[split.train_indices])
    y_pred = x[split.holdout_indices] @ coefficients
    y_true = dataset.y[split.holdout_indices]
    return (y_pred > 0.5) != y_true if dataset.classes else np.square(y_pred - y_true)


def simulate_verdict_rate(
    kind: str, protocol: str, repeat_count: int, has_gap: bool, trial_count: int
) -> float:
    """Return the fraction of `trial_count` comparisons that declare a winner.

    With `has_gap`, only verdicts for the better learner count.
    """
    first_features = slice(FEATURES_PER_LEARNER)
    second_features = slice(FEATURES_PER_LEARNER, None)
    verdict_count = 0
    for seed in range(trial_count):
        dataset = sample_dataset(kind, protocol, has_gap, np.random.default_rng(seed))
        evaluation = EvaluationSettings(
            protocol="swap" if protocol == "column" else protocol, repeats=repeat_count, seed=seed
        )
        splits = list(iter_splits(dataset, np.arange(ROW_COUNT), evaluation))
        # The paired difference reads only the split of each fold.
        folds = tuple(SimpleNamespace(split=split) for split in splits)
        run = Run(
            dataset,
            Experiment(evaluation=evaluation),
            folds,
            finished_count=len(folds),
            progress=1.0,
            general_notes=(),
        )
        first_losses = [compute_row_losses(dataset, split, first_features) for split in splits]
        second_losses = [compute_row_losses(dataset, split, second_features) for split in splits]
        sign = compute_paired_difference(run, first_losses, second_losses).sign
        verdict_count += sign == -1 if has_gap else sign != 0
    return verdict_count / trial_count


def main() -> None:
    print_header(
        "Protocol, repeats", "False %, classes", "with groups", "a number", "10 points found %"
    )
    cases = ("classes", False), ("groups", False), ("number", False), ("classes", True)
    for protocol in PROTOCOLS:
        for repeat_count in (1, 5):
            rates = [
                simulate_verdict_rate(kind, protocol, repeat_count, has_gap, TRIAL_COUNT)
                for kind, has_gap in cases
            ]
            print_row(f"{protocol}, {repeat_count}", *(f"{100 * rate:.1f}" for rate in rates))
