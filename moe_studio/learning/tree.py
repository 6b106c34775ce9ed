"""Decision trees stored as arrays. scikit-learn fits all of them except two-class stumps."""

from dataclasses import dataclass
from math import log2
from typing import Any, Self

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.data.preprocessing import PreparedRows

#: The number of candidate splits that are scored at once, chosen to fit the cache.
SPLITS_PER_BLOCK = 30_000
#: The depth limit of a tree that is grown until its leaves are pure.
MAX_TREE_DEPTH = 64
#: Up to this depth and from this row count, testing every split on every row is faster than
#: following each row's path. Node indices at this depth fit in one byte.
MAX_DENSE_DEPTH = 6
MIN_DENSE_ROWS = 4000


def is_stump(depth: int, class_count: int) -> bool:
    return depth == 1 and class_count == 2


def estimate_tree_seconds(
    row_count: float, input_count: float, depth: int, output_count: int = 1
) -> float:
    """Return the approximate time to fit one tree.

    `input_count` is the number of features per split, and `output_count` that of regression
    targets.
    """
    level_count = min(depth, 1.2 * log2(row_count + 1))
    return 7e-4 + row_count * input_count * level_count * (3e-8 + 1e-9 * output_count)


def estimate_tree_bytes(row_count: float, depth: int, output_count: int) -> float:
    """Return an upper bound on the size of one tree, in bytes."""
    leaf_count = min(2.0**depth, row_count)
    # Pure leaves share their outputs, and a fully grown classification tree has only pure leaves.
    has_leaf_outputs = depth < MAX_TREE_DEPTH or output_count == 1
    output_bytes = 4 * output_count if has_leaf_outputs else 0
    return leaf_count * (48 + output_bytes)


@dataclass(frozen=True, eq=False)
class LeafNode:
    """A leaf and its outputs: class fractions, or mean targets for regression."""

    outputs: Array


@dataclass(frozen=True, eq=False)
class SplitNode:
    """An internal node. Rows whose preprocessed input is at most `threshold` go `left`."""

    input_index: int
    threshold: float
    left: SplitNode | LeafNode
    right: SplitNode | LeafNode


