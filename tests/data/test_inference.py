"""The header, separator, target and task are inferred correctly or reported as ambiguous."""

import gzip
import io
import re
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file

from moe_studio.common.tasks import run_to_completion
from moe_studio.data.bundled import BUNDLED_DATASETS
from moe_studio.data.load import load_dataset, load_source
from moe_studio.data.reading.formats.delimited import ENCODING_LABELS
from moe_studio.data.source import DataSource, Format
from tests.helpers import FAULTS_DIRECTORY, load_file_content, run_cli, run_cli_subprocess

BASE_CSV = (FAULTS_DIRECTORY / "base.csv").read_text()
BASE_ROWS = BASE_CSV.partition("\n")[2]


def load_fixture(name):
    return run_to_completion(load_source(DataSource(str(FAULTS_DIRECTORY / name))))


def get_ambiguity_topics(loaded_data):
    return [note.topic for note in loaded_data.require_dataset().ambiguities]


def assert_equals_base(loaded_data):
    base_dataset = load_file_content(BASE_CSV).require_dataset()
    dataset = loaded_data.require_dataset()
    assert dataset.has_same_data(base_dataset)
    assert set(get_ambiguity_topics(loaded_data)) <= {"target"}


@pytest.mark.parametrize("name", ["description_row.csv", "orange_three_rows.tab", "zipped_csv.zip"])
def test_irregular_file_equals_base_dataset(name):
    assert_equals_base(load_fixture(name))


@pytest.mark.parametrize(
    ("name", "header", "description", "target", "expected_ambiguity"),
    [
        ("base.csv", 1, "60 rows · 3 inputs · 3 classes", "tree", None),
        ("stray_in_first_row.csv", 1, "60 rows · 3 inputs · 3 classes", "tree", "line 2 ('<0.5')"),
        ("description_row_words_only.csv", 1, "60 rows · 2 inputs · 2 classes", "Q3", "Line 2"),
        ("numbers_above_header.xlsx", 2, "60 rows · 3 inputs · 3 classes", "tree", "'file'"),
        ("wavelength_header_number_target.csv", 1, "60 rows · 8 inputs · regression", "fat", None),
        ("header_short_label_first.data", 1, "60 rows · 3 inputs · 3 classes", "column 1", None),
        ("merged_labels.xlsx", 1, "60 rows · 2 inputs · 3 classes", "tree", None),
        ("spaces_then_tab_quoted_name.data", 0, "60 rows · 3 inputs · 3 classes", "column 4", None),
        ("libsvm.txt", 0, "60 rows · 3 inputs · 2 classes", "label", None),
        ("case_matters.arff", 5, "48 rows · 2 inputs · 4 classes", "class", None),
        (
            "all_letters_class_first.data",
            0,
            "80 rows · 4 inputs · 4 classes",
            "column 5",
            "'column 1'",
        ),
        ("marks_0_to_20.csv", 1, "90 rows · 2 inputs · regression", "final", "could be classes"),
    ],
)
def test_fixture_has_expected_header_target_and_ambiguities(
    name, header, description, target, expected_ambiguity, capsys
):
    loaded_data = load_fixture(name)
    assert loaded_data.format.header == header
    assert loaded_data.dataset.description == description
    assert loaded_data.dataset.target.name == target
    ambiguities = run_cli(capsys, "inspect", FAULTS_DIRECTORY / name, "--json")[1]["doubts"]
    has_declared_target = name in ("libsvm.txt", "case_matters.arff")
    if not has_declared_target:
        assert f"The target, '{target}', is a guess" in ambiguities[0]
    if expected_ambiguity:
        assert expected_ambiguity in " ".join(ambiguities)
    else:
        assert len(ambiguities) == (not has_declared_target)


@pytest.mark.parametrize("name", [*BUNDLED_DATASETS])
def test_bundled_datasets_have_no_ambiguities(name):
    assert load_dataset(name).ambiguities == []


@pytest.mark.parametrize(
    "header_lines",
    [
        "length,width,soil,tree\nfloat64,float64,object,object\n",
        "length,width,soil,tree\nV1,V2,V3,V4\n",
        "length,width,soil,tree\n1,2,3,4\n",
        "length,width,soil,tree\nHow long is it?,How wide is it?,What does it grow in?,What "
        "is it?\ncm,cm,-,-\n",
        "1,2,3,4\nlength,width,soil,tree\n",
        "7,3,12,9\nlength,width,soil,tree\n",
        "Size,,Site,Answer\nlength,width,soil,tree\n",
        "Leaf survey,spring,plot,north\n\nlength,width,soil,tree\n",
    ],
)
def test_line_most_like_column_names_is_header(header_lines):
    loaded_data = load_file_content(header_lines + BASE_ROWS)
    assert_equals_base(loaded_data)
    assert "Skipped line" in loaded_data.dataset.notes[1].text


def test_two_plausible_headers_are_ambiguous():
    assert get_ambiguity_topics(
        load_file_content("length,width,soil,tree\nLänge,Breite,Boden,Baum\n" + BASE_ROWS)
    ) == ["target", "header"]


