"""Tables of the values of a figure's curves, at one x position or at all of them."""

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.figures.spec.description import Figure, Line, Table, TableRow
from moe_studio.figures.spec.formatting import format_tick


def select_curves(figure: Figure) -> list[Line]:
    return [
        layer
        for layer in (*figure.layers, *figure.export_only_curves)
        if isinstance(layer, Line) and layer.name
    ]


def collect_x_positions(figure: Figure) -> Array:
    """Return the sorted, distinct x positions of the curves of `figure`."""
    return np.unique(np.concatenate([[], *(curve.x for curve in select_curves(figure))]))


def build_readout_table(figure: Figure, x_position: float) -> Table:
    """Return each curve's value at `x_position`, which is one of `collect_x_positions`."""
    y_range_width = figure.y_axis.limits[1] - figure.y_axis.limits[0]
    rows = []
    for curve in select_curves(figure):
        values = curve.y[(curve.x == x_position) & np.isfinite(curve.y)]
        rows += [
            TableRow([curve.name, format_tick(float(value), y_range_width)]) for value in values[:1]
        ]
    return Table(figure.title, (figure.x_axis.label, _format_x_position(figure, x_position)), rows)


def build_curve_table(figure: Figure, x_heading: str) -> Table:
    """Return a table with a row for each x position and a column for each curve."""
    curves = select_curves(figure)
    x_positions = collect_x_positions(figure)
    values = np.full((len(x_positions), len(curves)), np.nan)
    for column, curve in enumerate(curves):
        values[np.searchsorted(x_positions, curve.x), column] = curve.y
    range_width = (figure.y_axis.limits[1] - figure.y_axis.limits[0]) / 1000
    rows = [
        TableRow(
            [
                _format_x_position(figure, x_position),
                *(
                    format_tick(value, range_width) if np.isfinite(value) else ""
                    for value in row_values
                ),
            ]
        )
        for x_position, row_values in zip(x_positions.tolist(), values.tolist(), strict=True)
    ]
    header = x_heading, *(curve.name for curve in curves)
    return Table(
        f"{figure.title}, as numbers", header, rows, caption=figure.y_axis.label, text_columns=()
    )


def _format_x_position(figure: Figure, x_position: float) -> str:
    if figure.x_axis.value_mapping:
        return f"{np.interp(x_position, *figure.x_axis.value_mapping):.6g}"
    if tick_label := dict(figure.x_axis.ticks or ()).get(x_position):
        return tick_label
    return format_tick(x_position, (figure.x_axis.limits[1] - figure.x_axis.limits[0]) / 100)
