"""A cache of expensive tab results, each of which has the lifetime of its fold."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from moe_studio.common.tasks import Task
from moe_studio.experiment.run import Fold
from moe_studio.figures.scene.scene import Scene

_RESULTS_BY_FOLD = WeakKeyDictionary[Fold, dict[Hashable, Any]]()


@dataclass(frozen=True)
class CachedFoldResult[T]:
    """A result that is computed once for each combination of a fold and a cache key."""

    create_task: Callable[[Scene], Task[T]]
    get_cache_key: Callable[[Scene], Hashable] = lambda _: None

    def get_result(self, scene: Scene) -> T | None:
        """Return the cached result, or `None` until the task of `create_pending_task` has run."""
        return _RESULTS_BY_FOLD.get(scene.fold, {}).get((self, self.get_cache_key(scene)))

    def create_pending_task(self, scene: Scene) -> Task[None] | None:
        def compute_and_cache() -> Task[None]:
            result = yield from self.create_task(scene)
            _RESULTS_BY_FOLD.setdefault(scene.fold, {})[self, self.get_cache_key(scene)] = result

        return compute_and_cache() if self.get_result(scene) is None else None
