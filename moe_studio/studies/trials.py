"""One experiment of a study, and the results that the study retains."""

from dataclasses import dataclass, field, replace
from math import nan
from typing import Any, Self

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.errors import InputError
from moe_studio.common.notes import Note
from moe_studio.data.dataset import Dataset
from moe_studio.data.generators import generate_dataset
from moe_studio.data.load import LoadedData, wrap_dataset
from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.paired import DifferenceInterval
from moe_studio.experiment.pooling import pool_rmse
from moe_studio.experiment.run import Run
from moe_studio.experiment.splitting.splits import VALIDATION_FRACTION
from moe_studio.experiment.summary import RunSummary
from moe_studio.learning.bound import ORIGINAL_DIVISOR, Bound
from moe_studio.machines.framework.base import MAX_HIDDEN_UNITS
from moe_studio.settings import build_settings, get_setting_values


@dataclass(frozen=True, eq=False)
class Trial:
    """One experiment of a study."""

    label: str
    loaded_data: LoadedData
    experiment: Experiment
    #: The setting values that distinguish this trial from the study's other trials.
    varied_settings: dict[str, Any] = field(default_factory=dict)
    #: The reason why the trial cannot run, if that is known before training.
    error_message: str = ""
    #: For a single network: the earlier trial whose parameter count the network must match.
    size_reference_index: int | None = None
    #: The earlier trial, on the same splits, with which this trial's error is compared.
    reference_index: int | None = None
    #: The number of leading folds in which γ is measured, which can take longer than training.
    effective_bound_fold_count: int = 0
    #: Whether each fold is also trained on a subset of its training rows and validated on the rest.
    uses_validation: bool = False

    def __post_init__(self) -> None:
        dataset = self.loaded_data.dataset
        if dataset and not self.error_message and not self.experiment.has_holdout(dataset):
            raise InputError(
                "A study compares holdout errors, and these settings hold no rows out. Choose "
                "another protocol, or a holdout fraction above 0."
            )

    def with_parameter_count(self, parameter_count: float) -> Trial:
        """Return a copy whose network has approximately `parameter_count` weights."""
        dataset = self.loaded_data.require_dataset()
        _, input_count, output_count = self.experiment.estimate_fold_shape(dataset)
        weights_per_hidden_unit = input_count + 1 + output_count
        hidden_count = round((parameter_count - output_count) / weights_per_hidden_unit)
        hidden_count = min(MAX_HIDDEN_UNITS, max(1, hidden_count))
        experiment = self.experiment.with_settings({"hidden": hidden_count})
        return replace(self, label=f"One network, {hidden_count} hidden", experiment=experiment)

    def build_data(self) -> LoadedData:
        """Return the data, regenerated or with label noise if `varied_settings` require that."""
        dataset = self.loaded_data.require_dataset()
        source = self.loaded_data.source
        sampling_values = get_setting_values(source.sampling)
        changes = {
            name: value for name, value in self.varied_settings.items() if name in sampling_values
        }
        if not changes:
            return self.loaded_data
        sampling = build_settings(type(source.sampling), sampling_values | changes)
        if dataset.distribution:
            return wrap_dataset(
                generate_dataset(source.name, sampling), replace(source, sampling=sampling)
            )
        return wrap_dataset(_add_label_noise(dataset, sampling.label_noise))

    @property
    def estimated_seconds(self) -> float:
        """The estimated run time on one core."""
        dataset = self.loaded_data.require_dataset()
        if self.error_message:
            return 0.0
        size_factor = float(self.varied_settings.get("size", len(dataset.y))) / len(dataset.y)
        validation_factor = 2 - VALIDATION_FRACTION if self.uses_validation else 1
        return validation_factor * size_factor * self.experiment.estimate_seconds(dataset)


