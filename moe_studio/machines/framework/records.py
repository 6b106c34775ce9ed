"""The saved forms of the components that several kinds of model share."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from moe_studio.common.records import Items, Record, SavedArray, map_to_key
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.learning.networks.network import Architecture
from moe_studio.learning.networks.outputs import OutputName
from moe_studio.learning.networks.radial_basis import RadialBasis
from moe_studio.learning.training.job import WeightSnapshots
from moe_studio.learning.tree import DecisionTree

#: Annotates a field whose key is left out of the file while its value is `None`.
OMIT_IF_NONE = Field(exclude_if=lambda value: value is None)


class ArchitectureRecord(Record):
    """The fields of an `Architecture`, which the records of networks inherit."""

    input_count: Annotated[int, map_to_key("inputs")]
    hidden_count: Annotated[int, map_to_key("hidden")]
    output_count: Annotated[int, map_to_key("outputs")]
    activation: Annotated[Literal["relu", "tanh"], map_to_key("activation")]

    def to_architecture(self) -> Architecture:
        return Architecture(
            self.input_count,
            self.hidden_count,
            self.output_count,
            uses_relu=self.activation == "relu",
        )


class SnapshotsRecord(Record):
    """The fields of `WeightSnapshots`, which the records of networks and mixtures inherit."""

    epochs: Annotated[SavedArray, map_to_key("epochs")]
    #: Shape (snapshot, weight). A stopped run has fewer snapshots than `epochs`.
    weights: Annotated[SavedArray, map_to_key("weights")]

    def to_snapshots(self) -> WeightSnapshots:
        return WeightSnapshots(self.epochs, self.weights, filled_count=len(self.weights))


class RadialBasisRecord(Record):
    """The saved form of a `RadialBasis`."""

    centres: Annotated[SavedArray, map_to_key("centres")]
    widths: Annotated[SavedArray, map_to_key("widths")]
    mean: Annotated[SavedArray, map_to_key("mean")]
    scale: Annotated[SavedArray, map_to_key("scale")]

    @classmethod
    def from_radial_basis(cls, basis: RadialBasis) -> Self:
        return cls(centres=basis.centres, widths=basis.widths, mean=basis.mean, scale=basis.scale)

    def to_radial_basis(self) -> RadialBasis:
        return RadialBasis(self.centres, self.widths, self.mean, self.scale)


class NetworkRecord(SnapshotsRecord, ArchitectureRecord):
    """The saved form of a `TrainedNetwork`. At most one of the two input transforms is set."""

    output_name: Annotated[OutputName, map_to_key("output")]
    class_mask: Annotated[Items[bool], map_to_key("has_output")]
    row_count: Annotated[int, map_to_key("rows")]
    radial_basis: Annotated[RadialBasisRecord | None, map_to_key("radial"), OMIT_IF_NONE] = None
    input_origin: Annotated[SavedArray | None, map_to_key("origin"), OMIT_IF_NONE] = None


class TreesRecord(Record):
    """Decision trees with their arrays concatenated, since a committee may have thousands."""

    #: These three fields have one entry per tree.
    depths: Annotated[Items[int], map_to_key("depths")]
    node_counts: Annotated[Items[int], map_to_key("nodes")]
    prediction_counts: Annotated[Items[int], map_to_key("answers")]
    feature: Annotated[SavedArray, map_to_key("input")]
    threshold: Annotated[SavedArray, map_to_key("threshold")]
    children: Annotated[SavedArray, map_to_key("children")]
    outputs: Annotated[SavedArray, map_to_key("outputs")]
    output_indices: Annotated[SavedArray, map_to_key("answer")]

    @classmethod
    def from_trees(cls, trees: Sequence[DecisionTree]) -> Self:
        return cls(
            depths=tuple(tree.depth for tree in trees),
            node_counts=tuple(len(tree.threshold) for tree in trees),
            prediction_counts=tuple(tree.outputs.shape[1] for tree in trees),
            feature=np.hstack([tree.feature for tree in trees]),
            threshold=np.hstack([tree.threshold for tree in trees]),
            children=np.hstack([tree.children for tree in trees]),
            outputs=np.hstack([tree.outputs for tree in trees]),
            output_indices=np.hstack([tree.output_indices for tree in trees]),
        )

    def to_trees(self) -> list[DecisionTree]:
        node_offsets = np.cumsum(self.node_counts)[:-1]
        prediction_offsets = np.cumsum(self.prediction_counts)[:-1]
        trees = list(
            map(
                DecisionTree,
                self.depths,
                np.split(self.feature, node_offsets, axis=-1),
                np.split(self.threshold, node_offsets, axis=-1),
                np.split(self.children, node_offsets, axis=-1),
                np.split(self.outputs, prediction_offsets, axis=-1),
                np.split(self.output_indices, node_offsets, axis=-1),
                strict=True,
            )
        )
        if any(tree.depth > len(tree.threshold) for tree in trees):
            raise ValueError("A tree's depth exceeds its node count.")
        return trees


class RowsRecord(Record):
    """The saved form of `PreparedRows`."""

    x: Annotated[SavedArray, map_to_key("x")]
    y: Annotated[SavedArray, map_to_key("y")]
    class_count: Annotated[int, map_to_key("classes")]
    target_scale: Annotated[float, map_to_key("unit")]
    target_limits: Annotated[tuple[float, float], map_to_key("limits")]

    @classmethod
    def from_rows(cls, rows: PreparedRows) -> Self:
        return cls(
            x=rows.x,
            y=rows.y,
            class_count=rows.class_count,
            target_scale=rows.target_scale,
            target_limits=rows.target_limits,
        )

    def to_rows(self) -> PreparedRows:
        return PreparedRows(self.x, self.y, self.class_count, self.target_scale, self.target_limits)
