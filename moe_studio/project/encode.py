"""Convert a `Project` to its record, in which shared objects are stored once and indexed."""

from dataclasses import replace

from moe_studio.common.tasks import Task
from moe_studio.data.dataset import Dataset
from moe_studio.data.load import LoadedData
from moe_studio.experiment.history import HistoryEntry
from moe_studio.experiment.records import ExperimentRecord
from moe_studio.experiment.run import Run
from moe_studio.project.contents import Project
from moe_studio.project.records.data import DatasetRecord, PaintingRecord, SourceRecord
from moe_studio.project.records.project import ProjectRecord, ReportItemRecord
from moe_studio.project.records.runs import HistoryEntryRecord, RunRecord
from moe_studio.project.records.view import ViewRecord
from moe_studio.settings import get_setting_values


def encode_project(project: Project) -> Task[ProjectRecord]:
    """Return the record of `project`. Arrays and file contents are not copied."""
    registry = _RecordRegistry()
    report_entries = [entry for item in project.report.items for entry in item.history_entries]
    for entry in (*project.history, *report_entries):
        yield from registry.register_run(entry.run)
    run_index = None
    if project.run:
        run_index = yield from registry.register_run(project.run)
    report_items = tuple(
        ReportItemRecord.from_item(item, registry.encode_history_entry, registry.register_source)
        for item in project.report.items
    )
    source_index = registry.register_source(project.loaded_data)
    history = tuple(map(registry.encode_history_entry, project.history))
    studies = {
        key: study.to_record(registry.register_source).to_shallow_document()
        for key, study in project.studies.items()
    }
    is_painted = len(project.painting.class_codes) > 0
    return ProjectRecord(
        datasets=tuple(registry.datasets),
        sources=tuple(registry.sources),
        runs=tuple(registry.runs),
        source_index=source_index,
        experiment=ExperimentRecord.from_experiment(project.experiment),
        run_index=run_index,
        history=history,
        painting=PaintingRecord.from_painting(project.painting) if is_painted else None,
        view=ViewRecord.from_view(replace(project.view, muted_members=())).to_document(),
        machines={kind: get_setting_values(machine) for kind, machine in project.machines.items()},
        studies=studies,
        study_settings={
            key: get_setting_values(settings) for key, settings in project.study_settings.items()
        },
        report_title=project.report.title,
        report_author=project.report.author,
        report_items=report_items,
        accepted_warnings=tuple(sorted(project.accepted_warnings)),
        origin=project.origin,
    )


class _RecordRegistry:
    """Collects one record for each distinct data set, source and run.

    Each `register_` method returns the record's index in the corresponding list.
    """

    def __init__(self) -> None:
        self.datasets: list[DatasetRecord] = []
        self.sources: list[SourceRecord] = []
        self.runs: list[RunRecord] = []
        self._indices: dict[Dataset | LoadedData | Run, int] = {}

    def register_dataset(self, dataset: Dataset) -> int:
        if dataset not in self._indices:
            self._indices[dataset] = len(self.datasets)
            self.datasets.append(DatasetRecord.from_dataset(dataset))
        return self._indices[dataset]

    def register_source(self, loaded_data: LoadedData) -> int:
        if loaded_data not in self._indices:
            dataset_index = self.register_dataset(loaded_data.require_dataset())
            self._indices[loaded_data] = len(self.sources)
            self.sources.append(SourceRecord.from_loaded_data(loaded_data, dataset_index))
        return self._indices[loaded_data]

    def register_run(self, run: Run) -> Task[int]:
        if run not in self._indices:
            record = yield from RunRecord.from_run(run, self.register_dataset(run.dataset))
            self._indices[run] = len(self.runs)
            self.runs.append(record)
        return self._indices[run]

    def encode_history_entry(self, entry: HistoryEntry) -> HistoryEntryRecord:
        """Return the record of `entry`, whose run must already be registered."""
        source_index = self.register_source(entry.loaded_data)
        return HistoryEntryRecord.from_entry(entry, source_index, self._indices[entry.run])
