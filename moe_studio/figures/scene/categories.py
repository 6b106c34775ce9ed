"""Conversion between a category of a column and the indicator inputs that encode it."""

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.figures.scene.scene import Scene

#: The largest difference from 0 or 1 that an indicator's float32 round trip can cause.
INDICATOR_TOLERANCE = 1e-3


def list_input_indices(scene: Scene, column_index: int) -> list[int]:
    """Return the indices of the inputs that are derived from the column at `column_index`."""
    column_indices = scene.fold.preprocessor.column_indices
    return [int(index) for index in np.flatnonzero(column_indices == column_index)]


def list_categories(scene: Scene, column_index: int) -> dict[int, str]:
    """Return the names, by code, of the column's categories in the fold's training rows."""
    levels = scene.dataset.columns[column_index].levels
    assert levels is not None
    codes = scene.dataset.x[scene.fold.split.train_indices, column_index]
    return {int(code): levels[int(code)] for code in np.unique(codes[~np.isnan(codes)])}


def replace_category(scene: Scene, column_index: int, code: int, raw_values: Array) -> Array:
    """Return a copy of the inputs `raw_values` in which the column has the category `code`."""
    input_indices = list_input_indices(scene, column_index)
    values = raw_values.copy()
    values[input_indices] = scene.fold.preprocessor.level_codes[input_indices] == code
    return values


def find_category(scene: Scene, column_index: int, raw_values: Array) -> int | None:
    """Return the code of the category that `raw_values` encode.

    Return `None` for a point between categories, such as an imputed or dragged one.
    """
    input_indices = list_input_indices(scene, column_index)
    codes = np.array(list(list_categories(scene, column_index)), int)
    encodings = codes[:, None] == scene.fold.preprocessor.level_codes[input_indices]
    is_match = (np.abs(encodings - raw_values[input_indices]) < INDICATOR_TOLERANCE).all(axis=1)
    return int(codes[is_match][0]) if is_match.any() else None
