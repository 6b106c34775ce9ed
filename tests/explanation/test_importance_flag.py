"""`run --importance` and its keyword."""

import moe_studio
from tests.helpers import run_cli


def test_flag_and_keyword_add_same_importance(capsys):
    args = "run", "ethanol", "--machine", "bagging", "--members", 3
    result = moe_studio.run("ethanol", machine="bagging", members=3, importance=True)
    assert run_cli(capsys, *args, "--importance", "--json")[1] == result
    entry = result["importance"][0]
    assert list(entry) == ["feature", "mean", "sd"]
    assert entry["mean"] > 0.3
    assert "Permutation importance" in run_cli(capsys, *args, "--importance")[1]
    assert "importance" not in run_cli(capsys, *args, "--json")[1]
