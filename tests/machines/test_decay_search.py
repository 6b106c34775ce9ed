"""The automatic weight decay, and the linear model of the Scores tab."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from moe_studio.common.tasks import run_to_completion
from moe_studio.data.sampling.units import SamplingUnits
from moe_studio.experiment.linear_model import get_linear_folds, train_linear_folds
from moe_studio.experiment.prediction import train_on_all_rows
from moe_studio.experiment.runner import rebuild_fit_context, run_experiment, run_splits
from moe_studio.experiment.summary import summarise_run
from moe_studio.figures.scene.automatic import get_automatic_values
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.tabs import find_tab, list_available_tabs
from moe_studio.machines import decay_search
from moe_studio.machines.decay_search import CURVE_CACHE, compute_validation_curve
from moe_studio.machines.single import SingleNetwork
from tests.helpers import build_experiment, make_dataset, train_experiment


def make_linear_dataset(noise, is_regression=True, shape=(120, 8)):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(shape)
    y = x[:, 0] + noise * rng.standard_normal(len(x))
    return make_dataset(x, y if is_regression else y > 0, is_regression)


def list_decays(run):
    return [fold.model.resolved_settings.get("weight_decay") for fold in run.folds]


@pytest.mark.parametrize(("kind", "is_regression"), [("mixture", True), ("single", False)])
def test_search_beats_rule_on_noisy_table(kind, is_regression):
    dataset = make_linear_dataset(1.5, is_regression, (300, 8))
    run = train_experiment(dataset, machine=kind)
    rule_decay = run.experiment.training.resolve_weight_decay(run.folds[0].prepare_rows()[0])
    assert min(list_decays(run)) > rule_decay
    assert run.error < train_experiment(dataset, machine=kind, weight_decay=rule_decay).error


def test_noise_free_curve_gets_weak_decay():
    x = np.random.default_rng(0).standard_normal((400, 3))
    dataset = make_dataset(x, np.sin(3 * x[:, 0]), is_regression=True)
    assert max(list_decays(train_experiment(dataset, machine="single"))) <= 0.3


def test_selection_is_cached_and_independent_of_history_and_cores(monkeypatch):
    dataset = make_linear_dataset(1, is_regression=False)
    curves = []
    for settings, core_count in [({"epochs": 3}, 1), ({"experts": 2, "optimiser": "gd"}, 2)]:
        CURVE_CACHE.clear()
        experiment = build_experiment(**settings)
        run = run_to_completion(run_experiment(dataset, experiment, core_count=core_count))
        curves.append(sorted(curve.losses.tolist() for curve in CURVE_CACHE.values()))
    assert len(curves[0]) == 2
    assert curves[0] == curves[1]
    monkeypatch.delattr(decay_search, "_cross_validate")
    assert list_decays(train_experiment(dataset, hidden=2, epochs=5)) == list_decays(run)


def test_holdout_rows_do_not_affect_curve():
    dataset = make_linear_dataset(1)
    run = train_experiment(dataset, machine="single", epochs=2)
    split = run.folds[0].split
    y = dataset.y.copy()
    y[split.holdout_indices] *= -50
    losses = []
    for variant in (dataset, replace(dataset, y=y)):
        CURVE_CACHE.clear()
        run_to_completion(run_splits(variant, run.experiment, [split]))
        losses.append([curve.losses.tolist() for curve in CURVE_CACHE.values()])
    assert losses[0] == losses[1] != []


def test_inner_folds_keep_units_together():
    """Copies with random targets reward memorising, unless each set stays in one inner fold."""
    rng = np.random.default_rng(0)
    labels = np.arange(240) // 6
    dataset = make_dataset(rng.normal(size=(40, 8))[labels], rng.normal(size=40)[labels], True)
    run = train_experiment(dataset, machine="single", epochs=1, protocol="all", weight_decay=1)
    context = rebuild_fit_context(run, run.folds[0])
    grouped_curve, leaking_curve = (
        run_to_completion(
            compute_validation_curve(SingleNetwork(), replace(context, dependent_units=units))
        )
        for units in (SamplingUnits(labels), SamplingUnits.from_row_count(240))
    )
    assert grouped_curve.selected_decay >= 10
    assert leaking_curve.selected_decay <= 0.3


@pytest.mark.parametrize(
    ("shape", "settings"),
    [((120, 2), {}), ((4100, 3), {}), ((20, 5), {}), ((120, 5), {"weight_decay": 0})],
)
def test_no_search_outside_limits_or_with_explicit_decay(shape, settings):
    CURVE_CACHE.clear()
    dataset = make_linear_dataset(1, shape=shape)
    run = train_experiment(dataset, machine="single", epochs=1, **settings)
    assert not CURVE_CACHE
    assert "decay" not in [tab.key for tab in list_available_tabs(Scene(run, View()))]


def test_displayed_decay_reproduces_fold_and_its_effective_weights():
    run = train_experiment("cleveland", epochs=20)
    weight_decay = get_automatic_values(run, 0)["weight_decay"]
    assert weight_decay != run.experiment.training.resolve_weight_decay(
        run.folds[0].prepare_rows()[0]
    )
    explicit_run = train_experiment("cleveland", epochs=20, weight_decay=weight_decay)
    expected = summarise_run(explicit_run)["folds"][0] | {"weight_decay": weight_decay}
    assert summarise_run(run)["folds"][0] == expected
    scene = Scene(run, View())
    (figure,) = find_tab(scene, "diagnostics", "decay").build_complete_blocks(scene)
    assert figure.legend[0].label == f"in use: λ = {weight_decay:g}"


def test_model_for_predictions_searches_too():
    experiment = build_experiment(machine="single", epochs=1)
    fold = run_to_completion(train_on_all_rows(make_linear_dataset(3), experiment))
    assert fold.model.resolved_settings["weight_decay"] >= 10


@pytest.mark.parametrize("is_regression", [True, False])
def test_linear_model_matches_scikit_learn(is_regression):
    run = train_experiment(make_linear_dataset(1, is_regression), machine="forest", members=2)
    scene = Scene(run, View())
    tab = find_tab(scene, "diagnostics", "scores")
    assert tab.build_blocks(scene)[0].rows[0].cells[2] == "…"
    run_to_completion(train_linear_folds(run, run.folds))
    train_rows, holdout_rows = run.folds[0].prepare_rows()
    # Two softmax outputs share the weights of one logit, which halves the penalty.
    model = Ridge(alpha=1) if is_regression else LogisticRegression(alpha=0.5)
    model.fit(train_rows.x.T, train_rows.y)
    if is_regression:
        residuals = model.predict(holdout_rows.x.T) - holdout_rows.y
        expected = holdout_rows.target_scale * np.sqrt(np.mean(residuals**2))
        assert get_linear_folds(run.folds)[0].measure().error == pytest.approx(expected, rel=1e-3)
    else:
        expected = 100 * model.score(holdout_rows.x.T, holdout_rows.y)
    assert float(tab.build_blocks(scene)[0].rows[0].cells[2]) == pytest.approx(expected, rel=5e-3)
