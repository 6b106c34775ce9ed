"""Basic widgets and layout helpers shared by all panels."""

import html
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QKeySequence, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSplitter,
    QStyle,
    QStyleOptionComboBox,
    QTabBar,
    QVBoxLayout,
    QWidget,
)


class Card(QFrame):
    """A frame that the style sheet draws with a panel's background and border."""


class TextLabel(QLabel):
    """A label whose text is never interpreted as markup. `variant` selects its style."""

    def __init__(self, text: str = "", variant: str = "plain", wrap: bool = True) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(wrap)
        self.setProperty("tone", variant)
        self.setText(text)

    def set_text(self, text: str, variant: str | None = None) -> None:
        """Set `text` and, if provided, `variant`. Hide the label if `text` is empty."""
        self.setText(text)
        self.setVisible(bool(text))
        if variant not in (None, self.property("tone")):
            self.setProperty("tone", variant)
            self.setStyleSheet("/* restyle */")


class ElidedLabel(TextLabel):
    """A single-line label that elides its text when the layout shrinks it."""

    def __init__(self, variant: str) -> None:
        super().__init__(variant=variant, wrap=False)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.drawText(
                self.rect(), self.alignment(), _elide_text(self, self.text(), self.width())
            )


def _elide_text(widget: QWidget, text: str, max_width: int) -> str:
    return widget.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, max_width)


class ValueComboBox(QComboBox):
    """A combo box whose options have values and labels.

    Connect to `activated`, which is emitted for user input only.
    """

    def __init__(
        self, name: str, tooltip: str = "", min_chars: int = 8, has_glossary_entry: bool = False
    ) -> None:
        super().__init__()
        describe_widget(self, name, tooltip, has_glossary_entry)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(min_chars)
        self.setMaxVisibleItems(24)
        self._options: list[tuple[Any, str]] = []

    def set_options(self, labels: Mapping[Any, str], selected_value: Any) -> None:
        with QSignalBlocker(self):
            if list(labels.items()) != self._options:
                self._options = list(labels.items())
                self.clear()
                for value, label in self._options:
                    self.addItem(label, value)
            self.setCurrentIndex(self.findData(selected_value))

    def paintEvent(self, event: QPaintEvent) -> None:
        """Paint the current text elided, because Qt would clip it in the middle of a letter."""
        option = QStyleOptionComboBox()
        self.initStyleOption(option)
        control = QStyle.ComplexControl.CC_ComboBox
        edit_field = QStyle.SubControl.SC_ComboBoxEditField
        available_width = self.style().subControlRect(control, option, edit_field, self).width()
        option.currentText = _elide_text(self, self.currentText(), available_width)
        with QPainter(self) as painter:
            self.style().drawComplexControl(control, option, painter, self)
            self.style().drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option, painter, self)

    def showPopup(self) -> None:
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 24)
        super().showPopup()


class CompactTabBar(QTabBar):
    """A tab bar that reserves no width for scroll buttons while its tabs need less."""

    def __init__(self, name: str) -> None:
        super().__init__(drawBase=False, expanding=False, elideMode=Qt.TextElideMode.ElideNone)
        self.setAccessibleName(name)

    def minimumSizeHint(self) -> QSize:
        return super().minimumSizeHint().boundedTo(self.sizeHint())


class WheelEventFilter(QObject):
    """Blocks wheel events on unfocused editors, so that scrolling does not change their values."""

    def install_on(self, widget: QWidget) -> None:
        widget.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Wheel and not watched.property("focus"):
            event.ignore()
            return True
        return False


def escape_tooltip(text: str) -> str:
    """Return `text` as escaped HTML, so that a tooltip displays it literally and wraps it."""
    return f"<qt>{html.escape(text)}</qt>" if text else ""


def describe_widget[W: QWidget](
    widget: W, name: str, tooltip: str = "", has_glossary_entry: bool = False
) -> W:
    """Set the accessible `name` and the `tooltip` of `widget`, and return `widget`.

    If `has_glossary_entry` is true, the text of `name` before any colon becomes the widget's
    glossary term, and the tooltip mentions the F1 key.
    """
    widget.setAccessibleName(name)
    widget.setToolTip(escape_tooltip(tooltip or name))
    if has_glossary_entry:
        widget.setProperty("term", name.partition(":")[0])
        widget.setToolTip(f"<qt>{html.escape(tooltip)}<br><i>F1 opens the glossary here.</i></qt>")
    return widget


