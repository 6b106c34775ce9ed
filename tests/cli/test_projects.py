"""Tests of the commands that read a saved project."""

import json
import re
import shutil
import zipfile
from html import escape

import pytest

import moe_studio
from moe_studio.cli import main
from tests.helpers import FIXTURES_DIRECTORY


@pytest.fixture
def saved_project(tmp_path, capsys):
    """The path and the JSON summary of a project whose data file has been deleted."""
    data_path = tmp_path / "trees.csv"
    project_path = str(tmp_path / "trees.moe")
    csv_text = (FIXTURES_DIRECTORY / "title_rows.csv").read_text()
    data_path.write_text(csv_text.replace("oak", "<b>x</b>"))
    main(["run", str(data_path), "--experts", "2", "--seed", "4", "--json", "--save", project_path])
    data_path.unlink()
    return project_path, json.loads(capsys.readouterr().out)


def test_rerunning_project_reproduces_saved_results(saved_project, capsys, tmp_path):
    project_path, saved_summary = saved_project
    main(["run", project_path, "--json"])
    summary = json.loads(capsys.readouterr().out)
    assert summary["folds"] == saved_summary["folds"] == moe_studio.run(project_path)["folds"]
    assert "saved error is the same" in summary["notes"][-1]
    assert moe_studio.run(project_path, machine="single")["settings"]["seed"] == 4
    assert tmp_path.name.encode() not in zipfile.ZipFile(project_path).read("project.json")


def test_predict_writes_all_rows_and_rejects_invalid_output_or_fold(
    saved_project, tmp_path, capsys
):
    project_path, _ = saved_project
    new_rows_path = shutil.copy(FIXTURES_DIRECTORY / "semicolon_decimal_comma.csv", tmp_path)
    output_path = tmp_path / "out.csv"
    args = "predict", project_path, new_rows_path, "--out"
    assert main([*args, str(output_path)]) == 0
    assert "retrained on all" in capsys.readouterr().out
    assert len(output_path.read_text(encoding="utf-8-sig").splitlines()) == 49
    assert main([*args, new_rows_path]) == 2
    assert main([*args, str(output_path), "--fold", "3"]) == 2


@pytest.mark.slow
def test_export_writes_all_figures_and_tables_and_self_contained_report(saved_project, tmp_path):
    project_path, _ = saved_project
    output_directory = tmp_path / "out"
    options = "--out", str(output_directory), "--format", "svg", "--dpi", "72"
    assert main(["export", project_path, *options]) == 0
    report_html = (output_directory / "report.html").read_text(encoding="utf-8")
    assert report_html.count("><img alt") == len(list(output_directory.glob("*.svg"))) == 15
    assert report_html.count("<b>Table ") == len(list(output_directory.glob("*.tex"))) == 15
    assert set(re.findall(r'(?:src|href)="(\w+)', report_html)) == {"data"}
    captions = re.findall("<figcaption>(.*?)</figcaption>", report_html)
    assert all("(Run 1" in caption for caption in captions)
    (settings_text,) = re.findall(r">Run 1: [^<]*</h4>\n<dl>(.*?)</dl>", report_html, re.DOTALL)
    for expected_text in ("trees.csv", "Experts: 2", "seed: 4", "2-fold CV"):
        assert expected_text in settings_text
    assert report_html.count("seed: 4") == 1
    assert moe_studio.__version__ in report_html
    assert re.findall('href="#(.*?)"', report_html) == re.findall('id="(.*?)"', report_html)
    assert (output_directory / "report.pdf").read_bytes().startswith(b"%PDF")
    assert "Alexandre" in report_html
    assert escape("<b>x</b>") in report_html
    assert "<b>x</b>" not in report_html


def test_api_rejects_unknown_setting():
    with pytest.raises(ValueError, match="No such setting: expert"):
        moe_studio.run("speech", expert=2)
