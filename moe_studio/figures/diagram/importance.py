"""Permutation importance: the change in a member's outputs when one input is shuffled."""

import numpy as np

from moe_studio.common.arrays import Array, select_spaced_indices
from moe_studio.figures.explanation.bars import InputBar, build_input_bar_chart
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.description import Figure, Text
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.learning.networks.network import DenseLayer
from moe_studio.learning.tree import LeafNode, SplitNode
from moe_studio.machines.framework.committee import Member

MAX_SAMPLE_ROWS = 200
MAX_PERMUTED_INPUTS = 60
MAX_PLOTTED_INPUTS = 8


def compute_permutation_importance(model: Member, x: Array) -> Array:
    """Return the mean absolute change in the outputs when each input is permuted.

    `x` has shape (input, row). Only the `MAX_PERMUTED_INPUTS` inputs with the highest estimated
    relevance are permuted; the others get 0.
    """
    x = x[:, select_spaced_indices(x.shape[1], MAX_SAMPLE_ROWS)].copy()
    importances = np.zeros(len(x))
    baseline_outputs = model(x)
    permutation = np.random.default_rng(0).permutation(x.shape[1])
    ranked_inputs = np.argsort(-_estimate_input_relevance(model, len(x)), kind="stable")
    for index in ranked_inputs[:MAX_PERMUTED_INPUTS]:
        original_values = x[index].copy()
        x[index] = original_values[permutation]
        importances[index] = np.abs(model(x) - baseline_outputs).sum(axis=0).mean()
        x[index] = original_values
    return importances


def select_importance_rows(scene: Scene, member_index: int) -> tuple[Array, str]:
    """Return the inputs of the training rows that a member is used for, and their description."""
    x = scene.train_rows.x
    if scene.model.is_gated and member_index >= 0:
        assignments = scene.unmuted_scene.committee.compute_soft_weights(x).argmax(axis=0)
        assigned_mask = assignments == member_index
        if assigned_mask.sum() > 1:
            return x[:, assigned_mask], "its own training rows"
    return x, "the training rows"


def build_importance_figure(scene: Scene, member_index: int, model: Member) -> Figure | Text:
    """Return a bar chart of the most important inputs, or a text if all importances are 0."""
    x, rows_description = select_importance_rows(scene, member_index)
    importances = compute_permutation_importance(model, x)
    if not importances.any():
        text = f"Shuffling one input among {rows_description} does not change its outputs."
        return Text(text, "muted")

    percentages = 100 * importances / importances.sum()
    bar_count = min(np.count_nonzero(percentages), MAX_PLOTTED_INPUTS)
    colour = scene.get_member_colour(member_index)
    bars = [
        InputBar(
            name=elide_text(scene.fold.preprocessor.input_names[index], 18),
            value=percentages[index],
            value_text=f"{percentages[index]:.0f}",
            colour=colour,
        )
        for index in np.argsort(-percentages, kind="stable")[:bar_count]
    ]
    return build_input_bar_chart(
        f"Permutation importance for {scene.get_member_name(member_index)}",
        "Relative importance (%)",
        bars,
        f"The change in its outputs when one input is shuffled among {rows_description}.",
    )


def _estimate_input_relevance(model: Member, input_count: int) -> Array:
    """Return a cheap score per input: its split count, or its magnitude in the first layer."""
    structure = model.describe_structure()
    if isinstance(structure, SplitNode | LeafNode):
        return np.bincount(_list_split_inputs(structure), minlength=input_count)
    first_layer = structure[0]
    if isinstance(first_layer, DenseLayer):
        magnitudes = np.abs(first_layer.weights)
    else:
        magnitudes = np.square(first_layer.centres)
    return np.asarray(magnitudes.reshape(-1, input_count).sum(axis=0))


def _list_split_inputs(node: SplitNode | LeafNode) -> list[int]:
    if isinstance(node, LeafNode):
        return []
    return [node.input_index, *_list_split_inputs(node.left), *_list_split_inputs(node.right)]
