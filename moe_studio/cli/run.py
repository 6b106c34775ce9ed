"""The `run` command: train a committee, print its error and bound, and optionally save it."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from time import monotonic

from moe_studio.cli import data_flags, flags
from moe_studio.cli.progress import run_with_progress_bar
from moe_studio.common.errors import InputError
from moe_studio.common.notes import Note
from moe_studio.common.tasks import Task, run_to_completion
from moe_studio.experiment.run import Run
from moe_studio.experiment.runner import run_experiment
from moe_studio.experiment.summary import summarise_run
from moe_studio.explanation.importance import PermutationImportance, compute_importance
from moe_studio.export.terminal import attach_notes, format_blocks
from moe_studio.figures.explanation.importance import IMPORTANCE_TAB_KEY, build_importance_table
from moe_studio.figures.export_figure import PRINT_DETAIL_SCALE
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.shared import bound
from moe_studio.figures.shared.headline import build_headline, format_error_heading
from moe_studio.figures.shared.scores import build_scores_tab, create_linear_model_task
from moe_studio.figures.shared.tables import build_folds_table
from moe_studio.figures.spec.description import Table, Text
from moe_studio.files import check_writable
from moe_studio.learning.bound import CORRECTED_DIVISOR, DIVISOR_RANGE
from moe_studio.project.contents import PROJECT_SUFFIX, Project, is_project_file
from moe_studio.project.file import open_project, save_project
from moe_studio.project.lock import run_locked

#: A run with more folds than this lists them only in the JSON output.
MAX_LISTED_FOLDS = 20


def add_arguments(parser: ArgumentParser) -> None:
    data_flags.add_data_arguments(parser)
    flags.add_json_argument(parser)
    parser.add_argument(
        "--save",
        type=Path,
        metavar="PROJECT.moe",
        help="keep the run as a project, or add it to one",
    )
    flags.add_force_argument(parser)
    parser.add_argument(
        "--divisor",
        type=float,
        default=CORRECTED_DIVISOR,
        metavar="C",
        help="what the corrected bound divides the weight count by "
        f"(default: {CORRECTED_DIVISOR:g})",
    )
    parser.add_argument(
        "--importance",
        action="store_true",
        help="add each input's permutation importance on the holdout rows",
    )
    flags.add_settings_arguments(parser)


def run_command(arguments: Namespace) -> None:
    min_divisor, max_divisor = DIVISOR_RANGE
    if not min_divisor <= arguments.divisor <= max_divisor:
        raise InputError(
            f"Divisor must be a number from {min_divisor:,} to {max_divisor:,}, "
            f"not {arguments.divisor}."
        )
    if arguments.save and not is_project_file(arguments.save.name):
        raise InputError(f"A project's name must end in {PROJECT_SUFFIX}: {arguments.save}")
    project = data_flags.load_project_from_arguments(arguments)
    experiment, notes = flags.build_experiment_from_arguments(arguments, project)
    if arguments.save:
        # Detect an invalid destination before training, not after it.
        run_with_progress_bar(_load_destination_project(arguments, project))

    start_time = monotonic()
    run = run_with_progress_bar(run_experiment(project.loaded_data.require_dataset(), experiment))
    saved_run = project.run
    if saved_run and saved_run.is_complete and saved_run.is_result_of(run.dataset, experiment):
        saved_error_text = "the same" if saved_run.error == run.error else f"{saved_run.error:.6g}"
        notes.append(Note(f"The project's saved error is {saved_error_text}."))
    if arguments.save:
        save_task = _save_run(arguments, project, run, elapsed_seconds=monotonic() - start_time)
        run_with_progress_bar(run_locked(arguments.save, save_task))

    run = run.with_notes(notes)
    run_with_progress_bar(run.measure_effective_bounds())
    importance = None
    if arguments.importance:
        importance = run_with_progress_bar(compute_importance(run.folds))
    if arguments.json:
        summary = summarise_run(run, arguments.divisor)
        flags.print_json(importance.extend_summary(summary, run.dataset) if importance else summary)
    else:
        print(format_blocks(_build_report_blocks(run, arguments.divisor, importance)))


def _save_run(
    arguments: Namespace, project: Project, run: Run, elapsed_seconds: float
) -> Task[None]:
    """Add `run` to the `--save` file, which is reloaded in case it changed during training."""
    destination = yield from _load_destination_project(arguments, project)
    destination = destination.with_run(project.loaded_data, run, elapsed_seconds)
    view = replace(destination.view, divisor=arguments.divisor)
    if arguments.importance:
        view = replace(view, tab_keys={**view.tab_keys, "diagnostics": IMPORTANCE_TAB_KEY})
    yield from save_project(replace(destination, view=view), arguments.save)


def _load_destination_project(arguments: Namespace, project: Project) -> Task[Project]:
    """Return the project in the `--save` file, or `project` if the file is absent or empty."""
    path: Path = arguments.save
    check_writable(path)
    if not path.exists() or not path.stat().st_size:
        return project
    try:
        return (yield from open_project(path))
    except InputError as error:
        if arguments.force:
            return project
        raise InputError(f"{error} Save elsewhere, or add --force to replace it.") from None


def _build_report_blocks(
    run: Run, divisor: float, importance: PermutationImportance | None
) -> list[Table | Text]:
    """Return the terminal report of `run`: its settings, folds, scores, bound and notes."""
    scene = Scene(run, View(shows_mean=True, divisor=divisor), PRINT_DETAIL_SCALE)
    dataset = run.dataset
    heading = f"{dataset.name}: {dataset.description}; target: {dataset.target.name}"
    settings_flags = flags.format_settings_as_flags(run.experiment, dataset)
    blocks: list[Table | Text] = [Text(f"{heading}\n{settings_flags}")]
    if run.finished_count <= MAX_LISTED_FOLDS:
        blocks.append(build_folds_table(run, divisor))
    if linear_model_task := create_linear_model_task(scene):
        run_to_completion(linear_model_task)
    blocks += [block for block in build_scores_tab(scene) if isinstance(block, Table)]
    if importance:
        blocks.append(build_importance_table(scene, importance))
    error_block, detail_block = build_headline(scene)
    summary_lines = [f"{format_error_heading(run)}: {error_block.text} ({detail_block.text})"]
    if scene.measurement.bound:
        contributions = bound.compute_bound_contributions(scene)
        terms_table = bound.build_terms_table(scene, contributions)
        if run.finished_count > 1:
            title = f"{terms_table.title}, as the mean of {run.finished_count:,} folds"
            terms_table = replace(terms_table, title=title)
        blocks.append(terms_table)
        summary_lines.append(bound.build_bound_verdict(scene, contributions).text)
    blocks.append(Text("\n".join(summary_lines)))
    return attach_notes(blocks, run.notes)
