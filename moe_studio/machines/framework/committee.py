"""A committee: its members, and the combiner that merges their predictions."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self, cast

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.learning.networks.network import Layers, Network
from moe_studio.learning.networks.outputs import (
    OUTPUT_LAYERS,
    OutputName,
    compute_top_k_mask,
    to_one_hot,
)
from moe_studio.learning.tree import LeafNode, SplitNode

#: Maps a member's outputs to the values that the combiner receives.
type OutputTransform = Callable[[Array], Array]


class Member(Protocol):
    """A trained model that can predict and describe its structure."""

    def __call__(self, x: Array) -> Array:
        """Map `x` of shape (input, row) to (..., output, row). Leading axes run over steps."""

    def describe_structure(self) -> Layers | SplitNode | LeafNode:
        """Return a network's layers, or the root node of a tree."""


class Combiner(Protocol):
    """The rule that turns the members' predictions into the committee's."""

    def compute_soft_weights(self, x: Array) -> Array:
        """Return the mixing weights before any hard selection, with shape (..., member, row)."""

    def __call__(self, x: Array, predictions: Iterator[Array]) -> Array:
        """Combine `predictions`, an iterator so that a sum need not hold them all in memory."""

    def with_active_members(self, active_mask: Array) -> Self:
        """Return a copy in which only the members in `active_mask` have a nonzero weight."""


def apply_identity(outputs: Array) -> Array:
    return outputs


def to_vote(outputs: Array) -> Array:
    """Return one-hot votes plus a small multiple of `outputs`, whose sum breaks a tied vote."""
    return np.asarray(0.999 * to_one_hot(outputs) + 0.001 * outputs)


def to_half_log_odds(outputs: Array) -> Array:
    """Return Real AdaBoost's scores (−h, h), where h is half the log-odds of the second class."""
    log_probabilities = np.log(normalise_outputs(outputs).clip(1e-6))
    return np.asarray(0.5 * (log_probabilities - log_probabilities[..., ::-1, :]))


@dataclass(frozen=True, eq=False)
class WeightedSum:
    """`initial_prediction` + Σ weightᵢ · predictionᵢ: an average, a vote or an additive model."""

    weights: Array
    #: Shape (output,).
    initial_prediction: Array | None = None

    @classmethod
    def create_uniform(cls, member_count: int) -> Self:
        return cls(np.full(member_count, 1 / member_count, np.float32))

    def compute_soft_weights(self, x: Array) -> Array:
        return np.broadcast_to(self.weights[:, None], (len(self.weights), x.shape[1]))

    def __call__(self, x: Array, predictions: Iterator[Array]) -> Array:
        total = _compute_weighted_sum(self.compute_soft_weights(x), predictions)
        if self.initial_prediction is None:
            return total
        return total + self.initial_prediction[:, None]

    def with_active_members(self, active_mask: Array) -> Self:
        """Return a copy with the inactive weights at 0. An average's weights still sum to 1."""
        weights = self.weights * active_mask
        is_average = self.initial_prediction is None and np.isclose(self.weights.sum(), 1)
        return replace(self, weights=weights / weights.sum() if is_average else weights)


@dataclass(frozen=True, eq=False)
class Gate:
    """Σ gᵢ(x) · predictionᵢ, where the gate `model` has one output gᵢ per member."""

    model: Member
    #: Whether only the member with the largest gate output predicts.
    is_hard: bool = False
    #: The members that the gate may select, or `None` for all.
    active_mask: Array | None = None
    #: Only each row's `top_k` largest gate outputs count. Two or more are rescaled to sum to 1.
    top_k: int | None = None

    def compute_soft_weights(self, x: Array) -> Array:
        gate_outputs = normalise_outputs(self.model(x))
        if self.active_mask is None:
            return gate_outputs
        gate_outputs = gate_outputs * self.active_mask[:, None]
        return np.asarray(gate_outputs / gate_outputs.sum(axis=-2, keepdims=True))

    def with_active_members(self, active_mask: Array) -> Self:
        return replace(self, active_mask=active_mask)

    def __call__(self, x: Array, predictions: Iterator[Array]) -> Array:
        return _compute_weighted_sum(self.compute_mixing_weights(x), predictions)

    def compute_mixing_weights(self, x: Array) -> Array:
        """Return the gate outputs after hard or top-k selection, with shape (..., member, row)."""
        gate_outputs = self.compute_soft_weights(x)
        if self.is_hard:
            return to_one_hot(gate_outputs)
        if self.top_k is None:
            return gate_outputs
        gate_outputs = gate_outputs * compute_top_k_mask(gate_outputs, self.top_k)
        if self.top_k == 1:
            return gate_outputs
        return np.asarray(gate_outputs / gate_outputs.sum(axis=-2, keepdims=True))


