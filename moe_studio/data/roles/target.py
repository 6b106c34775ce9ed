"""Infer the target column and the task type."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from moe_studio.common.errors import InputError
from moe_studio.data.name_hints import NameHint
from moe_studio.data.reading.limits import MAX_CLASSES
from moe_studio.data.reading.records import ColumnDeclaration
from moe_studio.data.reading.table import RawTable
from moe_studio.data.roles.column_types import MAX_CLASS_CODES, ColumnStats, ColumnType
from moe_studio.data.source import TaskType


class TargetReason(Enum):
    """The reasons for a column to be the target, best first. The value is displayed."""

    DECLARED = "the file says so"
    DEFINITE_NAME = "by its name"
    LAST_AND_ONLY_LABELS = "the last column, and the only one of labels"
    LIKELY_NAME = "its name suggests it"
    ONLY_NAMED_COLUMN = "the only column that is not numbered"
    ONLY_INTEGER_COLUMN = "the only column of whole numbers"
    ONLY_CLASS_COLUMN = "the only column of labels or class codes"
    LAST_WITH_CLASSES = "the last column, with few values"
    FIRST_WITH_CLASSES = "the first column, with few values"
    LAST_COLUMN = "the last column"
    FEW_VALUES = "it has few values"
    USABLE = "the last usable column"


@dataclass(frozen=True)
class TargetCandidate:
    """A column that could be the target, with the best reason for it."""

    column_index: int
    reason: TargetReason


@dataclass(frozen=True)
class TaskGuess:
    """The task type inferred for a target column, and whether that inference is ambiguous."""

    task: TaskType
    is_ambiguous: bool = False


def rank_target_candidates(
    table: RawTable, column_stats: Sequence[ColumnStats], unassigned_indices: list[int]
) -> list[TargetCandidate]:
    """Return the candidates among `unassigned_indices` by their reasons, then their position."""
    if not unassigned_indices:
        raise InputError(f"No column of {table.name} is left to be the target.")
    non_empty_indices = [
        index
        for index in unassigned_indices
        if column_stats[index].column_type is not ColumnType.EMPTY
    ] or unassigned_indices
    eligible_indices = [
        index
        for index in non_empty_indices
        if column_stats[index].column_type.role in ("number", "category")
    ]
    label_indices = [
        index for index in eligible_indices if column_stats[index].column_type is ColumnType.LABELS
    ]
    code_indices = [index for index in eligible_indices if column_stats[index].has_class_codes]
    last_column_stats = column_stats[non_empty_indices[-1]]
    # A last column of these types is more likely the target than any measurement before it.
    unusual_types = (
        ColumnType.CONSTANT,
        ColumnType.HIGH_CARDINALITY,
        ColumnType.REPEATING_IDENTIFIER,
    )
    if (
        not eligible_indices
        # The file may be sorted by its target.
        or last_column_stats.column_type is ColumnType.SERIAL_NUMBERS
        or (
            not label_indices + code_indices
            and last_column_stats.column_type in unusual_types
            and not last_column_stats.is_numeric
        )
    ):
        eligible_indices.append(non_empty_indices[-1])
    integer_indices = [
        index
        for index in eligible_indices
        if column_stats[index].column_type is ColumnType.INTEGERS
    ]
    named_indices = [
        index
        for index in eligible_indices
        if NameHint.NUMBERED not in column_stats[index].name_hints
    ]
    candidates = []
    for index in non_empty_indices:
        stats = column_stats[index]
        declaration = table.declarations.get(index, ColumnDeclaration())
        is_eligible = index in eligible_indices
        is_last = index == eligible_indices[-1]
        has_class_values = stats.is_low_cardinality and index in label_indices + code_indices
        # Beside a column of classes, or before z, y is a coordinate.
        is_coordinate = (
            table.columns[index].name.casefold() == "y"
            and not has_class_values
            and (bool(label_indices + code_indices) or not is_last)
        )
        is_first = index == eligible_indices[0]
        is_filled = is_eligible and table.columns[index].missing_mask.mean() < 0.5
        is_plausible = is_filled and NameHint.COMMON_INPUT not in stats.name_hints
        applies_by_reason = {
            TargetReason.DECLARED: declaration.is_target,
            TargetReason.DEFINITE_NAME: NameHint.DEFINITE_TARGET in stats.name_hints
            and stats.column_type is not ColumnType.FREE_TEXT,
            TargetReason.LAST_AND_ONLY_LABELS: is_filled and is_last and label_indices == [index],
            TargetReason.LIKELY_NAME: is_filled
            and NameHint.LIKELY_TARGET in stats.name_hints
            and not is_coordinate,
            TargetReason.ONLY_NAMED_COLUMN: is_plausible
            and named_indices == [index]
            and len(eligible_indices) > 3
            and (is_first or is_last)
            and table.format.header != 0,
            TargetReason.ONLY_INTEGER_COLUMN: is_plausible
            and is_last
            and integer_indices == [index]
            and not stats.has_class_codes
            and len(eligible_indices) > 2,
            TargetReason.ONLY_CLASS_COLUMN: is_plausible
            and (is_first or is_last)
            and (label_indices or code_indices) == [index],
            TargetReason.LAST_WITH_CLASSES: is_plausible and is_last and has_class_values,
            TargetReason.FIRST_WITH_CLASSES: is_plausible and is_first and has_class_values,
            TargetReason.LAST_COLUMN: is_plausible and is_last,
            TargetReason.FEW_VALUES: is_plausible and has_class_values,
            TargetReason.USABLE: is_eligible,
        }
        if reason := next((reason for reason in TargetReason if applies_by_reason[reason]), None):
            candidates.append(TargetCandidate(index, reason))
    return sorted(
        candidates,
        key=lambda candidate: (
            list(TargetReason).index(candidate.reason),
            candidate.column_index not in (eligible_indices[0], eligible_indices[-1]),
            -candidate.column_index,
        ),
    )


def is_target_certain(candidates: Sequence[TargetCandidate]) -> bool:
    """Return whether exactly one of `candidates` is declared, or else has a target's name."""
    reasons = [candidate.reason for candidate in candidates]
    return (reasons.count(TargetReason.DECLARED) or reasons.count(TargetReason.DEFINITE_NAME)) == 1


