"""The paper's tables at 10 repeats, compared with a script that uses scikit-fuzzy and PyTorch."""

from collections.abc import Callable

import numpy as np
import skfuzzy
import torch
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.preprocessing import StandardScaler

from benchmarks.support.measurement import time_call
from benchmarks.support.tables import print_header, print_row
from moe_studio.common.tasks import run_to_completion
from moe_studio.learning.bound import Bound, BoundInputs
from moe_studio.learning.clustering.cmeans import PARTITION_CACHE, estimate_fuzziness
from moe_studio.studies.replication import Replication, build_replication
from moe_studio.studies.trials import Trial

REPEAT_COUNT = 10

type Predictor = Callable[[np.ndarray], np.ndarray]


def train_network(x: np.ndarray, y: np.ndarray, hidden_count: int) -> tuple[Predictor, BoundInputs]:
    """Train one PyTorch network. Return its prediction function and its inputs to the bound."""
    classes, class_codes = np.unique(y, return_inverse=True)
    input_mean = x.mean(axis=0)
    model = torch.nn.Sequential(
        torch.nn.Linear(x.shape[1], hidden_count),
        torch.nn.Tanh(),
        torch.nn.Linear(hidden_count, len(classes)),
        torch.nn.Sigmoid(),
    )
    optimiser = torch.optim.Rprop(model.parameters(), lr=0.07)
    inputs = torch.tensor(x - input_mean).float()
    targets = torch.eye(len(classes))[class_codes]
    for _ in range(100):
        optimiser.zero_grad()
        loss = 0.5 * (model(inputs) - targets).square().sum()
        loss.backward()
        optimiser.step()

    def predict_classes(x_test: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            outputs = model(torch.tensor(x_test - input_mean).float())
            return classes[outputs.argmax(dim=1).numpy()]

    bound_inputs = BoundInputs(
        row_count=len(y),
        weight_count=sum(parameter.numel() for parameter in model.parameters()),
        train_error=np.mean(predict_classes(x) != y),
    )
    return predict_classes, bound_inputs


def run_reference_trial(trial: Trial) -> np.ndarray:
    """Return the mean holdout error and the mean original bound of the script on `trial`."""
    dataset = trial.loaded_data.require_dataset()
    settings = trial.experiment.to_settings()
    complete_mask = ~np.isnan(dataset.x).any(axis=1)
    x = dataset.x[complete_mask]
    y = dataset.y[complete_mask]
    splitter = RepeatedStratifiedKFold(n_splits=2, n_repeats=REPEAT_COUNT, random_state=0)
    fold_results = []
    for train_indices, test_indices in splitter.split(x, y):
        scaler = StandardScaler().fit(x[train_indices])
        x_train = scaler.transform(x[train_indices])
        x_test = scaler.transform(x[test_indices])
        y_train = y[train_indices]
        _, memberships, *_ = skfuzzy.cmeans(
            x_train.T,
            c=settings["experts"],
            m=estimate_fuzziness(x_train.T),
            error=5e-3,
            maxiter=300,
            seed=0,
        )
        _, regions = np.unique(memberships.argmax(axis=0), return_inverse=True)
        experts = [
            train_network(
                x_train[regions == region], y_train[regions == region], settings["hidden"]
            )
            for region in np.unique(regions)
        ]
        predict_regions, gate_inputs = train_network(x_train, regions, settings["gate_hidden"])
        expert_predictions = np.array([predict_classes(x_test) for predict_classes, _ in experts])
        y_pred = expert_predictions[predict_regions(x_test), np.arange(len(x_test))]
        bound = Bound(experts=tuple(bound_inputs for _, bound_inputs in experts), gate=gate_inputs)
        fold_results.append((np.mean(y_pred != y[test_indices]), bound.compute_total(divisor=1)))
    return np.mean(fold_results, axis=0)


def print_results(name: str, seconds: float, trial_results: list) -> None:
    """Print the means of `trial_results`, which holds an error and a bound per trial."""
    mean_error, mean_bound = np.mean(trial_results, axis=0)
    print_row(name, f"{seconds:.1f}", f"{100 * mean_error:.1f}", f"{100 * mean_bound:.1f}")


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    all_trials = build_replication(REPEAT_COUNT, seed=0, paper_data_by_key={}).trials
    trials = tuple(trial for trial in all_trials if "experts" in trial.varied_settings)
    # Trigger the lazy imports of both implementations before timing.
    train_network(np.eye(2), np.arange(2), hidden_count=2)
    run_to_completion(build_replication(1, seed=0, paper_data_by_key={}).run())
    PARTITION_CACHE.clear()

    seconds, study = time_call(lambda: run_to_completion(Replication(trials).run()))
    reference_seconds, reference_results = time_call(lambda: list(map(run_reference_trial, trials)))
    results = [
        (outcome.error, outcome.require_summary().bound.original) for outcome in study.outcomes
    ]
    print_header(
        "Four shipped sets, 2 and 3 experts", "Seconds", "Mean error %", "Mean original bound %"
    )
    print_results("MoE Studio", seconds, results)
    print_results("Plain script", reference_seconds, reference_results)
    print(f"\n{reference_seconds / seconds:.1f} times faster.")
