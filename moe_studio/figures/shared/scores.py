"""Metrics compared with the baseline, ROC curves, and the confusion matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from moe_studio.common.arrays import Array, select_spaced_indices
from moe_studio.common.tasks import Task
from moe_studio.experiment.baseline import (
    build_baseline_warning,
    compute_baseline_error,
    describe_baseline,
)
from moe_studio.experiment.linear_model import LINEAR_TRAINING, get_linear_folds, train_linear_folds
from moe_studio.experiment.metrics import (
    PooledPredictions,
    RocCurve,
    compute_class_metrics,
    compute_mean_auc,
    compute_regression_metrics,
    compute_roc_curves,
    pool_predictions,
)
from moe_studio.experiment.run import Fold, average_fold_errors
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.shared.headline import estimate_error
from moe_studio.figures.shared.tables import UNTRAINED_TEXT
from moe_studio.figures.spec.description import (
    Axis,
    Block,
    Figure,
    Layer,
    LegendKey,
    Line,
    Stroke,
    Table,
    TableRow,
    Text,
)
from moe_studio.figures.spec.formatting import (
    format_number,
    format_optional_percentage,
    format_percentage_points,
)
from moe_studio.figures.spec.palette import get_class_colour, get_class_marker

#: With more curves than this, the screen omits their keys, since the table shows the colours.
MAX_ROC_KEYS = 4
#: If the class names total more characters than this, the screen numbers the columns of the
#: confusion matrix instead.
MAX_HEADER_LENGTH = 50
CHANCE_CURVE = RocCurve(np.array([0, 1]), np.array([0, 1]), auc=0.5)
CHANCE_STROKE = Stroke("muted", line_style="dotted")


def build_confusion_tab(scene: Scene) -> list[Block]:
    if scene.is_before_training:
        return [UNTRAINED_TEXT]
    pooled = _collect_pooled_predictions(scene)
    class_names = scene.dataset.classes
    headings = list(class_names)
    if (
        scene.detail_scale <= 1
        and sum(min(len(name), 8) for name in class_names) > MAX_HEADER_LENGTH
    ):
        headings = [f"({code + 1})" for code in range(len(class_names))]
    row_labels = [
        name if name == heading else f"{heading} {name}"
        for name, heading in zip(class_names, headings, strict=True)
    ]
    rows = []
    for code, counts in enumerate(pooled.confusion_matrix):
        alphas = 0.6 * np.sqrt(counts / max(1, counts.sum()))
        backgrounds = [
            ("muted" if column == code else "alert", alpha) for column, alpha in enumerate(alphas)
        ]
        cells = [row_labels[code], *(f"{count:,}" for count in counts)]
        rows.append(
            TableRow(
                cells, get_class_marker(code), cell_backgrounds=[("background", 0), *backgrounds]
            )
        )
    table = Table(
        title=f"Confusion of the {scene.run.split_name} rows",
        header=["True ↓  predicted →", *headings],
        rows=rows,
        column_tooltips=["", *class_names],
        caption=_describe_pooling(scene, pooled),
    )
    return [table]


def create_linear_model_task(scene: Scene) -> Task[None] | None:
    """Return a task that trains the linear model in the scored folds, or `None` if it is ready."""
    folds = _select_scored_folds(scene)
    if scene.is_before_training or get_linear_folds(folds):
        return None
    return train_linear_folds(scene.run, folds)


def _select_scored_folds(scene: Scene) -> Sequence[Fold]:
    return [scene.fold] if scene.muted_members else scene.selected_folds


def build_scores_tab(scene: Scene) -> list[Block]:
    if scene.is_before_training:
        return [UNTRAINED_TEXT]
    pooled = _collect_pooled_predictions(scene)
    model_error = estimate_error(scene).error
    if scene.muted_members:
        model_error = float(scene.scored_rows.compute_error(scene.committee(scene.scored_rows.x)))
    folds = _select_scored_folds(scene)
    curves = compute_roc_curves(pooled)
    columns = [_format_scores(pooled, model_error, curves)]
    if linear_folds := get_linear_folds(folds):
        errors = [fold.measure().error for fold in linear_folds]
        linear_error = float(average_fold_errors(linear_folds, errors))
        linear_pooled = pool_predictions(linear_folds)
        linear_curves = compute_roc_curves(linear_pooled)
        columns.append(_format_scores(linear_pooled, linear_error, linear_curves))
    else:
        columns.append(dict.fromkeys(columns[0], "…"))
    baseline_pooled = replace(pooled, predictions=pooled.baseline_predictions)
    chance_curves = dict.fromkeys(curves, CHANCE_CURVE)
    columns.append(_format_scores(baseline_pooled, compute_baseline_error(folds), chance_curves))
    header = (
        f"On {scene.run.split_name} rows",
        "Committee" if scene.run.experiment.machine.is_committee else "Network",
        "Linear model",
        "Baseline",
    )
    rows = [TableRow([name, *(column[name] for column in columns)]) for name in columns[0]]
    extra_blocks: list[Block] = []
    if scene.dataset.classes:
        extra_blocks += _build_roc_blocks(scene, curves)
        class_metrics = compute_class_metrics(pooled, pooled.predictions)
        extra_blocks.append(_build_class_scores_table(scene, class_metrics, curves))
    elif columns[0]["R²"] == "–":
        text = "A fold's true values are all the same, so there is no R²."
        extra_blocks.append(Text(text, "muted"))
    return [
        Table("Scores beside the baseline", header, rows, caption=_describe_scores(scene, pooled)),
        *_build_baseline_warning(scene),
        *extra_blocks,
    ]


def _format_scores(
    pooled: PooledPredictions, error: float, curves: Mapping[int, RocCurve]
) -> dict[str, str]:
    """Return one predictor's column of the scores table, by metric name."""
    class_count = len(pooled.class_scores)
    if not class_count:
        metrics = compute_regression_metrics(pooled, pooled.predictions)
        return {
            "RMSE": format_number(error),
            "MAE": format_number(metrics["mae"] or 0),
            "R²": "–" if metrics["r2"] is None else f"{metrics['r2']:z.3f}",
        }
    class_metrics = compute_class_metrics(pooled, pooled.predictions)
    class_mask = class_metrics["rows"] > 0
    auc = compute_mean_auc(curves, class_count)
    return {
        "Accuracy %": format_percentage_points(1 - error),
        "Mean recall %": format_percentage_points(class_metrics["recall"][class_mask].mean()),
        "Mean F1 %": format_percentage_points(class_metrics["f1"][class_mask].mean()),
        "AUC": "–" if auc is None else f"{auc:.3f}",
    }


