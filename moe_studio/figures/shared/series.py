"""Series of a measurement over the training steps, for one fold or averaged over folds."""

from collections.abc import Callable, Sequence

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.tasks import Task
from moe_studio.experiment.matching import match_experts
from moe_studio.experiment.run import Fold, Measurement, average_fold_errors
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.shared.headline import describe_fold_average
from moe_studio.machines.framework.model import MetricTrace, Model

#: The maximum number of folds in a mean curve. Every step of each fold has to be measured.
MAX_AVERAGED_FOLDS = 30


def create_curves_task(scene: Scene) -> Task[None] | None:
    """Return a task that measures all steps of the averaged folds, or `None` if none is needed."""
    pending_folds = [
        fold
        for fold in scene.selected_folds[:MAX_AVERAGED_FOLDS]
        if len(fold.measurements) < fold.model.step_count
    ]

    def measure_folds() -> Task[None]:
        for fold in pending_folds:
            rows = fold.prepare_rows()
            batch_size = fold.model.get_trace_batch_size(max(map(len, rows)))
            for start in range(0, fold.model.step_count, batch_size):
                fold.measure_steps(
                    range(start, min(start + batch_size, fold.model.step_count)), rows
                )
                yield

    return measure_folds() if pending_folds and len(scene.selected_folds) > 1 else None


def select_curve_folds(scene: Scene) -> tuple[Fold, ...]:
    """Return the folds to average, or only the current fold until the others are measured."""
    return (
        scene.selected_folds[:MAX_AVERAGED_FOLDS]
        if len(scene.selected_folds) > 1 and not create_curves_task(scene)
        else (scene.fold,)
    )


def get_curve_step_numbers(scene: Scene) -> Array:
    """Return the step numbers of the longest fold, since boosting can stop early in some folds."""
    return max(
        (fold.model.step_numbers for fold in (scene.fold, *select_curve_folds(scene))), key=len
    )


def describe_curve_scope(scene: Scene, is_error: bool = False) -> str:
    fold_count = len(select_curve_folds(scene))
    if len(scene.selected_folds) == 1:
        return ""
    if fold_count == 1:
        return f"Fold {scene.fold_index + 1}, until the others are measured."
    scope = f"the first {fold_count}" if fold_count < len(scene.selected_folds) else fold_count
    return f"{describe_fold_average(scene) if is_error else 'Mean of'} {scope} folds."


def compute_timeline_series(
    scene: Scene,
    get_value: Callable[[Measurement], Array | float],
    get_member_indices: Callable[[Model], Sequence[int]] | None = None,
) -> Array:
    """Return `get_value` at each step, averaged over the folds and shaped (step, ...).

    If the value has one column for each of `get_member_indices`, the columns are matched across
    folds before averaging.
    """
    folds = select_curve_folds(scene)
    if len(folds) == 1:
        return np.array([get_value(measurement) for measurement in scene.measurement_history])
    step_count = max(fold.model.step_count for fold in folds)
    fold_values = []
    for fold in folds:
        values = np.array([get_value(fold.measure(step)) for step in range(step_count)], float)
        if get_member_indices:
            matched_indices = match_experts(fold, scene.fold)
            fold_member_indices = [
                index if index < 0 else matched_indices[index]
                for index in get_member_indices(fold.model)
            ]
            columns = [
                fold_member_indices.index(index) if index in fold_member_indices else -1
                for index in get_member_indices(scene.model)
            ]
            values = np.where(np.array(columns) < 0, np.nan, values[:, columns])
        fold_values.append(values)
    return np.asarray(np.ma.masked_invalid(fold_values).mean(axis=0).filled(np.nan))


def compute_error_series(
    scene: Scene, get_error: Callable[[MetricTrace], Array]
) -> dict[str, Array]:
    """Return the error at each step by split name, with the folds combined as in the headline."""
    folds = select_curve_folds(scene)
    if scene.dataset.classes or len(folds) == 1:
        return compute_split_series(scene, get_error)
    steps = range(max(fold.model.step_count for fold in folds))
    histories = [[fold.measure(step) for step in steps] for fold in folds]
    errors = np.array(
        [[get_error(measurement.train_trace) for measurement in history] for history in histories]
    )
    errors_by_split = {"training": average_fold_errors(folds, errors, on_training_rows=True)}
    if scene.run.has_holdout:
        errors = np.array(
            [
                [get_error(measurement.evaluation_trace) for measurement in history]
                for history in histories
            ]
        )
        errors_by_split["holdout"] = average_fold_errors(folds, errors)
    return errors_by_split


def compute_split_series(
    scene: Scene,
    get_value: Callable[[MetricTrace], Array],
    get_member_indices: Callable[[Model], Sequence[int]] | None = None,
) -> dict[str, Array]:
    """Return the series of `get_value` under the keys "training" and, if present, "holdout"."""
    series_by_split = {
        "training": compute_timeline_series(
            scene, lambda measurement: get_value(measurement.train_trace), get_member_indices
        )
    }
    if scene.run.has_holdout:
        series_by_split["holdout"] = compute_timeline_series(
            scene, lambda measurement: get_value(measurement.evaluation_trace), get_member_indices
        )
    return series_by_split
