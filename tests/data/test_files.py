"""Check complete files against the `expected.json` in their directory."""

import json

import pytest

from moe_studio.cli import main
from tests.helpers import EXTERNAL_DATA_DIRECTORY, FIXTURES_DIRECTORY


def load_cases(directory):
    if not directory.exists():
        return [pytest.param(None, None, marks=pytest.mark.skip(reason=f"{directory} is absent"))]
    entries = json.loads((directory / "expected.json").read_text(encoding="utf-8"))
    return [
        pytest.param(directory / entry["file"], entry["expected"], id=entry["file"])
        for entry in entries
    ]


@pytest.mark.parametrize(
    ("path", "expected"), [*load_cases(FIXTURES_DIRECTORY), *load_cases(EXTERNAL_DATA_DIRECTORY)]
)
def test_file_loads_as_expected_and_trains(path, expected, capsys):
    status = main(["inspect", str(path), "--json"])
    stdout, stderr = capsys.readouterr()
    if "refusal_mentions" in expected:
        assert status == 2
        assert expected["refusal_mentions"] in stderr
        return
    result = json.loads(stdout)
    dimensions = result["rows"], len(result["features"]), len(result["classes"])
    assert dimensions == (expected["rows"], expected["features"], expected["classes"])
    assert expected["target"] in (None, result["target"])
    assert main(["run", str(path), "--json", "--epochs", "10"]) == 0
    assert 0 <= json.loads(capsys.readouterr().out)["error"] < 1


@pytest.mark.parametrize(
    ("name", "key", "expected_text"),
    [
        ("windows_1252.csv", "classes", "blå grøn rød"),
        ("na_is_a_class.csv", "classes", "EU NA SA"),
        ("label_spaces_case.xlsx", "notes", "merged"),
        ("quoted_nominal_string.arff", "notes", "remark (free text). Missing inputs: 1 cell"),
        ("one_member_class.csv", "notes", "'yew' has only 1 row"),
        ("id_leak.csv", "notes", "sample_no"),
    ],
)
def test_inspect_reports_classes_and_notes(name, key, expected_text, capsys):
    main(["inspect", str(FIXTURES_DIRECTORY / name), "--json"])
    assert expected_text in " ".join(json.loads(capsys.readouterr().out)[key])


def test_flags_override_inferred_roles(capsys):
    flags = "--number sample_no --ignore MASS --target 2 --task regression --json"
    main(["inspect", str(FIXTURES_DIRECTORY / "id_leak.csv"), *flags.split()])
    result = json.loads(capsys.readouterr().out)
    assert (result["target"], result["classes"]) == ("length", None)
    assert result["features"] == ["sample_no", "width", "kind"]
