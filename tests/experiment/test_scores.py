"""Metrics against scikit-learn, the baseline warning, and separate test files."""

import numpy as np
import pytest
from sklearn import metrics as sklearn_metrics
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_val_score

import moe_studio
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import restore_table
from moe_studio.data.source import HoldoutFile
from moe_studio.experiment.summary import summarise_run
from moe_studio.export.script import generate_python_script
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.spec.readouts import select_curves
from moe_studio.figures.tabs import find_tab
from moe_studio.project.contents import Project
from moe_studio.project.file import open_project, save_project
from tests.helpers import load_file_content, make_dataset, train_and_summarise, train_experiment


def collect_holdout_outputs(run):
    """Return the targets and the committee outputs of the holdout rows of all folds."""
    y_true = []
    outputs = []
    for fold in run.folds:
        holdout_rows = fold.prepare_rows()[1]
        fold_outputs = fold.model.build_committee(-1)(holdout_rows.x).T
        if not holdout_rows.class_count:
            fold_outputs = fold.preprocessor.to_target_units(fold_outputs)
        y_true.append(run.dataset.y[fold.split.holdout_indices])
        outputs.append(fold_outputs)
    return np.concatenate(y_true), np.concatenate(outputs)


def build_tab_blocks(run, panel, key):
    scene = Scene(run, View(shows_mean=True))
    return find_tab(scene, panel, key).build_complete_blocks(scene)


@pytest.mark.parametrize("data", ["sonar", "speech"])
def test_classification_metrics_are_pooled_over_folds(data):
    run = train_experiment(data, protocol="kfold", folds=10, epochs=10)
    metrics = summarise_run(run)["metrics"]
    y_true, outputs = collect_holdout_outputs(run)
    predictions = outputs.argmax(axis=1)
    assert metrics["accuracy"] == pytest.approx(
        sklearn_metrics.accuracy_score(y_true, predictions), abs=0.003
    )
    scores = outputs[:, 1] if data == "sonar" else outputs
    assert metrics["auc"] == pytest.approx(
        sklearn_metrics.roc_auc_score(y_true, scores, multi_class="ovr"), abs=1e-4
    )
    for name in ("precision", "recall", "f1"):
        expected = getattr(sklearn_metrics, f"{name}_score")(y_true, predictions, average=None)
        assert metrics[name] == pytest.approx(dict(zip(run.dataset.classes, expected, strict=True)))
    x = run.dataset.x
    y = run.dataset.y
    splits = [(fold.split.train_indices, fold.split.holdout_indices) for fold in run.folds]
    baseline = DummyClassifier(strategy="constant", constant=np.bincount(y).argmax())
    assert 1 - metrics["baseline_error"] == pytest.approx(
        cross_val_score(baseline, x, y, cv=splits).mean()
    )
    (table,) = build_tab_blocks(run, "curves", "confusion")
    confusion_counts = [list(map(int, row.cells[1:])) for row in table.rows]
    assert confusion_counts == sklearn_metrics.confusion_matrix(y_true, predictions).tolist()


def test_regression_metrics_match_sklearn():
    run = train_experiment("mcycle", machine="mixture", protocol="holdout")
    metrics = summarise_run(run)["metrics"]
    y_true, outputs = collect_holdout_outputs(run)
    baseline_predictions = np.full(
        len(y_true), run.dataset.y[run.folds[0].split.train_indices].mean()
    )
    assert metrics == pytest.approx(
        {
            "r2": sklearn_metrics.r2_score(y_true, outputs),
            "mae": sklearn_metrics.mean_absolute_error(y_true, outputs),
            "baseline_error": sklearn_metrics.root_mean_squared_error(y_true, baseline_predictions),
        }
    )
    summary = train_and_summarise("mcycle", machine="mixture", protocol="all", epochs=2)
    assert summary["metrics"] is None


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("signal", [0, 1.5])
def test_note_appears_only_when_baseline_is_not_beaten(seed, signal):
    rng = np.random.default_rng(seed)
    y = rng.random(600) < 0.3
    summary = train_and_summarise(
        make_dataset(rng.standard_normal((600, 2)) + signal * y[:, None], y),
        machine="single",
        hidden=0,
    )
    assert any("does not beat the baseline" in note for note in summary["notes"]) == (not signal)


