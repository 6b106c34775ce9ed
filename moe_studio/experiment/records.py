"""The saved form of an `Experiment`, and of any other group of settings."""

from typing import Annotated, Self

from moe_studio.common.records import (
    JsonObject,
    NewerVersionError,
    Record,
    get_registered_value,
    map_to_key,
)
from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.splitting.protocols import EvaluationSettings
from moe_studio.learning.training.job import TrainingSettings
from moe_studio.machines import MACHINES
from moe_studio.machines.framework.base import Machine
from moe_studio.settings import build_settings, get_setting_values


def restore_settings[S](settings_class: type[S], values: JsonObject) -> S:
    """Build `settings_class` from saved `values`. An unknown name raises `NewerVersionError`."""
    group = build_settings(settings_class, values)
    declared_names = get_setting_values(group).keys()
    for name in values:
        if name not in declared_names:
            raise NewerVersionError(name)
    return group


def restore_machine(kind: str, values: JsonObject) -> Machine:
    """Build the machine of `kind` from its saved setting `values`."""
    return restore_settings(get_registered_value(MACHINES, kind), values)


class ExperimentRecord(Record):
    """The saved form of an `Experiment`: each group's values by their public setting names."""

    machine_kind: Annotated[str, map_to_key("kind")]
    machine: Annotated[JsonObject, map_to_key("machine")]
    training: Annotated[JsonObject, map_to_key("training")]
    evaluation: Annotated[JsonObject, map_to_key("evaluation")]

    @classmethod
    def from_experiment(cls, experiment: Experiment) -> Self:
        return cls(
            machine_kind=experiment.machine.kind,
            machine=get_setting_values(experiment.machine),
            training=get_setting_values(experiment.training),
            evaluation=get_setting_values(experiment.evaluation),
        )

    def to_experiment(self) -> Experiment:
        return Experiment(
            machine=restore_machine(self.machine_kind, self.machine),
            training=restore_settings(TrainingSettings, self.training),
            evaluation=restore_settings(EvaluationSettings, self.evaluation),
        )
