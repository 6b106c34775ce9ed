"""Saving and opening preserve results, and invalid files and failed writes lose nothing."""

import multiprocessing
import re
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moe_studio.common.errors import InputError
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import load_source
from moe_studio.data.source import DataSource
from moe_studio.experiment.summary import summarise_run
from moe_studio.machines import MACHINES
from moe_studio.project import archive
from moe_studio.project.contents import Project
from tests.helpers import train_experiment
from tests.project.helpers import (
    VERSION_1_PATH,
    read_project,
    replace_in_entry,
    save_and_reopen,
    write_modified_copy,
    write_project,
)


def build_trained_project(dataset_name, **settings):
    loaded_data = run_to_completion(load_source(DataSource(dataset_name)))
    run = train_experiment(loaded_data.dataset, **settings)
    return Project(loaded_data, run.experiment, run)


@pytest.mark.parametrize("kind", MACHINES)
def test_reopened_project_has_same_results_and_snapshots(kind, tmp_path):
    original = build_trained_project("moons", machine=kind, epochs=12, members=3)
    reopened = save_and_reopen(original, tmp_path)
    assert summarise_run(reopened.run) == summarise_run(original.run)
    assert reopened.run.is_result_of(reopened.loaded_data.dataset, reopened.experiment)
    for original_fold, reopened_fold in zip(original.run.folds, reopened.run.folds, strict=True):
        _, holdout_rows = original_fold.prepare_rows()
        np.testing.assert_array_equal(
            original_fold.model.build_committee(1)(holdout_rows.x),
            reopened_fold.model.build_committee(1)(holdout_rows.x),
        )


@given(offset_fraction=st.floats(0, 0.999), is_truncated=st.booleans())
def test_truncation_or_corrupt_byte_is_detected_or_harmless(
    tmp_path_factory, offset_fraction, is_truncated
):
    content = bytearray(VERSION_1_PATH.read_bytes())
    offset = int(offset_fraction * len(content))
    content[offset] ^= 0x55
    path = tmp_path_factory.getbasetemp() / "bad.moe"
    path.write_bytes(content[:offset] if is_truncated else content)
    try:
        summary = summarise_run(read_project(path).run)
    except InputError:
        return
    assert not is_truncated
    assert summary == summarise_run(read_project(VERSION_1_PATH).run)


def test_oversized_project_is_neither_opened_nor_written(monkeypatch, tmp_path):
    project = read_project(VERSION_1_PATH)
    path = tmp_path / "p.moe"
    path.write_text("old")
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="too large"):
        read_project(VERSION_1_PATH)
    with pytest.raises(InputError, match="too large"):
        write_project(project, path)
    assert path.read_text() == "old"


def test_full_disk_preserves_previous_file(tmp_path):
    resource = pytest.importorskip("resource")
    project = read_project(VERSION_1_PATH)
    path = tmp_path / "p.moe"
    path.write_text("old")
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, hard_limit))
    try:
        with pytest.raises(InputError, match="Cannot write"):
            write_project(project, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def save_until_killed(projects, path):
    while True:
        for project in projects:
            write_project(project, path)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.slow
def test_process_killed_while_saving_leaves_old_or_new_project(tmp_path):
    projects = [build_trained_project("speech", seed=seed) for seed in (0, 1)]
    path = write_project(projects[0], tmp_path / "p.moe")
    valid_summaries = [summarise_run(project.run) for project in projects]
    delays = np.random.default_rng(0).uniform(0.005, 0.06, 2000)
    for kill_count, delay_seconds in enumerate(delays):
        if kill_count >= 30 and list(tmp_path.glob(".*.part")):
            break
        process = multiprocessing.get_context("fork").Process(
            target=save_until_killed, args=(projects, path)
        )
        process.start()
        time.sleep(delay_seconds)
        process.kill()
        process.join()
        assert summarise_run(read_project(path).run) in valid_summaries
    assert list(tmp_path.glob(".*.part")), "No process was killed during a save"


@pytest.fixture(scope="module")
def current_format_path(tmp_path_factory):
    return write_project(read_project(VERSION_1_PATH), tmp_path_factory.mktemp("saved") / "p.moe")


@pytest.mark.parametrize(
    ("modify_entries", "update_checksums", "message"),
    [
        (replace_in_entry("project.json", b'"error": 0.', b'"error": 0.0'), False, "altered"),
        (replace_in_entry("datasets/0/x.npy", b"'<f8'", b"'<i8'"), False, "altered"),
        (replace_in_entry("datasets/0/x.npy", b"'<f8'", b"'|O8'"), True, "not a project"),
        (lambda entries: entries.pop("datasets/0/x.npy"), True, "not a project"),
        (
            replace_in_entry("project.json", b'"repeats": 1', b'"repeats": -1'),
            True,
            "not a project",
        ),
        (replace_in_entry("project.json", b'"inputs": ', b'"inputs": 9'), True, "not a project"),
        (
            replace_in_entry("manifest.json", b'"format": 3', b'"format": 4'),
            False,
            "newer version.*format 4",
        ),
    ],
)
def test_invalid_project_raises_input_error(
    modify_entries, update_checksums, message, current_format_path, tmp_path
):
    path = write_modified_copy(
        current_format_path, tmp_path / "p.moe", modify_entries, update_checksums
    )
    with pytest.raises(InputError, match=message):
        read_project(path)


@pytest.mark.parametrize(
    ("old_json", "new_json", "unknown_name"),
    [
        (b'"history": ', b'"marks": [], "history": ', "marks"),
        (b'"gate": {"inputs"', b'"gate": {"bias": 1, "inputs"', "bias"),
        (b'"training": {', b'"training": {"decay": 1, ', "decay"),
        (b'"kind": "single"', b'"kind": "hedge"', "hedge"),
        (b'"trials": ', b'"tests": 1, "trials": ', "tests"),
        (b'"matches": ', b'"priority": 1, "matches": ', "priority"),
        (b'"plan": {', b'"plan": {"momentum": 1, ', "momentum"),
        (b'"history": ', b'"run_index": 0, "history": ', "run_index"),
    ],
)
def test_unknown_name_is_reported_as_from_newer_version(
    old_json, new_json, unknown_name, current_format_path, tmp_path
):
    modify_entries = replace_in_entry("project.json", old_json, new_json)
    path = write_modified_copy(
        current_format_path, tmp_path / "p.moe", modify_entries, update_checksums=True
    )
    with pytest.raises(InputError, match=f"newer version.*{unknown_name}"):
        read_project(path)


def test_manual_example_reads_project_without_this_package(tmp_path, monkeypatch):
    project = build_trained_project("speech", machine="single")
    write_project(project, tmp_path / "project.moe")
    manual = (Path(__file__).parents[2] / "docs/projects.md").read_text(encoding="utf-8")
    code = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    monkeypatch.chdir(tmp_path)
    namespace = {}
    exec(code, namespace)
    assert "moe_studio" not in code
    assert namespace["error"] == project.run.folds[0].measure().error
