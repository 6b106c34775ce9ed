"""Distribute the chunks of a study between the calling thread and one process per extra core.

Threads would not scale, because small NumPy calls hold the GIL. Only the application's own objects
are pickled, over private pipes.
"""

import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from multiprocessing.synchronize import Event
from threading import Thread
from time import monotonic
from typing import Any, Self

from threadpoolctl import threadpool_limits

from moe_studio.common.memory import get_available_memory
from moe_studio.common.tasks import POLL_INTERVAL_SECONDS
from moe_studio.common.threads import get_core_count

#: Work with a shorter estimated run time finishes before a worker process has started.
MIN_MULTIPROCESS_SECONDS = 1.5
#: The memory of an idle worker process.
PROCESS_OVERHEAD_BYTES = 200_000_000
#: The maximum number of processes that Windows can wait for.
MAX_PROCESSES = 60


@dataclass(frozen=True)
class Chunk[T]:
    """A unit of a study's work, with its estimated run time."""

    #: A picklable function that returns a generator, which yields its progress from 0 to 1.
    create_task: Callable[[], Generator[float, None, T]]
    estimated_seconds: float
    #: The calling thread prefers these chunks, and worker processes prefer the others. Each then
    #: gets the same folds in every trial, and can reuse its cached partitions.
    is_local_preferred: bool = False


def estimate_parallel_seconds(serial_seconds: float) -> float:
    """Return the estimated run time on all cores of work that takes `serial_seconds` on one."""
    if serial_seconds < MIN_MULTIPROCESS_SECONDS:
        return serial_seconds
    return min(serial_seconds, 1 + serial_seconds / get_core_count())


class ProcessPool:
    """A context manager that runs chunks on the calling thread and on worker processes."""

    def __init__(
        self, core_count: int | None, estimated_seconds: float, chunk_bytes: int = 0
    ) -> None:
        """Use at most `core_count` cores, or if it is `None`, a count to suit `estimated_seconds`.

        `chunk_bytes`, the memory that one chunk needs, also limits the number of processes.
        """
        if core_count is None:
            core_count = 1
            if estimated_seconds >= MIN_MULTIPROCESS_SECONDS:
                core_count = min(get_core_count(), int(2 * estimated_seconds))
        max_cores_by_memory = get_available_memory() // (PROCESS_OVERHEAD_BYTES + 2 * chunk_bytes)
        self.core_count = max(1, min(core_count, max_cores_by_memory, MAX_PROCESSES + 1))
        #: One future per worker process. The index is `None` while the process starts or is idle.
        self._chunk_index_by_future: dict[Future[Any], int | None] = {}
        self._executor: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        process_count = self.core_count - 1
        if process_count:
            with suppress(OSError, NotImplementedError):  # A sandbox may forbid new processes.
                context = multiprocessing.get_context("spawn")
                self._stop_event = context.Event()
                self._executor = ProcessPoolExecutor(
                    max_workers=process_count,
                    mp_context=context,
                    initializer=_init_worker,
                    initargs=(self._stop_event,),
                )
                with _mask_interrupts():
                    # Each no-op call starts a process, and completes when that process is ready.
                    self._chunk_index_by_future = {
                        self._executor.submit(int): None for _ in range(process_count)
                    }
        return self

    def __exit__(self, *_: object) -> None:
        if self._executor:
            self._stop_event.set()
            self._executor.shutdown(cancel_futures=True)

    def run_chunks[T](self, chunks: Sequence[Chunk[T]]) -> Iterator[tuple[float, list[T]]]:
        """Yield the estimated seconds of the completed work, and any new results in chunk order."""
        pending_indices = deque(range(len(chunks)))
        results: dict[int, T] = {}
        local_task: Generator[float, None, T] | None = None
        local_index = 0
        yielded_count = 0
        yielded_seconds = 0.0
        while yielded_count < len(chunks):
            if local_task is None and pending_indices:
                local_index = self._pop_chunk_index(chunks, pending_indices, is_local=True)
                local_task = chunks[local_index].create_task()
            self._dispatch_chunks(chunks, pending_indices, results)
            local_seconds = 0.0
            if local_task is None:
                self._wait_for_workers()
            else:
                try:
                    local_progress = _advance_task(local_task)
                    local_seconds = chunks[local_index].estimated_seconds * local_progress
                except StopIteration as stop:
                    results[local_index] = stop.value
                    local_task = None
            new_results = []
            while yielded_count in results:
                new_results.append(results.pop(yielded_count))
                yielded_seconds += chunks[yielded_count].estimated_seconds
                yielded_count += 1
            buffered_seconds = sum(chunks[index].estimated_seconds for index in results)
            yield yielded_seconds + local_seconds + buffered_seconds, new_results

    def _wait_for_workers(self) -> None:
        """Block until a worker process finishes a chunk, for at most one poll interval."""
        busy_futures = [
            future for future, index in self._chunk_index_by_future.items() if index is not None
        ]
        wait(busy_futures, timeout=POLL_INTERVAL_SECONDS, return_when=FIRST_COMPLETED)

    def _pop_chunk_index[T](
        self, chunks: Sequence[Chunk[T]], pending_indices: deque[int], is_local: bool
    ) -> int:
        """Remove and return one of the first `pending_indices`, preferably matching `is_local`.

        The look-ahead is short, so that results still arrive in approximately their order.
        """
        preferred_indices = (
            index
            for index in islice(pending_indices, 4 * self.core_count)
            if chunks[index].is_local_preferred == is_local
        )
        selected_index = next(preferred_indices, pending_indices[0])
        pending_indices.remove(selected_index)
        return selected_index

    def _dispatch_chunks[T](
        self, chunks: Sequence[Chunk[T]], pending_indices: deque[int], results: dict[int, T]
    ) -> None:
        """Add finished chunks to `results`, and submit a pending chunk to each idle process.

        The chunk of a killed process returns to `pending_indices`, to run on the calling thread.
        """
        done_futures = [future for future in self._chunk_index_by_future if future.done()]
        for future in done_futures:
            index = self._chunk_index_by_future.pop(future)
            try:
                result = future.result()
                if index is not None:
                    results[index] = result
                    index = None
                if self._executor and pending_indices:
                    index = self._pop_chunk_index(chunks, pending_indices, is_local=False)
                    future = self._executor.submit(_run_chunk, chunks[index].create_task)
                self._chunk_index_by_future[future] = index
            except BrokenExecutor:
                if index is not None:
                    pending_indices.appendleft(index)


@contextmanager
def _mask_interrupts() -> Iterator[None]:
    """Block SIGINT. A new process inherits the mask, which protects it until `_init_worker`."""
    if sys.platform == "win32":
        yield
        return
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _advance_task(task: Iterator[float]) -> float:
    """Iterate `task` for one poll interval, and return its latest progress."""
    deadline = monotonic() + POLL_INTERVAL_SECONDS
    progress = next(task)
    while monotonic() < deadline:
        progress = next(task)
    return progress


#: In a worker process: the event that the parent sets to cancel the work.
_stop_event: Event


def _init_worker(stop_event: Event) -> None:
    global _stop_event
    _stop_event = stop_event
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent process handles Ctrl+C.
    threadpool_limits(1)
    Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_chunk[T](create_task: Callable[[], Generator[float, None, T]]) -> T | None:
    """Run a chunk in a worker process. Return its result, or `None` if the pool was stopped."""
    task = create_task()
    try:
        while not _stop_event.is_set():
            _advance_task(task)
    except StopIteration as stop:
        result: T = stop.value
        return result
    return None
