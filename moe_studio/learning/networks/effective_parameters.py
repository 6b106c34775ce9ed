"""The effective number of weights γ: those that the training rows determine (MacKay, 1992).

γ = tr G(G + Λ)⁺, where G = Σ Jᵀ H J is the Gauss–Newton matrix of the summed loss and Λ holds each
parameter's weight decay: λ for a weight and 0 for a bias. That equals the number of determined
biases plus Σ e / (e + λ), over the eigenvalues e of the Schur complement of G's bias block.

With H = S Sᵀ, G is AᵀA for a matrix A with one row per (data row, output) pair. AAᵀ has the same
positive eigenvalues, so the smaller of the two is used. A itself is never formed.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement, pairwise

import numpy as np

from moe_studio.common.arrays import Array, select_spaced_indices
from moe_studio.common.tasks import Task, run_in_thread
from moe_studio.learning.networks.network import Architecture, Network
from moe_studio.learning.networks.outputs import OUTPUT_LAYERS

#: With more rows than this, G is estimated from a sample.
MAX_EXACT_ROWS = 10_000
#: γ is not computed if both AᵀA and AAᵀ have a higher order than this.
MAX_MATRIX_ORDER = 2_000
#: The approximate number of temporary array elements for one block of rows.
BLOCK_ELEMENTS = 500_000
#: A direction of the biases is determined if its curvature exceeds this, which is a standard error
#: of about 30. The bias of an unused hidden unit has a curvature near 0, but not exactly 0.
MIN_BIAS_CURVATURE = 1e-3
#: If λ is below this fraction of the complement's trace, rounding errors may exceed it.
MIN_CHOLESKY_DECAY_RATIO = 1e-8

#: For one layer: its inputs with a 1 for the bias, shape (row, input); and Sᵀ times the Jacobian of
#: the output net inputs with respect to the layer's net inputs, shape (row, output, unit).
type _LayerFactors = tuple[Array, Array]


def estimate_multiplications(weight_count: int, row_count: int, output_count: int) -> int:
    """Return the approximate number of multiplications in `compute_effective_weight_count`."""
    order = min(weight_count, row_count * output_count)
    return 0 if order > MAX_MATRIX_ORDER else order**2 * (min(row_count, MAX_EXACT_ROWS) + order)


def compute_effective_weight_count(
    network: Network, class_mask: Array, x: Array, weight_decay: float
) -> Task[float | None]:
    """Return γ of `network` on `x` (input, row), counting only the outputs in `class_mask`.

    Return `None` if `weight_decay` is 0, where γ is undefined, or if the network is too large.
    """
    architecture = replace(network.architecture, output_count=int(class_mask.sum()))
    weight_count = architecture.weight_count
    residual_count = x.shape[1] * architecture.output_count
    matrix_order = min(weight_count, residual_count)
    if not weight_decay or matrix_order > MAX_MATRIX_ORDER:
        return None
    row_weights = np.ones(x.shape[1])
    if x.shape[1] > MAX_EXACT_ROWS:
        row_indices, row_weights = _sample_by_curvature(network, x)
        x = x[:, row_indices]
    if residual_count < weight_count:
        layer_factors = _compute_layer_factors(network, class_mask, x, row_weights)
        compute_complement = partial(_compute_complement_by_rows, layer_factors)
    else:
        gauss_newton = yield from _compute_gauss_newton(network, class_mask, x, row_weights)
        compute_complement = partial(_compute_complement_by_weights, gauss_newton, architecture)

    def count_weights() -> float:
        bias_count, complement = compute_complement()
        return bias_count + _compute_shrunken_trace(complement, weight_decay)

    if matrix_order > 500:  # The decomposition is slow enough to delay cancellation.
        return (yield from run_in_thread(count_weights))
    return count_weights()


def _compute_shrunken_trace(matrix: Array, weight_decay: float) -> float:
    """Return Σ e / (e + λ) over the eigenvalues e of the positive semi-definite `matrix`.

    That is n − λ‖L⁻¹‖² for the Cholesky factor L of `matrix` + λI, which is several times faster.
    """
    from scipy.linalg import lapack  # Slow to import.

    if weight_decay > MIN_CHOLESKY_DECAY_RATIO * np.trace(matrix):
        regularised = matrix.copy()
        regularised[np.diag_indices(len(matrix))] += weight_decay
        factor, error_code = lapack.dpotrf(regularised.T, overwrite_a=True)
        if not error_code:
            inverse_factor = lapack.dtrtri(factor, overwrite_c=True)[0]
            squared_norm = float(np.square(inverse_factor, out=inverse_factor).sum())
            return max(0.0, len(matrix) - weight_decay * squared_norm)
    eigenvalues = np.linalg.eigvalsh(matrix).clip(0)
    return float((eigenvalues / (eigenvalues + weight_decay)).sum())


def _compute_gauss_newton(
    network: Network, class_mask: Array, x: Array, row_weights: Array
) -> Task[Array]:
    """Return G.

    It is accumulated for inputs less their medians, which are mostly 0 for indicator inputs, and
    then transformed back.
    """
    architecture = replace(network.architecture, output_count=int(class_mask.sum()))
    sample = x[:, select_spaced_indices(x.shape[1], 51)]
    if network.input_transform is not None:
        sample = network.input_transform(sample)
    medians = np.sort(sample, axis=1)[:, sample.shape[1] // 2].astype(float)
    matrix = np.zeros((architecture.weight_count, architecture.weight_count))
    unit_count = architecture.hidden_count + architecture.output_count
    block_size = max(1, BLOCK_ELEMENTS // (unit_count**2 + architecture.input_count))
    for start in range(0, x.shape[1], block_size):
        block = slice(start, start + block_size)
        layer_factors = _compute_layer_factors(network, class_mask, x[:, block], row_weights[block])
        layer_factors[0][0][:, :-1] -= medians
        yield from _accumulate_gauss_newton(matrix, layer_factors)
    for view in (matrix, matrix.T):
        first_layer = architecture.split_weights(view)[0]
        first_layer[..., :-1] += first_layer[..., -1:] * medians
    return matrix


def _compute_bias_whitening(bias_block: Array) -> Array:
    """Return W, with one column for each determined direction, such that Wᵀ `bias_block` W = I."""
    curvatures, directions = np.linalg.eigh(bias_block)
    is_determined = curvatures > MIN_BIAS_CURVATURE
    return np.asarray(directions[:, is_determined] / np.sqrt(curvatures[is_determined]))


def _compute_complement_by_weights(
    gauss_newton: Array, architecture: Architecture
) -> tuple[int, Array]:
    """Return the number of determined biases and the Schur complement of G's bias block."""
    is_bias = np.zeros(architecture.weight_count, bool)
    for layer in architecture.split_weights(is_bias):
        layer[:, -1] = True
    whitening = _compute_bias_whitening(gauss_newton[np.ix_(is_bias, is_bias)])
    coupling = gauss_newton[np.ix_(~is_bias, is_bias)] @ whitening
    complement = gauss_newton[np.ix_(~is_bias, ~is_bias)] - coupling @ coupling.T
    return whitening.shape[1], complement


