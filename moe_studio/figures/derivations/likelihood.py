"""The derivation of a mixture's likelihood and responsibilities (Bayes' rule) at the probe."""

from dataclasses import replace

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.figures.derivations.tab import to_ascii_minus
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.shared.forward_pass import ForwardPass, compute_forward_pass
from moe_studio.figures.spec.arithmetic import (
    describe_remainder,
    format_fixed,
    format_operand,
    format_significant,
    format_truncated_sum,
)
from moe_studio.figures.spec.description import (
    Block,
    Derivation,
    DerivationStep,
    Table,
    TableRow,
    Text,
)
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.figures.spec.palette import make_swatch
from moe_studio.learning.networks.outputs import OUTPUT_LAYERS
from moe_studio.learning.training.objectives import LikelihoodObjective
from moe_studio.machines.mixture_model import MixtureModel


def build_likelihood_derivation(scene: Scene) -> list[Block]:
    """Return the derivation at the same weights as the Responsibility map. `scene` is unmuted."""
    model = scene.cast_model(MixtureModel)
    if not isinstance(model.objective, LikelihoodObjective):
        text = "Under squared error the experts have one joint error, and no responsibilities."
        return [Text(text, "muted")]
    forward_pass = compute_forward_pass(scene)
    row = _build_probe_row(scene, forward_pass)
    source_step = model.get_responsibility_step(scene.step)
    source_scene = Scene(scene.run, replace(scene.view, step=source_step))
    log_likelihoods = model.compute_log_likelihoods(source_step, row)[:, 0].astype(float)
    # Convert the density from per standard deviation to per unit of the target.
    likelihoods = np.exp(log_likelihoods) / scene.fold.preprocessor.target_scale
    gate_outputs = source_scene.committee.compute_mixing_weights(row.x)[:, 0].astype(float)
    if not gate_outputs @ likelihoods:
        return [Text("Every expert gives this target a likelihood of almost 0.", "muted")]
    conjunction = "were" if forward_pass.probe.row_index is None else "with"
    condition = f"{conjunction} the target {_format_target(scene, row)}"

    if source_scene.committee.top_k == 1:
        expert_index = int(gate_outputs.argmax())
        steps = _build_expert_steps(source_scene, row, [expert_index], likelihoods)
        steps += _build_log_likelihood_steps(scene, likelihoods[expert_index])
        return [Derivation(f"The likelihood, {condition}", steps)]

    top_experts = np.argsort(-gate_outputs * likelihoods)[: len(forward_pass.visible_members)]
    expert_indices = [index for index in sorted(top_experts.tolist()) if gate_outputs[index]]
    steps = _build_expert_steps(source_scene, row, expert_indices, likelihoods)
    steps += _build_bayes_steps(scene, expert_indices, gate_outputs, likelihoods)
    steps += _build_log_likelihood_steps(scene, gate_outputs @ likelihoods)
    table = _build_responsibilities_table(source_scene, row, gate_outputs, likelihoods)
    title = f"The responsibilities, {condition}"
    if source_step != scene.step:
        title = f"The responsibilities that this M step was fitted to, {condition}"
        table = replace(table, caption="These are the E step's numbers, from before this M step.")
    return [Derivation(title, steps), table]


def _build_probe_row(scene: Scene, forward_pass: ForwardPass) -> PreparedRows:
    """Return the probe with its target. If it is not a data row, the prediction is the target."""
    probe = forward_pass.probe
    if probe.row_index is not None:
        return scene.fold.preprocessor.transform_rows(scene.dataset, np.array([probe.row_index]))
    class_count = len(scene.dataset.classes)
    if class_count:
        return PreparedRows(probe.x, np.array([forward_pass.predicted_class]), class_count)
    return PreparedRows(probe.x, scene.committee(probe.x)[0], class_count)


def _format_target(scene: Scene, row: PreparedRows) -> str:
    if row.class_count:
        return elide_text(scene.dataset.classes[row.y[0]])
    return _format_in_target_units(scene, row.targets[0, 0])


def _format_in_target_units(scene: Scene, standardised_value: float) -> str:
    """Return the value in the target's units, with two more decimal places than a prediction."""
    preprocessor = scene.fold.preprocessor
    value = preprocessor.target_mean + preprocessor.target_scale * float(standardised_value)
    return format_fixed(value, max(0, 4 - int(np.floor(np.log10(preprocessor.target_scale)))))


def _compute_expert_outputs(scene: Scene, row: PreparedRows, expert_index: int) -> Array:
    """Return the outputs that determine an expert's likelihood, scaled by any top-1 gate."""
    committee = scene.committee
    predictor = committee if committee.top_k == 1 else committee.members[expert_index]
    outputs = predictor(row.x)
    if committee.has_log_odds:
        outputs = OUTPUT_LAYERS[committee.activation].activate(outputs)
    return outputs[:, 0].astype(float)


def _format_expert_sds(scene: Scene) -> list[str]:
    """Return each expert's σ in the target's units. The list is empty for classification."""
    sds = scene.cast_model(MixtureModel).compute_expert_sds(scene.step, scene.train_rows)
    if sds is None:
        return []
    return [format_significant(scene.fold.preprocessor.target_scale * sd, 5) for sd in sds]


