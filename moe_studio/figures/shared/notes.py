"""Conversion of notes to text blocks, which accompany the results that they concern."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from moe_studio.common.flag_hints import remove_flag_hints
from moe_studio.common.formatting import format_count
from moe_studio.common.notes import Note, NoteLevel, omit_accepted, sort_by_severity
from moe_studio.figures.spec.description import Block, Table, Text, TextVariant

#: A summary quotes the first sentence of at most this many warnings about a result.
MAX_QUOTED_WARNINGS = 2
VARIANTS_BY_LEVEL: dict[NoteLevel, TextVariant] = {
    "warning": "bad",
    "doubt": "warning",
    "note": "muted",
}


@dataclass(frozen=True)
class NoteText(Text):
    """The full text of one note or, if `is_printed`, the summary of several for a caption."""

    notes: tuple[Note, ...] = ()


def extract_first_sentence(text: str) -> str:
    return re.split(r"(?<=\.) (?=[A-Z])", text, maxsplit=1)[0]


def build_warning_summary(notes: Iterable[Note]) -> list[Text]:
    """Return one short block on the warnings among `notes`, or no block if there are none."""
    sorted_notes = sort_by_severity(notes)
    result_warnings = [note for note in sorted_notes if note.level == "warning"]
    data_warnings = [note for note in sorted_notes if note.level == "doubt"]
    sentences = [
        extract_first_sentence(remove_flag_hints(note.prefixed_text))
        for note in result_warnings[:MAX_QUOTED_WARNINGS]
    ]
    counts = {
        "more warning": len(result_warnings) - len(sentences),
        "data warning": len(data_warnings),
    }
    sentences += [
        f"{format_count(count, noun)} {'applies' if count == 1 else 'apply'}."
        for noun, count in counts.items()
        if count
    ]
    if not sentences:
        return []
    variant: TextVariant = "bad" if result_warnings else "warning"
    warnings = (*result_warnings, *data_warnings)
    return [NoteText(" ".join(sentences), variant, is_printed=True, notes=warnings)]


def build_note_texts(notes: Iterable[Note]) -> list[Text]:
    """Return a text block for each of `notes`, in order of decreasing severity."""
    return [
        NoteText(
            remove_flag_hints(note.prefixed_text), VARIANTS_BY_LEVEL[note.level], notes=(note,)
        )
        for note in sort_by_severity(notes)
    ]


def summarise_note_blocks(blocks: Iterable[Block]) -> list[Block]:
    """Return `blocks` with all their notes replaced by one summary, at the end."""
    other_blocks: list[Block] = []
    notes: list[Note] = []
    for block in blocks:
        if isinstance(block, NoteText):
            notes += block.notes
        else:
            other_blocks.append(block)
    return [*other_blocks, *build_warning_summary(notes)]


def remove_block_flag_hints(block: Block) -> Block:
    """Return `block` without the flag hints of the error messages in its text or its cells."""
    if isinstance(block, Text):
        return replace(block, text=remove_flag_hints(block.text))
    if isinstance(block, Table) and any("--" in cell for row in block.rows for cell in row.cells):
        rows = [replace(row, cells=list(map(remove_flag_hints, row.cells))) for row in block.rows]
        return replace(block, rows=rows)
    return block


def omit_accepted_blocks(blocks: Iterable[Block], accepted_keys: Collection[str]) -> list[Block]:
    """Return `blocks` without the data warnings whose keys are in `accepted_keys`."""
    retained_blocks: list[Block] = []
    for block in blocks:
        if isinstance(block, NoteText):
            build_blocks = build_warning_summary if block.is_printed else build_note_texts
            retained_blocks += build_blocks(omit_accepted(block.notes, accepted_keys))
        else:
            retained_blocks.append(block)
    return retained_blocks
