"""The saved forms of the whole project, of its studies and of its report items."""

from collections.abc import Callable, Sequence
from typing import Annotated, Literal, Self

from pydantic import NonNegativeInt

from moe_studio.common.records import (
    EMPTY_DICT,
    Items,
    JsonObject,
    Record,
    get_registered_value,
    map_to_key,
)
from moe_studio.data.load import LoadedData
from moe_studio.experiment.history import HistoryEntry
from moe_studio.experiment.records import ExperimentRecord
from moe_studio.experiment.run import Run
from moe_studio.project.records.data import DatasetRecord, PaintingRecord, SourceRecord
from moe_studio.project.records.runs import HistoryEntryRecord, RunRecord
from moe_studio.project.records.view import ViewRecord, restore_view
from moe_studio.project.report import ReportItem
from moe_studio.studies import STUDIES
from moe_studio.studies.base import SourceRegistrar, Study

type _ItemOrigin = Literal["text", "map", "curves", "diagnostics", "study", "history", "data"]


def restore_study(key: str, document: JsonObject, sources: Sequence[LoadedData]) -> Study:
    """Return the study of the kind `key` from the `document` of its `record_class`."""
    study_class = get_registered_value(STUDIES, key).load_class()
    return study_class.from_record(study_class.record_class.from_document(document), sources)


class ReportItemRecord(Record):
    """The saved form of a `ReportItem`."""

    origin: Annotated[_ItemOrigin, map_to_key("origin")]
    text: Annotated[str, map_to_key("text")]
    tab: Annotated[str, map_to_key("tab")]
    title: Annotated[str, map_to_key("title")]
    is_table: Annotated[bool, map_to_key("is_table")]
    history_entries: Annotated[Items[HistoryEntryRecord], map_to_key("runs")]
    #: The document of a `ViewRecord`.
    view: Annotated[JsonObject, map_to_key("view")]
    step_numbers: Annotated[Items[int], map_to_key("ticks")]
    #: A study's key, and the document of its `record_class`.
    study: Annotated[tuple[str, JsonObject] | None, map_to_key("study")]
    source_index: Annotated[NonNegativeInt | None, map_to_key("source")]
    is_whole_tab: Annotated[bool, map_to_key("whole_tab")] = False
    has_full_tables: Annotated[bool, map_to_key("full_tables")] = False

    @classmethod
    def from_item(
        cls,
        item: ReportItem,
        encode_history_entry: Callable[[HistoryEntry], HistoryEntryRecord],
        register_source: SourceRegistrar,
    ) -> Self:
        history_entries = tuple(map(encode_history_entry, item.history_entries))
        study = None
        if item.study:
            study = item.study.key, item.study.to_record(register_source).to_shallow_document()
        return cls(
            origin=item.origin,
            text=item.text,
            tab=item.tab,
            title=item.title,
            is_table=item.is_table,
            history_entries=history_entries,
            view=ViewRecord.from_view(item.view).to_document(),
            step_numbers=item.step_numbers,
            study=study,
            source_index=register_source(item.loaded_data) if item.loaded_data else None,
            is_whole_tab=item.is_whole_tab,
            has_full_tables=item.has_full_tables,
        )

    def to_item(self, sources: Sequence[LoadedData], runs: Sequence[Run]) -> ReportItem:
        history_entries = tuple(entry.to_entry(sources, runs) for entry in self.history_entries)
        study = None
        if self.study:
            study_key, study_document = self.study
            study = restore_study(study_key, study_document, sources)
        return ReportItem(
            origin=self.origin,
            text=self.text,
            tab=self.tab,
            title=self.title,
            is_table=self.is_table,
            history_entries=history_entries,
            view=restore_view(self.view, history_entries[0].run if history_entries else None),
            step_numbers=self.step_numbers,
            study=study,
            loaded_data=None if self.source_index is None else sources[self.source_index],
            is_whole_tab=self.is_whole_tab,
            has_full_tables=self.has_full_tables,
        )


class ProjectRecord(Record):
    """The root of `project.json`. Other records refer to the first three lists by index."""

    datasets: Annotated[Items[DatasetRecord], map_to_key("datasets")]
    sources: Annotated[Items[SourceRecord], map_to_key("sources")]
    runs: Annotated[Items[RunRecord], map_to_key("runs")]
    source_index: Annotated[NonNegativeInt, map_to_key("source")]
    experiment: Annotated[ExperimentRecord, map_to_key("settings")]
    run_index: Annotated[NonNegativeInt | None, map_to_key("run")]
    history: Annotated[Items[HistoryEntryRecord], map_to_key("history")]
    #: `None` if the canvas is empty.
    painting: Annotated[PaintingRecord | None, map_to_key("painting")]
    #: The document of a `ViewRecord`. An invalid view is no error: see `restore_view`.
    view: Annotated[JsonObject, map_to_key("view")]
    #: Setting values by machine kind.
    machines: Annotated[dict[str, JsonObject], map_to_key("machines")] = EMPTY_DICT
    #: The document of each study's `record_class`, by study key.
    studies: Annotated[dict[str, JsonObject], map_to_key("studies")]
    #: Setting values by study key.
    study_settings: Annotated[dict[str, JsonObject], map_to_key("study_settings")] = EMPTY_DICT
    report_title: Annotated[str, map_to_key("report_title")] = ""
    report_author: Annotated[str, map_to_key("report_author")] = ""
    report_items: Annotated[Items[ReportItemRecord], map_to_key("report")] = ()
    accepted_warnings: Annotated[Items[str], map_to_key("accepted_warnings")] = ()
    origin: Annotated[tuple[str, tuple[int, int] | None] | None, map_to_key("origin")] = None
