"""Training on all rows, random initialisation, manual centres and muted members."""

import runpy
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import moe_studio
from moe_studio.common.errors import InputError
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import load_dataset
from moe_studio.figures.export_figure import iter_exported_tabs
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.shared.headline import build_headline
from moe_studio.figures.spec.description import Figure, Table
from moe_studio.machines import MACHINES
from moe_studio.project.file import open_project
from tests.helpers import run_cli, train_and_summarise, train_experiment

CENTRES = "390,2450; 800,1300"


@pytest.mark.parametrize("settings", [{"protocol": "all"}, {"protocol": "holdout", "holdout": 0}])
def test_training_on_all_rows_reports_no_holdout_error(settings):
    summary = train_and_summarise("speech", epochs=5, **settings)
    assert (summary["error"], summary["error_sd"], summary["folds"][0]["error"]) == (
        None,
        None,
        None,
    )
    assert (summary["folds"][0]["train_rows"], summary["folds"][0]["holdout_rows"]) == (608, 0)
    assert 0 < summary["train_error"] < 1


@pytest.mark.parametrize(
    ("kind", "data"),
    [*((kind, "moons") for kind in MACHINES), ("mixture", "sine"), ("single", "ethanol")],
)
def test_figures_omit_holdout_error_when_training_on_all_rows(kind, data):
    scene = Scene(
        train_experiment(data, machine=kind, protocol="all", epochs=4, members=3),
        View(row_index=0, member_index=0),
    )
    texts = [text.text for text in build_headline(scene)]
    for block in (block for tab in iter_exported_tabs(scene) for block in tab.build_blocks(scene)):
        texts += [getattr(block, name, "") for name in ("title", "caption", "text")]
        if isinstance(block, Figure):
            texts += [
                block.x_axis.label,
                block.y_axis.label,
                *(entry.label for entry in block.legend),
            ]
        elif isinstance(block, Table):
            texts += [name for name in block.header if name not in ("Holdout rows", "Holdout")]
    assert [text for text in texts if "holdout" in text.lower()] == []


def test_holdout_column_is_excluded_from_training_on_all_rows():
    dataset = load_dataset("speech")
    masked_dataset = replace(dataset, holdout_mask=np.arange(608) % 4 == 0)
    assert (
        train_and_summarise(masked_dataset, protocol="all", epochs=2)["folds"][0]["holdout_rows"]
        == 152
    )


def test_sweep_rejects_protocol_without_holdout_rows(capsys):
    status, output = run_cli(
        capsys, "sweep", "speech", "--protocol", "all", "--vary", "experts=1,2"
    )
    assert (status, "hold no rows out" in output) == (2, True)


def test_manual_centres_define_regions_in_every_fold():
    for fold in train_experiment("speech", centres=CENTRES, epochs=2).folds:
        x = fold.dataset.x[fold.split.train_indices]
        region_indices = cdist(x, [[390, 2450], [800, 1300]], "seuclidean", V=x.var(axis=0)).argmin(
            axis=1
        )
        assert [expert.row_count for expert in fold.model.experts] == np.bincount(
            region_indices
        ).tolist()


@pytest.mark.parametrize(
    "flags", [("--centres", CENTRES), ("--protocol", "all", "--start", "random")]
)
@pytest.mark.slow
def test_settings_round_trip_through_project_and_exported_script(flags, capsys, tmp_path):
    path = tmp_path / "a.moe"
    _, summary = run_cli(capsys, "run", "speech", "--epochs", 3, *flags, "--save", path, "--json")
    assert any("optimistic" in note for note in summary["notes"]) == ("--centres" in flags)
    project = run_to_completion(open_project(path))
    assert project.run.error == (summary["error"] or summary["train_error"])
    assert moe_studio.run(path)["folds"] == summary["folds"]
    output_directory = tmp_path / "out"
    status, _ = run_cli(
        capsys, "export", path, "--out", output_directory, "--format", "svg", "--dpi", 72
    )
    assert status == 0
    assert runpy.run_path(output_directory / "run.py")["result"]["folds"] == summary["folds"]
    for pattern in ("*-diagram.svg", "*-working.csv", "figure-*-loss.csv"):
        assert len(list(output_directory.glob(pattern))) == 1


@pytest.mark.parametrize(
    ("centres", "expected_message"),
    [
        ("1,2,3; 4,5,6", "needs 2 numbers"),
        ("1,2; 3", "same count"),
        ("a,b", "written like"),
        ("1,nan", "written like"),
        ("1,2;" * 17, "1 to 16"),
    ],
)
def test_invalid_centres_raise_descriptive_error(centres, expected_message):
    with pytest.raises(InputError, match=expected_message):
        train_experiment("speech", centres=centres)


def test_centre_without_rows_gets_no_expert():
    run = train_experiment("speech", centres=f"{CENTRES}; 1e9,1e9", epochs=2)
    assert len(run.folds[0].model.experts) == 2
    assert any("no training rows" in note.text for note in run.notes)


def test_random_and_spread_initialisation_converge_to_same_centres():
    spread_partition, random_partition = (
        train_experiment("speech", experts=2, epochs=1, start=start).folds[0].model.partition
        for start in ("spread", "random")
    )
    assert (
        np.abs(random_partition.centre_history[0]).max()
        < np.abs(spread_partition.centre_history[0]).max() / 2
    )
    assert random_partition.centre_history[-1] == pytest.approx(
        spread_partition.centre_history[-1], abs=0.01
    )


def test_muted_member_is_excluded_from_committee_output():
    scene = Scene(
        train_experiment("moons", machine="average", members=3, epochs=5), View(muted_members=(1,))
    )
    first_output, _, last_output = (
        member(scene.holdout_rows.x) for member in scene.committee.members
    )
    assert scene.committee(scene.holdout_rows.x) == pytest.approx(
        (first_output + last_output) / 2, abs=1e-6
    )
    scene = Scene(train_experiment("speech", epochs=20), View(muted_members=(2,)))
    gate_weights = scene.model.gate(scene.holdout_rows.x)
    assert (
        scene.committee.compute_mixing_weights(scene.holdout_rows.x).argmax(axis=0)
        == gate_weights[:2].argmax(axis=0)
    ).all()
    assert float(build_headline(scene)[0].text[:-2]) > 40 > 100 * scene.run.error


def test_displayed_sample_counts_reproduce_member():
    from sklearn.tree import DecisionTreeClassifier

    scene = Scene(
        train_experiment("moons", machine="adaboost", boost="resample", member="stump", members=6),
        View(),
    )
    for member_index, member in enumerate(scene.model.members):
        sample_counts = scene.model.compute_sample_counts(member_index, scene.train_rows)
        reference = DecisionTreeClassifier(max_depth=1).fit(
            scene.train_rows.x.T, scene.train_rows.y, sample_counts
        )
        assert sample_counts.sum() == len(scene.train_rows)
        assert member.threshold[0] == pytest.approx(reference.tree_.threshold[0], abs=1e-5)


def test_filtering_discards_rows_on_which_first_two_members_agree():
    model = train_experiment("moons", machine="filtering", member="stump").folds[0].model
    first_predictions, second_predictions = (
        member(model.discarded_inputs[2]).argmax(axis=0) for member in model.members[:2]
    )
    assert len(first_predictions) > 20
    assert (first_predictions == second_predictions).all()
