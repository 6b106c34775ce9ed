"""Read a complete table from a file of any supported format."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_list
from moe_studio.common.notes import FormatFix, Note, make_ambiguity_note
from moe_studio.common.tasks import Task
from moe_studio.data.reading.body import TableBody
from moe_studio.data.reading.cell_parsing import (
    find_embedded_separator,
    infer_decimal_separator,
    normalise_cell,
    parse_number,
)
from moe_studio.data.reading.cells import ColumnCells
from moe_studio.data.reading.collector import ColumnCollector
from moe_studio.data.reading.formats import arff, workbook
from moe_studio.data.reading.formats.archive import extract_table
from moe_studio.data.reading.formats.delimited import MAX_NON_DATA_LINES, read_delimited_text
from moe_studio.data.reading.formats.libsvm import find_data_lines, is_libsvm, read_libsvm
from moe_studio.data.reading.layout import find_layout
from moe_studio.data.reading.limits import check_file_size, check_table_shape
from moe_studio.data.reading.raw_lines import RawLines
from moe_studio.data.reading.records import ColumnDeclaration, RecordStream, TrainingFileFormat
from moe_studio.data.reading.skipped_lines import clear_text_lines, filter_records
from moe_studio.data.reading.values.check_marks import is_check_mark_column, label_blank_cells
from moe_studio.data.reading.values.durations import parse_durations
from moe_studio.data.reading.values.missing_codes import apply_missing_codes, mask_missing_codes
from moe_studio.data.source import SEPARATOR_NAMES, Format

#: The number of lines from which the layout is detected.
HEAD_LINE_COUNT = 200
#: The number of cells that are read between two yields.
BLOCK_CELLS = 5000


@dataclass(frozen=True, eq=False)
class RawTable:
    """The columns of a file, before roles are assigned."""

    name: str
    columns: tuple[ColumnCells, ...]
    #: The line of the file that each row came from.
    line_numbers: Array
    #: The format that was used, including the detected values.
    format: Format = field(default_factory=Format)
    sheet_names: tuple[str, ...] = ()
    declarations: Mapping[int, ColumnDeclaration] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    #: See `RecordStream.encoding_sample`.
    encoding_sample: bytes = b""
    #: Only for new rows: the original text of every line below the header.
    raw_lines: RawLines | None = None

    def find_column_index(self, column_name: str) -> int | None:
        """Return the index of `column_name`: an exact match, or a unique case-insensitive one."""
        names = [cells.name for cells in self.columns]
        requested_name = normalise_cell(column_name)
        if requested_name in names:
            return names.index(requested_name)
        matches = [
            index
            for index, name in enumerate(names)
            if name.casefold() == requested_name.casefold()
        ]
        return matches[0] if len(matches) == 1 else None

    def resolve_column_index(self, name_or_number: str) -> int:
        """Return the index of the column with the given name, or else with that number from 1."""
        index = self.find_column_index(name_or_number)
        if index is not None:
            return index
        if name_or_number.isdecimal() and 1 <= int(name_or_number) <= len(self.columns):
            return int(name_or_number) - 1
        names = format_list((column.name for column in self.columns), 12)
        raise InputError(f"{self.name} has no column '{name_or_number}'. It has {names}.")

    def has_exact_labels(self, column_index: int) -> bool:
        """Return whether spelling variants in the column at `column_index` are distinct labels."""
        if self.format.labels:
            return self.format.labels == "exact"
        return (
            column_index in self.declarations and self.declarations[column_index].has_exact_labels
        )


def read_file_bytes(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a directory or a device, not a file.")
        check_file_size(path.name, path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from None


def read_table(
    file_name: str,
    content: bytes,
    requested_format: Format,
    training_format: TrainingFileFormat | None = None,
    skipped_lines: Sequence[range] = (),
) -> Generator[float | None, None, RawTable]:
    """Parse `content` into a table, yielding progress from 0 to 1.

    With `training_format`, the file holds new rows, and the result retains its `raw_lines`.
    """
    separator_by_name = training_format.decimal_separator_by_name if training_format else {}
    check_file_size(file_name, len(content))
    inner_name, content = yield from extract_table(file_name, content)
    is_workbook = content.startswith(workbook.SIGNATURES)
    if skipped_lines and not is_workbook:
        content = clear_text_lines(file_name, content, requested_format.encoding, skipped_lines)
    if not requested_format.separator and is_libsvm(content):
        return (
            yield from _read_libsvm_table(file_name, content, requested_format, training_format)
        )
    records = yield from _open_records(file_name, inner_name, content, requested_format)
    if skipped_lines and is_workbook:
        records.lines = filter_records(records.lines, skipped_lines)
    raw_lines = RawLines() if training_format else None
    all_records = raw_lines.capture_records(records.lines) if raw_lines else records.lines
    filled_records = (
        record
        for record in all_records
        if (cells := record[1]) and (cells[0].strip() or any(map(str.strip, cells)))
    )
    head_records = list(islice(filled_records, 2))
    check_table_shape(file_name, 0, max((len(cells) for _, cells in head_records), default=0))
    head_records += islice(filled_records, HEAD_LINE_COUNT + (records.format.header or 0))
    layout = find_layout(file_name, head_records, records, separator_by_name)
    width = len(layout.column_names)
    lines_per_row = max(
        1, round((head_records[-1][0] - head_records[0][0] + 1) / len(head_records))
    )
    check_table_shape(
        file_name, records.estimated_line_count // lines_per_row - MAX_NON_DATA_LINES, width
    )
    first_rows = [
        cells for line_number, cells in head_records if line_number >= layout.first_data_line
    ]
    decimal_separator, is_separator_known = _detect_decimal_separator(records.format, first_rows)
    if training_format and not is_separator_known:
        decimal_separator = training_format.decimal_separator
    collectors = [ColumnCollector(decimal_separator) for _ in layout.column_names]
    header = next(
        (cells for line_number, cells in head_records if line_number == layout.header_line), []
    )
    body = TableBody(file_name, records, layout, header, first_rows)
    rows = body.iter_rows(chain(head_records, filled_records))
    line_number_blocks = []
    while block := list(islice(rows, max(64, BLOCK_CELLS // width))):
        block_line_numbers, block_rows = zip(*block, strict=True)
        for collector, column in zip(collectors, zip(*block_rows, strict=True), strict=True):
            collector.add_cells(column)
        line_number_blocks.append(np.array(block_line_numbers, np.int32))
        check_table_shape(file_name, body.row_count, width)
        yield 0.9 * min(1, block_line_numbers[-1] / max(1, records.estimated_line_count))
    if not line_number_blocks:
        raise InputError(f"{file_name} has no rows of data.")
    line_numbers = np.concatenate(line_number_blocks)
    declarations = {
        index - layout.column_offset: declaration
        for index, declaration in (records.declarations | dict(layout.declarations)).items()
    }
    columns = []
    value_notes: list[Note] = []
    for index, column_name in enumerate(layout.column_names):
        default_separator = (
            None
            if is_separator_known or not training_format
            else separator_by_name.get(column_name, decimal_separator)
        )
        column_cells = collectors.pop(0).build_cells(
            column_name, line_numbers, is_separator_known, default_separator
        )
        if not training_format:  # New rows are interpreted once they are matched with training.
            if is_check_mark_column(column_cells):
                column_cells = label_blank_cells(column_cells)
            declared_role = declarations.get(index, ColumnDeclaration()).role
            if requested_format.missing_values or declared_role in (None, "number"):
                column_cells = apply_missing_codes(
                    column_cells, line_numbers, requested_format.missing_values, value_notes
                )
        columns.append(parse_durations(column_cells))
        yield None
    notes = [
        *records.notes,
        *layout.notes,
        *body.iter_notes(),
        *value_notes,
        *_iter_separator_ambiguities(records, first_rows),
    ]
    if decimal_separator == "," and not requested_format.decimal:
        notes.append(Note("Numbers have decimal commas."))
    if raw_lines:
        raw_lines.crop(
            layout.header_line + 1 if layout.header_line else layout.first_data_line,
            layout.column_offset,
            width,
        )
    return RawTable(
        name=file_name,
        columns=tuple(columns),
        line_numbers=line_numbers,
        format=replace(
            records.format,
            decimal=decimal_separator,
            header=layout.header_line,
            labels=requested_format.labels,
            missing_values=requested_format.missing_values,
        ),
        sheet_names=records.sheet_names,
        declarations=declarations,
        notes=tuple(notes),
        encoding_sample=records.encoding_sample,
        raw_lines=raw_lines,
    )


def _read_libsvm_table(
    file_name: str,
    content: bytes,
    requested_format: Format,
    training_format: TrainingFileFormat | None,
) -> Generator[float | None, None, RawTable]:
    """Return the table of a libsvm file, which has no layout or decimal separator to detect."""
    columns = yield from read_libsvm(
        file_name, content, training_format.decimal_separator_by_name if training_format else ()
    )
    missing_values = requested_format.missing_values or ()
    columns = tuple(mask_missing_codes(cells, missing_values) for cells in columns)
    line_numbers = find_data_lines(content)
    raw_lines = None
    if training_format:
        raw_lines = RawLines()
        records = (
            (line_number, [column.get_text(row) for column in columns])
            for row, line_number in enumerate(line_numbers)
        )
        for _ in raw_lines.capture_records(records):
            yield None
        raw_lines.crop(1, 0, len(columns))
    return RawTable(
        name=file_name,
        columns=columns,
        line_numbers=np.array(line_numbers, np.int32),
        format=Format(
            decimal=".",
            header=0,
            labels=requested_format.labels,
            missing_values=requested_format.missing_values,
        ),
        declarations={0: ColumnDeclaration(is_target=True)},
        notes=(Note("It is in libsvm's format, where an input that a row leaves out is 0."),),
        raw_lines=raw_lines,
    )


def _open_records(
    file_name: str, inner_name: str, content: bytes, requested_format: Format
) -> Task[RecordStream]:
    if not content[:1000].strip() and not content.strip():
        raise InputError(f"{file_name} is empty.")
    if content.startswith(workbook.SIGNATURES):
        return (yield from workbook.read_workbook(file_name, content, requested_format))
    if inner_name.lower().endswith(".arff") or arff.SIGNATURE_PATTERN.match(content[:65_536]):
        return arff.read_arff(file_name, content, requested_format)
    return read_delimited_text(file_name, content, requested_format)


def _iter_separator_ambiguities(records: RecordStream, rows: list[list[str]]) -> Iterator[Note]:
    separator = records.format.separator
    if not separator:
        return
    embedded_separator = find_embedded_separator(rows[:20])
    if embedded_separator and embedded_separator != separator:
        separator_name = SEPARATOR_NAMES[embedded_separator]
        yield make_ambiguity_note(
            f"Its cells still have a {separator_name} between values, so the separator may be "
            f"wrong. Set Separator to {separator_name} on the Data page, or use --separator "
            f"{separator_name}.",
            "separator",
            FormatFix(f"Set Separator to {separator_name}", "separator", embedded_separator),
        )


def _detect_decimal_separator(detected_format: Format, rows: list[list[str]]) -> tuple[str, bool]:
    """Return the decimal separator of the file, and whether it is known rather than guessed."""
    if detected_format.decimal:
        return detected_format.decimal, True
    cells_with_separator = (cell for cells in rows for cell in cells if "." in cell or "," in cell)
    numbers = [parse_number(normalise_cell(cell)) for cell in islice(cells_with_separator, 300)]
    if decimal_separator := infer_decimal_separator(numbers):
        return decimal_separator, True
    has_ambiguous_comma = any(
        number and number.is_ambiguous and abs(number.get_value(",")) < abs(number.get_value("."))
        for number in numbers
    )
    return "," if has_ambiguous_comma and detected_format.separator == ";" else ".", False
