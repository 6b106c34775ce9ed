"""Histogram trees against LightGBM's own predictions, and on degenerate inputs."""

import builtins

import lightgbm
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moe_studio.common.errors import InputError
from moe_studio.learning.histogram_tree import MAX_BIN_COUNT, MIN_LEAF_ROWS, HistogramTreeGrower
from moe_studio.learning.tree import LeafNode


@settings(max_examples=15, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 14))
def test_leaf_indices_match_lightgbm(seed, depth):
    rng = np.random.default_rng(seed)
    x, test_x = rng.standard_normal((2, 3, 900)).astype(np.float32)
    targets = np.sin(3 * x[0]) * x[1] + rng.standard_normal(900).astype(np.float32)
    grower = HistogramTreeGrower(x, depth)
    grower.grow_tree(x[2])  # The next tree must not depend on this one.
    tree = grower.grow_tree(targets)
    parameters = {
        "max_depth": depth,
        "num_leaves": min(2**depth, 900),
        "max_bin": MAX_BIN_COUNT,
        "num_threads": 1,
        "verbosity": -1,
    }
    reference = lightgbm.train(parameters, lightgbm.Dataset(x.T, targets), num_boost_round=1)
    expected = reference.predict(test_x.T, pred_leaf=True, num_threads=1).ravel()
    np.testing.assert_array_equal(tree.predict_output_indices(test_x), expected)
    assert tree.depth <= depth
    assert np.bincount(tree.predict_output_indices(x)).min() >= MIN_LEAF_ROWS


@pytest.mark.parametrize("varying_row_count", [0, 1, 3, 25])
def test_nearly_constant_inputs_split_only_if_a_leaf_is_large_enough(varying_row_count, capfd):
    x = np.zeros((2, 300), np.float32)
    x[1, :varying_row_count] = 1
    tree = HistogramTreeGrower(x, 3).grow_tree(x[1])
    assert tree.depth == (varying_row_count >= MIN_LEAF_ROWS)
    assert tree(x).shape == (1, 300)
    assert capfd.readouterr() == ("", "")


def test_zero_targets_give_single_leaf_between_other_trees():
    x = np.random.default_rng(0).standard_normal((2, 300)).astype(np.float32)
    grower = HistogramTreeGrower(x, 1)
    for input_index in (0, 1):
        assert isinstance(grower.grow_tree(0 * x[0]).describe_structure(), LeafNode)
        assert grower.grow_tree(x[input_index]).describe_structure().input_index == input_index


def test_missing_openmp_raises_input_error_with_install_command(monkeypatch):
    original_import = builtins.__import__

    def import_without_openmp(name, *args):
        if name == "lightgbm":
            raise OSError("libgomp.so.1: cannot open shared object file")
        return original_import(name, *args)

    monkeypatch.setattr(builtins, "__import__", import_without_openmp)
    with pytest.raises(InputError, match="apt install libgomp1"):
        HistogramTreeGrower(np.zeros((1, 50), np.float32), 3)