def _describe_scores(scene: Scene, pooled: PooledPredictions) -> str:
    """Return the caption that defines the baseline, and how the folds are combined."""
    linear_name = "logistic regression" if scene.dataset.classes else "ridge regression"
    caption = (
        f"The linear model is {linear_name} with weight decay {LINEAR_TRAINING.weight_decay:g}. "
        f"The baseline always predicts {describe_baseline(pooled.folds)}. "
        f"{_describe_pooling(scene, pooled)}"
    )
    if len(pooled.folds) == 1:
        return caption.strip()
    if scene.dataset.classes:
        return f"{caption} Accuracy is the mean of the folds."
    if pooled.folds[0].split.repeat_index != pooled.folds[-1].split.repeat_index:
        caption += " RMSE is pooled within each repeat, and is the mean of the repeats."
    if scene.run.experiment.evaluation.resolve_for_dataset(scene.dataset).protocol == "temporal":
        caption += " R² is relative to the variance within each fold's period."
    return caption


def _build_baseline_warning(scene: Scene) -> list[Block]:
    """Return any baseline warning. It uses all finished folds, since one fold is too noisy."""
    if scene.muted_members:
        return []
    note = build_baseline_warning(scene.run, scene.view.step and max(0, scene.step))
    if not note:
        return []
    if len(scene.selected_folds) < scene.run.finished_count:
        return [Text(f"Over all {scene.run.finished_count:,} folds: {note.text}", "bad")]
    return [Text(note.text, "bad")]


