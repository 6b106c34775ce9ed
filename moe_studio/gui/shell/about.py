"""The About dialog, with credits and licences."""

from PySide6.QtWidgets import QDialog, QPlainTextEdit, QTabWidget, QWidget

from moe_studio import __version__
from moe_studio.data.bundled import BUNDLED_DATASETS, SHARED_SUBJECTS_NOTICE
from moe_studio.figures.spec.formatting import CITATIONS
from moe_studio.gui.widgets.basic import TextLabel, build_button, build_column, build_row


def show_about_dialog(parent: QWidget) -> None:
    from moe_studio.export.licences import build_licence_text

    data_credits = "\n".join(
        f"{sample.title}: {sample.credit}" for sample in BUNDLED_DATASETS.values()
    )
    credit_paragraphs = [
        "It follows:",
        *CITATIONS,
        "The data sets keep their own terms:",
        data_credits,
        SHARED_SUBJECTS_NOTICE,
    ]
    dialog = QDialog(parent)
    dialog.setWindowTitle("About MoE Studio")
    tabs = QTabWidget()
    tabs.addTab(QPlainTextEdit("\n\n".join(credit_paragraphs), readOnly=True), "Credits")
    tabs.addTab(QPlainTextEdit(build_licence_text(), readOnly=True), "Licences")
    title_label = TextLabel(f"MoE Studio {__version__}", "large")
    licence_label = TextLabel(
        "Free software under the BSD 3-Clause licence. It uses Qt under the LGPL, version 3."
    )
    button_row = build_row(None, build_button("Close", "", dialog.accept))
    dialog.setLayout(build_column(title_label, licence_label, tabs, button_row, margin=12))
    dialog.resize(680, 520)
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()
