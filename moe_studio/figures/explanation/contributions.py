"""The inputs of the selected row, and their contributions to its prediction."""

from math import floor, log10

import numpy as np

from moe_studio.common.formatting import format_count
from moe_studio.common.tasks import Task
from moe_studio.explanation.estimator import FoldEstimator
from moe_studio.explanation.shapley import RowContributions, compute_contributions
from moe_studio.figures.explanation.bars import InputBar, build_input_bar_chart
from moe_studio.figures.scene.fold_cache import CachedFoldResult
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.description import Block, Figure, Table, TableRow, Text
from moe_studio.figures.spec.formatting import NBSP, elide_text
from moe_studio.figures.spec.palette import SERIES_COLOURS

MAX_PLOTTED_INPUTS = 7
MAX_LISTED_INPUTS = 30


def _compute_selected_row(scene: Scene) -> Task[RowContributions]:
    assert scene.view.row_index is not None
    estimator = FoldEstimator(scene.fold, scene.committee)
    return compute_contributions(estimator, scene.dataset.x[scene.view.row_index])


_CONTRIBUTIONS = CachedFoldResult(
    _compute_selected_row, lambda scene: (scene.view.row_index, scene.step, scene.muted_members)
)


def create_contributions_task(scene: Scene) -> Task[None] | None:
    if scene.view.row_index is None or scene.is_before_training:
        return None
    return _CONTRIBUTIONS.create_pending_task(scene)


def build_contribution_blocks(scene: Scene, row_index: int) -> list[Block]:
    """Return the chart and the table of the selected row, or its inputs alone until they exist."""
    result = _CONTRIBUTIONS.get_result(scene)
    if result is not None:
        return [_build_figure(scene, row_index, result), _build_table(scene, row_index, result)]
    table = _build_inputs_table(scene, row_index)
    if scene.is_before_training:
        return [table]
    return [Text("Computing each input's contribution…", "muted"), table]


def _build_figure(scene: Scene, row_index: int, result: RowContributions) -> Figure:
    dataset = scene.dataset

    def build_bar(name: str, contribution: float, tooltip: str = "") -> InputBar:
        return InputBar(
            name=name,
            value=scene.error_scale * contribution,
            value_text=_format_amount(scene, result, contribution, "+"),
            colour=SERIES_COLOURS[0 if contribution >= 0 else 1],
            tooltip=tooltip,
        )

    bars = []
    plotted_columns, remaining_columns = _split_ranked_columns(result, MAX_PLOTTED_INPUTS)
    for index in plotted_columns:
        column = dataset.columns[index]
        value = dataset.x[row_index, index]
        value_text = column.format_value(value) if column.levels else f"{value:.6g}"
        if np.isnan(value):
            name = f"{elide_text(column.name, 14)} (imputed)"
        else:
            name = f"{elide_text(column.name, 14)} = {elide_text(value_text, 10)}"
        tooltip = f"{column.name}: {_format_input(scene, row_index, index)}"
        bars.append(build_bar(name, result.contributions[index], tooltip))
    if remaining_columns:
        name = format_count(len(remaining_columns), "other input")
        bars.append(build_bar(name, result.contributions[remaining_columns].sum()))
    unit = f"{NBSP}%" if dataset.classes else ""
    caption = (
        f"The contributions take {_describe_output(scene, result)} from "
        f"{_format_amount(scene, result, result.mean_prediction)}{unit}, its mean over "
        f"{result.sample_size.description}, to "
        f"{_format_amount(scene, result, result.prediction)}{unit}."
    )
    x_label = "Contribution (points)" if dataset.classes else "Contribution"
    return build_input_bar_chart("Contributions to one prediction", x_label, bars, caption)


def _build_table(scene: Scene, row_index: int, result: RowContributions) -> Table:
    columns = scene.dataset.columns
    listed_count = scene.limit_row_count(len(columns), MAX_LISTED_INPUTS)
    listed_columns, remaining_columns = _split_ranked_columns(result, listed_count)
    mean_text = _format_amount(scene, result, result.mean_prediction)
    rows = [TableRow(["Mean prediction", "", mean_text], is_bold=True)]
    for index in listed_columns:
        amount_text = _format_amount(scene, result, result.contributions[index], "+")
        value_text = _format_input(scene, row_index, index)
        rows.append(TableRow([columns[index].name, value_text, amount_text]))
    if remaining_columns:
        remainder = result.contributions[remaining_columns].sum()
        name = format_count(len(remaining_columns), "other input")
        rows.append(TableRow([name, "", _format_amount(scene, result, remainder, "+")]))
    prediction_text = _format_amount(scene, result, result.prediction)
    rows.append(TableRow(["This prediction", "", prediction_text], is_bold=True))
    unit_text = ", in percentage points" if scene.dataset.classes else ""
    caption = (
        f"Sampled Shapley values for {_describe_output(scene, result)}{unit_text}, against "
        f"{result.sample_size.description}."
    )
    header = "Input", "Value", "Contribution"
    return Table("One row's inputs", header, rows, caption=caption)


def _build_inputs_table(scene: Scene, row_index: int) -> Table:
    columns = scene.dataset.columns
    listed_count = scene.limit_row_count(len(columns), MAX_LISTED_INPUTS)
    rows = [
        TableRow([columns[index].name, _format_input(scene, row_index, index)])
        for index in range(listed_count)
    ]
    omitted_count = len(columns) - listed_count
    caption = f"And {format_count(omitted_count, 'more input')}." if omitted_count else ""
    return Table("One row's inputs", ("Input", "Value"), rows, caption=caption)


def _split_ranked_columns(result: RowContributions, max_count: int) -> tuple[list[int], list[int]]:
    """Return the `max_count` columns with the largest absolute contributions, and the others."""
    ranked_columns = np.argsort(-np.abs(result.contributions), kind="stable").tolist()
    if len(ranked_columns) == max_count + 1:  # A single column needs no summary line.
        max_count += 1
    return ranked_columns[:max_count], ranked_columns[max_count:]


def _format_input(scene: Scene, row_index: int, column_index: int) -> str:
    """Return a cell's value. A missing one is marked as imputed, with the number that was used."""
    column = scene.dataset.columns[column_index]
    value = scene.dataset.x[row_index, column_index]
    if not np.isnan(value):
        return column.format_value(value)
    if column.levels is not None:
        return "missing (imputed)"
    preprocessor = scene.fold.preprocessor
    return f"{preprocessor.mean[preprocessor.column_indices == column_index][0]:.4g} (imputed)"


def _describe_output(scene: Scene, result: RowContributions) -> str:
    if result.class_code is None:
        return f"the predicted {elide_text(scene.dataset.target.name)}"
    class_name = elide_text(scene.dataset.classes[result.class_code])
    if scene.committee.uses_voting:
        return f"the vote for {class_name}"
    return f"the probability of {class_name}"


def _format_amount(scene: Scene, result: RowContributions, value: float, sign: str = "") -> str:
    """Format `value` with the decimal places that all amounts of `result` share.

    `sign` is the sign option of a format specification.
    """
    if scene.dataset.classes:
        return f"{100 * value:{sign}z.1f}"
    magnitude = np.abs(result.contributions).max() or scene.fold.preprocessor.target_scale
    decimal_places = max(0, 2 - floor(log10(magnitude)))
    if decimal_places > 8 or magnitude > 1e12:
        return f"{value:{sign}z.4g}"
    return f"{value:{sign}z,.{decimal_places}f}"
