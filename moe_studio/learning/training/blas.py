"""Control of the number of BLAS threads."""

from contextlib import ExitStack
from functools import cache
from threading import RLock

from threadpoolctl import ThreadpoolController


@cache
def get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()


class _BlasThreadLimiter:
    """A re-entrant context manager that limits BLAS to one thread.

    Blocks are sized for one core's cache, where BLAS threads only add overhead. The limit is
    process-wide, so only the last of several concurrent fits restores it.
    """

    def __init__(self) -> None:
        self._lock = RLock()
        self._active_fit_count = 0
        self._exit_stack = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._active_fit_count:
                # threadpoolctl ignores the limits of other threads until this context is exited.
                limiter = get_threadpool_controller().limit(limits=1, user_api="blas")
                self._exit_stack.enter_context(limiter)
            self._active_fit_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._active_fit_count -= 1
            if not self._active_fit_count:
                self._exit_stack.close()


SINGLE_BLAS_THREAD = _BlasThreadLimiter()
