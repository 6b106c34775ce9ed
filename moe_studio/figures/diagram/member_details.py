"""The Inside tab: the rules, the equations or the network of one member or of the gate."""

from collections.abc import Sequence

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.figures.diagram.data_units import (
    MAX_TABLE_ROWS,
    build_parameter_table,
    find_decision_path,
    format_leaf_cells,
    format_path_conditions,
    iter_rules,
)
from moe_studio.figures.diagram.importance import build_importance_figure
from moe_studio.figures.diagram.network import build_network_diagram
from moe_studio.figures.diagram.single_layer import build_gate_network_diagram
from moe_studio.figures.diagram.tree import build_tree_diagram
from moe_studio.figures.scene.probe import resolve_probe
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import TabSpec, has_selected_member
from moe_studio.figures.spec.arithmetic import format_weight, join_terms
from moe_studio.figures.spec.description import Block, Table, TableRow, Text
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.figures.spec.palette import get_class_marker, make_swatch
from moe_studio.learning.networks.network import MASKED_LOGIT, DenseLayer, Layers, Network
from moe_studio.learning.networks.radial_basis import RadialBasis
from moe_studio.learning.tree import LeafNode, SplitNode
from moe_studio.machines.framework.committee import Member
from moe_studio.machines.framework.data_units import convert_layers_to_data_units
from moe_studio.machines.framework.model import GATE_INDEX
from moe_studio.machines.framework.trained_network import TrainedNetwork
from moe_studio.machines.mixture_model import SoftmaxGates

#: The maximum number of equations, if they are complete and if their terms are truncated. The
#: parameter table lists every coefficient.
MAX_EQUATIONS = 8
MAX_TRUNCATED_EQUATIONS = 3
MAX_EQUATION_TERMS = 6
#: For a tree with more rules than this, the probe's decision path is displayed as well.
MAX_RULES_WITHOUT_PATH = 8
_ACTIVATION_DESCRIPTIONS = {
    "softmax": "Softmax turns these into probabilities that sum to 1.",
    "logistic": "Each passes through 1 / (1 + exp(−u)).",
    "linear": "",
}


def build_member_details_tab(scene: Scene) -> list[Block]:
    member_index = scene.view.member_index or 0
    committee = scene.committee
    model = committee.gate if member_index == GATE_INDEX else committee.members[member_index]
    assert model is not None
    structure = model.describe_structure()
    if isinstance(structure, SplitNode | LeafNode):
        diagram = build_tree_diagram(scene, member_index, structure)
        blocks: list[Block] = [diagram, *_build_rule_blocks(scene, member_index, structure)]
    else:
        blocks = _build_network_blocks(scene, member_index, model, structure)
    if scene.train_rows.input_count > 2:
        blocks.insert(1, build_importance_figure(scene, member_index, model))
    if member_index == GATE_INDEX and scene.points_setting_name:
        blocks.append(build_model_points_table(scene))
    return blocks


def build_model_points_table(scene: Scene) -> Table:
    """Return the table of the model's setup points, such as cluster centres, in data units."""
    preprocessor = scene.fold.preprocessor
    points = preprocessor.to_data_units(scene.setup_model.get_setup_points(scene.setup_iteration).T)
    row_labels = [
        (scene.get_member_name(index), make_swatch(scene.get_member_colour(index)))
        for index in range(len(points))
    ]
    title = scene.points_setting_name.capitalize()
    return build_parameter_table(
        scene, title, row_labels, preprocessor.input_names, points, preprocessor.scale, caption=""
    )


