"""Ensemble averaging: equally weighted networks that differ in their random initialisation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.records import Items, Record, map_to_key
from moe_studio.common.tasks import Task
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.data.sampling.units import RowSplit
from moe_studio.learning.networks.network import Architecture
from moe_studio.learning.networks.radial_basis import RadialBasis
from moe_studio.learning.training.blas import SINGLE_BLAS_THREAD
from moe_studio.learning.training.job import TrainingJob, WeightSnapshots
from moe_studio.learning.training.loop import train_jobs
from moe_studio.machines.framework.agreement import MemberAgreement, measure_agreement
from moe_studio.machines.framework.base import MAX_HIDDEN_UNITS, FitContext, FitTask, Machine
from moe_studio.machines.framework.committee import (
    Committee,
    OutputTransform,
    WeightedSum,
    apply_identity,
    to_vote,
)
from moe_studio.machines.framework.model import EpochModel, MetricTrace
from moe_studio.machines.framework.records import NetworkRecord, RowsRecord
from moe_studio.machines.framework.trained_network import TrainedNetwork
from moe_studio.settings import SettingMetadata, settings


@dataclass(frozen=True, eq=False)
class ValidationMemberErrors:
    """Each validation member's validation and evaluation error, and the index of the best."""

    validation_errors: Array
    evaluation_errors: Array
    best_index: int


@dataclass(frozen=True, eq=False)
class ValidationMembers:
    """Networks for comparing averaging with the usual practice, selection on validation rows.

    Each has the initial weights of one committee member, but trains without the `validation` rows.
    """

    networks: tuple[TrainedNetwork, ...]
    validation: PreparedRows

    def measure_errors(self, step: int, rows: PreparedRows) -> ValidationMemberErrors:
        """Return the networks' errors at `step`, with `rows` as the evaluation rows.

        The squared error on the validation rows breaks a tie for the best network.
        """
        metrics = []
        for member in self.networks:
            network = member.get_snapshot(step)
            outputs = network(self.validation.x)
            squared_error = np.square(outputs - self.validation.targets).sum()
            evaluation_error = rows.compute_error(network(rows.x))
            metrics.append(
                (self.validation.compute_error(outputs), squared_error, evaluation_error)
            )
        validation_errors, squared_errors, evaluation_errors = np.array(metrics).T
        best_index = int(np.lexsort((squared_errors, validation_errors))[0])
        return ValidationMemberErrors(validation_errors, evaluation_errors, best_index)


class AveragingRecord(Record):
    """The saved form of an `AveragingModel`."""

    members: Annotated[Items[NetworkRecord], map_to_key("members")]
    uses_voting: Annotated[bool, map_to_key("voting")]
    validation_members: Annotated[Items[NetworkRecord], map_to_key("twins")]
    validation_rows: Annotated[RowsRecord, map_to_key("validation")]


@dataclass(eq=False)
class AveragingModel(EpochModel):
    """Equally weighted networks."""

    record_class = AveragingRecord
    member_noun = "Member"

    members: tuple[TrainedNetwork, ...]
    uses_voting: bool
    #: The networks of `ValidationMembers`, which only projects of formats 1 and 2 contain.
    validation_members: tuple[TrainedNetwork, ...]
    validation_rows: PreparedRows

    @property
    def all_snapshots(self) -> Sequence[WeightSnapshots]:
        return [network.snapshots for network in (*self.members, *self.validation_members)]

    @property
    def output_transform(self) -> OutputTransform:
        return to_vote if self.uses_voting else apply_identity

    @property
    def parameter_count(self) -> int:
        return sum(member.parameter_count for member in self.members)

    def build_committee(self, step: int) -> Committee:
        members = [member.get_snapshot(step) for member in self.members]
        return Committee(
            members,
            WeightedSum.create_uniform(len(members)),
            output_transform=self.output_transform,
        )

    def compute_trace(self, steps: slice, rows: PreparedRows) -> MetricTrace:
        mixing_weights = WeightedSum.create_uniform(len(self.members)).weights
        traces = []
        mean_outputs = np.zeros((), np.float32)
        for member, mixing_weight in zip(self.members, mixing_weights, strict=True):
            trace, outputs = member.compute_trace(steps, rows)
            traces.append(trace)
            mean_outputs = mean_outputs + mixing_weight * self.output_transform(outputs)
        return MetricTrace.from_member_traces(rows.compute_error(mean_outputs), traces)

    def compute_diagnostics(self, step: int, rows: PreparedRows) -> MemberAgreement:
        return measure_agreement(self.build_committee(step), rows)

    def to_record(self) -> AveragingRecord:
        return AveragingRecord(
            members=tuple(member.to_record() for member in self.members),
            uses_voting=self.uses_voting,
            validation_members=tuple(member.to_record() for member in self.validation_members),
            validation_rows=RowsRecord.from_rows(self.validation_rows),
        )

    @classmethod
    def from_record(cls, record: AveragingRecord) -> Self:
        return cls(
            members=tuple(map(TrainedNetwork.from_record, record.members)),
            uses_voting=record.uses_voting,
            validation_members=tuple(map(TrainedNetwork.from_record, record.validation_members)),
            validation_rows=record.validation_rows.to_rows(),
        )


