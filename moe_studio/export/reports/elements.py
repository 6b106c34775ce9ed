"""The elements of a report, which both the HTML and the PDF writer render.

They contain only JSON types. The Typst template reads their fields by name, and dispatches on
`kind`. No text in them is markup.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from moe_studio.export.equation import EquationOutline


@dataclass(frozen=True)
class Span:
    """Text in one style, or one line of an equation, whose source is then `text`."""

    text: str
    is_bold: bool = False
    is_italic: bool = False
    equation: EquationOutline | None = None
    #: Whether the equation is centred on its own line.
    is_display: bool = False
    #: Why the equation in `text` could not be typeset, if that is the case.
    error_message: str = ""


@dataclass(frozen=True)
class Heading:
    """A section heading. The top `level` is 1."""

    spans: Sequence[Span]
    level: int = 1
    kind: Literal["heading"] = "heading"


@dataclass(frozen=True)
class Paragraph:
    """A paragraph, in which a newline is a line break."""

    spans: Sequence[Span]
    kind: Literal["paragraph"] = "paragraph"


@dataclass(frozen=True)
class ItemList:
    """A numbered list, or a bulleted one if `first_number` is `None`."""

    items: Sequence[Sequence[Element]]
    first_number: int | None = None
    kind: Literal["list"] = "list"


@dataclass(frozen=True)
class DefinitionList:
    """Pairs of a label and its text, in small type."""

    entries: Sequence[tuple[str, str]]
    kind: Literal["definitions"] = "definitions"


@dataclass(frozen=True)
class FigureElement:
    """A numbered vector figure."""

    number: int
    title: str
    caption: Sequence[Span]
    svg: str
    width_mm: float
    kind: Literal["figure"] = "figure"


@dataclass(frozen=True)
class TableSection:
    """The columns of a table that fit side by side on a page."""

    #: The name and the column count of each group of columns. It is empty if no group has a name.
    column_groups: Sequence[tuple[str, int]]
    header: Sequence[str]
    alignments: Sequence[Literal["left", "right"]]
    rows: Sequence[Sequence[str]]
    bold_row_indices: Sequence[int]


@dataclass(frozen=True)
class TableElement:
    """A numbered table. A wide table has several grids, which repeat its first column."""

    number: int
    title: str
    caption: Sequence[Span]
    grids: Sequence[TableSection]
    kind: Literal["table"] = "table"


type Element = Heading | Paragraph | ItemList | DefinitionList | FigureElement | TableElement


@dataclass(frozen=True)
class ReportDocument:
    """A complete report."""

    title: str
    author: str
    #: In ISO 8601 format.
    date: str
    elements: Sequence[Element]
    has_contents: bool = False


def join_span_texts(spans: Sequence[Span]) -> str:
    return "".join(span.text for span in spans)