def _build_expert_steps(
    scene: Scene, row: PreparedRows, expert_indices: list[int], likelihoods: Array
) -> list[DerivationStep]:
    """Return one step per expert in `expert_indices`, which derives its likelihood of `row`."""
    output_name = scene.cast_model(MixtureModel).objective.output_name
    sd_texts = _format_expert_sds(scene)
    target_text = _format_target(scene, row)
    steps = []
    for index in expert_indices:
        outputs = _compute_expert_outputs(scene, row, index)
        subject = scene.get_member_name(index)
        if scene.committee.top_k == 1 and not scene.committee.has_hard_gate:
            subject += ", scaled by the gate"
        if output_name == "linear":
            sd_text = sd_texts[index]
            prediction_text = format_operand(_format_in_target_units(scene, outputs[0]))
            name = f"{subject}: the normal density about its prediction, with σ = {sd_text}"
            formula = (
                rf"\exp(−\frac{{1}}{{2}} × (({target_text} − {prediction_text}) / {sd_text})^2) / "
                rf"({sd_text} × \sqrt{{2 × π}}) = "
            )
        elif output_name == "logistic":
            targets = row.targets[:, 0]
            terms = [
                f"({target:.0f} − {format_fixed(output, 4)})^2"
                for target, output in zip(targets, outputs, strict=True)
            ]
            sum_text = format_truncated_sum(terms, np.square(targets - outputs).tolist())
            name = f"{subject}: from its squared error{describe_remainder(len(terms))}"
            formula = rf"\exp(−\frac{{1}}{{2}} × ({sum_text})) = "
        else:
            name = f"{subject}: its probability of {target_text}"
            formula = ""
        likelihood_text = format_significant(likelihoods[index])
        steps.append(DerivationStep(name, f"p_{{{index + 1}}} = {formula}{likelihood_text}"))
    return steps


def _build_bayes_steps(
    scene: Scene, expert_indices: list[int], gate_outputs: Array, likelihoods: Array
) -> list[DerivationStep]:
    """Return the mixture's likelihood, and the responsibility of each of `expert_indices`."""
    joint_likelihoods = gate_outputs * likelihoods
    total = joint_likelihoods.sum()
    total_text = format_significant(total)
    terms = [
        f"{format_significant(gate_output)} × {format_significant(likelihood)}"
        for gate_output, likelihood in zip(gate_outputs, likelihoods, strict=True)
    ]
    name = f"Each gate output × its expert's likelihood, summed{describe_remainder(len(terms))}"
    sum_text = format_truncated_sum(terms, joint_likelihoods.tolist())
    steps = [DerivationStep(name, f"L = {sum_text} = {total_text}")]
    for index in expert_indices:
        responsibility_text = format_fixed(joint_likelihoods[index] / total)
        name = f"The responsibility of {scene.get_member_name(index)}"
        expression = f"h_{{{index + 1}}} = {terms[index]} / {total_text} = {responsibility_text}"
        steps.append(DerivationStep(name, expression))
    return steps


def _build_log_likelihood_steps(scene: Scene, likelihood: float) -> list[DerivationStep]:
    """Return the probe's log likelihood, and the total that the JSON and the curves report."""
    model = scene.cast_model(MixtureModel)
    row_count = len(scene.train_rows)
    total = model.compute_total_log_likelihood(
        scene.fold.measure(scene.step).train_trace, row_count, scene.fold.preprocessor.target_scale
    )
    total_name = f"The same, summed over the {row_count:,} training rows"
    if model.get_responsibility_step(scene.step) != scene.step:
        total_name += " after this M step"
    return [
        DerivationStep(
            "The log likelihood",
            rf"\ln({format_significant(likelihood)}) = {format_fixed(np.log(likelihood))}",
        ),
        DerivationStep(total_name, rf"Σ\ \ln\ L = {format_fixed(total, 2)}"),
    ]


def _build_responsibilities_table(
    scene: Scene, row: PreparedRows, gate_outputs: Array, likelihoods: Array
) -> Table:
    sd_texts = _format_expert_sds(scene)
    total = gate_outputs @ likelihoods
    rows = []
    for index, (gate_output, likelihood) in enumerate(zip(gate_outputs, likelihoods, strict=True)):
        value_texts = [format_significant(gate_output)]
        if sd_texts:
            prediction = _compute_expert_outputs(scene, row, index)[0]
            value_texts += [_format_in_target_units(scene, prediction), sd_texts[index]]
        responsibility = gate_output * likelihood / total
        value_texts += [format_significant(likelihood), format_fixed(responsibility)]
        cells = [scene.get_member_name(index), *map(to_ascii_minus, value_texts)]
        rows.append(
            TableRow(cells, make_swatch(scene.get_member_colour(index)), member_index=index)
        )
    gaussian_headings = ("Prediction", "σ") if sd_texts else ()
    header = ("", "Gate g", *gaussian_headings, "Likelihood p", "Responsibility h")
    return Table("The responsibilities", header, rows)
