"""Identifiers and recoded classes are detected from their values, without false positives."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import datasets

from tests.data.tables import apply_fix, get_roles, load_columns, shuffle_table
from tests.helpers import FAULTS_DIRECTORY, load_file_content, run_cli

SEEDS = st.integers(0, 9999)
IDENTIFIER_FACTORIES = {
    "consecutive": lambda rng, subject_count: np.arange(1, subject_count + 1),
    "sparse": lambda rng, subject_count: rng.choice(90_000, subject_count, replace=False) + 10_000,
    "words": lambda rng, subject_count: np.array(
        ["".join(rng.choice([*"bcdfgh"], 9)) for _ in range(subject_count)]
    ),
}
SUBJECT_TARGETS = {
    "arbitrary classes": lambda rng, subject_ids: rng.permutation(np.resize(["a", "b"], 30))[
        subject_ids
    ],
    "classes in blocks": lambda rng, subject_ids: np.where(subject_ids < 15, "a", "b"),
    "constant quantity": lambda rng, subject_ids: rng.normal(size=30)[subject_ids],
    "noisy quantity": lambda rng, subject_ids: (
        rng.normal(size=30)[subject_ids] + rng.normal(0, 0.3, len(subject_ids))
    ),
}
SCORE_TARGETS = {
    "threshold": lambda rng, score: np.where(score > 17, "a", "b"),
    "rare class": lambda rng, score: np.where(score > 27, "a", "b"),
    "bands": lambda rng, score: np.array([*"abab"])[score // 8],
    "grades": lambda rng, score: np.array([*"abcde"])[score // 6],
    "noisy threshold": lambda rng, score: np.where(rng.normal(score) > 15, "a", "b"),
    "parity": lambda rng, score: np.where(score % 2, "a", "b"),
    "parabola": lambda rng, score: (score - 15.5) ** 2,
    "wave": lambda rng, score: rng.normal(np.sin(score / 2), 0.1),
    "line": lambda rng, score: rng.normal(score, 2),
}


def build_subjects(rng, identifier_style="consecutive", target="arbitrary classes"):
    subject_ids = np.repeat(np.arange(30), rng.integers(4, 10, 30))
    inputs = rng.normal(size=(30, 3))[subject_ids] + rng.normal(0, 0.2, (len(subject_ids), 3))
    return {
        **dict(zip("abc", inputs.T, strict=True)),
        "v": IDENTIFIER_FACTORIES[identifier_style](rng, 30)[subject_ids],
        "y": SUBJECT_TARGETS[target](rng, subject_ids),
    }


@settings(max_examples=25)
@given(SEEDS, st.sampled_from([*IDENTIFIER_FACTORIES]), st.sampled_from([*SUBJECT_TARGETS]))
def test_identifier_is_group_in_any_row_and_column_order(seed, identifier_style, target):
    rng = np.random.default_rng(seed)
    frame = shuffle_table(build_subjects(rng, identifier_style, target), rng)
    dataset = load_columns(frame).require_dataset()
    assert sorted(column.name for column in dataset.columns) == ["a", "b", "c"]
    np.testing.assert_array_equal(pd.factorize(dataset.groups)[0], pd.factorize(frame["v"])[0])


@settings(max_examples=25)
@given(SEEDS, st.sampled_from([*SCORE_TARGETS]), st.booleans())
def test_discrete_input_is_not_identifier(seed, target, is_sorted):
    rng = np.random.default_rng(seed)
    score = rng.integers(30, size=240)
    columns = {"v": score, "a": rng.normal(score, 3), "b": rng.normal(size=240)}
    frame = shuffle_table(columns | {"y": SCORE_TARGETS[target](rng, score)}, rng)
    loaded_data = load_columns(frame.sort_values("v") if is_sorted else frame)
    assert get_roles(loaded_data)["v"] == "number"


def test_category_that_shifts_numeric_target_is_not_identifier():
    rng = np.random.default_rng(0)
    codes = rng.integers(25, size=400)
    x = rng.normal(size=400)
    y = rng.normal(0, 3, 25)[codes] + x
    columns = {"v": IDENTIFIER_FACTORIES["words"](rng, 25)[codes], "a": x, "y": y}
    assert get_roles(load_columns(columns))["v"] == "category"


def test_duplicate_rows_do_not_imply_identifier():
    rng = np.random.default_rng(0)
    columns = {"v": rng.integers(900, size=40), "a": rng.random(40), "y": rng.choice([*"ab"], 40)}
    assert get_roles(load_columns(pd.concat([pd.DataFrame(columns)] * 4)))["v"] == "number"


@pytest.mark.parametrize("name", ["v", "patient"])
def test_attribute_of_a_subject_stays_an_input(name):
    rng = np.random.default_rng(0)
    columns = build_subjects(rng)
    columns["mass"] = rng.choice(500, 31, replace=False)[columns["v"]]
    columns[name] = columns.pop("v")
    roles = get_roles(load_columns(shuffle_table(columns, rng)))
    assert (roles[name], roles["mass"]) == ("group", "number")


@pytest.mark.parametrize(
    ("load_bunch", "options"),
    [
        (datasets.load_digits, {}),
        (datasets.load_wine, {}),
        (datasets.load_diabetes, {"scaled": False}),
    ],
)
def test_public_data_have_no_identifier(load_bunch, options):
    frame = load_bunch(as_frame=True, **options).frame
    dataset = load_columns(frame.rename(columns={"target": "y"})).require_dataset()
    assert (dataset.groups, dataset.time_ranks) == (None, None)


def test_arbitrary_class_by_subject_has_error_near_chance(capsys):
    _, result = run_cli(
        capsys, "run", FAULTS_DIRECTORY / "subjects_last.csv", "--repeats", 3, "--json"
    )
    assert "'mouse' looks like an identifier" in result["doubts"][0]
    assert 0.35 < result["error"] < 0.65


def test_recoded_class_is_excluded_and_fix_restores_it():
    loaded_data = load_file_content((FAULTS_DIRECTORY / "recoded_with_one_typo.csv").read_bytes())
    (note,) = loaded_data.require_dataset().ambiguities
    assert get_roles(loaded_data)["code"] == "ignore"
    assert "'code' matches the classes" in note.text
    restored_data = apply_fix(loaded_data, note)
    assert get_roles(restored_data)["code"] == "number"
    assert restored_data.require_dataset().ambiguities == []


@pytest.mark.parametrize("name", ["v", "kind_id"])
@pytest.mark.parametrize("levels", [[7, 3, 5, 99], [0.5, 1.5, 2.5, 9], ["p", "q", "r", "typo"]])
@pytest.mark.parametrize(("mismatch_count", "is_excluded"), [(0, True), (3, True), (4, False)])
def test_recoded_class_needs_99_percent_of_rows(name, levels, mismatch_count, is_excluded):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(300) % 3)
    codes = np.concatenate([y[:mismatch_count] + 1, y[mismatch_count:]])
    loaded_data = load_columns({"a": rng.random(300), name: np.array(levels)[codes], "y": y})
    assert (get_roles(loaded_data)[name] == "ignore") == is_excluded


def test_recoded_class_stays_if_it_is_the_only_input():
    y = np.arange(60) % 2
    assert get_roles(load_columns({"v": y + 4, "y": y}))["v"] == "number"
    assert get_roles(load_columns({"v": y + 4, "w": 1 - y, "y": y}))["v"] == "number"


def test_rare_flag_overlapping_rare_class_is_not_recoded_class():
    rows = np.arange(2000)
    columns = {"a": np.sin(rows), "v": (rows > 2) & (rows < 13), "y": rows < 10}
    assert get_roles(load_columns(columns))["v"] == "category"
