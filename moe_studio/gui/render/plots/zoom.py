"""The limits within which a plot can be zoomed and panned."""

import numpy as np

from moe_studio.figures.spec.description import Figure, ViewLimits
from moe_studio.figures.spec.readouts import select_curves


def compute_data_limits(figure: Figure) -> ViewLimits:
    """Return the axis limits of `figure`, extended to any curve values beyond its y axis."""
    y_values = np.hstack([figure.y_axis.limits, *(curve.y for curve in select_curves(figure))])
    y_values = y_values[np.isfinite(y_values)]
    return figure.x_axis.limits, (float(y_values.min()), float(y_values.max()))


def clamp_view_limits(view_limits: ViewLimits, data_limits: ViewLimits) -> ViewLimits:
    """Return `view_limits` shifted into `data_limits`, and shrunk on any axis that is longer."""
    low, high = np.array(view_limits, float).T
    data_low, data_high = np.sort(np.array(data_limits, float)).T
    size = np.minimum(high - low, data_high - data_low)
    low = np.clip(low, data_low, data_high - size)
    (left, bottom), (right, top) = low.tolist(), (low + size).tolist()
    return (left, right), (bottom, top)


def is_same_view(first: ViewLimits, second: ViewLimits) -> bool:
    """Return whether the limits agree up to rounding errors."""
    tolerance = 1e-6 * np.ptp(second, axis=1, keepdims=True)
    return bool((np.abs(np.subtract(first, second)) <= tolerance).all())
