"""Formatting of a member's weights and tree splits in the original units of the data."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.figures.scene.probe import format_input_value
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.arithmetic import format_weight
from moe_studio.figures.spec.description import Marker, Table, TableRow
from moe_studio.figures.spec.formatting import format_number
from moe_studio.learning.tree import LeafNode, SplitNode

#: The maximum size of a table on the screen. Exported tables are complete.
MAX_TABLE_ROWS = 64
MAX_TABLE_COLUMNS = 12


def format_split_condition(scene: Scene, split: SplitNode, is_above: bool) -> str:
    """Return the condition of the right branch of `split` if `is_above`, else of the left."""
    preprocessor = scene.fold.preprocessor
    index = split.input_index
    name = preprocessor.input_names[index]
    if preprocessor.level_codes[index] >= 0:
        return name if is_above else f"not {name}"
    threshold = split.threshold * preprocessor.scale[index] + preprocessor.mean[index]
    return f"{name} {'>' if is_above else '≤'} {format_input_value(scene, index, threshold)}"


def skip_empty_splits(node: SplitNode | LeafNode) -> SplitNode | LeafNode:
    """Return `node`, or its first descendant that is not a split which sends every row left."""
    while isinstance(node, SplitNode) and node.threshold >= np.finfo(np.float32).max:
        node = node.left
    return node


def find_decision_path(
    root: SplitNode | LeafNode, x: Array
) -> tuple[list[tuple[SplitNode, bool]], LeafNode]:
    """Return each split that the row `x` passes, with whether it is above it, and then its leaf."""
    splits = []
    node = skip_empty_splits(root)
    while isinstance(node, SplitNode):
        is_above = float(x[node.input_index]) > node.threshold
        splits.append((node, is_above))
        node = skip_empty_splits(node.right if is_above else node.left)
    return splits, node


def format_path_conditions(scene: Scene, splits: Sequence[tuple[SplitNode, bool]]) -> list[str]:
    return [format_split_condition(scene, split, is_above) for split, is_above in splits]


def format_leaf_cells(scene: Scene, leaf: LeafNode) -> list[str]:
    """Return a leaf's class and its score or, for regression, its value in the target's units."""
    classes = scene.dataset.classes
    if scene.committee.is_binary_logit:
        return [classes[leaf.outputs.argmax()], f"{leaf.outputs[1]:z.3f}"]
    if classes:
        return [classes[leaf.outputs.argmax()], f"{leaf.outputs.max():.2f}"]
    preprocessor = scene.fold.preprocessor
    value = float(leaf.outputs[0]) * preprocessor.target_scale
    if scene.committee.initial_prediction is None:  # Otherwise the leaf is only a correction.
        value += preprocessor.target_mean
    return [format_number(float(value), preprocessor.target_scale)]


def iter_rules(
    scene: Scene,
    node: SplitNode | LeafNode,
    conditions: Mapping[tuple[int, bool], str] | None = None,
) -> Iterator[tuple[str, LeafNode]]:
    """Yield the formatted condition and the leaf for each leaf under `node`.

    `conditions` holds those of the ancestors, by (input index, `is_above`). A deeper condition
    with the same key is stricter, so it replaces the previous one.
    """
    conditions = conditions or {}
    node = skip_empty_splits(node)
    if isinstance(node, LeafNode):
        yield " and ".join(conditions.values()) or "always", node
    else:
        for is_above, child in ((False, node.left), (True, node.right)):
            condition = format_split_condition(scene, node, is_above)
            child_conditions = {**conditions, (node.input_index, is_above): condition}
            yield from iter_rules(scene, child, child_conditions)


def build_parameter_table(
    scene: Scene,
    title: str,
    row_labels: Sequence[tuple[str, Marker | None]],
    column_names: Sequence[str],
    values: Array,
    column_scales: Array,
    caption: str,
) -> Table:
    """Return a table of `values`, shaped (row, column). It is truncated except for export.

    `column_scales` holds the value in each column that corresponds to a standardised value of 1.
    """
    row_count = scene.limit_row_count(len(row_labels), MAX_TABLE_ROWS)
    column_count = scene.limit_row_count(len(column_names), MAX_TABLE_COLUMNS)
    rows = []
    for (name, marker), row_values in zip(row_labels[:row_count], values, strict=False):
        cells = [
            format_weight(value, scale, 6).replace("−", "-")
            for value, scale in zip(row_values[:column_count], column_scales, strict=False)
        ]
        rows.append(TableRow([name, *cells], marker))
    if (row_count, column_count) != (len(row_labels), len(column_names)):
        caption += (
            f" Copy or save the table for all {len(row_labels):,} × {len(column_names):,} numbers."
        )
    return Table(title, (title, *column_names[:column_count]), rows, caption=caption.strip())
