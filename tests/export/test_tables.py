"""Tests of escaping and number formatting in exported tables."""

import csv
import io
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from moe_studio.export.tables import TABLE_FORMATS, to_csv, to_html, to_latex, to_markdown
from moe_studio.figures.spec.description import Table, TableRow

SPECIAL_CHARACTER_NAMES = ["<b>x</b>", "$a_b^", "=1+1", "50% & up", "[a|b]", "*c\\d#"]
TABLE = Table(
    "Special characters",
    ("name", "α %"),
    [TableRow([name, "-1,234.5"]) for name in SPECIAL_CHARACTER_NAMES],
)


def test_csv_removes_thousands_separators_and_escapes_formulas():
    rows = list(csv.reader(io.StringIO(to_csv(TABLE))))[1:]
    expected_names = [name.replace("=", "'=") for name in SPECIAL_CHARACTER_NAMES]
    assert [name for name, _ in rows] == expected_names
    assert {float(value) for _, value in rows} == {-1234.5}


def test_html_escapes_special_characters():
    table_element = ElementTree.fromstring(to_html(TABLE))
    assert [row[0].text for row in table_element][1:] == SPECIAL_CHARACTER_NAMES


def test_markdown_escapes_special_characters():
    lines = to_markdown(TABLE).splitlines()
    assert lines[2].startswith(r"| \<b\>x\</b\> |")
    assert lines[6].startswith(r"| \[a\|b\] |")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_compiled_latex_preserves_special_characters(tmp_path):
    preamble = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{booktabs}"
    source = f"{preamble}\\begin{{document}}\n{to_latex(TABLE)}\\end{{document}}"
    (tmp_path / "t.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "t.tex"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    pdf_text = subprocess.check_output(["pdftotext", tmp_path / "t.pdf", "-"], text=True)
    assert [name for name in SPECIAL_CHARACTER_NAMES if name not in pdf_text] == []


def test_semicolon_csv_uses_decimal_comma_only_in_numbers_and_drops_empty_columns():
    table = Table("t", ("Name", "Error", "Note"), [TableRow(["v1.5", "1,234.5", ""])])
    _, format_table = TABLE_FORMATS["csv;"]
    assert format_table(table).lstrip("\ufeff").splitlines() == ["Name;Error", "v1.5;1234,5"]
