"""Classify the first lines of a file as data, header or description."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from math import inf
from statistics import median_low

import numpy as np

from moe_studio.common.arrays import select_spaced_indices
from moe_studio.common.notes import FormatFix, Note, make_ambiguity_note
from moe_studio.data.reading.cell_parsing import (
    is_date,
    is_missing,
    is_number,
    normalise_cell,
    normalise_label,
    parse_number,
)
from moe_studio.data.reading.records import RawRecord

MAX_INSPECTED_COLUMNS = 60
MAX_HEADER_SEARCH_LINES = 40
#: The header is ambiguous unless its score exceeds that of every other line by this margin.
MIN_SCORE_MARGIN = 0.15
_UNIT_OR_TYPE_PATTERN = re.compile(
    r"[(\[].*[)\]]|[-%°]|[mckµnd]?[mglsv](/\w+)?|hz|°[cf]|min|h|yrs?|years?|days?|c|d"
    r"|(int|float|str|bool|num|char)[a-z]{0,4}\d*|double|real|text|object|factor|nominal|binary"
    r"|categor(y|ical)|continuous|discrete",
    re.IGNORECASE,
)
#: Matches a placeholder for a censored measurement, such as <0.5 or ND.
_CENSORED_VALUE_PATTERN = re.compile(r"[<>~≤≥\d].*|[A-Z./]{2,4}")


@dataclass(frozen=True)
class LineEvidence:
    """Counts of how the cells of one line compare with the columns below them."""

    #: Numbers near the range of their column, and tokens that recur in their column.
    in_range_count: int
    recurring_token_count: int
    #: Text cells in numeric columns, and the subset of them that resemble column names.
    non_numeric_count: int
    name_count: int
    #: Numbers far outside the range of their column, and new tokens in low-cardinality columns.
    outlier_count: int
    #: The line's numbers increase in equal steps, as column numbers do.
    is_series: bool
    #: The line has more than half as many cells as a row of data.
    is_filled: bool

    @property
    def data_score(self) -> int:
        return 0 if self.is_series else self.in_range_count + self.recurring_token_count

    @property
    def header_score(self) -> int:
        return self.non_numeric_count + self.outlier_count + self.is_series

    @property
    def is_tied(self) -> bool:
        return 0 < self.data_score == self.header_score

    def is_data(self, is_below_header: bool) -> bool:
        """Return whether the line is data: one cell must fit below a header, but most above it."""
        if is_below_header:
            if self.data_score:
                return self.non_numeric_count <= 2 * self.data_score
            return (
                self.is_filled
                and not self.is_series
                and not self.non_numeric_count
                and self.outlier_count < 2
            )
        if self.is_tied:
            return self.is_filled and (
                self.in_range_count > 0 or self.name_count + self.outlier_count == 0
            )
        return self.is_filled and self.data_score > self.header_score


@dataclass(frozen=True)
class DataStart:
    """The index of the first data row, and the header record if there is one."""

    first_row_index: int
    header: RawRecord | None
    ambiguities: tuple[Note, ...] = ()


def find_data_start(head_records: list[RawRecord], rows: list[RawRecord]) -> DataStart:
    """Detect the header and the first data row.

    `rows` are the `head_records` that are not comments. `first_row_index` of the result indexes
    `rows`.
    """
    column_sample = _ColumnSample([cells for _, cells in rows])
    evidence: list[LineEvidence] = []
    first_row_index = 0
    is_below_header = False
    for row_index in range(min(len(rows), MAX_HEADER_SEARCH_LINES)):
        line_evidence = column_sample.collect_evidence(row_index)
        evidence.append(line_evidence)
        if line_evidence.is_data(is_below_header) and (
            is_below_header or not _is_followed_by_header(column_sample, row_index)
        ):
            first_row_index = row_index
            break
        is_below_header |= line_evidence.is_filled
    else:  # No line fits the columns, as when every cell is a distinct token.
        indices_after_filled = (
            row_index + 1
            for row_index, line_evidence in enumerate(evidence)
            if line_evidence.is_filled
        )
        first_row_index = min(len(rows) - 1, next(indices_after_filled, 0))
        if len(rows) == 1 and evidence[0].data_score == 0:
            first_row_index += 1
    first_data_line = rows[first_row_index][0] if first_row_index < len(rows) else inf
    candidates = [
        record
        for record in head_records
        if record[0] < first_data_line and column_sample.can_be_header(record[1])
    ]
    scores = [_score_header(record, candidates, column_sample.width) for record in candidates]
    header = candidates[int(np.argmax(scores))] if candidates else None
    messages: list[tuple[str, FormatFix | None]] = []
    if header:
        alternatives = [
            record
            for record, score in zip(candidates, scores, strict=True)
            if record is not header
            and score > max(scores) - MIN_SCORE_MARGIN
            and record[1] != header[1]
        ]
        if alternatives:
            text = (
                f"Line {header[0]:,} was taken for the header, but line {alternatives[0][0]:,} "
                "could be it too."
            )
            messages.append((text, _build_header_fix(alternatives[0][0])))
    for (line_number, _), line_evidence in zip(rows, evidence[: first_row_index + 1], strict=False):
        if (
            line_evidence.is_tied
            and line_evidence.is_filled
            and (header is None or line_number == header[0])
        ):
            interpretation = (
                "the header, but it could be data" if header else "data, but it could be the header"
            )
            fix = _build_header_fix(0 if header else line_number)
            messages.append((f"Line {line_number:,} was taken for {interpretation}.", fix))
        elif (
            header
            and header[0] < line_number < first_data_line
            and line_evidence.is_filled
            and not line_evidence.is_series
            and (line_evidence.data_score or not line_evidence.non_numeric_count)
        ):
            text = f"Line {line_number:,} was skipped as a description, but it could be data."
            messages.append((text, None))
    advice = "If that is wrong, set the header."
    return DataStart(
        first_row_index,
        header,
        tuple(make_ambiguity_note(f"{text} {advice}", "header", fix) for text, fix in messages),
    )


def _build_header_fix(line_number: int) -> FormatFix:
    """Return the fix that makes `line_number` the header. 0 means no header."""
    label = f"Use line {line_number:,} as the header" if line_number else "Read without a header"
    return FormatFix(label, "header", line_number)


def count_description_rows(rows: list[RawRecord]) -> int:
    """Count the leading `rows`, below a known header, that have text in the numeric columns."""
    column_sample = _ColumnSample([cells for _, cells in rows])
    evidence = (
        column_sample.collect_evidence(row_index)
        for row_index in range(min(len(rows) // 2, MAX_HEADER_SEARCH_LINES))
    )
    return sum(
        1
        for _ in takewhile(
            lambda line_evidence: line_evidence.name_count > 1 and not line_evidence.data_score,
            evidence,
        )
    )


def find_filled_indices(cells: Sequence[str]) -> list[int]:
    return [index for index, cell in enumerate(cells) if cell.strip()]


def is_comment(cells: list[str], width: int) -> bool:
    """Return whether `cells` are a comment in a table of `width` columns."""
    first_cell = cells[0].lstrip().replace("\u00a0", " ")
    if first_cell.startswith(("# ", "% ", "// ")):
        return True
    return first_cell.startswith(("#", "%", "//")) and len(find_filled_indices(cells)) <= width / 2


class _ColumnSample:
    """The width and the numeric columns of a table, inferred from the lower half of `rows`."""

    def __init__(self, rows: list[list[str]]) -> None:
        self.rows = rows
        lower_rows = rows[len(rows) // 2 :]
        self.width = median_low(len(find_filled_indices(cells)) for cells in lower_rows)
        self._inspected_columns = find_filled_indices(
            max(lower_rows, key=lambda cells: len(find_filled_indices(cells)))
        )[:MAX_INSPECTED_COLUMNS]
        self._numeric_columns: set[int] = set()
        for index in self._inspected_columns:
            column = _get_column_cells(lower_rows[-20:], index)
            if 2 * sum(map(is_number, column)) > len(column):
                self._numeric_columns.add(index)

    def can_be_header(self, cells: list[str]) -> bool:
        filled_count = len(find_filled_indices(cells))
        if is_comment(cells, 0):  # numpy.savetxt writes its header as a comment.
            return filled_count == self.width and all(len(cell.split()) <= 3 for cell in cells)
        return 2 * filled_count > self.width

    def collect_evidence(self, row_index: int) -> LineEvidence:
        """Compare the row at `row_index` with the rows below it."""
        cells = self.rows[row_index]
        rows_below = self.rows[row_index + 1 :]
        in_range_count = recurring_token_count = non_numeric_count = name_count = outlier_count = 0
        for index in self._inspected_columns:
            if index >= len(cells) or is_missing(cells[index]):
                continue
            cell = normalise_cell(cells[index])
            column = _get_column_cells(rows_below, index)
            if index not in self._numeric_columns:
                labels = [normalise_label(normalise_cell(other_cell)) for other_cell in column]
                if normalise_label(cell) in labels and not _is_repeated_header(
                    cells, rows_below, index
                ):
                    recurring_token_count += 1
                elif is_date(cell):
                    in_range_count += 1
                elif 2 * len(set(labels)) <= len(labels) or any(map(is_date, column[-1:])):
                    outlier_count += 1
                continue
            value = _parse_value(cell)
            if value is None:
                non_numeric_count += 1
                if not _CENSORED_VALUE_PATTERN.fullmatch(cell):
                    name_count += 1
            elif _is_near_column_range(value, column):
                in_range_count += 1
            else:
                outlier_count += 1
        has_names = non_numeric_count + outlier_count > 0
        return LineEvidence(
            in_range_count=in_range_count,
            recurring_token_count=recurring_token_count,
            non_numeric_count=non_numeric_count,
            name_count=name_count,
            outlier_count=outlier_count,
            is_series=_is_series(cells, has_names, rows_below[:1]),
            is_filled=2 * len(find_filled_indices(cells)) > self.width,
        )


def _is_repeated_header(cells: list[str], rows_below: list[list[str]], column_index: int) -> bool:
    """Return whether the token at `column_index` recurs only in copies of the header `cells`."""
    if any(map(is_number, cells)):
        return False
    label = normalise_label(normalise_cell(cells[column_index]))
    matching_rows = [
        row
        for row in rows_below
        if column_index < len(row) and normalise_label(normalise_cell(row[column_index])) == label
    ]
    return (
        all(row == cells for row in matching_rows) and len(matching_rows) < len(rows_below) / 20 + 1
    )


def _is_followed_by_header(column_sample: _ColumnSample, row_index: int) -> bool:
    """Return whether one of the two rows after `row_index` has several column names.

    A line of numbers may precede the header. A single stray text cell does not count as one.
    """
    following_evidence = (
        column_sample.collect_evidence(index)
        for index in range(row_index + 1, min(row_index + 3, len(column_sample.rows) - 1))
    )
    return any(
        evidence.is_filled and evidence.name_count > 1 and not evidence.data_score
        for evidence in following_evidence
    )


def _get_column_cells(rows: list[list[str]], column_index: int) -> list[str]:
    return [
        cells[column_index]
        for cells in rows
        if column_index < len(cells) and not is_missing(cells[column_index])
    ]


def _parse_value(cell: str) -> float | None:
    number = parse_number(normalise_cell(cell))
    return number.get_value(".") if number and is_number(cell) else None


def _is_near_column_range(value: float, column: list[str]) -> bool:
    """Return whether `value` is within 10 ranges of a sample of `column`."""
    sampled_cells = (column[index] for index in select_spaced_indices(len(column), 12))
    values = [number for number in map(_parse_value, sampled_cells) if number is not None] or [
        value
    ]
    low, high = min(values), max(values)
    return low == high or low - 10 * (high - low) <= value <= high + 10 * (high - low)


def _is_series(cells: list[str], has_names: bool, next_rows: list[list[str]]) -> bool:
    """Return whether `cells` are column numbers, or a series such as years beside a name."""

    def parse_arithmetic_sequence(row: list[str]) -> list[float]:
        numbers = map(_parse_value, row[:MAX_INSPECTED_COLUMNS])
        values = [number for number in numbers if number is not None]
        steps = {
            round(next_value - previous_value, 6) for previous_value, next_value in pairwise(values)
        }
        return values if len(steps) == 1 and min(steps) > 0 else []

    values = parse_arithmetic_sequence(cells)
    if not values or any(
        len(parse_arithmetic_sequence(row)) >= len(values) > 3 for row in next_rows
    ):
        return False
    # In integer data, a longer sequence is needed to rule out chance.
    is_integer_data = all(
        not (_parse_value(cell) or 0) % 1
        for row in next_rows
        for cell in row[:MAX_INSPECTED_COLUMNS]
    )
    is_column_numbering = (
        values[0] in (0, 1)
        and values[1] - values[0] == 1
        and len(values) == len(find_filled_indices(cells[:MAX_INSPECTED_COLUMNS]))
    )
    if is_column_numbering:
        return len(values) > (3 if is_integer_data else 2)
    if has_names:
        return len(values) > (4 if is_integer_data else 3)
    return len(values) > 5


def _score_header(record: RawRecord, candidates: list[RawRecord], width: int) -> float:
    """Return a score from 0 to 1 for how closely `record` resembles column names."""
    line_number, cells = record
    names = [normalise_cell(cells[index]).casefold() for index in find_filled_indices(cells)]
    name_counts = Counter(names)

    def score_name(name: str) -> float:
        if is_number(name) or name_counts[name] > 1 or _UNIT_OR_TYPE_PATTERN.fullmatch(name):
            return 0.3
        if len(name.split()) > 2 or name.endswith(("?", ".", ":")):
            return 0.6
        return 0.8 if " " in name or re.fullmatch(r"[a-z]{1,3}_?\d+", name) else 1

    score = (
        sum(map(score_name, names[:MAX_INSPECTED_COLUMNS]))
        / len(names[:MAX_INSPECTED_COLUMNS])
        * min(1, len(names) / width)
    )
    # A title is often separated from the table by an empty line.
    later_lines = [
        candidate_line for candidate_line, _ in candidates if candidate_line > line_number
    ]
    is_detached = bool(later_lines) and later_lines[0] > line_number + 1
    return score * (0.5 if is_detached or is_comment(cells, 0) else 1)