@settings
class Averaging(Machine):
    """The settings of averaging."""

    kind = "average"
    model_class = AveragingModel
    title = "Averaging"
    summary = (
        "Several networks learn the same task from different initial weights, and count equally."
    )

    members: Annotated[
        int, SettingMetadata("Members", "How many networks are averaged.", 1, 200)
    ] = 10
    member: Annotated[
        Literal["mlp", "rbf", "mixed"],
        SettingMetadata(
            "Member",
            "An MLP learns its hidden units; an RBF network has Gaussian ones at k-means "
            "centres. Both alternates between them.",
            choice_labels=("MLP", "RBF", "Both"),
        ),
    ] = "mlp"
    hidden: Annotated[
        int,
        SettingMetadata(
            "Hidden units",
            "The hidden units of each member. With 0 it is a linear model.",
            0,
            MAX_HIDDEN_UNITS,
        ),
    ] = 32
    activation: Annotated[
        Literal["auto", "relu", "tanh"],
        SettingMetadata(
            "MLP units",
            "Auto takes ReLU for classification, where its error is lower, and the smoother tanh "
            "for regression.",
            choice_labels=("Auto", "ReLU", "tanh"),
            is_advanced=True,
            active_when=("member", "mlp", "mixed"),
        ),
    ] = "auto"
    bootstrap: Annotated[
        bool,
        SettingMetadata(
            "Bootstrap", "Each member learns its own sample of the rows, drawn with replacement."
        ),
    ] = False
    combine: Annotated[
        Literal["average", "vote"],
        SettingMetadata(
            "Combine by",
            "Average the members' outputs, or give each member one vote.",
            choice_labels=("Average", "Vote"),
            is_classification_only=True,
        ),
    ] = "average"
    validation: Annotated[
        float,
        SettingMetadata(
            "Validation",
            "For comparison only: the fraction of the training rows used to select the best of "
            "the members, each retrained without them. The committee always trains on every row.",
            0,
            0.5,
            step=0.05,
            is_advanced=True,
        ),
    ] = 0.2

    def fit(self, context: FitContext) -> FitTask:
        rows = context.rows
        members, jobs = yield from self._init_members(context)
        _, validation_indices = self._split_validation_rows(context)
        yield AveragingModel(
            members=members,
            uses_voting=self.combine == "vote" and rows.class_count > 0,
            validation_members=(),
            validation_rows=rows.select_rows(validation_indices),
        )
        yield jobs

    def train_validation_members(self, context: FitContext) -> Task[ValidationMembers]:
        """Train validation members for the model fitted in `context`, without changing it."""
        train_indices, validation_indices = self._split_validation_rows(context)
        validation_rows = context.rows.select_rows(validation_indices)
        if not len(validation_rows):
            return ValidationMembers((), validation_rows)
        networks, jobs = yield from self._init_members(context.take(train_indices))
        with SINGLE_BLAS_THREAD:
            yield from train_jobs(jobs, None)
        return ValidationMembers(networks, validation_rows)

    def list_architectures(
        self, input_count: int, output_count: int
    ) -> list[tuple[Architecture, float]]:
        return [(Architecture(input_count, self.hidden, output_count), 1.0)] * self.members

    def _split_validation_rows(self, context: FitContext) -> RowSplit:
        """Return the training and validation row indices of the validation members."""
        rows = context.rows
        split = None
        if self.validation and len(rows) >= 3:
            units = context.sampling_units
            split = units.hold_out(rows.y, rows.class_count, self.validation, context.make_rng(0))
        return split or (np.arange(len(rows)), np.arange(0))

    def _init_members(
        self, context: FitContext
    ) -> Task[tuple[tuple[TrainedNetwork, ...], list[TrainingJob]]]:
        """Return the untrained members and their training jobs."""
        networks = []
        jobs = []
        for member_index in range(self.members):
            network, job = self._init_member(context, member_index)
            networks.append(network)
            jobs.append(job)
            yield
        return tuple(networks), jobs

    def _init_member(
        self, context: FitContext, member_index: int
    ) -> tuple[TrainedNetwork, TrainingJob]:
        rows = context.rows
        sample_counts: Array | None = None
        if self.bootstrap:
            sample_counts = context.sampling_units.draw_bootstrap(context.make_rng(1, member_index))
        rng = context.make_rng(2, member_index)
        is_rbf = self.member == "rbf" or (self.member == "mixed" and member_index % 2 == 1)
        if is_rbf and self.hidden:
            sampled_x = (
                rows.x if sample_counts is None else np.repeat(rows.x, sample_counts, axis=1)
            )
            basis = RadialBasis.fit(sampled_x, self.hidden, rng)
            return TrainedNetwork.create_with_job(
                context,
                rows,
                hidden_count=0,
                rng=rng,
                row_weights=sample_counts,
                input_transform=basis,
            )
        uses_relu = self.activation == "relu" or (
            self.activation == "auto" and rows.class_count > 0
        )
        return TrainedNetwork.create_with_job(
            context, rows, self.hidden, rng, row_weights=sample_counts, uses_relu=uses_relu
        )
