"""The Paper page, which reproduces the published results."""

from functools import partial
from typing import cast

from PySide6.QtWidgets import QLayout, QPushButton, QWidget

from moe_studio.data.load import LoadedData
from moe_studio.gui.pages.study import StudyPage
from moe_studio.gui.state.worker import Worker
from moe_studio.gui.widgets.basic import TextLabel, build_button
from moe_studio.gui.widgets.dialogs import DATA_FILE_FILTER, show_open_dialog
from moe_studio.studies.base import StudyInputs
from moe_studio.studies.replication import PUBLISHED_RESULTS, Replication, load_paper_dataset

INTRO_TEXT = (
    "Tables 2 and 3 of Alexandre, Campilho and Kamel (2004), measured again. Click a row to open "
    "that run in Explore."
)


class ReplicationPage(StudyPage):
    """Runs the replication, and loads the user's copies of the two unbundled datasets."""

    start_button_text = "Reproduce"
    question = "Do the paper's errors and bounds hold when they are measured again?"
    introduction = (
        "The study trains the paper's machines and lists each result beside the published one."
    )

    def build_controls(self) -> list[QWidget | QLayout | None]:
        self._load_worker = Worker(self)
        self.workspace.about_to_replace_state.connect(self._load_worker.cancel)
        self._load_worker.failed.connect(self.workspace.set_error_message)
        self._load_worker.succeeded.connect(self._on_copy_loaded)
        self._loading_dataset_key = ""
        self.copy_buttons: dict[str, QPushButton] = {}
        self._file_labels: dict[str, TextLabel] = {}
        copy_widgets: list[QWidget] = []
        for dataset_key, published_result in PUBLISHED_RESULTS.items():
            if published_result.unavailable_reason:
                prompt_for_copy = partial(
                    show_open_dialog,
                    self,
                    published_result.title,
                    DATA_FILE_FILTER,
                    partial(self._load_copy, dataset_key),
                )
                self.copy_buttons[dataset_key] = build_button(
                    "Use my copy…", f"Open your own {published_result.title} file", prompt_for_copy
                )
                self._file_labels[dataset_key] = TextLabel(variant="muted")
                copy_widgets += [
                    TextLabel(published_result.title, "heading"),
                    self._file_labels[dataset_key],
                    self.copy_buttons[dataset_key],
                ]
        return [
            TextLabel("The paper", "heading"),
            TextLabel(INTRO_TEXT, "muted"),
            self.build_repeats_row("The paper made one"),
            *copy_widgets,
            None,
        ]

    @property
    def inputs(self) -> StudyInputs:
        """The user's dataset copies, including those stored in a saved study."""
        trials = cast(Replication, self.study).trials if self.study else ()
        copies = {trial.varied_settings["dataset"]: trial.loaded_data for trial in trials}
        return StudyInputs(paper_data_by_key=copies | dict(self.workspace.state.dataset_copies))

    def show_settings(self) -> None:
        self.repeats_spinbox.show_value(self.settings.repeats)
        for dataset_key, label in self._file_labels.items():
            dataset_copy = self.inputs.paper_data_by_key.get(dataset_key)
            label.setText(
                f"Using {dataset_copy.title}."
                if dataset_copy
                else PUBLISHED_RESULTS[dataset_key].unavailable_reason
            )

    def _load_copy(self, dataset_key: str, path: str) -> None:
        self._loading_dataset_key = dataset_key
        self._load_worker.submit(lambda: load_paper_dataset(dataset_key, path))

    def _on_copy_loaded(self, loaded_data: LoadedData) -> None:
        self.workspace.study_editor.set_dataset_copy(self._loading_dataset_key, loaded_data)
        self.workspace.set_error_message("")
        self.start_study()


PAGE_CLASS = ReplicationPage
