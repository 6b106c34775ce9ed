"""The flags that select the data and control how they are parsed."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from moe_studio.cli.flags import add_settings_group
from moe_studio.cli.progress import run_with_progress_bar
from moe_studio.cli.step_flags import add_step_arguments, parse_steps
from moe_studio.common.errors import InputError
from moe_studio.data.bundled import BUNDLED_DATASETS
from moe_studio.data.generators import GENERATORS, SamplingSettings
from moe_studio.data.load import load_source
from moe_studio.data.source import (
    DECIMAL_SEPARATOR_NAMES,
    LABEL_RULE_NAMES,
    SEPARATOR_NAMES,
    UNIQUE_ROLES,
    DataSource,
    Format,
    HoldoutFile,
    Role,
    parse_missing_values,
)
from moe_studio.experiment.experiment import Experiment
from moe_studio.project.contents import Project, is_project_file
from moe_studio.project.file import open_project
from moe_studio.settings import build_settings

#: The flag and the help text for each column role.
_ROLE_FLAGS: dict[Role, tuple[str, str]] = {
    "number": ("--number", "read a column as a number (may be repeated)"),
    "category": ("--category", "read a column as a category (may be repeated)"),
    "ignore": ("--ignore", "leave a column out (may be repeated)"),
    "holdout": ("--holdout-column", "the column that marks holdout rows: test, 1, yes or true"),
    "group": ("--group-column", "the column whose groups stay on one side of every split"),
    "time": ("--time-column", "the column of dates or numbers that orders the rows in time"),
    "target": ("--target", "the column to predict"),
}


def add_data_arguments(
    parser: ArgumentParser, default: str | None = None, allow_multiple: bool = False
) -> None:
    """Add the DATA argument, which is optional if it has a `default`, and the data flags."""
    nargs = None
    if allow_multiple:
        nargs = "+"
    elif default:
        nargs = "?"
    parser.add_argument(
        "data",
        metavar="DATA",
        nargs=nargs,
        default=default,
        help=f"a data file, a project, or one of {', '.join([*BUNDLED_DATASETS, *GENERATORS])}",
    )
    group = parser.add_argument_group("columns, by name or by number from 1 (default: guessed)")
    for role, (flag, help_text) in _ROLE_FLAGS.items():
        group.add_argument(
            flag,
            dest=f"{role}_columns",
            action="append",
            default=[],
            metavar="COLUMN",
            help=help_text,
        )
    group.add_argument("--task", choices=("classification", "regression"))
    group.add_argument(
        "--test",
        metavar="FILE",
        help="a second file with the same columns, whose rows are the holdout rows",
    )
    add_format_arguments(parser)
    add_step_arguments(parser)
    add_settings_group(parser, "generated data", [SamplingSettings])


def add_format_arguments(parser: ArgumentParser) -> None:
    """Add the flags that `parse_format` reads."""
    group = parser.add_argument_group("file format (default: guessed)")
    group.add_argument("--encoding", help="such as utf-8 or cp1252")
    group.add_argument(
        "--separator",
        type=_parse_separator,
        help=f"{', '.join(SEPARATOR_NAMES.values())}, or any one character",
    )
    group.add_argument(
        "--decimal", choices=list(DECIMAL_SEPARATOR_NAMES.values()), help="the decimal mark"
    )
    group.add_argument(
        "--header",
        type=_parse_header_line,
        metavar="LINE",
        help="the line of the column names, or none",
    )
    group.add_argument("--sheet", help="the sheet of a workbook")
    group.add_argument(
        "--labels",
        choices=list(LABEL_RULE_NAMES),
        help="exact keeps labels apart that differ only in case, spaces or a full stop",
    )
    group.add_argument(
        "--missing-values",
        type=parse_missing_values,
        metavar="CODES",
        help="codes that mean missing, such as 999,-200; none turns their detection off",
    )


def parse_format(arguments: Namespace) -> Format:
    """Return the file format in `arguments`. The field of an omitted flag is `None`."""
    separators_by_name = {name: separator for separator, name in DECIMAL_SEPARATOR_NAMES.items()}
    return Format(
        encoding=arguments.encoding,
        separator=arguments.separator,
        decimal=separators_by_name.get(arguments.decimal),
        header=arguments.header,
        sheet=arguments.sheet,
        labels=arguments.labels,
        missing_values=arguments.missing_values,
    )


def load_project_from_arguments(arguments: Namespace) -> Project:
    """Return the project that DATA names or, if DATA is a data set, a new project for it."""
    roles: dict[str, Role] = {}
    for role in _ROLE_FLAGS:
        column_names = getattr(arguments, f"{role}_columns")
        if role in UNIQUE_ROLES:
            column_names = column_names[-1:]
        roles |= dict.fromkeys(column_names, role)
    sampling = build_settings(SamplingSettings, vars(arguments))
    file_format = parse_format(arguments)
    steps = parse_steps(arguments)
    if is_project_file(arguments.data):
        if roles or arguments.task or arguments.test or steps or file_format != Format():
            raise InputError(
                "Column, step and file format flags cannot be used with a project, whose data "
                "are already read. Change their roles in the window."
            )
        return run_with_progress_bar(open_project(Path(arguments.data)))
    source = DataSource(
        name=arguments.data,
        format=file_format,
        roles=roles,
        task=arguments.task,
        sampling=sampling,
        holdout_file=HoldoutFile(arguments.test) if arguments.test else None,
        steps=steps,
    )
    loaded_data = run_with_progress_bar(load_source(source))
    return Project(loaded_data, Experiment.create_default(loaded_data.require_dataset()))


def _parse_separator(text: str) -> str:
    """Return the separator character for `text`, which is its name or the character itself."""
    separators_by_name = {name: separator for separator, name in SEPARATOR_NAMES.items()}
    separator = separators_by_name.get(text, text.replace("\\t", "\t"))
    if len(separator) != 1 or separator in "\"\r\n\\'":
        raise ArgumentTypeError(
            f"must be one of {', '.join(separators_by_name)}, or one character other than a "
            f"quote, a backslash or a line break, not {text!r}"
        )
    return separator


def _parse_header_line(text: str) -> int:
    """Return the line number in `text`, or 0 for "none"."""
    if text == "none":
        return 0
    if not text.isdecimal():
        raise ArgumentTypeError(f"must be a line number or none, not {text!r}")
    return int(text)
