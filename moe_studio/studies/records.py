"""The saved form of a `TrialStudy`."""

from collections.abc import Sequence
from math import inf
from typing import Annotated, Self

from pydantic import AllowInfNan, NonNegativeInt

from moe_studio.common.note_record import NoteRecord
from moe_studio.common.records import Items, JsonObject, NullableFloat, Record, map_to_key
from moe_studio.data.load import LoadedData
from moe_studio.experiment.paired import DifferenceInterval
from moe_studio.experiment.records import ExperimentRecord
from moe_studio.experiment.summary import RunSummary
from moe_studio.learning.bound import Bound, BoundRecord
from moe_studio.studies.base import SourceRegistrar
from moe_studio.studies.trials import Trial, TrialOutcome

#: A file holds null for a value that is not finite.
type _OptionalFloat = Annotated[float, AllowInfNan()] | None


class TaggedSourceRecord(Record):
    """An index into the project's list of sources, under its type tag."""

    source_index: Annotated[NonNegativeInt, map_to_key("$source")]


class TaggedExperimentRecord(Record):
    """An experiment under its type tag."""

    experiment: Annotated[ExperimentRecord, map_to_key("$settings")]


class TaggedNoteRecord(Record):
    """A note under its type tag."""

    note: Annotated[NoteRecord, map_to_key("$note")]


class TrialRecord(Record):
    """The saved form of a `Trial`."""

    label: Annotated[str, map_to_key("label")]
    tagged_source: Annotated[TaggedSourceRecord, map_to_key("data")]
    tagged_experiment: Annotated[TaggedExperimentRecord, map_to_key("settings")]
    varied_settings: Annotated[JsonObject, map_to_key("values")]
    error_message: Annotated[str, map_to_key("problem")]
    size_reference_index: Annotated[NonNegativeInt | None, map_to_key("matches")]
    reference_index: Annotated[NonNegativeInt | None, map_to_key("reference")]
    effective_bound_fold_count: Annotated[NonNegativeInt, map_to_key("effective")] = 0
    uses_validation: Annotated[bool, map_to_key("validates")] = False

    @classmethod
    def from_trial(cls, trial: Trial, register_source: SourceRegistrar) -> Self:
        experiment = ExperimentRecord.from_experiment(trial.experiment)
        return cls(
            label=trial.label,
            tagged_source=TaggedSourceRecord(source_index=register_source(trial.loaded_data)),
            tagged_experiment=TaggedExperimentRecord(experiment=experiment),
            varied_settings=trial.varied_settings,
            error_message=trial.error_message,
            size_reference_index=trial.size_reference_index,
            reference_index=trial.reference_index,
            effective_bound_fold_count=trial.effective_bound_fold_count,
            uses_validation=trial.uses_validation,
        )

    def to_trial(self, sources: Sequence[LoadedData]) -> Trial:
        return Trial(
            label=self.label,
            loaded_data=sources[self.tagged_source.source_index],
            experiment=self.tagged_experiment.experiment.to_experiment(),
            varied_settings=self.varied_settings,
            error_message=self.error_message,
            size_reference_index=self.size_reference_index,
            reference_index=self.reference_index,
            effective_bound_fold_count=self.effective_bound_fold_count,
            uses_validation=self.uses_validation,
        )


class DifferenceRecord(Record):
    """The saved form of a symmetric `DifferenceInterval`."""

    mean: Annotated[NullableFloat, map_to_key("mean")]
    #: `None` for an infinite interval.
    half_width: Annotated[_OptionalFloat, map_to_key("reach")]

    @classmethod
    def from_interval(cls, interval: DifferenceInterval) -> Self:
        return cls(mean=interval.mean, half_width=interval.high - interval.mean)

    def to_interval(self) -> DifferenceInterval:
        half_width = inf if self.half_width is None else self.half_width
        return DifferenceInterval.from_half_width(self.mean, half_width)


class OutcomeRecord(Record):
    """The saved form of a `TrialOutcome`.

    The per-fold results are validated in `to_outcome`, one outcome at a time, to limit memory.
    """

    #: The document of a `RunSummary`, or an empty object if the trial failed.
    summary: Annotated[JsonObject, map_to_key("summary")]
    #: The document of each fold's `BoundRecord`.
    bounds: Annotated[Items[JsonObject], map_to_key("bounds")]
    parameter_count: Annotated[float, map_to_key("weights")]
    elapsed_seconds: Annotated[float, map_to_key("seconds")]
    error_message: Annotated[str, map_to_key("problem")]
    tagged_notes: Annotated[Items[TaggedNoteRecord], map_to_key("notes")]
    validation_errors: Annotated[Items[NullableFloat], map_to_key("validation")] = ()
    is_pooled_rmse: Annotated[bool, map_to_key("is_pooled_rmse")] = False
    effective_size: Annotated[_OptionalFloat, map_to_key("effective_size")] = None
    weight_decays: Annotated[Items[float], map_to_key("weight_decays")] = ()
    difference: Annotated[DifferenceRecord | None, map_to_key("difference")]

    @classmethod
    def from_outcome(cls, outcome: TrialOutcome) -> Self:
        difference = outcome.difference
        return cls(
            summary=outcome.summary.to_shallow_document() if outcome.summary else {},
            bounds=tuple(bound.to_record().to_document() for bound in outcome.bounds),
            parameter_count=outcome.parameter_count,
            elapsed_seconds=outcome.elapsed_seconds,
            error_message=outcome.error_message,
            tagged_notes=tuple(
                TaggedNoteRecord(note=NoteRecord.from_note(note)) for note in outcome.notes
            ),
            validation_errors=outcome.validation_errors,
            is_pooled_rmse=outcome.is_pooled_rmse,
            effective_size=outcome.effective_size,
            weight_decays=outcome.weight_decays,
            difference=DifferenceRecord.from_interval(difference) if difference else None,
        )

    def to_outcome(self) -> TrialOutcome:
        return TrialOutcome(
            summary=None if self.error_message else RunSummary.from_document(self.summary),
            bounds=tuple(
                Bound.from_record(BoundRecord.from_document(bound)) for bound in self.bounds
            ),
            parameter_count=self.parameter_count,
            elapsed_seconds=self.elapsed_seconds,
            error_message=self.error_message,
            notes=tuple(tagged_note.note.to_note() for tagged_note in self.tagged_notes),
            difference=self.difference.to_interval() if self.difference else None,
            validation_errors=self.validation_errors,
            is_pooled_rmse=self.is_pooled_rmse,
            effective_size=self.effective_size,
            weight_decays=self.weight_decays,
        )


class TrialStudyRecord(Record):
    """The saved form of a `TrialStudy`."""

    trials: Annotated[Items[TrialRecord], map_to_key("trials")]
    outcomes: Annotated[Items[OutcomeRecord], map_to_key("outcomes")]
    progress: Annotated[float, map_to_key("progress")]
