"""The setup script, and the helpers that other tests rely on."""

import subprocess
import sys

import pytest

import studio
from tests.helpers import build_experiment


def test_environment_is_recreated_only_for_another_interpreter(tmp_path, monkeypatch):
    commands = []
    monkeypatch.setattr(studio, "run_command", lambda *command: commands.append(command))
    python_path = studio.ensure_environment(tmp_path)
    python_path.parent.mkdir()
    python_path.touch()
    studio.ensure_environment(tmp_path)
    assert len(commands) == 1
    monkeypatch.setattr(sys, "version", "3.99.0")
    studio.ensure_environment(tmp_path)
    assert [command[1:] for command in commands] == [("-m", "venv", "--clear", tmp_path)] * 2


def test_unsupported_python_exits_with_one_line_error():
    code = "import sys; sys.version_info = (3, 13); sys.version = '3.13.0'; import studio"
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=studio.ROOT, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert result.stderr == "MoE Studio needs Python 3.14 or newer, but this is 3.13.0.\n"


def test_build_experiment_rejects_unknown_setting():
    with pytest.raises(TypeError, match="epoch"):
        build_experiment(epoch=3)
