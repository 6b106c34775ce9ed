"""Rendering of a report as one self-contained HTML file."""

import base64
from collections.abc import Sequence
from html import escape

from moe_studio.export.reports.elements import (
    DefinitionList,
    Element,
    FigureElement,
    Heading,
    ItemList,
    Paragraph,
    ReportDocument,
    Span,
    TableElement,
    TableSection,
    join_span_texts,
)

STYLESHEET = """\
body { font: 11pt/1.45 Georgia, serif; max-width: 170mm; margin: 2em auto; padding: 0 1em;
  color: #14181d; background: white; overflow-wrap: anywhere }
header { text-align: center; margin-bottom: 2em } p { white-space: pre-wrap } li p { margin: 0 }
figure { margin: 2em 0; break-inside: avoid; overflow-x: auto } img { max-width: 100% }
figure > img, .display { display: block; margin: .5em auto }
figcaption, dl, table { font-size: 10pt } dd { margin: 0; white-space: pre-wrap }
dl { display: grid; grid-template-columns: 11em 1fr; gap: .3em 1em } dt { font-style: italic }
nav ul { list-style: none; padding: 0 } nav .part { margin-left: 1.5em } a { color: #0b66ab }
table { border-collapse: collapse; border-block: 1.5px solid; overflow-wrap: normal;
  margin: .5em auto } thead { border-bottom: 1px solid } th, td { padding: .15em .5em }
.left { text-align: left } .right { text-align: right } .bold { font-weight: bold }"""


def render_html(document: ReportDocument) -> bytes:
    title = escape(document.title)
    byline = escape("\n".join(filter(None, [document.author, document.date])))
    contents_lines = []
    body_lines = []
    for index, element in enumerate(document.elements):
        attributes = ""
        if document.has_contents and (name := _format_name(element)):
            attributes = f' id="part-{index}"'
            css_class = "heading" if isinstance(element, Heading) else "part"
            link = f'<a href="#part-{index}">{escape(name)}</a>'
            contents_lines.append(f'<li class="{css_class}">{link}</li>')
        body_lines.append(_render_element(element, attributes))
    if contents_lines:
        contents_lines = ["<nav><h2>Contents</h2><ul>", *contents_lines, "</ul></nav>"]
    lines = [
        '<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8">',
        f"<title>{title}</title>\n<style>{STYLESHEET}</style>",
        f"<header><h1>{title}</h1><p>{byline}</p></header>",
        *contents_lines,
        *body_lines,
        "</html>\n",
    ]
    return "\n".join(lines).encode(errors="replace")


def _format_name(element: Element) -> str:
    """Return the entry of `element` in the table of contents, or "" if it has none."""
    if isinstance(element, FigureElement | TableElement):
        return f"{element.kind.capitalize()} {element.number}. {element.title}"
    return join_span_texts(element.spans) if isinstance(element, Heading) else ""


def _render_element(element: Element, attributes: str = "") -> str:
    match element:
        case Heading():
            tag = f"h{min(element.level + 1, 6)}"
            return f"<{tag}{attributes}>{_render_spans(element.spans)}</{tag}>"
        case Paragraph():
            return f"<p>{_render_spans(element.spans)}</p>"
        case ItemList():
            items = "".join(
                f"<li>{''.join(map(_render_element, item))}</li>" for item in element.items
            )
            if element.first_number is None:
                return f"<ul>{items}</ul>"
            return f'<ol start="{element.first_number}">{items}</ol>'
        case DefinitionList():
            entries = "".join(
                f"<dt>{escape(label)}</dt><dd>{escape(text)}</dd>\n"
                for label, text in element.entries
            )
            return f"<dl>{entries}</dl>"
        case FigureElement():
            image = _render_image(element.svg, element.title, f"width:{element.width_mm:.1f}mm")
            return f"<figure{attributes}>{image}{_render_caption(element)}</figure>"
        case TableElement():
            grids = "".join(map(_render_grid, element.grids))
            return f"<figure{attributes}>{_render_caption(element)}{grids}</figure>"


def _render_caption(element: FigureElement | TableElement) -> str:
    name = escape(_format_name(element))
    return f"<figcaption><b>{name}.</b> {_render_spans(element.caption)}</figcaption>"


def _render_spans(spans: Sequence[Span]) -> str:
    return "".join(map(_render_span, spans))


def _render_span(span: Span) -> str:
    if equation := span.equation:
        style = f"width:{equation.width_em:.3f}em;vertical-align:{-equation.depth_em:.3f}em"
        image = _render_image(equation.svg, span.text, style)
        return image.replace("<img", '<img class="display"', 1) if span.is_display else image
    markup = escape(span.text)
    if span.is_italic:
        markup = f"<em>{markup}</em>"
    return f"<strong>{markup}</strong>" if span.is_bold else markup


def _render_image(svg: str, description: str, style: str) -> str:
    data_url = "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
    return f'<img alt="{escape(description)}" style="{style}" src="{data_url}">'


def _render_grid(grid: TableSection) -> str:
    def render_row(cells: Sequence[str], tag: str, is_bold: bool = False) -> str:
        markup = "".join(
            f'<{tag} class="{alignment}">{escape(cell)}</{tag}>'
            for cell, alignment in zip(cells, grid.alignments, strict=True)
        )
        return f'<tr class="bold">{markup}</tr>\n' if is_bold else f"<tr>{markup}</tr>\n"

    header = render_row(grid.header, "th")
    if grid.column_groups:
        group_cells = "".join(
            f'<th colspan="{column_count}">{escape(name)}</th>'
            for name, column_count in grid.column_groups
        )
        header = f"<tr>{group_cells}</tr>{header}"
    body = "".join(
        render_row(cells, "td", index in grid.bold_row_indices)
        for index, cells in enumerate(grid.rows)
    )
    return f"<table><thead>{header}</thead>{body}</table>"
