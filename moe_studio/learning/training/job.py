"""The inputs and outputs of the training loop: settings, jobs and weight snapshots."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Protocol, Self

import numpy as np

from moe_studio.common.arrays import Array, select_spaced_indices
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.learning.networks.network import Architecture
from moe_studio.learning.networks.outputs import OUTPUT_LAYERS, OutputName
from moe_studio.settings import SettingMetadata, settings


@settings
class TrainingSettings:
    """The settings of the training loop."""

    optimiser: Annotated[
        Literal["rprop", "gd", "em"],
        SettingMetadata(
            "Optimiser",
            "RPROP gives every weight its own step size and needs no tuning. Gradient descent "
            "follows the negative gradient at one learning rate. EM, for softmax mixtures, "
            "alternates between computing responsibilities and refitting the experts and the "
            "gate to them.",
            choice_labels=("RPROP", "Gradient descent", "EM"),
        ),
    ] = "rprop"
    learning_rate: Annotated[
        float,
        SettingMetadata(
            "Learning rate",
            "The step size of gradient descent: each epoch subtracts this times the gradient of "
            "the mean loss.",
            0.0001,
            1000,
            step=0.1,
            active_when=("optimiser", "gd"),
        ),
    ] = 0.5
    epochs: Annotated[
        int,
        SettingMetadata(
            "Epochs", "How many times each network sees all of its rows.", 1, 100_000, step=10
        ),
    ] = 100
    outputs: Annotated[
        Literal["softmax", "logistic"],
        SettingMetadata(
            "Outputs",
            "For classification: softmax outputs learn by cross-entropy, logistic ones by "
            "squared error. Regression always has a linear output and squared error.",
            choice_labels=("Softmax", "Logistic"),
            is_classification_only=True,
            is_advanced=True,
        ),
    ] = "softmax"
    weight_decay: Annotated[
        float | None,
        SettingMetadata(
            "Weight decay",
            "L2 regularisation, against over-fitting: this times half the sum of squared weights "
            "is added to the summed loss. Auto cross-validates it on each fold's training rows "
            "where that helps, and otherwise grows with the number of inputs.",
            0,
            1000,
            step=0.1,
            is_advanced=True,
        ),
    ] = None

    def get_output_name(self, rows: PreparedRows) -> OutputName:
        return self.outputs if rows.class_count else "linear"

    def resolve_weight_decay(self, rows: PreparedRows, is_squared_error: bool = False) -> float:
        """Return `weight_decay`, or if it is `None` a value that grows with the input count.

        Networks with few inputs overfit less, and need large weights for sharp non-linearities.
        """
        if self.weight_decay is not None:
            return self.weight_decay
        if not rows.class_count:
            return min(3.0, rows.input_count**2 / 100)
        divisor = 10 if is_squared_error or self.outputs == "logistic" else 1
        return min(1.0, rows.input_count / 20) / divisor


@dataclass(frozen=True)
class NetworkGroup:
    """Networks that have the same architecture and are trained on the same rows."""

    architecture: Architecture
    weight_decay: float
    network_count: int = 1

    @property
    def weight_count(self) -> int:
        return self.network_count * self.architecture.weight_count


def split_weights_by_group(groups: Sequence[NetworkGroup], weights: Array) -> list[Array]:
    """Return views of `weights` (..., weight) as one (..., network, weight) array per group."""
    boundaries = np.cumsum([group.weight_count for group in groups])[:-1]
    segments = np.split(weights, boundaries, axis=-1)
    return [
        segment.reshape(*weights.shape[:-1], group.network_count, group.architecture.weight_count)
        for group, segment in zip(groups, segments, strict=True)
    ]


class Objective(Protocol):
    """A loss over the net inputs of a job's groups, each shaped (job, network, output, row)."""

    def compute_loss(self, z: Sequence[Array], targets: Array) -> Array:
        """Return the loss of each row, with shape (job, row)."""

    def compute_deltas(self, z: Sequence[Array], targets: Array, scratch: Array) -> None:
        """Overwrite the net inputs `z` with ∂loss/∂z."""

    def with_batch_statistics(
        self, iter_blocks: Callable[[int], Iterator[tuple[Array, Array]]]
    ) -> Self:
        """Return the objective with any full-batch statistics that its per-block methods need.

        `iter_blocks(group_index)` yields a group's net inputs and the row weights for each block.
        """


@dataclass(frozen=True)
class SingleNetworkObjective:
    """The loss of a single network, as its output layer defines it."""

    output_name: OutputName

    def compute_loss(self, z: Sequence[Array], targets: Array) -> Array:
        return OUTPUT_LAYERS[self.output_name].compute_loss(z[0], targets)[..., 0, :]

    def compute_deltas(self, z: Sequence[Array], targets: Array, scratch: Array) -> None:
        OUTPUT_LAYERS[self.output_name].compute_delta(z[0], targets, scratch)

    def with_batch_statistics(self, iter_blocks: object) -> Self:
        return self


@dataclass(eq=False)
class WeightSnapshots:
    """Snapshots of one job's weights. Training only appends, so another thread may read."""

    #: The epoch of each snapshot, from 0 to the last.
    epochs: Array
    #: Shape (snapshot, weight). Only the first `filled_count` snapshots are valid.
    weights: Array
    filled_count: int = 1
    has_diverged: bool = False

    @classmethod
    def from_initial_weights(
        cls, weights: Array, epoch_count: int, snapshot_count: int
    ) -> WeightSnapshots:
        epochs = select_spaced_indices(epoch_count + 1, snapshot_count)
        snapshots = cls(epochs, np.zeros((len(epochs), len(weights)), weights.dtype))
        snapshots.weights[0] = weights
        return snapshots


@dataclass(frozen=True, eq=False)
class TrainingJob:
    """The problem of minimising Σ row weight · loss + ½ decay · ‖weights‖², without bias decay."""

    rows: PreparedRows
    groups: tuple[NetworkGroup, ...]
    objective: Objective
    training: TrainingSettings
    snapshots: WeightSnapshots
    row_weights: Array | None = None
