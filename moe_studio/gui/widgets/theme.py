"""Light and dark themes.

Most Linux desktops ignore Qt's colour scheme, so this module sets the palette explicitly.
"""

from dataclasses import dataclass, replace
from functools import cache

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPalette, QScreen
from PySide6.QtWidgets import QApplication

from moe_studio.figures.spec.description import Colour


@dataclass(frozen=True)
class Theme:
    """The window's colours, and the scale of its text."""

    name: str
    window: str
    background: str
    button: str
    border: str
    foreground: str
    muted: str
    accent: str
    on_accent: str
    alert: str
    #: See `palette.SERIES`.
    first: str
    second: str
    third: str
    #: Backgrounds of verdicts and notes.
    good: str
    warning: str
    bad: str
    #: The font scale factor, which exceeds 1 in projector mode.
    text_scale: float = 1.0

    @property
    def is_projector_mode(self) -> bool:
        return self.text_scale > 1

    @property
    def line_scale(self) -> float:
        return 1.4 * self.text_scale if self.is_projector_mode else 1

    def with_projector_mode(self, is_enabled: bool, screen: QScreen) -> Theme:
        """Return a copy with projector mode set to `is_enabled`.

        In projector mode, the text scale is the largest that leaves space for the figures on
        `screen`, clamped to [1.25, 1.6].
        """
        max_scale = min(screen.size().width() / 1150, screen.size().height() / 650)
        return replace(self, text_scale=min(1.6, max(1.25, max_scale)) if is_enabled else 1.0)


LIGHT_THEME = Theme(
    name="light",
    window="#f1f3f5",
    background="#ffffff",
    button="#f8f9fa",
    border="#d9dde3",
    foreground="#1d232b",
    muted="#606975",
    accent="#0b66ab",
    on_accent="#ffffff",
    alert="#c8102e",
    first="#12307f",
    second="#7d2600",
    third="#00593a",
    good="#e2f4ea",
    warning="#fdf3d7",
    bad="#fce4e4",
)
DARK_THEME = Theme(
    name="dark",
    window="#15181d",
    background="#20252c",
    button="#333a44",
    border="#3a424d",
    foreground="#e7eaee",
    muted="#a0a9b5",
    accent="#5db1f2",
    on_accent="#0c1620",
    alert="#ff6b78",
    first="#b9ccff",
    second="#ffc9a8",
    third="#a8f0cf",
    good="#1d3d2e",
    warning="#443a1a",
    bad="#4d2529",
)
THEMES = {theme.name: theme for theme in (LIGHT_THEME, DARK_THEME)}
_current_theme = LIGHT_THEME


def get_current_theme() -> Theme:
    return _current_theme


def detect_desktop_theme() -> Theme:
    return (
        DARK_THEME
        if QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        else LIGHT_THEME
    )


def resolve_colour(name: Colour, alpha: float = 1.0) -> QColor:
    """Return the colour `name`, a hex code or a `Theme` field, with opacity `alpha`."""
    colour = QColor(name if name.startswith("#") else getattr(_current_theme, name))
    colour.setAlphaF(alpha)
    return colour


def apply_theme(theme: Theme, use_style_sheet: bool = True) -> None:
    """Make `theme` current, and set the application's palette, font and style sheet.

    Widgets are faster to construct with `use_style_sheet=False`, because a style sheet restyles
    them each time they are reparented.
    """
    global _current_theme
    _current_theme = theme
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    palette = QPalette(QColor(theme.button), QColor(theme.window))
    Role = QPalette.ColorRole
    roles_by_colour = {
        theme.foreground: (Role.WindowText, Role.Text, Role.ButtonText, Role.ToolTipText),
        theme.background: (Role.Base, Role.AlternateBase, Role.ToolTipBase),
        theme.accent: (Role.Highlight, Role.Link, Role.Accent),
        theme.on_accent: (Role.HighlightedText,),
        theme.muted: (Role.PlaceholderText,),
    }
    for colour, roles in roles_by_colour.items():
        for role in roles:
            palette.setColor(role, QColor(colour))
    for role in (Role.WindowText, Role.Text, Role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, role, resolve_colour("muted", 0.75))
    app.setPalette(palette)
    font = app.font()
    font.setPointSizeF(_get_default_point_size() * theme.text_scale)
    app.setFont(font)
    if use_style_sheet:
        app.setStyleSheet(_build_style_sheet(theme, font.pointSizeF()))


