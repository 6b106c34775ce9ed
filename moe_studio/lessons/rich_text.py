"""Rendering of Markdown with $equations$ as HTML that has no scripts or external resources."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from operator import add
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from moe_studio.common.errors import InputError
from moe_studio.export.markdown import enable_equations, to_mathtext_lines

#: Replaces each equation and image in the HTML. The Markdown parser removes it from its input.
PLACEHOLDER = "\0"
#: Markdown can expand: tables pad short rows, and each use of a link reference repeats its URL.
MAX_BLOCK_TOKENS = 50_000
MAX_ATTRIBUTE_CHARS = 1_000_000
_TOO_MANY_TOKENS_MESSAGE = "the text has too many table cells or paragraphs."


class LessonError(InputError):
    """An error at a specific line of a lesson file."""

    def __init__(self, line_number: int, error_message: str) -> None:
        super().__init__(f"line {line_number}: {error_message}")


@dataclass(frozen=True)
class Formula:
    """An equation in a lesson, and its line number in the file."""

    #: The mathtext source, split at each `\\`.
    lines: tuple[str, ...]
    #: Whether the equation is displayed on its own line, as opposed to inline.
    is_display: bool
    line_number: int


@dataclass(frozen=True)
class LessonImage:
    """A PNG from a lesson's directory, and its size in pixels before any downscaling."""

    png: bytes = field(repr=False)
    width: int
    height: int
    name: str


@dataclass(frozen=True)
class RichText:
    """A rendered passage of a lesson or of the glossary."""

    html: str = ""
    #: The text without markup, for screen readers and for searching.
    plain_text: str = ""
    #: The equation or image for each `PLACEHOLDER` in `html`, in order.
    embedded_items: tuple[Formula | LessonImage, ...] = ()
    #: The term and the line number of each link to the glossary.
    glossary_links: tuple[tuple[str, int], ...] = ()

    def __add__(self, other: RichText) -> RichText:
        return RichText(
            html=self.html + other.html,
            plain_text=f"{self.plain_text} {other.plain_text}",
            embedded_items=self.embedded_items + other.embedded_items,
            glossary_links=self.glossary_links + other.glossary_links,
        )

    @property
    def formulas(self) -> list[Formula]:
        return [item for item in self.embedded_items if isinstance(item, Formula)]

    @property
    def images(self) -> list[LessonImage]:
        return [item for item in self.embedded_items if isinstance(item, LessonImage)]

    def fill_placeholders(self, html_fragments: Sequence[str]) -> str:
        """Return `html` with one of `html_fragments` substituted for each of `embedded_items`."""
        return "".join(map(add, self.html.split(PLACEHOLDER), [*html_fragments, ""], strict=True))


@dataclass(frozen=True)
class MarkdownSection:
    """A heading, and the tokens up to the next heading of the same level."""

    title: str
    line_number: int
    tokens: list[Token]


@cache
def _get_markdown_parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    enable_equations(parser)
    parser.block.ruler.before("table", "token_limit", _check_token_count)
    parser.add_render_rule("math_inline", lambda *_: PLACEHOLDER)
    parser.add_render_rule("image", lambda *_: PLACEHOLDER)
    parser.add_render_rule("math_inline_double", lambda *_: f"<br>{PLACEHOLDER}<br>")
    parser.add_render_rule("math_block", lambda *_: f'<p align="center">{PLACEHOLDER}</p>')
    return parser


def _check_token_count(state: StateBlock, start_line: int, end_line: int, silent: bool) -> bool:
    """Raise `LessonError` above `MAX_BLOCK_TOKENS`. This block rule never matches any text."""
    if len(state.tokens) > MAX_BLOCK_TOKENS:
        raise LessonError(start_line, _TOO_MANY_TOKENS_MESSAGE)
    return False


def parse_markdown(text: str) -> list[Token]:
    """Return the block tokens of `text`. Raise `LessonError` if they exceed a size limit."""
    tokens = _get_markdown_parser().parse(text)
    if len(tokens) > MAX_BLOCK_TOKENS:
        raise LessonError(len(text.splitlines()), _TOO_MANY_TOKENS_MESSAGE)
    char_count = 0
    for token, line_number, _ in _iter_tokens(tokens):
        char_count += sum(len(str(value)) for value in token.attrs.values())
        if char_count > MAX_ATTRIBUTE_CHARS:
            raise LessonError(
                line_number, f"the links exceed {MAX_ATTRIBUTE_CHARS:,} characters in total."
            )
    return tokens


