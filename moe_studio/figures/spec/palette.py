"""The fixed colour of each member, and the fixed colour and marker shape of each class."""

from collections.abc import Sequence

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.figures.spec.description import Colour, LegendKey, Marker, Stroke

# The first six are Okabe and Ito's colours, which colour-blind readers can distinguish.
_MEMBER_COLOURS = (
    *("#0b7bc0", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8a7be0", "#a3a50f"),
    *("#a9714b", "#2bc4bd", "#e0558b", "#6c9a3a", "#3f5fd0", "#f08c6c", "#5f86a1", "#c9b458"),
)
# A separate palette, based on Paul Tol's muted scheme, distinguishes classes from members.
_CLASS_COLOURS = (
    *("#6f5bd0", "#d9647a", "#2fa595", "#a39a22", "#b44fb0"),
    *("#4f9fdc", "#c9803d", "#4b963f", "#a8406f", "#7f8b99"),
)
#: Not grey, which legends use for keys that apply to every colour.
GATE_COLOUR = "#8856a7"
#: The alpha of elements that are not highlighted.
FADED_ALPHA = 0.18


def _build_polygon(
    vertex_count: int,
    rotation_turns: float = 0.25,
    radius: float = 0.55,
    inner_radius_ratio: float = 1.0,
) -> Array:
    """Return a regular polygon shaped (vertex, 2), or a star if `inner_radius_ratio` < 1."""
    radii = (
        np.tile([1, inner_radius_ratio], vertex_count)
        if inner_radius_ratio < 1
        else np.ones(vertex_count)
    )
    angles = 2 * np.pi * (rotation_turns + np.arange(len(radii)) / len(radii))
    return np.column_stack([np.cos(angles) * radii * radius, np.sin(angles) * radii * radius])


def _rotate_points(points: Array, rotation_turns: float) -> Array:
    cos, sin = np.cos(2 * np.pi * rotation_turns), np.sin(2 * np.pi * rotation_turns)
    return np.asarray(points @ np.array([[cos, sin], [-sin, cos]]))


_PLUS_ARM_VERTICES = np.array([(0.55, -0.17), (0.55, 0.17), (0.17, 0.17)])
_PLUS_VERTICES = np.concatenate(
    [_rotate_points(_PLUS_ARM_VERTICES, quarter / 4) for quarter in range(4)]
)
_BOW_VERTICES = np.array(
    [(-0.5, -0.45), (0, -0.08), (0.5, -0.45), (0.5, 0.45), (0, 0.08), (-0.5, 0.45)]
)
_BAR_VERTICES = np.array([(-0.58, -0.22), (0.58, -0.22), (0.58, 0.22), (-0.58, 0.22)])
_DART_VERTICES = np.array([(0, 0.6), (-0.55, -0.5), (0, -0.1), (0.55, -0.5)])
_DOME_VERTICES = _build_polygon(16, 0, 0.58)[:9] - (0, 0.25)

#: Marker outlines, centred on the origin and about one unit wide, with y ascending.
MARKER_SHAPES: dict[str, Array] = {
    "circle": _build_polygon(24, radius=0.47),
    "square": _build_polygon(4, 1 / 8, 0.58),
    "up": _build_polygon(3, radius=0.64),
    "diamond": _build_polygon(4, radius=0.6),
    "down": _build_polygon(3, 0.75, 0.64),
    "star": _build_polygon(5, radius=0.68, inner_radius_ratio=0.48),
    "left": _build_polygon(3, 0.5, 0.64),
    "cross": _rotate_points(_PLUS_VERTICES, 1 / 8),
    "right": _build_polygon(3, 0, 0.64),
    "bow": _BOW_VERTICES,
    "pentagon": _build_polygon(5),
    "hourglass": _rotate_points(_BOW_VERTICES, 1 / 4),
    "spark": _build_polygon(4, radius=0.72, inner_radius_ratio=0.38),
    "burst": _build_polygon(7, radius=0.62, inner_radius_ratio=0.55),
    **{f"bar{rotation}": _rotate_points(_BAR_VERTICES, rotation / 8) for rotation in range(4)},
    **{f"dart{rotation}": _rotate_points(_DART_VERTICES, rotation / 4) for rotation in range(4)},
    **{f"dome{rotation}": _rotate_points(_DOME_VERTICES, rotation / 4) for rotation in range(4)},
    "plus": _PLUS_VERTICES,
}
_CLASS_SHAPES = [
    name for name in MARKER_SHAPES if name != "plus"
]  # "plus" is reserved for centres.


def get_member_colour(member_index: int) -> Colour:
    return _MEMBER_COLOURS[member_index % len(_MEMBER_COLOURS)]


def assign_distinct_colours(member_indices: Sequence[int]) -> dict[int, Colour]:
    """Return each member's colour, replacing a repeated one by an unused one of the palette."""
    default_colours = [get_member_colour(index) for index in member_indices]
    unused_colours = (colour for colour in _MEMBER_COLOURS if colour not in default_colours)
    colours: dict[int, Colour] = {}
    for index, colour in zip(member_indices, default_colours, strict=True):
        colours[index] = next(unused_colours) if colour in colours.values() else colour
    return colours


def get_class_colour(class_index: int) -> Colour:
    return _CLASS_COLOURS[class_index % len(_CLASS_COLOURS)]


def get_class_shape(class_index: int) -> str:
    return _CLASS_SHAPES[class_index % len(_CLASS_SHAPES)]


def get_class_marker(class_index: int) -> Marker:
    return Marker(get_class_colour(class_index), get_class_shape(class_index))


def make_swatch(colour: Colour, alpha: float = 1.0) -> Marker:
    return Marker(colour, "square", alpha=alpha)


#: Ordered from low to high values and from dark to light, so that it is legible in greyscale.
COLOUR_MAP = ["#5b3f9e", "#3a75b5", "#27a08f", "#8cc04b", "#ecc530"]


def apply_colour_map(fractions: Array) -> Array:
    """Map `fractions` in [0, 1] to uint8 colours shaped (value, RGB)."""
    stops = np.linspace(0, 1, len(COLOUR_MAP))
    return np.column_stack(
        [np.interp(fractions, stops, channel) for channel in to_rgb(COLOUR_MAP).T]
    ).astype(np.uint8)


def to_rgb(colours: list[Colour]) -> Array:
    return np.array([list(bytes.fromhex(colour[1:])) for colour in colours], np.uint8)


#: Colour roles for curves that belong to no class or member. Each renderer resolves them to colours
#: outside those two palettes.
SERIES_COLOURS = "first", "second", "third"
BOUND_STROKES = {
    name: Stroke(colour, 2)
    for name, colour in zip(("original", "corrected", "effective"), SERIES_COLOURS, strict=True)
}


#: The colours of positive and of negative values.
SIGN_COLOURS = ["#3a75b5", "#c9803d"]


def build_placeholder_key(member_noun: str, line_width: float) -> LegendKey:
    """Return one key that represents all members, for a legend that cannot list them all."""
    return LegendKey(
        f"a colour per {member_noun.lower()}",
        Stroke(get_member_colour(0), line_width),
        is_placeholder=True,
    )
