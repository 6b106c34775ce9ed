"""Preparation steps, compared with the same edits made in plain Python."""

import csv
import io
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from moe_studio.common.errors import InputError
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import load_source
from moe_studio.data.new_rows import read_new_rows
from moe_studio.data.source import Format, HoldoutFile
from moe_studio.data.steps.documents import STEP_CLASSES, build_steps, parse_step, to_plain_document
from moe_studio.experiment.prediction import predict_new_rows, train_on_all_rows
from tests.data.tables import build_salaries_csv
from tests.helpers import FIXTURES_DIRECTORY, build_experiment, load_file_content

SALARIES = build_salaries_csv()
ROWS = list(csv.DictReader(io.StringIO(SALARIES)))
PAID_ROWS = [row for row in ROWS if row["Salary"] != "NA"]
DROP_UNPAID = {"step": "filter_rows", "column": "Salary", "action": "drop", "operator": "missing"}
LOG_SALARY = {"step": "log_transform", "column": "Salary"}
KEEP_LEAGUE = {
    **DROP_UNPAID,
    "column": "League",
    "action": "keep",
    "operator": "=",
    "values": ["A"],
}
EXAMPLE_DOCUMENTS = [
    KEEP_LEAGUE,
    LOG_SALARY,
    {"step": "bin", "column": "Hits", "thresholds": [100.0], "labels": ["few", "many"]},
    {"step": "rename_labels", "column": "League", "labels": {"A": "American"}},
    {"step": "mark_missing", "column": "Years", "values": ["3"]},
    {"step": "correct_cell", "column": "Years", "line": 3, "value": "8"},
    {"step": "skip_lines", "lines": "5,7-9"},
    {"step": "test_rows", "rows": "10-15"},
]


def load_with_steps(*documents, content=SALARIES, target="Salary", **options):
    steps = build_steps(documents)
    return load_file_content(content, roles={target: "target"}, steps=steps, **options)


def get_column_values(dataset, name):
    index = [column.name for column in dataset.columns].index(name)
    return [dataset.columns[index].format_value(value) for value in dataset.x[:, index]]


def replace_line(content, line_number, text):
    lines = content.splitlines()
    lines[line_number - 1] = text
    return "\n".join(lines) + "\n"


def predict_content(loaded_data, content):
    task = read_new_rows(Path("new.csv"), Format(), loaded_data, content.encode())
    new_rows = run_to_completion(task)
    experiment = build_experiment(machine="single", epochs=20)
    fold = run_to_completion(train_on_all_rows(loaded_data.dataset, experiment))
    return new_rows, run_to_completion(predict_new_rows(fold, new_rows))


def test_every_kind_of_step_round_trips_through_its_document():
    assert [document["step"] for document in EXAMPLE_DOCUMENTS] == list(STEP_CLASSES)
    for document in EXAMPLE_DOCUMENTS:
        assert to_plain_document(parse_step(document)) == document


def test_drop_log_and_test_rows_match_plain_python():
    data = load_with_steps(DROP_UNPAID, LOG_SALARY, {"step": "test_rows", "rows": "41-50"})
    assert data.dataset.target.name == "log(Salary)"
    assert data.dataset.y == pytest.approx([math.log(float(row["Salary"])) for row in PAID_ROWS])
    assert data.dataset.holdout_mask.tolist() == [False] * 40 + [True] * 10
    assert data.step_summaries[:2] == ("10 rows dropped", "50 cells changed")
    assert not data.dataset.ambiguities


def test_test_rows_are_counted_without_rows_that_lack_a_target():
    dataset = load_with_steps({"step": "test_rows", "rows": "1,50"}).dataset
    expected = [float(row["Salary"]) for row in (PAID_ROWS[0], PAID_ROWS[-1])]
    assert dataset.y[dataset.holdout_mask].tolist() == expected


def test_steps_reuse_and_never_modify_the_parsed_table():
    plain_data = load_with_steps()
    steps = build_steps(document for document in EXAMPLE_DOCUMENTS if "lines" not in document)
    steps = (steps[5], *steps[:5], steps[6])
    edited_data = run_to_completion(
        load_source(replace(plain_data.source, steps=steps), plain_data)
    )
    assert edited_data.parsed_file is plain_data.parsed_file
    assert not edited_data.require_dataset().has_same_data(plain_data.dataset)
    restored_data = run_to_completion(load_source(plain_data.source, edited_data))
    assert restored_data.dataset.has_same_data(load_with_steps().dataset)


@pytest.mark.parametrize("seed", range(10))
def test_random_filters_match_plain_python(seed):
    rng = np.random.default_rng(seed)
    operator = str(rng.choice(["<", "<=", ">", ">="]))
    action = str(rng.choice(["keep", "drop"]))
    threshold = sorted(int(row["Hits"]) for row in PAID_ROWS)[rng.integers(15, 35)]
    step = {"column": "Hits", "action": action, "operator": operator, "values": [threshold]}
    dataset = load_with_steps({"step": "filter_rows", **step}).dataset
    expected = []
    for row in PAID_ROWS:
        hits = int(row["Hits"])
        is_match = "=" in operator if hits == threshold else (hits < threshold) == ("<" in operator)
        if is_match == (action == "keep"):
            expected.append(float(row["Salary"]))
    assert dataset.y.tolist() == expected


