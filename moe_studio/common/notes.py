"""Diagnostic messages that accompany a data set or a run."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

#: In descending severity. "warning" marks an unreliable result, and "doubt" a data warning: an
#: ambiguity in the data file.
type NoteLevel = Literal["warning", "doubt", "note"]
#: The subject of an ambiguity, if the GUI has a control that resolves it.
type NoteTopic = Literal["", "header", "separator", "decimal", "labels", "target", "task", "roles"]

_LEVELS_BY_SEVERITY = get_args(NoteLevel.__value__)
_PREFIXES_BY_LEVEL = {"warning": "Warning", "doubt": "Data warning", "note": "Note"}


@dataclass(frozen=True)
class RoleFix:
    """A suggested change of column roles, which the GUI offers as a button."""

    label: str
    #: Pairs of a column's name and its new role.
    role_changes: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class FormatFix:
    """A suggested value for one field of the file's `Format`."""

    label: str
    field_name: str
    value: str | int


@dataclass(frozen=True)
class TaskFix:
    """A suggested change of the task."""

    label: str
    task: Literal["classification", "regression"]


@dataclass(frozen=True)
class StepFix:
    """Suggested preparation steps."""

    label: str
    #: A JSON array of step documents. As text, it keeps a `Note` hashable.
    steps_json: str

    @classmethod
    def from_documents(cls, label: str, *documents: Mapping[str, object]) -> StepFix:
        return cls(label, json.dumps(documents))


type Fix = RoleFix | FormatFix | TaskFix | StepFix


@dataclass(frozen=True)
class Note:
    """A message for the user, with its severity level."""

    text: str
    level: NoteLevel = "note"
    topic: NoteTopic = ""
    fix: Fix | None = None
    #: Identifies a data warning of one data set, even once `text` has gained a prefix. It is empty
    #: for a note that cannot be accepted.
    acceptance_key: str = field(default="", compare=False)

    @property
    def prefixed_text(self) -> str:
        return f"{_PREFIXES_BY_LEVEL[self.level]}: {self.text}"


def make_ambiguity_note(text: str, topic: NoteTopic = "", fix: Fix | None = None) -> Note:
    return Note(text, "doubt", topic, fix)


def assign_acceptance_keys(notes: Iterable[Note], dataset_name: str) -> tuple[Note, ...]:
    """Return `notes`, with a key made of `dataset_name` and the text for each data warning."""
    return tuple(
        replace(note, acceptance_key=f"{dataset_name}: {note.text}")
        if note.level == "doubt"
        else note
        for note in notes
    )


def omit_accepted(notes: Iterable[Note], accepted_keys: Collection[str]) -> tuple[Note, ...]:
    return tuple(note for note in notes if note.acceptance_key not in accepted_keys)


def sort_by_severity(notes: Iterable[Note]) -> tuple[Note, ...]:
    """Return `notes` without duplicates, stably sorted by descending severity."""
    return tuple(
        sorted(dict.fromkeys(notes), key=lambda note: _LEVELS_BY_SEVERITY.index(note.level))
    )


def serialise_notes(notes: Iterable[Note]) -> dict[str, list[str]]:
    """Return the JSON lists "doubts" (ambiguities) and "notes" (all other levels)."""
    sorted_notes = sort_by_severity(notes)
    return {
        "doubts": [note.text for note in sorted_notes if note.level == "doubt"],
        "notes": [note.text for note in sorted_notes if note.level != "doubt"],
    }
