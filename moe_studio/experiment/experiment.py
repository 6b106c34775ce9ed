"""The settings that, together with a data set, define a run."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_list
from moe_studio.common.notes import Note
from moe_studio.data.dataset import Dataset
from moe_studio.data.generators import SamplingSettings
from moe_studio.experiment.splitting.protocols import EvaluationSettings
from moe_studio.learning.training.job import TrainingSettings
from moe_studio.machines import DEFAULT_KIND, DEFAULT_REGRESSION_KIND, MACHINES
from moe_studio.machines.decay_search import estimate_search_seconds
from moe_studio.machines.framework.base import Machine, SettingRestriction
from moe_studio.settings import (
    get_active_values,
    get_setting_values,
    list_settings,
    replace_settings,
)

SETTING_NAMES = frozenset(
    {"machine"}
    | {
        setting.name
        for group in (*MACHINES.values(), TrainingSettings, EvaluationSettings)
        for setting in list_settings(group)
    }
)


@dataclass(frozen=True)
class Experiment:
    """The settings of a run, in three groups."""

    machine: Machine = field(default_factory=MACHINES[DEFAULT_KIND])
    training: TrainingSettings = field(default_factory=TrainingSettings)
    evaluation: EvaluationSettings = field(default_factory=EvaluationSettings)

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """Build an experiment from flat setting names, ignoring those of other machines."""
        return cls().with_settings(settings)

    @classmethod
    def create_default(cls, dataset: Dataset) -> Self:
        experiment = cls() if dataset.classes else cls(MACHINES[DEFAULT_REGRESSION_KIND]())
        return experiment.with_protocol_for(dataset)

    def with_protocol_for(self, dataset: Dataset) -> Self:
        """Return a copy with the protocol of `EvaluationSettings.with_protocol_for`."""
        return replace(self, evaluation=self.evaluation.with_protocol_for(dataset))

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        """Return a copy with `changes` applied. A new machine kind starts from its defaults."""
        kind = changes.get("machine", self.machine.kind)
        if kind not in MACHINES:
            raise InputError(f"Machine must be one of {', '.join(MACHINES)}, not {kind}.")
        machine = self.machine if kind == self.machine.kind else MACHINES[kind]()
        return type(self)(
            replace_settings(machine, changes),
            replace_settings(self.training, changes),
            replace_settings(self.evaluation, changes),
        )

    def with_setting(self, group_class: type, name: str, value: object) -> Self:
        """Return a copy with the setting `name` of the group `group_class` set to `value`."""
        groups: list[Any] = [
            replace_settings(group, {name: value}) if type(group) is group_class else group
            for group in self.setting_groups
        ]
        return type(self)(*groups)

    @property
    def setting_groups(self) -> tuple[object, ...]:
        return self.machine, self.training, self.evaluation

    def to_settings(self) -> dict[str, Any]:
        """Return the values of all settings by name, including "machine"."""
        values = {
            name: value
            for group in self.setting_groups
            for name, value in get_setting_values(group).items()
        }
        return {"machine": self.machine.kind} | values

    def get_active_settings(self, dataset: Dataset) -> dict[str, Any]:
        """Return the subset of `to_settings()` that affects a run on `dataset`."""
        active_values: dict[str, Any] = {"machine": self.machine.kind}
        for group in self.setting_groups:
            if group is not self.training or self.machine.has_networks:
                active_values |= get_active_values(
                    group, bool(dataset.classes), dataset.distribution is not None
                )
        if dataset.holdout_mask is not None:
            for name in ("protocol", "holdout", "folds", "copies_together"):
                active_values.pop(name, None)
        elif not self.has_holdout(dataset):
            del active_values["copies_together"]
        return active_values

    @property
    def restrictions(self) -> list[SettingRestriction]:
        return self.machine.list_restrictions(self.training)

    def find_violated_restrictions(self) -> dict[str, tuple[SettingRestriction, Any]]:
        """Return the restriction and the default value of each offending setting, by name."""
        values = self.to_settings()
        defaults = type(self)(type(self.machine)()).to_settings()
        violations = {}
        for restriction in self.restrictions:
            name = restriction.setting_name
            if restriction.forbidden_value:
                is_violated = values[name] == restriction.forbidden_value
            else:
                is_violated = values[name] != defaults[name]
            if is_violated:
                violations[name] = restriction, defaults[name]
        return violations

    def with_restrictions_enforced(self) -> Self:
        """Return a copy in which every setting that violates a restriction has its default."""
        violations = self.find_violated_restrictions()
        if not violations:
            return self
        defaults = {name: default for name, (_, default) in violations.items()}
        return self.with_settings(defaults).with_restrictions_enforced()

    def has_holdout(self, dataset: Dataset) -> bool:
        return self.evaluation.resolve_for_dataset(dataset).protocol != "all"

    def count_folds(self, dataset: Dataset) -> int:
        return self.evaluation.resolve_for_dataset(dataset).fold_count

    def estimate_fold_shape(self, dataset: Dataset) -> tuple[int, int, int]:
        """Return the approximate numbers of training rows, inputs and outputs of a fold."""
        input_count = sum(len(column.levels) if column.levels else 1 for column in dataset.columns)
        train_fraction = self.evaluation.resolve_for_dataset(dataset).train_fraction
        row_count = round(len(dataset.y) * train_fraction)
        if self.evaluation.train_rows:
            row_count = min(row_count, self.evaluation.train_rows)
        return row_count, input_count, len(dataset.classes) or 1

    def estimate_seconds(self, dataset: Dataset) -> float:
        """Return the approximate training time of all folds."""
        row_count, input_count, output_count = self.estimate_fold_shape(dataset)
        fold_seconds = self.machine.estimate_seconds(
            row_count, input_count, output_count, self.training
        )
        fold_seconds += estimate_search_seconds(
            self.machine, self.training, row_count, input_count, output_count
        )
        return self.count_folds(dataset) * fold_seconds


def build_setting_notes(
    provided_names: Collection[str],
    experiment: Experiment,
    dataset: Dataset,
    is_new: bool,
    format_name: Callable[[str], str],
) -> list[Note]:
    """Return notes on an automatically selected machine, and on inactive `provided_names`.

    `format_name` spells a setting's name as the caller wrote it. `is_new` is false if `dataset` and
    `experiment` come from a project.
    """
    active_values = experiment.get_active_settings(dataset)
    notes = []
    if is_new and "machine" not in provided_names and not dataset.classes:
        notes.append(Note(f"The task is regression, so the machine is {experiment.machine.kind}."))
    if is_new and dataset.distribution:
        active_values |= get_active_values(SamplingSettings(), bool(dataset.classes))
    inactive_names = [format_name(name) for name in provided_names if name not in active_values]
    if inactive_names:
        notes.append(Note(f"No effect with these settings: {format_list(inactive_names, 40)}."))
    return notes
