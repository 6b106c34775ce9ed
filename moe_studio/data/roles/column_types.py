"""Infer the type of each column independently, before the target is selected."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from moe_studio.common.arrays import Array, select_spaced_indices
from moe_studio.common.tasks import Task
from moe_studio.data.name_hints import NameHint, infer_name_hints
from moe_studio.data.reading.cell_parsing import is_date, normalise_label, parse_boolean
from moe_studio.data.reading.cells import ColumnCells
from moe_studio.data.reading.limits import MAX_CLASSES
from moe_studio.data.reading.records import ColumnDeclaration
from moe_studio.data.reading.table import RawTable
from moe_studio.data.reading.values.check_marks import BLANK_LABEL, is_check_mark
from moe_studio.data.source import Role

#: Integer columns with more distinct values than this are measurements, not class codes.
MAX_CLASS_CODES = 20
#: Distinct values are counted on at most this many rows.
MAX_SAMPLE_ROWS = 5000
HOLDOUT_LABELS = {"test", "testing", "holdout", "held out", "validation", "valid", "val", "dev"}
TRAIN_LABELS = {"train", "training"}


class ColumnType(Enum):
    """The type of a column, with its default role and the reason that is displayed."""

    NUMBERS = "number", "numbers"
    INTEGERS = "number", "whole numbers"
    LABELS = "category", "labels"
    SPLIT_LABELS = "holdout", "it names training and test rows"
    REPEATING_IDENTIFIER = "group", "an identifier whose values repeat"
    TIMES = "time", "a time series"
    RECODED_TARGET = "ignore", "the target recoded"
    EMPTY = "ignore", "empty"
    CONSTANT = "ignore", "constant"
    ROW_NUMBERS = "ignore", "row numbers"
    SERIAL_NUMBERS = "ignore", "serial numbers"
    IDENTIFIER = "ignore", "an identifier"
    NAMES = "ignore", "names or identifiers"
    CODES = "ignore", "codes, not quantities"
    DATES = "ignore", "dates"
    FREE_TEXT = "ignore", "free text"
    DECLARED_UNUSED = "ignore", "declared as no input"
    HIGH_CARDINALITY = "ignore", f"more than {MAX_CLASSES} different values"

    def __init__(self, role: Role, reason: str) -> None:
        self.role: Role = role
        self.reason = reason


@dataclass(frozen=True)
class ColumnStats:
    """The statistics of one column from which its role is inferred."""

    column_type: ColumnType
    name_hints: NameHint
    #: The number of distinct values, counted on a sample in a long numeric column.
    distinct_count: int = 0
    #: All but a few cells are numbers.
    is_numeric: bool = False
    #: There are few enough distinct values for them to be classes.
    is_low_cardinality: bool = False
    #: The values are two numbers, or a few consecutive integers from −1, 0 or 1.
    has_class_codes: bool = False


def compute_column_stats(table: RawTable) -> Task[list[ColumnStats]]:
    column_stats = []
    for index in range(len(table.columns)):
        column_stats.append(_inspect_column(table, index))
        yield
    return column_stats


def parse_flag(label: str) -> bool | None:
    """Return the truth value of a boolean, a check mark or a blank, and otherwise `None`."""
    if is_check_mark(label):
        return True
    return False if label == BLANK_LABEL or parse_boolean(label) == 0 else None


def _inspect_column(table: RawTable, column_index: int) -> ColumnStats:
    cells = table.columns[column_index]
    declaration = table.declarations.get(column_index, ColumnDeclaration())
    hints = infer_name_hints(cells.name)
    filled_count = len(cells.numbers) - int(cells.missing_mask.sum())
    if not filled_count:
        return ColumnStats(ColumnType.EMPTY, hints)
    if hints & (NameHint.TRAIN_FLAG | NameHint.HOLDOUT_FLAG):
        levels = cells.to_categories().levels
        if set(map(parse_flag, levels)) == {False, True}:
            return ColumnStats(ColumnType.SPLIT_LABELS, hints, 2, is_low_cardinality=True)
    non_numeric_count = len(cells.non_numeric_rows)
    numbers = cells.numbers[~np.isnan(cells.numbers)]
    sample = numbers[select_spaced_indices(len(numbers), MAX_SAMPLE_ROWS)]
    distinct_values = np.unique(sample)
    is_numeric = non_numeric_count < len(numbers) and (
        non_numeric_count <= max(1, filled_count // 10) or len(distinct_values) > 10
    )
    # Many distinct tokens among the numbers indicate a column of codes, such as ticket numbers.
    bare_number_count = (
        len(cells.numbers) if cells.token_codes is None else int((cells.token_codes < 0).sum())
    )
    is_numeric &= (
        non_numeric_count <= filled_count // 4
        or len(cells.tokens) <= max(10, non_numeric_count // 2) + len(numbers) - bare_number_count
    )
    if is_numeric and declaration.role != "category" and not cells.is_time_of_day:
        is_integer = bool((distinct_values % 1 == 0).all())
        is_low_cardinality = len(distinct_values) <= 2 or (
            is_integer and len(distinct_values) <= min(MAX_CLASS_CODES, len(sample) / 2)
        )
        has_class_codes = is_low_cardinality and (
            len(distinct_values) == 2
            or (distinct_values[0] in (-1, 0, 1) and distinct_values[-1] <= len(distinct_values))
        )
        column_type = ColumnType.INTEGERS if is_integer else ColumnType.NUMBERS
        if numbers.min() == numbers.max():
            column_type = ColumnType.CONSTANT
        elif is_integer and declaration.role != "number":
            is_unnamed = column_index == 0 and cells.name in ("column 1", "row name")
            column_type = _classify_integer_column(
                numbers,
                distinct_fraction=len(distinct_values) / len(sample),
                hints=hints,
                is_first_column=column_index == 0,
                is_unnamed=is_unnamed,
            )
        column_stats = ColumnStats(
            column_type,
            hints,
            distinct_count=len(distinct_values),
            is_numeric=True,
            is_low_cardinality=is_low_cardinality,
            has_class_codes=bool(has_class_codes),
        )
    else:
        column_stats = _inspect_text_column(
            cells, filled_count, hints, declaration, table.has_exact_labels(column_index)
        )
    if declaration.role == "ignore" and column_stats.column_type.role != "ignore":
        return replace(column_stats, column_type=ColumnType.DECLARED_UNUSED)
    if (
        declaration.role is None
        and NameHint.CODE in hints
        and len(distinct_values) > MAX_CLASS_CODES
    ):
        return replace(column_stats, column_type=ColumnType.CODES)
    return column_stats


def _classify_integer_column(
    values: Array,
    distinct_fraction: float,
    hints: NameHint,
    is_first_column: bool,
    is_unnamed: bool,
) -> ColumnType:
    """Return the type of the integers `values`: measurements, dates, or row or subject numbers."""
    if NameHint.DATE in hints and values.min() > 20_000:
        return ColumnType.DATES
    has_identifier_name = bool(hints & (NameHint.IDENTIFIER | NameHint.SUBJECT))
    if has_identifier_name:
        distinct_count = len(np.unique(values))
        if distinct_count > 2:
            return (
                ColumnType.REPEATING_IDENTIFIER
                if distinct_count < len(values)
                else ColumnType.IDENTIFIER
            )
    if NameHint.IDENTIFIER in hints:
        return ColumnType.IDENTIFIER
    if distinct_fraction < 0.9 or len(values) < 6:
        return ColumnType.INTEGERS
    has_counter_name = NameHint.COUNTER in hints
    steps = np.diff(values)
    is_strictly_monotonic = bool((steps > 0).all() or (steps < 0).all())
    is_dense = distinct_fraction == 1 and np.ptp(values) < 1.2 * len(values)
    if is_dense and (
        has_counter_name
        or (steps > 0).all()
        or (len(values) > 20 and (is_first_column or is_strictly_monotonic))
    ):
        return ColumnType.ROW_NUMBERS
    if has_counter_name or (is_unnamed and np.median(values) > 50_000):
        return ColumnType.IDENTIFIER if distinct_fraction == 1 else ColumnType.REPEATING_IDENTIFIER
    # A serial number may occasionally be duplicated.
    is_nearly_increasing = (steps >= 0).all() and distinct_fraction > 0.95
    return (
        ColumnType.SERIAL_NUMBERS
        if (is_strictly_monotonic or is_nearly_increasing) and len(values) > 20
        else ColumnType.INTEGERS
    )


def _inspect_text_column(
    cells: ColumnCells,
    filled_count: int,
    hints: NameHint,
    declaration: ColumnDeclaration,
    has_exact_labels: bool,
) -> ColumnStats:
    tokens = [
        token
        for token, is_missing in zip(cells.tokens, cells.missing_token_mask, strict=True)
        if not is_missing
    ]
    distinct_tokens = {token if has_exact_labels else normalise_label(token) for token in tokens}
    numbers = cells.numbers if cells.token_codes is None else cells.numbers[cells.token_codes < 0]
    distinct_count = len(distinct_tokens) + len(np.unique(numbers))
    sampled_tokens = tokens[:200]
    is_free_text = np.mean([len(token.split()) for token in sampled_tokens] or [0]) > 2
    has_identifier_name = hints & (NameHint.IDENTIFIER | NameHint.SUBJECT)
    column_type = (
        ColumnType.LABELS if distinct_count <= MAX_CLASSES else ColumnType.HIGH_CARDINALITY
    )
    if distinct_count == 1:
        column_type = ColumnType.CONSTANT
    elif declaration.role == "category" and not has_identifier_name:
        pass
    elif NameHint.COMMENT in hints:
        column_type = ColumnType.FREE_TEXT
    elif sum(map(is_date, sampled_tokens)) > 0.7 * len(sampled_tokens):
        column_type = ColumnType.DATES
    elif _is_split_column(cells, tokens):
        column_type = ColumnType.SPLIT_LABELS
    elif (
        not is_free_text
        and 2 < distinct_count < filled_count
        and (has_identifier_name or _are_numbered_identifiers(sampled_tokens))
    ):
        column_type = ColumnType.REPEATING_IDENTIFIER
    elif NameHint.IDENTIFIER in hints:
        column_type = ColumnType.IDENTIFIER
    elif (distinct_count == filled_count and filled_count > 5) or (
        distinct_count > filled_count / 2 and (distinct_count > 12 or is_free_text)
    ):
        column_type = ColumnType.FREE_TEXT if is_free_text else ColumnType.NAMES
    return ColumnStats(
        column_type, hints, distinct_count, is_low_cardinality=distinct_count <= MAX_CLASSES
    )


def _is_split_column(cells: ColumnCells, tokens: list[str]) -> bool:
    """Return whether `cells` hold split labels such as train and test, allowing one typo."""
    if (
        cells.token_codes is None
        or len(tokens) > 10
        or not TRAIN_LABELS.intersection(map(str.casefold, tokens))
    ):
        return False
    split_label_mask = np.array(
        [token.casefold() in HOLDOUT_LABELS | TRAIN_LABELS for token in cells.tokens] + [False]
    )
    return int((~split_label_mask[cells.token_codes] & ~cells.missing_mask).sum()) <= 1


def _are_numbered_identifiers(tokens: list[str]) -> bool:
    """Return whether `tokens` are many codes such as P1, P2 and P37: one prefix and a number."""
    template_counts = Counter(re.sub(r"\d+", "0", token).casefold() for token in tokens)
    template, count = template_counts.most_common(1)[0] if tokens else ("", 0)
    return (
        count > max(MAX_CLASS_CODES, 0.9 * len(tokens))
        and template.count("0") == 1
        and template[0] != "0"
    )
