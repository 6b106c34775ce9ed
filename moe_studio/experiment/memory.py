"""Estimation of a run's memory usage, to reject a run that exceeds the available memory."""

from moe_studio.common.errors import InputError
from moe_studio.common.memory import get_available_memory
from moe_studio.data.dataset import Dataset
from moe_studio.experiment.experiment import Experiment


def estimate_memory_usage(
    dataset: Dataset, experiment: Experiment, snapshot_count: int
) -> dict[str, int]:
    """Return the components of the memory usage in bytes, keyed by the advice that reduces each."""
    train_row_count, input_count, output_count = experiment.estimate_fold_shape(dataset)
    architectures = experiment.machine.list_architectures(input_count, output_count)
    fold_count = experiment.count_folds(dataset)
    max_hidden_count = max(
        (architecture.hidden_count for architecture, _ in architectures), default=0
    )
    weight_count = sum(architecture.weight_count for architecture, _ in architectures)
    return {
        # The raw rows, the preprocessed rows, the experts' subsets and the padded blocks.
        "fewer rows, or fewer inputs (a category is one input for each of its values)": (
            len(dataset.y) * 8 * len(dataset.columns)
            + (3 * train_row_count + len(dataset.y)) * 4 * input_count
        ),
        # The activations of one forward pass over all rows.
        "fewer rows, hidden units or members": (
            len(dataset.y) * 4 * (max_hidden_count + 6 * output_count + len(architectures) * 3)
        ),
        "fewer repeats, members or hidden units": 4
        * weight_count
        * (14 + snapshot_count * fold_count),
        "fewer rows, members, repeats or folds, or shallower trees": round(
            fold_count * experiment.machine.estimate_tree_bytes(train_row_count, output_count)
        ),
        "fewer repeats or folds": 8 * len(dataset.y) * fold_count,
    }


def check_memory(dataset: Dataset, experiment: Experiment, snapshot_count: int) -> None:
    """Raise `InputError` if the estimated memory usage exceeds the available memory."""
    bytes_by_advice = estimate_memory_usage(dataset, experiment, snapshot_count)
    required_bytes = sum(bytes_by_advice.values())
    available_bytes = get_available_memory()
    if required_bytes > available_bytes:
        advice = max(bytes_by_advice, key=bytes_by_advice.__getitem__)
        raise InputError(
            f"This run needs about {required_bytes / 1e9:,.1f} GB of memory, and "
            f"{available_bytes / 1e9:,.1f} GB is free. Use {advice}."
        )
