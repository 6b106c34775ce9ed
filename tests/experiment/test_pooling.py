"""RMSE and the baseline with small folds, against scikit-learn on the predictions."""

import numpy as np
import pytest
from sklearn.metrics import root_mean_squared_error

import moe_studio
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import load_dataset, wrap_dataset
from moe_studio.experiment.metrics import pool_predictions
from moe_studio.experiment.paired import compute_paired_difference
from moe_studio.experiment.summary import summarise_run
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.shared.headline import estimate_error
from moe_studio.figures.spec.readouts import select_curves
from moe_studio.figures.studies.sweep_points import compute_means_and_sds, get_holdout_errors
from moe_studio.figures.tabs import find_tab
from moe_studio.project.contents import Project
from moe_studio.project.file import open_project, save_project
from moe_studio.studies.sweep import build_sweep, select_by_validation
from tests.helpers import FAULTS_DIRECTORY, train_and_summarise, train_experiment


def test_leave_one_out_rmse_is_not_mae():
    settings = {"protocol": "kfold", "folds": 40, "machine": "single", "hidden": 0}
    result = moe_studio.run(FAULTS_DIRECTORY / "loo_rmse.csv", **settings)
    assert result["error"] == pytest.approx(1.85, abs=0.02)
    assert result["metrics"]["mae"] == pytest.approx(1.26, abs=0.02)


def test_rmse_is_pooled_per_repeat_in_every_output():
    dataset = load_dataset(str(FAULTS_DIRECTORY / "loo_rmse.csv"))
    settings = {"machine": "single", "epochs": 5, "protocol": "kfold", "folds": 12, "repeats": 2}
    run = train_experiment(dataset, hidden=0, **settings)
    pooled_repeats = [pool_predictions(run.folds[:12]), pool_predictions(run.folds[12:])]
    expected = np.mean(
        [root_mean_squared_error(pooled.y_true, pooled.predictions) for pooled in pooled_repeats]
    )
    expected_baseline = np.mean(
        [
            root_mean_squared_error(pooled.y_true, pooled.baseline_predictions)
            for pooled in pooled_repeats
        ]
    )
    scene = Scene(run, View(shows_mean=True))
    figure = find_tab(scene, "curves", "error").build_complete_blocks(scene)[0]
    study = run_to_completion(
        build_sweep(wrap_dataset(dataset), run.experiment, {"hidden": [0]}, True).run()
    )
    errors = [
        summarise_run(run)["error"],
        estimate_error(scene).error,
        select_curves(figure)[1].y[-1],
        compute_means_and_sds(study, get_holdout_errors)[0, 0],
        select_by_validation(study).error,
    ]
    assert errors == pytest.approx([expected] * 5, rel=1e-5)
    baselines = [summarise_run(run)["metrics"]["baseline_error"], study.outcomes[0].baseline_error]
    assert baselines == pytest.approx([expected_baseline] * 2)
    other_run = train_experiment(dataset, hidden=4, **settings)
    losses = (
        [fold.compute_row_losses() for fold in compared_run.folds]
        for compared_run in (run, other_run)
    )
    assert compute_paired_difference(run, *losses).mean == pytest.approx(
        expected - other_run.error, abs=1e-5
    )


def test_leave_one_out_baseline_of_balanced_classes_is_one_half(tmp_path):
    dataset = load_dataset(str(FAULTS_DIRECTORY / "loo_noise.csv"))
    settings = {"protocol": "kfold", "folds": 40, "machine": "single", "hidden": 0, "epochs": 10}
    run = train_experiment(dataset, **settings)
    project = Project(wrap_dataset(dataset), run.experiment, run)
    path = run_to_completion(save_project(project, tmp_path / "run.moe"))
    reopened_run = run_to_completion(open_project(path)).run
    assert any("does not beat the baseline" in note.text for note in run.notes)
    for summary in (
        summarise_run(reopened_run),
        train_and_summarise(dataset, train_rows=10, **settings),
    ):
        assert summary["metrics"]["baseline_error"] == 0.5
