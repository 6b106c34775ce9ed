"""Run a study's trials, split into chunks that balance the load across cores."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from math import ceil
from time import monotonic
from typing import Self, cast

import numpy as np

from moe_studio.common.arrays import Array, select_spaced_indices
from moe_studio.common.errors import InputError
from moe_studio.common.notes import Note
from moe_studio.common.tasks import get_import_wait_seconds
from moe_studio.data.dataset import Dataset
from moe_studio.data.load import LoadedData
from moe_studio.data.preprocessing import Preprocessor
from moe_studio.experiment.memory import estimate_memory_usage
from moe_studio.experiment.paired import FOLD_DEPENDENCE_CORRECTION, compute_paired_difference
from moe_studio.experiment.run import Fold, Measurement, Run
from moe_studio.experiment.runner import run_experiment, run_splits
from moe_studio.experiment.splitting.splits import Split, build_validation_split
from moe_studio.learning.bound import Bound
from moe_studio.machines.framework.model import Model
from moe_studio.studies.process_pool import Chunk, ProcessPool
from moe_studio.studies.trials import Trial, TrialOutcome

#: Each core gets about this many chunks of a study, so that all cores finish at a similar time.
CHUNKS_PER_CORE = 8

#: The trials, the outcomes of the finished trials, and the completed fraction of the work.
type TrialProgress = tuple[tuple[Trial, ...], tuple[TrialOutcome, ...], float]


@dataclass(frozen=True)
class _DetachedFold:
    """A `Fold` without its data set, which a worker process need not send back."""

    split: Split
    preprocessor: Preprocessor
    model: Model
    measurements: dict[int, Measurement]
    effective_bounds: dict[int, Bound]

    @classmethod
    def from_fold(cls, fold: Fold) -> Self:
        return cls(
            split=fold.split,
            preprocessor=fold.preprocessor,
            model=fold.model,
            measurements=fold.measurements,
            effective_bounds=fold.effective_bounds,
        )

    def to_fold(self, dataset: Dataset) -> Fold:
        return Fold(
            dataset=dataset,
            split=self.split,
            preprocessor=self.preprocessor,
            model=self.model,
            measurements=self.measurements,
            effective_bounds=self.effective_bounds,
        )


@dataclass(frozen=True)
class _ChunkResult:
    """The results of a range of a trial's folds."""

    folds: Sequence[_DetachedFold] = ()
    notes: tuple[Note, ...] = ()
    elapsed_seconds: float = 0.0
    error_message: str = ""
    #: Each fold's holdout row losses, if the trial is compared with another. Otherwise only those
    #: of the first repeat, and only if the rows are dependent.
    row_losses: Sequence[Array] = ()
    validation_errors: Sequence[float] = ()


def run_trials(planned_trials: Sequence[Trial], core_count: int | None) -> Generator[TrialProgress]:
    """Run `planned_trials` and yield the progress.

    A trial that fails gets an outcome with an `error_message`, and the other trials continue.
    """
    trials = list(planned_trials)
    outcomes: list[TrialOutcome] = []
    total_cost = sum(map(_estimate_cost, trials))
    reference_indices = {trial.reference_index for trial in trials}
    losses_by_reference: dict[int | None, list[Array]] = {}
    estimated_seconds = sum(trial.estimated_seconds for trial in trials)
    progress = 0.0
    with ProcessPool(core_count, estimated_seconds, max(map(_estimate_memory, trials))) as pool:
        while len(outcomes) < len(trials):
            batch_start = len(outcomes)
            batch = _select_next_batch(trials, outcomes)
            trials[batch_start : batch_start + len(batch)] = batch
            previous_cost = sum(map(_estimate_cost, trials[:batch_start]))
            chunks: list[Chunk[_ChunkResult]] = []
            pending_chunk_counts = []
            for index, trial in enumerate(batch, batch_start):
                is_compared = index in reference_indices or trial.reference_index is not None
                trial_chunks = _split_into_chunks(trial, pool.core_count, total_cost, is_compared)
                chunks += trial_chunks
                pending_chunk_counts.append(len(trial_chunks))
            buffered_results: list[_ChunkResult] = []
            for completed_cost, new_results in pool.run_chunks(chunks):
                buffered_results += new_results
                while pending_chunk_counts and len(buffered_results) >= pending_chunk_counts[0]:
                    chunk_count = pending_chunk_counts.pop(0)
                    trial_results = buffered_results[:chunk_count]
                    del buffered_results[:chunk_count]
                    index = len(outcomes)
                    if index in reference_indices:
                        losses_by_reference[index] = _collect_row_losses(trial_results)
                    reference_losses = losses_by_reference.get(trials[index].reference_index)
                    outcomes.append(_build_outcome(trials[index], trial_results, reference_losses))
                    del trial_results  # Free the trial's models before the next trial trains.
                progress = max(progress, min(0.99, (previous_cost + completed_cost) / total_cost))
                yield tuple(trials), tuple(outcomes), progress


