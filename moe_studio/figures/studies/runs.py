"""Comparisons of runs from the history: maps side by side, paired differences and error curves."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import cast

from moe_studio.common.notes import Note
from moe_studio.common.tasks import Task, discard_progress, run_to_completion
from moe_studio.experiment.history import HistoryEntry
from moe_studio.experiment.paired import compute_paired_difference
from moe_studio.experiment.run import Fold, Run
from moe_studio.experiment.runner import run_experiment
from moe_studio.figures.maps import classification, regression
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.shared.curves import (
    CURVE_WIDTH,
    SPLIT_LINE_STYLES,
    build_curve_figure,
    build_integer_axis,
)
from moe_studio.figures.shared.notes import build_note_texts
from moe_studio.figures.shared.series import (
    MAX_AVERAGED_FOLDS,
    compute_error_series,
    create_curves_task,
    get_curve_step_numbers,
)
from moe_studio.figures.spec.description import (
    Block,
    Figure,
    LegendKey,
    Line,
    Stroke,
    Table,
    TableRow,
    Text,
)
from moe_studio.figures.spec.formatting import (
    elide_text,
    format_error,
    format_setting_value,
    get_error_unit,
)
from moe_studio.figures.spec.palette import get_member_colour
from moe_studio.figures.spec.panels import arrange_side_by_side
from moe_studio.figures.studies.common import format_interval
from moe_studio.machines.filtering import FilteringModel
from moe_studio.settings import get_setting_values, list_settings
from moe_studio.studies.comparison import Comparison
from moe_studio.studies.trials import TrialOutcome

#: The maximum number of maps side by side. More would be too small to read.
MAX_MAPS = 12


def build_run_comparison(*entries: HistoryEntry) -> list[Block]:
    """Return the runs' maps, results and differing settings. The first entry is the reference."""
    maps = [
        build_run_map(entry.run, f"{elide_text(entry.title)}: {entry.run.experiment.machine.title}")
        for entry in entries[:MAX_MAPS]
    ]
    caption = "The maps are of each run's first fold."
    if len(entries) > MAX_MAPS:
        caption += f" The first {MAX_MAPS} are drawn."
    return [
        *arrange_side_by_side(maps, caption),
        *(Text(_describe_paired_difference(entries[0], entry)) for entry in entries[1:]),
        _build_comparison_table(entries),
        *build_note_texts(_collect_notes(entries)),
    ]


def _build_comparison_table(entries: Sequence[HistoryEntry]) -> Table:
    """Return one column per run, with all results and only the settings that differ."""
    results_by_run = [_format_run_results(entry) for entry in entries]
    settings_by_run = [_format_run_settings(entry) for entry in entries]
    rows = [
        TableRow([label, *(results.get(label, "–") for results in results_by_run)], is_bold=True)
        for label in dict.fromkeys(chain.from_iterable(results_by_run))
    ]
    rows += [
        TableRow([label, *(settings.get(label, "–") for settings in settings_by_run)])
        for label in dict.fromkeys(chain.from_iterable(settings_by_run))
        if len({settings.get(label) for settings in settings_by_run}) > 1
    ]
    header = ("Results, and settings that differ", *(entry.title for entry in entries))
    return Table("Runs side by side", header, rows, text_columns=range(len(header)))


def _collect_notes(entries: Sequence[HistoryEntry]) -> list[Note]:
    """Return all runs' notes. A note that some runs lack is prefixed with its run's title."""
    notes = []
    for entry in entries:
        for note in entry.run.notes:
            is_common = all(note in other_entry.run.notes for other_entry in entries)
            notes.append(note if is_common else replace(note, text=f"{entry.title}: {note.text}"))
    return notes


def build_overlaid_curves(entries: Sequence[HistoryEntry]) -> list[Block]:
    """Return the runs' error curves, with one figure per error unit."""
    entries_by_y_label: dict[str, dict[int, HistoryEntry]] = {}
    for index, entry in enumerate(entries):
        dataset = entry.run.dataset
        y_label = "Error (%)" if dataset.classes else f"RMSE of {elide_text(dataset.target.name)}"
        entries_by_y_label.setdefault(y_label, {})[index] = entry
    return arrange_side_by_side(
        [
            _build_error_curves_figure(y_label, entry_by_index)
            for y_label, entry_by_index in entries_by_y_label.items()
        ]
    )


def _build_error_curves_figure(y_label: str, entry_by_index: dict[int, HistoryEntry]) -> Figure:
    """Return the error curves of runs with the same unit. A run's index determines its colour."""
    lines = []
    legend_keys = []
    step_units = []
    for index, entry in entry_by_index.items():
        scene = Scene(entry.run, View(shows_mean=True))
        if task := create_curves_task(scene):
            run_to_completion(task)
        step_numbers = get_curve_step_numbers(scene)
        step_units.append(scene.model.step_unit)
        colour = get_member_colour(index)
        for split_name, errors in compute_error_series(scene, lambda trace: trace.error).items():
            width = 2.2 if split_name == entry.run.split_name else 1
            lines.append(
                Line(
                    x=step_numbers[: len(errors)],
                    y=scene.error_scale * errors,
                    stroke=Stroke(colour, width, SPLIT_LINE_STYLES[split_name]),
                    name=f"{entry.title}, {split_name}",
                )
            )
        label = f"{entry.title}: {entry.run.experiment.machine.title}"
        legend_keys.append(LegendKey(label, Stroke(colour, 3)))
    legend_keys += [
        LegendKey(split_name, Stroke("muted", CURVE_WIDTH, line_style))
        for split_name, line_style in SPLIT_LINE_STYLES.items()
    ]
    x_label = " or ".join(dict.fromkeys(step_units)).capitalize()
    x_min = min(line.x[0] for line in lines)
    x_max = max(line.x[-1] for line in lines)
    return build_curve_figure(
        title="The runs' errors",
        x_axis=build_integer_axis(x_label, x_min, x_max),
        y_label=y_label,
        lines=lines,
        cursor_x=None,
        legend_keys=legend_keys,
        caption=f"Each curve is of all its run's folds, or of the first {MAX_AVERAGED_FOLDS}.",
    )


