"""A background thread that runs cancellable generator tasks."""

import sys
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

from PySide6.QtCore import QObject, QThread, QTimer, Signal

from moe_studio.common.errors import InputError

type TaskFactory = Callable[[], Generator[Any, None, Any]]
#: The interval between progress signals. Redrawing at every yield would stall the GUI thread.
PROGRESS_INTERVAL_MS = 33


@dataclass(frozen=True)
class _TaskOutcome:
    """The result of a request, or its error message if it failed."""

    request_id: int
    result: object = None
    error_message: str | None = None


class Worker(QThread):
    """Runs tasks one at a time. A new request cancels the previous one, unless they write files.

    Signals are emitted on the GUI thread, and only for requests that were not cancelled.
    """

    progressed = Signal(object)
    succeeded = Signal(object)
    #: Emitted once no request is pending, so that later progress cannot hide the error message.
    failed = Signal(str)
    #: The last pending request has succeeded or failed.
    drained = Signal()
    _outcome_queued = Signal()

    def __init__(self, parent: QObject, writes_files: bool = False) -> None:
        """Create an idle worker. With `writes_files`, all requests complete, even on `close`."""
        super().__init__(parent)
        self._writes_files = writes_files
        self._request_id = 0
        #: The success callback of each pending request, by request ID.
        self._pending_callbacks: dict[int, Callable[[Any], object] | None] = {}
        self._error_messages: list[str] = []
        self._is_closed = False
        #: `None` in this queue ends the thread.
        self._request_queue: SimpleQueue[tuple[int, TaskFactory] | None] = SimpleQueue()
        self._outcome_queue: SimpleQueue[_TaskOutcome] = SimpleQueue()
        self._latest_progress: tuple[int, object] | None = None
        self._progress_timer = QTimer(self, interval=PROGRESS_INTERVAL_MS)
        self._progress_timer.timeout.connect(self.flush_progress)
        self._outcome_queued.connect(self._emit_outcomes)

    @property
    def is_busy(self) -> bool:
        return bool(self._pending_callbacks)

    def submit(
        self, task_factory: TaskFactory, on_success: Callable[[Any], object] | None = None
    ) -> None:
        """Run the task of `task_factory`, and pass its result to `on_success` on the GUI thread."""
        if self._is_closed:
            return
        if not self._writes_files:
            self._pending_callbacks.clear()
        self._request_id += 1
        self._pending_callbacks[self._request_id] = on_success
        self._request_queue.put((self._request_id, task_factory))
        self._progress_timer.start()
        self.start()

    def cancel(self) -> None:
        self._pending_callbacks.clear()
        self._latest_progress = None
        self._progress_timer.stop()

    def flush_progress(self) -> None:
        """Emit `progressed` with the latest progress value, unless it was already emitted."""
        latest_progress, self._latest_progress = self._latest_progress, None
        if latest_progress is None:
            return
        request_id, progress = latest_progress
        if request_id in self._pending_callbacks:
            self.progressed.emit(progress)

    def finish_writes(self) -> str:
        """Block until pending writes end, emit their signals, and return their error messages.

        Return an empty string if all succeeded. The worker accepts new requests afterwards.
        """
        if not (self._writes_files and self.is_busy):
            return ""
        self._request_queue.put(None)
        self.wait()
        return self._emit_outcomes()

    def close(self) -> None:
        """End the thread without further signals. Qt aborts if a thread outlives its object."""
        self._is_closed = True
        self._request_queue.put(None)
        if self._writes_files:
            self.wait()
        self.cancel()
        self.wait()

    def run(self) -> None:
        while (request := self._request_queue.get()) is not None:
            self._run_task(*request)
            del request  # An idle thread must not keep a data set alive.

    def _run_task(self, request_id: int, task_factory: TaskFactory) -> None:
        try:
            with closing(task_factory()) as task:
                while request_id in self._pending_callbacks:
                    progress = next(task)
                    if progress is not None:
                        self._latest_progress = request_id, progress
            return
        except StopIteration as stop:
            outcome = _TaskOutcome(request_id, result=stop.value)
        except InputError as error:
            outcome = _TaskOutcome(request_id, error_message=str(error))
        except MemoryError:
            outcome = _TaskOutcome(request_id, error_message="There is not enough memory for this.")
        except Exception as error:
            sys.excepthook(type(error), error, error.__traceback__)
            error_message = f"Something went wrong in MoE Studio: {error!r}"
            outcome = _TaskOutcome(request_id, error_message=error_message)
        self._outcome_queue.put(outcome)
        self._outcome_queued.emit()

    def _emit_outcomes(self) -> str:
        """Emit the signals of all queued outcomes. Return the message of `failed`, if emitted."""
        error_message = ""
        while not self._outcome_queue.empty():
            outcome = self._outcome_queue.get()
            if outcome.request_id not in self._pending_callbacks:
                continue
            self._complete_request(outcome)
            if self._error_messages and not self.is_busy:
                error_message = " ".join(self._error_messages)
                self._error_messages.clear()
                self.failed.emit(error_message)
            if not self.is_busy:
                self.drained.emit()
        return error_message

    def _complete_request(self, outcome: _TaskOutcome) -> None:
        on_success = self._pending_callbacks.pop(outcome.request_id)
        if not self.is_busy:
            self.cancel()
        if outcome.error_message is not None:
            self._error_messages.append(outcome.error_message)
            return
        if on_success:
            on_success(outcome.result)
        self.succeeded.emit(outcome.result)


def to_task_factory(function: Callable[[], object]) -> TaskFactory:
    """Return a factory of a task that calls `function` in one step and returns its result."""

    def run_function() -> Generator[None, None, object]:
        yield
        return function()

    return run_function
