"""The paper's machine: c-means regions, one expert per region, and a gate that predicts it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self
from weakref import WeakKeyDictionary

import numpy as np

from moe_studio.common.arrays import Array, compute_argmax, select_spaced_indices
from moe_studio.common.errors import InputError
from moe_studio.common.notes import Note
from moe_studio.common.records import Items, Record, SavedArray, map_to_key
from moe_studio.common.tasks import Task
from moe_studio.data.preprocessing import PreparedRows, Preprocessor
from moe_studio.learning.bound import Bound, BoundInputs
from moe_studio.learning.clustering.cmeans import (
    MAX_CMEANS_ROWS,
    MIN_FUZZINESS,
    FuzzyPartition,
    build_fixed_partition,
    build_manual_partition,
    fit_partition,
)
from moe_studio.learning.networks.network import Architecture, InputCentring
from moe_studio.learning.training.job import TrainingSettings, WeightSnapshots
from moe_studio.machines.framework.base import (
    EXPERTS_METADATA,
    GATE_HIDDEN_METADATA,
    FitContext,
    FitTask,
    HiddenUnits,
    Machine,
)
from moe_studio.machines.framework.capabilities import (
    BoundedModel,
    ErrorBreakdownModel,
    SetupPhaseModel,
)
from moe_studio.machines.framework.committee import (
    Committee,
    Gate,
    WeightedSum,
    normalise_outputs,
    to_vote,
)
from moe_studio.machines.framework.initialisation import (
    START_METADATA,
    InitMethod,
    ManualCentres,
    standardise_centres,
    validate_centres,
)
from moe_studio.machines.framework.model import GATE_INDEX, EpochModel, MetricTrace
from moe_studio.machines.framework.records import NetworkRecord
from moe_studio.machines.framework.trained_network import TrainedNetwork
from moe_studio.settings import SettingMetadata, settings

type CombinationRule = Literal["gate", "soft", "vote"]
COMBINATION_LABELS: dict[CombinationRule, str] = {
    "gate": "Hard gate",
    "soft": "Soft gate",
    "vote": "Vote",
}


#: The error component of the rows that were misrouted but still classified correctly. The other
#: components have an expert's index or `GATE_INDEX`.
MISROUTED_CORRECT_INDEX = -3


def _split_rows_by_region(partition: FuzzyPartition, rows: PreparedRows) -> list[PreparedRows]:
    """Return each expert's rows, followed by the gate's: all `rows`, labelled with their region."""
    regions = partition.assign_regions(rows.x)
    region_count = partition.centre_history.shape[1]
    expert_rows = [rows.select_rows(regions == index) for index in range(region_count)]
    return [*expert_rows, PreparedRows(rows.x, regions, region_count)]


_REGION_ROWS_CACHE = WeakKeyDictionary[PreparedRows, tuple[FuzzyPartition, list[PreparedRows]]]()


def _get_region_rows(partition: FuzzyPartition, rows: PreparedRows) -> list[PreparedRows]:
    """Return `_split_rows_by_region`, cached for the lifetime of `rows`.

    A curve is computed a few steps at a time, and every batch of steps needs the same split.
    """
    cached_partition, region_rows = _REGION_ROWS_CACHE.get(rows, (None, []))
    if cached_partition is not partition:
        region_rows = _split_rows_by_region(partition, rows)
        _REGION_ROWS_CACHE[rows] = partition, region_rows
    return region_rows


@dataclass(frozen=True, eq=False)
class FuzzyDiagnostics:
    """The sources of the errors on the holdout rows."""

    #: Row counts with shape (region, 2, 2, 2). The last three axes are whether the gate predicts
    #: the region, whether the region's expert is correct, and whether the committee is correct.
    routing_counts: Array
    #: The error of the same experts under each combination rule.
    error_by_rule: dict[CombinationRule, float]


class FuzzyRecord(Record):
    """The saved form of a `FuzzyModel`."""

    centre_history: Annotated[SavedArray, map_to_key("centres")]
    fuzziness: Annotated[float, map_to_key("fuzziness")]
    objective_history: Annotated[SavedArray, map_to_key("objective")]
    coefficient_history: Annotated[SavedArray, map_to_key("partition_coefficient")]
    experts: Annotated[Items[NetworkRecord], map_to_key("experts")]
    gate: Annotated[NetworkRecord, map_to_key("gate")]
    combination_rule: Annotated[CombinationRule, map_to_key("combine")]


@dataclass(eq=False)
class FuzzyModel(EpochModel, BoundedModel, SetupPhaseModel, ErrorBreakdownModel):
    """The partition, an expert for each region, and the gate."""

    record_class = FuzzyRecord
    setup_phase_name = "c-means"
    points_setting_name = "centres"

    partition: FuzzyPartition
    experts: tuple[TrainedNetwork, ...]
    gate: TrainedNetwork
    combination_rule: CombinationRule

    @property
    def all_snapshots(self) -> Sequence[WeightSnapshots]:
        return [network.snapshots for network in (*self.experts, self.gate)]

    @property
    def setup_step_count(self) -> int:
        return len(self.partition.centre_history)

    @property
    def is_gated(self) -> bool:
        return self.combination_rule != "vote"

    @property
    def loss_member_indices(self) -> Sequence[int]:
        return [*range(len(self.experts)), GATE_INDEX]

    @property
    def parameter_count(self) -> int:
        networks = (*self.experts, self.gate) if self.is_gated else self.experts
        return sum(network.parameter_count for network in networks)

    def build_committee(self, step: int | slice, rule: CombinationRule | None = None) -> Committee:
        """Return the committee at `step`, combined by `rule` or by the model's own rule."""
        rule = rule or self.combination_rule
        experts = [expert.get_snapshot(step) for expert in self.experts]
        if rule == "vote":
            return Committee(experts, WeightedSum.create_uniform(len(experts)), to_vote)
        return Committee(experts, Gate(self.gate.get_snapshot(step), is_hard=rule == "gate"))

    def compute_diagnostics(self, step: int, rows: PreparedRows) -> FuzzyDiagnostics:
        shape = len(self.experts), 2, 2, 2
        flat_indices = np.ravel_multi_index(self.evaluate_routing(step, rows), shape)
        routing_counts = np.bincount(flat_indices, minlength=8 * len(self.experts)).reshape(shape)
        error_by_rule = {
            rule: float(rows.compute_error(self.build_committee(step, rule)(rows.x)))
            for rule in COMBINATION_LABELS
        }
        return FuzzyDiagnostics(routing_counts, error_by_rule)

    def evaluate_routing(self, step: int, rows: PreparedRows) -> tuple[Array, Array, Array, Array]:
        """Return each row's region and three masks of correct predictions.

        The masks are those of the gate, of the region's expert, and of the hard-gated committee.
        """
        committee = self.build_committee(step, "gate")
        regions = self.partition.assign_regions(rows.x)
        selected_experts = compute_argmax(committee.compute_soft_weights(rows.x))
        row_indices = np.arange(len(rows))
        is_correct = np.array(
            [compute_argmax(expert(rows.x)) == rows.y for expert in committee.members]
        )
        return (
            regions,
            selected_experts == regions,
            is_correct[regions, row_indices],
            is_correct[selected_experts, row_indices],
        )

    def find_error_component_rows(
        self, component_index: int, step: int, rows: PreparedRows
    ) -> Array:
        """Return the mask of the `rows` in one error component.

        An expert's component is its correctly routed but misclassified rows. The misrouted rows
        belong to `GATE_INDEX` if misclassified, and otherwise to `MISROUTED_CORRECT_INDEX`.
        """
        regions, is_routed, _, is_correct = self.evaluate_routing(step, rows)
        if component_index == MISROUTED_CORRECT_INDEX:
            return np.asarray(~is_routed & is_correct)
        if component_index < 0:
            return np.asarray(~is_routed & ~is_correct)
        return np.asarray(is_routed & ~is_correct & (regions == component_index))

    def compute_trace(self, steps: slice, rows: PreparedRows) -> MetricTrace:
        """Return the metrics of each expert on its region's rows, followed by the gate's."""
        results = [
            network.compute_trace(steps, network_rows)
            for network, network_rows in self.list_bound_networks(rows)
        ]
        if self.combination_rule == "gate" and rows.class_count:
            error = self._compute_routed_error_rate(steps, rows, gate_outputs=results[-1][1])
        else:
            error = rows.compute_error(self.build_committee(steps)(rows.x))
        return MetricTrace.from_member_traces(error, [trace for trace, _ in results])

    def _compute_routed_error_rate(
        self, steps: slice, rows: PreparedRows, gate_outputs: Array
    ) -> Array:
        """Return the hard-gated error rate of `steps`, evaluating experts only on routed rows."""
        expert_indices = compute_argmax(normalise_outputs(gate_outputs))
        error_counts = np.zeros(len(expert_indices), int)
        for index, expert in enumerate(self.experts):
            routed_mask = expert_indices == index
            row_mask = routed_mask.any(axis=0)
            routed_rows = rows.select_rows(row_mask)
            error_mask = routed_rows.compute_row_losses(expert.get_snapshot(steps)(routed_rows.x))
            error_counts += (error_mask & routed_mask[:, row_mask]).sum(axis=1)
        return error_counts / max(len(rows), 1)

    def compute_bound(self, train_trace: MetricTrace) -> Bound | None:
        """Return the bound under a hard gate, the only rule for which it is derived."""
        *experts, gate = self._build_bound_inputs(train_trace)
        return Bound(tuple(experts), gate) if self.combination_rule == "gate" else None

    def list_bound_networks(self, rows: PreparedRows) -> list[tuple[TrainedNetwork, PreparedRows]]:
        return list(
            zip((*self.experts, self.gate), _get_region_rows(self.partition, rows), strict=True)
        )

    def compute_untrained_bound(self, rows: PreparedRows, iteration: int) -> Bound:
        """Return the bound for the regions of one c-means `iteration`, with every α at 0."""
        regions = self.partition.assign_regions(rows.x, iteration)
        components = []
        for index, expert in enumerate(self.experts):
            labels = rows.y[regions == index]
            architecture = replace(expert.architecture, output_count=len(np.unique(labels)))
            components.append(BoundInputs(len(labels), architecture.weight_count, train_error=0.0))
        return Bound(tuple(components), self.gate.build_bound_inputs(0.0))

    def get_setup_points(self, iteration: int) -> Array:
        return np.asarray(self.partition.centre_history[iteration])

    def with_setup_points(self, points: Array, rows: PreparedRows) -> Self:
        x = rows.x[:, select_spaced_indices(len(rows), MAX_CMEANS_ROWS)]
        return replace(self, partition=build_fixed_partition(x, points, self.partition.fuzziness))

    def summarise_fold(
        self, train_trace: MetricTrace, row_count: int, preprocessor: Preprocessor
    ) -> dict[str, Any]:
        *experts, gate = (
            inputs.to_record().to_document() for inputs in self._build_bound_inputs(train_trace)
        )
        return {
            "experts": experts,
            "gate": gate,
            "partition_coefficient": float(self.partition.coefficient_history[-1]),
        }

    def assign_experts(self, x: Array) -> Array:
        return self.partition.assign_regions(x)

    def compute_member_values(self, x: Array, iteration: int = -1) -> dict[str, Array]:
        return {"membership": self.partition.compute_memberships(x, iteration)}

    def to_record(self) -> FuzzyRecord:
        return FuzzyRecord(
            centre_history=self.partition.centre_history,
            fuzziness=self.partition.fuzziness,
            objective_history=self.partition.objective_history,
            coefficient_history=self.partition.coefficient_history,
            experts=tuple(expert.to_record() for expert in self.experts),
            gate=self.gate.to_record(),
            combination_rule=self.combination_rule,
        )

    @classmethod
    def from_record(cls, record: FuzzyRecord) -> Self:
        partition = FuzzyPartition(
            centre_history=record.centre_history,
            fuzziness=record.fuzziness,
            objective_history=record.objective_history,
            coefficient_history=record.coefficient_history,
        )
        return cls(
            partition=partition,
            experts=tuple(map(TrainedNetwork.from_record, record.experts)),
            gate=TrainedNetwork.from_record(record.gate),
            combination_rule=record.combination_rule,
        )

    def _build_bound_inputs(self, train_trace: MetricTrace) -> list[BoundInputs]:
        networks = (*self.experts, self.gate)
        return [
            network.build_bound_inputs(train_error)
            for network, train_error in zip(networks, train_trace.member_errors, strict=True)
        ]


