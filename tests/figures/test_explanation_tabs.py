"""The Importance, Partial dependence and Row tabs."""

from collections import Counter

import numpy as np
import pytest

from moe_studio.common.tasks import run_to_completion
from moe_studio.data.source import HoldoutFile
from moe_studio.figures.export_figure import build_tab_export_items
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.shared.row_details import build_row_details
from moe_studio.figures.tabs import find_tab
from moe_studio.project.contents import Project
from moe_studio.project.file import open_project, save_project
from moe_studio.project.format_2 import migrate_format_2
from tests.helpers import load_file_content, train_experiment


def make_csv(row_numbers):
    """Return a file in which row 2 has no target and row 5 has no size."""
    lines = ["name,size,colour,target"]
    for number in row_numbers:
        size = "" if number == 5 else number * 7 % 11 + 0.5
        target = "" if number == 2 else number * 7 % 11 + number % 3 + number / 64
        lines.append(f"Plot no {number} east,{size},{['red', 'blue', 'grey'][number % 3]},{target}")
    return "\n".join(lines)


def build_blocks(run, panel, key, **view_fields):
    scene = Scene(run, View(**view_fields))
    return find_tab(scene, panel, key).build_complete_blocks(scene)


@pytest.fixture(scope="module")
def named_run():
    dataset = load_file_content(make_csv(range(1, 61))).dataset
    return train_experiment(dataset, machine="bagging", members=20)


def test_row_tab_has_identifier_imputed_input_and_contributions_that_add_up(named_run):
    description, _, inputs, members = build_blocks(named_run, "diagnostics", "row", row_index=3)
    assert description.text.startswith("Row 5 (name: Plot no 5 east; ")
    training_sizes = named_run.dataset.x[named_run.folds[0].split.train_indices, 0]
    values = {row.cells[0]: row.cells[1] for row in inputs.rows[1:-1]}
    assert values == {"size": f"{np.nanmean(training_sizes):.4g} (imputed)", "colour": "grey"}
    *terms, prediction = (float(row.cells[2]) for row in inputs.rows)
    assert sum(terms) == pytest.approx(prediction, abs=0.02)
    assert members.header[0] == "Of 20 members"


def test_identifiers_cover_test_file_and_survive_saving(tmp_path):
    holdout_file = HoldoutFile("test.csv", make_csv(range(70, 80)).encode())
    loaded_data = load_file_content(make_csv([*range(3, 40), 2]), holdout_file=holdout_file)
    run = train_experiment(loaded_data.dataset, machine="bagging", members=2)
    project = Project(loaded_data, run.experiment).with_run(loaded_data, run, 1.0)
    run_to_completion(save_project(project, tmp_path / "named.moe"))
    dataset = run_to_completion(open_project(tmp_path / "named.moe")).run.dataset
    assert [dataset.get_identifier(index) for index in range(len(dataset.y))] == [
        f"Plot no {number} east" for number in (*range(3, 40), *range(70, 80))
    ]


def test_vote_summary_counts_unmuted_members():
    run = train_experiment("speech", machine="forest", members=25)
    scene = Scene(run, View(muted_members=(0, 1)))
    x = scene.fold.preprocessor.transform_inputs(run.dataset.x)
    votes = np.array([member(x).argmax(axis=0) for member in scene.committee.members[2:]])
    row_index = int(votes.std(axis=0).argmax())
    _, table = build_row_details(scene, row_index)
    expected = Counter(run.dataset.classes[code] for code in votes[:, row_index])
    assert {row.cells[0]: int(row.cells[1]) for row in table.rows} == expected


def test_boosting_corrections_add_up_to_prediction():
    scene = Scene(train_experiment("ethanol", machine="gradient", members=30), View())
    description, table = build_row_details(scene, 4)
    initial_prediction = scene.dataset.y[scene.fold.split.train_indices].mean()
    prediction = float(description.text.split("The prediction is ")[1].split(". ")[0])
    total = sum(float(row.cells[2]) for row in table.rows)
    assert initial_prediction + total == pytest.approx(prediction, abs=0.02)


def test_dependence_defaults_to_most_important_input(named_run):
    _, table = build_blocks(named_run, "diagnostics", "importance")
    assert [row.cells[0] for row in table.rows] == ["size", "colour"]
    (figure,) = build_blocks(named_run, "curves", "dependence", dependence_input="of other data")
    assert figure.title == "Partial dependence on size"
    (figure,) = build_blocks(named_run, "curves", "dependence", **table.rows[1].link.view_changes)
    assert sorted(label for _, label in figure.x_axis.ticks) == ["blue", "grey", "red"]


def test_exported_row_items_name_their_row(named_run):
    scene = Scene(named_run, View(row_index=0))
    figure, *tables = build_tab_export_items(scene, find_tab(scene, "diagnostics", "row"))
    assert "Plot no 1 east" in figure.note
    assert ["Plot no 1 east" in table.caption for table in tables] == [True, True]


def test_row_tables_of_format_2_report_have_current_titles(named_run):
    items = [{"tab": "row", "title": title} for title in ("Its inputs", "One row's answers")]
    migrated_items = migrate_format_2({"runs": [], "report": items})["report"]
    tables = build_blocks(named_run, "diagnostics", "row", row_index=0)[2:]
    assert [item["title"] for item in migrated_items] == [table.title for table in tables]
