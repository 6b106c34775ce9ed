"""Gradient boosting (Friedman, 2001): each tree is fitted to the current sum's residuals."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Self

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.records import SavedArray, map_to_key
from moe_studio.common.tasks import import_in_thread
from moe_studio.common.threads import MAX_INLINE_SECONDS, DeferredCall
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.learning.histogram_tree import (
    MIN_LEAF_ROWS,
    HistogramTreeGrower,
    estimate_histogram_tree_seconds,
)
from moe_studio.learning.networks.network import Architecture
from moe_studio.learning.networks.outputs import OUTPUT_LAYERS, OutputName
from moe_studio.learning.training.job import TrainingSettings
from moe_studio.learning.tree import DecisionTree, estimate_tree_bytes, estimate_tree_seconds
from moe_studio.machines.framework.base import FitContext, FitTask, Machine
from moe_studio.machines.framework.boosting import SequentialModel, SequentialRecord
from moe_studio.machines.framework.committee import Committee, WeightedSum
from moe_studio.machines.framework.model import COMMITTEE_INDEX, MetricTrace
from moe_studio.settings import SettingMetadata, settings

#: With over two classes, most have almost no curvature in a leaf. Damping limits their steps.
MULTICLASS_DAMPING = 0.1
#: From this many training rows on, trees split binned inputs. Below it, they try every threshold.
MIN_HISTOGRAM_ROWS = 2500
#: The maximum number of levels that the row count adds to the automatic tree depth.
MAX_ROW_COUNT_LEVELS = 3
MAX_GRADIENT_TREE_DEPTH = 16


def compute_residuals(scores: Array, rows: PreparedRows) -> Array:
    """Return targets minus predictions, with shape (output, row). Classes use probabilities."""
    predictions = OUTPUT_LAYERS["softmax"].activate(scores.copy()) if rows.class_count else scores
    return np.asarray(rows.targets - predictions)


def get_damping(class_count: int) -> float:
    """Return the constant that is added to a leaf's curvature in the Newton step."""
    return MULTICLASS_DAMPING if class_count > 2 else 1e-12


def _compute_leaf_values(residuals: Array, leaf_indices: Array, leaf_count: int) -> Array:
    """Return each leaf's mean residual, or one Newton step of its logits, as (output, leaf)."""

    def sum_by_leaf(values: Array) -> Array:
        return np.array(
            [np.bincount(leaf_indices, output_values, leaf_count) for output_values in values]
        )

    output_count = len(residuals)
    if output_count == 1:
        row_counts = np.bincount(leaf_indices, minlength=leaf_count)
        return np.asarray(sum_by_leaf(residuals) / row_counts.clip(1), np.float32)
    residuals = _drop_redundant_residuals(residuals)
    magnitudes = np.abs(residuals)
    curvatures = sum_by_leaf(magnitudes * (1 - magnitudes))
    newton_steps = sum_by_leaf(residuals) / (curvatures + get_damping(output_count))
    if output_count == 2:
        return np.vstack([np.zeros(leaf_count), newton_steps], dtype=np.float32)
    return np.asarray(newton_steps * ((output_count - 1) / output_count), np.float32)


def _drop_redundant_residuals(residuals: Array) -> Array:
    """Return `residuals` without the first of two classes, which differ only in sign."""
    return residuals[1:] if len(residuals) == 2 else residuals


def _project_residuals(residuals: Array, rows: PreparedRows, seed: int) -> Array:
    """Return one target per row, since a histogram tree is grown for a single output.

    With over two classes, it is the summed residual of a random half of the classes: a random
    projection, as in SketchBoost (Iosipoi and Vakhrushev, 2022).
    """
    if len(residuals) <= 2:
        return np.asarray(residuals[-1])
    class_indices = np.random.default_rng(seed).permutation(np.flatnonzero(rows.class_mask))
    return np.asarray(residuals[class_indices[::2]].sum(axis=0))


