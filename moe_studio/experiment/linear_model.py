"""The linear model with which a run is compared: ridge or multinomial logistic regression."""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from moe_studio.common.tasks import Task
from moe_studio.experiment.run import Fold, Run
from moe_studio.experiment.runner import build_fit_context
from moe_studio.learning.training.job import TrainingSettings
from moe_studio.machines.framework.driver import fit_models
from moe_studio.machines.single import SingleNetwork

LINEAR_MACHINE = SingleNetwork(hidden=0)
LINEAR_TRAINING = TrainingSettings(weight_decay=1.0)

_LINEAR_FOLDS = WeakKeyDictionary[Fold, Fold]()


def get_linear_folds(folds: Sequence[Fold]) -> list[Fold] | None:
    """Return the linear model's counterparts of `folds`, or `None` unless all are trained."""
    if any(fold not in _LINEAR_FOLDS for fold in folds):
        return None
    return [_LINEAR_FOLDS[fold] for fold in folds]


def train_linear_folds(run: Run, folds: Sequence[Fold]) -> Task[None]:
    """Train and measure the linear model on the rows of each of `folds` that lacks one."""
    experiment = replace(run.experiment, machine=LINEAR_MACHINE, training=LINEAR_TRAINING)
    for fold in folds:
        if fold in _LINEAR_FOLDS:
            continue
        context = build_fit_context(
            run.dataset, experiment, fold.split, fold.preprocessor, snapshot_count=2
        )
        for models in fit_models(LINEAR_MACHINE, [context], None):  # noqa: B007
            yield
        linear_fold = Fold(run.dataset, fold.split, fold.preprocessor, models[0])
        linear_fold.measure()
        _LINEAR_FOLDS[fold] = linear_fold