@dataclass(frozen=True, eq=False)
class Committee:
    """Members and their combiner, at one step of training."""

    members: Sequence[Member]
    combiner: Combiner
    output_transform: OutputTransform = apply_identity
    #: Whether the combined outputs are logits, which `activation` turns into probabilities.
    has_log_odds: bool = False
    #: Whether the members are networks whose logits are combined instead of their probabilities.
    combines_logits: bool = False

    @property
    def activation(self) -> OutputName:
        return cast(Network, self.members[0]).output_name if self.combines_logits else "softmax"

    @property
    def is_binary_logit(self) -> bool:
        """Whether the first of two outputs is always 0, so that the second is a log-odds."""
        return (
            self.has_log_odds
            and self.initial_prediction is not None
            and len(self.initial_prediction) == 2
        )

    @property
    def has_hard_gate(self) -> bool:
        return isinstance(self.combiner, Gate) and self.combiner.is_hard

    @property
    def uses_voting(self) -> bool:
        """Whether only each member's predicted class counts, and not its confidence."""
        return self.output_transform in (to_vote, to_one_hot)

    @property
    def gate(self) -> Member | None:
        return self.combiner.model if isinstance(self.combiner, Gate) else None

    @property
    def top_k(self) -> int | None:
        return self.combiner.top_k if isinstance(self.combiner, Gate) else None

    @property
    def initial_prediction(self) -> Array | None:
        """The constant term of an additive model, or `None` for any other committee."""
        return self.combiner.initial_prediction if isinstance(self.combiner, WeightedSum) else None

    def get_member_predictor(self, member_index: int) -> Callable[[Array], Array]:
        """Return a function that gives one member's predictions on the committee's scale.

        In an additive model, the member's unshrunk output is added to the initial prediction for
        regression, and to zero logits for classification.
        """
        member = self.members[member_index]
        initial_prediction = self.initial_prediction
        if initial_prediction is None:
            return member
        if self.has_log_odds:
            return lambda x: OUTPUT_LAYERS["softmax"].activate(member(x))
        return lambda x: member(x) + initial_prediction[:, None]

    def with_muted_members(self, muted: Collection[int]) -> Self:
        """Return a copy without the members at the indices `muted`. Nothing is retrained."""
        active_mask = ~np.isin(np.arange(len(self.members)), list(muted))
        if active_mask.all():
            return self
        return replace(self, combiner=self.combiner.with_active_members(active_mask))

    def predict_members(self, x: Array) -> Array:
        """Return each member's term of the sum, with shape (member, output, row).

        A vote is exactly 1, without the tie-breaking term.
        """
        transform = to_one_hot if self.uses_voting else self.output_transform
        return np.array([transform(outputs) for outputs in self._compute_member_outputs(x)])

    def compute_soft_weights(self, x: Array) -> Array:
        return self.combiner.compute_soft_weights(x)

    def compute_mixing_weights(self, x: Array) -> Array:
        """Return each member's weight in the prediction, with shape (..., member, row)."""
        if isinstance(self.combiner, Gate):
            return self.combiner.compute_mixing_weights(x)
        return self.compute_soft_weights(x)

    def predict_probabilities(self, x: Array) -> Array:
        """Return class probabilities (class, row) that sum to 1. For a vote, they are fractions."""
        if not self.has_log_odds:
            return normalise_outputs(self(x))
        outputs = OUTPUT_LAYERS[self.activation].activate(self(x))
        return outputs if self.activation == "softmax" else normalise_outputs(outputs)

    def predict_display_scores(self, x: Array) -> Array:
        """Return the probabilities to display, which omit the tie-breaking term of a vote."""
        committee = replace(self, output_transform=to_one_hot) if self.uses_voting else self
        return committee.predict_probabilities(x)

    def __call__(self, x: Array) -> Array:
        return self.combiner(x, map(self.output_transform, self._compute_member_outputs(x)))

    def _compute_member_outputs(self, x: Array) -> Iterator[Array]:
        for member in self.members:
            yield cast(Network, member).compute_net_input(x) if self.combines_logits else member(x)


def _compute_weighted_sum(mixing_weights: Array, predictions: Iterator[Array]) -> Array:
    total: Array = mixing_weights[..., :1, :] * next(predictions)
    for index, prediction in enumerate(predictions, 1):
        total += mixing_weights[..., index : index + 1, :] * prediction
    return total


def normalise_outputs(outputs: Array) -> Array:
    """Return class `outputs` scaled to sum to 1, as logistic outputs and votes require."""
    outputs = outputs + np.float32(1e-30)
    return np.asarray(outputs / outputs.sum(axis=-2, keepdims=True))