class GradientBoostingRecord(SequentialRecord):
    """The saved form of a `GradientBoostingModel`."""

    initial_prediction: Annotated[SavedArray, map_to_key("start")]
    shrinkage: Annotated[float, map_to_key("shrinkage")]


@dataclass(eq=False)
class GradientBoostingModel(SequentialModel):
    """An initial prediction, and trees that correct it. For classification, their sum is logits.

    With two classes, the first logit is 0, so that the second is the log-odds.
    """

    record_class = GradientBoostingRecord

    initial_prediction: Array = field(default_factory=lambda: np.zeros(1))
    shrinkage: float = 1.0

    def build_committee(self, step: int) -> Committee:
        members = self.members[: step + 1]
        combiner = WeightedSum(np.full(len(members), self.shrinkage), self.initial_prediction)
        return Committee(members, combiner, has_log_odds=len(self.initial_prediction) > 1)

    @property
    def loss_member_indices(self) -> Sequence[int]:
        return [COMMITTEE_INDEX]

    def get_loss_name(self, output_name: OutputName) -> str:
        return OUTPUT_LAYERS["softmax" if len(self.initial_prediction) > 1 else "linear"].loss_name

    def compute_scores_before(self, step: int, x: Array) -> Array:
        """Return the scores (output, row) before the tree of `step` was added."""
        if step == 0:
            return np.repeat(self.initial_prediction[:, None], x.shape[1], axis=1)
        return self.build_committee(step - 1)(x)

    def compute_trace(self, steps: slice, rows: PreparedRows) -> MetricTrace:
        output_layer = OUTPUT_LAYERS["softmax" if rows.class_count else "linear"]
        output_sums = self.iter_cumulative_outputs(
            rows.x, steps.stop, [self.shrinkage] * steps.stop
        )
        errors = []
        losses = []
        for step, output_sum in enumerate(output_sums):
            if step >= steps.start:
                scores = output_sum + self.initial_prediction[:, None]
                errors.append(rows.compute_error(scores))
                losses.append([output_layer.compute_loss(scores, rows.targets).mean()])
        return MetricTrace(
            error=np.array(errors),
            losses=np.array(losses),
            unseen_class_counts=np.zeros((len(losses), 1), int),
            row_losses=self.compute_final_row_losses(steps, rows, scores),
        )

    def to_record(self) -> GradientBoostingRecord:
        return GradientBoostingRecord(
            planned_round_count=self.planned_round_count,
            trees=self._to_tree_record(),
            networks=self._to_network_records(),
            initial_prediction=self.initial_prediction,
            shrinkage=self.shrinkage,
        )

    @classmethod
    def from_record(cls, record: GradientBoostingRecord) -> Self:
        return cls(
            planned_round_count=record.planned_round_count,
            members=record.to_members(),
            initial_prediction=record.initial_prediction,
            shrinkage=record.shrinkage,
        )


