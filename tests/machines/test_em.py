"""Mixtures trained by expectation-maximisation."""

import numpy as np
import pytest
from scipy.stats import norm

from moe_studio.data.load import load_builtin_data
from moe_studio.experiment.summary import summarise_run
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.spec.readouts import select_curves
from moe_studio.figures.tabs import find_tab
from tests.helpers import fit_full_model, run_cli, train_experiment


@pytest.mark.parametrize("start", ["random", "spread"])
@pytest.mark.parametrize("seed", range(3))
def test_em_reaches_reference_fit_of_tone_data(start, seed):
    settings = {"member": "linear", "experts": 2, "weight_decay": 0, "protocol": "all"}
    run = train_experiment(
        "tone", machine="mixture", optimiser="em", start=start, seed=seed, **settings
    )
    (summary,) = summarise_run(run)["folds"]
    parameters = [
        (expert["intercept"], *expert["slopes"], expert["sd"]) for expert in summary["experts"]
    ]
    expected_parameters = [(-0.029, 0.996, 0.137), (1.913, 0.044, 0.047)]
    np.testing.assert_allclose(sorted(parameters), expected_parameters, atol=0.001)
    fold = run.folds[0]
    train_rows, _ = fold.prepare_rows()
    gate_weights = fold.model.build_committee(-1).compute_mixing_weights(train_rows.x)
    densities = [
        norm.pdf(run.dataset.y, intercept + slope * run.dataset.x[:, 0], deviation)
        for intercept, slope, deviation in parameters
    ]
    expected_log_likelihood = np.log((gate_weights * densities).sum(axis=0)).sum()
    assert summary["log_likelihood"] == pytest.approx(expected_log_likelihood, abs=0.005)
    assert summary["log_likelihood"] == pytest.approx(142.85, abs=0.01)


@pytest.mark.parametrize("kind", ["mixture", "hierarchical"])
@pytest.mark.parametrize("data", ["speech", "mcycle"])
@pytest.mark.parametrize(
    "settings", [{"member": "linear"}, {"member": "mlp", "gate_hidden": 3}], ids=str
)
def test_em_objective_never_decreases_and_is_constant_in_e_steps(kind, data, settings):
    run = train_experiment(data, machine=kind, optimiser="em", epochs=25, **settings)
    scene = Scene(run, View(step=3))
    figure = find_tab(scene, "curves", "likelihood").build_complete_blocks(scene)[0]
    objective_values = select_curves(figure)[-1].y
    assert np.diff(objective_values).min() > -2e-4
    assert objective_values[1::2] == pytest.approx(objective_values[:-1:2], abs=1e-4)
    assert objective_values[-1] > objective_values[0] + 20
    assert scene.step_label == "E step 3 / 50"
    assert figure.x_axis.limits[1] == pytest.approx(50, abs=1)


@pytest.mark.parametrize(
    ("args", "reason"),
    [
        (("--optimiser", "em"), "EM is for the softmax"),
        (("--machine", "mixture", "--optimiser", "em", "--top-k", 1), "EM has no sparse gate"),
        (
            ("--machine", "mixture", "--optimiser", "em", "--objective", "squared"),
            "cannot minimise the squared",
        ),
        (("--machine", "mixture", "--balance", 1), "set Top k"),
    ],
)
def test_incompatible_settings_are_rejected_with_reason(capsys, args, reason):
    status, output = run_cli(capsys, "run", "speech", *args)
    assert status == 2
    assert reason in output


def test_em_discards_an_m_step_that_raises_the_loss(monkeypatch):
    def apply_ascent_step(optimiser, weights, gradient):
        weights += np.sign(gradient)

    monkeypatch.setattr("moe_studio.learning.training.em.Rprop.step", apply_ascent_step)
    model, _ = fit_full_model(
        load_builtin_data("speech").dataset, machine="mixture", optimiser="em", epochs=3
    )
    np.testing.assert_array_equal(model.snapshots.weights[-1], model.snapshots.weights[0])
