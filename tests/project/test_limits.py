"""Small files that expand in memory are refused, and the largest real projects are not."""

import hashlib
import json
import tracemalloc
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from moe_studio.common.errors import InputError
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import load_builtin_data, wrap_dataset
from moe_studio.project import memory_budget
from moe_studio.project.contents import Project
from moe_studio.studies.sweep import Sweep, build_sweep
from tests.helpers import build_experiment
from tests.project.helpers import read_project, save_and_reopen


def write_zip(path, entries, project_format=2, method=zipfile.ZIP_DEFLATED, level=1):
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in entries.items()}
    manifest = json.dumps({"format": project_format, "sha256": checksums})
    with zipfile.ZipFile(path, "w", method, compresslevel=level) as archive:
        for name, content in ({"manifest.json": manifest} | entries).items():
            archive.writestr(name, content)
    return path


def measure_peak_until_refused(path, message):
    """Return the peak bytes that opening `path` allocates before it fails with `message`."""
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            read_project(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def no_minimum_budget(monkeypatch):
    """Apply the ratio limits of large files to small files too."""
    monkeypatch.setattr(memory_budget, "MIN_BUDGET_BYTES", 0)


@pytest.mark.usefixtures("no_minimum_budget")
@pytest.mark.parametrize("element", [b"[],", b"{},", b"0.5,", b'"ab",'])
@pytest.mark.parametrize(
    ("name", "project_format"), [("project.json", 2), ("objects.json", 1), ("manifest.json", 2)]
)
def test_expanding_json_is_refused_before_parsing(element, name, project_format, tmp_path):
    content = b"[" + element * 1_000_000 + b"0]"
    path = write_zip(tmp_path / "p.moe", {name: content}, project_format)
    assert measure_peak_until_refused(path, "too large") < 3 * len(content)


@pytest.mark.usefixtures("no_minimum_budget")
def test_expanding_array_is_refused_before_unpacking(tmp_path):
    path = write_zip(tmp_path / "p.moe", {"x.npy": bytes(5_000_000)}, level=9)
    assert measure_peak_until_refused(path, "too large") < 5_000_000


@pytest.mark.usefixtures("no_minimum_budget")
def test_repeated_format_1_copies_are_refused(tmp_path):
    copies = [{"bytes": start, "shape": [1_000_000]} for start in range(100)]
    objects = json.dumps([{"class": "Project", "fields": {"files": copies}}]).encode()
    entries = {"objects.json": objects, "arrays.bin": bytes(1_000_100)}
    path = write_zip(tmp_path / "p.moe", entries, project_format=1)
    assert measure_peak_until_refused(path, "too large") < 20_000_000


def test_validation_stops_at_first_invalid_record(tmp_path):
    content = json.dumps({"datasets": [{}] * 20_000}).encode()
    path = write_zip(tmp_path / "p.moe", {"project.json": content})
    assert measure_peak_until_refused(path, "not a project") < 20_000_000


def test_unbounded_compression_method_is_refused(tmp_path):
    path = write_zip(tmp_path / "p.moe", {"x.npy": bytes(3_000_000)}, method=zipfile.ZIP_BZIP2)
    assert measure_peak_until_refused(path, "not a project") < 3_000_000


def test_project_larger_than_free_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(memory_budget, "get_available_memory", lambda: 1_000_000)
    path = write_zip(tmp_path / "p.moe", {"project.json": b"[" + b"[]," * 100_000 + b"0]"})
    with pytest.raises(InputError, match="free memory"):
        read_project(path)


@pytest.mark.slow
@pytest.mark.usefixtures("no_minimum_budget")
@pytest.mark.parametrize("round_count", [10, 20, 40])
def test_most_repetitive_sweep_opens(round_count, tmp_path):
    """AdaBoost on a fixed split gives identical folds, so its JSON compresses best."""
    dataset = load_builtin_data("moons").dataset
    loaded_data = wrap_dataset(replace(dataset, holdout_mask=np.arange(len(dataset.y)) % 2 == 0))
    experiment = build_experiment(machine="adaboost", members=round_count)
    sweep = run_to_completion(build_sweep(loaded_data, experiment, {"seed": [1]}).run(1))
    (outcome,) = sweep.outcomes
    first_fold = outcome.summary.folds[0]
    folds = [first_fold.model_copy(update={"repeat_number": index + 1}) for index in range(1000)]
    outcome = replace(outcome, summary=outcome.summary.model_copy(update={"folds": folds}))
    repeated_sweep = Sweep(sweep.trials * 4, (outcome,) * 4)
    project = Project(loaded_data, experiment, studies={"sweep": repeated_sweep})
    reopened_outcome = save_and_reopen(project, tmp_path).studies["sweep"].outcomes[-1]
    assert reopened_outcome.summary.to_document()["folds"] == [fold.to_document() for fold in folds]
