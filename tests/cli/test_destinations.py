"""Tests that no command overwrites or deletes a file that it did not write."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from moe_studio.cli import run as run_command
from moe_studio.common.tasks import run_to_completion
from moe_studio.experiment.summary import summarise_run
from moe_studio.export.printing import renderer
from moe_studio.export.script import generate_python_script
from moe_studio.files import write_atomic
from moe_studio.project.file import open_project
from tests.helpers import FAULTS_DIRECTORY, FIXTURES_DIRECTORY, read_image, run_cli

FORMAT_1_PROJECT_PATH = FIXTURES_DIRECTORY / "projects" / "version-1.moe"
BASE_DATA_PATH = FAULTS_DIRECTORY / "base.csv"


@pytest.fixture
def project_path(tmp_path, capsys):
    path = tmp_path / "p.moe"
    run_cli(capsys, "run", BASE_DATA_PATH, "--machine", "single", "--epochs", 3, "--save", path)
    return path


@pytest.fixture
def stub_renderer(monkeypatch):
    monkeypatch.setattr(renderer, "render_figure", lambda figure, *_: figure.title.encode())


@pytest.mark.slow
def test_export_preserves_user_files_and_removes_stale_figures(
    project_path, tmp_path, capsys, stub_renderer
):
    output_directory = tmp_path / "out"
    output_directory.mkdir()
    for name in ("run.py", "figure-mine.png"):
        (output_directory / name).write_text("mine")
    args = "export", project_path, "--out", output_directory
    exit_status, output = run_cli(capsys, *args)
    assert exit_status == 2
    assert "run.py" in output
    assert "--force" in output
    assert {path.read_text() for path in output_directory.iterdir()} == {"mine"}

    assert run_cli(capsys, *args, "--force")[0] == 0
    assert run_cli(capsys, *args, "--format", "svg", "--dpi", 72)[0] == 0
    assert [path.name for path in output_directory.glob("*.png")] == ["figure-mine.png"]

    script_path = output_directory / "run.py"
    script_path.write_text(script_path.read_text() + "# edited")
    assert run_cli(capsys, *args)[0] == 2


def test_predict_overwrites_only_prediction_files(project_path, tmp_path, capsys):
    data_path = Path(shutil.copy(BASE_DATA_PATH, tmp_path))
    args = "predict", project_path, FAULTS_DIRECTORY / "new_ids.csv", "--out"
    assert run_cli(capsys, *args, data_path)[0] == 2
    assert data_path.read_bytes() == BASE_DATA_PATH.read_bytes()
    output_path = tmp_path / "out.csv"
    assert [run_cli(capsys, *args, output_path)[0] for _ in range(2)] == [0, 0]
    output_path.write_bytes(output_path.read_bytes().replace(b"\r\n", b",my remarks\r\n", 1))
    assert run_cli(capsys, *args, output_path)[0] == 2
    assert run_cli(capsys, *args, data_path, "--force")[0] == 0


def test_screenshot_does_not_overwrite_other_image(tmp_path, capsys):
    image_path = tmp_path / "photo.png"
    Image.new("RGB", (2, 2)).save(image_path)
    _, output = run_cli(capsys, "screenshot", "--out", image_path)
    assert "--force" in output
    assert read_image(image_path).size == (2, 2)


@pytest.mark.slow
def test_saving_to_existing_project_appends_run(tmp_path, capsys):
    path = Path(shutil.copy(FORMAT_1_PROJECT_PATH, tmp_path))
    original_project = run_to_completion(open_project(path))
    for seed in [*range(6), 5]:
        args = "run", "sonar", "--epochs", 2, "--seed", seed, "--save", path
        assert run_cli(capsys, *args)[0] == 0
    project = run_to_completion(open_project(path))
    expected_summaries = [summarise_run(entry.run) for entry in original_project.history]
    assert [summarise_run(entry.run) for entry in project.history[:8]] == expected_summaries
    assert len(project.history) == 14
    assert set(project.studies) == set(original_project.studies)
    assert project.run is project.history[-1].run
    assert project.history[8].run.dataset is project.run.dataset is project.loaded_data.dataset
    np.testing.assert_array_equal(project.painting.points, original_project.painting.points)


@pytest.mark.parametrize("name", ["notes.moe", "absent/p.moe"])
def test_destination_is_validated_before_training(name, tmp_path, capsys, monkeypatch):
    (tmp_path / "notes.moe").write_text("mine")
    monkeypatch.setattr(run_command, "run_experiment", lambda *_: pytest.fail("Training started"))
    assert run_cli(capsys, "run", "speech", "--save", tmp_path / name)[0] == 2
    assert (tmp_path / "notes.moe").read_text() == "mine"


def test_only_temporary_files_of_exited_processes_are_removed(tmp_path):
    exited_process = subprocess.Popen([sys.executable, "-c", ""])
    exited_process.wait()
    retained_names = {f".a.moe.{os.getpid()}-0123abcd.part", "film.part", ".mine.part"}
    for name in (*retained_names, f".a.moe.{exited_process.pid}-0123abcd.part"):
        (tmp_path / name).touch()
    write_atomic(tmp_path / "b.csv", b"")
    assert {path.name for path in tmp_path.iterdir()} == {*retained_names, "b.csv"}


def test_script_for_file_named_like_bundled_dataset_trains_on_that_file(tmp_path, capsys):
    data_path = shutil.copy(BASE_DATA_PATH, tmp_path / "sonar")
    _, summary = run_cli(capsys, "run", data_path, "--json", "--save", tmp_path / "p.moe")
    project = run_to_completion(open_project(tmp_path / "p.moe"))
    script_globals = {}
    exec(generate_python_script(project.loaded_data, project.experiment), script_globals)
    assert script_globals["result"]["folds"] == summary["folds"]
