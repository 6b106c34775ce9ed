"""Isolation, reproducibility, progress and input validation of runs."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from moe_studio.common.errors import InputError
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import load_dataset
from moe_studio.data.preprocessing import Preprocessor
from moe_studio.experiment import runner
from moe_studio.experiment.runner import run_experiment
from moe_studio.experiment.summary import summarise_run
from moe_studio.machines import MACHINES
from tests.helpers import build_experiment, make_dataset, train_and_summarise, train_experiment


@pytest.mark.parametrize("kind", MACHINES)
def test_changing_holdout_rows_leaves_model_unchanged(kind):
    dataset = load_dataset("cleveland")
    original_run = train_experiment(dataset, machine=kind, epochs=30)
    original_fold = original_run.folds[0]
    holdout_indices = original_fold.split.holdout_indices
    rng = np.random.default_rng(0)
    x = dataset.x.copy()
    y = dataset.y.copy()
    x[holdout_indices] = 50 * rng.standard_normal(x[holdout_indices].shape)
    x[holdout_indices[::3], 2] = np.nan
    y[holdout_indices] = rng.permutation(y[holdout_indices])
    # Both folds are retrained, so the changed rows share stacks with the unchanged ones.
    splits = [fold.split for fold in original_run.folds]
    changed_run = run_to_completion(
        runner.run_splits(replace(dataset, x=x, y=y), original_run.experiment, splits)
    )
    changed_fold = changed_run.folds[0]
    assert changed_fold.measure().error != original_fold.measure().error
    np.testing.assert_equal(asdict(original_fold.model), asdict(changed_fold.model))
    original_outputs, changed_outputs = (
        fold.model.build_committee(fold.model.step_count - 1)(
            fold.preprocessor.transform_inputs(dataset.x)
        )
        for fold in (original_fold, changed_fold)
    )
    np.testing.assert_array_equal(original_outputs, changed_outputs)


@pytest.mark.parametrize("kind", MACHINES)
@pytest.mark.slow
def test_fold_results_depend_on_seed_but_not_on_repeat_count(kind):
    def train_folds(**settings):
        return train_and_summarise("sonar", machine=kind, epochs=20, **settings)["folds"]

    assert train_folds(repeats=2) == train_folds(repeats=5)[:4]
    assert train_folds() != train_folds(seed=1)


def test_run_progress_and_step_count_increase_monotonically(monkeypatch):
    monkeypatch.setattr(runner, "POLL_INTERVAL_SECONDS", -1)
    task = runner.run_experiment(load_dataset("ctg"), build_experiment(hidden=40))
    reports = [(run.progress, run.folds[0].model.step_count if run.folds else 0) for run in task]
    assert reports == sorted(reports)
    assert len({step_count for _, step_count in reports}) > 3


def test_curves_agree_with_single_measurements():
    curve_fold, reference_fold = (train_experiment("cleveland").folds[0] for _ in range(2))
    curve = curve_fold.measure_steps(range(101), curve_fold.prepare_rows())
    for step in (0, 7, 100):
        assert curve[step].error == reference_fold.measure(step).error
        assert curve[step].bound == reference_fold.measure(step).bound


def test_class_with_one_row_trains_with_note():
    x = np.random.default_rng(0).standard_normal((21, 2))
    summary = train_and_summarise(make_dataset(x, ["a", "b"] * 10 + ["yew"]))
    assert any("'yew' has only 1 row" in note for note in summary["notes"])


@pytest.mark.parametrize(
    ("y", "message"), [(["a"] * 9, "only one class"), (["a", "b", "a"], "Too few rows")]
)
def test_single_class_or_too_few_rows_is_rejected(y, message):
    with pytest.raises(InputError, match=message):
        train_experiment(make_dataset(np.eye(len(y)), y))


def test_incomplete_rows_can_be_dropped():
    fold = train_and_summarise("cleveland", missing="drop", epochs=1)["folds"][0]
    assert fold["train_rows"] + fold["holdout_rows"] == 297


@pytest.mark.parametrize("kind", MACHINES)
@given(
    x=arrays(
        float,
        st.tuples(st.integers(4, 14), st.integers(1, 3)),
        elements=st.sampled_from([0, 1, -2.5, 1e9, np.nan]),
    ),
    class_count=st.integers(2, 4),
    protocol=st.sampled_from(["swap", "holdout"]),
)
@pytest.mark.slow
def test_tiny_tables_give_finite_summary(kind, x, class_count, protocol):
    run = train_experiment(
        make_dataset(x, np.arange(len(x)) % class_count), machine=kind, epochs=4, protocol=protocol
    )
    summary = json.loads(json.dumps(summarise_run(run), allow_nan=False))
    assert 0 <= summary["error"] <= 1


def test_run_can_be_cancelled_between_fold_preparations(monkeypatch):
    fit_calls = []
    original_fit = Preprocessor.fit

    def record_fit(*args):
        fit_calls.append(args)
        return original_fit(*args)

    monkeypatch.setattr(Preprocessor, "fit", record_fit)
    monkeypatch.setattr("moe_studio.experiment.runner.POLL_INTERVAL_SECONDS", -1)
    for _ in run_experiment(load_dataset("speech"), build_experiment()):
        if fit_calls:
            break
    assert len(fit_calls) == 1