def _collect_pooled_predictions(scene: Scene) -> PooledPredictions:
    """Pool the selected folds' predictions, or use only the current fold if members are muted."""
    if scene.muted_members:
        return pool_predictions([scene.fold], scene.step, scene.muted_members)
    return pool_predictions(scene.selected_folds, scene.fold_step)


def _describe_pooling(scene: Scene, pooled: PooledPredictions) -> str:
    fold_count = len(pooled.folds)
    if fold_count == 1:
        fold_number = scene.run.folds.index(pooled.folds[0]) + 1
        return f"Fold {fold_number} alone." if scene.run.fold_count > 1 else ""
    qualifier = "the first " if fold_count < len(scene.selected_folds) else ""
    return f"Pooled: {len(pooled.y_true):,} predictions of {qualifier}{fold_count:,} folds."


def _build_roc_blocks(scene: Scene, curves: Mapping[int, RocCurve]) -> list[Block]:
    class_names = scene.dataset.classes
    if not curves:
        text = (
            f"All of these {scene.run.split_name} rows are of one class, "
            "so there is no ROC curve or AUC."
        )
        return [Text(text, "warning")]
    layers: list[Layer] = [Line(np.array([0, 1]), np.array([0, 1]), CHANCE_STROKE)]
    keys = []
    export_curves = []
    for code, curve in curves.items():
        if code or len(class_names) > 2:
            stroke = Stroke(get_class_colour(code), 1.8)
            plotted_indices = select_spaced_indices(len(curve.true_positive_rates), 600)
            layers.append(
                Line(
                    curve.false_positive_rates[plotted_indices],
                    curve.true_positive_rates[plotted_indices],
                    stroke,
                )
            )
            keys.append(LegendKey(class_names[code], stroke))
            # An ROC curve has vertical segments, so the exported values use a regular grid.
            false_positive_grid = np.linspace(0, 1, 101)
            true_positive_rates = np.interp(
                false_positive_grid + 1e-12, curve.false_positive_rates, curve.true_positive_rates
            )
            export_curves.append(
                Line(false_positive_grid, true_positive_rates, stroke, class_names[code])
            )
    keys = keys if scene.detail_scale > 1 or len(keys) <= MAX_ROC_KEYS else []
    x_axis, y_axis = (
        Axis(f"{prefix} positive rate", (-0.02, 1.02)) for prefix in ("False", "True")
    )
    caption = (
        "Each class, in its colour, against the rest."
        if len(class_names) > 2
        else f"'{class_names[1]}' is positive."
    )
    return [
        Figure(
            title="ROC",
            x_axis=x_axis,
            y_axis=y_axis,
            layers=layers,
            legend=[*keys, LegendKey("chance", CHANCE_STROKE)],
            caption=caption,
            export_only_curves=export_curves,
            has_equal_aspect=True,
        )
    ]


def _build_class_scores_table(
    scene: Scene, class_scores: Mapping[str, Array], curves: Mapping[int, RocCurve]
) -> Table:
    rows = [
        TableRow(
            [
                name,
                f"{class_scores['rows'][code]:,.0f}",
                *(
                    format_optional_percentage(class_scores[metric_name][code])
                    for metric_name in ("precision", "recall", "f1")
                ),
                f"{curves[code].auc:.3f}" if code in curves else "–",
            ],
            get_class_marker(code),
        )
        for code, name in enumerate(scene.dataset.classes)
    ]
    caption = "Precision, recall and F1 are in percent."
    if np.isnan(class_scores["precision"]).any():
        caption += " A class that is never predicted has no precision."
    if not class_scores["rows"].all():
        caption += " A class with no rows here has no recall or AUC, and is left out of the means."
    return Table(
        "Scores by class",
        ("Class", "Rows", "Precision", "Recall", "F1", "AUC"),
        rows,
        caption=caption,
    )
