"""A view of a `Derivation`, in plain text while its numbers change and typeset afterwards."""

from PySide6.QtCore import QEvent, QRectF, QSize, Qt, QTimer
from PySide6.QtGui import QFont, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from moe_studio.export.equation import EquationImage
from moe_studio.figures.spec.arithmetic import to_mathtext, to_plain_text
from moe_studio.figures.spec.description import Derivation
from moe_studio.gui.render.equation import to_tinted_image, typeset_equations
from moe_studio.gui.state.worker import Worker
from moe_studio.gui.widgets import theme

#: How long the derivation must stay unchanged before it is typeset.
TYPESET_DELAY_MS = 200
#: Heights in lines of text.
TITLE_HEIGHT_LINES = 1.6
MIN_STEP_HEIGHT_LINES = 2.2
#: The fraction of the view's width that the step names occupy.
NAME_WIDTH_FRACTION = 0.29
_WORD_WRAP_FLAGS = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextWordWrap


class DerivationView(QWidget):
    """Displays a title, and one row per step with the step's name and expression."""

    def __init__(self) -> None:
        super().__init__()
        self.derivation = Derivation("", ())
        self._theme = theme.get_current_theme()
        self.step_images: list[QImage] = []
        #: The name rectangle and the expression rectangle of each step.
        self.step_rects: list[tuple[QRectF, QRectF]] = []
        self._typeset_worker = Worker(self)
        self._typeset_timer = QTimer(self, singleShot=True, interval=TYPESET_DELAY_MS)
        self._typeset_timer.timeout.connect(self._start_typesetting)
        self._typeset_worker.succeeded.connect(self._on_typeset_finished)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def show_block(self, derivation: Derivation) -> None:
        if (derivation, theme.get_current_theme()) == (self.derivation, self._theme):
            return
        self.derivation = derivation
        self._theme = theme.get_current_theme()
        self.step_images = []
        self.setAccessibleName(derivation.title)
        self.setAccessibleDescription(
            ". ".join(f"{step.name}: {to_plain_text(step.expression)}" for step in derivation.steps)
        )
        self._typeset_worker.cancel()
        self._typeset_timer.start()
        self._update_step_rects()
        self.update()

    def sizeHint(self) -> QSize:
        title_height = TITLE_HEIGHT_LINES * self.fontMetrics().height()
        return QSize(
            200, round(self.step_rects[-1][0].bottom() if self.step_rects else title_height)
        )

    def resizeEvent(self, event: object) -> None:
        self._update_step_rects()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.FontChange:
            self._update_step_rects()

    def _update_step_rects(self) -> None:
        """Lay out the steps. A step's height grows if its text needs more than two lines."""
        metrics = self.fontMetrics()
        previous_size_hint = self.sizeHint()
        line_height = metrics.height()
        width = max(200, self.width())
        name_width = round(min(NAME_WIDTH_FRACTION * width, 24 * line_height))
        expression_width = width - name_width - line_height

        def measure_text_height(text: str, max_width: int) -> float:
            text_rect = metrics.boundingRect(0, 0, max_width, 0, _WORD_WRAP_FLAGS, text)
            return text_rect.height() + 0.2 * line_height

        top = TITLE_HEIGHT_LINES * line_height
        self.step_rects = []
        for step in self.derivation.steps:
            height = max(
                MIN_STEP_HEIGHT_LINES * line_height,
                measure_text_height(step.name, name_width),
                measure_text_height(to_plain_text(step.expression), expression_width),
            )
            name_rect = QRectF(0, top, name_width, height)
            expression_rect = QRectF(name_width + line_height, top, expression_width, height)
            self.step_rects.append((name_rect, expression_rect))
            top += height
        if self.sizeHint() != previous_size_hint:
            self.updateGeometry()

    def paintEvent(self, event: QPaintEvent) -> None:
        bold_font = QFont(self.font())
        bold_font.setBold(True)
        title_rect = QRectF(0, 0, self.width(), TITLE_HEIGHT_LINES * self.fontMetrics().height())
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.setFont(bold_font)
            title = painter.fontMetrics().elidedText(
                self.derivation.title, Qt.TextElideMode.ElideRight, self.width()
            )
            painter.drawText(title_rect, Qt.AlignmentFlag.AlignVCenter, title)
            painter.setFont(self.font())
            for step_index, (name_rect, _) in enumerate(self.step_rects):
                if (
                    name_rect.bottom() >= event.rect().top()
                    and name_rect.top() <= event.rect().bottom()
                ):
                    self._draw_step(painter, step_index)

    def _draw_step(self, painter: QPainter, step_index: int) -> None:
        step = self.derivation.steps[step_index]
        name_rect, expression_rect = self.step_rects[step_index]
        painter.setPen(theme.resolve_colour("muted"))
        painter.drawText(name_rect, _WORD_WRAP_FLAGS, step.name)
        painter.setPen(theme.resolve_colour("foreground"))
        size = self.step_images[step_index].deviceIndependentSize() if self.step_images else None
        # Wrapped plain text is more legible than an image that is scaled down strongly.
        if size is None or size.width() > 1.3 * expression_rect.width():
            painter.drawText(expression_rect, _WORD_WRAP_FLAGS, to_plain_text(step.expression))
            return
        size *= min(
            1, expression_rect.width() / size.width(), expression_rect.height() / size.height()
        )
        left = round(expression_rect.left())
        top = round(expression_rect.center().y() - size.height() / 2)
        painter.drawImage(
            QRectF(left, top, size.width(), size.height()), self.step_images[step_index]
        )

    def _start_typesetting(self) -> None:
        em_pixels = 1.15 * self.fontMetrics().height() * self.devicePixelRatioF()
        equations = [((to_mathtext(step.expression),), em_pixels) for step in self.derivation.steps]
        self._typeset_worker.submit(lambda: typeset_equations(equations))

    def _on_typeset_finished(self, equations: list[EquationImage]) -> None:
        self.step_images = [to_tinted_image(equation.coverage) for equation in equations]
        for image in self.step_images:
            image.setDevicePixelRatio(self.devicePixelRatioF())
        self.update()
