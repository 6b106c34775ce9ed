"""The `sweep` command: evaluate an experiment over the values of one or two settings."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from moe_studio.cli import data_flags, flags
from moe_studio.cli.studies import add_cores_argument, print_results, run_study_with_progress_bar
from moe_studio.common.errors import InputError
from moe_studio.figures.studies import build_study_tabs
from moe_studio.settings import normalise_setting_name
from moe_studio.studies.sweep import (
    SweepValue,
    build_sweep,
    get_sweepable_settings,
    parse_sweep_values,
    summarise_sweep,
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--vary",
        required=True,
        action="append",
        metavar="SETTING=VALUES",
        help="a setting and its values, such as experts=1,2,4 or member=mlp,rbf; twice for a grid",
    )
    parser.add_argument(
        "--validate",
        action="store_true",
        help="choose between the points on validation rows, and give that choice's holdout error",
    )
    data_flags.add_data_arguments(parser)
    add_cores_argument(parser)
    flags.add_json_argument(parser)
    flags.add_settings_arguments(parser)


def run_command(arguments: Namespace) -> None:
    project = data_flags.load_project_from_arguments(arguments)
    experiment, notes = flags.build_experiment_from_arguments(arguments, project)
    sweepable_settings = get_sweepable_settings(project.loaded_data.require_dataset(), experiment)
    values_by_name: dict[str, Sequence[SweepValue]] = {}
    for assignment in arguments.vary:
        raw_name, _, values_text = assignment.partition("=")
        name = normalise_setting_name(raw_name)
        if name in values_by_name:
            raise InputError(f"A setting can be varied only once, but --vary repeats {name}.")
        if name in sweepable_settings:
            values_by_name[name] = parse_sweep_values(sweepable_settings[name], values_text)
        else:
            values_by_name[name] = []  # `build_sweep` reports the invalid name.
    study = build_sweep(project.loaded_data, experiment, values_by_name, arguments.validate)
    study = run_study_with_progress_bar(study, arguments)
    if not study.list_successful_results():
        raise InputError(f"No point of the sweep could run. {study.outcomes[0].error_message}")
    if arguments.json:
        flags.print_json(summarise_sweep(study, notes))
        return
    blocks_by_tab = build_study_tabs(study)
    print_results([*blocks_by_tab["Table"], *blocks_by_tab["Error"]], [*notes, *study.notes])