@settings
class FuzzyMixture(Machine):
    """The settings of the paper's machine."""

    kind = "fuzzy"
    model_class = FuzzyModel
    is_dynamic = True
    title = "Mixture, fuzzy regions"
    summary = (
        "The paper's machine. Fuzzy c-means partitions the input space into regions, an expert "
        "learns each region, and a gate learns to select the expert."
    )
    regression_error_message = "The paper's machine and its bound are for classification."

    experts: Annotated[int, replace(EXPERTS_METADATA, active_when=("centres", None))] = 3
    fuzziness: Annotated[
        float | None,
        SettingMetadata(
            "Fuzziness",
            "How much the regions overlap. Near 1 they are crisp; too high, and their centres "
            "coincide. Auto selects a value that keeps them apart.",
            MIN_FUZZINESS,
            10,
            step=0.05,
        ),
    ] = None
    hidden: HiddenUnits = 8
    gate_hidden: Annotated[int, replace(GATE_HIDDEN_METADATA, is_advanced=True)] = 4
    combine: Annotated[
        CombinationRule,
        SettingMetadata(
            "Combine by",
            "A hard gate selects one expert, as in the paper and its bound. A soft gate weights "
            "them all. A vote uses no gate.",
            choice_labels=tuple(COMBINATION_LABELS.values()),
        ),
    ] = "gate"
    start: Annotated[InitMethod, replace(START_METADATA, active_when=("centres", None))] = "spread"
    centres: ManualCentres = None

    def __post_init__(self) -> None:
        if self.centres is not None:
            validate_centres(self.centres)

    @property
    def region_count(self) -> int:
        return len(self.centres) if self.centres else self.experts

    def fit(self, context: FitContext) -> FitTask:
        notes: list[Note] = []
        partition = yield from self._fit_partition(context, notes)
        *expert_rows, gate_rows = _split_rows_by_region(partition, context.rows)
        experts = []
        expert_jobs = []
        for index, region_rows in enumerate(expert_rows):
            centring = InputCentring(region_rows.x.mean(axis=1, keepdims=True))
            rng = context.make_rng(1, index)
            expert, job = TrainedNetwork.create_with_job(
                context, region_rows, self.hidden, rng, input_transform=centring
            )
            experts.append(expert)
            expert_jobs.append(job)
        gate, gate_job = TrainedNetwork.create_with_job(
            context, gate_rows, self.gate_hidden, context.make_rng(2)
        )
        if len(experts) == 1:
            notes.append(
                Note("With one expert the gate has no choice, yet its weights still count.")
            )
        yield FuzzyModel(
            partition=partition,
            experts=tuple(experts),
            gate=gate,
            combination_rule=self.combine,
            notes=notes,
            resolved_settings={"fuzziness": partition.fuzziness},
        )
        yield [*expert_jobs, gate_job]

    def _fit_partition(self, context: FitContext, notes: list[Note]) -> Task[FuzzyPartition]:
        x = context.rows.x
        if self.centres is None:
            is_random = self.start == "random"
            return fit_partition(
                x, self.experts, self.fuzziness, context.make_rng(0), notes, is_random
            )
        if context.preprocessor is None:
            raise InputError(
                "Manual centres are specific to one data set and cannot be used here. "
                "Set centres to auto."
            )
        notes.append(
            Note("Centres that are placed with holdout rows in view make the error optimistic.")
        )
        centres = standardise_centres(self.centres, context.preprocessor)
        return build_manual_partition(x, centres, self.fuzziness, notes)

    def list_architectures(
        self, input_count: int, output_count: int
    ) -> list[tuple[Architecture, float]]:
        expert = Architecture(input_count, self.hidden, output_count)
        gate = Architecture(input_count, self.gate_hidden, self.region_count)
        return [(expert, 1 / self.region_count)] * self.region_count + [(gate, 1.0)]

    def estimate_seconds(
        self, row_count: int, input_count: int, output_count: int, training: TrainingSettings
    ) -> float:
        distance_count = min(row_count, MAX_CMEANS_ROWS) * self.region_count
        clustering_seconds = 50 * (6e-5 + distance_count * (3e-8 + 6e-10 * input_count))
        training_seconds = super().estimate_seconds(row_count, input_count, output_count, training)
        return clustering_seconds + training_seconds
