"""The error correlation of equally weighted members, and the gain from averaging them."""

from dataclasses import dataclass

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.machines.framework.committee import Committee

#: Pairwise error correlations are computed for at most this many members.
MAX_CORRELATED_MEMBERS = 10


@dataclass(frozen=True, eq=False)
class MemberAgreement:
    """Agreement metrics on one set of rows. Squared errors are summed over the outputs."""

    #: The error of each member.
    member_errors: Array
    #: For the committees of the first 1, 2, ... members: the error, the mean squared error of the
    #: average, and the mean of the members' mean squared errors.
    errors_by_size: Array
    committee_mse: Array
    mean_member_mse: Array
    #: The mean squared distance of all the members from their average.
    ambiguity: float
    #: The pairwise error correlations of the first `MAX_CORRELATED_MEMBERS` members.
    correlations: Array


def compute_error_correlation(
    committee_mse: float, mean_member_mse: float, member_count: int
) -> float:
    """Return the ρ for which `committee_mse` = `mean_member_mse` · (ρ + (1 − ρ) / M).

    M is `member_count`.
    """
    return (member_count * committee_mse / mean_member_mse - 1) / (member_count - 1)


def measure_agreement(committee: Committee, rows: PreparedRows) -> MemberAgreement:
    """Return the agreement metrics of `committee` on `rows`.

    The correlations are uncentred, because averaging does not remove a shared bias either.
    """
    targets = rows.targets if rows.class_count else rows.y[None]
    output_sum = np.zeros(targets.shape)
    mean_residuals = np.zeros(targets.shape)
    squared_deviation_sum = 0.0
    member_metrics = []
    retained_residuals = []
    for member_count, member in enumerate(committee.members, 1):
        outputs = member(rows.x).astype(np.float64)
        output_sum += committee.output_transform(outputs)
        residuals = outputs - targets
        # Welford's update needs one pass, and no array of all members' outputs.
        deviations = residuals - mean_residuals
        mean_residuals += deviations / member_count
        squared_deviation_sum += np.vdot(deviations, residuals - mean_residuals)
        member_metrics.append(
            (
                rows.compute_error(outputs),
                rows.compute_error(output_sum / member_count),
                np.vdot(mean_residuals, mean_residuals),
                np.vdot(residuals, residuals),
            )
        )
        if member_count <= MAX_CORRELATED_MEMBERS:
            retained_residuals.append(residuals.ravel().astype(np.float32))
    member_errors, errors_by_size, committee_sse, member_sse = np.array(member_metrics).T
    products = np.array(retained_residuals) @ np.array(retained_residuals).T
    norms = np.sqrt(np.where(products.diagonal() > 0, products.diagonal(), np.nan))
    mse_scale = rows.target_scale**2 / len(rows)
    committee_sizes = np.arange(1, len(member_metrics) + 1)
    return MemberAgreement(
        member_errors=member_errors,
        errors_by_size=errors_by_size,
        committee_mse=mse_scale * committee_sse,
        mean_member_mse=mse_scale * member_sse.cumsum() / committee_sizes,
        ambiguity=mse_scale * squared_deviation_sum / len(member_metrics),
        correlations=products / np.outer(norms, norms),
    )
