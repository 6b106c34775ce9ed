"""The `predict` command: apply a project's committee to new rows."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from moe_studio.cli import data_flags
from moe_studio.cli.flags import add_force_argument
from moe_studio.cli.progress import run_with_progress_bar
from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_count
from moe_studio.data.new_rows import read_new_rows
from moe_studio.experiment.prediction import (
    describe_predictor,
    is_predictions_file,
    predict_new_rows,
    train_on_all_rows,
)
from moe_studio.export.spreadsheet import write_csv
from moe_studio.export.terminal import attach_notes, format_blocks
from moe_studio.figures.spec.description import Text
from moe_studio.files import check_destination
from moe_studio.project.file import open_project


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("project", metavar="PROJECT.moe", type=Path)
    parser.add_argument("data", metavar="DATA", type=Path, help="the new rows")
    parser.add_argument("--out", required=True, type=Path, metavar="FILE.csv")
    parser.add_argument(
        "--fold",
        type=int,
        metavar="N",
        help="predict with this saved fold (default: retrain on all training rows)",
    )
    add_force_argument(parser)
    data_flags.add_format_arguments(parser)


def run_command(arguments: Namespace) -> None:
    check_destination(
        arguments.out, is_predictions_file, arguments.force, arguments.project, arguments.data
    )
    project = run_with_progress_bar(open_project(arguments.project))
    file_format = data_flags.parse_format(arguments)
    new_rows = run_with_progress_bar(
        read_new_rows(arguments.data, file_format, project.loaded_data)
    )
    dataset = project.loaded_data.require_dataset()
    saved_fold = None
    if arguments.fold is not None:
        run = project.run
        fold_count = 0
        if run and run.is_result_of(dataset, project.experiment):
            fold_count = run.finished_count
        if not run or not 1 <= arguments.fold <= fold_count:
            raise InputError(
                f"There is no fold {arguments.fold}: the project has "
                f"{format_count(fold_count, 'trained fold')}."
            )
        saved_fold = run.folds[arguments.fold - 1]
    predictor = saved_fold or run_with_progress_bar(train_on_all_rows(dataset, project.experiment))
    predictions = run_with_progress_bar(predict_new_rows(predictor, new_rows))
    run_with_progress_bar(write_csv(arguments.out, predictions.iter_rows()))
    summary = Text(
        f"Wrote {format_count(len(new_rows.x), 'row')} to {arguments.out}.\n"
        f"Model: {describe_predictor(dataset, project.experiment, saved_fold)}"
    )
    print(format_blocks(attach_notes([summary], predictions.notes)))
