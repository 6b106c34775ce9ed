"""Drawing of a `Diagram` on a matplotlib figure."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure as MplFigure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch, Rectangle

from moe_studio.export.printing.fonts import measure_text_width
from moe_studio.export.printing.layers import PrintStyle, draw_layers, iter_layer_colours
from moe_studio.figures.spec.description import (
    DIAGRAM_FONT_SIZE,
    Box,
    Colour,
    Diagram,
    DiagramNode,
    Inset,
    Line,
    TextElement,
)
from moe_studio.figures.spec.wrapping import BOLD_WIDTH_FACTOR


def draw_diagram(
    canvas: MplFigure,
    diagram: Diagram,
    bottom_left: tuple[float, float],
    scale: float,
    is_greyscale: bool,
) -> None:
    """Draw `diagram` at `bottom_left`, in points, with `scale` points per diagram unit."""
    page_width, page_height = canvas.get_size_inches() * 72
    axes = canvas.add_axes(
        (
            bottom_left[0] / page_width,
            bottom_left[1] / page_height,
            diagram.width * scale / page_width,
            diagram.height * scale / page_height,
        )
    )
    axes.set(xlim=(0, diagram.width), ylim=(diagram.height, 0))
    axes.set_axis_off()
    print_style = PrintStyle(_collect_diagram_colours(diagram), is_greyscale, scale)
    for z_order, element in enumerate(diagram.elements):
        if isinstance(element, Line):
            line_properties = print_style.to_line_properties(element.stroke)
            axes.add_line(Line2D(element.x, element.y, zorder=z_order, **line_properties))
        elif isinstance(element, TextElement):
            _draw_text(axes, element, print_style, z_order)
        else:
            _draw_rectangular_element(axes, element, print_style, z_order)


def _draw_rectangular_element(
    axes: Axes, element: Box | DiagramNode | Inset, print_style: PrintStyle, z_order: int
) -> None:
    x_min, x_max = element.x_range
    y_min, y_max = element.y_range
    width = x_max - x_min
    height = y_max - y_min
    if isinstance(element, Box):
        face_colour = print_style.to_rgba(element.colour, element.alpha)
        axes.add_patch(
            Rectangle(
                (x_min, y_min), width, height, facecolor=face_colour, linewidth=0, zorder=z_order
            )
        )
    elif isinstance(element, DiagramNode):
        outline_properties = print_style.to_line_properties(element.outline)
        edge_colour = outline_properties.pop("color")
        axes.add_patch(
            FancyBboxPatch(
                (x_min, y_min),
                width,
                height,
                boxstyle=f"round,pad=0,rounding_size={element.corner_radius}",
                edgecolor=edge_colour,
                facecolor="white",
                zorder=z_order,
                **outline_properties,
            )
        )
    else:
        inset_axes = axes.inset_axes(
            (x_min, y_min, width, height), transform=axes.transData, zorder=z_order
        )
        draw_layers(inset_axes, element.layers, print_style)
        inset_axes.set(xlim=element.view_limits[0], ylim=element.view_limits[1])
        inset_axes.set_axis_off()


def _draw_text(
    axes: Axes, text_element: TextElement, print_style: PrintStyle, z_order: int
) -> None:
    """Draw `text_element`, truncated with an ellipsis if it exceeds its `max_width`."""
    font_size = DIAGRAM_FONT_SIZE * print_style.scale
    max_width = text_element.max_width * print_style.scale
    if text_element.is_bold:
        max_width /= BOLD_WIDTH_FACTOR
    text = text_element.text
    while len(text) > 1 and measure_text_width(text, font_size) > max_width:
        text = text[:-2] + "…"
    axes.text(
        text_element.x,
        text_element.y,
        text,
        size=font_size,
        weight="bold" if text_element.is_bold else "normal",
        color=print_style.to_rgba(text_element.colour),
        ha=text_element.align.replace("centre", "center"),
        va="center_baseline",
        zorder=z_order,
    )


def _collect_diagram_colours(diagram: Diagram) -> list[Colour]:
    colours: list[Colour] = []
    for element in diagram.elements:
        if isinstance(element, Inset):
            colours += iter_layer_colours(element.layers)
        elif isinstance(element, Line):
            colours.append(element.stroke.colour)
        elif isinstance(element, DiagramNode):
            colours.append(element.outline.colour)
        else:
            colours.append(element.colour)
    return colours
