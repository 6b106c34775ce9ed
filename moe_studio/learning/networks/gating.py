"""Softmax gates in a tree.

A flat mixture is a tree of depth 1. Gates are numbered level by level, from the root.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from moe_studio.common.arrays import Array, select_spaced_indices
from moe_studio.learning.clustering.centres import compute_squared_distances, fit_kmeans
from moe_studio.learning.networks.network import Architecture
from moe_studio.learning.networks.outputs import compute_log_softmax


@dataclass(frozen=True)
class GateTree:
    """The structure of a tree of softmax gates, with its forward and backward computations."""

    depth: int
    branching: int

    @property
    def leaf_count(self) -> int:
        return int(self.branching**self.depth)

    @property
    def gate_count(self) -> int:
        return sum(self.branching**level for level in range(self.depth))

    def iter_level_slices(self) -> Iterator[slice]:
        """Yield the slice of gate indices for each level, starting at the root."""
        start = 0
        for level in range(self.depth):
            stop = start + self.branching**level
            yield slice(start, stop)
            start = stop

    def compute_log_gate_weights(self, log_gates: Array) -> Array:
        """Sum `log_gates` (..., gate, branch, row) along each path, giving (..., leaf, row)."""
        *batch_shape, _, _, row_count = log_gates.shape
        path_sums = log_gates[..., 0, :, :]
        for level in list(self.iter_level_slices())[1:]:
            branch_sums = path_sums[..., None, :] + log_gates[..., level, :, :]
            path_sums = branch_sums.reshape(
                *batch_shape, path_sums.shape[-2] * self.branching, row_count
            )
        return path_sums

    def compute_gate_weights(self, z: Array) -> Array:
        """Return the gate weights (..., leaf, row) for the gates' net inputs `z`."""
        return np.asarray(np.exp(self.compute_log_gate_weights(compute_log_softmax(z))))

    def compute_deltas(self, z: Array, log_gates: Array, leaf_gradient: Array) -> None:
        """Overwrite the gates' `z` with ∂L/∂z. `leaf_gradient` is ∂L/∂(log gate weight)."""
        for level in reversed(list(self.iter_level_slices())):
            branch_gradient = leaf_gradient.reshape(z[..., level, :, :].shape)
            leaf_gradient = branch_gradient.sum(axis=-2)
            z[..., level, :, :] = (
                branch_gradient - np.exp(log_gates[..., level, :, :]) * leaf_gradient[..., None, :]
            )

    def init_random_weights(
        self, x: Array, rng: np.random.Generator, hidden_count: int = 0
    ) -> Array:
        """Return small random weights, for which all experts have nearly equal gate weights."""
        if hidden_count:
            architecture = Architecture(len(x), hidden_count, self.branching)
            weights = np.array([architecture.init_weights(rng) for _ in range(self.gate_count)])
            architecture.split_weights(weights)[1][...] *= 0.1
            return weights.ravel()
        weight_count = self.gate_count * self.branching * (len(x) + 1)
        return rng.normal(0, 0.04 / (len(x) + 1) ** 0.5, weight_count).astype(np.float32)

    def init_kmeans_weights(
        self, x: Array, rng: np.random.Generator, hidden_count: int = 0
    ) -> Array:
        """Return weights with soft boundaries between k-means centres, so every expert has rows."""
        weights = np.zeros((self.gate_count, self.branching, len(x) + 1), np.float32)
        queue = [x]
        for gate in weights:
            gate_x = queue.pop(0)
            centres = np.resize(fit_kmeans(gate_x, self.branching, rng), (self.branching, len(x)))
            distances = compute_squared_distances(centres, gate_x)
            mean_margin = np.mean(distances.mean(axis=0) - distances.min(axis=0))
            sharpness = 4 / max(float(mean_margin), 0.05)
            gate[:, :-1] = 2 * sharpness * (centres - centres.mean(axis=0))
            gate[:, -1] = -sharpness * np.square(centres).sum(axis=1)
            nearest_branches = distances.argmin(axis=0)
            subsets = (gate_x[:, nearest_branches == branch] for branch in range(self.branching))
            queue += [subset if subset.size else gate_x for subset in subsets]
        if not hidden_count:
            return np.ravel(weights)
        return np.ravel([_fit_mlp_to_linear_gate(gate, x, hidden_count, rng) for gate in weights])


def _fit_mlp_to_linear_gate(
    linear_weights: Array, x: Array, hidden_count: int, rng: np.random.Generator
) -> Array:
    """Return the weights of an MLP gate whose logits on `x` approximate those of a linear gate.

    The first hidden units use the directions of `linear_weights`. The output layer is fitted by
    ridge regression.
    """
    architecture = Architecture(len(x), hidden_count, len(linear_weights))
    weights = architecture.init_weights(rng)
    hidden_matrix, output_matrix = architecture.split_weights(weights)
    x = x[:, select_spaced_indices(x.shape[1], 2000)]
    inputs = np.vstack([x, np.ones(x.shape[1])])
    centred_weights = linear_weights - linear_weights.mean(axis=0)
    logits = centred_weights @ inputs
    scaled_weights = centred_weights / (2 * logits.std(axis=1, keepdims=True) + 1e-9)
    hidden_matrix[: len(linear_weights)] = scaled_weights[:hidden_count]
    activations = np.vstack([np.tanh(hidden_matrix @ inputs), inputs[-1]])
    regularised_gram = activations @ activations.T + np.eye(hidden_count + 1)
    output_matrix[:] = np.linalg.solve(regularised_gram, activations @ logits.T).T
    return weights
