"""Compare machines on identical splits of one or several data sets."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from math import isfinite
from typing import Annotated, Any, Self

from moe_studio.common.errors import SettingError
from moe_studio.common.formatting import format_list
from moe_studio.common.notes import Note, serialise_notes
from moe_studio.data.dataset import Dataset
from moe_studio.data.load import LoadedData, load_builtin_data
from moe_studio.data.source import DataSource
from moe_studio.experiment.experiment import Experiment
from moe_studio.machines import MACHINES
from moe_studio.machines.single import SingleNetwork
from moe_studio.settings import SettingMetadata, TextCodec, reset_data_specific_values, settings
from moe_studio.studies.base import RepeatCount, StudyInputs
from moe_studio.studies.trial_study import TrialStudy
from moe_studio.studies.trials import Trial, TrialOutcome


def _parse_name_list(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())


@settings
class ComparisonSettings:
    """The settings of the Compare page."""

    repeats: RepeatCount = 5
    data_sets: Annotated[
        tuple[str, ...],
        SettingMetadata(
            "Data sets",
            "Further data, beside those in use.",
            text_codec=TextCodec(_parse_name_list, ", ".join, "sonar, moons"),
        ),
    ] = ()
    machines: Annotated[
        tuple[str, ...],
        SettingMetadata(
            "Machines",
            "The machines to compare with the current one. With none named, it is every kind "
            "that applies.",
            text_codec=TextCodec(_parse_name_list, ", ".join, "average, adaboost"),
        ),
    ] = ()


class Comparison(TrialStudy):
    """One trial per machine and data set. A data set's first trial is its reference."""

    key = "compare"
    settings_class = ComparisonSettings

    @classmethod
    def from_settings(cls, settings: ComparisonSettings, inputs: StudyInputs) -> Self:
        base_experiment = inputs.experiment.with_settings({"repeats": settings.repeats})
        current_dataset = inputs.loaded_data.require_dataset()
        current_machine = base_experiment.machine
        other_kinds = validate_machine_kinds(settings.machines or MACHINES)
        kinds = dict.fromkeys([current_machine.kind, *other_kinds])
        machines_by_kind = {**inputs.machines_by_kind, current_machine.kind: current_machine}
        requested_data = [
            inputs.user_data_by_title.get(name) or _load_builtin_by_name(name)
            for name in settings.data_sets
        ]
        other_data = [data for data in requested_data if data.title != current_dataset.name]
        compares_all_kinds = not settings.machines

        trials: list[Trial] = []
        for loaded_data in [inputs.loaded_data, *other_data]:
            dataset = loaded_data.require_dataset()
            machines = [machines_by_kind.get(kind) or MACHINES[kind]() for kind in kinds]
            if loaded_data is not inputs.loaded_data:
                machines = list(map(reset_data_specific_values, machines))
            if compares_all_kinds and not dataset.classes:
                machines = [machine for machine in machines if not machine.regression_error_message]
            experiment = adapt_protocol(base_experiment, current_dataset, dataset)
            experiments = [replace(experiment, machine=machine) for machine in machines]
            first_index = len(trials)
            trials += build_trials(loaded_data, experiments, first_index)
            if compares_all_kinds:
                committee_offset = [machine.is_committee for machine in machines].index(True)
                network_experiment = replace(experiment, machine=SingleNetwork())
                trials.append(
                    Trial(
                        label="One network, same size",
                        loaded_data=loaded_data,
                        experiment=network_experiment.with_restrictions_enforced(),
                        size_reference_index=first_index + committee_offset,
                        reference_index=first_index,
                    )
                )
        return cls(tuple(trials))

    @classmethod
    def validate_settings(cls, settings: ComparisonSettings, experiment: Experiment) -> None:
        validate_machine_kinds(settings.machines)

    @property
    def trial_ranges(self) -> list[range]:
        """The range of trial indices of each data set."""
        starts = [index for index, trial in enumerate(self.trials) if trial.reference_index is None]
        return [range(start, stop) for start, stop in pairwise([*starts, len(self.trials)])]

    def get_trial_name(self, trial: Trial) -> str:
        if len(self.trial_ranges) > 1:
            return f"{trial.label} on {trial.loaded_data.title}"
        return trial.label


def adapt_protocol(experiment: Experiment, current: Dataset, other: Dataset) -> Experiment:
    """Return `experiment`, which was set up for `current`, with a protocol that suits `other`."""
    if (current.time_ranks is None) == (other.time_ranks is None):
        return experiment
    return experiment.with_protocol_for(other)


def validate_machine_kinds(kinds: Collection[str]) -> list[str]:
    """Return `kinds` in lower case, or raise `SettingError` if one is not in `MACHINES`."""
    unknown_kinds = [kind for kind in kinds if kind.casefold() not in MACHINES]
    if unknown_kinds:
        raise SettingError(
            "machines",
            f"A machine is one of {', '.join(MACHINES)}, not {format_list(unknown_kinds)}.",
        )
    return [kind.casefold() for kind in kinds]


def _load_builtin_by_name(name: str) -> LoadedData:
    key = DataSource(name).builtin_key
    if not key:
        raise SettingError("data_sets", f"No built-in or open data set is called {name}.")
    return load_builtin_data(key)


def build_trials(
    loaded_data: LoadedData, experiments: Sequence[Experiment], first_index: int
) -> list[Trial]:
    """Return a trial for each of `experiments`, with the first trial as the others' reference.

    `first_index` is the index that the first trial will have in the study.
    """
    trials = []
    for offset, experiment in enumerate(experiments):
        machine = experiment.machine
        comparable_experiment = replace(experiment, machine=machine.with_comparison_settings())
        trials.append(
            Trial(
                label=machine.title,
                loaded_data=loaded_data,
                experiment=comparable_experiment.with_restrictions_enforced(),
                reference_index=first_index if offset else None,
            )
        )
    return trials


def summarise_comparison(
    study: Comparison, dataset_names: Sequence[str], notes: Sequence[Note] = ()
) -> dict[str, Any]:
    """Return the JSON object that `moe-studio compare --json` prints.

    `dataset_names` has one name for each of `study.trial_ranges`.
    """
    rows = [
        _summarise_trial(dataset_name, study.trials[index], study.outcomes[index])
        for dataset_name, trial_range in zip(dataset_names, study.trial_ranges, strict=True)
        for index in trial_range
    ]
    return {"rows": rows} | serialise_notes([*notes, *study.notes])


def _summarise_trial(dataset_name: str, trial: Trial, outcome: TrialOutcome) -> dict[str, Any]:
    summary = outcome.summary
    difference = outcome.difference
    return {
        "dataset": dataset_name,
        "machine": trial.experiment.machine.kind,
        "settings": trial.experiment.get_active_settings(trial.loaded_data.require_dataset()),
        "error": summary.error if summary else None,
        "error_sd": summary.error_sd if summary else None,
        "baseline_error": outcome.baseline_error if summary else None,
        "difference": _to_json_number(difference.mean) if difference else None,
        "low": _to_json_number(difference.low) if difference else None,
        "high": _to_json_number(difference.high) if difference else None,
        "verdict": difference.verdict if difference else None,
        "problem": outcome.error_message or None,
    }


def _to_json_number(value: float) -> float | None:
    return value if isfinite(value) else None
