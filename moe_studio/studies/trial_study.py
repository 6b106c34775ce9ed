"""The base class of the studies that consist of a list of trials."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Self

from moe_studio.common.formatting import format_list
from moe_studio.common.notes import Note, sort_by_severity
from moe_studio.data.load import LoadedData
from moe_studio.experiment.experiment import Experiment
from moe_studio.studies.base import SourceRegistrar, Study
from moe_studio.studies.records import OutcomeRecord, TrialRecord, TrialStudyRecord
from moe_studio.studies.trial_runner import run_trials
from moe_studio.studies.trials import Trial, TrialOutcome


@dataclass(frozen=True, eq=False)
class TrialStudy(Study):
    """A list of trials, and the outcomes of the finished ones, which a stopped study retains."""

    record_class = TrialStudyRecord

    trials: tuple[Trial, ...]
    #: The outcomes of the leading trials, in the same order.
    outcomes: tuple[TrialOutcome, ...] = ()
    completed_fraction: float = 0.0

    def run(self, core_count: int | None = 1) -> Generator[Self, None, Self]:
        study = self
        with closing(run_trials(self.trials, core_count)) as task:
            for trials, outcomes, completed_fraction in task:
                study = type(self)(trials, outcomes, completed_fraction)
                yield study
        return study

    @property
    def cache_key(self) -> object:
        """The inputs of the trials. Size-matched trials are omitted: the others determine them."""
        return [
            (
                trial.loaded_data.dataset,
                trial.experiment,
                trial.varied_settings,
                trial.uses_validation,
            )
            for trial in self.trials
            if trial.size_reference_index is None
        ]

    @property
    def estimated_seconds(self) -> float:
        return sum(trial.estimated_seconds for trial in self.trials)

    @property
    def finished_count(self) -> int:
        return len(self.outcomes)

    @property
    def is_complete(self) -> bool:
        return len(self.outcomes) == len(self.trials)

    @property
    def progress(self) -> float:
        return 1.0 if self.is_complete else self.completed_fraction

    @property
    def notes(self) -> tuple[Note, ...]:
        """The notes of all trials by severity. A note that only some trials have names them."""
        results = self.list_successful_results()
        trial_names_by_note = defaultdict[Note, list[str]](list)
        for trial, outcome in results:
            for note in outcome.notes:
                trial_names_by_note[note].append(f"“{self.get_trial_name(trial)}”")
        return sort_by_severity(
            note
            if len(trial_names) == len(results)
            else replace(note, text=f"{format_list(trial_names)}: {note.text}")
            for note, trial_names in trial_names_by_note.items()
        )

    def get_trial_name(self, trial: Trial) -> str:
        """Return the name that identifies `trial` in a note."""
        return trial.label

    def list_successful_results(self) -> list[tuple[Trial, TrialOutcome]]:
        """Return each trial that finished without an error, with its outcome."""
        results = zip(self.trials, self.outcomes, strict=False)
        return [(trial, outcome) for trial, outcome in results if not outcome.error_message]

    def get_outcome(self, index: int) -> TrialOutcome | None:
        """Return the outcome of the trial at `index`, or `None` if the trial has not finished."""
        return self.outcomes[index] if index < len(self.outcomes) else None

    def get_experiment(self, index: int) -> tuple[LoadedData, Experiment]:
        trial = self.trials[index]
        return trial.build_data(), trial.experiment

    def to_record(self, register_source: SourceRegistrar) -> TrialStudyRecord:
        return TrialStudyRecord(
            trials=tuple(TrialRecord.from_trial(trial, register_source) for trial in self.trials),
            outcomes=tuple(map(OutcomeRecord.from_outcome, self.outcomes)),
            progress=self.progress,
        )

    @classmethod
    def from_record(cls, record: TrialStudyRecord, sources: Sequence[LoadedData]) -> Self:
        return cls(
            trials=tuple(trial.to_trial(sources) for trial in record.trials),
            outcomes=tuple(outcome.to_outcome() for outcome in record.outcomes),
            completed_fraction=record.progress,
        )
