"""Holdout and group columns, duplicates, target leakage, outliers and memory limits."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moe_studio.common.errors import InputError
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import load_dataset, load_source
from moe_studio.data.outliers import compute_inlier_range
from moe_studio.data.preprocessing import Preprocessor
from moe_studio.data.sampling.duplicates import find_duplicates
from moe_studio.data.source import DataSource
from moe_studio.experiment.splitting.protocols import EvaluationSettings, build_sampling_units
from moe_studio.files import open_atomic
from moe_studio.studies.replication import build_replication
from tests.helpers import (
    FAULTS_DIRECTORY,
    fit_full_model,
    load_file_content,
    make_dataset,
    run_cli,
    train_and_summarise,
    train_experiment,
)

_rng = np.random.default_rng(0)
SURVEY_CSV = "size,soil,who,part,kind\n" + "".join(
    f"{_rng.normal(6 * (i % 2)):.2f},{'NA' if i % 3 else 'EU'},s{i % 10},"
    f"{'test' if i >= 45 else 'train'},{['=oak', 'elm'][i % 2]}\n"
    for i in range(60)
)


def load_survey(**roles):
    return load_dataset(DataSource("survey.csv", SURVEY_CSV.encode(), roles=roles))


def test_train_test_column_defines_holdout_rows():
    run = train_experiment(load_survey(), protocol="kfold", repeats=2)
    assert run.is_complete
    assert [fold.split.holdout_indices.tolist() for fold in run.folds] == [list(range(45, 60))] * 2
    with pytest.raises(InputError, match="one group on both sides"):
        train_experiment(load_survey(who="group"))


@pytest.mark.parametrize("protocol", ["swap", "holdout", "kfold"])
def test_no_group_spans_training_and_holdout_rows(protocol):
    run = train_experiment(load_survey(who="group", part="ignore"), protocol=protocol, repeats=3)
    for fold in run.folds:
        assert not set(fold.split.train_indices % 10) & set(fold.split.holdout_indices % 10)


@pytest.mark.parametrize("groups", [None, np.arange(80) // 2])
def test_duplicates_share_a_split_unless_copies_together_is_false(groups):
    x = np.random.default_rng(1).standard_normal((40, 2))
    dataset = replace(make_dataset(np.tile(x, (2, 1)), np.arange(80) % 2), groups=groups)
    notes = train_experiment(dataset, copies_together=False).notes
    (warning,) = (note for note in notes if "baseline" not in note.text)
    assert (warning.level, "have the inputs of a training row" in warning.text) == ("warning", True)
    for fold in (
        *train_experiment(dataset).folds,
        *train_experiment(dataset, copies_together=True).folds,
    ):
        assert not set(fold.split.train_indices % 40) & set(fold.split.holdout_indices % 40)


def test_duplicating_sonar_rows_does_not_lower_error():
    original = load_dataset("sonar")
    duplicated = make_dataset(np.tile(original.x, (2, 1)), np.tile(original.y, 2))
    assert 0.15 < train_and_summarise(duplicated, repeats=3)["error"] < 0.25
    assert train_and_summarise(duplicated, repeats=3, copies_together=False)["error"] < 0.12


def test_low_cardinality_data_and_paper_preset_are_split_by_row():
    binary_x = np.random.default_rng(0).integers(2, size=(300, 3))
    for dataset in (load_dataset("tone"), make_dataset(binary_x, binary_x.sum(axis=1) > 1)):
        assert dataset.duplicates.is_explained_by_chance
        assert build_sampling_units(dataset, EvaluationSettings()).is_independent
    trials = build_replication(1, 0, {}).trials
    for trial in (trial for trial in trials if "experts" in trial.varied_settings):
        units = build_sampling_units(trial.loaded_data.dataset, trial.experiment.evaluation)
        assert units.is_independent


@given(st.integers(0, 999))
def test_find_duplicates_matches_numpy_unique(seed):
    x = np.random.default_rng(seed).choice([-0.0, 0.0, 1.5, -2, 1e300], (30, 3))
    _, first_indices, inverse_indices = np.unique(
        x + 0.0, axis=0, return_index=True, return_inverse=True
    )
    np.testing.assert_array_equal(find_duplicates(x).first_indices, first_indices[inverse_indices])


@pytest.mark.parametrize(
    ("file_name", "expected_text", "min_error", "max_error"),
    [
        ("repeated_subjects.csv", "'patient' looks like an identifier", 0.35, 0.65),
        ("serial_with_gaps.csv", "'sample' is in order", 0.4, 0.6),
        ("one_hot_copy_of_target.csv", "'A', 'B' and 'C' give the target away", 0, 1),
        ("one_outlier.csv", "line 9 ('99999')", 0, 0.05),
        ("class_only_in_test.csv", "'oak' has no training rows", 0.5, 1),
    ],
)
def test_misleading_data_is_handled_and_reported_as_ambiguity(
    file_name, expected_text, min_error, max_error, capsys
):
    _, summary = run_cli(capsys, "run", FAULTS_DIRECTORY / file_name, "--repeats", 3, "--json")
    assert expected_text in " ".join(summary["doubts"])
    assert min_error <= summary["error"] <= max_error
    assert (
        "Data warning: " in run_cli(capsys, "run", FAULTS_DIRECTORY / file_name)[1].split("\n\n")[0]
    )


@pytest.mark.parametrize(
    ("column_name", "template"),
    [
        ("Speaker", "{n}"),
        ("subject#", "{n}"),
        ("store_id", "{n}"),
        ("tag", "S-{n:02}"),
        ("who", "{word}"),
        ("v", "{n}"),
    ],
)
def test_repeated_identifier_becomes_group_column_regardless_of_name(column_name, template):
    rng = np.random.default_rng(0)
    labels = rng.choice(["ill", "well"], 30)
    tokens = ["".join(rng.choice(list("abcdef"), 6)) for _ in range(30)]
    lines = [
        f"{template.format(n=subject, word=tokens[subject])},{rng.normal():.3f},{labels[subject]}"
        for subject in np.repeat(range(30), 4)
    ]
    dataset = load_file_content("\n".join([f"{column_name},x,class", *lines])).require_dataset()
    assert len(set(dataset.groups)) == 30
    assert [column.name for column in dataset.columns] == ["x"]
    assert column_name in dataset.ambiguities[0].text


def test_holdout_column_that_splits_subject_is_ambiguity_with_role_fix():
    loaded_data = load_file_content(SURVEY_CSV.replace("who", "patient"))
    target_ambiguity, ambiguity = loaded_data.require_dataset().ambiguities
    assert target_ambiguity.topic == "target"
    assert "on both sides" in ambiguity.text
    fixed_dataset = run_to_completion(
        load_source(loaded_data.source.with_roles(dict(ambiguity.fix.role_changes)))
    ).require_dataset()
    assert (
        fixed_dataset.holdout_mask,
        len(set(fixed_dataset.groups)),
        [note.topic for note in fixed_dataset.ambiguities],
    ) == (None, 10, ["target"])


@pytest.mark.parametrize(
    ("make_extra_columns", "expected_prefix"),
    [
        (lambda x, y: [np.log(y)], "'e0' gives"),
        (lambda x, y: [np.where(y > np.median(y), "high", "low")], "'e0' gives"),
        (lambda x, y: [x[::-1], y - x[::-1]], "'e0' and 'e1' give"),
        (lambda x, y: [y + x[::-1]], None),
    ],
)
def test_inputs_that_encode_numeric_target_are_reported(make_extra_columns, expected_prefix):
    x, noise = np.random.default_rng(0).random((2, 80))
    y = 1 + x + noise
    columns = [x, *make_extra_columns(x, y), y]
    header = ",".join(["x", *(f"e{index}" for index in range(len(columns) - 2)), "target"])
    lines = (",".join(map(str, row)) for row in zip(*columns, strict=True))
    ambiguities = load_file_content("\n".join([header, *lines])).require_dataset().ambiguities
    if expected_prefix:
        (ambiguity,) = ambiguities
        assert ambiguity.text.startswith(expected_prefix)
    else:
        assert ambiguities == []


@given(st.integers(0, 999), st.sampled_from([1e3, -1e5, 1e90]), st.integers(20, 500))
def test_column_scale_is_robust_to_one_outlier(seed, outlier, row_count):
    x = np.random.default_rng(seed).standard_normal((row_count, 1))
    all_indices = np.arange(row_count)
    dataset = make_dataset(np.vstack([x[:-1], [outlier]]), x[:, 0], is_regression=True)
    preprocessor = Preprocessor.fit(dataset, all_indices)
    assert preprocessor.scale[0] == pytest.approx(x[:-1].std(), rel=0.3)
    assert np.abs(preprocessor.transform_inputs(dataset.x)).max() < 6
    assert compute_inlier_range(x[:, 0]) == (x.min(), x.max())


def test_target_outlier_is_not_fitted_but_counts_in_error():
    x = np.linspace(0, 1, 100)[:, None]
    model, rows = fit_full_model(
        make_dataset(x, np.append(x[:-1, 0], 1e4), is_regression=True), machine="single"
    )
    outputs = model.build_committee(-1)(rows.x)
    assert rows.select_rows(slice(99)).compute_error(outputs[:, :99]) < 0.02
    assert rows.compute_error(outputs) == pytest.approx(1e3, rel=1e-3)


def test_class_absent_from_training_fold_is_reported():
    y = np.repeat([0, 1, 2], [20, 20, 4])
    groups = np.minimum(np.arange(44), 40)
    run = train_experiment(
        replace(make_dataset(np.arange(44)[:, None], y), groups=groups), epochs=2
    )
    assert run.notes[0].prefixed_text.startswith(
        "Warning: In 1 of 2 folds: '2' has no training rows"
    )


def test_run_exceeding_available_memory_is_rejected(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**8))
    with pytest.raises(InputError, match="fewer repeats, members or hidden units"):
        train_experiment("ctg", machine="average", members=200, hidden=512)


def test_failed_atomic_write_preserves_existing_file(tmp_path):
    path = tmp_path / "kept.csv"
    path.write_text("old")

    def write_to_full_disk():
        with open_atomic(path) as stream:
            stream.write(b"half")
            raise OSError(28, "No space left on device")

    with pytest.raises(InputError, match="No space left"):
        write_to_full_disk()
    assert [(entry.name, entry.read_text()) for entry in tmp_path.iterdir()] == [
        ("kept.csv", "old")
    ]
