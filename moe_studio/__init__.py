"""MoE Studio: explore committee machines by pointing and clicking."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"
__all__ = [
    "AveragingClassifier",
    "AveragingRegressor",
    "BoostingClassifier",
    "FuzzyMixtureClassifier",
    "MixtureClassifier",
    "MixtureRegressor",
    "run",
]


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that start-up does not wait for scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module_name = "moe_studio.api" if name == "run" else "moe_studio.estimators"
    return getattr(import_module(module_name), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