def test_mean_holdout_curve_ends_at_run_error():
    for kind in ("fuzzy", "adaboost", "mixture"):
        run = train_experiment("cleveland", machine=kind, epochs=10, members=5, repeats=2)
        holdout_curve = select_curves(build_tab_blocks(run, "curves", "error")[0])[1]
        assert holdout_curve.y[-1] == pytest.approx(100 * run.error)


TRAIN_CSV = "who,size,colour,class\n" + "".join(
    f"P{row // 2},{row % 2 * 3 + row / 50},{'red' if row % 3 else 'blue'},{'ab'[row % 2]}\n"
    for row in range(60)
)


def load_with_test_file(test_csv):
    holdout_file = HoldoutFile("new.csv", test_csv.encode())
    return load_file_content(TRAIN_CSV, holdout_file=holdout_file, roles={"who": "group"})


def test_holdout_file_is_scored_and_does_not_affect_weights(tmp_path):
    test_csvs = (
        "CLASS;colour;size\nA;red;0,5\nb;Blue;3,5\n\nb;red;0,25\n",
        "size,colour,class\n900,green,a\n-4,red,b\n",
    )
    first_run, second_run = (
        train_experiment(load_with_test_file(test_csv).dataset, machine="single")
        for test_csv in test_csvs
    )
    assert (len(first_run.folds[0].split.train_indices), first_run.error) == (
        60,
        pytest.approx(1 / 3),
    )
    weights = [run.folds[0].model.network.snapshots.weights for run in (first_run, second_run)]
    assert np.array_equal(*weights)
    loaded_data = load_with_test_file(test_csvs[0])
    project = Project(loaded_data, first_run.experiment)
    path = run_to_completion(save_project(project, tmp_path / "a.moe"))
    reopened_data = run_to_completion(open_project(path)).loaded_data
    assert run_to_completion(restore_table(reopened_data)).dataset is reopened_data.dataset
    assert reopened_data.source.holdout_file == loaded_data.source.holdout_file
    namespace = {}
    exec(generate_python_script(loaded_data, first_run.experiment), namespace)
    assert namespace["result"]["error"] == first_run.error


@pytest.mark.parametrize(
    ("test_csv", "expected_message"),
    [
        ("size,weight,class\n1,2,a\n2,3,b\n", "lacks 'colour'"),
        ("size,colour\n1,red\n2,blue\n", "gives no 'class'"),
        ("size,colour,class\n1,red,x\n2,blue,y\n", "Write it as in training"),
    ],
)
def test_incompatible_holdout_file_gives_descriptive_error(test_csv, expected_message):
    assert expected_message in load_with_test_file(test_csv).error_message


def test_holdout_file_with_new_class_or_shared_group_is_scored_with_note():
    dataset = load_with_test_file(
        "who,size,colour,class\nP3,1,red,a\nQ,4,red,b\nQ,4,blue,c\n"
    ).dataset
    summary = train_and_summarise(dataset, machine="single")
    assert summary["metrics"]["recall"] == {"a": 1, "b": 1, "c": 0}
    assert summary["metrics"]["precision"]["c"] is None
    assert "1 group of 'who' (P3)" in summary["notes"][0] + summary["notes"][1]


def test_single_class_holdout_has_no_auc_and_shows_reason():
    summary = moe_studio.run(
        TRAIN_CSV.encode(), test=b"size,colour,class\n1,red,a\n0,red,a\n", roles={"who": "ignore"}
    )
    assert (summary["metrics"]["auc"], summary["metrics"]["recall"]["b"]) == (None, None)
    run = train_experiment(load_with_test_file("size,colour,class\n1,red,a\n0,red,a\n").dataset)
    assert any(
        "of one class" in getattr(block, "text", "")
        for block in build_tab_blocks(run, "diagnostics", "scores")
    )
