"""The Methods section, which states the data, settings and warnings of each run and study once."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase

from moe_studio import __version__
from moe_studio.common.flag_hints import remove_flag_hints
from moe_studio.common.formatting import format_list
from moe_studio.common.notes import Note, sort_by_severity
from moe_studio.data.dataset import Dataset
from moe_studio.data.load import LoadedData
from moe_studio.data.source import DataSource
from moe_studio.experiment.run import Run
from moe_studio.export.reports.elements import DefinitionList, Element, Heading, Span
from moe_studio.export.reports.method_entries import (
    Entry,
    describe_data,
    describe_run,
    describe_trials,
)
from moe_studio.figures.spec.formatting import CITATIONS
from moe_studio.figures.studies import load_study_figures
from moe_studio.studies import STUDIES
from moe_studio.studies.base import Study
from moe_studio.studies.trial_study import TrialStudy

#: A text that is longer than this is stated once, and referred to afterwards.
MAX_REPEATED_LENGTH = 40
MAX_LISTED_SOURCES = 12
MAX_LISTED_MARKS = 4


@dataclass
class Methods:
    """Collects the sources of a report's figures: runs, studies and data sets, by their names."""

    #: The keys of the data warnings that the user has accepted.
    accepted_warnings: frozenset[str] = frozenset()
    #: The `cache_key` and `finished_count` of each study. Saved items hold equal copies of a study.
    _study_keys: list[tuple[object, int]] = field(default_factory=list)
    #: The heading and the entries of each source, by its name.
    _sections_by_name: dict[str, tuple[str, list[Entry]]] = field(default_factory=dict)
    #: The names of the sources to which each warning applies, by the warning's text.
    _source_names_by_warning: dict[str, dict[str, None]] = field(default_factory=dict)
    #: The mark, such as W1, of each warning that is not accepted, by its text.
    _marks_by_warning: dict[str, str] = field(default_factory=dict)
    _credits_by_dataset: dict[str, str] = field(default_factory=dict)

    def register_run(self, run: Run, name: str, source: DataSource | None = None) -> str:
        """Add `run`, which was trained on the data of `source`, and return `name`."""
        heading = f"{name}: {run.experiment.machine.title} on {run.dataset.name}"
        self._register(name, heading, describe_run(run, source), run.notes, [run.dataset])
        return name

    def register_data(self, loaded_data: LoadedData) -> str:
        """Add `loaded_data`, and return its name for captions."""
        dataset = loaded_data.require_dataset()
        entries = describe_data(dataset, loaded_data.source)
        name = loaded_data.title
        number = 1
        # One file can be prepared in several ways.
        while name in self._sections_by_name and not set(entries) <= {
            *self._sections_by_name[name][1]
        }:
            number += 1
            name = f"{loaded_data.title} ({number})"
        self._register(name, name, entries, dataset.notes, [dataset])
        return name

    def register_study(self, study: Study) -> str:
        """Add `study`, and return its name for captions."""
        study_key = study.cache_key, study.finished_count
        if study_key not in self._study_keys:
            self._study_keys.append(study_key)
        index = self._study_keys.index(study_key)
        suffix = ascii_uppercase[index] if index < len(ascii_uppercase) else index + 1
        name = f"Study {suffix}"
        study_figures = load_study_figures(study)
        heading = f"{name}: {STUDIES[study.key].title}, {study_figures.describe_subject(study)}"
        if isinstance(study, TrialStudy):
            datasets = [trial.loaded_data.require_dataset() for trial in study.trials]
            self._register(name, heading, describe_trials(study), study.notes, datasets)
        else:
            self._register(name, heading, [("Settings", study_figures.describe_provenance(study))])
        return name

    def format_reference(self, source_names: Sequence[str]) -> str:
        """Return the end of a caption: `source_names`, and the marks of their warnings."""
        marks = [
            mark
            for text, mark in self._marks_by_warning.items()
            if not self._source_names_by_warning[text].keys().isdisjoint(source_names)
        ]
        reference = format_list(source_names, MAX_LISTED_SOURCES)
        if marks:
            noun = "warning" if len(marks) == 1 else "warnings"
            reference += f"; {noun} {format_list(marks, MAX_LISTED_MARKS)}"
        return f"({reference})" if reference else ""

    def build_elements(self) -> list[Element]:
        """Return the Methods section, if any source is registered, and the Sources section."""
        elements: list[Element] = [Heading([Span("Methods")])] if self._sections_by_name else []
        first_names_by_entry: dict[Entry, str] = {}
        for name, (heading, entries) in self._sections_by_name.items():
            label_counts = Counter(label for label, _ in entries)
            abridged_entries = []
            for label, text in entries:
                first_name = first_names_by_entry.get((label, text), name)
                # A reference to a study with several data sets would be ambiguous.
                if label_counts[label] == 1:
                    first_names_by_entry[label, text] = first_name
                is_repeated = first_name != name and len(text) > MAX_REPEATED_LENGTH
                abridged_entries.append((label, f"As for {first_name}." if is_repeated else text))
            elements += [Heading([Span(heading)], level=3), DefinitionList(abridged_entries)]
        if self._source_names_by_warning:
            warning_entries = _list_warning_entries(
                self._source_names_by_warning, self._marks_by_warning
            )
            elements += [Heading([Span("Warnings")], level=3), DefinitionList(warning_entries)]
        source_entries = [
            ("Software", f"MoE Studio {__version__}."),
            ("Literature", "\n".join(CITATIONS)),
            *self._credits_by_dataset.items(),
        ]
        return [*elements, Heading([Span("Sources")]), DefinitionList(source_entries)]

    def _register(
        self,
        name: str,
        heading: str,
        entries: Sequence[Entry],
        notes: Iterable[Note] = (),
        datasets: Iterable[Dataset] = (),
    ) -> None:
        note_texts = []
        for note in sort_by_severity(notes):
            if note.level == "note":
                note_texts.append(remove_flag_hints(note.text))
            else:
                self._register_warning(note, name)
        note_entries = [("Notes", " ".join(note_texts))] if note_texts else []
        self._sections_by_name[name] = heading, [*entries, *note_entries]
        self._credits_by_dataset |= {
            dataset.name: dataset.credit for dataset in datasets if dataset.credit
        }

    def _register_warning(self, note: Note, source_name: str) -> None:
        if note.acceptance_key in self.accepted_warnings:
            text = f"Accepted data warning: {remove_flag_hints(note.text)}"
        else:
            text = remove_flag_hints(note.prefixed_text)
            self._marks_by_warning.setdefault(text, f"W{len(self._marks_by_warning) + 1}")
        self._source_names_by_warning.setdefault(text, {})[source_name] = None


def _list_warning_entries(
    source_names_by_warning: Mapping[str, Iterable[str]], marks_by_warning: Mapping[str, str]
) -> list[Entry]:
    return [
        (marks_by_warning.get(text, ""), f"{text} ({format_list(names, MAX_LISTED_SOURCES)})")
        for text, names in source_names_by_warning.items()
    ]
