"""Read and write a project's zip: a manifest, a JSON document, and its arrays and data files."""

import hashlib
import io
import json
import zipfile
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from math import isfinite, prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from moe_studio.common.arrays import Array
from moe_studio.common.errors import InputError
from moe_studio.common.records import JsonObject, Record
from moe_studio.common.tasks import Task
from moe_studio.files import open_atomic
from moe_studio.project.memory_budget import MemoryBudget

MANIFEST_NAME = "manifest.json"
DOCUMENT_NAME = "project.json"
#: The maximum uncompressed size of one JSON entry.
MAX_JSON_BYTES = 300_000_000
#: The maximum uncompressed size of all entries together.
MAX_UNPACKED_BYTES = 4_000_000_000
BLOCK_BYTES = 2**20
#: Equal arrays of up to this size are stored once.
SMALL_ARRAY_BYTES = 4096
#: `zipfile` bounds the output of one read only for these compression methods.
_SUPPORTED_COMPRESSION = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED


class UnreadableProjectError(InputError):
    """A project cannot be opened for a known cause, which the message states."""


def write_archive(path: Path, record: Record, manifest: JsonObject) -> Task[None]:
    """Write `record` and `manifest` to `path` atomically.

    Each array and `bytes` value in `record` becomes a zip entry that is named by its JSON path.
    """
    collector = _EntryCollector()
    document = {}
    for key, value in record.to_shallow_document().items():
        document[key] = collector.extract_entries(value, key)
        yield
    blocks_by_entry = {DOCUMENT_NAME: _iter_json_blocks(document), **collector.blocks_by_entry}
    checksums = {}
    json_size = 0
    total_size = 0
    with (
        open_atomic(path) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for entry_name, blocks in blocks_by_entry.items():
            digest = hashlib.sha256()
            with archive.open(entry_name, "w", force_zip64=True) as entry:
                for block in blocks:
                    digest.update(block)
                    entry.write(block)
                    total_size += len(block)
                    if entry_name == DOCUMENT_NAME:
                        json_size += len(block)
                    if limit := _find_exceeded_limit(json_size, total_size):
                        raise InputError(
                            f"This project is too large to save: the limit is {limit / 1e6:,.0f} "
                            "MB. Delete runs from the history, or use fewer repeats."
                        )
                    yield
            checksums[entry_name] = digest.hexdigest()
        archive.writestr(MANIFEST_NAME, json.dumps(manifest | {"sha256": checksums}, indent=1))


class ArchiveReader:
    """Reads the entries of an open zip, and verifies their sizes and checksums."""

    def __init__(self, file_name: str, archive: zipfile.ZipFile, file_size: int) -> None:
        self._file_name = file_name
        self._archive = archive
        entries = archive.infolist()
        for entry in entries:
            if entry.compress_type not in _SUPPORTED_COMPRESSION:
                raise zipfile.BadZipFile(f"unsupported compression method {entry.compress_type}")
        total_size = sum(entry.file_size for entry in entries)
        json_sizes = [entry.file_size for entry in entries if entry.filename.endswith(".json")]
        if _find_exceeded_limit(max(json_sizes, default=0), total_size):
            raise UnreadableProjectError(
                f"{file_name} is too large: it unpacks to {total_size / 1e6:,.0f} MB, "
                "over the limit."
            )
        self.budget = MemoryBudget(file_size, total_size)
        self.manifest: JsonObject = {}

    def read_manifest(self) -> Task[None]:
        """Load `manifest`, whose checksums are needed to read any other entry."""
        self.manifest = yield from self.read_json(MANIFEST_NAME)

    def read_entry(self, entry_name: str) -> Task[Array]:
        """Return the content of the entry `entry_name` as a uint8 array."""
        size = self._archive.getinfo(entry_name).file_size
        content = np.empty(size, np.uint8)
        digest = hashlib.sha256()
        with self._archive.open(entry_name) as entry:
            for start in range(0, size, BLOCK_BYTES):
                block = entry.read(BLOCK_BYTES)
                digest.update(block)
                content[start : start + BLOCK_BYTES] = np.frombuffer(block, np.uint8)
                if entry_name.endswith(".json"):
                    self.budget.reserve_json(block)
                yield
        if (
            entry_name != MANIFEST_NAME
            and digest.hexdigest() != self.manifest["sha256"][entry_name]
        ):
            raise UnreadableProjectError(
                f"{self._file_name} was altered after it was saved, so its results cannot be "
                "trusted."
            )
        return content

    def read_json(
        self, entry_name: str, object_hook: Callable[[JsonObject], Any] | None = None
    ) -> Task[Any]:
        """Parse the JSON entry `entry_name`.

        Projects escape all non-ASCII characters, so the decoded text takes one byte per character.
        """
        content = yield from self.read_entry(entry_name)
        text = str(content.data, "ascii")
        del content  # Free the bytes before parsing allocates more.
        yield
        return json.loads(text, object_hook=object_hook)

    def read_document(self) -> Task[JsonObject]:
        """Return the document, with each reference to an entry replaced by its array or bytes."""
        values_by_entry: dict[str, Array | bytes] = {}
        for entry_name in self.manifest["sha256"]:
            if entry_name != DOCUMENT_NAME:
                convert = _parse_npy if entry_name.endswith(".npy") else copy_to_bytes
                values_by_entry[entry_name] = convert((yield from self.read_entry(entry_name)))

        def resolve_reference(json_object: JsonObject) -> Any:
            if len(json_object) == 1:
                entry_name = json_object.get("npy", json_object.get("file"))
                # A column may also be called "file", but its role or label is not an entry name.
                if isinstance(entry_name, str) and entry_name in values_by_entry:
                    return values_by_entry[entry_name]
            return json_object

        document: JsonObject = yield from self.read_json(DOCUMENT_NAME, resolve_reference)
        return document


def get_array_view(
    content: Array, offset: int, dtype: np.dtype[Any], shape: Sequence[int]
) -> Array:
    """Return a view of the bytes `content` from `offset`, with `dtype` and `shape`.

    `dtype` must be numeric or boolean, since any other could hold pointers to objects.
    """
    if dtype.kind not in "biuf":
        raise ValueError(f"dtype must be numeric or boolean, got {dtype}")
    return content[offset : offset + prod(shape) * dtype.itemsize].view(dtype).reshape(shape)


def copy_to_bytes(content: Array) -> bytes:
    """Copy `content` in blocks, since one large copy would hold the GIL and freeze the window."""
    stream = io.BytesIO()
    for block in _iter_blocks(content):
        stream.write(block)
    return stream.getvalue()


class _EntryCollector:
    """Replaces arrays and bytes by references, and collects the zip entries that hold them."""

    def __init__(self) -> None:
        self.blocks_by_entry: dict[str, Iterable[bytes]] = {}
        self._references: dict[Hashable, JsonObject] = {}

    def extract_entries(self, value: Any, json_path: str) -> Any:
        """Return `value` as JSON-serialisable data. A non-finite number becomes `None`."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float):
            return value if isfinite(value) else None
        if value is None or isinstance(value, int | str):
            return value
        if isinstance(value, dict):
            return {
                key: self.extract_entries(child, f"{json_path}/{key}")
                for key, child in value.items()
            }
        if isinstance(value, list | tuple):
            return [
                self.extract_entries(child, f"{json_path}/{index}")
                for index, child in enumerate(value)
            ]
        if isinstance(value, bytes):
            blocks = _iter_blocks(np.frombuffer(value, np.uint8))
            return self._register_entry(id(value), "file", json_path, blocks)
        if isinstance(value, np.ndarray):
            identity: Hashable = id(value)
            if value.nbytes <= SMALL_ARRAY_BYTES:
                identity = value.dtype.str, value.shape, value.tobytes()
            blocks = _iter_npy_blocks(value)
            return self._register_entry(identity, "npy", f"{json_path}.npy", blocks)
        if isinstance(value, Record):
            return self.extract_entries(value.to_shallow_document(), json_path)
        return value

    def _register_entry(
        self, identity: Hashable, reference_key: str, entry_name: str, blocks: Iterable[bytes]
    ) -> JsonObject:
        """Return the reference to the entry with `identity`, and add the entry if it is new."""
        if identity not in self._references:
            self._references[identity] = {reference_key: entry_name}
            self.blocks_by_entry[entry_name] = blocks
        return self._references[identity]


def _find_exceeded_limit(json_size: int, total_size: int) -> int | None:
    """Return the size limit in bytes that `json_size` or `total_size` exceeds, if any."""
    if json_size > MAX_JSON_BYTES:
        return MAX_JSON_BYTES
    if total_size > MAX_UNPACKED_BYTES:
        return MAX_UNPACKED_BYTES
    return None


def _iter_json_blocks(document: JsonObject) -> Iterator[bytes]:
    tokens = json.JSONEncoder(allow_nan=False).iterencode(document)
    while block := "".join(islice(tokens, 20_000)):
        yield block.encode()


def _iter_npy_blocks(array: Array) -> Iterator[bytes]:
    """Yield `array` in the .npy format, little-endian and in C order."""
    array = np.asarray(array, array.dtype.newbyteorder("<"), order="C")
    header_fields = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
    header = io.BytesIO()
    npy.write_array_header_1_0(header, header_fields)
    yield header.getvalue()
    yield from _iter_blocks(array.reshape(-1).view(np.uint8))


def _iter_blocks(content: Array) -> Iterator[bytes]:
    return (
        content[start : start + BLOCK_BYTES].tobytes()
        for start in range(0, len(content), BLOCK_BYTES)
    )


def _parse_npy(content: Array) -> Array:
    """Return a view of the array in the .npy bytes `content`.

    `numpy.load` would copy the data, and could not be cancelled meanwhile.
    """
    header = io.BytesIO(content[:SMALL_ARRAY_BYTES].tobytes())
    npy.read_magic(header)
    shape, fortran_order, dtype = npy.read_array_header_1_0(header)
    if fortran_order:
        raise ValueError("arrays must be in C order, got Fortran order")
    return get_array_view(content, header.tell(), dtype, shape)
