"""The headline: the holdout error and its uncertainty."""

from dataclasses import dataclass
from functools import lru_cache

from moe_studio.common.formatting import format_count
from moe_studio.experiment.run import Fold, Run, average_fold_errors, compute_mean_and_sd
from moe_studio.experiment.splitting.protocols import EvaluationSettings, build_sampling_units
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.shared.dependence import find_dependence
from moe_studio.figures.spec.description import Text
from moe_studio.figures.spec.formatting import NBSP, format_percent, format_percentage_points
from moe_studio.learning.bound import compute_error_interval


@dataclass(frozen=True)
class ErrorEstimate:
    """The holdout error of the selected folds, with its uncertainty."""

    error: float
    low: float
    high: float
    #: Whether `low` to `high` is a 95 % interval. Otherwise it is ± one standard deviation, because
    #: folds share rows and their mean has no valid interval.
    is_interval: bool


def estimate_error(scene: Scene) -> ErrorEstimate:
    errors = [measurement.error for measurement in scene.fold_measurements]
    error = float(average_fold_errors(scene.selected_folds, errors))
    if len(scene.selected_folds) > 1 or not scene.dataset.classes or not scene.run.has_holdout:
        _, sd = compute_mean_and_sd(errors)
        return ErrorEstimate(error, max(0, error - sd), error + sd, is_interval=False)
    row_count = len(scene.selected_folds[0].split.holdout_indices)
    effective_size = get_effective_size(scene, scene.selected_folds[0])
    error_count = round(error * row_count) * (effective_size / row_count)
    return ErrorEstimate(
        error, *compute_error_interval(error_count, effective_size), is_interval=True
    )


def get_effective_size(scene: Scene, fold: Fold) -> float:
    """Return the effective sample size of the holdout rows of `fold`, at the step in view."""
    step = fold.clamp_step(scene.fold_step)
    return _compute_effective_size(fold, scene.run.experiment.evaluation, step)


@lru_cache(maxsize=1)
def _compute_effective_size(fold: Fold, evaluation: EvaluationSettings, step: int) -> float:
    units = build_sampling_units(fold.dataset, evaluation).take(fold.split.holdout_indices)
    if units.is_independent:  # Skip the forward pass that the losses need.
        return units.row_count
    return units.compute_effective_size(fold.compute_row_losses(step))


def describe_fold_average(scene: Scene) -> str:
    """Return the phrase that names how fold errors are combined, to precede a fold count."""
    return "Mean of" if scene.dataset.classes else "Pooled over"


def format_error_heading(run: Run) -> str:
    return f"{run.split_name.capitalize()} error"


def get_bayes_error_label(scene: Scene) -> str:
    return "Bayes error" if scene.dataset.classes else "RMSE of the noise"


def _build_muted_headline(scene: Scene) -> tuple[Text, Text]:
    rows = scene.scored_rows
    error_text = scene.format_error(float(rows.compute_error(scene.committee(rows.x))))
    detail = (
        f"Without {scene.muted_names}, in fold {scene.fold_index + 1}\n"
        f"With every member: {scene.format_error(scene.measurement.error)}"
    )
    title = error_text if rows.class_count else f"RMSE {error_text}"
    return Text(title, "large"), Text(detail, "muted")


def _describe_estimate(scene: Scene, estimate: ErrorEstimate) -> str:
    """Return the sample size of `estimate` and, if available, its interval or its SD."""
    if len(scene.selected_folds) > 1:
        return (
            f"{describe_fold_average(scene)} {len(scene.selected_folds):,} folds, "
            f"SD {scene.format_error(estimate.high - estimate.error)}"
        )
    fold = scene.selected_folds[0]
    row_count = len(fold.split.evaluation_indices)
    if not scene.dataset.classes:
        return f"On {format_count(row_count, 'row')}, in the target's units"
    detail = f"{round(estimate.error * row_count):,} of {row_count:,} wrong"
    if estimate.is_interval:
        detail += (
            f" · 95{NBSP}% interval "
            f"{format_percentage_points(estimate.low)} to {format_percent(estimate.high)}"
        )
        if find_dependence(scene.dataset, scene.run.experiment.evaluation):
            effective_size = get_effective_size(scene, fold)
            detail += f"\nApproximate: the rows count as {effective_size:,.0f} independent"
    return detail


def build_headline(scene: Scene) -> tuple[Text, Text]:
    """Return the error as large text, and the lines of detail below it."""
    run = scene.run
    if scene.is_previewing:
        return Text("–", "large"), Text("These regions have no experts yet.\n", "muted")
    if scene.muted_members:
        return _build_muted_headline(scene)
    if scene.is_before_training:
        title = "–"
        detail = "The regions are still forming."
    else:
        estimate = estimate_error(scene)
        error_text = scene.format_error(estimate.error)
        title = error_text if scene.dataset.classes else f"RMSE {error_text}"
        detail = _describe_estimate(scene, estimate)
    if not run.has_holdout:
        detail += "\nAll rows trained, so this tells nothing of new rows"
    if run.finished_count > 1 and not scene.view.shows_mean:
        fold_errors = [fold.measure().error for fold in run.folds[: run.finished_count]]
        _, sd = compute_mean_and_sd(fold_errors)
        detail += f"\n{describe_fold_average(scene)} {run.finished_count:,} trained folds "
        detail += f"{scene.format_error(run.error)}, SD {scene.format_error(sd)}"
    if scene.dataset.bayes_error is not None:
        bayes_error_text = scene.format_error(scene.dataset.bayes_error)
        detail += f"\n{get_bayes_error_label(scene)}, the minimum on average: {bayes_error_text}"
    return Text(title, "large"), Text(detail, "muted")
