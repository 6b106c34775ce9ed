"""Parallel execution on threads, which suffice because compiled code releases the GIL."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import cache
from threading import Event
from typing import Any

from moe_studio.common.tasks import POLL_INTERVAL_SECONDS, Task, wait_for_future

#: For shorter calls, the overhead of threads exceeds the gain.
MIN_PARALLEL_SECONDS = 0.0015
#: Longer calls run on a worker thread, because they would delay cancellation.
MAX_INLINE_SECONDS = 0.02
#: Cleared only inside `pause_worker_threads`.
_RESUME_EVENT = Event()
_RESUME_EVENT.set()


@contextmanager
def pause_worker_threads() -> Iterator[None]:
    """Pause worker threads inside the context, so that they leave the GIL to the GUI thread."""
    _RESUME_EVENT.clear()
    try:
        yield
    finally:
        _RESUME_EVENT.set()


def wait_while_paused() -> None:
    """Block while `pause_worker_threads` is active, for at most 0.1 seconds."""
    _RESUME_EVENT.wait(0.1)


@cache
def get_core_count() -> int:
    from joblib import cpu_count  # Respects CPU affinity and container quotas.

    return int(cpu_count())


@dataclass(eq=False)
class DeferredCall[T]:
    """A function to call on any thread, with its estimated duration and, later, its result."""

    function: Callable[[], T]
    estimated_seconds: float
    result: T = field(init=False)

    def execute(self) -> None:
        self.result = self.function()


def execute_calls(calls: Sequence[DeferredCall[Any]], core_count: int | None) -> Task[None]:
    """Execute `calls` on up to `core_count` threads, or on all cores if it is `None`.

    Cancellation drops the pending calls, and does not wait for the running ones.
    """
    max_seconds = max((call.estimated_seconds for call in calls), default=0)
    thread_count = 1
    if max_seconds > MIN_PARALLEL_SECONDS:
        thread_count = min(core_count or get_core_count(), len(calls))
    if thread_count == 1 and max_seconds < MAX_INLINE_SECONDS:
        for call in calls:
            call.execute()
            yield
        return
    pool = ThreadPoolExecutor(thread_count)
    try:
        for future in [pool.submit(call.execute) for call in calls]:
            yield from wait_for_future(future)
            yield  # A long sequence of short calls must be cancellable too.
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def run_tasks_on_threads(tasks: Sequence[Iterator[bool | None]], thread_count: int) -> Task[None]:
    """Run `tasks` to completion on `thread_count` threads, in round-robin order.

    A task that yields `True` hands its thread to the next queued task. Cancellation blocks until
    every running task has reached its next yield.
    """
    queue = deque(tasks)
    stop_event = Event()

    def process_queue() -> Task[None]:
        while True:
            try:
                task = queue.popleft()
            except IndexError:  # Every unfinished task is running on another thread.
                return
            for should_switch in task:
                yield
                if should_switch and queue:
                    queue.append(task)
                    break

    def run_worker() -> None:
        for _ in process_queue():
            if stop_event.is_set():
                return
            wait_while_paused()

    if min(thread_count, len(tasks)) <= 1:
        yield from process_queue()
        return
    with ThreadPoolExecutor(thread_count) as pool:
        try:
            # Each thread gets a copy of the context, which holds NumPy's error state.
            pending = {pool.submit(copy_context().run, run_worker) for _ in range(thread_count)}
            while pending:
                done, pending = wait(pending, POLL_INTERVAL_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                yield
        finally:
            stop_event.set()
