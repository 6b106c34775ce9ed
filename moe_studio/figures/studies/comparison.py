"""The machine comparison's figures and tables, with paired intervals for each difference."""

from collections import defaultdict
from typing import Any

import numpy as np

from moe_studio.common.formatting import format_count
from moe_studio.data.dataset import Dataset
from moe_studio.experiment.paired import VERDICT_BY_SIGN
from moe_studio.experiment.run import Run
from moe_studio.figures.shared.notes import build_note_texts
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
    elide_text,
    format_duration,
    format_error,
    format_settings_group,
    get_error_unit,
)
from moe_studio.figures.spec.palette import SERIES_COLOURS
from moe_studio.figures.studies import common
from moe_studio.figures.studies.common import (
    INTERVAL_GROUPED_HEADER,
    INTERVAL_HEADER,
    PENDING_TEXT,
    build_trial_link,
    format_interval,
    join_warnings,
)
from moe_studio.studies.comparison import Comparison
from moe_studio.studies.trials import Trial, TrialOutcome

#: The keys are `DifferenceInterval.sign`: −1 is better than the reference, and 1 is worse.
_COLOURS_BY_SIGN = {-1: SERIES_COLOURS[2], 1: "alert", 0: "muted"}
_SYMBOLS_BY_SIGN = {-1: " ▲", 1: " ▼", 0: ""}
_PAIRED_INTERVAL_CAPTION = (
    "On each data set all machines have the same rows and splits. Each interval is paired on the "
    "holdout rows, allows for groups, duplicates and time order, and is for one comparison: "
    "among several, one may exclude 0 by chance."
)


def describe_subject(study: Comparison) -> str:
    subject = common.describe_subject(study)
    extra_dataset_count = len(study.trial_ranges) - 1
    if extra_dataset_count:
        subject += f" and {format_count(extra_dataset_count, 'more data set')}"
    return subject


def describe_provenance(study: Comparison) -> str:
    return common.format_first_trial_settings(study, "the reference")


def build_tabs(study: Comparison, current_run: Run | None) -> dict[str, list[Block]]:
    error_texts = [
        Text(f"{study.get_trial_name(trial)}: {outcome.error_message}", "bad")
        for trial, outcome in zip(study.trials, study.outcomes, strict=False)
        if outcome.error_message
    ]
    overview: Block
    if len(study.trial_ranges) > 1:
        overview = _build_overview_table(study)
    else:
        overview = _build_differences_figure(study)
    return {
        "All machines": [
            overview,
            _build_results_table(study),
            *error_texts,
            *build_note_texts(study.notes),
        ],
        "Settings": [_build_settings_table(study)],
    }


def _build_differences_figure(study: Comparison) -> Figure:
    """Return a forest plot of each machine's paired difference from the reference."""
    dataset = study.trials[0].loaded_data.require_dataset()
    error_label, scale = get_error_unit(dataset)
    y_limits = (min(-1.6, 0.4 - len(study.trials)), -0.4)
    zero_line = Line(np.zeros(2), np.array(y_limits), Stroke("foreground", line_style="dotted"))
    layers: list[Layer] = [zero_line]
    max_magnitude = 0.0
    for index, outcome in enumerate(study.outcomes):
        difference = outcome.difference
        if difference is None:
            continue
        mean = difference.mean
        limits = scale * np.nan_to_num([difference.low, difference.high], posinf=mean, neginf=mean)
        max_magnitude = max(max_magnitude, np.abs(limits).max())
        colour = _COLOURS_BY_SIGN[difference.sign]
        layers += [
            Line(limits, np.full(2, -index), Stroke(colour, 2.5)),
            Points(np.array([scale * mean]), np.array([-index]), [Marker(colour)], size=10),
        ]
    x_max = 1.1 * max_magnitude or 1.0
    ticks = [(-index, trial.label) for index, trial in enumerate(study.trials)]
    return Figure(
        title=f"Paired differences on {dataset.name}",
        x_axis=Axis(f"{error_label} minus that of {study.trials[0].label}", (-x_max, x_max)),
        y_axis=Axis("", y_limits, ticks[1:]),
        layers=layers,
        legend=[
            LegendKey(verdict, Stroke(_COLOURS_BY_SIGN[sign], 2.5))
            for sign, verdict in VERDICT_BY_SIGN.items()
        ],
        caption="Bars are paired 95 % intervals. Among several, one may exclude 0 by chance.",
    )


