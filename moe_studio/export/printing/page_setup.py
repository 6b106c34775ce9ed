"""The page settings of an exported figure."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from moe_studio.figures.export_figure import ExportFigure
from moe_studio.settings import SettingMetadata, settings

FIGURE_FORMATS = ("png", "svg", "pdf")
#: A page narrower than this has a smaller font and, by default, the short note.
NARROW_WIDTH_MM = 130
#: The width and height in millimetres, and the font size in points, of each preset size.
#: A height of 0 is computed from the content.
PAGE_DIMENSIONS = {"column": (85, 0, 8), "full": (170, 0, 9), "slide": (254, 143, 14)}


@settings
class PageSetup:
    """The size, resolution and style of an exported figure."""

    size: Annotated[
        Literal["column", "full", "slide", "custom"],
        SettingMetadata(
            "Size",
            "The printed width. Insert the figure at 100 % and its text is at least 8 pt.",
            choice_labels=(
                "One column, 85 mm",
                "Full width, 170 mm",
                "Slide, 254 × 143 mm",
                "Custom",
            ),
        ),
    ] = "full"
    width: Annotated[
        int,
        SettingMetadata(
            "Width (mm)",
            "The printed width.",
            minimum=50,
            maximum=600,
            step=5,
            active_when=("size", "custom"),
        ),
    ] = 120
    height: Annotated[
        int,
        SettingMetadata(
            "Height (mm)",
            "The printed height.",
            minimum=40,
            maximum=600,
            step=5,
            active_when=("size", "custom"),
        ),
    ] = 90
    dpi: Annotated[
        int,
        SettingMetadata(
            "Dots per inch",
            "For PNG, and for the dense layers of SVG and PDF.",
            minimum=72,
            maximum=600,
            step=50,
        ),
    ] = 300
    grey: Annotated[
        bool, SettingMetadata("Greyscale", "Map the colours to evenly spaced shades of grey.")
    ] = False
    serif: Annotated[
        bool, SettingMetadata("Serif", "Set the text in a serif face, as in a book.")
    ] = False
    title: Annotated[bool, SettingMetadata("Title", "Print the title above the figure.")] = True
    legend: Annotated[bool, SettingMetadata("Legend", "Print the legend below the figure.")] = True
    note: Annotated[
        bool | None,
        SettingMetadata(
            "Note below",
            "Say under the figure which fold and epoch it shows, and how to read it. Auto "
            "leaves how to read it to the caption, if the figure is narrow.",
        ),
    ] = None

    def select_note(self, export_figure: ExportFigure) -> str:
        """Return the text to print below `export_figure`: its full note, its short note or ""."""
        if self.note is False:
            return ""
        if self.note is None and self.dimensions[0] < NARROW_WIDTH_MM:
            return export_figure.short_note
        return export_figure.note

    @property
    def dimensions(self) -> tuple[float, float, float]:
        """The width and height in millimetres, and the font size in points."""
        if self.size in PAGE_DIMENSIONS:
            return PAGE_DIMENSIONS[self.size]
        font_size = 8 if self.width < NARROW_WIDTH_MM else 9
        return self.width, self.height, font_size


@dataclass(frozen=True)
class LabelOverrides:
    """Replacements for the title and axis labels of a figure. `None` keeps the original text."""

    title: str | None = None
    x_label: str | None = None
    y_label: str | None = None


def adjust_page_setup(export_figure: ExportFigure, page_setup: PageSetup) -> PageSetup:
    """Return `page_setup`, widened to the full width for a diagram, which is illegible below it."""
    is_narrow = page_setup.dimensions[0] < PAGE_DIMENSIONS["full"][0]
    return replace(page_setup, size="full") if export_figure.diagram and is_narrow else page_setup
