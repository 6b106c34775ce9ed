"""The settings panel, with sections for data, committee, training and evaluation."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QCheckBox, QPushButton, QSizePolicy

from moe_studio.data.bundled import BUNDLED_DATASETS
from moe_studio.data.generators import GENERATORS
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.gui.panels.forms import ExperimentForms
from moe_studio.gui.panels.machine_combo import MachineComboBox
from moe_studio.gui.panels.notes import NotesView
from moe_studio.gui.state.viewer import Viewer
from moe_studio.gui.widgets.basic import (
    Card,
    TextLabel,
    ValueComboBox,
    WheelEventFilter,
    build_column,
    build_scroll_area,
    describe_widget,
    escape_tooltip,
    wrap_layout,
)


class SettingsPanel(Card):
    """The settings column of the Explore page, with the notes below it."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self._viewer = viewer
        self._workspace = workspace = viewer.workspace
        self.dataset_combo = ValueComboBox(
            "Data set", "A data set that ships with the app, or the file you opened"
        )
        self.dataset_combo.activated.connect(self._on_dataset_selected)
        self.description_label = TextLabel(variant="muted")
        self.machine_combo = MachineComboBox(workspace)
        WheelEventFilter(self).install_on(self.dataset_combo)
        self.advanced_checkbox = describe_widget(
            QCheckBox("More settings"), "More settings", "Show the rarer settings"
        )
        self.forms = ExperimentForms(viewer)
        self.advanced_checkbox.toggled.connect(self.forms.set_advanced_visible)
        section_layouts = self.forms.section_layouts
        self._training_heading = TextLabel("Training", "heading")
        content_layout = build_column(spacing=5)
        for section in (
            build_column(
                TextLabel("Data", "heading"),
                self.dataset_combo,
                self.description_label,
                section_layouts["data"],
            ),
            build_column(
                TextLabel("Committee", "heading"), self.machine_combo, section_layouts["machine"]
            ),
            build_column(self._training_heading, section_layouts["training"]),
            build_column(TextLabel("Evaluation", "heading"), section_layouts["evaluation"]),
        ):
            content_layout.addLayout(section)
            content_layout.addSpacing(4)
        content_layout.addWidget(self.advanced_checkbox)
        content_layout.addStretch(1)
        self.first_lesson_button = QPushButton("Take the first lesson")
        self.open_data_button = QPushButton("Open your own data…")
        hint_label = TextLabel("Change a setting, drag a centre on the map, or:", "muted")
        self._welcome_section = wrap_layout(
            build_column(
                TextLabel("New here?", "heading"),
                hint_label,
                self.first_lesson_button,
                self.open_data_button,
            )
        )
        content_layout.addWidget(self._welcome_section)
        workspace.state_changed.connect(self._update_welcome_visibility)
        self.advanced_checkbox.toggled.connect(self._update_welcome_visibility)
        self.notes_view = NotesView(workspace, is_compact=True)
        self.notes_view.fix_requested.connect(workspace.apply_fix)
        self.notes_view.changed.connect(self._fit_notes_area)
        self._notes_scroll_area = build_scroll_area(
            wrap_layout(build_column(self.notes_view, None))
        )
        self._notes_scroll_area.setSizePolicy(
            QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed
        )
        self._notes_scroll_area.hide()

        self.setLayout(
            build_column(
                build_scroll_area(wrap_layout(content_layout)), self._notes_scroll_area, margin=10
            )
        )
        workspace.data_changed.connect(self._on_data_changed)
        workspace.settings_changed.connect(self._update_training_heading)
        viewer.frame_ready.connect(self._update_notes)
        self._on_data_changed()
        self.forms.refresh()

    def minimumSizeHint(self) -> QSize:
        return QSize(17 * self.fontMetrics().height(), super().minimumSizeHint().height())

    def _on_dataset_selected(self) -> None:
        source_key = self.dataset_combo.currentData()
        if source_key == self._workspace.loaded_data.source.key:
            return
        if user_data := self._workspace.state.user_data.get(source_key):
            self._workspace.set_loaded_data(user_data)
        else:
            self._workspace.open_data(source_key)

    def _on_data_changed(self) -> None:
        dataset = self._workspace.dataset
        source_key = self._workspace.loaded_data.source.key
        titles = {key: bundled_dataset.title for key, bundled_dataset in BUNDLED_DATASETS.items()}
        titles |= {key: f"{generator.title} (generated)" for key, generator in GENERATORS.items()}
        titles |= {
            name: loaded_data.title for name, loaded_data in self._workspace.state.user_data.items()
        }
        if dataset is not None:
            titles.setdefault(source_key, dataset.name)
            target_text = (
                "" if dataset.distribution else f"Target: {elide_text(dataset.target.name)}"
            )
            self.description_label.setText(
                f"{dataset.description}\n{dataset.credit or target_text}".strip()
            )
        self.dataset_combo.set_options(titles, source_key)
        for index, bundled_dataset in enumerate(BUNDLED_DATASETS.values()):
            self.dataset_combo.setItemData(
                index, escape_tooltip(bundled_dataset.credit), Qt.ItemDataRole.ToolTipRole
            )
        self._update_notes()

    def _update_welcome_visibility(self) -> None:
        """Show the welcome section only outside lessons, until the user changes anything."""
        is_initial_state = (
            not self._workspace.is_in_lesson
            and self._workspace.user_state.is_unmodified_example
            and not self.advanced_checkbox.isChecked()
        )
        self._welcome_section.setVisible(is_initial_state)

    def _update_training_heading(self) -> None:
        self._training_heading.setVisible(self._workspace.experiment.machine.has_networks)

    def _update_notes(self) -> None:
        dataset = self._workspace.dataset
        frame = self._viewer.frame
        notes = dataset.notes if dataset else ()
        if frame and frame.scene.dataset is dataset:
            notes = frame.scene.run.notes
        self.notes_view.show_notes(
            [*notes, *self._workspace.state.settings_state.substitution_notes]
        )
        self._fit_notes_area()

    def _fit_notes_area(self) -> None:
        self._notes_scroll_area.setVisible(bool(self.notes_view.notes))
        if self.notes_view.notes:
            preferred_height = self.notes_view.heightForWidth(self.width() - 24)
            self._notes_scroll_area.setFixedHeight(min(preferred_height + 2, self.height() // 4))
