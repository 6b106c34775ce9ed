"""AdaBoost, by re-weighting or by sub-sampling: discrete SAMME, and Real AdaBoost."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

import numpy as np

from moe_studio.common.arrays import Array, compute_argmax
from moe_studio.common.notes import Note
from moe_studio.common.records import Items, NullableFloat, map_to_key
from moe_studio.data.preprocessing import PreparedRows, Preprocessor
from moe_studio.learning.networks.outputs import to_one_hot
from moe_studio.learning.training.job import TrainingSettings
from moe_studio.learning.tree import estimate_tree_bytes
from moe_studio.machines.framework.base import FitContext, FitTask
from moe_studio.machines.framework.boosting import BaseBoosting, SequentialModel, SequentialRecord
from moe_studio.machines.framework.committee import (
    Committee,
    OutputTransform,
    WeightedSum,
    to_half_log_odds,
)
from moe_studio.machines.framework.model import MetricTrace
from moe_studio.settings import SettingMetadata, settings

#: The limit on attempts to train a member that beats chance, if training is randomised.
MAX_MEMBER_ATTEMPTS = 5


class AdaBoostRecord(SequentialRecord):
    """The saved form of an `AdaBoostModel`."""

    is_real: Annotated[bool, map_to_key("real")]
    sample_seeds: Annotated[Items[Items[int]], map_to_key("sample_seeds")]
    weighted_errors: Annotated[Items[NullableFloat], map_to_key("errors")]
    vote_weights: Annotated[Items[NullableFloat], map_to_key("votes")]
    mean_contributions: Annotated[Items[NullableFloat], map_to_key("strengths")]


@dataclass(eq=False)
class AdaBoostModel(SequentialModel):
    """The members trained so far, with their weighted errors and vote weights."""

    record_class = AdaBoostRecord

    is_real: bool = False
    #: Each member's weighted error on the whole training set, and its weight in the sum.
    weighted_errors: list[float] = field(default_factory=list)
    vote_weights: list[float] = field(default_factory=list)
    #: Each member's mean change of a training row's score: its vote weight, or Real's mean |h|.
    mean_contributions: list[float] = field(default_factory=list)
    #: Under sub-sampling, each member's sample seed: the entropy followed by the spawn key.
    sample_seeds: list[list[int]] = field(default_factory=list)

    @property
    def output_transform(self) -> OutputTransform:
        return to_half_log_odds if self.is_real else to_one_hot

    def build_committee(self, step: int) -> Committee:
        vote_weights = np.array(self.vote_weights[: step + 1])
        if not self.is_real:
            vote_weights = vote_weights / vote_weights.sum()
        return Committee(
            members=self.members[: step + 1],
            combiner=WeightedSum(vote_weights),
            output_transform=self.output_transform,
            has_log_odds=self.is_real,
        )

    def iter_staged_scores(self, x: Array, round_count: int) -> Iterator[Array]:
        """Yield the class scores after each round, in one array that is updated in place."""
        return self.iter_cumulative_outputs(
            x, round_count, self.vote_weights, self.output_transform
        )

    def compute_trace(self, steps: slice, rows: PreparedRows) -> MetricTrace:
        errors = [
            rows.compute_error(scores)
            for step, scores in enumerate(self.iter_staged_scores(rows.x, steps.stop))
            if step >= steps.start
        ]
        return MetricTrace(np.array(errors))

    def compute_row_weights(self, step: int, rows: PreparedRows) -> Array:
        """Return the row weights, with mean 1, under which the member of `step` was trained."""
        staged_scores = list(self.iter_staged_scores(rows.x, step))
        scores = staged_scores[-1] if staged_scores else np.zeros(rows.targets.shape)
        return compute_boosting_weights(scores[rows.y, np.arange(len(rows))])

    def compute_sample_counts(self, step: int, rows: PreparedRows) -> Array | None:
        """Return how often each row was sampled for `step`, or `None` under re-weighting."""
        if not self.sample_seeds:
            return None
        entropy, *spawn_key = self.sample_seeds[step]
        rng = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=spawn_key))
        return _sample_row_counts(self.compute_row_weights(step, rows), rng)

    def compute_margins(self, step: int, rows: PreparedRows) -> Array:
        """Return each row's true class score minus its best other score, normalised to [−1, 1]."""
        *_, scores = self.iter_staged_scores(rows.x, step + 1)
        margins = (scores * rows.targets).sum(axis=0)
        margins -= np.where(rows.targets > 0, -np.inf, scores).max(axis=0)
        if self.is_real:
            max_margins = sum(
                2 * np.abs(self.output_transform(member(rows.x))[0])
                for member in self.members[: step + 1]
            )
            return np.asarray(margins / np.maximum(max_margins, 1e-12))
        return np.asarray(margins / sum(self.vote_weights[: step + 1]))

    def summarise_fold(
        self, train_trace: MetricTrace, row_count: int, preprocessor: Preprocessor
    ) -> dict[str, Any]:
        pairs = zip(self.weighted_errors, self.mean_contributions, strict=True)
        return {"members": [{"weighted_error": error, "vote": vote} for error, vote in pairs]}

    def to_record(self) -> AdaBoostRecord:
        return AdaBoostRecord(
            planned_round_count=self.planned_round_count,
            trees=self._to_tree_record(),
            networks=self._to_network_records(),
            is_real=self.is_real,
            sample_seeds=tuple(map(tuple, self.sample_seeds)),
            weighted_errors=tuple(self.weighted_errors),
            vote_weights=tuple(self.vote_weights),
            mean_contributions=tuple(self.mean_contributions),
        )

    @classmethod
    def from_record(cls, record: AdaBoostRecord) -> Self:
        return cls(
            planned_round_count=record.planned_round_count,
            members=record.to_members(),
            is_real=record.is_real,
            sample_seeds=list(map(list, record.sample_seeds)),
            weighted_errors=list(record.weighted_errors),
            vote_weights=list(record.vote_weights),
            mean_contributions=list(record.mean_contributions),
        )


