"""Unique names for the runs of a report, taken from the history."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from moe_studio.experiment.history import HistoryEntry, find_same_run
from moe_studio.experiment.run import Run
from moe_studio.project.report import ReportItem


class RunNames:
    """Maps each run to its current title in `history`. Different runs never share a name."""

    def __init__(self, history: Sequence[HistoryEntry]) -> None:
        self._history = history
        self._names_by_run: dict[Run, str] = {}
        for entry in sorted(history, key=lambda entry: entry.run_number):
            self.get_name(entry.run, entry.title)

    def get_name(self, run: Run, default_name: str = "") -> str:
        """Return the name of `run`. `default_name` applies if `run` is not in the history."""
        if entry := find_same_run(self._history, run):
            run = entry.run
        if run not in self._names_by_run:
            base_name = default_name or ("Unlisted run" if run.is_complete else "Stopped run")
            candidates = (
                f"{base_name} ({number})" if number > 1 else base_name for number in count(1)
            )
            used_names = set(self._names_by_run.values())
            self._names_by_run[run] = next(name for name in candidates if name not in used_names)
        return self._names_by_run[run]

    def rename_runs(self, item: ReportItem) -> ReportItem:
        """Return a copy of `item` whose `history_entries` have their current names."""
        entries = []
        for entry in item.history_entries:
            # A `run_number` of 0 denotes a run that was never in a history.
            name = self.get_name(entry.run, entry.title if entry.run_number else "")
            entries.append(entry if name == entry.title else replace(entry, name=name))
        return replace(item, history_entries=tuple(entries))
