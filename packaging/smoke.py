"""Smoke-test the frozen application in dist/ under a student's conditions. It needs a display.

The application runs from a directory with spaces and accents, with an empty PATH, and not as root.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from script_helpers import check_condition

ROOT = Path(__file__).resolve().parent.parent
FIXTURE_NAMES = ("windows_1252.csv", "label_spaces_case.xlsx", "quoted_nominal_string.arff")
MACHINE_KINDS = (
    "fuzzy",
    "single",
    "average",
    "bagging",
    "forest",
    "stacking",
    "adaboost",
    "filtering",
    "gradient",
    "mixture",
    "hierarchical",
)
FILE_SIGNATURES = {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}
INHERITED_VARIABLES = ("DISPLAY", "XAUTHORITY", "SYSTEMROOT", "TEMP", "TMP")
#: The user and group id of the unprivileged account `nobody`.
NOBODY_ID = 65534
PROJECT_NAME = "trés bien.moe"
LESSON_NAME = "leçon.md"


class Installation:
    """A copy of the bundle in `home_directory`, which runs with a minimal environment."""

    def __init__(self, home_directory: Path) -> None:
        self.home_directory = home_directory
        bundle_name = "MoE Studio.app" if sys.platform == "darwin" else "moe-studio"
        bundle_directory = home_directory / bundle_name
        shutil.copytree(ROOT / "dist" / bundle_name, bundle_directory, symlinks=True)
        if sys.platform == "win32":
            self.console_executable = bundle_directory / "moe-studio.exe"
            self.gui_executable = bundle_directory / "MoE Studio.exe"
        else:
            subdirectory = "Contents/MacOS" if sys.platform == "darwin" else ""
            self.console_executable = bundle_directory / subdirectory / "moe-studio"
            self.gui_executable = self.console_executable

        environment = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}
        environment |= {
            "PATH": "",
            "HOME": str(home_directory),
            "USERPROFILE": str(home_directory),
            "LANG": "C.UTF-8",
        }
        self.process_options: dict[str, Any] = {"cwd": home_directory, "env": environment}
        if os.name == "posix" and os.geteuid() == 0:
            os.chown(home_directory, NOBODY_ID, NOBODY_ID)
            self.process_options |= {"user": NOBODY_ID, "group": NOBODY_ID, "extra_groups": []}

    def run(self, *args: str, is_windowed: bool = False) -> Any:
        """Run a command that must succeed. Return its parsed output if `args` has `--json`."""
        process = subprocess.run(
            [self.gui_executable if is_windowed else self.console_executable, *args],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=300,
            **self.process_options,
        )
        stderr = process.stderr.decode(errors="replace")
        check_condition(process.returncode == 0, " ".join(args), stderr)
        return json.loads(process.stdout) if "--json" in args else None


def check_machines(installation: Installation) -> None:
    for kind in MACHINE_KINDS:
        image_name = f"{kind}.png"
        options = "--machine", kind, "--visible", "--out", image_name
        installation.run("screenshot", "moons", *options, is_windowed=True)
        image_bytes = (installation.home_directory / image_name).stat().st_size
        check_condition(image_bytes > 80_000, f"the window renders the machine {kind}")
    # Only a table of this size makes gradient boosting load LightGBM.
    data_lines = (f"{index / 7},{'low' if index < 3000 else 'high'}\n" for index in range(6000))
    (installation.home_directory / "large.csv").write_text("".join(["size,label\n", *data_lines]))
    options = "--machine", "gradient", "--number", "size", "--json"
    folds = installation.run("run", "large.csv", *options)["folds"]
    check_condition(folds[0]["error"] < 0.01, "gradient boosting grows histogram trees")


def check_data_files(installation: Installation) -> None:
    """Check that each file format loads, and that a project opens without its data file."""
    for fixture_name in FIXTURE_NAMES:
        file_name = f"ö {fixture_name}"
        shutil.copy(ROOT / "tests/fixtures" / fixture_name, installation.home_directory / file_name)
        row_count = installation.run("inspect", file_name, "--json")["rows"]
        check_condition(row_count == 48, f"{fixture_name} has 48 rows")
    csv_name = f"ö {FIXTURE_NAMES[0]}"
    saved_summary = installation.run("run", csv_name, "--save", PROJECT_NAME, "--json")
    (installation.home_directory / csv_name).unlink()
    reopened_summary = installation.run("run", PROJECT_NAME, "--json")
    check_condition(
        reopened_summary["folds"] == saved_summary["folds"], "the project reproduces its results"
    )


def check_export(installation: Installation) -> None:
    for file_format, signature in FILE_SIGNATURES.items():
        installation.run("export", PROJECT_NAME, "--out", file_format, "--format", file_format)
        paths = list((installation.home_directory / file_format).glob(f"fig*.{file_format}"))
        check_condition(
            paths and all(path.read_bytes().startswith(signature) for path in paths),
            f"the exported figures are {file_format} files",
        )
    report_pdf = (installation.home_directory / "png" / "report.pdf").read_bytes()
    check_condition(
        report_pdf.startswith(b"%PDF") and b"LibertinusSerif" in report_pdf,
        "Typst typesets the report in its embedded font",
    )


def check_parallel_sweep(installation: Installation) -> None:
    sweep_args = "sweep", "ctg", "--vary", "hidden=8,16,24", "--repeats", "15", "--json"
    serial_results = installation.run(*sweep_args, "--cores", "1")
    parallel_results = installation.run(*sweep_args, "--cores", "2")
    check_condition(serial_results == parallel_results, "a sweep is equal on one and two cores")


def check_lesson(installation: Installation) -> None:
    lesson_text = "# A lesson\n## A step\nThe [gate](#) is $g_i$.\n"
    (installation.home_directory / LESSON_NAME).write_text(lesson_text)
    options = "--visible", "--out", "lesson.png"
    installation.run("screenshot", LESSON_NAME, *options, is_windowed=True)


def check_window_stays_open(installation: Installation, file_name: str) -> None:
    command = [installation.gui_executable, file_name]
    process = subprocess.Popen(command, **installation.process_options)
    time.sleep(6)
    is_running = process.poll() is None
    process.kill()
    process.wait()
    log_paths = installation.home_directory.rglob("moe-studio.log")
    log_text = "".join(path.read_text(encoding="utf-8") for path in log_paths)
    check_condition(is_running and not log_text, f"the window stays open on {file_name}", log_text)


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="Zoë's café ") as home_directory:
        installation = Installation(Path(home_directory))
        check_machines(installation)
        check_data_files(installation)
        check_export(installation)
        check_parallel_sweep(installation)
        check_lesson(installation)
        check_window_stays_open(installation, PROJECT_NAME)
        check_window_stays_open(installation, LESSON_NAME)


if __name__ == "__main__":
    main()
