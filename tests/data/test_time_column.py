"""The role Time: which column gets it, and the order that it gives the rows."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import moe_studio
from moe_studio.data.load import load_dataset, wrap_dataset
from moe_studio.data.source import HoldoutFile
from moe_studio.experiment.experiment import Experiment
from moe_studio.export.script import generate_python_script
from tests.data.tables import apply_fix, get_roles, load_columns, shuffle_table, to_csv
from tests.helpers import FAULTS_DIRECTORY, load_file_content, run_cli

ROW_COUNT = 120
STEPS = np.arange(ROW_COUNT)
DAYS = pd.date_range("1999-11-20", periods=ROW_COUNT)
HOURS = pd.date_range("2021-12-29", periods=ROW_COUNT, freq="5h")
MONTHS = pd.date_range("1995-01-01", periods=ROW_COUNT, freq="MS")
QUARTERS = pd.period_range("1990Q1", periods=ROW_COUNT, freq="Q")
DAY_FORMATS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d-%m-%y", "%Y%m%d"),
    *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%a, %d %B %Y", "%Y-%b-%d", "%b %dth %Y", "%y-%m-%d"),
]
HOUR_FORMATS = [
    *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%dT%H:%M+01:00", "%d.%m.%Y %H:%M"),
    *("%m/%d/%Y %I:%M %p", "%Y/%m/%d %I:%M:%S %p GMT+1"),
]
TIME_COLUMNS = [
    *(("date", DAYS.strftime(pattern)) for pattern in DAY_FORMATS),
    *(("when", HOURS.strftime(pattern)) for pattern in HOUR_FORMATS),
    *(("v", MONTHS.strftime(pattern)) for pattern in ("%Y-%m", "%b-%y", "%B %Y", "%m/%Y", "%YM%m")),
    *(("v", QUARTERS.strftime(pattern)) for pattern in ("%YQ%q", "Q%q %Y")),
    ("v", pd.date_range("2020-06-01", periods=ROW_COUNT, freq="W").strftime("%G-W%V")),
    ("Date", 44_000 + STEPS / 4),
    ("timestamp", 1_600_000_000 + STEPS**2),
    ("Year", 1900 + STEPS),
    ("t", STEPS),
    ("Time (s)", STEPS / 10),
]


def build_walks(rng):
    return dict(zip("aby", rng.normal(size=(3, ROW_COUNT)).cumsum(axis=1), strict=True))


@pytest.mark.parametrize(
    ("name", "times"), TIME_COLUMNS, ids=[str(times[1]) for _, times in TIME_COLUMNS]
)
def test_time_column_gives_chronological_ranks_in_any_row_order(name, times):
    rng = np.random.default_rng(0)
    columns = {name: np.asarray(times), **build_walks(rng)}
    for frame in (pd.DataFrame(columns), shuffle_table(columns, rng)):
        loaded_data = load_columns(frame)
        assert get_roles(loaded_data) == {name: "time", "a": "number", "b": "number", "y": "target"}
        np.testing.assert_array_equal(loaded_data.dataset.time_ranks, frame.index)


def test_spreadsheet_dates_are_times():
    rng = np.random.default_rng(0)
    frame = shuffle_table({"when": HOURS, **build_walks(rng)}, rng)
    buffer = io.BytesIO()
    frame.to_excel(buffer, index=False)
    dataset = load_file_content(
        buffer.getvalue(), "t.xlsx", roles={"y": "target"}
    ).require_dataset()
    np.testing.assert_array_equal(dataset.time_ranks, frame.index)


def test_separate_clock_column_orders_rows_within_a_day():
    rng = np.random.default_rng(0)
    columns = {"Date": HOURS.strftime("%d/%m/%Y"), "Time": HOURS.strftime("%H:%M")}
    frame = shuffle_table(columns | build_walks(rng), rng)
    np.testing.assert_array_equal(load_columns(frame).require_dataset().time_ranks, frame.index)


@settings(max_examples=20)
@given(st.integers(0, 9999))
def test_panel_has_equal_ranks_for_equal_times(seed):
    rng = np.random.default_rng(seed)
    columns = {"year": np.repeat(1900 + STEPS, 3), "site": np.tile([*"pqr"], ROW_COUNT)}
    frame = shuffle_table(columns | {"y": rng.normal(size=(ROW_COUNT, 3)).cumsum(0).ravel()}, rng)
    np.testing.assert_array_equal(
        load_columns(frame).require_dataset().time_ranks, frame.index // 3
    )


@pytest.mark.parametrize("is_classification", [False, True])
def test_timestamp_of_independent_rows_changes_nothing(is_classification):
    for seed in range(20):
        x, noise = np.random.default_rng(seed).normal(size=(2, ROW_COUNT))
        y = x + noise > 1 if is_classification else x + noise
        dataset = load_columns({"Timestamp": HOURS, "a": x, "y": y}).require_dataset()
        assert (dataset.time_ranks, dataset.ambiguities) == (None, [])


def test_numeric_time_without_serial_dependence_stays_input():
    assert load_dataset("mcycle").columns[0].name == "times"
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, ROW_COUNT))
    time = rng.uniform(0, 10, ROW_COUNT)
    year = rng.integers(2000, 2020, ROW_COUNT)
    curve_data = load_columns({"time": time, "a": x, "y": 5 * np.sin(time) + x + noise})
    car_data = load_columns({"year": year, "a": x, "y": year + x + noise})
    wave_data = load_columns({"t": STEPS / 12, "a": x, "y": 5 * np.sin(STEPS / 12) + noise})
    threshold_dataset = load_columns({"t": noise, "a": x, "y": noise > 0}).require_dataset()
    assert get_roles(wave_data)["t"] == "number"
    assert len(threshold_dataset.columns) == 2
    assert not any("Time" in note.text for note in threshold_dataset.notes)
    assert (get_roles(curve_data)["time"], get_roles(car_data)["year"]) == ("number", "number")


def test_sequentially_enrolled_subjects_are_not_time_series():
    rng = np.random.default_rng(0)
    columns = {"date": DAYS, "patient": STEPS // 6, "a": rng.random(ROW_COUNT)}
    roles = get_roles(load_columns(columns | {"y": rng.random(20)[STEPS // 6]}))
    assert (roles["patient"], roles["date"]) == ("group", "ignore")


def test_sequential_classes_need_confirmation_to_use_time():
    loaded_data = load_columns({"date": DAYS, "a": np.sin(STEPS), "y": np.repeat([*"pqr"], 40)})
    (note,) = loaded_data.require_dataset().ambiguities
    assert loaded_data.dataset.time_ranks is None
    assert "follow one another" in note.text
    dataset = apply_fix(loaded_data, note).require_dataset()
    assert (dataset.time_ranks.tolist(), dataset.ambiguities) == (STEPS.tolist(), [])


def test_classes_that_persist_and_recur_are_a_time_series():
    y = np.array([*"pq"])[STEPS // 10 % 2]
    assert get_roles(load_columns({"date": DAYS, "a": np.sin(STEPS), "y": y}))["date"] == "time"


def test_ambiguous_day_month_order_is_reported():
    dates = [f"{1 + step // 12}/{1 + step % 12}/2020" for step in STEPS]
    dataset = load_columns(
        {"date": dates, **build_walks(np.random.default_rng(0))}
    ).require_dataset()
    assert "day and month in 'date' is ambiguous" in dataset.ambiguities[0].text
    assert "read month first" in dataset.ambiguities[0].text
    np.testing.assert_array_equal(dataset.time_ranks, STEPS)


def test_rows_without_valid_time_are_dropped_and_reported():
    dates = ["", "2020-02-31", *DAYS.strftime("%Y-%m-%d")[2:]]
    dataset = load_columns(
        {"date": dates, **build_walks(np.random.default_rng(0))}
    ).require_dataset()
    assert dataset.row_numbers.tolist() == list(range(3, ROW_COUNT + 1))
    assert "line 3 ('2020-02-31')" in dataset.ambiguities[-1].text


def test_text_column_is_rejected_as_time():
    columns = {"v": np.resize(["red", "blue"], ROW_COUNT), **build_walks(np.random.default_rng(0))}
    assert "'v' cannot be the Time column" in load_columns(columns, {"v": "time"}).error_message


@pytest.mark.parametrize("is_later", [True, False])
def test_test_file_continues_the_time_ranks(is_later):
    columns = {"date": DAYS.strftime("%m/%d/%Y"), **build_walks(np.random.default_rng(0))}
    frame = pd.DataFrame(columns)
    holdout_frame = frame[-8:] if is_later else frame[::10]
    training_frame = frame.drop(holdout_frame.index)
    dataset = load_columns(
        training_frame, holdout_file=HoldoutFile("test.csv", to_csv(holdout_frame))
    ).require_dataset()
    np.testing.assert_array_equal(dataset.time_ranks, [*training_frame.index, *holdout_frame.index])
    assert any("not that of a forecast" in note.text for note in dataset.notes) != is_later


def test_time_column_flag_sets_the_role(capsys):
    arguments = ["inspect", FAULTS_DIRECTORY / "random_walks.csv", "--json"]
    for flags, expected in [([], "date"), (["--time-column", "b"], "b")]:
        columns = run_cli(capsys, *arguments, *flags)[1]["columns"]
        assert [column["name"] for column in columns if column["role"] == "time"] == [expected]


def test_script_with_embedded_rows_keeps_the_time_order(monkeypatch):
    rng = np.random.default_rng(0)
    dataset = load_columns(shuffle_table({"date": DAYS, **build_walks(rng)}, rng)).require_dataset()
    script = generate_python_script(wrap_dataset(dataset), Experiment.create_default(dataset))
    embedded_datasets = []

    def record_run(data, roles, **_):
        embedded_datasets.append(load_file_content(data, roles=roles).require_dataset())
        return dict.fromkeys(("error", "error_sd", "bound"))

    monkeypatch.setattr(moe_studio, "run", record_run)
    exec(script, {})
    np.testing.assert_array_equal(embedded_datasets[0].time_ranks, dataset.time_ranks)