def test_filter_leaves_out_a_column_that_became_constant():
    dataset = load_with_steps(KEEP_LEAGUE).dataset
    assert [column.name for column in dataset.columns] == ["Hits", "Years", "Division"]


def test_row_numbers_stay_left_out_after_a_filter():
    content = "n,x,kind\n" + "".join(f"{n},{n * 7 % 11}.5,{'abc'[n % 3]}\n" for n in range(1, 16))
    step = {**KEEP_LEAGUE, "column": "kind", "values": ["a", "B"]}
    dataset = load_with_steps(step, content=content, target="kind").dataset
    assert dataset.classes == ("a", "b")
    assert [column.name for column in dataset.columns] == ["x"]


def test_binning_overrides_a_chosen_regression_and_puts_the_threshold_below():
    threshold = float(PAID_ROWS[3]["Salary"])
    step = {"step": "bin", "column": "Salary", "thresholds": [threshold], "labels": ["lo", "hi"]}
    dataset = load_with_steps(step, task="regression").dataset
    expected = ["hi" if float(row["Salary"]) > threshold else "lo" for row in PAID_ROWS]
    assert [dataset.classes[code] for code in dataset.y] == expected


def test_renaming_is_simultaneous_and_merges_numeric_grades():
    swap = {"step": "rename_labels", "column": "League", "labels": {"A": "N", "N": "A"}}
    labels = {str(years): "junior" if years < 8 else "senior" for years in range(1, 20)}
    dataset = load_with_steps(swap, {**swap, "column": "Years", "labels": labels}).dataset
    assert get_column_values(dataset, "League") == ["NA"[row["League"] == "N"] for row in PAID_ROWS]
    assert get_column_values(dataset, "Years") == [labels[row["Years"]] for row in PAID_ROWS]


def test_marking_and_correcting_cells():
    content = replace_line(SALARIES, 3, "Name1 X,~8,17.0,A,100,E")
    correction = {
        "step": "correct_cell",
        "column": "Hits",
        "line": 3,
        "value": 8,
        "old_value": "~8",
    }
    marking = {"step": "mark_missing", "column": "Years", "values": [17]}
    dataset = load_with_steps(correction, marking, content=content).dataset
    assert get_column_values(dataset, "Hits")[0] == "8"
    expected = ["missing" if row["Years"] == "17" else row["Years"] for row in PAID_ROWS[1:]]
    assert get_column_values(dataset, "Years") == ["missing", *expected]
    assert "expected '~8'" in load_with_steps(correction).error_message


def test_step_without_effect_is_reported():
    dataset = load_with_steps(DROP_UNPAID, DROP_UNPAID).dataset
    assert [note.text for note in dataset.ambiguities] == [
        "Step 2 (Drop rows where 'Salary' is missing) changed nothing."
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("terminator", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("text", ["Name48 X,1,2,A,3,E,4,5", '"Name48 X,1,2,A,3,E'])
def test_malformed_line_is_named_and_can_be_skipped(text, terminator, encoding):
    content = replace_line(SALARIES, 51, text).replace("\n", terminator).encode(encoding)
    refused_data = load_with_steps(content=content)
    assert refused_data.malformed_line == 51
    assert "--" not in refused_data.error_message
    with pytest.raises(InputError, match="--skip-lines 51"):
        refused_data.require_dataset()
    data = load_with_steps({"step": "skip_lines", "lines": 51}, content=content)
    assert data.table.line_numbers.tolist() == [*range(2, 51), *range(52, 62)]


@pytest.mark.parametrize("name", ["label_spaces_case.xlsx", "quoted_nominal_string.arff"])
def test_lines_are_skipped_in_other_formats(name):
    content = (FIXTURES_DIRECTORY / name).read_bytes()
    line_numbers = load_file_content(content, name).table.line_numbers.tolist()
    steps = build_steps(skip_lines=line_numbers.pop(2))
    assert load_file_content(content, name, steps=steps).table.line_numbers.tolist() == line_numbers


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ({"step": "log_transform", "column": "Hits"}, "Line 9 of t.csv holds 0"),
        ({"step": "log_transform", "column": "League"}, "'League' must be numeric"),
        ({"step": "log_transform", "column": "Wage"}, "no column 'Wage'"),
        ({**KEEP_LEAGUE, "values": ["Z"]}, "drop every row"),
        ({**KEEP_LEAGUE, "column": "Hits", "operator": ">"}, "needs a number, got 'A'"),
        ({"step": "correct_cell", "column": "Hits", "line": 2, "value": 1}, "not a row of data"),
        ({"step": "test_rows", "rows": "40-51"}, "no row 51: 50 rows remain"),
        ({"step": "test_rows", "rows": "1-50"}, "no training rows"),
    ],
)
def test_failure_names_the_step(document, expected):
    content = replace_line(SALARIES, 9, "Name7 X,0,2,A,30,E")
    data = load_with_steps(DROP_UNPAID, document, content=content)
    assert data.failed_step_index == 1
    assert data.error_message.startswith("Step 2 (")
    assert expected in data.error_message


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ("log", "must be a dictionary"),
        ({"step": "square"}, "is one of filter_rows"),
        ({"step": "log_transform"}, "'column': field required"),
        ({**LOG_SALARY, "base": 10}, "'base'"),
        ({"step": "test_rows", "rows": "9-3"}, "ascending ranges"),
        ({"step": "skip_lines", "lines": 0}, "numbers from 1"),
        ({"step": "bin", "column": "a", "thresholds": [2, 1]}, "ascending order"),
        ({"step": "bin", "column": "a", "thresholds": [2], "labels": ["a", "A"]}, "2 different"),
        ({**KEEP_LEAGUE, "values": []}, "at least one value"),
    ],
)
def test_invalid_document_is_refused(document, expected):
    with pytest.raises(InputError, match=expected):
        parse_step(document)


