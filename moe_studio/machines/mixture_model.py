"""A trained mixture: experts and softmax gates, at every step of their training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self, cast

import numpy as np

from moe_studio.common.arrays import Array, compute_argmax
from moe_studio.common.records import Items, map_to_key
from moe_studio.data.preprocessing import PreparedRows, Preprocessor
from moe_studio.learning.networks.gating import GateTree
from moe_studio.learning.networks.network import DenseLayer, Layers, Network
from moe_studio.learning.networks.outputs import OUTPUT_LAYERS, OutputName, compute_log_softmax
from moe_studio.learning.training.job import NetworkGroup, WeightSnapshots, split_weights_by_group
from moe_studio.learning.training.objectives import (
    LikelihoodObjective,
    SquaredErrorObjective,
    TopOneLikelihood,
    build_objective,
    compute_variances,
)
from moe_studio.machines.framework.committee import Committee, Gate
from moe_studio.machines.framework.data_units import convert_layers_to_data_units
from moe_studio.machines.framework.model import COMMITTEE_INDEX, EpochModel, MetricTrace
from moe_studio.machines.framework.records import ArchitectureRecord, SnapshotsRecord

#: An expert is unused if its mean gate weight is below this fraction of the uniform weight.
UNUSED_EXPERT_THRESHOLD = 0.1


def find_unused_experts(mean_gate_weights: Array) -> Array:
    return mean_gate_weights < UNUSED_EXPERT_THRESHOLD / len(mean_gate_weights)


@dataclass(frozen=True, eq=False)
class SoftmaxGates:
    """A tree of gates as one model, whose outputs are the experts' gate weights."""

    #: The weights have shape (gate, weight).
    network: Network
    gate_tree: GateTree

    def __call__(self, x: Array) -> Array:
        return self.gate_tree.compute_gate_weights(self.network.compute_net_input(x))

    @property
    def root_network(self) -> Network:
        return replace(self.network, weights=self.network.weights[0])

    def describe_structure(self) -> Layers:
        """Return the layers of the root gate or, if the gates are linear, of all gates stacked."""
        network = self.root_network if self.network.architecture.hidden_count else self.network
        return network.describe_structure()


@dataclass(frozen=True, eq=False)
class MixtureDiagnostics:
    """For each expert: the fraction of the holdout rows routed to it, and their error."""

    routed_fractions: Array
    #: The contribution of those rows to the error rate or to the mean squared error.
    error_contributions: Array


class NetworkGroupRecord(ArchitectureRecord):
    """The saved form of a `NetworkGroup`."""

    weight_decay: Annotated[float, map_to_key("decay")]
    network_count: Annotated[int, map_to_key("count")]

    @classmethod
    def from_group(cls, group: NetworkGroup) -> Self:
        return cls(
            input_count=group.architecture.input_count,
            hidden_count=group.architecture.hidden_count,
            output_count=group.architecture.output_count,
            activation=group.architecture.activation,
            weight_decay=group.weight_decay,
            network_count=group.network_count,
        )

    def to_group(self) -> NetworkGroup:
        return NetworkGroup(self.to_architecture(), self.weight_decay, self.network_count)


class MixtureRecord(SnapshotsRecord):
    """The saved form of a `MixtureModel`."""

    groups: Annotated[Items[NetworkGroupRecord], map_to_key("groups")]
    objective_name: Annotated[Literal["likelihood", "squared"], map_to_key("objective")]
    output_name: Annotated[OutputName, map_to_key("output")]
    depth: Annotated[int, map_to_key("depth")]
    branching: Annotated[int, map_to_key("branching")]
    class_mask: Annotated[Items[bool], map_to_key("has_output")]
    top_k: Annotated[int | None, map_to_key("top_k")]
    balance_weight: Annotated[float, map_to_key("balance")]
    uses_em: Annotated[bool, map_to_key("em")]
    has_hard_gate: Annotated[bool, map_to_key("hard_gate")] = False


