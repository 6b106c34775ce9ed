"""Parse text, workbook, ARFF and libsvm files, including malformed ones."""

import csv
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moe_studio.data.reading import limits
from moe_studio.data.reading.cell_parsing import parse_number
from moe_studio.data.source import Format
from tests.helpers import FIXTURES_DIRECTORY, load_file_content

DATA_LINES = "".join(
    f"{1.5 + index * 7 % 11},{index * 5 % 13}.25,{'ab'[index % 2]}\n" for index in range(12)
)
CLEAN_CSV = "p,q,kind\n" + DATA_LINES


def assert_same_rows(actual, expected):
    np.testing.assert_array_equal(actual.x, expected.x)
    assert [actual.classes[code] for code in actual.y] == [
        expected.classes[code] for code in expected.y
    ]


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    row_count = draw(st.integers(8, 30))
    column_count = draw(st.integers(1, 5))
    x = (
        rng.standard_normal((row_count, column_count)) * 10.0 ** rng.integers(0, 5, column_count)
    ).round(2)
    x[rng.integers(row_count), rng.integers(column_count)] = draw(st.sampled_from([np.nan, 0.25]))
    labels = draw(
        st.lists(
            st.sampled_from(
                ["oak", "red elm", "café", "a,b", "x;y", 'say "hi"', "o'clock", "=1+1"]
            ),
            min_size=2,
            max_size=3,
            unique=True,
        )
    )
    names = [f"size {letter}" for letter in "abcde"[:column_count]]
    return names, x, [labels[index % len(labels)] for index in range(row_count)]


def assert_round_trip(loaded_data, x, labels):
    dataset = loaded_data.require_dataset()
    np.testing.assert_array_equal(dataset.x, x)
    assert [dataset.classes[code] for code in dataset.y] == labels


@settings(max_examples=300)
@given(
    tables(),
    st.sampled_from(",;\t| "),
    st.sampled_from(".,"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["NA", "?", "n/a", "NaN"]),
    st.sets(st.sampled_from(["header", "title", "comment", "blank line"])),
)
@pytest.mark.slow
def test_delimited_table_round_trips(
    table, separator, decimal_separator, encoding, line_terminator, quoting, missing_token, extras
):
    names, x, labels = table
    buffer = io.StringIO()
    writer = csv.writer(
        buffer, delimiter=separator, lineterminator=line_terminator, quoting=quoting
    )
    if {"title", "header"} <= extras:
        buffer.write(f"Survey{line_terminator}{line_terminator}")
    if "header" in extras:
        writer.writerow([*names, "kind"])
    for index, (values, label) in enumerate(zip(x.tolist(), labels, strict=True)):
        writer.writerow(
            [
                *(
                    missing_token if np.isnan(value) else str(value).replace(".", decimal_separator)
                    for value in values
                ),
                label,
            ]
        )
        if index == 3:
            if "comment" in extras:
                buffer.write(f"# checked{line_terminator}")
            if "blank line" in extras:
                buffer.write(line_terminator)
    assert_round_trip(load_file_content(buffer.getvalue().encode(encoding)), x, labels)


@settings(max_examples=15)
@given(tables(), st.sampled_from(["openpyxl", "odf"]), st.integers(0, 2), st.integers(0, 2))
def test_workbook_table_round_trips(table, engine, row_offset, column_offset):
    names, x, labels = table
    labels = [label.lstrip("=") for label in labels]
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine=engine) as workbook:
        pd.DataFrame(["About these data"]).to_excel(workbook, sheet_name="Read me")
        frame = pd.DataFrame(x, columns=names).assign(kind=labels)
        frame.to_excel(
            workbook, sheet_name="Data", index=False, startrow=row_offset, startcol=column_offset
        )
    loaded_data = load_file_content(buffer.getvalue(), "t.xlsx")
    assert_round_trip(loaded_data, x, labels)
    assert loaded_data.table.line_numbers[0] == row_offset + 2


