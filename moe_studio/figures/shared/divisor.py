"""The bound as a function of its divisor c, for assessing the corrected value of 18."""

from math import inf, isinf, sqrt

import numpy as np

from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.shared.curves import CURVE_WIDTH
from moe_studio.figures.shared.headline import estimate_error
from moe_studio.figures.spec.description import (
    Axis,
    Block,
    Figure,
    Layer,
    LegendKey,
    Line,
    Marker,
    Points,
    Stroke,
    Table,
    TableRow,
    Text,
)
from moe_studio.figures.spec.formatting import format_percentage_points
from moe_studio.figures.spec.palette import SERIES_COLOURS
from moe_studio.learning.bound import ORIGINAL_DIVISOR, Bound, compute_max_divisor

FITTED_DIVISOR_WARNING = (
    "A divisor fitted on holdout rows describes those rows. It is not a bound, and "
    "promises nothing about new ones."
)
#: The number of powers of ten on the x axis.
DECADE_COUNT = 4
MAX_LISTED_FOLDS = 100


def format_divisor(divisor: float) -> str:
    if isinf(divisor):
        return "any"
    return f"{divisor:,.1f}" if divisor < 100 else f"{divisor:,.0f}"


def build_divisor_tab(scene: Scene) -> list[Block]:
    bounds = [measurement.bound for measurement in scene.fold_measurements if measurement.bound]
    errors = [measurement.error for measurement in scene.fold_measurements]
    max_divisor = compute_max_divisor(bounds, errors)
    explanation = f"The bound holds up to a divisor of {format_divisor(max_divisor)}."
    if isinf(max_divisor):
        explanation = (
            "The training errors alone reach the holdout error, so the bound holds at any divisor."
        )
    return [
        _build_divisor_figure(scene, bounds, max_divisor),
        Text(f"{explanation} {FITTED_DIVISOR_WARNING}", "warning"),
        _build_fold_divisors_table(scene),
    ]


def _build_divisor_figure(scene: Scene, bounds: list[Bound], max_divisor: float) -> Figure:
    exponents = np.linspace(0, DECADE_COUNT, 61)
    error_percent = 100 * estimate_error(scene).error
    asymptote = float(np.mean([bound.compute_total(inf) for bound in bounds]))
    original_bound = float(np.mean([bound.compute_total(ORIGINAL_DIVISOR) for bound in bounds]))

    def compute_bound_percent(divisor: float) -> float:
        return 100 * (asymptote + (original_bound - asymptote) / sqrt(divisor))

    bound_stroke = Stroke(SERIES_COLOURS[0], 2)
    error_stroke = Stroke("foreground", CURVE_WIDTH, "dashed")
    bound_percents = np.array([compute_bound_percent(10**exponent) for exponent in exponents])
    layers: list[Layer] = [
        Line(exponents, bound_percents, bound_stroke, "bound"),
        Line(exponents, np.full(len(exponents), error_percent), error_stroke, "holdout error"),
    ]
    keys = [LegendKey("bound", bound_stroke), LegendKey("holdout error", error_stroke)]
    marked_divisors = {
        f"c = {scene.view.divisor:g}": (scene.view.divisor, Marker(SERIES_COLOURS[1])),
        "largest c": (max_divisor, Marker("alert", "star")),
    }
    for name, (divisor, marker) in marked_divisors.items():
        if 1 <= divisor <= 10**DECADE_COUNT:
            y = np.array([compute_bound_percent(divisor)])
            layers.append(Points(np.log10([divisor]), y, [marker], size=12))
            keys.append(LegendKey(name, marker))
    x_axis = Axis(
        label="Divisor c",
        limits=(-0.1, DECADE_COUNT + 0.3),
        ticks=[(exponent, f"{10**exponent:,}") for exponent in range(DECADE_COUNT + 1)],
        value_mapping=(exponents.tolist(), (10**exponents).tolist()),
    )
    y_axis = Axis("Error (%)", (0, 1.06 * max(compute_bound_percent(1), error_percent)))
    return Figure("The bound against its divisor", x_axis, y_axis, layers, keys)


def _build_fold_divisors_table(scene: Scene) -> Table:
    fold_count = scene.limit_row_count(scene.run.finished_count, MAX_LISTED_FOLDS)
    rows = []
    for index, fold in enumerate(scene.run.folds[:fold_count]):
        measurement = fold.measure(scene.view.step and max(0, scene.step))
        assert measurement.bound is not None
        max_divisor = compute_max_divisor([measurement.bound], [measurement.error])
        cells = [
            f"Fold {index + 1}",
            format_percentage_points(measurement.error),
            format_divisor(max_divisor),
        ]
        rows.append(TableRow(cells, is_bold=index == scene.fold_index))
    return Table("The largest divisor in each fold", ("", "Error %", "Largest c"), rows)
