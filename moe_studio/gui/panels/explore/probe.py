"""Controls for the probe's input values, and for opening or muting a member."""

from functools import partial

import numpy as np
from PySide6.QtCore import QSize
from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from moe_studio.common.arrays import Array
from moe_studio.figures.frame import Frame
from moe_studio.figures.maps.rows import locate_probe
from moe_studio.figures.scene.categories import (
    find_category,
    list_categories,
    list_input_indices,
    replace_category,
)
from moe_studio.figures.scene.probe import (
    compute_probe_inputs,
    format_input_value,
    move_point_in_plane,
    resolve_probe,
    round_input_values,
)
from moe_studio.figures.scene.scene import Scene
from moe_studio.gui.state.viewer import Viewer
from moe_studio.gui.widgets.basic import (
    TextLabel,
    ValueComboBox,
    build_column,
    build_row,
    describe_widget,
    wrap_layout,
)
from moe_studio.machines.framework.model import GATE_INDEX


class _ValueEdit(QLineEdit):
    """A line edit that is wide enough for its text, and displays the text from its start."""

    def __init__(self) -> None:
        super().__init__()
        self.textChanged.connect(self.updateGeometry)

    def show_text(self, text: str) -> None:
        if text != self.text():
            self.setText(text)
            self.setCursorPosition(0)

    def minimumSizeHint(self) -> QSize:
        metrics = self.fontMetrics()
        text_width = max(map(metrics.horizontalAdvance, (self.text(), "−0.00000")))
        return QSize(text_width + metrics.height(), super().minimumSizeHint().height())

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()