def get_line_number(token: Token) -> int:
    """Return the number of the first line of `token`, counted from 1."""
    return token.map[0] + 1 if token.map else 1


def split_sections(
    tokens: Sequence[Token], heading_level: int
) -> tuple[list[Token], list[MarkdownSection]]:
    """Return the tokens before the first heading of `heading_level`, and a section per heading."""
    heading_indices = [
        index
        for index, token in enumerate(tokens)
        if token.type == "heading_open" and token.tag == f"h{heading_level}" and token.level == 0
    ]
    boundaries = [*heading_indices, len(tokens)]
    # A heading consists of three tokens: the opening tag, the inline content and the closing tag.
    sections = [
        MarkdownSection(
            title=_extract_text(tokens[start + 1].children or ()),
            line_number=get_line_number(tokens[start]),
            tokens=list(tokens[start + 3 : end]),
        )
        for start, end in pairwise(boundaries)
    ]
    return list(tokens[: boundaries[0]]), sections


def render_rich_text(
    tokens: Sequence[Token], read_image: Callable[[str], LessonImage] | None = None
) -> RichText:
    """Return `tokens` as `RichText`. `read_image` loads an image, given its file name."""
    embedded_items: list[Formula | LessonImage] = []
    glossary_links = []
    for token, line_number, following_tokens in _iter_tokens(tokens):
        if token.type == "image":
            if read_image is None:
                raise LessonError(line_number, "this text has no directory to load images from.")
            try:
                embedded_items.append(read_image(unquote(str(token.attrs["src"]))))
            except InputError as error:
                raise LessonError(line_number, str(error)) from None
        elif token.type.startswith("math_"):
            embedded_items.append(_parse_formula(token, line_number))
        elif token.type == "link_open":
            term = _resolve_link(token, following_tokens)
            if term:
                glossary_links.append((term, line_number))
    parser = _get_markdown_parser()
    environment: dict[str, Any] = {}
    texts = (_extract_text(token.children or [token]) for token in tokens if token.content)
    return RichText(
        plain_text=" ".join(texts).strip(),
        html=parser.renderer.render(tokens, parser.options, environment).strip(),
        embedded_items=tuple(embedded_items),
        glossary_links=tuple(glossary_links),
    )


def _parse_formula(token: Token, line_number: int) -> Formula:
    is_display = token.type != "math_inline"
    return Formula(to_mathtext_lines(token.content, is_display), is_display, line_number)


def _iter_tokens(tokens: Sequence[Token]) -> Iterator[tuple[Token, int, Iterator[Token]]]:
    """Yield each leaf token, its line number, and the tokens that follow it in its paragraph."""
    line_number = 1
    for token in tokens:
        if token.map:
            line_number = get_line_number(token)
        children = token.children or [token]
        for index, child in enumerate(children):
            following_indices = range(index + 1, len(children))
            yield child, line_number, map(children.__getitem__, following_indices)
            if child.type.endswith("break"):
                line_number += 1


def _resolve_link(opening_token: Token, remaining_tokens: Iterator[Token]) -> str:
    """Return the glossary term that a link targets, or "" for any other link.

    Any other link is converted in place to plain text, followed by its URL in parentheses.
    """
    label_tokens = []
    closing_token = next(remaining_tokens)
    while closing_token.type != "link_close":
        label_tokens.append(closing_token)
        closing_token = next(remaining_tokens)
    url = unquote(str(opening_token.attrs["href"]))
    label = _extract_text(label_tokens)
    if url.startswith("#"):
        term = url[1:] or label
        opening_token.attrs = {"href": term}
        return term
    opening_token.type = "text"
    opening_token.content = ""
    closing_token.type = "text"
    closing_token.content = "" if url in ("", label) else f" ({url})"
    return ""


def _extract_text(tokens: Sequence[Token]) -> str:
    return "".join(" " if token.type.endswith("break") else token.content for token in tokens)
