"""The saved forms of runs, of their folds and of the run history."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from moe_studio.common.arrays import Array
from moe_studio.common.note_record import NoteRecord
from moe_studio.common.records import (
    Items,
    JsonObject,
    NullableFloat,
    Record,
    SavedArray,
    map_to_key,
)
from moe_studio.common.tasks import Task
from moe_studio.data.dataset import Dataset
from moe_studio.data.load import LoadedData
from moe_studio.data.preprocessing import Preprocessor
from moe_studio.experiment.history import HistoryEntry
from moe_studio.experiment.records import ExperimentRecord
from moe_studio.experiment.run import Fold, Measurement, Run
from moe_studio.experiment.splitting.splits import Split, find_baseline_rows
from moe_studio.experiment.summary import RunSummary
from moe_studio.machines.framework.capabilities import BoundedModel
from moe_studio.machines.framework.model import MetricTrace, Model


class PreprocessorRecord(Record):
    """The saved form of a `Preprocessor`."""

    input_names: Annotated[Items[str], map_to_key("names")]
    column_indices: Annotated[SavedArray, map_to_key("column")]
    level_codes: Annotated[SavedArray, map_to_key("level")]
    mean: Annotated[SavedArray, map_to_key("mean")]
    scale: Annotated[SavedArray, map_to_key("scale")]
    input_limits: Annotated[SavedArray, map_to_key("limits")]
    target_mean: Annotated[float, map_to_key("target_mean")]
    target_scale: Annotated[PositiveFloat, map_to_key("target_scale")]
    target_limits: Annotated[tuple[float, float], map_to_key("target_limits")]

    @classmethod
    def from_preprocessor(cls, preprocessor: Preprocessor) -> Self:
        return cls(
            input_names=preprocessor.input_names,
            column_indices=preprocessor.column_indices,
            level_codes=preprocessor.level_codes,
            mean=preprocessor.mean,
            scale=preprocessor.scale,
            input_limits=preprocessor.input_limits,
            target_mean=preprocessor.target_mean,
            target_scale=preprocessor.target_scale,
            target_limits=preprocessor.target_limits,
        )

    def to_preprocessor(self) -> Preprocessor:
        return Preprocessor(
            input_names=self.input_names,
            column_indices=self.column_indices,
            level_codes=self.level_codes,
            mean=self.mean,
            scale=self.scale,
            input_limits=self.input_limits,
            target_mean=self.target_mean,
            target_scale=self.target_scale,
            target_limits=self.target_limits,
        )


class TraceRecord(Record):
    """The saved form of the `MetricTrace` of a fold's last step, on training or holdout rows."""

    error: Annotated[NonNegativeFloat, map_to_key("error")]
    member_errors: Annotated[Items[NullableFloat], map_to_key("member_errors")] = ()
    losses: Annotated[Items[NullableFloat], map_to_key("losses")] = ()
    unseen_class_counts: Annotated[Items[int], map_to_key("unseen")] = ()
    mean_gate_weights: Annotated[Items[NullableFloat], map_to_key("shares")] = ()

    @classmethod
    def from_trace(cls, trace: MetricTrace) -> Self:
        return cls(
            error=float(trace.error),
            member_errors=trace.member_errors.tolist(),
            losses=trace.losses.tolist(),
            unseen_class_counts=trace.unseen_class_counts.tolist(),
            mean_gate_weights=trace.mean_gate_weights.tolist(),
        )

    def to_trace(self) -> MetricTrace:
        return MetricTrace(
            error=np.asarray(self.error),
            member_errors=np.array(self.member_errors, float),
            losses=np.array(self.losses, float),
            unseen_class_counts=np.array(self.unseen_class_counts, int),
            mean_gate_weights=np.array(self.mean_gate_weights, float),
        )


