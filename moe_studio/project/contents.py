"""The contents of a project, as one immutable value."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from moe_studio.data.dataset import Dataset
from moe_studio.data.load import NO_DATA, LoadedData
from moe_studio.data.painting import EMPTY_PAINTING, Painting
from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.history import HistoryEntry, append_run, mark_saved
from moe_studio.experiment.run import Run
from moe_studio.figures.scene.scene import View
from moe_studio.machines.framework.base import Machine
from moe_studio.project.report import Report
from moe_studio.studies.base import Study

PROJECT_SUFFIX = ".moe"


@dataclass(frozen=True, eq=False)
class Project:
    """The whole state of the user's work, which a project file stores."""

    #: The current data and experiment.
    loaded_data: LoadedData = NO_DATA
    experiment: Experiment = field(default_factory=Experiment)
    #: The displayed run. It may be incomplete, or belong to earlier settings.
    run: Run | None = None
    history: tuple[HistoryEntry, ...] = ()
    painting: Painting = EMPTY_PAINTING
    view: View = field(default_factory=View)
    #: The most recent settings of each kind of machine.
    machines: Mapping[str, Machine] = field(default_factory=dict)
    #: By study key: the latest results, and the settings if the user has changed them.
    studies: Mapping[str, Study] = field(default_factory=dict)
    study_settings: Mapping[str, Any] = field(default_factory=dict)
    report: Report = field(default_factory=Report)
    #: The `acceptance_key` of each data warning that the user has accepted.
    accepted_warnings: frozenset[str] = frozenset()
    #: In an autosave: the path of the original project file, with its modification time and size.
    origin: tuple[str, tuple[int, int] | None] | None = None

    def with_run(self, loaded_data: LoadedData, run: Run, duration_seconds: float) -> Self:
        """Return a copy in which the finished `run` is displayed and appended to the history."""
        if equal_data := self._find_equal_data(run.dataset):
            # Runs that share one `Dataset` can be paired, and a rerun replaces its duplicate.
            loaded_data = equal_data
            dataset = equal_data.require_dataset()
            folds = tuple(replace(fold, dataset=dataset) for fold in run.folds)
            run = replace(run, dataset=dataset, folds=folds)
        is_view_valid = (
            run.dataset is self.loaded_data.dataset and run.experiment == self.experiment
        )
        previous_machine = self.experiment.machine
        return replace(
            self,
            loaded_data=loaded_data,
            experiment=run.experiment,
            run=run,
            history=append_run(mark_saved(self.history), loaded_data, run, duration_seconds),
            view=self.view if is_view_valid else View(),
            machines={**self.machines, previous_machine.kind: previous_machine},
        )

    def _find_equal_data(self, dataset: Dataset) -> LoadedData | None:
        """Return the project's data that hold a separate but equal copy of `dataset`, if any."""
        for loaded_data in (self.loaded_data, *(entry.loaded_data for entry in self.history)):
            candidate = loaded_data.dataset
            if (
                candidate
                and candidate is not dataset
                and candidate.name == dataset.name
                and candidate.has_same_data(dataset)
            ):
                return loaded_data
        return None


def is_project_file(file_name: str) -> bool:
    return file_name.lower().endswith(PROJECT_SUFFIX)
