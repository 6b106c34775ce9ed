"""Fit the models of several folds concurrently, so that their networks train in shared stacks."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from moe_studio.common.notes import Note
from moe_studio.common.threads import (
    DeferredCall,
    execute_calls,
    get_core_count,
    run_tasks_on_threads,
)
from moe_studio.learning.training.blas import SINGLE_BLAS_THREAD
from moe_studio.learning.training.job import TrainingJob
from moe_studio.learning.training.loop import train_jobs
from moe_studio.machines.framework.base import FitContext, FitTask
from moe_studio.machines.framework.model import Model

DIVERGENCE_WARNING = Note(
    "Training diverged: the loss rose instead of falling, so this result means little. "
    "Lower the learning rate, or use RPROP.",
    "warning",
)


#: Folds with at least this many array elements run their own work, such as clustering, on threads.
MIN_PARALLEL_ELEMENTS = 50_000


class Fitter(Protocol):
    """A `Machine`, or a wrapper around one."""

    def fit(self, context: FitContext) -> FitTask: ...


def choose_thread_count(row_count: int, input_count: int, core_count: int | None) -> int:
    """Return the number of threads on which folds of this size run `Machine.fit`."""
    if row_count * (1 + input_count) < MIN_PARALLEL_ELEMENTS:
        return 1
    return core_count or get_core_count()


def fit_models(
    machine: Fitter, contexts: Sequence[FitContext], core_count: int | None = 1
) -> Iterator[dict[int, Model]]:
    """Fit one model per context, and repeatedly yield the models so far by context index.

    A `core_count` of `None` allows every core. The models do not depend on `core_count`.
    """
    models: dict[int, Model] = {}
    active_tasks = {index: machine.fit(context) for index, context in enumerate(contexts)}
    pending_requests: dict[int, Sequence[TrainingJob | DeferredCall[Any]]] = {}

    def advance_until_blocked(index: int) -> Iterator[bool]:
        for event in active_tasks[index]:
            if isinstance(event, Sequence):
                pending_requests[index] = event
                yield False
                return
            if event is not None:
                models[index] = event
            yield False

    thread_count = min(
        choose_thread_count(len(context.rows), context.rows.input_count, core_count)
        for context in contexts
    )
    with SINGLE_BLAS_THREAD:
        while active_tasks:
            pending_requests.clear()
            tasks = [advance_until_blocked(index) for index in active_tasks]
            for _ in run_tasks_on_threads(tasks, thread_count):
                yield dict(models)
            active_tasks = {index: active_tasks[index] for index in sorted(pending_requests)}
            requests = [request for index in active_tasks for request in pending_requests[index]]
            calls = [request for request in requests if isinstance(request, DeferredCall)]
            jobs = [request for request in requests if isinstance(request, TrainingJob)]
            for _ in execute_calls(calls, core_count):
                yield models
            for _ in train_jobs(jobs, core_count):
                yield models
            for index, completed_requests in pending_requests.items():
                has_diverged = any(
                    isinstance(request, TrainingJob) and request.snapshots.has_diverged
                    for request in completed_requests
                )
                if has_diverged and DIVERGENCE_WARNING not in models[index].notes:
                    models[index].notes.append(DIVERGENCE_WARNING)
    yield models
