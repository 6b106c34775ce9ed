"""Conversion of the student's Markdown to report elements.

Only headings, lists, emphasis and equations are markup. All other syntax stays text.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from moe_studio.common.errors import InputError
from moe_studio.export.equation import outline_equation
from moe_studio.export.markdown import enable_equations, to_mathtext_lines
from moe_studio.export.reports.elements import Element, Heading, ItemList, Paragraph, Span

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

#: The parser discards blocks at this nesting level. Each list adds two levels.
MAX_NESTING_LEVEL = 20


@cache
def _get_parser() -> MarkdownIt:
    from markdown_it import MarkdownIt  # Not needed at launch.

    parser = MarkdownIt("zero", {"maxNesting": MAX_NESTING_LEVEL})
    parser.enable(["heading", "list", "emphasis", "escape", "newline"])
    enable_equations(parser)
    return parser


def parse_elements(text: str) -> list[Element]:
    """Return the elements of the Markdown `text`, or `text` verbatim if it is nested too deeply."""
    tokens = _get_parser().parse(text)
    if any(token.nesting > 0 and token.level >= MAX_NESTING_LEVEL - 1 for token in tokens):
        return [Paragraph([Span(text)])]
    return _read_elements(iter(tokens))


def parse_spans(text: str) -> list[Span]:
    """Return the spans of `text`, in which only emphasis and equations are markup."""
    (inline_token,) = _get_parser().parseInline(text)
    return _to_spans(inline_token.children or ())


def find_equation_error(text: str) -> str:
    """Return a message on the first equation of `text` that cannot be typeset, or ""."""
    for token in _get_parser().parse(text):
        for span in _to_spans(token.children or [token]):
            if span.error_message:
                return f"{span.text[:60]} will be printed as typed: {span.error_message}"
    return ""


def _read_elements(tokens: Iterator[Token]) -> list[Element]:
    """Consume `tokens` up to the end of the current list item, or all of them outside a list."""
    elements: list[Element] = []
    for token in tokens:
        match token.type:
            case "heading_open":
                elements.append(Heading(_to_spans(next(tokens).children or ()), int(token.tag[1])))
            case "inline":
                elements.append(Paragraph(_to_spans(token.children or ())))
            case "math_block":
                elements.append(Paragraph(_to_spans([token])))
            case "bullet_list_open" | "ordered_list_open":
                items = []
                while next(tokens).type == "list_item_open":
                    items.append(_read_elements(tokens))
                first_number = int(token.attrs.get("start", 1)) if token.tag == "ol" else None
                elements.append(ItemList(items, first_number))
            case "list_item_close":
                break
    return elements


def _to_spans(tokens: Sequence[Token]) -> list[Span]:
    """Flatten the inline `tokens`, so that nested emphasis adds no depth to the tree."""
    spans: list[Span] = []
    depths_by_tag = Counter[str]()
    for token in tokens:
        depths_by_tag[token.tag] += token.nesting
        if token.type.startswith("math_"):
            spans += _to_equation_spans(token)
        elif text := "\n" if token.type.endswith("break") else token.content:
            spans.append(Span(text, depths_by_tag["strong"] > 0, depths_by_tag["em"] > 0))
    # A displayed equation already has its own line.
    return [
        span
        for index, span in enumerate(spans)
        if span.text != "\n"
        or not any(neighbour.is_display for neighbour in spans[max(0, index - 1) : index + 2])
    ]


def _to_equation_spans(token: Token) -> list[Span]:
    """Return a span for each line of an equation, or its source as text if it is invalid."""
    is_display = token.type != "math_inline"
    lines = to_mathtext_lines(token.content, is_display) or ("",)
    try:
        return [
            Span(line, equation=outline_equation(line), is_display=is_display) for line in lines
        ]
    except InputError as error:
        return [Span(f"{token.markup}{token.content}{token.markup}", error_message=str(error))]
