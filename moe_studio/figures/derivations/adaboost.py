"""The derivation of one AdaBoost round: weighted error, vote weight and updated row weights."""

import numpy as np

from moe_studio.common.arrays import Array, compute_argmax
from moe_studio.figures.derivations.tab import (
    MAX_LISTED_ROWS,
    build_sum_derivation,
    describe_truncation,
    to_ascii_minus,
)
from moe_studio.figures.diagram.data_units import format_split_condition, iter_rules
from moe_studio.figures.scene.probe import format_input_value
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.shared.forward_pass import ForwardPass, compute_forward_pass
from moe_studio.figures.spec.arithmetic import (
    describe_remainder,
    format_fixed,
    format_significant,
    format_truncated_sum,
)
from moe_studio.figures.spec.description import Block, Derivation, DerivationStep, Table, TableRow
from moe_studio.figures.spec.palette import make_swatch
from moe_studio.learning.tree import LeafNode, SplitNode
from moe_studio.machines.adaboost import AdaBoostModel

#: The maximum number of rounds in the table on the screen.
MAX_LISTED_ROUNDS = 5
#: The table of row weights includes the input values only up to this input count.
MAX_LISTED_INPUTS = 2


def build_adaboost_derivation(scene: Scene) -> list[Block]:
    model = scene.cast_model(AdaBoostModel)
    rows = scene.train_rows
    previous_weights = model.compute_row_weights(scene.step, rows) / len(rows)
    outputs = model.members[scene.step](rows.x)
    misclassified_mask = compute_argmax(outputs) != rows.y

    # In the textbook form, a row's weight is multiplied by exp(−margin), and then divided by Z.
    steps = [_build_weighted_error_step(previous_weights[misclassified_mask])]
    if model.is_real:
        margins = model.output_transform(outputs)[rows.y, np.arange(len(rows))].astype(float)
        steps += _build_real_steps(previous_weights, margins)
    else:
        margins = np.where(misclassified_mask, -0.5, 0.5) * model.vote_weights[scene.step]
        steps += _build_discrete_steps(scene, model)
    unnormalised_weights = previous_weights * np.exp(-margins)
    updated_weights = unnormalised_weights / unnormalised_weights.sum()

    forward_pass = compute_forward_pass(scene)
    weight_steps = [] if model.is_real else _build_vote_weight_steps(scene, forward_pass)
    return [
        _build_rounds_table(scene, model),
        Derivation(f"Round {scene.step + 1}: {format_member_rule(scene, scene.step)}", steps),
        _build_row_weights_table(scene, misclassified_mask, previous_weights, updated_weights),
        *build_sum_derivation(scene, forward_pass, weight_steps),
    ]


def _build_vote_weight_steps(scene: Scene, forward_pass: ForwardPass) -> list[DerivationStep]:
    """Return the steps from the votes α to the mixing weights α / Σα of the visible members."""
    all_votes = scene.cast_model(AdaBoostModel).vote_weights[: scene.step + 1]
    vote_by_member = {
        index: vote for index, vote in enumerate(all_votes) if index not in scene.muted_members
    }
    votes = list(vote_by_member.values())
    sum_text = format_truncated_sum([format_fixed(vote) for vote in votes], votes, 6)
    total_text = format_fixed(sum(votes))
    name = f"The votes without {scene.muted_names}" if scene.muted_members else "The votes"
    sum_step = DerivationStep(
        f"{name}, summed{describe_remainder(len(votes))}",
        rf"Σ\ α = {sum_text} = {total_text}" if len(votes) > 1 else rf"Σ\ α = {total_text}",
    )
    weight_steps = [
        DerivationStep(
            f"The weight of {scene.get_member_name(index)}, α / Σα",
            f"w_{{{index + 1}}} = {format_fixed(vote_by_member[index])} / {total_text} = "
            + forward_pass.format_weight(forward_pass.mixing_weights[index]),
        )
        for index in forward_pass.visible_members
        if index in vote_by_member
    ]
    return [sum_step, *weight_steps]


