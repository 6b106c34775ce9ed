"""Imputation, one-hot encoding and standardisation, fitted on the training rows only."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from moe_studio.common.arrays import Array, compute_argmax
from moe_studio.data.dataset import Dataset
from moe_studio.data.outliers import compute_inlier_range

#: Standardised values are clipped to this magnitude, so that float32 cannot overflow.
MAX_Z_SCORE = 1e6
#: The number of values that are transformed at once, which bounds each thread's temporary arrays.
TRANSFORM_BLOCK_ELEMENTS = 2**16
_IDENTITY_SCALING = 0.0, 1.0, -MAX_Z_SCORE, MAX_Z_SCORE


@dataclass(frozen=True, eq=False)
class PreparedRows:
    """Rows that are ready for training.

    `x` is float32, shaped (input, row). `y` holds class codes or standardised numbers.
    """

    x: Array
    y: Array
    #: 0 for regression.
    class_count: int
    #: The size of one unit of `y` in the target's own units.
    target_scale: float = 1.0
    #: A numeric target is clipped to these limits for training, but not for measuring the error.
    target_limits: tuple[float, float] = (-MAX_Z_SCORE, MAX_Z_SCORE)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def input_count(self) -> int:
        return len(self.x)

    @property
    def output_count(self) -> int:
        return self.class_count or 1

    @cached_property
    def targets(self) -> Array:
        """The training targets, shaped (output, row): one-hot classes or the clipped number."""
        if not self.class_count:
            return self.y[None].clip(*self.target_limits).astype(self.x.dtype)
        return np.asarray(np.arange(self.class_count)[:, None] == self.y, self.x.dtype)

    @cached_property
    def class_mask(self) -> Array:
        """For each output, whether its class occurs in these rows. All true for regression."""
        if not self.class_count:
            return np.ones(1, bool)
        return np.bincount(self.y, minlength=self.class_count) > 0

    @cached_property
    def sorted_inputs(self) -> tuple[Array, Array]:
        """The row indices that sort each input, and the sorted values, both (input, row)."""
        order = self.x.argsort(axis=1).astype(np.int32)
        return order, np.take_along_axis(self.x, order, axis=1)

    def select_rows(self, row_indices: Array | slice) -> PreparedRows:
        return replace(self, x=np.ascontiguousarray(self.x[:, row_indices]), y=self.y[row_indices])

    def compute_row_losses(self, outputs: Array) -> Array:
        """Return each row's 0-1 loss, or its squared error, under `outputs` (output, row)."""
        if self.class_count:
            return np.asarray(compute_argmax(outputs) != self.y)
        return np.asarray(np.square(self.target_scale * (outputs[0] - self.y)))

    def compute_error(self, outputs: Array) -> Array:
        """Return the error rate, or the RMSE in target units, of `outputs` (..., output, row)."""
        if self.class_count:
            return np.asarray((compute_argmax(outputs) != self.y).sum(axis=-1) / max(len(self), 1))
        squared_errors = np.square(outputs[..., 0, :] - self.y, dtype=np.float64)
        return np.asarray(self.target_scale * np.sqrt(squared_errors.mean(axis=-1)))


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """A transform from data set columns to model inputs. Its arrays have one entry per input."""

    input_names: tuple[str, ...]
    #: The index of the data set column from which each input is derived.
    column_indices: Array
    #: The category code that each indicator input encodes, or -1 for a numeric input.
    level_codes: Array
    mean: Array
    #: 0 for an input that is constant in the training rows; it is then always prepared as 0.
    scale: Array
    #: The lower and upper clipping limits in standard deviations, shaped (2, input).
    input_limits: Array
    target_mean: float
    target_scale: float
    target_limits: tuple[float, float]

    @classmethod
    def fit(cls, dataset: Dataset, row_indices: Array) -> Self:
        """Return a preprocessor fitted on the rows of `dataset` at `row_indices`."""
        inputs: list[tuple[str, int, int]] = []
        for index, column in enumerate(dataset.columns):
            if column.levels is None:
                inputs.append((column.name, index, -1))
                continue
            codes = dataset.x[row_indices, index]
            observed_codes = np.unique(codes[~np.isnan(codes)]).astype(int).tolist() or [0]
            # Two levels need only one indicator.
            for code in observed_codes[1:] if len(observed_codes) == 2 else observed_codes:
                inputs.append((f"{column.name} = {column.levels[code]}", index, code))
        names, column_indices, level_codes = zip(*inputs, strict=True)
        scalings = np.array(
            [
                _fit_scaling(_encode_input(dataset.x[row_indices, index], code))
                for _, index, code in inputs
            ]
        ).T
        target_mean, target_scale, low, high = (
            _IDENTITY_SCALING if dataset.classes else _fit_scaling(dataset.y[row_indices])
        )
        return cls(
            input_names=names,
            column_indices=np.array(column_indices),
            level_codes=np.array(level_codes),
            mean=scalings[0],
            scale=scalings[1],
            input_limits=scalings[2:],
            target_mean=target_mean,
            target_scale=target_scale or 1.0,
            target_limits=(low, high),
        )

    def transform_inputs(self, x: Array) -> Array:
        """Transform `x` (row, column) to (input, row), imputing the training mean for NaN."""
        inputs = np.zeros((len(self.input_names), len(x)), np.float32)
        block_size = max(1, TRANSFORM_BLOCK_ELEMENTS // len(self.input_names))
        numeric_indices = np.flatnonzero(self.level_codes < 0)
        indicator_indices = np.flatnonzero(self.level_codes >= 0)
        level_codes = self.level_codes[indicator_indices, None]
        # An indicator has three possible values, so they are prepared once for all rows.
        absent_values, present_values, missing_values = self._prepare_values(
            np.array([[0], [1], [np.nan]]), indicator_indices
        ).T[..., None]
        for start in range(0, len(x), block_size):
            block = slice(start, start + block_size)
            numbers = x[block, self.column_indices[numeric_indices]]
            inputs[numeric_indices, block] = self._prepare_values(numbers, numeric_indices)
            codes = x[block].T[self.column_indices[indicator_indices]]
            indicators = np.where(codes == level_codes, present_values, absent_values)
            np.copyto(indicators, missing_values, where=np.isnan(codes))
            inputs[indicator_indices, block] = indicators
        return inputs

    def _prepare_values(self, values: Array, input_indices: Array) -> Array:
        """Standardise, impute and clip `values` (row, input) to float32 (input, row)."""
        z_scores = self.standardise(values, input_indices)
        z_scores[np.isnan(z_scores)] = 0
        return z_scores.clip(*self.input_limits[:, input_indices, None]).astype(np.float32)

    def transform_rows(self, dataset: Dataset, row_indices: Array) -> PreparedRows:
        return self.transform_labelled(
            dataset.x[row_indices], dataset.y[row_indices], len(dataset.classes)
        )

    def transform_labelled(self, x: Array, y: Array, class_count: int) -> PreparedRows:
        if not class_count:
            y = (y - self.target_mean) / self.target_scale
        return PreparedRows(
            self.transform_inputs(x), y, class_count, self.target_scale, self.target_limits
        )

    def standardise(self, values: Array, input_indices: Array | slice = slice(None)) -> Array:
        """Standardise `values` (point, input) to (input, point), without imputing or clipping."""
        scale = self.scale[input_indices]
        with np.errstate(over="ignore"):
            z_scores = (values - self.mean[input_indices]) / np.where(scale > 0, scale, np.inf)
        return np.asarray(z_scores.T)

    def to_data_units(self, inputs: Array) -> Array:
        """Invert `standardise`. An indicator input becomes 0 or 1."""
        return np.asarray(inputs.T * self.scale + self.mean)

    def to_target_units(self, y: Array) -> Array:
        return np.asarray(np.asarray(y, np.float64) * self.target_scale + self.target_mean)


def _encode_input(values: Array, level_code: int) -> Array:
    return values if level_code < 0 else np.where(np.isnan(values), np.nan, values == level_code)


def _fit_scaling(values: Array) -> tuple[float, float, float, float]:
    """Return the mean, the standard deviation after imputation, and the z-score limits."""
    valid_values = values[~np.isnan(values)]
    minimum = float(valid_values.min()) if len(valid_values) else 0.0
    maximum = float(valid_values.max()) if len(valid_values) else 0.0
    if minimum == maximum:
        return minimum, 0.0, -MAX_Z_SCORE, MAX_Z_SCORE
    low, high = compute_inlier_range(valid_values)
    clipped_values = (
        valid_values if (low, high) == (minimum, maximum) else valid_values.clip(low, high)
    )
    mean, sd = _compute_mean_and_sd(clipped_values, max(high, -low))
    scale = sd * float(np.sqrt(len(valid_values) / len(values)))
    lower_limit = (low - mean) / scale if low > minimum else -MAX_Z_SCORE
    upper_limit = (high - mean) / scale if high < maximum else MAX_Z_SCORE
    return mean, scale, lower_limit, upper_limit


def _compute_mean_and_sd(values: Array, magnitude: float) -> tuple[float, float]:
    values = values / magnitude  # Squaring extreme values would overflow or underflow.
    return float(values.mean() * magnitude), float(values.std() * magnitude)