def _build_overview_table(study: Comparison) -> Table:
    """Return the holdout errors, with one row per machine and one column per dataset."""
    cells_by_machine = defaultdict[str, list[str]](lambda: ["–"] * len(study.trial_ranges))
    signs_by_machine = defaultdict[str, list[int]](list)
    for column_index, trial_indices in enumerate(study.trial_ranges):
        dataset = study.trials[trial_indices[0]].loaded_data.require_dataset()
        for index in trial_indices:
            trial = study.trials[index]
            outcome = study.get_outcome(index)
            name = trial.label if trial.size_reference_index is None else "One network, same size"
            cell = "–" if outcome else PENDING_TEXT
            if outcome and not outcome.error_message:
                cell = format_error(dataset, outcome.error)
                if trial.reference_index is None:
                    cell += " ●"
                if outcome.difference:
                    cell += _SYMBOLS_BY_SIGN[outcome.difference.sign]
                    signs_by_machine[name].append(outcome.difference.sign)
            cells_by_machine[name][column_index] = cell

    rows = []
    for name, cells in cells_by_machine.items():
        signs = signs_by_machine[name]
        sign_counts = " / ".join(str(signs.count(sign)) for sign in (-1, 0, 1)) if signs else ""
        rows.append(TableRow([name, *cells, sign_counts]))
    baseline_cells = [_format_baseline_error(study, indices) for indices in study.trial_ranges]
    rows.append(TableRow(["Baseline", *baseline_cells, ""]))
    dataset_names = [
        elide_text(study.trials[indices[0]].loaded_data.title, 20) for indices in study.trial_ranges
    ]
    header = ("Machine", *dataset_names, "▲ / neither / ▼")
    caption = (
        "Holdout error in percent, or RMSE for a number. ● the reference; ▲ better than it; "
        "▼ worse. The baseline predicts the majority class, or the mean."
    )
    return Table(
        "Machines by data set", header, rows, caption=caption, text_columns=range(len(header))
    )


def _format_baseline_error(study: Comparison, trial_indices: range) -> str:
    """Return the baseline error of the first successful trial, or "" if it is not available."""
    dataset = study.trials[trial_indices[0]].loaded_data.require_dataset()
    for index in trial_indices:
        outcome = study.get_outcome(index)
        if outcome and not outcome.error_message:
            error = outcome.baseline_error
            return "" if error is None else format_error(dataset, error)
    return ""


def _build_results_table(study: Comparison) -> Table:
    has_multiple_datasets = len(study.trial_ranges) > 1
    rows = []
    for trial_indices in study.trial_ranges:
        dataset = study.trials[trial_indices[0]].loaded_data.require_dataset()
        for index in trial_indices:
            trial = study.trials[index]
            cells = [trial.label, *_format_result_cells(dataset, trial, study.get_outcome(index))]
            if has_multiple_datasets:
                cells.insert(0, dataset.name)
            is_reference = trial.reference_index is None
            rows.append(TableRow(cells, is_bold=is_reference, link=build_trial_link(index)))

    error_labels = dict.fromkeys(
        get_error_unit(trial.loaded_data.require_dataset())[0] for trial in study.trials
    )
    headings = ["Machine", " or ".join(error_labels), "SD", "Weights", "Time"]
    if has_multiple_datasets:
        headings.insert(0, "Data")
    header = (*headings, *INTERVAL_HEADER, "Verdict")
    return Table(
        title="All machines on the same splits",
        header=header,
        rows=rows,
        caption=_format_results_caption(study),
        text_columns=(0, header.index("Machine"), header.index("Verdict")),
        grouped_header=[
            *(("", heading) for heading in headings),
            *INTERVAL_GROUPED_HEADER,
            ("", "Verdict"),
        ],
    )


def _format_result_cells(dataset: Dataset, trial: Trial, outcome: TrialOutcome | None) -> list[str]:
    """Return the cells for error, SD, weights, time, difference, its two limits, and verdict."""
    if outcome is None or outcome.error_message:
        return ["–" if outcome else PENDING_TEXT, *[""] * 7]
    interval_cells = ("", "", "")
    verdict = "reference" if trial.reference_index is None else ""
    if outcome.difference:
        _, scale = get_error_unit(dataset)
        interval_cells = format_interval(outcome.difference, scale)
        verdict = outcome.difference.verdict
    if join_warnings(outcome):
        verdict += ", with a warning"
    return [
        format_error(dataset, outcome.error),
        format_error(dataset, outcome.error_sd),
        f"{outcome.parameter_count:,.0f}",
        format_duration(outcome.elapsed_seconds),
        *interval_cells,
        verdict,
    ]


def _format_results_caption(study: Comparison) -> str:
    caption = _PAIRED_INTERVAL_CAPTION
    size_reference_index = study.trials[-1].size_reference_index
    if size_reference_index is not None:
        label = study.trials[size_reference_index].label
        caption += f" The last network has about as many weights as {label}."
    if len(study.trial_ranges) == 1:
        baseline_text = _format_baseline_error(study, study.trial_ranges[0])
        if baseline_text:
            unit = " %" if study.trials[0].loaded_data.require_dataset().classes else ""
            caption += (
                f" The baseline, which learns nothing, has an error of {baseline_text}{unit}."
            )
    return caption


def _build_settings_table(study: Comparison) -> Table:
    """Return the table of the settings that are active on at least one dataset."""
    # The keys are (row label, settings group). A machine's group is labelled by its trial.
    active_settings_by_group = defaultdict[tuple[str, Any], dict[str, Any]](dict)
    for group_index, group_label in enumerate(("", "Training", "Evaluation")):
        for trial in study.trials:
            experiment = trial.experiment
            key = (group_label or trial.label, experiment.setting_groups[group_index])
            dataset = trial.loaded_data.require_dataset()
            active_settings_by_group[key] |= experiment.get_active_settings(dataset)
    rows = []
    for (label, group), active_settings in active_settings_by_group.items():
        settings_text = format_settings_group(group, active_settings)
        if settings_text:
            rows.append(TableRow([label, settings_text]))
    return Table("The machines' settings", ("Of", "Settings"), rows, text_columns=(0, 1))
