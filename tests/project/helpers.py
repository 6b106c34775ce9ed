"""Open, save and modify project files in tests."""

import hashlib
import json
import zipfile

from moe_studio.common.tasks import run_to_completion
from moe_studio.project.file import open_project, save_project
from tests.helpers import FIXTURES_DIRECTORY

PROJECTS_DIRECTORY = FIXTURES_DIRECTORY / "projects"
VERSION_1_PATH = PROJECTS_DIRECTORY / "version-1.moe"


def read_project(path):
    return run_to_completion(open_project(path))


def write_project(project, path, is_autosave=False):
    return run_to_completion(save_project(project, path, is_autosave))


def save_and_reopen(project, directory):
    return read_project(write_project(project, directory / "project.moe"))


def write_modified_copy(source_path, path, modify_entries, update_checksums):
    """Copy a project to `path`, after `modify_entries` has changed its dict of zip entries."""
    with zipfile.ZipFile(source_path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    modify_entries(entries)
    if update_checksums:
        manifest = json.loads(entries.pop("manifest.json"))
        checksums = {name: hashlib.sha256(content).hexdigest() for name, content in entries.items()}
        entries["manifest.json"] = json.dumps(manifest | {"sha256": checksums})
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return path


def replace_in_entry(entry_name, old_bytes, new_bytes):
    """Return a `modify_entries` function that replaces `old_bytes` in the entry `entry_name`."""

    def modify_entries(entries):
        assert old_bytes in entries[entry_name]
        entries[entry_name] = entries[entry_name].replace(old_bytes, new_bytes)

    return modify_entries
