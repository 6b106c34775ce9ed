"""The axes, means and minima that a sweep's curves and heat maps share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.experiment.run import compute_mean_and_sd
from moe_studio.figures.spec.description import Axis, LegendKey, Marker
from moe_studio.learning.bound import CORRECTED_DIVISOR, ORIGINAL_DIVISOR
from moe_studio.settings import Setting
from moe_studio.studies.sweep import (
    Sweep,
    estimate_half_width,
    format_sweep_value,
    get_sweepable_settings,
    is_categorical,
)
from moe_studio.studies.trials import TrialOutcome

SELECTION_BIAS_CAPTION = (
    "The best of many holdout errors is optimistic: those rows helped to select it."
)
MIN_ERROR_MARKER = Marker("foreground", "star")
MIN_BOUND_MARKER = Marker("foreground", "diamond", is_filled=False)

#: Returns one value per fold, or an empty array if the outcome lacks the metric.
type FoldMetric = Callable[[TrialOutcome], Array]

BOUND_METRICS: dict[str, FoldMetric] = {
    "original": lambda outcome: outcome.compute_bound_totals(ORIGINAL_DIVISOR),
    "corrected": lambda outcome: outcome.compute_bound_totals(CORRECTED_DIVISOR),
    "effective": lambda outcome: outcome.effective_bound_totals,
}


def get_holdout_errors(outcome: TrialOutcome) -> Array:
    return outcome.holdout_errors


def get_training_errors(outcome: TrialOutcome) -> Array:
    return outcome.train_errors


def compute_means_and_sds(study: Sweep, metric: FoldMetric) -> Array:
    """Return the mean and the SD of `metric` over folds, shaped (2, trial), with NaN if missing.

    Errors are averaged by `TrialOutcome.average_errors`, which pools RMSEs.
    """
    statistics = np.full((2, len(study.trials)), np.nan)
    for index, outcome in enumerate(study.outcomes):
        if outcome.error_message:
            continue
        values = metric(outcome)
        if not len(values):
            continue
        mean, sd = compute_mean_and_sd(values)
        if metric in (get_holdout_errors, get_training_errors):
            mean = outcome.average_errors(values, on_training_rows=metric is get_training_errors)
        statistics[:, index] = mean, sd
    return statistics


@dataclass(frozen=True)
class SweepMinimum:
    """The trial with the lowest mean of a metric."""

    trial_index: int
    #: The half-width of the interval around that mean.
    noise: float
    #: The number of other trials whose mean is within `noise` of the minimum.
    within_noise_count: int


def find_minimum(study: Sweep, metric: FoldMetric) -> SweepMinimum | None:
    """Return the trial with the lowest mean of `metric`, or `None` if no trial has the metric."""
    means, _ = compute_means_and_sds(study, metric)
    if np.isnan(means).all():
        return None
    trial_index = int(np.nanargmin(means))
    outcome = study.outcomes[trial_index]
    is_classification = bool(study.trials[0].loaded_data.require_dataset().classes)
    noise = estimate_half_width(
        outcome, metric(outcome), is_classification if metric is get_holdout_errors else None
    )
    within_noise_count = int((means <= means[trial_index] + noise).sum()) - 1
    return SweepMinimum(trial_index, noise, within_noise_count)


def build_minimum_markers(study: Sweep, bound_name: str) -> list[tuple[LegendKey, Marker, int]]:
    """Return the legend key, the marker and the trial index of the minimum error and bound.

    The minimum error is omitted if another trial's error is within its noise.
    """
    markers = []
    error_minimum = find_minimum(study, get_holdout_errors)
    if error_minimum and not error_minimum.within_noise_count:
        legend_key = LegendKey("lowest error", MIN_ERROR_MARKER)
        markers.append((legend_key, MIN_ERROR_MARKER, error_minimum.trial_index))
    bound_minimum = find_minimum(study, BOUND_METRICS[bound_name])
    if bound_minimum:
        legend_key = LegendKey(f"setting of the lowest {bound_name} bound", MIN_BOUND_MARKER)
        markers.append((legend_key, MIN_BOUND_MARKER, bound_minimum.trial_index))
    return markers


def list_swept_settings(study: Sweep) -> list[Setting]:
    trial = study.trials[0]
    settings_by_name = get_sweepable_settings(trial.loaded_data.require_dataset(), trial.experiment)
    return [settings_by_name[name] for name in trial.varied_settings]


def build_sweep_axes(study: Sweep) -> list[tuple[Axis, Array]]:
    """Return, per swept setting, an axis of evenly spaced values and each trial's position."""
    axes = []
    for setting in list_swept_settings(study):
        trial_values = [trial.varied_settings[setting.name] for trial in study.trials]
        values = list(dict.fromkeys(trial_values))
        ticks = [(index, format_sweep_value(setting, value)) for index, value in enumerate(values)]
        tick_stride = 1 + len(values) // 13
        axis = Axis(
            label=setting.metadata.label,
            limits=(-0.5, len(values) - 0.5),
            ticks=ticks[::tick_stride],
            value_mapping=None if is_categorical(setting) else (range(len(values)), values),
        )
        axes.append((axis, np.array([values.index(value) for value in trial_values])))
    return axes
