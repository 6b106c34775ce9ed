"""The temporal protocol, and time order in everything that resamples rows."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.dummy import DummyClassifier
from sklearn.metrics import r2_score
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

import moe_studio
from moe_studio.common.errors import InputError
from moe_studio.data.load import wrap_dataset
from moe_studio.data.sampling.units import SamplingUnits
from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.metrics import pool_predictions
from moe_studio.experiment.paired import compute_paired_difference
from moe_studio.experiment.run import Run
from moe_studio.experiment.splitting.protocols import EvaluationSettings
from moe_studio.experiment.splitting.splits import build_validation_split, iter_splits
from moe_studio.experiment.summary import summarise_run
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.tabs import find_tab, list_available_tabs
from moe_studio.learning.bound import compute_error_interval
from moe_studio.machines import MACHINES
from moe_studio.studies.base import StudyInputs
from moe_studio.studies.comparison import Comparison, ComparisonSettings
from tests.helpers import FAULTS_DIRECTORY, make_dataset, train_experiment


def make_time_series(row_count=60, is_regression=False):
    """Return a random walk whose rows are in reverse time order."""
    walks = np.random.default_rng(0).standard_normal((row_count, 3)).cumsum(axis=0)
    y = walks[:, 2] if is_regression else walks[:, 2] > np.median(walks[:, 2])
    return replace(
        make_dataset(walks[:, :2], y, is_regression), time_ranks=np.arange(row_count)[::-1]
    )


def list_splits(dataset, **settings):
    evaluation = EvaluationSettings(protocol="temporal", **settings)
    return list(iter_splits(dataset, np.arange(len(dataset.y)), evaluation))


def test_default_protocol_follows_time_column():
    dataset = make_time_series()
    assert Experiment.create_default(dataset).evaluation.protocol == "temporal"
    assert (
        Experiment.create_default(replace(dataset, time_ranks=None)).evaluation.protocol == "swap"
    )


@pytest.mark.parametrize("protocol", ["swap", "holdout", "kfold", "temporal", "all"])
def test_random_protocol_is_honoured_with_warning(protocol):
    dataset = make_time_series()
    run = train_experiment(dataset, machine="single", epochs=2, protocol=protocol)
    is_random = protocol not in ("temporal", "all")
    assert any("splits them at random" in note.text for note in run.notes) == is_random
    if is_random:
        unordered_run = train_experiment(
            replace(dataset, time_ranks=None), **run.experiment.to_settings()
        )
        assert (
            run.folds[0].split.train_indices.tolist()
            == unordered_run.folds[0].split.train_indices.tolist()
        )


def test_file_order_is_time_order_without_time_column():
    dataset = replace(make_time_series(), time_ranks=None)
    run = train_experiment(dataset, machine="single", epochs=2, protocol="temporal", repeats=2)
    expected = [holdout.tolist() for _, holdout in TimeSeriesSplit().split(dataset.x)]
    assert [fold.split.holdout_indices.tolist() for fold in run.folds] == 2 * expected
    assert any("no Time column" in note.text for note in run.notes)
    accuracy = cross_val_score(DummyClassifier(), dataset.x, dataset.y, cv=TimeSeriesSplit())
    assert summarise_run(run)["metrics"]["baseline_error"] == pytest.approx(1 - accuracy.mean())


def test_too_few_time_points_or_groups_are_rejected():
    with pytest.raises(InputError, match="5 temporal folds need 6, and the rows have 3"):
        list_splits(replace(make_time_series(), time_ranks=np.arange(60) // 20))
    with pytest.raises(InputError, match="only one group"):
        list_splits(replace(make_time_series(), groups=np.zeros(60, int)))


def test_subsampling_and_validation_use_latest_training_rows():
    dataset = make_time_series()
    splits = list_splits(dataset, train_rows=25)
    assert [len(split.train_indices) for split in splits] == [10, 20, 25, 25, 25]
    assert sorted(dataset.time_ranks[splits[-1].train_indices]) == list(range(25, 50))
    validation_split = build_validation_split(
        dataset, splits[1], EvaluationSettings(protocol="temporal")
    )
    assert sorted(dataset.time_ranks[validation_split.holdout_indices]) == list(range(15, 20))
    with pytest.raises(InputError, match="55 were requested"):
        list_splits(dataset, train_rows=55)


def test_stacking_has_no_out_of_fold_predictions_for_earliest_rows():
    dataset = make_time_series(72)
    fold = train_experiment(dataset, machine="stacking", epochs=2, protocol="temporal").folds[-1]
    time_ranks = dataset.time_ranks[fold.split.train_indices[fold.model.out_of_fold_row_indices]]
    assert sorted(time_ranks) == list(range(10, 60))
    assert fold.model.inner_fold_indices.tolist() == (time_ranks // 10 - 1).tolist()


def test_random_walks_have_negative_r2():
    result = moe_studio.run(FAULTS_DIRECTORY / "random_walks.csv")
    assert result["settings"]["protocol"] == "temporal"
    assert result["metrics"]["r2"] < 0


@pytest.mark.parametrize("kind", ["bagging", "forest"])
def test_out_of_bag_curve_is_replaced_by_reason_for_time_ordered_rows(kind):
    def build_error_figure(dataset, protocol, view):
        run = train_experiment(dataset, machine=kind, members=3, protocol=protocol)
        scene = Scene(run, view)
        return find_tab(scene, "curves", "error").build_complete_blocks(scene)[0]

    def has_out_of_bag_curve(figure):
        return any("out-of-bag" in key.label for key in figure.legend)

    dataset = make_time_series()
    unordered_dataset = replace(dataset, time_ranks=None)
    assert has_out_of_bag_curve(build_error_figure(unordered_dataset, "swap", View()))
    for view in (View(), View(shows_mean=True)):
        figure = build_error_figure(dataset, "temporal", view)
        assert not has_out_of_bag_curve(figure)
        assert "Rows in time order have no out-of-bag error" in figure.caption


def test_r2_is_relative_to_variance_within_periods():
    run = train_experiment(
        make_time_series(is_regression=True), machine="single", epochs=5, protocol="temporal"
    )
    pooled = pool_predictions(run.folds)
    by_period = (values.reshape(5, 10).T for values in (pooled.y_true, pooled.predictions))
    expected = r2_score(*by_period, multioutput="variance_weighted")
    assert summarise_run(run)["metrics"]["r2"] == pytest.approx(expected)


def test_comparison_gives_each_data_set_its_protocol():
    dataset = make_time_series()
    inputs = StudyInputs(wrap_dataset(dataset), Experiment.create_default(dataset))
    settings = ComparisonSettings(data_sets=("sonar",), machines=("single",))
    trials = Comparison.from_settings(settings, inputs).trials
    protocols = [trial.experiment.evaluation.protocol for trial in trials]
    assert protocols == ["temporal", "temporal", "swap", "swap"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", [kind for kind in MACHINES if kind != "filtering"])
def test_every_tab_builds_with_tiny_temporal_folds(kind):
    dataset = make_time_series(12, is_regression=not MACHINES[kind].regression_error_message)
    run = train_experiment(dataset, machine=kind, epochs=2, members=2, protocol="temporal")
    for view in (View(), View(fold_index=4, shows_mean=True)):
        scene = Scene(run, view)
        assert all(
            tab.build_complete_blocks(scene)
            for tab in list_available_tabs(scene)
            if tab.panel != "map"
        )


def sample_autocorrelated_series(rng, row_count):
    """Return a stationary AR(1) series with mean 0 and a correlation of 0.9 between neighbours."""
    return lfilter([1], [1, -0.9], rng.standard_normal(row_count + 100))[100:]


def test_interval_covers_error_of_autocorrelated_losses():
    units = SamplingUnits(np.arange(300), np.arange(300))
    covered_count = 0
    for seed in range(300):
        losses = sample_autocorrelated_series(np.random.default_rng(seed), 300) > 0
        effective_size = units.compute_effective_size(losses)
        low, high = compute_error_interval(losses.mean() * effective_size, effective_size)
        covered_count += low <= 0.5 <= high
    assert covered_count >= 0.9 * 300


@pytest.mark.parametrize("repeats", [1, 3])
def test_equal_learners_rarely_differ_significantly_under_temporal_protocol(repeats):
    dataset = make_time_series(600)
    folds = [SimpleNamespace(split=split) for split in list_splits(dataset, repeats=repeats)]
    experiment = Experiment(evaluation=EvaluationSettings(protocol="temporal", repeats=repeats))
    run = Run(dataset, experiment, tuple(folds), len(folds), 1.0, ())
    verdict_count = 0
    for seed in range(200):
        rng = np.random.default_rng(seed)
        losses = (sample_autocorrelated_series(rng, 600) > 0 for _ in range(2))
        by_fold = ([values[fold.split.holdout_indices] for fold in folds] for values in losses)
        verdict_count += abs(compute_paired_difference(run, *by_fold).sign)
    assert verdict_count <= 0.08 * 200