@dataclass(frozen=True, eq=False)
class TrialOutcome:
    """The results of a trial, without its trained models."""

    #: `None` if the trial failed with `error_message`.
    summary: RunSummary | None = None
    #: The bound of each fold, if the machine has one.
    bounds: tuple[Bound, ...] = ()
    #: The mean number of weights of a fold's model.
    parameter_count: float = 0.0
    elapsed_seconds: float = 0.0
    error_message: str = ""
    notes: tuple[Note, ...] = ()
    #: The holdout error minus that of the trial at `Trial.reference_index`.
    difference: DifferenceInterval | None = None
    #: Each fold's error on its validation rows, if `Trial.uses_validation` is set.
    validation_errors: tuple[float, ...] = ()
    #: Whether the errors are RMSEs that `summary` pools. Formats 1 and 2 have means of folds.
    is_pooled_rmse: bool = False
    #: The effective sample size of the first repeat's holdout rows, if they are dependent.
    effective_size: float | None = None
    #: The weight decay of each fold, if the machine has networks.
    weight_decays: tuple[float, ...] = ()

    @classmethod
    def from_run(cls, run: Run, elapsed_seconds: float) -> Self:
        return cls(
            bounds=tuple(filter(None, (fold.get_bound() for fold in run.folds))),
            parameter_count=float(np.mean([fold.model.parameter_count for fold in run.folds])),
            summary=RunSummary.from_run(run),
            elapsed_seconds=elapsed_seconds,
            notes=run.notes,
            is_pooled_rmse=not run.dataset.classes,
            weight_decays=tuple(
                fold.resolve_weight_decay(run.experiment.training)
                for fold in run.folds
                if run.experiment.machine.has_networks
            ),
        )

    def require_summary(self) -> RunSummary:
        """Return `summary`, or raise `InputError` with `error_message` if the trial failed."""
        if self.summary is None:
            raise InputError(self.error_message)
        return self.summary

    @property
    def error(self) -> float:
        """The holdout error over all folds, or NaN if no rows were held out."""
        error = self.require_summary().error
        return nan if error is None else error

    @property
    def error_sd(self) -> float:
        """The standard deviation of `holdout_errors`, or NaN if no rows were held out."""
        error_sd = self.require_summary().error_sd
        return nan if error_sd is None else error_sd

    @property
    def baseline_error(self) -> float | None:
        """The baseline's holdout error, or `None` for an outcome that was saved in format 1."""
        errors = [fold.baseline_error for fold in self.require_summary().folds]
        return None if None in errors else self.average_errors(np.array(errors))

    @property
    def holdout_errors(self) -> Array:
        """The holdout error of each fold."""
        return np.array([fold.error for fold in self.require_summary().folds], float)

    @property
    def train_errors(self) -> Array:
        """The training error of each fold."""
        return np.array([fold.train_error for fold in self.require_summary().folds])

    @property
    def holdout_row_counts(self) -> Array:
        """The number of holdout rows of each fold."""
        return np.array([fold.holdout_row_count for fold in self.require_summary().folds])

    @property
    def train_row_counts(self) -> Array:
        """The number of training rows of each fold."""
        return np.array([fold.train_row_count for fold in self.require_summary().folds])

    @property
    def repeat_numbers(self) -> Array:
        """The repeat that each fold belongs to, counted from 1."""
        return np.array([fold.repeat_number for fold in self.require_summary().folds])

    @property
    def holdout_ratio(self) -> float:
        """The number of holdout rows per training row."""
        return float(self.holdout_row_counts.sum() / self.train_row_counts.sum())

    @property
    def sample_size(self) -> float:
        """The effective number of independent holdout rows in one repeat, at least 2."""
        row_count = self.holdout_row_counts[self.repeat_numbers == 1].sum()
        return max(2.0, float(self.effective_size or row_count))

    @property
    def effective_bound_totals(self) -> Array:
        """The effective bound of each fold in which γ was measured."""
        effective_bounds = (bound.effective_bound for bound in self.bounds)
        return np.array(
            [bound.compute_total(ORIGINAL_DIVISOR) for bound in effective_bounds if bound]
        )

    def compute_bound_totals(self, divisor: float) -> Array:
        """Return the bound of each fold, with the weight counts divided by `divisor`."""
        return np.array([bound.compute_total(divisor) for bound in self.bounds])

    def average_errors(self, errors: Array, on_training_rows: bool = False) -> float:
        """Combine `errors`, one for each fold, as the errors in `summary` are combined."""
        if not self.is_pooled_rmse:
            return float(np.mean(errors))
        row_counts = self.train_row_counts if on_training_rows else self.holdout_row_counts
        return float(pool_rmse(errors, row_counts, self.repeat_numbers))


def _add_label_noise(dataset: Dataset, flip_probability: float) -> Dataset:
    """Return `dataset` with each label changed to another class with `flip_probability`.

    The seed is fixed, so a higher probability flips a superset of the rows.
    """
    rng = np.random.default_rng(0)
    row_count = len(dataset.y)
    class_count = len(dataset.classes)
    flipped_mask = rng.random(row_count) < flip_probability
    class_offsets = rng.integers(1, class_count, row_count)
    return replace(
        dataset,
        y=(dataset.y + flipped_mask * class_offsets) % class_count,
        flipped_mask=flipped_mask,
        name=f"{dataset.name}, {flip_probability:.0%} mislabelled",
    )
