"""The Diagram tab: input → members → mixing weights → Σ → the committee's prediction."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

from moe_studio.common.formatting import format_count
from moe_studio.figures.diagram.cards import (
    GATE_CARD_SIZE,
    INPUT_CARD_SIZE,
    MEMBER_CARD_SIZE,
    CardBuilder,
)
from moe_studio.figures.diagram.combiner import MEMBER_OUTPUT_X, CombinerLayout, build_combiner_tree
from moe_studio.figures.diagram.member_details import MEMBER_DETAILS_TAB
from moe_studio.figures.diagram.primitives import (
    DIAGRAM_WIDTH,
    LINE_HEIGHT,
    Position,
    build_polyline,
    build_wire,
)
from moe_studio.figures.diagram.style import DiagramStyle
from moe_studio.figures.diagram.text_metrics import estimate_text_width
from moe_studio.figures.diagram.tree import TREE_TAB
from moe_studio.figures.maps.rows import MAX_CLASS_KEYS
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import TabSpec
from moe_studio.figures.shared.forward_pass import ForwardPass, compute_forward_pass
from moe_studio.figures.spec.description import (
    Block,
    Box,
    Diagram,
    DiagramElement,
    DiagramNode,
    Stroke,
    TextElement,
)
from moe_studio.figures.spec.palette import get_class_colour
from moe_studio.figures.spec.wrapping import BOLD_WIDTH_FACTOR

DIAGRAM_MARGIN = 2
COLLAPSED_CARD_HEIGHT = 26
INPUT_GATE_SPACING = 22
MEMBER_CARD_X = MEMBER_OUTPUT_X - MEMBER_CARD_SIZE[0]
INPUT_WIRE_STROKE = Stroke("muted", 1.6, alpha=0.6)
#: The line height of the sum expression below the diagram.
SUM_LINE_HEIGHT = 28
#: The x coordinate at which a wrapped line of the sum or of the legend continues.
CONTINUATION_X = 40


def create_diagram_tab_specs(style: DiagramStyle) -> tuple[TabSpec, ...]:
    """Return the Diagram, Tree and Inside tabs."""
    build_blocks = partial(build_diagram_tab, style)
    return (
        TabSpec("map", "diagram", "Diagram", build_blocks, uses_probe=True, is_primary=True),
        TREE_TAB,
        replace(MEMBER_DETAILS_TAB, is_primary=True, selects_member=True),
    )


def build_diagram_tab(style: DiagramStyle, scene: Scene) -> list[Block]:
    forward_pass = compute_forward_pass(scene)
    visible_members = forward_pass.visible_members
    branching_factor = style.get_branching_factor(scene)
    card_builder = CardBuilder(scene, forward_pass, style)
    input_width, input_height = INPUT_CARD_SIZE
    member_height = MEMBER_CARD_SIZE[1]
    gate_height = GATE_CARD_SIZE[1]
    committee_width, committee_height = card_builder.committee_card_size

    # Lay out the column of member cards and the input card.
    member_spacing = 22 if style.get_arrow_label else 7
    column_height = len(visible_members) * (member_height + member_spacing) - member_spacing
    if forward_pass.collapsed_members:
        column_height += COLLAPSED_CARD_HEIGHT + 7
    if scene.model.is_gated:
        # The gate card is below the input card, and its wires run below the member cards.
        left_height = input_height + INPUT_GATE_SPACING + gate_height
        wired_column_height = column_height + 8 + 6 * len(visible_members)
        height = max(wired_column_height, left_height, committee_height) + DIAGRAM_MARGIN
        column_top = max(DIAGRAM_MARGIN, (height - 30 - column_height) / 2 + 3)
        input_top = height - left_height
    else:
        height = max(column_height, committee_height) + DIAGRAM_MARGIN
        column_top = (height + DIAGRAM_MARGIN - column_height) / 2
        input_top = (height + DIAGRAM_MARGIN - input_height) / 2
    top_by_member = {
        member_index: column_top + card_index * (member_height + member_spacing)
        for card_index, member_index in enumerate(visible_members)
    }
    y_by_member = {index: top + member_height / 2 for index, top in top_by_member.items()}

    all_members = range(len(forward_pass.mixing_weights))
    root = build_combiner_tree(visible_members, all_members, branching_factor)
    combiner = CombinerLayout(scene, forward_pass, root, y_by_member)
    input_port = (DIAGRAM_MARGIN + input_width, input_top + input_height / 2)
    wires: list[DiagramElement] = [
        build_wire(input_port, (MEMBER_CARD_X, y), INPUT_WIRE_STROKE) for y in y_by_member.values()
    ]
    cards = card_builder.build_input_card((DIAGRAM_MARGIN, input_top))
    for member_index, top in top_by_member.items():
        cards += card_builder.build_member_card((MEMBER_CARD_X, top), member_index)
    if style.get_arrow_label:
        wires += _build_sequence_arrows(scene, style, top_by_member)
    if forward_pass.collapsed_members:
        collapsed_y = column_top + column_height - COLLAPSED_CARD_HEIGHT / 2
        wires.append(build_wire(input_port, (MEMBER_CARD_X, collapsed_y), INPUT_WIRE_STROKE))
        wires += combiner.build_collapsed_wire(collapsed_y)
        cards += _build_collapsed_card(scene, forward_pass, collapsed_y)
    if scene.model.is_gated:
        wires += _build_gate_wires(combiner.product_nodes, input_top + input_height, height)
        gate_title = "Gates" if branching_factor else "Gate"
        cards += card_builder.build_gate_card((DIAGRAM_MARGIN, height - gate_height), gate_title)

    # Centre the committee card on the final Σ node, within the diagram's bounds.
    sum_y = combiner.sum_position[1]
    committee_left = DIAGRAM_WIDTH - DIAGRAM_MARGIN - committee_width
    committee_top = min(
        max(DIAGRAM_MARGIN, sum_y - committee_height / 2), height - committee_height
    )
    output_stroke = Stroke("foreground", 3)
    wires.append(build_polyline(output_stroke, combiner.sum_position, (committee_left, sum_y)))
    cards += card_builder.build_committee_card((committee_left, committee_top))

    class_names = card_builder.short_class_names
    footer, height = _build_sum_expression(forward_pass, class_names, height + 20)
    if len(card_builder.bar_class_indices) < len(class_names):
        legend, height = _build_class_legend(card_builder, height + 12)
        footer += legend
    elements = [*wires, *combiner.wires, *cards, *combiner.nodes, *footer]
    caption = _format_caption(scene, style)
    return [Diagram("The machine's diagram", DIAGRAM_WIDTH, height, elements, caption)]


def _build_sequence_arrows(
    scene: Scene, style: DiagramStyle, top_by_member: dict[int, float]
) -> list[DiagramElement]:
    """Return labelled arrows between adjacent member cards, dotted where members are skipped."""
    assert style.get_arrow_label is not None
    member_width, member_height = MEMBER_CARD_SIZE
    x = MEMBER_CARD_X + 16
    elements: list[DiagramElement] = []
    for previous_index, member_index in pairwise(top_by_member):
        start_y = top_by_member[previous_index] + member_height
        end_y = top_by_member[member_index] - 1
        skipped_count = member_index - previous_index - 1
        label = style.get_arrow_label(scene, member_index)
        if skipped_count:
            label += f", via {skipped_count:,} more"
        stroke = Stroke("foreground", 1.6, "dotted" if skipped_count else "solid")
        elements += _build_arrow(x, start_y, end_y, stroke)
        label_y = (start_y + end_y) / 2
        elements.append(
            TextElement(x + 11, label_y, label, colour="muted", max_width=member_width - 5)
        )
    return elements


def _build_arrow(x: float, start_y: float, end_y: float, stroke: Stroke) -> list[DiagramElement]:
    """Return a downward arrow whose shaft has `stroke` and whose head is solid."""
    head_stroke = replace(stroke, line_style="solid")
    head = build_polyline(head_stroke, (x - 5, end_y - 7), (x, end_y), (x + 5, end_y - 7))
    return [build_polyline(stroke, (x, start_y), (x, end_y)), head]


def _build_collapsed_card(
    scene: Scene, forward_pass: ForwardPass, y: float
) -> list[DiagramElement]:
    """Return the card, centred at `y`, that summarises the members without their own card."""
    noun = scene.model.member_noun.lower()
    weights = forward_pass.mixing_weights
    weight_fraction = weights[forward_pass.collapsed_members].sum() / weights.sum()
    count_text = format_count(len(forward_pass.collapsed_members), f"more {noun}")
    text = f"{count_text}, {weight_fraction:.0%} of the weight"
    if len(text) > 29:
        text = text.replace(f" {noun}s,", ",")
    return [
        DiagramNode(
            x_range=(MEMBER_CARD_X, MEMBER_OUTPUT_X),
            y_range=(y - COLLAPSED_CARD_HEIGHT / 2, y + COLLAPSED_CARD_HEIGHT / 2),
            outline=Stroke("muted", 1.4, "dashed"),
        ),
        TextElement(MEMBER_CARD_X + 5, y, text, max_width=MEMBER_CARD_SIZE[0] - 8),
    ]


def _build_gate_wires(
    product_nodes: Sequence[tuple[Position, str]], input_bottom: float, diagram_bottom: float
) -> list[DiagramElement]:
    """Return the arrow from the input to the gate, and the wires from the gate to the × nodes.

    The arrow is what distinguishes a gated committee from a static one.
    """
    gate_width, gate_height = GATE_CARD_SIZE
    arrow_x = DIAGRAM_MARGIN + INPUT_CARD_SIZE[0] / 2
    arrow_end_y = diagram_bottom - gate_height - 2
    elements = _build_arrow(arrow_x, input_bottom, arrow_end_y, Stroke("foreground", 2.5))
    top_node_by_x = {x: (y, colour) for (x, y), colour in sorted(product_nodes, reverse=True)}
    for index, (x, (y, colour)) in enumerate(top_node_by_x.items()):
        wire_y = diagram_bottom - 6 * (index + 1)
        gate_port = (DIAGRAM_MARGIN + gate_width, wire_y)
        stroke = Stroke(colour, 1.4, "dotted")
        elements.append(build_polyline(stroke, gate_port, (x, wire_y), (x, y)))
    return elements


def _build_sum_expression(
    forward_pass: ForwardPass, class_names: Sequence[str], y: float
) -> tuple[list[DiagramElement], float]:
    """Return the elements of the weighted sum, and the y coordinate of their bottom edge.

    Each term is underlined in its member's colour.
    """
    output_index = forward_pass.output_index
    term_colours = ["foreground" for _ in forward_pass.offset_terms]
    term_colours += forward_pass.member_colours.values()
    term_colours.append("muted")  # For the term of the collapsed members, if there is one.

    # Each token is a text and its underline colour, which is empty for no underline.
    tokens = [(f"y({class_names[output_index]})" if class_names else "y", "")]
    for index, term in enumerate(forward_pass.format_terms()):
        tokens += [("+" if index else "=", ""), (term, term_colours[index])]
    total_text = forward_pass.format_prediction(forward_pass.committee_outputs[output_index])
    tokens.append((f"= {total_text}", ""))

    elements: list[DiagramElement] = []
    x = float(DIAGRAM_MARGIN)
    for index, (text, colour) in enumerate(tokens):
        is_total = index == len(tokens) - 1
        width = estimate_text_width(text) * (BOLD_WIDTH_FACTOR if is_total else 1) + 9
        if x + width > DIAGRAM_WIDTH:
            x = CONTINUATION_X
            y += SUM_LINE_HEIGHT
        elements.append(TextElement(x + width / 2, y, text, "centre", is_bold=is_total))
        if colour:
            elements.append(Box((x + 2, x + width - 2), (y + 10, y + 13), colour))
        x += width
    return elements, y + 15


def _build_class_legend(card_builder: CardBuilder, y: float) -> tuple[list[DiagramElement], float]:
    """Return the elements of a class legend, and the y coordinate of their bottom edge.

    The legend is needed when the maps contain classes that have no bar.
    """
    class_names = card_builder.short_class_names
    bar_count = len(card_builder.bar_class_indices)
    heading = f"{len(class_names):,} classes, with bars for {bar_count}:"
    elements: list[DiagramElement] = [TextElement(DIAGRAM_MARGIN + 4, y, heading, colour="muted")]
    x = DIAGRAM_MARGIN + estimate_text_width(heading) + 16
    for class_index, name in enumerate(class_names[:MAX_CLASS_KEYS]):
        width = estimate_text_width(name) + 24
        if x + width > DIAGRAM_WIDTH:
            x = CONTINUATION_X
            y += LINE_HEIGHT
        elements += [
            Box((x, x + 10), (y - 5, y + 5), get_class_colour(class_index)),
            TextElement(x + 14, y, name),
        ]
        x += width
    return elements, y + 9


def _format_caption(scene: Scene, style: DiagramStyle) -> str:
    slice_note = scene.projection.slice_note
    shows_only_rows = slice_note and not scene.is_layer_visible("background")
    sentences = ["The ring is the probe."]
    if shows_only_rows:
        sentences.append(
            "A member's grey bars are its top inputs by permutation importance. The dots of the "
            "committee are rows, coloured by its predictions."
        )
    else:
        sentences.append(style.get_rows_caption(scene))
    sentences.append(style.get_caption(scene))
    if slice_note and not shows_only_rows:
        sentences.append(f"Maps are slices {slice_note}.")
    return " ".join(" ".join(sentences).split())
