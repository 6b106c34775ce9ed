"""Theoretical error rates of boosting and majority voting, for two classes."""

from collections.abc import Sequence

import numpy as np

from moe_studio.common.arrays import Array


def compute_adaboost_bound(errors: Sequence[float]) -> Array:
    """Return the training-error bound Π 2√(ε(1 − ε)) after each round, given the `errors` ε.

    A member with ε ≥ ½ ends boosting, and contributes a factor of 1.
    """
    clipped_errors = np.minimum(errors, 0.5)
    return np.asarray(np.cumprod(2 * np.sqrt(clipped_errors * (1 - clipped_errors))))


def compute_filtering_bound(error: float) -> float:
    """Return the error bound 3ε² − 2ε³ of boosting by filtering.

    It holds if each of the three members has an error of at most `error` ≤ ½ on its own
    distribution.
    """
    return 3 * error**2 - 2 * error**3


def compute_recursive_filtering_bounds(error: float, level_count: int) -> Array:
    """Return the error bounds after 0 to `level_count` levels of recursive boosting by filtering.

    Level 0 is one member with the error `error`. Each further level combines three committees of
    the previous level.
    """
    bounds = [error]
    for _ in range(level_count):
        bounds.append(compute_filtering_bound(bounds[-1]))
    return np.array(bounds)


def compute_majority_vote_error(error: float, voter_counts: Array) -> Array:
    """Return the error of a majority vote for each of `voter_counts`.

    The voters are independent, and each has the error rate `error`. A tie counts as half an error.
    """
    from scipy.special import bdtrc  # Slow to import.

    error_without_ties = bdtrc(voter_counts // 2, voter_counts, error)
    error_with_ties = bdtrc((voter_counts - 1) // 2, voter_counts, error)
    return np.asarray((error_without_ties + error_with_ties) / 2)
