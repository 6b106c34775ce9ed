"""Non-blocking file and question dialogs, which report their results through callbacks."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from moe_studio.gui.preferences import open_preferences

_DATA_FILE_PATTERNS = (
    "*.csv *.tsv *.txt *.tab *.data *.dat *.xlsx *.xls *.ods *.arff *.svm *.zip *.gz"
)
DATA_FILE_FILTER = f"Data ({_DATA_FILE_PATTERNS});;All files (*)"
LESSON_FILE_FILTER = "Lessons (*.md *.markdown);;All files (*)"
ALL_FILES_FILTER = (
    f"Data, projects and lessons ({_DATA_FILE_PATTERNS} *.moe *.md);;"
    "Projects (*.moe);;All files (*)"
)


def show_open_dialog(
    parent: QWidget, title: str, filters: str, on_accepted: Callable[[str], object]
) -> None:
    dialog = _build_file_dialog(parent, title, filters, on_accepted)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.open()


def show_save_dialog(
    parent: QWidget,
    title: str,
    default_name: str,
    on_accepted: Callable[[Path], object],
    other_suffixes: Sequence[str] = (),
) -> None:
    """Prompt for an output path, suggesting `default_name`, and pass it to `on_accepted`.

    The suffix of `default_name` is appended to a path that has neither that suffix nor one of
    `other_suffixes`.
    """
    suffix = Path(default_name).suffix[1:]

    def on_path_entered(path_text: str) -> None:
        path = Path(path_text)
        if path.suffix[1:].lower() in (suffix, *other_suffixes):
            on_accepted(path)
            return
        path = Path(f"{path_text}.{suffix}")
        if path.exists():
            show_question_dialog(
                parent, f"{path.name} exists already.", {"Replace it": lambda: on_accepted(path)}
            )
        else:
            on_accepted(path)

    dialog = _build_file_dialog(parent, title, f"{suffix.upper()} (*.{suffix})", on_path_entered)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffix)
    dialog.selectFile(default_name)
    dialog.open()


def show_directory_dialog(
    parent: QWidget, title: str, on_accepted: Callable[[Path], object]
) -> None:
    dialog = _build_file_dialog(parent, title, "", lambda path: on_accepted(Path(path)))
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.open()


def show_question_dialog(
    parent: QWidget, text: str, callbacks_by_label: Mapping[str, Callable[[], object]]
) -> None:
    """Show `text` with one button per label, and call the clicked button's callback.

    The first button is the default. Cancel and Escape call no callback.
    """
    message_box = QMessageBox(QMessageBox.Icon.Question, "MoE Studio", text, parent=parent)
    message_box.setTextFormat(Qt.TextFormat.PlainText)
    callbacks_by_button = {
        message_box.addButton(label, QMessageBox.ButtonRole.AcceptRole): callback
        for label, callback in callbacks_by_label.items()
    }
    message_box.addButton(QMessageBox.StandardButton.Cancel)
    message_box.setDefaultButton(next(iter(callbacks_by_button)))

    def on_finished() -> None:
        clicked_button = message_box.clickedButton()
        for button, callback in callbacks_by_button.items():
            if button is clicked_button:
                callback()

    message_box.finished.connect(on_finished)
    message_box.finished.connect(message_box.deleteLater)
    message_box.open()


def _build_file_dialog(
    parent: QWidget, title: str, filters: str, on_accepted: Callable[[str], object]
) -> QFileDialog:
    dialog = QFileDialog(parent, title, str(open_preferences().value("folder", "")), filters)
    dialog.accepted.connect(
        lambda: open_preferences().setValue("folder", dialog.directory().absolutePath())
    )
    dialog.accepted.connect(lambda: on_accepted(dialog.selectedFiles()[0]))
    dialog.finished.connect(dialog.deleteLater)
    return dialog
