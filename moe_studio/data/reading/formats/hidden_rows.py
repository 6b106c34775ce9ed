"""Count the hidden rows of a sheet, which calamine reads without reporting them."""

import io
import re
import zipfile
from pathlib import PurePosixPath
from xml.etree import ElementTree
from xml.parsers import expat

from moe_studio.common.formatting import format_count
from moe_studio.common.notes import Note
from moe_studio.common.tasks import Task
from moe_studio.data.reading.formats.archive import ZIP_SIGNATURE

_HIDDEN_ROW_PATTERN = re.compile(rb"""<(?:\w+:)?row [^>]*\bhidden=["'](?:1|true)["'][^>]*(?<!/)>""")
_RELATIONSHIPS_ENTRY = "xl/_rels/workbook.xml.rels"


def build_hidden_row_notes(content: bytes, sheet_name: str) -> Task[list[Note]]:
    """Return a note if `sheet_name` of the xlsx or ods workbook `content` has hidden rows."""
    if not content.startswith(ZIP_SIGNATURE):
        return []
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "content.xml" in archive.namelist():
            row_count, has_filter = _count_ods_rows(archive.read("content.xml"), sheet_name)
        else:
            row_count, has_filter = yield from _count_xlsx_rows(archive, sheet_name)
    if not row_count:
        return []
    present_verb, past_verb = ("is", "was") if row_count == 1 else ("are", "were")
    cause = " by a filter" if has_filter else ""
    count_text = format_count(row_count, "row")
    return [Note(f"{count_text} {present_verb} hidden{cause}, and {past_verb} read.")]


def _find_sheet_entry(archive: zipfile.ZipFile, sheet_name: str) -> str | None:
    if _RELATIONSHIPS_ENTRY not in archive.namelist():
        return None
    relationship_ids = {
        value
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        if sheet.get("name") == sheet_name
        for key, value in sheet.items()
        if key.endswith("}id")
    }
    entry_names = (
        f"xl/worksheets/{PurePosixPath(relationship.get('Target', '')).name}"
        for relationship in ElementTree.fromstring(archive.read(_RELATIONSHIPS_ENTRY))
        if relationship.get("Id") in relationship_ids
    )
    return next((name for name in entry_names if name in archive.namelist()), None)


def _count_xlsx_rows(archive: zipfile.ZipFile, sheet_name: str) -> Task[tuple[int, bool]]:
    """Return the number of non-empty hidden rows, and whether the sheet has a filter."""
    entry_name = _find_sheet_entry(archive, sheet_name)
    if entry_name is None:
        return 0, False
    row_count = 0
    has_filter = False
    incomplete_tag = b""
    with archive.open(entry_name) as stream:
        while block := stream.read(2**18):
            xml, bracket, incomplete_tag = (incomplete_tag + block).rpartition(b">")
            if b"hidden=" in xml:
                row_count += len(_HIDDEN_ROW_PATTERN.findall(xml + bracket))
            has_filter |= b"autoFilter" in xml
            yield
    return row_count, has_filter


def _count_ods_rows(xml: bytes, sheet_name: str) -> tuple[int, bool]:
    """Return the number of non-empty hidden rows, and whether a filter hides any."""
    row_count = pending_count = 0
    has_filter = is_in_sheet = False

    def handle_start_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row_count, pending_count, has_filter, is_in_sheet
        if tag == "table:table":
            is_in_sheet = attributes.get("table:name") == sheet_name
        elif is_in_sheet and tag == "table:table-row":
            visibility = attributes.get("table:visibility", "visible")
            has_filter |= visibility == "filter"
            repeat_count = int(attributes.get("table:number-rows-repeated", 1))
            pending_count = 0 if visibility == "visible" else repeat_count
        elif is_in_sheet and "office:value-type" in attributes:
            row_count += pending_count
            pending_count = 0

    if b"table:visibility" in xml:
        parser = expat.ParserCreate()
        parser.StartElementHandler = handle_start_element
        parser.Parse(xml, True)
    return row_count, has_filter
