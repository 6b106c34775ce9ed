"""The results of an experiment on a data set: runs, folds and their measurements."""

from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from moe_studio.common.arrays import Array, select_spaced_indices
from moe_studio.common.notes import Note, sort_by_severity
from moe_studio.common.tasks import Task
from moe_studio.data.dataset import Dataset
from moe_studio.data.preprocessing import PreparedRows, Preprocessor
from moe_studio.data.sampling.units import SamplingUnits
from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.pooling import pool_rmse
from moe_studio.experiment.splitting.protocols import build_sampling_units
from moe_studio.experiment.splitting.splits import Split
from moe_studio.learning.bound import Bound
from moe_studio.learning.training.blas import SINGLE_BLAS_THREAD
from moe_studio.learning.training.job import TrainingSettings
from moe_studio.machines.framework.capabilities import BoundedModel
from moe_studio.machines.framework.model import MetricTrace, Model

#: The maximum number of rows that are used to match experts across folds.
MAX_MATCHING_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Measurement:
    """The metrics of one fold at one step of the timeline."""

    train_trace: MetricTrace
    #: `None` if there are no holdout rows.
    holdout_trace: MetricTrace | None
    bound: Bound | None

    @property
    def evaluation_trace(self) -> MetricTrace:
        """The trace of the split's `evaluation_indices`."""
        return self.holdout_trace or self.train_trace

    @property
    def error(self) -> float:
        return float(self.evaluation_trace.error)


