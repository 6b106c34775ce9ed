"""Build the installers for this operating system into dist/: python packaging/build.py

The script creates a virtual environment with the versions in constraints.txt, and reruns in it.
"""

import argparse
import os
import platform
import re
import shutil
import sys
from importlib import metadata
from pathlib import Path

import debian
from script_helpers import run_command

PACKAGING_DIRECTORY = Path(__file__).resolve().parent
ROOT = PACKAGING_DIRECTORY.parent
BUILD_DIRECTORY = ROOT / "build"
DIST_DIRECTORY = ROOT / "dist"
ENVIRONMENT_DIRECTORY = BUILD_DIRECTORY / "environment"
BUNDLE_DIRECTORY = DIST_DIRECTORY / "moe-studio"
LICENCES_DIRECTORY = BUNDLE_DIRECTORY / "licences"
MACOS_APP = DIST_DIRECTORY / "MoE Studio.app"
#: These libraries contain debug symbols. Stripping the others can break what auditwheel patched.
STRIP_PATTERNS = "libpython*", "python3*/**/*.so", "kiwisolver/*.so", "fontTools/**/*.so"
PHOSPHOR_COPYRIGHT = "Copyright (c) 2020 Phosphor Icons"


def rerun_in_build_environment() -> None:
    sys.path.insert(0, str(ROOT))
    import studio

    studio.install_system_packages(testing=False)  # PyInstaller bundles only installed libraries.
    python = studio.ensure_environment(ENVIRONMENT_DIRECTORY)
    constraints_path = PACKAGING_DIRECTORY / "constraints.txt"
    run_command(python, "-m", "pip", "install", "-q", "-c", constraints_path, ROOT, "pyinstaller")
    # direct_url.json would disclose the build directory to every user.
    for path in ENVIRONMENT_DIRECTORY.rglob("moe_studio-*.dist-info/direct_url.json"):
        path.unlink()
    run_command(python, __file__, *sys.argv[1:])


def render_icons() -> None:
    """Write the application icon to the build directory as PNG, ICO and ICNS."""
    from PIL import Image
    from PySide6.QtGui import QImage, QPainter
    from PySide6.QtSvg import QSvgRenderer

    image = QImage(1024, 1024, QImage.Format.Format_ARGB32)
    image.fill(0)
    with QPainter(image) as painter:
        QSvgRenderer(str(ROOT / "resources/moe_studio_resources/icon.svg")).render(painter)
    png_path = BUILD_DIRECTORY / "icon.png"
    image.save(str(png_path))
    for suffix in (".ico", ".icns"):
        Image.open(png_path).save(png_path.with_suffix(suffix))


def freeze_application() -> None:
    run_command(
        sys.executable,
        "-m",
        "PyInstaller",
        "-y",
        "--clean",
        "--log-level=WARN",
        f"--distpath={DIST_DIRECTORY}",
        f"--workpath={BUILD_DIRECTORY / 'work'}",
        PACKAGING_DIRECTORY / "moe-studio.spec",
        cwd=BUILD_DIRECTORY,
    )
    if sys.platform == "linux":
        library_directory = BUNDLE_DIRECTORY / "_internal"
        libraries = [path for pattern in STRIP_PATTERNS for path in library_directory.glob(pattern)]
        run_command("strip", *libraries)


def build_phosphor_licence() -> str:
    """Return the MIT licence with the copyright notice of the Phosphor icon font.

    QtAwesome ships the font and states that it is MIT-licensed, but its licence file, which is
    also MIT, has only QtAwesome's own copyright notice.
    """
    mit_licence = metadata.distribution("qtawesome").read_text("licenses/LICENSE.txt") or ""
    licence, notice_count = re.subn(r"(?m)^Copyright .*$", PHOSPHOR_COPYRIGHT, mit_licence)
    if notice_count != 1:
        sys.exit(f"Expected 1 copyright notice in QtAwesome's LICENSE.txt, found {notice_count}.")
    return licence


def write_licences(output_directory: Path, gnu_texts_directory: Path) -> None:
    """Write the licences of the libraries, the icon font, the data sets and Python."""
    from moe_studio.export.licences import build_licence_text

    output_directory.mkdir(parents=True)
    (output_directory / "libraries.txt").write_text(build_licence_text(), encoding="utf-8")
    (output_directory / "Phosphor.txt").write_text(build_phosphor_licence(), encoding="utf-8")
    shutil.copy(ROOT / "docs/credits.md", output_directory / "data.md")
    # Qt's wheels and the data sets refer to GNU licences without including their text.
    for name in ("GPL-2", "GPL-3", "LGPL-3"):
        shutil.copy(gnu_texts_directory / name, output_directory / f"{name}.txt")
    stdlib_directory = Path(os.__file__).parent
    python_licences = [
        *stdlib_directory.glob("LICENSE*.txt"),
        *stdlib_directory.parent.glob("LICENSE*.txt"),
    ]
    if not python_licences:
        sys.exit(
            f"The bundle needs Python's licence, but {stdlib_directory} and its parent directory "
            "contain no LICENSE*.txt."
        )
    shutil.copy(python_licences[0], output_directory / "Python.txt")


def build_disk_image(output_path: Path) -> None:
    """Write the macOS disk image to `output_path`."""
    staging_directory = BUILD_DIRECTORY / "image"
    shutil.rmtree(staging_directory, ignore_errors=True)
    shutil.copytree(MACOS_APP, staging_directory / MACOS_APP.name, symlinks=True)
    shutil.copytree(LICENCES_DIRECTORY, staging_directory / "Licences")
    (staging_directory / "Applications").symlink_to("/Applications")
    options = "-ov", "-volname", "MoE Studio", "-srcfolder", staging_directory
    run_command("hdiutil", "create", *options, output_path)


def build_installers() -> None:
    from moe_studio import __version__

    system = {"win32": "windows", "darwin": "macos"}.get(sys.platform, "linux")
    stem = str(DIST_DIRECTORY / f"moe-studio-{__version__}-{system}-{platform.machine().lower()}")
    if system == "windows":
        # windows/installer.py builds the setup program separately, on Debian.
        shutil.make_archive(stem, "zip", DIST_DIRECTORY, BUNDLE_DIRECTORY.name)
    elif system == "macos":
        build_disk_image(Path(f"{stem}.dmg"))
    else:
        debian.add_system_licences(BUNDLE_DIRECTORY)
        shutil.make_archive(stem, "gztar", DIST_DIRECTORY, BUNDLE_DIRECTORY.name)
        debian.build_package(
            BUNDLE_DIRECTORY,
            version=__version__,
            staging_directory=BUILD_DIRECTORY / "deb",
            output_directory=DIST_DIRECTORY,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bundle-only", action="store_true", help="do not build the installers")
    parser.add_argument(
        "--gnu-texts",
        type=Path,
        default="/usr/share/common-licenses",
        help="a directory with the files GPL-2, GPL-3 and LGPL-3 (default: Debian's)",
    )
    args = parser.parse_args()
    if Path(sys.prefix).resolve() != ENVIRONMENT_DIRECTORY.resolve():
        rerun_in_build_environment()
        return
    render_icons()
    freeze_application()
    write_licences(LICENCES_DIRECTORY, args.gnu_texts)
    if not args.bundle_only:
        build_installers()


if __name__ == "__main__":
    main()
