"""A progress bar that is displayed only on a terminal."""

from collections.abc import Generator
from typing import Any

from tqdm import tqdm

_BAR_FORMAT = "{percentage:3.0f}% |{bar}| {remaining} left"


def run_with_progress_bar[T](task: Generator[Any, None, T]) -> T:
    """Run `task` to completion, and return its result.

    `task` may yield `None`, a fraction from 0 to 1, or an object whose `progress` is that fraction.
    """
    with tqdm(total=1.0, bar_format=_BAR_FORMAT, disable=None, leave=False, delay=0.3) as bar:
        try:
            while True:
                update = next(task)
                if update is not None:
                    fraction = getattr(update, "progress", update)
                    bar.update(max(0.0, fraction - bar.n))
        except StopIteration as stop:
            result: T = stop.value
            return result
