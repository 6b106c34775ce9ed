"""The training loop compared with other libraries: equal rows, shapes and epochs, on one thread."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_info

from benchmarks.support import reference_trainers
from benchmarks.support.measurement import time_call
from benchmarks.support.reference_trainers import EPOCH_COUNT
from benchmarks.support.tables import print_header, print_row
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.learning.networks.network import Architecture
from moe_studio.learning.training.job import TrainingSettings
from moe_studio.learning.training.loop import train_jobs
from moe_studio.machines.framework.base import FitContext
from moe_studio.machines.framework.trained_network import TrainedNetwork

REPEAT_COUNT = 5
MOE_STUDIO = "MoE Studio"
COMPILED_JAX = "JAX, compiled"


@dataclass(frozen=True)
class Workload:
    row_count: int
    feature_count: int
    hidden_count: int
    class_count: int
    network_count: int
    #: The target for MoE Studio's speed, relative to compiled JAX.
    target_speedup: float = 1

    @property
    def title(self) -> str:
        return (
            f"{self.row_count:,} × {self.feature_count} → {self.hidden_count} → "
            f"{self.class_count} ({self.network_count})"
        )


WORKLOADS = (
    Workload(
        row_count=152,
        feature_count=2,
        hidden_count=2,
        class_count=2,
        network_count=40,
        target_speedup=0.7,
    ),
    Workload(row_count=104, feature_count=60, hidden_count=6, class_count=2, network_count=20),
    Workload(row_count=531, feature_count=22, hidden_count=21, class_count=10, network_count=4),
    Workload(row_count=10_000, feature_count=16, hidden_count=32, class_count=26, network_count=1),
)


def make_training_data(workload: Workload) -> tuple[np.ndarray, np.ndarray]:
    """Return inputs of shape (network, row, feature) and class codes of shape (network, row).

    Every network has different rows, as experts and folds do.
    """
    samples = [
        make_classification(
            n_samples=workload.row_count,
            n_features=workload.feature_count,
            n_informative=min(workload.feature_count, 12),
            n_redundant=0,
            n_classes=workload.class_count,
            n_clusters_per_class=2,
            flip_y=0.1,
            random_state=seed,
        )
        for seed in range(workload.network_count)
    ]
    x, y = map(np.array, zip(*samples, strict=True))
    x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
    return x.astype(np.float32), y


def prepare_moe_studio(
    x: np.ndarray, y: np.ndarray, hidden_count: int, class_count: int, outputs: str = "softmax"
) -> Callable:
    """Return a training function with the interface that `reference_trainers` describes."""
    training = TrainingSettings(epochs=EPOCH_COUNT, weight_decay=0, outputs=outputs)
    transposed_x = np.ascontiguousarray(x.mT)

    def train_networks() -> Callable:
        networks = []
        jobs = []
        for seed, (inputs, class_codes) in enumerate(zip(transposed_x, y, strict=True)):
            rows = PreparedRows(inputs, class_codes, class_count)
            context = FitContext(rows, training, np.random.SeedSequence(seed))
            network, job = TrainedNetwork.create_with_job(
                context, rows, hidden_count, context.make_rng(0)
            )
            networks.append(network)
            jobs.append(job)
        run_to_completion(train_jobs(jobs))
        return lambda: [
            network(inputs).T for network, inputs in zip(networks, transposed_x, strict=True)
        ]

    return train_networks


def collect_implementations() -> dict[str, Callable]:
    """Return the `prepare_*` function of each available implementation, by column title."""
    implementations: dict[str, Callable] = {
        MOE_STUDIO: prepare_moe_studio,
        "PyTorch": reference_trainers.prepare_pytorch,
        "batched": reference_trainers.prepare_batched_pytorch,
        "JAX, first call": partial(reference_trainers.prepare_jax, should_recompile=True),
        COMPILED_JAX: reference_trainers.prepare_jax,
        "scikit-learn": reference_trainers.prepare_scikit_learn,
    }
    if reference_trainers.LIBFANN:
        implementations["FANN"] = reference_trainers.prepare_fann
    implementations[f"{MOE_STUDIO}, logistic"] = partial(prepare_moe_studio, outputs="logistic")
    return implementations


def measure_workload(
    workload: Workload, implementations: dict[str, Callable]
) -> tuple[dict[str, float], list[float]]:
    """Return each implementation's minimum seconds, and its final loss ½‖t − y‖² per row."""
    x, y = make_training_data(workload)
    trainers = {
        name: prepare_trainer(x, y, workload.hidden_count, workload.class_count)
        for name, prepare_trainer in implementations.items()
    }
    # The trainers alternate, so that a temporary slowdown of the computer affects all equally.
    rounds = [
        {name: time_call(trainer) for name, trainer in trainers.items()}
        for _ in range(REPEAT_COUNT)
    ]
    seconds_by_name = {name: min(timings[name].seconds for timings in rounds) for name in trainers}
    targets = np.eye(workload.class_count)[y]
    losses = [
        np.square(np.array(compute_outputs()) - targets).sum(axis=2).mean() / 2
        for _, compute_outputs in rounds[-1].values()
    ]
    return seconds_by_name, losses


