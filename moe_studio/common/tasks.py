"""Long-running computations as generators, which can be cancelled at every yield."""

import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from importlib import import_module
from time import monotonic
from typing import Any

#: A cancellable computation that returns `T`. To cancel it, stop iterating.
type Task[T] = Generator[None, None, T]

#: The interval between progress reports, and between polls of a future.
POLL_INTERVAL_SECONDS = 0.01

_IMPORT_FUTURES: dict[str, Future[Any]] = {}
_IMPORT_WAIT = threading.local()


def run_to_completion[T](task: Generator[Any, None, T]) -> T:
    """Exhaust `task` and return its result."""
    try:
        while True:
            next(task)
    except StopIteration as stop:
        result: T = stop.value
        return result


def discard_progress[T](task: Generator[Any, None, T]) -> Task[T]:
    """Run `task` and return its result, yielding `None` instead of each progress report."""
    try:
        while True:
            next(task)
            yield
    except StopIteration as stop:
        result: T = stop.value
        return result


def import_in_thread(module_name: str) -> Task[None]:
    """Import `module_name` on a worker thread, so that the calling task stays cancellable."""
    if module_name not in _IMPORT_FUTURES:
        _IMPORT_FUTURES[module_name] = ThreadPoolExecutor(1).submit(import_module, module_name)
    start_time = monotonic()
    yield from wait_for_future(_IMPORT_FUTURES[module_name])
    _IMPORT_WAIT.seconds = get_import_wait_seconds() + monotonic() - start_time


def get_import_wait_seconds() -> float:
    """Return this thread's total time in `import_in_thread`, which studies exclude from timings."""
    return getattr(_IMPORT_WAIT, "seconds", 0.0)


def run_in_thread[T](function: Callable[[], T]) -> Task[T]:
    """Run `function` on a worker thread and return its result. Cancellation discards the result."""
    return wait_for_future(ThreadPoolExecutor(1).submit(function))


def wait_for_future[T](future: Future[T]) -> Task[T]:
    """Yield every `POLL_INTERVAL_SECONDS` until `future` is done, then return its result."""
    while wait([future], POLL_INTERVAL_SECONDS).not_done:
        yield
    return future.result()
