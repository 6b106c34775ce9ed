"""Errors and intervals for grouped and duplicated rows, against data with a known true error."""

from dataclasses import replace

import numpy as np
import pytest

from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import load_dataset, wrap_dataset
from moe_studio.experiment.runner import rebuild_fit_context
from moe_studio.experiment.splitting.protocols import EvaluationSettings
from moe_studio.experiment.splitting.splits import iter_splits
from moe_studio.figures.export_figure import build_tab_export_items
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.shared import bound
from moe_studio.figures.shared.headline import build_headline, estimate_error
from moe_studio.figures.tabs import find_tab, list_available_tabs
from moe_studio.learning.bound import compute_error_interval
from moe_studio.machines.bagging import RandomForest
from moe_studio.project.contents import Project
from moe_studio.project.file import open_project, save_project
from moe_studio.studies.sweep import build_sweep, estimate_half_width
from tests.helpers import (
    FAULTS_DIRECTORY,
    build_experiment,
    make_dataset,
    train_and_summarise,
    train_experiment,
)
from tests.project.test_format_2 import read_document

TRIAL_COUNT = 100


def make_grouped_dataset(seed, group_count=40, group_size=10, signal=0.5):
    """Return rows that lie near the centre of their group, and share its class."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(group_count), group_size)
    y = groups % 2
    x = rng.standard_normal((group_count, 5))[groups] + 0.2 * rng.standard_normal((len(y), 5))
    x[:, 0] += signal * (2 * y - 1)
    return replace(make_dataset(x, y), groups=groups)


def measure_true_error(fold, signal):
    population = make_grouped_dataset(10**6, 10_000, 1, signal)
    rows = fold.preprocessor.transform_rows(population, np.arange(10_000))
    return float(rows.compute_error(fold.model.build_committee(-1)(rows.x)))


@pytest.mark.slow
@pytest.mark.parametrize(("group_count", "signal"), [(16, 0.5), (60, 0.5), (30, 1.5)])
def test_headline_interval_covers_true_error(group_count, signal):
    covered_count = 0
    row_interval_count = 0
    for seed in range(TRIAL_COUNT):
        dataset = make_grouped_dataset(seed, group_count, signal=signal)
        run = train_experiment(
            dataset, machine="single", hidden=0, epochs=20, protocol="holdout", seed=seed
        )
        true_error = measure_true_error(run.folds[0], signal)
        interval = estimate_error(Scene(run, View()))
        covered_count += interval.low <= true_error <= interval.high
        row_count = len(run.folds[0].split.holdout_indices)
        low, high = compute_error_interval(round(run.error * row_count), row_count)
        row_interval_count += low <= true_error <= high
    assert covered_count >= 0.9 * TRIAL_COUNT > row_interval_count


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["holdout", "swap"])
def test_sweep_interval_covers_true_error(protocol):
    experiment = build_experiment(machine="single", hidden=0, epochs=20, protocol=protocol)
    covered_count = 0
    for seed in range(TRIAL_COUNT):
        dataset = make_grouped_dataset(seed)
        study = run_to_completion(
            build_sweep(wrap_dataset(dataset), experiment, {"hidden": [0]}).run()
        )
        (outcome,) = study.outcomes
        folds = train_experiment(dataset, **experiment.to_settings()).folds
        true_error = np.mean([measure_true_error(fold, 0.5) for fold in folds])
        half_width = estimate_half_width(outcome, outcome.holdout_errors, is_classification=True)
        covered_count += abs(outcome.error - true_error) <= half_width
    assert covered_count >= 0.9 * TRIAL_COUNT


@pytest.mark.slow
def test_validation_and_out_of_bag_errors_are_near_holdout_error():
    errors = []
    for seed in range(20):
        dataset = make_grouped_dataset(seed, 80, 5)
        run = train_experiment(dataset, machine="average", members=2, epochs=40, seed=seed)
        fold = run.folds[0]
        validation_members = run_to_completion(
            run.experiment.machine.train_validation_members(rebuild_fit_context(run, fold))
        )
        member_errors = validation_members.measure_errors(-1, fold.prepare_rows()[1])
        forest_fold = train_experiment(dataset, machine="forest", members=30, seed=seed).folds[0]
        out_of_bag_errors = run_to_completion(
            forest_fold.model.compute_out_of_bag_errors(forest_fold.prepare_rows()[0], 30)
        )
        errors.append(
            (
                member_errors.validation_errors.mean(),
                member_errors.evaluation_errors.mean(),
                out_of_bag_errors[-1],
                forest_fold.measure().error,
            )
        )
    validation_error, member_holdout_error, out_of_bag_error, forest_holdout_error = np.mean(
        errors, axis=0
    )
    assert validation_error == pytest.approx(member_holdout_error, abs=0.08)
    assert out_of_bag_error == pytest.approx(forest_holdout_error, abs=0.08)


def test_oversampled_duplicates_do_not_leak_into_holdout():
    dataset = load_dataset(str(FAULTS_DIRECTORY / "oversampled.csv"))
    summary = train_and_summarise(dataset, machine="forest", members=30)
    assert summary["error"] == pytest.approx(0.44, abs=0.07)


def test_subsampling_keeps_groups_complete():
    dataset = make_grouped_dataset(0)
    for split in iter_splits(dataset, np.arange(400), EvaluationSettings(train_rows=60)):
        _, group_sizes = np.unique(dataset.groups[split.train_indices], return_counts=True)
        assert group_sizes.tolist() == [10] * 6


def test_saved_forest_reproduces_its_group_samples(tmp_path):
    dataset = make_grouped_dataset(0)
    run = train_experiment(dataset, machine="forest", members=2)
    project = Project(wrap_dataset(dataset), run.experiment, run)
    path = run_to_completion(save_project(project, tmp_path / "forest.moe"))
    reopened_run = run_to_completion(open_project(path)).run
    sample_counts = run.folds[0].model.compute_sample_counts(1, 200)
    assert not np.ptp(sample_counts.reshape(20, 10), axis=1).any()
    assert (
        reopened_run.folds[0].model.compute_sample_counts(1, 200).tolist() == sample_counts.tolist()
    )


def test_headline_and_bound_report_dependent_rows():
    dataset = make_grouped_dataset(0)
    for has_groups in (True, False):
        run = train_experiment(dataset if has_groups else replace(dataset, groups=None), epochs=5)
        scene = Scene(run, View())
        tab = next(
            tab for tab in list_available_tabs(scene) if tab.build_blocks is bound.build_bound_tab
        )
        texts = [
            " ".join(getattr(block, "text", "") for block in tab.build_complete_blocks(scene)),
            build_tab_export_items(scene, tab)[0].short_note,
            bound.build_bound_verdict(scene, bound.compute_bound_contributions(scene)).text,
        ]
        assert ["m counts dependent" in text for text in texts] == [has_groups] * 3
        assert ("Approximate" in build_headline(scene)[1].text) == has_groups


def test_viewing_validation_tab_leaves_saved_document_unchanged(tmp_path):
    dataset = make_grouped_dataset(0)
    run = train_experiment(dataset, machine="average", members=2, epochs=3)
    project = Project(wrap_dataset(dataset), run.experiment, run)
    original_document = read_document(
        run_to_completion(save_project(project, tmp_path / "before.moe"))
    )
    scene = Scene(run, View(shows_mean=True))
    figure, _ = find_tab(scene, "diagnostics", "validation").build_complete_blocks(scene)
    assert len(figure.layers[1].x) == 4
    assert (
        read_document(run_to_completion(save_project(project, tmp_path / "after.moe")))
        == original_document
    )


@pytest.mark.parametrize(("feature_count", "expected"), [(1, 1), (2, 1), (4, 1), (10, 3), (12, 4)])
def test_regression_forest_considers_floor_of_one_third(feature_count, expected):
    assert RandomForest().get_max_features(feature_count, is_classification=False) == expected
