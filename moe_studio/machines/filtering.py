"""Boosting by filtering: three members, each trained on rows that the previous ones select."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any, Self

import numpy as np

from moe_studio.common.arrays import Array, compute_argmax
from moe_studio.common.notes import Note
from moe_studio.common.records import Items, SavedArray, map_to_key
from moe_studio.common.threads import DeferredCall
from moe_studio.data.preprocessing import PreparedRows, Preprocessor
from moe_studio.learning.training.job import TrainingJob, TrainingSettings
from moe_studio.learning.tree import DecisionTree
from moe_studio.machines.framework.base import FitContext, FitTask
from moe_studio.machines.framework.boosting import (
    BaseBoosting,
    SequentialModel,
    SequentialRecord,
    WeakLearnerKind,
)
from moe_studio.machines.framework.committee import Committee, WeightedSum, to_vote
from moe_studio.machines.framework.model import MetricTrace
from moe_studio.machines.framework.records import RowsRecord
from moe_studio.machines.framework.trained_network import TrainedNetwork
from moe_studio.settings import SettingMetadata, settings

#: If the first two members agree, they outvote the third. Otherwise the third decides.
VOTE_WEIGHTS = np.array([1, 1, 1.5])
MIN_SUBSET_ROWS = 4
MAX_ATTEMPTS = 12
#: At most this many rows are sampled from a generator per row of the subset.
MAX_DRAWS_PER_ROW = 300
#: At most this many of the rows that a filter discards are retained for display.
MAX_DISCARDED_ROWS = 150
#: The keys are the number of members that could be trained.
_INSUFFICIENT_ROWS_MESSAGES = {
    1: "Filtering starved: member 1 gets too few fresh rows wrong, or too few right, to fill a "
    "second subset, so it predicts alone. Try a weaker member, or more rows.",
    2: "Filtering starved: members 1 and 2 disagree on too few fresh rows to fill a third subset, "
    "so the committee has only those two. Try a weaker member, or more rows.",
}


class FilteringRecord(SequentialRecord):
    """The saved form of a `FilteringModel`."""

    subsets: Annotated[Items[RowsRecord], map_to_key("subsets")]
    consumed_counts: Annotated[Items[int], map_to_key("consumed")]
    discarded_inputs: Annotated[Items[SavedArray], map_to_key("discarded")]


@dataclass(eq=False)
class FilteringModel(SequentialModel):
    """Up to three members, with their training subsets."""

    record_class = FilteringRecord

    #: Each member's training rows, and the number of rows that its filter read.
    subsets: list[PreparedRows] = field(default_factory=list)
    consumed_counts: list[int] = field(default_factory=list)
    #: The inputs of the first `MAX_DISCARDED_ROWS` rows that each member's filter discarded.
    discarded_inputs: list[Array] = field(default_factory=list)

    def build_committee(self, step: int) -> Committee:
        vote_weights = VOTE_WEIGHTS[: step + 1]
        combiner = WeightedSum(vote_weights / vote_weights.sum())
        return Committee(self.members[: step + 1], combiner, to_vote)

    def compute_trace(self, steps: slice, rows: PreparedRows) -> MetricTrace:
        step_indices = range(self.step_count)[steps]
        errors = [rows.compute_error(self.build_committee(step)(rows.x)) for step in step_indices]
        member_errors = [[rows.compute_error(self.members[step](rows.x))] for step in step_indices]
        return MetricTrace(np.array(errors), np.array(member_errors))

    def compute_diagnostics(self, step: int, rows: PreparedRows) -> Array:
        """Return each member's error on the distribution that its filter makes of `rows`.

        The error is NaN if `rows` has no row of a category that the filter requires.
        """
        members = self.members[: step + 1]
        predictions = np.array([compute_argmax(member(rows.x)) for member in members])
        error_masks = predictions != rows.y
        category_masks_by_member = [
            [np.ones(len(rows), bool)],
            [error_masks[0], ~error_masks[0]],
            [predictions[0] != predictions[min(1, step)]],
        ]
        errors = [
            np.mean([error_mask[mask].mean() if mask.any() else np.nan for mask in category_masks])
            for error_mask, category_masks in zip(
                error_masks, category_masks_by_member, strict=False
            )
        ]
        return np.array(errors)

    def summarise_fold(
        self, train_trace: MetricTrace, row_count: int, preprocessor: Preprocessor
    ) -> dict[str, Any]:
        members = [
            {"rows": len(subset), "consumed": consumed_count}
            for subset, consumed_count in zip(self.subsets, self.consumed_counts, strict=True)
        ]
        return {"members": members}

    @property
    def consumed_row_count(self) -> int:
        """The number of rows read. With a generator, it can exceed the training row count."""
        return sum(self.consumed_counts)

    def to_record(self) -> FilteringRecord:
        return FilteringRecord(
            planned_round_count=self.planned_round_count,
            trees=self._to_tree_record(),
            networks=self._to_network_records(),
            subsets=tuple(RowsRecord.from_rows(subset) for subset in self.subsets),
            consumed_counts=tuple(self.consumed_counts),
            discarded_inputs=tuple(self.discarded_inputs),
        )

    @classmethod
    def from_record(cls, record: FilteringRecord) -> Self:
        return cls(
            planned_round_count=record.planned_round_count,
            members=record.to_members(),
            subsets=[subset.to_rows() for subset in record.subsets],
            consumed_counts=list(record.consumed_counts),
            discarded_inputs=list(record.discarded_inputs),
        )


class _RowStream:
    """The training rows in random order, followed by a generator's rows if there is one."""

    def __init__(self, context: FitContext) -> None:
        self._sample_rows = context.sample_rows
        self._rng = context.make_rng(0)
        self._pending_rows = context.rows.select_rows(self._rng.permutation(len(context.rows)))

    def filter_rows(
        self, categorise: Callable[[PreparedRows], Array], quotas: list[int]
    ) -> Generator[None, None, tuple[PreparedRows, int, Array]]:
        """Read rows until `quotas[k]` of each category k are accepted, or the stream is exhausted.

        Return the accepted rows, the number of rows read, and the inputs of the first discarded
        rows. `categorise` returns each row's category.
        """
        accepted_batches = []
        consumed_count = 0
        remaining_quotas = list(quotas)
        discarded_inputs = self._pending_rows.x[:, :0]
        while True:
            batch = self._pending_rows
            categories = categorise(batch)
            indices_by_category = [
                np.flatnonzero(categories == category)[:quota]
                for category, quota in enumerate(remaining_quotas)
            ]
            remaining_quotas = [
                quota - len(indices)
                for quota, indices in zip(remaining_quotas, indices_by_category, strict=True)
            ]
            is_complete = not any(remaining_quotas)
            accepted_indices = np.sort(np.concatenate(indices_by_category))
            accepted_batches.append(batch.select_rows(accepted_indices))
            read_count = int(accepted_indices[-1]) + 1 if is_complete else len(batch)
            leading_indices = np.arange(min(read_count, len(accepted_indices) + MAX_DISCARDED_ROWS))
            discarded_indices = np.setdiff1d(leading_indices, accepted_indices)
            discarded_inputs = np.hstack([discarded_inputs, batch.x[:, discarded_indices]])
            discarded_inputs = discarded_inputs[:, :MAX_DISCARDED_ROWS]
            consumed_count += read_count
            self._pending_rows = batch.select_rows(slice(read_count, None))
            exceeds_limit = consumed_count > MAX_DRAWS_PER_ROW * sum(quotas)
            if is_complete or exceeds_limit or not self._sample_rows:
                x = np.hstack([rows.x for rows in accepted_batches])
                y = np.hstack([rows.y for rows in accepted_batches])
                return PreparedRows(x, y, batch.class_count), consumed_count, discarded_inputs
            self._pending_rows = self._sample_rows(min(100_000, 5 * sum(quotas)), self._rng)
            yield


