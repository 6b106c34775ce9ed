"""The objectives that train softmax gates together with their experts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.learning.networks.gating import GateTree
from moe_studio.learning.networks.network import MASKED_LOGIT
from moe_studio.learning.networks.outputs import (
    OUTPUT_LAYERS,
    OutputName,
    compute_log_softmax,
    compute_top_k_mask,
)

#: The minimum variance of a regression expert, as a fraction of the target's variance.
VARIANCE_FLOOR = 0.01


@dataclass(frozen=True)
class MixtureObjective(ABC):
    """The loss of a gated mixture. `z[0]` holds the experts' net inputs, and `z[1]` the gates'."""

    gate_tree: GateTree
    output_name: OutputName
    #: Only each row's `top_k` largest gate weights are used, renormalised to sum to 1. A single
    #: weight is not renormalised, because the gate would then have no gradient.
    top_k: int | None = None
    #: b in the balance loss, b · N · Σ fᵢ gᵢ for each row.
    balance_weight: float = 0.0
    #: f, the fraction of all routings that go to each expert, with shape (job, expert, 1).
    expert_loads: Array | None = field(default=None, compare=False)

    @abstractmethod
    def _compute_mixture_loss(
        self, z: Sequence[Array], log_mixing_weights: Array, targets: Array
    ) -> Array: ...

    @abstractmethod
    def _compute_expert_deltas(
        self, z: Sequence[Array], log_mixing_weights: Array, targets: Array, scratch: Array
    ) -> Array:
        """Overwrite the experts' `z` with ∂L/∂z, and return ∂L/∂(log mixing weight)."""

    def with_batch_statistics(
        self, iter_blocks: Callable[[int], Iterator[tuple[Array, Array]]]
    ) -> Self:
        if not self.balance_weight:
            return self
        routing_counts = sum(
            self.compute_routing_mask(z) @ row_weights.mT for z, row_weights in iter_blocks(1)
        )
        return replace(
            self, expert_loads=routing_counts / np.sum(routing_counts, axis=-2, keepdims=True)
        )

    def compute_routing_mask(self, gate_logits: Array) -> Array:
        """Return a (..., expert, row) array that is 1 for each row's `top_k` experts."""
        return compute_top_k_mask(
            self.gate_tree.compute_log_gate_weights(compute_log_softmax(gate_logits)),
            self.top_k or self.gate_tree.leaf_count,
        )

    def compute_log_mixing_weights(self, log_gate_weights: Array) -> Array:
        """Return `log_gate_weights` after top-k masking and renormalisation."""
        if self.top_k is None:
            return log_gate_weights
        masked_log_weights = np.where(
            compute_top_k_mask(log_gate_weights, self.top_k), log_gate_weights, MASKED_LOGIT
        )
        return masked_log_weights if self.top_k == 1 else compute_log_softmax(masked_log_weights)

    def compute_loss(self, z: Sequence[Array], targets: Array) -> Array:
        log_gate_weights = self.gate_tree.compute_log_gate_weights(compute_log_softmax(z[1]))
        loss = self._compute_mixture_loss(
            z, self.compute_log_mixing_weights(log_gate_weights), targets
        )
        if self.expert_loads is None:
            return loss
        return np.asarray(loss + self._compute_balance_terms(log_gate_weights).sum(axis=-2))

    def compute_deltas(self, z: Sequence[Array], targets: Array, scratch: Array) -> None:
        log_gates = compute_log_softmax(z[1])
        log_gate_weights = self.gate_tree.compute_log_gate_weights(log_gates)
        log_mixing_weights = self.compute_log_mixing_weights(log_gate_weights)
        leaf_gradient = self._compute_expert_deltas(z, log_mixing_weights, targets, scratch)
        if (self.top_k or 1) > 1:
            leaf_gradient -= np.exp(log_mixing_weights) * leaf_gradient.sum(axis=-2, keepdims=True)
        if self.expert_loads is not None:
            leaf_gradient += self._compute_balance_terms(log_gate_weights)
        self.gate_tree.compute_deltas(z[1], log_gates, leaf_gradient)

    def _compute_balance_terms(self, log_gate_weights: Array) -> Array:
        """Return each expert's balance-loss term, which is also ∂(term)/∂(log gate weight)."""
        assert self.expert_loads is not None
        return np.asarray(
            self.balance_weight
            * self.gate_tree.leaf_count
            * self.expert_loads
            * np.exp(log_gate_weights)
        )


