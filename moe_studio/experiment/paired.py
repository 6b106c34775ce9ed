"""The difference between two machines on the same splits, with a 95 % interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Self

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.experiment.run import Run

#: The number of repeats from which the variance between folds is a reliable estimate.
MIN_RELIABLE_REPEATS = 3
#: A unit that is tested in one fold is trained on in the others, which correlates their errors,
#: more strongly for fewer units. The variance is inflated by 1 + this constant / unit count. The
#: value was set by simulation.
FOLD_DEPENDENCE_CORRECTION = 12
VERDICT_BY_SIGN = {-1: "better", 1: "worse", 0: "cannot tell"}


@dataclass(frozen=True)
class DifferenceInterval:
    """An estimated difference and its 95 % interval, which is infinite if data are too few."""

    mean: float
    low: float
    high: float

    @classmethod
    def from_half_width(cls, mean: float, half_width: float) -> Self:
        return cls(mean, mean - half_width, mean + half_width)

    @property
    def sign(self) -> int:
        """The sign of the difference, or 0 if the interval includes 0."""
        return 1 if self.low > 0 else -1 if self.high < 0 else 0

    @property
    def verdict(self) -> str:
        """The interpretation of `sign` for a difference of errors, where lower is better."""
        return VERDICT_BY_SIGN[self.sign]

    def __neg__(self) -> DifferenceInterval:
        return DifferenceInterval(-self.mean, -self.high, -self.low)


def compute_resampled_t_interval(differences: Array, holdout_ratio: float) -> DifferenceInterval:
    """Return the corrected resampled t interval (Nadeau and Bengio, 2003) of fold `differences`.

    Folds share rows, so the variance of their mean is (1/n + `holdout_ratio`)·s² instead of s²/n.
    `holdout_ratio` is the number of holdout rows divided by the number of training rows.
    """
    fold_count = len(differences)
    variance = inf
    if fold_count > 1:
        variance = (1 / fold_count + holdout_ratio) * np.var(differences, ddof=1)
    half_width = compute_t_half_width(variance, fold_count)
    return DifferenceInterval.from_half_width(float(np.mean(differences)), half_width)


def compute_t_half_width(variance: float, sample_size: float) -> float:
    """Return the half-width of Student's 95 % interval for a mean of `sample_size` values.

    `variance` is the variance of that mean.
    """
    from scipy.special import stdtrit

    return float(stdtrit(sample_size - 1, 0.975) * np.sqrt(variance)) if sample_size > 1 else inf


def compute_paired_difference(
    run: Run, losses: Sequence[Array], reference_losses: Sequence[Array]
) -> DifferenceInterval:
    """Return the holdout error of `run` minus that of a reference on the same splits.

    `losses` and `reference_losses` hold each fold's `compute_row_losses`. The interval treats the
    clusters of the run's sampling units as independent, and is widened if folds vary more than
    their rows explain. With `MIN_RELIABLE_REPEATS` or more random repeats, it is at least as wide
    as the corrected resampled t interval.
    """
    dataset = run.dataset
    evaluation = run.experiment.evaluation.resolve_for_dataset(dataset)
    is_random = run.experiment.evaluation.is_random_on(dataset)
    is_temporal = evaluation.protocol == "temporal"
    differences, fold_weights = _compute_row_differences(run, losses, reference_losses)
    fold_means = np.array([fold_differences.mean() for fold_differences in differences])
    mean = float((fold_weights * fold_means).mean())

    tested_mask = np.zeros(len(dataset.y), bool)
    for fold in run.folds:
        tested_mask[fold.split.holdout_indices] = True
    units = run.sampling_units.take(np.flatnonzero(tested_mask))
    cluster_indices = np.zeros(len(dataset.y), int)
    cluster_indices[tested_mask] = units.cluster_indices
    cluster_count = int(cluster_indices.max()) + 1

    # Each cluster's contribution to the mean over all folds.
    contributions = np.zeros(cluster_count)
    within_variances = []
    for index, fold in enumerate(run.folds):
        # A temporal fold holds entire clusters, whose deviations centring on the fold would remove.
        residuals = differences[index] - (mean if is_temporal else fold_means[index])
        holdout_clusters = cluster_indices[fold.split.holdout_indices]
        cluster_sums = np.bincount(holdout_clusters, residuals, cluster_count) / len(residuals)
        contributions += fold_weights[index] * cluster_sums / len(fold_means)
        within_variances.append(np.square(cluster_sums).sum())
    variance = np.square(contributions).sum() * cluster_count / max(1, cluster_count - 1)
    if is_random and evaluation.folds_per_repeat > 1:
        variance *= 1 + FOLD_DEPENDENCE_CORRECTION / units.unit_count
    if dataset.classes:  # One pseudo-disagreement keeps the interval's width above 0.
        variance += 1 / units.unit_count**2
    if len(fold_means) > 1:
        fold_variance = np.var(fold_means, ddof=1)
        if is_temporal:  # Repeats test the same periods again, so only the periods count.
            variance = max(variance, fold_variance / min(len(fold_means), evaluation.folds))
        elif is_random:
            variance += max(0, fold_variance - np.mean(within_variances)) / len(fold_means)
        else:  # All folds have the same holdout rows, so their variance is due to training.
            variance += fold_variance / len(fold_means)
    half_width = compute_t_half_width(variance, cluster_count)
    if evaluation.repeats >= MIN_RELIABLE_REPEATS and is_random:
        holdout_count = sum(len(fold.split.holdout_indices) for fold in run.folds)
        train_count = sum(len(fold.split.train_indices) for fold in run.folds)
        resampled_interval = compute_resampled_t_interval(fold_means, holdout_count / train_count)
        half_width = max(half_width, resampled_interval.high - fold_means.mean())
    return DifferenceInterval.from_half_width(mean, float(half_width))


def _compute_row_differences(
    run: Run, losses: Sequence[Array], reference_losses: Sequence[Array]
) -> tuple[list[Array], Array]:
    """Return each fold's differences by row, and each fold's weight.

    The weighted mean of the folds' means is the difference of the error rates or pooled RMSEs.
    """
    differences = [
        fold_losses.astype(float) - fold_reference_losses
        for fold_losses, fold_reference_losses in zip(losses, reference_losses, strict=True)
    ]
    fold_weights = np.ones(len(differences))
    if run.dataset.classes:
        return differences, fold_weights
    repeat_indices = np.array([fold.split.repeat_index for fold in run.folds])
    for repeat in np.unique(repeat_indices):
        fold_indices = np.flatnonzero(repeat_indices == repeat).tolist()
        # a − b = (a² − b²) / (a + b), for the two RMSEs a and b of the repeat.
        rmse_sum = sum(
            np.concatenate([machine_losses[index] for index in fold_indices]).mean() ** 0.5
            for machine_losses in (losses, reference_losses)
        )
        row_counts = np.array([len(differences[index]) for index in fold_indices])
        fold_weights[fold_indices] = (
            row_counts / row_counts.sum() * len(repeat_indices) / len(set(repeat_indices))
        )
        for index in fold_indices:
            differences[index] /= rmse_sum or 1
    return differences, fold_weights
