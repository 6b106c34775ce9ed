"""Selection of a tab's figures, tables and text for a report, without the run's warnings."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from moe_studio.figures.export_figure import ExportFigure, TabContent
from moe_studio.figures.shared.notes import NoteText
from moe_studio.figures.spec.description import Block, Equation, Table, Text

type ReportPart = ExportFigure | Table | Text | Equation


def omit_notes(content: TabContent) -> TabContent:
    """Return `content` without its notes and warnings, which the Methods section states."""
    return replace(
        content, blocks=[block for block in content.blocks if not isinstance(block, NoteText)]
    )


def list_report_parts(content: TabContent) -> list[ReportPart]:
    """Return all that `content` shows: leading text, figures and tables, then other text.

    Each text occurs once, either in a figure's caption or as a paragraph.
    """
    content = omit_notes(content)
    items = content.build_items()
    figure_notes = [item.note for item in items if isinstance(item, ExportFigure)]

    def select_paragraphs(blocks: Sequence[Block]) -> list[Text | Equation]:
        return [
            block
            for block in blocks
            if isinstance(block, Equation)
            or (
                isinstance(block, Text)
                and not (block.is_printed and any(block.text in note for note in figure_notes))
            )
        ]

    leading_blocks = list(
        takewhile(lambda block: isinstance(block, Text | Equation), content.blocks)
    )
    leading_parts = select_paragraphs(leading_blocks)
    trailing_parts = select_paragraphs(content.blocks[len(leading_blocks) :])
    for part in (*leading_parts, *trailing_parts):
        if isinstance(part, Text):
            items = [remove_from_caption(item, part.text) for item in items]
    return [*leading_parts, *items, *trailing_parts]


def remove_from_caption(item: ExportFigure | Table, text: str) -> ExportFigure | Table:
    if isinstance(item, Table):
        return replace(item, caption=item.caption.replace(text, ""))
    return replace(item, note=item.note.replace(text, ""))