def build_row(*items: QWidget | QLayout | None, margin: int = 0, spacing: int = 6) -> QHBoxLayout:
    """Return a horizontal layout of `items`, in which `None` adds a stretch."""
    return _populate_layout(QHBoxLayout(), items, margin, spacing)


def build_column(
    *items: QWidget | QLayout | None, margin: int = 0, spacing: int = 4
) -> QVBoxLayout:
    """Return a vertical layout of `items`, in which `None` adds a stretch."""
    return _populate_layout(QVBoxLayout(), items, margin, spacing)


def wrap_layout(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setObjectName("plain")
    widget.setLayout(layout)
    return widget


def build_card(*items: QWidget | QLayout | None) -> Card:
    card = Card()
    card.setLayout(build_column(*items, margin=10, spacing=6))
    return card


def build_button(text: str, tooltip: str, callback: Callable[[], object]) -> QPushButton:
    button = describe_widget(QPushButton(text), text, tooltip)
    button.setAutoDefault(False)
    button.clicked.connect(lambda: callback())
    return button


def set_tab_titles(tab_bar: QTabBar, titles: Sequence[str]) -> None:
    """Replace the tabs of `tab_bar` if their titles differ from `titles`, emitting no signals."""
    if list(titles) == [tab_bar.tabText(index) for index in range(tab_bar.count())]:
        return
    with QSignalBlocker(tab_bar):
        while tab_bar.count():
            tab_bar.removeTab(0)
        for title in titles:
            tab_bar.addTab(title)


def build_splitter[W: QWidget](
    name: str,
    orientation: Qt.Orientation,
    sizes: Mapping[W, int],
    fixed_widget: QWidget | None = None,
) -> QSplitter:
    """Return a splitter of the widgets in `sizes`, which maps each to its size in pixels.

    Extra space is distributed proportionally among all widgets except `fixed_widget`.
    """
    splitter = QSplitter(orientation, childrenCollapsible=False, handleWidth=6)
    splitter.setObjectName(name)
    for index, widget in enumerate(sizes):
        splitter.addWidget(widget)
        splitter.setStretchFactor(index, int(widget is not fixed_widget))
    splitter.setSizes(list(sizes.values()))
    return splitter


def build_scroll_area(content: QWidget) -> QScrollArea:
    scroll_area = QScrollArea()
    content.setObjectName("plain")
    scroll_area.setWidget(content)
    scroll_area.setWidgetResizable(True)
    scroll_area.viewport().setObjectName("plain")
    scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)

    def on_range_changed(_minimum: int, maximum: int) -> None:
        """Accept keyboard focus and add a margin only while the content can be scrolled."""
        scroll_area.setFocusPolicy(Qt.FocusPolicy.TabFocus if maximum else Qt.FocusPolicy.NoFocus)
        scroll_area.setViewportMargins(0, 0, 4 if maximum else 0, 0)

    scroll_area.verticalScrollBar().rangeChanged.connect(on_range_changed)
    scroll_area.setAccessibleName("Scrolling area")
    scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return scroll_area


def is_in_scrollable_area(widget: QWidget) -> bool:
    """Return whether `widget` is inside a scroll area whose content exceeds its viewport."""
    parent = widget.parentWidget()
    if parent is None:
        return False
    return (
        isinstance(parent, QScrollArea) and parent.verticalScrollBar().maximum() > 0
    ) or is_in_scrollable_area(parent)


def _populate_layout[B: QBoxLayout](
    layout: B, items: tuple[QWidget | QLayout | None, ...], margin: int, spacing: int
) -> B:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)
    return layout


def format_shortcut(shortcut: str) -> str:
    """Return `shortcut` in the platform's native notation.

    On macOS, Qt's Ctrl is the ⌘ key, and the physical Ctrl key produces right clicks.
    """
    return QKeySequence(shortcut).toString(QKeySequence.SequenceFormat.NativeText)
