#!/usr/bin/env python3
"""Set up MoE Studio in .venv, then run it or test it. Requires only Python 3.14 or newer.

python3 studio.py run [ARGUMENTS]    open the window, or pass ARGUMENTS to moe-studio
python3 studio.py test [ARGUMENTS]   run the tests, passing ARGUMENTS to pytest
"""

import sys

# An older Python must be able to parse this file, so it uses no syntax newer than 3.6.
if sys.version_info < (3, 14):
    sys.exit(f"MoE Studio needs Python 3.14 or newer, but this is {sys.version.split()[0]}.")

import ctypes
import hashlib
import importlib.util
import os
import shutil
import subprocess
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
#: The tests check exported figures with these programs, which the Debian packages provide.
TEST_TOOLS = {"rsvg-convert": "librsvg2-bin", "pdftoppm": "poppler-utils"}


def read_qt_libraries() -> dict[str, str]:
    """Return the Debian package of each shared library that Qt needs."""
    return tomllib.loads((ROOT / "resources/moe_studio_resources/qt-libraries.toml").read_text())


def find_missing_packages(testing: bool) -> list[str]:
    """Return the Debian packages to install, with the test tools if `testing` is true."""
    missing = [
        package for tool, package in TEST_TOOLS.items() if testing and not shutil.which(tool)
    ]
    for library, package in read_qt_libraries().items():
        try:
            ctypes.CDLL(library)
        except OSError:
            missing.append(package)
    if not any(Path("/usr/share/fonts").rglob("*.[ot]tf")):
        missing.append("fonts-dejavu-core")
    if importlib.util.find_spec("ensurepip") is None:
        missing.append(f"python3.{sys.version_info.minor}-venv")
    return missing


def install_system_packages(testing: bool) -> None:
    """On Linux, install the missing Debian packages: directly as root, otherwise after asking."""
    packages = find_missing_packages(testing) if sys.platform == "linux" else []
    if not packages:
        return
    names = " ".join(packages)
    if not shutil.which("apt-get"):
        print_status(f"Qt may need your system's equivalents of these Debian packages: {names}")
        return
    prefix = ["env", "DEBIAN_FRONTEND=noninteractive"]
    if os.geteuid() != 0:
        print_status(f"These system packages are missing: {names}")
        can_ask = sys.stdin.isatty() and shutil.which("sudo")
        if not can_ask or input("Install them with sudo? [y/N] ").lower() not in ("y", "yes"):
            print_status(f"Continuing without them. To install them: sudo apt-get install {names}")
            return
        prefix.insert(0, "sudo")
    run_command(*prefix, "apt-get", "update", "-qq")
    run_command(*prefix, "apt-get", "install", "-y", "-qq", "--no-install-recommends", *packages)


def ensure_environment(directory: Path) -> Path:
    """Return the interpreter of the virtual environment in `directory`.

    The environment is recreated unless the running Python created it.
    """
    python = directory / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    stamp = directory / "created-by"
    interpreter = f"{Path(sys.base_prefix).resolve()} {sys.version}"
    if not (python.exists() and stamp.exists() and stamp.read_text("utf-8") == interpreter):
        # The running Python may be the environment's own, which --clear would delete.
        base_python = getattr(sys, "_base_executable", sys.executable)
        run_command(base_python, "-m", "venv", "--clear", directory)
        stamp.write_text(interpreter, "utf-8")
    return python


def install_project(extra: str) -> Path:
    """Install the project with the optional dependencies `extra`, and return .venv's interpreter.

    If pyproject.toml is unchanged this installs nothing, so later starts need no network.
    """
    install_system_packages(testing=extra == "test")
    python = ensure_environment(ENVIRONMENT)
    digest = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = ENVIRONMENT / f"installed-{extra or 'app'}"
    if stamp.exists() and stamp.read_text() == digest:
        return python
    print_status("Installing MoE Studio's libraries into .venv. This takes a minute or two.")
    requirement = f"{ROOT}[{extra}]" if extra else ROOT
    run_command(python, "-m", "pip", "install", "--quiet", "--editable", requirement)
    stamp.write_text(digest)
    (ENVIRONMENT / "installed-app").write_text(digest)
    return python


def run_command(*command: str | Path) -> None:
    if subprocess.call(command, stdout=sys.stderr):
        sys.exit(f"Setup stopped because this command failed: {' '.join(map(str, command))}")


def print_status(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def main() -> int:
    command = sys.argv[1:2]
    arguments = sys.argv[2:]
    if command == ["run"]:
        return subprocess.call([install_project(""), "-m", "moe_studio", *arguments])
    if command == ["test"]:
        options = ["-n", "auto", "--dist", "worksteal", "-m", "not slow", *arguments]
        return subprocess.call([install_project("test"), "-m", "pytest", *options], cwd=ROOT)
    print_status(__doc__)
    return 0 if command in (["-h"], ["--help"]) else 2


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
