"""The `compare` command: evaluate several machines on one or more data sets."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from moe_studio.cli import data_flags, flags
from moe_studio.cli.studies import add_cores_argument, print_results, run_study_with_progress_bar
from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_list
from moe_studio.common.notes import Note
from moe_studio.data.generators import SamplingSettings
from moe_studio.experiment.experiment import Experiment
from moe_studio.figures.studies import build_study_tabs
from moe_studio.machines import MACHINES
from moe_studio.project.contents import Project
from moe_studio.settings import build_settings, get_setting_values
from moe_studio.studies.comparison import (
    Comparison,
    ComparisonSettings,
    build_trials,
    summarise_comparison,
    validate_machine_kinds,
)
from moe_studio.studies.trials import Trial


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--machines",
        required=True,
        metavar="A,B,...",
        help=f"kinds, with commas between them; the first is the reference: {', '.join(MACHINES)}",
    )
    data_flags.add_data_arguments(parser, allow_multiple=True)
    add_cores_argument(parser)
    flags.add_json_argument(parser)
    flags.add_settings_arguments(parser, include_machine=False)


def run_command(arguments: Namespace) -> None:
    comparison_settings = build_settings(ComparisonSettings, {"machines": arguments.machines})
    machine_kinds = validate_machine_kinds(comparison_settings.machines)
    if not machine_kinds or len(set(machine_kinds)) < len(machine_kinds):
        raise InputError(
            "--machines must list each kind once, such as average,adaboost, "
            f"not “{arguments.machines}”."
        )
    if arguments.test and len(arguments.data) > 1:
        raise InputError(f"--test requires exactly one data set, not {len(arguments.data)}.")

    provided_settings = flags.collect_provided_settings(arguments)
    trials: list[Trial] = []
    active_names: set[str] = set()
    for data_name in arguments.data:
        dataset_arguments = Namespace(**vars(arguments) | {"data": data_name})
        project = data_flags.load_project_from_arguments(dataset_arguments)
        dataset = project.loaded_data.require_dataset()
        experiments = [
            _build_experiment(project, machine_kind, provided_settings)
            for machine_kind in machine_kinds
        ]
        trials += build_trials(project.loaded_data, experiments, len(trials))
        for experiment in experiments:
            active_names.update(experiment.get_active_settings(dataset))
        if dataset.distribution:
            active_names.update(get_setting_values(SamplingSettings()))
    unused_flags = [
        flags.format_flag(name) for name in provided_settings if name not in active_names
    ]
    notes = []
    if unused_flags:
        notes.append(Note(f"No effect with these settings: {format_list(unused_flags, 40)}."))

    study = run_study_with_progress_bar(Comparison(tuple(trials)), arguments)
    if not study.list_successful_results():
        raise InputError(f"No machine could run. {study.outcomes[0].error_message}")
    if arguments.json:
        flags.print_json(summarise_comparison(study, arguments.data, notes))
    else:
        print_results(chain.from_iterable(build_study_tabs(study).values()), [*notes, *study.notes])


def _build_experiment(
    project: Project, machine_kind: str, provided_settings: Mapping[str, Any]
) -> Experiment:
    """Return the project's experiment for `machine_kind`, with `provided_settings` applied.

    A flag applies to every machine that declares it, so an error message names the machine.
    """
    machine = project.experiment.machine
    if machine.kind != machine_kind:
        machine = project.machines.get(machine_kind) or MACHINES[machine_kind]()
    experiment = replace(project.experiment, machine=machine)
    try:
        return experiment.with_settings(provided_settings)
    except InputError as error:
        raise InputError(f"For {machine_kind}: {error}") from None
