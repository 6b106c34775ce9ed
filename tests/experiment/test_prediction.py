"""The `predict` command parses new rows like the training rows, and preserves their text."""

import csv

import pytest

from tests.experiment.test_user_data import SURVEY_CSV
from tests.helpers import FAULTS_DIRECTORY, run_cli


@pytest.fixture
def predict_rows(tmp_path, capsys):
    """Return a function that trains and predicts with the CLI.

    The function takes two tables, each as CSV text or as the name of a fixture file. It returns
    the written rows (`None` on failure) and the printed output.
    """

    def resolve_table(table, file_name):
        if table.endswith(".csv"):
            return FAULTS_DIRECTORY / table
        path = tmp_path / file_name
        path.write_text(table, encoding="utf-8")
        return path

    def train_and_predict(train_table, new_table, *flags):
        train_path = resolve_table(train_table, "train.csv")
        new_path = resolve_table(new_table, "new.csv")
        project_path = tmp_path / "p.moe"
        output_path = tmp_path / "out.csv"
        assert run_cli(capsys, "run", train_path, "--save", project_path, *flags)[0] == 0
        status, output = run_cli(capsys, "predict", project_path, new_path, "--out", output_path)
        if status:
            assert not output_path.exists()
            return None, output
        with output_path.open(encoding="utf-8-sig", newline="") as stream:
            return list(csv.DictReader(stream)), output

    return train_and_predict


@pytest.fixture
def predict_survey(predict_rows):
    """Return `predict_rows` with the survey as its training table."""
    return lambda new_table, *flags: predict_rows(
        SURVEY_CSV, new_table, "--ignore", "who", "--ignore", "part", *flags
    )


def get_predictions(rows):
    return [
        next(cell for name, cell in row.items() if name.startswith("predicted")) for row in rows
    ]


def test_columns_match_by_name_and_formulas_stay_text(predict_survey):
    rows, output = predict_survey(
        "id;SOIL;Size\n007;NA;-0,5\n=cmd;sand;6,5\n12345678901234567890;NA;\n"
    )
    assert [row["id"] for row in rows] == ["007", "'=cmd", "12345678901234567890"]
    assert get_predictions(rows[:2]) == ["'=oak", "elm"]
    assert rows[0]["Size"] == "-0,5"
    for row in rows:
        probabilities = [float(row[f"probability of {label}"]) for label in ("=oak", "elm")]
        assert sum(probabilities) == pytest.approx(1)
        assert sum(
            float(row[f"membership {expert_number}"]) for expert_number in "123"
        ) == pytest.approx(1, abs=1e-5)
        assert row["expert chosen"] in "123"
    assert "'sand', which training never saw" in output
    assert "Missing inputs in 1 row" in output


def test_score_on_training_rows_is_flagged(predict_survey):
    assert "trained on 60 of them" in predict_survey(SURVEY_CSV)[1]


def test_headerless_row_is_matched_by_column_order(predict_survey):
    assert get_predictions(predict_survey("6.1,EU\n")[0]) == ["elm"]


def test_missing_input_column_is_reported(predict_survey):
    assert "lacks 'size'" in predict_survey("length,soil\n1,EU\n")[1]


def test_out_of_range_inputs_and_unseen_classes_are_reported(predict_survey):
    _, output = predict_survey("size,soil,kind\n1,EU,elm\n600,EU,yew\n")
    assert "'size' lies far outside the training rows" in output
    assert "line 3 ('600')" in output
    assert "'yew', which training never saw" in output


def test_output_rows_align_with_input_lines(predict_survey):
    lines = ["id,size,soil", "a,6.10,EU", "", "b,,", "# checked", "c,-1,NA", "Total,5.1,"]
    rows, _ = predict_survey("\n".join(lines) + "\n\n")
    assert [row["id"] for row in rows] == ["a", "", "b", "# checked", "c", "Total"]
    assert get_predictions(rows) == ["elm", "", "", "", "'=oak", ""]
    assert rows[0]["size"] == "6.10"


