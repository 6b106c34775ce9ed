"""The dialog that collects the export options of a figure or table."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QDialog, QFormLayout, QLineEdit, QWidget

from moe_studio.common.errors import InputError
from moe_studio.export.printing.page_setup import FIGURE_FORMATS, LabelOverrides
from moe_studio.export.reports.run_report import to_slug
from moe_studio.export.tables import TABLE_FORMATS
from moe_studio.figures.export_figure import ExportFigure
from moe_studio.figures.spec.description import Table
from moe_studio.gui.export.page_form import PageSetupForm
from moe_studio.gui.export.preview import ExportPreview
from moe_studio.gui.export.request import ExportRequest, StripFactory
from moe_studio.gui.export.writer import ExportWriter, to_file_suffix
from moe_studio.gui.widgets.basic import (
    TextLabel,
    ValueComboBox,
    build_button,
    build_column,
    build_row,
    describe_widget,
    wrap_layout,
)
from moe_studio.gui.widgets.dialogs import show_save_dialog

#: The delay between typing or resizing and the next preview.
PREVIEW_DELAY_MS = 120


class ExportDialog(QDialog):
    """Builds an `ExportRequest` from its form, for an `ExportPreview` and an `ExportWriter`."""

    #: The arguments are the item to add to the report and the step numbers of its strip.
    report_requested = Signal(object, object)

    def __init__(
        self,
        parent: QWidget,
        items: Sequence[ExportFigure | Table],
        selected_index: int,
        strip_factory: StripFactory | None,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Copy or save")
        self._items = items
        self._strip_factory = strip_factory
        self._writer = ExportWriter(self)
        self.item_combo = ValueComboBox("What")
        item_labels = {
            index: f"{'Table' if isinstance(item, Table) else 'Figure'}: {item.title}"
            for index, item in enumerate(items)
        }
        self.item_combo.set_options(item_labels, selected_index)
        self.item_combo.setVisible(len(items) > 1)
        self.format_combo = ValueComboBox("Format")
        self._figure_controls = self._create_figure_controls()
        self.message_label = TextLabel(variant="muted")
        self.preview = ExportPreview()
        layout = build_row(self._create_sidebar(), self.preview, margin=12, spacing=12)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.resize(min(1040, parent.width() - 40), min(660, parent.height() - 40))

        self.preview.message_changed.connect(self.message_label.set_text)
        self._writer.message_changed.connect(self.message_label.set_text)
        self.preview_timer = QTimer(self, singleShot=True, interval=PREVIEW_DELAY_MS)
        self.preview_timer.timeout.connect(self._update_preview)
        self.item_combo.activated.connect(self._on_item_selected)
        self.format_combo.activated.connect(self._update_preview)
        self.page_form.value_changed.connect(self._schedule_preview)
        for line_edit in (self.title_edit, self.x_label_edit, self.y_label_edit, self.strip_edit):
            line_edit.textEdited.connect(lambda _: self.preview_timer.start())
        self._on_item_selected()

    def resizeEvent(self, event: object) -> None:
        self.preview_timer.start()

    def done(self, result: int) -> None:
        """Close once pending saves end. If one fails, stay open to display its error message."""
        if self._writer.worker.finish_writes():
            return
        self.preview_timer.stop()
        self.preview.worker.close()
        self._writer.worker.close()
        super().done(result)
        self.deleteLater()

    def _create_figure_controls(self) -> QWidget:
        self.page_form = PageSetupForm()
        self.title_edit = QLineEdit()
        self.x_label_edit = QLineEdit()
        self.y_label_edit = QLineEdit()
        self.strip_edit = QLineEdit()
        self._labels_layout = QFormLayout()
        self._labels_layout.setContentsMargins(0, 0, 0, 0)
        for label, line_edit in (
            ("Title text", self.title_edit),
            ("x axis", self.x_label_edit),
            ("y axis", self.y_label_edit),
        ):
            describe_widget(line_edit, label, "Edit or clear it. It is printed as typed.")
            self._labels_layout.addRow(label, line_edit)
        if self._strip_factory:
            self.strip_edit.setPlaceholderText(f"for a strip: {self._strip_factory.example_steps}")
            describe_widget(self.strip_edit, "Strip", "Draw the figure at each of these")
            self._labels_layout.addRow(f"{self._strip_factory.step_unit}s", self.strip_edit)
        return wrap_layout(build_column(self.page_form, self._labels_layout, spacing=10))

    def _create_sidebar(self) -> QWidget:
        self.copy_button = build_button("Copy", "", self._copy_item)
        self.save_button = build_button("Save…", "", self._prompt_to_save)
        self.save_button.setDefault(True)
        self.copy_caption_button = build_button(
            "Copy caption", "Copy the title and the whole note, as text", self._copy_caption
        )
        self.report_button = build_button("Add to report", "", self._add_to_report)
        close_button = build_button("Close", "", self.reject)
        button_rows = build_column(
            build_row(self.copy_caption_button, self.report_button),
            build_row(close_button, None, self.copy_button, self.save_button),
        )
        layout = build_column(
            self.item_combo,
            self.format_combo,
            self._figure_controls,
            None,
            self.message_label,
            button_rows,
            spacing=10,
        )
        sidebar = wrap_layout(layout)
        sidebar.setFixedWidth(21 * self.fontMetrics().height())
        return sidebar

    def _build_request(self) -> ExportRequest:
        """Return a snapshot of the selected item and the form's values."""
        item = self._items[int(self.item_combo.currentData())]
        strip_factory = self._strip_factory
        if strip_factory and (isinstance(item, Table) or strip_factory.figure_title != item.title):
            strip_factory = None
        labels = LabelOverrides(
            self.title_edit.text(), self.x_label_edit.text(), self.y_label_edit.text()
        )
        return ExportRequest(
            item=item,
            page_setup=self.page_form.page_setup,
            labels=labels,
            strip_factory=strip_factory,
            strip_text=self.strip_edit.text(),
        )

    def _on_item_selected(self) -> None:
        request = self._build_request()
        item = request.item
        self._figure_controls.setVisible(isinstance(item, ExportFigure))
        self.preview.set_table_mode(isinstance(item, Table))
        if isinstance(item, Table):
            format_labels = {key: label for key, (label, _) in TABLE_FORMATS.items()}
            self.format_combo.set_options(format_labels, "csv")
        else:
            format_labels = {suffix: suffix.upper() for suffix in FIGURE_FORMATS}
            if request.strip_factory:
                format_labels["gif"] = "GIF of the timeline"
            self.format_combo.set_options(format_labels, "png")
            if self._strip_factory:
                has_strip = request.strip_factory is not None
                self._labels_layout.setRowVisible(self.strip_edit, has_strip)
            x_label, y_label = item.axis_labels
            self.title_edit.setText(item.title)
            self.x_label_edit.setText(x_label)
            self.y_label_edit.setText(y_label)
        self._schedule_preview()

    def _schedule_preview(self) -> None:
        self.preview_timer.start(0)
        self.preview_timer.setInterval(PREVIEW_DELAY_MS)

    def _update_preview(self) -> None:
        self.preview.show_request(self._build_request(), self.format_combo.currentData())

    def _copy_item(self) -> None:
        self._writer.copy_item(self._build_request(), self.format_combo.currentData())

    def _copy_caption(self) -> None:
        self._writer.copy_caption(self._build_request())

    def _prompt_to_save(self) -> None:
        request = self._build_request()
        selected_format = self.format_combo.currentData()
        default_name = f"{to_slug(request.title)}.{to_file_suffix(selected_format)}"
        formats = [self.format_combo.itemData(index) for index in range(self.format_combo.count())]
        save_item = partial(self._writer.save_item, request, selected_format)
        show_save_dialog(self, "Save", default_name, save_item, formats)

    def _add_to_report(self) -> None:
        request = self._build_request()
        try:
            step_numbers = request.parse_step_numbers()
            if step_numbers:
                request.build_item()  # Raises if the run has no such step.
        except InputError as error:
            self.message_label.set_text(str(error), "bad")
            return
        self.report_requested.emit(request.item, step_numbers)
        self.message_label.set_text("Added to the report.", "good")
