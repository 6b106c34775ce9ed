"""The Working tab, its shared helpers, and the weighted sum that every committee computes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from moe_studio.common.tasks import Task
from moe_studio.figures.scene.probe import Probe, format_input_value
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import TabSpec
from moe_studio.figures.shared.bound import create_effective_bound_task
from moe_studio.figures.shared.forward_pass import ForwardPass, compute_forward_pass
from moe_studio.figures.spec.arithmetic import (
    describe_remainder,
    format_fixed,
    format_operand,
    format_truncated_sum,
    join_terms,
)
from moe_studio.figures.spec.description import Block, Derivation, DerivationStep, Table, TableRow
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.figures.spec.palette import make_swatch

#: The maximum row count of a table on the screen. Exported tables are complete.
MAX_LISTED_ROWS = 32


def create_derivation_tab_spec(build_blocks: Callable[[Scene], list[Block]]) -> TabSpec:
    return TabSpec(
        panel="curves",
        key="working",
        title="Working",
        build_blocks=build_blocks,
        uses_probe=True,
        is_primary=True,
        create_pending_task=_create_fold_bound_task,
    )


def _create_fold_bound_task(scene: Scene) -> Task[None] | None:
    return create_effective_bound_task(Scene(scene.run, replace(scene.view, shows_mean=False)))


def describe_probe(scene: Scene, probe: Probe) -> str:
    """Return the probe's row number, if it has one, and its first three input values."""
    input_names = scene.fold.preprocessor.input_names
    value_texts = [
        f"{elide_text(name, 16)} = {format_input_value(scene, index, probe.raw_values[index])}"
        for index, name in enumerate(input_names[:3])
    ]
    if len(input_names) > 3:
        value_texts.append("…")
    label = "the probe"
    if probe.row_index is not None:
        label = f"row {scene.dataset.row_numbers[probe.row_index]:,}"
    return f"{label} ({', '.join(value_texts)})"


def describe_truncation(visible_count: int, total_count: int) -> str:
    """Return a caption sentence with a leading space if a table is truncated, and "" otherwise."""
    if visible_count < total_count:
        return f" Copy or save the table for all {total_count:,} lines."
    return ""


def to_ascii_minus(number_text: str) -> str:
    """Return `number_text` with ASCII minus signs, which spreadsheets can parse."""
    return number_text.replace("−", "-")


def build_sum_derivation(
    scene: Scene, forward_pass: ForwardPass, weight_steps: list[DerivationStep] | None = None
) -> tuple[Derivation, Table]:
    """Return the derivation of the committee's output at the probe, and the table of its terms.

    `weight_steps` derive the mixing weights, and precede the sum.
    """
    quantity = _describe_summed_quantity(scene, forward_pass)
    total = forward_pass.committee_outputs[forward_pass.output_index]
    total_text = forward_pass.format_prediction(total)
    sum_step = DerivationStep(
        f"The sum {quantity}{_describe_special_terms(scene, forward_pass)}",
        f"y = {join_terms(forward_pass.format_terms())} = {total_text}",
    )
    steps = [*(weight_steps or ()), sum_step]
    if scene.committee.has_log_odds:
        steps.append(_build_probability_step(scene, forward_pass))
    derivation = Derivation(f"The prediction at {describe_probe(scene, forward_pass.probe)}", steps)
    return derivation, _build_products_table(scene, forward_pass, quantity, total_text)


def _describe_summed_quantity(scene: Scene, forward_pass: ForwardPass) -> str:
    """Return the phrase that follows "The sum", such as "in logits for A"."""
    classes = scene.dataset.classes
    if scene.committee.is_binary_logit:
        return f"in log-odds of {elide_text(classes[1])}"
    phrase = "of the predictions"
    if classes:
        phrase = f"for {elide_text(classes[forward_pass.output_index])}"
    return f"in logits {phrase}" if scene.committee.combines_logits else phrase