def _compute_complement_by_rows(layer_factors: Sequence[_LayerFactors]) -> tuple[int, Array]:
    """Return the bias count, and from AAᵀ a matrix with the complement's positive eigenvalues.

    The columns of A for the determined biases are projected out of the columns for the weights.
    """
    bias_columns = np.hstack(
        [jacobians.reshape(-1, jacobians.shape[2]) for _, jacobians in layer_factors]
    )
    basis = bias_columns @ _compute_bias_whitening(bias_columns.T @ bias_columns)
    gram_matrix = _compute_gram_matrix(
        [(inputs[:, :-1], jacobians) for inputs, jacobians in layer_factors]
    )
    gram_matrix -= basis @ (basis.T @ gram_matrix)
    gram_matrix -= (gram_matrix @ basis) @ basis.T
    return basis.shape[1], gram_matrix


def _compute_curvatures(network: Network, outputs: Array) -> Array:
    """Return the diagonal of H, with the shape of `outputs`."""
    if network.output_name == "linear":
        return np.ones_like(outputs)
    return np.asarray((outputs * (1 - outputs)) ** (1 if network.output_name == "softmax" else 2))


def _sample_by_curvature(network: Network, x: Array) -> tuple[Array, Array]:
    """Sample rows in proportion to curvature. Return their indices and importance weights."""
    curvatures = _compute_curvatures(network, network(x)).sum(axis=0, dtype=float) + 1e-12
    cumulative = curvatures.cumsum()
    positions = (np.arange(MAX_EXACT_ROWS) + 0.5) * cumulative[-1] / MAX_EXACT_ROWS
    row_indices, draw_counts = np.unique(np.searchsorted(cumulative, positions), return_counts=True)
    return row_indices, draw_counts * cumulative[-1] / MAX_EXACT_ROWS / curvatures[row_indices]


