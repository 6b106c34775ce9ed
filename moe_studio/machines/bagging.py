"""Bagging and random forests: an average of members that each train on a bootstrap sample."""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched
from math import isqrt
from typing import Annotated, Literal, Self, cast

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.records import Items, SavedArray, map_to_key
from moe_studio.common.tasks import Task, import_in_thread
from moe_studio.common.threads import DeferredCall
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.data.sampling.units import SamplingUnits
from moe_studio.learning.networks.network import Architecture
from moe_studio.learning.training.job import TrainingSettings
from moe_studio.learning.tree import (
    MAX_TREE_DEPTH,
    DecisionTree,
    estimate_tree_bytes,
    estimate_tree_seconds,
)
from moe_studio.machines.framework.agreement import MemberAgreement, measure_agreement
from moe_studio.machines.framework.base import FitContext, FitTask, Machine, MlpHiddenUnits
from moe_studio.machines.framework.boosting import SequentialModel, SequentialRecord
from moe_studio.machines.framework.committee import (
    Committee,
    OutputTransform,
    WeightedSum,
    apply_identity,
    to_vote,
)
from moe_studio.machines.framework.model import MetricTrace
from moe_studio.machines.framework.records import OMIT_IF_NONE
from moe_studio.machines.framework.trained_network import TrainedNetwork
from moe_studio.settings import SettingMetadata, settings

#: The expected fraction of the rows that a bootstrap sample contains: 1 − 1/e.
IN_BAG_FRACTION = 0.632
#: The approximate training time of one batch of trees.
TREE_BATCH_SECONDS = 0.25
#: The number of networks that train in one batch.
NETWORK_BATCH_SIZE = 10
#: The number of members between two checks for rows whose predicted class is decided.
DECISION_CHECK_INTERVAL = 8


class BaggingRecord(SequentialRecord):
    """The saved form of a `BaggingModel`."""

    uses_voting: Annotated[bool, map_to_key("voting")]
    sample_seed: Annotated[Items[int], map_to_key("sample_seed")]
    cluster_labels: Annotated[SavedArray | None, map_to_key("sample_clusters"), OMIT_IF_NONE] = None


