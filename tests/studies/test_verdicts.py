"""Paired comparisons have a low false positive rate and high power, and report their warnings."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.verdicts import PROTOCOLS, simulate_verdict_rate
from moe_studio.common.notes import Note, make_ambiguity_note
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import load_source
from moe_studio.data.source import DataSource
from moe_studio.experiment.history import HistoryEntry
from moe_studio.experiment.paired import compute_paired_difference
from moe_studio.experiment.summary import summarise_run
from moe_studio.figures.export_figure import (
    build_export_items,
    build_tab_export_items,
    iter_exported_tabs,
)
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.shared.notes import build_warning_summary
from moe_studio.figures.studies import build_study_tabs
from moe_studio.figures.studies.runs import build_run_comparison
from moe_studio.studies.base import StudyInputs
from moe_studio.studies.comparison import Comparison, ComparisonSettings
from moe_studio.studies.sweep import Sweep, SweepSettings
from tests.helpers import FAULTS_DIRECTORY, build_experiment, run_cli, train_experiment


@pytest.mark.parametrize("repeats", [1, 5])
@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("kind", ["classes", "groups", "number"])
@pytest.mark.slow
def test_false_positive_rate_is_low_for_equal_learners(kind, protocol, repeats):
    assert simulate_verdict_rate(kind, protocol, repeats, has_gap=False, trial_count=200) <= 0.08


@pytest.mark.parametrize("repeats", [1, 5])
@pytest.mark.parametrize("protocol", ["swap", "kfold"])
def test_difference_of_ten_points_on_600_rows_is_detected(protocol, repeats):
    assert simulate_verdict_rate("classes", protocol, repeats, has_gap=True, trial_count=100) >= 0.9


def compute_row_losses(run):
    return [fold.compute_row_losses() for fold in run.folds]


def compare_runs(run, reference_run):
    return compute_paired_difference(
        run, compute_row_losses(run), compute_row_losses(reference_run)
    )


def test_interval_on_single_holdout_is_paired_t_interval_over_rows():
    linear_run = train_experiment("mcycle", machine="single", protocol="holdout", hidden=0)
    network_run = train_experiment("mcycle", machine="single", protocol="holdout", hidden=8)
    linear_losses = linear_run.folds[0].compute_row_losses()
    network_losses = network_run.folds[0].compute_row_losses()
    interval = compare_runs(linear_run, network_run)
    expected_mean = summarise_run(linear_run)["error"] - summarise_run(network_run)["error"]
    assert interval.mean == pytest.approx(expected_mean, rel=1e-5)
    mse_limits = np.array(stats.ttest_rel(linear_losses, network_losses).confidence_interval())
    rmse_sum = linear_losses.mean() ** 0.5 + network_losses.mean() ** 0.5
    assert (interval.low, interval.high) == pytest.approx(mse_limits / rmse_sum)


def test_single_repeat_detects_large_difference_but_not_two_rows():
    run = train_experiment("speech")
    assert compare_runs(train_experiment("speech", combine="vote"), run).sign == 1
    losses = compute_row_losses(run)
    # Each fold's first misclassified row becomes correct.
    improved_losses = [fold_losses & (np.cumsum(fold_losses) > 1) for fold_losses in losses]
    interval = compute_paired_difference(run, improved_losses, losses)
    assert interval.low < interval.mean < 0 < interval.high


def test_comparison_limits_filtering_to_its_training_rows():
    loaded_data = run_to_completion(load_source(DataSource("circles")))
    inputs = StudyInputs(loaded_data, build_experiment(epochs=20))
    study = run_to_completion(Comparison.from_settings(ComparisonSettings(repeats=1), inputs).run())
    (filtering_outcome,) = (
        outcome
        for trial, outcome in study.list_successful_results()
        if trial.experiment.machine.kind == "filtering"
    )
    for fold in filtering_outcome.summary.to_document()["folds"]:
        assert sum(member["consumed"] for member in fold["members"]) <= fold["train_rows"]
    single_entry, filtering_entry = (
        HistoryEntry(
            run_number, loaded_data, train_experiment(loaded_data.dataset, machine=kind), 0
        )
        for run_number, kind in enumerate(("single", "filtering"))
    )
    explanation = build_run_comparison(single_entry, filtering_entry)[2].text
    assert "switch Fresh rows off" in explanation
    assert "better" not in explanation


def test_training_warning_appears_in_study_output_and_exported_figures(capsys):
    args = "--optimiser", "gd", "--epochs", 10, "--vary", "learning_rate=0.1,1000"
    _, output = run_cli(capsys, "sweep", FAULTS_DIRECTORY / "one_outlier.csv", *args, "--json")
    assert output["notes"][0].startswith("“Learning rate 1000”: Training diverged")
    assert "line 9" in output["doubts"][0]
    _, text = run_cli(capsys, "sweep", "speech", *args)
    assert text.startswith("Warning: “Learning rate 1000”")
    experiment = build_experiment(optimiser="gd", learning_rate=1000, epochs=10)
    inputs = StudyInputs(run_to_completion(load_source(DataSource("speech"))), experiment)
    for study in (
        Sweep.from_settings(SweepSettings(vary="experts=2", repeats=1), inputs),
        Comparison.from_settings(ComparisonSettings(repeats=1), inputs),
    ):
        blocks = next(iter(build_study_tabs(run_to_completion(study.run())).values()))
        assert "Training diverged" in build_export_items(blocks)[0].note
    scene = Scene(train_experiment("speech", **experiment.to_settings()), View())
    export_items = build_tab_export_items(scene, next(iter_exported_tabs(scene)))
    assert "Training diverged" in export_items[0].note


def test_summary_abridges_warnings_and_counts_data_warnings():
    notes = [*map(Note, "ab"), *map(make_ambiguity_note, "cdefg"), Note("h. Details.", "warning")]
    texts = [block.text for block in build_warning_summary(notes)]
    assert texts == ["Warning: h. 5 data warnings apply."]
