"""Extract a single table from a .zip or .gz archive."""

import gzip
import io
import re
import zipfile
from math import inf
from typing import IO

from moe_studio.common.archives import DECOMPRESSION_ERRORS
from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_list
from moe_studio.common.tasks import Task
from moe_studio.data.reading.limits import check_file_size

ZIP_SIGNATURE = b"PK\x03\x04"
GZIP_SIGNATURE = b"\x1f\x8b"
_TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".tab",
    ".data",
    ".dat",
    ".arff",
    ".xlsx",
    ".xls",
    ".ods",
    ".svm",
    ".libsvm",
)
#: Office documents are zip files too, and contain one of these entries.
_OFFICE_ENTRY_NAMES = "[Content_Types].xml", "mimetype"
BLOCK_BYTES = 2**20
#: A gzip stream of up to this many bytes is unpacked in one pass.
MAX_UNMEASURED_BYTES = 2**24


def extract_table(file_name: str, content: bytes) -> Task[tuple[str, bytes]]:
    """Return the name and content of the table in an archive, or any other file unchanged."""
    try:
        if content.startswith(GZIP_SIGNATURE):
            # The declared size is unreliable, so a first pass measures it and stores only a prefix.
            buffer = io.BytesIO()
            stream = gzip.GzipFile(fileobj=io.BytesIO(content))
            yield from _copy_stream(file_name, stream, buffer, MAX_UNMEASURED_BYTES)
            if buffer.tell() < stream.tell():
                stream.seek(0)
                buffer.seek(0)
                yield from _copy_stream(file_name, stream, buffer)
            return file_name.removesuffix(".gz"), buffer.getvalue()
        if content.startswith(ZIP_SIGNATURE) and not file_name.lower().endswith((".xlsx", ".ods")):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if not set(_OFFICE_ENTRY_NAMES).intersection(archive.namelist()):
                    entry = _find_table_entry(file_name, archive)
                    check_file_size(file_name, entry.file_size, is_unpacked=True)
                    buffer = io.BytesIO()
                    yield from _copy_stream(file_name, archive.open(entry), buffer)
                    return entry.filename.rpartition("/")[2], buffer.getvalue()
    except (*DECOMPRESSION_ERRORS, RuntimeError) as error:
        raise InputError(
            f"{file_name} cannot be unpacked: it is cut off, damaged or locked by a password "
            f"({error})."
        ) from None
    return file_name, content


def _find_table_entry(file_name: str, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    """Return the only table in `archive`. If an entry has a table suffix, others are ignored."""
    entries = [
        entry
        for entry in archive.infolist()
        if not entry.is_dir()
        and not re.search(r"(^|/)(\.|__MACOSX|read.?me)", entry.filename, re.I)
    ]
    table_entries = [
        entry for entry in entries if entry.filename.lower().endswith(_TABLE_SUFFIXES)
    ] or entries
    if len(table_entries) != 1:
        contents = (
            f"several files ({format_list(entry.filename for entry in table_entries)})"
            if table_entries
            else "no table"
        )
        raise InputError(
            f"{file_name} holds {contents}. Unpack it, and open the one that you want."
        )
    return table_entries[0]


def _copy_stream(
    file_name: str,
    source: IO[bytes] | gzip.GzipFile,
    destination: io.BytesIO,
    max_copied_bytes: float = inf,
) -> Task[None]:
    """Copy up to `max_copied_bytes` of `source`, and check the size of all of it."""
    byte_count = 0
    while block := source.read(BLOCK_BYTES):
        byte_count += len(block)
        check_file_size(file_name, byte_count, is_unpacked=True)
        if byte_count <= max_copied_bytes:
            destination.write(block)
        yield
