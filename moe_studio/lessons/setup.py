"""The setup of a lesson step: its data, its settings and its view of the result."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

import numpy as np

from moe_studio.common.errors import InputError, SettingError
from moe_studio.common.formatting import format_list
from moe_studio.data.dataset import Dataset
from moe_studio.data.load import LoadedData, load_source
from moe_studio.data.source import DataSource
from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.run import Run
from moe_studio.figures.scene.projection import Plane
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.scene.tab import PanelName
from moe_studio.figures.tabs import list_available_tabs
from moe_studio.learning.bound import CORRECTED_DIVISOR, DIVISOR_RANGE
from moe_studio.lessons.rich_text import LessonError
from moe_studio.machines.framework.model import GATE_INDEX
from moe_studio.settings import SettingMetadata, normalise_setting_name, settings
from moe_studio.studies import STUDIES
from moe_studio.studies.base import StudyInputs

EXPLORE_PAGE = "explore"


@settings
class ViewSettings:
    """The settings of a step that control how its run is displayed."""

    scope: Annotated[
        Literal["fold", "mean"],
        SettingMetadata("Scope", "", choice_labels=("This fold", "Mean of folds")),
    ] = "fold"
    divisor: Annotated[
        float, SettingMetadata("Divisor", "", minimum=DIVISOR_RANGE[0], maximum=DIVISOR_RANGE[1])
    ] = CORRECTED_DIVISOR
    projection: Annotated[
        Literal["auto", "inputs", "pca", "lda"],
        SettingMetadata("Projection", "", choice_labels=("Auto", "Inputs", "PCA", "LDA")),
    ] = "auto"
    #: An epoch or round number. 0 is the initial state, with the initial centres if there are any.
    timeline: Annotated[int | None, SettingMetadata("Timeline", "", minimum=0, maximum=100_000)] = (
        None
    )


@dataclass(frozen=True)
class StepSetup:
    """The page, data, experiment and view that one step of a lesson applies."""

    #: `EXPLORE_PAGE`, or the key of a study.
    page_key: str
    #: The line number of each setting, for errors that are detected only after loading the data.
    line_numbers: Mapping[str, int]
    #: The titles of the tabs to select.
    tab_titles: tuple[str, ...] = ()
    #: The panels of Explore that a presentation shows, in layout order.
    presented_panels: tuple[PanelName, ...] = ()
    #: The index of the member to select, or `GATE_INDEX`.
    member_index: int | None = None
    #: `None` for a study that provides its own data.
    source: DataSource | None = None
    experiment: Experiment = field(default_factory=Experiment)
    view_settings: ViewSettings = field(default_factory=ViewSettings)
    #: The names of the settings that the lesson invites the student to change.
    suggested_settings: tuple[str, ...] = ()
    #: An instance of the study's `settings_class`, or `None` on the Explore page.
    study_settings: object = None

    def load_data(self) -> Generator[float | None, None, LoadedData | None]:
        """Return the data of `source`, if any. Raise `LessonError` if the step cannot use them."""
        if self.source is None:
            return None
        loaded_data = yield from load_source(self.source)
        dataset = loaded_data.dataset
        if dataset is None:
            # If the table could be parsed, the error is in the choice of target.
            setting_name = "target" if loaded_data.table else "data"
            raise LessonError(
                self._get_line_number(setting_name, "data"), loaded_data.error_message
            )
        regression_error_message = self.experiment.machine.regression_error_message
        if regression_error_message and not dataset.classes:
            raise LessonError(
                self._get_line_number("machine", "data"),
                f"the target is a number. {regression_error_message} Choose another machine.",
            )
        if self.page_key != EXPLORE_PAGE:
            try:
                study_inputs = StudyInputs(loaded_data, self.get_experiment(dataset))
                STUDIES[self.page_key].load_class().from_settings(self.study_settings, study_inputs)
            except InputError as error:
                setting_name = error.setting_name if isinstance(error, SettingError) else "page"
                raise LessonError(self._get_line_number(setting_name, "page"), str(error)) from None
        return loaded_data

    def get_experiment(self, dataset: Dataset) -> Experiment:
        """Return `experiment`, with the default protocol for `dataset` unless the step sets one."""
        if "protocol" in self.line_numbers:
            return self.experiment
        return self.experiment.with_protocol_for(dataset)

    def build_view(self, run: Run) -> View:
        """Return the step's view of `run`. Raise `LessonError` for a missing tab or epoch."""
        view = View(
            shows_mean=self.view_settings.scope == "mean",
            divisor=self.view_settings.divisor,
            shows_bound_equation=True,
            member_index=self.member_index,
        )
        if self.view_settings.projection != "auto":
            view = replace(view, plane=Plane(self.view_settings.projection))
        scene = Scene(run, view)
        self._validate_member_index(scene)
        return replace(view, tab_keys=self._resolve_tab_keys(scene), step=self._resolve_step(scene))

    def _get_line_number(self, setting_name: str, fallback_name: str) -> int:
        return self.line_numbers.get(setting_name, self.line_numbers[fallback_name])

    def _validate_member_index(self, scene: Scene) -> None:
        model = scene.model
        if self.member_index == GATE_INDEX and not model.is_gated:
            raise LessonError(self.line_numbers["inspect"], "this machine has no gate to inspect.")
        member_count = len(scene.committee.members)
        if self.member_index is not None and self.member_index >= member_count:
            raise LessonError(
                self.line_numbers["inspect"],
                f"inspect is {self.member_index + 1:,}, but the last member is {member_count:,}.",
            )

    def _resolve_tab_keys(self, scene: Scene) -> dict[str, str]:
        """Return the key of each tab in `tab_titles`, by the name of its panel."""
        available_tabs = list_available_tabs(scene)
        tab_keys: dict[str, str] = {}
        for title in self.tab_titles:
            matching_tabs = [
                tab
                for tab in available_tabs
                if normalise_setting_name(tab.get_title(scene)) == normalise_setting_name(title)
            ]
            if not matching_tabs:
                available_titles = format_list((tab.get_title(scene) for tab in available_tabs), 30)
                raise LessonError(
                    self.line_numbers.get("show") or self.line_numbers["present"],
                    f"this run has no tab {title}. Its tabs are {available_titles}.",
                )
            tab_keys[matching_tabs[0].panel] = matching_tabs[0].key
        return tab_keys

    def _resolve_step(self, scene: Scene) -> int | None:
        """Return the timeline index for the `timeline` setting, or `None` if it is not set."""
        step_number = self.view_settings.timeline
        if step_number is None:
            return None
        model = scene.run.folds[0].model
        last_step_number = model.step_numbers[-1]
        if step_number > last_step_number:
            raise LessonError(
                self.line_numbers["timeline"],
                f"timeline is {step_number:,}, but this run ends at {model.step_unit.lower()} "
                f"{last_step_number:,}.",
            )
        step_index = int(np.searchsorted(model.step_numbers, step_number))
        return step_index or -scene.setup_step_count
