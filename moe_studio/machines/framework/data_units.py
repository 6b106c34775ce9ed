"""Convert a network's layers from standardised units to the data's units."""

from dataclasses import replace

import numpy as np

from moe_studio.data.preprocessing import Preprocessor
from moe_studio.learning.networks.network import DenseLayer, Layers
from moe_studio.learning.networks.radial_basis import RadialBasis


def convert_layers_to_data_units(
    layers: Layers, preprocessor: Preprocessor, is_regression: bool
) -> list[DenseLayer]:
    """Return the dense layers among `layers`, with the standardisation folded into their weights.

    The first takes unstandardised inputs, or the unstandardised Gaussians of a radial basis layer.
    If `is_regression`, the last predicts in the target's units.
    """
    if isinstance(layers[0], RadialBasis):
        mean = layers[0].mean[:, 0]
        scale = layers[0].scale[:, 0]
    else:
        mean = preprocessor.mean
        scale = preprocessor.scale
    dense_layers = [layer for layer in layers if isinstance(layer, DenseLayer)]
    first_layer = dense_layers[0]
    slopes = first_layer.weights / np.where(scale > 0, scale, np.inf)
    dense_layers[0] = replace(
        first_layer, weights=slopes, biases=first_layer.biases - slopes @ mean
    )
    if is_regression:
        last_layer = dense_layers[-1]
        weights = last_layer.weights.astype(float) * preprocessor.target_scale
        biases = preprocessor.to_target_units(last_layer.biases)
        dense_layers[-1] = DenseLayer(weights, biases, "linear")
    return dense_layers
