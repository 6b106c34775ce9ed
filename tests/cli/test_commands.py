"""Tests of the output, error messages and exit statuses of the commands."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from matplotlib.image import imread

import moe_studio
from moe_studio.cli import main
from moe_studio.common.tasks import run_to_completion
from moe_studio.figures.frame import compose_frame
from moe_studio.figures.scene.scene import View
from moe_studio.machines import MACHINES
from tests.helpers import (
    read_image,
    run_cli,
    run_cli_subprocess,
    train_and_summarise,
    train_experiment,
)


def test_run_prints_one_json_document(capsys):
    assert main(["run", "sonar", "--experts", "2", "--gate-hidden", "6", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary == train_and_summarise("sonar", experts=2, gate_hidden=6)
    assert {"error", "error_sd", "bound", "notes", "folds"} <= set(summary)
    gate_summary = summary["folds"][0]["gate"]
    assert set(gate_summary) == {"rows", "weights", "effective_weights", "train_error"}


def test_run_prints_holdout_error_and_reports_unused_flags(capsys):
    main(["run", "speech", "--machine", "single", "--experts", "4"])
    output = capsys.readouterr().out
    expected_error = train_and_summarise("speech", machine="single")["error"]
    assert f"Holdout error: {100 * expected_error:.1f} %" in output
    assert "No effect with these settings: --experts" in output


def test_inspect_reports_rows_features_target_and_classes(capsys):
    main(["inspect", "speech", "--json"])
    summary = json.loads(capsys.readouterr().out)
    assert summary["rows"] == 608
    assert summary["features"] == ["F1", "F2"]
    assert summary["target"] == "vowel"
    assert summary["classes"] == ["heed", "hid", "hod", "hud"]
    main(["inspect", "mcycle", "--json"])
    assert json.loads(capsys.readouterr().out)["classes"] is None


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("run nowhere.csv", "Cannot open nowhere.csv"),
        ("run speach", "Try speech"),
        ("run speech --experts 0", "Experts must be a whole number from 1 to 16"),
        ("run speech --fuzziness nan", "Fuzziness must be"),
        ("run speech --epochs many", "Epochs must be"),
        ("run speech --protocol loo", "one of swap, holdout, kfold"),
        ("run speech --machine hedge", "Machine must be one of"),
        ("run speech --divisor 0", "Divisor must be"),
        ("run speech --target F9", "no column 'F9'"),
        ("run mcycle --machine fuzzy", "numeric target"),
    ],
)
def test_invalid_input_prints_one_error_line(command_line, message, capsys):
    assert main(command_line.split()) == 2
    stdout, stderr = capsys.readouterr()
    assert stdout == ""
    assert stderr.count("\n") == 1
    assert message in stderr


@pytest.mark.slow
def test_screenshot_works_without_display(tmp_path):
    process = run_cli_subprocess("screenshot", "--out", tmp_path / "window.png", "--theme", "dark")
    assert (process.returncode, process.stderr) == (0, "")
    pixels = imread(tmp_path / "window.png")
    assert pixels.shape[:2] == (768, 1366)
    assert pixels[..., :3].mean() < 0.4
    is_orange = abs(pixels[100:400, 300:850, :3] - (0.9, 0.62, 0)).max(axis=2) < 0.1
    assert is_orange.sum() > 300  # The map shows the rows of the second expert.


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems always have a display")
@pytest.mark.parametrize(
    ("environment", "advice"),
    [({}, "no display"), ({"QT_QPA_PLATFORM": "no-such-plugin"}, "apt-get install")],
)
def test_window_startup_failure_prints_advice(environment, advice):
    process = run_cli_subprocess(**environment)
    assert process.returncode == 2
    assert advice in process.stderr


def test_missing_qt_library_is_reported_without_traceback(tmp_path):
    (tmp_path / "PySide6.py").write_text("raise ImportError('libEGL.so.1: cannot open')")
    # The native error dialog would block until it is clicked.
    (tmp_path / "sitecustomize.py").write_text(
        "from moe_studio import crash_log; crash_log.show_native_error_dialog = len"
    )
    process = run_cli_subprocess(PYTHONPATH=str(tmp_path), QT_QPA_PLATFORM="offscreen")
    assert process.returncode == 2
    assert "libEGL.so.1" in process.stderr
    assert "Traceback" not in process.stderr


@pytest.mark.parametrize("kind", MACHINES)
@pytest.mark.slow
def test_printed_settings_flags_reproduce_run(kind, capsys):
    original_flags = "--machine", kind, "--epochs", 3, "--no-copies-together"
    _, output = run_cli(capsys, "run", "moons", *original_flags)
    printed_flags = next(line for line in output.splitlines() if line.startswith("--")).split()
    _, expected_summary = run_cli(capsys, "run", "moons", *original_flags, "--json")
    _, actual_summary = run_cli(capsys, "run", "moons", *printed_flags, "--json")
    assert actual_summary["settings"] == expected_summary["settings"]
    assert actual_summary["folds"] == expected_summary["folds"]


def test_api_reports_settings_with_no_effect():
    summary = moe_studio.run("speech", machine="single", experts=4, size=50, epochs=2)
    assert summary["notes"] == ["No effect with these settings: experts and size."]


@pytest.mark.skipif(sys.platform != "linux", reason="Requires /dev/full and prlimit")
@pytest.mark.slow
def test_full_disk_and_out_of_memory_print_one_error_line():
    with Path("/dev/full").open("w") as full_device:
        process = run_cli_subprocess("inspect", "speech", stdout=full_device)
    assert process.returncode == 2
    assert process.stderr == "moe-studio: Cannot write the output: No space left on device.\n"

    process = run_cli_subprocess(
        "run", "hastie", "--size", 2_000_000, memory_limit_bytes=500_000_000
    )
    assert process.returncode == 2
    assert process.stderr.count("\n") == 1
    assert "memory" in process.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="Sends a signal to a process group")
def test_sigint_during_worker_startup_exits_without_output():
    command_line = "sweep ctg --vary experts=2,3 --repeats 8 --cores 2 --json"
    process = subprocess.Popen(
        [sys.executable, "-m", "moe_studio", *command_line.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        # A shell starts background jobs with SIGINT ignored, which the child would inherit.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    # The first child is multiprocessing's resource tracker, and the second is a worker.
    while len(psutil.Process(process.pid).children()) < 2:
        assert process.poll() is None
        time.sleep(0.005)
    time.sleep(0.05)
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate(timeout=60) == (b"", b"")
    assert process.returncode == 130


@pytest.mark.parametrize("scale", [1e99, 1e-200])
def test_data_of_extreme_magnitude_can_be_trained_and_plotted(scale, tmp_path, capsys):
    values = np.random.default_rng(0).uniform(-1, 1, (40, 3)) * scale
    path = tmp_path / "extreme.csv"
    np.savetxt(path, values, delimiter=",", header="a,b,target", comments="")
    _, summary = run_cli(capsys, "run", path, "--epochs", 5, "--json")
    assert 0 < summary["error"] < 2 * scale
    run = train_experiment(str(path), machine="average", members=2, epochs=2)
    assert run_to_completion(compose_frame(run, View())).panels["map"].blocks


@pytest.mark.slow
def test_screenshot_captures_lesson_step_and_rejects_invalid_step(tmp_path):
    lesson_path = tmp_path / "mine.md"
    lesson_path.write_text("# T\n\n## S\n\n```settings\ndata: xor\n```\n")
    process = run_cli_subprocess("screenshot", lesson_path, "--out", tmp_path / "a.png")
    assert process.returncode == 0
    assert read_image(tmp_path / "a.png").size == (1366, 768)
    process = run_cli_subprocess(
        "screenshot", lesson_path, "--step", 2, "--out", tmp_path / "b.png"
    )
    assert "steps 1 to 1" in process.stderr


@pytest.mark.slow
def test_piped_output_is_utf_8_regardless_of_locale():
    process = run_cli_subprocess("run", "speech", "--epochs", 2, PYTHONIOENCODING="cp1252")
    assert "α %" in process.stdout


@pytest.mark.slow
def test_broken_pipe_exits_without_error_message():
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    process = run_cli_subprocess("inspect", "speech", stdout=write_descriptor)
    os.close(write_descriptor)
    assert (process.returncode, process.stderr) == (141, "")
