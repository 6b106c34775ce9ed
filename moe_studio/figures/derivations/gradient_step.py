"""One gradient descent step of the mixture in Bullinaria (2011), worked for one training row."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.figures.derivations.gates import build_gate_steps
from moe_studio.figures.derivations.mixture_gradient import (
    MixtureGradient,
    compute_mixture_gradient,
)
from moe_studio.figures.derivations.weight_update import (
    Weight,
    build_update_steps,
    build_weight_table,
    compute_learning_rate,
    format_factor,
    list_weights,
    select_weight,
)
from moe_studio.figures.scene.probe import resolve_probe
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import TabSpec
from moe_studio.figures.spec.arithmetic import (
    MAX_TERMS,
    describe_remainder,
    format_fixed,
    format_significant,
    format_truncated_sum,
    join_terms,
)
from moe_studio.figures.spec.description import Block, Derivation, DerivationStep, Link, Text
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.learning.training.objectives import SquaredErrorObjective
from moe_studio.machines.mixture_model import MixtureModel

SETTINGS_HINT = (
    "For a worked gradient step, set Objective to Squared error and Optimiser to Gradient descent, "
    "with a linear gate and Top k on Auto."
)
TABS_HINT = "Row error, Gate update and Expert update, under More, work through a gradient step."

#: Builds a tab from the gradient, a training row's index, and the timeline step of the gradient.
type _BlockBuilder = Callable[[Scene, MixtureGradient, int, int], list[Block]]


def _has_single_trained_gate(scene: Scene) -> bool:
    return scene.cast_model(MixtureModel).gate_tree.depth == 1 and scene.step_count > 1


def _has_gradient_step(scene: Scene) -> bool:
    """Return whether the run has the lecture's gate, error function and optimiser."""
    model = scene.cast_model(MixtureModel)
    return (
        _has_single_trained_gate(scene)
        and isinstance(model.objective, SquaredErrorObjective)
        and scene.run.experiment.training.optimiser == "gd"
        and not model.objective.top_k
        and not model.groups[1].architecture.hidden_count
    )


def build_gradient_step_hint(scene: Scene) -> list[Block]:
    """Return the text that names the tabs of the gradient step, or the settings that they need."""
    if not _has_single_trained_gate(scene):
        return []
    return [Text(TABS_HINT if _has_gradient_step(scene) else SETTINGS_HINT, "muted")]


def _build_tab(build_blocks: _BlockBuilder, scene: Scene) -> list[Block]:
    """Return the update that follows the displayed epoch or, at the last, the one before it."""
    scene = scene.unmuted_scene
    model = scene.cast_model(MixtureModel)
    if model.snapshots.has_diverged:
        return [Text("Training diverged. For a worked step, lower the learning rate.", "muted")]
    step = min(scene.step, scene.step_count - 2)
    epochs = _get_epochs(scene, step)
    gradient = compute_mixture_gradient(model, step, scene.train_rows)
    row = _find_training_row(scene)
    row_number = scene.dataset.row_numbers[scene.fold.split.train_indices[row]]
    note = (
        f"Row p = {row_number:,} is the training row nearest the probe, with standardised values."
    )
    if epochs[1] - epochs[0] > 1:
        note += (
            f" Epoch {epochs[0] + 1:,} was not stored: train for fewer epochs to compare the "
            "updates with the change that training made."
        )
    return [*build_blocks(scene, gradient, row, step), Text(note, "muted")]


def _get_epochs(scene: Scene, step: int) -> tuple[int, int]:
    """Return the epoch numbers of the snapshots `step` and `step + 1`."""
    return int(scene.model.step_numbers[step]), int(scene.model.step_numbers[step + 1])


def _build_error_blocks(
    scene: Scene, gradient: MixtureGradient, row: int, step: int
) -> list[Block]:
    title = f"A gradient step from epoch {_get_epochs(scene, step)[0]:,}: the error E"
    return [Derivation(title, _build_forward_steps(scene, gradient, step, row))]


def _find_training_row(scene: Scene) -> int:
    """Return the index in `scene.train_rows` of the probe's row, or else of the nearest row."""
    probe = resolve_probe(scene)
    matches = np.flatnonzero(scene.fold.split.train_indices == probe.row_index)
    if len(matches):
        return int(matches[0])
    return int(np.square(scene.train_rows.x - probe.x).sum(axis=0).argmin())


def _format_dot_product(left: Array, right: Array) -> str:
    terms = [f"{format_factor(a)} × {format_factor(b)}" for a, b in zip(left, right, strict=True)]
    return format_truncated_sum(terms, (left * right).tolist())


