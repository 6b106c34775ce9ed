"""Bias–variance figures: squared error as bias², variance and noise, and the individual fits."""

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.data.generators import GENERATORS
from moe_studio.experiment.run import Run
from moe_studio.figures.maps.grid import Grid, compute_padded_range
from moe_studio.figures.maps.rows import GROUND_TRUTH_STROKE
from moe_studio.figures.shared.curves import CURVE_WIDTH, build_integer_axis
from moe_studio.figures.spec.description import (
    Axis,
    Band,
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
from moe_studio.figures.spec.formatting import format_settings_group
from moe_studio.figures.spec.palette import get_member_colour, make_swatch
from moe_studio.settings import get_setting_values
from moe_studio.studies.bias import GRID_SIZE_2D, BiasStudy

_COMPONENT_COLOURS = {
    "noise": get_member_colour(2),
    "bias²": get_member_colour(1),
    "variance": get_member_colour(0),
}
FIT_STROKE = Stroke(get_member_colour(0), 1, alpha=0.4)
MEAN_FIT_STROKE = Stroke(get_member_colour(5), 2.5)


def describe_subject(study: BiasStudy) -> str:
    return GENERATORS[study.settings.problem].title


def describe_provenance(study: BiasStudy) -> str:
    settings_text = format_settings_group(study.settings, get_setting_values(study.settings))
    return f"Averaging of MLPs, trained by RPROP; {settings_text}."


def build_tabs(study: BiasStudy, current_run: Run | None) -> dict[str, list[Block]]:
    if not study.finished_set_count:
        text = "Press Start. Many training sets are drawn, and a committee is trained on each."
        return {"By members": [Text(text, "muted")]}
    table = _build_decomposition_table(study)
    return {
        "By members": [_build_member_count_figure(study), table],
        "By epochs": [_build_epoch_figure(study), table],
        "Fits of one network": [_build_fits_figure(study, 0, "One network")],
        "Fits of the committee": [_build_fits_figure(study, 1, "The committee")],
    }


def _build_member_count_figure(study: BiasStudy) -> Figure:
    """Return the stacked error components, and the measured error, against the member count."""
    assert study.curves_by_size is not None
    squared_bias, variance, measured_errors = study.curves_by_size
    member_counts = np.arange(1, len(squared_bias) + 1)
    layers: list[Layer] = []
    legend_keys = []
    stack_top = np.zeros(len(member_counts))
    for values, (name, colour) in zip(
        (study.noise_variance, squared_bias, variance), _COMPONENT_COLOURS.items(), strict=True
    ):
        layers.append(Band(member_counts, stack_top, stack_top + values, colour, alpha=0.55))
        legend_keys.append(LegendKey(name, make_swatch(colour, 0.55)))
        stack_top = stack_top + values
    layers.append(Points(member_counts, measured_errors, [Marker("foreground")]))
    legend_keys.append(LegendKey("measured error", Marker("foreground")))
    return Figure(
        title="Bias and variance against members",
        x_axis=build_integer_axis("Members", 1, len(member_counts)),
        y_axis=Axis("Squared error", (0, 1.08 * max(stack_top.max(), measured_errors.max()))),
        layers=layers,
        legend=legend_keys,
        caption=(
            f"From {study.finished_set_count} training sets, "
            f"after {study.settings.epochs:,} epochs."
        ),
    )


def _build_epoch_figure(study: BiasStudy) -> Figure:
    """Return the error components of one network and of the committee against the epoch."""
    assert study.epochs is not None
    assert study.member_curves_by_epoch is not None
    assert study.committee_curves_by_epoch is not None
    colour_by_name = {**_COMPONENT_COLOURS, "their sum": "foreground"}
    layers: list[Layer] = []
    y_max = 0.0
    for (squared_bias, variance, _), is_committee in (
        (study.member_curves_by_epoch, False),
        (study.committee_curves_by_epoch, True),
    ):
        model_name = "committee" if is_committee else "one network"
        noise = np.full_like(squared_bias, study.noise_variance)
        total = squared_bias + variance + study.noise_variance
        for values, (name, colour) in zip(
            (noise, squared_bias, variance, total), colour_by_name.items(), strict=True
        ):
            stroke = Stroke(colour, CURVE_WIDTH, "solid" if is_committee else "dashed")
            layers.append(Line(study.epochs, values, stroke, f"{model_name}, {name}"))
        min_index = total.argmin()
        marker = Marker("alert", "star", is_filled=is_committee)
        layers.append(Points(study.epochs[[min_index]], total[[min_index]], [marker], size=15))
        # The large errors in the first tenth of the epochs do not determine the y range.
        y_max = max(y_max, total[len(total) // 10 :].max())
    legend_keys = [LegendKey(name, Stroke(colour, 3)) for name, colour in colour_by_name.items()]
    legend_keys += [
        LegendKey("committee", Stroke("muted", CURVE_WIDTH)),
        LegendKey("one network", Stroke("muted", CURVE_WIDTH, "dashed")),
        LegendKey("lowest", Marker("alert", "star")),
    ]
    return Figure(
        title="Bias and variance against epochs",
        x_axis=build_integer_axis("Epoch", 0, int(study.epochs[-1])),
        y_axis=Axis("Squared error", (0, 1.25 * y_max)),
        layers=layers,
        legend=legend_keys,
        caption="The first epochs may lie above the plot.",
    )


def _build_decomposition_table(study: BiasStudy) -> Table:
    assert study.epochs is not None
    rows = []
    for name, curves in (
        ("One network", study.member_curves_by_epoch),
        (f"Committee of {study.settings.members}", study.committee_curves_by_epoch),
    ):
        assert curves is not None
        squared_bias, variance, measured_error = curves[:, -1]
        total = squared_bias + variance + study.noise_variance
        values = (squared_bias, variance, study.noise_variance, total, measured_error)
        best_epoch = study.epochs[curves[:2].sum(axis=0).argmin()]
        rows.append(TableRow([name, *(f"{value:.4f}" for value in values), f"{best_epoch:,}"]))
    caption = (
        "In theory, averaging keeps the bias and lowers the variance, and so "
        "makes a later stop the best. The committee's measured error has a standard error of "
        f"{study.sampling_error:.4f}."
    )
    header = (
        "At the last epoch",
        "Bias²",
        "Variance",
        "Noise",
        "Sum",
        "Measured",
        "Epoch of the lowest sum",
    )
    return Table("Bias, variance and noise", header, rows, caption=caption)


def _build_fits_figure(study: BiasStudy, model_index: int, model_name: str) -> Figure:
    """Return the individual fits, their mean and the true function, as curves or as contours.

    `model_index` is 0 for one network and 1 for the committee.
    """
    assert study.grid_predictions is not None
    assert study.grid is not None
    assert study.grid_targets is not None
    fits = study.grid_predictions[:, model_index]
    grid_points = study.grid
    input_count = grid_points.shape[1]
    curves: list[tuple[Array, Stroke, str]] = [
        *((fit, FIT_STROKE, f"fit {index + 1}") for index, fit in enumerate(fits)),
        (fits.mean(axis=0), MEAN_FIT_STROKE, "their mean"),
        (study.grid_targets, GROUND_TRUTH_STROKE, "truth"),
    ]
    caption = (
        "The scatter of the fits is variance; the gap between their mean and the true function "
        "is bias."
    )
    if input_count == 1:
        x_axis = Axis("x", compute_padded_range(grid_points, 0.01))
        y_axis = Axis("y", compute_padded_range(study.grid_targets, 0.5))
        lines = [Line(grid_points[:, 0], values, stroke, name) for values, stroke, name in curves]
    else:
        x_axis = Axis("x1", compute_padded_range(grid_points[:, 0], 0.01))
        y_axis = Axis("x2", compute_padded_range(grid_points[:, 1], 0.01))
        x_values = grid_points[:GRID_SIZE_2D, 0]
        y_values = grid_points[::GRID_SIZE_2D, 1]
        grid = Grid((x_axis.limits, y_axis.limits), x_values, y_values, grid_points.T)
        lines = []
        for values, stroke, _ in curves:
            contour = grid.compute_contour(values, 0.5)
            lines.append(Line(contour[:, 0], contour[:, 1], stroke))
        caption += " Lines are where the two classes are equally likely"
        caption += ", with the other inputs at 0." if input_count > 2 else "."
    return Figure(
        title=f"{model_name} on {len(fits)} of the {study.finished_set_count} training sets",
        x_axis=x_axis,
        y_axis=y_axis,
        layers=lines,
        legend=[
            LegendKey("a fit", FIT_STROKE),
            LegendKey("their mean", MEAN_FIT_STROKE),
            LegendKey("true function", GROUND_TRUTH_STROKE),
        ],
        caption=caption,
    )
