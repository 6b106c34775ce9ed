"""Command-line flags that are derived from the declared settings."""

import json
import shlex
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterable
from typing import Any

from moe_studio.cli.step_flags import format_step_flags
from moe_studio.common.notes import Note
from moe_studio.data.dataset import Dataset
from moe_studio.data.generators import SamplingSettings
from moe_studio.experiment.experiment import SETTING_NAMES, Experiment, build_setting_notes
from moe_studio.experiment.splitting.protocols import EvaluationSettings
from moe_studio.learning.training.job import TrainingSettings
from moe_studio.machines import MACHINES
from moe_studio.project.contents import Project, is_project_file
from moe_studio.settings import Setting, list_settings

_SETTINGS_CLASSES_BY_TITLE: dict[str, list[type]] = {
    "committee": list(MACHINES.values()),
    "training": [TrainingSettings],
    "evaluation": [EvaluationSettings],
}


def format_flag(setting_name: str) -> str:
    """Return the flag for `setting_name`: `gate_hidden` becomes `--gate-hidden`."""
    return "--" + setting_name.replace("_", "-")


def add_settings_arguments(parser: ArgumentParser, include_machine: bool = True) -> None:
    """Add a flag for every setting of an experiment, and `--machine` if `include_machine`."""
    if include_machine:
        parser.add_argument(
            "--machine",
            default=SUPPRESS,
            metavar="KIND",
            help=f"the kind of committee: {', '.join(MACHINES)} (default: fuzzy)",
        )
    for title, settings_classes in _SETTINGS_CLASSES_BY_TITLE.items():
        add_settings_group(parser, title, settings_classes)


def collect_provided_settings(arguments: Namespace) -> dict[str, Any]:
    """Return the experiment and sampling settings that appear on the command line, by name."""
    setting_names = SETTING_NAMES | {setting.name for setting in list_settings(SamplingSettings)}
    return {name: value for name, value in vars(arguments).items() if name in setting_names}


def build_experiment_from_arguments(
    arguments: Namespace, project: Project
) -> tuple[Experiment, list[Note]]:
    """Return the project's experiment with the flags applied, and notes on flags with no effect."""
    provided_settings = collect_provided_settings(arguments)
    experiment = project.experiment.with_settings(provided_settings)
    dataset = project.loaded_data.require_dataset()
    is_new_project = not is_project_file(arguments.data)
    notes = build_setting_notes(provided_settings, experiment, dataset, is_new_project, format_flag)
    return experiment, notes


def format_settings_as_flags(experiment: Experiment, dataset: Dataset) -> str:
    """Return the active settings of `experiment` as shell-quoted flags that reproduce it."""
    active_settings = experiment.get_active_settings(dataset)
    args = ["--machine", experiment.machine.kind]
    for group in experiment.setting_groups:
        for setting in list_settings(type(group)):
            if setting.name not in active_settings:
                continue
            value = getattr(group, setting.name)
            if setting.type is not bool:
                args += [format_flag(setting.name), setting.format_value(value)]
            elif value is not None:
                args.append(format_flag(setting.name if value else f"no_{setting.name}"))
    return shlex.join([*args, *format_step_flags(dataset.steps)])


def add_force_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--force", action="store_true", help="replace a file that would otherwise be refused"
    )


def add_json_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document")


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def _group_settings_by_name(settings_classes: Iterable[type]) -> dict[str, dict[str, Setting]]:
    """Return the declarations of each setting, by name and then by machine kind ("" for none)."""
    declarations: dict[str, dict[str, Setting]] = {}
    for settings_class in settings_classes:
        machine_kind = getattr(settings_class, "kind", "")
        for setting in list_settings(settings_class):
            declarations.setdefault(setting.name, {})[machine_kind] = setting
    return declarations


def add_settings_group(parser: ArgumentParser, title: str, settings_classes: list[type]) -> None:
    """Add an argument group with one flag for each setting name in `settings_classes`.

    An omitted flag is absent from the parsed arguments.
    """
    group = parser.add_argument_group(title)
    for name, settings_by_kind in _group_settings_by_name(settings_classes).items():
        flag = format_flag(name)
        help_text = _format_setting_help(settings_by_kind)
        if all(setting.type is bool for setting in settings_by_kind.values()):
            group.add_argument(flag, default=SUPPRESS, action=BooleanOptionalAction, help=help_text)
        else:
            group.add_argument(flag, default=SUPPRESS, metavar="VALUE", help=help_text)


def _format_setting_help(settings_by_kind: dict[str, Setting]) -> str:
    """Return the help of one flag, merging the machine kinds that share a text and a range."""
    ranges_by_help_text: dict[str, dict[str, list[str]]] = {}
    for machine_kind, setting in settings_by_kind.items():
        default_text = setting.format_value(setting.default)
        range_text = f"{setting.allowed_values_text}; default {default_text}"
        kinds_by_range = ranges_by_help_text.setdefault(setting.metadata.help, {})
        kinds_by_range.setdefault(range_text, []).append(machine_kind)
    fragments = []
    for help_text, kinds_by_range in ranges_by_help_text.items():
        fragments.append(help_text)
        for range_text, machine_kinds in kinds_by_range.items():
            prefix = f"{', '.join(machine_kinds)}: " if machine_kinds[0] else ""
            fragments.append(f"[{prefix}{range_text}]")
    return " ".join(fragments).replace("%", "%%")  # argparse applies % formatting to help.
