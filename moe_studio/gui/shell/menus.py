"""The menu bar of the main window."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu, QWidget

from moe_studio.data.bundled import BUNDLED_DATASETS
from moe_studio.data.generators import GENERATORS
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.gui.preferences import load_recent_files
from moe_studio.gui.render.plots.plot import ZOOM_FACTOR
from moe_studio.gui.shell.about import show_about_dialog
from moe_studio.gui.shell.window import MainWindow
from moe_studio.gui.widgets import theme

StandardKey = QKeySequence.StandardKey


def create_main_window() -> MainWindow:
    """Return a new `MainWindow` with its menus."""
    window = MainWindow()
    _add_file_menu(window)
    _add_edit_menu(window)
    _add_run_menu(window)
    _add_view_menu(window)
    _add_help_menu(window)
    return window


def _add_file_menu(window: MainWindow) -> None:
    menu = window.menuBar().addMenu("&File")
    _add_action(menu, "&Open…", window.prompt_to_open, StandardKey.Open)
    recent_menu = menu.addMenu("Open &recent")
    menu.aboutToShow.connect(partial(_populate_recent_menu, recent_menu, window))
    _add_action(menu, "Re&load", window.workspace.data_loader.reload, "Ctrl+R")
    menu.addSeparator()
    bundled_menu = menu.addMenu("&Shipped data")
    for key, sample in BUNDLED_DATASETS.items():
        _add_action(bundled_menu, sample.title, partial(window.workspace.open_data, key))
    generated_menu = menu.addMenu("&Generated data")
    for key, generator in GENERATORS.items():
        _add_action(generated_menu, generator.title, partial(window.workspace.open_data, key))
    menu.addSeparator()
    _add_action(menu, "Sa&ve project", window.document.save, StandardKey.Save)
    _add_action(menu, "Save project &as…", window.document.save_as, "Ctrl+Shift+S")
    menu.addSeparator()
    _add_action(menu, "&Export all…", window.exporter.export_all)
    _add_action(menu, "Save a scree&nshot…", window.exporter.save_screenshot)
    menu.addSeparator()
    _add_action(menu, "&Quit", window.close, "Ctrl+Q")


def _add_edit_menu(window: MainWindow) -> None:
    menu = window.menuBar().addMenu("&Edit")
    _add_action(menu, "&Undo", window.undo, StandardKey.Undo)
    _add_action(menu, "&Redo", window.redo, StandardKey.Redo)
    menu.addSeparator()
    _add_action(menu, "&Copy as Python", window.exporter.copy_as_python)
    _add_action(menu, "&Paste a table", window.paste_table, StandardKey.Paste)


def _add_run_menu(window: MainWindow) -> None:
    menu = window.menuBar().addMenu("&Run")
    _add_action(menu, "&Train", window.workspace.start_training, "F5")
    _add_action(menu, "&Stop", window.handle_escape, "Esc")
    menu.addSeparator()
    _add_action(menu, "&Play or pause", lambda: window.active_timeline.toggle_playback(), "F6")
    _add_action(menu, "Step &back", lambda: window.active_timeline.move_by(-1), "F7")
    _add_action(menu, "Step &forward", lambda: window.active_timeline.move_by(1), "F8")


def _add_view_menu(window: MainWindow) -> None:
    menu = window.menuBar().addMenu("&View")
    map_panel = window.explore_page.map_panel
    page_menu = menu.addMenu("Pa&ge")
    for index, (title, page) in enumerate(window.pages_by_title.items()):
        show_page = partial(window.navigator.show_page_by_shortcut, page)
        shortcut = f"Ctrl+{index + 1}" if index < 9 else "Ctrl+Shift+R"
        _add_action(page_menu, title, show_page, shortcut)
    menu.addSeparator()
    _add_action(menu, "Zoom &in", partial(map_panel.zoom, ZOOM_FACTOR), StandardKey.ZoomIn)
    _add_action(menu, "Zoom &out", partial(map_panel.zoom, 1 / ZOOM_FACTOR), StandardKey.ZoomOut)
    _add_action(menu, "&Reset the zoom", map_panel.reset_zoom, "Ctrl+0")
    menu.addSeparator()
    theme_group = QActionGroup(window)
    for name in theme.THEMES:
        action = _add_action(menu, f"&{name.title()} theme", partial(window.select_theme, name))
        action.setCheckable(True)
        action.setChecked(name == theme.get_current_theme().name)
        theme_group.addAction(action)
    menu.addSeparator()
    projector_action = _add_action(
        menu, "&Projector: larger text and lines", window.toggle_projector_mode, "F9"
    )
    projector_action.setCheckable(True)
    projector_action.setChecked(theme.get_current_theme().is_projector_mode)

    _add_action(menu, "Present, full &screen", window.presentation_bar.toggle_presentation, "F11")


def _add_help_menu(window: MainWindow) -> None:
    menu = window.menuBar().addMenu("&Help")
    _add_action(menu, "&Lessons", partial(window.navigator.show_page, window.lessons_page))
    _add_action(menu, "&Glossary", window.help_controller.show_context_help, "F1")
    _add_action(menu, "&About MoE Studio", partial(show_about_dialog, window))


def _add_action(
    menu: QMenu,
    text: str,
    callback: Callable[[], object],
    shortcut: QKeySequence.StandardKey | str = "",
) -> QAction:
    action = menu.addAction(text)
    action.setShortcuts(
        [QKeySequence(shortcut)]
        if isinstance(shortcut, str)
        else QKeySequence.keyBindings(shortcut)
    )
    action.triggered.connect(lambda: callback())
    if shortcut:  # Keep the shortcut active while a presentation hides the menu bar.
        _find_top_level_widget(menu).addAction(action)
    return action


def _find_top_level_widget(widget: QWidget) -> QWidget:
    parent = widget.parentWidget()
    return _find_top_level_widget(parent) if parent else widget


def _populate_recent_menu(menu: QMenu, window: MainWindow) -> None:
    menu.clear()
    for path in load_recent_files():
        _add_action(menu, elide_text(path, 70).replace("&", "&&"), partial(window.open_file, path))
    menu.setEnabled(not menu.isEmpty())
