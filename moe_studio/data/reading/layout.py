"""Detect the layout of a table: its first data line, its width and its column names."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Literal

from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_count, format_list
from moe_studio.common.notes import Note, make_ambiguity_note
from moe_studio.data.name_hints import is_class_column_name
from moe_studio.data.reading.cell_parsing import is_missing, is_number, normalise_cell
from moe_studio.data.reading.header import (
    DataStart,
    count_description_rows,
    find_data_start,
    find_filled_indices,
    is_comment,
)
from moe_studio.data.reading.records import ColumnDeclaration, RawRecord, RecordStream

_ORANGE_TYPES: dict[str, Literal["number", "category", "ignore"]] = {
    **dict.fromkeys(("c", "continuous"), "number"),
    **dict.fromkeys(("d", "discrete"), "category"),
    **dict.fromkeys(("s", "string", "t", "time"), "ignore"),
}
_ORANGE_FLAG_PATTERN = re.compile(r"(class|c|meta|m|ignore|i|weight|w|\S+=\S+|\s)*")
_JSON_OBJECT_PATTERN = re.compile(r"""\s*\{.*["']\s*:.*\}\s*""")


@dataclass(frozen=True)
class FileLayout:
    """The position and the column names of the table in a file."""

    #: Line numbers count from 1. `header_line` is 0 if there is no header.
    header_line: int
    first_data_line: int
    #: The number of leading empty columns.
    column_offset: int
    column_names: tuple[str, ...]
    notes: tuple[Note, ...] = ()
    declarations: Mapping[int, ColumnDeclaration] = field(default_factory=dict)


def find_layout(
    file_name: str,
    head_records: list[RawRecord],
    records: RecordStream,
    expected_names: Collection[str],
) -> FileLayout:
    """Return the layout inferred from `head_records`, the first non-empty lines of the file.

    A line that contains all of `expected_names` is the header, unless `records.format` sets one.
    """
    header_line = records.format.header
    notes: list[Note] = []
    if not head_records:
        raise InputError(f"{file_name} has no rows of data.")
    if records.column_names is not None:
        column_names = _deduplicate_names(
            [normalise_cell(name) for name in records.column_names], notes
        )
        return FileLayout(
            header_line=header_line or 0,
            first_data_line=head_records[0][0],
            column_offset=0,
            column_names=column_names,
            notes=tuple(notes),
        )
    expected_keys = {name.casefold() for name in expected_names}
    if header_line is None and expected_keys:
        header_line = next(
            (
                line_number
                for line_number, cells in head_records
                if expected_keys <= {normalise_cell(cell).casefold() for cell in cells}
            ),
            None,
        )
    declarations: dict[int, ColumnDeclaration] = {}
    header_end_line = 0
    if header_line in (None, head_records[0][0]):
        declarations, header_end_line = _parse_orange_header(head_records)
        header_end_line = header_end_line or _find_survey_header_end(head_records)
    records_below_header = [
        record for record in head_records if record[0] > (header_end_line or header_line or 0)
    ]
    rows = [
        record for record in records_below_header if not is_comment(record[1], 0)
    ] or records_below_header
    if not rows:
        raise InputError(f"{file_name} has no rows of data below its header.")
    data_start = (
        DataStart(0, head_records[0])
        if header_end_line
        else _resolve_data_start(file_name, head_records, rows, header_line)
    )
    data_rows = [cells for _, cells in rows[data_start.first_row_index :]]
    if not data_rows:
        raise InputError(f"{file_name} has a header, but no rows of data.")
    notes += data_start.ambiguities
    header_names = _parse_header_names(data_start.header[1]) if data_start.header else []
    modal_length = Counter(map(len, data_rows)).most_common(1)[0][0]
    is_tab_separated = records.format.separator == "\t"
    filled_indices = [
        find_filled_indices(cells)
        for cells in data_rows
        if len(cells) <= modal_length or not is_tab_separated
    ]
    row_widths = sorted(indices[-1] + 1 for indices in filled_indices if indices)
    # A few overlong rows are errors to report, not a reason to widen the table.
    width = max(len(header_names), min(modal_length, row_widths[-1]) if row_widths else 0)
    if data_start.header and len(data_start.header[1]) == width - 1:
        header_names = _align_short_header(
            header_names, [cells for cells in data_rows if len(cells) >= width], width, notes
        )
    column_offset = min(
        indices[0]
        for indices in [*filled_indices, find_filled_indices(header_names), [width - 1]]
        if indices
    )
    header_line = data_start.header[0] if data_start.header else 0
    first_data_line = rows[data_start.first_row_index][0]
    if skipped_lines := [
        line for line, _ in head_records if line < first_data_line and line != header_line
    ]:
        description = "Orange's types and roles" if declarations else "above the data"
        notes.append(Note(f"Skipped {format_line_numbers(skipped_lines)}, {description}."))
    if data_start.header is None:
        notes.append(Note("There is no header, so the columns are numbered."))
    column_names = _deduplicate_names(
        [*header_names, *[""] * (width - len(header_names))][column_offset:], notes
    )
    return FileLayout(
        header_line=header_line,
        first_data_line=first_data_line,
        column_offset=column_offset,
        column_names=column_names,
        notes=tuple(notes),
        declarations=declarations,
    )


def format_line_numbers(line_numbers: Sequence[int]) -> str:
    prefix = "line " if len(line_numbers) == 1 else "lines "
    return prefix + format_list(f"{line_number:,}" for line_number in line_numbers)


def _resolve_data_start(
    file_name: str, head_records: list[RawRecord], rows: list[RawRecord], header_line: int | None
) -> DataStart:
    """Return the start of the data below `header_line`, or detect both if that is `None`."""
    if header_line is None:
        return find_data_start(head_records, rows)
    header_record = next((record for record in head_records if record[0] == header_line), None)
    if header_line and header_record is None:
        raise InputError(
            f"Line {header_line:,} of {file_name} is empty, so it cannot be the header."
        )
    return DataStart(count_description_rows(rows) if header_line else 0, header_record)


def _parse_orange_header(head_records: list[RawRecord]) -> tuple[dict[int, ColumnDeclaration], int]:
    """Return the declarations in lines 2 and 3 of an Orange header, and its last line number.

    The result is `({}, 0)` if `head_records` do not start with such a header.
    """
    if len(head_records) < 4 or head_records[1][0] != head_records[0][0] + 1:
        return {}, 0
    type_names, flags = ([cell.strip() for cell in cells] for _, cells in head_records[1:3])
    has_flags = head_records[2][0] == head_records[1][0] + 1
    valid_type_count = sum(type_name in _ORANGE_TYPES for type_name in type_names)
    # A discrete column may list its values instead.
    if 2 * valid_type_count < len(type_names) or not all(
        type_name in _ORANGE_TYPES or " " in type_name or not type_name for type_name in type_names
    ):
        return {}, 0
    if has_flags and not (
        all(map(_ORANGE_FLAG_PATTERN.fullmatch, flags)) and ("" in flags or "class" in flags)
    ):
        return {}, 0
    declarations = {}
    for index, (type_name, flag_cell) in enumerate(
        zip_longest(type_names, flags if has_flags else (), fillvalue="")
    ):
        flag_tokens = set(flag_cell.split())
        role = _ORANGE_TYPES.get(type_name, "category" if type_name else None)
        if flag_tokens & {"meta", "m", "ignore", "i", "weight", "w"}:
            role = "ignore"
        declarations[index] = ColumnDeclaration(
            role, is_target=bool(flag_tokens & {"class", "c"}), has_exact_labels=role == "category"
        )
    return declarations, head_records[1 + has_flags][0]


def _find_survey_header_end(head_records: list[RawRecord]) -> int:
    """Return the line number of the JSON identifiers that end a survey tool's header, or 0."""
    json_lines = [
        line_number
        for line_number, cells in head_records[1:4]
        if 2 * sum(bool(_JSON_OBJECT_PATTERN.fullmatch(cell)) for cell in cells) > len(cells)
    ]
    return json_lines[0] if len(json_lines) == 1 and json_lines[0] <= head_records[:3][-1][0] else 0


def _parse_header_names(cells: list[str]) -> list[str]:
    names = [normalise_cell(cell) for cell in cells[: find_filled_indices(cells)[-1] + 1]]
    if names[0] == "#" and len(names) > 1:
        return names
    return [names[0].removeprefix("# ").removeprefix("% "), *names[1:]]


def _align_short_header(
    header_names: list[str], data_rows: list[list[str]], width: int, notes: list[Note]
) -> list[str]:
    """Return `header_names`, which lack one name, aligned with the `width` columns.

    Either the first or the last column is unnamed, whichever fits the names better.
    """
    columns = [
        [row[index].strip() for row in data_rows if not is_missing(row[index])]
        for index in range(width)
    ]
    text_mask = [2 * sum(map(is_number, column[:20])) < len(column[:20]) for column in columns]
    low_cardinality_mask = [2 * len(set(column)) <= len(column) for column in columns]
    has_row_names = len(set(columns[0])) == len(data_rows) and not any(
        "." in cell and is_number(cell) for cell in columns[0]
    )

    def score_alignment(unnamed_index: int) -> int:
        """Reward class names over low-cardinality columns, and an atypical unnamed column."""
        named_indices = [index for index in range(width) if index != unnamed_index]
        class_name_scores = (
            1 if low_cardinality_mask[index] else -1
            for index, name in zip(named_indices, header_names, strict=False)
            if is_class_column_name(name)
        )
        is_distinct_column = all(
            text_mask[index] != text_mask[unnamed_index] for index in named_indices
        ) or (
            low_cardinality_mask[unnamed_index]
            and not any(low_cardinality_mask[index] for index in named_indices)
        )
        return (
            2 * sum(class_name_scores)
            + is_distinct_column
            + 2 * (unnamed_index == 0 and has_row_names)
        )

    first_score = score_alignment(0)
    last_score = score_alignment(width - 1)
    text = (
        f"The header is one name short, so the {'first' if first_score > last_score else 'last'} "
        "column had none."
    )
    if first_score == last_score:
        notes.append(
            make_ambiguity_note(
                f"{text} It could be the first instead: add the name to the file.", "header"
            )
        )
    else:
        notes.append(Note(text))
    return (
        ["row name" if has_row_names else "", *header_names]
        if first_score > last_score
        else header_names
    )


def _deduplicate_names(header_names: list[str], notes: list[Note]) -> tuple[str, ...]:
    """Return unique column names, numbering the empty and the repeated `header_names`."""
    unique_names: dict[str, None] = {}
    repeat_counts: Counter[str] = Counter()
    for index, base_name in enumerate(header_names):
        name = base_name = base_name or f"column {index + 1}"
        while name in unique_names:
            repeat_counts[base_name] += 1
            name = f"{base_name} ({repeat_counts[base_name] + 1})"
        unique_names[name] = None
    if repeat_counts:
        notes.append(
            Note(
                f"Numbered {format_count(repeat_counts.total(), 'repeated name')}: "
                f"{format_list(repeat_counts)}."
            )
        )
    return tuple(unique_names)
