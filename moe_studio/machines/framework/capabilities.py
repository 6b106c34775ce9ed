"""Base classes for what only some kinds of model provide. Callers test them with `isinstance`."""

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar, Self

from moe_studio.common.arrays import Array
from moe_studio.common.tasks import Task
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.learning.bound import Bound
from moe_studio.learning.networks.effective_parameters import compute_effective_weight_count
from moe_studio.machines.framework.model import MetricTrace, Model
from moe_studio.machines.framework.trained_network import TrainedNetwork


class BoundedModel(Model):
    """A model with a generalisation bound."""

    @abstractmethod
    def compute_bound(self, train_trace: MetricTrace) -> Bound | None:
        """Return the bound for one step of `train_trace`, or `None` where it does not apply."""

    @abstractmethod
    def list_bound_networks(self, rows: PreparedRows) -> list[tuple[TrainedNetwork, PreparedRows]]:
        """Return the network of each component of the bound, with its subset of `rows`."""

    def compute_effective_bound(
        self, bound: Bound, step: int, rows: PreparedRows, weight_decay: float
    ) -> Task[Bound]:
        """Return `bound` with each network's effective number of weights at `step` filled in."""
        components = []
        networks = self.list_bound_networks(rows)
        for component, (network, network_rows) in zip(bound.components, networks, strict=True):
            weight_count = yield from compute_effective_weight_count(
                network.get_snapshot(step), network.class_mask, network_rows.x, weight_decay
            )
            components.append(replace(component, effective_weight_count=weight_count))
        return bound.with_components(components)


class SetupPhaseModel(Model):
    """A model that fits points in the input space, such as cluster centres, before it trains."""

    #: The name of the algorithm that fits the points.
    setup_phase_name: ClassVar[str]
    #: The setting with which the user can position the points manually.
    points_setting_name: ClassVar[str]

    @property
    @abstractmethod
    def setup_step_count(self) -> int:
        """The number of setup iterations. On the timeline they end at step −1."""

    @abstractmethod
    def get_setup_points(self, iteration: int) -> Array:
        """Return the standardised points at a setup `iteration`, with shape (point, input)."""

    @abstractmethod
    def with_setup_points(self, points: Array, rows: PreparedRows) -> Self:
        """Return a preview of the model before training, with its points moved to `points`."""

    @abstractmethod
    def compute_member_values(self, x: Array, iteration: int = -1) -> dict[str, Array]:
        """Return what `iteration` assigns to the rows of `x`: named (member, row) arrays."""

    @abstractmethod
    def compute_untrained_bound(self, rows: PreparedRows, iteration: int) -> Bound | None:
        """Return the bound at a setup `iteration`, with penalties only, if there is a bound."""


class ErrorBreakdownModel(Model):
    """A model that splits its error into components."""

    @abstractmethod
    def find_error_component_rows(
        self, component_index: int, step: int, rows: PreparedRows
    ) -> Array:
        """Return the mask of the `rows` that make up one component of the error at `step`."""
