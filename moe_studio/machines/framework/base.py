"""The interface of a kind of machine: settings that can `fit` a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self, cast

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.threads import DeferredCall
from moe_studio.data.preprocessing import PreparedRows, Preprocessor
from moe_studio.data.sampling.units import SamplingUnits
from moe_studio.learning.networks.network import Architecture
from moe_studio.learning.training.job import TrainingJob, TrainingSettings
from moe_studio.machines.framework.initialisation import MAX_EXPERTS
from moe_studio.machines.framework.model import Model
from moe_studio.settings import SettingMetadata

MAX_HIDDEN_UNITS = 512
EXPERTS_METADATA = SettingMetadata(
    "Experts", "How many experts divide the input space.", 1, MAX_EXPERTS, is_listed_first=True
)
_HIDDEN_METADATA = SettingMetadata(
    "Hidden units",
    "The tanh units in the hidden layer of each network. With 0 it is a linear model.",
    0,
    MAX_HIDDEN_UNITS,
)
GATE_HIDDEN_METADATA = SettingMetadata(
    "Gate units",
    "The tanh units in the gate's hidden layer. With 0 the gate is a linear model.",
    0,
    MAX_HIDDEN_UNITS,
)
type HiddenUnits = Annotated[int, _HIDDEN_METADATA]
type MlpHiddenUnits = Annotated[int, replace(_HIDDEN_METADATA, active_when=("member", "mlp"))]


@dataclass(frozen=True, eq=False)
class FitContext:
    """The input of `Machine.fit`. It has no holdout rows, so they cannot leak into training."""

    rows: PreparedRows
    training: TrainingSettings
    seed: np.random.SeedSequence
    #: The number of weight snapshots to retain, including the first and the last.
    snapshot_count: int = 2
    #: Samples additional rows, if the data come from a generator.
    sample_rows: Callable[[int, np.random.Generator], PreparedRows] | None = None
    #: The preprocessor of `rows`, needed by settings that are in the data's units.
    preprocessor: Preprocessor | None = None
    #: The dependence between the rows, or `None` if they are independent.
    dependent_units: SamplingUnits | None = None

    @property
    def sampling_units(self) -> SamplingUnits:
        """The units that every further split or resample of `rows` must use."""
        return self.dependent_units or SamplingUnits.from_row_count(len(self.rows))

    def take(self, indices: Array) -> Self:
        """Return the context of the rows at `indices`, with the same random streams."""
        return replace(
            self,
            rows=self.rows.select_rows(indices),
            dependent_units=self.sampling_units.take(indices),
        )

    def with_weight_decay(self, weight_decay: float) -> Self:
        return replace(self, training=replace(self.training, weight_decay=weight_decay))

    def make_rng(self, *key: int) -> np.random.Generator:
        """Return an independent random generator for `key`.

        One member's initialisation therefore does not depend on the other members.
        """
        entropy, *spawn_key = self.get_seed_components(*key)
        return np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=spawn_key))

    def derive_tree_seed(self, *key: int) -> int:
        return int(self.make_rng(*key).integers(2**31))

    def get_seed_components(self, *key: int) -> list[int]:
        """Return the entropy followed by the spawn key of the generator for `key`."""
        return [cast(int, self.seed.entropy), *self.seed.spawn_key, *key]


#: `Machine.fit` yields its model as soon as that can be displayed, sequences of jobs or calls that
#: must complete before it resumes, and `None` at every cancellation point.
type FitTask = Iterator[Model | Sequence[TrainingJob | DeferredCall[Any]] | None]


@dataclass(frozen=True)
class SettingRestriction:
    """A reason why a setting cannot be `forbidden_value` or, without one, must keep its default."""

    setting_name: str
    reason: str
    forbidden_value: str | None = None


class Machine(ABC):
    """The settings of one kind of committee. Subclasses are declared with `@settings`."""

    #: The identifier in flags, lessons and project files, which must not change.
    kind: ClassVar[str]
    model_class: ClassVar[type[Model]]
    title: ClassVar[str]
    summary: ClassVar[str]
    #: The reason why this kind does not support regression, or an empty string if it does.
    regression_error_message: ClassVar[str] = ""
    is_committee: ClassVar[bool] = True
    #: Whether the members' mixing weights depend on the input.
    is_dynamic: ClassVar[bool] = False

    @abstractmethod
    def fit(self, context: FitContext) -> FitTask:
        """Train one fold's model on `context.rows`."""

    @abstractmethod
    def list_architectures(
        self, input_count: int, output_count: int
    ) -> list[tuple[Architecture, float]]:
        """Return the architecture of each network to train, with its fraction of the rows."""

    @property
    def has_networks(self) -> bool:
        """Whether any network is trained, so that the training settings apply."""
        return bool(self.list_architectures(input_count=1, output_count=1))

    def list_restrictions(self, training: TrainingSettings) -> list[SettingRestriction]:
        """Return the setting values that are incompatible with this machine and `training`."""
        return [
            SettingRestriction(
                "optimiser", "EM is for the softmax and hierarchical mixtures.", "em"
            )
        ]

    def estimate_tree_bytes(self, row_count: int, output_count: int) -> float:
        """Return an upper bound on the memory of one fold's trees."""
        return 0

    def with_comparison_settings(self) -> Self:
        """Return a copy with the settings that make a comparison with other machines fair."""
        return self

    def estimate_seconds(
        self, row_count: int, input_count: int, output_count: int, training: TrainingSettings
    ) -> float:
        """Return a rough estimate of one fold's training time."""
        seconds_per_row = sum(
            architecture.seconds_per_row * row_fraction
            for architecture, row_fraction in self.list_architectures(input_count, output_count)
        )
        return training.epochs * (row_count * seconds_per_row + 3e-5)
