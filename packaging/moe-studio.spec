# The PyInstaller one-directory bundle for Linux, Windows and macOS. packaging/build.py runs it.
import re
import subprocess
import sys
from pathlib import Path

from PyInstaller.utils.hooks import (
    collect_data_files,
    collect_dynamic_libs,
    collect_submodules,
    copy_metadata,
)

from moe_studio import __version__

ROOT = Path(SPECPATH).parent
ICON_PATH = str(ROOT / "build" / ("icon.icns" if sys.platform == "darwin" else "icon.ico"))
UNUSED_FILE_PATTERN = re.compile(
    r"(Qt|PySide6)/(translations|plugins/(egl|generic|network|tls|xcbglint|wayland-graphics))"
    r"|platforms/\w*q(eglfs|linuxfb|minimal|vkkhr|vnc|direct2d)|libqgtk3|virtualkeyboard"
    r"|imageformats/\w*q(pdf|tga|tiff|wbmp|webp|gif)|Qt6?(Network|EglFs|Pdf|Qml|Quick)"
    r"|opengl32sw|libavif|mpl-data/(sample_data|images)|sklearn/datasets/(data|descr|images)"
    r"|qtawesome/fonts/(?!phosphor)",
    re.IGNORECASE,
)
# Every Linux desktop has these libraries, and its graphics drivers and fonts need its own builds.
DESKTOP_LIBRARY_PATTERN = re.compile(
    r"lib(stdc\+\+|gcc_s|fontconfig|freetype|X11|X11-xcb|Xau|Xdmcp"
    r"|glib-2\.0|gthread-2\.0|dbus-1|xkbcommon|xkbcommon-x11)\.so"
)

analysis = Analysis(
    [str(ROOT / "packaging" / "entry.py")],
    binaries=collect_dynamic_libs("lightgbm"),  # It is loaded through ctypes.
    datas=[
        *collect_data_files("moe_studio_resources"),
        *collect_data_files("qtawesome"),
        *copy_metadata("moe-studio", recursive=True),
    ],
    hiddenimports=[*collect_submodules("moe_studio"), "moe_studio_resources"],
    hooksconfig={"matplotlib": {"backends": ["Agg", "SVG", "PDF"]}},
    excludes=[
        "numba",
        "tkinter",
        "PySide6.QtNetwork",
        "pandas",
        "setuptools",
        "pytest",
        "IPython",
        "readline",
        "PIL._avif",
        "PIL.AvifImagePlugin",
    ],
)


def remove_unused(entries):
    """Return the (name, source, kind) `entries` whose name does not match `UNUSED_FILE_PATTERN`."""
    return [
        (name, source, kind)
        for name, source, kind in entries
        if not UNUSED_FILE_PATTERN.search(Path(name).as_posix())
    ]


def prefer_interpreter_libraries(entries):
    """Return `entries` with the interpreter's own copy of each library that has one.

    PyInstaller may find the system's copy of a library, such as libexpat, that is older than the
    copy that the interpreter was linked against.
    """
    library_directory = Path(sys.base_prefix, "lib")
    return [
        (name, str(library_directory / name), kind)
        if kind == "BINARY" and (library_directory / name).is_file()
        else (name, source, kind)
        for name, source, kind in entries
    ]


def remove_unlinked_host_libraries(entries):
    """Return `entries` without the build host's libraries that no other entry links against."""
    host_sources_by_name = {
        name: source
        for name, source, _ in entries
        if source.startswith(("/lib", "/usr/lib")) and ".so" in name and "python" not in source
    }
    queue = [
        source
        for name, source, kind in entries
        if name not in host_sources_by_name and kind != "SYMLINK"
    ]
    unlinked_names = set(host_sources_by_name)
    for source in queue:
        headers = subprocess.check_output(["objdump", "-p", source], text=True)
        for name in re.findall(r"NEEDED\s+(\S+)", headers):
            if name in unlinked_names:
                unlinked_names.remove(name)
                queue.append(host_sources_by_name[name])
    return [(name, source, kind) for name, source, kind in entries if name not in unlinked_names]


binaries = remove_unused(analysis.binaries)
if sys.platform == "linux":
    binaries = [
        (name, source, kind)
        for name, source, kind in binaries
        if not DESKTOP_LIBRARY_PATTERN.match(name)
    ]
    binaries = remove_unlinked_host_libraries(prefer_interpreter_libraries(binaries))

archive = PYZ(analysis.pure)
# A Windows executable is either a console or a windowed program, so Windows gets one of each.
has_console_by_name = {"moe-studio": sys.platform != "darwin"}
if sys.platform == "win32":
    has_console_by_name["MoE Studio"] = False
executables = [
    EXE(
        archive,
        analysis.scripts,
        exclude_binaries=True,
        name=name,
        console=has_console,
        icon=None if sys.platform == "linux" else ICON_PATH,
    )
    for name, has_console in has_console_by_name.items()
]
collection = COLLECT(*executables, binaries, remove_unused(analysis.datas), name="moe-studio")

if sys.platform == "darwin":
    BUNDLE(
        collection,
        name="MoE Studio.app",
        icon=ICON_PATH,
        version=__version__,
        bundle_identifier="org.moe-studio.app",
        info_plist={
            "NSHighResolutionCapable": True,
            "LSMinimumSystemVersion": "14.0",  # The minimum of PySide6's wheels.
            "CFBundleDocumentTypes": [
                {
                    "CFBundleTypeName": "MoE Studio project",
                    "CFBundleTypeExtensions": ["moe"],
                    "CFBundleTypeRole": "Editor",
                    "LSHandlerRank": "Owner",
                }
            ],
        },
    )
