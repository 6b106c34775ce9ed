"""Extract the data rows of a table, skipping comments, summary rows and repeated headers."""

from collections import Counter
from collections.abc import Iterator

from moe_studio.common.errors import MalformedLineError
from moe_studio.common.formatting import format_count
from moe_studio.common.notes import Note, make_ambiguity_note
from moe_studio.data.reading.cell_parsing import is_number
from moe_studio.data.reading.header import is_comment
from moe_studio.data.reading.layout import FileLayout, format_line_numbers
from moe_studio.data.reading.records import RawRecord, RecordStream
from moe_studio.data.reading.values.check_marks import MIN_BLANK_FRACTION, is_check_mark

_SUMMARY_ROW_LABELS = frozenset(
    convert_case(label) + suffix
    for label in (
        *("total", "totals", "grand total", "sum", "count", "min", "max", "minimum", "maximum"),
        *("mean", "average", "avg", "median", "sd", "std", "stdev", "summe", "gesamt"),
    )
    for convert_case in (str.lower, str.upper, str.title, str.capitalize)
    for suffix in ("", ":")
)


def _find_sparse_row_labels(rows: list[list[str]], column_offset: int) -> set[str]:
    """Return the recurring first cells of `rows` if a column holds a check mark or nothing."""
    for column in zip(*rows, strict=False):
        marks = set(column) - {""}
        if (
            "" in column
            and len(marks) == 1
            and (is_check_mark(marks.pop()) or column.count("") > MIN_BLANK_FRACTION * len(column))
        ):
            label_counts = Counter(row[column_offset] for row in rows if len(row) > column_offset)
            return {label for label, count in label_counts.items() if count > 1}
    return set()


class TableBody:
    """A filter that keeps only data rows and pads each to the width of the table."""

    def __init__(
        self,
        file_name: str,
        records: RecordStream,
        layout: FileLayout,
        header: list[str],
        first_rows: list[list[str]],
    ) -> None:
        self._file_name = file_name
        self._records = records
        self._layout = layout
        self._header = header
        self.row_count = 0
        #: In a table of check marks, a row that starts with one of these is data, however sparse.
        self._sparse_row_labels = _find_sparse_row_labels(first_rows, layout.column_offset)
        self._skipped_lines: list[int] = []
        self._short_lines: list[int] = []

    def iter_rows(self, records: Iterator[RawRecord]) -> Iterator[RawRecord]:
        """Yield the data rows among `records`, updating `row_count`."""
        first_data_line = self._layout.first_data_line
        column_offset = self._layout.column_offset
        width = column_offset + len(self._layout.column_names)
        header = self._header
        pending_summary_rows: list[RawRecord] = []
        data_labels: set[str] = set()
        for line_number, cells in records:
            if line_number < first_data_line:
                continue
            # Fast path for regular rows. A comment has an empty last cell or a comment prefix.
            first_cell = cells[0]
            if (
                len(cells) != width
                or column_offset
                or not cells[-1]
                or first_cell[:1] in "#%/"
                or cells == header
            ):
                normalised_cells = self._normalise_row(line_number, cells, width)
                if normalised_cells is None:
                    self._skipped_lines.append(line_number)
                    continue
                cells = normalised_cells
            # Rows that start with Total or Mean are data only if ordinary rows come after them.
            if (
                cells[0] in _SUMMARY_ROW_LABELS
                and cells[0] not in data_labels
                and len(pending_summary_rows) < 10
            ):
                pending_summary_rows.append((line_number, cells))
                continue
            if pending_summary_rows:
                data_labels.update(pending_cells[0] for _, pending_cells in pending_summary_rows)
                self.row_count += len(pending_summary_rows)
                yield from pending_summary_rows
                pending_summary_rows.clear()
            self.row_count += 1
            yield line_number, cells
        # A label that repeats at the end of the file is a class that sorts last.
        if len({cells[0] for _, cells in pending_summary_rows}) < len(pending_summary_rows):
            yield from pending_summary_rows
        else:
            self._skipped_lines += [line_number for line_number, _ in pending_summary_rows]

    def iter_notes(self) -> Iterator[Note]:
        """Yield notes on the lines that `iter_rows` skipped or padded."""
        if self._skipped_lines:
            count_text = format_count(len(self._skipped_lines), "line")
            yield Note(
                f"Skipped {count_text} of comments, totals or repeated headers: "
                f"{format_line_numbers(self._skipped_lines)}."
            )
        if self._short_lines:
            subject = f"The last cells of {format_count(len(self._short_lines), 'row')}"
            yield make_ambiguity_note(
                f"{subject} are absent, and count as missing: "
                f"{format_line_numbers(self._short_lines)}."
            )

    def _normalise_row(self, line_number: int, cells: list[str], width: int) -> list[str] | None:
        """Return `cells` cropped or padded to the table's columns, or `None` for non-data."""
        column_offset = self._layout.column_offset
        filled_cells = [cell for cell in cells if cell.strip()]
        if cells == self._header or is_comment(cells, width):
            return None
        is_left_aligned = all(
            cell.strip() for cell in cells[column_offset : column_offset + len(filled_cells)]
        )
        if (
            is_left_aligned
            and not (len(cells) == width and cells[column_offset] in self._sparse_row_labels)
            and 2 * len(filled_cells) <= width - column_offset - (len(cells) >= width)
            and not any(map(is_number, filled_cells))
        ):
            return None
        if (
            len(cells) > width
            and len(filled_cells) == width
            and self._records.format.separator == "\t"
        ):
            return filled_cells  # The extra tabs only align the columns.
        if any(cell.strip() for cell in (*cells[:column_offset], *cells[width:])):
            raise MalformedLineError(
                line_number,
                f"Line {line_number:,} of {self._file_name} has values outside the table's "
                f"{width - column_offset} columns. Look for a separator inside a value there, or "
                "set the separator.",
            )
        if len(cells) < width:
            if (
                line_number >= self._records.estimated_line_count
                and self._records.is_unterminated
                and not self._short_lines
                and cells[0] not in _SUMMARY_ROW_LABELS
            ):
                raise MalformedLineError(
                    line_number,
                    f"{self._file_name} seems to be cut off: its last line, {line_number:,}, "
                    f"stops after {len(cells)} of {width} values.",
                )
            if cells[column_offset] not in _SUMMARY_ROW_LABELS:
                self._short_lines.append(line_number)
        return [*cells, *[""] * (width - len(cells))][column_offset:width]
