"""Splitting of a data set into training rows and holdout rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from math import ceil

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_count
from moe_studio.common.notes import Note
from moe_studio.data.dataset import Dataset
from moe_studio.data.sampling.units import RowSplit, SamplingUnits
from moe_studio.experiment.splitting.protocols import (
    RANDOM_PROTOCOLS,
    EvaluationSettings,
    build_sampling_units,
)

#: The fraction of the training rows that a sweep holds out to select among its points.
VALIDATION_FRACTION = 0.25


@dataclass(frozen=True, eq=False)
class Split:
    """The indices of one fold's training rows and holdout rows."""

    repeat_index: int
    fold_index: int
    train_indices: Array
    #: Empty if all rows are used for training.
    holdout_indices: Array
    #: See `find_baseline_rows`.
    baseline_rows: Array | None = None

    @property
    def is_random(self) -> bool:
        """Whether the holdout rows were drawn at random from the `baseline_rows`."""
        return self.baseline_rows is not None

    @property
    def evaluation_indices(self) -> Array:
        """The rows whose error is reported: the holdout rows or, without any, the training rows."""
        return self.holdout_indices if len(self.holdout_indices) else self.train_indices


def select_usable_rows(
    dataset: Dataset, evaluation: EvaluationSettings, notes: list[Note]
) -> Array:
    """Return the indices of the rows that a run uses, and append diagnostics to `notes`.

    Raise `InputError` if those rows are insufficient for training.
    """
    row_indices = _select_rows(dataset, evaluation)
    dropped_count = len(dataset.y) - len(row_indices)
    if dropped_count:
        notes.append(Note(f"Left out: {format_count(dropped_count, 'row')} with a missing input."))
    dataset.validate_rows(row_indices)
    class_notes = dataset.build_singleton_class_notes(row_indices)
    notes += [note for note in class_notes if note not in dataset.notes]
    return row_indices


def _select_rows(dataset: Dataset, evaluation: EvaluationSettings) -> Array:
    if evaluation.missing == "drop":
        return np.flatnonzero(~np.isnan(dataset.x).any(axis=1))
    return np.arange(len(dataset.y))


def find_baseline_rows(dataset: Dataset, evaluation: EvaluationSettings) -> Array | None:
    """Return the rows whose majority class is the baseline; `None` for a fold's training rows.

    A random split of balanced classes leaves the class of its holdout rows in the minority of its
    training rows, so that under leave-one-out the training majority would always be wrong.
    """
    return _select_rows(dataset, evaluation) if evaluation.is_random_on(dataset) else None


def iter_splits(
    dataset: Dataset, row_indices: Array, evaluation: EvaluationSettings
) -> Iterator[Split]:
    """Return an iterator over the splits of `row_indices`, repeat by repeat.

    The splits depend only on `dataset` and `evaluation`, so all machines get the same ones.
    """
    return (
        _subsample_training_rows(dataset, split, evaluation)
        for split in _iter_full_splits(dataset, row_indices, evaluation)
    )


def _subsample_training_rows(
    dataset: Dataset, split: Split, evaluation: EvaluationSettings
) -> Split:
    """Return `split` with its training rows reduced to `evaluation.train_rows`, if that is set."""
    requested_count = evaluation.train_rows
    if requested_count is None:
        return split
    train_indices = split.train_indices
    train_count = len(train_indices)
    resolved = evaluation.resolve_for_dataset(dataset)
    if resolved.protocol == "temporal":
        row_count = len(dataset.y)
    else:
        row_count = train_count + len(split.holdout_indices)
    # Folds differ in size. A small fold keeps all its rows if the largest fold would have enough.
    max_train_count = max(train_count + 1, ceil(row_count * resolved.train_fraction))
    if train_count <= requested_count <= max_train_count:
        return split
    if requested_count > train_count:
        raise InputError(
            f"A fold has only {train_count:,} training rows, "
            f"but {requested_count:,} were requested."
        )
    rng = np.random.default_rng([evaluation.seed, split.repeat_index, split.fold_index, 1])
    units = build_sampling_units(dataset, evaluation).take(train_indices)
    selected = units.subsample(dataset.y[train_indices], len(dataset.classes), requested_count, rng)
    return replace(split, train_indices=train_indices[selected])


