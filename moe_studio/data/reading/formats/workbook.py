"""Read xlsx, xls and ods workbooks with calamine."""

import io
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError
from xml.parsers import expat

from moe_studio.common.archives import DECOMPRESSION_ERRORS
from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_list
from moe_studio.common.notes import Note
from moe_studio.common.tasks import Task
from moe_studio.data.reading.cell_parsing import (
    infer_decimal_separator,
    normalise_cell,
    parse_number,
)
from moe_studio.data.reading.formats.archive import ZIP_SIGNATURE
from moe_studio.data.reading.formats.hidden_rows import build_hidden_row_notes
from moe_studio.data.reading.formats.merged_cells import SHEET_ENTRY_PATTERN, find_vertical_merges
from moe_studio.data.reading.limits import check_file_size, check_table_shape
from moe_studio.data.reading.records import RawRecord, RecordStream
from moe_studio.data.source import Format

SIGNATURES = ZIP_SIGNATURE, b"\xd0\xcf\x11\xe0"
_FILLED_CELL_PATTERN = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')


def read_workbook(file_name: str, content: bytes, requested_format: Format) -> Task[RecordStream]:
    """Return the records of the requested sheet, or else of the one with the largest table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        if content.startswith(ZIP_SIGNATURE):
            yield from _check_unpacked_size(file_name, content)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        worksheets = [
            metadata
            for metadata in workbook.sheets_metadata
            if metadata.typ == SheetTypeEnum.WorkSheet
        ]
        sheet_names = tuple(metadata.name for metadata in worksheets)
        candidate_names = [
            metadata.name for metadata in worksheets if metadata.visible == SheetVisibleEnum.Visible
        ]
        if requested_format.sheet is not None:
            candidate_names = [
                name for name in sheet_names if name.casefold() == requested_format.sheet.casefold()
            ]
        if not candidate_names:
            raise InputError(
                f"{file_name} has no such sheet. It has {format_list(sheet_names, 12) or 'none'}."
            )
        sheets = (
            workbook.get_sheet_by_name(name, load_merged_cells=False) for name in candidate_names
        )
        sheet = max(sheets, key=_score_sheet)
        check_table_shape(file_name, sheet.height, sheet.width)
        merges_by_row = find_vertical_merges(workbook, sheet, content)
        notes = yield from build_hidden_row_notes(content, sheet.name)
    except (
        CalamineError,
        *DECOMPRESSION_ERRORS,
        RuntimeError,
        expat.ExpatError,
        ParseError,
    ) as error:
        raise InputError(
            f"{file_name} cannot be read as a workbook: it is cut off, damaged, locked by a "
            f"password, or another kind of file ({error})."
        ) from None
    # Only numbers stored as text have a decimal separator. Numeric cells are formatted to match.
    text_cells = (
        cell for row in sheet.to_python(nrows=200) for cell in row if isinstance(cell, str)
    )
    decimal_separator = (
        requested_format.decimal
        or infer_decimal_separator(
            parse_number(normalise_cell(cell)) for cell in islice(text_cells, 2000)
        )
        or "."
    )

    def iter_records() -> Iterator[RawRecord]:
        column_offset = sheet.start[1] if sheet.start else 0
        # By cell index: the text and the last row of the merged cell that covers the current row.
        active_merges: dict[int, tuple[str, int]] = {}
        for row_index, row in enumerate(sheet.iter_rows() if sheet.start else ()):
            cells = [_format_cell(cell, decimal_separator) for cell in row]
            for column, last_row in merges_by_row.get(row_index, ()):
                cell_index = column - column_offset
                if 0 <= cell_index < len(cells):
                    active_merges[cell_index] = cells[cell_index], last_row
            if active_merges and any(cells):
                active_merges = {
                    cell_index: (text, last_row)
                    for cell_index, (text, last_row) in active_merges.items()
                    if last_row >= row_index
                }
                for cell_index, (text, _) in active_merges.items():
                    cells[cell_index] = text
            yield row_index + 1, cells

    if len(sheet_names) > 1 and requested_format.sheet is None:
        notes.append(
            Note(
                f"Of {len(sheet_names)} sheets, '{sheet.name}' holds the largest table, and was "
                "read."
            )
        )
    if merges_by_row:
        notes.append(Note("A cell that is merged over several rows counts in each of them."))
    detected_format = Format(
        decimal=decimal_separator, header=requested_format.header, sheet=sheet.name
    )
    return RecordStream(
        lines=iter_records(),
        estimated_line_count=sheet.total_height + 1,
        format=detected_format,
        notes=notes,
        sheet_names=sheet_names,
    )


def _check_unpacked_size(file_name: str, content: bytes) -> Task[None]:
    """Raise `InputError` if the workbook or the extent of a sheet exceeds the size limits.

    calamine stores a sheet as a dense array, so a single distant cell would exhaust memory.
    """
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_file_size(
            file_name, sum(entry.file_size for entry in archive.infolist()), is_unpacked=True
        )
        for entry_name in archive.namelist():
            if not SHEET_ENTRY_PATTERN.fullmatch(entry_name):
                continue
            row_count = column_count = 0
            tail = b""
            with archive.open(entry_name) as stream:
                while block := stream.read(2**14):  # Larger blocks slow garbage collection.
                    if cells := _FILLED_CELL_PATTERN.findall(tail + block):
                        column_letters, row_numbers = map(set, zip(*cells, strict=True))
                        row_count = max(row_count, *map(int, row_numbers))
                        column_count = max(
                            column_count, *map(_parse_column_letters, column_letters)
                        )
                        check_table_shape(f"A sheet of {file_name}", row_count, column_count)
                    tail = block[-200:]
                    yield


def _parse_column_letters(letters: bytes) -> int:
    """Return the column number for `letters`: 1 for A, 27 for AA."""
    return sum((letter - 64) * 26**position for position, letter in enumerate(reversed(letters)))


def _score_sheet(sheet: Any) -> float:
    """Estimate the filled cells of `sheet`, weighting numbers 1, short text 0.5 and long text 0."""
    rows = sheet.to_python(nrows=100)
    sample_score = sum(
        (0.5 * (0 < len(cell) < 30) if isinstance(cell, str) else 1) for row in rows for cell in row
    )
    return float(sample_score * sheet.height / max(1, len(rows)))


def _format_cell(cell: object, decimal_separator: str) -> str:
    return (
        repr(cell).removesuffix(".0").replace(".", decimal_separator)
        if isinstance(cell, float)
        else str(cell)
    )
