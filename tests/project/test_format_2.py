"""Projects that version 0.3.0 saved open with the results that it computed."""

import io
import json
import zipfile
from dataclasses import fields, replace

import numpy as np
import pytest

from moe_studio.common.tasks import run_to_completion
from moe_studio.experiment.summary import summarise_run
from moe_studio.export.reports.user_report import rebuild_report_item
from moe_studio.figures.frame import compose_frame
from moe_studio.figures.scene.projection import Plane
from moe_studio.figures.scene.scene import View
from moe_studio.figures.spec.description import Table
from moe_studio.machines import MACHINES
from moe_studio.machines.average import ValidationMembers
from moe_studio.studies.comparison import summarise_comparison
from moe_studio.studies.replication import summarise_replication
from moe_studio.studies.sweep import summarise_sweep
from tests.helpers import assert_contains
from tests.project.helpers import PROJECTS_DIRECTORY, read_project, write_project
from tests.project.migration import update_expected_document, update_expected_run
from tests.project.pooling import with_pooled_rmse

DIRECTORY = PROJECTS_DIRECTORY / "format-2"
PROJECT_NAMES = ["machines", "regression", "studies", "painting", "test-file", "view"]
#: Results that are recomputed from float32 weights depend on the processor's kernels.
FLOAT32_TOLERANCE = {"rel": 1e-4, "abs": 1e-5}


def open_fixture(name):
    return read_project(DIRECTORY / f"{name}.moe")


def read_expected(name):
    return json.loads((DIRECTORY / f"{name}.json").read_text("utf-8"))


def read_document(path):
    """Return `project.json` with its arrays as lists and its files as bytes."""
    with zipfile.ZipFile(path) as archive:

        def resolve_reference(value):
            if list(value) == ["npy"]:
                return np.load(io.BytesIO(archive.read(value["npy"]))).tolist()
            return archive.read(value["file"]) if list(value) == ["file"] else value

        return json.loads(archive.read("project.json"), object_hook=resolve_reference)


def measure_fold(fold):
    model = fold.model
    x = fold.preprocessor.transform_inputs(fold.dataset.x[:4])
    train_rows = fold.prepare_rows()[0]
    last_step = model.step_count - 1
    result = {"steps": model.step_count}
    for key, step in (("first", 0), ("last", last_step)):
        committee = model.build_committee(step)
        outputs = committee.predict_probabilities(x) if fold.dataset.classes else committee(x)
        result[key] = outputs.tolist()
    if hasattr(model, "sample_seed"):
        result["last_sample"] = model.compute_sample_counts(last_step, len(train_rows)).tolist()
    if getattr(model, "sample_seeds", None):
        result["last_sample"] = model.compute_sample_counts(last_step, train_rows).tolist()
    if getattr(model, "validation_members", None):
        errors = ValidationMembers(model.validation_members, model.validation_rows).measure_errors(
            last_step, train_rows
        )
        result["twin_validation_errors"] = errors.validation_errors.tolist()
    return result


def measure_run(run):
    return {
        "finished": run.finished_count,
        "notes": [note.text for note in run.notes],
        "summary": summarise_run(run),
        "folds": [measure_fold(fold) for fold in run.folds],
    }


@pytest.mark.parametrize("name", PROJECT_NAMES)
def test_runs_have_saved_results(name):
    project = open_fixture(name)
    expected = read_expected(name)
    for run, expected_run in zip(
        [project.run, *(entry.run for entry in project.history)],
        [expected["run"], *expected["history"]],
        strict=True,
    ):
        expected_run["summary"] = with_pooled_rmse(expected_run["summary"], run.dataset)
        update_expected_run(expected_run)
    assert_contains(project.experiment.to_settings(), expected["settings"])
    assert_contains(measure_run(project.run), expected["run"], **FLOAT32_TOLERANCE)
    history = [
        {"title": entry.title, "pinned": entry.is_pinned} | measure_run(entry.run)
        for entry in project.history
    ]
    assert_contains(history, expected["history"], **FLOAT32_TOLERANCE)
    assert run_to_completion(compose_frame(project.run, project.view)).panels["map"].blocks


@pytest.mark.parametrize("name", PROJECT_NAMES)
def test_saving_again_keeps_every_key_and_value(name, tmp_path):
    saved_path = write_project(open_fixture(name), tmp_path / "project.moe")
    expected = update_expected_document(read_document(DIRECTORY / f"{name}.moe"))
    assert_contains(read_document(saved_path), expected)


def test_fixtures_cover_every_machine():
    kinds = {entry.run.experiment.machine.kind for entry in open_fixture("machines").history}
    assert kinds == set(MACHINES)


def test_studies_have_saved_results():
    studies = open_fixture("studies").studies
    comparison = studies["compare"]
    dataset_names = [
        comparison.trials[trial_range[0]].loaded_data.title
        for trial_range in comparison.trial_ranges
    ]
    bias = studies["bias"]
    actual = {
        "compare": summarise_comparison(comparison, dataset_names),
        "sweep": summarise_sweep(studies["sweep"]),
        "paper": summarise_replication(studies["paper"]),
        "bias": {
            "noise": bias.noise_variance,
            "sampling_error": bias.sampling_error,
            "by_members": bias.curves_by_size.tolist(),
            "one_by_epoch": bias.member_curves_by_epoch.tolist(),
            "committee_by_epoch": bias.committee_curves_by_epoch.tolist(),
        },
    }
    assert_contains(actual, read_expected("studies")["studies"])


@pytest.mark.parametrize("name", ["studies", "view"])
def test_every_report_item_renders(name):
    items = open_fixture(name).report.items
    for item, expected in zip(items, read_expected(name)["report"], strict=True):
        assert (item.origin, item.text) == (expected["origin"], expected["text"])
        if item.origin != "text":
            (block,) = run_to_completion(rebuild_report_item(item))
            assert isinstance(block, Table) == expected["is_table"]


def test_view_keeps_every_saved_field():
    expected = View(
        fold_index=1,
        step=3,
        shows_mean=True,
        divisor=12.0,
        plane=Plane("inputs", "x2", "x1"),
        view_limits=((-1.5, 2.5), (-1.0, 1.5)),
        member_index=1,
        row_index=7,
        node_experts=range(2, 4),
        error_part=1,
        tab_keys={"map": "decisions"},
        probe_inputs=(0.25, 0.5),
        layer_overrides={"mistakes": False, "training": True},
        isolated_class=1,
        has_log_step_axis=True,
        shows_bound_equation=True,
    )
    default_fields = {
        field.name
        for field in fields(View)
        if getattr(expected, field.name) == getattr(View(), field.name)
    }
    assert default_fields == {
        "accepted_warnings",
        "dependence_input",
        "gate_weight_index",
        "expert_weight_index",
        "highlighted_member",
        "muted_members",
        "dragged_points",
    }
    project = open_fixture("view")
    assert project.view == expected
    assert project.report.items[0].view == replace(expected, muted_members=(0,))


def test_painting_keeps_points_and_names():
    project = open_fixture("painting")
    painting = project.painting
    assert len(painting.class_codes) == read_expected("painting")["painted"]
    assert painting.axis_names == ("width", "length")
    assert painting.classes == ("left", "right", "top")
    assert painting.is_source_of(project.loaded_data.dataset)


def test_rows_of_holdout_file_stay_held_out():
    loaded_data = open_fixture("test-file").loaded_data
    assert loaded_data.source.holdout_file.name == "new fields.csv"
    assert loaded_data.dataset.holdout_mask.tolist() == [False] * 60 + [True] * 24
