"""Manual editing of a model's points, such as its centres, with the lowest error so far."""

import numpy as np
from PySide6.QtWidgets import QWidget

from moe_studio.data.dataset import Dataset
from moe_studio.experiment.experiment import Experiment
from moe_studio.figures.frame import Frame
from moe_studio.figures.scene.probe import (
    compute_probe_inputs,
    move_point_in_plane,
    round_input_values,
)
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.description import DragHandle
from moe_studio.gui.state.viewer import Viewer
from moe_studio.gui.widgets.basic import TextLabel, build_button, build_row
from moe_studio.machines.framework.initialisation import PointList


class PointsBar(QWidget):
    """Compares the errors of manual and automatic points. Visible while the points are manual."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self._viewer = viewer
        self._workspace = viewer.workspace
        #: The error of every experiment on `_dataset`. The history retains only recent runs.
        self._errors_by_experiment: dict[Experiment, float] = {}
        self._dataset: Dataset | None = None
        self._best_points: PointList | None = None
        self.score_label = TextLabel()
        self.best_button = build_button(
            "Back to best",
            "Put the points where the error was lowest",
            lambda: self._set_points(self._best_points),
        )
        self.auto_button = build_button(
            "Auto", "Let the machine find the points again", lambda: self._set_points(None)
        )
        layout = build_row(self.score_label, self.best_button, self.auto_button)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        viewer.frame_ready.connect(self._on_frame_ready)
        self._workspace.history_changed.connect(self._record_errors)
        self.hide()

    def move_point(
        self, handle: DragHandle, position: tuple[float, float], is_released: bool
    ) -> None:
        points = self._get_editable_points()
        if points is None or handle.point_index is None or handle.point_index >= len(points):
            return
        points[handle.point_index] = move_point_in_plane(
            self._scene, np.array(points[handle.point_index]), position
        )
        self._viewer.update_view(dragged_points=tuple(points))
        if is_released:
            self._set_points(tuple(points))

    def add_point(self, position: tuple[float, float]) -> None:
        points = self._get_editable_points()
        if points is not None:
            self._set_points((*points, compute_probe_inputs(self._scene, position)))

    def remove_point(self, handle: DragHandle) -> None:
        points = self._get_editable_points()
        if points is not None and handle.point_index is not None:
            self._set_points(
                tuple(point for index, point in enumerate(points) if index != handle.point_index)
            )

    @property
    def _scene(self) -> Scene:
        assert self._viewer.frame is not None
        return self._viewer.frame.scene

    def _get_editable_points(self) -> list[tuple[float, ...]] | None:
        """Return the displayed points in data units, or `None` if they cannot be edited.

        Points of another data set or machine kind than the workspace's are not editable.
        """
        scene = self._scene
        workspace = self._workspace
        is_same_kind = scene.run.experiment.machine.kind == workspace.experiment.machine.kind
        is_same_dataset = scene.dataset is workspace.dataset
        if not (is_same_dataset and is_same_kind and scene.points_setting_name):
            return None
        dragged_points = self._viewer.view.dragged_points or ()
        if len(dragged_points) == len(scene.model_points):
            return list(dragged_points)
        displayed_points = scene.fold.preprocessor.to_data_units(
            scene.setup_model.get_setup_points(scene.setup_iteration).T
        )
        return [round_input_values(scene, point) for point in displayed_points]

    def _set_points(self, points: PointList | None) -> None:
        self._workspace.update_settings(**{self._scene.points_setting_name: points})
        self._viewer.end_preview()

    def _record_errors(self) -> None:
        if self._dataset is not self._workspace.dataset:
            self._dataset = self._workspace.dataset
            self._errors_by_experiment = {}
        for run in (entry.run for entry in self._workspace.history):
            if run.dataset is self._dataset and run.experiment not in self._errors_by_experiment:
                self._errors_by_experiment[run.experiment] = run.error

    def _on_frame_ready(self, frame: Frame) -> None:
        scene = frame.scene
        setting_name = frame.scene.points_setting_name
        settings = scene.run.experiment.to_settings()
        has_manual_points = bool(settings.get(setting_name))
        self.setVisible(has_manual_points)
        if not has_manual_points or scene.is_previewing:
            return
        self._record_errors()
        # Compare only experiments that differ from the current one in nothing but their points.
        errors_by_points: dict[PointList | None, float] = {}
        for experiment, error in self._errors_by_experiment.items():
            other_settings = experiment.to_settings()
            if other_settings | {setting_name: None} == settings | {setting_name: None}:
                errors_by_points[other_settings[setting_name]] = error
        automatic_error = errors_by_points.pop(None, None)
        self._best_points = min(
            errors_by_points, key=lambda points: errors_by_points[points], default=None
        )
        errors_by_label = {
            "yours": errors_by_points.get(settings[setting_name]),
            "best so far": errors_by_points.get(self._best_points),
            scene.setup_model.setup_phase_name: automatic_error,
        }
        error_texts = [
            f"{label} {scene.format_error(error)}"
            for label, error in errors_by_label.items()
            if error is not None
        ]
        summary = " · ".join(error_texts) or "…"
        self.score_label.setText(f"Mean {scene.run.split_name} error: {summary}")
        self.best_button.setEnabled(self._best_points not in (None, settings[setting_name]))
