"""Stratified splits of the random protocols."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moe_studio.common.errors import InputError
from moe_studio.experiment.splitting.protocols import EvaluationSettings
from moe_studio.experiment.splitting.splits import iter_splits
from tests.helpers import make_dataset

class_size_lists = st.lists(st.integers(1, 40), min_size=2, max_size=6).filter(
    lambda sizes: sum(sizes) >= 8
)


def make_splits(class_sizes, **settings):
    """Return labels with `class_sizes` rows in each class, and their splits."""
    y = np.repeat(np.arange(len(class_sizes)), class_sizes)
    dataset = make_dataset(y[:, None], y)
    return y, list(iter_splits(dataset, np.arange(len(y)), EvaluationSettings(**settings)))


@given(class_size_lists, st.integers(2, 8), st.integers(0, 99))
def test_k_fold_holds_out_every_row_once_and_is_stratified(class_sizes, fold_count, seed):
    y, splits = make_splits(class_sizes, protocol="kfold", folds=fold_count, seed=seed)
    assert sorted(np.concatenate([split.holdout_indices for split in splits])) == list(
        range(len(y))
    )
    for split in splits:
        assert sorted([*split.train_indices, *split.holdout_indices]) == list(range(len(y)))
        holdout_counts = np.bincount(y[split.holdout_indices], minlength=len(class_sizes))
        assert (np.abs(holdout_counts - np.array(class_sizes) / fold_count) < 1).all()


@given(class_size_lists, st.floats(0.1, 0.7))
def test_holdout_split_has_requested_fraction_and_is_stratified(class_sizes, fraction):
    y, (split,) = make_splits(class_sizes, protocol="holdout", holdout=fraction)
    assert abs(len(split.holdout_indices) - fraction * len(y)) <= 0.5
    holdout_counts = np.bincount(y[split.holdout_indices], minlength=len(class_sizes))
    assert (
        np.abs(holdout_counts - np.array(class_sizes) * len(split.holdout_indices) / len(y)) < 1
    ).all()


def test_halves_are_swapped_and_repeats_differ():
    _, (first_split, second_split, third_split, _) = make_splits([20, 20], repeats=2)
    assert first_split.train_indices.tolist() == second_split.holdout_indices.tolist()
    assert first_split.train_indices.tolist() != third_split.train_indices.tolist()


def test_more_folds_than_rows_are_rejected():
    with pytest.raises(InputError, match="Too few rows"):
        iter_splits(
            make_dataset(np.eye(4), [0, 1, 0, 1]),
            np.arange(4),
            EvaluationSettings(protocol="kfold"),
        )