@dataclass
class _FilteringAttempt:
    members: list[DecisionTree | TrainedNetwork] = field(default_factory=list)
    subsets: list[PreparedRows] = field(default_factory=list)
    consumed_counts: list[int] = field(default_factory=list)
    discarded_inputs: list[Array] = field(default_factory=list)


@settings
class FilterBoosting(BaseBoosting):
    """The settings and the training loop of boosting by filtering."""

    kind = "filtering"
    model_class = FilteringModel
    title = "Boosting by filtering"
    summary = (
        "Member 2 learns rows of which member 1 gets half wrong. Member 3 learns rows on which "
        "those two disagree, and settles their disagreements."
    )

    member: WeakLearnerKind = "mlp"
    subset: Annotated[
        int | None,
        SettingMetadata(
            "Subset rows",
            "The rows that each of the three members learns. A file soon runs out of rows that "
            "pass the filters, and then the subsets shrink to fit; a generator does not.",
            MIN_SUBSET_ROWS,
            1_000_000,
            step=10,
        ),
    ] = None
    fresh_rows: Annotated[
        bool,
        SettingMetadata(
            "Fresh rows",
            "Draw further rows from the generator when the training rows run out. A comparison "
            "switches this off, so that every machine has the same rows.",
            is_advanced=True,
            is_generator_only=True,
        ),
    ] = True

    def fit(self, context: FitContext) -> FitTask:
        model = FilteringModel(planned_round_count=3)
        yield model
        if not self.fresh_rows:
            context = replace(context, sample_rows=None)
        row_count = len(context.rows)
        requested_size = self.subset or max(1, row_count if context.sample_rows else row_count // 3)
        subset_size = requested_size
        if not context.sample_rows:
            subset_size = max(1, min(subset_size, row_count // 3))
        attempts = []
        while True:
            attempt = yield from self._try_subset_size(context, subset_size)
            attempts.append(attempt)
            # If a generator cannot fill a subset, the first members are nearly perfect, and a
            # smaller subset would not help.
            if len(attempt.members) == 3 or context.sample_rows:
                break
            if len(attempts) == MAX_ATTEMPTS or subset_size <= MIN_SUBSET_ROWS:
                break
            subset_size = max(MIN_SUBSET_ROWS, int(0.75 * subset_size))
        if len(attempt.members) < 3:
            attempt = attempts[0]
            model.notes.append(Note(_INSUFFICIENT_ROWS_MESSAGES[len(attempt.members)], "warning"))
        elif self.subset and subset_size < requested_size:
            model.notes.append(
                Note(f"The rows ran out, so the subsets are smaller than {requested_size:,}.")
            )
        model.resolved_settings |= {
            "subset": len(attempt.subsets[0]),
            "tree_depth": self.get_max_depth(context.rows.class_count),
        }
        model.subsets = attempt.subsets
        model.consumed_counts = attempt.consumed_counts
        model.discarded_inputs = attempt.discarded_inputs
        model.planned_round_count = len(attempt.members)
        model.members = attempt.members

    def with_comparison_settings(self) -> Self:
        return replace(self, fresh_rows=False)

    def estimate_seconds(
        self, row_count: int, input_count: int, output_count: int, training: TrainingSettings
    ) -> float:
        return 8 * super().estimate_seconds(
            self.subset or row_count // 3, input_count, output_count, training
        )

    def _try_subset_size(
        self, context: FitContext, subset_size: int
    ) -> Generator[Sequence[TrainingJob | DeferredCall[Any]] | None, None, _FilteringAttempt]:
        """Train members in order, as long as a subset of `subset_size` rows can be filled."""
        stream = _RowStream(context)
        attempt = _FilteringAttempt()
        half_size = subset_size // 2
        quotas_by_member = [subset_size], [subset_size - half_size, half_size], [0, subset_size]
        for member_index, quotas in enumerate(quotas_by_member):
            subset, consumed_count, discarded_inputs = yield from stream.filter_rows(
                partial(_compute_disagreement_mask, attempt.members), quotas
            )
            if len(subset) < subset_size:
                break
            member = yield from self.fit_member(
                context, subset, np.ones(subset_size), context.make_rng(1, member_index)
            )
            attempt.members.append(member)
            attempt.subsets.append(subset)
            attempt.consumed_counts.append(consumed_count)
            attempt.discarded_inputs.append(discarded_inputs)
        return attempt


def _compute_disagreement_mask(
    members: list[DecisionTree | TrainedNetwork], rows: PreparedRows
) -> Array:
    """Return the mask of the `rows` that one member misclassifies, or on which two disagree.

    Without `members`, the mask is all false.
    """
    labelings = [rows.y, *(compute_argmax(member(rows.x)) for member in members)][-2:]
    return np.asarray(labelings[0] != labelings[-1])
