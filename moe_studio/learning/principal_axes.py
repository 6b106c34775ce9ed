"""Principal component axes, with signs that are consistent across folds."""

import numpy as np

from moe_studio.common.arrays import Array

#: With more inputs than this, only the requested axes are computed, by subspace iteration.
MAX_EXACT_INPUTS = 400


def compute_principal_axes(x: Array, axis_count: int) -> tuple[Array, Array]:
    """Return the `axis_count` largest eigenvalues of x·xᵀ / row_count, and their eigenvectors.

    `x` has shape (input, row). The eigenvectors have unit length and shape (axis, input).
    """
    x = x.astype(np.float64, copy=False)
    input_count, row_count = x.shape
    if input_count > MAX_EXACT_INPUTS:
        # Subspace iteration. The seed is fixed, so that equal rows give equal axes.
        basis = np.random.default_rng(0).standard_normal((input_count, axis_count + 10))
        for _ in range(6):
            basis = np.linalg.qr(x @ (x.T @ basis)).Q
    else:
        basis = np.eye(input_count)
    projected_x = basis.T @ x if input_count > MAX_EXACT_INPUTS else x
    eigenvalues, eigenvectors = np.linalg.eigh(projected_x @ projected_x.T / row_count)
    axes = (basis @ eigenvectors[:, ::-1][:, :axis_count]).T
    return eigenvalues[::-1][:axis_count].clip(0), orient_axes(axes)


def orient_axes(axes: Array) -> Array:
    """Return `axes`, each flipped so that its first large loading is positive.

    Using the largest loading would be unstable: two standardised inputs always have loadings of
    equal magnitude.
    """
    magnitudes = np.abs(axes)
    first_large_indices = (magnitudes >= 0.5 * magnitudes.max(axis=1, keepdims=True)).argmax(axis=1)
    return np.where(axes[np.arange(len(axes)), first_large_indices, None] < 0, -axes, axes)
