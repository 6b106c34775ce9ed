"""A Tab order that follows the positions of widgets instead of their creation order."""

from collections.abc import Iterator

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractScrollArea, QScrollArea, QWidget


def iter_tab_stops(widget: QWidget) -> Iterator[QWidget]:
    """Yield `widget` and its descendants that accept Tab focus, in reading order."""
    if not widget.isVisible() or not widget.isEnabled():
        return
    accepts_focus = bool(widget.focusPolicy().value & Qt.FocusPolicy.TabFocus.value)
    if accepts_focus:
        yield widget
    if not accepts_focus or isinstance(widget, QScrollArea):
        for child in _list_children_by_position(widget):
            yield from iter_tab_stops(child)


def move_focus(window: QWidget, is_forward: bool) -> bool:
    """Focus the next or previous tab stop in `window`. Return whether there is any."""
    tab_stops = list(iter_tab_stops(window))
    if not tab_stops:
        return False
    focused_widget: QWidget | None = window.focusWidget()
    while focused_widget is not None and focused_widget not in tab_stops:
        focused_widget = focused_widget.parentWidget()
    offset = 1 if is_forward else -1
    index = tab_stops.index(focused_widget) + offset if focused_widget else 0
    reason = Qt.FocusReason.TabFocusReason if is_forward else Qt.FocusReason.BacktabFocusReason
    # The style draws focus indicators only once this attribute is set.
    window.window().setAttribute(Qt.WidgetAttribute.WA_KeyboardFocusChange)
    tab_stops[index % len(tab_stops)].setFocus(reason)
    return True


def _list_children_by_position(widget: QWidget) -> list[QWidget]:
    """Return the visible children of `widget` in rows from the top, each row from the left.

    The layout is not used: PySide's `QLayout.itemAt` corrupts the heap once a widget is removed.
    """
    if isinstance(widget, QAbstractScrollArea):  # The viewport only forwards focus to `widget`.
        content = widget.widget() if isinstance(widget, QScrollArea) else None
        return [content] if content else []
    children = [
        child
        for child in widget.children()
        if isinstance(child, QWidget) and child.isVisible() and not child.isWindow()
    ]
    rows: list[list[QWidget]] = []
    for child in sorted(children, key=QWidget.y):
        if not rows or child.y() > rows[-1][0].geometry().center().y():
            rows.append([])
        rows[-1].append(child)
    return [child for row in rows for child in sorted(row, key=QWidget.x)]
