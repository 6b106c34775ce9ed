"""The replication's tabs: published and measured results, the paper's claims and its divisor."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.formatting import format_count
from moe_studio.experiment.run import Run, compute_mean_and_sd
from moe_studio.experiment.summary import compute_mean_bounds
from moe_studio.figures.shared.bound import BOUND_NAMES
from moe_studio.figures.shared.divisor import FITTED_DIVISOR_WARNING, format_divisor
from moe_studio.figures.shared.notes import build_note_texts, build_warning_summary
from moe_studio.figures.spec.description import (
    Axis,
    Block,
    Figure,
    Layer,
    LegendKey,
    Line,
    Marker,
    Points,
    Stroke,
    Table,
    TableRow,
    Text,
)
from moe_studio.figures.spec.formatting import (
    format_optional_percentage,
    format_percentage_points,
    format_settings_group,
)
from moe_studio.figures.spec.palette import SERIES_COLOURS
from moe_studio.figures.studies.common import (
    INTERVAL_GROUPED_HEADER,
    INTERVAL_HEADER,
    PENDING_TEXT,
    build_trial_link,
    describe_effective_bound_scope,
    format_interval,
)
from moe_studio.learning.bound import CORRECTED_DIVISOR, Bound, compute_max_divisor
from moe_studio.studies.replication import (
    METHOD_DIFFERENCES,
    PUBLISHED_RESULTS,
    Replication,
    check_claims,
    compute_fold_measures,
    compute_verdicts,
    find_default_trials,
    group_outcomes_by_case,
)
from moe_studio.studies.trials import TrialOutcome

_SERIES_MARKERS = {
    "original bound": Marker(SERIES_COLOURS[0], "square"),
    "corrected bound": Marker(SERIES_COLOURS[1], "diamond"),
    "error": Marker("foreground"),
}
#: The measures of the paper's tables, in the order of `compute_fold_measures`.
_MEASURE_HEADINGS = ("Bound", "Corrected", "Error")
_NO_BACKGROUND = ("background", 0.0)
_MEASURED_BACKGROUND = ("muted", 0.1)
_VERDICT_BACKGROUNDS = {
    "held": (SERIES_COLOURS[2], 0.25),
    "failed": ("alert", 0.25),
    "cannot tell": ("muted", 0.15),
}


def describe_subject(study: Replication) -> str:
    repeat_count = study.trials[0].experiment.evaluation.repeats
    return f"the paper's data, with {format_count(repeat_count, 'repeat')}"


def describe_provenance(study: Replication) -> str:
    trial = study.trials[0]
    active_settings = trial.experiment.get_active_settings(trial.loaded_data.require_dataset())
    protocol_text = format_settings_group(trial.experiment.evaluation, active_settings)
    return f"The paper's data and topologies, with the replication preset; {protocol_text}."


def build_tabs(study: Replication, current_run: Run | None) -> dict[str, list[Block]]:
    measured_keys = {trial.varied_settings["dataset"] for trial in study.trials}
    unavailable_texts = [
        Text(f"{result.title} has only its published figures. {result.unavailable_reason}", "muted")
        for dataset_key, result in PUBLISHED_RESULTS.items()
        if dataset_key not in measured_keys
    ]
    error_texts = [
        Text(outcome.error_message, "bad") for outcome in study.outcomes if outcome.error_message
    ]
    bounds_figure = _build_bounds_figure(study)
    return {
        "Tables": [
            *build_warning_summary(study.notes),
            _build_paper_table(study, expert_count=2),
            _build_paper_table(study, expert_count=3),
            *_build_default_settings_blocks(study),
            *error_texts,
            *unavailable_texts,
            bounds_figure,
        ],
        "Chart": [bounds_figure],
        "Claims": _build_claims_tab(study),
        "Is 18 right?": _build_divisors_tab(study, current_run),
        "Set-up": [*map(Text, METHOD_DIFFERENCES), *build_note_texts(study.notes)],
    }


def _build_paper_table(study: Replication, expert_count: int) -> Table:
    """Return the published and measured results. The paper's table number is `expert_count`."""
    outcome_by_case = group_outcomes_by_case(study)
    trial_index_by_case = {
        (trial.varied_settings["dataset"], trial.varied_settings.get("experts")): index
        for index, trial in enumerate(study.trials)
    }
    measure_backgrounds = [_NO_BACKGROUND] * 2 + [_MEASURED_BACKGROUND] * 2
    backgrounds = [_NO_BACKGROUND] * 2 + measure_backgrounds * len(_MEASURE_HEADINGS)
    rows = []
    for dataset_key, published in PUBLISHED_RESULTS.items():
        trial_index = trial_index_by_case.get((dataset_key, expert_count))
        outcome = outcome_by_case.get((dataset_key, expert_count))
        # Each measure has a (mean, SD) pair of cells.
        if outcome:
            measured_pairs = [
                (format_percentage_points(mean), format_percentage_points(sd))
                for mean, sd in map(compute_mean_and_sd, compute_fold_measures(outcome))
            ]
        else:
            placeholder = "–" if trial_index is None else PENDING_TEXT
            measured_pairs = [(placeholder, "")] * len(_MEASURE_HEADINGS)
        published_values = published.values_by_expert_count[expert_count]
        published_cells = [f"{value:.1f}" for value in published_values]
        hidden_counts = [published.hidden_count] * expert_count + [published.gate_hidden_count]
        cells = [published.title, ",".join(map(str, hidden_counts))]
        for index, measured_pair in enumerate(measured_pairs):
            cells += [*published_cells[2 * index : 2 * index + 2], *measured_pair]
        link = None if trial_index is None else build_trial_link(trial_index)
        rows.append(TableRow(cells, cell_backgrounds=backgrounds, link=link))

    header = [f"{expert_count} experts", "Hidden"]
    grouped_header = [("", heading) for heading in header]
    for heading in _MEASURE_HEADINGS:
        header += [f"{heading}, paper", "SD", f"{heading}, here", "SD"]
    grouped_header += product(_MEASURE_HEADINGS, ("paper", "its SD", "here", "our SD"))
    return Table(
        title=f"The paper's table {expert_count}",
        header=header,
        rows=rows,
        caption=f"The paper's table {expert_count} beside our measurements, in percent.",
        text_columns=(0, 1),
        grouped_header=grouped_header,
    )


