"""Statistics of how a column's values depend on a grouping or an order of the rows."""

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.data.reading.cells import ColumnCells
from moe_studio.data.reading.values.factorisation import factorise

#: The z-score from which serial dependence counts: chance gives it about once in 1,000 tests.
MIN_SERIAL_Z = 3.3
#: A series of up to this length is not trusted to give a normal z-score, and is also permuted.
MAX_PERMUTED_LENGTH = 1000
PERMUTATION_COUNT = 999
#: The autocorrelation is summed over up to this many lags, which detects slow drift under noise.
MAX_LAG = 10
#: Classes beyond the most frequent ones get no indicator column.
MAX_INDICATORS = 20


def encode_target(values: Array, is_classification: bool) -> Array:
    """Return `values` as (row, column): class indicators, or one column of mid-ranks."""
    _, codes, counts = factorise(values)
    if is_classification:
        frequent_codes = np.argsort(-counts, kind="stable")[:MAX_INDICATORS]
        return np.asarray(frequent_codes[:, None] == codes, float).T  # Columns are contiguous.
    return np.asarray((counts.cumsum() - counts / 2)[codes, None] / len(values))


def read_values(cells: ColumnCells, is_numeric: bool, has_exact_labels: bool = False) -> Array:
    """Return the numbers of `cells`, or else their label codes. Missing cells are NaN."""
    if is_numeric:
        return np.where(cells.missing_mask, np.nan, cells.numbers)
    return cells.to_categories(has_exact_labels).codes


def compute_group_means(codes: Array, values: Array) -> Array:
    """Return the mean of `values` (row, column) for each of the consecutive `codes`."""
    sums = np.column_stack([np.bincount(codes, column) for column in values.T])
    return np.asarray(sums / np.bincount(codes)[:, None])


def compute_autocorrelation(series: Array, lag: int) -> Array:
    """Return the autocorrelation at `lag` of a centred `series` shaped (…, step, column)."""
    products = series[..., lag:, :] * series[..., :-lag, :]
    return np.asarray(products.sum(axis=(-2, -1)) / np.square(series).sum(axis=(-2, -1)))


def measure_serial_dependence(times: Array, values: Array) -> float:
    """Return the z-score of the autocorrelation of `values` (row, column) in the order of `times`.

    It is 0 if chance explains it. Rows with equal times are pooled, so row order has no effect.
    """
    _, codes, counts = np.unique(times, return_inverse=True, return_counts=True)
    series = compute_group_means(codes, values - values.mean(axis=0)) * np.sqrt(counts)[:, None]
    series -= series.mean(axis=0)
    if len(series) < 3 or np.abs(series).max() < 1e-9:
        return 0.0
    z_score = float(_compute_z_score(series))
    if len(series) > MAX_PERMUTED_LENGTH:
        return z_score if z_score > MIN_SERIAL_Z else 0.0
    if z_score < 2:
        return 0.0
    rng = np.random.default_rng(0)
    for batch in np.array_split(np.arange(PERMUTATION_COUNT), 20):
        indices = rng.random((len(batch), len(series))).argsort(axis=1)
        if (_compute_z_score(series[indices]) >= z_score).any():
            return 0.0
    return z_score


def _compute_z_score(series: Array) -> Array:
    """Return the greater z-score: that of lag 1, or that of the sum of the first lags."""
    length = series.shape[-2]
    lags = range(1, min(MAX_LAG, max(1, length // 10)) + 1)
    z_scores = [(compute_autocorrelation(series, lag) + 1 / length) * length**0.5 for lag in lags]
    # Classes that alternate are a balanced design, whereas a quantity that does is dependent.
    first_z_score = np.abs(z_scores[0]) if series.shape[-1] == 1 else z_scores[0]
    return np.asarray(np.maximum(first_z_score, np.sum(z_scores, axis=0) / len(lags) ** 0.5))