def _build_rule_blocks(scene: Scene, member_index: int, root: SplitNode | LeafNode) -> list[Block]:
    member_name = scene.get_member_name(member_index)
    rules = list(iter_rules(scene, root))
    splits, probe_leaf = find_decision_path(root, resolve_probe(scene).x[:, 0])
    path_conditions = format_path_conditions(scene, splits)
    leaf_headings, caption = _describe_leaf_columns(scene)
    rows = []
    for condition, leaf in rules[: scene.limit_row_count(len(rules), MAX_TABLE_ROWS)]:
        marker = get_class_marker(int(leaf.outputs.argmax())) if scene.dataset.classes else None
        cells = [condition, *format_leaf_cells(scene, leaf)]
        rows.append(TableRow(cells, marker, is_bold=leaf is probe_leaf))
    caption += " The probe's rule is bold."
    if len(rows) < len(rules):
        caption += f" Copy or save the table for all {len(rules):,} rules."
    table = Table(
        title=f"The rules of {member_name}",
        header=(f"{member_name}: if", *leaf_headings),
        rows=rows,
        caption=caption.strip(),
        text_columns=range(len(leaf_headings)),
    )
    if len(rules) <= MAX_RULES_WITHOUT_PATH:
        return [table]
    path_text = " → ".join([*path_conditions, ", ".join(format_leaf_cells(scene, probe_leaf))])
    return [Text(f"{member_name} has {len(rules):,} leaves. The probe's path: {path_text}."), table]


def _describe_leaf_columns(scene: Scene) -> tuple[tuple[str, ...], str]:
    """Return the headings for the cells of `format_leaf_cells`, and a caption for them."""
    classes = scene.dataset.classes
    is_additive = scene.committee.initial_prediction is not None
    if not classes:
        return (("then add",), "That is before shrinkage.") if is_additive else (("then",), "")
    if scene.committee.is_binary_logit:
        caption = (
            f"A leaf adds to the log-odds of {elide_text(classes[1])}. That is before shrinkage."
        )
        return ("then favour", "Log-odds"), caption
    if is_additive:
        return ("then favour", "Logit"), "The largest of the leaf's corrections, before shrinkage."
    return ("then", "Fraction"), "Fraction: that class's fraction of the row weight in the leaf."


def _build_network_blocks(
    scene: Scene, member_index: int, model: Member, layers: Layers
) -> list[Block]:
    """Return the equations of a linear model, or the diagram of a network, and their tables."""
    preprocessor = scene.fold.preprocessor
    input_names = preprocessor.input_names
    predicts_target = member_index != GATE_INDEX and not scene.dataset.classes
    data_unit_layers = convert_layers_to_data_units(layers, preprocessor, predicts_target)
    output_layer, output_names = _flatten_output_layer(scene, member_index, data_unit_layers[-1])
    output_scale = preprocessor.target_scale if predicts_target else 1.0
    # A constant input has the scale 0.
    input_weight_scales = np.append(1, 1 / np.where(preprocessor.scale, preprocessor.scale, 1))
    if len(layers) == 1:
        scales = output_scale * input_weight_scales
        blocks: list[Block] = [
            _build_equation_text(scene, member_index, output_layer, output_names, scales),
            _build_weights_table(
                scene, "Intercepts and slopes", output_layer, output_names, input_names, scales, ""
            ),
        ]
        if member_index == GATE_INDEX and output_layer.activation == "softmax":
            assert isinstance(layers[0], DenseLayer)
            blocks.insert(0, build_gate_network_diagram(scene, layers[0]))
        return blocks

    network = model.get_snapshot(-1) if isinstance(model, TrainedNetwork) else model
    network = network.root_network if isinstance(network, SoftmaxGates) else network
    assert isinstance(network, Network)
    unit_names = {index: f"h{index + 1}" for index in range(output_layer.weights.shape[1])}
    hidden_layer = layers[0]
    if isinstance(hidden_layer, RadialBasis):
        centres = preprocessor.to_data_units(hidden_layer.centres.T)
        hidden_table = build_parameter_table(
            scene,
            title="Centres",
            row_labels=[(name, None) for name in unit_names.values()],
            column_names=("Width", *input_names),
            values=np.hstack([hidden_layer.widths, centres]),
            column_scales=np.append(1, preprocessor.scale),
            caption="h = exp(−½ (distance / width)²), with distances in standard deviations.",
        )
    else:
        caption = (
            f"h = {hidden_layer.activation}(intercept + Σ weight × input), in the data's units."
        )
        hidden_table = _build_weights_table(
            scene,
            "Hidden units",
            data_unit_layers[0],
            unit_names,
            input_names,
            input_weight_scales,
            caption,
        )
    caption = f"intercept + Σ weight × h. {_describe_activation(scene, member_index, output_layer)}"
    scales = np.full(len(unit_names) + 1, output_scale)
    output_table = _build_weights_table(
        scene, "Outputs", output_layer, output_names, list(unit_names.values()), scales, caption
    )
    diagram = build_network_diagram(scene, member_index, network, output_names)
    return [diagram, hidden_table, output_table]


