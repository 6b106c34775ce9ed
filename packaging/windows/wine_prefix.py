"""A Wine prefix with a Windows Python, and the wheels that the tests and the build need."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from collections.abc import Sequence
from pathlib import Path

from script_helpers import run_command

#: Build requirements, and Windows-only dependencies that pip does not resolve on Linux.
EXTRA_PACKAGES = "pefile", "pywin32-ctypes", "hatchling", "editables", "pip", "colorama"
#: These pure-Python packages publish no wheels.
SOURCE_ONLY_PACKAGES = "liac-arff", "odfpy"
#: Wine 8 aborts in these functions, which Qt calls to read a screen's colour profile.
COLOUR_PROFILE_FUNCTIONS = (
    "GetColorProfileFromHandle",
    "CloseColorProfile",
    "WcsCreateIccProfile",
    "OpenColorProfileW",
)
DLL_OVERRIDES = "mscoree,mshtml=;winemenubuilder.exe=d;winedbg.exe=d;ucrtbase,mscms=n,b"


def to_windows_path(path: str | Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


class WinePrefix:
    def __init__(self, work_directory: Path) -> None:
        self.python_directory = work_directory / "python"
        self.icu_directory = work_directory / "icu"
        self.wheel_directory = work_directory / "wheels"
        self.prefix_directory = work_directory / "prefix"
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(work_directory),
            "LANG": "C.UTF-8",
            "WINEPREFIX": str(self.prefix_directory),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": DLL_OVERRIDES,
            "PIP_NO_INDEX": "1",
            "PIP_CONFIG_FILE": "nul",
            "PIP_FIND_LINKS": to_windows_path(self.wheel_directory),
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        } | {name: os.environ[name] for name in ("DISPLAY", "XAUTHORITY") if name in os.environ}

    def start(
        self, *command: str | Path, cwd: Path | None = None, **environment: str
    ) -> subprocess.Popen[str]:
        """Start `command` under Wine, with the additional variables `environment`.

        Python under Wine requires a null device as its input and a pipe as its output.
        """
        return subprocess.Popen(
            ["wine", *map(str, command)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            cwd=cwd,
            env=self.environment | environment,
        )

    def run(self, *command: str | Path, cwd: Path | None = None, **environment: str) -> None:
        """Run `command` under Wine and print its output. Exit if the command fails."""
        process = self.start(*command, cwd=cwd, **environment)
        for line in process.stdout:
            if "precise timer" not in line:  # Qt warns that Wine has no precise timers.
                print(line, end="", flush=True)
        if process.wait():
            sys.exit(f"FAILED: {' '.join(map(str, command))}")

    def run_python(self, *args: str, cwd: Path) -> None:
        # conda installs libraries that Python needs, such as ffi and ssl, in Library/bin.
        directories = self.python_directory, self.python_directory / "Library/bin"
        search_path = ";".join(map(to_windows_path, directories))
        self.run(self.python_directory / "python.exe", *args, cwd=cwd, WINEPATH=search_path)

    def stop(self) -> None:
        """Terminate the processes of this prefix only."""
        subprocess.run(["wineserver", "-k"], env=self.environment, check=False)

    def download_dependencies(self, source_directory: Path) -> None:
        """Download Python, ICU and the wheels for the project in `source_directory`."""
        python_version = (source_directory / ".python-version").read_text().strip()
        _ensure_conda_environment(self.python_directory, f"python={python_version}", "pip")
        _ensure_conda_environment(self.icu_directory, "icu")
        for name in ("lib", "bin"):  # Wine ignores case, so lib would conflict with Lib.
            shutil.rmtree(self.python_directory / name, ignore_errors=True)
        constraints_path = source_directory / "packaging/constraints.txt"
        project = tomllib.loads((source_directory / "pyproject.toml").read_text())["project"]
        pip_command = sys.executable, "-m", "pip", "-q"
        run_command(
            *pip_command,
            "wheel",
            "--no-deps",
            f"--constraint={constraints_path}",
            f"--wheel-dir={self.wheel_directory}",
            *SOURCE_ONLY_PACKAGES,
        )
        run_command(
            *pip_command,
            "download",
            "--platform=win_amd64",
            f"--python-version={python_version}",
            "--only-binary=:all:",
            f"--find-links={self.wheel_directory}",
            f"--dest={self.wheel_directory}",
            f"--requirement={constraints_path}",
            *EXTRA_PACKAGES,
            *project["optional-dependencies"]["test"],
        )

    def create(self) -> None:
        shutil.rmtree(self.prefix_directory, ignore_errors=True)
        self.run("wineboot", "-i")
        self.run("winecfg", "-v", "win10")
        run_command("wineserver", "-w", env=self.environment)
        self._install_missing_dlls(self.prefix_directory / "drive_c/windows/system32")

    def _install_missing_dlls(self, system_directory: Path) -> None:
        """Install the DLLs that Wine lacks. Windows has them, so the bundle must not."""
        (system_directory / "ucrtbase.dll").unlink()
        # NumPy needs `crealf` from this DLL.
        shutil.copy(self.python_directory / "ucrtbase.dll", system_directory)
        _build_dll(
            system_directory, "bcryptprimitives", ["ProcessPrng = advapi32.SystemFunction036"]
        )
        _build_dll(
            system_directory, "mscms", COLOUR_PROFILE_FUNCTIONS, stub_names=COLOUR_PROFILE_FUNCTIONS
        )
        # Qt imports ICU's functions by names without a version suffix.
        (icu_dll,) = (self.icu_directory / "Library/bin").glob("icuuc[0-9]*.dll")
        icu_version = icu_dll.stem.removeprefix("icuuc")
        shutil.copy(icu_dll, system_directory)
        shutil.copy(icu_dll.with_name(f"icudt{icu_version}.dll"), system_directory)
        (pyside_wheel,) = self.wheel_directory.glob("[Pp]y[Ss]ide6_[Ee]ssentials-*.whl")
        with zipfile.ZipFile(pyside_wheel) as archive:
            qt_core_content = archive.read("PySide6/Qt6Core.dll").decode("latin-1")
        function_names = sorted(set(re.findall(r"ucnv_\w+", qt_core_content, re.ASCII)))
        exports = [f"{name} = {icu_dll.stem}.{name}_{icu_version}" for name in function_names]
        _build_dll(system_directory, "icuuc", exports)


def _ensure_conda_environment(directory: Path, *packages: str) -> None:
    """Install the Windows builds of `packages` into `directory`, unless that directory exists."""
    if not directory.exists():
        options = "-qy", "--platform=win-64", "-p", directory, "-c", "conda-forge"
        run_command("micromamba", "create", *options, *packages)


def _build_dll(
    output_directory: Path, name: str, exports: Sequence[str], stub_names: Sequence[str] = ()
) -> None:
    """Link a DLL whose `exports` forward to another DLL, or are `stub_names` that return zero."""
    definition_path = output_directory / f"{name}.def"
    definition_path.write_text("\n".join([f"LIBRARY {name}.dll", "EXPORTS", *exports, ""]))
    input_paths = [definition_path]
    if stub_names:
        assembly = "".join(f".globl {stub}\n{stub}: xor %eax, %eax; ret\n" for stub in stub_names)
        object_path = output_directory / f"{name}.o"
        run_command("as", "-o", object_path, input=assembly, text=True)
        run_command("objcopy", "-O", "pe-x86-64", object_path)
        input_paths.append(object_path)
    dll_path = output_directory / f"{name}.dll"
    run_command("ld", "-m", "i386pep", "--shared", "-e", "0", "-o", dll_path, *input_paths)