def format_member_rule(scene: Scene, member_index: int) -> str:
    """Return a one-line summary of a member: a stump's whole rule, or a tree's root split."""
    structure = scene.cast_model(AdaBoostModel).members[member_index].describe_structure()
    if not isinstance(structure, SplitNode | LeafNode):
        return "a network"
    rules = list(iter_rules(scene, structure))
    class_names = [scene.dataset.classes[leaf.outputs.argmax()] for _, leaf in rules]
    if len(rules) == 1:
        return f"always {class_names[0]}"
    if len(rules) == 2:
        condition, _ = rules[0]
        return f"if {condition} then {class_names[0]}, else {class_names[1]}"
    assert isinstance(structure, SplitNode)
    return f"{len(rules)} leaves, first {format_split_condition(scene, structure, is_above=False)}"


def compute_normaliser(weighted_error: float, vote_weight: float, class_count: int = 2) -> float:
    """Return Z, for factors exp(∓α/2) with two classes, or SAMME's 1 and exp(α) with more."""
    if class_count > 2:
        if not weighted_error:
            return 1.0
        return float(1 - weighted_error + weighted_error * np.exp(vote_weight))
    return float(
        (1 - weighted_error) * np.exp(-vote_weight / 2) + weighted_error * np.exp(vote_weight / 2)
    )


def _count_classes(scene: Scene) -> int:
    """Return the number of classes that have training rows, but at least 2."""
    return max(2, int(scene.train_rows.class_mask.sum()))


def _build_weighted_error_step(misclassified_weights: Array) -> DerivationStep:
    row_count = len(misclassified_weights)
    terms = [format_significant(weight) for weight in misclassified_weights]
    sum_text = format_truncated_sum(terms, misclassified_weights.tolist())
    total_text = format_fixed(misclassified_weights.sum(), 4)
    return DerivationStep(
        f"The weight of the rows that it misclassifies{describe_remainder(row_count)}",
        f"ε = {sum_text} = {total_text}" if row_count > 1 else f"ε = {total_text}",
    )


def _build_discrete_steps(scene: Scene, model: AdaBoostModel) -> list[DerivationStep]:
    """Return the steps from the weighted error ε to the vote α and the row weight update."""
    error = model.weighted_errors[scene.step]
    vote = model.vote_weights[scene.step]
    class_count = _count_classes(scene)
    if not error:
        name = "With no training error, it gets a deciding vote"
        vote_step = DerivationStep(name, f"α = {format_fixed(vote)}")
    elif not model.mean_contributions[scene.step]:
        name = "Being no better than chance, it predicts alone"
        vote_step = DerivationStep(name, f"α = {format_fixed(vote)}")
    else:
        error_text = format_significant(error, 5)
        expression = rf"\ln((1 − {error_text}) / {error_text})"
        if class_count > 2:
            expression += rf" + \ln({class_count} − 1)"
        vote_step = DerivationStep("Its vote (SAMME)", f"α = {expression} = {format_fixed(vote)}")
    if class_count > 2:
        return [vote_step, *_build_samme_steps(error, vote, class_count)]
    return [vote_step, *_build_binary_steps(error, vote)]


def _build_binary_steps(error: float, vote: float) -> list[DerivationStep]:
    """Return the row weight update for two classes, in the textbook form with α / 2."""
    z = compute_normaliser(error, vote)
    z_text = format_significant(z)
    error_text = format_significant(error, 5)
    correct_factor = rf"\exp(−{format_fixed(vote / 2, 4)})"
    incorrect_factor = rf"\exp({format_fixed(vote / 2, 4)})"
    return [
        DerivationStep(
            "The textbooks' vote, ½ ln",
            rf"a = \frac{{1}}{{2}} × {format_fixed(vote)} = {format_fixed(vote / 2)}",
        ),
        DerivationStep(
            "The new weights, summed",
            f"Z = (1 − {error_text}) × {correct_factor} + {error_text} × {incorrect_factor} = "
            + z_text,
        ),
        DerivationStep(
            "A correct row's weight is multiplied by",
            f"{correct_factor} / {z_text} = {format_significant(np.exp(-vote / 2) / z)}",
        ),
        DerivationStep(
            "A misclassified row's weight is multiplied by",
            f"{incorrect_factor} / {z_text} = {format_significant(np.exp(vote / 2) / z)}",
        ),
    ]


