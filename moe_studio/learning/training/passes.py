"""Forward and backward passes over blocks of rows, in preallocated buffers.

Arrays have shape (job, network, unit, row), with an extra leading axis if a pass covers several
blocks.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.learning.training.job import NetworkGroup, Objective, split_weights_by_group
from moe_studio.learning.training.products import select_forward_product, select_gradient_product

#: Inputs, targets and optional row weights.
type RowBlock = tuple[Array, Array, Array | None]
#: Scratch arrays, keyed by purpose and shape. Their content does not persist between passes.
type BufferPool = dict[tuple[object, ...], Array]


def allocate_aligned(shape: Sequence[int], dtype: np.dtype[np.generic]) -> Array:
    """Return zeros aligned to a 64-byte cache line, so that no SIMD load spans two lines."""
    storage = np.zeros(prod(shape) + 16, dtype)
    offset = -storage.ctypes.data % 64 // storage.itemsize
    return storage[offset : offset + prod(shape)].reshape(shape)


def allocate_unit_major(shape: Sequence[int], dtype: np.dtype[np.generic]) -> Array:
    """Return zeros of `shape` (..., job, network, unit, row), stored in unit-major order.

    In this order, NumPy runs a few long inner loops instead of many short ones.
    """
    *batch_shape, job_count, network_count, unit_count, row_count = shape
    storage = allocate_aligned(
        (*batch_shape, unit_count, job_count, network_count, row_count), dtype
    )
    return np.moveaxis(storage, -4, -2)


class _GroupPass:
    """The forward and backward pass of one group of networks, with its buffers."""

    def __init__(
        self,
        group: NetworkGroup,
        weights: Array,
        gradient: Array,
        get_buffer: Callable[[str, tuple[int, ...]], Array],
    ) -> None:
        architecture = group.architecture
        batch_shape = gradient.shape[:-1]
        self._architecture = architecture
        self._input_width = architecture.input_count + 1
        self._layer_weights = architecture.split_weights(weights)
        self._layer_gradients = architecture.split_weights(gradient)
        self._has_hidden_layer = architecture.hidden_count > 0
        self._hidden_with_bias = get_buffer("hidden", (*batch_shape, architecture.hidden_count + 1))
        self._hidden_activations = self._hidden_with_bias[..., :-1, :]
        self._bias_row = self._hidden_with_bias[..., -1, :]
        self._hidden_deltas = get_buffer("hidden_deltas", (*batch_shape, architecture.hidden_count))
        self._transposed_output_weights = self._layer_weights[-1][..., :-1].mT
        self.z = get_buffer("z", (*batch_shape, architecture.output_count))
        self._forward_products = [
            select_forward_product(*layer_shape) for layer_shape in architecture.layer_shapes
        ]
        self._gradient_products = [
            select_gradient_product(*layer_shape) for layer_shape in architecture.layer_shapes
        ]

    def forward(self, x: Array) -> None:
        if self._has_hidden_layer:
            self._bias_row[...] = x[..., -1, :]
        self._architecture.forward(
            self._layer_weights, x[..., -self._input_width :, :], self._apply_affine
        )

    def backward(self, x: Array, row_weights: Array | None) -> None:
        """Compute the gradient from the output deltas, which `z` must hold."""
        delta = self.z
        if row_weights is not None:
            delta *= row_weights
        if self._has_hidden_layer:
            self._gradient_products[1](delta, self._hidden_with_bias, self._layer_gradients[1])
            delta = np.matmul(self._transposed_output_weights, delta, out=self._hidden_deltas)
            delta *= self._architecture.compute_activation_derivative(self._hidden_activations)
        self._gradient_products[0](delta, x[..., -self._input_width :, :], self._layer_gradients[0])

    def _apply_affine(self, layer_index: int, matrix: Array, layer_input: Array) -> Array:
        """Return a layer's net input. Its input ends in a row of ones, which adds the bias."""
        out = self._hidden_activations if self._has_hidden_layer and not layer_index else self.z
        self._forward_products[layer_index](
            matrix, self._hidden_with_bias if layer_index else layer_input, out
        )
        return out


class PassBuffers:
    """The buffers that one thread needs for a pass over a block of rows."""

    def __init__(
        self,
        groups: Sequence[NetworkGroup],
        weights: Array,
        row_count: int,
        buffers: BufferPool,
        *block_shape: int,
    ) -> None:
        def get_buffer(group_index: int, purpose: str, shape: tuple[int, ...]) -> Array:
            key = group_index, purpose, shape, row_count
            if key not in buffers:
                buffers[key] = allocate_unit_major((*shape, row_count), weights.dtype)
            return buffers[key]

        self._block_gradient = np.empty((*block_shape, *weights.shape), weights.dtype)
        group_weights = split_weights_by_group(groups, weights)
        group_gradients = split_weights_by_group(groups, self._block_gradient)
        self.passes = [
            _GroupPass(
                group, group_weights[index], group_gradients[index], partial(get_buffer, index)
            )
            for index, group in enumerate(groups)
        ]
        self.z = [group_pass.z for group_pass in self.passes]
        self._scratch = get_buffer(0, "scratch", (*self.z[0].shape[:-2], 1))

    def compute_gradient(self, block: RowBlock, objective: Objective) -> Array:
        """Return the gradient of `objective` on `block`. The next call overwrites the result."""
        x, targets, row_weights = block
        for group_pass in self.passes:
            group_pass.forward(x)
        objective.compute_deltas(self.z, targets, self._scratch)
        for group_pass in self.passes:
            group_pass.backward(x, row_weights)
        return self._block_gradient