@given(tables(), st.sampled_from(["numeric", "REAL", "integer"]))
def test_arff_table_round_trips(table, attribute_type):
    names, x, labels = table
    quoted_labels = ["'" + label.replace("'", "\\'") + "'" for label in labels]
    lines = [
        "% made up",
        "@relation r",
        *(f"@attribute '{name}' {attribute_type}" for name in names),
    ]
    lines += [f"@attribute kind {{ {', '.join(set(quoted_labels))} }}", "@data"]
    lines += [
        ",".join([*map(str, row), label]).replace("nan", "?")
        for row, label in zip(x, quoted_labels, strict=True)
    ]
    assert_round_trip(load_file_content("\n".join(lines), "t.arff"), x, labels)


def patch_content(content, offset, replacement, keep_tail):
    """Overwrite `content` at `offset`, and truncate it there unless `keep_tail`."""
    tail = content[offset + len(replacement) :] if keep_tail else b""
    return content[:offset] + replacement + tail


FUZZ_CORPUS = [
    path.read_bytes()
    for path in sorted(FIXTURES_DIRECTORY.iterdir())
    if path.suffix not in (".json", "")
]


@settings(max_examples=400)
@given(
    st.binary(max_size=200)
    | st.text('0123.,;\t "\n\r-#ae%', max_size=120).map(str.encode)
    | st.builds(
        patch_content,
        st.integers(0, len(FUZZ_CORPUS) - 1).map(FUZZ_CORPUS.__getitem__),
        st.integers(0, 2000),
        st.binary(max_size=4),
        st.booleans(),
    )
)
def test_arbitrary_bytes_give_dataset_or_error_message(content):
    loaded_data = load_file_content(content)
    if loaded_data.dataset is None:
        assert loaded_data.error_message.endswith(".")
    else:
        assert not np.isinf(loaded_data.dataset.x).any()
        assert len(loaded_data.dataset.x) == len(loaded_data.dataset.y) >= 4


@pytest.mark.parametrize(
    "content",
    [
        "Survey, spring, plot B\n\n" + CLEAN_CSV,
        "Survey,,\n" + CLEAN_CSV + ",,\nSource: field notes,,\n",
        "p,q,kind\n(cm),(kg),\n" + DATA_LINES,
        "# p,q,kind\n" + DATA_LINES,
        CLEAN_CSV.replace("\n", ",\n"),
        "," + CLEAN_CSV.replace("\n", "\n,"),
        CLEAN_CSV + "p,q,kind\n",
        CLEAN_CSV + "Total,80.5,\n",
        CLEAN_CSV + "Total,80.5,a\nAverage:,6.7,b\n",
        "sep=;\n" + CLEAN_CSV.replace(",", ";"),
        CLEAN_CSV.replace(",", "   "),
        CLEAN_CSV.replace(",", ", "),
        "0,1,2\n" + DATA_LINES,
        "2019,2020,kind\n" + DATA_LINES,
        "p,p,kind\n" + DATA_LINES,
        "p,q,kind\n"
        + "".join(f"r{index},{line}\n" for index, line in enumerate(DATA_LINES.split())),
        "p,q\n" + DATA_LINES,
        CLEAN_CSV.replace("8.5", "８．５").replace(",b\n", ",B.\n", 1).replace(",a\n", ",a\0\n", 1),
    ],
)
def test_irregular_layout_equals_clean_table(content):
    assert_same_rows(
        load_file_content(content).require_dataset(), load_file_content(CLEAN_CSV).require_dataset()
    )


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1 234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("1.234.567", 1234567),
        ("0,125", 0.125),
        ("−3", -3),
        ("(12.5)", -12.5),
        ("-$4", -4),
        ("5 %", 0.05),
        ("1,5e3", 1500),
        ("1.2.3", None),
        ("3-4", None),
    ],
)
def test_parse_number_handles_locale_formats(cell, value):
    number = parse_number(cell)
    assert (number and number.get_value(".")) == value


