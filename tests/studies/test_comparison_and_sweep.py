"""Comparisons on several data sets, categorical sweeps, and selection on validation rows."""

from dataclasses import replace

import numpy as np
import pytest

from moe_studio.common.errors import InputError
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import load_dataset, load_source, wrap_dataset
from moe_studio.data.source import DataSource
from moe_studio.experiment.splitting.protocols import EvaluationSettings
from moe_studio.experiment.splitting.splits import build_validation_split
from moe_studio.figures.spec.palette import to_rgb
from moe_studio.figures.spec.readouts import select_curves
from moe_studio.figures.studies import build_study_tabs
from moe_studio.studies.sweep import build_sweep, select_by_validation
from tests.helpers import build_experiment, run_cli, train_and_summarise, train_experiment


def test_compare_reports_one_row_per_dataset_and_machine(capsys):
    args = "--epochs", 20, "--members", 5, "--json"
    _, output = run_cli(
        capsys, "compare", "sonar", "mcycle", "--machines", "average,adaboost,single", *args
    )
    assert [(row["dataset"], row["machine"], row["verdict"] is None) for row in output["rows"]] == [
        ("sonar", "average", True),
        ("sonar", "adaboost", False),
        ("sonar", "single", False),
        ("mcycle", "average", True),
        ("mcycle", "adaboost", True),
        ("mcycle", "single", False),
    ]
    assert "for classification" in output["rows"][4]["problem"]
    average_row = output["rows"][3]
    single_row = output["rows"][5]
    expected_error = train_and_summarise("mcycle", machine="single", epochs=20)["error"]
    assert single_row["error"] == expected_error
    expected_difference = single_row["error"] - average_row["error"]
    assert single_row["low"] < single_row["difference"] == pytest.approx(expected_difference)
    status, text = run_cli(
        capsys, "compare", "sonar", "moons", "--machines", "single,average", "--epochs", 5
    )
    assert status == 0
    assert "Machines by data set" in text
    assert "members: 10" in text


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("--machines", "single,forrest"), "not forrest"),
        (("--machines", "single,single"), "each kind once"),
        (("--machines", "adaboost,average", "--member", "stump"), "For average: Member must be"),
    ],
)
def test_compare_rejects_invalid_machines(capsys, args, message):
    status, text = run_cli(capsys, "compare", "sonar", *args)
    assert status == 2
    assert message in text


def test_sweep_varies_categorical_settings(capsys):
    args = "--machine", "average", "--members", 2, "--epochs", 5, "--json"
    _, output = run_cli(
        capsys, "sweep", "moons", "--vary", "member=RBF,mlp", "--vary", "bootstrap=yes,no", *args
    )
    assert [
        (point["settings"]["member"], point["settings"]["bootstrap"]) for point in output["points"]
    ] == [
        ("rbf", True),
        ("rbf", False),
        ("mlp", True),
        ("mlp", False),
    ]
    expected = train_and_summarise(
        "moons", machine="average", members=2, epochs=5, member="rbf", bootstrap=True
    )
    assert output["points"][0]["error"] == expected["error"]
    _, error_text = run_cli(capsys, "sweep", "moons", "--vary", "optimiser=adam")
    assert "rprop, gd, em, and not adam" in error_text


def run_sweep(dataset, axes, uses_validation=False, **settings):
    study = build_sweep(wrap_dataset(dataset), build_experiment(**settings), axes, uses_validation)
    return run_to_completion(study.run())


def test_holdout_labels_do_not_affect_selection_on_validation_rows():
    dataset = replace(load_dataset("sonar"), holdout_mask=np.arange(208) % 3 == 0)
    flipped_dataset = replace(dataset, y=np.where(dataset.holdout_mask, 1 - dataset.y, dataset.y))
    study, flipped_study = (
        run_sweep(
            variant, {"epochs": [1, 5, 30]}, uses_validation=True, machine="single", repeats=3
        )
        for variant in (dataset, flipped_dataset)
    )
    validation_errors = [outcome.validation_errors for outcome in study.outcomes]
    assert validation_errors == [outcome.validation_errors for outcome in flipped_study.outcomes]
    selection = select_by_validation(study)
    flipped_selection = select_by_validation(flipped_study)
    assert selection.holdout_errors == pytest.approx(1 - flipped_selection.holdout_errors)
    assert selection.holdout_errors.tolist() == [
        study.outcomes[point_index].holdout_errors[fold_index]
        for fold_index, point_index in enumerate(selection.point_indices)
    ]
    with pytest.raises(InputError, match="changes the rows"):
        run_sweep(load_dataset("sonar"), {"seed": [1, 2]}, uses_validation=True)


def test_validation_split_does_not_divide_groups():
    dataset = replace(load_dataset("sonar"), groups=np.arange(208) // 4)
    for fold in train_experiment(dataset, epochs=1).folds:
        inner_split = build_validation_split(dataset, fold.split, EvaluationSettings())
        inner_indices = [*inner_split.train_indices, *inner_split.holdout_indices]
        assert sorted(inner_indices) == sorted(fold.split.train_indices)
        train_groups = set(dataset.groups[inner_split.train_indices])
        assert train_groups.isdisjoint(dataset.groups[inner_split.holdout_indices])


def test_heat_map_highlights_only_differences_above_noise():
    def inspect_heat_map(axes):
        study = run_sweep(load_dataset("speech"), axes, machine="single", repeats=3)
        figure, explanation, *_ = build_study_tabs(study)["Error"]
        colours = to_rgb([box.colour for box in figure.layers[0].boxes]).astype(int)
        has_minimum_marker = "lowest error" in [key.label for key in figure.legend]
        reports_tie = "No clear winner" in explanation.text
        has_high_contrast = np.ptp(colours[:, 0]) > 150
        return has_minimum_marker, reports_tie, has_high_contrast

    assert inspect_heat_map({"hidden": [8, 9], "epochs": [99, 100]}) == (False, True, False)
    assert inspect_heat_map({"hidden": [1, 8], "epochs": [1, 100]}) == (True, False, True)


def test_hidden_units_increase_original_bound_but_not_effective_bound():
    study = run_sweep(load_dataset("speech"), {"hidden": [4, 32]}, repeats=2)
    figure = build_study_tabs(study)["Bounds"][0]
    ratios = {curve.name: curve.y[1] / curve.y[0] for curve in select_curves(figure)}
    assert ratios["original bound"] > 1.7
    assert [ratios["effective bound"], ratios["holdout error"]] == pytest.approx([1, 1], abs=0.1)


def test_sweep_measures_effective_bound_in_first_folds_and_reports_that():
    loaded_data = run_to_completion(load_source(DataSource("speech")))
    experiment = build_experiment(repeats=3, epochs=5)
    study = run_to_completion(build_sweep(loaded_data, experiment, {"experts": [3]}).run())
    folds = train_and_summarise("speech", repeats=3, epochs=5)["folds"]
    expected = np.mean([fold["bound"]["effective"] for fold in folds[:4]])
    assert study.outcomes[0].summary.bound.effective == pytest.approx(expected)
    assert "first 4 folds" in build_study_tabs(study)["Table"][0].caption
