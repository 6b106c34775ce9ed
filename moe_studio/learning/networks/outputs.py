"""Output layers and their loss functions. Arrays have shape (..., output, row)."""

from abc import ABC, abstractmethod
from typing import Literal

import numpy as np

from moe_studio.common.arrays import Array, compute_argmax

type OutputName = Literal["softmax", "logistic", "linear"]


class OutputLayer(ABC):
    """An output activation function and its loss, with their derivatives."""

    loss_name = "Squared error"

    @abstractmethod
    def activate(self, z: Array, scratch: Array | None = None) -> Array:
        """Overwrite the net inputs `z` with the outputs. `scratch` has shape (..., 1, row)."""

    @abstractmethod
    def apply_chain_rule(self, y: Array, output_gradient: Array) -> Array:
        """Return ∂L/∂z, given the outputs `y` and `output_gradient` = ∂L/∂y."""

    def compute_loss(self, z: Array, targets: Array) -> Array:
        """Return the loss of each row, with shape (..., row)."""
        return np.asarray(0.5 * np.square(self.activate(z.copy()) - targets).sum(axis=-2))

    def compute_delta(self, z: Array, targets: Array, scratch: Array | None = None) -> None:
        """Overwrite the net inputs `z` with ∂L/∂z."""
        np.subtract(self.activate(z, scratch), targets, out=z)


class SoftmaxOutput(OutputLayer):
    """Softmax outputs with the cross-entropy loss."""

    loss_name = "Cross-entropy"

    def activate(self, z: Array, scratch: Array | None = None) -> Array:
        z -= np.maximum.reduce(z, axis=-2, keepdims=True, out=scratch)
        np.exp(z, out=z)
        z /= np.add.reduce(z, axis=-2, keepdims=True, out=scratch)
        return z

    def compute_delta(self, z: Array, targets: Array, scratch: Array | None = None) -> None:
        if z.shape[-2] != 2:
            return super().compute_delta(z, targets, scratch)
        # A two-class softmax is the logistic function of the logit difference: twice as fast.
        z_0, z_1 = z[..., 0, :], z[..., 1, :]
        z_0 -= z_1
        OUTPUT_LAYERS["logistic"].activate(z_0)
        z_0 -= targets[..., 0, :]
        np.negative(z_0, out=z_1)
        return None

    def apply_chain_rule(self, y: Array, output_gradient: Array) -> Array:
        return np.asarray(y * (output_gradient - (y * output_gradient).sum(axis=-2, keepdims=True)))

    def compute_loss(self, z: Array, targets: Array) -> Array:
        return np.asarray(-(compute_log_softmax(z) * targets).sum(axis=-2))


class LogisticOutput(OutputLayer):
    """Independent logistic outputs with the squared-error loss."""

    def activate(self, z: Array, scratch: Array | None = None) -> Array:
        z *= 0.5  # ½ + ½ tanh(z/2) cannot overflow.
        np.tanh(z, out=z)
        z += 1
        z *= 0.5
        return z

    def apply_chain_rule(self, y: Array, output_gradient: Array) -> Array:
        return np.asarray(output_gradient * y * (1 - y))

    def compute_delta(self, z: Array, targets: Array, scratch: Array | None = None) -> None:
        residuals = self.activate(z) - targets
        residuals *= z
        np.multiply(residuals, np.subtract(1, z, out=z), out=z)


class LinearOutput(OutputLayer):
    """Identity outputs with the squared-error loss."""

    def activate(self, z: Array, scratch: Array | None = None) -> Array:
        return z

    def apply_chain_rule(self, y: Array, output_gradient: Array) -> Array:
        return output_gradient


OUTPUT_LAYERS: dict[OutputName, OutputLayer] = {
    "softmax": SoftmaxOutput(),
    "logistic": LogisticOutput(),
    "linear": LinearOutput(),
}


def compute_log_softmax(z: Array) -> Array:
    shifted = z - z.max(axis=-2, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-2, keepdims=True)))


def to_one_hot(scores: Array) -> Array:
    """Return an array like `scores` that is 1 at each row's largest score and 0 elsewhere."""
    indices = compute_argmax(scores)[..., None, :]
    return np.asarray(
        np.arange(scores.shape[-2], dtype=indices.dtype)[:, None] == indices, scores.dtype
    )


def compute_top_k_mask(scores: Array, top_k: int) -> Array:
    """Return 1 at each row's `top_k` largest `scores` and 0 elsewhere. Lower indices win ties."""
    mask = to_one_hot(scores)
    for _ in range(1, min(top_k, scores.shape[-2])):
        mask += to_one_hot(np.where(mask, -np.inf, scores))
    return mask
