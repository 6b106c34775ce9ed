"""Conversion of a `Table` to CSV, Markdown, LaTeX or HTML, with the text of every cell escaped."""

import html
import re
from collections.abc import Callable, Sequence
from itertools import groupby

from moe_studio.export.spreadsheet import BYTE_ORDER_MARK, escape_formula, format_delimited
from moe_studio.figures.spec.description import Table
from moe_studio.figures.spec.formatting import drop_empty_columns

_LATEX_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    # After \\, LaTeX parses [ and * as its arguments. Consecutive hyphens would form a dash.
    "[": "{[}",
    "*": "{*}",
    "-": "{-}",
    "\u00a0": "~",
    "\n": " ",
    "α": r"$\alpha$",
    "ε": r"$\varepsilon$",
    "γ": r"$\gamma$",
    "ρ": r"$\rho$",
    "σ": r"$\sigma$",
    "Π": r"$\Pi$",
    "●": r"$\bullet$",
    "▲": r"$\bigtriangleup$",
    "▼": r"$\bigtriangledown$",
    "−": "$-$",
    "²": "$^2$",
    "±": r"$\pm$",
    "↓": r"$\downarrow$",
    "→": r"$\rightarrow$",
    "×": r"$\times$",
    "½": r"$\frac{1}{2}$",
    "√": r"$\surd$",
    "Σ": r"$\Sigma$",
    **{digit: f"$_{value}$" for value, digit in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    "≤": r"$\leq$",
    "≥": r"$\geq$",
}
_LATEX_TRANSLATION = str.maketrans(_LATEX_ESCAPES)
_GROUPED_NUMBER_PATTERN = re.compile(r"-?\d{1,3}(,\d{3})+(\.\d+)?")
_NUMBER_PATTERN = re.compile(r"[-+]?\d+(\.\d+)?(e[-+]?\d+)?")


def to_spreadsheet_rows(table: Table, decimal_separator: str = ".") -> list[list[str]]:
    """Return the header and the rows of `table`, with numbers formatted for a spreadsheet.

    Thousands separators are removed, because a spreadsheet could parse them as decimal commas.
    """
    table = drop_empty_columns(table)

    def format_cell(column_index: int, cell: str) -> str:
        if column_index in table.text_columns:
            return cell
        if _GROUPED_NUMBER_PATTERN.fullmatch(cell):
            cell = cell.replace(",", "")
        return cell.replace(".", decimal_separator) if _NUMBER_PATTERN.fullmatch(cell) else cell

    rows = [
        [format_cell(column_index, cell) for column_index, cell in enumerate(row.cells)]
        for row in table.rows
    ]
    return [_flatten_header(table), *rows]


def _flatten_header(table: Table) -> list[str]:
    """Return a one-line header, in which each column name is prefixed with its group name."""
    if not table.grouped_header:
        return list(table.header)
    return [", ".join(filter(None, names)) for names in table.grouped_header]


def _count_group_columns(table: Table) -> list[tuple[str, int]]:
    """Return the name and the column count of each group in the header."""
    group_names = (group_name for group_name, _ in table.grouped_header)
    return [(group_name, len(list(columns))) for group_name, columns in groupby(group_names)]


def to_csv(table: Table) -> str:
    return BYTE_ORDER_MARK + format_delimited(to_spreadsheet_rows(table))


def to_semicolon_csv(table: Table) -> str:
    """Return `table` as CSV with semicolon separators and decimal commas."""
    rows = to_spreadsheet_rows(table, decimal_separator=",")
    return BYTE_ORDER_MARK + format_delimited(rows, separator=";")


def to_tsv(table: Table) -> str:
    return format_delimited(to_spreadsheet_rows(table), separator="\t")


def to_markdown(table: Table) -> str:
    table = drop_empty_columns(table)
    alignments = [
        ":---" if index in table.text_columns else "---:" for index in range(len(table.header))
    ]
    rows = [_flatten_header(table), alignments, *(row.cells for row in table.rows)]
    markdown = "".join(f"| {' | '.join(map(_escape_markdown, cells))} |\n" for cells in rows)
    if table.caption:
        markdown += "\n" + _escape_markdown(f"Table: {table.caption}") + "\n"
    return markdown


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~^])", r"\\\1", " ".join(text.split()))


