"""The options dialog of the Export all command."""

from PySide6.QtWidgets import QDialog, QWidget

from moe_studio.export.printing.page_setup import FIGURE_FORMATS
from moe_studio.export.tables import TABLE_FORMATS
from moe_studio.gui.export.page_form import PageSetupForm
from moe_studio.gui.widgets.basic import (
    TextLabel,
    ValueComboBox,
    build_button,
    build_column,
    build_row,
)


class ExportAllDialog(QDialog):
    """Prompts for the page setup, the figure format and the table format."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export all")
        self.page_form = PageSetupForm()
        self.format_combo = ValueComboBox("Format")
        self.table_format_combo = ValueComboBox("Tables")
        self.format_combo.set_options(
            {suffix: f"Figures as {suffix.upper()}" for suffix in FIGURE_FORMATS}, "png"
        )
        self.table_format_combo.set_options(
            {key: TABLE_FORMATS[key][0] for key in ("csv", "csv;")}, "csv"
        )
        self.accept_button = build_button("Choose a folder…", "", self.accept)
        self.accept_button.setDefault(True)
        description_label = TextLabel(
            "Every figure and table, a report with contents, and a script.", "muted"
        )
        button_row = build_row(build_button("Cancel", "", self.reject), None, self.accept_button)
        self.setLayout(
            build_column(
                description_label,
                self.format_combo,
                self.table_format_combo,
                self.page_form,
                button_row,
                margin=12,
                spacing=10,
            )
        )
        self.setMinimumWidth(24 * self.fontMetrics().height())
        self.finished.connect(self.deleteLater)