@cache
def _get_default_point_size() -> float:
    return QApplication.font().pointSizeF()


def _build_style_sheet(theme: Theme, point_size: float) -> str:
    box_style = "border-radius: 5px; padding: 6px 8px"
    return f"""
        Card {{ background: {theme.background}; border: 1px solid {theme.border};
                border-radius: 6px }}
        QScrollArea, #plain {{ background: transparent; border: none }}
        QSplitter::handle {{ background: transparent }}
        QLabel[tone="muted"] {{ color: {theme.muted} }}
        QPushButton:focus {{ text-decoration: underline }}
        QLabel[tone="heading"] {{ font-weight: bold }}
        QLabel[tone="title"] {{ font-weight: bold; font-size: {1.25 * point_size}pt }}
        QLabel[tone="large"] {{ font-size: {2.2 * point_size}pt }}
        QLabel[tone="good"] {{ background: {theme.good}; {box_style} }}
        QLabel[tone="warning"] {{ background: {theme.warning}; {box_style} }}
        QLabel[tone="bad"] {{ background: {theme.bad}; {box_style} }}
        QTabBar::tab {{ color: {theme.muted}; padding: 4px 8px;
                        border-bottom: 2px solid transparent }}
        TabSelector::tab {{ padding: 4px 2px }}
        QTabBar::tab:hover {{ color: {theme.foreground} }}
        QTabBar::tab:selected {{ color: {theme.accent}; border-bottom-color: {theme.accent} }}
        QTabBar::tab:selected:focus {{ background: {theme.border} }}
        TabSelector[collapsed="true"]::tab:selected {{ color: {theme.muted};
                                                       border-bottom-color: transparent }}
        FlatButton {{ background: {theme.button}; border: 1px solid {theme.border};
                      border-radius: 4px; padding: 2px 1px }}
        FlatButton:hover, FlatButton:focus {{ border-color: {theme.accent} }}
        MenuButton {{ background: transparent; border-color: transparent }}
        #pages {{ font-weight: bold }}
        #pages::tab {{ padding: 4px 12px }}
        #subPages::tab {{ background: {theme.background}; color: {theme.foreground};
                          border: 1px solid {theme.border}; padding: 4px 14px }}
        #subPages::tab:selected {{ color: {theme.accent}; border-color: {theme.accent} }}
        #subPages::tab:selected:focus {{ background: {theme.border} }}
        #primary {{ background: {theme.accent}; color: {theme.on_accent}; font-weight: bold;
                    border: 2px solid {theme.accent}; border-radius: 4px; padding: 3px 18px }}
        #primary:disabled {{ background: {theme.border}; border-color: {theme.border};
                             color: {theme.muted} }}
        #primary:focus, #primary:pressed {{ border-color: {theme.foreground} }}
        QCheckBox::indicator:unchecked, QTreeView::indicator:unchecked {{
            border: 1px solid {theme.muted}; border-radius: 2px; width: 12px; height: 12px }}
        QCheckBox::indicator:unchecked:focus {{ border-color: {theme.accent} }}
        QListWidget::item:selected {{ background: {theme.border}; color: {theme.foreground} }}
        QTreeView::item {{ padding: 3px 0 }}
        QTableView {{ border: none; background: {theme.background} }}
        QHeaderView {{ background: {theme.background} }}
        QHeaderView::section {{ background: {theme.background}; color: {theme.muted};
                                padding: 1px 3px; border: none;
                                border-bottom: 1px solid {theme.border} }}
        QToolTip {{ background: {theme.background}; color: {theme.foreground};
                    border: 1px solid {theme.border}; padding: 4px }}
    """
