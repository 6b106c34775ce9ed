"""Vary one or two settings over a grid of values."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import isfinite, nan, prod
from typing import Annotated, Any, Self

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.errors import InputError, SettingError
from moe_studio.common.formatting import format_list
from moe_studio.common.notes import Note, serialise_notes
from moe_studio.data.dataset import Dataset
from moe_studio.data.generators import SamplingSettings
from moe_studio.data.load import LoadedData
from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.paired import (
    MIN_RELIABLE_REPEATS,
    compute_resampled_t_interval,
    compute_t_half_width,
)
from moe_studio.experiment.run import compute_mean_and_sd
from moe_studio.experiment.splitting.protocols import EvaluationSettings
from moe_studio.settings import (
    Setting,
    SettingMetadata,
    build_settings,
    find_setting,
    get_active_values,
    get_setting_values,
    list_settings,
    normalise_setting_name,
    settings,
)
from moe_studio.studies.base import RepeatCount, StudyInputs
from moe_studio.studies.trial_study import TrialStudy
from moe_studio.studies.trials import Trial, TrialOutcome

MAX_SWEEP_POINTS = 400
#: The number of folds per grid point in which the effective bound is measured.
EFFECTIVE_FOLDS_PER_POINT = 4
type SweepValue = float | str | bool
_DEFAULT_VALUE_TEXTS = {
    "fuzziness": "1.1, 1.25, 1.5, 2, 3",
    "hidden": "0, 1, 2, 4, 8, 16",
    "gate_hidden": "0, 1, 2, 4, 8",
    "epochs": "2, 5, 10, 25, 50, 100, 200",
    "members": "1, 2, 5, 10, 20, 50",
    "learning_rate": "0.01, 0.1, 0.5, 1, 3",
    "weight_decay": "0, 0.03, 0.1, 0.3, 1, 3",
    "label_noise": "0, 0.05, 0.1, 0.2, 0.3",
    "holdout": "0.1, 0.2, 0.3, 0.4, 0.5",
    "size": "50, 100, 200, 500, 1000",
}


@settings
class SweepSettings:
    """The settings of the Sweep page. An axis is the text "setting = value, value, …"."""

    vary: Annotated[
        str, SettingMetadata("Vary", "A setting and its values, as in experts = 1, 2, 4.")
    ] = ""
    and_also: Annotated[
        str,
        SettingMetadata("And also", "With two, the result is a heat map."),
    ] = ""
    repeats: RepeatCount = 5
    validate: Annotated[
        bool,
        SettingMetadata(
            "Choose on validation rows",
            "In each fold, select the point that does best on a quarter of the training rows, "
            "and give that choice's holdout error. It takes nearly twice as long.",
        ),
    ] = False

    def parse_axes(self, experiment: Experiment) -> dict[str, list[SweepValue]]:
        """Return the values of each varied setting by name, or raise `SettingError`."""
        group_classes = [*map(type, experiment.setting_groups), SamplingSettings]
        axes: dict[str, list[SweepValue]] = {}
        for field_name, axis_text in (("vary", self.vary), ("and_also", self.and_also)):
            if axes and not axis_text:
                continue  # The second axis is optional.
            name, separator, values_text = axis_text.partition("=")
            if not separator:
                raise SettingError(
                    field_name, "a sweep needs a line like “vary: experts = 1, 2, 4”."
                )
            setting = find_setting(name, *group_classes)
            if setting is None:
                labels = ", ".join(
                    valid_setting.metadata.label
                    for group_class in group_classes
                    for valid_setting in list_settings(group_class)
                )
                raise SettingError(
                    field_name,
                    f"there is no setting “{name.strip()}” to vary. "
                    f"The valid settings are {labels}.",
                )
            try:
                axes[setting.name] = parse_sweep_values(setting, values_text)
            except InputError as error:
                raise SettingError(field_name, str(error)) from None
        return axes


class Sweep(TrialStudy):
    """One trial for each point of the grid."""

    key = "sweep"
    settings_class = SweepSettings

    @classmethod
    def from_settings(cls, settings: SweepSettings, inputs: StudyInputs) -> Self:
        inputs.loaded_data.require_dataset()
        base_experiment = inputs.experiment.with_settings({"repeats": settings.repeats})
        axes = settings.parse_axes(base_experiment)
        return cls(build_sweep(inputs.loaded_data, base_experiment, axes, settings.validate).trials)

    @classmethod
    def validate_settings(cls, settings: SweepSettings, experiment: Experiment) -> None:
        settings.parse_axes(experiment)


def get_sweepable_settings(dataset: Dataset, experiment: Experiment) -> dict[str, Setting]:
    """Return the settings that a sweep can vary by name, with the numeric settings first."""
    sampling_names = set(get_active_values(SamplingSettings(), bool(dataset.classes)))
    if not dataset.distribution:
        sampling_names &= {"label_noise"}
    active_names = experiment.get_active_settings(dataset).keys() | sampling_names
    sweepable_settings = [
        setting
        for group in (*experiment.setting_groups, SamplingSettings())
        for setting in list_settings(type(group))
        if setting.name in active_names
        and setting.name != "protocol"
        and not setting.metadata.text_codec
    ]
    return {setting.name: setting for setting in sorted(sweepable_settings, key=is_categorical)}


def is_categorical(setting: Setting) -> bool:
    return setting.type not in (int, float)


def _get_choice_labels(setting: Setting) -> Mapping[Any, str]:
    return setting.choices or {True: "yes", False: "no"}


def format_sweep_value(setting: Setting, value: SweepValue) -> str:
    return _get_choice_labels(setting)[value] if is_categorical(setting) else f"{value:g}"


def parse_sweep_values(setting: Setting, text: str) -> list[SweepValue]:
    """Return the distinct values in `text`: numbers in ascending order, choices in input order."""
    if not is_categorical(setting):
        return [*parse_numeric_values(text)]
    values_by_name = {
        normalise_setting_name(str(name)): value
        for value, label in _get_choice_labels(setting).items()
        for name in (label, value)
    }
    tokens = [token.strip() for token in re.split("[,;]", text) if token.strip()]
    requirement = f"{setting.metadata.label} takes {_format_choices(setting)}"
    if not tokens:
        raise InputError(f"{requirement}.")
    unknown_tokens = [
        token for token in tokens if normalise_setting_name(token) not in values_by_name
    ]
    if unknown_tokens:
        raise InputError(f"{requirement}, and not {format_list(unknown_tokens)}.")
    return list(dict.fromkeys(values_by_name[normalise_setting_name(token)] for token in tokens))


def _format_choices(setting: Setting) -> str:
    return ", ".join(setting.choices or ("yes", "no"))


def format_default_values(setting: Setting, dataset: Dataset, experiment: Experiment) -> str:
    """Return the comma-separated values that the Sweep page suggests for `setting`."""
    if is_categorical(setting):
        return _format_choices(setting)
    if setting.name == "train_rows":
        train_fraction = experiment.evaluation.resolve_for_dataset(dataset).train_fraction
        max_row_count = len(dataset.y) * train_fraction
        row_counts = (max(2, int(max_row_count / divisor)) for divisor in (16, 8, 4, 2, 1))
        return ", ".join(map(str, dict.fromkeys(row_counts)))
    if setting.name in _DEFAULT_VALUE_TEXTS:
        return _DEFAULT_VALUE_TEXTS[setting.name]
    minimum = setting.metadata.minimum or 0
    maximum = setting.metadata.maximum or 0
    values = (minimum + setting.metadata.step * index for index in range(6))
    return ", ".join(f"{value:g}" for value in values if value <= maximum)


def parse_numeric_values(text: str) -> list[float]:
    """Return the distinct numbers in `text`, in ascending order.

    Commas separate the values, unless `text` has semicolons: then a comma is a decimal separator.
    """
    if ";" in text:
        text = re.sub(r"(?<![\d,.])(\d+),(\d+)(?![\d.]|,\d)", r"\1.\2", text)
    elif _has_ambiguous_commas(text):
        raise InputError(
            "Are those commas decimal marks? Write 0.1, 0.5 with points, or 0,1; 0,5 with "
            "semicolons between the values."
        )
    values = []
    for token in text.replace(",", " ").replace(";", " ").split():
        try:
            value = float(token)
        except ValueError:
            value = nan
        if not isfinite(value):
            raise InputError(f"A sweep takes numbers, such as 1, 2, 4, and not {token}.")
        values.append(value)
    if not values:
        raise InputError("A sweep needs some values, such as 1, 2, 4.")
    return [int(value) if value % 1 == 0 else value for value in sorted(set(values))]


def _has_ambiguous_commas(text: str) -> bool:
    """Return whether `text` looks like space-separated numbers with decimal commas."""
    tokens = re.split(r",?\s+", text.strip())
    decimal_tokens = [token for token in tokens if re.fullmatch(r"\d+,\d+", token)]
    has_leading_zero = any(token.startswith("0,") for token in decimal_tokens)
    return len(decimal_tokens) > 1 or (len(tokens) > 1 and has_leading_zero)


def build_sweep(
    loaded_data: LoadedData,
    base_experiment: Experiment,
    axes: Mapping[str, Sequence[SweepValue]],
    uses_validation: bool = False,
) -> Sweep:
    """Return a sweep over the product of `axes`, which maps setting names to their values.

    A point with invalid values becomes a trial with an `error_message`.
    """
    settings_by_name = get_sweepable_settings(loaded_data.require_dataset(), base_experiment)
    _validate_axes(axes, settings_by_name, uses_validation)
    trials = []
    for point in product(*axes.values()):
        varied_settings = dict(zip(axes, point, strict=True))
        label = ", ".join(
            _format_assignment(settings_by_name[name], value)
            for name, value in varied_settings.items()
        )
        try:
            build_settings(SamplingSettings, varied_settings)  # Validates the sampling values.
            trial = Trial(
                label=label,
                loaded_data=loaded_data,
                experiment=base_experiment.with_settings(varied_settings),
                varied_settings=varied_settings,
                effective_bound_fold_count=EFFECTIVE_FOLDS_PER_POINT,
                uses_validation=uses_validation,
            )
        except InputError as error:
            trial = Trial(
                label=label,
                loaded_data=loaded_data,
                experiment=base_experiment,
                varied_settings=varied_settings,
                error_message=str(error),
            )
        trials.append(trial)
    return Sweep(tuple(trials))


def _format_assignment(setting: Setting, value: SweepValue) -> str:
    return f"{setting.metadata.label} {format_sweep_value(setting, value)}"


def _validate_axes(
    axes: Mapping[str, Sequence[SweepValue]],
    settings_by_name: Mapping[str, Setting],
    uses_validation: bool,
) -> None:
    """Raise `InputError` unless `axes` form a valid grid of the settings in `settings_by_name`."""
    if not 1 <= len(axes) <= 2:
        raise InputError("A sweep varies one setting, or two different ones.")
    unknown_names = [name for name in axes if name not in settings_by_name]
    if unknown_names:
        raise SettingError(
            "vary",
            f"With these settings {format_list(unknown_names)} cannot be varied. "
            f"Try {format_list(settings_by_name, 20)}.",
        )
    point_count = prod(map(len, axes.values()))
    if point_count > MAX_SWEEP_POINTS:
        raise SettingError(
            "vary", f"This sweep has {point_count:,} points, and the limit is {MAX_SWEEP_POINTS}."
        )
    row_settings = get_setting_values(EvaluationSettings()) | get_setting_values(SamplingSettings())
    for name in axes:
        if uses_validation and name in row_settings:
            raise SettingError(
                "validate",
                f"{settings_by_name[name].metadata.label} changes the rows themselves, so "
                "validation rows cannot choose it.",
            )


@dataclass(frozen=True, eq=False)
class ValidationSelection:
    """The result of selecting a grid point in each fold by its validation error."""

    #: The index of the point with the lowest validation error in each fold.
    point_indices: list[int]
    #: The selected point's holdout error in each fold, after training on all training rows.
    holdout_errors: Array
    #: The holdout error over all folds.
    error: float


def select_by_validation(study: Sweep) -> ValidationSelection | None:
    """Select each fold's best point, the first in a tie. Return `None` if none is validated."""
    validated_indices = [
        index for index, outcome in enumerate(study.outcomes) if outcome.validation_errors
    ]
    if not validated_indices:
        return None
    outcomes = [study.outcomes[index] for index in validated_indices]
    best_positions = np.argmin([outcome.validation_errors for outcome in outcomes], axis=0)
    holdout_errors = np.array([outcome.holdout_errors for outcome in outcomes])
    selected_errors = holdout_errors[best_positions, np.arange(len(best_positions))]
    return ValidationSelection(
        point_indices=[validated_indices[position] for position in best_positions],
        holdout_errors=selected_errors,
        error=outcomes[0].average_errors(selected_errors),
    )


