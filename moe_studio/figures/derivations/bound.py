"""The derivation of the error bound: each network's parameter count, and each term's value."""

from collections.abc import Sequence

from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.arithmetic import (
    describe_remainder,
    format_fixed,
    format_truncated_sum,
)
from moe_studio.figures.spec.description import Derivation, DerivationStep
from moe_studio.learning.bound import ORIGINAL_DIVISOR, Bound
from moe_studio.machines.framework.model import GATE_INDEX
from moe_studio.machines.framework.trained_network import TrainedNetwork


def build_bound_derivations(scene: Scene, networks: Sequence[TrainedNetwork]) -> list[Derivation]:
    """Return the derivations of the current fold's bound, or an empty list if it has none.

    `networks` holds one network per component of the bound: the experts, and then any gate.
    """
    bound = scene.fold.get_bound(max(scene.step, 0))
    if bound is None:
        return []
    member_indices = [*range(len(bound.experts)), GATE_INDEX]
    names = [scene.get_member_name(index) for index in member_indices[: len(networks)]]
    count_steps = [
        DerivationStep(name, _format_parameter_count(network))
        for name, network in zip(names, networks, strict=True)
    ]
    derivations = [Derivation("The weights d: (inputs + 1) × units, for each layer", count_steps)]
    for divisor in dict.fromkeys((ORIGINAL_DIVISOR, scene.view.divisor)):
        title = f"The bound at c = {divisor:g}: factor × (training error + ½ √(d / cm))"
        derivations.append(Derivation(title, _build_term_steps(bound, divisor, names)))
    if bound.effective_bound:
        title = "The effective bound, a heuristic: the same with γ for d, and c = 1"
        steps = _build_term_steps(bound.effective_bound, ORIGINAL_DIVISOR, names)
        derivations.append(Derivation(title, steps))
    return derivations


def _build_term_steps(bound: Bound, divisor: float, names: Sequence[str]) -> list[DerivationStep]:
    """Return one step per component of `bound`, and one for their sum if there are several."""
    row_count = sum(expert.row_count for expert in bound.experts)
    error_counts = [
        round(component.row_count * component.train_error) for component in bound.components
    ]
    factors = [""] * len(bound.experts)
    if bound.gate:
        factors = [f"{expert.row_count} / {row_count} × " for expert in bound.experts]
        factors.append(f"(1 − {sum(error_counts[: len(bound.experts)])} / {row_count}) × ")
    values = [term.value for term in bound.compute_terms(divisor)]

    steps = []
    for name, component, factor, error_count, value in zip(
        names, bound.components, factors, error_counts, values, strict=False
    ):
        train_error = f"{error_count} / {component.row_count}"
        d = round(component.weight_count, 3)
        penalty = rf"\frac{{1}}{{2}} × \sqrt{{{d} / ({divisor:g} × {component.row_count})}}"
        expression = f"{factor}({train_error} + {penalty}) = {format_fixed(value, 4)}"
        steps.append(DerivationStep(name, expression))
    if len(values) > 1:
        sum_text = format_truncated_sum([format_fixed(value, 4) for value in values], values)
        name = f"The bound{describe_remainder(len(values))}"
        steps.append(DerivationStep(name, f"{sum_text} = {format_fixed(sum(values), 4)}"))
    return steps


def _format_parameter_count(network: TrainedNetwork) -> str:
    """Return the expression for d. Only classes with training rows count as outputs."""
    input_count = network.architecture.input_count
    hidden_count = network.architecture.hidden_count
    output_count = int(network.class_mask.sum())
    if hidden_count:
        expression = f"({input_count} + 1) × {hidden_count} + ({hidden_count} + 1) × {output_count}"
    else:
        expression = f"({input_count} + 1) × {output_count}"
    return f"d = {expression} = {network.parameter_count}"
