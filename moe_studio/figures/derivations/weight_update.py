"""The update of one weight by gradient descent, and the table from which it is selected."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from moe_studio.figures.derivations.mixture_gradient import LayerGradient
from moe_studio.figures.derivations.tab import describe_truncation, to_ascii_minus
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.arithmetic import (
    format_operand,
    format_significant,
    format_weight,
    join_terms,
)
from moe_studio.figures.spec.description import DerivationStep, Link, Table, TableRow

MAX_LISTED_WEIGHTS = 64


@dataclass(frozen=True, eq=False)
class Weight:
    """The weight at (`unit`, `column`) of `layer`."""

    name: str
    layer: LayerGradient
    unit: int
    column: int

    @property
    def position(self) -> tuple[int, int]:
        return self.unit, self.column


def format_factor(value: float) -> str:
    return format_operand(format_significant(value))


def list_weights(
    layer: LayerGradient, input_names: Sequence[str], unit_names: Sequence[str]
) -> list[Weight]:
    source_names = [*input_names, "bias"]
    return [
        Weight(f"{source_names[column]} → {unit_names[unit]}", layer, unit, column)
        for unit, column in layer.list_positions()
    ]


def select_weight(weights: Sequence[Weight], index: int | None) -> Weight:
    """Return the weight at `index` or, if there is none, the one with the largest gradient."""
    if index is not None and index < len(weights):
        return weights[index]
    return max(weights, key=lambda weight: abs(weight.layer.gradient[weight.position]))


def compute_learning_rate(scene: Scene) -> float:
    """Return η for the summed error. The setting is the rate for the mean error."""
    return scene.run.experiment.training.learning_rate / len(scene.train_rows)


def build_update_steps(
    scene: Scene, weight: Weight, symbol: str, row: int, epochs: tuple[int, int]
) -> list[DerivationStep]:
    """Return the steps from the δ of training row `row` to the update of `weight` in `epochs`."""
    layer = weight.layer
    delta = layer.deltas[weight.unit, row]
    input_value = layer.inputs[weight.column, row]
    gradient = layer.gradient[weight.position]
    decay_term = layer.decay_gradient[weight.position]
    row_term = delta * input_value
    terms = [row_term, gradient - row_term - decay_term]
    sum_name = f"This row, plus the other {len(scene.train_rows) - 1:,}"
    if decay_term:
        terms.append(decay_term)
        sum_name += f", plus weight decay {layer.weight_decay:g} × {symbol}"
    learning_rate = compute_learning_rate(scene)
    derivative = f"∂E/∂{symbol}"
    steps = [
        DerivationStep(
            "This row's gradient: δ × the weight's input",
            f"∂E(p)/∂{symbol} = {format_factor(delta)} × {format_factor(input_value)}"
            f" = {format_significant(row_term)}",
        ),
        DerivationStep(
            sum_name,
            f"{derivative} = {join_terms([format_significant(term) for term in terms])}"
            f" = {format_significant(gradient)}",
        ),
        DerivationStep(
            f"The update −η {derivative}",
            f"Δ{symbol} = −{format_significant(learning_rate)} × {format_factor(gradient)}"
            f" = {format_weight(-learning_rate * gradient)}",
        ),
    ]
    if epochs[1] - epochs[0] == 1:
        before, after = layer.weights[weight.position], layer.next_weights[weight.position]
        before_text, after_text = (format_weight(value, digit_count=8) for value in (before, after))
        steps.append(
            DerivationStep(
                f"The change that training made: epoch {epochs[1]:,} minus epoch {epochs[0]:,}",
                f"{after_text} − {format_operand(before_text)} = {format_weight(after - before)}",
            )
        )
    return steps


def build_weight_table(
    scene: Scene,
    title: str,
    symbol: str,
    weights: Sequence[Weight],
    selected_weight: Weight,
    create_link: Callable[[int], Link],
) -> Table:
    """Return each weight with its gradient and update. `create_link(index)` selects a weight."""
    learning_rate = compute_learning_rate(scene)
    visible_count = scene.limit_row_count(len(weights), MAX_LISTED_WEIGHTS)
    rows = []
    for index, weight in enumerate(weights[:visible_count]):
        gradient = weight.layer.gradient[weight.position]
        values = weight.layer.weights[weight.position], gradient, -learning_rate * gradient
        cells = [weight.name, *(to_ascii_minus(format_weight(value)) for value in values)]
        rows.append(TableRow(cells, is_bold=weight is selected_weight, link=create_link(index)))
    caption = "Weights act on standardised inputs."
    if scene.detail_scale <= 1:
        caption += " Click one to work through its update."
    caption += describe_truncation(visible_count, len(weights))
    return Table(title, ("Weight", symbol, f"∂E/∂{symbol}", f"Δ{symbol}"), rows, caption=caption)