@dataclass(frozen=True, eq=False)
class Fold:
    """One split of the rows, and the model that was trained on it."""

    dataset: Dataset
    split: Split
    preprocessor: Preprocessor
    model: Model
    measurements: dict[int, Measurement] = field(default_factory=dict, repr=False)
    #: The bounds that include effective weight counts, by step.
    effective_bounds: dict[int, Bound] = field(default_factory=dict, repr=False)
    _diagnostics_cache: dict[int, object] = field(default_factory=dict, init=False, repr=False)
    _assignment_cache: dict[int, Array | None] = field(default_factory=dict, init=False, repr=False)

    def prepare_rows(self) -> tuple[PreparedRows, PreparedRows]:
        """Return the preprocessed training rows and holdout rows.

        They are not cached, because a run may have thousands of folds.
        """
        train_rows = self.preprocessor.transform_rows(self.dataset, self.split.train_indices)
        holdout_rows = self.preprocessor.transform_rows(self.dataset, self.split.holdout_indices)
        return train_rows, holdout_rows

    def measure(self, step: int | None = None) -> Measurement:
        """Return the cached measurement at `clamp_step(step)`, computing it if necessary."""
        step = self.clamp_step(step)
        if step not in self.measurements:
            self.measure_steps(range(step, step + 1), self.prepare_rows())
        return self.measurements[step]

    def get_bound(self, step: int | None = None) -> Bound | None:
        """Return the bound at `step`, including γ if `measure_effective_bound` has computed it."""
        return self.effective_bounds.get(self.clamp_step(step)) or self.measure(step).bound

    def needs_effective_bound(self, step: int | None = None) -> bool:
        return (
            self.clamp_step(step) not in self.effective_bounds
            and self.measure(step).bound is not None
        )

    def resolve_weight_decay(self, training: TrainingSettings) -> float:
        """Return the weight decay with which this fold's networks were trained."""
        # Without a search, it depends on the input and class counts only, so one row is enough.
        first_row = self.preprocessor.transform_rows(self.dataset, self.split.train_indices[:1])
        rule_decay = training.resolve_weight_decay(first_row)
        return self.model.resolved_settings.get("weight_decay", rule_decay)

    def measure_effective_bound(
        self, training: TrainingSettings, step: int | None = None
    ) -> Task[None]:
        """Compute the effective weight counts γ at `step`, and cache them in `effective_bounds`."""
        if not isinstance(self.model, BoundedModel):
            return
        step = self.clamp_step(step)
        if step in self.effective_bounds:
            return
        bound = self.measure(step).bound
        if bound is None:
            return
        rows = self.preprocessor.transform_rows(self.dataset, self.split.train_indices)
        weight_decay = self.resolve_weight_decay(training)
        with SINGLE_BLAS_THREAD:
            task = self.model.compute_effective_bound(bound, step, rows, weight_decay)
            self.effective_bounds[step] = yield from task

    def assign_experts(self) -> Array | None:
        """Return the expert index of each row of a sample that is the same in every fold."""
        step_count = self.model.step_count
        if step_count not in self._assignment_cache:
            row_indices = select_spaced_indices(len(self.dataset.y), MAX_MATCHING_ROWS)
            x = self.preprocessor.transform_inputs(self.dataset.x[row_indices])
            self._assignment_cache[step_count] = self.model.assign_experts(x)
        return self._assignment_cache[step_count]

    def compute_row_losses(self, step: int | None = None) -> Array:
        """Return each holdout row's 0-1 loss, or its squared error for regression."""
        step = self.clamp_step(step)
        measurement = self.measurements.get(step)
        if measurement and measurement.holdout_trace and measurement.holdout_trace.row_losses.size:
            return measurement.holdout_trace.row_losses
        rows = self.preprocessor.transform_rows(self.dataset, self.split.holdout_indices)
        return rows.compute_row_losses(self.model.build_committee(step)(rows.x))

    @cached_property
    def baseline_prediction(self) -> float:
        """The majority class of the split's baseline rows, or the mean of its training rows."""
        y = self.dataset.y
        if not self.dataset.classes:
            return float(y[self.split.train_indices].mean())
        row_indices = self.split.baseline_rows
        return float(
            np.bincount(
                y[self.split.train_indices if row_indices is None else row_indices]
            ).argmax()
        )

    def compute_baseline_losses(self) -> Array:
        """Return each evaluation row's 0-1 loss or squared error under `baseline_prediction`."""
        residuals = self.dataset.y[self.split.evaluation_indices] - self.baseline_prediction
        return np.asarray(residuals != 0 if self.dataset.classes else np.square(residuals))

    @cached_property
    def baseline_error(self) -> float:
        return float(self.compute_baseline_losses().mean() ** (1 if self.dataset.classes else 0.5))

    def compute_diagnostics(self, step: int | None = None) -> object:
        """Return the model-specific error diagnostics on the evaluation rows, cached by step."""
        step = self.clamp_step(step)
        if step not in self._diagnostics_cache:
            rows = self.preprocessor.transform_rows(self.dataset, self.split.evaluation_indices)
            self._diagnostics_cache[step] = self.model.compute_diagnostics(step, rows)
        return self._diagnostics_cache[step]

    def clamp_step(self, step: int | None) -> int:
        """Return `step`, limited to the last available step. `None` means the last step."""
        last_step = self.model.step_count - 1
        return last_step if step is None else min(step, last_step)

    def measure_steps(
        self, steps: range, prepared_rows: tuple[PreparedRows, PreparedRows]
    ) -> list[Measurement]:
        """Return the measurements at `steps`, computing uncached ones in batches."""
        train_rows, holdout_rows = prepared_rows
        missing_steps = [step for step in steps if step not in self.measurements]
        if missing_steps:
            batch_size = self.model.get_trace_batch_size(max(len(train_rows), len(holdout_rows)))
            stop = missing_steps[-1] + 1
            for start in range(missing_steps[0], stop, batch_size):
                self._measure_batch(start, min(start + batch_size, stop), train_rows, holdout_rows)
        return [self.measurements[step] for step in steps]

    def _measure_batch(
        self, start: int, stop: int, train_rows: PreparedRows, holdout_rows: PreparedRows
    ) -> None:
        """Cache the measurements of the steps from `start` to `stop - 1`."""
        train_traces = self.model.compute_trace(slice(start, stop), train_rows)
        holdout_traces = None
        if len(holdout_rows):
            holdout_traces = self.model.compute_trace(slice(start, stop), holdout_rows)
        for offset in range(stop - start):
            train_trace = train_traces.select_step(offset)
            holdout_trace = None if holdout_traces is None else holdout_traces.select_step(offset)
            bound = None
            if isinstance(self.model, BoundedModel):
                bound = self.model.compute_bound(train_trace)
            self.measurements[start + offset] = Measurement(train_trace, holdout_trace, bound)


