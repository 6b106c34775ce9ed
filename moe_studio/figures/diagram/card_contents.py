"""What a card displays besides a map: its model's kind, its top inputs, or the gate's network."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.experiment.run import Run
from moe_studio.figures.diagram.importance import (
    compute_permutation_importance,
    select_importance_rows,
)
from moe_studio.figures.diagram.network import build_weight_wires, select_top_indices
from moe_studio.figures.diagram.primitives import LINE_HEIGHT, Position, build_operator_node
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.spec.arithmetic import MAX_TERMS
from moe_studio.figures.spec.description import Box, Colour, DiagramElement, TextElement
from moe_studio.learning.networks.network import DenseLayer
from moe_studio.learning.networks.radial_basis import RadialBasis
from moe_studio.machines.framework.committee import Member

MAX_TOP_INPUTS = 3


def describe_member_kind(member: Member) -> str:
    structure = member.describe_structure()
    if not isinstance(structure, tuple):
        return "tree"
    if isinstance(structure[0], RadialBasis):
        return "RBF network"
    return "MLP" if len(structure) > 1 else "linear"


def build_importance_bars(
    scene: Scene, member_index: int, top_left: Position, width: float
) -> list[DiagramElement]:
    """Return the names of a member's most important inputs, each over a bar of its importance."""
    left, top = top_left
    importances = _compute_importances(scene.run, scene.fold_index, scene.step, member_index)
    heading = "top inputs" if importances.any() else "constant"
    elements: list[DiagramElement] = [
        TextElement(left, top + 0.5 * LINE_HEIGHT, heading, colour="muted")
    ]
    bar_count = min(MAX_TOP_INPUTS, np.count_nonzero(importances))
    for rank, input_index in enumerate(np.argsort(-importances, kind="stable")[:bar_count]):
        y = top + (rank + 1.5) * LINE_HEIGHT
        bar_right = left + width * importances[input_index] / importances.max()
        name = scene.fold.preprocessor.input_names[input_index]
        elements += [
            Box((left, bar_right), (y - 7.5, y + 7.5), "muted", alpha=0.25),
            TextElement(left + 2, y, " ".join(name.split()), max_width=width - 2),
        ]
    return elements


@lru_cache(maxsize=MAX_TERMS)
def _compute_importances(run: Run, fold_index: int, step: int, member_index: int) -> Array:
    """Return a member's permutation importances, which are cached while only the probe moves."""
    scene = Scene(run, View(fold_index=fold_index, step=step))
    x, _ = select_importance_rows(scene, member_index)
    return compute_permutation_importance(scene.committee.members[member_index], x)


def build_gate_sketch(
    layer: DenseLayer, member_colours: Mapping[int, Colour], top_left: Position, size: Position
) -> list[DiagramElement]:
    """Return a small single-layer network from the strongest inputs to the given members."""
    left, top = top_left
    width, height = size
    weights = layer.weights[list(member_colours)]
    weights = weights[:, select_top_indices(np.abs(weights).sum(axis=0), MAX_TERMS)]
    output_ys, input_ys = (
        top + height * (np.arange(count) + 0.5) / count for count in weights.shape
    )
    input_x = left + 6
    output_x = left + width - 70
    elements = build_weight_wires(weights, (input_x, input_ys), (output_x, output_ys), 2)
    for y in input_ys:
        elements += build_operator_node((input_x, y), 5, "", "muted")
    for y, colour in zip(output_ys, member_colours.values(), strict=True):
        elements += build_operator_node((output_x, y), 5, "", colour)
    return [*elements, TextElement(left + width, top + height / 2, "softmax", "right", "muted")]