def test_test_rows_that_divide_a_group_give_a_warning():
    roles = {"Salary": "target", "Years": "group"}
    dataset = load_file_content(SALARIES, roles=roles, steps=build_steps(test_rows="26-50")).dataset
    years = [row["Years"] for row in PAID_ROWS]
    assert f"share {len(set(years[:25]) & set(years[25:]))} groups" in dataset.notes[0].text
    assert not any("stays on one side" in note.text for note in dataset.notes)


def test_test_file_gets_filters_and_logarithms_but_not_line_edits():
    header, *lines = SALARIES.splitlines()
    training_content = "\n".join([header, *lines[:40]])
    test_file = HoldoutFile("test.csv", "\n".join([header, *lines[40:]]).encode())
    dataset = load_with_steps(
        {"step": "skip_lines", "lines": "2-8"},
        KEEP_LEAGUE,
        LOG_SALARY,
        content=training_content,
        holdout_file=test_file,
    ).dataset
    rows = [row for row in ROWS[40:] if row["League"] == "A" and row["Salary"] != "NA"]
    expected = [math.log(float(row["Salary"])) for row in rows]
    assert dataset.y[dataset.holdout_mask] == pytest.approx(expected)


def test_filter_on_a_left_out_column_sees_missing_codes_in_the_test_file():
    header = SALARIES.splitlines()[0]
    test_content = f"{header}\nP X,50,-1,A,100,E\nQ X,60,3,N,200,W\n"
    dataset = load_file_content(
        SALARIES,
        format=Format(missing_values=("-1",)),
        roles={"Salary": "target", "Years": "ignore"},
        steps=build_steps([{**DROP_UNPAID, "column": "Years"}]),
        holdout_file=HoldoutFile("test.csv", test_content.encode()),
    ).dataset
    assert dataset.y[dataset.holdout_mask].tolist() == [200]


def test_prediction_transforms_inputs_keeps_all_rows_and_gives_both_scales():
    data = load_with_steps(DROP_UNPAID, KEEP_LEAGUE, LOG_SALARY, {**LOG_SALARY, "column": "2"})
    new_rows, predictions = predict_content(
        data, "hits,Years,Division,League\n50,3,E,A\n90,9,W,N\n"
    )
    assert new_rows.x[:, 0] == pytest.approx([math.log(50), math.log(90)])
    header, *rows = predictions.iter_rows()
    assert header[4:6] == ["predicted log(Salary)", "predicted Salary"]
    assert [row[0] for row in rows] == ["50", "90"]
    for row in rows:
        assert float(row[5]) == pytest.approx(math.exp(float(row[4])), rel=1e-5)
    assert any("excludes 1 row" in note.text for note in predictions.notes)


def test_missing_codes_in_new_rows_are_judged_before_the_logarithm():
    data = load_with_steps({**LOG_SALARY, "column": "Hits"})
    content = "Hits,Years,Division,League\n" + "99,3,E,A\n" * 3 + "99999,3,E,A\n"
    new_rows, _ = predict_content(data, content)
    assert new_rows.x[:, 0] == pytest.approx([*[math.log(99)] * 3, math.nan], nan_ok=True)


def test_prediction_refuses_a_nonpositive_input_but_not_a_nonpositive_target():
    data = load_with_steps(LOG_SALARY, {**LOG_SALARY, "column": "Hits"})
    content = "Hits,Years,Division,League,Salary\n50,3,E,A,0\n90,9,W,N,5\n"
    new_rows, _ = predict_content(data, content)
    assert new_rows.y_true is None
    assert any("not scored" in note.text for note in new_rows.notes)
    with pytest.raises(InputError, match=r"Step 2 .* Line 3 of new\.csv holds 0"):
        predict_content(data, content.replace("90", "0"))
