"""The selection of the automatic weight decay by cross-validation within a fold's training rows.

The search trains a reference machine of a fixed size for a fixed number of epochs. Its result
therefore does not depend on the experts, hidden units, epochs or optimiser, and can be cached.
"""

from collections.abc import Generator, Hashable, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from threading import Lock

import numpy as np
from cachetools import LRUCache

from moe_studio.common.arrays import Array
from moe_studio.common.tasks import Task
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.data.sampling.units import RowSplit, SamplingUnits
from moe_studio.learning.training.blas import SINGLE_BLAS_THREAD
from moe_studio.learning.training.job import TrainingJob, TrainingSettings
from moe_studio.learning.training.loop import train_jobs
from moe_studio.machines.adaboost import AdaBoost
from moe_studio.machines.framework.base import FitContext, FitTask, Machine
from moe_studio.machines.framework.committee import normalise_outputs
from moe_studio.machines.framework.model import Model
from moe_studio.machines.mixture import BaseMixture, SoftmaxMixture
from moe_studio.machines.single import SingleNetwork
from moe_studio.machines.stacking import Stacking

INNER_FOLD_COUNT = 3
#: Outside these limits the rule of `TrainingSettings.resolve_weight_decay` applies.
MIN_SEARCH_INPUTS = 3
MIN_SEARCH_ROWS = 20
MAX_CLASSIFICATION_ROWS = 1_000
MAX_REGRESSION_ROWS = 2_000
MAX_SEARCH_ELEMENTS = 200_000
#: The search did not lower the error of these machines.
UNSEARCHED_MACHINES = AdaBoost, Stacking
CROSS_ENTROPY_DECAYS = 0.03, 0.1, 0.3, 1.0, 3.0, 10.0
SQUARED_ERROR_DECAYS = 0.003, 0.01, 0.03, 0.1, 0.3, 1.0
REGRESSION_DECAYS = 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0
#: Probabilities are clipped to this, so that a class that an inner fold lacks has a finite loss.
MIN_PROBABILITY = 1e-3
#: The key of the search's random stream, which no machine uses.
_RNG_KEY = 99

#: Yields the jobs that must be trained before it resumes, or `None` at a cancellation point.
type _SearchTask[T] = Generator[Sequence[TrainingJob] | None, None, T]


@dataclass(frozen=True, eq=False)
class ValidationCurve:
    """The validation loss of a reference machine at each candidate weight decay."""

    reference_machine: Machine
    inner_fold_count: int
    #: In ascending order.
    weight_decays: Array
    #: The mean cross-entropy, or the mean squared error of the standardised target.
    losses: Array
    #: The standard error of each loss's paired difference from the lowest loss.
    standard_errors: Array
    #: The value of `TrainingSettings.resolve_weight_decay`, which is one of `weight_decays`.
    rule_decay: float
    is_classification: bool

    @property
    def selected_decay(self) -> float:
        """The weight decay that the curve supports.

        Regression takes the largest value within one standard error of the lowest loss.
        Classification keeps `rule_decay` if that is within one, and otherwise takes the best.
        """
        close_decays = self.weight_decays[self.losses <= self.losses.min() + self.standard_errors]
        if not self.is_classification:
            return float(close_decays.max())
        if self.rule_decay in close_decays:
            return self.rule_decay
        return float(self.weight_decays[self.losses.argmin()])


CURVE_CACHE = LRUCache[Hashable, ValidationCurve](5_000)
_CACHE_LOCK = Lock()


def is_decay_searched(
    machine: Machine,
    training: TrainingSettings,
    row_count: int,
    input_count: int,
    output_count: int,
) -> bool:
    """Return whether a fold of this shape selects its weight decay by cross-validation."""
    max_rows = MAX_CLASSIFICATION_ROWS if output_count > 1 else MAX_REGRESSION_ROWS
    return (
        training.weight_decay is None
        and machine.has_networks
        and not isinstance(machine, UNSEARCHED_MACHINES)
        and input_count >= MIN_SEARCH_INPUTS
        and MIN_SEARCH_ROWS <= row_count <= max_rows
        and row_count * input_count <= MAX_SEARCH_ELEMENTS
    )


@dataclass(frozen=True)
class DecaySearchFitter:
    """Fits `machine`, after selecting its weight decay wherever `is_decay_searched`."""

    machine: Machine

    def fit(self, context: FitContext) -> FitTask:
        rows = context.rows
        curve = None
        if is_decay_searched(
            self.machine, context.training, len(rows), rows.input_count, rows.output_count
        ):
            curve = yield from _search_decay(self.machine, context)
        if curve is None:
            yield from self.machine.fit(context)
            return
        weight_decay = curve.selected_decay
        for event in self.machine.fit(context.with_weight_decay(weight_decay)):
            if isinstance(event, Model):
                event.resolved_settings["weight_decay"] = weight_decay
            yield event


def compute_validation_curve(machine: Machine, context: FitContext) -> Task[ValidationCurve | None]:
    """Return the curve that `DecaySearchFitter` uses, or `None` if there are no inner folds."""
    search = _search_decay(machine, context)
    with SINGLE_BLAS_THREAD:
        while True:
            try:
                jobs = next(search)
            except StopIteration as stop:
                curve: ValidationCurve | None = stop.value
                return curve
            yield from train_jobs(jobs or ())
            yield


