"""Comparison with the baseline predictor: the majority class, or the mean target."""

from collections.abc import Sequence
from dataclasses import replace

from moe_studio.common.notes import Note
from moe_studio.experiment.paired import compute_paired_difference
from moe_studio.experiment.run import Fold, Run, average_fold_errors


def compute_baseline_error(folds: Sequence[Fold]) -> float:
    return float(average_fold_errors(folds, [fold.baseline_error for fold in folds]))


def describe_baseline(folds: Sequence[Fold]) -> str:
    """Return the baseline's prediction as a noun phrase, such as "the mean" or a quoted class."""
    classes = folds[0].dataset.classes
    predictions = {fold.baseline_prediction for fold in folds}
    if not classes:
        return "the mean"
    return f"'{classes[int(predictions.pop())]}'" if len(predictions) == 1 else "the majority class"


def build_baseline_warning(run: Run, step: int | None = None) -> Note | None:
    """Return a warning unless the finished folds of `run` significantly beat the baseline.

    An error below half of the baseline error is accepted without a significance test.
    """
    folds = run.folds[: run.finished_count]
    if not folds or not run.has_holdout:
        return None
    error = float(average_fold_errors(folds, [fold.measure(step).error for fold in folds]))
    baseline_error = compute_baseline_error(folds)
    if error < baseline_error / 2:
        return None
    verdict = "does not beat the baseline"
    if error < baseline_error:
        losses = [fold.compute_row_losses(step) for fold in folds]
        baseline_losses = [fold.compute_baseline_losses() for fold in folds]
        if compute_paired_difference(replace(run, folds=folds), losses, baseline_losses).sign < 0:
            return None
        verdict += " by more than noise"
    error_text, baseline_text = (
        f"{100 * value:.1f}\u00a0%" if run.dataset.classes else f"{value:.4g}"
        for value in (error, baseline_error)
    )
    text = (
        f"This {verdict}. Its error is {error_text}, against {baseline_text} for always "
        f"predicting {describe_baseline(folds)}."
    )
    return Note(text, "warning")
