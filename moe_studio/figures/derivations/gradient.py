"""The derivation of one gradient boosting round: residuals, a leaf's value and the new sum."""

from typing import cast

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.figures.derivations.tab import (
    MAX_LISTED_ROWS,
    build_sum_derivation,
    describe_truncation,
    to_ascii_minus,
)
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.shared.forward_pass import ForwardPass, compute_forward_pass
from moe_studio.figures.spec.arithmetic import (
    describe_remainder,
    format_operand,
    format_significant,
    format_truncated_sum,
)
from moe_studio.figures.spec.description import Block, Derivation, DerivationStep, Table, TableRow
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.learning.tree import DecisionTree
from moe_studio.machines.gradient import GradientBoostingModel, compute_residuals, get_damping


def build_gradient_derivation(scene: Scene) -> list[Block]:
    model = scene.cast_model(GradientBoostingModel)
    tree = cast(DecisionTree, model.members[scene.step])
    rows = scene.train_rows
    forward_pass = compute_forward_pass(scene)
    output_index = forward_pass.output_index
    target_scale = scene.fold.preprocessor.target_scale

    previous_scores = model.compute_scores_before(scene.step, rows.x)
    residuals = target_scale * compute_residuals(previous_scores, rows)[output_index]
    leaf_indices = tree.predict_output_indices(rows.x)
    probe_leaf_index = tree.predict_output_indices(forward_pass.probe.x)[0]
    steps = [
        _build_initial_step(scene, forward_pass),
        *_build_leaf_steps(scene, forward_pass, residuals[leaf_indices == probe_leaf_index]),
    ]

    leaf_outputs = tree.outputs[output_index, leaf_indices]
    if rows.class_count:
        title_suffix = f", for {elide_text(scene.dataset.classes[output_index])}"
        updated_scores = model.compute_scores_before(scene.step + 1, rows.x)
        updated_residuals = compute_residuals(updated_scores, rows)[output_index]
    else:
        title_suffix = ""
        updated_residuals = residuals - model.shrinkage * target_scale * leaf_outputs
    residuals_table = _build_residuals_table(
        scene, title_suffix, residuals, target_scale * leaf_outputs, updated_residuals
    )
    return [
        Derivation(f"Round {scene.step + 1}{title_suffix}", steps),
        residuals_table,
        *build_sum_derivation(scene, forward_pass),
    ]


def _build_initial_step(scene: Scene, forward_pass: ForwardPass) -> DerivationStep:
    """Return the step that computes the initial prediction F₀."""
    rows = scene.train_rows
    (value_text,) = forward_pass.offset_terms
    if not rows.class_count:
        total = scene.fold.preprocessor.to_target_units(rows.targets.astype(float)).sum()
        expression = f"F_{{0}} = {format_significant(total, 9)} / {len(rows)} = {value_text}"
        return DerivationStep(
            "The initial prediction: the mean of the training targets", expression
        )
    class_row_count = int((rows.y == forward_pass.output_index).sum())
    if rows.class_count == 2:
        name = "The initial prediction: the class's log-odds in the rows"
        denominator = len(rows) - class_row_count
    else:
        name = "The initial prediction: the log of the class's fraction of the rows"
        denominator = len(rows)
    if not class_row_count or not denominator:
        name = "The initial prediction, where a class has no rows"
        return DerivationStep(name, f"F_{{0}} = {value_text}")
    return DerivationStep(name, rf"F_{{0}} = \ln({class_row_count} / {denominator}) = {value_text}")


def _build_leaf_steps(
    scene: Scene, forward_pass: ForwardPass, leaf_residuals: Array
) -> list[DerivationStep]:
    """Return the steps from the residuals in the probe's leaf to that leaf's term of the sum."""
    row_count = len(leaf_residuals)
    terms = [format_significant(residual) for residual in leaf_residuals]
    sum_text = format_truncated_sum(terms, leaf_residuals.tolist())
    total_text = format_significant(leaf_residuals.sum(), 5)
    name = f"The residuals in the probe's leaf ({row_count:,}), summed"
    expression = f"R = {sum_text} = {total_text}" if row_count > 1 else f"R = {total_text}"
    steps = [DerivationStep(name + describe_remainder(row_count), expression)]

    value_text = format_significant(forward_pass.predictions[scene.step, forward_pass.output_index])
    if scene.train_rows.class_count:
        steps += _build_newton_steps(leaf_residuals, scene.train_rows.class_count, value_text)
    else:
        expression = f"v = {total_text} / {row_count} = {value_text}"
        steps.append(DerivationStep("The leaf's value is their mean", expression))

    shrinkage = forward_pass.mixing_weights[scene.step]
    product_text = "0"
    if scene.step not in scene.muted_members:
        product_text = format_significant(forward_pass.weighted_predictions[scene.step])
    expression = f"{shrinkage:g} × {format_operand(value_text)} = {product_text}"
    return [*steps, DerivationStep("Times the shrinkage, it is added to the sum", expression)]


def _build_newton_steps(
    leaf_residuals: Array, class_count: int, value_text: str
) -> list[DerivationStep]:
    """Return the Newton step from a leaf's residuals to its value, formatted as `value_text`."""
    magnitudes = np.abs(leaf_residuals)
    curvatures = magnitudes * (1 - magnitudes)
    damping = get_damping(class_count)
    terms = [f"{format_significant(p)} × {format_significant(1 - p)}" for p in magnitudes]
    sum_text = format_truncated_sum(terms, curvatures.tolist())
    name = f"Σ p (1 − p) over those rows{describe_remainder(len(terms))}"
    curvature_text = format_significant(curvatures.sum() + damping, 5)
    quotient = f"{format_operand(format_significant(leaf_residuals.sum(), 5))} / {curvature_text}"
    if class_count > 2:
        name = f"{damping:g} to damp the step, plus {name}"
        sum_text = f"{damping:g} + {sum_text}"
        quotient = f"({class_count} − 1) / {class_count} × {quotient}"
    return [
        DerivationStep(name, f"C = {sum_text} = {curvature_text}"),
        DerivationStep("The leaf's value, by one Newton step", f"v = {quotient} = {value_text}"),
    ]


def _build_residuals_table(
    scene: Scene,
    title_suffix: str,
    previous_residuals: Array,
    leaf_values: Array,
    updated_residuals: Array,
) -> Table:
    """Return the table of the three arrays, each of which has one value per training row."""
    dataset = scene.dataset
    train_indices = scene.fold.split.train_indices
    visible_count = scene.limit_row_count(len(train_indices), MAX_LISTED_ROWS)
    rows = []
    for index, row_index in enumerate(train_indices[:visible_count]):
        values = (previous_residuals[index], leaf_values[index], updated_residuals[index])
        cells = [
            f"{dataset.row_numbers[row_index]:,}",
            dataset.target.format_value(dataset.y[row_index]),
            *(to_ascii_minus(format_significant(value)) for value in values),
        ]
        rows.append(TableRow(cells))
    header = ("Row", dataset.target.name, "Residual before", "Its leaf's value", "Residual after")
    caption = describe_truncation(visible_count, len(train_indices)).strip()
    return Table(f"The residuals before and after{title_suffix}", header, rows, caption=caption)
