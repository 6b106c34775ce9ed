"""The combiner in the block diagram: a × node for each weight and a Σ node for each sum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from moe_studio.figures.diagram.primitives import (
    Position,
    build_operator_node,
    build_polyline,
    build_wire,
)
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.shared.forward_pass import ForwardPass
from moe_studio.figures.spec.arithmetic import format_fixed
from moe_studio.figures.spec.description import DiagramElement, Link, Stroke, TextElement
from moe_studio.figures.spec.palette import GATE_COLOUR

#: The x coordinate at which the members' output wires start.
MEMBER_OUTPUT_X = 440
#: The x coordinate of the final Σ node.
ROOT_SUM_X = 660
MAX_WIRE_WIDTH = 10


@dataclass(frozen=True)
class CombinerNode:
    """A node of the combiner tree: one member (a leaf), or the weighted sum of `children`."""

    member_indices: range
    children: Sequence[CombinerNode] = ()

    @property
    def depth(self) -> int:
        return max((1 + child.depth for child in self.children), default=0)


def build_combiner_tree(
    visible_members: Sequence[int], member_indices: range, branching_factor: int
) -> CombinerNode:
    """Return the tree over `visible_members`, omitting inner gates with one visible child.

    A `branching_factor` of 0 gives a flat tree.
    """
    if not branching_factor:
        leaves = [CombinerNode(range(index, index + 1)) for index in visible_members]
        return CombinerNode(member_indices, leaves)
    branch_size = len(member_indices) // branching_factor
    children = []
    for branch_index, group in groupby(
        visible_members, lambda index: (index - member_indices.start) // branch_size
    ):
        branch_members = list(group)
        if len(branch_members) > 1:
            branch_indices = member_indices[branch_index * branch_size :][:branch_size]
            child = build_combiner_tree(branch_members, branch_indices, branching_factor)
        else:
            child = CombinerNode(range(branch_members[0], branch_members[0] + 1))
        children.append(child.children[0] if len(child.children) == 1 else child)
    return CombinerNode(member_indices, children)


class CombinerLayout:
    """The wires and nodes of a combiner tree. `y_by_member` locates each member's output wire."""

    def __init__(
        self,
        scene: Scene,
        forward_pass: ForwardPass,
        root: CombinerNode,
        y_by_member: Mapping[int, float],
    ) -> None:
        self._scene = scene
        self._forward_pass = forward_pass
        self._y_by_member = y_by_member
        self._is_flat = root.depth == 1
        self._level_spacing = (ROOT_SUM_X - MEMBER_OUTPUT_X) / root.depth
        self.wires: list[DiagramElement] = []
        self.nodes: list[DiagramElement] = []
        #: The position of each × node, and the colour of the gate wire that connects to it.
        self.product_nodes: list[tuple[Position, str]] = []
        self.sum_position = self._add_subtree(root, 1.0)

    def build_collapsed_wire(self, y: float) -> list[DiagramElement]:
        """Return the wire from the collapsed members, horizontal until past the last × node."""
        stroke = self._build_wire_stroke(self._forward_pass.collapsed_members, "muted")
        last_product_x = max((x for (x, _), _ in self.product_nodes), default=MEMBER_OUTPUT_X)
        bend_position = (min(ROOT_SUM_X - 50, last_product_x + 20), y)
        return [
            build_polyline(stroke, (MEMBER_OUTPUT_X, y), bend_position),
            build_wire(bend_position, self.sum_position, stroke),
        ]

    def _build_wire_stroke(self, member_indices: Sequence[int], colour: str) -> Stroke:
        """Return a stroke whose width grows with the members' fraction of the total weight."""
        weights = self._forward_pass.mixing_weights
        weight_fraction = weights[member_indices].sum() / weights.sum()
        return Stroke(colour, 0.8 + MAX_WIRE_WIDTH * float(weight_fraction))

    def _add_subtree(self, node: CombinerNode, total_weight: float) -> Position:
        """Add the elements of `node`, and return the position of its output.

        `total_weight` is the sum of the mixing weights of the node's members.
        """
        if not node.children:
            return MEMBER_OUTPUT_X, self._y_by_member[node.member_indices.start]
        child_weights = [
            float(self._forward_pass.mixing_weights[child.member_indices].sum())
            for child in node.children
        ]
        child_positions = [
            self._add_subtree(child, weight)
            for child, weight in zip(node.children, child_weights, strict=True)
        ]
        sum_x = MEMBER_OUTPUT_X + self._level_spacing * node.depth
        sum_position = (sum_x, float(np.mean([y for _, y in child_positions])))
        for index, child in enumerate(node.children):
            if not self._is_flat:
                product_x = sum_x - self._level_spacing + 32
            elif self._scene.model.is_gated:
                product_x = MEMBER_OUTPUT_X + 34 + 36 * index
            else:
                product_x = MEMBER_OUTPUT_X + 34
            self._add_product_node(
                child,
                mixing_weight=child_weights[index] / total_weight if total_weight else 0.0,
                start=child_positions[index],
                position=(product_x, child_positions[index][1]),
                end=sum_position,
            )
        self.nodes += build_operator_node(sum_position, 13, "Σ", "foreground")
        return sum_position

    def _add_product_node(
        self,
        node: CombinerNode,
        mixing_weight: float,
        start: Position,
        position: Position,
        end: Position,
    ) -> None:
        """Add a labelled × node at `position`, with wires from `start` and to `end`."""
        scene = self._scene
        member_index = node.member_indices.start
        is_leaf = not node.children
        colour = self._forward_pass.member_colours[member_index] if is_leaf else GATE_COLOUR
        is_muted = is_leaf and member_index in scene.muted_members
        unmuted_count = len(self._forward_pass.mixing_weights) - len(scene.muted_members)
        tooltip = ""
        link = None
        if is_leaf and (is_muted or unmuted_count > 1):
            tooltip = f"{'Unmute' if is_muted else 'Mute'} {scene.get_member_name(member_index)}"
            muted_members = tuple(sorted({*scene.muted_members} ^ {member_index}))
            link = Link("map", "diagram", {"muted_members": muted_members})

        self.wires.append(build_polyline(Stroke(colour, 1.6), start, position))
        if not is_muted:
            stroke = self._build_wire_stroke(node.member_indices, colour)
            self.wires.append(build_wire(position, end, stroke))
        node_colour = "muted" if is_muted else colour
        self.nodes += build_operator_node(position, 10, "×", node_colour, tooltip, link)
        self.nodes.append(self._build_weight_label(mixing_weight, position, sum_y=end[1]))
        self.product_nodes.append((position, colour if self._is_flat else GATE_COLOUR))

    def _build_weight_label(
        self, mixing_weight: float, position: Position, sum_y: float
    ) -> TextElement:
        x, y = position
        is_gated = self._scene.model.is_gated
        text = format_fixed(mixing_weight, 2 if is_gated else self._forward_pass.weight_decimals)
        if self._is_flat:
            # With a gate, the last × nodes are near the Σ, so the label avoids their steep wires.
            return TextElement(x - 8 if is_gated else x, y - 21, text, "centre")
        # The label avoids both the gate wire and the node's output wire.
        return TextElement(x + 4, y - 20 if y <= sum_y else y + 20, text)