def _describe_special_terms(scene: Scene, forward_pass: ForwardPass) -> str:
    """Return a clause on the offset term and the term of the collapsed members, if they exist."""
    collapsed_count = len(forward_pass.collapsed_members)
    if forward_pass.offset is None:
        return f"; the last term is the sum of {collapsed_count:,}" if collapsed_count else ""
    if scene.committee.initial_prediction is not None:
        clause = "; the first term is the initial prediction"
    else:
        clause = "; the first term is the mean, times the remaining weight"
    if collapsed_count:
        clause += f", and the last is the sum of {collapsed_count:,}"
    return clause


def _build_products_table(
    scene: Scene, forward_pass: ForwardPass, quantity: str, total_text: str
) -> Table:
    """Return the table of each member's mixing weight, its output and their product."""
    member_count = len(forward_pass.mixing_weights)
    visible_count = scene.limit_row_count(member_count, MAX_LISTED_ROWS)
    rows = [TableRow(["Start", "", "", to_ascii_minus(term)]) for term in forward_pass.offset_terms]
    for index in range(visible_count):
        prediction = forward_pass.predictions[index, forward_pass.output_index]
        product = forward_pass.weighted_predictions[index]
        cells = [
            scene.get_member_name(index),
            forward_pass.format_weight(forward_pass.mixing_weights[index]),
            to_ascii_minus(forward_pass.format_prediction(prediction)),
            to_ascii_minus(forward_pass.format_prediction(product)),
        ]
        swatch = make_swatch(forward_pass.member_colours.get(index, scene.get_member_colour(index)))
        rows.append(TableRow(cells, swatch, member_index=index))
    total_weight_text = forward_pass.format_weight(forward_pass.mixing_weights.sum())
    rows.append(TableRow(["Sum", total_weight_text, "", to_ascii_minus(total_text)], is_bold=True))

    classes = scene.dataset.classes
    weight_heading = "Gate" if scene.model.is_gated else "Weight"
    header = ("", weight_heading, f"Output {quantity}" if classes else "Prediction", "Product")
    caption = "The class with the largest sum is predicted." if classes else ""
    if scene.committee.is_binary_logit:
        caption = (
            f"A sum above 0 predicts {elide_text(classes[1])}, and else {elide_text(classes[0])}."
        )
    caption += describe_truncation(visible_count, member_count)
    return Table("The products", header, rows, caption=caption.strip())


def _build_probability_step(scene: Scene, forward_pass: ForwardPass) -> DerivationStep:
    """Return the step from the summed logits to the probability of `forward_pass.output_index`."""
    class_index = forward_pass.output_index
    class_logit = forward_pass.committee_outputs[class_index]
    logits = forward_pass.committee_outputs[forward_pass.present_classes]
    name = f"The probability of {elide_text(scene.dataset.classes[class_index])}"
    if scene.committee.is_binary_logit:
        name += ", from its log-odds"
        expression = _format_logistic(class_logit)
    elif scene.committee.activation == "logistic":
        name += f": its logistic output over all classes'{describe_remainder(len(logits))}"
        outputs = np.exp(-np.logaddexp(0, -logits)).tolist()
        denominator = format_truncated_sum([_format_logistic(logit) for logit in logits], outputs)
        expression = f"({_format_logistic(class_logit)}) / ({denominator})"
    else:
        name += f": softmax of every class's sum{describe_remainder(len(logits))}"
        terms = [
            rf"\exp({format_fixed(logit)} − {format_operand(format_fixed(class_logit))})"
            for logit in logits
        ]
        expression = f"1 / ({format_truncated_sum(terms, np.exp(logits - class_logit).tolist())})"
    probability = scene.committee.predict_probabilities(forward_pass.probe.x)[class_index, 0]
    return DerivationStep(name, f"p = {expression} = {format_fixed(probability)}")


def _format_logistic(logit: float) -> str:
    return rf"1 / (1 + \exp({format_fixed(-logit)}))"


#: The Working tab of a committee whose mixing weights need no derivation.
SUM_DERIVATION_TAB = create_derivation_tab_spec(
    lambda scene: [*build_sum_derivation(scene, compute_forward_pass(scene))]
)