@dataclass(eq=False)
class MixtureModel(EpochModel):
    """Experts and softmax gates, whose weights form one vector."""

    record_class = MixtureRecord

    #: The experts, the gates and, for a regression likelihood, the experts' log variances.
    groups: tuple[NetworkGroup, ...]
    objective: SquaredErrorObjective | LikelihoodObjective
    snapshots: WeightSnapshots
    class_mask: Array
    #: Whether the model was trained by EM. The snapshots are then the M steps, and each but the
    #: last is followed on the timeline by an E step, which changes no weight.
    uses_em: bool = False

    @property
    def step_unit(self) -> str:
        return "Step" if self.uses_em else "Epoch"

    @property
    def step_numbers(self) -> Array:
        epochs = self.snapshots.epochs
        if not self.uses_em:
            return epochs
        return np.column_stack([2 * epochs, 2 * epochs + 1]).ravel()[:-1]

    @property
    def step_count(self) -> int:
        return 2 * self.snapshots.filled_count - 1 if self.uses_em else self.snapshots.filled_count

    def get_step_label(self, step: int) -> tuple[str, int, int]:
        if not self.uses_em:
            return super().get_step_label(step)
        if step == 0:
            name = "Step"
        elif step % 2:
            name = "E step"
        else:
            name = "M step"
        return name, self.step_numbers[step], self.step_numbers[-1]

    @property
    def all_snapshots(self) -> Sequence[WeightSnapshots]:
        return [self.snapshots]

    @property
    def is_gated(self) -> bool:
        return True

    @property
    def gate_tree(self) -> GateTree:
        return self.objective.gate_tree

    @property
    def loss_member_indices(self) -> Sequence[int]:
        return [COMMITTEE_INDEX]

    def get_loss_name(self, output_name: OutputName) -> str:
        if isinstance(self.objective, SquaredErrorObjective):
            return "Squared error"
        return "−log likelihood"

    @property
    def parameter_count(self) -> int:
        return sum(group.weight_count for group in self.groups)

    def build_committee(self, step: int) -> Committee:
        objective = self.objective
        experts, gates, *_ = self._build_networks(step)
        members = [
            Network(experts.architecture, experts.output_name, weights)
            for weights in experts.weights
        ]
        gate_model = SoftmaxGates(replace(gates, output_name="softmax"), self.gate_tree)
        if not isinstance(objective, TopOneLikelihood):
            return Committee(members, Gate(gate_model, top_k=objective.top_k))
        gate = Gate(gate_model, is_hard=not objective.scales_output, top_k=objective.top_k)
        has_logits = objective.scales_output and objective.output_name != "linear"
        return Committee(members, gate, has_log_odds=has_logits, combines_logits=has_logits)

    def get_trace_batch_size(self, row_count: int) -> int:
        return super().get_trace_batch_size(row_count * self.gate_tree.leaf_count)

    def compute_trace(self, steps: slice, rows: PreparedRows) -> MetricTrace:
        objective = self.objective
        net_inputs = self._compute_net_inputs(steps, rows)
        expert_net_inputs, gate_logits, *_ = net_inputs
        seen_mask = self.class_mask[rows.y] if rows.class_count else np.ones(len(rows), bool)
        losses = objective.compute_loss(net_inputs, rows.targets)[:, None].compress(
            seen_mask, axis=2
        )
        log_mixing_weights = objective.compute_log_mixing_weights(
            self.gate_tree.compute_log_gate_weights(compute_log_softmax(gate_logits))
        )
        mixing_weights = np.exp(log_mixing_weights)
        gate_weights = mixing_weights
        if objective.top_k:
            gate_weights = objective.compute_routing_mask(gate_logits) / self._active_expert_count
        if isinstance(objective, TopOneLikelihood):
            # The activation is monotonic, so the error is that of the net input.
            terms = objective.compute_scales(log_mixing_weights) * expert_net_inputs
        else:
            expert_outputs = OUTPUT_LAYERS[objective.output_name].activate(expert_net_inputs)
            terms = mixing_weights[..., None, :] * expert_outputs
        column_shape = len(gate_weights), 1
        return MetricTrace(
            error=rows.compute_error(terms.sum(axis=1)),
            losses=losses.mean(axis=2) if seen_mask.any() else np.full(column_shape, np.nan),
            unseen_class_counts=np.full(column_shape, len(rows) - seen_mask.sum()),
            mean_gate_weights=gate_weights.mean(axis=2),
        )

    def compute_diagnostics(self, step: int, rows: PreparedRows) -> MixtureDiagnostics:
        """Attribute each row's loss to the expert with the largest gate weight for that row."""
        committee = self.build_committee(step)
        expert_count = self.gate_tree.leaf_count
        outputs = committee(rows.x)
        top_experts = compute_argmax(committee.compute_soft_weights(rows.x))
        if rows.class_count:
            row_losses = compute_argmax(outputs) != rows.y
        else:
            row_losses = (rows.target_scale * (outputs[0] - rows.y)) ** 2
        row_counts = np.bincount(top_experts, minlength=expert_count)
        loss_sums = np.bincount(top_experts, row_losses, minlength=expert_count)
        return MixtureDiagnostics(
            routed_fractions=row_counts / len(rows), error_contributions=loss_sums / len(rows)
        )

    def compute_gate_logits(self, step: int, x: Array) -> Array:
        """Return the logits of every gate, with shape (gate, branch, row)."""
        return self._build_networks(step)[1].compute_net_input(x)

    def compute_log_likelihoods(self, step: int, rows: PreparedRows) -> Array:
        """Return log p(target | x) with shape (expert, row).

        Under a top-1 gate, it is only that of the selected expert.
        """
        assert isinstance(self.objective, LikelihoodObjective)
        return self.objective.compute_log_likelihoods(
            self._compute_net_inputs(step, rows), rows.targets
        )

    def get_responsibility_step(self, step: int) -> int:
        """Return the step whose weights give the responsibilities that are displayed at `step`.

        For an M step of EM that is the preceding E step, if its snapshot was retained.
        """
        is_m_step = self.uses_em and step > 0 and step % 2 == 0
        if is_m_step and self.step_numbers[step] - self.step_numbers[step - 1] == 1:
            return step - 1
        return step

    def compute_responsibilities(self, step: int, rows: PreparedRows) -> Array:
        """Return the responsibilities with shape (expert, row).

        At an M step of EM, they are those that the step was fitted to.
        """
        assert isinstance(self.objective, LikelihoodObjective)
        net_inputs = self._compute_net_inputs(self.get_responsibility_step(step), rows)
        return self.objective.compute_responsibilities(net_inputs, rows.targets)

    def compute_total_log_likelihood(
        self, train_trace: MetricTrace, row_count: int, target_scale: float
    ) -> float:
        """Return the log-likelihood summed over `row_count` training rows.

        For regression, the density is in the target's units.
        """
        return -row_count * float(train_trace.losses[0] + np.log(target_scale))

    def compute_decay_penalty(self, step: int) -> float:
        """Return the weight decay term of the summed loss."""
        return sum(
            0.5 * group.weight_decay * float(np.square(matrix[..., :-1]).sum())
            for group, network in zip(self.groups, self._build_networks(step), strict=True)
            for matrix in group.architecture.split_weights(network.weights)
        )

    def compute_expert_sds(self, step: int, rows: PreparedRows) -> Array | None:
        """Return each expert's standardised residual standard deviation, or `None` for classes.

        The squared error objective learns none, so they are then estimated from the training
        `rows`, weighted by the gate.
        """
        if rows.class_count:
            return None
        variances = self._compute_learnt_variances(step)
        if variances is not None:
            return np.asarray(np.sqrt(variances))
        committee = self.build_committee(step)
        mixing_weights = committee.compute_mixing_weights(rows.x)
        if committee.top_k == 1:
            predictions = committee(rows.x)
        else:
            predictions = committee.predict_members(rows.x)[:, 0]
        squared_error_sums = (mixing_weights * np.square(predictions - rows.y)).sum(axis=1)
        return np.asarray(np.sqrt(squared_error_sums / mixing_weights.sum(axis=1).clip(1e-9)))

    @property
    def active_parameter_count(self) -> int:
        """The parameters used for one row: those of the gates and of the selected experts."""
        inactive_count = self.gate_tree.leaf_count - self._active_expert_count
        # Every group but the gates has one network per expert.
        weights_per_expert = sum(group.architecture.weight_count for group in self.groups[::2])
        return self.parameter_count - inactive_count * weights_per_expert

    def summarise_fold(
        self, train_trace: MetricTrace, row_count: int, preprocessor: Preprocessor
    ) -> dict[str, Any]:
        last_step = self.step_count - 1
        gate_weights = train_trace.mean_gate_weights.tolist()
        experts = [{"share": gate_weight} for gate_weight in gate_weights]
        variances = self._compute_learnt_variances(last_step)
        if variances is not None:
            deviations = preprocessor.target_scale * np.sqrt(variances, dtype=float)
            for expert, deviation in zip(experts, deviations.tolist(), strict=True):
                expert["sd"] = deviation
        if not self.groups[0].architecture.hidden_count:
            is_regression = len(self.class_mask) == 1
            for expert, member in zip(
                experts, self.build_committee(last_step).members, strict=True
            ):
                layers = cast(Layers, member.describe_structure())
                (layer,) = convert_layers_to_data_units(layers, preprocessor, is_regression)
                expert |= _summarise_linear_expert(layer, self.class_mask)
        summary = {"shares": gate_weights, "experts": experts}
        if isinstance(self.objective, LikelihoodObjective):
            summary["log_likelihood"] = self.compute_total_log_likelihood(
                train_trace, row_count, preprocessor.target_scale
            )
        return summary

    def to_record(self) -> MixtureRecord:
        is_squared_error = isinstance(self.objective, SquaredErrorObjective)
        return MixtureRecord(
            epochs=self.snapshots.epochs,
            weights=self.snapshots.weights[: self.snapshots.filled_count],
            groups=tuple(NetworkGroupRecord.from_group(group) for group in self.groups),
            objective_name="squared" if is_squared_error else "likelihood",
            output_name=self.objective.output_name,
            depth=self.gate_tree.depth,
            branching=self.gate_tree.branching,
            class_mask=tuple(self.class_mask.tolist()),
            top_k=self.objective.top_k,
            balance_weight=self.objective.balance_weight,
            uses_em=self.uses_em,
            has_hard_gate=self.build_committee(0).has_hard_gate,
        )

    @classmethod
    def from_record(cls, record: MixtureRecord) -> Self:
        objective = build_objective(
            record.objective_name,
            GateTree(record.depth, record.branching),
            record.output_name,
            record.top_k,
            record.balance_weight,
            scales_output=not record.has_hard_gate,
        )
        return cls(
            groups=tuple(group.to_group() for group in record.groups),
            objective=objective,
            snapshots=record.to_snapshots(),
            class_mask=np.array(record.class_mask, bool),
            uses_em=record.uses_em,
        )

    @property
    def _active_expert_count(self) -> int:
        expert_count = self.gate_tree.leaf_count
        return min(self.objective.top_k or expert_count, expert_count)

    def _compute_learnt_variances(self, step: int) -> Array | None:
        """Return each expert's variance at `step`, or `None` if the objective learns none."""
        networks = self._build_networks(step)
        return compute_variances(networks[2].weights[:, 0]) if len(networks) > 2 else None

    def _compute_net_inputs(self, steps: int | slice, rows: PreparedRows) -> list[Array]:
        return [
            network.compute_net_input(rows.x[: network.architecture.input_count])
            for network in self._build_networks(steps)
        ]

    def _build_networks(self, steps: int | slice) -> list[Network]:
        """Return one stacked network for each of `groups`."""
        snapshot_indices = np.arange(len(self.step_numbers))[steps] // 2 if self.uses_em else steps
        group_weights = split_weights_by_group(
            self.groups, self.snapshots.weights[snapshot_indices]
        )
        return [
            Network(group.architecture, self.objective.output_name, weights)
            for group, weights in zip(self.groups, group_weights, strict=True)
        ]


def _summarise_linear_expert(layer: DenseLayer, class_mask: Array) -> dict[str, Any]:
    """Return the intercept and the slopes of a linear expert.

    A classifier has one entry per class, which is `None` for a class without training rows.
    """
    coefficients = {"intercept": layer.biases.tolist(), "slopes": layer.weights.tolist()}
    if len(class_mask) == 1:
        return {name: values[0] for name, values in coefficients.items()}
    return {
        name: [
            value if is_present else None
            for value, is_present in zip(values, class_mask, strict=True)
        ]
        for name, values in coefficients.items()
    }