def _build_samme_steps(error: float, vote: float, class_count: int) -> list[DerivationStep]:
    """Return the row weight update for more than two classes. It is empty if `error` is 0."""
    if not error:
        return []
    z = compute_normaliser(error, vote, class_count)
    z_text = format_significant(z)
    error_text = format_significant(error, 5)
    incorrect_factor = rf"\exp({format_fixed(vote, 4)})"
    return [
        DerivationStep(
            "The new weights, summed",
            f"Z = (1 − {error_text}) + {error_text} × {incorrect_factor} = {z_text}",
        ),
        DerivationStep(
            "A correct row's weight is multiplied by", f"1 / {z_text} = {format_significant(1 / z)}"
        ),
        DerivationStep(
            "A misclassified row's weight is multiplied by",
            f"{incorrect_factor} / {z_text} = {format_significant(np.exp(vote) / z)}",
        ),
    ]


def _build_real_steps(previous_weights: Array, margins: Array) -> list[DerivationStep]:
    """Return the normaliser Z of Real AdaBoost, with its three largest terms expanded."""
    weights = previous_weights * np.exp(-margins)
    top_indices = np.argsort(-weights)[:3]
    terms = [
        rf"{format_significant(previous_weights[index])} × \exp({format_fixed(-margins[index])})"
        for index in top_indices
    ]
    terms.append(format_significant(weights.sum() - weights[top_indices].sum()))
    name = "Each weight × exp(−½ log odds of its true class), summed"
    return [DerivationStep(name, f"Z = {' + '.join(terms)} = {format_significant(weights.sum())}")]


def _build_rounds_table(scene: Scene, model: AdaBoostModel) -> Table:
    round_count = scene.step + 1
    visible_count = scene.limit_row_count(round_count, MAX_LISTED_ROUNDS)
    class_count = _count_classes(scene)
    rows = []
    for index in range(round_count - visible_count, round_count):
        error = model.weighted_errors[index]
        vote = model.vote_weights[index]
        value_by_heading = {"ε": error}
        if model.is_real:
            value_by_heading["Mean absolute ½ log odds"] = model.mean_contributions[index]
        else:
            value_by_heading["Vote α"] = vote
            if class_count == 2:
                value_by_heading["½ α"] = vote / 2
            value_by_heading["Z"] = compute_normaliser(error, vote, class_count)
        cells = [str(index + 1), format_member_rule(scene, index)]
        cells += map(format_fixed, value_by_heading.values())
        swatch = make_swatch(scene.get_member_colour(index))
        rows.append(TableRow(cells, swatch, is_bold=index == scene.step))
    return Table(
        title="The rounds",
        header=("Round", "Rule", *value_by_heading),
        rows=rows,
        caption=describe_truncation(visible_count, round_count).strip(),
        text_columns=(0, 1),
    )


def _build_row_weights_table(
    scene: Scene, misclassified_mask: Array, previous_weights: Array, updated_weights: Array
) -> Table:
    dataset = scene.dataset
    preprocessor = scene.fold.preprocessor
    train_indices = scene.fold.split.train_indices
    visible_count = scene.limit_row_count(len(train_indices), MAX_LISTED_ROWS)
    input_names = []
    input_values = np.empty((visible_count, 0))
    if len(preprocessor.input_names) <= MAX_LISTED_INPUTS:
        input_names = list(preprocessor.input_names)
        input_values = preprocessor.to_data_units(scene.train_rows.x[:, :visible_count])

    rows = []
    for index, row_index in enumerate(train_indices[:visible_count].tolist()):
        is_misclassified = bool(misclassified_mask[index])
        input_cells = [
            format_input_value(scene, input_index, value)
            for input_index, value in enumerate(input_values[index])
        ]
        cells = [
            f"{dataset.row_numbers[row_index]:,}",
            *input_cells,
            dataset.classes[dataset.y[row_index]],
            "wrong" if is_misclassified else "right",
            to_ascii_minus(format_significant(previous_weights[index])),
            to_ascii_minus(format_significant(updated_weights[index])),
        ]
        rows.append(TableRow(cells, is_bold=is_misclassified))
    target_column = 1 + len(input_names)
    return Table(
        title="Sample weights before and after",
        header=(
            "Row",
            *input_names,
            dataset.target.name,
            "Member",
            "Weight before",
            "Weight after",
        ),
        rows=rows,
        caption=describe_truncation(visible_count, len(train_indices)).strip(),
        text_columns=(target_column, target_column + 1),
    )
