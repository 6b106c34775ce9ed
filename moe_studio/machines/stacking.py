"""Stacking (Wolpert, 1992; Breiman, 1996): mixing weights fitted to out-of-fold predictions."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any, Self

import numpy as np

from moe_studio.common.arrays import Array, select_spaced_indices
from moe_studio.common.notes import Note
from moe_studio.common.records import Items, Record, SavedArray, map_to_key
from moe_studio.common.tasks import Task, import_in_thread
from moe_studio.common.threads import DeferredCall
from moe_studio.data.preprocessing import PreparedRows, Preprocessor
from moe_studio.learning.networks.network import Architecture
from moe_studio.learning.networks.radial_basis import RadialBasis
from moe_studio.learning.training.job import TrainingJob, TrainingSettings, WeightSnapshots
from moe_studio.learning.tree import (
    MAX_TREE_DEPTH,
    DecisionTree,
    estimate_tree_bytes,
    estimate_tree_seconds,
)
from moe_studio.machines.framework.base import MAX_HIDDEN_UNITS, FitContext, FitTask, Machine
from moe_studio.machines.framework.committee import Committee, Member, WeightedSum
from moe_studio.machines.framework.model import MetricTrace, Model
from moe_studio.machines.framework.records import NetworkRecord, TreesRecord
from moe_studio.machines.framework.trained_network import TrainedNetwork
from moe_studio.settings import SettingMetadata, settings

MEMBER_NAMES = "Linear", "Tree", "MLP", "RBF"
#: The out-of-fold predictions of at most this many training rows are retained for display.
MAX_RETAINED_ROWS = 2000
#: The number of steps of a trace that share one evaluation of the tree and the radial basis.
TRACE_BATCH_STEPS = 16
#: The number of member predictions that are computed at once, chosen to fit the cache.
PREDICTIONS_PER_BLOCK = 20_000

type _Members = tuple[TrainedNetwork | DecisionTree, ...]


def solve_stacking_weights(residual_products: Array) -> Array:
    """Return the weights w ≥ 0 with sum 1 that minimise wᵀ · `residual_products` · w.

    With the mean products of the members' residuals, that is the squared error of their weighted
    sum. The non-negative least squares problem below has the same solution, up to its scale.
    """
    from scipy.optimize import nnls  # Slow to import.

    eigenvalues, eigenvectors = np.linalg.eigh(residual_products / (residual_products.trace() or 1))
    matrix_root = np.sqrt(eigenvalues.clip(0) + 1e-9)[:, None] * eigenvectors.T
    member_count = len(matrix_root)
    design_matrix = np.vstack([matrix_root, np.ones(member_count)])
    weights, _ = nnls(design_matrix, np.eye(member_count + 1)[-1])
    return np.asarray(weights / weights.sum())


@dataclass(frozen=True, eq=False)
class StackingDiagnostics:
    """The error of the same members with equal weights."""

    unweighted_error: float


class StackingRecord(Record):
    """The saved form of a `StackingModel`."""

    epochs: Annotated[SavedArray, map_to_key("epochs")]
    networks: Annotated[Items[NetworkRecord], map_to_key("networks")]
    trees: Annotated[TreesRecord, map_to_key("trees")]
    mixing_weights: Annotated[SavedArray, map_to_key("weights")]
    out_of_fold_errors: Annotated[SavedArray, map_to_key("errors")]
    inner_fold_indices: Annotated[SavedArray, map_to_key("parts")]
    out_of_fold_predictions: Annotated[SavedArray, map_to_key("answers")]
    #: Format 2 lacks this key. Its retained rows are the first training rows.
    retained_row_indices: Annotated[SavedArray | None, map_to_key("answer_rows")] = None


@dataclass(eq=False)
class StackingModel(Model):
    """The members, and their mixing weights at each step."""

    record_class = StackingRecord
    member_noun = "Member"

    epochs: Array
    members: _Members = ()
    #: Both have shape (step, member).
    mixing_weights: Array = field(default_factory=lambda: np.empty((0, 0)))
    out_of_fold_errors: Array = field(default_factory=lambda: np.empty((0, 0)))
    #: For the rows at `out_of_fold_row_indices`: each row's inner fold, and the last step's
    #: out-of-fold predictions (member, row). For classes, those are true-class probabilities.
    inner_fold_indices: Array = field(default_factory=lambda: np.empty(0, int))
    out_of_fold_predictions: Array = field(default_factory=lambda: np.empty((0, 0)))
    #: Indices of the first training rows that an inner fold holds out. In time order, the earliest
    #: rows only ever train.
    out_of_fold_row_indices: Array = field(default_factory=lambda: np.empty(0, int))
    #: The snapshots of all networks, including the inner folds', until training ends.
    training_snapshots: list[WeightSnapshots] = field(default_factory=list)

    @property
    def step_numbers(self) -> Array:
        return self.epochs

    @property
    def step_count(self) -> int:
        snapshot_counts = [
            member.snapshots.filled_count
            for member in self.members
            if isinstance(member, TrainedNetwork)
        ]
        return min([len(self.mixing_weights), *snapshot_counts])

    @property
    def progress(self) -> float:
        snapshot_counts = [snapshots.filled_count for snapshots in self.training_snapshots]
        return float(np.mean(snapshot_counts or self.step_count)) / len(self.epochs)

    @property
    def parameter_count(self) -> int:
        return sum(member.parameter_count + 1 for member in self.members)

    def get_member_name(self, member_index: int) -> str:
        return MEMBER_NAMES[member_index]

    def build_committee(self, step: int) -> Committee:
        members: list[Member] = [
            member if isinstance(member, DecisionTree) else member.get_snapshot(step)
            for member in self.members
        ]
        return Committee(members, WeightedSum(self.mixing_weights[step]))

    def compute_trace(self, steps: slice, rows: PreparedRows) -> MetricTrace:
        errors = []
        member_errors = []
        for block, outputs in _iter_member_outputs(self.members, steps, rows.x):
            combined_outputs = (self.mixing_weights[block][:, :, None, None] * outputs).sum(axis=1)
            errors.append(rows.compute_error(combined_outputs))
            member_errors.append(rows.compute_error(outputs))
        return MetricTrace(np.concatenate(errors), np.concatenate(member_errors))

    def get_trace_batch_size(self, row_count: int) -> int:
        return max(TRACE_BATCH_STEPS, _get_block_size(row_count))

    def compute_diagnostics(self, step: int, rows: PreparedRows) -> StackingDiagnostics:
        uniform_combiner = WeightedSum.create_uniform(len(self.members))
        committee = replace(self.build_committee(step), combiner=uniform_combiner)
        return StackingDiagnostics(float(rows.compute_error(committee(rows.x))))

    def summarise_fold(
        self, train_trace: MetricTrace, row_count: int, preprocessor: Preprocessor
    ) -> dict[str, Any]:
        weights = self.mixing_weights[-1].tolist()
        errors = self.out_of_fold_errors[-1].tolist()
        members = [
            {"member": name.lower(), "weight": weight, "out_of_fold_error": error}
            for name, weight, error in zip(MEMBER_NAMES, weights, errors, strict=True)
        ]
        return {"members": members}

    def to_record(self) -> StackingRecord:
        networks = [member for member in self.members if isinstance(member, TrainedNetwork)]
        trees = [member for member in self.members if isinstance(member, DecisionTree)]
        return StackingRecord(
            epochs=self.epochs,
            networks=tuple(network.to_record() for network in networks),
            trees=TreesRecord.from_trees(trees),
            mixing_weights=self.mixing_weights,
            out_of_fold_errors=self.out_of_fold_errors,
            inner_fold_indices=self.inner_fold_indices,
            out_of_fold_predictions=self.out_of_fold_predictions,
            retained_row_indices=self.out_of_fold_row_indices,
        )

    @classmethod
    def from_record(cls, record: StackingRecord) -> Self:
        linear, mlp, rbf = map(TrainedNetwork.from_record, record.networks)
        row_indices = record.retained_row_indices
        if row_indices is None:
            row_indices = np.arange(len(record.inner_fold_indices))
        return cls(
            epochs=record.epochs,
            members=(linear, record.trees.to_trees()[0], mlp, rbf),
            mixing_weights=record.mixing_weights,
            out_of_fold_errors=record.out_of_fold_errors,
            inner_fold_indices=record.inner_fold_indices,
            out_of_fold_predictions=record.out_of_fold_predictions,
            out_of_fold_row_indices=row_indices,
        )


def _get_block_size(row_count: int) -> int:
    """Return the number of steps whose predictions for `row_count` rows fit the cache."""
    return max(1, PREDICTIONS_PER_BLOCK // (row_count * len(MEMBER_NAMES)))


def _bind_inputs(member: TrainedNetwork | DecisionTree, x: Array) -> Callable[[slice], Array]:
    """Return a function from steps to `member`'s outputs on `x`.

    A tree's outputs and a network's transformed inputs are the same at every step, so they are
    computed only once.
    """
    if isinstance(member, DecisionTree):
        outputs = member(x)
        return lambda _: outputs
    inputs = x if member.input_transform is None else member.input_transform(x)
    network = replace(member, input_transform=None)
    return lambda steps: network.get_snapshot(steps)(inputs)


def _iter_member_outputs(
    members: _Members, steps: slice, x: Array
) -> Iterator[tuple[slice, Array]]:
    """Yield consecutive blocks of `steps`, each with its outputs (step, member, output, row)."""
    predictors = [_bind_inputs(member, x) for member in members]
    block_size = _get_block_size(x.shape[1])
    for start in range(steps.start, steps.stop, block_size):
        block = slice(start, min(start + block_size, steps.stop))
        outputs = [predict(block) for predict in predictors]
        yield block, np.stack(np.broadcast_arrays(*outputs), axis=1)


@settings
class Stacking(Machine):
    """The settings of stacking."""

    kind = "stacking"
    model_class = StackingModel
    title = "Stacking"
    summary = (
        "A linear model, a tree, an MLP and an RBF network. Their weights are learnt from their "
        "out-of-fold predictions."
    )

    hidden: Annotated[
        int,
        SettingMetadata(
            "Hidden units",
            "The hidden units of the MLP, and of the RBF network.",
            1,
            MAX_HIDDEN_UNITS,
        ),
    ] = 16
    tree_depth: Annotated[
        int,
        SettingMetadata(
            "Tree depth", "The maximum number of splits from the root to a leaf.", 1, MAX_TREE_DEPTH
        ),
    ] = 6
    inner_folds: Annotated[
        int,
        SettingMetadata(
            "Inner folds",
            "The training rows are split into this many folds. Each is predicted by members "
            "trained on the others, and the weights are fitted to those predictions.",
            2,
            20,
        ),
    ] = 5

    def fit(self, context: FitContext) -> FitTask:
        rows = context.rows
        epochs = select_spaced_indices(context.training.epochs + 1, context.snapshot_count)
        model = StackingModel(epochs)
        yield model
        yield from import_in_thread("sklearn.tree")
        inner_folds = []
        inner_jobs = []
        fold_indices = np.full(len(rows), -1)
        units = context.sampling_units
        splits = units.make_folds(rows.y, rows.class_count, self.inner_folds, context.make_rng(0))
        for fold_index, (train_indices, holdout_indices) in enumerate(splits):
            members, jobs = yield from self._init_members(
                context, rows.select_rows(train_indices), seed_key=fold_index + 1
            )
            inner_folds.append((members, rows.select_rows(holdout_indices)))
            fold_indices[holdout_indices] = fold_index
            inner_jobs += jobs
        model.members, final_jobs = yield from self._init_members(context, rows, seed_key=0)
        model.training_snapshots = [job.snapshots for job in (*inner_jobs, *final_jobs)]
        yield inner_jobs
        yield from import_in_thread("scipy.optimize")
        yield from _fit_mixing_weights(model, inner_folds, fold_indices, rows)
        yield final_jobs
        model.training_snapshots = []

    def _init_members(
        self, context: FitContext, rows: PreparedRows, seed_key: int
    ) -> Generator[Sequence[DeferredCall[Any]], None, tuple[_Members, list[TrainingJob]]]:
        """Fit the tree to `rows`, and return the members with the three networks' training jobs."""
        linear_rng, mlp_rng, rbf_rng = (context.make_rng(1, seed_key, index) for index in range(3))
        tree_seed = context.derive_tree_seed(2, seed_key)
        tree_call = DeferredCall(
            partial(DecisionTree.fit, rows, np.ones(len(rows)), self.tree_depth, tree_seed),
            estimate_tree_seconds(len(rows), rows.input_count, self.tree_depth),
        )
        yield [tree_call]
        basis = RadialBasis.fit(rows.x, self.hidden, rbf_rng)
        linear, linear_job = TrainedNetwork.create_with_job(
            context, rows, hidden_count=0, rng=linear_rng
        )
        mlp, mlp_job = TrainedNetwork.create_with_job(
            context, rows, self.hidden, mlp_rng, uses_relu=rows.class_count > 0
        )
        rbf, rbf_job = TrainedNetwork.create_with_job(
            context, rows, hidden_count=0, rng=rbf_rng, input_transform=basis
        )
        return (linear, tree_call.result, mlp, rbf), [linear_job, mlp_job, rbf_job]

    def list_architectures(
        self, input_count: int, output_count: int
    ) -> list[tuple[Architecture, float]]:
        linear = Architecture(input_count, 0, output_count)
        mlp = Architecture(input_count, self.hidden, output_count)
        rbf = Architecture(self.hidden, 0, output_count)
        row_fractions = [1.0] + [1 - 1 / self.inner_folds] * self.inner_folds
        return [
            (architecture, row_fraction)
            for architecture in (linear, mlp, rbf)
            for row_fraction in row_fractions
        ]

    def estimate_tree_bytes(self, row_count: int, output_count: int) -> float:
        return (self.inner_folds + 1) * estimate_tree_bytes(
            row_count, self.tree_depth, output_count
        )

    def estimate_seconds(
        self, row_count: int, input_count: int, output_count: int, training: TrainingSettings
    ) -> float:
        tree_seconds = estimate_tree_seconds(row_count, input_count, self.tree_depth)
        network_seconds = Machine.estimate_seconds(
            self, row_count, input_count, output_count, training
        )
        return self.inner_folds * tree_seconds + network_seconds


