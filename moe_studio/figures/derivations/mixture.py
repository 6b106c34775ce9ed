"""The derivation of a softmax mixture: gate outputs, their weighted sum and responsibilities."""

from math import prod

import numpy as np

from moe_studio.figures.derivations.gates import (
    build_expert_selection_steps,
    build_gate_steps,
    build_gate_table,
)
from moe_studio.figures.derivations.gradient_step import build_gradient_step_hint
from moe_studio.figures.derivations.likelihood import build_likelihood_derivation
from moe_studio.figures.derivations.tab import build_sum_derivation
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.shared.forward_pass import ForwardPass, compute_forward_pass
from moe_studio.figures.spec.arithmetic import format_fixed
from moe_studio.figures.spec.description import Block, DerivationStep, TableRow
from moe_studio.learning.networks.outputs import compute_log_softmax
from moe_studio.machines.mixture_model import MixtureModel


def build_mixture_derivation(scene: Scene) -> list[Block]:
    model = scene.cast_model(MixtureModel)
    forward_pass = compute_forward_pass(scene)
    if model.gate_tree.depth == 1:
        logits = model.compute_gate_logits(scene.step, forward_pass.probe.x)
        names = [scene.get_member_name(index) for index in range(model.gate_tree.leaf_count)]
        weight_steps, gate_rows = build_gate_steps(logits[0, :, 0], names)
    else:
        weight_steps, gate_rows = _build_hierarchy_steps(scene, model, forward_pass)
    weight_steps += build_expert_selection_steps(scene, forward_pass)
    sum_derivation, products_table = build_sum_derivation(scene, forward_pass, weight_steps)
    return [
        sum_derivation,
        build_gate_table(gate_rows),
        products_table,
        *build_gradient_step_hint(scene),
        *build_likelihood_derivation(scene.unmuted_scene),
    ]


def _build_hierarchy_steps(
    scene: Scene, model: MixtureModel, forward_pass: ForwardPass
) -> tuple[list[DerivationStep], list[TableRow]]:
    """Return the steps of the gates on the path to the top expert, and table rows for all gates."""
    tree = model.gate_tree
    logits = model.compute_gate_logits(scene.step, forward_pass.probe.x)
    steps_by_gate = []
    table_rows = []
    for gate_index, gate_logits in enumerate(logits):
        names = [f"gate {gate_index + 1}, branch {index + 1}" for index in range(tree.branching)]
        gate_steps, gate_rows = build_gate_steps(gate_logits[:, 0], names)
        steps_by_gate.append(gate_steps)
        table_rows += gate_rows

    top_expert = int(forward_pass.mixing_weights.argmax())
    steps = []
    path_outputs = []
    for depth, level_slice in enumerate(tree.iter_level_slices()):
        experts_per_branch = tree.branching ** (tree.depth - depth - 1)
        node_index, branch_index = divmod(top_expert // experts_per_branch, tree.branching)
        gate_index = level_slice.start + node_index
        steps += steps_by_gate[gate_index]
        gate_outputs = np.exp(compute_log_softmax(logits[gate_index]))
        path_outputs.append(float(gate_outputs[branch_index, 0]))
    product_text = " × ".join(map(format_fixed, path_outputs))
    name = f"The gate output for {scene.get_member_name(top_expert)}, along its path"
    steps.append(DerivationStep(name, f"g = {product_text} = {format_fixed(prod(path_outputs))}"))
    return steps, table_rows
