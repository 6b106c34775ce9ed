"""The values that a run uses for the settings on Auto, and the weight decay's validation curve."""

import numpy as np

from moe_studio.common.formatting import format_count
from moe_studio.common.tasks import Task
from moe_studio.experiment.run import Run
from moe_studio.experiment.runner import rebuild_fit_context
from moe_studio.experiment.splitting.protocols import should_group_duplicates
from moe_studio.figures.scene.fold_cache import CachedFoldResult
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.description import (
    Axis,
    Band,
    Block,
    Figure,
    LegendKey,
    Line,
    Marker,
    Points,
    Stroke,
    Text,
)
from moe_studio.machines.decay_search import (
    ValidationCurve,
    compute_validation_curve,
    is_decay_searched,
)

CURVE_STROKE = Stroke("foreground", 1.8)
SELECTED_STROKE = Stroke("muted", 1.5, "dashed")


def get_automatic_values(run: Run, fold_index: int) -> dict[str, float]:
    """Return the values of one fold by setting name, omitting those that are not yet resolved."""
    fold = run.folds[min(fold_index, len(run.folds) - 1)]
    return {
        "weight_decay": fold.resolve_weight_decay(run.experiment.training),
        "train_rows": len(fold.split.train_indices),
        "copies_together": should_group_duplicates(run.dataset, run.experiment.evaluation),
    } | fold.model.resolved_settings


def has_decay_search(scene: Scene) -> bool:
    """Return whether the fold's shape and settings call for a search of the weight decay."""
    experiment = scene.run.experiment
    rows = scene.train_rows
    return "weight_decay" in scene.model.resolved_settings and is_decay_searched(
        experiment.machine, experiment.training, len(rows), rows.input_count, rows.output_count
    )


def _compute_curves(scene: Scene) -> Task[list[ValidationCurve]]:
    """Return the fold's validation curve, or an empty list if it has no inner folds."""
    context = rebuild_fit_context(scene.run, scene.fold)
    curve = yield from compute_validation_curve(scene.run.experiment.machine, context)
    return [curve] if curve else []


VALIDATION_CURVES = CachedFoldResult(_compute_curves)


def build_weight_decay_tab(scene: Scene) -> list[Block]:
    curves = VALIDATION_CURVES.get_result(scene)
    if curves is None:
        return [Text("Computing the validation curve…", "muted")]
    weight_decay = scene.model.resolved_settings["weight_decay"]
    if not curves:
        text = (
            f"These training rows cannot be split, so λ = {weight_decay:g} is set from the number "
            "of inputs."
        )
        return [Text(text, "muted")]
    (curve,) = curves
    positions = np.log10(curve.weight_decays)
    losses = curve.losses
    upper_losses = losses + curve.standard_errors
    lower_losses = (losses - curve.standard_errors).clip(0)
    loss_name = "Validation cross-entropy"
    if not curve.is_classification:
        loss_name = "Validation RMSE"
        losses, lower_losses, upper_losses = scene.train_rows.target_scale * np.sqrt(
            [losses, lower_losses, upper_losses]
        )
    margin = 0.08 * (upper_losses.max() - lower_losses.min()) or 1.0
    limits = float(lower_losses.min() - margin), float(upper_losses.max() + margin)
    # The rule's value is an extra candidate, whose label could overlap its neighbour's.
    ticks = [
        (float(position), f"{value:g}")
        for position, value in zip(positions, curve.weight_decays, strict=True)
        if f"{value:.3e}".startswith(("1.000", "3.000"))
    ]
    figure = Figure(
        title="Validation curve of the weight decay",
        x_axis=Axis(
            "Weight decay λ",
            (positions[0] - 0.2, positions[-1] + 0.2),
            ticks,
            value_mapping=(positions.tolist(), curve.weight_decays.tolist()),
        ),
        y_axis=Axis(loss_name, limits),
        layers=[
            Band(positions, lower_losses, upper_losses, "foreground", 0.12),
            Line(np.full(2, np.log10(weight_decay)), np.array(limits), SELECTED_STROKE),
            Line(positions, losses, CURVE_STROKE, loss_name),
            Points(positions, losses, [Marker("foreground")], size=6),
        ],
        legend=[LegendKey(f"in use: λ = {weight_decay:g}", SELECTED_STROKE)],
        caption=_describe_selection(curve, weight_decay),
    )
    return [figure]


def _describe_selection(curve: ValidationCurve, weight_decay: float) -> str:
    """Return the caption that explains `curve`, and how it leads to the `weight_decay` in use."""
    is_committee = curve.reference_machine.is_committee
    reference_name = "softmax mixture" if is_committee else "network"
    if weight_decay != curve.selected_decay:
        selection = f"This saved run has another λ; training now selects {curve.selected_decay:g}."
    elif not curve.is_classification:
        selection = "Auto takes the largest λ within one standard error of the lowest loss."
    elif weight_decay == curve.rule_decay:
        selection = "No λ beats the default for this many inputs by more than that."
    else:
        selection = f"The best λ beats the default, {curve.rule_decay:g}, by more than that."
    return (
        f"One {reference_name} of the default size, on "
        f"{format_count(curve.inner_fold_count, 'inner fold')} of this fold's training rows. "
        f"The band is ± one standard error of the difference from the lowest loss. {selection}"
    )