def _select_next_batch(trials: Sequence[Trial], outcomes: Sequence[TrialOutcome]) -> list[Trial]:
    """Return the unfinished trials, up to the first whose size reference has no outcome yet."""
    batch = []
    for trial in trials[len(outcomes) :]:
        if trial.size_reference_index is None:
            batch.append(trial)
        elif trial.size_reference_index < len(outcomes):
            reference_outcome = outcomes[trial.size_reference_index]
            batch.append(trial.with_parameter_count(reference_outcome.parameter_count))
        else:
            break
    return batch


def _estimate_cost(trial: Trial) -> float:
    """Return the estimated seconds of `trial`, which are positive even if it cannot run."""
    return trial.estimated_seconds + 1e-3


def _estimate_memory(trial: Trial) -> int:
    """Return the estimated bytes that one chunk of `trial` needs."""
    if trial.error_message:
        return 0
    dataset = trial.loaded_data.require_dataset()
    return sum(estimate_memory_usage(dataset, trial.experiment, 2).values())


def _split_into_chunks(
    trial: Trial, core_count: int, total_cost: float, is_compared: bool
) -> list[Chunk[_ChunkResult]]:
    """Split the folds of `trial` into chunks.

    Folds that train together share stacks, so there are no more chunks than the cores need.
    """
    fold_count = 1
    if not trial.error_message:
        fold_count = trial.experiment.count_folds(trial.loaded_data.require_dataset())
    trial_cost = _estimate_cost(trial)
    target_count = ceil(CHUNKS_PER_CORE * core_count * trial_cost / total_cost)
    if core_count == 1:
        chunk_count = 1
    elif fold_count < 4 * core_count:
        chunk_count = min(target_count, 2 * core_count)
    else:
        chunk_count = 2 * core_count if target_count > core_count else core_count
    boundaries = select_spaced_indices(fold_count + 1, chunk_count + 1).tolist()
    portable_trial = _strip_file_content(trial)
    return [
        Chunk(
            create_task=partial(_train_folds, portable_trial, range(start, stop), is_compared),
            estimated_seconds=trial_cost * (stop - start) / fold_count,
            is_local_preferred=start * core_count < fold_count,
        )
        for start, stop in pairwise(boundaries)
    ]


def _strip_file_content(trial: Trial) -> Trial:
    """Return `trial` without its data files, which are large and unused in a worker process."""
    source = trial.loaded_data.source
    source = replace(source, content=None if source.content is None else b"", holdout_file=None)
    return replace(trial, loaded_data=LoadedData(source, trial.loaded_data.dataset))