@pytest.mark.parametrize("token", ["1o.5", "8.5x", "inf", "1_5"])
def test_non_numeric_cell_is_reported_and_column_stays_numeric(token):
    dataset = load_file_content(
        CLEAN_CSV.replace("8.5", token, 1), roles={"kind": "target"}
    ).require_dataset()
    assert dataset.columns[0].levels is None
    assert np.isnan(dataset.x[:, 0]).tolist() == [False, True] + [False] * 10
    assert f"'p' holds numbers, but not on line 3 ('{token}')" in dataset.notes[0].text
    assert len(dataset.ambiguities) == 1


def test_ambiguous_number_is_reported_and_can_be_overridden():
    content = "p\tkind\n" + "".join(
        f"{index + 1},{index * 37 % 10}25\t{'ab'[index % 2]}\n" for index in range(8)
    )
    dataset = load_file_content(content, roles={"kind": "target"}).require_dataset()
    assert "Line 2, column 'p': 1,025 was read as 1025" in dataset.notes[0].text
    assert load_file_content(content, format=Format(decimal=",")).require_dataset().x[0, 0] == 1.025


def test_class_named_average_is_not_summary_row():
    lines = [
        f"{label},{index * 7 % 5}.5" for index, label in enumerate(["good"] * 4 + ["average"] * 3)
    ]
    assert len(load_file_content("\n".join(["class,p", *lines])).require_dataset().y) == 7


def test_distant_sentinel_is_missing_value():
    dataset = load_file_content(
        CLEAN_CSV.replace("8.5", "-999", 1), roles={"kind": "target"}
    ).require_dataset()
    assert np.isnan(dataset.x[1, 0])
    assert "-999" in dataset.notes[0].text


@pytest.mark.parametrize(
    ("header", "pattern", "target"),
    [
        ("Survived,age,port", "{two},{real},{word}", "Survived"),
        ("mpg,weight,origin", "{real},{whole},{two}", "mpg"),
        ("sex,length,age", "{word},{real},{whole}", "age"),
        ("status,length,width", "{word},{real},{real}", "status"),
        ("x,y,z", "{real},{real},{real}", "z"),
        ("hours,passed,comments", "{real},{word},{word}", "passed"),
    ],
)
def test_target_column_is_inferred(header, pattern, target):
    lines = [
        pattern.format(
            two=index % 2, real=index * 7 % 31 + 0.5, word="uvw"[index % 3], whole=index * 11 % 29
        )
        for index in range(60)
    ]
    assert load_file_content("\n".join([header, *lines])).require_dataset().target.name == target


def test_rows_with_missing_target_are_counted_in_note():
    dataset = load_file_content(
        CLEAN_CSV + "1,2,\n3,4,?\n", roles={"kind": "target"}
    ).require_dataset()
    assert "2 rows with no target, from line 14" in dataset.notes[0].text


