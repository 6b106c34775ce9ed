"""A sweep's tabs: error and bounds against one setting as curves, or against two as heat maps."""

from collections import Counter
from collections.abc import Mapping
from functools import partial

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.formatting import format_count, format_list
from moe_studio.data.dataset import Dataset
from moe_studio.experiment.run import Run, compute_mean_and_sd
from moe_studio.figures.shared.curves import CURVE_WIDTH, build_finite_points
from moe_studio.figures.shared.dependence import build_dependence_warnings
from moe_studio.figures.shared.notes import build_note_texts, build_warning_summary
from moe_studio.figures.spec.description import (
    Axis,
    Band,
    Block,
    Figure,
    Layer,
    LegendKey,
    Line,
    Marker,
    Stroke,
    Table,
    TableRow,
    Text,
)
from moe_studio.figures.spec.formatting import (
    drop_empty_columns,
    format_error,
    format_number,
    format_percent,
    format_percentage_points,
    get_error_unit,
)
from moe_studio.figures.spec.palette import (
    BOUND_STROKES,
    GATE_COLOUR,
    get_member_colour,
    make_swatch,
)
from moe_studio.figures.studies import common
from moe_studio.figures.studies.common import (
    PENDING_TEXT,
    build_trial_link,
    describe_effective_bound_scope,
    join_warnings,
)
from moe_studio.figures.studies.sweep_heatmap import build_heatmap
from moe_studio.figures.studies.sweep_points import (
    BOUND_METRICS,
    MIN_ERROR_MARKER,
    SELECTION_BIAS_CAPTION,
    FoldMetric,
    build_minimum_markers,
    build_sweep_axes,
    compute_means_and_sds,
    find_minimum,
    get_holdout_errors,
    get_training_errors,
    list_swept_settings,
)
from moe_studio.learning.bound import CORRECTED_DIVISOR, ORIGINAL_DIVISOR
from moe_studio.studies.sweep import Sweep, is_categorical, select_by_validation
from moe_studio.studies.trials import TrialOutcome

HOLDOUT_STROKE = Stroke("foreground", 2.2, "dashed")
TRAINING_STROKE = Stroke("foreground", CURVE_WIDTH)
#: The label of each stacked term of a bound, by (is_gate, is_penalty).
TERM_LABELS = {
    (False, False): "experts' training error",
    (False, True): "experts' penalty",
    (True, False): "gate's training error",
    (True, True): "gate's penalty",
}
describe_subject = common.describe_subject


def describe_provenance(study: Sweep) -> str:
    return common.format_first_trial_settings(study, "the first point")


def build_tabs(study: Sweep, current_run: Run | None) -> dict[str, list[Block]]:
    if not study.list_successful_results():
        return {"Table": [_build_results_table(study)]}
    first_trial = study.trials[0]
    bound_names = [name for name, metric in BOUND_METRICS.items() if find_minimum(study, metric)]
    if len(first_trial.varied_settings) == 2:
        figure_by_title = _build_heatmaps(study, bound_names)
    else:
        figure_by_title = _build_curve_figures(study, bound_names)

    summary: list[Block] = [Text(_describe_minima(study)), *_build_validation_choice_text(study)]
    failed_count = sum(bool(outcome.error_message) for outcome in study.outcomes)
    if failed_count:
        text = f"{failed_count} of the points could not run. The table says why."
        summary.append(Text(text, "warning"))
    summary += build_warning_summary(study.notes)
    bound_warnings = build_dependence_warnings(
        first_trial.loaded_data.require_dataset(), first_trial.experiment.evaluation
    )

    tabs: dict[str, list[Block]] = {}
    for title, figure in figure_by_title.items():
        tabs[title] = [figure, *summary]
        if title != "Error":
            tabs[title] += bound_warnings
    tabs["Table"] = [_build_results_table(study), *build_note_texts(study.notes)]
    return tabs


def _build_heatmaps(study: Sweep, bound_names: list[str]) -> dict[str, Figure]:
    """Return the figures of a sweep over two settings, by tab title."""
    figures = {"Error": build_heatmap(study, "Holdout error", get_holdout_errors)}
    for title, name in (("Bound", "corrected"), ("Effective bound", "effective")):
        if name in bound_names:
            figures[title] = build_heatmap(study, f"{name.capitalize()} bound", BOUND_METRICS[name])
    return figures


def _build_curve_figures(study: Sweep, bound_names: list[str]) -> dict[str, Figure]:
    """Return the figures of a sweep over one setting, by tab title."""
    training_curves = {"training error": (get_training_errors, TRAINING_STROKE)}
    figures = {"Error": _build_sweep_figure(study, "Error", training_curves)}
    if bound_names:
        bound_curves = {
            f"{name} bound": (BOUND_METRICS[name], BOUND_STROKES[name]) for name in bound_names
        }
        figures["Bounds"] = _build_sweep_figure(study, "The bounds", bound_curves)
    for name in bound_names:
        figures[f"{name.capitalize()} bound"] = _build_sweep_figure(
            study,
            title=f"The {name} bound",
            extra_curves={"bound": (BOUND_METRICS[name], BOUND_STROKES[name])},
            bound_name=name,
        )
    return figures


