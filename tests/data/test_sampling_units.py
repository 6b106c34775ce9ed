"""No split or resample divides a unit or reverses time."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import TimeSeriesSplit

from moe_studio.data.sampling.duplicates import find_duplicates
from moe_studio.data.sampling.units import SamplingUnits

SEEDS = st.integers(0, 9999)


def make_splits(units, rng, fold_count=4):
    y = rng.integers(2, size=units.row_count)
    holdout = units.hold_out(y, 2, 0.3, rng)
    return [*units.make_folds(y, 2, fold_count, rng), *([holdout] if holdout else [])]


@given(SEEDS, st.integers(5, 40), st.sampled_from([None, 6, 50]))
def test_splits_keep_units_whole_and_times_in_order(seed, unit_count, time_count):
    rng = np.random.default_rng(seed)
    labels = rng.integers(unit_count, size=120)
    times = time_count and rng.integers(time_count, size=120)
    row_splits = make_splits(SamplingUnits(labels, times), rng)
    assert len(row_splits) == 5
    for train_rows, holdout_rows in row_splits:
        assert not set(labels[train_rows]) & set(labels[holdout_rows])
        if time_count:
            assert times[train_rows].max() < times[holdout_rows].min()
        else:
            assert len(train_rows) + len(holdout_rows) == 120


@given(SEEDS, st.integers(2, 9), st.integers(10, 80))
def test_temporal_folds_equal_time_series_split(seed, fold_count, row_count):
    rng = np.random.default_rng(seed)
    times = rng.permutation(row_count)
    units = SamplingUnits(np.arange(row_count), times)
    actual = units.make_folds(np.zeros(row_count), 0, fold_count, rng)
    for fold, expected in zip(actual, TimeSeriesSplit(fold_count).split(times), strict=True):
        assert [sorted(times[rows]) for rows in fold] == [rows.tolist() for rows in expected]


@pytest.mark.parametrize("times", [None, np.arange(8)])
def test_single_unit_cannot_be_split(times):
    assert make_splits(SamplingUnits(np.zeros(8, int), times), np.random.default_rng(0)) == []


@given(SEEDS)
def test_bootstrap_draws_rows_units_or_time_blocks(seed):
    def draw_counts(units):
        return units.draw_bootstrap(np.random.default_rng(seed))

    expected = np.bincount(np.random.default_rng(seed).integers(10, size=10), minlength=10)
    rows = np.arange(50)
    assert draw_counts(SamplingUnits.from_row_count(10)).tolist() == expected.tolist()
    assert draw_counts(SamplingUnits(rows % 10)).tolist() == expected[rows % 10].tolist()
    assert draw_counts(SamplingUnits(rows, rows)).tolist() == expected[rows // 5].tolist()
    panel = SamplingUnits(rows % 10, rows // 10)
    assert draw_counts(panel).tolist() == expected[rows % 10].tolist()


@given(SEEDS, st.integers(2, 99))
def test_subsample_takes_whole_units_or_latest_rows(seed, row_count):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(100) // 5
    y = labels % 2
    selected_rows = SamplingUnits(labels).subsample(y, 2, row_count, rng)
    assert len(selected_rows) == row_count
    assert abs(2 * y[selected_rows].sum() - row_count) <= 1
    assert (np.bincount(labels[selected_rows]) % 5 > 0).sum() <= 2
    times = rng.permutation(100)
    latest_rows = SamplingUnits(np.arange(100), times).subsample(y, 2, row_count, rng)
    assert sorted(times[latest_rows]) == list(range(100 - row_count, 100))


@pytest.mark.parametrize("correlation", [0, 0.3, 1])
def test_effective_size_matches_design_effect(correlation):
    rng = np.random.default_rng(0)
    labels = np.arange(40_000) // 10
    unit_losses, row_losses = rng.random((2, 40_000)) < 0.5
    losses = np.where(rng.random(40_000) < correlation**0.5, unit_losses[labels], row_losses)
    expected = 40_000 / (1 + 9 * correlation)
    assert SamplingUnits(labels).compute_effective_size(losses) == pytest.approx(expected, rel=0.08)


def test_effective_size_without_errors_is_unit_count():
    assert SamplingUnits(np.arange(60) // 5).compute_effective_size(np.zeros(60)) == 12


@pytest.mark.parametrize("seed", range(5))
def test_chance_duplicates_are_assessed_per_class(seed):
    rng = np.random.default_rng(seed)
    y = np.repeat([0, 1], 300)
    x = rng.integers(4, size=(600, 5)).astype(float)
    assert find_duplicates(x, y).is_explained_by_chance
    x[360:] = x[rng.integers(300, 360, size=240)]
    assert not find_duplicates(x, y).is_explained_by_chance


def test_duplicates_from_class_correlated_inputs_are_explained_by_chance():
    y = np.repeat([0, 1], 300)
    x = np.random.default_rng(0).integers(2, size=(600, 8)) + 2.0 * y[:, None]
    assert not find_duplicates(x).is_explained_by_chance
    assert find_duplicates(x, y).is_explained_by_chance


def test_few_rows_copied_many_times_are_not_explained_by_chance():
    x = np.random.default_rng(0).standard_normal((210, 2))
    rows = np.concatenate([np.arange(200), np.repeat(np.arange(200, 210), 20)])
    assert not find_duplicates(x[rows], rows >= 200).is_explained_by_chance
