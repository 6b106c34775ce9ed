"""Conversion of a report's figures, tables and text to blocks for the screen."""

from dataclasses import replace

from moe_studio.export.reports.content import ReportPart
from moe_studio.figures.export_figure import ExportFigure
from moe_studio.figures.spec.description import Block
from moe_studio.figures.spec.panels import arrange_side_by_side


def to_preview_blocks(item: ReportPart) -> list[Block]:
    """Return non-interactive blocks that display `item` on screen."""
    if not isinstance(item, ExportFigure):
        return [item]
    if item.diagram:
        return [replace(item.diagram, caption=item.note)]
    legend = [replace(entry, link=None) for entry in item.legend]
    if len(item.panels) > 1:
        top_figures = [
            replace(
                panel_figures[0],
                title=panel_title,
                x_axis=panel_figures[-1].x_axis,
                is_zoomable=False,
                legend=legend,
                caption="",
            )
            for panel_title, panel_figures in item.panels
        ]
        return arrange_side_by_side(top_figures, item.note)
    figures = [
        replace(figure, is_zoomable=False, drag_handles=(), legend=(), caption="")
        for _, panel_figures in item.panels
        for figure in panel_figures
    ]
    return [*figures[:-1], replace(figures[-1], legend=legend, caption=item.note)]