def _describe_minima(study: Sweep) -> str:
    """Return a summary of the minimum error, the minimum corrected bound and the baseline."""
    dataset = study.trials[0].loaded_data.require_dataset()
    minimum = find_minimum(study, get_holdout_errors)
    assert minimum is not None
    label = study.trials[minimum.trial_index].label
    text = f"Lowest error: {label}."
    if minimum.within_noise_count:
        noise_text = format_error(dataset, minimum.noise)
        if dataset.classes:
            noise_text += " points"
        count_text = format_count(
            minimum.within_noise_count, "other point lies", "other points lie"
        )
        text = (
            f"No clear winner: {label} has the lowest error, but {count_text} within its noise "
            f"(± {noise_text})."
        )
    bound_minimum = find_minimum(study, BOUND_METRICS["corrected"])
    if bound_minimum:
        bound_label = study.trials[bound_minimum.trial_index].label
        text += f" Setting of the lowest corrected bound: {bound_label}."
    baseline_error = study.outcomes[minimum.trial_index].baseline_error
    if baseline_error is not None:
        text += f" The baseline's error is {_format_error_with_unit(dataset, baseline_error)}."
    return text


def _build_validation_choice_text(study: Sweep) -> list[Block]:
    """Return the result of selecting a trial on validation rows, or no blocks if there is none."""
    selection = select_by_validation(study)
    if selection is None:
        return []
    dataset = study.trials[0].loaded_data.require_dataset()
    _, sd = compute_mean_and_sd(selection.holdout_errors)
    trial_texts = [
        f"“{study.trials[index].label}” in {format_count(fold_count, 'fold')}"
        for index, fold_count in Counter(selection.point_indices).most_common()
    ]
    qualifier = "" if study.is_complete else " so far"
    text = (
        f"Chosen on validation rows{qualifier}: {format_list(trial_texts, 3)}. "
        f"Choosing so has a holdout error of {_format_error_with_unit(dataset, selection.error)} "
        f"(SD {format_error(dataset, sd)}). That is the figure to report: no holdout row "
        "influenced the choice."
    )
    return [Text(text, "good", is_printed=True)]


def _format_error_with_unit(dataset: Dataset, error: float) -> str:
    return format_percent(error) if dataset.classes else format_number(error)


def _build_sweep_figure(
    study: Sweep,
    title: str,
    extra_curves: Mapping[str, tuple[FoldMetric, Stroke]],
    bound_name: str = "",
) -> Figure:
    """Return the holdout error and `extra_curves` against the swept setting.

    With `bound_name`, that bound's terms are stacked under the extra curve named "bound".
    """
    ((x_axis, x),) = build_sweep_axes(study)
    y_label, scale = get_error_unit(study.trials[0].loaded_data.require_dataset())
    has_categorical_axis = is_categorical(list_swept_settings(study)[0])
    layers, legend_keys = (
        _build_stacked_term_layers(study, x, bound_name) if bound_name else ([], [])
    )
    curves = {"holdout error": (get_holdout_errors, HOLDOUT_STROKE), **extra_curves}
    means_by_name = {}
    export_only_curves = []
    y_max = 0.0
    for curve_index, (name, (metric, stroke)) in enumerate(curves.items()):
        means, sds = scale * compute_means_and_sds(study, metric)
        lower_limits = (means - sds).clip(0)
        upper_limits = means + sds
        if has_categorical_axis:
            # There are no values between two categories, so error bars replace the line.
            offset_x = x + 0.08 * (curve_index - len(extra_curves) / 2)
            bar_y = np.column_stack([lower_limits, upper_limits, np.nan * means]).ravel()
            marker = Marker(stroke.colour, is_filled=stroke is not HOLDOUT_STROKE)
            layers += [
                Line(np.repeat(offset_x, 3), bar_y, Stroke(stroke.colour)),
                build_finite_points(offset_x, means, marker, 10),
            ]
            legend_keys.append(LegendKey(name, marker))
            export_only_curves.append(Line(x, means, stroke, name))
        else:
            layers += [
                Band(x, lower_limits, upper_limits, stroke.colour, alpha=0.13),
                Line(x, means, stroke, name),
                build_finite_points(x, means, Marker(stroke.colour), 6),
            ]
            legend_keys.append(LegendKey(name, stroke))
        y_max = max(y_max, np.nanmax(upper_limits))
        means_by_name[name] = means

    for legend_key, marker, index in build_minimum_markers(study, bound_name or "corrected"):
        if marker is MIN_ERROR_MARKER:
            y = means_by_name["holdout error"][[index]]
            layers.append(build_finite_points(x[[index]], y, marker, 17))
            legend_keys.append(legend_key)
        elif bound_name:
            y = means_by_name["bound"][[index]]
            layers.append(build_finite_points(x[[index]], y, marker, 22))
            legend_keys.append(legend_key)

    caption = "Bands around the lines are ± 1 SD over folds. The values are evenly spaced."
    if has_categorical_axis:
        caption = "Bars are ± 1 SD over folds."
    if bound_name == "effective" or "effective bound" in extra_curves:
        caption += " The effective bound is a heuristic."
        caption += describe_effective_bound_scope(study.outcomes)
    return Figure(
        title=f"{title} against {x_axis.label.lower()}",
        x_axis=x_axis,
        y_axis=Axis(y_label, (0, 1.08 * y_max or 1.0)),
        layers=layers,
        legend=legend_keys,
        caption=f"{caption} {SELECTION_BIAS_CAPTION}",
        export_only_curves=export_only_curves,
    )


