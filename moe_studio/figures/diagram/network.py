"""The diagram of one network, with weights as wires and hidden units as inset maps."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.figures.diagram.primitives import (
    DIAGRAM_WIDTH,
    Position,
    build_probe_inset,
    build_wire,
)
from moe_studio.figures.diagram.text_metrics import estimate_text_width
from moe_studio.figures.maps.grid import COARSE_RESOLUTION, get_grid
from moe_studio.figures.maps.rows import locate_probe
from moe_studio.figures.maps.thumbnails import get_cached_layers
from moe_studio.figures.scene.probe import format_input_value, resolve_probe
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.arithmetic import format_fixed
from moe_studio.figures.spec.description import (
    Diagram,
    DiagramElement,
    DiagramNode,
    Layer,
    Stroke,
    TextElement,
)
from moe_studio.figures.spec.formatting import elide_text, format_number
from moe_studio.figures.spec.palette import SIGN_COLOURS, to_rgb
from moe_studio.learning.networks.network import DenseLayer, Network
from moe_studio.learning.networks.radial_basis import RadialBasis

POSITIVE_COLOUR, NEGATIVE_COLOUR = SIGN_COLOURS
MAX_HIDDEN_UNITS = 8
MAX_IO_NODES = 6
DIAGRAM_HEIGHT = 330
UNIT_INSET_WIDTH = 64
#: The limits on the width of an input or output node.
MIN_IO_NODE_WIDTH = 150
MAX_IO_NODE_WIDTH = 290


def build_network_diagram(
    scene: Scene, member_index: int, network: Network, output_names: dict[int, str]
) -> Diagram:
    """Return the diagram of `network`, which must have a hidden layer, evaluated at the probe.

    `output_names` maps the index of each unmasked output to its name.
    """
    hidden_layer, output_layer = network.describe_structure()
    assert isinstance(output_layer, DenseLayer)
    preprocessor = scene.fold.preprocessor
    input_names = preprocessor.input_names
    probe = resolve_probe(scene)
    activations = _compute_hidden_activations(network, probe.x)[:, 0]
    outputs = network(probe.x)[:, 0]

    # Select the hidden units and inputs with the largest weights, and the largest outputs.
    unit_indices = select_top_indices(np.abs(output_layer.weights).sum(axis=0), MAX_HIDDEN_UNITS)
    if isinstance(hidden_layer, DenseLayer):
        hidden_weights = hidden_layer.weights[unit_indices]
    else:
        hidden_weights = np.zeros((len(unit_indices), len(input_names)))
    input_indices = select_top_indices(np.abs(hidden_weights).sum(axis=0), MAX_IO_NODES)
    unmasked_indices = list(output_names)
    output_indices = [
        unmasked_indices[index]
        for index in select_top_indices(outputs[unmasked_indices], MAX_IO_NODES)
    ]

    input_ys = compute_y_positions(len(input_indices))
    unit_ys = compute_y_positions(len(unit_indices))
    output_ys = compute_y_positions(len(output_indices))
    input_width = compute_io_node_width([input_names[index] for index in input_indices], 70)
    output_width = compute_io_node_width(
        list(output_names.values()), value_width=40 if len(output_names) > 1 else 70
    )
    output_left = DIAGRAM_WIDTH - output_width
    unit_centre_x = (input_width + DIAGRAM_WIDTH - output_width) / 2 - 28
    unit_left = unit_centre_x - UNIT_INSET_WIDTH / 2
    unit_right = unit_centre_x + UNIT_INSET_WIDTH / 2
    unit_height = min(48, DIAGRAM_HEIGHT / len(unit_indices) - 4)

    elements = build_weight_wires(
        hidden_weights[:, input_indices], (input_width, input_ys), (unit_left, unit_ys)
    )
    output_weights = output_layer.weights[np.ix_(output_indices, unit_indices)]
    elements += build_weight_wires(
        output_weights, (unit_right + 58, unit_ys), (output_left, output_ys)
    )
    for index, y in zip(input_indices, input_ys, strict=True):
        value_text = format_input_value(scene, index, probe.raw_values[index])
        elements += build_io_node((2, y), input_width, input_names[index], value_text)
    probe_position = locate_probe(scene, probe)
    for index, y in zip(unit_indices, unit_ys, strict=True):
        build_layers = partial(_build_activation_layers, scene, network, index)
        elements += build_probe_inset(
            scene,
            top_left=(unit_left, y - unit_height / 2),
            size=(UNIT_INSET_WIDTH, unit_height),
            layers=get_cached_layers(scene, (member_index, index), build_layers),
            probe_position=probe_position,
        )
        value_text = format_fixed(activations[index], 1 if activations[index] >= 100 else 2)
        elements += [
            TextElement(unit_right + 4, y - 8, f"h{index + 1}", colour="muted"),
            TextElement(unit_right + 4, y + 8, value_text),
        ]
    for index, y in zip(output_indices, output_ys, strict=True):
        if output_layer.activation == "linear":
            prediction = float(preprocessor.to_target_units(outputs[0]))
            value_text = format_number(prediction, preprocessor.target_scale)
        else:
            value_text = format_fixed(outputs[index], 2)
        elements += build_io_node((output_left, y), output_width, output_names[index], value_text)

    member_name = scene.get_member_name(member_index)
    caption = (
        f"{member_name} at the probe. Blue is positive and brown negative; a thicker line is a "
        "larger weight, on standardised inputs."
    )
    for noun, visible_count, total_count in (
        ("inputs", len(input_indices), len(input_names)),
        ("units", len(unit_indices), len(activations)),
        ("outputs", len(output_indices), len(output_names)),
    ):
        if visible_count < total_count:
            caption += f" The {visible_count} strongest {noun} of {total_count:,} are drawn."
    return Diagram(f"Inside {member_name}", DIAGRAM_WIDTH, DIAGRAM_HEIGHT, elements, caption)


def _compute_hidden_activations(network: Network, x: Array) -> Array:
    """Return activations shaped (unit, row). Radial units are Gaussians, not standardised."""
    activations = network.compute_activations(x)[0]
    transform = network.input_transform
    if isinstance(transform, RadialBasis):
        return np.asarray(activations * transform.scale + transform.mean)
    return activations


def select_top_indices(magnitudes: Array, max_count: int) -> list[int]:
    """Return the indices of the `max_count` largest `magnitudes`, in ascending index order."""
    return sorted(np.argsort(-magnitudes, kind="stable")[:max_count].tolist())


def compute_y_positions(node_count: int) -> Array:
    spacing = min(DIAGRAM_HEIGHT / node_count, 80)
    return np.asarray(DIAGRAM_HEIGHT / 2 + spacing * (np.arange(node_count) - (node_count - 1) / 2))


def build_weight_wires(
    weights: Array,
    start_positions: tuple[float, Array],
    end_positions: tuple[float, Array],
    max_extra_width: float = 4.5,
) -> list[DiagramElement]:
    """Return one wire per element of `weights`, shaped (end, start), with the largest on top.

    The positions are a shared x coordinate and one y coordinate per node. If all weights are 0,
    the wires indicate only the connections.
    """
    start_x, start_ys = start_positions
    end_x, end_ys = end_positions
    max_magnitude = np.abs(weights).max()
    sorted_entries = sorted(np.ndenumerate(weights), key=lambda entry: abs(entry[1]))
    wires: list[DiagramElement] = []
    for (end_index, start_index), weight in sorted_entries:
        magnitude = float(abs(weight) / max_magnitude) if max_magnitude else 0.0
        colour = POSITIVE_COLOUR if weight > 0 else NEGATIVE_COLOUR if weight < 0 else "muted"
        stroke = Stroke(colour, 0.7 + max_extra_width * magnitude, alpha=0.3 + 0.6 * magnitude)
        start = (start_x, float(start_ys[start_index]))
        end = (end_x, float(end_ys[end_index]))
        wires.append(build_wire(start, end, stroke))
    return wires


def compute_io_node_width(names: Sequence[str], value_width: float) -> float:
    name_width = max(estimate_text_width(elide_text(name)) for name in names)
    return float(np.clip(name_width + value_width + 22, MIN_IO_NODE_WIDTH, MAX_IO_NODE_WIDTH))


def build_io_node(
    position: Position, width: float, name: str, value_text: str
) -> list[DiagramElement]:
    """Return an input or output node. `position` is the midpoint of its left edge."""
    left, y = position
    name_width = max(20, width - 20 - estimate_text_width(value_text))
    return [
        DiagramNode((left, left + width - 2), (y - 15, y + 15), Stroke("muted", 1.6)),
        TextElement(left + 7, y, elide_text(name), max_width=name_width),
        TextElement(left + width - 9, y, value_text, "right", max_width=width - 40),
    ]


def _build_activation_layers(scene: Scene, network: Network, unit_index: int) -> list[Layer]:
    """Return a raster of one hidden unit: the colour is the sign, and the opacity the magnitude."""
    grid = get_grid(scene, COARSE_RESOLUTION // 2)
    activations = _compute_hidden_activations(network, grid.x)[unit_index]
    magnitudes = np.abs(activations) / max(1, np.abs(activations).max())
    colours = to_rgb([NEGATIVE_COLOUR, POSITIVE_COLOUR])[(activations > 0).astype(int)]
    return [grid.build_raster(colours, 0.85 * magnitudes)]