def _describe_activation(scene: Scene, member_index: int, layer: DenseLayer) -> str:
    description = _ACTIVATION_DESCRIPTIONS[layer.activation]
    if member_index != GATE_INDEX and scene.committee.combines_logits:
        return f"The committee first multiplies these by the gate. {description}"
    return description


def _flatten_output_layer(
    scene: Scene, member_index: int, layer: DenseLayer
) -> tuple[DenseLayer, dict[int, str]]:
    """Return `layer` with weights shaped (output, input), and its unmasked outputs' names."""
    names: Sequence[str] = scene.dataset.classes or [scene.dataset.target.name]
    if member_index == GATE_INDEX:
        names = [scene.get_member_name(index) for index in range(layer.biases.shape[-1])]
        if len(names) < len(scene.committee.members) and layer.biases.ndim == 1:
            names = [f"Root gate, branch {index + 1}" for index in range(len(names))]
        if layer.biases.ndim > 1 and len(layer.biases) > 1:
            names = [
                f"Gate {gate_index + 1}, branch {branch_index + 1}"
                for gate_index, branch_index in np.ndindex(layer.biases.shape)
            ]
    biases = layer.biases.ravel()
    flat_layer = DenseLayer(layer.weights.reshape(len(biases), -1), biases, layer.activation)
    is_masked = (biases < MASKED_LOGIT / 2) & (layer.activation != "linear")
    return flat_layer, {index: name for index, name in enumerate(names) if not is_masked[index]}


def _build_weights_table(
    scene: Scene,
    title: str,
    layer: DenseLayer,
    unit_names: dict[int, str],
    input_names: Sequence[str],
    scales: Array,
    caption: str,
) -> Table:
    """Return the table of the intercept and the weights of each unit in `unit_names`."""
    values = np.column_stack([layer.biases, layer.weights])[list(unit_names)]
    row_labels = [(name, None) for name in unit_names.values()]
    column_names = ("Intercept", *input_names)
    return build_parameter_table(scene, title, row_labels, column_names, values, scales, caption)


def _build_equation_text(
    scene: Scene, member_index: int, layer: DenseLayer, output_names: dict[int, str], scales: Array
) -> Text:
    """Return one equation per output, limited to the terms with the largest standardised slopes."""
    preprocessor = scene.fold.preprocessor
    is_truncated = layer.weights.shape[1] > MAX_EQUATION_TERMS
    max_equations = MAX_TRUNCATED_EQUATIONS if is_truncated else MAX_EQUATIONS
    lines = [f"{scene.get_member_name(member_index)}, written out:"]
    for output_index, name in list(output_names.items())[:max_equations]:
        slopes = layer.weights[output_index]
        ranked_inputs = np.argsort(-np.abs(slopes * preprocessor.scale))
        terms = [format_weight(layer.biases[output_index], scales[0])]
        terms += [
            f"{format_weight(slopes[index], scales[index + 1])} × "
            f"{elide_text(preprocessor.input_names[index])}"
            for index in sorted(ranked_inputs[:MAX_EQUATION_TERMS])
        ]
        if is_truncated:
            terms.append("…")
        left_side = elide_text(name) if layer.activation == "linear" else f"u({elide_text(name)})"
        lines.append(f"{left_side} = {join_terms(terms)}")
    if len(output_names) > max_equations:
        lines.append("…")
    lines.append(_describe_activation(scene, member_index, layer))
    return Text("\n".join(lines).strip())


def _has_selected_member_or_gate(scene: Scene) -> bool:
    return has_selected_member(scene) or (
        scene.view.member_index == GATE_INDEX and scene.model.is_gated
    )


MEMBER_DETAILS_TAB = TabSpec(
    panel="map",
    key="inside",
    title="Inside",
    build_blocks=build_member_details_tab,
    conditions=(_has_selected_member_or_gate,),
    uses_probe=True,
)