def _build_stacked_term_layers(
    study: Sweep, x: Array, bound_name: str
) -> tuple[list[Layer], list[LegendKey]]:
    """Return the bands and legend keys of a bound's terms. Gate terms that are 0 are omitted."""
    layers: list[Layer] = []
    legend_keys = []
    stack_top = np.zeros(len(x))
    for (is_gate, is_penalty), label in TERM_LABELS.items():
        metric = partial(
            _compute_fold_terms, bound_name=bound_name, is_gate=is_gate, is_penalty=is_penalty
        )
        percentages = 100 * compute_means_and_sds(study, metric)[0]
        if is_gate and not np.nansum(percentages):
            continue
        colour = GATE_COLOUR if is_gate else get_member_colour(0)
        swatch = make_swatch(colour, 0.25 if is_penalty else 0.6)
        layers.append(Band(x, stack_top, stack_top + percentages, swatch.colour, swatch.alpha))
        legend_keys.append(LegendKey(label, swatch))
        stack_top = stack_top + percentages
    return layers, legend_keys


def _compute_fold_terms(
    outcome: TrialOutcome, *, bound_name: str, is_gate: bool, is_penalty: bool
) -> Array:
    """Return, per fold, the penalty or the training error term of the gate or of all experts."""
    divisor = CORRECTED_DIVISOR if bound_name == "corrected" else ORIGINAL_DIVISOR
    fold_values = []
    for fold_bound in outcome.bounds:
        bound = fold_bound.effective_bound if bound_name == "effective" else fold_bound
        if bound is None:
            continue
        terms = bound.compute_terms(divisor)
        expert_count = len(fold_bound.experts)
        selected_terms = terms[expert_count:] if is_gate else terms[:expert_count]
        fold_values.append(
            sum(term.penalty if is_penalty else term.error for term in selected_terms)
        )
    return np.array(fold_values)


def _build_results_table(study: Sweep) -> Table:
    dataset = study.trials[0].loaded_data.require_dataset()
    unit = "%" if dataset.classes else "RMSE"
    header = ["Point", f"Training {unit}", f"Validation {unit}", f"Holdout {unit}", "SD"]
    header += [*(f"{name.capitalize()} bound %" for name in BOUND_METRICS), "Problems"]
    rows = [
        TableRow(
            [trial.label, *_format_result_cells(dataset, study.get_outcome(index))],
            link=None if trial.error_message else build_trial_link(index),
        )
        for index, trial in enumerate(study.trials)
    ]
    caption = SELECTION_BIAS_CAPTION + describe_effective_bound_scope(study.outcomes)
    text_columns = (0, header.index("Problems"))
    return drop_empty_columns(
        Table("The sweep", header, rows, caption=caption, text_columns=text_columns)
    )


def _format_result_cells(dataset: Dataset, outcome: TrialOutcome | None) -> list[str]:
    """Return the cells for the three errors, the SD, the three bounds and any error or warning."""
    if outcome is None:
        return [PENDING_TEXT, *[""] * 7]
    if outcome.error_message:
        return ["–", *[""] * 6, outcome.error_message]
    validation_text = ""
    if outcome.validation_errors:
        # The validation rows are a fixed fraction of the training rows, so they pool alike.
        error = outcome.average_errors(np.array(outcome.validation_errors), on_training_rows=True)
        validation_text = format_error(dataset, error)
    bound_totals = [metric(outcome) for metric in BOUND_METRICS.values()]
    return [
        format_error(dataset, outcome.require_summary().train_error),
        validation_text,
        format_error(dataset, outcome.error),
        format_error(dataset, outcome.error_sd),
        *(
            format_percentage_points(totals.mean()) if len(totals) else ""
            for totals in bound_totals
        ),
        join_warnings(outcome),
    ]
