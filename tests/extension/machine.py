"""An example of a new kind of machine: a classifier that predicts the nearest class mean."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.records import Items, Record, map_to_key
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.learning.networks.network import MASKED_LOGIT, Architecture, Network
from moe_studio.machines.framework.base import FitContext, FitTask, Machine
from moe_studio.machines.framework.committee import Committee, WeightedSum
from moe_studio.machines.framework.model import MetricTrace, Model
from moe_studio.machines.framework.records import SavedArray
from moe_studio.settings import SettingMetadata, TextCodec, settings

NUMBER_LIST_CODEC = TextCodec(
    lambda text: text.split(";"), lambda values: "; ".join(map(str, values)), "1; 2"
)


class NearestMeanRecord(Record):
    """The saved form of a `NearestMeanModel`."""

    class_means: Annotated[SavedArray, map_to_key("means")]
    class_mask: Annotated[SavedArray, map_to_key("has_output")]
    sharpness: Annotated[Items[float], map_to_key("sharpness")]


@dataclass(eq=False)
class NearestMeanModel(Model):
    """One member per `sharpness`, whose logits are −sharpness · the squared distance to a mean."""

    record_class = NearestMeanRecord
    member_noun = "Member"

    #: Shape (class, input), in standardised units.
    class_means: Array
    #: For each class, whether it has training rows. A small fold may lack a class.
    class_mask: Array
    sharpness: tuple[float, ...]

    @property
    def step_numbers(self) -> Array:
        return np.arange(1)

    @property
    def step_count(self) -> int:
        return 1

    @property
    def parameter_count(self) -> int:
        return self.class_means.size

    def build_committee(self, step: int) -> Committee:
        # −|x − mean|² is linear in x, apart from a term −|x|² that the softmax cancels.
        class_count, input_count = self.class_means.shape
        architecture = Architecture(input_count, hidden_count=0, output_count=class_count)
        biases = -np.square(self.class_means).sum(axis=1)
        members = []
        for sharpness in self.sharpness:
            weights = sharpness * np.column_stack([2 * self.class_means, biases])
            weights[~self.class_mask, -1] = MASKED_LOGIT
            members.append(Network(architecture, "softmax", weights.ravel()))
        return Committee(members, WeightedSum.create_uniform(len(members)))

    def compute_trace(self, steps: slice, rows: PreparedRows) -> MetricTrace:
        committee = self.build_committee(0)
        error = rows.compute_error(committee(rows.x))
        member_errors = rows.compute_error(committee.predict_members(rows.x))
        return MetricTrace(np.array([error])[steps], np.array([member_errors])[steps])

    def to_record(self) -> NearestMeanRecord:
        return NearestMeanRecord(
            class_means=self.class_means, class_mask=self.class_mask, sharpness=self.sharpness
        )

    @classmethod
    def from_record(cls, record: NearestMeanRecord) -> Self:
        return cls(record.class_means, record.class_mask, record.sharpness)


@settings
class NearestMean(Machine):
    """The settings of the nearest mean classifier."""

    kind = "nearest"
    model_class = NearestMeanModel
    title = "Nearest mean"
    summary = "Each member predicts the class with the nearest mean."
    regression_error_message = "The nearest mean classifier is for classes."

    sharpness: Annotated[
        tuple[float, ...],
        SettingMetadata(
            "Sharpness", "The scale of each member's logits.", text_codec=NUMBER_LIST_CODEC
        ),
    ] = (1.0,)

    def fit(self, context: FitContext) -> FitTask:
        rows = context.rows
        class_sizes = rows.targets.sum(axis=1, keepdims=True)
        class_means = rows.targets @ rows.x.T / class_sizes.clip(1)
        yield NearestMeanModel(class_means, rows.class_mask, self.sharpness)

    def list_architectures(
        self, input_count: int, output_count: int
    ) -> list[tuple[Architecture, float]]:
        return []
