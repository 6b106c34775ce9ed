"""The Debian package. Its dependencies and minimum glibc are read from the bundle's binaries."""

import re
import shutil
import subprocess
from pathlib import Path

from script_helpers import run_command

PACKAGING_DIRECTORY = Path(__file__).resolve().parent
#: The source of each installed file outside the bundle, by its path in the package.
SOURCES_BY_DESTINATION = {
    "usr/share/applications/moe-studio.desktop": PACKAGING_DIRECTORY / "linux/moe-studio.desktop",
    "usr/share/mime/packages/moe-studio.xml": PACKAGING_DIRECTORY / "linux/moe-studio.xml",
    "usr/share/icons/hicolor/scalable/apps/moe-studio.svg": (
        PACKAGING_DIRECTORY.parent / "resources/moe_studio_resources/icon.svg"
    ),
    "usr/share/doc/moe-studio/copyright": PACKAGING_DIRECTORY.parent / "LICENSE",
}
CONTROL_TEMPLATE = """Package: moe-studio
Version: {version}
Architecture: {architecture}
Maintainer: The MoE Studio maintainers
Installed-Size: {size}
Depends: {depends}
Section: education
Priority: optional
Description: Explore committee machines by pointing and clicking
 Trains mixtures of experts, averages and boosted committees, and shows
 the error bound of a mixture beside its measured holdout error.
"""


def capture_output(*command: str | Path) -> str:
    """Return the standard output of `command`, whatever its exit status."""
    return subprocess.run(command, capture_output=True, text=True).stdout


def find_owning_package(library_name: str) -> str | None:
    """Return the installed package that contains `library_name`, or `None` if there is none."""
    search_results = capture_output("dpkg", "-S", f"*/{library_name}")
    match = re.search(r"^([a-z0-9][^:, ]+)\S*: /(?:usr/)?lib", search_results, re.MULTILINE)
    return match[1] if match else None


def add_system_licences(bundle_directory: Path) -> None:
    """Copy the copyright file of each bundled system library into the bundle."""
    for library in (bundle_directory / "_internal").glob("lib*.so*"):
        if library.is_symlink():
            continue
        package = find_owning_package(library.name)
        copyright_path = Path(f"/usr/share/doc/{package}/copyright")
        if package and copyright_path.exists():
            shutil.copy(copyright_path, bundle_directory / "licences" / f"{package}.txt")


def find_dependencies(bundle_directory: Path) -> tuple[str, list[str]]:
    """Return the minimum glibc version, and the packages of the libraries that are not bundled."""
    paths = [path for path in bundle_directory.rglob("*") if path.is_file()]
    binaries = [path for path in paths if ".so" in path.name or path.name == "moe-studio"]
    headers = capture_output("objdump", "-p", *binaries)
    glibc_versions = re.findall(r"GLIBC_(\d+)\.(\d+)", headers)
    major, minor = max((int(major), int(minor)) for major, minor in glibc_versions)
    external_libraries = set(re.findall(r"NEEDED\s+(\S+)", headers)) - {path.name for path in paths}
    packages_by_library = {library: find_owning_package(library) for library in external_libraries}
    unowned_libraries = [library for library, package in packages_by_library.items() if not package]
    if unowned_libraries:
        raise SystemExit(f"No installed package provides {', '.join(unowned_libraries)}.")
    return f"{major}.{minor}", sorted(set(packages_by_library.values()) - {"libc6"})


def build_package(
    bundle_directory: Path, version: str, staging_directory: Path, output_directory: Path
) -> None:
    """Assemble the package in `staging_directory`, and write the .deb to `output_directory`."""
    shutil.rmtree(staging_directory, ignore_errors=True)
    shutil.copytree(bundle_directory, staging_directory / "opt/moe-studio", symlinks=True)
    for relative_path, source in SOURCES_BY_DESTINATION.items():
        destination = staging_directory / relative_path
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, destination)
    (staging_directory / "usr/bin").mkdir()
    (staging_directory / "usr/bin/moe-studio").symlink_to("/opt/moe-studio/moe-studio")

    glibc_version, packages = find_dependencies(bundle_directory)
    installed_kib = int(capture_output("du", "-sk", staging_directory).split()[0])
    architecture = capture_output("dpkg", "--print-architecture").strip()
    control_text = CONTROL_TEMPLATE.format(
        version=version,
        architecture=architecture,
        size=installed_kib,
        depends=", ".join([f"libc6 (>= {glibc_version})", *packages, "fonts-dejavu-core"]),
    )
    (staging_directory / "DEBIAN").mkdir()
    (staging_directory / "DEBIAN/control").write_text(control_text)

    deb_path = output_directory / f"moe-studio_{version}_{architecture}.deb"
    run_command("dpkg-deb", "--root-owner-group", "-Zxz", "--build", staging_directory, deb_path)
    print(
        f"glibc {glibc_version}; {installed_kib / 1024:.0f} MiB installed; "
        f"{deb_path.stat().st_size / 2**20:.0f} MiB compressed"
    )
