"""The result of training: one fold's model at every step, and its metrics."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from moe_studio.common.arrays import Array, compute_argmax
from moe_studio.common.notes import Note
from moe_studio.common.records import Record
from moe_studio.data.preprocessing import PreparedRows, Preprocessor
from moe_studio.learning.networks.outputs import OUTPUT_LAYERS, OutputName
from moe_studio.learning.training.job import WeightSnapshots
from moe_studio.machines.framework.committee import Committee

#: Sentinel member indices for the gate and for the whole committee.
GATE_INDEX = -1
COMMITTEE_INDEX = -2


def _make_empty_array() -> Array:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class MetricTrace:
    """Metrics on one set of rows. The first axis runs over steps, until `select_step` removes it.

    A metric that a kind of model does not compute is an empty array.
    """

    error: Array
    #: The error of each member or, in a sequential model, of the member that the step added.
    member_errors: Array = field(default_factory=_make_empty_array)
    #: For each of the model's `loss_member_indices`: the mean loss, and the number of rows that
    #: are excluded from it because the member has no output for their class.
    losses: Array = field(default_factory=_make_empty_array)
    unseen_class_counts: Array = field(default_factory=_make_empty_array)
    #: The gate's mean output for each expert.
    mean_gate_weights: Array = field(default_factory=_make_empty_array)
    #: The loss of each row, which a model that is slow to evaluate retains for its last step.
    row_losses: Array = field(default_factory=_make_empty_array)

    def select_step(self, index: int) -> MetricTrace:
        """Return the metrics of the step at `index`, without the step axis."""

        def select_metric(values: Array) -> Array:
            return values[index] if values.size else values

        return MetricTrace(
            error=select_metric(self.error),
            member_errors=select_metric(self.member_errors),
            losses=select_metric(self.losses),
            unseen_class_counts=select_metric(self.unseen_class_counts),
            mean_gate_weights=select_metric(self.mean_gate_weights),
            row_losses=select_metric(self.row_losses),
        )

    @classmethod
    def from_member_traces(cls, error: Array, traces: Sequence[MetricTrace]) -> Self:
        """Return the committee's `error` with one column for each of the members' `traces`."""
        return cls(
            error=error,
            member_errors=np.hstack([trace.member_errors for trace in traces]),
            losses=np.hstack([trace.losses for trace in traces]),
            unseen_class_counts=np.hstack([trace.unseen_class_counts for trace in traces]),
        )


@dataclass(eq=False)
class Model(ABC):
    """One fold's model at every step of its timeline. Training only appends steps.

    What only some kinds provide is declared by the base classes in `capabilities`.
    """

    member_noun: ClassVar[str] = "Expert"
    #: Whether each step adds a member.
    is_sequential: ClassVar[bool] = False
    record_class: ClassVar[type[Record]]

    notes: list[Note] = field(default_factory=list, kw_only=True)
    #: The values that were selected for the settings left on Auto, by setting name.
    resolved_settings: dict[str, float] = field(default_factory=dict, kw_only=True)

    @property
    @abstractmethod
    def step_numbers(self) -> Array:
        """The epoch or round number of each step, including the steps not yet trained."""

    @property
    @abstractmethod
    def step_count(self) -> int:
        """The number of steps that have been trained."""

    @property
    @abstractmethod
    def parameter_count(self) -> int:
        """The number of learnt parameters that the predictions depend on."""

    @abstractmethod
    def build_committee(self, step: int) -> Committee:
        """Return the members and their combiner at `step`."""

    @abstractmethod
    def compute_trace(self, steps: slice, rows: PreparedRows) -> MetricTrace:
        """Return the metrics of `steps` on `rows`."""

    @abstractmethod
    def to_record(self) -> Record:
        """Return the saved form of the model, an instance of `record_class`."""

    @classmethod
    @abstractmethod
    def from_record(cls, record: Any) -> Self:
        """Return the model that `record`, an instance of `record_class`, describes."""

    @property
    def step_unit(self) -> str:
        """The display name of one step of the timeline."""
        return "Epoch"

    @property
    def progress(self) -> float:
        """The completed fraction of training, from 0 to 1."""
        return self.step_count / len(self.step_numbers)

    def get_step_label(self, step: int) -> tuple[str, int, int]:
        """Return the name of `step`, its number, and the number of the last step."""
        return self.step_unit, self.step_numbers[step], self.step_numbers[-1]

    @property
    def is_gated(self) -> bool:
        """Whether the members' mixing weights depend on the input."""
        return False

    @property
    def loss_member_indices(self) -> Sequence[int]:
        """The member index of each column of a trace's `losses`."""
        return ()

    def get_loss_name(self, output_name: OutputName) -> str:
        return OUTPUT_LAYERS[output_name].loss_name

    def get_member_name(self, member_index: int) -> str:
        return f"{self.member_noun} {member_index + 1}"

    def compute_diagnostics(self, step: int, rows: PreparedRows) -> object:
        """Return slower metrics that explain the error on `rows`, in a type of the kind's own."""
        return None

    def assign_experts(self, x: Array) -> Array | None:
        """Return the trained model's expert index for each row of `x`, or `None` without a gate."""
        if not self.is_gated:
            return None
        return compute_argmax(self.build_committee(self.step_count - 1).compute_soft_weights(x))

    def get_trace_batch_size(self, row_count: int) -> int:
        """Return how many steps `compute_trace` can take at once within the CPU cache."""
        return max(1, 20_000 // row_count)

    def summarise_fold(
        self, train_trace: MetricTrace, row_count: int, preprocessor: Preprocessor
    ) -> dict[str, Any]:
        """Return the entries that this kind adds to a fold's JSON summary."""
        return {}


@dataclass(eq=False)
class EpochModel(Model):
    """A model whose networks all train concurrently, with one step per weight snapshot."""

    @property
    @abstractmethod
    def all_snapshots(self) -> Sequence[WeightSnapshots]: ...

    @property
    def loss_member_indices(self) -> Sequence[int]:
        return range(len(self.build_committee(0).members))

    @property
    def step_numbers(self) -> Array:
        return self.all_snapshots[0].epochs

    @property
    def step_count(self) -> int:
        return min(snapshots.filled_count for snapshots in self.all_snapshots)
