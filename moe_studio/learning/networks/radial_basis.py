"""The hidden layer of an RBF network, which is fixed before the output layer is trained."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.learning.clustering.centres import compute_squared_distances, fit_kmeans

#: A unit's width is the mean distance to this many of its nearest centres.
NEIGHBOUR_COUNT = 5


@dataclass(frozen=True, eq=False)
class RadialBasis:
    """Gaussian units at k-means centres."""

    centres: Array
    widths: Array
    #: Activations are standardised like other inputs, so that the same weight decay applies.
    mean: Array
    scale: Array

    @classmethod
    def fit(cls, x: Array, centre_count: int, rng: np.random.Generator) -> Self:
        centres = fit_kmeans(x, centre_count, rng)
        distances = np.sqrt(compute_squared_distances(centres, centres.T))
        neighbour_distances = np.sort(distances, axis=1)[:, 1 : NEIGHBOUR_COUNT + 1]
        widths = (
            neighbour_distances.mean(axis=1, keepdims=True)
            if neighbour_distances.size
            else np.ones((1, 1))
        )
        raw_activations = cls(centres, widths, np.zeros(1), np.ones(1))(x)
        scale = np.maximum(raw_activations.std(axis=1, keepdims=True), 1e-3)
        return cls(centres, widths, raw_activations.mean(axis=1, keepdims=True), scale)

    def __call__(self, x: Array) -> Array:
        activations = np.exp(compute_squared_distances(self.centres, x) / (-2 * self.widths**2))
        return np.asarray((activations - self.mean) / self.scale, x.dtype)
