"""Tests of the names that reports give to runs."""

from dataclasses import replace

from moe_studio.data.load import NO_DATA
from moe_studio.experiment.history import HistoryEntry
from moe_studio.export.run_names import RunNames
from moe_studio.project.report import ReportItem
from tests.helpers import train_experiment


def test_runs_with_equal_titles_get_distinct_names():
    """Run numbers are reused in a lesson's history, and after a run is deleted."""
    listed_entry, deleted_entry, stopped_entry = (
        HistoryEntry(1, NO_DATA, train_experiment("moons", epochs=1, seed=seed), 0)
        for seed in range(3)
    )
    stopped_run = replace(stopped_entry.run, finished_count=0)
    stopped_entry = replace(stopped_entry, run_number=0, run=stopped_run)
    item = ReportItem(history_entries=(deleted_entry, listed_entry, stopped_entry, deleted_entry))
    renamed_item = RunNames([listed_entry]).rename_runs(item)
    titles = [entry.title for entry in renamed_item.history_entries]
    assert titles == ["Run 1 (2)", "Run 1", "Stopped run", "Run 1 (2)"]


def test_repeated_run_gets_name_of_its_history_entry():
    first_run, repeated_run = (train_experiment("moons", epochs=1) for _ in range(2))
    history = [HistoryEntry(4, NO_DATA, repeated_run, 0, "Mine")]
    assert RunNames(history).get_name(first_run) == "Mine"
