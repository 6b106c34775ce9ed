"""The Tree tab: a decision tree with the probe's path highlighted, beside its partition."""

from dataclasses import replace
from functools import cache

from moe_studio.common.formatting import format_count
from moe_studio.figures.diagram.data_units import (
    find_decision_path,
    format_leaf_cells,
    format_path_conditions,
    format_split_condition,
)
from moe_studio.figures.diagram.primitives import (
    DIAGRAM_WIDTH,
    LINE_HEIGHT,
    build_operator_node,
    build_polyline,
    build_probe_inset,
)
from moe_studio.figures.diagram.text_metrics import estimate_text_width, select_short_names
from moe_studio.figures.diagram.tree_layout import LayoutNode, TreeNode, count_leaves, lay_out_tree
from moe_studio.figures.diagram.tree_partition import PATH_STROKE, build_partition_layers
from moe_studio.figures.maps.rows import locate_probe
from moe_studio.figures.scene.probe import resolve_probe
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import TabSpec
from moe_studio.figures.spec.description import (
    Block,
    Box,
    Diagram,
    DiagramElement,
    DiagramNode,
    Inset,
    Link,
    Stroke,
    TextElement,
)
from moe_studio.figures.spec.formatting import elide_text, format_tick
from moe_studio.figures.spec.palette import get_class_colour
from moe_studio.learning.tree import DecisionTree, LeafNode, SplitNode

TREE_WIDTH = 570
PARTITION_SIZE = 262
HEADER_HEIGHT = 32
NODE_HEIGHT = 38
LEVEL_HEIGHT = 58
MAX_NAME_LENGTH = 14
#: The maximum width of a class name in a leaf, in diagram units.
MAX_CLASS_NAME_WIDTH = 125
BRANCH_STROKE = Stroke("muted", 1.3)


def build_tree_diagram(scene: Scene, member_index: int, root: TreeNode) -> Diagram:
    splits, leaf = find_decision_path(root, resolve_probe(scene).x[:, 0])

    @cache
    def measure_lines(node: TreeNode, is_folded: bool, omitted_split_count: int) -> float:
        lines = _format_node_lines(scene, node, is_folded, omitted_split_count)
        return 10 + max(map(estimate_text_width, lines))

    def measure_width(node: LayoutNode) -> float:
        return measure_lines(node.node, not node.children, node.omitted_split_count)

    layout = lay_out_tree(splits, leaf, TREE_WIDTH, measure_width)
    layout_nodes = list(layout.iter_subtree())
    tree_height = NODE_HEIGHT + LEVEL_HEIGHT * max(node.level for node in layout_nodes)
    content_height = max(tree_height, PARTITION_SIZE + LINE_HEIGHT + 4)
    root_top = HEADER_HEIGHT + (content_height - tree_height) / 2
    positions = {layout: (2 + layout.x_offset, root_top)}
    branches: list[DiagramElement] = []
    boxes: list[DiagramElement] = []
    for node in layout_nodes:
        x, top = positions[node]
        for child in node.children:
            child_x = x + child.x_offset
            positions[child] = (child_x, top + LEVEL_HEIGHT)
            stroke = PATH_STROKE if child.is_on_path else BRANCH_STROKE
            branches.append(build_polyline(stroke, (x, top + NODE_HEIGHT), positions[child]))
        boxes += _build_node(scene, node, x, top, measure_width(node))
    if layout.children:
        label_x = measure_width(layout) / 2 + 6
        x, y = positions[layout][0], root_top + NODE_HEIGHT / 2
        boxes.append(TextElement(x - label_x, y, "yes", "right", "muted"))
        boxes.append(TextElement(x + label_x, y, "no", "left", "muted"))

    member_name = scene.get_member_name(member_index)
    heading = f"{member_name}: {format_count(count_leaves(root), 'leaf', 'leaves')}"
    partition_top = HEADER_HEIGHT + (content_height - PARTITION_SIZE - LINE_HEIGHT - 4) / 2
    layers = build_partition_layers(scene, member_index, root, splits)
    partition = build_probe_inset(
        scene,
        top_left=(DIAGRAM_WIDTH - PARTITION_SIZE - 2, partition_top),
        size=(PARTITION_SIZE, PARTITION_SIZE),
        layers=layers,
        probe_position=locate_probe(scene, resolve_probe(scene)),
    )
    assert isinstance(partition[0], Inset)
    elements = [
        TextElement(TREE_WIDTH / 2, 13, heading, "centre", is_bold=True),
        *branches,
        *boxes,
        *partition,
        *_build_axis_labels(scene, partition[0]),
    ]
    caption = "A row goes left where the condition holds. The thick line is the probe's path"
    if scene.projection.slice_note:
        caption += ". The map shows training rows; those outside the probe's leaf are faded."
    else:
        caption += ", and the outline of its leaf on the map."
    caption += f" {_describe_leaves(scene)}"
    if any(isinstance(node.node, SplitNode) and not node.children for node in layout_nodes):
        caption += " Dashed boxes are folded subtrees."
    if omitted_count := sum(node.omitted_split_count for node in layout_nodes):
        conditions = format_path_conditions(scene, splits[-omitted_count:])
        caption += f" The path continues: {', '.join(conditions)}."
    title = f"The decision tree of {member_name}"
    return Diagram(title, DIAGRAM_WIDTH, HEADER_HEIGHT + content_height + 3, elements, caption)


