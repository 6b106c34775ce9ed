"""A view of `RichText`, with its equations, images and glossary links."""

from __future__ import annotations

import base64
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PySide6.QtCore import QBuffer, QEvent, Qt
from PySide6.QtGui import QPixmap, QResizeEvent
from PySide6.QtWidgets import QSizePolicy

from moe_studio.common.arrays import Array
from moe_studio.export.equation import EquationImage, split_at_operators
from moe_studio.gui.render.equation import to_tinted_image, typeset_equations
from moe_studio.gui.state.worker import Worker
from moe_studio.gui.widgets import theme
from moe_studio.gui.widgets.basic import TextLabel

if TYPE_CHECKING:
    from moe_studio.lessons.rich_text import Formula, RichText

#: The em size of inline and of display equations, in lines of text.
INLINE_EM_LINES = 1.1
DISPLAY_EM_LINES = 1.3
#: The horizontal padding of the label variants that have a background.
BOX_PADDING_PIXELS = 20
ZERO_WIDTH_SPACE = "\u200b"


class _SizedImage(NamedTuple):
    """PNG data, with the image's size in device-independent pixels."""

    png: bytes
    width: float
    height: float


class _FormulaImages(NamedTuple):
    """The image of an entire formula, and the images of each line's segments for wrapping."""

    full_image: _SizedImage
    segments_by_line: list[list[_SizedImage]]


def _centre_coverage(equation: EquationImage, baseline_offset: float) -> Array:
    """Return the coverage of `equation`, cropped so that Qt aligns it with the text's baseline.

    Qt positions an image's centre `baseline_offset` pixels above the baseline, so the result is
    vertically symmetric about that row.
    """
    padding = len(equation.coverage)
    centre_row = round(padding + equation.baseline - baseline_offset)
    coverage = np.pad(equation.coverage, ((padding, padding), (0, 0)))
    half_height = 1 + int(np.abs(np.flatnonzero(coverage.any(axis=1)) - centre_row).max(initial=0))
    return coverage[max(0, centre_row - half_height) : centre_row + half_height]


def _split_formula_lines(formula: Formula) -> list[list[str]]:
    """Return the segments of each line of `formula`, or an empty list if no line can be split."""
    segments_by_line = list(map(split_at_operators, formula.lines))
    return segments_by_line if sum(map(len, segments_by_line)) > len(segments_by_line) else []


def _build_image_tag(image: _SizedImage, max_width: float) -> str:
    png, width, height = image
    scale = min(1, max_width / width)
    encoded_png = base64.b64encode(png).decode()
    return (
        f'<img src="data:image/png;base64,{encoded_png}" style="vertical-align: middle" '
        f'width="{scale * width:.0f}" height="{scale * height:.0f}">'
    )


def _build_formula_html(images: _FormulaImages | None, max_width: float) -> str:
    """Return the image tags of a formula, or an ellipsis if `images` are not yet typeset."""
    if images is None:
        return "…"
    if images.full_image.width <= max_width or not images.segments_by_line:
        return _build_image_tag(images.full_image, max_width)
    return "<br>".join(
        ZERO_WIDTH_SPACE.join(_build_image_tag(segment, max_width) for segment in segments)
        for segments in images.segments_by_line
    )


class RichTextView(TextLabel):
    """A rich text label. Clicking a link emits `linkActivated` with the glossary term."""

    #: The default is a class attribute because Qt calls `event` during `__init__`.
    rich_text: RichText | None = None

    def __init__(self, variant: str = "plain") -> None:
        super().__init__(variant=variant)
        self.setTextFormat(Qt.TextFormat.RichText)
        self.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextBrowserInteraction)
        policy = self.sizePolicy()
        policy.setHorizontalPolicy(QSizePolicy.Policy.Ignored)
        self.setSizePolicy(policy)
        self._equation_images: list[_FormulaImages] = []
        self._typeset_worker = Worker(self)
        self._typeset_worker.succeeded.connect(self._on_typeset_finished)

    def show_rich_text(self, rich_text: RichText) -> None:
        self.rich_text = rich_text
        self._equation_images = []
        self.setAccessibleName(rich_text.plain_text)
        self.setFocusPolicy(
            Qt.FocusPolicy.StrongFocus if rich_text.glossary_links else Qt.FocusPolicy.NoFocus
        )
        self._typeset_worker.cancel()
        if rich_text.formulas:
            line_height = self.fontMetrics().height() * self.devicePixelRatioF()
            equations = []
            for formula in rich_text.formulas:
                em_lines = DISPLAY_EM_LINES if formula.is_display else INLINE_EM_LINES
                em_pixels = em_lines * line_height
                equations.append((formula.lines, em_pixels))
                for segments in _split_formula_lines(formula):
                    equations += [((segment,), em_pixels) for segment in segments]
            self._typeset_worker.submit(lambda: typeset_equations(equations))
        self._update_html()

    def event(self, event: QEvent) -> bool:
        restyle_event_types = (
            QEvent.Type.FontChange,
            QEvent.Type.StyleChange,
            QEvent.Type.DevicePixelRatioChange,
        )
        if event.type() in restyle_event_types and self.rich_text:
            self.show_rich_text(self.rich_text)
        return super().event(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self._equation_images or (self.rich_text and self.rich_text.images):
            self._update_html()

    def _on_typeset_finished(self, equations: list[EquationImage]) -> None:
        """Store `equations`, which are in the order that `show_rich_text` submitted them."""
        assert self.rich_text is not None
        remaining_equations = iter(equations)
        self._equation_images = []
        for formula in self.rich_text.formulas:
            full_image = self._encode_equation(
                next(remaining_equations), is_inline=not formula.is_display
            )
            segments_by_line = [
                [self._encode_equation(next(remaining_equations), is_inline=True) for _ in segments]
                for segments in _split_formula_lines(formula)
            ]
            self._equation_images.append(_FormulaImages(full_image, segments_by_line))
        self._update_html()

    def _encode_equation(self, equation: EquationImage, is_inline: bool) -> _SizedImage:
        """Return `equation` as a PNG, aligned with the text's baseline if `is_inline`."""
        pixel_ratio = self.devicePixelRatioF()
        coverage = equation.coverage
        if is_inline:
            coverage = _centre_coverage(equation, pixel_ratio * self.fontMetrics().xHeight() / 4)
        image = to_tinted_image(coverage)
        buffer = QBuffer()
        QPixmap.fromImage(image).save(buffer, "PNG")
        return _SizedImage(
            png=bytes(buffer.data().data()),
            width=image.width() / pixel_ratio,
            height=image.height() / pixel_ratio,
        )

    def _update_html(self) -> None:
        """Rebuild the HTML. A wide equation wraps if it can be split, and otherwise shrinks."""
        # Imported lazily, because the Markdown parser would slow the application's start.
        from moe_studio.lessons.rich_text import LessonImage

        assert self.rich_text is not None
        max_width = max(40, self.width() - BOX_PADDING_PIXELS)
        remaining_images = iter(self._equation_images)
        html_fragments = []
        for item in self.rich_text.embedded_items:
            if isinstance(item, LessonImage):
                image = _SizedImage(item.png, item.width, item.height)
                html_fragments.append(_build_image_tag(image, max_width))
            else:
                html_fragments.append(_build_formula_html(next(remaining_images, None), max_width))
        style = (
            f"a {{ color: {theme.get_current_theme().accent} }} p, ul, ol {{ margin: 6px 0 }} "
            "td, th { padding: 1px 6px } pre { white-space: pre-wrap }"
        )
        self.setText(f"<style>{style}</style>{self.rich_text.fill_placeholders(html_fragments)}")
