"""The curves panel and its timeline, which selects or replays the training steps of a fold."""

from PySide6.QtCore import QPointF, QSignalBlocker, QSize, Qt, QTimer
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QProxyStyle, QSlider, QStyle, QWidget

from moe_studio.figures.frame import Frame
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.description import Figure, Table, Text
from moe_studio.gui.panels.explore.tabbed import TabbedPanel
from moe_studio.gui.state.viewer import Viewer
from moe_studio.gui.widgets import theme
from moe_studio.gui.widgets.basic import (
    TextLabel,
    ValueComboBox,
    build_column,
    build_row,
    describe_widget,
)
from moe_studio.gui.widgets.icons import IconButton

#: The target playback durations of the setup phase and of training.
SETUP_PLAYBACK_MS = 2500
TRAINING_PLAYBACK_MS = 7000
#: The limits of the playback timer's interval.
MIN_STEP_INTERVAL_MS = 33
MAX_STEP_INTERVAL_MS = 600


MAX_VISIBLE_ROWS = 10


class _JumpToClickStyle(QProxyStyle):
    def styleHint(self, hint: QStyle.StyleHint, *args: object, **kwargs: object) -> int:
        if hint == QStyle.StyleHint.SH_Slider_AbsoluteSetButtons:
            return Qt.MouseButton.LeftButton.value
        return super().styleHint(hint, *args, **kwargs)  # type: ignore[arg-type]


class _TimelineSlider(QSlider):
    """A slider with a tick at step 0, where the setup phase ends and training begins."""

    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self._style = _JumpToClickStyle("Fusion")
        self._style.setParent(self)
        self.setStyle(self._style)
        self.setMinimumWidth(80)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.minimum() < 0:
            handle_length = self.style().pixelMetric(QStyle.PixelMetric.PM_SliderLength)
            track_length = self.width() - handle_length
            x = handle_length / 2 + QStyle.sliderPositionFromValue(
                self.minimum(), self.maximum(), 0, track_length
            )
            with QPainter(self) as painter:
                painter.setPen(QPen(theme.resolve_colour("muted"), 1))
                painter.drawLine(QPointF(x, 0), QPointF(x, self.height()))
        super().paintEvent(event)