def _describe_leaves(scene: Scene) -> str:
    """Return a sentence on the values of `format_leaf_cells`."""
    if scene.committee.is_binary_logit:
        class_name = elide_text(scene.dataset.classes[1])
        return f"A leaf adds to the log-odds of {class_name}, before shrinkage."
    if scene.committee.initial_prediction is not None:
        quantity = "largest logit correction" if scene.dataset.classes else "correction"
        return f"A leaf shows its {quantity}, before shrinkage."
    if scene.dataset.classes:
        return "A leaf shows its class and that class's probability."
    return "A leaf shows its prediction."


def _format_node_lines(
    scene: Scene, node: TreeNode, is_folded: bool, omitted_split_count: int
) -> list[str]:
    if isinstance(node, LeafNode):
        *class_names, value_text = format_leaf_cells(scene, node)
        classes = scene.dataset.classes
        short_class_names = select_short_names(classes, MAX_CLASS_NAME_WIDTH)
        short_names = [short_class_names[classes.index(name)] for name in class_names]
        return [*short_names, value_text.replace("-", "−")]
    if omitted_split_count:
        return [f"{omitted_split_count} more", "splits"]
    if is_folded:
        return [f"{count_leaves(node):,}", "leaves"]
    name = scene.fold.preprocessor.input_names[node.input_index]
    short_name = elide_text(name, MAX_NAME_LENGTH)
    if scene.fold.preprocessor.level_codes[node.input_index] >= 0:
        return ["not", short_name]
    condition = format_split_condition(scene, node, is_above=False)
    return [short_name, condition.removeprefix(f"{name} ").replace("-", "−")]


def _build_node(
    scene: Scene, layout_node: LayoutNode, x: float, top: float, width: float
) -> list[DiagramElement]:
    """Return the box of `layout_node`, whose top edge is centred at (`x`, `top`)."""
    node = layout_node.node
    is_folded = isinstance(node, SplitNode) and not layout_node.children
    is_dashed = is_folded or layout_node.omitted_split_count > 0
    stroke = PATH_STROKE if layout_node.is_on_path else BRANCH_STROKE
    outline = Stroke(stroke.colour, min(stroke.width, 2.4), "dashed" if is_dashed else "solid")
    x_range = (x - width / 2, x + width / 2)
    corner_radius = 2 if isinstance(node, LeafNode) else 9
    elements: list[DiagramElement] = [
        DiagramNode(x_range, (top, top + NODE_HEIGHT), outline, corner_radius)
    ]
    if isinstance(node, LeafNode):
        colour = get_class_colour(int(node.outputs.argmax())) if scene.dataset.classes else "muted"
        fill_x_range = (x_range[0] + 1, x_range[1] - 1)
        elements.append(Box(fill_x_range, (top + 1, top + NODE_HEIGHT - 1), colour, alpha=0.3))
    lines = _format_node_lines(scene, node, is_folded, layout_node.omitted_split_count)
    for index, line in enumerate(lines):
        y = top + NODE_HEIGHT / 2 + (index - (len(lines) - 1) / 2) * (LINE_HEIGHT - 1)
        elements.append(TextElement(x, y, line, "centre", "muted" if is_folded else "foreground"))
    return elements


def _build_axis_labels(scene: Scene, inset: Inset) -> list[DiagramElement]:
    """Return the name and the range of each axis of `inset`, above and below it."""
    left, right = inset.x_range
    top, bottom = inset.y_range
    elements: list[DiagramElement] = []
    for label, (low, high), arrow, y in zip(
        scene.projection.axis_labels,
        inset.view_limits,
        "→↑",
        (bottom + 13, top - 12),
        strict=True,
    ):
        if label:
            limits_text = " to ".join(
                format_tick(limit, 10 * (high - low)) for limit in (low, high)
            )
            name = elide_text(label.partition(" (")[0], MAX_NAME_LENGTH)
            text = f"{arrow} {name}, {limits_text.replace('-', '−')}"
            elements.append(TextElement(left, y, text, colour="muted", max_width=right - left))
    return elements


def _list_tree_indices(scene: Scene) -> list[int]:
    members = scene.committee.members
    return [index for index, member in enumerate(members) if isinstance(member, DecisionTree)]


def build_tree_tab(scene: Scene) -> list[Block]:
    """Return the diagram of the selected tree, or else of the first or, in boosting, the newest."""
    tree_indices = _list_tree_indices(scene)
    member_index = scene.view.member_index
    if member_index is None or member_index not in tree_indices:
        member_index = tree_indices[-1 if scene.model.is_sequential else 0]
    root = scene.committee.members[member_index].describe_structure()
    assert isinstance(root, SplitNode | LeafNode)
    diagram = build_tree_diagram(scene, member_index, root)
    if len(tree_indices) == 1 or scene.detail_scale > 1:
        return [diagram]
    elements = list(diagram.elements)
    for offset, symbol in ((-1, "←"), (1, "→")):
        index = tree_indices[(tree_indices.index(member_index) + offset) % len(tree_indices)]
        elements += build_operator_node(
            centre=(TREE_WIDTH / 2 + 135 * offset, 13),
            radius=11,
            symbol=symbol,
            colour="muted",
            tooltip=f"Show {scene.get_member_name(index)}",
            link=Link("map", TREE_TAB.key, {"member_index": index}),
        )
    return [replace(diagram, elements=elements)]


TREE_TAB = TabSpec(
    panel="map",
    key="tree",
    title="Tree",
    build_blocks=build_tree_tab,
    conditions=(lambda scene: bool(_list_tree_indices(scene)),),
    uses_probe=True,
    is_primary=True,
)
