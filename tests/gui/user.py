"""A test driver that operates the main window with mouse and keyboard events."""

from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QAction, QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtWidgets import (
    QApplication,
    QCheckBox,
    QFileDialog,
    QLineEdit,
    QMessageBox,
    QRadioButton,
    QWidget,
)

from moe_studio.figures.spec.description import Points
from moe_studio.gui.export.export_all_dialog import ExportAllDialog
from moe_studio.gui.panels.data.target_dialog import TargetDialog

LEFT_BUTTON = Qt.MouseButton.LeftButton
PARENT_PAGE_TITLES = {
    **dict.fromkeys(("Data", "Paint", "Predict"), "Data"),
    **dict.fromkeys(("Compare", "Sweep", "Bias", "Paper"), "Studies"),
}


def list_tab_titles(tab_bar):
    return [tab_bar.tabText(index) for index in range(tab_bar.count())]


class UserDriver:
    """Performs user actions. Unless `wait` is false, each waits until the window is idle."""

    def __init__(self, window, qtbot):
        self.window = window
        self.qtbot = qtbot
        self.explore_page = window.explore_page
        self.workspace = window.workspace

    @property
    def frame(self):
        return self.window.viewer.frame

    @property
    def map_plot(self):
        return self.explore_page.map_panel.blocks_view.plots[0]

    def wait_until_idle(self):
        def is_idle():
            QApplication.processEvents()  # An event that is still queued may start another task.
            return not self.window.is_busy

        self.qtbot.waitUntil(is_idle, timeout=60_000)
        QApplication.processEvents()

    def click(self, widget, position=None, wait=True):
        assert widget.isVisible()
        if position is None:
            has_indicator = isinstance(widget, QCheckBox | QRadioButton)
            position = QPoint(6, widget.height() // 2) if has_indicator else widget.rect().center()
        self.qtbot.mouseClick(widget, LEFT_BUTTON, pos=position)
        if wait:
            self.wait_until_idle()

    def find_setting_editor(self, name):
        """Return the visible editor of the setting `name`, checking More settings if needed."""
        editors = self.window.findChildren(QWidget, name)
        advanced_checkbox = self.explore_page.settings_panel.advanced_checkbox
        if not any(editor.isVisible() for editor in editors) and not advanced_checkbox.isChecked():
            self.click(advanced_checkbox)
        return next(editor for editor in editors if editor.isVisible())

    def find_visible_child(self, widget_class):
        return next(child for child in self.window.findChildren(widget_class) if child.isVisible())

    def type_text(self, editor, value, wait=True):
        editor = self.find_setting_editor(editor) if isinstance(editor, str) else editor
        editor.selectAll()
        self.qtbot.keyClicks(editor, str(value))
        self.qtbot.keyClick(editor, Qt.Key.Key_Return)
        if wait:
            self.wait_until_idle()

    def select_option(self, combo, value, wait=True):
        combo = self.find_setting_editor(combo) if isinstance(combo, str) else combo
        index = combo.findData(value)
        assert index >= 0
        combo.showPopup()
        combo.view().setCurrentIndex(combo.model().index(index, 0))
        self.qtbot.keyClick(combo.view(), Qt.Key.Key_Return)
        self.window.activateWindow()  # Offscreen, the closed popup remains the active window.
        if wait:
            self.wait_until_idle()

    def select_tab(self, panel, title):
        """Click the tab `title` of `panel`, in its tab bar or else in its More menu."""
        if title in list_tab_titles(panel.tab_bar):
            self._click_tab(panel.tab_bar, title)
        else:
            self.select_from_more_menu(panel, title)

    def select_from_more_menu(self, panel, text, wait=True):
        button = panel.panel_actions.more_button
        self.click(button, wait=False)
        menu = button.popup_menu
        action = next(action for action in menu.actions() if action.text() == text)
        self.click(menu, menu.actionGeometry(action).center(), wait=False)
        assert not menu.isVisible()
        self.window.activateWindow()  # Offscreen, the closed popup remains the active window.
        if wait:
            self.wait_until_idle()

    def add_to_report(self, panel, wait=True):
        self.select_from_more_menu(panel, "Add to report", wait)

    def trigger_menu_action(self, text, wait=True):
        actions = self.window.findChildren(QAction)
        next(action for action in actions if action.text().replace("&", "") == text).trigger()
        if wait:
            self.wait_until_idle()

    def to_pixel_position(self, plot, x, y):
        return plot.mapFromScene(plot.view_box.mapViewToScene(QPointF(x, y)))

    def find_rightmost_point(self):
        """Return the row index and the pixel position of the rightmost point on the map."""
        points = next(layer for layer in self.map_plot.figure.layers if isinstance(layer, Points))
        index = points.x.argmax()
        position = self.to_pixel_position(self.map_plot, points.x[index], points.y[index])
        return points.row_indices[index], position

    def hover(self, widget, position):
        window_handle = self.window.windowHandle()
        for offset in (QPoint(1, 0), QPoint()):
            self.qtbot.mouseMove(window_handle, widget.mapTo(self.window, position + offset))
        self.wait_until_idle()

    def press_keys(self, keys, wait=True):
        """Send the key combination `keys`, such as "Ctrl+2", to the focused widget."""
        key = QKeySequence(keys)[0]
        self.qtbot.keyClick(
            self.window.focusWidget() or self.window, key.key(), key.keyboardModifiers()
        )
        if wait:
            self.wait_until_idle()

    def open_page(self, title):
        """Click the tab of the page `title`, or of its parent page and then its own."""
        page_tabs = self.window.page_tabs
        self._click_tab(page_tabs.tab_bar, PARENT_PAGE_TITLES.get(title, title))
        if title in PARENT_PAGE_TITLES:
            self._click_tab(page_tabs.sub_tab_bar, title)

    def _click_tab(self, tab_bar, title):
        self.click(tab_bar, tab_bar.tabRect(list_tab_titles(tab_bar).index(title)).center())

    def enter_file_path(self, path, wait=True):
        dialog = self.find_visible_child(QFileDialog)
        name_edit = dialog.findChild(QLineEdit, "fileNameEdit")
        name_edit.setText(str(path))
        self.qtbot.keyClick(name_edit, Qt.Key.Key_Return)
        if wait:
            self.wait_until_idle()

    def export_all(self, file_format):
        self.trigger_menu_action("Export all…")
        dialog = self.window.findChild(ExportAllDialog)
        self.select_option(dialog.format_combo, file_format)
        self.click(dialog.accept_button)

    def click_dialog_button(self, text):
        buttons = self.find_visible_child(QMessageBox).buttons()
        self.click(next(button for button in buttons if button.text().replace("&", "") == text))

    def paint_stroke(self, *pixels, button=LEFT_BUTTON):
        canvas = self.window.paint_page.brush_plot.viewport()
        self.qtbot.mousePress(canvas, button, pos=QPoint(*pixels[0]))
        for pixel in pixels[1:]:
            self.qtbot.mouseMove(canvas, QPoint(*pixel))
        self.qtbot.mouseRelease(canvas, button, pos=QPoint(*pixels[-1]))
        self.wait_until_idle()

    def drop_file(self, path, should_confirm=True):
        """Drop `path` on the window. With `should_confirm`, accept any guess of the target."""
        mime_data = QMimeData()
        mime_data.setUrls([QUrl.fromLocalFile(str(path))])
        position = self.map_plot.mapTo(self.window, QPointF(200, 100))
        for event_class in (QDragEnterEvent, QDropEvent):
            event = event_class(
                position,
                Qt.DropAction.CopyAction,
                mime_data,
                LEFT_BUTTON,
                Qt.KeyboardModifier.NoModifier,
            )
            QApplication.sendEvent(self.window.windowHandle(), event)
        self.wait_until_idle()
        if should_confirm:
            self.confirm_target()

    def find_target_dialog(self):
        dialogs = self.window.findChildren(TargetDialog)
        return next((dialog for dialog in dialogs if dialog.isVisible()), None)

    def confirm_target(self):
        if dialog := self.find_target_dialog():
            self.click(dialog.train_button)


PAGE_TITLES = "Explore", "Lessons", "Data", "Paint", "Predict", "Compare", "Sweep", "Bias", "Paper"