def _train_folds(
    trial: Trial, fold_range: range, is_compared: bool
) -> Generator[float, None, _ChunkResult]:
    """Train and measure the folds of `trial` in `fold_range`, and yield progress from 0 to 1."""
    if trial.error_message:
        return _ChunkResult(error_message=trial.error_message)
    start_time = monotonic() - get_import_wait_seconds()
    pass_fraction = 0.5 if trial.uses_validation else 1.0
    dataset = trial.build_data().require_dataset()
    experiment = trial.experiment
    validation_errors = []
    try:
        task = run_experiment(dataset, experiment, fold_range, core_count=1)
        run = yield from _report_progress(task, len(fold_range), offset=0, fraction=pass_fraction)
        elapsed_seconds = monotonic() - get_import_wait_seconds() - start_time
        if trial.uses_validation:
            splits = (
                build_validation_split(dataset, fold.split, experiment.evaluation)
                for fold in run.folds
            )
            task = run_splits(dataset, experiment, splits, has_timeline=False, core_count=1)
            validation_run = yield from _report_progress(
                task, len(fold_range), offset=pass_fraction, fraction=pass_fraction
            )
            validation_errors = [fold.measure().error for fold in validation_run.folds]
    except InputError as error:
        return _ChunkResult(error_message=str(error))
    is_independent = run.sampling_units.is_independent
    row_losses = []
    for fold in run.folds:
        if is_compared or (not is_independent and fold.split.repeat_index == 0):
            row_losses.append(fold.compute_row_losses())
            yield 1.0
    for fold in run.folds[: max(0, trial.effective_bound_fold_count - fold_range.start)]:
        for _ in fold.measure_effective_bound(experiment.training):
            yield 1.0
    return _ChunkResult(
        folds=[_DetachedFold.from_fold(fold) for fold in run.folds],
        notes=run.general_notes,
        elapsed_seconds=elapsed_seconds,
        row_losses=row_losses,
        validation_errors=validation_errors,
    )


def _report_progress(
    task: Generator[Run, None, Run], fold_count: int, offset: float, fraction: float
) -> Generator[float, None, Run]:
    """Run `task`, and yield its progress scaled from `offset` to `offset + fraction`."""
    try:
        while True:
            run = next(task)
            yield offset + fraction * run.progress * run.fold_count / fold_count
    except StopIteration as stop:
        return cast(Run, stop.value)


def _collect_row_losses(chunk_results: Sequence[_ChunkResult]) -> list[Array]:
    return [fold_losses for result in chunk_results for fold_losses in result.row_losses]


def _build_outcome(
    trial: Trial, chunk_results: Sequence[_ChunkResult], reference_losses: list[Array] | None
) -> TrialOutcome:
    """Merge `chunk_results`, and compare them with the reference trial's `reference_losses`."""
    for result in chunk_results:
        if result.error_message:
            return TrialOutcome(error_message=result.error_message)
    dataset = trial.build_data().require_dataset()
    folds = tuple(fold.to_fold(dataset) for result in chunk_results for fold in result.folds)
    run = Run(
        dataset=dataset,
        experiment=trial.experiment,
        folds=folds,
        finished_count=len(folds),
        progress=1.0,
        general_notes=chunk_results[0].notes,
    )
    row_losses = _collect_row_losses(chunk_results)
    outcome = replace(
        TrialOutcome.from_run(run, sum(result.elapsed_seconds for result in chunk_results)),
        validation_errors=tuple(
            error for result in chunk_results for error in result.validation_errors
        ),
        effective_size=_compute_effective_size(run, row_losses),
    )
    if not reference_losses:
        return outcome
    return replace(outcome, difference=compute_paired_difference(run, row_losses, reference_losses))


def _compute_effective_size(run: Run, row_losses: Sequence[Array]) -> float | None:
    """Return the first repeat's effective holdout size, or `None` if the rows are independent."""
    sampling_units = run.sampling_units
    if sampling_units.is_independent:
        return None
    holdout_indices = [
        fold.split.holdout_indices for fold in run.folds if fold.split.repeat_index == 0
    ]
    holdout_units = sampling_units.take(np.concatenate(holdout_indices))
    first_repeat_losses = np.concatenate(row_losses[: len(holdout_indices)])
    effective_size = holdout_units.compute_effective_size(first_repeat_losses)
    if len(holdout_indices) > 1 and run.folds[0].split.is_random:
        effective_size /= 1 + FOLD_DEPENDENCE_CORRECTION / sampling_units.unit_count
    return effective_size
