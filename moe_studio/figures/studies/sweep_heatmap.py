"""The heat map of a sweep over two settings."""

import numpy as np

from moe_studio.figures.shared.curves import build_finite_points
from moe_studio.figures.spec.description import Box, Boxes, Figure, Label, Labels, Layer, LegendKey
from moe_studio.figures.spec.formatting import format_error
from moe_studio.figures.spec.palette import COLOUR_MAP, apply_colour_map, make_swatch
from moe_studio.figures.studies.common import (
    PENDING_TEXT,
    build_trial_link,
    describe_effective_bound_scope,
)
from moe_studio.figures.studies.sweep_points import (
    BOUND_METRICS,
    SELECTION_BIAS_CAPTION,
    FoldMetric,
    build_minimum_markers,
    build_sweep_axes,
    compute_means_and_sds,
    find_minimum,
)
from moe_studio.studies.sweep import Sweep

#: A heat map with more cells than this has no numeric labels, for lack of space.
MAX_LABELLED_CELLS = 100
#: The colour scale spans at least this multiple of the noise, so that noise alone looks uniform.
MIN_RANGE_TO_NOISE_RATIO = 4


def build_heatmap(study: Sweep, title: str, metric: FoldMetric) -> Figure:
    """Return the heat map of the mean of `metric`, which at least one trial must have."""
    (x_axis, x), (y_axis, y) = build_sweep_axes(study)
    dataset = study.trials[0].loaded_data.require_dataset()
    means, _ = compute_means_and_sds(study, metric)
    minimum = find_minimum(study, metric)
    assert minimum is not None
    scale_min = np.nanmin(means)
    min_range = MIN_RANGE_TO_NOISE_RATIO * np.nan_to_num(minimum.noise, posinf=0)
    scale_max = max(np.nanmax(means), scale_min + min_range)

    boxes = []
    labels = []
    for index, (trial, mean) in enumerate(zip(study.trials, means, strict=True)):
        outcome = study.get_outcome(index)
        if np.isfinite(mean):
            text = format_error(dataset, mean)
            fraction = (mean - scale_min) / (scale_max - scale_min or 1)
            colour = "#" + apply_colour_map(np.array([fraction])).tobytes().hex()
            alpha = 0.6
        else:
            text = "–" if outcome else PENDING_TEXT
            colour = "muted"
            alpha = 0.1
        error_message = outcome.error_message if outcome else ""
        boxes.append(
            Box(
                x_range=(x[index] - 0.49, x[index] + 0.49),
                y_range=(y[index] - 0.49, y[index] + 0.49),
                colour=colour,
                alpha=alpha,
                tooltip=f"{trial.label}: {error_message or text}",
                link=build_trial_link(index),
            )
        )
        labels.append(Label(x[index], y[index], text))
    layers: list[Layer] = [
        Boxes(boxes),
        Labels(labels if len(labels) <= MAX_LABELLED_CELLS else []),
    ]
    scale_values = np.linspace(scale_min, scale_max, len(COLOUR_MAP))
    legend_keys = [
        LegendKey(format_error(dataset, value), make_swatch(colour, 0.6))
        for value, colour in zip(scale_values, COLOUR_MAP, strict=True)
    ]
    for legend_key, marker, index in build_minimum_markers(study, "corrected"):
        x_offset = -0.36 if marker.is_filled else 0.36
        layers.append(build_finite_points(x[[index]] + x_offset, y[[index]] + 0.25, marker, 14))
        legend_keys.append(legend_key)

    title += " (%)" if dataset.classes else " (RMSE)"
    caption = f"{title}, as the mean over folds."
    if metric is BOUND_METRICS["effective"]:
        caption += describe_effective_bound_scope(study.outcomes)
    return Figure(title, x_axis, y_axis, layers, legend_keys, f"{caption} {SELECTION_BIAS_CAPTION}")
