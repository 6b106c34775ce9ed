"""The immutable value that holds a project and its transient editing state."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from moe_studio.data.dataset import Dataset
from moe_studio.data.generators import GENERATORS, SamplingSettings
from moe_studio.data.load import NO_DATA, LoadedData
from moe_studio.data.painting import Painting
from moe_studio.data.source import DataSource
from moe_studio.gui.state.settings_state import SettingsState
from moe_studio.gui.state.undo import UndoStack
from moe_studio.project.contents import Project
from moe_studio.project.report import Report
from moe_studio.studies.base import Study

EXAMPLE_DATASET = "speech"
MAX_USER_DATASETS = 4


@dataclass(frozen=True)
class AcceptanceSnapshot:
    """An undo step of `accepted_warnings`, with its position among the other edits."""

    keys: frozenset[str]
    source_key: str
    #: The depth of each other undo stack.
    edit_counts: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class SessionState(Project):
    """A project, extended by the fields that are not saved to its file."""

    #: Identifies the open document. Opening a project or a lesson step creates a new token.
    document_token: object = field(default_factory=object)
    #: See `SettingsState.displaced_kind`.
    displaced_kind: str = ""
    settings_undo: UndoStack[SettingsState] = field(default_factory=UndoStack)
    painting_undo: UndoStack[Painting] = field(default_factory=UndoStack)
    report_undo: UndoStack[Report] = field(default_factory=UndoStack)
    #: The report field that the latest undo step typed into: "title", or an item's index.
    report_typing_target: str | int | None = None
    source_undo: UndoStack[DataSource] = field(default_factory=UndoStack)
    acceptance_undo: UndoStack[AcceptanceSnapshot] = field(default_factory=UndoStack)
    #: The data that the Data page displays. If they are invalid, `loaded_data` stays in use.
    pending_data: LoadedData | None = None
    #: The user's most recent files, by source key.
    user_data: Mapping[str, LoadedData] = field(default_factory=dict)
    sampling: SamplingSettings = field(default_factory=SamplingSettings)
    #: The user's copies of the paper's data sets, by data set key. See `StudyInputs`.
    dataset_copies: Mapping[str, LoadedData] = field(default_factory=dict)
    #: The title of the selected tab, by study key.
    study_tabs: Mapping[str, str] = field(default_factory=dict)
    #: Stopped studies that did not replace the entry in `studies`, by study key.
    inactive_studies: Mapping[str, Study] = field(default_factory=dict)

    @classmethod
    def from_project(cls, project: Project) -> Self:
        """Return a new state with the contents of `project` and empty undo stacks."""
        state = cls(
            experiment=project.experiment,
            run=project.run,
            history=project.history,
            painting=project.painting,
            view=project.view,
            machines=project.machines,
            studies=project.studies,
            study_settings=project.study_settings,
            report=project.report,
            accepted_warnings=project.accepted_warnings,
            origin=project.origin,
        )
        return state.with_data(project.loaded_data)

    @property
    def settings_state(self) -> SettingsState:
        return SettingsState(self.experiment, self.machines, self.displaced_kind)

    @property
    def is_unmodified_example(self) -> bool:
        """Whether the state holds nothing but the example that a new window opens."""
        without_example = replace(self, loaded_data=NO_DATA, run=None, history=(), machines={})
        return (
            has_same_content(without_example, Project())
            and self.loaded_data.source in (NO_DATA.source, DataSource(EXAMPLE_DATASET))
            and all(entry.run is self.run and not entry.is_pinned for entry in self.history)
        )

    def with_settings_state(self, settings_state: SettingsState) -> Self:
        """Return a copy with `settings_state`, without recording an undo step."""
        return replace(
            self,
            experiment=settings_state.experiment,
            machines=settings_state.machines,
            displaced_kind=settings_state.displaced_kind,
        )

    def with_settings_edit(self, settings_state: SettingsState) -> Self:
        """Return a copy with `settings_state` as a new undo step, or `self` if it is unchanged."""
        if settings_state == self.settings_state:
            return self
        undo_stack = self.settings_undo.push(self.settings_state)
        return replace(self.with_settings_state(settings_state), settings_undo=undo_stack)

    def with_data(self, loaded_data: LoadedData) -> Self:
        """Return a copy that uses `loaded_data`. A user's file is also added to `user_data`."""
        state = replace(self, loaded_data=loaded_data, pending_data=loaded_data)
        source = loaded_data.source
        if source.builtin_key in GENERATORS:
            return replace(state, sampling=source.sampling)
        if source.builtin_key or loaded_data is NO_DATA:
            return state
        recent_items = [(key, data) for key, data in self.user_data.items() if key != source.key]
        recent_items.append((source.key, loaded_data))
        return replace(state, user_data=dict(recent_items[-MAX_USER_DATASETS:]))

    def prepare_for_dataset(self, dataset: Dataset) -> Self:
        """Return a copy whose settings and undo steps are valid for `dataset`.

        Settings in the units of the current data are reset for other data. The evaluation
        protocol is reset for other data, and when the Time role is assigned or removed.
        """
        current_dataset = self.loaded_data.dataset
        state = self
        if current_dataset is not None and (
            current_dataset.name != dataset.name or current_dataset.columns != dataset.columns
        ):
            state = state._map_settings(SettingsState.reset_data_specific_settings)
        if (
            current_dataset is None
            or current_dataset.name != dataset.name
            or (current_dataset.time_ranks is None) != (dataset.time_ranks is None)
        ):
            state = state._map_settings(lambda settings: settings.with_protocol_for(dataset))
        return state

    def _map_settings(self, transform: Callable[[SettingsState], SettingsState]) -> Self:
        """Return a copy with `transform` applied to the current settings and every undo step."""
        undo_stack = self.settings_undo.map_values(transform)
        state = self.with_settings_state(transform(self.settings_state))
        return replace(state, settings_undo=undo_stack)


def has_same_content(first: Project, second: Project) -> bool:
    """Return whether the projects are equal in every field except `view` and `origin`."""
    return (
        first.loaded_data == second.loaded_data
        and first.experiment == second.experiment
        and first.run == second.run
        and first.history == second.history
        and first.painting == second.painting
        and first.machines == second.machines
        and first.studies == second.studies
        and first.study_settings == second.study_settings
        and first.report == second.report
        and first.accepted_warnings == second.accepted_warnings
    )
