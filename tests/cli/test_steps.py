"""Preparation steps in commands, scripts, projects and reports."""

import json
import shlex

import pytest

import moe_studio
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import restore_table
from moe_studio.data.steps.documents import build_steps
from moe_studio.export.script import generate_python_script
from moe_studio.figures.spec.formatting import format_settings
from moe_studio.project.file import open_project
from tests.data.tables import build_salaries_csv
from tests.helpers import run_cli

DOCUMENTS = [
    {"step": "log_transform", "column": "Hits"},
    {"step": "filter_rows", "column": "Hits", "action": "drop", "operator": "<", "values": [3.5]},
    {"step": "rename_labels", "column": "League", "labels": {"A": "it's A"}},
    {"step": "bin", "column": "Years", "thresholds": [5, 10]},
    {"step": "mark_missing", "column": "Division", "values": ["E"]},
    {"step": "correct_cell", "column": "Division", "line": 4, "value": "E"},
]
KEYWORDS = {"skip_lines": [3, 9], "log_transform": "Salary", "test_rows": "31-40"}
FLAGS = [
    *("--target", "Salary", "--machine", "single", "--epochs", 20),
    *("--skip-lines", 3, "--skip-lines", 9, "--log-transform", "Salary", "--test-rows", "31-40"),
    *(arg for document in DOCUMENTS for arg in ("--prepare", json.dumps(document))),
]


@pytest.fixture
def salaries_path(tmp_path):
    path = tmp_path / "salaries.csv"
    path.write_text(build_salaries_csv())
    return path


def test_flags_keywords_and_printed_flags_agree(capsys, salaries_path):
    _, expected = run_cli(capsys, "run", salaries_path, *FLAGS, "--json")
    assert [fold["holdout_rows"] for fold in expected["folds"]] == [10]
    settings = {"roles": {"Salary": "target"}, "machine": "single", "epochs": 20}
    result = moe_studio.run(salaries_path, steps=DOCUMENTS, **KEYWORDS, **settings)
    assert result["error"] == expected["error"]
    _, output = run_cli(capsys, "run", salaries_path, *FLAGS)
    assert "target: log(Salary)" in output
    flags = shlex.split(output[output.index("--machine") : output.index("31-40") + 5])
    _, result = run_cli(capsys, "run", salaries_path, "--target", "Salary", *flags, "--json")
    assert result["error"] == expected["error"]


def test_project_script_and_report_keep_the_steps(capsys, salaries_path, tmp_path):
    project_path = tmp_path / "steps.moe"
    _, expected = run_cli(capsys, "run", salaries_path, *FLAGS, "--save", project_path, "--json")
    project = run_to_completion(open_project(project_path))
    loaded_data = project.loaded_data
    assert loaded_data.steps == build_steps(DOCUMENTS, **KEYWORDS)
    assert run_to_completion(restore_table(loaded_data)).dataset is loaded_data.dataset
    settings_text = format_settings(loaded_data.dataset, project.experiment)
    assert all(step.describe() in settings_text for step in loaded_data.steps)
    script = generate_python_script(loaded_data, project.experiment)
    assert "steps=[" in script
    namespace = {}
    exec(script, namespace)
    assert namespace["result"]["error"] == expected["error"]
    status, output = run_cli(capsys, "run", project_path, "--log-transform", "Hits")
    assert status == 2
    assert "cannot be used with a project" in output


def test_malformed_line_error_names_the_flag(capsys, salaries_path):
    salaries_path.write_text(build_salaries_csv() + "Extra X,1,2,A,3,E,4\n")
    status, output = run_cli(capsys, "inspect", salaries_path)
    assert status == 2
    assert "--skip-lines 62" in output
    assert run_cli(capsys, "inspect", salaries_path, "--skip-lines", 62, "--json")[1]["rows"] == 60
