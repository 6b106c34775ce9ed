"""A run that the user saved stays in the history, whatever is trained or saved afterwards."""

import threading
from dataclasses import replace

import pytest

from moe_studio.cli import main
from moe_studio.cli import run as run_command
from moe_studio.experiment import history
from moe_studio.experiment.history import append_run, find_history_entry
from moe_studio.project.file import save_project
from tests.helpers import train_experiment
from tests.project.helpers import PROJECTS_DIRECTORY, read_project, write_project


def save_run(path, seed, data="moons"):
    flags = f"--machine single --epochs 1 --seed {seed} --json".split()
    assert main(["run", str(data), *flags, "--save", str(path)]) == 0


def read_seeds(path):
    return [entry.run.experiment.evaluation.seed for entry in read_project(path).history]


def add_run(project):
    """Return the history of `project` with a new, unsaved run appended."""
    run = train_experiment(project.loaded_data.dataset, machine="single", epochs=1, seed=99)
    return append_run(project.history, project.loaded_data, run, 0)


@pytest.fixture(autouse=True)
def short_history(monkeypatch):
    monkeypatch.setattr(history, "MAX_UNPINNED_RUNS", 1)


def test_runs_saved_by_command_are_not_evicted(tmp_path):
    for seed in range(3):
        save_run(tmp_path / "p.moe", seed)
    assert len(add_run(read_project(tmp_path / "p.moe"))) == 4


@pytest.mark.parametrize("format_name", ["format-1", "format-2"])
def test_runs_of_older_formats_are_not_evicted(format_name):
    project = read_project(PROJECTS_DIRECTORY / format_name / "machines.moe")
    unpinned_entries = tuple(replace(entry, is_pinned=False) for entry in project.history)
    project = replace(project, history=unpinned_entries)
    assert add_run(project)[:-1] == project.history


def test_autosave_does_not_mark_runs_as_saved(tmp_path):
    path = tmp_path / "p.moe"
    save_run(path, 0)
    project = read_project(path)
    write_project(replace(project, history=add_run(project)), path, is_autosave=True)
    assert [entry.is_saved for entry in read_project(path).history] == [True, False]


def test_saved_run_is_kept_if_retraining_gives_another_error():
    project = read_project(PROJECTS_DIRECTORY / "format-2" / "view.moe")
    saved_run = project.history[-1].run
    new_run = replace(
        train_experiment(saved_run.dataset, epochs=1), experiment=saved_run.experiment
    )
    entries = append_run(project.history, project.loaded_data, new_run, 0)
    assert [entry.run for entry in entries[-2:]] == [saved_run, new_run]
    assert find_history_entry(entries, new_run.dataset, new_run.experiment).run is new_run


@pytest.mark.parametrize("is_project_also_input", [False, True])
def test_save_during_training_is_kept(is_project_also_input, tmp_path, monkeypatch):
    path = tmp_path / "p.moe"
    save_run(path, 0)
    run_experiment = run_command.run_experiment

    def run_after_other_command(dataset, experiment):
        if experiment.evaluation.seed == 2:
            save_run(path, 1)
        return run_experiment(dataset, experiment)

    monkeypatch.setattr(run_command, "run_experiment", run_after_other_command)
    save_run(path, 2, path if is_project_also_input else "moons")
    assert read_seeds(path) == [0, 1, 2]


def test_save_during_another_save_waits(tmp_path, monkeypatch):
    path = tmp_path / "p.moe"
    other_command = threading.Thread(target=save_run, args=(path, 1))

    def save_after_starting_other_command(project, path):
        if project.experiment.evaluation.seed == 0:
            other_command.start()
            other_command.join(0.5)  # Without the lock it finishes here, and is overwritten.
        return save_project(project, path)

    monkeypatch.setattr(run_command, "save_project", save_after_starting_other_command)
    save_run(path, 0)
    other_command.join()
    assert read_seeds(path) == [0, 1]
    assert list(tmp_path.iterdir()) == [path]