@dataclass(frozen=True, eq=False)
class DecisionTree:
    """A binary tree in arrays. A leaf is its own child, so traversal can continue past a leaf."""

    depth: int
    #: These three are indexed by node. `children` has shape (2, node): left, then right.
    feature: Array
    threshold: Array
    children: Array
    #: `outputs` has shape (output, column), and `output_indices` maps each leaf node to its column.
    #: Leaves may share a column.
    outputs: Array
    output_indices: Array

    @classmethod
    def fit(
        cls,
        rows: PreparedRows,
        row_weights: Array,
        depth: int,
        seed: int,
        max_features: int | None = None,
        smoothing: float = 0,
    ) -> Self:
        """Fit a tree of at most `depth` levels that considers `max_features` inputs per split.

        `row_weights` must have mean 1. Each leaf gets `smoothing` pseudo-counts of every class.
        """
        if is_stump(depth, rows.class_count) and max_features is None:
            return cls._fit_stump(rows, row_weights, smoothing)
        if not rows.class_count:
            return cls.fit_regression(rows.x, rows.targets, row_weights, depth, seed, max_features)
        from sklearn.tree import DecisionTreeClassifier

        estimator = DecisionTreeClassifier(
            max_depth=depth, max_features=max_features, random_state=seed
        )
        x = rows.x
        y = rows.y
        if len(y) < 2 * rows.class_count:
            # scikit-learn warns when over half of the labels are distinct. Warning filters are not
            # thread-safe, so the rows are repeated with weight 0, which its splitter ignores.
            x = np.tile(x, 2)
            y = np.tile(y, 2)
            row_weights = np.pad(row_weights, (0, len(row_weights)))
        sklearn_tree, leaf_indices = _fit_sklearn_tree(estimator, x, y, row_weights)
        leaf_values = sklearn_tree.value[leaf_indices, 0]
        if smoothing:
            leaf_values = (
                leaf_values * sklearn_tree.weighted_n_node_samples[leaf_indices, None] + smoothing
            )
        majority_indices = leaf_values.argmax(axis=1)
        is_impure = leaf_values[np.arange(len(majority_indices)), majority_indices] < 1
        impure_indices = np.flatnonzero(is_impure | bool(smoothing))
        # scikit-learn omits classes that are absent from the rows, so they are restored here.
        class_weights = np.full((rows.class_count, len(impure_indices)), float(smoothing))
        class_weights[estimator.classes_] = leaf_values[impure_indices].T
        output_indices = estimator.classes_[majority_indices]
        output_indices[impure_indices] = rows.class_count + np.arange(len(impure_indices))
        outputs = np.hstack([np.eye(rows.class_count), class_weights / class_weights.sum(axis=0)])
        if not smoothing:
            outputs = outputs.astype(np.float32)
        return cls._from_sklearn(sklearn_tree, leaf_indices, output_indices, outputs)

    @classmethod
    def fit_regression(
        cls,
        x: Array,
        targets: Array,
        row_weights: Array | None,
        depth: int,
        seed: int,
        max_features: int | None = None,
    ) -> Self:
        """Fit a tree to `targets` (output, row). Each leaf predicts the mean of its rows."""
        from sklearn.tree import DecisionTreeRegressor

        estimator = DecisionTreeRegressor(
            max_depth=depth, max_features=max_features, random_state=seed
        )
        sklearn_tree, leaf_indices = _fit_sklearn_tree(estimator, x, targets.T, row_weights)
        leaf_means = np.ascontiguousarray(sklearn_tree.value[leaf_indices, :, 0].T, np.float32)
        return cls._from_sklearn(
            sklearn_tree, leaf_indices, np.arange(len(leaf_indices)), leaf_means
        )

    @classmethod
    def _from_sklearn(
        cls, sklearn_tree: Any, leaf_indices: Array, output_indices: Array, outputs: Array
    ) -> Self:
        children = np.array([sklearn_tree.children_left, sklearn_tree.children_right], np.int32)
        children[:, leaf_indices] = leaf_indices
        node_output_indices = np.zeros(sklearn_tree.node_count, np.int32)
        node_output_indices[leaf_indices] = output_indices
        return cls(
            depth=sklearn_tree.max_depth,
            feature=sklearn_tree.feature.clip(0).astype(np.int32),
            threshold=sklearn_tree.threshold.copy(),
            children=children,
            outputs=outputs,
            output_indices=node_output_indices,
        )

    @classmethod
    def _fit_stump(cls, rows: PreparedRows, row_weights: Array, smoothing: float) -> Self:
        feature, threshold = _find_best_split(rows, row_weights)
        bin_indices = 2 * rows.y + (rows.x[feature] > threshold)
        # Shape (class, leaf).
        class_weights = np.bincount(bin_indices, row_weights, 4).reshape(2, 2) + (
            smoothing or 1e-30
        )
        return cls(
            depth=1,
            feature=np.array([feature, 0, 0]),
            threshold=np.array([threshold, 0, 0]),
            children=np.array([[1, 1, 2], [2, 1, 2]]),
            outputs=class_weights / class_weights.sum(axis=0),
            output_indices=np.array([0, 0, 1]),
        )

    @property
    def parameter_count(self) -> int:
        """The number of nodes: one threshold per split, and one prediction per leaf."""
        return len(self.threshold)

    def describe_structure(self, node_index: int = 0) -> SplitNode | LeafNode:
        """Return the subtree at `node_index` as linked nodes."""
        left_index, right_index = self.children[:, node_index].tolist()
        if left_index == node_index:
            return LeafNode(self.outputs[:, self.output_indices[node_index]])
        return SplitNode(
            input_index=int(self.feature[node_index]),
            threshold=float(self.threshold[node_index]),
            left=self.describe_structure(left_index),
            right=self.describe_structure(right_index),
        )

    def predict_output_indices(self, x: Array) -> Array:
        """Return the column of `outputs` for each row of `x` (input, row)."""
        if self.depth < 2:
            goes_right = x[self.feature[0]] > self.threshold[0]
            return np.asarray(self.output_indices.take(self.children[:, 0]).take(goes_right))
        is_dense = self.depth <= MAX_DENSE_DEPTH and x.shape[1] >= MIN_DENSE_ROWS
        leaf_nodes = self._test_all_splits(x) if is_dense else self._follow_paths(x)
        return np.asarray(self.output_indices.take(leaf_nodes))

    def _test_all_splits(self, x: Array) -> Array:
        """Return each row's leaf node, using only sequential passes over `x` (input, row)."""
        # Rounded down, the thresholds give the same decisions without converting `x` to float64.
        thresholds = self.threshold.astype(np.result_type(x, np.float32))
        thresholds = np.where(
            thresholds > self.threshold, np.nextafter(thresholds, -np.inf), thresholds
        )
        features = self.feature.tolist()
        children = self.children.T.tolist()

        def select_leaf_nodes(node: int, level: int) -> Array | int:
            left_child, right_child = children[node]
            if left_child == node or level == self.depth:
                return node
            left_nodes = select_leaf_nodes(left_child, level + 1)
            right_nodes = select_leaf_nodes(right_child, level + 1)
            # This equals `np.where` on the comparison, and is several times faster.
            nodes: Array = (x[features[node]] > thresholds[node]).view(np.uint8)
            nodes *= left_nodes ^ right_nodes
            nodes ^= left_nodes
            return nodes

        return np.asarray(select_leaf_nodes(0, 0))

    def _follow_paths(self, x: Array) -> Array:
        """Return each row's leaf node, moving all rows of `x` (input, row) down level by level."""
        # These tables have two entries per node, so that adding a comparison selects a child.
        feature_offsets = np.repeat(self.feature * np.intp(x.shape[1]), 2)
        thresholds = np.repeat(self.threshold, 2)
        child_entries = 2 * self.children.T.astype(np.intp).ravel()
        flat_x = x.ravel()
        active_rows = np.arange(x.shape[1])
        entries = child_entries.take(x[self.feature[0]] > self.threshold[0])
        leaf_entries = np.empty_like(entries)
        for level in range(2, self.depth + 1):
            # "clip" skips a slow bounds check, which `child_entries.take` makes for all three.
            positions = feature_offsets.take(entries, mode="clip")
            positions += active_rows
            entries += flat_x.take(positions) > thresholds.take(entries, mode="clip")
            entries = child_entries.take(entries)
            if level > 8 and not level % 3:  # Periodically drop the rows that have reached a leaf.
                leaf_entries[active_rows] = entries
                unfinished = np.flatnonzero(child_entries.take(entries) != entries)
                active_rows = active_rows.take(unfinished)
                entries = entries.take(unfinished)
                if not len(entries):
                    break
        leaf_entries[active_rows] = entries
        return np.asarray(leaf_entries >> 1)

    def __call__(self, x: Array) -> Array:
        return np.asarray(self.outputs.take(self.predict_output_indices(x), axis=1))