def _fit_mixing_weights(
    model: StackingModel,
    inner_folds: list[tuple[_Members, PreparedRows]],
    fold_indices: Array,
    rows: PreparedRows,
) -> Task[None]:
    """Fit the mixing weights of every step of `model` to that step's out-of-fold predictions.

    `inner_folds` has each inner fold's members and holdout rows. `fold_indices` has the inner fold
    that holds out each of `rows`, or −1 if none does.
    """
    step_count = len(model.epochs)
    member_count = len(MEMBER_NAMES)
    residual_products = np.zeros((step_count, member_count, member_count))
    loss_sums = np.zeros((step_count, member_count))
    predictions = np.zeros((member_count, len(rows)), np.float32)
    # Error rates are pooled directly, and RMSEs through their squares.
    error_exponent = 1 if rows.class_count else 2
    for fold_index, (members, holdout_rows) in enumerate(inner_folds):
        for steps, outputs in _iter_member_outputs(members, slice(0, step_count), holdout_rows.x):
            residuals = outputs - holdout_rows.targets
            residuals = residuals.reshape(*outputs.shape[:2], -1).astype(float)
            residual_products[steps] += residuals @ residuals.mT
            errors = holdout_rows.compute_error(outputs)
            loss_sums[steps] += len(holdout_rows) * errors**error_exponent
            yield
        final_outputs = outputs[-1] * holdout_rows.targets if rows.class_count else outputs[-1]
        predictions[:, fold_indices == fold_index] = final_outputs.sum(axis=1)
    if not inner_folds:
        model.notes.append(
            Note(
                "The training rows could not be split into folds, so the members have equal "
                "weights."
            )
        )
    predicted_indices = np.flatnonzero(fold_indices >= 0)
    mean_losses = loss_sums / max(1, len(predicted_indices))
    model.out_of_fold_errors = mean_losses if rows.class_count else mean_losses**0.5
    model.out_of_fold_row_indices = predicted_indices[:MAX_RETAINED_ROWS]
    model.inner_fold_indices = fold_indices[model.out_of_fold_row_indices]
    model.out_of_fold_predictions = predictions.take(model.out_of_fold_row_indices, axis=1)
    # This comes last, because it makes the steps visible to other threads.
    model.mixing_weights = np.array(
        [solve_stacking_weights(step_products) for step_products in residual_products]
    )
