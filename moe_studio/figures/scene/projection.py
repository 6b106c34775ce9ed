"""Planes through the input space, fitted on training rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from moe_studio.common.arrays import Array, select_spaced_indices
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.experiment.run import Fold
from moe_studio.learning.principal_axes import compute_principal_axes, orient_axes

#: The maximum number of rows on which PCA and LDA are fitted.
MAX_FIT_ROWS = 5000
#: LDA is fitted in the subspace of at most this many principal axes.
MAX_LDA_COMPONENTS = 100


@dataclass(frozen=True)
class Plane:
    """The user's selection of a map's two axes."""

    kind: Literal["inputs", "pca", "lda"]
    #: The names of the two inputs, if `kind` is "inputs".
    x: str = ""
    y: str = ""


@dataclass(frozen=True, eq=False)
class Projection:
    """An affine map from preprocessed inputs to a plane, and its inverse."""

    plane: Plane
    axis_labels: tuple[str, str]
    #: transform(x) = basis · x + offset, and inverse_transform(p) = inverse_basis · (p − offset).
    basis: Array
    offset: Array
    inverse_basis: Array
    #: The description of the slice for captions; empty if the plane is the whole input space.
    slice_note: str = ""

    def transform(self, x: Array) -> Array:
        input_mask = self.basis.any(axis=0)
        return np.asarray(self.basis[:, input_mask] @ x[input_mask] + self.offset)

    def inverse_transform(self, positions: Array) -> Array:
        return np.asarray(self.inverse_basis @ (positions - self.offset), np.float32)


def list_plane_kinds(fold: Fold) -> list[str]:
    if len(fold.preprocessor.input_names) == 1:
        return ["inputs"]
    return ["inputs", "pca", "lda"] if fold.dataset.classes else ["inputs", "pca"]


def fit_projection(fold: Fold, train_rows: PreparedRows, plane: Plane | None) -> Projection:
    """Fit `plane` to `train_rows`, or the default plane if it is `None` or unavailable."""
    input_names = fold.preprocessor.input_names
    if plane is None or plane.kind not in list_plane_kinds(fold):
        plane = Plane("inputs" if len(input_names) <= 2 else "pca")
    if plane.kind == "inputs":
        return _build_input_projection(fold, plane)
    rows = train_rows.select_rows(select_spaced_indices(len(train_rows), MAX_FIT_ROWS))
    x = rows.x.astype(np.float64)
    x -= x.mean(axis=1, keepdims=True)
    if plane.kind == "pca":
        variances, basis = compute_principal_axes(x, 2)
        first_fraction, second_fraction = variances / (x.var(axis=1).sum() or 1)
        axis_labels = (
            f"PC 1 ({first_fraction:.0%} of variance)",
            f"PC 2 ({second_fraction:.0%} of variance)",
        )
    else:
        basis, discriminant_count = _compute_discriminants(x, rows.y)
        axis_labels = "LD 1", "LD 2" if discriminant_count > 1 else "Largest remaining variance"
    # The least-squares inverse maps each position to the inputs most likely to project there.
    inverse_basis = np.linalg.lstsq((basis @ x).T, x.T)[0].T
    slice_note = "along these two axes" if len(input_names) > 2 else ""
    return Projection(plane, axis_labels, basis, np.zeros((2, 1)), inverse_basis, slice_note)


def _build_input_projection(fold: Fold, plane: Plane) -> Projection:
    preprocessor = fold.preprocessor
    input_names = preprocessor.input_names
    x_index = input_names.index(plane.x) if plane.x in input_names else 0
    other_indices = [index for index in range(len(input_names)) if index != x_index]
    y_candidates = [index for index in other_indices if input_names[index] == plane.y]
    # With a single input, there is no y index.
    axis_indices = [x_index, *(y_candidates or other_indices)[:1]]
    basis = np.zeros((2, len(input_names)))
    offset = np.zeros((2, 1))
    for axis, index in enumerate(axis_indices):
        basis[axis, index] = preprocessor.scale[index]
        offset[axis] = preprocessor.mean[index]
    inverse_basis = np.divide(1, basis, out=np.zeros_like(basis), where=basis != 0).T
    x_name = input_names[x_index]
    y_name = input_names[axis_indices[1]] if len(axis_indices) > 1 else ""
    return Projection(
        plane=Plane("inputs", x_name, y_name),
        axis_labels=(fold.dataset.get_axis_label(x_name), fold.dataset.get_axis_label(y_name)),
        basis=basis,
        offset=offset,
        inverse_basis=inverse_basis,
        slice_note="with the other inputs at their means" if len(input_names) > 2 else "",
    )


def _compute_discriminants(x: Array, y: Array) -> tuple[Array, int]:
    """Return Fisher's two leading discriminants, shaped (2, input), and how many exist.

    Two classes have only one. The second axis is then the residuals' first principal axis.
    """
    variances, axes = compute_principal_axes(x, MAX_LDA_COMPONENTS)
    whitening_matrix = axes / np.sqrt(variances + 1e-6 * (variances[0] or 1))[:, None]
    _, codes, class_counts = np.unique(y, return_inverse=True, return_counts=True)
    class_sums = whitening_matrix @ x @ (codes[:, None] == np.arange(len(class_counts)))
    basis = compute_principal_axes(class_sums / np.sqrt(class_counts), 2)[1] @ whitening_matrix
    discriminant_count = min(2, len(class_counts) - 1)
    if discriminant_count < 2:
        first_scores = basis[:1] @ x
        residual = x - (x @ first_scores.T) / (np.square(first_scores).sum() or 1) @ first_scores
        basis[1] = compute_principal_axes(residual, 1)[1][0]
    return orient_axes(basis), discriminant_count
