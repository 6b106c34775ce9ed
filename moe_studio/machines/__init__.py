"""The registry of the kinds of committee machine.

A kind consists of a module in this package, a module of the same name in `figures/machines`, and
an entry in `_MACHINE_CLASS_PATHS`.
"""

from importlib import import_module

from moe_studio.machines.framework.base import Machine

_MACHINE_CLASS_PATHS = (
    "fuzzy.FuzzyMixture",
    "single.SingleNetwork",
    "average.Averaging",
    "bagging.Bagging",
    "bagging.RandomForest",
    "stacking.Stacking",
    "adaboost.AdaBoost",
    "filtering.FilterBoosting",
    "gradient.GradientBoosting",
    "mixture.SoftmaxMixture",
    "mixture.HierarchicalMixture",
)


def _import_machine_class(class_path: str) -> type[Machine]:
    module_name, _, class_name = class_path.partition(".")
    machine_class: type[Machine] = getattr(import_module(f"{__name__}.{module_name}"), class_name)
    return machine_class


MACHINES = {machine.kind: machine for machine in map(_import_machine_class, _MACHINE_CLASS_PATHS)}
DEFAULT_KIND = "fuzzy"
#: The fallback when the selected kind does not support regression.
DEFAULT_REGRESSION_KIND = "mixture"
