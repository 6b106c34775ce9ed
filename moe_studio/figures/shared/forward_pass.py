"""Each member's prediction at the probe, and the weighted sum that the committee outputs."""

from dataclasses import dataclass
from math import ceil, floor, log10

import numpy as np

from moe_studio.common.arrays import Array, compute_argmax
from moe_studio.figures.scene.probe import Probe, resolve_probe
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.arithmetic import (
    MAX_TERMS,
    format_fixed,
    format_operand,
    format_significant,
)
from moe_studio.figures.spec.description import Colour
from moe_studio.figures.spec.palette import assign_distinct_colours
from moe_studio.learning.networks.network import MASKED_LOGIT


@dataclass(frozen=True, eq=False)
class ForwardPass:
    """The committee's intermediate values at the probe, in the target's units for regression."""

    probe: Probe
    #: Each member's weight before any hard selection, and its weight in the sum.
    gate_weights: Array
    mixing_weights: Array
    #: Shaped (member, output).
    predictions: Array
    #: The output whose sum is written out. It is the `predicted_class`, except that log-odds are
    #: always those of the second class. Both are 0 for regression.
    output_index: int
    predicted_class: int
    #: The indices of the members that contribute most, ascending, and those of all other members.
    visible_members: list[int]
    collapsed_members: list[int]
    #: A different colour for each of `visible_members`.
    member_colours: dict[int, Colour]
    #: The number of decimal places of a formatted weight, and of a formatted prediction.
    weight_decimals: int
    prediction_decimals: int
    #: The constant term of each output's sum, or `None` if there is none.
    offset: Array | None

    @property
    def committee_outputs(self) -> Array:
        return np.asarray(
            self.mixing_weights @ self.predictions + (0 if self.offset is None else self.offset)
        )

    @property
    def present_classes(self) -> list[int]:
        """The classes that have training rows. All others have the logit `MASKED_LOGIT`."""
        return np.flatnonzero(self.predictions.min(axis=0) > MASKED_LOGIT / 2).tolist()

    @property
    def offset_terms(self) -> list[str]:
        return (
            [] if self.offset is None else [self.format_prediction(self.offset[self.output_index])]
        )

    @property
    def weighted_predictions(self) -> Array:
        return np.asarray(self.mixing_weights * self.predictions[:, self.output_index])

    def format_weight(self, mixing_weight: float) -> str:
        return format_fixed(mixing_weight, self.weight_decimals)

    def format_prediction(self, prediction: float) -> str:
        text = format_fixed(prediction, self.prediction_decimals)
        return text if len(text) <= 14 else format_significant(prediction, 6)

    def format_terms(self) -> list[str]:
        """Return the terms of the sum for `output_index`.

        They are the offset if any, one term for each visible member, and one for all others.
        """
        terms = self.offset_terms
        for index in self.visible_members:
            weight_text = self.format_weight(self.mixing_weights[index])
            prediction_text = self.format_prediction(self.predictions[index, self.output_index])
            terms.append(f"{weight_text} × {format_operand(prediction_text)}")
        if self.collapsed_members:
            remainder = self.weighted_predictions[self.collapsed_members].sum()
            terms.append(format_operand(self.format_prediction(remainder)))
        return terms


def compute_forward_pass(scene: Scene) -> ForwardPass:
    committee = scene.committee
    probe = resolve_probe(scene)
    preprocessor = scene.fold.preprocessor
    gate_weights = committee.compute_soft_weights(probe.x)[:, 0].astype(float)
    mixing_weights = committee.compute_mixing_weights(probe.x)[:, 0]
    predictions = committee.predict_members(probe.x)[..., 0].astype(float)
    predicted_class = int(compute_argmax(committee(probe.x))[0])
    output_index = 1 if committee.is_binary_logit else predicted_class
    member_count = len(mixing_weights)
    prediction_decimals = 3
    weight_decimals = 3 + (member_count > 100) + (member_count > 1000)
    offset = committee.initial_prediction
    if not scene.dataset.classes:
        scale = preprocessor.target_scale
        if offset is not None:
            predictions = scale * predictions
            offset = preprocessor.to_target_units(offset)
        else:
            predictions = preprocessor.to_target_units(predictions)
            if committee.top_k == 1 and not committee.has_hard_gate:
                # The weights sum to less than 1, and the remainder multiplies the target's mean.
                remaining_weight = 1 - mixing_weights.sum(dtype=float)
                offset = np.array([remaining_weight * preprocessor.target_mean])
        prediction_decimals = max(0, 2 - floor(log10(scale)))
        # Predictions far larger than the target's scale amplify the rounding error of the weights.
        weight_decimals += min(4, ceil(log10(max(1, np.abs(predictions).max() / scale / 10))))
    visible_members = _select_visible_members(
        scene, gate_weights, mixing_weights[:, None] * predictions, output_index
    )
    return ForwardPass(
        probe=probe,
        gate_weights=gate_weights,
        mixing_weights=mixing_weights,
        predictions=predictions,
        output_index=output_index,
        predicted_class=predicted_class,
        visible_members=visible_members,
        collapsed_members=sorted(set(range(member_count)) - set(visible_members)),
        member_colours=assign_distinct_colours(visible_members),
        weight_decimals=weight_decimals,
        prediction_decimals=prediction_decimals,
        offset=offset,
    )


def _select_visible_members(
    scene: Scene, gate_weights: Array, weighted_predictions: Array, output_index: int
) -> list[int]:
    """Return the ascending indices of the members that get their own term in the sum.

    The newest and the muted members have priority. The rest are ranked by gate weight or, without a
    gate, alternately by their contribution for and against `output_index`.
    """
    order = np.argsort(-gate_weights, kind="stable")
    if not scene.model.is_gated:
        other_outputs = np.delete(weighted_predictions, output_index, axis=1)
        margins = weighted_predictions[:, output_index] - (
            other_outputs.max(axis=1) if other_outputs.size else 0
        )
        order = np.argsort(-margins, kind="stable")
        order = np.column_stack([order, order[::-1]]).ravel()
    newest_members = [scene.step] if scene.model.is_sequential else []
    candidates = [*newest_members, *scene.muted_members[-2:], *order[: 2 * MAX_TERMS].tolist()]
    max_members = MAX_TERMS if scene.committee.initial_prediction is None else MAX_TERMS - 1
    return sorted(list(dict.fromkeys(candidates))[:max_members])
