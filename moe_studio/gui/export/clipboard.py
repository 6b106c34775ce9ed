"""Copy figures and tables to the clipboard."""

from PySide6.QtCore import QMimeData
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from moe_studio.export.spreadsheet import format_delimited
from moe_studio.export.tables import TABLE_FORMATS, to_html, to_spreadsheet_rows, to_tsv
from moe_studio.figures.spec.description import Table


def copy_table(table: Table, file_format: str = "csv") -> None:
    """Copy `table` to the clipboard in `file_format`, a key of `TABLE_FORMATS`.

    Markdown and LaTeX are copied as source text. "csv" is copied as both tab-separated text and
    HTML, and "csv;" as tab-separated text with decimal commas.
    """
    clipboard = QApplication.clipboard()
    if not file_format.startswith("csv"):
        _, format_table = TABLE_FORMATS[file_format]
        clipboard.setText(format_table(table))
        return
    mime_data = QMimeData()
    if file_format == "csv":
        mime_data.setText(to_tsv(table))
        mime_data.setHtml(f'<meta charset="utf-8">{to_html(table, include_caption=True)}')
    else:
        mime_data.setText(format_delimited(to_spreadsheet_rows(table, ","), "\t"))
    clipboard.setMimeData(mime_data)


def copy_image(png: bytes) -> None:
    QApplication.clipboard().setImage(QImage.fromData(png))
