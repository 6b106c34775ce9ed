"""Regression trees on binned inputs, whose splits LightGBM finds."""

from types import ModuleType

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.errors import InputError
from moe_studio.learning.tree import DecisionTree

#: The minimum number of rows in a leaf, which is LightGBM's and scikit-learn's default.
MIN_LEAF_ROWS = 20
#: The bins per input. LightGBM's default of 255 was slower and no more accurate.
MAX_BIN_COUNT = 127
#: The limit on the histograms that one grower caches, in megabytes.
HISTOGRAM_CACHE_MEGABYTES = 64
_SILENT_PARAMETERS = {"verbosity": -1}


def estimate_histogram_tree_seconds(row_count: float, input_count: float, depth: int) -> float:
    """Return the approximate time to grow one tree."""
    return 1e-3 + row_count * depth * (1e-8 + 1e-9 * input_count)


def _import_lightgbm() -> ModuleType:
    try:
        import lightgbm  # Slow to import.
    except OSError as error:
        raise InputError(
            "Gradient boosting on this many rows needs the OpenMP library, which could not be "
            "loaded. Install it with 'sudo apt install libgomp1' on Debian or Ubuntu, or with "
            f"'brew install libomp' on macOS, and restart. The system reported: {error}"
        ) from error
    return lightgbm


class HistogramTreeGrower:
    """Grows trees on one set of rows, whose inputs are sorted into bins only once.

    A grower uses one thread, so its trees do not depend on the number of cores.
    """

    def __init__(self, x: Array, depth: int) -> None:
        """Bin `x` (input, row) for trees of at most `depth` levels."""
        lightgbm = _import_lightgbm()
        row_count = x.shape[1]
        parameters = _SILENT_PARAMETERS | {
            "objective": "none",
            "max_depth": depth,
            "num_leaves": max(2, min(2**depth, row_count // MIN_LEAF_ROWS)),
            "max_bin": MAX_BIN_COUNT,
            "min_data_in_leaf": MIN_LEAF_ROWS,
            "histogram_pool_size": HISTOGRAM_CACHE_MEGABYTES,
            "feature_pre_filter": False,
            "use_missing": False,
            "num_threads": 1,
            "deterministic": True,
            "force_row_wise": True,  # Otherwise LightGBM selects the layout by timing both.
        }
        self._unit_curvatures = np.ones(row_count, np.float32)
        dataset = lightgbm.Dataset(x.T, params=parameters).construct()
        # LightGBM rejects a data set whose inputs are all constant.
        has_varying_input = any(dataset.feature_num_bin(index) for index in range(len(x)))
        self._booster = lightgbm.Booster(parameters, dataset) if has_varying_input else None

    def grow_tree(self, targets: Array) -> DecisionTree:
        """Return the tree whose splits minimise the squared error of `targets` (row,).

        Each leaf has its own column of `outputs`. The outputs are 0, for the caller to replace.
        """
        booster = self._booster
        if booster is None:
            return _create_single_leaf()
        # LightGBM's log level is thread-local, and each call may be on a new thread.
        booster.reset_parameter(_SILENT_PARAMETERS)
        has_no_split = booster.update(fobj=lambda *_: (targets, self._unit_curvatures))
        if has_no_split:
            return _create_single_leaf()
        tree_index = booster.current_iteration() - 1
        return _parse_tree(booster.model_to_string(num_iteration=1, start_iteration=tree_index))


def _create_single_leaf() -> DecisionTree:
    return _build_tree(np.empty(0, np.int32), np.empty(0), np.empty((2, 0), np.int32))


def _parse_tree(model_text: str) -> DecisionTree:
    """Return the only tree in `model_text`, which is in LightGBM's model format."""

    def parse_field(name: str, dtype: type[np.generic]) -> Array:
        line = model_text.partition(f"\n{name}=")[2].partition("\n")[0]
        return np.array(line.split(), dtype)

    children = np.array([parse_field("left_child", np.int32), parse_field("right_child", np.int32)])
    return _build_tree(
        parse_field("split_feature", np.int32), parse_field("threshold", np.float64), children
    )


def _build_tree(features: Array, thresholds: Array, children: Array) -> DecisionTree:
    """Return the tree of these splits. In `children` (2, split), leaf i is written as ~i."""
    split_count = len(features)
    leaf_indices = np.arange(split_count + 1, dtype=np.int32)
    children = np.where(children < 0, split_count + ~children, children)
    node_depths = [0] * (2 * split_count + 1)
    for parent, (left, right) in enumerate(children.T.tolist()):  # Parents precede children.
        node_depths[left] = node_depths[right] = node_depths[parent] + 1
    leaf_padding = np.zeros_like(leaf_indices)
    return DecisionTree(
        depth=max(node_depths),
        feature=np.concatenate([features, leaf_padding]),
        threshold=np.concatenate([thresholds, leaf_padding]),
        children=np.hstack([children, [split_count + leaf_indices] * 2]),
        outputs=np.zeros((1, len(leaf_indices)), np.float32),
        output_indices=np.concatenate([leaf_padding[1:], leaf_indices]),
    )
