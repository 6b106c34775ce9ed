"""Hit testing of a figure's points and boxes, and their order for keyboard selection."""

from collections.abc import Iterator

import numpy as np
from PySide6.QtCore import QPointF, Qt

from moe_studio.figures.spec.description import Box, Boxes, Figure, Link, Points

#: The maximum distance from the pointer at which a point is hit.
HIT_RADIUS_PIXELS = 9
ARROW_KEY_DIRECTIONS = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, 1),
    Qt.Key.Key_Down: (0, -1),
}


def find_row_near(figure: Figure, point: QPointF, pixel_size: tuple[float, float]) -> int | None:
    """Return the index of the nearest row within `HIT_RADIUS_PIXELS` of `point`, or `None`.

    `point` and `pixel_size`, the width and height of one pixel, are in data coordinates. The first
    layer with a hit takes precedence.
    """
    for layer in _iter_point_layers(figure):
        distances = np.hypot(
            (layer.x - point.x()) / pixel_size[0], (layer.y - point.y()) / pixel_size[1]
        )
        if layer.row_indices is not None and distances.min() <= HIT_RADIUS_PIXELS:
            return int(layer.row_indices[distances.argmin()])
    return None


def find_box_at(figure: Figure, point: QPointF) -> Box | None:
    x, y = point.x(), point.y()
    return next(
        (
            box
            for box in _iter_boxes(figure)
            if box.x_range[0] <= x <= box.x_range[1] and box.y_range[0] <= y <= box.y_range[1]
        ),
        None,
    )


def list_links(figure: Figure) -> list[Link]:
    return [box.link for box in _iter_boxes(figure) if box.link]


def list_rows_by_x(figure: Figure) -> list[int]:
    """Return the row indices of all points, sorted by x within each layer."""
    sorted_indices_by_layer = (
        layer.row_indices[layer.x.argsort()]
        for layer in _iter_point_layers(figure)
        if layer.row_indices is not None
    )
    return [
        row_index for row_indices in sorted_indices_by_layer for row_index in row_indices.tolist()
    ]


def _iter_point_layers(figure: Figure) -> Iterator[Points]:
    return (layer for layer in figure.layers if isinstance(layer, Points) and len(layer.x))


def _iter_boxes(figure: Figure) -> Iterator[Box]:
    return (box for layer in figure.layers if isinstance(layer, Boxes) for box in layer.boxes)