def to_latex(table: Table) -> str:
    """Return `table` as a `tabular` environment that uses the booktabs package."""
    table = drop_empty_columns(table)
    alignments = "".join(
        "l" if index in table.text_columns else "r" for index in range(len(table.header))
    )
    lines = [
        r"% Needs \usepackage{booktabs}. Non-Latin names need LuaLaTeX or XeLaTeX.",
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        *_format_latex_group_header(table),
        _format_latex_row([name for _, name in table.grouped_header] or table.header),
        r"\midrule",
        *(_format_latex_row(row.cells, row.is_bold) for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    if table.caption:
        lines.append(rf"\par\smallskip{{\footnotesize {_escape_latex(table.caption)}\par}}")
    return "\n".join(lines) + "\n"


def _escape_latex(text: str) -> str:
    return text.translate(_LATEX_TRANSLATION)


def _format_latex_row(cells: Sequence[str], is_bold: bool = False) -> str:
    latex_cells = (
        rf"\textbf{{{cell}}}" if is_bold and cell else cell for cell in map(_escape_latex, cells)
    )
    return " & ".join(latex_cells) + r" \\"


def _format_latex_group_header(table: Table) -> list[str]:
    """Return the row of group names and the rules below it, or no lines if no group has a name."""
    cells = []
    rules = ""
    first_column = 1
    for group_name, column_count in _count_group_columns(table):
        cells.append(rf"\multicolumn{{{column_count}}}{{c}}{{{_escape_latex(group_name)}}}")
        if group_name:
            rules += rf"\cmidrule(lr){{{first_column}-{first_column + column_count - 1}}}"
        first_column += column_count
    return [" & ".join(cells) + r" \\", rules] if rules else []


def to_html(table: Table, include_caption: bool = False) -> str:
    table = drop_empty_columns(table)
    flat_header, *rows = to_spreadsheet_rows(table)
    column_names = [name for _, name in table.grouped_header] or flat_header
    header_html = _format_html_row(table, column_names, "th")
    group_cells = "".join(
        f'<th colspan="{column_count}">{html.escape(group_name)}</th>'
        for group_name, column_count in _count_group_columns(table)
    )
    if group_cells:
        header_html = f"<tr>{group_cells}</tr>{header_html}"
    body_html = "".join(
        _format_html_row(table, cells, "td", row.is_bold)
        for cells, row in zip(rows, table.rows, strict=True)
    )
    table_html = f"<table>\n<thead>{header_html}</thead>{body_html}</table>\n"
    if include_caption and table.caption:
        table_html += f"<p>{html.escape(table.caption)}</p>"
    return table_html


def _format_html_row(table: Table, cells: Sequence[str], tag: str, is_bold: bool = False) -> str:
    """Return a `<tr>` with a `tag` element for each of `cells`, aligned as in `table`."""
    elements = []
    for column_index, cell in enumerate(cells):
        style = "text-align:left" if column_index in table.text_columns else "text-align:right"
        if is_bold:
            style = f"font-weight:bold;{style}"
        if escape_formula(cell) == cell:
            attributes = f'style="{style}"'
        else:
            # These formats make Excel and LibreOffice paste the cell as text, not as a formula.
            attributes = rf'''style="{style};mso-number-format:'\@'" sdnum="1033;0;@"'''
        elements.append(f"<{tag} {attributes}>{html.escape(cell)}</{tag}>")
    return f"<tr>{''.join(elements)}</tr>\n"


#: The label and the converter of each table format. A key starts with the file extension.
TABLE_FORMATS: dict[str, tuple[str, Callable[[Table], str]]] = {
    "csv": ("CSV", to_csv),
    "csv;": ("CSV, with semicolons and decimal commas", to_semicolon_csv),
    "md": ("Markdown", to_markdown),
    "tex": ("LaTeX (booktabs)", to_latex),
}