@pytest.mark.parametrize("flags", [("--machine", "adaboost"), ("--combine", "vote")])
def test_vote_fraction_is_not_labelled_probability(predict_survey, flags):
    (row,), _ = predict_survey("size,soil\n3,EU\n", *flags)
    assert not any("probability" in name for name in row)
    vote_fraction = float(row["vote share of elm"])
    assert "vote" not in flags or round(3 * vote_fraction, 5) % 1 == 0


def test_training_warning_is_repeated_with_predictions(predict_survey):
    _, output = predict_survey("size,soil\n3,EU\n", "--optimiser", "gd", "--learning-rate", 1000)
    assert output.startswith("Warning: In training: Training diverged")


def test_large_predictions_keep_precision(predict_rows):
    rows, _ = predict_rows("large_target.csv", "large_target_new.csv")
    assert [float(prediction) - 1.7e12 for prediction in get_predictions(rows)] == pytest.approx(
        [6e3, 3e4, 54e3], abs=300
    )


@pytest.mark.parametrize(
    ("train_table", "new_table", "expected"),
    [
        ("thousands.csv", "thousands_new.csv", "big big small"),
        ("flag_train.csv", "flag_new_words.csv", "high low high low"),
        ("percent.csv", "w,k\n10 %,3\n0.9,4\n", "small big"),
        ("unit_train.csv", "length,width,soil\n4.0,9.1,sand\n8.5,5,sand\n", "ash oak"),
    ],
)
def test_numbers_are_parsed_as_in_training(predict_rows, train_table, new_table, expected):
    # The smoker column matches the classes, so its role is set explicitly.
    flags = ["--number", "smoker"] if train_table == "flag_train.csv" else []
    assert get_predictions(predict_rows(train_table, new_table, *flags)[0]) == expected.split()


def test_names_that_differ_in_case_are_matched_exactly(predict_rows):
    predictions = get_predictions(predict_rows("case_names.csv", "case_names_new.csv")[0])
    assert (
        predictions
        == get_predictions(predict_rows("case_names.csv", "t,T\n2,-2\n-2,2\n")[0])
        == ["pos", "neg"]
    )


@pytest.mark.parametrize(
    ("train_table", "new_table", "expected_message"),
    [
        ("percent.csv", "percent_new.csv", "written with %, but in percent_new.csv with no unit"),
        (
            "unit_train.csv",
            "new_other_unit.csv",
            "written with cm, but in new_other_unit.csv with mm",
        ),
        (
            "base.csv",
            "length,width,soil\n4 %,9,sand\n5 %,3,loam\n",
            "with no unit, but in new.csv with %",
        ),
        ("base.csv", "length,width,soil\nlong,9,sand\nshort,3,loam\n", "held numbers"),
        ("base.csv", "length,width,soil\n4,9,1\n5,3,2\n", "holds '1' and '2'"),
        ("thousands.csv", "w\tk\n2.900\t3\n", "could be read in two ways"),
    ],
)
def test_incompatible_columns_are_rejected(predict_rows, train_table, new_table, expected_message):
    rows, output = predict_rows(train_table, new_table)
    assert rows is None
    assert expected_message in output


def test_booleans_match_across_spellings(predict_rows):
    train_table = (
        (FAULTS_DIRECTORY / "flag_train.csv")
        .read_text()
        .replace(",1,", ",yes,")
        .replace(",0,", ",no,")
    )
    rows, _ = predict_rows(train_table, "flag_new_words.csv", "--category", "smoker")
    assert get_predictions(rows) == ["high", "low"] * 2


def test_input_cells_are_written_unchanged(predict_rows):
    rows, _ = predict_rows("base.csv", "new_ids.csv")
    with (FAULTS_DIRECTORY / "new_ids.csv").open(newline="") as stream:
        for row, input_row in zip(rows, csv.DictReader(stream), strict=True):
            assert input_row.items() <= row.items()


def test_numeric_header_is_recognised_from_training_columns(predict_rows):
    lines = (FAULTS_DIRECTORY / "wavelength_header_number_target.csv").read_text().splitlines()[:3]
    rows, _ = predict_rows(
        "wavelength_header_number_target.csv", "\n".join(line.rpartition(",")[0] for line in lines)
    )
    assert [row["400"] for row in rows] == ["0.144", "0.209"]