@dataclass(frozen=True)
class SquaredErrorObjective(MixtureObjective):
    """The squared error of the mixture's output, ½‖t − Σ gᵢyᵢ‖²."""

    def _compute_mixture_loss(
        self, z: Sequence[Array], log_mixing_weights: Array, targets: Array
    ) -> Array:
        mixing_weights = np.exp(log_mixing_weights)[..., None, :]
        y = OUTPUT_LAYERS[self.output_name].activate(z[0].copy())
        mixture_output = (mixing_weights * y).sum(axis=-3, keepdims=True)
        return np.asarray(0.5 * np.square(mixture_output - targets).sum(axis=(-3, -2)))

    def _compute_expert_deltas(
        self, z: Sequence[Array], log_mixing_weights: Array, targets: Array, scratch: Array
    ) -> Array:
        output_layer = OUTPUT_LAYERS[self.output_name]
        mixing_weights = np.exp(log_mixing_weights)[..., None, :]
        y = output_layer.activate(z[0], scratch)
        output_gradient = mixing_weights * (
            (mixing_weights * y).sum(axis=-3, keepdims=True) - targets
        )
        leaf_gradient: Array = (output_gradient * y).sum(axis=-2)
        z[0][...] = output_layer.apply_chain_rule(y, output_gradient)
        return leaf_gradient


@dataclass(frozen=True)
class LikelihoodObjective(MixtureObjective):
    """The negative log-likelihood −log Σ gᵢ·pᵢ(t | x), where pᵢ = exp(−loss of expert i).

    For regression, pᵢ is a Gaussian, and `z[2]` holds each expert's log variance.
    """

    #: Shape (job, expert, row). If set, the loss is that of EM's M step: −Σ hᵢ log gᵢpᵢ.
    fixed_responsibilities: Array | None = field(default=None, compare=False)

    def compute_responsibilities(self, z: Sequence[Array], targets: Array) -> Array:
        """Return the posterior probability hᵢ of each expert, with shape (..., expert, row)."""
        log_mixing_weights = self.compute_log_mixing_weights(
            self.gate_tree.compute_log_gate_weights(compute_log_softmax(z[1]))
        )
        return OUTPUT_LAYERS["softmax"].activate(
            self._compute_log_joint(z, log_mixing_weights, targets)[0]
        )

    def compute_log_likelihoods(self, z: Sequence[Array], targets: Array) -> Array:
        """Return log pᵢ(t | x) for each expert, with shape (..., expert, row)."""
        return self._compute_log_joint(z, np.zeros(1, z[0].dtype), targets)[0]

    def _compute_mixture_loss(
        self, z: Sequence[Array], log_mixing_weights: Array, targets: Array
    ) -> Array:
        log_joint, _, _ = self._compute_log_joint(z, log_mixing_weights, targets)
        if self.fixed_responsibilities is not None:
            return np.asarray(-(self.fixed_responsibilities * log_joint).sum(axis=-2))
        max_log_joint = log_joint.max(axis=-2)
        return np.asarray(
            -max_log_joint - np.log(np.exp(log_joint - max_log_joint[..., None, :]).sum(axis=-2))
        )

    def _compute_expert_deltas(
        self, z: Sequence[Array], log_mixing_weights: Array, targets: Array, scratch: Array
    ) -> Array:
        log_joint, expert_losses, variance = self._compute_log_joint(z, log_mixing_weights, targets)
        responsibilities = (
            OUTPUT_LAYERS["softmax"].activate(log_joint)
            if self.fixed_responsibilities is None
            else self.fixed_responsibilities
        )
        OUTPUT_LAYERS[self.output_name].compute_delta(z[0], targets, scratch)
        z[0][...] *= (responsibilities / variance)[..., None, :]
        if len(z) > 2:
            floor_factor = 1 - VARIANCE_FLOOR / variance
            z[2][..., 0, :] = responsibilities * (0.5 - expert_losses / variance) * floor_factor
        return -responsibilities

    def _compute_log_joint(
        self, z: Sequence[Array], log_mixing_weights: Array, targets: Array
    ) -> tuple[Array, Array, Array | float]:
        """Return log(gᵢ·pᵢ), the experts' losses and the experts' variances."""
        expert_losses = OUTPUT_LAYERS[self.output_name].compute_loss(z[0], targets)
        if len(z) == 2:
            return log_mixing_weights - expert_losses, expert_losses, 1.0
        variance = compute_variances(z[2][..., 0, :1])
        log_joint = (
            log_mixing_weights - expert_losses / variance - 0.5 * np.log(2 * np.pi * variance)
        )
        return log_joint, expert_losses, variance


