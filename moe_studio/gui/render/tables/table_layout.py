"""Column widths and row heights of a table whose text Qt wraps. Lengths are in pixels."""

import re
from collections.abc import Sequence
from functools import lru_cache

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QFont, QFontMetrics

from moe_studio.figures.spec.description import Table, TableRow
from moe_studio.figures.spec.formatting import NBSP

#: Column widths are measured on this many rows from each end. Longer tables wrap no rows.
SAMPLE_ROW_COUNT = 40
#: A cell wraps into this many lines at most.
MAX_CELL_LINES = 4
#: The left and right margins of a cell's text, in total.
TEXT_MARGINS = 6
#: With its margins, a cell's decoration of this width takes as much space as a header's icon.
INDENT_WIDTH = 12
_BREAK_AFTER = re.compile(r"_|[^\W_]{16}(?=[^\W_]{4})")


def to_wrappable(text: str) -> str:
    """Return `text` with zero-width spaces after underscores and within very long words.

    Qt breaks lines only where Unicode allows, and would elide such names.
    """
    return _BREAK_AFTER.sub("\\g<0>\N{ZERO WIDTH SPACE}", text).replace(" %", f"{NBSP}%")


@lru_cache(maxsize=4096)
def _measure_wrapped_text(font: QFont, text: str, max_width: int) -> QSize:
    """Return the size of `text` wrapped at `max_width`, which an unbreakable word may exceed."""
    bounds = QRect(0, 0, max_width, 0)
    metrics = QFontMetrics(font)
    return metrics.boundingRect(bounds, Qt.TextFlag.TextWordWrap, to_wrappable(text)).size()


@lru_cache(maxsize=4096)
def _measure_text_width(font: QFont, text: str) -> int:
    return QFontMetrics(font).horizontalAdvance(text)


class TableLayout:
    """Computes the column widths and row heights of one table in one font."""

    def __init__(self, table: Table, font: QFont) -> None:
        self._table = table
        self._sample_rows = [
            *table.rows[:SAMPLE_ROW_COUNT],
            *table.rows[SAMPLE_ROW_COUNT:][-SAMPLE_ROW_COUNT:],
        ]
        self._font = font
        self.bold_font = QFont(font)
        self.bold_font.setBold(True)
        self._metrics = QFontMetrics(font)
        self.wraps_rows = len(table.rows) == len(self._sample_rows)
        self.marker_size = self._metrics.height() - 3
        self._width_ranges = [
            self._compute_width_range(column) for column in range(len(table.header))
        ]
        self.min_width = sum(min_width for min_width, _ in self._width_ranges)

    def compute_column_widths(self, available_width: int) -> list[int]:
        """Return widths between each column's minimum and full width that fit `available_width`.

        The sum is never below `min_width`. Surplus width adds at most 48 pixels to each column.
        """
        full_width = sum(width for _, width in self._width_ranges)
        fraction = min(
            1.0, max(0.0, (available_width - self.min_width) / max(1, full_width - self.min_width))
        )
        extra_width = min(
            max(0, available_width - full_width) // max(1, len(self._width_ranges)), 48
        )
        return [
            int(low + fraction * (high - low)) + extra_width for low, high in self._width_ranges
        ]

    def get_indent(self, column: int) -> int:
        """Return the indent that separates a text `column` from a number column before it, or 0."""
        text_columns = self._table.text_columns
        follows_numbers = column > 0 and column in text_columns and column - 1 not in text_columns
        return INDENT_WIDTH if follows_numbers else 0

    def compute_header_height(self, widths: Sequence[int]) -> int:
        heights = (
            _measure_wrapped_text(
                self._font, heading, width - self.compute_padding(None, column)
            ).height()
            for column, (heading, width) in enumerate(zip(self._table.header, widths, strict=True))
        )
        return max(heights, default=0) + 4

    def compute_row_height(self, row: TableRow, widths: Sequence[int]) -> int:
        height = self._metrics.height()
        for column, (_, full_width) in enumerate(self._width_ranges):
            if widths[column] < full_width and column in self._table.text_columns:
                text_width = widths[column] - self.compute_padding(row, column)
                size = _measure_wrapped_text(self._get_font(row), row.cells[column], text_width)
                height = max(height, size.height())
        return min(height, MAX_CELL_LINES * self._metrics.lineSpacing()) + 4

    def compute_padding(self, row: TableRow | None, column: int) -> int:
        """Return the width of a cell's margins and decoration. A `row` of `None` is the header."""
        decoration = (
            self.marker_size if row and row.marker and column == 0 else self.get_indent(column)
        )
        return TEXT_MARGINS + (decoration + TEXT_MARGINS if decoration else 0)

    def _get_font(self, row: TableRow) -> QFont:
        return self.bold_font if row.is_bold else self._font

    def _compute_width_range(self, column: int) -> tuple[int, int]:
        """Return the minimum width of `column`, and the width at which nothing wraps."""
        letter_width = _measure_text_width(self._font, "n")
        heading = self._table.header[column]
        heading_width = _measure_text_width(self._font, heading)
        longest_word_width = _measure_wrapped_text(self._font, heading, 1).width()
        min_width = max(longest_word_width, min(int(0.6 * heading_width), 22 * letter_width))
        min_width += self.compute_padding(None, column)
        full_width = heading_width + self.compute_padding(None, column)
        for row in self._sample_rows:
            text = row.cells[column]
            width = _measure_text_width(self._get_font(row), text)
            padding = self.compute_padding(row, column)
            full_width = max(full_width, width + padding)
            if column in self._table.text_columns and width > 8 * letter_width:
                longest_word_width = _measure_wrapped_text(self._get_font(row), text, 1).width()
                width = max(
                    longest_word_width, min(max(8 * letter_width, width // 3), 16 * letter_width)
                )
            min_width = max(min_width, width + padding)
        # Qt lays text out in fractional pixels, so a rounded width can be too small.
        return min_width + 2, max(min_width, full_width) + 2
