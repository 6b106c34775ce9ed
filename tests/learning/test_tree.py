"""Decision trees against scikit-learn, and cancellation of slow calls."""

from threading import Event

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from moe_studio.common.tasks import run_to_completion
from moe_studio.common.threads import MAX_INLINE_SECONDS, DeferredCall, execute_calls
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.learning.tree import (
    MAX_DENSE_DEPTH,
    MAX_TREE_DEPTH,
    MIN_DENSE_ROWS,
    DecisionTree,
    SplitNode,
    estimate_tree_bytes,
)
from tests.helpers import make_random_rows


def compute_gini_impurity(y, weights, leaf_ids):
    """Return the weighted Gini impurity of binary labels `y`, summed over the leaves."""
    class_weights = [
        np.bincount(y[leaf_ids == leaf_id], weights[leaf_ids == leaf_id], 2)
        for leaf_id in set(leaf_ids)
    ]
    return sum(
        2 * negative * positive / (negative + positive)
        for negative, positive in class_weights
        if negative + positive
    )


@given(st.integers(0, 10**6), st.integers(1, 80), st.integers(1, 4), st.booleans())
def test_stump_impurity_matches_sklearn(seed, row_count, input_count, is_bootstrap):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, rng.integers(1, 12), (input_count, row_count)).astype(
        np.float32
    )  # Many ties.
    y = rng.integers(2, size=row_count)
    if is_bootstrap:
        weights = rng.multinomial(row_count, [1 / row_count] * row_count).astype(float)
    else:
        weights = rng.random(row_count)
    stump = DecisionTree.fit(PreparedRows(x, y, 2), weights, 1, 0)
    reference = DecisionTreeClassifier(max_depth=1, random_state=0).fit(x.T, y, weights)
    leaf_ids = x[stump.feature[0]] > stump.threshold[0]
    assert compute_gini_impurity(y, weights, leaf_ids) == pytest.approx(
        compute_gini_impurity(y, weights, reference.apply(x.T))
    )
    np.testing.assert_allclose(stump(x).sum(axis=0), 1)


@pytest.mark.parametrize("class_count", [0, 5])
def test_deep_tree_predictions_match_sklearn(class_count):
    rows = make_random_rows(np.random.default_rng(0), 900, 3, class_count, np.float32)
    test_x = make_random_rows(np.random.default_rng(1), 900, 3, class_count, np.float32).x
    tree = DecisionTree.fit(rows, np.ones(900), MAX_TREE_DEPTH, 7, max_features=2)
    if class_count:
        reference = DecisionTreeClassifier(max_features=2, random_state=7)
        expected = reference.fit(rows.x.T, rows.y).predict_proba(test_x.T).T
    else:
        reference = DecisionTreeRegressor(max_features=2, random_state=7)
        expected = reference.fit(rows.x.T, rows.targets[0]).predict(test_x.T)[None]
    assert tree.depth > 15
    np.testing.assert_allclose(tree(test_x), expected, atol=1e-6)
    byte_count = sum(value.nbytes for value in vars(tree).values() if hasattr(value, "nbytes"))
    assert byte_count < 1.05 * estimate_tree_bytes(900, MAX_TREE_DEPTH, class_count or 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("depth", [2, MAX_DENSE_DEPTH])
def test_many_rows_at_thresholds_reach_leaves_of_described_structure(depth, dtype):
    rng = np.random.default_rng(0)
    tree = DecisionTree.fit(make_random_rows(rng, 900, 2, 0, np.float32), np.ones(900), depth, 0)
    thresholds = tree.threshold.astype(dtype)
    values = [np.nextafter(thresholds, -np.inf), thresholds, np.nextafter(thresholds, np.inf)]
    x = rng.choice(np.concatenate(values), (2, MIN_DENSE_ROWS))
    root = tree.describe_structure()
    expected = []
    for row in x.T.tolist():
        node = root
        while isinstance(node, SplitNode):
            node = node.left if row[node.input_index] <= node.threshold else node.right
        expected.append(node.outputs)
    np.testing.assert_array_equal(tree(x).T, expected)


def test_execute_calls_yields_while_slow_call_runs():
    release_event = Event()
    call = DeferredCall(lambda: release_event.wait(30), MAX_INLINE_SECONDS)
    task = execute_calls([call], 1)
    next(task)
    assert not hasattr(call, "result")
    release_event.set()
    run_to_completion(task)
    assert call.result


def test_tree_with_few_rows_per_class_matches_sklearn_without_warning():
    rng = np.random.default_rng(0)
    x, test_x = rng.standard_normal((2, 3, 40)).astype(np.float32)
    rows = PreparedRows(x, np.arange(40) % 30, 30)
    weights = rng.uniform(0.5, 1.5, 40)
    reference = DecisionTreeClassifier(max_depth=4, random_state=1)
    with pytest.warns(UserWarning, match="unique classes"):
        reference.fit(x.T, rows.y, sample_weight=weights)
    tree = DecisionTree.fit(rows, weights, 4, 1)
    np.testing.assert_allclose(tree(test_x).T, reference.predict_proba(test_x.T), atol=1e-6)