def _build_dot_product_step(name: str, symbol: str, left: Array, right: Array) -> DerivationStep:
    expression = (
        f"{symbol} = {_format_dot_product(left, right)} = {format_significant(left @ right)}"
    )
    return DerivationStep(name + describe_remainder(len(left)), expression)


def _list_output_names(scene: Scene) -> list[str]:
    return [elide_text(name) for name in scene.dataset.classes or [scene.dataset.target.name]]


def _list_expert_names(scene: Scene) -> list[str]:
    return [scene.get_member_name(index) for index in range(len(scene.committee.members))]


def _select_largest(values: Array) -> Sequence[int]:
    return sorted(np.argsort(-values, kind="stable")[:MAX_TERMS].tolist())


def _build_forward_steps(
    scene: Scene, gradient: MixtureGradient, step: int, row: int
) -> list[DerivationStep]:
    """Return the steps from the inputs of `row` to the error E, and the learning rate η."""
    expert_names = _list_expert_names(scene)
    gate_layer = gradient.gate_layer
    logits = gradient.gate_logits[:, row]
    steps = [
        _build_dot_product_step(
            f"Σ aᵢⱼxⱼ for {expert_names[index]}, bias included",
            f"u_{{{index + 1}}}",
            gate_layer.weights[index],
            gate_layer.inputs[:, row],
        )
        for index in _select_largest(logits)
    ]
    steps += build_gate_steps(logits, expert_names)[0]
    targets = gradient.targets[:, row]
    outputs = gradient.outputs[:, row]
    squared_residuals = np.square(targets - outputs)
    steps += [
        _build_dot_product_step(
            f"The output Σ gᵢyᵢ for {_list_output_names(scene)[index]}",
            "y",
            gradient.gate_outputs[:, row],
            gradient.expert_outputs[:, index, row],
        )
        for index in _select_largest(squared_residuals)
    ]
    squares = [
        f"({format_significant(target)} − {format_factor(output)})^{{2}}"
        for target, output in zip(targets, outputs, strict=True)
    ]
    squares_text = format_truncated_sum(squares, squared_residuals.tolist())
    row_error = gradient.row_errors[row]
    row_count = len(scene.train_rows)
    error_terms = [row_error, gradient.row_errors.sum() - row_error]
    error_name = f"This row, plus the other {row_count - 1:,}"
    if decay_penalty := scene.cast_model(MixtureModel).compute_decay_penalty(step):
        error_terms.append(decay_penalty)
        error_name += ", plus weight decay"
    learning_rate = scene.run.experiment.training.learning_rate
    return [
        *steps,
        DerivationStep(
            f"This row's error ½ Σ (t − y)²{describe_remainder(len(squares))}",
            rf"E(p) = \frac{{1}}{{2}} × ({squares_text})"
            f" = {format_significant(row_error)}",
        ),
        DerivationStep(
            error_name,
            f"E = {join_terms([format_significant(term) for term in error_terms])}"
            f" = {format_fixed(sum(error_terms))}",
        ),
        DerivationStep(
            "The learning rate, divided by the number of rows",
            f"η = {learning_rate:g} / {row_count} = "
            f"{format_significant(compute_learning_rate(scene))}",
        ),
    ]


def _list_input_names(scene: Scene) -> list[str]:
    return [elide_text(name, 20) for name in scene.fold.preprocessor.input_names]


def _build_gate_blocks(scene: Scene, gradient: MixtureGradient, row: int, step: int) -> list[Block]:
    weights = list_weights(gradient.gate_layer, _list_input_names(scene), _list_expert_names(scene))
    weight = select_weight(weights, scene.view.gate_weight_index)
    residuals = gradient.targets[:, row] - gradient.outputs[:, row]
    differences = gradient.expert_outputs[weight.unit, :, row] - gradient.outputs[:, row]
    gate_output = gradient.gate_outputs[weight.unit, row]
    steps = [
        _build_dot_product_step(
            f"Σ (t − y)(yᵢ − y), for {scene.get_member_name(weight.unit)}",
            "s",
            residuals,
            differences,
        ),
        DerivationStep(
            "∂E(p)/∂uᵢ = −gᵢ s",
            f"δ = −{format_factor(gate_output)} × {format_factor(residuals @ differences)}"
            f" = {format_significant(weight.layer.deltas[weight.unit, row])}",
        ),
        *build_update_steps(scene, weight, "a", row, _get_epochs(scene, step)),
    ]
    table = build_weight_table(
        scene,
        "The updates of the gate's weights",
        "a",
        weights,
        weight,
        lambda index: Link("curves", None, {"gate_weight_index": index}),
    )
    return [Derivation(f"The gate's weight a: {weight.name}", steps), table]