def estimate_half_width(
    outcome: TrialOutcome, values: Array, is_classification: bool | None = None
) -> float:
    """Return the half-width of the 95 % interval of the mean of `values`, one for each fold.

    Pass `is_classification` if `values` are holdout errors: the interval is then no narrower than
    the effective number of holdout rows allows. With fewer than `MIN_RELIABLE_REPEATS` repeats the
    t interval over folds is unreliable, so their standard deviation is used instead.
    """
    min_half_width = 0.0
    if is_classification is not None:
        sample_size = outcome.sample_size
        error = outcome.average_errors(values)
        variance = max(error * (1 - error), 1 / sample_size) if is_classification else error**2 / 2
        min_half_width = compute_t_half_width(variance / sample_size, sample_size)
    if outcome.repeat_numbers.max() < MIN_RELIABLE_REPEATS:
        _, fold_sd = compute_mean_and_sd(values)
        return max(min_half_width, fold_sd)
    interval = compute_resampled_t_interval(values, outcome.holdout_ratio)
    return max(min_half_width, interval.high - float(values.mean()))


def summarise_sweep(study: Sweep, notes: Sequence[Note] = ()) -> dict[str, Any]:
    """Return the JSON object that `moe-studio sweep --json` prints."""
    points = [
        _summarise_point(trial, outcome)
        for trial, outcome in zip(study.trials, study.outcomes, strict=True)
    ]
    selection = select_by_validation(study)
    return {
        "points": points,
        "choice": _summarise_selection(study, selection) if selection else None,
    } | serialise_notes([*notes, *study.notes])


def _summarise_point(trial: Trial, outcome: TrialOutcome) -> dict[str, Any]:
    if outcome.summary:
        results = outcome.summary.to_document()
    else:
        results = {
            "error": None,
            "error_sd": None,
            "bound": None,
            "doubts": [],
            "notes": [outcome.error_message],
            "folds": [],
        }
    active_settings = trial.experiment.get_active_settings(trial.loaded_data.require_dataset())
    return results | {
        "settings": active_settings | trial.varied_settings,
        "problem": outcome.error_message or None,
    }


def _summarise_selection(study: Sweep, selection: ValidationSelection) -> dict[str, Any]:
    _, error_sd = compute_mean_and_sd(selection.holdout_errors)
    folds = [
        {"settings": study.trials[index].varied_settings, "error": float(error)}
        for index, error in zip(selection.point_indices, selection.holdout_errors, strict=True)
    ]
    return {"error": selection.error, "error_sd": error_sd, "folds": folds}
