"""Apply a trained committee to the rows of another table."""

import csv
import re
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import floor, log10
from pathlib import Path

import numpy as np

from moe_studio.common.arrays import Array, compute_argmax
from moe_studio.common.formatting import format_count
from moe_studio.common.notes import Note, sort_by_severity
from moe_studio.data.dataset import Column, Dataset
from moe_studio.data.new_rows import NewRows
from moe_studio.data.preprocessing import Preprocessor
from moe_studio.data.reading.raw_lines import RawLines
from moe_studio.data.reading.table import RawTable
from moe_studio.data.sampling.duplicates import hash_rows
from moe_studio.data.steps.pipeline import invert_logarithms
from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.run import Fold
from moe_studio.experiment.runner import MAX_SNAPSHOTS, build_fit_context, validate_experiment
from moe_studio.experiment.splitting.splits import Split
from moe_studio.machines.decay_search import DecaySearchFitter
from moe_studio.machines.framework.capabilities import SetupPhaseModel
from moe_studio.machines.framework.driver import fit_models

BLOCK_ROWS = 5000
_EXTRA_COLUMN_PATTERN = re.compile(
    r"((probability|vote share) of .*|[a-z]+ \d+|expert chosen)( \(new\))?"
)


@dataclass(frozen=True, eq=False)
class Predictions:
    """The original lines of an input file, with prediction columns for its data rows."""

    table: RawTable
    prediction_columns: list[tuple[Column, Array]]
    notes: tuple[Note, ...]

    @property
    def line_numbers(self) -> Sequence[int]:
        """All line numbers, including blank lines and comments, so that output and input align."""
        return self._raw_lines.line_numbers

    @property
    def header(self) -> list[str]:
        input_names = [column.name for column in self.table.columns]
        prediction_names = [
            f"{column.name} (new)" if column.name in input_names else column.name
            for column, _ in self.prediction_columns
        ]
        return [*input_names, *prediction_names]

    def get_cells(self, line_index: int) -> list[str]:
        row_index = self._row_indices[line_index]
        prediction_cells = (
            column.format_value(values[row_index]) if row_index >= 0 else ""
            for column, values in self.prediction_columns
        )
        return [*self._raw_lines.get_cells(line_index), *prediction_cells]

    def iter_rows(self) -> Iterator[list[str]]:
        yield self.header
        yield from map(self.get_cells, range(len(self.line_numbers)))

    @property
    def _raw_lines(self) -> RawLines:
        assert self.table.raw_lines is not None
        return self.table.raw_lines

    @cached_property
    def _row_indices(self) -> Array:
        """The row index in `table` for each of `line_numbers`, or −1 if it is not a data row."""
        row_indices = np.full(len(self.line_numbers), -1)
        line_indices = np.searchsorted(self.line_numbers, self.table.line_numbers)
        row_indices[line_indices] = np.arange(len(self.table.line_numbers))
        return row_indices


def train_on_all_rows(dataset: Dataset, experiment: Experiment) -> Generator[float, None, Fold]:
    """Train one model for predicting, on every usable row that is not marked as a holdout row."""
    row_indices = validate_experiment(dataset, experiment, [])
    if dataset.holdout_mask is not None:
        row_indices = row_indices[~dataset.holdout_mask[row_indices]]
        dataset.validate_rows(row_indices)
    split = Split(0, 0, row_indices, row_indices[:0])
    preprocessor = Preprocessor.fit(dataset, row_indices)
    context = build_fit_context(
        dataset, experiment, split, preprocessor, snapshot_count=MAX_SNAPSHOTS // 10
    )
    for models in fit_models(DecaySearchFitter(experiment.machine), [context], None):
        yield models[0].progress if models else 0.0
    return Fold(dataset, split, preprocessor, models[0])


def predict_new_rows(fold: Fold, new_rows: NewRows) -> Generator[float, None, Predictions]:
    """Return the predictions of the model of `fold` for `new_rows`, yielding the progress."""
    blocks = []
    for start in range(0, len(new_rows.x), BLOCK_ROWS):
        blocks.append(_predict_columns(fold, new_rows.x[start : start + BLOCK_ROWS]))
        yield start / len(new_rows.x)
    columns = [
        (column, np.concatenate([block[index][1] for block in blocks]))
        for index, (column, _) in enumerate(blocks[0])
    ]
    notes = []
    if new_rows.y_true is not None:
        _, predictions = columns[0]
        notes += _score_predictions(fold, new_rows.x, new_rows.y_true, predictions)
    if new_rows.target_log_count and not fold.dataset.classes:
        values = invert_logarithms(columns[0][1], new_rows.target_log_count, digit_count=6)
        columns.insert(1, (Column(f"predicted {new_rows.target_name}"), values))
        notes.append(
            Note(
                f"'{columns[1][0].name}' undoes the logarithm of '{columns[0][0].name}'. It "
                "estimates a geometric mean, which is below the arithmetic mean."
            )
        )
    if np.isnan(new_rows.x).any():
        notes.append(Note("Missing inputs were filled from the training rows."))
    training_notes = (
        replace(note, text=f"In training: {note.text}", fix=None)
        for note in (*fold.model.notes, *fold.dataset.ambiguities)
    )
    return Predictions(
        new_rows.table, columns, sort_by_severity([*notes, *new_rows.notes, *training_notes])
    )


