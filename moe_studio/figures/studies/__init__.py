"""The figures and tables of each study type, in a module with the same name as the study's."""

from importlib import import_module
from typing import Any, Protocol, cast

from moe_studio.experiment.run import Run
from moe_studio.figures.spec.description import Block
from moe_studio.studies import STUDIES
from moe_studio.studies.base import Study


class StudyFigures(Protocol):
    """The functions that the figure module of each study type defines."""

    def build_tabs(self, study: Any, current_run: Run | None) -> dict[str, list[Block]]:
        """Return the blocks by tab title. `current_run` is the run open in Explore, if any."""

    def describe_subject(self, study: Any) -> str:
        """Return the phrase that follows "Results for"."""

    def describe_provenance(self, study: Any) -> str:
        """Return a caption that states the data and the settings of `study`."""


def load_study_figures(study: Study) -> StudyFigures:
    return cast(StudyFigures, import_module(f"{__name__}.{STUDIES[study.key].module_name}"))


def build_study_tabs(study: Study, current_run: Run | None = None) -> dict[str, list[Block]]:
    return load_study_figures(study).build_tabs(study, current_run)
