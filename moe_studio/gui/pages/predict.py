"""The Predict page, which applies the committee to the rows of another file."""

from collections.abc import Generator
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from moe_studio.common.flag_hints import remove_flag_hints
from moe_studio.common.formatting import format_count
from moe_studio.data.new_rows import read_new_rows
from moe_studio.data.source import DECIMAL_SEPARATOR_NAMES, Format
from moe_studio.experiment.prediction import (
    Predictions,
    describe_predictor,
    predict_new_rows,
    train_on_all_rows,
)
from moe_studio.experiment.run import Fold
from moe_studio.export.spreadsheet import write_csv
from moe_studio.gui.panels.notes import NotesView
from moe_studio.gui.render.tables.cells import EMPTY_CONTENT, CellsContent, CellsView
from moe_studio.gui.state.viewer import Viewer
from moe_studio.gui.state.worker import Worker
from moe_studio.gui.widgets.basic import (
    TextLabel,
    ValueComboBox,
    build_button,
    build_card,
    build_column,
    build_row,
    build_scroll_area,
    build_splitter,
    wrap_layout,
)
from moe_studio.gui.widgets.dialogs import DATA_FILE_FILTER, show_open_dialog, show_save_dialog

INTRO_TEXT = (
    "Choose a file of new rows, or drop one here. It needs the inputs' columns, by name and in any "
    "order; other columns are carried along."
)


