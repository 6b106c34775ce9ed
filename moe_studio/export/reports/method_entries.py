"""Descriptions of data, protocols and machines for a report, with automatic values resolved."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from moe_studio.common.formatting import format_count, format_list
from moe_studio.data.dataset import Dataset
from moe_studio.data.generators import GENERATORS, SamplingSettings
from moe_studio.data.source import DataSource
from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.run import Run
from moe_studio.experiment.splitting.protocols import should_group_duplicates
from moe_studio.figures.scene.automatic import get_automatic_values
from moe_studio.figures.spec.formatting import format_setting_value
from moe_studio.settings import Setting, get_active_values, list_settings
from moe_studio.studies.sweep import Sweep
from moe_studio.studies.trial_study import TrialStudy
from moe_studio.studies.trials import Trial, TrialOutcome

#: A label and its text.
type Entry = tuple[str, str]

MAX_LISTED_INPUTS = 30
MAX_LISTED_VALUES = 30


@dataclass(frozen=True)
class _ResolvedExperiment:
    """The settings of a run or a trial, and the values that its folds selected."""

    experiment: Experiment
    dataset: Dataset
    #: For each trained fold, the values of the automatic settings, by name.
    fold_values: Sequence[Mapping[str, Any]]


def describe_data(dataset: Dataset, source: DataSource | None) -> list[Entry]:
    """Return the entries on `dataset` and its preparation. `source` has any sampling settings."""
    input_names = format_list((column.name for column in dataset.columns), MAX_LISTED_INPUTS)
    data_text = (
        f"{dataset.name} ({dataset.description.replace(' · ', ', ')}). "
        f"Target: {dataset.target.name}. Inputs: {input_names}."
    )
    entries = [("Data", data_text)]
    if source and source.builtin_key in GENERATORS:
        values = get_active_values(source.sampling, bool(dataset.classes))
        automatic_values = {"noise": GENERATORS[source.builtin_key].noise}
        texts = [
            _format_setting(setting, [values[setting.name]], [automatic_values])
            for setting in list_settings(SamplingSettings)
            if setting.name in values
        ]
        entries.append(("Generator", _join_settings(texts)))
    if dataset.steps:
        lines = (f"{number}. {step.describe()}." for number, step in enumerate(dataset.steps, 1))
        entries.append(("Preparation steps", "\n".join(lines)))
    return entries


def describe_run(run: Run, source: DataSource | None) -> list[Entry]:
    fold_values = [get_automatic_values(run, index) for index in range(len(run.folds))]
    resolved = [_ResolvedExperiment(run.experiment, run.dataset, fold_values)]
    entries = [
        *describe_data(run.dataset, source),
        ("Protocol", _describe_protocol(resolved)),
        (run.experiment.machine.title, _describe_machine(resolved)),
    ]
    if not run.is_complete:
        entries.append(("Progress", f"Training was stopped at {run.progress:.0%}."))
    return entries


def describe_trials(study: TrialStudy) -> list[Entry]:
    """Return the entries on each data set of `study`, each followed by those on its machines."""
    indices_by_dataset = defaultdict[str, list[int]](list)
    for index, trial in enumerate(study.trials):
        indices_by_dataset[trial.loaded_data.title].append(index)
    entries = []
    for indices in indices_by_dataset.values():
        loaded_data = study.trials[indices[0]].loaded_data
        resolved_by_label = defaultdict[str, list[_ResolvedExperiment]](list)
        for index in indices:
            trial = study.trials[index]
            label = trial.experiment.machine.title if isinstance(study, Sweep) else trial.label
            resolved_by_label[label].append(_resolve_trial(trial, study.get_outcome(index)))
        all_resolved = [resolved for group in resolved_by_label.values() for resolved in group]
        entries += describe_data(loaded_data.require_dataset(), loaded_data.source)
        entries.append(("Protocol", _describe_protocol(all_resolved)))
        entries += [(label, _describe_machine(group)) for label, group in resolved_by_label.items()]
    if varied_sampling_text := _describe_varied_sampling(study.trials):
        entries.append(("Varied in the data", varied_sampling_text))
    if not study.is_complete:
        trial_count = format_count(len(study.trials), "trial")
        entries.append(("Progress", f"Stopped after {study.finished_count:,} of {trial_count}."))
    return entries


def _resolve_trial(trial: Trial, outcome: TrialOutcome | None) -> _ResolvedExperiment:
    dataset = trial.loaded_data.require_dataset()
    folds = outcome.summary.folds if outcome and outcome.summary else []
    groups_duplicates = should_group_duplicates(dataset, trial.experiment.evaluation)
    fold_values = [fold.to_document() | {"copies_together": groups_duplicates} for fold in folds]
    # Studies that were saved in formats 1 and 2 have no weight decays.
    fold_values += [{"weight_decay": decay} for decay in (outcome.weight_decays if outcome else ())]
    return _ResolvedExperiment(trial.experiment, dataset, fold_values)


def _describe_varied_sampling(trials: Sequence[Trial]) -> str:
    return _join_settings(
        [
            _format_setting(setting, [trial.varied_settings[setting.name] for trial in trials], [])
            for setting in list_settings(SamplingSettings)
            if setting.name in trials[0].varied_settings
        ]
    )


def _describe_protocol(resolved: Sequence[_ResolvedExperiment]) -> str:
    texts = _format_group(resolved, "evaluation")
    if resolved[0].dataset.holdout_mask is not None:
        texts.insert(0, "holdout rows as marked in the data")
    return _join_settings([text.removeprefix("protocol: ") for text in texts])


def _describe_machine(resolved: Sequence[_ResolvedExperiment]) -> str:
    return _join_settings(
        [*_format_group(resolved, "machine"), *_format_group(resolved, "training")]
    )


def _format_group(resolved: Sequence[_ResolvedExperiment], group_name: str) -> list[str]:
    """Format each setting of the attribute `group_name` that is active in any of `resolved`."""
    active_values = [item.experiment.get_active_settings(item.dataset) for item in resolved]
    texts = []
    for setting in list_settings(type(getattr(resolved[0].experiment, group_name))):
        values = [active[setting.name] for active in active_values if setting.name in active]
        fold_values = [
            fold
            for item, active in zip(resolved, active_values, strict=True)
            if setting.name in active and active[setting.name] is None
            for fold in item.fold_values
        ]
        if values:
            texts.append(_format_setting(setting, values, fold_values))
    return texts


def _format_setting(
    setting: Setting, values: Sequence[object], fold_values: Sequence[Mapping[str, Any]]
) -> str:
    """Return the label and the distinct `values` of `setting`. `fold_values` resolve `None`."""
    automatic_text = "auto"
    automatic_values = [
        fold[setting.name]
        for fold in fold_values
        if isinstance(fold.get(setting.name), int | float)
    ]
    if automatic_values:
        limits = min(automatic_values), max(automatic_values)
        limit_texts = dict.fromkeys(
            f"{limit:.3g}" if isinstance(limit, float) else format_setting_value(setting, limit)
            for limit in limits
        )
        automatic_text = f"{' to '.join(limit_texts)} (auto)"
    value_texts = dict.fromkeys(
        automatic_text if value is None else format_setting_value(setting, value)
        for value in values
    )
    return f"{setting.metadata.label.lower()}: {format_list(value_texts, MAX_LISTED_VALUES)}"


def _join_settings(texts: Sequence[str]) -> str:
    text = "; ".join(texts)
    return f"{text[0].upper()}{text[1:]}." if text else ""
