"""The flags that give preparation steps."""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence

from moe_studio.data.steps.base import Step
from moe_studio.data.steps.documents import STEP_CLASSES, build_steps, to_plain_document
from moe_studio.data.steps.rows import HoldOutRows, SkipLines
from moe_studio.data.steps.values import LogTransform


def add_step_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("preparation steps, applied in the order of this list")
    group.add_argument(
        "--skip-lines",
        action="append",
        default=[],
        metavar="LINES",
        help="ignore lines of the file, such as 50,61-63 (may be repeated)",
    )
    group.add_argument(
        "--prepare",
        dest="step_documents",
        action="append",
        default=[],
        type=_parse_json,
        metavar="JSON",
        help=f'any step, as an object whose "step" is one of {", ".join(STEP_CLASSES)} (may be '
        "repeated)",
    )
    group.add_argument(
        "--log-transform",
        action="append",
        default=[],
        metavar="COLUMN",
        help="replace an input or the target by its natural logarithm (may be repeated)",
    )
    group.add_argument(
        "--test-rows",
        metavar="ROWS",
        help="the holdout rows, such as 201-263, counted without the rows that have no target",
    )


def parse_steps(arguments: Namespace) -> tuple[Step, ...]:
    return build_steps(
        arguments.step_documents, arguments.skip_lines, arguments.log_transform, arguments.test_rows
    )


def format_step_flags(steps: Sequence[Step]) -> list[str]:
    """Return command-line arguments that prepare the data as `steps` do."""
    args = []
    # --log-transform applies after every --prepare, so it can express only the last table edits.
    table_steps = [step for step in steps if not isinstance(step, SkipLines | HoldOutRows)]
    log_columns: list[str] = []
    while table_steps and isinstance(last_step := table_steps[-1], LogTransform):
        log_columns.insert(0, last_step.column)
        table_steps.pop()
    for step in table_steps:
        args += ["--prepare", json.dumps(to_plain_document(step), ensure_ascii=False)]
    for column in log_columns:
        args += ["--log-transform", column]
    for step in steps:
        if isinstance(step, SkipLines):
            args += ["--skip-lines", step.lines]
        elif isinstance(step, HoldOutRows):
            args += ["--test-rows", step.rows]
    return args


def _parse_json(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError as error:
        raise ArgumentTypeError(f"must be a JSON object: {error}") from None
