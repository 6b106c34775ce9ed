"""A run's results as typed records, whose documents are the JSON of the command line."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import ConfigDict, FailFast, Field

from moe_studio.common.notes import serialise_notes
from moe_studio.common.records import JsonObject, NullableFloat, Record, map_to_key
from moe_studio.common.tasks import run_to_completion
from moe_studio.experiment.metrics import compute_metrics
from moe_studio.experiment.run import Fold, Run, average_fold_errors, compute_mean_and_sd
from moe_studio.learning.bound import CORRECTED_DIVISOR, Bound

#: Like `Items`, but a list, since `moe_studio.run` returns these documents as they are.
type _List[T] = Annotated[list[T], FailFast()]


class BoundSummary(Record):
    """The three bounds of one fold, or their means over several folds."""

    original: Annotated[NullableFloat, map_to_key("original")]
    corrected: Annotated[NullableFloat, map_to_key("corrected")]
    #: `None` if γ was measured in none of the folds.
    effective: Annotated[NullableFloat | None, map_to_key("effective")] = None
    divisor: Annotated[int | float, map_to_key("divisor")]

    @classmethod
    def from_folds(cls, folds: Sequence[Fold], divisor: float) -> Self | None:
        """Return the mean bounds of `folds`, or `None` if no fold has a bound."""
        bounds = list(filter(None, (fold.get_bound() for fold in folds)))
        if not bounds:
            return None
        return cls.from_document(compute_mean_bounds(bounds, divisor) | {"divisor": divisor})


class FoldSummary(Record):
    """The results of one fold. Extra keys hold the details that its kind of machine reports."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=True)

    #: Counted from 1.
    repeat_number: Annotated[int, map_to_key("repeat")]
    #: The holdout error, or `None` if no rows are held out.
    error: Annotated[float | None, map_to_key("error")]
    train_error: Annotated[NullableFloat, map_to_key("train_error")]
    #: `None` if no rows are held out, and in studies that were saved in format 1.
    baseline_error: Annotated[float | None, map_to_key("baseline_error")] = None
    train_row_count: Annotated[int, map_to_key("train_rows")]
    holdout_row_count: Annotated[int, map_to_key("holdout_rows")]
    bound: Annotated[BoundSummary | None, map_to_key("bound")]

    @classmethod
    def from_fold(cls, fold: Fold, divisor: float) -> Self:
        measurement = fold.measure()
        train_row_count = len(fold.split.train_indices)
        details: JsonObject = {
            **fold.model.resolved_settings,
            **fold.model.summarise_fold(
                measurement.train_trace, train_row_count, fold.preprocessor
            ),
        }
        if bound := fold.get_bound():
            details["experts"] = [expert.to_record().to_document() for expert in bound.experts]
            if bound.gate:
                details["gate"] = bound.gate.to_record().to_document()
        return cls(
            repeat_number=fold.split.repeat_index + 1,
            error=measurement.error if measurement.holdout_trace else None,
            train_error=float(measurement.train_trace.error),
            baseline_error=fold.baseline_error if measurement.holdout_trace else None,
            train_row_count=train_row_count,
            holdout_row_count=len(fold.split.holdout_indices),
            bound=BoundSummary.from_folds([fold], divisor),
            **details,
        )


class RunSummary(Record):
    """The results of a run's finished folds. Errors are fractions, or RMSEs for regression."""

    model_config = ConfigDict(allow_inf_nan=True)

    dataset_name: Annotated[str, map_to_key("data")]
    settings: Annotated[JsonObject, map_to_key("settings")]
    #: The holdout error and its standard deviation, or `None` if no rows are held out.
    error: Annotated[float | None, map_to_key("error")]
    error_sd: Annotated[float | None, map_to_key("error_sd")]
    train_error: Annotated[NullableFloat, map_to_key("train_error")]
    bayes_error: Annotated[int | float | None, map_to_key("least_error")]
    bound: Annotated[BoundSummary | None, map_to_key("bound")]
    ambiguities: Annotated[_List[str], map_to_key("doubts")] = Field(default_factory=list)
    notes: Annotated[_List[str], map_to_key("notes")]
    folds: Annotated[_List[FoldSummary], map_to_key("folds")]

    @classmethod
    def from_run(cls, run: Run, divisor: float = CORRECTED_DIVISOR) -> Self:
        """Summarise `run` without slow measurements: γ is included only where it is cached."""
        folds = run.folds[: run.finished_count]
        measurements = [fold.measure() for fold in folds]
        _, error_sd = compute_mean_and_sd([measurement.error for measurement in measurements])
        train_errors = [measurement.train_trace.error for measurement in measurements]
        note_texts = serialise_notes(run.notes)
        return cls(
            dataset_name=run.dataset.name,
            settings=run.experiment.get_active_settings(run.dataset),
            error=run.error if run.has_holdout else None,
            error_sd=error_sd if run.has_holdout else None,
            train_error=float(average_fold_errors(folds, train_errors, on_training_rows=True)),
            bayes_error=run.dataset.bayes_error,
            bound=BoundSummary.from_folds(folds, divisor),
            ambiguities=note_texts["doubts"],
            notes=note_texts["notes"],
            folds=[FoldSummary.from_fold(fold, divisor) for fold in folds],
        )


def summarise_run(run: Run, divisor: float = CORRECTED_DIVISOR) -> dict[str, Any]:
    """Return the JSON object that `moe-studio run --json` prints."""
    run_to_completion(run.measure_effective_bounds())
    document = RunSummary.from_run(run, divisor).to_document()
    folds = document.pop("folds")
    return document | {"metrics": compute_metrics(run), "folds": folds}


def compute_mean_bounds(
    bounds: Sequence[Bound], divisor: float = CORRECTED_DIVISOR
) -> dict[str, float | None]:
    """Return each of the three totals, averaged over the `bounds` that have it, or else `None`."""
    fold_totals = [bound.compute_totals(divisor) for bound in bounds]
    means = {}
    for name in fold_totals[0]:
        values = [totals[name] for totals in fold_totals]
        defined_values = [value for value in values if value is not None]
        means[name] = float(np.mean(defined_values)) if defined_values else None
    return means