@dataclass(frozen=True, eq=False)
class Run:
    """The current state of a run. The first `finished_count` folds are fully trained."""

    dataset: Dataset
    experiment: Experiment
    folds: tuple[Fold, ...]
    finished_count: int
    #: From 0 to 1.
    progress: float
    #: The notes that apply to all folds.
    general_notes: tuple[Note, ...]

    @property
    def fold_count(self) -> int:
        return self.experiment.count_folds(self.dataset)

    @property
    def is_complete(self) -> bool:
        return self.finished_count == self.fold_count

    @property
    def has_holdout(self) -> bool:
        return self.experiment.has_holdout(self.dataset)

    @property
    def split_name(self) -> str:
        """The name of the rows whose error is reported: "holdout" or "training"."""
        return "holdout" if self.has_holdout else "training"

    @property
    def sampling_units(self) -> SamplingUnits:
        return build_sampling_units(self.dataset, self.experiment.evaluation)

    @property
    def error(self) -> float:
        """The error of the finished folds, combined by `average_fold_errors`."""
        folds = self.folds[: self.finished_count]
        return float(average_fold_errors(folds, [fold.measure().error for fold in folds]))

    @property
    def element_count(self) -> int:
        """The approximate number of array elements that the run holds."""
        _, input_count, output_count = self.experiment.estimate_fold_shape(self.dataset)
        weight_count = sum(
            architecture.weight_count
            for architecture, _ in self.experiment.machine.list_architectures(
                input_count, output_count
            )
        )
        model = self.folds[0].model
        if model.is_sequential:
            elements_per_model = 6 * model.parameter_count
        else:
            elements_per_model = weight_count * model.step_count
        return len(self.folds) * (elements_per_model + len(self.dataset.y))

    def measure_effective_bounds(self) -> Generator[float]:
        """Compute γ at the last step of each finished fold, yielding the progress from 0 to 1."""
        for index, fold in enumerate(self.folds[: self.finished_count]):
            for _ in fold.measure_effective_bound(self.experiment.training):
                yield index / self.finished_count

    def is_result_of(self, dataset: Dataset | None, experiment: Experiment) -> bool:
        return self.dataset is dataset and self.experiment == experiment

    def with_notes(self, notes: Iterable[Note]) -> Run:
        return replace(self, general_notes=(*notes, *self.general_notes))

    @property
    def notes(self) -> tuple[Note, ...]:
        """All notes of the data set, the run and its folds, in descending severity.

        A note that only some folds have is prefixed with their count.
        """
        fold_count = len(self.folds)
        note_counts = Counter(
            note for fold in self.folds for note in dict.fromkeys(fold.model.notes)
        )
        fold_notes = (
            note
            if count == fold_count
            else replace(note, text=f"In {count} of {fold_count} folds: {note.text}")
            for note, count in note_counts.items()
        )
        return sort_by_severity([*self.dataset.notes, *self.general_notes, *fold_notes])


def average_fold_errors(
    folds: Sequence[Fold],
    errors: Sequence[float] | Sequence[Array] | Array,
    on_training_rows: bool = False,
) -> Array:
    """Combine `errors`, one entry for each of `folds`: the mean of error rates, or the pooled RMSE.

    The errors are those of each fold's evaluation rows, unless `on_training_rows` is set.
    """
    if folds[0].dataset.classes:
        return np.asarray(np.mean(errors, axis=0))
    row_counts = [
        len(fold.split.train_indices if on_training_rows else fold.split.evaluation_indices)
        for fold in folds
    ]
    return pool_rmse(errors, row_counts, [fold.split.repeat_index for fold in folds])


def compute_mean_and_sd(values: list[float] | Array) -> tuple[float, float]:
    """Return the mean and the sample standard deviation, which is 0 for a single value."""
    return float(np.mean(values)), float(np.std(values, ddof=1)) if len(values) > 1 else 0.0
