"""Apply the fix of a data warning to a data source."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from moe_studio.common.notes import Fix, FormatFix, RoleFix, StepFix, TaskFix
from moe_studio.data.source import DataSource, Role
from moe_studio.data.steps.documents import parse_step


def update_format(source: DataSource, changes: Mapping[str, Any]) -> DataSource:
    """Return `source` with `changes` to its format. Roles are reset if the columns may change."""
    preserves_columns = set(changes) <= {"decimal", "labels", "missing_values"}
    if not preserves_columns:
        source = replace(source, roles={}, task=None)
    return replace(source, format=replace(source.format, **changes))


def apply_fix(source: DataSource, fix: Fix) -> DataSource:
    """Return `source` with `fix` applied."""
    match fix:
        case RoleFix():
            return source.with_roles(cast(Mapping[str, Role], dict(fix.role_changes)))
        case FormatFix():
            return update_format(source, {fix.field_name: fix.value})
        case TaskFix():
            return replace(source, task=fix.task)
        case StepFix():
            steps = map(parse_step, json.loads(fix.steps_json))
            return replace(source, steps=(*source.steps, *steps))
