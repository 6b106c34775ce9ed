"""Summaries of a loaded table: its file format, its columns and its classes."""

from dataclasses import dataclass

import numpy as np

from moe_studio.common.arrays import Array, select_spaced_indices
from moe_studio.data.dataset import Dataset
from moe_studio.data.reading.cells import ColumnCells
from moe_studio.data.reading.formats.delimited import ENCODING_LABELS
from moe_studio.data.reading.table import RawTable
from moe_studio.data.roles.assignment import ColumnRole, RoleAssignment
from moe_studio.data.source import (
    DECIMAL_SEPARATOR_NAMES,
    LABEL_RULE_NAMES,
    ROLE_LABELS,
    SEPARATOR_NAMES,
    Format,
)
from moe_studio.figures.spec.description import Table, TableRow
from moe_studio.figures.spec.formatting import elide_text, format_percentage_points
from moe_studio.figures.spec.palette import get_class_colour, get_class_marker

BIN_COUNT = 20
MAX_SAMPLE_ROWS = 5000


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """The histogram, value range and missing-value count of a column."""

    bin_counts: Array
    range_text: str
    missing_count: int


def compute_column_profile(
    cells: ColumnCells, column_role: ColumnRole, uses_exact_labels: bool
) -> ColumnProfile:
    numbers = cells.numbers[~np.isnan(cells.numbers)]
    missing_count = int(cells.missing_mask.sum())
    is_mostly_numeric = 10 * len(cells.non_numeric_rows) <= len(numbers)
    if len(numbers) and (column_role.role == "number" or is_mostly_numeric):
        low, high = numbers.min(), numbers.max()
        sample = numbers[select_spaced_indices(len(numbers), MAX_SAMPLE_ROWS)]
        if column_role.role != "category":
            missing_count += len(cells.non_numeric_rows)
        range_text = " to ".join(
            f"{limit:.10g}" if limit % 1 == 0 else f"{limit:.6g}" for limit in (low, high)
        )
        return ColumnProfile(_compute_bin_counts(sample, low, high), range_text, missing_count)
    sample_indices = select_spaced_indices(len(cells.numbers), 4 * MAX_SAMPLE_ROWS)
    codes, levels, _ = cells.select_rows(sample_indices).to_categories(uses_exact_labels)
    level_counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(levels))
    most_frequent_codes = np.argsort(-level_counts, kind="stable")[:BIN_COUNT]
    level_names = [elide_text(levels[code], 16) for code in most_frequent_codes[:4]]
    if len(most_frequent_codes) > 4:
        level_names.append("…")
    return ColumnProfile(level_counts[most_frequent_codes], ", ".join(level_names), missing_count)


def _compute_bin_counts(values: Array, low: float, high: float) -> Array:
    """Return a histogram. Integers get integer bin widths, so every bin has possible values."""
    half_range = high / 2 - low / 2  # Halving first prevents overflow.
    if half_range < MAX_SAMPLE_ROWS and not (values % 1).any():
        return np.bincount(((values - low) // (2 * half_range // BIN_COUNT + 1)).astype(int))
    fractions = (values / 2 - low / 2) / (half_range or 1)
    return np.bincount(
        (fractions * BIN_COUNT).astype(int).clip(0, BIN_COUNT - 1), minlength=BIN_COUNT
    )


def describe_format_fields(file_format: Format) -> dict[str, str]:
    """Return a readable label for each field of `file_format` that is set, by field name."""
    header_label = None
    if file_format.header is not None:
        header_label = f"line {file_format.header}" if file_format.header else "none"
    missing_label = None
    if file_format.missing_values is not None:
        missing_label = ", ".join(file_format.missing_values) or "none"
    labels = {
        "encoding": ENCODING_LABELS.get(file_format.encoding or "", file_format.encoding),
        "separator": SEPARATOR_NAMES.get(file_format.separator or "", file_format.separator),
        "decimal": DECIMAL_SEPARATOR_NAMES.get(file_format.decimal or ""),
        "header": header_label,
        "sheet": file_format.sheet,
        "labels": LABEL_RULE_NAMES.get(file_format.labels or ""),
        "missing values": missing_label,
    }
    return {field_name: label for field_name, label in labels.items() if label}


def describe_file_format(file_format: Format) -> str:
    return "; ".join(
        f"{field_name}: {label}"
        for field_name, label in describe_format_fields(file_format).items()
    )


def build_columns_table(table: RawTable, roles: RoleAssignment) -> Table:
    rows = []
    for index, (cells, column_role) in enumerate(zip(table.columns, roles.columns, strict=True)):
        role_label = ROLE_LABELS[column_role.role]
        if column_role.role == "target":
            role_label += f" ({roles.task})"
        profile = compute_column_profile(cells, column_role, table.has_exact_labels(index))
        rows.append(
            TableRow(
                [
                    cells.name,
                    role_label,
                    column_role.reason,
                    f"{profile.missing_count:,}",
                    profile.range_text,
                ]
            )
        )
    return Table(
        "Columns", ("Column", "Role", "Why", "Missing", "Values"), rows, text_columns=(0, 1, 2, 4)
    )


def build_class_balance_table(dataset: Dataset) -> Table:
    class_counts = np.bincount(dataset.y, minlength=len(dataset.classes))
    rows = [
        TableRow(
            [name, f"{count:,}", format_percentage_points(count / len(dataset.y))],
            get_class_marker(code),
            cell_backgrounds=[
                ("background", 0),
                ("background", 0),
                (get_class_colour(code), 0.5 * count / class_counts.max()),
            ],
        )
        for code, (name, count) in enumerate(zip(dataset.classes, class_counts, strict=True))
    ]
    return Table("Class balance", ("Class", "Rows", "%"), rows)