def _build_expert_blocks(
    scene: Scene, gradient: MixtureGradient, row: int, step: int
) -> list[Block]:
    """Return the update of a weight of the selected expert, or else of the row's top expert."""
    expert = scene.view.member_index
    if expert is None or not 0 <= expert < len(gradient.expert_layers):
        expert = int(gradient.gate_outputs[:, row].argmax())
    layers = gradient.expert_layers[expert]
    names = [_list_input_names(scene), _list_output_names(scene)]
    if len(layers) > 1:
        names.insert(1, [f"h{index + 1}" for index in range(len(layers[0].weights))])
    weights = [
        weight
        for index, layer in enumerate(layers)
        for weight in list_weights(layer, names[index], names[index + 1])
    ]
    weight = select_weight(weights, scene.view.expert_weight_index)
    if weight.layer is layers[-1]:
        steps = _build_output_delta_steps(scene, gradient, expert, [weight.unit], row)
    else:
        steps = _build_hidden_delta_steps(scene, gradient, expert, weight, row)
    steps += build_update_steps(scene, weight, "w", row, _get_epochs(scene, step))
    expert_name = scene.get_member_name(expert)
    table = build_weight_table(
        scene,
        f"The updates of {expert_name}'s weights",
        "w",
        weights,
        weight,
        lambda index: Link("curves", None, {"expert_weight_index": index}),
    )
    return [Derivation(f"{expert_name}'s weight w: {weight.name}", steps), table]


def _build_output_delta_steps(
    scene: Scene, gradient: MixtureGradient, expert: int, units: Sequence[int], row: int
) -> list[DerivationStep]:
    """Return the steps to the δ of the output `units` of `expert`."""
    output_name = scene.cast_model(MixtureModel).objective.output_name
    residuals = gradient.targets[:, row] - gradient.outputs[:, row]
    expert_outputs = gradient.expert_outputs[expert, :, row]
    steps = []
    if output_name == "softmax":
        name = "Σ (t − y) yᵢ, for the derivative of the expert's softmax"
        steps.append(_build_dot_product_step(name, "r", residuals, expert_outputs))
    for unit in units:
        residual_text = format_factor(residuals[unit])
        output_text = format_factor(expert_outputs[unit])
        if output_name == "softmax":
            formula = "−gᵢ yᵢ (t − y − r)"
            mean_text = format_factor(residuals @ expert_outputs)
            factors = f"{output_text} × ({residual_text} − {mean_text})"
        elif output_name == "logistic":
            formula = "−gᵢ (t − y) yᵢ (1 − yᵢ)"
            factors = f"{residual_text} × {output_text} × (1 − {output_text})"
        else:
            formula = "−gᵢ (t − y)"
            factors = residual_text
        delta = gradient.expert_layers[expert][-1].deltas[unit, row]
        steps.append(
            DerivationStep(
                f"δ of the output {_list_output_names(scene)[unit]}: {formula}",
                f"δ = −{format_factor(gradient.gate_outputs[expert, row])} × {factors}"
                f" = {format_significant(delta)}",
            )
        )
    return steps


def _build_hidden_delta_steps(
    scene: Scene, gradient: MixtureGradient, expert: int, weight: Weight, row: int
) -> list[DerivationStep]:
    """Return the steps that backpropagate the outputs' δ to the hidden unit of `weight`."""
    output_layer = gradient.expert_layers[expert][-1]
    outgoing_weights = output_layer.weights[:, weight.unit]
    output_deltas = output_layer.deltas[:, row]
    units = _select_largest(np.abs(outgoing_weights * output_deltas))
    activation = output_layer.inputs[weight.unit, row]
    return [
        *_build_output_delta_steps(scene, gradient, expert, units, row),
        _build_dot_product_step(
            f"Σ w δ over the outputs of h{weight.unit + 1}", "b", outgoing_weights, output_deltas
        ),
        DerivationStep(
            f"δ of the tanh unit h{weight.unit + 1}: (1 − h²) b",
            f"δ = (1 − {format_factor(activation)}^{{2}}) × "
            f"{format_factor(outgoing_weights @ output_deltas)}"
            f" = {format_significant(weight.layer.deltas[weight.unit, row])}",
        ),
    ]


GRADIENT_STEP_TABS = tuple(
    TabSpec(
        panel="curves",
        key=key,
        title=title,
        build_blocks=partial(_build_tab, build_blocks),
        conditions=(_has_gradient_step,),
        uses_probe=True,
    )
    for key, title, build_blocks in (
        ("row_error", "Row error", _build_error_blocks),
        ("gate_update", "Gate update", _build_gate_blocks),
        ("expert_update", "Expert update", _build_expert_blocks),
    )
)
