"""Fitting of a table to a report's page: long tables are summarised, and wide ones are split."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from moe_studio.export.reports.elements import TableSection
from moe_studio.figures.spec.description import Table, TableRow
from moe_studio.figures.spec.formatting import drop_empty_columns

#: A table with more rows than this is summarised by its first, bold and last rows.
MAX_ROWS = 25
LEADING_ROW_COUNT = 10
MAX_BOLD_ROW_COUNT = 4
TRAILING_ROW_COUNT = 3
#: A summary has at most this many grids.
MAX_GRIDS = 2
#: Widths are in characters. A text column that is wider than its maximum is wrapped.
PAGE_WIDTH = 112
MAX_TEXT_COLUMN_WIDTH = 24
COLUMN_SPACING = 3


def is_long_table(table: Table) -> bool:
    """Return whether a summary of `table` omits rows or columns."""
    return len(table.rows) > MAX_ROWS or len(_split_columns(drop_empty_columns(table))) > MAX_GRIDS


def lay_out_table(table: Table, is_summarised: bool) -> tuple[list[TableSection], str]:
    """Return the grids of `table`, and the sentences that state what they omit."""
    table = drop_empty_columns(table)
    rows = table.rows
    column_sets = _split_columns(table)
    sentences = []
    if is_summarised and len(rows) > MAX_ROWS:
        row_indices = _select_row_indices(rows)
        sentences.append(f"{len(row_indices)} of {len(rows):,} rows are shown.")
        rows = []
        for index in row_indices:
            if index and index - 1 not in row_indices:
                rows.append(TableRow(["…"] * len(table.header)))
            rows.append(table.rows[index])
    if is_summarised and len(column_sets) > MAX_GRIDS:
        column_sets = column_sets[:MAX_GRIDS]
        column_count = column_sets[-1][-1] + 1
        sentences.append(f"The first {column_count} of {len(table.header):,} columns are shown.")
    rows = _omit_repeated_labels(rows)
    return [_build_grid(table, rows, columns) for columns in column_sets], " ".join(sentences)


def _select_row_indices(rows: Sequence[TableRow]) -> list[int]:
    bold_indices = [index for index, row in enumerate(rows) if row.is_bold]
    trailing_indices = range(len(rows) - TRAILING_ROW_COUNT, len(rows))
    return sorted(
        {*range(LEADING_ROW_COUNT), *bold_indices[:MAX_BOLD_ROW_COUNT], *trailing_indices}
    )


def _omit_repeated_labels(rows: Sequence[TableRow]) -> list[TableRow]:
    """Return `rows` with a long first cell left blank where it repeats the one above."""
    abridged_rows = list(rows[:1])
    for previous_row, row in pairwise(rows):
        label, *other_cells = row.cells
        is_repeated = label == previous_row.cells[0] and len(label) > MAX_TEXT_COLUMN_WIDTH
        abridged_rows.append(replace(row, cells=["", *other_cells]) if is_repeated else row)
    return abridged_rows


def _split_columns(table: Table) -> list[list[int]]:
    """Return the column indices of each grid. Every grid starts with column 0."""
    widths = [_estimate_column_width(table, column) for column in range(len(table.header))]
    column_sets = [[0]]
    for column in range(1, len(widths)):
        if sum(widths[index] for index in (*column_sets[-1], column)) > PAGE_WIDTH:
            column_sets.append([0])
        column_sets[-1].append(column)
    return column_sets


def _estimate_column_width(table: Table, column: int) -> int:
    texts = [*table.header[column].split(), *(row.cells[column] for row in table.rows)]
    return min(max(map(len, texts), default=0), MAX_TEXT_COLUMN_WIDTH) + COLUMN_SPACING


def _build_grid(table: Table, rows: Sequence[TableRow], columns: Sequence[int]) -> TableSection:
    grouped_header = table.grouped_header or [("", heading) for heading in table.header]
    group_names = [grouped_header[column][0] for column in columns]
    column_groups = [(name, len(list(members))) for name, members in groupby(group_names)]
    return TableSection(
        column_groups=column_groups if any(group_names) else [],
        header=[grouped_header[column][1] for column in columns],
        alignments=["left" if column in table.text_columns else "right" for column in columns],
        rows=[[row.cells[column] for column in columns] for row in rows],
        bold_row_indices=[index for index, row in enumerate(rows) if row.is_bold],
    )
