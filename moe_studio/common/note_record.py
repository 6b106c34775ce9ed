"""The saved form of a `Note`."""

from typing import Annotated, Literal, Self, cast

from moe_studio.common.notes import Fix, FormatFix, Note, RoleFix, StepFix, TaskFix
from moe_studio.common.records import Items, Record, map_to_key

type RoleName = Literal["target", "number", "category", "ignore", "holdout", "group", "time"]
type _TopicName = Literal["", "header", "separator", "decimal", "labels", "target", "task", "roles"]


class FixRecord(Record):
    """The saved form of a `Fix`. The field that is set determines its class."""

    label: Annotated[str, map_to_key("label")]
    role_changes: Annotated[Items[tuple[str, RoleName]], map_to_key("roles")] = ()
    format_change: Annotated[tuple[str, str | int] | None, map_to_key("format")] = None
    task: Annotated[Literal["classification", "regression"] | None, map_to_key("task")] = None
    steps_json: Annotated[str, map_to_key("steps")] = ""

    @classmethod
    def from_fix(cls, fix: Fix) -> Self:
        match fix:
            case RoleFix():
                role_changes = cast("Items[tuple[str, RoleName]]", fix.role_changes)
                return cls(label=fix.label, role_changes=role_changes)
            case FormatFix():
                return cls(label=fix.label, format_change=(fix.field_name, fix.value))
            case TaskFix():
                return cls(label=fix.label, task=fix.task)
            case StepFix():
                return cls(label=fix.label, steps_json=fix.steps_json)

    def to_fix(self) -> Fix:
        if self.format_change:
            return FormatFix(self.label, *self.format_change)
        if self.task:
            return TaskFix(self.label, self.task)
        if self.steps_json:
            return StepFix(self.label, self.steps_json)
        return RoleFix(self.label, self.role_changes)


class NoteRecord(Record):
    """The saved form of a `Note`."""

    text: Annotated[str, map_to_key("text")]
    level: Annotated[Literal["warning", "doubt", "note"], map_to_key("level")] = "note"
    topic: Annotated[_TopicName, map_to_key("topic")] = ""
    fix: Annotated[FixRecord | None, map_to_key("fix")] = None
    acceptance_key: Annotated[str, map_to_key("key")] = ""

    @classmethod
    def from_note(cls, note: Note) -> Self:
        return cls(
            text=note.text,
            level=note.level,
            topic=note.topic,
            fix=FixRecord.from_fix(note.fix) if note.fix else None,
            acceptance_key=note.acceptance_key,
        )

    def to_note(self) -> Note:
        fix = self.fix.to_fix() if self.fix else None
        return Note(self.text, self.level, self.topic, fix, self.acceptance_key)