class FoldRecord(Record):
    """The saved form of a `Fold`.

    It includes the last step's measurement, so that another computer shows exactly that result.
    """

    repeat_index: Annotated[NonNegativeInt, map_to_key("repeat")]
    fold_index: Annotated[NonNegativeInt, map_to_key("part")]
    train_indices: Annotated[SavedArray, map_to_key("train")]
    holdout_indices: Annotated[SavedArray, map_to_key("holdout")]
    preprocessor: Annotated[PreprocessorRecord, map_to_key("preparation")]
    #: The document of the `record_class` of the run's kind of model.
    model: Annotated[JsonObject, map_to_key("model")]
    notes: Annotated[Items[NoteRecord], map_to_key("notes")]
    resolved_settings: Annotated[dict[str, int | float], map_to_key("chosen")]
    #: `None` if both traces must be measured again.
    train_trace: Annotated[TraceRecord | None, map_to_key("train_result")]
    holdout_trace: Annotated[TraceRecord | None, map_to_key("holdout_result")]

    @classmethod
    def from_fold(cls, fold: Fold) -> Self:
        measurement = fold.measure()
        holdout_trace = measurement.holdout_trace
        return cls(
            repeat_index=fold.split.repeat_index,
            fold_index=fold.split.fold_index,
            train_indices=fold.split.train_indices,
            holdout_indices=fold.split.holdout_indices,
            preprocessor=PreprocessorRecord.from_preprocessor(fold.preprocessor),
            model=fold.model.to_record().to_document(),
            notes=tuple(map(NoteRecord.from_note, fold.model.notes)),
            resolved_settings=fold.model.resolved_settings,
            train_trace=TraceRecord.from_trace(measurement.train_trace),
            holdout_trace=TraceRecord.from_trace(holdout_trace) if holdout_trace else None,
        )

    def to_fold(
        self, dataset: Dataset, model_class: type[Model], baseline_rows: Array | None
    ) -> Fold:
        model = model_class.from_record(model_class.record_class.from_document(self.model))
        model.notes = [note.to_note() for note in self.notes]
        model.resolved_settings = dict(self.resolved_settings)
        split = Split(
            repeat_index=self.repeat_index,
            fold_index=self.fold_index,
            train_indices=self.train_indices,
            holdout_indices=self.holdout_indices,
            baseline_rows=baseline_rows,
        )
        measurements = {}
        if self.train_trace:
            train_trace = self.train_trace.to_trace()
            measurements[model.step_count - 1] = Measurement(
                train_trace=train_trace,
                holdout_trace=self.holdout_trace.to_trace() if self.holdout_trace else None,
                bound=model.compute_bound(train_trace) if isinstance(model, BoundedModel) else None,
            )
        return Fold(dataset, split, self.preprocessor.to_preprocessor(), model, measurements)


class RunRecord(Record):
    """The saved form of a `Run`, whose first `finished_count` folds are fully trained."""

    dataset_index: Annotated[NonNegativeInt, map_to_key("dataset")]
    experiment: Annotated[ExperimentRecord, map_to_key("settings")]
    folds: Annotated[Items[FoldRecord], Field(min_length=1), map_to_key("folds")]
    finished_count: Annotated[NonNegativeInt, map_to_key("finished")]
    progress: Annotated[float, map_to_key("progress")]
    general_notes: Annotated[Items[NoteRecord], map_to_key("notes")]

    @classmethod
    def from_run(cls, run: Run, dataset_index: int) -> Task[Self]:
        folds = []
        for fold in run.folds:
            folds.append(FoldRecord.from_fold(fold))
            yield
        return cls(
            dataset_index=dataset_index,
            experiment=ExperimentRecord.from_experiment(run.experiment),
            folds=tuple(folds),
            finished_count=run.finished_count,
            progress=run.progress,
            general_notes=tuple(map(NoteRecord.from_note, run.general_notes)),
        )

    def to_run(self, datasets: Sequence[Dataset]) -> Task[Run]:
        dataset = datasets[self.dataset_index]
        experiment = self.experiment.to_experiment()
        baseline_rows = find_baseline_rows(dataset, experiment.evaluation)
        folds = []
        for fold in self.folds:
            folds.append(fold.to_fold(dataset, experiment.machine.model_class, baseline_rows))
            yield
        run = Run(
            dataset=dataset,
            experiment=experiment,
            folds=tuple(folds),
            finished_count=self.finished_count,
            progress=self.progress,
            general_notes=tuple(note.to_note() for note in self.general_notes),
        )
        _check_consistency(run)
        return run


def _check_consistency(run: Run) -> None:
    """Predict one row and summarise `run`, which raises an error if its arrays do not match."""
    fold = run.folds[0]
    committee = fold.model.build_committee(fold.model.step_count - 1)
    committee(fold.preprocessor.transform_inputs(run.dataset.x[:1]))
    if run.finished_count:
        RunSummary.from_run(run)


class HistoryEntryRecord(Record):
    """The saved form of a `HistoryEntry`."""

    run_number: Annotated[int, map_to_key("number")]
    source_index: Annotated[NonNegativeInt, map_to_key("source")]
    run_index: Annotated[NonNegativeInt, map_to_key("run")]
    elapsed_seconds: Annotated[float, map_to_key("seconds")]
    name: Annotated[str, map_to_key("name")]
    is_pinned: Annotated[bool, map_to_key("pinned")]
    #: False only in an autosave, for a run that the user has not saved.
    is_saved: Annotated[bool, map_to_key("saved")] = True

    @classmethod
    def from_entry(cls, entry: HistoryEntry, source_index: int, run_index: int) -> Self:
        return cls(
            run_number=entry.run_number,
            source_index=source_index,
            run_index=run_index,
            elapsed_seconds=entry.elapsed_seconds,
            name=entry.name,
            is_pinned=entry.is_pinned,
            is_saved=entry.is_saved,
        )

    def to_entry(self, sources: Sequence[LoadedData], runs: Sequence[Run]) -> HistoryEntry:
        return HistoryEntry(
            run_number=self.run_number,
            loaded_data=sources[self.source_index],
            run=runs[self.run_index],
            elapsed_seconds=self.elapsed_seconds,
            name=self.name,
            is_pinned=self.is_pinned,
            is_saved=self.is_saved,
        )