@pytest.mark.parametrize("names", ["400.2,401.7,403.9,fat", "2017,2018,2019,2020"])
def test_numbers_outside_column_ranges_are_header(names):
    body = io.StringIO()
    np.savetxt(body, np.random.default_rng(0).random((30, 4)), "%.3f", ",")
    assert load_file_content(f"{names}\n{body.getvalue()}").column_names == names.split(",")


@st.composite
def tables(draw):
    """Draw the header lines and the data rows of a typical table, as lists of cells."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    row_count = draw(st.integers(30, 60))
    column_factories = {
        "real": lambda: rng.normal(5, 2, row_count).round(2),
        "integer": lambda: rng.integers(100, 900, row_count),
        "text": lambda: rng.permutation(np.resize(["sand", "loam", "clay"], row_count)),
        "codes": lambda: rng.permutation(np.arange(row_count) % 3),
    }
    column_types = draw(st.lists(st.sampled_from([*column_factories]), min_size=1, max_size=4))
    column_types.insert(draw(st.sampled_from([0, len(column_types)])), "real")
    rows = [
        list(map(str, row))
        for row in zip(
            *(column_factories[column_type]() for column_type in column_types), strict=True
        )
    ]
    column_names = ["length", "width", "depth", "mass", "sort"][: len(column_types)]
    header_lines = [column_names] if draw(st.booleans()) else []
    return header_lines, rows


@settings(max_examples=300)
@given(tables(), st.sampled_from(["", "ND", "<0.5", "?", "n.d.", "12o"]), st.data())
@pytest.mark.slow
def test_one_invalid_cell_does_not_change_header_target_or_task(table, invalid_cell, data):
    def infer_structure():
        loaded_data = load_file_content("\n".join(map(",".join, header_lines + rows)))
        return (
            loaded_data.format.header,
            loaded_data.column_names,
            loaded_data.roles.find_columns("target"),
            loaded_data.roles.task,
        )

    header_lines, rows = table
    expected = infer_structure()
    assert expected[0] == len(header_lines)
    row_index = data.draw(st.sampled_from([0, 0, 1, len(rows) - 1]) | st.integers(0, len(rows) - 1))
    rows[row_index][data.draw(st.integers(0, len(rows[0]) - 1))] = invalid_cell
    assert infer_structure() == expected


@pytest.mark.parametrize(
    ("header", "pattern", "expected"),
    [
        ("a,diagnosis,b,site", "{real},{word},{real},{other}", []),
        ("Survived,a,price", "{two},{real},{real}", []),
        ("tree,a,b", "{word},{real},{real}", ["target"]),
        ("dose,effect", "{real},{real}", ["target"]),
        ("x1,x2,y", "{real},{real},{real}", ["target"]),
        ("a,b,sick", "{real},{real},{two}", ["target"]),
        ("a,b,digit", "{real},{real},{ten}", ["target"]),
        ("a,b,c", "{real},{real},{real}", ["target"]),
        ("soil,a,tree", "{other},{real},{word}", ["target"]),
        ("class,a,diagnosis", "{other},{real},{word}", ["target"]),
        ("a,b,grade", "{real},{real},{ten}", ["target", "task"]),
    ],
)
def test_only_ambiguous_target_or_task_needs_confirmation(header, pattern, expected):
    rng = np.random.default_rng(0)

    def sample_cell(match):
        values_by_placeholder = {
            "word": ["ash", "elm", "oak"],
            "other": ["sand", "loam"],
            "two": [0, 1],
            "ten": range(10),
        }
        return (
            rng.choice(values_by_placeholder[match[1]])
            if match[1] in values_by_placeholder
            else round(rng.normal(), 3)
        )

    lines = (
        re.sub(r"\{(\w+)\}", lambda match: str(sample_cell(match)), pattern) for _ in range(100)
    )
    loaded_data = load_file_content("\n".join([header, *lines]))
    assert get_ambiguity_topics(loaded_data) == expected
    assert loaded_data.needs_target_confirmation == bool(expected)
    confirmed_source = replace(
        loaded_data.source.with_roles({loaded_data.dataset.target.name: "target"}),
        task=loaded_data.roles.task,
    )
    assert run_to_completion(load_source(confirmed_source)).dataset.ambiguities == []


def test_equal_decimals_with_different_text_are_distinct_labels():
    labels = ["1.1", "1.10", "1.2", "2", "2.0"]
    lines = [f"{index * 7 % 13}.5,{labels[index * 5 // 12_000]}" for index in range(12_000)]
    dataset = load_file_content("\n".join(["x,class", *lines])).require_dataset()
    assert dataset.classes == ("1.1", "1.10", "1.2", "2")
    assert np.bincount(dataset.y).tolist() == [2400, 2400, 2400, 4800]


def test_case_merging_of_short_codes_is_ambiguous_and_can_be_disabled():
    content = "x,class\n" + "".join(
        f"{index * 7 % 13}.5,{['AA', 'Aa', 'aa', 'B'][index % 4]}\n" for index in range(40)
    )
    assert get_ambiguity_topics(load_file_content(content)) == ["labels"]
    dataset = load_file_content(content, format=Format(labels="exact")).require_dataset()
    assert dataset.classes == ("AA", "Aa", "aa", "B")
    assert dataset.ambiguities == []


@pytest.mark.parametrize("engine", ["openpyxl", "odf"])
def test_merged_cell_value_is_copied_to_its_rows(engine):
    frame = pd.read_csv(FAULTS_DIRECTORY / "base.csv").sort_values("tree", kind="stable")
    buffer = io.BytesIO()
    frame.set_index(["tree", "length"]).to_excel(buffer, engine=engine, startrow=2, startcol=1)
    dataset = load_file_content(buffer.getvalue(), "t", roles={"tree": "target"}).require_dataset()
    assert [dataset.classes[code] for code in dataset.y] == frame["tree"].tolist()


def build_zip(**entries):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in entries.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def test_archive_with_one_table_loads():
    assert_equals_base(load_file_content(gzip.compress(BASE_CSV.encode()), "t.csv.gz"))
    entries = {
        "d/t.csv": BASE_CSV,
        "d/t.names": "About",
        "README.txt": "Hi",
        "__MACOSX/._t.csv": "x",
    }
    assert_equals_base(load_file_content(build_zip(**entries), "t.zip"))


ARFF_HEADER = "@relation r\n@attribute x numeric\n@attribute class {a,b}\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (build_zip(**{"a.csv": BASE_CSV, "b.csv": BASE_CSV}), "several files (a.csv and b.csv)"),
        (gzip.compress(BASE_CSV.encode())[:200], "cannot be unpacked"),
        (
            ARFF_HEADER + "@data\n1,a,{0.5}\n",
            "Line 5 of t.csv has a weight for its row. That is valid ARFF",
        ),
        (
            ARFF_HEADER + "@attribute bag relational\n@attribute f numeric\n@end bag\n@data\n",
            "is valid ARFF",
        ),
        ("1,2 1:0.5 2:3\n2 1:1 2:4\n", "libsvm"),
        ("1 1:0.5 2:3\n2 1:1 999999999:4\n", "columns, the limit"),
        (BASE_CSV.replace("6.05", "1e200"), "line 3 ('1e200'): the limit is 1e+100"),
    ],
    ids=range(7),
)
def test_error_message_names_cause(content, cause):
    assert cause in load_file_content(content).error_message


def test_wrong_separator_is_reported_in_ambiguity_and_error():
    def load_with_comma_separator(pattern):
        lines = (pattern.format(index % 305, index * 7 % 11) for index in range(900))
        return load_file_content("\n".join(lines), format=Format(separator=","))

    assert "separator" in get_ambiguity_topics(load_with_comma_separator("{0},5;{1},25;{1}"))
    error_message = load_with_comma_separator("{1},5;{0};a").error_message
    assert "no input to learn from" in error_message
    assert "Set Separator to semicolon" in error_message


def test_sparse_libsvm_and_arff_rows_round_trip():
    x = np.random.default_rng(0).choice([0, 0, 1.5, -2], (30, 5))
    y = np.arange(30) % 2
    buffer = io.BytesIO()
    dump_svmlight_file(x, y, buffer, zero_based=False)
    np.testing.assert_array_equal(load_file_content(buffer.getvalue()).require_dataset().x, x)
    header = "@relation r\n" + "".join(f"@attribute x{index} numeric\n" for index in range(5))
    rows = (
        "{"
        + ",".join(
            f"{index} {value}"
            for index, value in enumerate([*inputs, "b" if class_code else ""])
            if value
        )
        + "}"
        for inputs, class_code in zip(x, y, strict=True)
    )
    dataset = load_file_content(
        header + "@attribute class {a,b}\n@data\n" + "\n".join(rows)
    ).require_dataset()
    np.testing.assert_array_equal(np.column_stack([dataset.x, dataset.y]), np.column_stack([x, y]))


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1253", "μήκος"),
        ("cp1254", "ağırlık"),
        ("cp1256", "طول"),
        ("big5", "長度"),
        ("mac-roman", "año"),
    ],
)
def test_selected_code_page_decodes_header(encoding, name):
    loaded_data = load_file_content(
        BASE_CSV.replace("length", name).encode(encoding), format=Format(encoding=encoding)
    )
    assert encoding in ENCODING_LABELS
    assert loaded_data.column_names[0] == loaded_data.table.encoding_sample.decode(encoding) == name


@pytest.mark.skipif(sys.platform != "linux", reason="It limits the address space")
@pytest.mark.parametrize("suffix", ["gz", "zip"])
def test_oversized_archive_is_rejected_within_memory_limit(suffix, tmp_path):
    path = tmp_path / f"large.{suffix}"
    block = b"1,2\n" * 2_500_000
    if suffix == "gz":
        path.write_bytes(gzip.compress(block) * 60)
    else:  # Only the declared size is large. No more than that size is ever unpacked.
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("t.csv", "1,2")
            archive.filelist[0].file_size = 600_000_000
    process = run_cli_subprocess("inspect", path, memory_limit_bytes=400_000_000)
    assert process.returncode == 2
    assert "500 MB once unpacked" in process.stderr