def estimate_search_seconds(
    machine: Machine,
    training: TrainingSettings,
    row_count: int,
    input_count: int,
    output_count: int,
) -> float:
    """Return the approximate time of one fold's search, if its result is not cached."""
    if not is_decay_searched(machine, training, row_count, input_count, output_count):
        return 0.0
    reference_machine, reference_training = _select_reference(machine, training, output_count)
    stacked_row_count = row_count * (INNER_FOLD_COUNT - 1) * len(REGRESSION_DECAYS)
    return reference_machine.estimate_seconds(
        stacked_row_count, input_count, output_count, reference_training
    )


def _select_reference(
    machine: Machine, training: TrainingSettings, output_count: int
) -> tuple[Machine, TrainingSettings]:
    """Return the machine that the search for `machine` trains, and its training settings."""
    if isinstance(machine, BaseMixture):
        # A mixture's loss has another scale than a network's, and so has its best weight decay.
        mixture = SoftmaxMixture(objective=machine.objective)
        return mixture, TrainingSettings(epochs=100, outputs=training.outputs)
    epoch_count = 50 if output_count > 1 else 100  # Regression converges more slowly.
    return SingleNetwork(), TrainingSettings(epochs=epoch_count, outputs=training.outputs)


def _search_decay(machine: Machine, context: FitContext) -> _SearchTask[ValidationCurve | None]:
    """Return the cached or computed curve of the reference machine for `machine`."""
    reference_machine, training = _select_reference(
        machine, context.training, context.rows.output_count
    )
    context = replace(context, training=training, snapshot_count=2)
    cache_key = reference_machine, training, _compute_context_key(context)
    with _CACHE_LOCK:
        curve = CURVE_CACHE.get(cache_key)
    if curve is not None:
        return curve
    rows = context.rows
    rng = context.make_rng(_RNG_KEY)
    splits = [*context.sampling_units.make_folds(rows.y, rows.class_count, INNER_FOLD_COUNT, rng)]
    if not splits:
        return None
    curve = yield from _cross_validate(reference_machine, context, splits)
    with _CACHE_LOCK:
        CURVE_CACHE[cache_key] = curve
    return curve


def _compute_context_key(context: FitContext) -> Hashable:
    """Return a key for the rows, their sampling units and the seed of `context`."""
    rows = context.rows
    units = context.sampling_units
    digests = [
        None if array is None else sha256(array.tobytes()).digest()
        for array in (rows.x, rows.y, units.labels, units.time_ranks)
    ]
    seed_components = context.get_seed_components()
    return *digests, units.stratify_by_size, rows.class_count, rows.target_limits, *seed_components


def _cross_validate(
    machine: Machine, context: FitContext, splits: Sequence[RowSplit]
) -> _SearchTask[ValidationCurve]:
    """Train `machine` on each of `splits` with each candidate weight decay."""
    rows = context.rows
    is_squared_error = isinstance(machine, BaseMixture) and machine.objective == "squared"
    rule_decay = context.training.resolve_weight_decay(rows, is_squared_error)
    candidates: Sequence[float] = REGRESSION_DECAYS
    if rows.class_count:
        is_squared_error |= context.training.outputs == "logistic"
        candidates = SQUARED_ERROR_DECAYS if is_squared_error else CROSS_ENTROPY_DECAYS
    weight_decays = np.unique([*candidates, rule_decay])
    models_by_split: list[list[Model]] = []
    jobs: list[TrainingJob] = []
    for train_indices, _ in splits:
        inner_context = context.take(train_indices)
        models_by_split.append([])
        for weight_decay in weight_decays.tolist():
            # A reference machine yields its model, and then all of its jobs.
            events = machine.fit(inner_context.with_weight_decay(weight_decay))
            model, model_jobs = next(events), next(events)
            assert isinstance(model, Model)
            assert isinstance(model_jobs, Sequence)
            models_by_split[-1].append(model)
            jobs += [job for job in model_jobs if isinstance(job, TrainingJob)]
            yield None
    yield jobs
    split_losses = []
    for models, (_, validation_indices) in zip(models_by_split, splits, strict=True):
        validation_rows = rows.select_rows(validation_indices)
        split_losses.append([_compute_row_losses(model, validation_rows) for model in models])
        yield None
    row_losses = np.hstack(split_losses)
    units = context.sampling_units.take(np.concatenate([indices for _, indices in splits]))
    return ValidationCurve(
        reference_machine=machine,
        inner_fold_count=len(splits),
        weight_decays=weight_decays,
        losses=row_losses.mean(axis=1),
        standard_errors=_compute_paired_errors(row_losses, units),
        rule_decay=rule_decay,
        is_classification=bool(rows.class_count),
    )


def _compute_row_losses(model: Model, rows: PreparedRows) -> Array:
    """Return the cross-entropy or the squared error of the trained `model` on each of `rows`."""
    outputs = model.build_committee(model.step_count - 1)(rows.x).astype(float)
    if not rows.class_count:
        return np.asarray(np.square(outputs[0] - rows.targets[0]))
    probabilities = normalise_outputs(outputs)[rows.y, np.arange(len(rows))]
    return np.asarray(-np.log(probabilities.clip(MIN_PROBABILITY)))


def _compute_paired_errors(row_losses: Array, units: SamplingUnits) -> Array:
    """Return the standard error of each candidate's difference from the best candidate.

    `row_losses` has shape (candidate, row).
    """
    differences = row_losses - row_losses[row_losses.mean(axis=1).argmin()]
    effective_sizes = [units.compute_effective_size(difference) for difference in differences]
    return np.asarray(differences.std(axis=1) / np.sqrt(effective_sizes))
