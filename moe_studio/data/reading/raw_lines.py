"""Retain the original lines of a file, to export them beside their predictions."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator

from moe_studio.data.reading.records import RawRecord

_CELL_SEPARATOR = "\0"


class RawLines:
    """The lines of a file. Each is one string, which uses far less memory than a list of cells."""

    def __init__(self) -> None:
        self.line_numbers: list[int] = []
        self._lines: list[str] = []
        self._column_slice = slice(None)

    def capture_records(self, records: Iterable[RawRecord]) -> Iterator[RawRecord]:
        """Yield `records` unchanged, storing each one."""
        for line_number, cells in records:
            self.line_numbers.append(line_number)
            self._lines.append(
                _CELL_SEPARATOR.join([cell.replace(_CELL_SEPARATOR, "") for cell in cells])
            )
            yield line_number, cells

    def crop(self, first_line: int, column_offset: int, width: int) -> None:
        """Restrict to `width` columns, and to the lines from `first_line` to the last non-empty."""
        start = bisect_left(self.line_numbers, first_line)
        stop = len(self._lines)
        while stop > start and not self._lines[stop - 1].replace(_CELL_SEPARATOR, "").strip():
            stop -= 1
        self.line_numbers = self.line_numbers[start:stop]
        self._lines = self._lines[start:stop]
        self._column_slice = slice(column_offset, column_offset + width)

    def get_cells(self, index: int) -> list[str]:
        """Return the cells of the stored line at `index`, padded to the width of the table."""
        cells = self._lines[index].split(_CELL_SEPARATOR)
        column_slice = self._column_slice
        if any(cells[column_slice.stop :]):  # The extra tabs only align the columns.
            cells = [cell for cell in cells if cell.strip()]
        return [*cells, *[""] * column_slice.stop][column_slice]
