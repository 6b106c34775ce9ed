"""An immutable description of one export, which any thread can render."""

import re
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from moe_studio.common.errors import InputError
from moe_studio.export.printing.page_setup import LabelOverrides, PageSetup, adjust_page_setup
from moe_studio.export.tables import TABLE_FORMATS
from moe_studio.figures.export_figure import ExportFigure
from moe_studio.figures.spec.description import Table
from moe_studio.files import write_atomic


@dataclass(frozen=True)
class StripFactory:
    """Draws one figure at several training steps, as a strip of panels or as an animation."""

    step_unit: str
    example_steps: str
    build_strip: Callable[[Sequence[int]], ExportFigure]
    render_animation: Callable[[PageSetup, LabelOverrides], Generator[float, None, bytes]]
    #: The title of the figure that this factory draws.
    figure_title: str


@dataclass(frozen=True)
class ExportRequest:
    """A figure or table with the options of its export."""

    item: ExportFigure | Table
    page_setup: PageSetup
    labels: LabelOverrides = field(default_factory=LabelOverrides)
    #: `None` unless `item` can be drawn at several training steps.
    strip_factory: StripFactory | None = None
    #: The step numbers of the strip as typed, such as "1, 5, 20". Blank text means no strip.
    strip_text: str = ""

    @property
    def title(self) -> str:
        """The title of a table, or the edited title of a figure."""
        if isinstance(self.item, Table) or self.labels.title is None:
            return self.item.title
        return self.labels.title

    @property
    def width_mm(self) -> float:
        page_setup = self.page_setup
        if isinstance(self.item, ExportFigure):
            page_setup = adjust_page_setup(self.item, page_setup)
        return page_setup.dimensions[0]

    def parse_step_numbers(self) -> tuple[int, ...]:
        """Return the numbers in `strip_text`. Raise `InputError` if any is not an integer."""
        if self.strip_factory is None:
            return ()
        tokens = re.findall(r"[^\s,;]+", self.strip_text)
        for token in tokens:
            if not token.isdecimal():
                raise InputError(
                    f"Strip steps must be non-negative integers, such as 1, 5, 20, got {token!r}."
                )
        return tuple(map(int, tokens))

    def build_item(self) -> ExportFigure | Table:
        """Return the strip if one is requested, otherwise `item`. Invalid steps raise an error."""
        if self.strip_factory and self.strip_text.strip():
            return self.strip_factory.build_strip(self.parse_step_numbers())
        return self.item

    def build_caption(self) -> str:
        item = self.build_item()
        note = item.caption if isinstance(item, Table) else item.note
        return f"{self.title}. {note}".strip()

    def render(self, file_format: str, dpi: float = 0) -> bytes:
        """Return the file content in `file_format`. A `dpi` of 0 uses that of `page_setup`."""
        item = self.build_item()
        if isinstance(item, Table):
            _, format_table = TABLE_FORMATS[file_format]
            return format_table(item).encode()
        # Imported here so that matplotlib loads on a worker thread.
        from moe_studio.export.printing.renderer import render_figure

        return render_figure(item, self.page_setup, file_format, self.labels, dpi)

    def write_file(self, path: Path, file_format: str) -> Generator[float, None, Path]:
        """Write the item to `path` and return `path`. An animation yields its progress."""
        if self.strip_factory and file_format == "gif":
            content = yield from self.strip_factory.render_animation(self.page_setup, self.labels)
        else:
            content = self.render(file_format)
        return write_atomic(path, content)
