"""Find the cells of a workbook that are merged over several rows."""

import io
import re
import zipfile
from collections import defaultdict
from typing import Any
from xml.parsers import expat

from moe_studio.data.reading.formats.archive import ZIP_SIGNATURE

SHEET_ENTRY_PATTERN = re.compile(r"xl/worksheets/[^/]+\.xml")


def find_vertical_merges(
    workbook: Any, sheet: Any, content: bytes
) -> dict[int, list[tuple[int, int]]]:
    """Map each first row of a vertical merge in `sheet` to its (column, last row) pairs."""
    ranges: list[tuple[int, int, int]] | None = None
    if content.startswith(ZIP_SIGNATURE):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if "content.xml" in archive.namelist():  # calamine reports no merges for ods.
                ranges = _parse_ods_merges(archive.read("content.xml"), sheet.name)
            elif not any(
                _has_merges(archive, entry_name)
                for entry_name in archive.namelist()
                if SHEET_ENTRY_PATTERN.fullmatch(entry_name)
            ):
                ranges = []  # Asking calamine would read the whole sheet a second time.
    if ranges is None:
        merged_ranges = workbook.get_sheet_by_name(
            sheet.name, load_merged_cells=True
        ).merged_cell_ranges
        ranges = [(top, left, bottom) for (top, left), (bottom, _) in merged_ranges]
    merges_by_row = defaultdict(list)
    for top, left, bottom in ranges:
        if bottom > top:
            merges_by_row[top].append((left, bottom))
    return merges_by_row


def _has_merges(archive: zipfile.ZipFile, entry_name: str) -> bool:
    tail = b""
    with archive.open(entry_name) as stream:
        while block := stream.read(2**20):
            if b"mergeCell" in tail + block:
                return True
            tail = block[-10:]
    return False


def _parse_ods_merges(xml: bytes, sheet_name: str) -> list[tuple[int, int, int]]:
    """Return the (first row, column, last row) of each merged cell of `sheet_name` in `xml`."""
    ranges: list[tuple[int, int, int]] = []
    current_sheet_name = ""
    row = next_row = column = 0

    def handle_start_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal current_sheet_name, row, next_row, column
        if tag == "table:table":
            current_sheet_name = attributes.get("table:name", "")
            next_row = 0
        elif tag == "table:table-row":
            row = next_row
            column = 0
            next_row += int(attributes.get("table:number-rows-repeated", 1))
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            row_span = attributes.get("table:number-rows-spanned")
            if current_sheet_name == sheet_name and row_span:
                ranges.append((row, column, row + int(row_span) - 1))
            column += int(attributes.get("table:number-columns-repeated", 1))

    if b"number-rows-spanned" in xml:
        parser = expat.ParserCreate()
        parser.StartElementHandler = handle_start_element
        parser.Parse(xml, True)
    return ranges
