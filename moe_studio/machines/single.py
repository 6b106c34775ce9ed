"""A single network: the baseline for every committee."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

from moe_studio.common.records import Record, map_to_key
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.learning.bound import Bound
from moe_studio.learning.networks.network import Architecture
from moe_studio.learning.training.job import WeightSnapshots
from moe_studio.machines.framework.base import FitContext, FitTask, HiddenUnits, Machine
from moe_studio.machines.framework.capabilities import BoundedModel
from moe_studio.machines.framework.committee import Committee, WeightedSum
from moe_studio.machines.framework.model import EpochModel, MetricTrace
from moe_studio.machines.framework.records import NetworkRecord
from moe_studio.machines.framework.trained_network import TrainedNetwork
from moe_studio.settings import settings


class SingleNetworkRecord(Record):
    """The saved form of a `SingleNetworkModel`."""

    network: Annotated[NetworkRecord, map_to_key("network")]


@dataclass(eq=False)
class SingleNetworkModel(EpochModel, BoundedModel):
    """A committee whose only member is one network."""

    record_class = SingleNetworkRecord
    member_noun = "Network"

    network: TrainedNetwork

    @property
    def all_snapshots(self) -> Sequence[WeightSnapshots]:
        return [self.network.snapshots]

    @property
    def parameter_count(self) -> int:
        return self.network.parameter_count

    def get_member_name(self, member_index: int) -> str:
        return self.member_noun

    def build_committee(self, step: int) -> Committee:
        return Committee([self.network.get_snapshot(step)], WeightedSum.create_uniform(1))

    def compute_trace(self, steps: slice, rows: PreparedRows) -> MetricTrace:
        return self.network.compute_trace(steps, rows)[0]

    def compute_bound(self, train_trace: MetricTrace) -> Bound | None:
        if self.network.output_name == "linear":
            return None
        return Bound((self.network.build_bound_inputs(float(train_trace.error)),))

    def list_bound_networks(self, rows: PreparedRows) -> list[tuple[TrainedNetwork, PreparedRows]]:
        return [(self.network, rows)]

    def to_record(self) -> SingleNetworkRecord:
        return SingleNetworkRecord(network=self.network.to_record())

    @classmethod
    def from_record(cls, record: SingleNetworkRecord) -> Self:
        return cls(TrainedNetwork.from_record(record.network))


@settings
class SingleNetwork(Machine):
    """The settings of one network."""

    kind = "single"
    model_class = SingleNetworkModel
    is_committee = False
    title = "One network"
    summary = "A single network, with no committee: the baseline to beat."

    hidden: HiddenUnits = 8

    def fit(self, context: FitContext) -> FitTask:
        network, job = TrainedNetwork.create_with_job(
            context, context.rows, self.hidden, context.make_rng(0)
        )
        yield SingleNetworkModel(network)
        yield [job]

    def list_architectures(
        self, input_count: int, output_count: int
    ) -> list[tuple[Architecture, float]]:
        return [(Architecture(input_count, self.hidden, output_count), 1.0)]
