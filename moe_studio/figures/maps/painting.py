"""The figure of the Paint page's canvas."""

from collections.abc import Sequence

from moe_studio.common.formatting import format_count
from moe_studio.data.painting import Painting
from moe_studio.figures.spec.description import Axis, Figure, Layer, LegendKey, Marker, Points
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.figures.spec.palette import get_class_marker


def build_canvas_figure(
    painting: Painting, background: Sequence[Layer], background_caption: str
) -> Figure:
    markers = [get_class_marker(code) for code in range(len(painting.classes))] or [Marker("muted")]
    marker_size = 14 if painting.canvas_kind == "line" else 8
    x, y = painting.points[:, 0], painting.points[:, 1]
    points = Points(x, y, markers, marker_indices=painting.class_codes, size=marker_size)
    keys = []
    names = painting.classes or [painting.target_name]
    for code, (name, marker) in enumerate(zip(names, markers, strict=True)):
        count_text = format_count(int((painting.class_codes == code).sum()), "point")
        keys.append(LegendKey(f"{elide_text(name, 18)}: {count_text}", marker))
    x_axis, y_axis = (
        Axis(elide_text(name, 44), limits, ticks=None if name else ())
        for name, limits in zip(painting.axis_names, painting.view_limits, strict=True)
    )
    return Figure(
        title="Canvas",
        x_axis=x_axis,
        y_axis=y_axis,
        layers=[*background, points],
        legend=keys,
        caption=f"Drag to paint; the right button erases. {background_caption}".strip(),
        has_equal_aspect=painting.canvas_kind == "plane" and x_axis.limits == y_axis.limits,
    )