def _build_default_settings_blocks(study: Replication) -> list[Block]:
    """Return the table of the trials with default settings, or no blocks if there are none."""
    rows = []
    for dataset_key, trial_index in find_default_trials(study).items():
        outcome = study.get_outcome(trial_index)
        if outcome and not outcome.error_message:
            rates = (*compute_mean_bounds(outcome.bounds).values(), outcome.error, outcome.error_sd)
            cells = [*map(format_optional_percentage, rates), _format_effective_divisor(outcome)]
        else:
            cells = ["–" if outcome else PENDING_TEXT, *[""] * 5]
        title = PUBLISHED_RESULTS[dataset_key].title
        rows.append(TableRow([title, *cells], link=build_trial_link(trial_index)))
    if not rows:
        return []
    header = ("At the app's defaults", *BOUND_NAMES, "Error", "SD", "d/γ")
    caption = (
        "In percent. The effective bound is a heuristic that counts only the weights that the "
        "rows determine, γ, and d/γ is the equivalent divisor. The tables above have no weight "
        "decay, and so no γ."
    )
    caption += describe_effective_bound_scope(study.outcomes)
    return [Table("All three bounds at the app's defaults", header, rows, caption=caption)]


def _format_effective_divisor(outcome: TrialOutcome) -> str:
    """Return d/γ, summed over the networks of the folds in which γ was measured."""
    components = [
        component
        for bound in outcome.bounds
        if bound.effective_bound
        for component in bound.components
    ]
    weight_count = sum(component.weight_count for component in components)
    effective_count = sum(component.effective_weight_count or 0 for component in components)
    divisor = weight_count / (effective_count or np.nan)
    return "–" if np.isnan(divisor) else f"{divisor:.1f}"


def _build_bounds_figure(study: Replication) -> Figure:
    """Return a dot plot of both bounds and the error, published and measured, for each case."""
    outcome_by_case = group_outcomes_by_case(study)
    measured_markers = list(_SERIES_MARKERS.values())
    published_markers = [
        Marker(marker.colour, marker.shape, is_filled=False) for marker in measured_markers
    ]
    cases = [
        (dataset_key, expert_count)
        for dataset_key, published in PUBLISHED_RESULTS.items()
        for expert_count in published.values_by_expert_count
    ]
    layers: list[Layer] = []
    ticks = []
    x_max = 200.0
    for case_index, (dataset_key, expert_count) in enumerate(cases):
        published = PUBLISHED_RESULTS[dataset_key]
        ticks.append((-case_index, f"{published.title}, {expert_count}"))
        published_means = np.array(published.values_by_expert_count[expert_count][::2])
        series = [(published_means, published_markers, 0.17)]
        outcome = outcome_by_case.get((dataset_key, expert_count))
        if outcome:
            measured_means = 100 * np.mean(compute_fold_measures(outcome), axis=1)
            series.append((measured_means, measured_markers, -0.17))
        for means, markers, y_offset in series:
            y = np.full(len(means), y_offset - case_index)
            layers += [
                Line(np.sort(means), y, Stroke("muted", alpha=0.35)),
                Points(means, y, markers, marker_indices=np.arange(len(means)), size=9),
            ]
            x_max = max(x_max, 1.04 * means.max())

    y_limits = (0.4 - len(cases), 0.6)
    vacuous_stroke = Stroke("muted", line_style="dashed")
    layers.append(Line(np.full(2, 100), np.array(y_limits), vacuous_stroke))
    return Figure(
        title="Both bounds against the error",
        x_axis=Axis("Percent", (0, x_max)),
        y_axis=Axis("", y_limits, ticks),
        layers=layers,
        legend=[
            *(LegendKey(name, marker) for name, marker in _SERIES_MARKERS.items()),
            LegendKey("published", Marker("muted", is_filled=False)),
            LegendKey("measured", Marker("muted")),
            LegendKey("vacuous beyond", vacuous_stroke),
        ],
        caption=(
            "Each data set with 2 and with 3 experts. A bound fails where it lies left of the "
            "error."
        ),
    )


