"""An output directory that can be exported to repeatedly without overwriting the user's files."""

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path

from moe_studio.common.errors import InputError
from moe_studio.files import build_overwrite_error, write_atomic

#: The manifest lists the name and the checksum of each file that an export wrote.
MANIFEST_NAME = ".moe-studio-export.json"
_EXPORTED_NAME_PATTERN = re.compile(
    r"(figure|table)-\d\d+-[a-z0-9-]+\.(png|svg|pdf|csv|md|tex)|run\.py|(my-)?report\.(html|pdf)"
)


class ExportDirectory:
    """The output directory of an export. Construction validates `path` and writes nothing.

    Unless `force` is true, raise `InputError` if the export could overwrite a file that is not the
    unmodified output of a previous export.
    """

    def __init__(self, path: Path, force: bool = False) -> None:
        self.path = path
        self._written_checksums: dict[str, str] = {}
        try:
            _check_directory_writable(path)
            matching_paths = [
                file_path
                for file_path in path.glob("*")
                if _EXPORTED_NAME_PATTERN.fullmatch(file_path.name)
            ]
            checksums = {
                file_path.name: _compute_checksum(file_path.read_bytes())
                for file_path in matching_paths
                if file_path.is_file()
            }
        except OSError as error:
            raise InputError(f"Cannot write to {path}: {error.strerror}.") from None
        manifest = _read_manifest(path / MANIFEST_NAME)
        self._previous_checksums = {
            name: checksum for name, checksum in checksums.items() if [name, checksum] in manifest
        }
        matching_names = {file_path.name for file_path in matching_paths}
        conflicting_names = sorted(matching_names - set(self._previous_checksums))
        if conflicting_names and not force:
            raise build_overwrite_error([str(path / name) for name in conflicting_names])

    def write_file(self, name: str, content: bytes) -> Path:
        """Write `content` to the file `name`, record it in the manifest, and return its path."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot create the directory {self.path}: {error.strerror}."
            ) from None
        self._written_checksums[name] = _compute_checksum(content)
        # The manifest is written first, so that a killed process leaves no unlisted file.
        self._write_manifest(self._previous_checksums, self._written_checksums)
        return write_atomic(self.path / name, content)

    def remove_stale_files(self) -> None:
        """Delete the files of a previous export that this export has not rewritten."""
        for name in set(self._previous_checksums) - set(self._written_checksums):
            with suppress(OSError):
                (self.path / name).unlink()
        self._write_manifest(self._written_checksums)

    def _write_manifest(self, *checksum_maps: dict[str, str]) -> None:
        entries = [entry for checksums in checksum_maps for entry in checksums.items()]
        write_atomic(self.path / MANIFEST_NAME, json.dumps(entries).encode())


def _check_directory_writable(path: Path) -> None:
    """Raise `InputError` unless `path` or its nearest existing ancestor is a writable directory."""
    candidates = path, *path.absolute().parents
    existing_path = next(candidate for candidate in candidates if candidate.exists())
    if not (existing_path.is_dir() and os.access(existing_path, os.W_OK | os.X_OK)):
        raise InputError(f"Cannot write to {path}: {existing_path} is not a writable directory.")


def _compute_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read_manifest(path: Path) -> list[object]:
    """Return the `[name, checksum]` entries, or an empty list if the file is absent or invalid."""
    try:
        return list(json.loads(path.read_bytes()))
    except OSError, ValueError, TypeError:
        return []
