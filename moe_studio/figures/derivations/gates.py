"""The derivation of gate outputs from logits, and of the experts' mixing weights from those."""

from collections.abc import Sequence

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.figures.derivations.tab import to_ascii_minus
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.shared.forward_pass import ForwardPass
from moe_studio.figures.spec.arithmetic import (
    MAX_TERMS,
    describe_remainder,
    format_fixed,
    format_operand,
    format_significant,
    format_truncated_sum,
)
from moe_studio.figures.spec.description import DerivationStep, Table, TableRow

#: If the largest logit exceeds this magnitude, it is subtracted from all. Softmax is unaffected.
MAX_UNSHIFTED_LOGIT = 8


def build_gate_steps(
    logits: Array, names: Sequence[str], is_logistic: bool = False
) -> tuple[list[DerivationStep], list[TableRow]]:
    """Return the steps for the largest gate outputs, and a `build_gate_table` row per logit."""
    logits = logits.astype(float)
    visible_indices = sorted(np.argsort(-logits, kind="stable")[:MAX_TERMS])
    logits_name = "The logits"
    if not is_logistic and abs(logits.max()) > MAX_UNSHIFTED_LOGIT:
        logits_name += f", minus the largest ({format_fixed(logits.max())})"
        logits = logits - logits.max()
    logits_text = r",\ \ ".join(
        f"u_{{{index + 1}}} = {format_fixed(logits[index])}" for index in visible_indices
    )

    if is_logistic:
        sum_name = "Their logistic values"
        numerators = np.exp(-np.logaddexp(0, -logits))
        terms = [rf"1 / (1 + \exp({format_fixed(-logit)}))" for logit in logits]
    else:
        sum_name = "Softmax: their exponentials"
        numerators = np.exp(logits)
        terms = [rf"\exp({format_fixed(logit)})" for logit in logits]
    total = max(float(numerators.sum()), 1e-300)
    total_text = format_significant(total)

    steps = [
        DerivationStep(logits_name, logits_text),
        DerivationStep(
            f"{sum_name}, summed{describe_remainder(len(terms))}",
            f"S = {format_truncated_sum(terms, numerators.tolist())} = {total_text}",
        ),
    ]
    for index in visible_indices:
        output_text = format_fixed(numerators[index] / total)
        expression = f"g_{{{index + 1}}} = {terms[index]} / {total_text} = {output_text}"
        steps.append(DerivationStep(f"The gate output for {names[index]}", expression))
    rows = []
    for name, logit, numerator in zip(names, logits, numerators, strict=True):
        cells = [
            name,
            to_ascii_minus(format_fixed(logit)),
            to_ascii_minus(format_significant(numerator)),
            format_fixed(numerator / total),
        ]
        rows.append(TableRow(cells))
    return steps, rows


def build_gate_table(rows: Sequence[TableRow], is_logistic: bool = False) -> Table:
    header = ("", "Logit u", "1 / (1 + exp(−u))" if is_logistic else "exp(u)", "Gate output")
    return Table("From logits to gate outputs", header, rows)


def build_expert_selection_steps(scene: Scene, forward_pass: ForwardPass) -> list[DerivationStep]:
    """Return the steps that apply muting, top-k selection and hard gating, where they are used."""
    committee = scene.committee
    top_expert = int(forward_pass.mixing_weights.argmax())
    steps = []
    if scene.muted_members:
        steps.append(_build_muting_step(scene, forward_pass, top_expert))
    if committee.top_k == 1 and not committee.has_hard_gate:
        steps += _build_top_one_steps(scene, forward_pass, top_expert)
    elif committee.top_k is not None and committee.top_k > 1:
        steps += _build_top_k_steps(scene, forward_pass)
    if committee.has_hard_gate:
        name = f"The gate selects {scene.get_member_name(top_expert)}, and the others get 0"
        steps.append(DerivationStep(name, f"g_{{{top_expert + 1}}} = 1"))
    return steps


def _build_muting_step(
    scene: Scene, forward_pass: ForwardPass, expert_index: int
) -> DerivationStep:
    """Return the step that renormalises one expert's gate output over the unmuted experts."""
    unmuted_committee = scene.unmuted_scene.committee
    gate_outputs = unmuted_committee.compute_soft_weights(forward_pass.probe.x)[:, 0].astype(float)
    output_text = format_significant(gate_outputs[expert_index])
    total_text = format_significant(np.delete(gate_outputs, scene.muted_members).sum())
    weight_text = format_fixed(forward_pass.gate_weights[expert_index])
    return DerivationStep(
        f"Without {scene.muted_names}, the other gate outputs are renormalised",
        f"g_{{{expert_index + 1}}} = {output_text} / {total_text} = {weight_text}",
    )


def _build_top_one_steps(
    scene: Scene, forward_pass: ForwardPass, expert_index: int
) -> list[DerivationStep]:
    scaled_quantity = "logits" if scene.committee.combines_logits else "output"
    weight_text = forward_pass.format_weight(forward_pass.mixing_weights[expert_index])
    name = f"Only the largest gate output counts, and it scales its expert's {scaled_quantity}"
    steps = [DerivationStep(name, f"g_{{{expert_index + 1}}} = {weight_text}")]
    if forward_pass.offset is not None:
        mean_text = forward_pass.format_prediction(scene.fold.preprocessor.target_mean)
        name = "The remaining weight goes to the mean of the training targets"
        product = f"(1 − {weight_text}) × {format_operand(mean_text)}"
        steps.append(DerivationStep(name, f"{product} = {forward_pass.offset_terms[0]}"))
    return steps


def _build_top_k_steps(scene: Scene, forward_pass: ForwardPass) -> list[DerivationStep]:
    """Return the steps that renormalise the k largest gate outputs."""
    selected_indices = np.flatnonzero(forward_pass.mixing_weights)
    gate_outputs = forward_pass.gate_weights[selected_indices].tolist()
    terms = [format_significant(output) for output in gate_outputs]
    total_text = format_significant(sum(gate_outputs))
    sum_step = DerivationStep(
        f"Only the top {scene.committee.top_k} gate outputs count{describe_remainder(len(terms))}",
        f"T = {format_truncated_sum(terms, gate_outputs)} = {total_text}",
    )
    weight_steps = [
        DerivationStep(
            f"The gate output for {scene.get_member_name(index)}, scaled by their sum",
            f"g_{{{index + 1}}} = {format_significant(forward_pass.gate_weights[index])} / "
            f"{total_text} = {format_fixed(forward_pass.mixing_weights[index])}",
        )
        for index in forward_pass.visible_members
        if index in selected_indices
    ]
    return [sum_step, *weight_steps]
