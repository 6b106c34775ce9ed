"""Comparison of layers by value, so that unchanged ones are not painted again."""

from collections.abc import Sequence

import numpy as np

from moe_studio.figures.spec.description import Layer


def count_equal_layers(first: Sequence[Layer], second: Sequence[Layer]) -> int:
    """Return the length of the longest common prefix of `first` and `second`."""
    for index, (first_layer, second_layer) in enumerate(zip(first, second, strict=False)):
        if not _is_equal_layer(first_layer, second_layer):
            return index
    return min(len(first), len(second))


def _is_equal_layer(first: Layer, second: Layer) -> bool:
    return first is second or (
        type(first) is type(second)
        and all(map(_is_equal_value, vars(first).values(), vars(second).values(), strict=True))
    )


def _is_equal_value(first: object, second: object) -> bool:
    """Compare arrays by their bytes, so that NaN separators are equal."""
    if type(first) is not type(second):
        return False
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        has_same_layout = (first.shape, first.dtype) == (second.shape, second.dtype)
        return has_same_layout and first.tobytes() == second.tobytes()
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(_is_equal_value, first, second, strict=True))
    return first == second