@dataclass(eq=False)
class BaggingModel(SequentialModel):
    """The equally weighted members trained so far."""

    record_class = BaggingRecord

    uses_voting: bool = False
    #: The entropy and the spawn key of the samples. Each member appends its index to the key.
    sample_seed: list[int] = field(default_factory=list)
    #: The clusters of training rows that the samples draw, or `None` if they draw single rows.
    clusters: SamplingUnits | None = None

    @property
    def step_unit(self) -> str:
        return "Member"

    @property
    def output_transform(self) -> OutputTransform:
        return to_vote if self.uses_voting else apply_identity

    def build_committee(self, step: int) -> Committee:
        members = self.members[: step + 1]
        return Committee(members, WeightedSum.create_uniform(len(members)), self.output_transform)

    def compute_trace(self, steps: slice, rows: PreparedRows) -> MetricTrace:
        if self.is_last_step_only(steps):
            if rows.class_count:
                outputs = self._sum_outputs_until_decided(rows) / self.step_count
            else:
                outputs = self.build_committee(steps.start)(rows.x)
            return MetricTrace(
                rows.compute_error(outputs[None]),
                row_losses=self.compute_final_row_losses(steps, rows, outputs),
            )
        output_sums = self.iter_cumulative_outputs(rows.x, steps.stop, None, self.output_transform)
        errors = [
            rows.compute_error(output_sum / member_count)
            for member_count, output_sum in enumerate(output_sums, 1)
            if member_count > steps.start
        ]
        return MetricTrace(np.array(errors))

    def _sum_outputs_until_decided(self, rows: PreparedRows) -> Array:
        """Return partial sums of the members' outputs (class, row) with the full sums' argmax.

        An output is between 0 and 1, so a row skips the remaining members once its leading class
        is ahead by more than their number.
        """
        x = rows.x
        active_indices = np.arange(len(rows))
        active_sums = self.output_transform(self.members[0](x))
        output_sums = np.empty_like(active_sums)
        for member_index, member in enumerate(self.members[1:], 1):
            remaining_count = self.step_count - member_index
            is_check_due = (member_index - self.step_count // 2) % DECISION_CHECK_INTERVAL == 2
            if member_index > remaining_count and is_check_due and rows.class_count > 1:
                output_sums[:, active_indices] = active_sums
                runner_up_sums, leading_sums = np.sort(active_sums, axis=0)[-2:]
                # One more than `remaining_count` allows for rounding errors.
                undecided = np.flatnonzero(leading_sums - runner_up_sums <= remaining_count + 1)
                if not len(undecided):
                    return output_sums
                active_indices = active_indices.take(undecided)
                active_sums = active_sums.take(undecided, axis=1)
                x = x.take(undecided, axis=1)
            active_sums += self.output_transform(member(x))
        output_sums[:, active_indices] = active_sums
        return output_sums

    def compute_diagnostics(self, step: int, rows: PreparedRows) -> MemberAgreement:
        return measure_agreement(self.build_committee(step), rows)

    def compute_sample_counts(self, member_index: int, row_count: int) -> Array:
        """Return how often each of `row_count` training rows is in a member's bootstrap sample."""
        entropy, *spawn_key = self.sample_seed
        seed = np.random.SeedSequence(entropy, spawn_key=[*spawn_key, member_index])
        units = self.clusters or SamplingUnits.from_row_count(row_count)
        return units.draw_bootstrap(np.random.default_rng(seed))

    def compute_out_of_bag_errors(self, rows: PreparedRows, member_count: int) -> Task[Array]:
        """Return the out-of-bag error on the training `rows` after each of `member_count` members.

        Each row is predicted only by the members whose samples omit it. A row that is in every
        sample is excluded.
        """
        output_sums = np.zeros(rows.targets.shape)
        prediction_counts = np.zeros(len(rows))
        errors: list[Array | float] = []
        for member_index, member in enumerate(self.members[:member_count]):
            omitted_indices = np.flatnonzero(
                self.compute_sample_counts(member_index, len(rows)) == 0
            )
            outputs = member(rows.x.take(omitted_indices, axis=1))
            output_sums[:, omitted_indices] += self.output_transform(outputs)
            prediction_counts[omitted_indices] += 1
            scored_indices = np.flatnonzero(prediction_counts)
            if len(scored_indices):
                mean_outputs = output_sums.take(scored_indices, axis=1)
                mean_outputs /= prediction_counts[scored_indices]
                errors.append(replace(rows, y=rows.y[scored_indices]).compute_error(mean_outputs))
            else:
                errors.append(np.nan)
            yield
        return np.array(errors)

    def to_record(self) -> BaggingRecord:
        return BaggingRecord(
            planned_round_count=self.planned_round_count,
            trees=self._to_tree_record(),
            networks=self._to_network_records(),
            uses_voting=self.uses_voting,
            sample_seed=tuple(self.sample_seed),
            cluster_labels=self.clusters.labels if self.clusters else None,
        )

    @classmethod
    def from_record(cls, record: BaggingRecord) -> Self:
        labels = record.cluster_labels
        return cls(
            planned_round_count=record.planned_round_count,
            members=record.to_members(),
            uses_voting=record.uses_voting,
            sample_seed=list(record.sample_seed),
            clusters=None if labels is None else SamplingUnits(labels),
        )


_MEMBERS_METADATA = SettingMetadata(
    "Members", "How many members are averaged.", 1, 2000, step=10, is_listed_first=True
)
_DEPTH_METADATA = SettingMetadata(
    "Tree depth",
    "The maximum number of splits from the root to a leaf. Auto splits until every leaf is pure.",
    1,
    MAX_TREE_DEPTH,
)


@settings
class BaseBagging(Machine):
    """The settings and the training that bagging and the random forest share."""

    model_class = BaggingModel

    members: Annotated[int, _MEMBERS_METADATA] = 50
    tree_depth: Annotated[int | None, _DEPTH_METADATA] = None
    combine: Annotated[
        Literal["average", "vote"],
        SettingMetadata(
            "Combine by",
            "Average the members' outputs, or give each member one vote.",
            choice_labels=("Average", "Vote"),
            is_classification_only=True,
        ),
    ] = "average"

    @property
    def max_depth(self) -> int:
        return self.tree_depth or MAX_TREE_DEPTH

    def get_max_features(self, feature_count: int, is_classification: bool) -> int:
        """Return how many of `feature_count` features each split considers."""
        return feature_count

    def fit(self, context: FitContext) -> FitTask:
        units = context.sampling_units
        model = BaggingModel(
            planned_round_count=self.members,
            uses_voting=self.combine == "vote" and context.rows.class_count > 0,
            sample_seed=context.get_seed_components(0),
            clusters=None if units.is_independent else SamplingUnits(units.cluster_indices),
        )
        yield model
        yield from self._add_members(context, model)

    def _add_members(self, context: FitContext, model: BaggingModel) -> FitTask:
        rows = context.rows
        max_features = self.get_max_features(rows.input_count, rows.class_count > 0)
        model.resolved_settings["split_inputs"] = max_features
        tree_seconds = estimate_tree_seconds(
            IN_BAG_FRACTION * len(rows), max_features, self.max_depth
        )

        # A deep node reads many inputs of few rows, which is faster if each row is contiguous.
        row_major_rows = replace(rows, x=np.asfortranarray(rows.x))

        def fit_tree(member_index: int) -> DecisionTree:
            return DecisionTree.fit(
                row_major_rows,
                model.compute_sample_counts(member_index, len(rows)).astype(float),
                self.max_depth,
                context.derive_tree_seed(1, member_index),
                max_features if max_features < rows.input_count else None,
            )

        yield from import_in_thread("sklearn.tree")
        batch_size = max(8, round(TREE_BATCH_SECONDS / tree_seconds))
        for member_indices in batched(range(self.members), batch_size, strict=False):
            calls = [
                DeferredCall(partial(fit_tree, index), tree_seconds) for index in member_indices
            ]
            yield calls
            model.members += [call.result for call in calls]
        model.resolved_settings["tree_depth"] = max(
            cast(DecisionTree, tree).depth for tree in model.members
        )

    def list_architectures(
        self, input_count: int, output_count: int
    ) -> list[tuple[Architecture, float]]:
        return []

    def estimate_tree_bytes(self, row_count: int, output_count: int) -> float:
        return self.members * estimate_tree_bytes(
            IN_BAG_FRACTION * row_count, self.max_depth, output_count
        )

    def estimate_seconds(
        self, row_count: int, input_count: int, output_count: int, training: TrainingSettings
    ) -> float:
        return self.members * estimate_tree_seconds(
            IN_BAG_FRACTION * row_count,
            self.get_max_features(input_count, output_count > 1),
            self.max_depth,
        )


@settings
class Bagging(BaseBagging):
    """The settings of bagging, which supports the same kinds of member as AdaBoost."""

    kind = "bagging"
    title = "Bagging"
    summary = "Each member learns its own bootstrap sample of the rows, and they count equally."

    member: Annotated[
        Literal["tree", "stump", "linear", "mlp"],
        SettingMetadata(
            "Member",
            "Bagging helps a member with high variance, such as a deep tree.",
            choice_labels=("Tree", "Stump", "Linear", "MLP"),
            is_listed_first=True,
        ),
    ] = "tree"
    tree_depth: Annotated[int | None, replace(_DEPTH_METADATA, active_when=("member", "tree"))] = (
        None
    )
    hidden: MlpHiddenUnits = 8

    @property
    def uses_trees(self) -> bool:
        return self.member in ("tree", "stump")

    @property
    def hidden_count(self) -> int:
        return self.hidden if self.member == "mlp" else 0

    @property
    def max_depth(self) -> int:
        return 1 if self.member == "stump" else self.tree_depth or MAX_TREE_DEPTH

    def _add_members(self, context: FitContext, model: BaggingModel) -> FitTask:
        if self.uses_trees:
            yield from BaseBagging._add_members(self, context, model)
            return
        for member_indices in batched(range(self.members), NETWORK_BATCH_SIZE, strict=False):
            networks_and_jobs = [
                TrainedNetwork.create_with_job(
                    replace(context, snapshot_count=2),
                    context.rows,
                    self.hidden_count,
                    context.make_rng(1, index),
                    row_weights=model.compute_sample_counts(index, len(context.rows)),
                )
                for index in member_indices
            ]
            yield [job for _, job in networks_and_jobs]
            model.members += [network for network, _ in networks_and_jobs]

    def list_architectures(
        self, input_count: int, output_count: int
    ) -> list[tuple[Architecture, float]]:
        if self.uses_trees:
            return []
        return [(Architecture(input_count, self.hidden_count, output_count), 1.0)] * self.members

    def estimate_tree_bytes(self, row_count: int, output_count: int) -> float:
        if not self.uses_trees:
            return 0.0
        return BaseBagging.estimate_tree_bytes(self, row_count, output_count)

    def estimate_seconds(
        self, row_count: int, input_count: int, output_count: int, training: TrainingSettings
    ) -> float:
        base_class = BaseBagging if self.uses_trees else Machine
        return base_class.estimate_seconds(self, row_count, input_count, output_count, training)


@settings
class RandomForest(BaseBagging):
    """The settings of a random forest (Breiman, 2001)."""

    kind = "forest"
    title = "Random forest"
    summary = (
        "Bagged trees in which each split considers only a few random features, which "
        "decorrelates them."
    )

    members: Annotated[int, _MEMBERS_METADATA] = 100
    split_inputs: Annotated[
        int | None,
        SettingMetadata(
            "Features per split",
            "How many randomly drawn features each split considers. Auto is the square root of "
            "their number for classification, and a third of them for regression, rounded down.",
            1,
            100_000,
        ),
    ] = None

    def get_max_features(self, feature_count: int, is_classification: bool) -> int:
        default_count = isqrt(feature_count) if is_classification else max(1, feature_count // 3)
        return min(feature_count, self.split_inputs or default_count)