def _build_claims_tab(study: Replication) -> list[Block]:
    checks = check_claims(study)
    if not checks:
        return [Text("The claims are checked as the measurements come in.", "muted")]
    rows = []
    for claim, verdict in compute_verdicts(study).items():
        rows.append(_build_verdict_row([claim, "", "", ""], verdict, is_bold=True))
        for check in checks:
            if check.claim == claim:
                cells = [f"    {check.case_label}", *format_interval(check.difference)]
                rows.append(_build_verdict_row(cells, check.verdict))
    description = (
        "Each difference is paired, and is positive if the claim is right. Its interval allows for "
        "the rows that folds share. A claim held if every interval lies above 0, and failed if any "
        "lies below."
    )
    if not study.is_complete:
        description += " The study is not complete."
    table = Table(
        title="The paper's claims",
        header=("Claim", *INTERVAL_HEADER, "Verdict"),
        rows=rows,
        caption=(
            "Differences are in points. The paper says that both bounds always grow with a third "
            "expert, though its own corrected bound for Diabetes falls from 30.2 to 25.2."
        ),
        text_columns=(0, 4),
        grouped_header=(("", "Claim"), *INTERVAL_GROUPED_HEADER, ("", "Verdict")),
    )
    return [Text(description, "muted"), table]


def _build_verdict_row(cells: list[str], verdict: str, is_bold: bool = False) -> TableRow:
    """Return a row of `cells`, followed by `verdict` on a coloured background."""
    backgrounds = [_NO_BACKGROUND] * len(cells) + [_VERDICT_BACKGROUNDS[verdict]]
    return TableRow([*cells, verdict], is_bold=is_bold, cell_backgrounds=backgrounds)


def _build_divisors_tab(study: Replication, current_run: Run | None) -> list[Block]:
    """Return the largest divisor at which the bound holds, for each trial and `current_run`."""
    rows = [
        TableRow(
            [trial.label, *_format_divisor_cells(outcome.bounds, outcome.holdout_errors)],
            link=build_trial_link(study.trials.index(trial)),
        )
        for trial, outcome in study.list_successful_results()
        if "experts" in trial.varied_settings
    ]
    if current_run:
        measurements = [fold.measure() for fold in current_run.folds[: current_run.finished_count]]
        bounds = [measurement.bound for measurement in measurements if measurement.bound]
        if bounds:
            errors = np.array([measurement.error for measurement in measurements])
            label = f"Open in Explore: {current_run.dataset.name}"
            rows.append(TableRow([label, *_format_divisor_cells(bounds, errors)], is_bold=True))
    header = (
        "Data",
        "For the mean",
        "Lowest fold",
        "Median fold",
        "Highest fold",
        "Folds where 18 holds",
    )
    return [
        Text("The largest divisor at which the bound still reaches the error. The paper chose 18."),
        Table("The largest divisor that holds", header, rows),
        Text(FITTED_DIVISOR_WARNING, "warning"),
    ]


def _format_divisor_cells(bounds: Sequence[Bound], errors: Array) -> list[str]:
    """Return the cells of `_build_divisors_tab` for one bound and one holdout error per fold."""
    fold_divisors = np.array(
        [compute_max_divisor([bound], [error]) for bound, error in zip(bounds, errors, strict=True)]
    )
    return [
        format_divisor(compute_max_divisor(bounds, errors.tolist())),
        format_divisor(fold_divisors.min()),
        format_divisor(float(np.median(fold_divisors))),
        format_divisor(fold_divisors.max()),
        f"{(fold_divisors >= CORRECTED_DIVISOR).sum()} of {len(fold_divisors)}",
    ]