def _sample_row_counts(row_weights: Array, rng: np.random.Generator) -> Array:
    return rng.multinomial(len(row_weights), row_weights / row_weights.sum()).astype(float)


def compute_boosting_weights(true_class_scores: Array) -> Array:
    """Return row weights with mean 1. Both rules make them proportional to exp(−score)."""
    weights = np.exp(true_class_scores.min() - true_class_scores)
    return np.asarray(weights / weights.mean())


@settings
class AdaBoost(BaseBoosting):
    """The settings and the training loop of AdaBoost."""

    kind = "adaboost"
    model_class = AdaBoostModel
    title = "Boosting, AdaBoost"
    summary = "Each new member gives more weight to the rows that earlier ones misclassified."

    members: Annotated[
        int,
        SettingMetadata(
            "Rounds", "Each round adds one member.", 1, 5000, step=10, is_listed_first=True
        ),
    ] = 50
    boost: Annotated[
        Literal["reweight", "resample"],
        SettingMetadata(
            "Boost by",
            "Train each member on weighted rows, or on a sample drawn with those weights.",
            choice_labels=("Re-weighting", "Sub-sampling"),
        ),
    ] = "reweight"
    rule: Annotated[
        Literal["discrete", "real"],
        SettingMetadata(
            "Rule",
            "Discrete (SAMME) gives each member one weighted vote. Real, for two classes, uses "
            "each member's class probabilities.",
            choice_labels=("Discrete", "Real"),
        ),
    ] = "discrete"

    def fit(self, context: FitContext) -> FitTask:
        rows = context.rows
        model = AdaBoostModel(self.members, is_real=self.rule == "real" and rows.class_count == 2)
        if self.rule == "real" and not model.is_real:
            model.notes.append(_DISCRETE_FALLBACK_NOTE)
        model.resolved_settings["tree_depth"] = self.get_max_depth(rows.class_count)
        yield model
        class_count = max(2, int(rows.class_mask.sum()))
        true_class_scores = np.zeros(len(rows))
        max_attempts = 1 if self.uses_trees and self.boost == "reweight" else MAX_MEMBER_ATTEMPTS
        for round_index in range(self.members):
            row_weights = compute_boosting_weights(true_class_scores)
            for attempt_index in range(max_attempts):
                rng = context.make_rng(round_index, attempt_index)
                training_weights = row_weights
                if self.boost == "resample":
                    training_weights = _sample_row_counts(row_weights, rng)
                member = yield from self.fit_member(context, rows, training_weights, rng)
                outputs = member(rows.x)
                is_misclassified = compute_argmax(outputs) != rows.y
                error = float(row_weights[is_misclassified].sum() / len(rows))
                beats_chance = error < 1 - 1 / class_count - 1e-9
                if beats_chance:
                    break
            if not beats_chance:
                if round_index > 0:
                    model.notes.append(_CHANCE_LEVEL_NOTE)
                    break
                model.notes.append(_FIRST_MEMBER_CHANCE_WARNING)
            elif attempt_index > 0 and _RETRIED_MEMBER_NOTE not in model.notes:
                model.notes.append(_RETRIED_MEMBER_NOTE)
            is_perfect = not is_misclassified.any()
            if is_perfect:
                model.notes.append(_PERFECT_MEMBER_NOTE)

            if model.is_real or not beats_chance:
                vote_weight = 1.0
            elif is_perfect:
                # The weight would be infinite. Half a misclassified row makes it finite, and
                # adding the previous weights still lets this member decide every prediction.
                vote_weight = _compute_samme_weight(0.5 / (len(rows) + 1), class_count)
                vote_weight += sum(model.vote_weights)
            else:
                vote_weight = _compute_samme_weight(error, class_count)
            member_scores = model.output_transform(outputs)
            true_class_scores += (
                np.float64(vote_weight) * member_scores[rows.y, np.arange(len(rows))]
            )

            if self.boost == "resample":
                model.sample_seeds.append(context.get_seed_components(round_index, attempt_index))
            model.weighted_errors.append(error)
            model.vote_weights.append(vote_weight)
            if model.is_real:
                model.mean_contributions.append(float(np.abs(member_scores[0]).mean()))
            else:
                model.mean_contributions.append(vote_weight if beats_chance else 0.0)
            # This comes last, because it makes the step visible to other threads.
            model.members.append(member)
            if is_perfect or not beats_chance:
                break
        model.planned_round_count = model.step_count

    def estimate_tree_bytes(self, row_count: int, output_count: int) -> float:
        if not self.uses_trees:
            return 0.0
        max_depth = self.get_max_depth(output_count)
        return self.members * estimate_tree_bytes(row_count, max_depth, 2 * output_count)

    def estimate_seconds(
        self, row_count: int, input_count: int, output_count: int, training: TrainingSettings
    ) -> float:
        round_seconds = super().estimate_seconds(row_count, input_count, output_count, training)
        return self.members * round_seconds


def _compute_samme_weight(error: float, class_count: int) -> float:
    return float(np.log((1 - error) / max(error, 1e-300)) + np.log(class_count - 1))


_PERFECT_MEMBER_NOTE = Note(
    "A member classified every training row correctly, so boosting ended there, with a finite vote."
)
_RETRIED_MEMBER_NOTE = Note("A member that was no better than chance was drawn again.")
_CHANCE_LEVEL_NOTE = Note("Boosting ended early: the next member was no better than chance.")
_DISCRETE_FALLBACK_NOTE = Note("Real AdaBoost is for two classes, so the discrete rule was used.")
_FIRST_MEMBER_CHANCE_WARNING = Note(
    "The first member is no better than chance, so there is nothing to boost, and it predicts "
    "alone. Try a stronger member.",
    "warning",
)
