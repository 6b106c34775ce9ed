"""The generated API reference, docs/api.md."""

import inspect

import pytest

import moe_studio
from docs.api_reference import OUTPUT_PATH, build_reference


def test_api_reference_matches_docstrings():
    actual = OUTPUT_PATH.read_text(encoding="utf-8")
    assert actual == build_reference(), "Regenerate it: python docs/api_reference.py"


@pytest.mark.parametrize("name", moe_studio.__all__)
def test_api_reference_lists_every_parameter(name):
    section = build_reference().split(f"\n## {name}\n")[1].split("\n## ")[0].replace("**", "")
    parameter_names = inspect.signature(getattr(moe_studio, name)).parameters
    assert [parameter for parameter in parameter_names if f"| `{parameter}` |" not in section] == []