def _iter_full_splits(
    dataset: Dataset, row_indices: Array, evaluation: EvaluationSettings
) -> Iterator[Split]:
    if dataset.holdout_mask is not None:
        train_indices, holdout_indices = _split_by_holdout_mask(dataset, row_indices)
        return (
            Split(repeat, 0, train_indices, holdout_indices) for repeat in range(evaluation.repeats)
        )
    if evaluation.resolve_for_dataset(dataset).protocol == "all":
        return (
            Split(repeat, 0, row_indices, row_indices[:0]) for repeat in range(evaluation.repeats)
        )
    return _iter_stratified_splits(dataset, row_indices, evaluation)


def _iter_stratified_splits(
    dataset: Dataset, row_indices: Array, evaluation: EvaluationSettings
) -> Iterator[Split]:
    units = build_sampling_units(dataset, evaluation).take(row_indices)
    if evaluation.protocol in RANDOM_PROTOCOLS:
        units = units.without_time_order()
    _validate_fold_count(units, evaluation.folds_per_repeat)
    y = dataset.y[row_indices]
    class_count = len(dataset.classes)
    baseline_rows = find_baseline_rows(dataset, evaluation)

    def iter_repeat_splits(repeat_index: int) -> Iterator[Split]:
        rng = _create_split_rng(evaluation.seed, repeat_index)
        row_splits: Iterator[RowSplit | None]
        if evaluation.protocol == "holdout":
            row_splits = iter([units.hold_out(y, class_count, evaluation.holdout, rng)])
        else:
            row_splits = units.make_folds(y, class_count, evaluation.folds_per_repeat, rng)
        for fold_index in range(evaluation.folds_per_repeat):
            row_split = next(row_splits, None)
            if row_split is None:
                raise InputError(
                    "A temporal fold contains only one group or one set of duplicate rows, which "
                    "cannot be split into training and holdout rows. Use fewer folds, or remove "
                    "the role Group."
                )
            train_positions, holdout_positions = row_split
            yield Split(
                repeat_index=repeat_index,
                fold_index=fold_index,
                train_indices=row_indices[train_positions],
                holdout_indices=row_indices[holdout_positions],
                baseline_rows=baseline_rows,
            )

    return chain.from_iterable(map(iter_repeat_splits, range(evaluation.repeats)))


def _create_split_rng(seed: int, repeat: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(repeat,)))


def _validate_fold_count(units: SamplingUnits, fold_count: int) -> None:
    if units.time_ranks is not None:
        time_count = len(np.unique(units.time_ranks))
        if time_count <= fold_count:
            raise InputError(
                f"Too few distinct times: {fold_count} temporal folds need {fold_count + 1}, and "
                f"the rows have {time_count}. Use fewer folds, or another protocol."
            )
    elif units.unit_count < max(2, fold_count):
        noun = "rows" if units.is_independent else "groups of dependent rows"
        raise InputError(
            f"Too few {noun}: {units.unit_count} cannot be split into {max(2, fold_count)} folds."
        )


def build_validation_split(dataset: Dataset, split: Split, evaluation: EvaluationSettings) -> Split:
    """Return an inner split of the training rows of `split`, whose holdout rows stay unused."""
    seed_rng = np.random.default_rng([evaluation.seed, split.repeat_index, split.fold_index, 2])
    rng = _create_split_rng(int(seed_rng.integers(2**31)), 0)
    row_indices = split.train_indices
    units = build_sampling_units(dataset, evaluation).take(row_indices)
    row_split = units.hold_out(
        dataset.y[row_indices], len(dataset.classes), VALIDATION_FRACTION, rng
    )
    if row_split is None:
        raise InputError(
            "Too few independent rows for validation: a fold's training rows belong to a single "
            "group, set of duplicates or time point."
        )
    train_positions, validation_positions = row_split
    return replace(
        split,
        train_indices=row_indices[train_positions],
        holdout_indices=row_indices[validation_positions],
    )


def _split_by_holdout_mask(dataset: Dataset, row_indices: Array) -> tuple[Array, Array]:
    """Return the training indices and the holdout indices that the holdout column defines."""
    assert dataset.holdout_mask is not None
    holdout_mask = dataset.holdout_mask[row_indices]
    train_indices = row_indices[~holdout_mask]
    holdout_indices = row_indices[holdout_mask]
    if not len(train_indices) or not len(holdout_indices):
        quantifier = "every" if len(holdout_indices) else "no"
        raise InputError(f"The holdout column marks {quantifier} row as held out.")
    groups = dataset.groups
    if groups is not None and np.isin(groups[holdout_indices], groups[train_indices]).any():
        raise InputError(
            "The holdout column puts rows of one group on both sides of the split. Remove the "
            "role Holdout or the role Group."
        )
    return train_indices, holdout_indices
