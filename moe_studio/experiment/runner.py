"""Execution of an experiment, as a generator that both the GUI and the CLI iterate over."""

from collections.abc import Generator, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from time import monotonic

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.errors import InputError, SettingError
from moe_studio.common.notes import Note
from moe_studio.common.tasks import POLL_INTERVAL_SECONDS, Task
from moe_studio.common.threads import (
    DeferredCall,
    execute_calls,
    get_core_count,
    run_tasks_on_threads,
)
from moe_studio.data.dataset import Dataset
from moe_studio.data.preprocessing import PreparedRows, Preprocessor
from moe_studio.experiment.baseline import build_baseline_warning
from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.memory import check_memory
from moe_studio.experiment.run import Fold, Run
from moe_studio.experiment.splitting.notes import build_duplicate_notes, build_time_order_notes
from moe_studio.experiment.splitting.protocols import build_sampling_units
from moe_studio.experiment.splitting.splits import Split, iter_splits, select_usable_rows
from moe_studio.machines.decay_search import DecaySearchFitter
from moe_studio.machines.framework.base import FitContext, Machine
from moe_studio.machines.framework.driver import choose_thread_count, fit_models
from moe_studio.machines.framework.model import Model

MAX_SNAPSHOTS = 201
#: The maximum number of weights in all snapshots of a run. Larger runs get fewer snapshots.
MAX_SNAPSHOT_ELEMENTS = 50_000_000
#: The maximum number of folds in a batch, whose folds are trained concurrently.
MAX_BATCH_FOLDS = 40
#: The maximum number of data elements in a batch.
MAX_BATCH_ELEMENTS = 2_000_000
#: Replaces `MAX_BATCH_ELEMENTS` if that would leave a core without a fold.
MAX_PARALLEL_BATCH_ELEMENTS = 40_000_000


def run_experiment(
    dataset: Dataset,
    experiment: Experiment,
    fold_range: range | None = None,
    core_count: int | None = None,
) -> Generator[Run, None, Run]:
    """Yield the partial run as training progresses, and return the complete run.

    Studies pass `fold_range` to train only those folds, with only the first and last snapshot. A
    `core_count` of `None` allows all cores. The results do not depend on `core_count`.
    """
    notes: list[Note] = []
    row_indices = validate_experiment(dataset, experiment, notes)
    splits = iter_splits(dataset, row_indices, experiment.evaluation)
    first_split = next(splits)
    notes += build_duplicate_notes(dataset, experiment.evaluation, first_split)
    notes += build_time_order_notes(dataset, experiment.evaluation)
    splits = chain([first_split], splits)
    if fold_range is not None:
        splits = islice(splits, fold_range.start, fold_range.stop)
    run = yield from run_splits(
        dataset, experiment, splits, notes, has_timeline=fold_range is None, core_count=core_count
    )
    if fold_range is not None:
        return run
    baseline_warning = build_baseline_warning(run)
    return run.with_notes([baseline_warning] if baseline_warning else [])


def refit_fold(run: Run, fold: Fold, machine: Machine) -> Task[Fold]:
    """Return a fold in which `machine` is trained on the same rows as `fold`."""
    for models in fit_models(machine, [rebuild_fit_context(run, fold)], None):  # noqa: B007
        yield
    return Fold(run.dataset, fold.split, fold.preprocessor, models[0])


def rebuild_fit_context(run: Run, fold: Fold) -> FitContext:
    """Return the `FitContext` with which the model of `fold` was fitted."""
    snapshot_count = len(fold.model.step_numbers)
    context = build_fit_context(
        run.dataset, run.experiment, fold.split, fold.preprocessor, snapshot_count
    )
    weight_decay = fold.model.resolved_settings.get("weight_decay")
    return context if weight_decay is None else context.with_weight_decay(weight_decay)


def validate_experiment(dataset: Dataset, experiment: Experiment, notes: list[Note]) -> Array:
    """Return the indices of the usable rows, or raise `InputError` if the run is impossible."""
    if experiment.machine.regression_error_message and not dataset.classes:
        raise InputError(
            f"'{dataset.target.name}' is a numeric target. "
            f"{experiment.machine.regression_error_message} Choose another machine."
        )
    if experiment.machine.has_networks:
        for name, (restriction, _) in experiment.find_violated_restrictions().items():
            raise SettingError(name, restriction.reason)
    check_memory(dataset, experiment, _choose_snapshot_count(dataset, experiment))
    return select_usable_rows(dataset, experiment.evaluation, notes)