@dataclass(frozen=True)
class TopOneLikelihood(LikelihoodObjective):
    """−log p(t | g·z), for the net input z and gate output g of the selected expert.

    As in Switch (Fedus et al., 2022), g scales the expert's output: its logits or, for regression,
    its standardised mean. The task loss then gives the gate a gradient that depends on the target.
    """

    #: False for a saved model whose selected expert predicts alone, with −log p(t | z).
    scales_output: bool = True

    def compute_scales(self, log_mixing_weights: Array) -> Array:
        """Return each expert's output factor, (..., expert, 1, row): 0 unless it is selected."""
        log_scales = (
            log_mixing_weights if self.scales_output else _mask_selected(log_mixing_weights)
        )
        return np.asarray(np.exp(log_scales)[..., None, :])

    def compute_log_likelihoods(self, z: Sequence[Array], targets: Array) -> Array:
        log_mixing_weights = self.compute_log_mixing_weights(
            self.gate_tree.compute_log_gate_weights(compute_log_softmax(z[1]))
        )
        return self._compute_log_joint(z, log_mixing_weights, targets)[0]

    def _compute_expert_deltas(
        self, z: Sequence[Array], log_mixing_weights: Array, targets: Array, scratch: Array
    ) -> Array:
        scales = self.compute_scales(log_mixing_weights)
        scaled_z = [scales * z[0], *z[1:]]
        dense_objective = LikelihoodObjective(self.gate_tree, self.output_name)
        dense_objective._compute_expert_deltas(
            scaled_z, _mask_selected(log_mixing_weights), targets, scratch
        )
        expert_deltas = scales * scaled_z[0]
        leaf_gradient: Array = (expert_deltas * z[0]).sum(axis=-2) * self.scales_output
        z[0][...] = expert_deltas
        return leaf_gradient

    def _compute_log_joint(
        self, z: Sequence[Array], log_mixing_weights: Array, targets: Array
    ) -> tuple[Array, Array, Array | float]:
        scaled_z = [self.compute_scales(log_mixing_weights) * z[0], *z[1:]]
        return super()._compute_log_joint(scaled_z, _mask_selected(log_mixing_weights), targets)


def _mask_selected(log_mixing_weights: Array) -> Array:
    """Return the log of 1 for each selected expert, and of 0 for the others."""
    return np.where(log_mixing_weights > MASKED_LOGIT / 2, 0, log_mixing_weights)


def build_objective(
    name: Literal["likelihood", "squared"],
    tree: GateTree,
    output: OutputName,
    top_k: int | None,
    balance: float,
    scales_output: bool = True,
) -> SquaredErrorObjective | LikelihoodObjective:
    """Return the objective called `name`. `scales_output` applies to a top-1 likelihood only."""
    if name == "squared":
        return SquaredErrorObjective(tree, output, top_k, balance)
    if top_k == 1:
        return TopOneLikelihood(tree, output, top_k, balance, scales_output=scales_output)
    return LikelihoodObjective(tree, output, top_k, balance)


def compute_variances(log_variances: Array) -> Array:
    """Return the variances of regression experts, `VARIANCE_FLOOR` + exp(`log_variances`)."""
    return np.asarray(VARIANCE_FLOOR + np.exp(np.minimum(log_variances, 30)))
