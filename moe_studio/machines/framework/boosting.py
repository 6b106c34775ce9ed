"""Models that add one member per round, and the weak learners of AdaBoost and filtering."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.records import Items, Record, map_to_key
from moe_studio.common.tasks import import_in_thread
from moe_studio.common.threads import DeferredCall
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.learning.networks.network import Architecture
from moe_studio.learning.training.job import TrainingJob, TrainingSettings
from moe_studio.learning.tree import (
    DecisionTree,
    estimate_tree_seconds,
    is_stump,
)
from moe_studio.machines.framework.base import FitContext, Machine, MlpHiddenUnits
from moe_studio.machines.framework.committee import OutputTransform, apply_identity
from moe_studio.machines.framework.model import Model
from moe_studio.machines.framework.records import OMIT_IF_NONE, NetworkRecord, TreesRecord
from moe_studio.machines.framework.trained_network import TrainedNetwork
from moe_studio.settings import SettingMetadata, settings

#: The pseudo-count of each class in every leaf. It gives a pure leaf a finite Real AdaBoost score.
LEAF_SMOOTHING = 0.1

type WeakLearnerKind = Annotated[
    Literal["stump", "tree", "linear", "mlp"],
    SettingMetadata(
        "Member",
        "The weak learner. A stump has one split; a small tree has a few.",
        choice_labels=("Stump", "Small tree", "Linear", "MLP"),
    ),
]


class SequentialRecord(Record):
    """The fields of every `SequentialModel`. Its members are either all trees or all networks."""

    planned_round_count: Annotated[int, map_to_key("rounds")]
    trees: Annotated[TreesRecord | None, map_to_key("trees"), OMIT_IF_NONE] = None
    networks: Annotated[Items[NetworkRecord] | None, map_to_key("networks"), OMIT_IF_NONE] = None

    def to_members(self) -> list[DecisionTree | TrainedNetwork]:
        if self.trees is not None:
            return list(self.trees.to_trees())
        if self.networks is None:
            raise ValueError("A sequential model needs either trees or networks.")
        return [TrainedNetwork.from_record(network) for network in self.networks]


@dataclass(eq=False)
class SequentialModel(Model):
    """A model whose step i is the committee of the first i + 1 members."""

    member_noun = "Member"
    is_sequential = True

    #: The expected number of rounds, which is lowered if training ends early.
    planned_round_count: int
    members: list[DecisionTree | TrainedNetwork] = field(default_factory=list)

    @property
    def step_unit(self) -> str:
        return "Round"

    @property
    def step_numbers(self) -> Array:
        return np.arange(1, self.planned_round_count + 1)

    @property
    def parameter_count(self) -> int:
        return sum(member.parameter_count for member in self.members)

    @property
    def step_count(self) -> int:
        return len(self.members)

    def iter_cumulative_outputs(
        self,
        x: Array,
        round_count: int,
        mixing_weights: Sequence[float] | None,
        output_transform: OutputTransform = apply_identity,
    ) -> Iterator[Array]:
        """Yield Σ weight · output after each round, in one array that is updated in place.

        If `mixing_weights` is `None`, every weight is 1.
        """
        total = None
        for index, member in enumerate(self.members[:round_count]):
            term = output_transform(member(x))
            if mixing_weights is not None:
                term = np.float64(mixing_weights[index]) * term
            total = term.copy() if total is None else np.add(total, term, out=total)
            yield total

    def is_last_step_only(self, steps: slice) -> bool:
        return bool(steps.start + 1 == steps.stop == self.planned_round_count)

    def compute_final_row_losses(self, steps: slice, rows: PreparedRows, outputs: Array) -> Array:
        """Return the `row_losses` of the trace of `steps`, whose last step has these `outputs`."""
        if not self.is_last_step_only(steps):
            return np.empty(0)
        return rows.compute_row_losses(outputs)[None]

    def get_trace_batch_size(self, row_count: int) -> int:
        # The outputs are a running sum, so all rounds take one pass.
        return self.planned_round_count

    def _to_tree_record(self) -> TreesRecord | None:
        trees = [member for member in self.members if isinstance(member, DecisionTree)]
        return TreesRecord.from_trees(trees) if trees else None

    def _to_network_records(self) -> tuple[NetworkRecord, ...] | None:
        networks = [member for member in self.members if isinstance(member, TrainedNetwork)]
        return tuple(network.to_record() for network in networks) or None


@settings
class BaseBoosting(Machine):
    """The settings and the training of a weak learner."""

    regression_error_message = (
        "This kind of boosting is for classification. Gradient boosting also does regression."
    )

    member: WeakLearnerKind = "tree"
    tree_depth: Annotated[
        int | None,
        SettingMetadata(
            "Tree depth",
            "The maximum number of splits from the root to a leaf. Auto is the smallest depth "
            "that gives every class a leaf: a stump for two classes.",
            1,
            12,
            active_when=("member", "tree"),
        ),
    ] = None
    hidden: MlpHiddenUnits = 4

    @property
    def uses_trees(self) -> bool:
        return self.member in ("stump", "tree")

    def get_max_depth(self, class_count: int) -> int:
        if self.member != "tree":
            return 1
        return self.tree_depth or max(1, (class_count - 1).bit_length())

    @property
    def hidden_count(self) -> int:
        return self.hidden if self.member == "mlp" else 0

    def fit_member(
        self, context: FitContext, rows: PreparedRows, row_weights: Array, rng: np.random.Generator
    ) -> Generator[
        Sequence[TrainingJob | DeferredCall[Any]] | None, None, DecisionTree | TrainedNetwork
    ]:
        """Train and return one member. `row_weights` must have mean 1."""
        if not self.uses_trees:
            network, job = TrainedNetwork.create_with_job(
                replace(context, snapshot_count=2), rows, self.hidden_count, rng, row_weights
            )
            yield [job]
            return network
        depth = self.get_max_depth(rows.class_count)
        seed = int(rng.integers(2**31))
        if not is_stump(depth, rows.class_count):
            yield from import_in_thread("sklearn.tree")
        seconds = BaseBoosting.estimate_seconds(
            self, len(rows), rows.input_count, rows.class_count, context.training
        )
        fit_tree = partial(DecisionTree.fit, rows, row_weights, depth, seed, None, LEAF_SMOOTHING)
        call = DeferredCall(fit_tree, seconds)
        yield [call]
        return call.result

    def list_architectures(
        self, input_count: int, output_count: int
    ) -> list[tuple[Architecture, float]]:
        """Return one round's network only: members train in sequence and retain no history."""
        if self.uses_trees:
            return []
        return [(Architecture(input_count, self.hidden_count, output_count), 1.0)]

    def estimate_seconds(
        self, row_count: int, input_count: int, output_count: int, training: TrainingSettings
    ) -> float:
        """Return a rough estimate of one round's training time."""
        if self.uses_trees:
            depth = self.get_max_depth(output_count)
            if is_stump(depth, output_count):
                return 1.5e-4 + 1e-8 * row_count * input_count
            return estimate_tree_seconds(row_count, input_count, depth)
        return super().estimate_seconds(row_count, input_count, output_count, training)