def infer_task_type(table: RawTable, column_index: int, column_stats: ColumnStats) -> TaskGuess:
    """Return the task type that the column at `column_index` would have as the target."""
    cells = table.columns[column_index]
    declaration = table.declarations.get(column_index, ColumnDeclaration())
    if not column_stats.is_numeric or column_stats.distinct_count <= 2:
        return TaskGuess("classification")
    if declaration.role == "number" or declaration.is_numeric:
        return TaskGuess("regression")
    values, counts = np.unique(cells.numbers[~np.isnan(cells.numbers)], return_counts=True)
    is_integer = (values % 1 == 0).all()
    has_repeats = len(values) <= min(MAX_CLASSES, counts.sum() / 2)
    has_class_name = NameHint.CLASSES in column_stats.name_hints
    if has_class_name and len(values) <= MAX_CLASS_CODES and (has_repeats or is_integer):
        return TaskGuess("classification", is_ambiguous=not is_integer)
    # Class codes are consecutive and often balanced, whereas extreme ordinal scores are rare.
    has_balanced_codes = bool(
        is_integer
        and has_repeats
        and values[0] in (-1, 0, 1)
        and values[-1] <= len(values)
        and counts.min() >= counts.mean() / 2
    )
    if has_class_name and has_balanced_codes:
        return TaskGuess("classification", is_ambiguous=True)
    if not column_stats.is_low_cardinality:
        is_ambiguous = has_balanced_codes or bool(has_class_name and is_integer and has_repeats)
        return TaskGuess("regression", is_ambiguous)
    has_ordinal_name = NameHint.ORDINAL in column_stats.name_hints
    has_target_name = NameHint.DEFINITE_TARGET in column_stats.name_hints and len(values) <= 10
    is_unambiguous = not has_ordinal_name and (
        has_balanced_codes or has_target_name or (column_stats.has_class_codes and len(values) <= 4)
    )
    return TaskGuess(
        "classification" if is_unambiguous or len(values) <= 10 else "regression",
        is_ambiguous=not is_unambiguous,
    )
