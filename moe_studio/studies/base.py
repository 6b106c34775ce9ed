"""The interface that every kind of study implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Self

from moe_studio.common.records import Record
from moe_studio.data.load import NO_DATA, LoadedData
from moe_studio.experiment.experiment import Experiment
from moe_studio.machines.framework.base import Machine
from moe_studio.settings import SettingMetadata

type RepeatCount = Annotated[
    int,
    SettingMetadata(
        "Repeats",
        "How often each experiment runs, each time on a new split.",
        minimum=1,
        maximum=1000,
    ),
]
#: Adds data to a project file's list of sources, unless present, and returns its index there.
type SourceRegistrar = Callable[[LoadedData], int]


@dataclass(frozen=True, eq=False)
class StudyInputs:
    """The application state that a study may use in addition to its settings."""

    #: The data and the settings of the Explore page.
    loaded_data: LoadedData = NO_DATA
    experiment: Experiment = field(default_factory=Experiment)
    #: The most recent settings of each kind of machine.
    machines_by_kind: Mapping[str, Machine] = field(default_factory=dict)
    #: The user's copies of the paper's data sets that are not shipped.
    paper_data_by_key: Mapping[str, LoadedData] = field(default_factory=dict)
    #: The other data sets that the user has opened.
    user_data_by_title: Mapping[str, LoadedData] = field(default_factory=dict)


class Study(ABC):
    """An immutable value that holds a study's configuration and its results so far."""

    #: The study's key in `STUDIES`.
    key: ClassVar[str]
    #: The study's settings group, declared with `@settings`.
    settings_class: ClassVar[type]
    #: The study's saved form.
    record_class: ClassVar[type[Record]]
    #: The introductory sentence of the study's page.
    description: ClassVar[str] = ""
    #: Whether the study uses the data and the settings of the Explore page.
    uses_experiment: ClassVar[bool] = True

    @classmethod
    @abstractmethod
    def from_settings(cls, settings: Any, inputs: StudyInputs) -> Self:
        """Return a study without results, or raise `InputError`.

        `settings` is an instance of `settings_class`.
        """

    @classmethod
    def validate_settings(cls, settings: Any, experiment: Experiment) -> None:
        """Raise `SettingError` if `settings` are invalid for every data set."""
        return

    @abstractmethod
    def run(self, core_count: int | None = 1) -> Generator[Self, None, Self]:
        """Yield copies of the study with ever more results, and return the complete study.

        The results do not depend on `core_count`. `None` selects it from the estimated run time.
        """

    @property
    @abstractmethod
    def cache_key(self) -> object:
        """A value that is equal for two studies that would give the same results."""

    @property
    @abstractmethod
    def estimated_seconds(self) -> float:
        """The estimated run time on one core."""

    @property
    @abstractmethod
    def finished_count(self) -> int:
        """The number of trials or training sets that have results."""

    @property
    @abstractmethod
    def is_complete(self) -> bool: ...

    @property
    @abstractmethod
    def progress(self) -> float:
        """The completed fraction of the work, from 0 to 1."""

    @abstractmethod
    def to_record(self, register_source: SourceRegistrar) -> Record:
        """Return an instance of `record_class`, with data as indices from `register_source`."""

    @classmethod
    @abstractmethod
    def from_record(cls, record: Any, sources: Sequence[LoadedData]) -> Self:
        """Return the study that `record` describes. Its source indices refer to `sources`."""

    def get_experiment(self, index: int) -> tuple[LoadedData, Experiment] | None:
        """Return the data and the experiment that Explore opens for the result link `index`."""
        return None
