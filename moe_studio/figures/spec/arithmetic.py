"""Formatting of the numbers and sums in a derivation, as mathtext and as plain text."""

import re
from collections.abc import Sequence
from math import floor, log10

import numpy as np

from moe_studio.figures.spec.description import Derivation, Table, TableRow

#: The maximum number of terms in a printed sum. A longer sum ends in one remainder term.
MAX_TERMS = 4
_SUBSCRIPT_TABLE = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_PLAIN_TEXT_SUBSTITUTIONS = {
    r"_\{(\d+)\}": lambda match: match[1].translate(_SUBSCRIPT_TABLE),
    r"_\{(\w+)\}": lambda match: f"_{match[1]}",
    r"\\mathrm\{([^{}]*)\}": lambda match: match[1],
    r"\^\{([^{}]*)\}": lambda match: f"^{match[1]}",
    r"\\frac\{1\}\{2\}": lambda _: "½",
    r"\\sqrt\{([^{}]*)\}": lambda match: f"√({match[1]})",
    r"\\[ ,]": lambda _: " ",
    r"\\": lambda _: "",
}


def format_fixed(value: float, decimal_count: int = 3) -> str:
    return f"{value:z.{decimal_count}f}".replace("-", "−")


def format_significant(value: float, digit_count: int = 4) -> str:
    return f"{value:z.{digit_count}g}".replace("e+", "e").replace("-", "−")


def format_weight(value: float, scale: float = 1.0, digit_count: int = 4) -> str:
    """Format `value` to `digit_count` significant digits, without an exponent.

    `scale` is the size of a typical weight, or 0 if unknown. Digits below a millionth of it are
    omitted.
    """
    rounded = round(float(value), 6 - floor(log10(scale or 1))) + 0.0
    text = np.format_float_positional(rounded, digit_count, fractional=False, trim="-")
    return text.replace("-", "−")


def format_operand(number_text: str) -> str:
    """Return `number_text`, in parentheses if negative, so that it can follow an operator."""
    return f"({number_text})" if number_text.startswith("−") else number_text


def join_terms(terms: Sequence[str]) -> str:
    return " + ".join(terms).replace("+ −", "− ")


def format_truncated_sum(
    terms: Sequence[str], values: Sequence[float], digit_count: int = 4
) -> str:
    """Join `terms` into a sum, merging those with the smallest `values` into one last term."""
    if len(terms) <= MAX_TERMS:
        return join_terms(terms)
    largest_indices = sorted(
        sorted(range(len(terms)), key=lambda index: -abs(values[index]))[: MAX_TERMS - 1]
    )
    remainder = sum(value for index, value in enumerate(values) if index not in largest_indices)
    return join_terms(
        [*(terms[index] for index in largest_indices), format_significant(remainder, digit_count)]
    )


def describe_remainder(term_count: int) -> str:
    """Return the suffix of a step name for a truncated sum, or "" if all terms are printed."""
    if term_count <= MAX_TERMS:
        return ""
    return f"; the last term is the sum of {term_count - MAX_TERMS + 1:,}"


def to_mathtext(expression: str) -> str:
    """Convert `expression` to matplotlib's mathtext.

    Unconverted, the e of 1e−5 would be typeset as a variable, and a unary minus would be spaced as
    a subtraction.
    """
    with_exponents = re.sub(r"(?<=\d)e(−?)0*(\d+)", r"{\\cdot}10^{\1\2}", expression)
    return (
        re.sub(r"−(?=[\w\\])", "{-}", with_exponents)
        .replace("−", "-")
        .replace("×", r"\times ")
        .replace(" / ", r"\,/\,")
    )


def to_plain_text(expression: str) -> str:
    for pattern, replacement in _PLAIN_TEXT_SUBSTITUTIONS.items():
        expression = re.sub(pattern, replacement, expression)
    return expression


def build_derivation_table(derivations: Sequence[Derivation]) -> Table:
    rows = [
        TableRow([derivation.title, step.name, to_plain_text(step.expression)])
        for derivation in derivations
        for step in derivation.steps
    ]
    return Table("The working", ("Part", "Step", "Arithmetic"), rows, text_columns=(0, 1, 2))
