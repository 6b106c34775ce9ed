"""One-hidden-layer perceptrons and linear models, as views of a flat vector of weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Literal

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.learning.networks.outputs import OUTPUT_LAYERS, OutputName
from moe_studio.learning.networks.radial_basis import RadialBasis

#: The output bias of a class that is absent from a network's training rows. That output and its
#: gradient are then exactly 0, so networks with different classes can share a stack.
MASKED_LOGIT = -1e30


def _apply_affine(layer_index: int, matrix: Array, layer_input: Array) -> Array:
    net_input: Array = matrix[..., :-1] @ layer_input
    net_input += matrix[..., -1:]
    return net_input


@dataclass(frozen=True)
class Architecture:
    """The layer sizes and the hidden activation function of a network."""

    input_count: int
    #: 0 makes a linear model.
    hidden_count: int
    output_count: int
    #: Whether the hidden activation is max(0, z) instead of tanh(z).
    uses_relu: bool = False

    @property
    def activation(self) -> Literal["relu", "tanh"]:
        return "relu" if self.uses_relu else "tanh"

    def activate(self, z: Array) -> None:
        """Apply the hidden activation function to `z`, in place."""
        if self.uses_relu:
            z.clip(0, np.inf, out=z)  # Three times as fast as `np.maximum` with a scalar.
        else:
            np.tanh(z, out=z)

    def compute_activation_derivative(self, activations: Array) -> Array:
        """Overwrite the hidden `activations` with their derivatives, and return them."""
        if self.uses_relu:
            np.greater(activations, 0, out=activations)
        else:
            np.subtract(1, np.square(activations, out=activations), out=activations)
        return activations

    def forward(
        self,
        matrices: Sequence[Array],
        x: Array,
        apply_affine: Callable[[int, Array, Array], Array] = _apply_affine,
    ) -> list[Array]:
        """Return the hidden activations, if there are any, followed by the output net inputs.

        `apply_affine(layer_index, matrix, layer_input)` computes a layer's net input. Training
        passes a version that reuses its buffers.
        """
        layer_values = [x]
        for layer_index, matrix in enumerate(matrices):
            if layer_index:
                self.activate(layer_values[-1])
            layer_values.append(apply_affine(layer_index, matrix, layer_values[-1]))
        return layer_values[1:]

    @cached_property
    def layer_shapes(self) -> list[tuple[int, int]]:
        """The shape (units, inputs + 1) of each layer's matrix. The last column is the bias."""
        hidden_widths = [self.hidden_count] if self.hidden_count else []
        widths = [self.input_count, *hidden_widths, self.output_count]
        return [(fan_out, fan_in + 1) for fan_in, fan_out in pairwise(widths)]

    @cached_property
    def weight_count(self) -> int:
        """The number of weights and biases, d = h(n + 1) + o(h + 1) with a hidden layer."""
        return sum(unit_count * column_count for unit_count, column_count in self.layer_shapes)

    @property
    def seconds_per_row(self) -> float:
        """The approximate training time per row and epoch. It affects only scheduling."""
        return 1e-10 * self.weight_count + 2e-9 * (self.hidden_count + self.output_count)

    def split_weights(self, weights: Array) -> list[Array]:
        """Return views of `weights` (..., weight): one (..., unit, input + 1) matrix per layer."""
        matrices = []
        start = 0
        for unit_count, column_count in self.layer_shapes:
            stop = start + unit_count * column_count
            matrix_shape = (*weights.shape[:-1], unit_count, column_count)
            matrices.append(weights[..., start:stop].reshape(matrix_shape))
            start = stop
        return matrices

    def init_weights(self, rng: np.random.Generator, class_mask: Array | None = None) -> Array:
        """Return random initial weights. Outputs that are false in `class_mask` are disabled.

        The output layer uses Glorot initialisation. Hidden units get random biases, and larger
        weights if there are few inputs, so that their non-linear regions cover the range of the
        data and not only its centre.
        """
        weights = np.zeros(self.weight_count, np.float32)
        matrices = self.split_weights(weights)
        if self.hidden_count:
            matrices[0][:] = rng.uniform(-1, 1, self.layer_shapes[0]) * (1 + 2 / self.input_count)
            matrices[0][:, :-1] *= np.sqrt(3 / self.input_count)
        unit_count, column_count = self.layer_shapes[-1]
        limit = np.sqrt(6 / (unit_count + column_count - 1))
        matrices[-1][:, :-1] = rng.uniform(-limit, limit, (unit_count, column_count - 1))
        if class_mask is not None and not class_mask.all():
            matrices[-1][~class_mask, :-1] = 0
            matrices[-1][~class_mask, -1] = MASKED_LOGIT
        return weights


#: Returns shared instances, so that equal architectures share their cached properties.
get_architecture = lru_cache(maxsize=256)(Architecture)


@dataclass(frozen=True, eq=False)
class InputCentring:
    """Subtracts `origin` from the inputs. With off-centre inputs, tanh units start saturated."""

    origin: Array

    def __call__(self, x: Array) -> Array:
        return np.asarray(x - self.origin)


@dataclass(frozen=True, eq=False)
class DenseLayer:
    """One layer of a trained network: activation(weights · inputs + biases)."""

    #: Shape (unit, input).
    weights: Array
    biases: Array
    #: "tanh", "relu", or the name of an output layer.
    activation: str


type Layers = tuple[DenseLayer | RadialBasis, ...]


@dataclass(frozen=True, eq=False)
class Network:
    """A network with fixed weights. Leading axes of `weights` index several epochs or networks."""

    architecture: Architecture
    output_name: OutputName
    weights: Array
    #: A fixed transformation that is applied to the inputs first.
    input_transform: InputCentring | RadialBasis | None = None

    def compute_net_input(self, x: Array) -> Array:
        return self._forward(x)[-1]

    def compute_activations(self, x: Array) -> list[Array]:
        """Return the activations of each layer that `describe_structure` lists."""
        *activations, net_input = self._forward(x)
        if isinstance(self.input_transform, RadialBasis):
            activations.insert(0, self.input_transform(x))
        return [*activations, OUTPUT_LAYERS[self.output_name].activate(net_input)]

    def describe_structure(self) -> Layers:
        """Return the layers in order. An `InputCentring` is folded into the first biases."""
        *hidden_matrices, output_matrix = self.architecture.split_weights(self.weights)
        layers = [
            DenseLayer(matrix[..., :-1], matrix[..., -1], self.architecture.activation)
            for matrix in hidden_matrices
        ]
        layers.append(DenseLayer(output_matrix[..., :-1], output_matrix[..., -1], self.output_name))
        if isinstance(self.input_transform, RadialBasis):
            return (self.input_transform, *layers)
        if isinstance(self.input_transform, InputCentring):
            offsets = layers[0].weights @ self.input_transform.origin[:, 0]
            layers[0] = replace(layers[0], biases=layers[0].biases - offsets)
        return tuple(layers)

    def _forward(self, x: Array) -> list[Array]:
        inputs = x if self.input_transform is None else self.input_transform(x)
        return self.architecture.forward(self.architecture.split_weights(self.weights), inputs)

    def __call__(self, x: Array) -> Array:
        """Return the outputs (..., output, row) for `x` (input, row)."""
        return OUTPUT_LAYERS[self.output_name].activate(self.compute_net_input(x))
