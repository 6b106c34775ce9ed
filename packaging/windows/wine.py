"""Test, build, install, operate and uninstall the Windows application under Wine, on Debian.

python3 packaging/windows/wine.py [DIRECTORY] needs micromamba, and saves screenshots in DIRECTORY.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # For script_helpers.

from script_helpers import check_condition, run_command
from wine_prefix import WinePrefix, to_windows_path

ROOT = Path(__file__).resolve().parents[2]
#: The Debian packages that provide each required program.
PACKAGES_BY_PROGRAM = {
    "wine": "wine wine64 wine64-preloader",
    "makensis": "nsis",
    "ld": "binutils",
    "xvfb-run": "xvfb",
    "xauth": "xauth",
    "xdotool": "xdotool",
    "import": "imagemagick",
}
MAIN_WINDOW_PATTERN = "Speech.*MoE Studio"
SWEEP_LESSON = """# A study
## On two cores
```settings
page: sweep
data: ctg
repeats: 15
vary: Hidden units = 8, 16, 24
```
"""


def wait_until[T](condition: Callable[[], T], timeout_seconds: float = 90) -> T:
    """Return the first true result of `condition`, or its last result after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while True:
        result = condition()
        if result or time.monotonic() >= deadline:
            return result
        time.sleep(0.3)


def run_xdotool(*args: str) -> list[str]:
    """Return the output of xdotool, split at whitespace."""
    return subprocess.run(["xdotool", *args], capture_output=True, text=True).stdout.split()


def wait_for_window(title_pattern: str, description: str) -> str:
    """Return the id of a visible window whose title matches `title_pattern`. Exit on timeout."""
    window_ids = wait_until(lambda: run_xdotool("search", "--onlyvisible", "--name", title_pattern))
    check_condition(window_ids, description)
    return window_ids[0]


def press_keys(window_id: str, *keys: str) -> None:
    run_xdotool("windowfocus", "--sync", window_id, "sleep", "0.5", "key", *keys)


def compute_directory_size(directory: Path) -> int:
    """Return the total size in bytes of the files under `directory`."""
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())


def is_process_running(command_pattern: bytes) -> bool:
    command_lines = subprocess.check_output(["ps", "-eww", "-o", "args"])
    return re.search(command_pattern, command_lines) is not None


