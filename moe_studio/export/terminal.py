"""Formatting of tables and text for a terminal."""

from collections.abc import Iterable

from moe_studio.common.notes import Note, sort_by_severity
from moe_studio.figures.spec.description import Table, Text


def format_blocks(blocks: Iterable[Table | Text]) -> str:
    """Return `blocks` as plain text, separated by blank lines."""
    return "\n\n".join(
        _format_table(block) if isinstance(block, Table) else _format_text(block)
        for block in blocks
    )


def replace_control_characters(text: str) -> str:
    """Replace unprintable characters by spaces, so that a file cannot inject escape sequences."""
    return "".join(character if character.isprintable() else " " for character in text)


def _format_text(block: Text) -> str:
    return "\n".join(map(replace_control_characters, block.text.split("\n")))


def _format_table(table: Table) -> str:
    raw_rows = [table.header, *(row.cells for row in table.rows)]
    rows = [list(map(replace_control_characters, cells)) for cells in raw_rows]
    column_widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in column_widths])
    lines = [table.title]
    for cells in rows:
        padded_cells = (
            cell.ljust(width) if column_index in table.text_columns else cell.rjust(width)
            for column_index, (cell, width) in enumerate(zip(cells, column_widths, strict=True))
        )
        lines.append("  ".join(padded_cells).rstrip())
    if table.caption:
        lines.append(table.caption)
    return "\n".join(lines)


def attach_notes(blocks: Iterable[Table | Text], notes: Iterable[Note]) -> list[Table | Text]:
    """Return `blocks`, preceded by the warnings and ambiguities and followed by other `notes`."""
    sorted_notes = sort_by_severity(notes)
    warning_text = "\n".join(note.prefixed_text for note in sorted_notes if note.level != "note")
    info_text = "\n".join(note.prefixed_text for note in sorted_notes if note.level == "note")
    output_blocks = list(blocks)
    if warning_text:
        output_blocks.insert(0, Text(warning_text))
    if info_text:
        output_blocks.append(Text(info_text))
    return output_blocks
