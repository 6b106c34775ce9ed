"""The syntax of $equations$ in Markdown, which lessons and reports share."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt


def enable_equations(parser: MarkdownIt) -> None:
    """Make `parser` emit `math_inline`, `math_inline_double` and `math_block` tokens."""
    from mdit_py_plugins.dollarmath.index import dollarmath_plugin  # Not needed at launch.

    # As in Pandoc, the dollar signs in "$5 and $10" do not delimit an equation.
    parser.use(
        dollarmath_plugin,
        allow_labels=False,
        allow_space=False,
        allow_digits=False,
        allow_blank_lines=False,
        double_inline=True,
    )


def to_mathtext_lines(source: str, is_display: bool) -> tuple[str, ...]:
    r"""Return the equation `source` as lines of mathtext, split at each `\\`."""
    if is_display:
        # mathtext has no display style, but it has the display-style fraction.
        source = source.replace(r"\frac", r"\dfrac")
    lines = (" ".join(line.split()) for line in source.split("\\\\"))
    return tuple(filter(None, lines))
