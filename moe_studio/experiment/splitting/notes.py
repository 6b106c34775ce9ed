"""Notes on how a protocol treats duplicate rows and time order."""

import numpy as np

from moe_studio.common.notes import Note
from moe_studio.data.dataset import Dataset
from moe_studio.experiment.splitting.protocols import (
    DUPLICATE_NOTE_THRESHOLD,
    EvaluationSettings,
    should_group_duplicates,
)
from moe_studio.experiment.splitting.splits import Split


def build_time_order_notes(dataset: Dataset, evaluation: EvaluationSettings) -> list[Note]:
    """Return a warning if `evaluation` ignores the time order, or notes if it is temporal."""
    if dataset.time_ranks is not None and evaluation.is_random_on(dataset):
        text = (
            "The rows have a time order, but this protocol splits them at random. The error may be "
            "far lower than that on later rows, which the temporal protocol measures."
        )
        return [Note(text, "warning")]
    if evaluation.resolve_for_dataset(dataset).protocol != "temporal":
        return []
    notes = []
    if dataset.time_ranks is None:
        notes.append(Note("There is no Time column, so the order of the rows is the time order."))
    if dataset.groups is not None:
        text = (
            "A group with rows in both a fold's training period and its holdout period is used in "
            "only one of them, so the error is that on new groups at later times."
        )
        notes.append(Note(text))
    return notes


def build_duplicate_notes(
    dataset: Dataset, evaluation: EvaluationSettings, split: Split
) -> list[Note]:
    """Return a note if many duplicates are grouped, or a warning if many leak across `split`."""
    if not len(split.holdout_indices):
        return []
    duplicates = dataset.duplicates
    if dataset.holdout_mask is None and should_group_duplicates(dataset, evaluation):
        if duplicates.duplicate_count < DUPLICATE_NOTE_THRESHOLD * len(dataset.y):
            return []
        text = (
            f"{duplicates.duplicate_count:,} rows repeat the inputs of others, and stay on their "
            "side of a split."
        )
        return [Note(text)]
    if not duplicates.duplicate_count or duplicates.is_explained_by_chance:
        return []
    first_indices = duplicates.first_indices
    leaked_mask = np.isin(first_indices[split.holdout_indices], first_indices[split.train_indices])
    leaked_fraction = leaked_mask.mean()
    if leaked_fraction < DUPLICATE_NOTE_THRESHOLD:
        return []
    advice = (
        "turn on Group duplicates" if dataset.holdout_mask is None else "take them out of one side"
    )
    text = (
        f"{leaked_fraction:.0%} of the holdout rows have the inputs of a training row. If they are "
        f"records entered twice, the error is too low: {advice}."
    )
    return [Note(text, "warning")]