def is_predictions_file(path: Path) -> bool:
    """Return whether `path` is a CSV file of predictions to which no column was appended."""
    with path.open("rb") as stream:
        first_line = stream.readline(2**20).decode(errors="replace")
    header = next(csv.reader([first_line.rstrip("\r\n").replace("\r", " ")]), [])
    prediction_indices = [
        index for index, name in enumerate(header) if name.startswith("predicted ")
    ]
    if not prediction_indices or not first_line.startswith("\ufeff"):
        return False
    trailing_names = header[prediction_indices[-1] + 1 :]
    return all(map(_EXTRA_COLUMN_PATTERN.fullmatch, trailing_names))


def describe_predictor(dataset: Dataset, experiment: Experiment, fold: Fold | None) -> str:
    """Describe the model of `fold`, or that of `train_on_all_rows` if `fold` is `None`."""
    title = experiment.machine.title
    if fold is not None:
        split = fold.split
        return (
            f"{title}, as trained on {format_count(len(split.train_indices), 'row')} of "
            f"{dataset.name} in repeat {split.repeat_index + 1}, fold {split.fold_index + 1}."
        )
    if dataset.holdout_mask is not None:
        return (
            f"{title}, with the present settings, retrained on the usable "
            f"training rows of {dataset.name}. It never trains on the "
            f"{format_count(int(dataset.holdout_mask.sum()), 'holdout row')}."
        )
    description = (
        f"{title}, with the present settings, retrained on all the usable rows of {dataset.name}."
    )
    if experiment.has_holdout(dataset):
        description += " The holdout error is an estimate for it: it has none of its own."
    return description


def _score_predictions(fold: Fold, x: Array, y_true: Array, predictions: Array) -> list[Note]:
    """Return a note with the error on the labelled rows, and their overlap with training rows."""
    dataset = fold.dataset
    labelled_mask = ~np.isnan(y_true)
    if not labelled_mask.any():
        return []
    residuals = predictions[labelled_mask] - y_true[labelled_mask]
    score_text = f"RMSE is {np.sqrt(np.mean(residuals**2)):.4g}"
    if dataset.classes:
        score_text = f"error is {100 * np.mean(residuals != 0):.1f} %"
    row_count_text = format_count(len(residuals), "row")
    text = f"On the {row_count_text} that give '{dataset.target.name}', the {score_text}."
    train_hashes = hash_rows(np.column_stack([dataset.x, dataset.y])[fold.split.train_indices])
    new_hashes = hash_rows(np.column_stack([x, y_true])[labelled_mask])
    overlap_count = int(np.isin(new_hashes, train_hashes).sum())
    # With few distinct values, new rows match a training row as often as training rows repeat.
    repeat_fraction = 1 - np.mean(np.unique(train_hashes, return_counts=True)[1] == 1)
    if overlap_count > 2 * repeat_fraction * len(residuals):
        text += f" That is optimistic: the model was trained on {overlap_count:,} of them."
    elif overlap_count:
        text += f" The values of {overlap_count:,} of them also occur in the training rows."
    return [Note(text)]


def _predict_columns(fold: Fold, raw_inputs: Array) -> list[tuple[Column, Array]]:
    """Return the output columns with their values for `raw_inputs`. The prediction is first."""
    model = fold.model
    target = fold.dataset.target
    committee = model.build_committee(model.step_count - 1)
    x = fold.preprocessor.transform_inputs(raw_inputs)
    prediction_column = Column(f"predicted {target.name}", target.levels)
    if target.levels:
        score_name = "vote share" if committee.uses_voting else "probability"
        scores = committee.predict_display_scores(x)
        predictions = compute_argmax(committee.predict_probabilities(x)).astype(int)
        columns = [(prediction_column, predictions)]
        columns += [
            (Column(f"{score_name} of {class_name}"), _round_to_scale(class_scores))
            for class_name, class_scores in zip(target.levels, scores, strict=True)
        ]
    else:
        predictions = fold.preprocessor.to_target_units(committee(x)[0])
        columns = [
            (prediction_column, _round_to_scale(predictions, fold.preprocessor.target_scale))
        ]
    if isinstance(model, SetupPhaseModel):
        for name, member_values in model.compute_member_values(x).items():
            columns += _build_member_columns(name, member_values)
    if model.is_gated:
        gate_weights = committee.compute_soft_weights(x)
        if not committee.has_hard_gate:
            columns += _build_member_columns("gate", gate_weights)
        columns.append((Column("expert chosen"), compute_argmax(gate_weights) + 1))
    return columns


def _build_member_columns(name: str, member_values: Array) -> list[tuple[Column, Array]]:
    """Return the columns "`name` 1", "`name` 2", ... for `member_values` (member, row)."""
    return [
        (Column(f"{name} {number}"), _round_to_scale(values))
        for number, values in enumerate(member_values, start=1)
    ]


def _round_to_scale(values: Array, scale: float = 1.0) -> Array:
    """Round `values` to a millionth of `scale`, which is about the precision of the networks."""
    return np.asarray(values.astype(float).round(6 - floor(log10(scale))))
