"""Initialisation of cluster centres, and k-means."""

import numpy as np

from moe_studio.common.arrays import Array

#: With more rows than this, k-means is fitted to a random sample.
MAX_KMEANS_ROWS = 3000


def compute_squared_distances(centres: Array, x: Array) -> Array:
    """Return (centre, row) distances between `centres` (centre, input) and `x` (input, row)."""
    from scipy.spatial.distance import cdist  # Imported lazily, to keep start-up fast.

    return np.asarray(cdist(centres, x.T, "sqeuclidean"))


def init_kmeans_plus_plus(x: Array, centre_count: int, rng: np.random.Generator) -> Array:
    """Return (centre, input) centres that greedy k-means++ selects from the rows of `x`.

    The result has fewer than `centre_count` centres if `x` has fewer distinct rows.
    """
    x = np.asfortranarray(x, np.float64)
    centre_indices = [int(rng.integers(x.shape[1]))]
    min_distances = compute_squared_distances(x[:, centre_indices].T, x)[0]
    while len(centre_indices) < centre_count and min_distances.any():
        candidate_indices = rng.choice(
            len(min_distances), size=4, p=min_distances / min_distances.sum()
        )
        candidate_distances = np.minimum(
            min_distances, compute_squared_distances(x[:, candidate_indices].T, x)
        )
        best_candidate = candidate_distances.sum(axis=1).argmin()
        centre_indices.append(int(candidate_indices[best_candidate]))
        min_distances = candidate_distances[best_candidate]
    return x[:, centre_indices].T


def init_random_centres(x: Array, centre_count: int, rng: np.random.Generator) -> Array:
    """Return (centre, input) centres near the mean of `x`, which give an arbitrary partition."""
    return np.asarray(
        x.mean(axis=1) + 0.2 * x.std(axis=1) * rng.standard_normal((centre_count, len(x)))
    )


def fit_kmeans(x: Array, centre_count: int, rng: np.random.Generator) -> Array:
    """Return at most `centre_count` k-means centres of `x`, with shape (centre, input)."""
    from scipy.cluster.vq import kmeans

    if x.shape[1] > MAX_KMEANS_ROWS:
        x = x[:, rng.choice(x.shape[1], MAX_KMEANS_ROWS, replace=False)]
    initial_centres = init_kmeans_plus_plus(x, centre_count, rng)
    if len(initial_centres) == 1:  # SciPy would interpret a one-element guess as a cluster count.
        return np.asarray(x.mean(axis=1, dtype=np.float64)[None])
    return np.asarray(kmeans(x.T.astype(np.float64), initial_centres, thresh=1e-3)[0])
