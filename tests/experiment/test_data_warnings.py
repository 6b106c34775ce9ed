"""Tests of data warnings in messages, captions, reports and maps."""

import ast
import re
from html import unescape
from pathlib import Path

import numpy as np
import pytest

import moe_studio
from moe_studio.common.flag_hints import remove_flag_hints
from moe_studio.common.note_record import NoteRecord
from moe_studio.common.notes import FormatFix, RoleFix, StepFix, TaskFix, make_ambiguity_note
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.fixes import apply_fix
from moe_studio.data.load import load_source
from moe_studio.data.source import DataSource
from moe_studio.experiment.history import HistoryEntry
from moe_studio.export.printing.page_setup import PageSetup
from moe_studio.export.reports.html_writer import render_html
from moe_studio.export.reports.user_report import build_report_document
from moe_studio.figures.maps.grid import get_plotted_rows
from moe_studio.figures.scene.projection import Plane
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.spec.description import Text
from moe_studio.figures.studies.runs import build_run_comparison
from moe_studio.project.report import Report, ReportItem
from tests.experiment.outlier_file import build_outlier_csv
from tests.figures.helpers import build_tab_blocks
from tests.helpers import (
    EXTERNAL_DATA_DIRECTORY,
    FIXTURES_DIRECTORY,
    load_file_content,
    make_dataset,
    train_experiment,
)

FLAG_PATTERN = re.compile(r"(?<![\w'-])--[a-z]")
DATA_PATHS = [
    path
    for directory in (FIXTURES_DIRECTORY, EXTERNAL_DATA_DIRECTORY.parent / "faults")
    for path in sorted(directory.rglob("*"))
    if path.is_file() and path.suffix not in (".moe", ".md", ".py", ".pyc")
]


def load_path(path):
    return run_to_completion(load_source(DataSource(str(path))))


@pytest.fixture(scope="module")
def outlier_entry():
    loaded_data = load_file_content(build_outlier_csv())
    run = train_experiment(loaded_data.dataset, epochs=2)
    return HistoryEntry(run_number=1, loaded_data=loaded_data, run=run, elapsed_seconds=0.0)


@pytest.mark.slow
def test_no_message_about_any_fixture_names_flag_in_window():
    messages = []
    for path in DATA_PATHS:
        try:
            loaded_data = load_path(path)
        except ValueError as error:
            messages.append(str(error))
            continue
        messages.append(loaded_data.error_message)
        messages += [note.text for note in loaded_data.dataset.notes] if loaded_data.dataset else []
    assert any(map(FLAG_PATTERN.search, messages))
    assert not [text for text in map(remove_flag_hints, messages) if FLAG_PATTERN.search(text)]


def iter_message_literals(node):
    """Yield the strings in `node` except docstrings, with "x" for each field of an f-string."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "x" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from iter_message_literals(child)


def test_every_flag_in_shared_source_is_a_removable_hint():
    messages = [
        message
        for package in ("data", "experiment", "figures", "gui", "machines", "studies")
        for path in (Path(moe_studio.__file__).parent / package).rglob("*.py")
        if FLAG_PATTERN.search(source := path.read_text(encoding="utf-8"))
        for message in iter_message_literals(ast.parse(source))
        if FLAG_PATTERN.search(message)
    ]
    assert messages
    assert not [text for text in map(remove_flag_hints, messages) if FLAG_PATTERN.search(text)]


def test_quoted_text_that_resembles_flag_is_preserved():
    message = "Column 'a (--b)' holds '--c', or --d."
    assert remove_flag_hints(message) == message


@pytest.mark.parametrize(
    "fix",
    [
        RoleFix("a", (("x", "ignore"),)),
        FormatFix("b", "header", 0),
        TaskFix("c", "regression"),
        StepFix.from_documents("d", {"step": "skip_lines", "lines": "3"}),
    ],
)
def test_fix_survives_saving(fix):
    note = make_ambiguity_note("text", fix=fix)
    assert NoteRecord.from_document(NoteRecord.from_note(note).to_document()).to_note() == note


@pytest.mark.parametrize("is_accepted", [False, True])
def test_report_states_warning_once_and_marks_captions_until_accepted(outlier_entry, is_accepted):
    (warning,) = outlier_entry.run.dataset.ambiguities
    item = ReportItem(
        "history",
        tab="Side by side",
        title="Runs side by side",
        is_table=True,
        history_entries=(outlier_entry,),
    )
    keys = frozenset([warning.acceptance_key] if is_accepted else [])
    task = build_report_document(Report(items=(item, item)), PageSetup(), [outlier_entry], keys)
    markup = unescape(render_html(run_to_completion(task)).decode())
    assert markup.count(warning.text) == 1
    assert f"{'Accepted data warning' if is_accepted else 'Data warning'}: {warning.text}" in markup
    # The run also has a warning about its result, which cannot be accepted.
    marks = "warning W1" if is_accepted else "warnings W1 and W2"
    assert markup.count(f"; {marks})</figcaption>") == 2
    assert "data warning applies" not in markup


def test_comparison_lists_each_note_once_without_count(outlier_entry):
    notes = [make_ambiguity_note(f"Text {index}.") for index in range(6)]
    run = outlier_entry.run.with_notes(notes)
    entry = HistoryEntry(
        run_number=2, loaded_data=outlier_entry.loaded_data, run=run, elapsed_seconds=0.0
    )
    texts = [block.text for block in build_run_comparison(entry) if isinstance(block, Text)]
    assert texts == [note.prefixed_text for note in run.notes]


@pytest.mark.parametrize("plane_kind", ["inputs", "pca", "lda"])
@pytest.mark.parametrize("outlier_value", [25, 99999])
def test_outlier_does_not_compress_map(plane_kind, outlier_value):
    x = np.random.default_rng(0).normal(size=(200, 4))
    y = (x[:, 1] > 0).astype(int)
    x[0] = outlier_value
    run = train_experiment(make_dataset(x, y), epochs=2)
    outside_counts = []
    for fold_index in range(run.fold_count):
        layers = {"training": True, "holdout": True}
        view = View(fold_index=fold_index, plane=Plane(plane_kind), layer_overrides=layers)
        scene = Scene(run, view)
        plotted_rows = get_plotted_rows(scene)
        bulk_positions = plotted_rows.positions[:, plotted_rows.row_indices != 0]
        assert bulk_positions.shape[1] == 199
        view_size = np.ptp(plotted_rows.view_limits, axis=1)
        assert (np.ptp(bulk_positions, axis=1) / view_size).max() > 0.5
        outside_count = 200 - len(plotted_rows.row_indices)
        caption = build_tab_blocks(scene, "map", "decisions")[0].caption
        assert ("omits 1 outlying row" in caption) == (outside_count == 1)
        outside_counts.append(outside_count)
    assert any(outside_counts)


@pytest.mark.slow
def test_every_fix_of_any_fixture_removes_its_warning():
    fix_classes = set()
    failures = []
    for path in DATA_PATHS:
        try:
            loaded_data = load_path(path)
        except ValueError:
            continue
        for note in loaded_data.dataset.ambiguities if loaded_data.dataset else ():
            if note.fix:
                fix_classes.add(type(note.fix))
                fixed = run_to_completion(load_source(apply_fix(loaded_data.source, note.fix)))
                if not fixed.dataset or note in fixed.dataset.notes:
                    failures.append((path.name, note.fix.label, fixed.error_message))
    assert not failures
    assert fix_classes == {RoleFix, FormatFix, TaskFix, StepFix}