def _fit_sklearn_tree(
    estimator: Any, x: Array, y: Array, row_weights: Array | None
) -> tuple[Any, Array]:
    """Fit `estimator`, and return its `tree_` and the indices of the leaf nodes."""
    from sklearn import config_context

    with config_context(assume_finite=True, skip_parameter_validation=True):
        sklearn_tree = estimator.fit(x.T, y, sample_weight=row_weights, check_input=False).tree_
    return sklearn_tree, np.flatnonzero(sklearn_tree.children_left < 0)


def _find_best_split(rows: PreparedRows, row_weights: Array) -> tuple[int, np.float64]:
    """Return the feature index and the threshold of the two-class split with minimum Gini impurity.

    This is scikit-learn's criterion, but `rows` are sorted only once for all boosting rounds. The
    best split maximises Σ s² / w over both children, where w is a child's total weight and s is
    its weight of class 1 minus its weight of class 0.
    """
    # Packed into one complex number, w and s need only one gather and one cumulative sum.
    packed_weights = row_weights * np.where(rows.y, 1 + 1j, 1 - 1j)
    active_mask = row_weights > 0
    best_score = -1.0
    best_split = 0, np.float64(np.finfo(np.float32).max)
    if active_mask.sum() <= 1:
        return best_split
    sort_orders, sorted_values = rows.sorted_inputs
    block_size = max(1, SPLITS_PER_BLOCK // len(rows))
    for start in range(0, rows.input_count, block_size):
        order = sort_orders[start : start + block_size]
        values = sorted_values[start : start + block_size]
        if not active_mask.all():
            sorted_mask = active_mask[order]
            order = order[sorted_mask].reshape(len(sorted_mask), -1)
            values = values[sorted_mask].reshape(len(sorted_mask), -1)
        cumulative = packed_weights.take(order).cumsum(axis=1)
        child_sums = cumulative[:, :-1], cumulative[:, -1:] - cumulative[:, :-1]
        left_scores, right_scores = (
            np.square(sums.imag) / sums.real.clip(1e-9) for sums in child_sums
        )
        scores = np.where(values[:, :-1] < values[:, 1:], left_scores + right_scores, -1)
        feature, position = divmod(int(scores.argmax()), scores.shape[1])
        if scores[feature, position] > best_score:
            best_score = scores[feature, position]
            threshold = values[feature, position : position + 2].mean(dtype=np.float64)
            best_split = start + feature, threshold
    return best_split
