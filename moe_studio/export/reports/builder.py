"""Assembly of a report's elements from figures, tables and text."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from moe_studio.export.equation import outline_equation
from moe_studio.export.printing.page_setup import PageSetup
from moe_studio.export.reports.content import ReportPart
from moe_studio.export.reports.elements import (
    Element,
    FigureElement,
    Heading,
    Paragraph,
    ReportDocument,
    Span,
    TableElement,
)
from moe_studio.export.reports.markdown_tree import parse_spans
from moe_studio.export.reports.methods import Methods
from moe_studio.export.reports.table_layout import lay_out_table
from moe_studio.figures.export_figure import ExportFigure
from moe_studio.figures.spec.description import Equation, Table, Text

#: The width and height of a single map. At the full width, it would fill half of a page.
MAP_SIZE_MM = 125, 76
#: A map with more legend keys than this needs the full width.
MAX_MAP_LEGEND_KEYS = 16
#: A taller figure is scaled towards this height, so that it leaves no large gap on the previous
#: page. The limit on the scale keeps its text legible.
PREFERRED_MAX_HEIGHT_MM = 76
MIN_FIGURE_SCALE = 0.8
#: The height that leaves space for a caption on an A4 page.
MAX_HEIGHT_MM = 215
MM_PER_INCH = 25.4
#: matplotlib copies each label into a comment, in which a control character is invalid XML.
_XML_COMMENT_PATTERN = re.compile(rb"<!--.*?-->", re.DOTALL)


@dataclass
class ReportBuilder:
    """A mutable list of elements that numbers its figures and tables."""

    #: The style of the figures. The report determines their size.
    page_setup: PageSetup
    methods: Methods
    elements: list[Element] = field(default_factory=list)
    #: The numbers of figures and tables so far, by element kind.
    counts_by_kind: Counter[str] = field(default_factory=Counter)

    def add_heading(self, text: str, level: int = 1) -> None:
        self.elements.append(Heading([Span(text)], level))

    def add_part(
        self,
        part: ReportPart,
        source_names: Sequence[str] = (),
        user_caption: str = "",
        has_full_tables: bool = False,
    ) -> None:
        """Add `part`. A caption starts with the Markdown `user_caption`, and names the sources."""

        def build_caption(*texts: str) -> list[Span]:
            text = " ".join([*texts, self.methods.format_reference(source_names)])
            spans = [Span(re.sub(" +", " ", text).strip())]
            if user_caption.strip():
                return [*parse_spans(user_caption.strip()), Span(" "), *spans]
            return spans

        match part:
            case Text():
                self.elements.append(Paragraph([Span(part.text)]))
            case Equation():
                spans = [
                    Span(line, equation=outline_equation(line), is_display=True)
                    for line in part.lines
                ]
                self.elements.append(Paragraph(spans))
            case Table():
                grids, omission_text = lay_out_table(part, is_summarised=not has_full_tables)
                caption = build_caption(part.caption, omission_text)
                number = self._increment_count("table")
                self.elements.append(TableElement(number, part.title, caption, grids))
            case ExportFigure():
                svg, width_mm = _render_svg(part, self.page_setup)
                caption = build_caption(part.note)
                number = self._increment_count("figure")
                self.elements.append(FigureElement(number, part.title, caption, svg, width_mm))

    def build_document(
        self, title: str, author: str = "", has_contents: bool = False
    ) -> ReportDocument:
        """Return the elements so far, followed by the Methods and the Sources, dated today."""
        elements = [*self.elements, *self.methods.build_elements()]
        return ReportDocument(title, author, date.today().isoformat(), elements, has_contents)

    def _increment_count(self, kind: str) -> int:
        self.counts_by_kind[kind] += 1
        return self.counts_by_kind[kind]


def _render_svg(figure: ExportFigure, page_setup: PageSetup) -> tuple[str, float]:
    """Return `figure` as SVG that needs no fonts, and its printed width in millimetres."""
    # matplotlib is slow to import.
    import matplotlib

    from moe_studio.export.printing.renderer import encode_canvas, open_canvas

    # The caption contains the title and the note, so the image omits them.
    page_setup = replace(page_setup, size="full", title=False, note=False)
    if _is_single_map(figure):
        map_width, map_height = MAP_SIZE_MM
        page_setup = replace(page_setup, size="custom", width=map_width, height=map_height)
    with open_canvas(figure, page_setup) as canvas, matplotlib.rc_context({"svg.fonttype": "path"}):
        svg = encode_canvas(canvas, "svg", page_setup.dpi)
        width_mm, height_mm = map(float, MM_PER_INCH * canvas.get_size_inches())
    scale = max(MIN_FIGURE_SCALE, PREFERRED_MAX_HEIGHT_MM / height_mm)
    scale = min(1, scale, MAX_HEIGHT_MM / height_mm)
    return _XML_COMMENT_PATTERN.sub(b"", svg).decode(), scale * width_mm


def _is_single_map(figure: ExportFigure) -> bool:
    plots = [plot for _, stack in figure.panels for plot in stack]
    if len(plots) != 1 or len(figure.legend) > MAX_MAP_LEGEND_KEYS:
        return False
    return plots[0].is_zoomable or plots[0].has_equal_aspect