class ProbeBar(QWidget):
    """Edits the probe. Visible while a tab uses the probe, or a member is open or muted."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self._viewer = viewer
        self.input_combos = [
            ValueComboBox(f"Probe: input {number}", "Which input to set", min_chars=5)
            for number in (1, 2)
        ]
        self.value_edits = [
            describe_widget(
                _ValueEdit(),
                f"Probe: value {number}",
                "The probe's value, in the data's units",
                has_glossary_entry=True,
            )
            for number in (1, 2)
        ]
        self.category_combos = [
            ValueComboBox(f"Probe: category {number}", "The probe's category", min_chars=5)
            for number in (1, 2)
        ]
        for combo in self.category_combos:
            combo.setPlaceholderText("No single category")
        self.row_edit = describe_widget(
            _ValueEdit(),
            "Probe: row",
            "Put the probe on the row with this number",
            has_glossary_entry=True,
        )
        self.member_combo = ValueComboBox("Member to open", "Look inside a member", min_chars=12)
        self.mute_checkbox = describe_widget(
            QCheckBox("Mute"),
            "Mute",
            "See the committee without this member. No result changes.",
            has_glossary_entry=True,
        )
        layout = build_row(TextLabel("Probe", wrap=False), spacing=4)
        for index, input_combo in enumerate(self.input_combos):
            layout.addWidget(input_combo, 3)
            layout.addWidget(self.value_edits[index], 1)
            layout.addWidget(self.category_combos[index], 3)
            input_combo.activated.connect(self._show_probe_values)
            self.value_edits[index].editingFinished.connect(partial(self._on_value_edited, index))
            self.category_combos[index].activated.connect(
                partial(self._on_category_selected, index)
            )
        layout.addWidget(TextLabel(" or row", wrap=False))
        layout.addWidget(self.row_edit, 1)
        self._member_row = wrap_layout(
            build_row(TextLabel("Member", wrap=False), self.member_combo, self.mute_checkbox, None)
        )
        self.setLayout(build_column(self._member_row, layout))
        self.row_edit.editingFinished.connect(self._on_row_edited)
        self.member_combo.activated.connect(self._open_member)
        self.mute_checkbox.clicked.connect(self._toggle_mute)
        viewer.frame_ready.connect(self._on_frame_ready)
        self.hide()

    def move_probe(self, position: tuple[float, float]) -> None:
        self._viewer.update_view(
            probe_inputs=compute_probe_inputs(self._scene, position), row_index=None
        )

    def shift_probe(self, offset: Array) -> None:
        """Move the probe by `offset` in the plane of the map.

        Key presses can arrive faster than frames, so the start position is read from the current
        view instead of the last frame.
        """
        scene = Scene(self._scene.run, self._viewer.view)
        probe = resolve_probe(scene)
        x, y = locate_probe(scene, probe) + offset
        self._viewer.update_view(
            probe_inputs=move_point_in_plane(scene, probe.raw_values, (x, y)), row_index=None
        )

    @property
    def _scene(self) -> Scene:
        assert self._viewer.frame is not None
        return self._viewer.frame.scene

    def _on_frame_ready(self, frame: Frame) -> None:
        scene = frame.scene
        panels = frame.panels.values()
        is_probe_used = any(
            panel.uses_probe or panel.selected_tab_key == "member" for panel in panels
        )
        is_visible = is_probe_used or bool(scene.muted_members)
        self.setVisible(is_visible)
        if not is_visible:
            return
        column_names = {index: column.name for index, column in enumerate(scene.dataset.columns)}
        for index, combo in enumerate(self.input_combos):
            combo.set_options(
                column_names, combo.currentData() if combo.currentData() in column_names else index
            )
            combo.setVisible(index < len(column_names))
        self._show_probe_values()
        is_member_open = frame.panels["map"].selected_tab_key in ("member", "inside")
        self._member_row.setVisible(is_member_open or bool(scene.muted_members))
        member_indices = list(range(len(scene.committee.members)))
        if scene.model.is_gated:
            member_indices.append(GATE_INDEX)
        self.member_combo.set_options(
            {None: "Whole committee"}
            | {
                member_index: scene.get_member_name(member_index) for member_index in member_indices
            },
            scene.view.member_index,
        )
        self.member_combo.setCurrentIndex(max(0, self.member_combo.currentIndex()))
        selected_member = self.member_combo.currentData()
        unmuted_count = len(scene.committee.members) - len(scene.muted_members)
        self.mute_checkbox.setChecked(selected_member in scene.muted_members)
        can_mute = selected_member not in (None, GATE_INDEX) and unmuted_count > 1
        self.mute_checkbox.setEnabled(selected_member in scene.muted_members or can_mute)

    def _show_probe_values(self) -> None:
        scene = self._scene
        probe = resolve_probe(scene)
        for input_combo, edit, category_combo in zip(
            self.input_combos, self.value_edits, self.category_combos, strict=True
        ):
            column_index = input_combo.currentData()
            if column_index is None:
                edit.hide()
                category_combo.hide()
                continue
            is_numeric = scene.dataset.columns[column_index].levels is None
            edit.setVisible(is_numeric)
            category_combo.setVisible(not is_numeric)
            if not is_numeric:
                category_code = find_category(scene, column_index, probe.raw_values)
                category_combo.set_options(list_categories(scene, column_index), category_code)
            elif not edit.isModified():
                input_index = list_input_indices(scene, column_index)[0]
                edit.show_text(
                    format_input_value(scene, input_index, probe.raw_values[input_index])
                )
        if not self.row_edit.isModified():
            self.row_edit.show_text(
                "" if probe.row_index is None else str(scene.dataset.row_numbers[probe.row_index])
            )

    def _on_value_edited(self, editor_index: int) -> None:
        edit = self.value_edits[editor_index]
        scene = Scene(self._scene.run, self._viewer.view)
        if not edit.isModified():
            return
        edit.setModified(False)
        values = list(round_input_values(scene, resolve_probe(scene).raw_values))
        try:
            value = float(edit.text().replace(",", ".").replace("−", "-"))
        except ValueError:
            value = np.nan
        if not abs(value) <= 1e100:
            self._reject_input(f"The probe needs a number, such as 2.5, and not '{edit.text()}'.")
            return
        column_index = self.input_combos[editor_index].currentData()
        values[list_input_indices(scene, column_index)[0]] = value
        self._viewer.update_view(probe_inputs=tuple(values), row_index=None)

    def _on_category_selected(self, editor_index: int, _option_index: int) -> None:
        scene = Scene(self._scene.run, self._viewer.view)
        values = replace_category(
            scene,
            self.input_combos[editor_index].currentData(),
            self.category_combos[editor_index].currentData(),
            resolve_probe(scene).raw_values,
        )
        self._viewer.update_view(probe_inputs=round_input_values(scene, values), row_index=None)

    def _on_row_edited(self) -> None:
        if not self.row_edit.isModified():
            return
        self.row_edit.setModified(False)
        row_numbers = self._scene.dataset.row_numbers
        text = self.row_edit.text().strip()
        matching_indices = (
            np.flatnonzero(row_numbers == float(text)) if text.isdecimal() else row_numbers[:0]
        )
        if len(matching_indices):
            self._viewer.update_view(row_index=int(matching_indices[0]), probe_inputs=None)
        else:
            row_range = f"{row_numbers.min()} to {row_numbers.max()}"
            self._reject_input(f"There is no row '{text}'. They run from {row_range}.")

    def _reject_input(self, error_message: str) -> None:
        self._viewer.workspace.set_error_message(error_message)
        self._show_probe_values()

    def _open_member(self) -> None:
        member_index = self.member_combo.currentData()
        self._viewer.select_tab(
            "map", "diagram" if member_index is None else "inside", member_index=member_index
        )

    def _toggle_mute(self) -> None:
        muted_members = set(self._scene.muted_members) ^ {self.member_combo.currentData()}
        self._viewer.update_view(muted_members=tuple(sorted(muted_members)))