def _compute_layer_factors(
    network: Network, class_mask: Array, x: Array, row_weights: Array
) -> list[_LayerFactors]:
    """Return the `_LayerFactors` of each layer, scaled by the square roots of `row_weights`."""
    architecture = network.architecture
    if network.input_transform is not None:
        x = network.input_transform(x)
    x = x.astype(float)
    matrices = architecture.split_weights(network.weights.astype(float))
    matrices[-1] = matrices[-1][class_mask]
    *hidden_activations, net_input = architecture.forward(matrices, x)
    outputs = OUTPUT_LAYERS[network.output_name].activate(net_input).T
    identity = np.eye(outputs.shape[1])
    if network.output_name == "softmax":
        hessian_root = np.sqrt(outputs)[:, :, None] * (identity - outputs[:, None, :])
    else:
        hessian_root = np.sqrt(_compute_curvatures(network, outputs))[:, :, None] * identity
    jacobians = [hessian_root * np.sqrt(row_weights)[:, None, None]]
    for activations in hidden_activations:
        derivatives = architecture.compute_activation_derivative(activations.copy())
        jacobians.insert(0, jacobians[0] @ matrices[-1][:, :-1] * derivatives.T[:, None])
    inputs_with_bias = (
        np.ascontiguousarray(np.column_stack([layer_input.T, np.ones(len(row_weights))]))
        for layer_input in (x, *hidden_activations)
    )
    return list(zip(inputs_with_bias, jacobians, strict=True))


def _compute_gram_matrix(layer_factors: Sequence[_LayerFactors]) -> Array:
    """Return AAᵀ."""
    row_count, output_count, _ = layer_factors[0][1].shape
    gram = np.zeros((row_count, output_count, row_count, output_count))
    for inputs, jacobians in layer_factors:
        flat_jacobians = jacobians.reshape(row_count * output_count, -1)
        gram += (flat_jacobians @ flat_jacobians.T).reshape(gram.shape) * (inputs @ inputs.T)[
            :, None, :, None
        ]
    return gram.reshape(row_count * output_count, -1)


def _accumulate_gauss_newton(matrix: Array, layer_factors: Sequence[_LayerFactors]) -> Task[None]:
    """Add the contribution of one block of rows to `matrix`, which is AᵀA."""
    layer_sizes = [inputs.shape[1] * jacobians.shape[2] for inputs, jacobians in layer_factors]
    spans = [slice(start, stop) for start, stop in pairwise(np.cumsum([0, *layer_sizes]))]
    for i, j in combinations_with_replacement(range(len(layer_factors)), 2):
        block = yield from _compute_layer_block(layer_factors[i], layer_factors[j])
        matrix[spans[i], spans[j]] += block
        if i != j:
            matrix[spans[j], spans[i]] += block.T


def _compute_layer_block(first: _LayerFactors, second: _LayerFactors) -> Task[Array]:
    """Return the block of AᵀA whose rows belong to layer `first` and columns to layer `second`.

    For each input of `first`, the rows in which it is 0 are skipped.
    """
    first_inputs, first_jacobians = first
    second_inputs, second_jacobians = second
    row_count, input_count = first_inputs.shape
    unit_products = (first_jacobians.mT @ second_jacobians).reshape(row_count, -1)
    sums = np.zeros((input_count, second_inputs.shape[1], unit_products.shape[1]))
    for index, values in enumerate(np.ascontiguousarray(first_inputs.T)):
        nonzero_indices = np.flatnonzero(values != 0)
        rows = nonzero_indices if 2 * len(nonzero_indices) < row_count else slice(None)
        # Within one layer, the sums are symmetric in the two inputs.
        columns = slice(index + 1 if first is second else None)
        input_products = second_inputs[rows, columns] * values[rows, None]
        sums[index, columns] = input_products.T @ unit_products[rows]
        if first is second:
            sums[:index, index] = sums[index, :index]
        yield
    unit_counts = first_jacobians.shape[2], second_jacobians.shape[2]
    block = sums.reshape(*sums.shape[:2], *unit_counts).transpose(2, 0, 3, 1)
    return block.reshape(input_count * unit_counts[0], -1)
