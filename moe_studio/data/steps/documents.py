"""Convert steps from and to the plain dictionaries of scripts, flags and projects."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field, ValidationError

from moe_studio.common.errors import InputError
from moe_studio.data.steps.base import Step
from moe_studio.data.steps.rows import FilterRows, HoldOutRows, SkipLines
from moe_studio.data.steps.values import (
    BinValues,
    CorrectCell,
    LogTransform,
    MarkMissing,
    RenameLabels,
)

#: The type of a step in a project record.
type AnyStep = Annotated[
    FilterRows
    | LogTransform
    | BinValues
    | RenameLabels
    | MarkMissing
    | CorrectCell
    | SkipLines
    | HoldOutRows,
    Field(discriminator="kind"),
]
#: By the value of the key "step", in the order of the menu.
STEP_CLASSES: dict[str, type[Step]] = {
    "filter_rows": FilterRows,
    "log_transform": LogTransform,
    "bin": BinValues,
    "rename_labels": RenameLabels,
    "mark_missing": MarkMissing,
    "correct_cell": CorrectCell,
    "skip_lines": SkipLines,
    "test_rows": HoldOutRows,
}


def parse_step(document: object) -> Step:
    """Return the step that the dictionary `document` describes. Raise `InputError` if invalid."""
    kind = document.get("step") if isinstance(document, Mapping) else None
    if not isinstance(document, Mapping) or not isinstance(kind, str) or kind not in STEP_CLASSES:
        raise InputError(
            f"A step must be a dictionary whose key 'step' is one of {', '.join(STEP_CLASSES)}, "
            f"got {document!r}."
        )
    step_class = STEP_CLASSES[kind]
    try:
        return step_class.model_validate(document, by_name=False)
    except ValidationError as error:
        details = error.errors()[0]
        cause = details["msg"].removeprefix("Value error, ")
        if details["type"] != "value_error":
            cause = f"'{details['loc'][0]}': {cause[0].lower()}{cause[1:]}"
        raise InputError(f"{step_class.title}: {cause}.") from None


def to_plain_document(step: Step) -> dict[str, Any]:
    """Return the JSON-compatible dictionary of `step`, with "step" first and no empty options."""
    document = step.model_dump(mode="json", by_alias=True)
    options = {key: value for key, value in document.items() if value not in (None, [])}
    return {"step": document["step"]} | options


def build_steps(
    documents: Iterable[object] = (),
    skip_lines: object = None,
    log_transform: str | Sequence[str] = (),
    test_rows: object = None,
) -> tuple[Step, ...]:
    """Return the steps of the flags or keywords: skipped lines, `documents`, logs, test rows."""
    log_columns = [log_transform] if isinstance(log_transform, str | int) else log_transform
    all_documents = [
        *([] if skip_lines in (None, []) else [{"step": "skip_lines", "lines": skip_lines}]),
        *([documents] if isinstance(documents, Mapping) else documents),
        *({"step": "log_transform", "column": column} for column in log_columns),
        *([] if test_rows is None else [{"step": "test_rows", "rows": test_rows}]),
    ]
    return tuple(map(parse_step, all_documents))
