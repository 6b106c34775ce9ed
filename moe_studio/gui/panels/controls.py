"""The training controls and the error banner."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QProgressBar, QPushButton, QWidget

from moe_studio.gui.state.workspace import Workspace
from moe_studio.gui.widgets.basic import (
    ElidedLabel,
    TextLabel,
    build_row,
    describe_widget,
    escape_tooltip,
)
from moe_studio.gui.widgets.icons import IconButton


class TrainingControls(QWidget):
    """The status, the progress bar, Train and Stop."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._is_training_available = True
        self.status_label = ElidedLabel("muted")
        self.status_label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.progress_bar = describe_widget(
            QProgressBar(maximum=1000, textVisible=False), "Progress"
        )
        self.progress_bar.setFixedSize(120, 10)
        self.retrain_checkbox = describe_widget(
            QCheckBox("Retrain on change"),
            "Retrain on change",
            "Train again whenever a setting changes, unless the run would be long",
        )
        self.retrain_checkbox.setChecked(workspace.should_auto_retrain)
        self.train_button = describe_widget(
            QPushButton("Train"), "Train", "Train with these settings (F5)"
        )
        self.train_button.setObjectName("primary")
        self.stop_button = describe_widget(
            QPushButton("Stop"), "Stop", "Stop, and keep what there is (Esc)"
        )
        self.retrain_checkbox.toggled.connect(workspace.set_auto_retrain)
        self.train_button.clicked.connect(workspace.start_training)
        self.stop_button.clicked.connect(workspace.stop_tasks)
        layout = build_row(
            self.status_label,
            self.progress_bar,
            self.retrain_checkbox,
            self.train_button,
            self.stop_button,
            spacing=8,
        )
        layout.setStretch(0, 1)
        self.setLayout(layout)
        workspace.status_changed.connect(self._update_status)
        self._update_status()

    def set_training_available(self, is_available: bool) -> None:
        """Show or hide Train. A page with a primary button of its own hides it."""
        self._is_training_available = is_available
        self.retrain_checkbox.setVisible(is_available)
        self.train_button.setVisible(is_available)
        self._update_status()

    def _update_status(self) -> None:
        workspace = self._workspace
        self.status_label.setText(workspace.status)
        self.status_label.setToolTip(escape_tooltip(workspace.status))
        self.progress_bar.setValue(round(1000 * workspace.progress))
        self.progress_bar.setVisible(workspace.is_busy)
        self.stop_button.setEnabled(workspace.is_busy or bool(workspace.running_study_keys))
        self.stop_button.setVisible(self._is_training_available or workspace.is_busy)


class ErrorBanner(QWidget):
    """Displays the workspace's latest error message at the top of the window."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.message_label = TextLabel(variant="bad")
        self.message_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.dismiss_button = IconButton("close", "Dismiss")
        self.dismiss_button.clicked.connect(lambda: workspace.set_error_message(""))
        layout = build_row(self.message_label, self.dismiss_button)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        workspace.status_changed.connect(self._update_message)
        self.hide()

    def _update_message(self) -> None:
        self.message_label.setText(self._workspace.error_message)
        self.setVisible(bool(self._workspace.error_message))
