"""A model depends on neither its holdout rows, nor the core count, nor on being saved."""

from dataclasses import replace

import numpy as np
import pytest

from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import load_builtin_data
from moe_studio.experiment.runner import run_experiment
from moe_studio.experiment.summary import summarise_run
from moe_studio.project.contents import Project
from moe_studio.project.file import open_project, save_project
from tests.helpers import build_experiment, make_dataset, train_experiment

MACHINE_SETTINGS = [
    *({"machine": kind, "members": 15} for kind in ("bagging", "forest", "gradient", "stacking")),
    {"machine": "mixture", "optimiser": "em", "epochs": 15},
    {"machine": "hierarchical", "top_k": 2, "balance": 1, "gate_hidden": 2},
]


@pytest.mark.parametrize("settings", MACHINE_SETTINGS, ids=str)
def test_holdout_rows_do_not_leak_into_model(settings):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1200, 4))
    y = rng.integers(2, size=1200)
    holdout_mask = np.arange(1200) >= 200
    dataset = make_dataset(x, y)
    perturbed_dataset = make_dataset(x + 9 * holdout_mask[:, None], y ^ holdout_mask)
    run = train_experiment(replace(dataset, holdout_mask=holdout_mask), **settings)
    perturbed_run = train_experiment(
        replace(perturbed_dataset, holdout_mask=holdout_mask), **settings
    )
    # The labels are random, so the error must be within three standard errors of chance.
    assert run.error > 0.5 - 3 * 0.5 / 1000**0.5
    np.testing.assert_equal(
        run.folds[0].model.to_record().to_document(),
        perturbed_run.folds[0].model.to_record().to_document(),
    )


@pytest.mark.parametrize("settings", MACHINE_SETTINGS, ids=str)
@pytest.mark.parametrize("data", ["cleveland", "ethanol"])
def test_results_are_identical_after_saving_and_on_two_cores(settings, data, tmp_path, monkeypatch):
    monkeypatch.setattr("moe_studio.common.threads.MIN_PARALLEL_SECONDS", 0)
    loaded_data = load_builtin_data(data)
    experiment = build_experiment(**settings)
    run = run_to_completion(run_experiment(loaded_data.dataset, experiment, core_count=1))
    parallel_run = run_to_completion(run_experiment(loaded_data.dataset, experiment, core_count=2))
    project = Project(loaded_data, experiment, run)
    path = run_to_completion(save_project(project, tmp_path / "a.moe"))
    reopened_run = run_to_completion(open_project(path)).run
    expected_losses = run.folds[1].compute_row_losses(3).tolist()
    for compared_run in (parallel_run, reopened_run):
        assert compared_run.folds[1].compute_row_losses(3).tolist() == expected_losses
        assert summarise_run(compared_run) == summarise_run(run)
    mean_loss = run.folds[0].compute_row_losses().mean()
    expected_error = mean_loss if run.dataset.classes else mean_loss**0.5
    assert run.folds[0].measure().error == pytest.approx(expected_error, rel=1e-5)
