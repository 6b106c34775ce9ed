"""Detect columns that leak the target, and parse the column that marks holdout rows."""

from collections.abc import Sequence

import numpy as np

from moe_studio.common.arrays import Array, select_spaced_indices
from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_list
from moe_studio.data.dataset import Dataset
from moe_studio.data.name_hints import NameHint, infer_name_hints
from moe_studio.data.reading.cells import ColumnCells
from moe_studio.data.reading.limits import MAX_CLASSES
from moe_studio.data.reading.values.factorisation import factorise
from moe_studio.data.roles.column_types import HOLDOUT_LABELS, TRAIN_LABELS, parse_flag
from moe_studio.data.sampling.duplicates import hash_rows

#: Columns are compared with the target on at most this many rows.
MAX_SAMPLE_ROWS = 5000
#: An agreement counts only if its probability under chance is below this level.
SIGNIFICANCE_LEVEL = 1e-4
#: The maximum number of inputs for which the target is tested for being their sum.
MAX_SUMMED_INPUTS = 50
#: An input that matches the classes one to one in this fraction of the rows is left out.
MIN_MATCH_FRACTION = 0.99
#: Bins of the target are at most this many mean spacings of its values apart.
MAX_BIN_GAP = 5


def parse_holdout_mask(cells: ColumnCells) -> Array:
    """Return the mask of the rows that `cells` mark as holdout, or raise `InputError`.

    True marks a holdout row, unless the column has a name such as train.
    """
    codes, levels, _ = cells.to_categories()
    holdout_flag = NameHint.TRAIN_FLAG not in infer_name_hints(cells.name)
    invalid_levels = [
        level
        for level in levels
        if level.casefold() not in HOLDOUT_LABELS | TRAIN_LABELS and parse_flag(level) is None
    ]
    if invalid_levels:
        raise InputError(
            f"'{cells.name}' cannot mark holdout rows, because it holds "
            f"{format_list(invalid_levels)}. Use train and test, 0 and 1, or no and yes; or give "
            "it another role."
        )
    holdout_codes = [
        code
        for code, level in enumerate(levels)
        if level.casefold() in HOLDOUT_LABELS or parse_flag(level) is holdout_flag
    ]
    return np.isin(codes, holdout_codes)


def has_group_overlap(group_cells: ColumnCells, holdout_cells: ColumnCells) -> bool:
    """Return whether any group has both training and holdout rows."""
    codes = group_cells.to_categories().codes
    holdout_mask = parse_holdout_mask(holdout_cells)
    return bool(np.isin(codes[holdout_mask], codes[~holdout_mask]).any())


