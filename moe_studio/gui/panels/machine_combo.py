"""The combo box that selects the kind of machine."""

from PySide6.QtGui import QStandardItemModel

from moe_studio.gui.state.workspace import Workspace
from moe_studio.gui.widgets.basic import (
    ValueComboBox,
    WheelEventFilter,
    describe_widget,
    escape_tooltip,
)
from moe_studio.machines import MACHINES


def _group_machine_kinds() -> dict[str, list[str]]:
    """Return the machine kinds by heading, grouped by whether their weights depend on the input."""
    committees = {
        kind: machine_class
        for kind, machine_class in MACHINES.items()
        if machine_class.is_committee
    }
    return {
        "No committee": [kind for kind in MACHINES if kind not in committees],
        "Static: fixed weights": [
            kind for kind, machine_class in committees.items() if not machine_class.is_dynamic
        ],
        "Dynamic: a gate": [
            kind for kind, machine_class in committees.items() if machine_class.is_dynamic
        ],
    }


class MachineComboBox(ValueComboBox):
    """Lists all machine kinds. An inapplicable kind is disabled, with the reason as tooltip."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Kind of committee")
        self._workspace = workspace
        WheelEventFilter(self).install_on(self)
        self.activated.connect(lambda: workspace.select_machine(self.currentData()))
        workspace.settings_changed.connect(self._update_options)
        self._update_options()

    def _update_options(self) -> None:
        machine = self._workspace.experiment.machine
        dataset = self._workspace.dataset
        labels: dict[str, str] = {}
        for heading, kinds in _group_machine_kinds().items():
            labels |= {heading: heading} | {kind: MACHINES[kind].title for kind in kinds}
        self.set_options(labels, machine.kind)
        describe_widget(self, "Kind of committee", machine.summary, has_glossary_entry=True)
        self.setProperty("term", machine.title)
        model = self.model()
        assert isinstance(model, QStandardItemModel)
        for index, key in enumerate(labels):
            item = model.item(index)
            machine_class = MACHINES.get(key)
            if machine_class is None:  # The item is a group heading.
                font = item.font()
                font.setBold(True)
                item.setFont(font)
                item.setEnabled(False)
                continue
            reason = (
                machine_class.regression_error_message if dataset and not dataset.classes else ""
            )
            item.setEnabled(not reason)
            item.setText(
                f"{machine_class.title} (classification only)" if reason else machine_class.title
            )
            item.setToolTip(escape_tooltip(reason or machine_class.summary))
