"""The student's Markdown, names that resemble markup, and the layout of tables in a report."""

from html import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moe_studio.export.reports.elements import (
    DefinitionList,
    Heading,
    ItemList,
    Paragraph,
    ReportDocument,
    Span,
    TableElement,
    join_span_texts,
)
from moe_studio.export.reports.html_writer import render_html
from moe_studio.export.reports.markdown_tree import find_equation_error, parse_elements
from moe_studio.export.reports.pdf_writer import render_pdf
from moe_studio.export.reports.table_layout import is_long_table, lay_out_table
from moe_studio.figures.spec.description import Table, TableRow
from tests.export.pdf_text import extract_pdf_pages, extract_pdf_text

MARKUP_LIKE_TEXTS = [
    '#include "a.typ"',
    "#panic() @ref <label>",
    "$5 and $10",
    r"C:\data \n \u{41}",
    "] ) } // x /* y",
    "[a](b) ![c](d) `e` &amp;",
    "= a -- b ~ 'c'",
    "αβγ Ω Привет",
]


def make_document(elements, title="Title", author=""):
    return ReportDocument(title, author, "2027-01-07", elements)


def make_table(row_count, column_count, bold_index=None):
    rows = [
        TableRow([f"r{row}c{column}" for column in range(column_count)], is_bold=row == bold_index)
        for row in range(row_count)
    ]
    return Table("Table", [f"h{column}" for column in range(column_count)], rows)


def test_markdown_has_headings_lists_and_emphasis():
    assert parse_elements("## A\n*b* **c**\nd\n\n3. e\n   - f") == [
        Heading([Span("A")], level=2),
        Paragraph(
            [Span("b", is_italic=True), Span(" "), Span("c", is_bold=True), Span("\n"), Span("d")]
        ),
        ItemList([[Paragraph([Span("e")]), ItemList([[Paragraph([Span("f")])]])]], first_number=3),
    ]


def test_equations_are_outlined_on_their_baseline():
    (paragraph,) = parse_elements("$x$ $y_j$\n$$a \\le b \\\\ c$$")
    unsubscripted, subscripted, *displayed = [span for span in paragraph.spans if span.equation]
    assert unsubscripted.equation.depth_em < 0.05 < 0.2 < subscripted.equation.depth_em
    assert [(span.text, span.is_display) for span in displayed] == [(r"a \le b", True), ("c", True)]
    assert "$" not in extract_pdf_text(render_pdf(make_document([paragraph])))


@pytest.mark.parametrize("text", ["$a^$", r"$\unknown$", "$$ $$", "$" + "x" * 700 + "$"])
def test_invalid_equation_stays_text_and_has_message(text):
    (paragraph,) = parse_elements(text)
    assert join_span_texts(paragraph.spans) == text
    assert "will be printed as typed" in find_equation_error(text)
    assert len(find_equation_error(text)) < 200


@pytest.mark.parametrize("text", [r"$\quad$", r"$\,$", "$漢$", "$" + "x+" * 25 + "x$"])
def test_blank_or_unusual_equation_can_be_typeset(text):
    assert render_pdf(make_document(parse_elements(text))).startswith(b"%PDF")


@pytest.mark.parametrize("depth", [9, 10, 11, 500])
def test_deep_nesting_loses_no_text(depth):
    for text in ("- " * depth + "word", "*" * depth + "word" + "*" * depth):
        assert "word" in extract_pdf_text(render_pdf(make_document(parse_elements(text))))


@pytest.mark.parametrize("text", MARKUP_LIKE_TEXTS)
def test_text_is_verbatim_in_every_position(text):
    table = Table(text, [text], [TableRow([text])], grouped_header=[(text, text)])
    grids, _ = lay_out_table(table, is_summarised=True)
    elements = [
        *parse_elements(f"# {text}\n{text}\n- {text}"),
        TableElement(1, text, [Span(text)], grids),
        DefinitionList([("Label", text)]),
    ]
    document = make_document(elements, title=text, author=text)
    assert extract_pdf_text(render_pdf(document)).count(text) == 11
    # HTML repeats the title in its head.
    assert render_html(document).decode().count(escape(text)) == 12


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*"#$*_-\\\n `@<x^{}漢\0\x01\ud800", "1. ", "$$", "# "])))
def test_any_text_can_be_typeset(fragments):
    text = "".join(fragments)
    document = make_document(parse_elements(text), title=text, author=text)
    assert render_pdf(document).startswith(b"%PDF")
    assert render_html(document).endswith(b"</html>\n")


def test_long_table_is_summarised_with_its_bold_row():
    table = make_table(100, 2, bold_index=50)
    (grid,), omission_text = lay_out_table(table, is_summarised=True)
    assert is_long_table(table)
    assert [row[0] for row in grid.rows[9:]] == [
        *("r9c0", "…", "r50c0", "…", "r97c0", "r98c0", "r99c0")
    ]
    assert grid.bold_row_indices == [11]
    assert omission_text == "14 of 100 rows are shown."


def test_repeated_long_label_is_printed_once():
    label = "The weights of each layer, with biases"
    rows = [TableRow([first_cell, "1"]) for first_cell in (label, label, "a", "a", label)]
    (grid,), _ = lay_out_table(Table("Table", ["Part", "Value"], rows), is_summarised=True)
    assert [row[0] for row in grid.rows] == [label, "", "a", "a", label]


@pytest.mark.slow
def test_whole_table_prints_every_cell_and_repeats_its_header():
    table = make_table(70, 30)
    grids, omission_text = lay_out_table(table, is_summarised=False)
    pages = extract_pdf_pages(render_pdf(make_document([TableElement(1, "Wide", [], grids)])))
    assert not omission_text
    assert {cell for row in table.rows for cell in row.cells} <= set(" ".join(pages).split())
    for number, page in enumerate(pages, 1):
        assert "h0" in page
        assert page.replace(" ", "").endswith(f"{number}/{len(pages)}")
