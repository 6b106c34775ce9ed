"""The softmax gate as a single-layer network (Bullinaria, 2011), evaluated at the probe."""

import numpy as np

from moe_studio.figures.diagram.network import (
    DIAGRAM_HEIGHT,
    MAX_IO_NODES,
    build_io_node,
    build_weight_wires,
    compute_io_node_width,
    compute_y_positions,
    select_top_indices,
)
from moe_studio.figures.diagram.primitives import (
    DIAGRAM_WIDTH,
    build_operator_node,
    build_polyline,
)
from moe_studio.figures.scene.probe import format_input_value, resolve_probe
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.arithmetic import format_fixed, to_plain_text
from moe_studio.figures.spec.description import Diagram, DiagramNode, Stroke, TextElement
from moe_studio.figures.spec.palette import GATE_COLOUR
from moe_studio.learning.networks.network import DenseLayer
from moe_studio.learning.networks.outputs import compute_log_softmax

SUM_NODE_X = 420
SOFTMAX_X_RANGE = (555, 640)
OUTPUT_NODE_WIDTH = 190
HEADING_Y = DIAGRAM_HEIGHT + 14


def find_linear_gate_layer(scene: Scene) -> DenseLayer | None:
    """Return the gate's only layer if that is a softmax over all members, and otherwise `None`."""
    gate = scene.committee.gate
    structure = gate.describe_structure() if gate else None
    match structure:
        case (DenseLayer(activation="softmax") as layer,):
            root_layer = _get_root_layer(layer)
            return root_layer if len(root_layer.biases) == len(scene.committee.members) else None
        case _:
            return None


def _get_root_layer(layer: DenseLayer) -> DenseLayer:
    """Return the first gate of `layer`, which may be a stack of the gates of a hierarchy."""
    if layer.biases.ndim == 1:
        return layer
    return DenseLayer(layer.weights[0], layer.biases[0], layer.activation)


def build_gate_network_diagram(scene: Scene, layer: DenseLayer) -> Diagram:
    """Return the diagram of the softmax `layer` or, for a hierarchy, of its root gate."""
    layer = _get_root_layer(layer)
    is_flat = len(layer.biases) == len(scene.committee.members)
    input_names = scene.fold.preprocessor.input_names
    probe = resolve_probe(scene)
    logits = layer.weights @ probe.x + layer.biases[:, None]
    outputs = np.exp(compute_log_softmax(logits))[:, 0]
    output_indices = select_top_indices(outputs, MAX_IO_NODES)
    input_indices = select_top_indices(np.abs(layer.weights).sum(axis=0), MAX_IO_NODES - 1)
    input_nodes = [
        (input_names[index], format_input_value(scene, index, probe.raw_values[index]))
        for index in input_indices
    ]
    input_nodes.append(("bias", "1"))
    input_ys = compute_y_positions(len(input_nodes))
    output_ys = compute_y_positions(len(output_indices))
    input_width = compute_io_node_width([name for name, _ in input_nodes], 70)
    output_left = DIAGRAM_WIDTH - OUTPUT_NODE_WIDTH

    weights = np.column_stack([layer.weights[:, input_indices], layer.biases])[output_indices]
    elements = build_weight_wires(weights, (input_width, input_ys), (SUM_NODE_X - 14, output_ys))
    for (name, value_text), y in zip(input_nodes, input_ys, strict=True):
        elements += build_io_node((2, y), input_width, name, value_text)
    for index, y in zip(output_indices, output_ys, strict=True):
        colour = scene.get_member_colour(index) if is_flat else GATE_COLOUR
        name = scene.get_member_name(index) if is_flat else f"Branch {index + 1}"
        subscript = to_plain_text(f"_{{{index + 1}}}")
        logit_text = f"u{subscript} = {format_fixed(logits[index, 0], 2)}"
        output_stroke = Stroke(colour, 1.6 + 7 * float(outputs[index]))
        elements += [
            build_polyline(Stroke(colour, 1.6), (SUM_NODE_X, y), (SOFTMAX_X_RANGE[0], y)),
            build_polyline(output_stroke, (SOFTMAX_X_RANGE[1], y), (output_left, y)),
            *build_operator_node((SUM_NODE_X, y), 14, "Σ", colour),
            TextElement(SUM_NODE_X + 20, y - 12, logit_text),
            *build_io_node(
                (output_left, y),
                OUTPUT_NODE_WIDTH,
                name,
                f"g{subscript} = {format_fixed(outputs[index], 2)}",
            ),
        ]
    softmax_y_range = (output_ys[0] - 22, output_ys[-1] + 22)
    elements += [
        DiagramNode(SOFTMAX_X_RANGE, softmax_y_range, Stroke(GATE_COLOUR, 2)),
        TextElement(sum(SOFTMAX_X_RANGE) / 2, DIAGRAM_HEIGHT / 2, "softmax", "centre"),
    ]
    for x, heading in (
        (input_width / 2, "inputs xⱼ"),
        ((input_width + SUM_NODE_X) / 2, "weights aᵢⱼ"),
        (SUM_NODE_X + 60, "uᵢ = Σⱼ aᵢⱼ xⱼ"),
        (output_left + 70, "gᵢ = exp(uᵢ) / Σₖ exp(uₖ)"),
    ):
        elements.append(TextElement(x, HEADING_Y, heading, "centre", "muted"))

    caption = (
        f"The {'gate' if is_flat else 'root gate'} at the probe. Blue is positive and brown "
        "negative; a thicker line is a larger weight, on standardised inputs."
    )
    if len(input_indices) < len(input_names):
        caption += f" The {len(input_indices)} strongest inputs of {len(input_names):,} are drawn."
    if len(output_indices) < len(outputs):
        caption += f" The {len(output_indices)} largest outputs of {len(outputs):,} are drawn."
    title = "The gate as a single-layer network"
    return Diagram(title, DIAGRAM_WIDTH, HEADING_Y + 12, elements, caption)
