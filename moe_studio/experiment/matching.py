"""Matching of experts across folds by their assigned rows, since expert indices are arbitrary."""

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.experiment.run import Fold


def match_experts(fold: Fold, reference_fold: Fold) -> Array:
    """Return, for each member of `fold`, the index of its counterpart in `reference_fold`.

    The matching is one-to-one, and maximises the number of rows that have matched experts in both
    folds. Experts without a counterpart get indices beyond those of `reference_fold`.
    """
    member_count = len(fold.model.build_committee(0).members)
    reference_count = len(reference_fold.model.build_committee(0).members)
    assignments = fold.assign_experts()
    reference_assignments = reference_fold.assign_experts()
    if fold is reference_fold or assignments is None or reference_assignments is None:
        return np.arange(member_count)
    from scipy.optimize import linear_sum_assignment  # Slow to import.

    column_count = max(member_count, reference_count)
    pair_indices = assignments.astype(int) * column_count + reference_assignments
    overlaps = np.bincount(pair_indices, minlength=member_count * column_count)
    _, matched_indices = linear_sum_assignment(
        overlaps.reshape(member_count, column_count), maximize=True
    )
    return np.asarray(matched_indices)
