"""Build the Windows installer from dist/moe-studio and build/icon.ico of a Windows build.

It runs on Debian, whose NSIS supports 64-bit installers: python3 packaging/windows/installer.py
"""

import re
import subprocess
from pathlib import Path

SCRIPT_DIRECTORY = Path(__file__).resolve().parent
ROOT = SCRIPT_DIRECTORY.parent.parent


def main() -> None:
    init_source = (ROOT / "moe_studio/__init__.py").read_text(encoding="utf-8")
    version = re.search(r'__version__ = "(.*)"', init_source)[1]
    definitions = {
        "VERSION": version,
        "BUNDLE": ROOT / "dist/moe-studio",
        "ICON": ROOT / "build/icon.ico",
        "OUTPUT_PATH": ROOT / f"dist/moe-studio-{version}-windows-amd64-setup.exe",
    }
    flags = [f"-D{name}={value}" for name, value in definitions.items()]
    subprocess.run(["makensis", "-V2", *flags, SCRIPT_DIRECTORY / "installer.nsi"], check=True)


if __name__ == "__main__":
    main()
