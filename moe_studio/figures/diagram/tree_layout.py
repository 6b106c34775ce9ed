"""The layout of a decision tree within a given width, with the subtrees that do not fit folded."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from moe_studio.figures.diagram.data_units import skip_empty_splits
from moe_studio.learning.tree import LeafNode, SplitNode

type TreeNode = SplitNode | LeafNode
type WidthFunction = Callable[[LayoutNode], float]
MAX_LEVELS = 7
NODE_SPACING = 7


@dataclass(eq=False)
class LayoutNode:
    """A drawn node. A split without `children` is a folded subtree."""

    node: TreeNode
    level: int
    is_on_path: bool = False
    #: If positive, this node stands for so many consecutive splits of the path, and has one child.
    omitted_split_count: int = 0
    children: list[LayoutNode] = field(default_factory=list)
    #: The x coordinate of its centre, relative to its parent's or, for the root, to the left edge.
    x_offset: float = 0.0

    def iter_subtree(self) -> Iterator[LayoutNode]:
        yield self
        for child in self.children:
            yield from child.iter_subtree()

    def unfold(self) -> None:
        assert isinstance(self.node, SplitNode)
        self.children = [
            LayoutNode(skip_empty_splits(child), self.level + 1)
            for child in (self.node.left, self.node.right)
        ]


def count_leaves(node: TreeNode) -> int:
    node = skip_empty_splits(node)
    return 1 if isinstance(node, LeafNode) else count_leaves(node.left) + count_leaves(node.right)


def lay_out_tree(
    splits: Sequence[tuple[SplitNode, bool]],
    leaf: LeafNode,
    max_width: float,
    measure_width: WidthFunction,
) -> LayoutNode:
    """Return the root of a layout of the path through `splits` to `leaf`, centred in `max_width`.

    Other subtrees are unfolded in breadth-first order while they fit.
    """
    for level_count in range(MAX_LEVELS, 2, -1):
        root = _build_path(splits, leaf, level_count)
        if _position_tree(root, max_width, measure_width):
            break
    folded_nodes = (node for node in root.iter_subtree() if not node.children)
    queue = deque(sorted(folded_nodes, key=lambda node: node.level))
    while queue:
        layout_node = queue.popleft()
        if isinstance(layout_node.node, LeafNode) or layout_node.level == MAX_LEVELS - 1:
            continue
        layout_node.unfold()
        if _position_tree(root, max_width, measure_width):
            queue += layout_node.children
        else:
            layout_node.children = []
    _position_tree(root, max_width, measure_width)
    return root


def _build_path(
    splits: Sequence[tuple[SplitNode, bool]], leaf: LeafNode, level_count: int
) -> LayoutNode:
    """Return the path and its folded siblings, with its last splits merged if it is too long."""
    root = LayoutNode(splits[0][0] if splits else leaf, 0, is_on_path=True)
    drawn_count = len(splits) if len(splits) < level_count else level_count - 2
    layout_node = root
    for _, is_above in splits[:drawn_count]:
        layout_node.unfold()
        layout_node = layout_node.children[is_above]
        layout_node.is_on_path = True
    if drawn_count < len(splits):
        layout_node.omitted_split_count = len(splits) - drawn_count
        layout_node.children = [LayoutNode(leaf, layout_node.level + 1, is_on_path=True)]
    return root


def _position_tree(root: LayoutNode, max_width: float, measure_width: WidthFunction) -> bool:
    """Set every `x_offset`, and return whether the tree fits in `max_width`."""
    contour = _position_children(root, measure_width)
    left = min(low for low, _ in contour)
    right = max(high for _, high in contour)
    root.x_offset = (max_width - left - right) / 2
    return right - left <= max_width


def _position_children(node: LayoutNode, measure_width: WidthFunction) -> list[tuple[float, float]]:
    """Pack the subtrees of `node`, and return the x range of each level relative to its centre."""
    half_width = measure_width(node) / 2
    child_contours = [_position_children(child, measure_width) for child in node.children]
    if len(child_contours) == 2:
        distance = NODE_SPACING + max(
            left[1] - right[0] for left, right in zip(*child_contours, strict=False)
        )
        node.children[0].x_offset = -distance / 2
        node.children[1].x_offset = distance / 2
    contour = [(-half_width, half_width)]
    for level in range(max(map(len, child_contours), default=0)):
        edges = [
            child.x_offset + edge
            for child, child_contour in zip(node.children, child_contours, strict=True)
            if level < len(child_contour)
            for edge in child_contour[level]
        ]
        contour.append((min(edges), max(edges)))
    return contour
