"""Renderer-independent descriptions of figures, tables and text. All strings are literal text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Literal, TypedDict

import numpy as np

from moe_studio.common.arrays import Array

#: "#rrggbb", or a role that each renderer resolves from its theme: foreground, background, muted,
#: alert, or one of `palette.SERIES_COLOURS`.
type Colour = str
type Range = tuple[float, float]
type ViewLimits = tuple[Range, Range]
type LineStyle = Literal["solid", "dashed", "dotted"]
type TextVariant = Literal["plain", "muted", "heading", "large", "good", "warning", "bad"]


class ViewChanges(TypedDict, total=False):
    """New values for the `View` fields that a `Link` can change."""

    member_index: int | None
    muted_members: tuple[int, ...]
    node_experts: range | None
    error_part: int | None
    isolated_class: int | None
    dependence_input: str
    gate_weight_index: int | None
    expert_weight_index: int | None
    #: Only on a study page, which has no `View`: the index of the trial to open.
    index: int


@dataclass(frozen=True)
class Link:
    """The target of a click: a tab, and the changes to apply to the view."""

    panel: str
    #: `None` keeps the selected tab.
    tab_key: str | None
    view_changes: ViewChanges = field(default_factory=ViewChanges)


@dataclass(frozen=True)
class Marker:
    """The style of a point."""

    colour: Colour
    #: A key of `palette.MARKER_SHAPES`.
    shape: str = "circle"
    is_filled: bool = True
    alpha: float = 1.0


@dataclass(frozen=True)
class Stroke:
    """The style of a line."""

    colour: Colour
    width: float = 1.0
    line_style: LineStyle = "solid"
    alpha: float = 1.0


@dataclass(frozen=True, eq=False)
class Raster:
    """An image that covers the rectangle `view_limits` of a plot."""

    #: A uint8 array shaped (y, x, RGBA), with y ascending.
    pixels: Array
    view_limits: ViewLimits
    is_smooth: bool = True
    #: For x and for y: the ascending edges of the pixels, if they are not evenly spaced.
    edges: tuple[Array, Array] | None = None


@dataclass(frozen=True, eq=False)
class Points:
    """A scatter plot layer."""

    x: Array
    y: Array
    markers: Sequence[Marker]
    #: Each point's index into `markers`; `None` if there is only one marker.
    marker_indices: Array | None = None
    size: float | Array = 8
    #: Each point's row index in the dataset, if the points are selectable rows.
    row_indices: Array | None = None


@dataclass(frozen=True, eq=False)
class Line:
    """A polyline. NaN coordinates split it into segments."""

    x: Array
    y: Array
    stroke: Stroke
    #: A named line is a curve: it has a readout, and its values can be exported.
    name: str = ""
    #: Each end extends by half the width, so that perpendicular segments meet in a square corner.
    square_caps: bool = False


@dataclass(frozen=True, eq=False)
class Band:
    """The filled area between two curves. NaN values split it into polygons."""

    x: Array
    low: Array
    high: Array
    colour: Colour
    alpha: float

    def compute_polygons(self) -> list[Array]:
        """Return one polygon for each run of finite values, shaped (vertex, 2)."""
        finite_indices = np.flatnonzero(np.isfinite(self.low + self.high))
        return [
            np.column_stack(
                [
                    self.x[[*indices, *indices[::-1]]],
                    [*self.low[indices], *self.high[indices[::-1]]],
                ]
            )
            for indices in np.split(finite_indices, np.flatnonzero(np.diff(finite_indices) > 1) + 1)
            if len(indices)
        ]


@dataclass(frozen=True)
class Box:
    """A filled rectangle, such as a bar or a cell of a heat map."""

    x_range: Range
    y_range: Range
    colour: Colour
    alpha: float = 1.0
    #: The member that is highlighted while the pointer is over the box.
    member_index: int | None = None
    tooltip: str = ""
    link: Link | None = None


@dataclass(frozen=True)
class Boxes:
    """A layer of boxes."""

    boxes: Sequence[Box]


@dataclass(frozen=True)
class Label:
    """Text at a position in data coordinates."""

    x: float
    y: float
    text: str
    align: Literal["left", "centre"] = "centre"
    colour: Colour = "foreground"


@dataclass(frozen=True)
class Labels:
    """A layer of labels."""

    labels: Sequence[Label]


type Layer = Raster | Points | Line | Band | Boxes | Labels


@dataclass(frozen=True)
class Axis:
    """The label, limits and ticks of an axis."""

    label: str
    limits: Range
    #: (position, label) pairs that replace the numeric ticks. An empty sequence hides the axis.
    ticks: Sequence[tuple[float, str]] | None = None
    #: For a nonlinear axis: (positions, the value at each position).
    value_mapping: tuple[Sequence[float], Sequence[float]] | None = None


@dataclass(frozen=True)
class LegendKey:
    """One entry of a legend."""

    label: str
    symbol: Marker | Stroke
    #: Whether the key represents all members, because there are too many to list.
    is_placeholder: bool = False
    #: The size of the marker relative to that of the other keys.
    marker_scale: float = 1.0
    link: Link | None = None


@dataclass(frozen=True)
class DragHandle:
    """A draggable point on a map: the probe, or one of the points of a setting."""

    x: float
    y: float
    name: str
    #: The index in the setting's list of points; `None` for the probe.
    point_index: int | None = None


@dataclass(frozen=True, eq=False)
class Figure:
    """A plot with its axes, its layers in back-to-front order, and its legend."""

    title: str
    x_axis: Axis
    y_axis: Axis
    layers: Sequence[Layer]
    legend: Sequence[LegendKey] = ()
    caption: str = ""
    is_zoomable: bool = False
    #: Whether the figure is a titled panel beside the previous figure, instead of below it.
    is_beside_previous: bool = False
    #: Curves that are exported, but not plotted because they would clutter the figure.
    export_only_curves: Sequence[Line] = ()
    drag_handles: Sequence[DragHandle] = ()
    #: Whether one data unit has the same length on both axes.
    has_equal_aspect: bool = False
    #: The essential part of the caption, displayed when the full caption does not fit.
    caveat: str = ""


@dataclass(frozen=True)
class TableRow:
    """One row of a table."""

    cells: Sequence[str]
    marker: Marker | None = None
    #: The member that is highlighted while the pointer is over the row.
    member_index: int | None = None
    is_bold: bool = False
    #: The (colour, alpha) of each cell's background.
    cell_backgrounds: Sequence[tuple[Colour, float]] = ()
    link: Link | None = None


@dataclass(frozen=True)
class Table:
    """A table whose cells are already formatted as text."""

    title: str
    header: Sequence[str]
    rows: Sequence[TableRow]
    #: An explanation of each column.
    column_tooltips: Sequence[str] = ()
    caption: str = ""
    #: The indices of the left-aligned text columns. All other columns are numeric.
    text_columns: Sequence[int] = (0,)
    #: For export: each column's group name ("" for none) and its heading within the group.
    grouped_header: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str
    variant: TextVariant = "plain"
    #: Whether an export prints the text below the accompanying figure.
    is_printed: bool = False


@dataclass(frozen=True)
class Equation:
    """An equation, with a plain-text form for outputs that cannot typeset it."""

    #: Lines in matplotlib's mathtext, without the dollar signs.
    lines: tuple[str, ...]
    plain_text: str


@dataclass(frozen=True)
class DerivationStep:
    """One line of a calculation."""

    name: str
    #: In matplotlib's mathtext, without the dollar signs. It never contains user-supplied text.
    expression: str


@dataclass(frozen=True)
class Derivation:
    """A step-by-step calculation."""

    title: str
    steps: Sequence[DerivationStep]


@dataclass(frozen=True)
class DiagramNode:
    """An outlined box in a diagram. A large enough `corner_radius` makes it a circle."""

    x_range: Range
    y_range: Range
    outline: Stroke
    corner_radius: float = 6
    tooltip: str = ""
    link: Link | None = None


@dataclass(frozen=True)
class TextElement:
    """One line of text in a diagram, vertically centred on `y`."""

    x: float
    y: float
    text: str
    align: Literal["left", "centre", "right"] = "left"
    colour: Colour = "foreground"
    is_bold: bool = False
    #: Text wider than this is elided.
    max_width: float = inf


@dataclass(frozen=True, eq=False)
class Inset:
    """A small map within a diagram, on which the probe can be dragged."""

    x_range: Range
    y_range: Range
    view_limits: ViewLimits
    #: The object is reused while the map is unchanged, so that renderers can cache its image.
    layers: Sequence[Layer]


type DiagramElement = Line | Box | DiagramNode | TextElement | Inset
#: The font height of diagram text, in diagram units.
DIAGRAM_FONT_SIZE = 15


@dataclass(frozen=True, eq=False)
class Diagram:
    """A drawing without axes that is scaled uniformly. Its y coordinate increases downward."""

    title: str
    width: float
    height: float
    #: In back-to-front order.
    elements: Sequence[DiagramElement]
    caption: str = ""


type Block = Figure | Diagram | Table | Derivation | Text | Equation
