"""The gradient of a flat mixture's squared error, with the intermediate values of every row.

Training keeps none of these values, so they are computed again here, in double precision.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.learning.networks.network import MASKED_LOGIT
from moe_studio.learning.networks.outputs import OUTPUT_LAYERS
from moe_studio.learning.training.job import split_weights_by_group
from moe_studio.machines.mixture_model import MixtureModel


@dataclass(frozen=True, eq=False)
class LayerGradient:
    """One layer of one network. A bias is the last column, and its input is always 1."""

    #: Shaped (unit, input + 1). `next_weights` are those of the next snapshot.
    weights: Array
    next_weights: Array
    #: Shaped (input + 1, row).
    inputs: Array
    #: The derivative of each row's error by each unit's net input, shaped (unit, row).
    deltas: Array
    weight_decay: float

    @property
    def decay_gradient(self) -> Array:
        gradient = self.weight_decay * self.weights
        gradient[:, -1] = 0
        return np.asarray(gradient)

    @cached_property
    def gradient(self) -> Array:
        return np.asarray(self.deltas @ self.inputs.T + self.decay_gradient)

    def list_positions(self) -> list[tuple[int, int]]:
        """Return the (unit, input) of each weight, except those of classes without rows."""
        is_masked = self.weights[:, -1] < MASKED_LOGIT / 2
        return [
            (unit, column) for unit, column in np.ndindex(self.weights.shape) if not is_masked[unit]
        ]


@dataclass(frozen=True, eq=False)
class MixtureGradient:
    """The forward and the backward pass over the training rows, at one snapshot."""

    #: Shaped (expert, row).
    gate_logits: Array
    gate_outputs: Array
    #: Shaped (expert, output, row).
    expert_outputs: Array
    #: Shaped (output, row).
    outputs: Array
    targets: Array
    gate_layer: LayerGradient
    #: Each expert's layers, from its inputs to its outputs.
    expert_layers: list[list[LayerGradient]]

    @property
    def row_errors(self) -> Array:
        return np.asarray(0.5 * np.square(self.targets - self.outputs).sum(axis=0))


@lru_cache(maxsize=1)
def compute_mixture_gradient(model: MixtureModel, step: int, rows: PreparedRows) -> MixtureGradient:
    """Return the passes at snapshot `step`, which must have a successor. The gate is linear."""
    expert_group, gate_group = model.groups
    snapshots = model.snapshots.weights[step : step + 2].astype(float)
    expert_weights, gate_weights = split_weights_by_group(model.groups, snapshots)
    # These matrices are shaped (snapshot, network, unit, input + 1).
    expert_matrices = expert_group.architecture.split_weights(expert_weights)
    (gate_matrix,) = gate_group.architecture.split_weights(gate_weights)
    x = _append_bias_input(rows.x)
    output_layer = OUTPUT_LAYERS[model.objective.output_name]

    gate_logits = gate_matrix[0, 0] @ x
    gate_outputs = OUTPUT_LAYERS["softmax"].activate(gate_logits.copy())
    *hidden_activations, net_inputs = expert_group.architecture.forward(
        [matrix[0] for matrix in expert_matrices], x[:-1]
    )
    expert_outputs = output_layer.activate(net_inputs)
    outputs = (gate_outputs[:, None] * expert_outputs).sum(axis=0)
    residuals = rows.targets - outputs

    gate_deltas = -gate_outputs * (residuals * (expert_outputs - outputs)).sum(axis=1)
    output_deltas = output_layer.apply_chain_rule(
        expert_outputs, -gate_outputs[:, None] * residuals
    )
    expert_layers = []
    for index, deltas in enumerate(output_deltas):
        layer_values = [(x, deltas)]
        if hidden_activations:
            hidden = hidden_activations[0][index]
            hidden_deltas = (1 - hidden**2) * (expert_matrices[1][0, index, :, :-1].T @ deltas)
            layer_values = [(x, hidden_deltas), (_append_bias_input(hidden), deltas)]
        expert_layers.append(
            [
                LayerGradient(
                    matrix[0, index],
                    matrix[1, index],
                    inputs,
                    layer_deltas,
                    expert_group.weight_decay,
                )
                for matrix, (inputs, layer_deltas) in zip(
                    expert_matrices, layer_values, strict=True
                )
            ]
        )
    return MixtureGradient(
        gate_logits=gate_logits,
        gate_outputs=gate_outputs,
        expert_outputs=expert_outputs,
        outputs=outputs,
        targets=rows.targets,
        gate_layer=LayerGradient(
            gate_matrix[0, 0], gate_matrix[1, 0], x, gate_deltas, gate_group.weight_decay
        ),
        expert_layers=expert_layers,
    )


def _append_bias_input(inputs: Array) -> Array:
    return np.vstack([inputs, np.ones(inputs.shape[1])])
