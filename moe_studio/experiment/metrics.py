"""Classification and regression metrics of the predictions that are pooled over folds."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.experiment.baseline import compute_baseline_error
from moe_studio.experiment.run import Fold, Run

#: Only as many complete repeats are pooled as give at most this many scores, but at least one.
MAX_POOLED_SCORES = 4_000_000


@dataclass(frozen=True, eq=False)
class PooledPredictions:
    """The concatenated evaluation rows of several folds. A row occurs once per repeat."""

    folds: Sequence[Fold]
    #: Class indices, or regression values in the target's units.
    y_true: Array
    predictions: Array
    baseline_predictions: Array
    #: Shape (class, row). It has no classes for regression.
    class_scores: Array

    @property
    def confusion_matrix(self) -> Array:
        """Row counts, with shape (true class, predicted class)."""
        class_count = len(self.class_scores)
        cell_indices = self.y_true * class_count + self.predictions
        return np.bincount(cell_indices, minlength=class_count**2).reshape(class_count, -1)


def pool_predictions(
    folds: Sequence[Fold], step: int | None = None, muted: Collection[int] = ()
) -> PooledPredictions:
    """Return the predictions of `folds` at `step`, without the members indexed by `muted`."""
    dataset = folds[0].dataset
    max_repeats = max(1, MAX_POOLED_SCORES // (len(dataset.y) * (len(dataset.classes) or 1)))
    repeat_limit = folds[0].split.repeat_index + max_repeats
    folds = [fold for fold in folds if fold.split.repeat_index < repeat_limit]
    fold_results = []
    for fold in folds:
        x = fold.preprocessor.transform_inputs(dataset.x[fold.split.evaluation_indices])
        y = dataset.y[fold.split.evaluation_indices]
        committee = fold.model.build_committee(fold.clamp_step(step)).with_muted_members(muted)
        outputs = committee(x)
        if dataset.classes:
            predictions = outputs.argmax(axis=0)
            scores = committee.predict_display_scores(x)
        else:
            predictions = fold.preprocessor.to_target_units(outputs[0])
            scores = x[:0]
        baseline = np.full(len(y), fold.baseline_prediction, y.dtype)
        fold_results.append((y, predictions, baseline, scores))
    y, predictions, baseline, scores = map(np.hstack, zip(*fold_results, strict=True))
    return PooledPredictions(
        folds=folds,
        y_true=y,
        predictions=predictions,
        baseline_predictions=baseline,
        class_scores=scores,
    )


def compute_class_metrics(pooled: PooledPredictions, predictions: Array) -> dict[str, Array]:
    """Return the "precision", "recall", "f1" and "rows" (support) of each class.

    Precision is NaN for a class that is never predicted, and recall for a class with no rows.
    """
    from sklearn.metrics import precision_recall_fscore_support

    metric_arrays = precision_recall_fscore_support(
        pooled.y_true,
        predictions,
        labels=np.arange(len(pooled.class_scores)),
        average=None,
        zero_division=np.nan,
    )
    return dict(zip(("precision", "recall", "f1", "rows"), metric_arrays, strict=True))


@dataclass(frozen=True, eq=False)
class RocCurve:
    """The one-vs-rest ROC curve of a class."""

    false_positive_rates: Array
    true_positive_rates: Array
    auc: float


def compute_roc_curves(pooled: PooledPredictions) -> dict[int, RocCurve]:
    """Return the ROC curves by class index, omitting a class that has all rows or none."""
    from sklearn.metrics import auc, roc_curve

    curves = {}
    for class_index, scores in enumerate(pooled.class_scores):
        positive_mask = pooled.y_true == class_index
        if 0 < positive_mask.sum() < len(positive_mask):
            fpr, tpr, _ = roc_curve(positive_mask, scores)
            curves[class_index] = RocCurve(fpr, tpr, float(auc(fpr, tpr)))
    return curves


def compute_mean_auc(curves: Mapping[int, RocCurve], class_count: int) -> float | None:
    """Return the macro-averaged AUC. For two classes, return that of class 1, like scikit-learn."""
    areas = [curve.auc for class_index, curve in curves.items() if class_index or class_count > 2]
    return float(np.mean(areas)) if areas else None


def compute_regression_metrics(
    pooled: PooledPredictions, predictions: Array
) -> dict[str, float | None]:
    """Return "r2" and "mae" of `predictions`. R² is `None` if the targets are constant.

    Temporal folds are different periods, so R² compares the error with the variance within each.
    Including the variance between periods would reward a model for repeating the most recent level.
    """
    from sklearn.metrics import mean_absolute_error, r2_score

    periods = [pooled.y_true]
    if not pooled.folds[0].split.is_random:
        periods = [fold.dataset.y[fold.split.evaluation_indices] for fold in pooled.folds]
    means = np.concatenate([np.full(len(period), period.mean()) for period in periods])
    has_variance = any(np.ptp(period) for period in periods)
    return {
        "r2": float(r2_score(pooled.y_true - means, predictions - means)) if has_variance else None,
        "mae": float(mean_absolute_error(pooled.y_true, predictions)),
    }


def compute_metrics(run: Run) -> dict[str, Any] | None:
    """Return the JSON object of holdout metrics, or `None` if `run` has no holdout rows."""
    if not run.has_holdout:
        return None
    folds = run.folds[: run.finished_count]
    classes = run.dataset.classes
    pooled = pool_predictions(folds)
    baseline_metrics = {"baseline_error": compute_baseline_error(folds)}
    if not classes:
        return compute_regression_metrics(pooled, pooled.predictions) | baseline_metrics
    metric_arrays = compute_class_metrics(pooled, pooled.predictions)
    per_class_metrics = {
        metric_name: {
            class_name: None if np.isnan(value) else float(value)
            for class_name, value in zip(classes, metric_arrays[metric_name], strict=True)
        }
        for metric_name in ("precision", "recall", "f1")
    }
    auc = compute_mean_auc(compute_roc_curves(pooled), len(classes))
    return {"accuracy": 1 - run.error} | baseline_metrics | {"auc": auc} | per_class_metrics
