"""A network that is trained independently, on its own rows and targets."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.learning.bound import BoundInputs
from moe_studio.learning.networks.network import (
    Architecture,
    InputCentring,
    Layers,
    Network,
    get_architecture,
)
from moe_studio.learning.networks.outputs import OUTPUT_LAYERS, OutputName
from moe_studio.learning.networks.radial_basis import RadialBasis
from moe_studio.learning.training.job import (
    NetworkGroup,
    SingleNetworkObjective,
    TrainingJob,
    WeightSnapshots,
)
from moe_studio.machines.framework.base import FitContext
from moe_studio.machines.framework.model import MetricTrace
from moe_studio.machines.framework.records import NetworkRecord, RadialBasisRecord


@dataclass(frozen=True, eq=False)
class TrainedNetwork:
    """A network with its weight snapshots, which training fills in."""

    architecture: Architecture
    output_name: OutputName
    #: For each class, whether the network has an output for it.
    class_mask: Array
    row_count: int
    snapshots: WeightSnapshots
    input_transform: InputCentring | RadialBasis | None

    @classmethod
    def create_with_job(
        cls,
        context: FitContext,
        rows: PreparedRows,
        hidden_count: int,
        rng: np.random.Generator,
        row_weights: Array | None = None,
        input_transform: InputCentring | RadialBasis | None = None,
        uses_relu: bool = False,
    ) -> tuple[Self, TrainingJob]:
        """Return an untrained network and the job that trains it on `rows`."""
        training = context.training
        weight_decay = training.resolve_weight_decay(rows)
        if input_transform is not None:
            rows = replace(rows, x=input_transform(rows.x))
        architecture = get_architecture(
            rows.input_count, hidden_count, rows.output_count, uses_relu
        )
        output_name = training.get_output_name(rows)
        snapshots = WeightSnapshots.from_initial_weights(
            architecture.init_weights(rng, rows.class_mask), training.epochs, context.snapshot_count
        )
        groups = (NetworkGroup(architecture, weight_decay),)
        objective = SingleNetworkObjective(output_name)
        job = TrainingJob(rows, groups, objective, training, snapshots, row_weights)
        network = cls(
            architecture=architecture,
            output_name=output_name,
            class_mask=rows.class_mask,
            row_count=len(rows),
            snapshots=snapshots,
            input_transform=input_transform,
        )
        return network, job

    def get_snapshot(self, steps: int | slice) -> Network:
        return Network(
            self.architecture, self.output_name, self.snapshots.weights[steps], self.input_transform
        )

    def __call__(self, x: Array) -> Array:
        """Return the outputs of the fully trained network."""
        return self.get_snapshot(-1)(x)

    def describe_structure(self) -> Layers:
        return self.get_snapshot(-1).describe_structure()

    def build_bound_inputs(self, train_error: float) -> BoundInputs:
        return BoundInputs(self.row_count, self.parameter_count, float(train_error))

    @cached_property
    def parameter_count(self) -> int:
        """The bound's d. As in the paper's tables, outputs of absent classes are not counted."""
        count = replace(self.architecture, output_count=int(self.class_mask.sum())).weight_count
        if isinstance(self.input_transform, RadialBasis):
            count += self.input_transform.centres.size
        return count

    def compute_trace(self, steps: slice, rows: PreparedRows) -> tuple[MetricTrace, Array]:
        """Return the metrics of `steps` on `rows`, and the outputs with shape (step, output, row).

        A row whose class has no output counts as an error, but is excluded from the mean loss.
        """
        output_layer = OUTPUT_LAYERS[self.output_name]
        net_input = self.get_snapshot(steps).compute_net_input(rows.x)
        step_count = len(net_input)
        seen_mask = self.class_mask[rows.y] if rows.class_count else np.ones(len(rows), bool)
        losses = output_layer.compute_loss(net_input, rows.targets).compress(seen_mask, axis=1)
        outputs = output_layer.activate(net_input)
        mean_loss = losses.mean(axis=1) if seen_mask.any() else np.full(step_count, np.nan)
        error = rows.compute_error(outputs)
        trace = MetricTrace(
            error=error,
            member_errors=error[:, None],
            losses=mean_loss[:, None],
            unseen_class_counts=np.full((step_count, 1), len(rows) - seen_mask.sum()),
        )
        return trace, outputs

    def to_record(self) -> NetworkRecord:
        transform = self.input_transform
        radial_basis = None
        if isinstance(transform, RadialBasis):
            radial_basis = RadialBasisRecord.from_radial_basis(transform)
        return NetworkRecord(
            input_count=self.architecture.input_count,
            hidden_count=self.architecture.hidden_count,
            output_count=self.architecture.output_count,
            activation=self.architecture.activation,
            epochs=self.snapshots.epochs,
            weights=self.snapshots.weights[: self.snapshots.filled_count],
            output_name=self.output_name,
            class_mask=tuple(self.class_mask.tolist()),
            row_count=self.row_count,
            radial_basis=radial_basis,
            input_origin=transform.origin if isinstance(transform, InputCentring) else None,
        )

    @classmethod
    def from_record(cls, record: NetworkRecord) -> Self:
        input_transform: InputCentring | RadialBasis | None = None
        if record.radial_basis is not None:
            input_transform = record.radial_basis.to_radial_basis()
        elif record.input_origin is not None:
            input_transform = InputCentring(record.input_origin)
        return cls(
            architecture=record.to_architecture(),
            output_name=record.output_name,
            class_mask=np.array(record.class_mask, bool),
            row_count=record.row_count,
            snapshots=record.to_snapshots(),
            input_transform=input_transform,
        )