class PredictPage(QWidget):
    """Lets the user select an input file and a model, and displays the predictions."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self._viewer = viewer
        self._workspace = viewer.workspace
        self.predictions: Predictions | None = None
        self._path: Path | None = None
        self._request_key: object = None
        self.open_button = build_button(
            "Choose a file…",
            "",
            lambda: show_open_dialog(self, "New rows", DATA_FILE_FILTER, self.open_file),
        )
        self.model_combo = ValueComboBox(
            "Model",
            "A model of all the training rows is usually the best; a fold's has a measured error",
        )
        self.model_combo.set_options(
            {False: "Retrained on all training rows", True: "The fold on show in Explore"}, False
        )
        self.model_combo.activated.connect(self._update_predictions)
        self.decimal_combo = ValueComboBox(
            "Decimal mark", "The character before the fractional part of a number in this file"
        )
        separator_labels = {
            separator: f"Decimal {name}" for separator, name in DECIMAL_SEPARATOR_NAMES.items()
        }
        self.decimal_combo.set_options({None: "Numbers as in training", **separator_labels}, None)
        self.decimal_combo.activated.connect(self._update_predictions)
        self.decimal_combo.hide()
        self.file_label = TextLabel(INTRO_TEXT, "muted")
        self.model_label = TextLabel(variant="muted")
        self.message_label = TextLabel()
        self.notes_view = NotesView(self._workspace, has_buttons=False)
        self.save_button = build_button("Save as CSV…", "", self._prompt_to_save)
        self.cells_view = CellsView("Predictions")
        self.placeholder_label = TextLabel("The predictions will appear here.", "muted")
        self.placeholder_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        sidebar = build_card(
            TextLabel("New rows", "heading"),
            self.open_button,
            self.file_label,
            self.decimal_combo,
            TextLabel("Which model predicts", "heading"),
            self.model_combo,
            self.model_label,
            self.message_label,
            build_scroll_area(wrap_layout(build_column(self.notes_view, None))),
            self.save_button,
        )
        sizes = {sidebar: 310, build_card(self.cells_view, self.placeholder_label): 1040}
        self.setLayout(
            build_row(
                build_splitter(
                    "predict-columns", Qt.Orientation.Horizontal, sizes, fixed_widget=sidebar
                )
            )
        )
        self._predict_worker = Worker(self)
        self._save_worker = Worker(self, writes_files=True)
        self._predict_worker.succeeded.connect(self._show_predictions)
        self._predict_worker.failed.connect(
            lambda error_message: self._show_predictions(
                None, remove_flag_hints(error_message), "bad"
            )
        )
        self._predict_worker.progressed.connect(
            lambda progress: self.placeholder_label.setText(f"Working… {progress:.0%}")
        )
        self._save_worker.succeeded.connect(
            lambda path: self._workspace.set_status(f"Saved {path.name}.")
        )
        self._save_worker.failed.connect(self._workspace.set_error_message)
        self._workspace.status_changed.connect(self._update_predictions)
        self._workspace.stopped.connect(self._cancel_prediction)
        self._show_predictions(None)

    def open_file(self, path: str) -> None:
        self._path = Path(path)
        self._request_key = None
        self.file_label.setText(self._path.name)
        self.decimal_combo.setCurrentIndex(0)
        self.decimal_combo.show()
        self._update_predictions()

    def showEvent(self, event: object) -> None:
        self._update_predictions()

    def _update_predictions(self) -> None:
        """Recompute the predictions if the file, data, settings or selected model have changed."""
        loaded_data = self._workspace.loaded_data
        experiment = self._workspace.experiment
        run = self._workspace.run
        if not self.isVisible() or loaded_data.dataset is None:
            return
        dataset = loaded_data.dataset
        path = self._path
        file_format = Format(decimal=self.decimal_combo.currentData())
        fold: Fold | None = None
        if self.model_combo.currentData():
            if not (
                run
                and self._workspace.is_run_current(run)
                and self._viewer.view.fold_index < run.finished_count
            ):
                self._request_key = None
                self._predict_worker.cancel()
                self._show_predictions(
                    None,
                    "That fold is not trained with these settings yet. Press Train.",
                    "warning",
                )
                return
            fold = run.folds[self._viewer.view.fold_index]
        request_key = (path, file_format, dataset, experiment, fold)
        if self._request_key == request_key:
            return
        self._request_key = request_key
        self.model_label.setText(describe_predictor(dataset, experiment, fold))
        self._show_predictions(None)

        def predict_file(path: Path) -> Generator[float | None, None, Predictions]:
            new_rows = yield from read_new_rows(path, file_format, loaded_data)
            model = fold or (yield from train_on_all_rows(dataset, experiment))
            return (yield from predict_new_rows(model, new_rows))

        if path is not None:
            self.placeholder_label.setText("Working…")
            self._predict_worker.submit(lambda: predict_file(path))

    def _cancel_prediction(self) -> None:
        if self._predict_worker.is_busy:
            self._predict_worker.cancel()
            self._show_predictions(None, "Stopped. Choose the file again to go on.", "warning")

    def _show_predictions(
        self, predictions: Predictions | None, message: str = "", variant: str = "plain"
    ) -> None:
        self.predictions = predictions
        self.save_button.setEnabled(predictions is not None)
        self.cells_view.setVisible(predictions is not None)
        self.placeholder_label.setVisible(predictions is None)
        self.placeholder_label.setText("The predictions will appear here.")
        self.notes_view.show_notes(predictions.notes if predictions else ())
        if predictions is None:
            self.cells_view.show_content(EMPTY_CONTENT)
            self.message_label.set_text(message, variant)
            return
        # The prediction is the first column after those of the input file.
        prediction_column = len(predictions.table.columns)
        content = CellsContent(
            predictions.header,
            predictions.line_numbers,
            lambda row_index, column_index: predictions.get_cells(row_index)[column_index],
            lambda _, column_index: "good" if column_index == prediction_column else "",
        )
        self.cells_view.show_content(content)
        self.cells_view.scrollTo(self.cells_view.model().index(0, prediction_column))
        self.message_label.set_text(
            f"Predicted {format_count(len(predictions.table.line_numbers), 'row')}.", "plain"
        )

    def _prompt_to_save(self) -> None:
        predictions = self.predictions
        if predictions is not None and self._path is not None:
            default_name = f"{self._path.stem}-predictions.csv"
            show_save_dialog(
                self,
                "Save the predictions",
                default_name,
                lambda path: self._save_worker.submit(
                    lambda: write_csv(path, predictions.iter_rows())
                ),
            )
