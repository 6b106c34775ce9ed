"""The run history: the most recent runs, and all that the user has saved, named or pinned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from moe_studio.data.dataset import Dataset
from moe_studio.data.load import LoadedData
from moe_studio.data.painting import Painting
from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.run import Run

#: The maximum number of entries that are not permanent.
MAX_UNPINNED_RUNS = 12
#: The maximum number of array elements, weights and data, that those entries may hold.
MAX_RETAINED_ELEMENTS = 60_000_000


@dataclass(frozen=True, eq=False)
class HistoryEntry:
    """A finished run in the history, with the data that it was trained on."""

    run_number: int
    loaded_data: LoadedData
    run: Run
    elapsed_seconds: float
    name: str = ""
    is_pinned: bool = False
    #: Whether the entry has been saved in a project file.
    is_saved: bool = False

    @property
    def is_permanent(self) -> bool:
        """Whether the entry is exempt from automatic eviction."""
        return self.is_pinned or self.is_saved

    @property
    def title(self) -> str:
        return self.name or f"Run {self.run_number}"


def append_run(
    history: Sequence[HistoryEntry],
    loaded_data: LoadedData,
    run: Run,
    elapsed_seconds: float,
) -> tuple[HistoryEntry, ...]:
    """Return `history` with `run` last, and without the oldest entries that are not permanent.

    `run` replaces an entry with the same data and settings, unless that entry is permanent and has
    a different error, as a run from an earlier version can.
    """
    replaced_entry = _find_replaced_entry(history, run)
    if replaced_entry:
        new_entry = replace(
            replaced_entry, loaded_data=loaded_data, run=run, elapsed_seconds=elapsed_seconds
        )
    else:
        run_number = 1 + max((entry.run_number for entry in history), default=0)
        new_entry = HistoryEntry(run_number, loaded_data, run, elapsed_seconds)
    retained_entries = [new_entry]
    evictable_count = 1
    element_count = 0
    counted_datasets = {run.dataset}
    for entry in reversed(history):
        if entry is replaced_entry:
            continue
        if not entry.is_permanent:
            evictable_count += 1
            element_count += entry.run.element_count
            if entry.run.dataset not in counted_datasets:
                element_count += entry.run.dataset.x.size
                counted_datasets.add(entry.run.dataset)
        is_within_limits = (
            evictable_count <= MAX_UNPINNED_RUNS and element_count <= MAX_RETAINED_ELEMENTS
        )
        if entry.is_permanent or is_within_limits:
            retained_entries.append(entry)
    return tuple(reversed(retained_entries))


def _find_replaced_entry(history: Sequence[HistoryEntry], run: Run) -> HistoryEntry | None:
    """Return the entry that `run` replaces, or `None` if `run` needs a new entry."""
    entry = find_history_entry(history, run.dataset, run.experiment)
    if entry and (not entry.is_permanent or _has_same_error(entry.run, run)):
        return entry
    if not history:
        return None
    # Every brush stroke produces a run. Consecutive ones share an entry, so they evict no others.
    last_entry = history[-1]
    is_painted = last_entry.run.dataset.name == run.dataset.name == Painting.DATASET_NAME
    if is_painted and not last_entry.is_permanent and last_entry.run.experiment == run.experiment:
        return last_entry
    return None


def find_history_entry(
    history: Sequence[HistoryEntry], dataset: Dataset | None, experiment: Experiment
) -> HistoryEntry | None:
    """Return the newest entry with this `dataset` and `experiment`."""
    return next(
        (entry for entry in reversed(history) if entry.run.is_result_of(dataset, experiment)), None
    )


def find_same_run(history: Sequence[HistoryEntry], run: Run) -> HistoryEntry | None:
    """Return the entry of `run`, or of a repetition of it with the same result."""
    for entry in history:
        if entry.run is run or (
            run.is_complete
            and entry.run.is_result_of(run.dataset, run.experiment)
            and _has_same_error(entry.run, run)
        ):
            return entry
    return None


def mark_saved(history: Sequence[HistoryEntry]) -> tuple[HistoryEntry, ...]:
    return tuple(entry if entry.is_saved else replace(entry, is_saved=True) for entry in history)


def _has_same_error(first: Run, second: Run) -> bool:
    return bool(np.isclose(first.error, second.error, rtol=1e-6, atol=0, equal_nan=True))
