"""Projects that versions 0.1.0 and 0.2.0 saved open with the results that they computed."""

import json

import numpy as np
import pytest

from moe_studio.common.errors import InputError
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import restore_table
from moe_studio.experiment.summary import summarise_run
from moe_studio.export.script import generate_python_script
from moe_studio.figures.frame import compose_frame
from moe_studio.figures.scene.scene import View
from moe_studio.figures.studies import build_study_tabs
from tests.helpers import assert_contains
from tests.project.helpers import (
    PROJECTS_DIRECTORY,
    VERSION_1_PATH,
    read_project,
    replace_in_entry,
    save_and_reopen,
    write_modified_copy,
)
from tests.project.pooling import with_pooled_rmse

DIRECTORY = PROJECTS_DIRECTORY / "format-1"


def test_version_1_fixture_opens_completely():
    project = read_project(VERSION_1_PATH)
    expected = json.loads(VERSION_1_PATH.with_suffix(".json").read_text())
    kinds = {entry.run.experiment.machine.kind for entry in project.history}
    assert kinds == set(expected["kinds"])
    assert len(project.painting.class_codes) == expected["painted"]
    assert set(project.studies) == {"paper", "compare", "sweep", "bias"}
    assert all(build_study_tabs(study) for study in project.studies.values())
    for entry, expected_error in zip(project.history, expected["errors"], strict=True):
        # Version 0.1.0 printed the mean of the folds, for an RMSE too.
        fold_errors = [fold["error"] for fold in summarise_run(entry.run)["folds"]]
        assert np.mean(fold_errors) == expected_error
        fold = entry.run.folds[0]
        _, holdout_rows = fold.prepare_rows()
        predictions = fold.model.build_committee(fold.model.step_count - 1)(holdout_rows.x)
        recomputed_error = holdout_rows.compute_error(predictions)
        assert recomputed_error == pytest.approx(fold.measure().error, rel=1e-4)
        assert run_to_completion(compose_frame(entry.run, View())).panels["map"].blocks


@pytest.mark.parametrize(
    ("modify_entries", "update_checksums", "message"),
    [
        (replace_in_entry("objects.json", b'"error", 0.', b'"error", 0.0'), False, "altered"),
        (
            replace_in_entry("manifest.json", b'"format": 1', b'"format": 99'),
            False,
            "newer version",
        ),
        (lambda entries: entries.pop("arrays.bin"), False, "not a project"),
        (
            replace_in_entry("objects.json", b'"class": "Fuzzy"', b'"class": "Popen"'),
            True,
            "not a project",
        ),
        (replace_in_entry("objects.json", b'"<f4"', b'"O"'), True, "not a project"),
        (
            replace_in_entry("objects.json", b'"repeats": 1', b'"repeats": -1'),
            True,
            "not a project",
        ),
        (replace_in_entry("objects.json", b'"inputs": ', b'"inputs": 9'), True, "not a project"),
    ],
)
def test_invalid_project_raises_input_error(modify_entries, update_checksums, message, tmp_path):
    path = write_modified_copy(VERSION_1_PATH, tmp_path / "p.moe", modify_entries, update_checksums)
    with pytest.raises(InputError, match=message):
        read_project(path)


def assert_run_matches(run, expected):
    assert run.finished_count == expected["finished"]
    assert sorted(note.text for note in run.notes) == sorted(expected["notes"])
    assert_contains(summarise_run(run), with_pooled_rmse(expected["summary"], run.dataset))
    for fold, expected_fold in zip(run.folds, expected["folds"], strict=False):
        x = fold.preprocessor.transform_inputs(run.dataset.x[:4])
        model = fold.model
        assert model.step_count == expected_fold["steps"]
        for step, key in ((0, "first"), (model.step_count - 1, "last")):
            np.testing.assert_allclose(
                model.build_committee(step)(x), expected_fold[key], rtol=1e-4, atol=1e-5
            )


def list_study_results(study):
    if study.key == "bias":
        return study.curves_by_size.tolist()
    return [None if outcome.error_message else outcome.error for outcome in study.outcomes]


@pytest.mark.parametrize("path", sorted(DIRECTORY.glob("*.moe")), ids=lambda path: path.stem)
def test_project_has_saved_results_before_and_after_saving_again(path, tmp_path):
    """The JSON file beside each project holds the results that version 0.2.0 computed."""
    expected = json.loads(path.with_suffix(".json").read_text("utf-8"))
    migrated = read_project(path)
    for project in (migrated, save_and_reopen(migrated, tmp_path)):
        assert expected["settings"].items() <= project.experiment.to_settings().items()
        assert_run_matches(project.run, expected["run"])
        for entry, expected_entry in zip(project.history, expected["history"], strict=True):
            assert entry.title == expected_entry["title"]
            assert entry.is_pinned == expected_entry["pinned"]
            assert_run_matches(entry.run, expected_entry)
        assert len(project.painting.class_codes) == expected["painted"]
        for key, expected_results in expected["studies"].items():
            study = project.studies[key.replace("comparison", "compare")]
            assert build_study_tabs(study)
            assert list_study_results(study) == expected_results
        assert run_to_completion(compose_frame(project.run, project.view)).panels["map"].blocks
        assert project.view == migrated.view


def test_migration_preserves_view_units_and_script():
    project = read_project(DIRECTORY / "categories.moe")
    dataset = project.loaded_data.dataset
    assert project.view.error_part == -3
    assert project.view.tab_keys["diagnostics"] == "breakdown"
    number_formats = [(column.unit, column.decimal_separator) for column in dataset.columns[:2]]
    assert number_formats == [("cm", ","), ("%", ",")]
    assert len(dataset.ambiguities) == 1
    assert run_to_completion(restore_table(project.loaded_data)).dataset is dataset
    namespace = {}
    exec(generate_python_script(project.loaded_data, project.experiment), namespace)
    train_row_count = len(project.run.folds[0].split.train_indices)
    assert namespace["result"]["folds"][0]["train_rows"] == train_row_count


def test_painting_shares_its_points_with_its_dataset():
    project = read_project(DIRECTORY / "painting.moe")
    assert project.loaded_data.dataset.x is project.painting.points


def test_migration_preserves_comparison_verdicts():
    comparison = read_project(DIRECTORY / "studies.moe").studies["compare"]
    row = build_study_tabs(comparison)["All machines"][1].rows[1]
    assert row.cells[-4:] == ["-3.2", "-18.3", "+11.8", "cannot tell"]