def print_timings(workload: Workload, seconds_by_name: dict[str, float]) -> None:
    cells = []
    for seconds in seconds_by_name.values():
        ms_per_network = 1000 * seconds / workload.network_count
        cells.append(f"{ms_per_network:,.3g}" if seconds < 0.9 else f"{ms_per_network:,.0f}")
    fastest_reference_seconds = min(
        seconds
        for name, seconds in seconds_by_name.items()
        if not name.startswith(MOE_STUDIO) and name != COMPILED_JAX
    )
    print_row(
        workload.title,
        *cells,
        f"{fastest_reference_seconds / seconds_by_name[MOE_STUDIO]:.1f}×",
        f"{seconds_by_name[COMPILED_JAX] / seconds_by_name[MOE_STUDIO]:.2f}×",
        f"{workload.target_speedup}×",
    )


def measure_peak_flops() -> float:
    """Return the float32 operations per second of a product of large square matrices."""
    matrix = np.ones((1024, 1024), np.float32)
    return 2 * 1024**3 / time_call(lambda: matrix @ matrix, repeat_count=10).seconds


def print_throughput(workload: Workload, seconds: float) -> None:
    """Print the FLOP/s of training `workload` in `seconds`, and the fraction of the peak rate."""
    architecture = Architecture(workload.feature_count, workload.hidden_count, workload.class_count)
    hidden_weight_count, output_weight_count = (
        unit_count * fan_in for unit_count, fan_in in architecture.layer_shapes
    )
    # An epoch has two products with the hidden weights and three with the output weights. Each
    # takes one multiplication and one addition per weight and row.
    operations_per_row = 2 * (2 * hidden_weight_count + 3 * output_weight_count)
    row_count = workload.row_count * workload.network_count
    flops = operations_per_row * row_count * EPOCH_COUNT / seconds
    peak_flops = measure_peak_flops()
    kernel_names = {library.get("architecture") for library in threadpool_info()} - {None}
    print(
        f"\nThe last shape runs at {flops / 1e9:.0f} GFLOP/s: {flops / peak_flops:.0%} of the "
        f"{peak_flops / 1e9:.0f} of a large float32 product, on {', '.join(kernel_names)} kernels."
    )


def main() -> None:
    # JAX has no reliable option to use one thread, so the process is restricted to one core.
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    implementations = collect_implementations()
    print_header(
        "ms a network", *implementations, "Over the fastest other", "Against compiled JAX", "Target"
    )
    losses_by_title = {}
    for workload in WORKLOADS:
        seconds_by_name, losses = measure_workload(workload, implementations)
        losses_by_title[workload.title] = losses
        print_timings(workload, seconds_by_name)
    print()
    print_header("Final ½‖t − y‖² a row", *implementations)
    for title, losses in losses_by_title.items():
        print_row(title, *(f"{loss:.3f}" for loss in losses))
    print_throughput(WORKLOADS[-1], seconds_by_name[MOE_STUDIO])
