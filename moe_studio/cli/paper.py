"""The `paper` command: replicate the experiments of Alexandre, Campilho and Kamel (2004)."""

from argparse import ArgumentParser, Namespace
from itertools import chain

from moe_studio.cli import flags
from moe_studio.cli.progress import run_with_progress_bar
from moe_studio.cli.studies import add_cores_argument, print_results, run_study_with_progress_bar
from moe_studio.common.errors import InputError
from moe_studio.figures.studies import build_study_tabs
from moe_studio.studies.replication import (
    build_replication,
    load_paper_dataset,
    summarise_replication,
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--repeats", type=int, default=10, metavar="R", help="(default: 10)")
    parser.add_argument("--seed", type=int, default=0, help="(default: 0)")
    parser.add_argument(
        "--data",
        action="append",
        default=[],
        metavar="NAME=FILE",
        help="your own copy of breast-tissue or diabetes, which are not shipped",
    )
    add_cores_argument(parser)
    flags.add_json_argument(parser)


def run_command(arguments: Namespace) -> None:
    user_data_by_key = {}
    for assignment in arguments.data:
        dataset_key, _, file_name = assignment.partition("=")
        if not file_name:
            raise InputError(f"--data must be written like breast-tissue=FILE, not {assignment}.")
        load_task = load_paper_dataset(dataset_key, file_name)
        user_data_by_key[dataset_key] = run_with_progress_bar(load_task)
    study = build_replication(arguments.repeats, arguments.seed, user_data_by_key)
    study = run_study_with_progress_bar(study, arguments)
    if arguments.json:
        flags.print_json(summarise_replication(study))
    else:
        print_results(chain.from_iterable(build_study_tabs(study).values()), study.notes)
