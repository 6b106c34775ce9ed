"""A view of an `Equation`, which is typeset asynchronously on a worker thread."""

import sys
import time
from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPixmap

from moe_studio.common.arrays import Array
from moe_studio.common.tasks import Task, import_in_thread
from moe_studio.export.equation import EquationImage, typeset_equation
from moe_studio.figures.spec.description import Equation
from moe_studio.gui.render.primitives.pens import to_qimage
from moe_studio.gui.state.worker import Worker
from moe_studio.gui.widgets import theme
from moe_studio.gui.widgets.basic import TextLabel


def typeset_equations(
    equations: Sequence[tuple[tuple[str, ...], float]],
) -> Task[list[EquationImage]]:
    """Return an image for each of `equations`, which are pairs (lines, em size in pixels)."""
    if "matplotlib" not in sys.modules:
        time.sleep(0.2)  # Importing matplotlib immediately would delay the first frame.
    yield from import_in_thread("matplotlib.mathtext")
    images = []
    for lines, em_pixels in equations:
        images.append(typeset_equation(lines, em_pixels))
        yield
    return images


def to_tinted_image(coverage: Array) -> QImage:
    """Return an image in the foreground colour, with `coverage` (height, width) as its alpha."""
    foreground = theme.resolve_colour("foreground")
    pixels = np.empty((*coverage.shape, 4), np.uint8)
    pixels[..., :3] = foreground.red(), foreground.green(), foreground.blue()
    pixels[..., 3] = coverage
    return to_qimage(pixels)


class EquationView(TextLabel):
    """Displays an equation as plain text until its typeset image is ready."""

    def __init__(self) -> None:
        super().__init__()
        self.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._render_key: object = None
        self._typeset_worker = Worker(self)
        self._typeset_worker.succeeded.connect(self._on_typeset_finished)

    def show_block(self, equation: Equation) -> None:
        em_pixels = 1.15 * self.fontMetrics().height() * self.devicePixelRatioF()
        render_key = (equation, em_pixels, theme.get_current_theme())
        if self._render_key != render_key:
            self._render_key = render_key
            self.setText(equation.plain_text)
            self.setAccessibleName(equation.plain_text)
            self.setMinimumHeight(round(2.2 * len(equation.lines) * self.fontMetrics().height()))
            self._typeset_worker.submit(lambda: typeset_equations([(equation.lines, em_pixels)]))

    def _on_typeset_finished(self, equations: list[EquationImage]) -> None:
        image = to_tinted_image(equations[0].coverage)
        image.setDevicePixelRatio(self.devicePixelRatioF())
        self.setPixmap(QPixmap.fromImage(image))