def build_run_map(run: Run, title: str) -> Figure:
    """Return the decision map or the regression fit of the first fold of `run`."""
    scene = Scene(run, View())
    if scene.dataset.classes:
        blocks = classification.build_decisions_tab(scene)
    else:
        blocks = regression.build_fit_tab(scene)
    # In a stack of figures, only the bottom one has the x label and the legend.
    top_figure = cast(Figure, blocks[0])
    bottom_figure = cast(Figure, blocks[-1])
    return replace(
        top_figure,
        title=title,
        x_axis=bottom_figure.x_axis,
        legend=bottom_figure.legend,
        is_zoomable=False,
    )


def build_machine_maps(study: Comparison) -> Task[list[Block]]:
    """Return each machine's map. A study stores no models, so the first fold is retrained."""
    figures = []
    for index in study.trial_ranges[0]:
        trial = study.trials[index]
        dataset = trial.loaded_data.require_dataset()
        is_supported = dataset.classes or not trial.experiment.machine.regression_error_message
        if is_supported and trial.size_reference_index is None:
            run = yield from discard_progress(run_experiment(dataset, trial.experiment, range(1)))
            figures.append(build_run_map(run, trial.label))
    caption = f"Every machine on fold 1 of {study.trials[0].loaded_data.title}."
    return arrange_side_by_side(figures, caption)


def _describe_paired_difference(reference_entry: HistoryEntry, compared_entry: HistoryEntry) -> str:
    """Return the paired difference of two runs' errors, or the reason why there is none."""
    reference_run = reference_entry.run
    compared_run = compared_entry.run
    dataset = reference_run.dataset
    if (
        dataset is not compared_run.dataset
        or reference_run.experiment.evaluation != compared_run.experiment.evaluation
    ):
        return (
            f"{reference_entry.title} and {compared_entry.title} differ in their data or their "
            "splits, so their errors cannot be paired."
        )
    if not reference_run.has_holdout:
        return "No rows were held out, and training errors cannot tell which run is better."

    compared_losses = [fold.compute_row_losses() for fold in compared_run.folds]
    reference_losses = [fold.compute_row_losses() for fold in reference_run.folds]
    difference = compute_paired_difference(compared_run, compared_losses, reference_losses)
    _, scale = get_error_unit(dataset)
    mean_text, low_text, high_text = format_interval(difference, scale)
    unit = " points" if dataset.classes else ""
    interval_text = "unknown" if low_text == "–" else f"{low_text} to {high_text}"
    text = (
        f"Over all folds, {compared_entry.title}'s error differs from {reference_entry.title}'s "
        f"by {mean_text}{unit} (95 % interval {interval_text})"
    )
    for entry in (reference_entry, compared_entry):
        fold = max(entry.run.folds, key=_count_consumed_rows)
        consumed_count = _count_consumed_rows(fold)
        train_count = len(fold.split.train_indices)
        if consumed_count > train_count:
            return (
                f"{text}. But {entry.title} read up to {consumed_count:,} rows from the generator, "
                f"where a fold has {train_count:,} to train on. For a fair comparison, switch "
                "Fresh rows off."
            )
    if difference.sign:
        return f"{text}: it is {difference.verdict}."
    return f"{text}: that includes 0, so it could be noise."


def _count_consumed_rows(fold: Fold) -> int:
    """Return how many rows the filters of `fold` read, or 0 if its model has no filters."""
    return fold.model.consumed_row_count if isinstance(fold.model, FilteringModel) else 0


def _format_run_results(entry: HistoryEntry) -> dict[str, str]:
    """Return the run's formatted error, parameter count and bounds, by row label."""
    dataset = entry.run.dataset
    outcome = TrialOutcome.from_run(entry.run, entry.elapsed_seconds)
    summary = outcome.require_summary()
    if summary.error is None:
        error_text = f"none (training: {format_error(dataset, summary.train_error)})"
    else:
        sd_text = format_error(dataset, outcome.error_sd)
        error_text = f"{format_error(dataset, summary.error)} (SD {sd_text})"
    error_label, _ = get_error_unit(dataset)
    results = {error_label: error_text, "Weights": f"{outcome.parameter_count:,.0f}"}
    if summary.bound:
        results["Original bound (%)"] = f"{100 * summary.bound.original:.1f}"
        results["Corrected bound (%)"] = f"{100 * summary.bound.corrected:.1f}"
    return results


def _format_run_settings(entry: HistoryEntry) -> dict[str, str]:
    """Return the run's data, machine and formatted active settings, by row label."""
    dataset = entry.run.dataset
    experiment = entry.run.experiment
    active_settings = experiment.get_active_settings(dataset)
    groups = list(experiment.setting_groups)
    if dataset.distribution:
        sampling = entry.loaded_data.source.sampling
        groups.append(sampling)
        active_settings |= get_setting_values(sampling)
    text_by_label = {
        "Data": f"{dataset.name}, {dataset.description}",
        "Target": dataset.target.name,
        "Machine": experiment.machine.title,
    }
    for group in groups:
        for setting in list_settings(type(group)):
            if setting.name in active_settings:
                value = active_settings[setting.name]
                text_by_label[setting.metadata.label] = format_setting_value(setting, value)
    return text_by_label