def is_recoded_class(cells: ColumnCells, classes: Array) -> bool:
    """Return whether `cells` match `classes` one to one in `MIN_MATCH_FRACTION` of the rows."""
    rows = np.flatnonzero(~np.isnan(classes))
    _, class_codes, class_sizes = factorise(classes[rows])
    if not 2 <= len(class_sizes) <= MAX_CLASSES:
        return False
    max_mismatches = int(len(rows) * (1 - MIN_MATCH_FRACTION) + 1e-9)
    # Values beyond the most frequent one for each class are mismatches, even in the first rows.
    first_cells = cells.select_rows(rows[:MAX_SAMPLE_ROWS])
    if len(np.unique(first_cells.numbers)) > len(class_sizes) + max_mismatches + 1:
        return False
    value_counts = np.sort(factorise(first_cells.to_categories().codes)[2])
    if value_counts[: -len(class_sizes) - 1].sum() > max_mismatches:
        return False
    codes = cells.to_categories().codes[rows]
    valid_mask = ~np.isnan(codes)
    pairs, _, counts = factorise(
        codes[valid_mask].astype(int) * len(class_sizes) + class_codes[valid_mask]
    )
    # A value and a class are paired if each holds most of the other's rows.
    values, paired_classes = np.divmod(pairs, len(class_sizes))
    is_paired = 2 * counts > np.maximum(
        np.bincount(values, counts)[values], class_sizes[paired_classes]
    )
    match_count = counts[is_paired].sum()
    chance_probability = float(np.square(class_sizes / len(rows)).sum()) ** (
        match_count - is_paired.sum()
    )
    # Where one class has nearly all the rows, any nearly constant column matches in 99 % of them.
    max_mismatches = min(max_mismatches, int(len(rows) - class_sizes.max()) // 4)
    return bool(
        len(rows) - match_count <= max_mismatches and chance_probability < SIGNIFICANCE_LEVEL
    )


def find_leaking_inputs(dataset: Dataset, candidate_indices: Sequence[int]) -> list[int]:
    """Return the `candidate_indices` of inputs that encode the target, or none if all inputs do."""
    rows = select_spaced_indices(
        len(dataset.y), max(500, min(MAX_SAMPLE_ROWS, 200_000 // len(dataset.columns)))
    )
    # Duplicate rows are not independent evidence.
    hashes = hash_rows(np.column_stack([dataset.x[rows], dataset.y[rows]]))
    rows = rows[np.unique(hashes, return_index=True)[1]]
    x = dataset.x[rows][:, candidate_indices]
    y = dataset.y[rows]
    categorical_mask = [dataset.columns[index].levels is not None for index in candidate_indices]
    find_leaks = _find_classification_leaks if dataset.classes else _find_regression_leaks
    leak_indices = find_leaks(x, y, categorical_mask)
    return (
        [candidate_indices[index] for index in leak_indices]
        if len(leak_indices) < len(dataset.columns)
        else []
    )


def _find_classification_leaks(x: Array, y: Array, categorical_mask: list[bool]) -> list[int]:
    """Return the indices of the columns of `x` that relabel the classes or one-hot encode them."""
    class_count = len(np.unique(y))
    leak_indices = []
    class_by_indicator = {}
    for index, column in enumerate(x.T):
        values = np.unique(column[~np.isnan(column)])
        if (categorical_mask[index] or len(values) == class_count) and _is_functional_dependency(
            column, y
        ):
            leak_indices.append(index)
        elif len(values) == 2:
            for value in values:
                (class_code, *other_codes) = np.unique(y[column == value])
                if not other_codes and (column[y == class_code] == value).all():
                    class_by_indicator[index] = class_code
    if (
        len(set(class_by_indicator.values())) >= max(2, class_count - 1)
        and len(y) >= 5 * class_count
    ):
        leak_indices.extend(class_by_indicator)
    return sorted(leak_indices)


def _find_regression_leaks(x: Array, y: Array, categorical_mask: list[bool]) -> list[int]:
    """Return the indices of the columns of `x` that are monotonic in `y`, bin it or sum to it."""
    if len(y) < 20:
        return []
    leak_indices = []
    order = y.argsort(kind="stable")
    for index, column in enumerate(x[order].T):
        valid_mask = ~np.isnan(column)
        steps = np.diff(column[valid_mask])
        target_steps = np.diff(y[order][valid_mask])
        increase_mask = target_steps > 0
        if not steps.any() or steps[~increase_mask].any() or 2 * valid_mask.sum() < len(y):
            continue
        # A strong input with few values splits the target into clusters, whereas bins adjoin.
        inner_steps = target_steps[increase_mask & (steps == 0)]
        if (
            len(inner_steps) > np.count_nonzero(steps)
            and np.median(target_steps[steps != 0]) > MAX_BIN_GAP * inner_steps.mean()
        ):
            continue
        is_binned_target = (
            categorical_mask[index]
            and np.count_nonzero(steps) + 1
            == len(np.unique(column[valid_mask]))
            <= valid_mask.sum() / 5
        )
        if is_binned_target or (steps >= 0).all() or (steps <= 0).all():
            leak_indices.append(index)
    numeric_indices = [
        index
        for index, column in enumerate(x.T)
        if not categorical_mask[index] and not np.isnan(column).any()
    ]
    if leak_indices or not 1 < len(numeric_indices) <= min(MAX_SUMMED_INPUTS, len(y) / 3):
        return leak_indices
    unit_weight_positions = np.flatnonzero(
        np.abs(np.linalg.lstsq(x[:, numeric_indices], y)[0] - 1) < 1e-6
    )
    term_indices = [numeric_indices[position] for position in unit_weight_positions]
    return term_indices if np.allclose(x[:, term_indices].sum(axis=1), y, rtol=1e-9, atol=0) else []


def _is_functional_dependency(values: Array, targets: Array) -> bool:
    """Return whether `values` determine `targets`, in more rows than chance explains."""
    valid_mask = ~np.isnan(values) & ~np.isnan(targets)
    if 2 * valid_mask.sum() < len(values):
        return False
    _, first_indices, value_codes = np.unique(
        values[valid_mask], return_index=True, return_inverse=True
    )
    class_fractions = np.unique(targets[valid_mask], return_counts=True)[1] / valid_mask.sum()
    repeat_count = valid_mask.sum() - len(first_indices)
    return bool(
        (targets[valid_mask][first_indices][value_codes] == targets[valid_mask]).all()
        and float(np.square(class_fractions).sum()) ** repeat_count < SIGNIFICANCE_LEVEL
    )
