"""Formatting of numbers, names and settings, shared by all outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import floor, inf, log10

import numpy as np

from moe_studio.data.dataset import Dataset
from moe_studio.data.steps.pipeline import describe_steps
from moe_studio.experiment.experiment import Experiment
from moe_studio.figures.spec.description import Table
from moe_studio.settings import Setting, list_settings

NBSP = "\u00a0"
CITATIONS = (
    "L. A. Alexandre, A. Campilho and M. Kamel (2004). Bounds for the Average Generalization Error "
    "of the Mixture of Experts Neural Network. SSPR&SPR 2004, LNCS 3138, pp. 618–625.",
    "J. A. Bullinaria (2011). Committee Machines. Neural Computation, lecture 19.",
)


def format_percentage_points(rate: float) -> str:
    """Format `rate` as a percentage without the % sign."""
    return f"{100 * rate:.1f}"


def format_optional_percentage(rate: float | None) -> str:
    return "–" if rate is None or np.isnan(rate) else format_percentage_points(rate)


def format_percent(rate: float) -> str:
    return f"{format_percentage_points(rate)}{NBSP}%"


def format_number(value: float, range_width: float = inf) -> str:
    """Format `value` to three significant digits, or more if `range_width` requires them.

    `range_width` is the width of the range of the values that are displayed together.
    """
    if abs(value) < 1e-6 * range_width < inf:  # The value is zero up to rounding error.
        value = 0.0
    if 0 < 10 * range_width < abs(value):
        return format_tick(value, 10 * range_width)
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:#.3g}".rstrip(".")


def format_error(dataset: Dataset, error: float) -> str:
    return format_percentage_points(error) if dataset.classes else format_number(error)


def get_error_unit(dataset: Dataset) -> tuple[str, float]:
    """Return the axis label of the error, and the factor that converts an error to axis units."""
    return ("Error (%)", 100.0) if dataset.classes else ("RMSE", 1.0)


def elide_text(text: str, max_length: int = 28) -> str:
    """Return `text` as one line of at most `max_length` characters, eliding its middle."""
    text = " ".join(text.split())
    tail_length = max_length // 3
    return (
        text
        if len(text) <= max_length
        else f"{text[: max_length - tail_length - 1]}…{text[-tail_length:]}"
    )


def format_duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f}{NBSP}ms"
    if seconds < 90:
        return f"{seconds:.0f}{NBSP}s"
    return f"{seconds / 60:.0f}{NBSP}min" if seconds < 5400 else f"{seconds / 3600:.1f}{NBSP}h"


def format_remaining_time(elapsed_seconds: float, progress: float) -> str:
    return format_duration(max(1, elapsed_seconds * (1 - progress) / progress))


def format_settings(dataset: Dataset, experiment: Experiment) -> str:
    """Return a caption that lists the dataset, the settings, the protocol and the seed."""
    group_texts = [
        format_settings_group(group, experiment.get_active_settings(dataset))
        for group in experiment.setting_groups
    ]
    if dataset.holdout_mask is not None:
        group_texts.append("holdout rows as marked in the data")
    dataset_text = f"{dataset.name} ({dataset.description.replace(' · ', ', ')})"
    data_text = f"Data: {dataset_text}. {describe_steps(dataset.steps)}".strip()
    return f"{data_text} {experiment.machine.title}; {'; '.join(filter(None, group_texts))}."


def format_settings_group(settings_group: object, effective_values: Mapping[str, object]) -> str:
    entries = []
    for setting in list_settings(type(settings_group)):
        if setting.name in effective_values:
            value_text = format_setting_value(setting, effective_values[setting.name])
            entries.append(f"{setting.metadata.label.lower()}: {value_text}")
    return ", ".join(entries)


def format_setting_value(setting: Setting, value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:g}"
    if setting.metadata.text_codec:
        return elide_text(setting.format_value(value), 120)
    return "auto" if value is None else setting.choices.get(str(value), str(value))


def format_tick(value: float, range_width: float) -> str:
    """Format `value` with enough digits to distinguish ticks on an axis of `range_width`."""
    if not 0 < range_width < inf:
        return f"{value:g}"
    rounded = round(value, 3 - floor(log10(range_width))) + 0.0
    positional = f"{rounded:.15g}"
    scientific = np.format_float_scientific(rounded, 14, trim="-", exp_digits=1).replace("+", "")
    return scientific if len(positional) > max(7, len(scientific)) else positional


def estimate_tick_label_length(low: float, high: float) -> int:
    """Estimate the character count of the tick labels of an axis from `low` to `high`."""
    step = 10.0 ** floor(log10(high - low) - 0.3) if 0 < high - low < inf else 1.0
    return max(len(format_tick(round(limit / step) * step, high - low)) for limit in (low, high))


def drop_empty_columns(table: Table) -> Table:
    """Return `table` without the columns whose cells are all empty, unless all columns are."""
    column_count = len(table.header)
    retained_columns = [
        column for column in range(column_count) if any(row.cells[column] for row in table.rows)
    ]
    if len(retained_columns) in (0, column_count):
        return table

    def select_columns[T](values: Sequence[T]) -> list[T]:
        return [values[column] for column in retained_columns] if values else []

    rows = [
        replace(
            row,
            cells=select_columns(row.cells),
            cell_backgrounds=select_columns(row.cell_backgrounds),
        )
        for row in table.rows
    ]
    text_columns = [
        index for index, column in enumerate(retained_columns) if column in table.text_columns
    ]
    return replace(
        table,
        header=select_columns(table.header),
        rows=rows,
        column_tooltips=select_columns(table.column_tooltips),
        text_columns=text_columns,
        grouped_header=select_columns(table.grouped_header),
    )
