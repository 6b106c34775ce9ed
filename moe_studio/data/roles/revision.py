"""Revise the guessed roles from how each column relates to the target."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from moe_studio.common.arrays import Array, select_spaced_indices
from moe_studio.common.formatting import format_list
from moe_studio.common.notes import Note, RoleFix, make_ambiguity_note
from moe_studio.common.tasks import Task
from moe_studio.data.reading.table import RawTable
from moe_studio.data.roles.column_types import ColumnStats, ColumnType
from moe_studio.data.roles.dependence import read_values
from moe_studio.data.roles.identifiers import find_hidden_identifiers, sample_distinct_rows
from moe_studio.data.roles.leakage import MAX_SAMPLE_ROWS, is_recoded_class
from moe_studio.data.roles.thresholds import has_class_thresholds
from moe_studio.data.roles.time_order import (
    MAX_TESTED_INPUTS,
    TimeColumn,
    has_sequential_classes,
    is_time_candidate,
    measure_time_dependence,
    read_time_column,
)
from moe_studio.data.source import Role


@dataclass(eq=False)
class RoleRevision:
    """A pass that detects recoded targets, subject identifiers and the Time column, in order."""

    table: RawTable
    column_stats: Sequence[ColumnStats]
    #: By column index: the user's roles, and the types of the other columns, which are revised.
    user_roles: dict[int, Role]
    column_types: dict[int, ColumnType]
    target_index: int
    is_classification: bool
    notes: list[Note] = field(default_factory=list)
    time: TimeColumn | None = None
    threshold_indices: list[int] = field(default_factory=list)

    def revise(self) -> Task[None]:
        """Update `column_types`, `notes`, `time` and `threshold_indices` in place."""
        target = read_values(
            self.table.columns[self.target_index],
            is_numeric=not self.is_classification,
            has_exact_labels=self.table.has_exact_labels(self.target_index),
        )
        if self.is_classification:
            yield from self._exclude_recoded_classes(target)
        time_candidates = []
        for index in self.column_types:
            if is_time_candidate(self.table.columns[index], self.column_stats[index]):
                time_candidates.append(index)
            yield
        identifiers = yield from find_hidden_identifiers(
            self.table,
            self.column_stats,
            candidates={
                index: column_type
                for index, column_type in self.column_types.items()
                if index not in time_candidates
            },
            input_indices=self._find_columns("number", "category"),
            group_indices=self._find_columns("group"),
            target=target,
            is_classification=self.is_classification,
        )
        self.column_types |= dict.fromkeys(identifiers, ColumnType.REPEATING_IDENTIFIER)
        if user_time_indices := self._find_columns("time"):
            index = min(user_time_indices)
            self.time = yield from read_time_column(self.table, index, self.column_stats[index])
            self.notes += self.time.notes
        else:
            yield from self._guess_time_column(time_candidates, target)
        if self.is_classification:
            yield from self._find_threshold_inputs(target)

    def _find_columns(self, *roles: Role) -> list[int]:
        """Return the indices of the columns with one of `roles`, the user's choices first."""
        inferred_roles = {
            index: column_type.role for index, column_type in self.column_types.items()
        }
        return [
            index for index, role in (self.user_roles | inferred_roles).items() if role in roles
        ]

    def _get_name(self, index: int) -> str:
        return self.table.columns[index].name

    def _exclude_recoded_classes(self, target: Array) -> Task[None]:
        matches = []
        for index in self._find_columns("number", "category", "group"):
            if index in self.column_types and is_recoded_class(self.table.columns[index], target):
                matches.append(index)
            yield
        input_indices = self._find_columns("number", "category")
        if input_indices and set(input_indices) <= set(matches):
            matches.remove(min(input_indices, key=self._get_name))
        if not matches:
            return
        rows = yield from sample_distinct_rows(self.table, self.column_stats, input_indices, target)
        # Data that consist of duplicates of one row per class match trivially.
        if len(rows) < 2 * len(np.unique(target[rows])):
            return
        self.column_types |= dict.fromkeys(matches, ColumnType.RECODED_TARGET)
        names = format_list((f"'{self._get_name(index)}'" for index in matches), 12)
        verb, subject = ("matches", "it was") if len(matches) == 1 else ("match", "they were")
        text = (
            f"{names} {verb} the classes of '{self._get_name(self.target_index)}' one to one in "
            f"at least 99 % of the rows, which gives the target away, so {subject} left out. "
            "Restore an input on the Data page, or with --number or --category."
        )
        roles = tuple(
            (self._get_name(index), "number" if self.column_stats[index].is_numeric else "category")
            for index in matches
        )
        self.notes.append(make_ambiguity_note(text, "roles", RoleFix(f"Restore {names}", roles)))

    def _find_threshold_inputs(self, target: Array) -> Task[None]:
        input_indices = self._find_columns("number", "category")
        rows = select_spaced_indices(len(target), MAX_SAMPLE_ROWS)

        def has_thresholds(index: int) -> bool:
            values = self.table.columns[index].numbers[rows]
            return has_class_thresholds(values, target[rows], len(input_indices))

        matches = []
        for index in self._find_columns("number"):
            if index in self.column_types and has_thresholds(index):
                matches.append(index)
            yield
        if not matches or len(matches) == len(input_indices):
            return
        # Duplicate rows are not independent evidence.
        rows = yield from sample_distinct_rows(self.table, self.column_stats, input_indices, target)
        self.threshold_indices = list(filter(has_thresholds, matches))

    def _guess_time_column(self, candidates: Sequence[int], target: Array) -> Task[None]:
        group_indices = [index for index in self._find_columns("group") if index not in candidates]
        groups = (
            self.table.columns[group_indices[0]].to_categories().codes if group_indices else None
        )
        input_indices = sorted(self._find_columns("number", "category"), key=self._get_name)
        best_key = (0.0, "")
        best_column = None
        for index in candidates:
            other_indices = [other_index for other_index in input_indices if other_index != index]
            if not other_indices:  # It is the only possible input, as in a curve over time.
                continue
            column = yield from read_time_column(self.table, index, self.column_stats[index])
            numeric_indices = [
                other_index
                for other_index in other_indices
                if self.column_stats[other_index].is_numeric
            ]
            input_values = [
                self.table.columns[other_index].numbers
                for other_index in numeric_indices[:MAX_TESTED_INPUTS]
            ]
            z_score = measure_time_dependence(
                column,
                self.column_stats[index],
                target,
                self.is_classification,
                input_values,
                groups,
            )
            key = (z_score, self._get_name(index))
            if z_score and key > best_key:
                best_key = key
                best_column = column
            yield
        if best_column is not None:
            self._assign_time(best_column, target)

    def _assign_time(self, column: TimeColumn, target: Array) -> None:
        name = self._get_name(column.index)
        target_name = self._get_name(self.target_index)
        self.notes += column.notes
        if self.is_classification and has_sequential_classes(column.values, target):
            text = (
                f"The classes of '{target_name}' follow one another in the order of '{name}', so "
                f"early folds in time order would lack some, and '{name}' is not the Time column. "
                "If the rows are a time series, the error is too low: give it the role Time on "
                "the Data page, or with --time-column."
            )
            fix = RoleFix(f"Use '{name}' as Time", ((name, "time"),))
        else:
            self.time = column
            self.column_types[column.index] = ColumnType.TIMES
            text = (
                f"'{target_name}' is serially dependent in the order of '{name}', so the rows are "
                f"taken for a time series, and '{name}' is the Time column."
            )
            fix = RoleFix(f"Leave '{name}' out", ((name, "ignore"),))
            if column.field_order is None and np.nanmin(column.values) <= 20_000:
                fix = RoleFix(f"Use '{name}' as an input", ((name, "number"),))
        self.notes.append(make_ambiguity_note(text, "roles", fix))