@pytest.mark.parametrize(
    ("cells", "name", "reason"),
    [
        (range(1, 13), "n", "row numbers"),
        ([907, 13, 555, *range(40, 49)], "patientId", "an identifier"),
        ([f"P{index}" for index in range(12)], "who", "names or identifiers"),
        ([f"{index + 1} Mar 2021" for index in range(12)], "when", "dates"),
        ([f"seen by the gate {index}" for index in range(12)], "remark", "free text"),
        ([7] * 12, "same", "constant"),
        ([""] * 12, "void", "empty"),
    ],
)
def test_uninformative_column_is_ignored_with_reason(cells, name, reason):
    lines = [f"{cell},{line}" for cell, line in zip([name, *cells], CLEAN_CSV.split(), strict=True)]
    loaded_data = load_file_content("\n".join(lines))
    assert (loaded_data.roles.columns[0].role, loaded_data.roles.columns[0].reason) == (
        "ignore",
        reason,
    )
    assert_same_rows(loaded_data.require_dataset(), load_file_content(CLEAN_CSV).require_dataset())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4, "binary"),
        ("height\n1\n2\n5\n7\n", "only one column"),
        (CLEAN_CSV + "3.5,1", "cut off"),
        (CLEAN_CSV + '3.5,1,"a\n4,5,b\n', "Line 14 of t.csv opens a quote"),
        (CLEAN_CSV + "1,2,3,a\n" + DATA_LINES, "Line 14 of t.csv has values outside"),
        ((FIXTURES_DIRECTORY / "label_spaces_case.xlsx").read_bytes()[:3000], "cut off"),
        ("p,q,kind\n", "no rows of data"),
        (
            "p,class\n" + "".join(f"{index % 7}.5,c{index % 201}\n" for index in range(900)),
            "limit is 200",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_error_message_names_cause(content, cause):
    assert cause in load_file_content(content).error_message


@pytest.mark.parametrize(
    ("limit", "value", "noun"),
    [("BYTES", 50, "MB"), ("ROWS", 11, "rows"), ("COLUMNS", 2, "columns"), ("CELLS", 35, "cells")],
)
def test_exceeded_size_limit_is_reported(limit, value, noun, monkeypatch):
    monkeypatch.setattr(limits, f"MAX_{limit}", value)
    assert noun in load_file_content(CLEAN_CSV).error_message
    assert "limit" in load_file_content(CLEAN_CSV).error_message


def test_workbook_size_is_checked_before_unpacking(monkeypatch):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = 1
    workbook.active["ZZ1000000"] = 2
    buffer = io.BytesIO()
    workbook.save(buffer)
    assert "100,000,000 cells" in load_file_content(buffer.getvalue()).error_message
    with zipfile.ZipFile(buffer, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings2.xml", " " * 2_000_000)
    monkeypatch.setattr(limits, "MAX_BYTES", 1_000_000)
    assert "once unpacked" in load_file_content(buffer.getvalue()).error_message


@pytest.mark.parametrize(
    ("row_format", "expected_separator"),
    [
        ('{0}.5    {0}.25  7\t"model {1}"', " "),
        ("{0}.5 {0}.25 7\t{1}", " "),
        ("{0}.5\t{0}.25\t7\tmodel {1}", "\t"),
        ("  {0}.5\t  {0}.25\t  7\tmodel {1}", "\t"),
    ],
)
def test_tab_is_the_separator_only_if_no_spaces_separate_numbers(row_format, expected_separator):
    lines = (row_format.format(index, "ab"[index % 2]) + "\n" for index in range(20))
    table = load_file_content("".join(lines)).table
    assert table.format.separator == expected_separator
    assert len(table.columns) == 4
    np.testing.assert_array_equal(table.columns[1].numbers, np.arange(20) + 0.25)


@pytest.mark.parametrize("separator", [" ", ";", "\t", "|"])
def test_single_decimal_comma_per_line_is_not_separator(separator):
    values = [125.73, -132.1, 640.42, 104.9, 0.25, 361.6, 1304.0, 947.08]
    labels = ["oak", "café"] * 4
    lines = (
        f"{value}{separator}{label}\n".replace(".", ",")
        for value, label in zip(values, labels, strict=True)
    )
    assert_round_trip(load_file_content("".join(lines)), np.array(values)[:, None], labels)


def test_libsvm_values_are_read_exactly():
    values = [0.1 + 0.2, -1e-300, 1 / 3, 0.0, 1e15, -2.5e20]
    content = "".join(f"{index % 2} 1:{value!r} 3:1\n" for index, value in enumerate(values))
    columns = load_file_content(content).table.columns
    assert [column.name for column in columns] == ["label", "x1", "x2", "x3"]
    assert columns[1].numbers.tolist() == values
    assert columns[2].numbers.tolist() == [0] * len(values)