def run_splits(
    dataset: Dataset,
    experiment: Experiment,
    splits: Iterable[Split],
    notes: Iterable[Note] = (),
    has_timeline: bool = True,
    core_count: int | None = None,
) -> Generator[Run, None, Run]:
    """Train one fold for each of `splits`, yielding partial runs, and return the final run.

    Without `has_timeline`, only the first and the last snapshot of the weights are stored.
    """
    fold_count = experiment.count_folds(dataset)
    snapshot_count = _choose_snapshot_count(dataset, experiment) if has_timeline else 2
    finished_folds: list[Fold] = []

    def build_run(active_folds: list[Fold], models: Iterable[Model] = ()) -> Run:
        active_models: Iterable[Model] = models or [fold.model for fold in active_folds]
        active_progress = sum(model.progress for model in active_models)
        return Run(
            dataset=dataset,
            experiment=experiment,
            folds=(*finished_folds, *active_folds),
            finished_count=len(finished_folds),
            progress=(len(finished_folds) + 0.95 * active_progress) / fold_count,
            general_notes=tuple(notes),
        )

    def prepare_split(
        split: Split, index: int, results: dict[int, tuple[Preprocessor, FitContext]]
    ) -> Task[None]:
        preprocessor = Preprocessor.fit(dataset, split.train_indices)
        yield
        context = build_fit_context(dataset, experiment, split, preprocessor, snapshot_count)
        results[index] = preprocessor, context
        yield

    next_report_time = monotonic() + POLL_INTERVAL_SECONDS
    for batch in _batch_splits(dataset, experiment, iter(splits), has_timeline, core_count):
        prepared: dict[int, tuple[Preprocessor, FitContext]] = {}
        tasks = [prepare_split(split, index, prepared) for index, split in enumerate(batch)]
        thread_count = choose_thread_count(
            len(batch[0].train_indices), len(dataset.columns), core_count
        )
        for _ in run_tasks_on_threads(tasks, thread_count):
            if monotonic() > next_report_time:
                yield build_run([])
                next_report_time = monotonic() + POLL_INTERVAL_SECONDS
        preprocessors, contexts = zip(
            *(prepared[index] for index in range(len(batch))), strict=True
        )

        active_folds: list[Fold] = []
        for models in fit_models(DecaySearchFitter(experiment.machine), contexts, core_count):
            # Folds are added in order, each as soon as its model has a first step.
            for index in range(len(active_folds), len(batch)):
                if index not in models or not models[index].step_count:
                    break
                active_folds.append(
                    _build_fold(dataset, batch[index], preprocessors[index], models[index])
                )
            if monotonic() > next_report_time:
                yield build_run(active_folds, models.values())
                next_report_time = monotonic() + POLL_INTERVAL_SECONDS

        measure_seconds = experiment.estimate_seconds(dataset) / fold_count / 100
        measure_calls = [DeferredCall(fold.measure, measure_seconds) for fold in active_folds]
        for _ in execute_calls(measure_calls, core_count):
            if monotonic() > next_report_time:
                yield build_run(active_folds)
                next_report_time = monotonic() + POLL_INTERVAL_SECONDS
        finished_folds += active_folds
    return build_run([])


def _build_fold(dataset: Dataset, split: Split, preprocessor: Preprocessor, model: Model) -> Fold:
    warning_text = dataset.describe_untrained_classes(split.train_indices, split.holdout_indices)
    if warning_text and all(note.text != warning_text for note in dataset.notes):
        model.notes.append(Note(warning_text, "warning"))
    return Fold(dataset, split, preprocessor, model)


def build_fit_context(
    dataset: Dataset,
    experiment: Experiment,
    split: Split,
    preprocessor: Preprocessor,
    snapshot_count: int,
) -> FitContext:
    """Return the context for fitting a model to the training rows of `split`."""
    seed = np.random.SeedSequence(
        experiment.evaluation.seed, spawn_key=(split.repeat_index, split.fold_index)
    )
    row_sampler = (
        partial(_sample_prepared_rows, dataset, preprocessor) if dataset.distribution else None
    )
    rows = preprocessor.transform_rows(dataset, split.train_indices)
    units = build_sampling_units(dataset, experiment.evaluation).take(split.train_indices)
    return FitContext(
        rows, experiment.training, seed, snapshot_count, row_sampler, preprocessor, units
    )


def _sample_prepared_rows(
    dataset: Dataset, preprocessor: Preprocessor, row_count: int, rng: np.random.Generator
) -> PreparedRows:
    assert dataset.distribution is not None
    x, y = dataset.distribution.sample(row_count, rng)
    return preprocessor.transform_labelled(x, y, len(dataset.classes))


def _batch_splits(
    dataset: Dataset,
    experiment: Experiment,
    splits: Iterator[Split],
    has_timeline: bool,
    core_count: int | None,
) -> Iterator[list[Split]]:
    """Yield `splits` in batches that are trained concurrently.

    With `has_timeline`, the first batch is at most one repeat, so that it can be displayed early.
    """
    row_count, input_count, output_count = experiment.estimate_fold_shape(dataset)
    architectures = experiment.machine.list_architectures(input_count, output_count)
    total_row_fraction = sum(row_fraction for _, row_fraction in architectures)
    elements_per_fold = row_count * (input_count + output_count) * (1 + total_row_fraction) + 1
    fold_limit = min(MAX_BATCH_ELEMENTS // elements_per_fold, MAX_BATCH_FOLDS)
    if fold_limit < MAX_BATCH_FOLDS:  # With large folds, allow one fold for each core.
        parallel_limit = min(
            core_count or get_core_count(),
            MAX_PARALLEL_BATCH_ELEMENTS // elements_per_fold,
            MAX_BATCH_FOLDS,
        )
        fold_limit = max(fold_limit, parallel_limit)
    max_batch_size = max(1, int(fold_limit))
    batch_size = max_batch_size
    if has_timeline:
        folds_per_repeat = experiment.evaluation.resolve_for_dataset(dataset).folds_per_repeat
        batch_size = min(max_batch_size, folds_per_repeat)
    while batch := list(islice(splits, batch_size)):
        yield batch
        batch_size = max_batch_size


def _choose_snapshot_count(dataset: Dataset, experiment: Experiment) -> int:
    _, input_count, output_count = experiment.estimate_fold_shape(dataset)
    weight_count = sum(
        architecture.weight_count
        for architecture, _ in experiment.machine.list_architectures(input_count, output_count)
    )
    snapshot_limit = MAX_SNAPSHOT_ELEMENTS // max(1, weight_count * experiment.count_folds(dataset))
    return int(np.clip(snapshot_limit, 2, MAX_SNAPSHOTS))