@settings
class GradientBoosting(Machine):
    """The settings and the training loop of gradient boosting."""

    kind = "gradient"
    model_class = GradientBoostingModel
    title = "Boosting, gradient"
    summary = (
        "Each new tree learns the residuals: what the sum of the earlier ones still gets wrong."
    )

    members: Annotated[
        int, SettingMetadata("Rounds", "Each round adds one tree.", 1, 5000, step=10)
    ] = 100
    shrinkage: Annotated[
        float,
        SettingMetadata(
            "Shrinkage",
            "The learning rate: the fraction of each tree's correction that is added. A small "
            "one needs more rounds, and over-fits later.",
            0.001,
            1,
            step=0.05,
        ),
    ] = 0.1
    tree_depth: Annotated[
        int | None,
        SettingMetadata(
            "Tree depth",
            "The maximum number of splits from the root to a leaf. Auto is 3, plus one for each "
            "doubling of the classes beyond two, since one tree serves them all, plus one each "
            "at 2,500, 5,000 and 10,000 training rows.",
            1,
            MAX_GRADIENT_TREE_DEPTH,
        ),
    ] = None

    def get_max_depth(self, row_count: int, output_count: int) -> int:
        """Return `tree_depth`, or the automatic depth for `row_count` training rows."""
        class_levels = max(1, (output_count - 1).bit_length())
        row_levels = min((row_count // MIN_HISTOGRAM_ROWS).bit_length(), MAX_ROW_COUNT_LEVELS)
        return self.tree_depth or min(2 + class_levels + row_levels, MAX_GRADIENT_TREE_DEPTH)

    def fit(self, context: FitContext) -> FitTask:
        rows = context.rows
        target_means = rows.targets.mean(axis=1, dtype=float)
        initial_prediction = np.log(target_means.clip(1e-9)) if rows.class_count else target_means
        if rows.class_count == 2:
            initial_prediction -= initial_prediction[0]
        depth = self.get_max_depth(len(rows), rows.output_count)
        model = GradientBoostingModel(
            planned_round_count=self.members,
            initial_prediction=initial_prediction,
            shrinkage=self.shrinkage,
            resolved_settings={"tree_depth": depth},
        )
        yield model
        # On Windows, this import also loads the OpenMP library that LightGBM needs.
        yield from import_in_thread("sklearn.tree")
        grower = None
        if len(rows) >= MIN_HISTOGRAM_ROWS:
            # The call may import LightGBM, so it must not run on the thread that cancels.
            binning = DeferredCall(partial(HistogramTreeGrower, rows.x, depth), MAX_INLINE_SECONDS)
            yield [binning]
            grower = binning.result
        scores = model.compute_scores_before(0, rows.x)
        total_seconds = self.estimate_seconds(
            len(rows), rows.input_count, rows.output_count, context.training
        )
        for round_index in range(self.members):
            seed = context.derive_tree_seed(round_index)
            call = DeferredCall(
                partial(self._fit_round, rows, scores, seed, grower), total_seconds / self.members
            )
            yield [call]
            model.members.append(call.result)

    def _fit_round(
        self, rows: PreparedRows, scores: Array, seed: int, grower: HistogramTreeGrower | None
    ) -> DecisionTree:
        """Return the next tree, and add its shrunk outputs to `scores` in place.

        Without a `grower`, the tree is exact.
        """
        residuals = compute_residuals(scores, rows)
        if grower is None:
            depth = self.get_max_depth(len(rows), rows.output_count)
            targets = _drop_redundant_residuals(residuals)
            tree = DecisionTree.fit_regression(rows.x, targets, None, depth, seed)
        else:
            tree = grower.grow_tree(_project_residuals(residuals, rows, seed))
        leaf_indices = tree.predict_output_indices(rows.x).astype(np.intp)
        leaf_values = _compute_leaf_values(residuals, leaf_indices, tree.outputs.shape[1])
        scores += (np.float64(self.shrinkage) * leaf_values).take(leaf_indices, axis=1)
        return replace(tree, outputs=leaf_values)

    def list_architectures(
        self, input_count: int, output_count: int
    ) -> list[tuple[Architecture, float]]:
        return []

    def estimate_tree_bytes(self, row_count: int, output_count: int) -> float:
        depth = self.get_max_depth(row_count, output_count)
        max_leaf_count = row_count if row_count < MIN_HISTOGRAM_ROWS else row_count / MIN_LEAF_ROWS
        tree_bytes = estimate_tree_bytes(max_leaf_count, depth, output_count)
        return self.members * tree_bytes + 48 * row_count * output_count

    def estimate_seconds(
        self, row_count: int, input_count: int, output_count: int, training: TrainingSettings
    ) -> float:
        depth = self.get_max_depth(row_count, output_count)
        if row_count < MIN_HISTOGRAM_ROWS:
            return self.members * estimate_tree_seconds(row_count, input_count, depth, output_count)
        tree_seconds = estimate_histogram_tree_seconds(row_count, input_count, depth)
        residual_seconds = 2e-8 * row_count * output_count
        return self.members * (tree_seconds + residual_seconds)
