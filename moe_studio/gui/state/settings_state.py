"""The settings that the user has selected, as one undoable value."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from moe_studio.common.notes import Note
from moe_studio.data.dataset import Dataset
from moe_studio.experiment.experiment import Experiment
from moe_studio.machines import DEFAULT_REGRESSION_KIND, MACHINES
from moe_studio.machines.framework.base import Machine
from moe_studio.settings import reset_data_specific_values


@dataclass(frozen=True)
class SettingsState:
    """The current experiment, and the most recent settings of the other machine kinds."""

    experiment: Experiment
    machines: Mapping[str, Machine]
    #: The classifier kind that a regression kind replaced because the target is numeric. It is
    #: restored for classification data, unless the user has edited the replacement.
    displaced_kind: str = ""

    @property
    def substitution_notes(self) -> list[Note]:
        if not self.displaced_kind:
            return []
        title = self.experiment.machine.title
        displaced_title = MACHINES[self.displaced_kind].title
        return [Note(f"The task is regression, so “{title}” replaces “{displaced_title}”.")]

    def with_experiment(self, experiment: Experiment) -> SettingsState:
        """Return a copy with `experiment`, or `self` if it is unchanged.

        A setting that conflicts with the others, such as EM with another kind, is reset.
        """
        experiment = experiment.with_restrictions_enforced()
        if experiment == self.experiment:
            return self
        previous_machine = self.experiment.machine
        machines = {**self.machines, previous_machine.kind: previous_machine}
        return SettingsState(experiment, machines)

    def with_machine_kind(self, kind: str) -> SettingsState:
        """Return a copy that uses the machine `kind` with its most recent settings."""
        if kind == self.experiment.machine.kind:
            return replace(self, displaced_kind="")
        machine = self.machines.get(kind) or MACHINES[kind]()
        return self.with_experiment(replace(self.experiment, machine=machine))

    def reset_data_specific_settings(self) -> SettingsState:
        """Return a copy with defaults for the settings that are in the units of one data set."""
        experiment = replace(
            self.experiment, machine=reset_data_specific_values(self.experiment.machine)
        )
        machines = {
            kind: reset_data_specific_values(machine) for kind, machine in self.machines.items()
        }
        return replace(self, experiment=experiment, machines=machines)

    def with_protocol_for(self, dataset: Dataset) -> SettingsState:
        return replace(self, experiment=self.experiment.with_protocol_for(dataset))

    def adjust_to_dataset(self, dataset: Dataset | None) -> SettingsState:
        """Return a copy whose machine kind supports `dataset`. See `displaced_kind`."""
        machine = self.experiment.machine
        if dataset and not dataset.classes and machine.regression_error_message:
            return replace(
                self.with_machine_kind(DEFAULT_REGRESSION_KIND), displaced_kind=machine.kind
            )
        if dataset and dataset.classes and self.displaced_kind:
            return self.with_machine_kind(self.displaced_kind)
        return self
