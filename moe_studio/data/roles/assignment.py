"""Assign a role to every column, from the evidence and the user's choices."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from moe_studio.common.formatting import format_list
from moe_studio.common.notes import Note, RoleFix, TaskFix, make_ambiguity_note
from moe_studio.common.tasks import Task
from moe_studio.data.name_hints import NameHint
from moe_studio.data.reading.table import RawTable
from moe_studio.data.roles.column_types import ColumnStats, ColumnType
from moe_studio.data.roles.leakage import has_group_overlap
from moe_studio.data.roles.revision import RoleRevision
from moe_studio.data.roles.target import (
    TargetCandidate,
    TargetReason,
    TaskGuess,
    infer_task_type,
    is_target_certain,
    rank_target_candidates,
)
from moe_studio.data.roles.time_order import TimeColumn
from moe_studio.data.source import DataSource, Role, TaskType


@dataclass(frozen=True)
class ColumnRole:
    """The role of one column, and the reason that is displayed for it."""

    name: str
    role: Role
    reason: str


@dataclass(frozen=True)
class RoleAssignment:
    """The role of every column, and the task type."""

    columns: tuple[ColumnRole, ...]
    task: TaskType
    ambiguities: tuple[Note, ...] = ()
    #: The column indices of the likely targets, best first, if the target or task is uncertain.
    target_candidates: tuple[int, ...] = ()
    #: The inputs whose thresholds reproduce the classes.
    threshold_indices: tuple[int, ...] = ()
    #: The columns whose role the user chose.
    user_assigned_indices: frozenset[int] = frozenset()
    #: The values of the column with the role Time.
    time: TimeColumn | None = field(default=None, compare=False)

    @property
    def needs_confirmation(self) -> bool:
        """Whether the user should confirm the target or the inputs before training."""
        return bool(self.target_candidates or self.threshold_indices)

    def find_columns(self, *roles: Role) -> list[int]:
        return [index for index, column in enumerate(self.columns) if column.role in roles]


def assign_roles(
    table: RawTable, column_stats: Sequence[ColumnStats], source: DataSource
) -> Task[RoleAssignment]:
    """Return the role of every column of `table`. Choices in `source` override inference."""
    user_roles = {table.resolve_column_index(key): role for key, role in source.roles.items()}
    unassigned_indices = [index for index in range(len(column_stats)) if index not in user_roles]
    user_targets = [
        TargetCandidate(index, TargetReason.DECLARED)
        for index, role in user_roles.items()
        if role == "target"
    ]
    candidates = user_targets[:1] or rank_target_candidates(table, column_stats, unassigned_indices)
    target_index = candidates[0].column_index
    task_guess = (
        TaskGuess(source.task)
        if source.task
        else infer_task_type(table, target_index, column_stats[target_index])
    )
    column_types = {
        index: column_stats[index].column_type
        for index in unassigned_indices
        if index != target_index
    }
    revision = RoleRevision(
        table=table,
        column_stats=column_stats,
        user_roles=user_roles,
        column_types=column_types,
        target_index=target_index,
        is_classification=task_guess.task == "classification",
    )
    yield from revision.revise()
    column_names = [cells.name for cells in table.columns]
    column_roles = {
        index: ColumnRole(column_names[index], role, "your choice")
        for index, role in user_roles.items()
    }
    column_roles |= {
        index: ColumnRole(
            column_names[index],
            column_type.role,
            _describe_column_type(column_type, column_stats[index]),
        )
        for index, column_type in column_types.items()
    }
    column_roles.setdefault(
        target_index, ColumnRole(column_names[target_index], "target", candidates[0].reason.value)
    )
    role_ambiguities = [
        *revision.notes,
        *_resolve_split_columns(table, column_stats, column_roles, column_types),
        *_resolve_serial_columns(column_stats, column_roles, column_types),
    ]
    target_ambiguities = list(
        _iter_target_ambiguities(column_names, candidates, task_guess, column_stats[target_index])
    )
    ordered_roles = tuple(column_roles[index] for index in range(len(column_stats)))
    return RoleAssignment(
        columns=ordered_roles,
        task=task_guess.task,
        ambiguities=(*target_ambiguities, *role_ambiguities),
        target_candidates=tuple(
            candidate.column_index for candidate in candidates if target_ambiguities
        ),
        threshold_indices=tuple(revision.threshold_indices),
        user_assigned_indices=frozenset(user_roles),
        time=revision.time,
    )


def _describe_column_type(column_type: ColumnType, column_stats: ColumnStats) -> str:
    return (
        f"{column_stats.distinct_count} different values"
        if column_type is ColumnType.LABELS
        else column_type.reason
    )


def _iter_target_ambiguities(
    column_names: list[str],
    candidates: Sequence[TargetCandidate],
    task_guess: TaskGuess,
    column_stats: ColumnStats,
) -> Iterator[Note]:
    name = column_names[candidates[0].column_index]
    if not is_target_certain(candidates):
        text = f"The target, '{name}', is a guess ({candidates[0].reason.value})."
        alternative_names = format_list(
            f"'{column_names[candidate.column_index]}'" for candidate in candidates[1:4]
        ).replace("' and '", "' or '")
        if alternative_names:
            text += f" It could be {alternative_names} instead."
        yield make_ambiguity_note(
            f"{text} Choose it on the Data page, or with --target.",
            "target",
            RoleFix(f"Confirm '{name}' as the target", ((name, "target"),)),
        )
    if task_guess.is_ambiguous:
        assumed_kind, alternative_kind = "classes", "quantities"
        if task_guess.task == "regression":
            assumed_kind, alternative_kind = alternative_kind, assumed_kind
        text = (
            f"The {column_stats.distinct_count} values of '{name}' were taken for {assumed_kind}, "
            f"but could be {alternative_kind}."
        )
        other_task: TaskType = "classification" if task_guess.task == "regression" else "regression"
        fix = TaskFix(f"Change the task to {other_task}", other_task)
        yield make_ambiguity_note(f"{text} Set Task on the Data page, or --task.", "task", fix)


def _resolve_split_columns(
    table: RawTable,
    column_stats: Sequence[ColumnStats],
    column_roles: dict[int, ColumnRole],
    column_types: Mapping[int, ColumnType],
) -> Iterator[Note]:
    """Keep at most one Holdout, Group and Time column in `column_roles`, and yield ambiguities."""
    for role in ("holdout", "group", "time"):
        indices = [index for index, column in column_roles.items() if column.role == role]
        # The user's choice comes first, and then a name such as patient.
        indices.sort(
            key=lambda index: (
                index in column_types,
                NameHint.SUBJECT not in column_stats[index].name_hints,
                index,
            )
        )
        for index in indices[1:]:
            column_roles[index] = replace(column_roles[index], role="ignore")
    holdout_indices = [index for index, column in column_roles.items() if column.role == "holdout"]
    for index in [index for index in column_types if column_roles[index].role == "group"]:
        name = column_roles[index].name
        if holdout_indices and has_group_overlap(
            table.columns[index], table.columns[holdout_indices[0]]
        ):
            column_roles[index] = replace(column_roles[index], role="ignore")
            holdout_name = column_roles[holdout_indices[0]].name
            text = (
                f"'{name}' looks like an identifier, and '{holdout_name}' puts rows of one {name} "
                "on both sides, so the error may be too low."
            )
            yield make_ambiguity_note(
                text,
                "roles",
                RoleFix(f"Split by '{name}' instead", ((holdout_name, "ignore"), (name, "group"))),
            )
        else:
            text = (
                f"'{name}' looks like an identifier whose values repeat, so it is the Group, "
                "and not an input."
            )
            role_as_input = "number" if column_stats[index].is_numeric else "category"
            fix = RoleFix(f"Use '{name}' as an input", ((name, role_as_input),))
            can_be_input = column_stats[index].is_numeric or column_stats[index].is_low_cardinality
            yield make_ambiguity_note(text, "roles", fix if can_be_input else None)


def _resolve_serial_columns(
    column_stats: Sequence[ColumnStats],
    column_roles: dict[int, ColumnRole],
    column_types: Mapping[int, ColumnType],
) -> Iterator[Note]:
    """Make serial columns inputs in `column_roles` if there is no other, and yield ambiguities.

    A sequence 1, 2, 3… that is the only column beside the target is a time or a dose, not a row
    number.
    """
    has_no_inputs = not any(
        column.role in ("number", "category") for column in column_roles.values()
    )
    for index, column_type in column_types.items():
        name = column_roles[index].name
        if (
            column_type in (ColumnType.ROW_NUMBERS, ColumnType.SERIAL_NUMBERS)
            and NameHint.COUNTER not in column_stats[index].name_hints
        ):
            if has_no_inputs:
                column_roles[index] = ColumnRole(name, "number", "the only input")
            elif column_type is ColumnType.SERIAL_NUMBERS and name != "column 1":
                text = (
                    f"'{name}' is in order from row to row, like a serial number, so it was left "
                    "out. It could be a measurement that the file is sorted by."
                )
                yield make_ambiguity_note(
                    text, "roles", RoleFix(f"Use '{name}' as an input", ((name, "number"),))
                )