class Timeline(QWidget):
    """The step slider, the playback buttons and the fold selector."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self._viewer = viewer
        self.back_button = IconButton("back", "Step back", flat=False)
        self.play_button = IconButton(
            "play", "Play or pause", "Replay the training, or pause", flat=False
        )
        self.forward_button = IconButton("forward", "Step forward", flat=False)
        self.slider = describe_widget(
            _TimelineSlider(),
            "Timeline",
            "Drag through the training, step by step.",
            has_glossary_entry=True,
        )
        self.step_label = TextLabel(wrap=False)
        self.fold_combo = ValueComboBox(
            "Fold", "Which split of the rows is on show.", 8, has_glossary_entry=True
        )
        self._playback_timer = QTimer(self)
        self._playback_timer.timeout.connect(self._advance_playback)
        self.play_button.clicked.connect(self.toggle_playback)
        for button, offset in ((self.back_button, -1), (self.forward_button, 1)):
            button.setAutoRepeat(True)
            button.clicked.connect(lambda _=False, offset=offset: self.move_by(offset))
        self.slider.actionTriggered.connect(self.pause)
        self.slider.valueChanged.connect(self._on_slider_changed)
        self.fold_combo.activated.connect(
            lambda: viewer.update_view(fold_index=self.fold_combo.currentData())
        )
        viewer.workspace.settings_changed.connect(self.pause)
        layout = build_row(
            self.back_button,
            self.play_button,
            self.forward_button,
            self.slider,
            self.step_label,
            self.fold_combo,
        )
        layout.setStretch(3, 1)
        self.setLayout(layout)

    @property
    def is_playing(self) -> bool:
        return self._playback_timer.isActive()

    def toggle_playback(self) -> None:
        if self.is_playing:
            self.pause()
            return
        if self.slider.value() == self.slider.maximum():
            self.slider.setValue(self.slider.minimum())
        self._playback_timer.start(self._compute_playback_step()[0])
        self._update_play_icon()

    def pause(self) -> None:
        self._playback_timer.stop()
        self._update_play_icon()

    def move_by(self, offset: int) -> None:
        self.pause()
        self.slider.setValue(self.slider.value() + offset)

    def _compute_playback_step(self) -> tuple[int, int]:
        """Return the timer interval in milliseconds, and the number of steps per timeout."""
        if self.slider.value() < 0:
            step_duration_ms = SETUP_PLAYBACK_MS / -self.slider.minimum()
        else:
            step_duration_ms = TRAINING_PLAYBACK_MS / max(1, self.slider.maximum())
        interval_ms = round(min(MAX_STEP_INTERVAL_MS, max(MIN_STEP_INTERVAL_MS, step_duration_ms)))
        step_count = max(1, round(MIN_STEP_INTERVAL_MS / step_duration_ms))
        return interval_ms, step_count

    def _advance_playback(self) -> None:
        if not self._viewer.is_busy:
            self.slider.setValue(self.slider.value() + self._compute_playback_step()[1])
            self._playback_timer.setInterval(self._compute_playback_step()[0])
        if self.slider.value() == self.slider.maximum():
            self.pause()

    def _on_slider_changed(self, step: int) -> None:
        self._viewer.update_view(step=None if step == self.slider.maximum() else step)

    def _update_play_icon(self) -> None:
        self.play_button.icon_name = "pause" if self.is_playing else "play"
        self.play_button.update()

    def show_scene(self, scene: Scene) -> None:
        if scene.is_previewing:
            return
        self.step_label.setText(scene.step_label)
        longest_labels = (
            scene.step_label,
            "c-means 100 / 100",
            f"Round {scene.model.step_numbers[-1]:,} / {scene.model.step_numbers[-1]:,}",
        )
        label_width = max(map(self.fontMetrics().horizontalAdvance, longest_labels))
        # Unless its size is fixed, a label lays out the whole window again for each new text.
        self.step_label.setFixedSize(label_width, self.fontMetrics().height())
        with QSignalBlocker(self.slider):
            self.slider.setRange(-scene.setup_step_count, scene.step_count - 1)
            if scene.view.step == self._viewer.view.step:
                self.slider.setValue(scene.step)
        if (
            scene.view.fold_index == self._viewer.view.fold_index
            and not self.fold_combo.view().isVisible()
        ):
            fold_count = scene.run.fold_count
            fold_labels = {
                index: f"Fold {index + 1} of {fold_count}" for index in range(len(scene.run.folds))
            }
            self.fold_combo.set_options(fold_labels, scene.fold_index)


class CurvesPanel(TabbedPanel):
    """The tabs of the curves, above the timeline."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__(viewer, "curves", "Curves")
        self.timeline = Timeline(viewer)
        viewer.frame_ready.connect(lambda frame: self.timeline.show_scene(frame.scene))
        self.log_scale_action = self.add_option("Logarithmic x axis")
        self.log_scale_action.triggered.connect(
            lambda is_checked: viewer.update_view(has_log_step_axis=is_checked)
        )
        header = build_row(self.tab_row, self.corner_layout)
        self.setLayout(build_column(header, self.body, self.timeline, margin=8))

    def minimumSizeHint(self) -> QSize:
        """Return a size that fits up to `MAX_VISIBLE_ROWS` rows of a single-table tab."""
        if self.is_collapsed:
            return super().minimumSizeHint()
        line_height = self.fontMetrics().height()
        blocks = self.blocks_view.blocks
        row_count = len(blocks[0].rows) if len(blocks) == 1 and isinstance(blocks[0], Table) else 0
        table_height = 9 * line_height + min(row_count, MAX_VISIBLE_ROWS) * (line_height + 4)
        return QSize(super().minimumSizeHint().width(), max(15 * line_height, table_height))

    def show_frame(self, frame: Frame) -> None:
        previous_size_hint = self.minimumSizeHint()
        super().show_frame(frame)
        blocks = self.blocks_view.blocks
        main_block = blocks[-1] if isinstance(blocks[0], Text) else blocks[0]
        step_unit = frame.scene.model.step_unit
        self.log_scale_action.setVisible(
            isinstance(main_block, Figure) and main_block.x_axis.label.startswith(step_unit)
        )
        self.log_scale_action.setChecked(self.viewer.view.has_log_step_axis)
        if self.minimumSizeHint() != previous_size_hint:
            self.updateGeometry()
