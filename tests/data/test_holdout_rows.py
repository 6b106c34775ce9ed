"""Rows of a test file or holdout column are never trained on, and the notes reflect that."""

import re

import pandas as pd
import pytest

from moe_studio.common.tasks import run_to_completion
from moe_studio.data.source import HoldoutFile
from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.prediction import describe_predictor, train_on_all_rows
from tests.data.tables import to_csv
from tests.helpers import FAULTS_DIRECTORY, load_file_content, run_cli

TRAINING_PATH = FAULTS_DIRECTORY / "subjects_train.csv"
TEST_PATH = FAULTS_DIRECTORY / "subjects_test.csv"


def load_with_holdout_file(frame):
    return load_file_content(
        TRAINING_PATH.read_bytes(), holdout_file=HoldoutFile("test.csv", to_csv(frame))
    )


def test_predict_command_never_trains_on_the_test_file(capsys, tmp_path):
    project_path = tmp_path / "t.moe"
    run_cli(
        capsys,
        "run",
        TRAINING_PATH,
        "--test",
        TEST_PATH,
        "--machine",
        "forest",
        "--save",
        project_path,
    )
    status, output = run_cli(
        capsys, "predict", project_path, TEST_PATH, "--out", tmp_path / "out.csv"
    )
    output = " ".join(output.split())
    assert status == 0
    assert "optimistic" not in output
    assert "never trains on the" in output
    assert 30 < float(re.search(r"error is ([\d.]+) %", output)[1]) < 70


def test_prediction_model_excludes_marked_holdout_rows():
    frame = pd.read_csv(FAULTS_DIRECTORY / "base.csv").assign(split=["train", "train", "test"] * 20)
    dataset = load_file_content(to_csv(frame), roles={"tree": "target"}).require_dataset()
    experiment = Experiment.create_default(dataset).with_settings({"machine": "single"})
    fold = run_to_completion(train_on_all_rows(dataset, experiment))
    assert fold.split.train_indices.tolist() == frame.index[frame["split"] == "train"].tolist()
    assert "never trains on the 20 holdout rows" in describe_predictor(dataset, experiment, None)


def test_training_file_is_rejected_as_test_file(capsys):
    status, output = run_cli(capsys, "run", TRAINING_PATH, "--test", TRAINING_PATH)
    assert status == 2
    assert "same rows as the training file" in output
    reordered_frame = pd.read_csv(TRAINING_PATH).iloc[::-1, ::-1]
    assert "same rows as the training file" in load_with_holdout_file(reordered_frame).error_message


@pytest.mark.parametrize("case", ["disjoint", "shared", "absent"])
def test_group_separation_note_appears_only_for_disjoint_groups(case):
    frame = pd.read_csv(TEST_PATH)
    if case == "shared":
        frame.loc[0, "patient"] = "P1"
    if case == "absent":
        frame = frame.drop(columns="patient")
    notes = load_with_holdout_file(frame).require_dataset().notes
    assert any("one side" in note.text for note in notes) == (case == "disjoint")
    assert any(note.level == "warning" for note in notes) == (case != "disjoint")
