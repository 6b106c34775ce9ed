"""Archives in each compression method that `zipfile` reads."""

import io
import zipfile

import pytest

from moe_studio.common.errors import InputError
from moe_studio.common.tasks import run_to_completion
from moe_studio.project.file import open_project
from tests.helpers import FAULTS_DIRECTORY, load_file_content

pytestmark = pytest.mark.parametrize(
    "method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA, zipfile.ZIP_ZSTANDARD]
)


def build_archive(entry_name, method, is_damaged):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        archive.write(FAULTS_DIRECTORY / "base.csv", entry_name)
    content = bytearray(buffer.getvalue())
    if is_damaged:
        data_offset = 30 + len(entry_name)
        content[data_offset + 4 : data_offset + 24] = b"\xff" * 20
    return bytes(content)


def test_intact_archive_is_read(method):
    content = build_archive("a.csv", method, is_damaged=False)
    assert len(load_file_content(content, "a.zip").dataset.y) == 60


def test_damaged_archive_gets_input_error(method):
    content = build_archive("a.csv", method, is_damaged=True)
    assert "damaged" in load_file_content(content, "a.zip").error_message


def test_damaged_workbook_gets_input_error(method):
    content = build_archive("xl/a.xml", method, is_damaged=True)
    assert "damaged" in load_file_content(content, "a.xlsx").error_message


def test_damaged_project_gets_input_error(method, tmp_path):
    path = tmp_path / "a.moe"
    path.write_bytes(build_archive("manifest.json", method, is_damaged=True))
    with pytest.raises(InputError, match="damaged"):
        run_to_completion(open_project(path))
