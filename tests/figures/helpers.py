"""Helpers that build a tab and recompute the calculations that it prints."""

import itertools
import math
import re

from moe_studio.figures.spec.arithmetic import to_plain_text
from moe_studio.figures.spec.description import Derivation, TextElement
from moe_studio.figures.tabs import find_tab

NUMBER_PATTERN = r"\d+\.?\d*(?:e-?\d+)?"
PYTHON_BY_SYMBOL = {
    "−": "-",
    "×": "*",
    "^": "**",
    "½ ": "0.5 ",
    "√": "sqrt",
    "ln": "log",
    "π": "pi",
}


def build_tab_blocks(scene, panel, tab_key):
    return find_tab(scene, panel, tab_key).build_blocks(scene)


def list_diagram_texts(diagram):
    return [element.text for element in diagram.elements if isinstance(element, TextElement)]


def evaluate_expression(expression, perturbed_index=None):
    """Return the value of a printed `expression`.

    The number at `perturbed_index`, if any, is increased by its maximum rounding error.
    """
    for symbol, python_source in PYTHON_BY_SYMBOL.items():
        expression = expression.replace(symbol, python_source)
    number_indices = itertools.count()

    def format_number(match):
        value = float(match[0])
        if next(number_indices) == perturbed_index:
            value += compute_rounding_error(match[0])
        return f"({value})"

    source = re.sub(NUMBER_PATTERN, format_number, expression)
    return eval(source, {"exp": math.exp, "log": math.log, "sqrt": math.sqrt, "pi": math.pi})


def compute_rounding_error(number_text):
    """Return the maximum rounding error of `number_text`. Integers are exact."""
    mantissa, _, exponent = number_text.partition("e")
    if "." not in mantissa and not exponent:
        return 0.0
    decimal_count = len(mantissa.partition(".")[2])
    return 0.5 * 10.0 ** (int(exponent or 0) - decimal_count)


def assert_evaluates_to(expression, result_text):
    """Assert that `expression` equals `result_text`, up to the rounding of the printed numbers."""
    value = evaluate_expression(expression)
    number_count = len(re.findall(NUMBER_PATTERN, expression))
    propagated_error = sum(
        abs(evaluate_expression(expression, index) - value) for index in range(number_count)
    )
    result_error = compute_rounding_error(result_text.lstrip("−").replace("−", "-"))
    tolerance = 1.1 * propagated_error + result_error + 1e-4 * abs(value) + 1e-12
    assert abs(value - evaluate_expression(result_text)) <= tolerance, (
        f"{expression} = {result_text}"
    )


def verify_derivations(blocks):
    """Check the arithmetic of each derivation step in `blocks`, and return the steps as text."""
    steps = [step for block in blocks if isinstance(block, Derivation) for step in block.steps]
    lines = [to_plain_text(step.expression) for step in steps]
    for line in lines:
        *_, expression, result_text = ["", *line.split(" = ")]
        if re.fullmatch(r"(?:[\d.e+−×/()^½√π ]|exp|ln)+", expression) and "," not in line:
            assert_evaluates_to(expression, result_text)
    return lines