class ReleaseCheck:
    """The steps of the check, which keep their files in `work_directory`."""

    def __init__(self, work_directory: Path) -> None:
        self.work_directory = work_directory
        self.source_directory = work_directory / "source"
        self.screenshot_directory = work_directory / "screenshots"
        self.wine = WinePrefix(work_directory)
        self.screenshot_directory.mkdir(parents=True, exist_ok=True)
        # Only files tracked by git are copied, which excludes everything built on Linux.
        tracked_paths = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True)
        for relative_path in tracked_paths.split("\0")[:-1]:
            destination = self.source_directory / relative_path
            destination.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / relative_path, destination)

    def download_dependencies(self) -> None:
        self.wine.download_dependencies(self.source_directory)

    def create_prefix(self) -> None:
        self.wine.create()

    def run_tests(self) -> None:
        self.wine.run_python("studio.py", "test", "-q", cwd=self.source_directory)

    def build_bundle(self) -> None:
        gnu_texts = to_windows_path("/usr/share/common-licenses")
        self.wine.run_python(
            "packaging/build.py", "--gnu-texts", gnu_texts, cwd=self.source_directory
        )

    def run_smoke_test(self) -> None:
        self.wine.run_python("packaging/smoke.py", cwd=self.source_directory)

    def build_installer(self) -> None:
        run_command(sys.executable, self.source_directory / "packaging/windows/installer.py")

    def check_installation(self) -> None:
        """Run the installer, operate the installed application, and uninstall it."""
        (installer,) = (self.source_directory / "dist").glob("*-setup.exe")
        self.wine.run(installer, "/S")
        users_directory = self.wine.prefix_directory / "drive_c/users"
        for log_path in users_directory.rglob("moe-studio.log"):
            log_path.unlink()  # The test suite logs deliberate failures.
        (executable,) = users_directory.rglob("MoE Studio.exe")
        (shortcut,) = users_directory.rglob("MoE Studio.lnk")
        installer_mib = installer.stat().st_size / 2**20
        installed_mib = compute_directory_size(executable.parent) / 2**20
        print(f"{installer_mib:.0f} MiB compressed, {installed_mib:.0f} MiB installed")
        self._check_dark_theme(executable)
        self._check_parallel_study(executable)
        self._check_opening_project(executable, shortcut)
        log_paths = users_directory.rglob("moe-studio.log")
        log_text = "".join(path.read_text(encoding="utf-8") for path in log_paths)
        check_condition(not log_text, "the error log is empty", log_text)
        self._check_uninstaller(executable.parent, shortcut)

    def _save_screenshot(self, name: str) -> None:
        time.sleep(4)
        run_command("import", "-window", "root", self.screenshot_directory / f"{name}.png")

    def _check_dark_theme(self, executable: Path) -> None:
        options = "--theme", "dark", "--visible", "--force", "--out", "dark.png"
        self.wine.run(executable, "screenshot", *options, cwd=self.screenshot_directory)
        mean_brightness = subprocess.check_output(
            ["identify", "-format", "%[fx:mean]", self.screenshot_directory / "dark.png"]
        )
        check_condition(float(mean_brightness) < 0.3, "the window renders in the dark theme")

    def _check_parallel_study(self, executable: Path) -> None:
        lesson_path = self.work_directory / "study.md"
        lesson_path.write_text(SWEEP_LESSON)
        args = to_windows_path(lesson_path), "--visible", "--force", "--out", "study.png"
        process = self.wine.start(executable, "screenshot", *args, cwd=self.screenshot_directory)
        check_condition(
            wait_until(lambda: is_process_running(rb"MoE Studio.exe.*--multiprocessing-fork")),
            "a study starts a second process",
        )
        output, _ = process.communicate(timeout=300)
        check_condition(process.returncode == 0, "the study finishes", output)

    def _check_opening_project(self, executable: Path, shortcut: Path) -> None:
        project_path = self.work_directory / "sonar.moe"
        console_executable = executable.with_name("moe-studio.exe")
        self.wine.run(
            console_executable, "run", "sonar", "--save", project_path.name, cwd=self.work_directory
        )
        self.wine.start("start", "/unix", shortcut)
        window_id = wait_for_window(MAIN_WINDOW_PATTERN, "the Start menu opens the window")
        self._save_screenshot("start")
        press_keys(window_id, "ctrl+o")
        dialog_id = wait_for_window("^Open$", "the file dialog opens")
        self._save_screenshot("dialog")
        run_xdotool("windowfocus", "--sync", dialog_id, "type", to_windows_path(project_path))
        run_xdotool("key", "Return")
        wait_for_window(project_path.name, "a project opens")
        self._save_screenshot("project")
        press_keys(window_id, "ctrl+q")
        check_condition(
            wait_until(lambda: not is_process_running(rb"MoE Studio.exe")), "the application quits"
        )

    def _check_uninstaller(self, install_directory: Path, shortcut: Path) -> None:
        uninstaller = install_directory / "uninstall.exe"
        installed_bytes = compute_directory_size(install_directory)
        process = self.wine.start(install_directory / "moe-studio.exe")
        window_id = wait_for_window(MAIN_WINDOW_PATTERN, "moe-studio.exe opens the window")
        self.wine.run(uninstaller, "/S")
        # The uninstaller continues as a temporary copy of itself.
        wait_until(lambda: not is_process_running(rb"~nsu"))
        check_condition(
            compute_directory_size(install_directory) == installed_bytes,
            "the uninstaller removes nothing while the application runs",
        )
        press_keys(window_id, "ctrl+q")
        process.communicate(timeout=60)
        self.wine.run(uninstaller, "/S")
        check_condition(
            wait_until(lambda: not install_directory.exists() and not shortcut.exists()),
            "the uninstaller removes the directory and the shortcut",
        )


STEPS_BY_NAME = {
    "fetch": ReleaseCheck.download_dependencies,
    "prefix": ReleaseCheck.create_prefix,
    "test": ReleaseCheck.run_tests,
    "freeze": ReleaseCheck.build_bundle,
    "smoke": ReleaseCheck.run_smoke_test,
    "installer": ReleaseCheck.build_installer,
    "use": ReleaseCheck.check_installation,
}


def require_programs() -> None:
    """Exit with installation instructions if a required program is missing."""
    if not shutil.which("micromamba"):
        sys.exit("micromamba is required, to download a Windows Python from conda-forge.")
    missing_packages = [
        packages for program, packages in PACKAGES_BY_PROGRAM.items() if not shutil.which(program)
    ]
    if missing_packages:
        sys.exit(f"Install the missing programs: sudo apt-get install {' '.join(missing_packages)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path, default=ROOT / "build/wine")
    parser.add_argument(
        "--steps",
        nargs="+",
        choices=STEPS_BY_NAME,
        default=list(STEPS_BY_NAME),
        help="run only these steps",
    )
    args = parser.parse_args()
    require_programs()
    # The check sends keyboard and mouse input, so it reruns on a private display.
    if "MOE_WINE_DISPLAY" not in os.environ:
        command = "xvfb-run", "-a", "-s", "-screen 0 1366x768x24", sys.executable, *sys.argv
        sys.exit(subprocess.call(command, env=os.environ | {"MOE_WINE_DISPLAY": "1"}))
    release_check = ReleaseCheck(args.directory.resolve())
    try:
        for step_name in args.steps:
            print(f"== {step_name}", flush=True)
            STEPS_BY_NAME[step_name](release_check)
    finally:
        release_check.wine.stop()
    print(f"Passed. Review the screenshots in {release_check.screenshot_directory}.")


if __name__ == "__main__":
    main()
