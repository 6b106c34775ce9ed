"""The `Dataset` type: a table of encoded inputs with one target."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_count, format_list
from moe_studio.common.notes import Note, assign_acceptance_keys
from moe_studio.data.reading.cells import ColumnCells
from moe_studio.data.sampling.duplicates import DuplicateRows, find_duplicates
from moe_studio.data.sampling.units import SamplingUnits, merge_labels

if TYPE_CHECKING:
    from moe_studio.data.steps.base import Step

MIN_ROWS = 4


class Distribution(Protocol):
    """The distribution of generated rows. Inputs are shaped (row, column), as in `Dataset`."""

    def sample(self, row_count: int, rng: np.random.Generator) -> tuple[Array, Array]: ...

    def compute_conditional_mean(self, x: Array) -> Array:
        """Return E[y | x] for each row: the probability of class 1, or the noise-free target."""


@dataclass(frozen=True)
class Column:
    """The metadata of an input column or of the target."""

    name: str
    #: The label of each category or class code, or `None` for a numeric column.
    levels: tuple[str, ...] | None = None
    #: The number format of the source file, used to parse a file of new rows consistently.
    unit: str = ""
    decimal_separator: str = "."

    def format_value(self, value: float) -> str:
        if np.isnan(value):
            return "missing"
        return f"{value:.15g}" if self.levels is None else self.levels[int(value)]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Encoded inputs and their target.

    `x` is shaped (row, column), with NaN for a missing value. `y` holds class codes or numbers.
    """

    name: str
    x: Array
    y: Array
    columns: tuple[Column, ...]
    target: Column
    #: The position of each row among the data rows of its source, counted from 1.
    row_numbers: Array
    notes: tuple[Note, ...] = ()
    credit: str = ""
    #: Longer names, with units, for the axes of figures.
    axis_labels: Mapping[str, str] = field(default_factory=dict)
    #: For generated rows: their distribution, and the Bayes error or the RMSE of the noise.
    distribution: Distribution | None = None
    bayes_error: float | None = None
    #: The rows that the file marks as holdout.
    holdout_mask: Array | None = None
    #: The group code of each row. No split divides a group.
    groups: Array | None = None
    #: The rows whose label was flipped by label noise, if any.
    flipped_mask: Array | None = None
    #: Each row's integer rank in the order of the Time column. Equal times have equal ranks.
    time_ranks: Array | None = None
    #: The file's column of names or identifiers, if it is no input, indexed by row number − 1.
    identifier_cells: ColumnCells | None = None
    #: The preparation steps that produced the rows from their file.
    steps: tuple[Step, ...] = ()

    def __post_init__(self) -> None:
        for array in (self.x, self.y, self.row_numbers):
            array.flags.writeable = False
        object.__setattr__(self, "notes", assign_acceptance_keys(self.notes, self.name))

    @property
    def classes(self) -> tuple[str, ...]:
        """The class names, which are empty for regression."""
        return self.target.levels or ()

    @property
    def description(self) -> str:
        task = format_count(len(self.classes), "class", "classes") if self.classes else "regression"
        return (
            f"{format_count(len(self.y), 'row')} · {format_count(len(self.columns), 'input')} · "
            f"{task}"
        )

    @property
    def ambiguities(self) -> list[Note]:
        return [note for note in self.notes if note.level == "doubt"]

    @cached_property
    def duplicates(self) -> DuplicateRows:
        return find_duplicates(self.x, self.y if self.classes else None)

    def get_sampling_units(self, merge_duplicates: bool) -> SamplingUnits:
        """Return the groups and time order. With `merge_duplicates`, equal rows share a unit."""
        labels = self._labels_with_duplicates if merge_duplicates else self.groups
        if labels is None:
            labels = np.arange(len(self.y))
        return SamplingUnits(labels, self.time_ranks, stratify_by_size=self.groups is None)

    @cached_property
    def _labels_with_duplicates(self) -> Array:
        first_indices = self.duplicates.first_indices
        return first_indices if self.groups is None else merge_labels(self.groups, first_indices)

    def with_classes(self, classes: tuple[str, ...]) -> Dataset:
        """Return a copy with the target recoded to `classes`, a superset of the current classes."""
        if not self.classes or not set(self.classes) <= set(classes):
            class_list = format_list(self.classes) or "none, since it is a number"
            raise InputError(f"The classes must include those of the target: {class_list}.")
        codes = np.array([classes.index(name) for name in self.classes])
        return replace(self, y=codes[self.y], target=Column(self.target.name, classes))

    def has_same_data(self, other: Dataset) -> bool:
        """Return whether any experiment would give identical results on `other`."""

        def get_schema(dataset: Dataset) -> list[object]:
            return [(column.name, column.levels) for column in (*dataset.columns, dataset.target)]

        array_pairs = [
            (self.y, other.y),
            (self.holdout_mask, other.holdout_mask),
            (self.groups, other.groups),
            (self.time_ranks, other.time_ranks),
        ]
        return (
            get_schema(self) == get_schema(other)
            and np.array_equal(self.x, other.x, equal_nan=True)
            and all(
                np.array_equal(np.asarray(array), np.asarray(other_array))
                for array, other_array in array_pairs
            )
        )

    def get_identifier(self, row_index: int) -> str:
        """Return the name or identifier of the row at `row_index`, or "" if it has none."""
        cells = self.identifier_cells
        cell_index = int(self.row_numbers[row_index]) - 1
        if cells is None or cell_index >= len(cells.numbers):
            return ""
        return cells.get_text(cell_index)

    def get_axis_label(self, column_name: str) -> str:
        return self.axis_labels.get(column_name, column_name)

    def build_singleton_class_notes(self, row_indices: Array | slice = slice(None)) -> list[Note]:
        """Return a note on the classes that have only one row among `row_indices`, if any."""
        class_sizes = np.bincount(self.y[row_indices]) if self.classes else np.zeros(0)
        singleton_names = [f"'{self.classes[code]}'" for code in np.flatnonzero(class_sizes == 1)]
        text = (
            f"{format_list(singleton_names)} "
            f"{'has' if len(singleton_names) == 1 else 'each have'} only 1 row and cannot be "
            "tested fairly: when that row is held out, it is always misclassified."
        )
        return [Note(text)] if singleton_names else []

    def describe_untrained_classes(self, train_rows: Array, holdout_rows: Array) -> str:
        """Return a sentence on the classes with holdout rows but no training rows, or ""."""
        if not self.classes:
            return ""
        train_counts = np.bincount(self.y[train_rows], minlength=len(self.classes))
        holdout_counts = np.bincount(self.y[holdout_rows], minlength=len(self.classes))
        # `build_singleton_class_notes` reports the classes with one row.
        codes = np.flatnonzero((train_counts == 0) & (holdout_counts > 1))
        if not len(codes):
            return ""
        names = format_list((f"'{self.classes[code]}'" for code in codes), 12)
        return (
            f"{names} {'has' if len(codes) == 1 else 'have'} no training rows, so all of "
            f"{'its' if len(codes) == 1 else 'their'} holdout rows are misclassified."
        )

    def validate_rows(self, row_indices: Array | slice = slice(None)) -> None:
        """Raise `InputError` if `row_indices` are too few or their target is constant."""
        y = self.y[row_indices]
        if len(y) < MIN_ROWS:
            raise InputError(
                f"Too few rows: {self.name} has {format_count(len(y), 'usable row')}, and "
                f"training and testing need at least {MIN_ROWS}."
            )
        if (y == y[0]).all():
            raise InputError(
                f"The target '{self.target.name}' has only one "
                f"{'class' if self.classes else 'value'}, '{self.target.format_value(y[0])}', so "
                "there is nothing to learn. Choose another target on the Data page, or with "
                "--target."
            )
