"""A data set of points that the user paints on a canvas."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.errors import InputError
from moe_studio.data.dataset import MIN_ROWS, Column, Dataset
from moe_studio.data.reading.cells import format_cell_number

MAX_PAINTED_POINTS = 20_000
MAX_PAINTED_CLASSES = 26
#: "plane" has two inputs and classes. "line" has one input and classes, drawn at `LINE_CANVAS_Y`.
#: "curve" has one input, and the y coordinate is a numeric target.
type CanvasKind = Literal["plane", "line", "curve"]
CANVAS_LABELS: dict[CanvasKind, str] = {
    "plane": "Classes on a plane",
    "line": "Classes along a line",
    "curve": "A curve",
}
LINE_CANVAS_Y = 0.5


@dataclass(frozen=True, eq=False)
class Painting:
    """An immutable set of painted points. Each edit returns a copy, which makes undo trivial."""

    DATASET_NAME = "Painted data"

    #: The coordinates, shaped (point, 2).
    points: Array
    class_codes: Array
    axis_names: tuple[str, str] = ("x1", "x2")
    target_name: str = "class"
    classes: tuple[str, ...] = ("A", "B", "C")
    #: The (low, high) limits of the x axis and of the y axis.
    view_limits: tuple[tuple[float, float], tuple[float, float]] = ((-1.0, 1.0), (-1.0, 1.0))
    canvas_kind: CanvasKind = "plane"

    @classmethod
    def create_empty(cls, canvas_kind: CanvasKind = "plane") -> Self:
        painting = cls(np.empty((0, 2)), np.empty(0, np.intp), canvas_kind=canvas_kind)
        if canvas_kind == "line":
            return replace(painting, axis_names=("x", ""), view_limits=((-0.5, 9.5), (0.0, 1.0)))
        if canvas_kind == "curve":
            return replace(painting, axis_names=("x", "y"), target_name="y", classes=())
        return painting

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Self:
        """Return the complete rows of `dataset` as a painting, or raise `InputError`."""
        if error_message := find_painting_error(dataset):
            raise InputError(error_message)
        canvas_kind: CanvasKind
        if len(dataset.columns) == 2:
            canvas_kind = "plane"
            y_coordinates = dataset.x[:, -1]
            y_axis_name = dataset.columns[-1].name
        elif dataset.classes:
            canvas_kind = "line"
            y_coordinates = np.full(len(dataset.y), LINE_CANVAS_Y)
            y_axis_name = ""
        else:
            canvas_kind = "curve"
            y_coordinates = dataset.y
            y_axis_name = dataset.target.name
        complete_mask = ~np.isnan(dataset.x).any(axis=1)
        points = np.column_stack([dataset.x[:, 0], y_coordinates])
        low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
        margins = np.where(high > low, 0.1 * (high - low), LINE_CANVAS_Y)
        x_limits, y_limits = np.column_stack([low - margins, high + margins]).tolist()
        codes = dataset.y if dataset.classes else np.zeros(len(dataset.y), np.intp)
        return cls(
            points=points[complete_mask],
            class_codes=codes[complete_mask],
            axis_names=(dataset.columns[0].name, y_axis_name),
            target_name=dataset.target.name,
            classes=dataset.classes,
            view_limits=((x_limits[0], x_limits[1]), (y_limits[0], y_limits[1])),
            canvas_kind=canvas_kind,
        )

    @property
    def inputs(self) -> Array:
        return self.points if self.canvas_kind == "plane" else self.points[:, :1]

    @property
    def targets(self) -> Array:
        return self.points[:, 1] if self.canvas_kind == "curve" else self.class_codes

    @property
    def error_message(self) -> str:
        """The reason why the painting cannot be trained on yet, or ""."""
        if len(self.class_codes) >= MIN_ROWS and np.ptp(self.targets):
            return ""
        requirement = "of at least two classes" if self.classes else "at different heights"
        return f"Paint at least {MIN_ROWS} points, {requirement}."

    def is_source_of(self, dataset: Dataset | None) -> bool:
        """Return whether `dataset` holds exactly the current points of this painting."""
        if dataset is None or dataset.name != self.DATASET_NAME:
            return False
        return np.array_equal(dataset.x, self.inputs) and np.array_equal(dataset.y, self.targets)

    def snap_to_grid(self, position: Array) -> Array:
        """Return `position` rounded to a decimal grid with 5 to 50 steps along each axis."""
        decimals = -np.floor(np.log10(np.ptp(self.view_limits, axis=1) / 5)).astype(int)
        return np.array(
            [
                value.round(axis_decimals) + 0.0
                for value, axis_decimals in zip(position, decimals, strict=True)
            ]
        )

    def with_sprayed_points(
        self,
        centre: Array,
        radii: Array,
        class_code: int,
        point_count: int,
        rng: np.random.Generator,
    ) -> Self:
        """Return a copy with `point_count` points added uniformly within an ellipse."""
        point_count = min(point_count, MAX_PAINTED_POINTS - len(self.class_codes))
        angles = rng.uniform(0, 2 * np.pi, point_count)
        distances = np.sqrt(rng.random(point_count))
        points = centre + radii * (distances * [np.cos(angles), np.sin(angles)]).T
        codes = np.append(self.class_codes, np.full(point_count, class_code))
        return replace(
            self, points=np.vstack([self.points, self._round_points(points)]), class_codes=codes
        )

    def with_points_erased(self, centre: Array, radii: Array) -> Self:
        retained_mask = self._compute_squared_distances(centre, radii) > 1
        if retained_mask.all():
            return self
        return replace(
            self, points=self.points[retained_mask], class_codes=self.class_codes[retained_mask]
        )

    def with_points_relabelled(self, centre: Array, radii: Array, class_code: int) -> Self:
        codes = np.where(
            self._compute_squared_distances(centre, radii) <= 1, class_code, self.class_codes
        )
        return self if (codes == self.class_codes).all() else replace(self, class_codes=codes)

    def find_nearest_point(self, centre: Array, radii: Array) -> int | None:
        """Return the index of the point nearest to `centre` within the ellipse, or `None`."""
        distances = self._compute_squared_distances(centre, radii)
        return int(distances.argmin()) if (distances <= 1).any() else None

    def with_point_moved(self, index: int, position: Array) -> Self:
        points = self.points.copy()
        points[index] = self._round_points(position[None])
        return self if (points == self.points).all() else replace(self, points=points)

    def _compute_squared_distances(self, centre: Array, radii: Array) -> Array:
        """Return squared distances from `centre` in units of `radii`. A line canvas ignores y."""
        squared_offsets = np.square((self.points - centre) / radii)
        return np.asarray(
            squared_offsets[:, 0] if self.canvas_kind == "line" else squared_offsets.sum(axis=1)
        )

    def _round_points(self, points: Array) -> Array:
        """Round `points` to about 10⁻⁴ of the axis range, which is below screen resolution."""
        decimals = 4 - np.floor(np.log10(np.ptp(self.view_limits, axis=1))).astype(int)
        x_coordinates = points[:, 0].round(decimals[0])
        y_coordinates = points[:, 1].round(decimals[1])
        if self.canvas_kind == "line":
            y_coordinates = np.full(len(points), LINE_CANVAS_Y)
        return np.column_stack([x_coordinates, y_coordinates])

    def with_new_class(self) -> Self:
        existing_names = {name.casefold() for name in self.classes}
        name = next(
            letter
            for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
            if letter.lower() not in existing_names
        )
        return replace(self, classes=(*self.classes, name))

    def to_dataset(self) -> Dataset:
        """Return the points as a data set.

        Empty classes before the last used one are retained, so that codes and colours are stable.
        """
        classes = self.classes[: int(self.class_codes.max(initial=0)) + 1]
        columns = tuple(Column(name) for name in self.axis_names[: self.inputs.shape[1]])
        return Dataset(
            name=self.DATASET_NAME,
            x=self.inputs,
            y=self.targets,
            columns=columns,
            target=Column(self.target_name, classes or None),
            row_numbers=np.arange(1, len(self.class_codes) + 1),
        )

    def to_text_rows(self) -> list[list[str]]:
        """Return a header row and then one row of text cells for each point."""
        target_texts = (
            [self.classes[code] for code in self.class_codes]
            if self.classes
            else map(format_cell_number, self.targets)
        )
        rows = (
            [*map(format_cell_number, inputs), target_text]
            for inputs, target_text in zip(self.inputs, target_texts, strict=True)
        )
        return [[*self.axis_names[: self.inputs.shape[1]], self.target_name], *rows]


EMPTY_PAINTING = Painting.create_empty()


def find_painting_error(dataset: Dataset) -> str:
    """Return the reason why `dataset` cannot be edited as a painting, or ""."""
    if len(dataset.columns) > 2 or any(column.levels for column in dataset.columns):
        return "Only data with one or two numeric inputs can be painted on."
    if not dataset.classes and len(dataset.columns) > 1:
        return "A numeric target can be painted only over one input."
    if len(dataset.classes) > MAX_PAINTED_CLASSES:
        return f"At most {MAX_PAINTED_CLASSES} classes can be painted."
    if len(dataset.y) > MAX_PAINTED_POINTS:
        return f"At most {MAX_PAINTED_POINTS:,} rows can be painted on."
    return ""
