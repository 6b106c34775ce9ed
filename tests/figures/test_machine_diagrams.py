"""The drawn tree, the gate's network and the member cards agree with the model."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.path import Path

from moe_studio.figures.diagram.cards import MEMBER_CARD_SIZE
from moe_studio.figures.diagram.tree import TREE_WIDTH
from moe_studio.figures.diagram.tree_partition import PATH_STROKE
from moe_studio.figures.export_figure import build_step_strip, build_tab_export_items
from moe_studio.figures.scene.probe import resolve_probe
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.shared.forward_pass import compute_forward_pass
from moe_studio.figures.spec.arithmetic import format_weight
from moe_studio.figures.spec.description import DiagramNode, Inset, Line, TextElement
from moe_studio.figures.spec.palette import assign_distinct_colours, get_member_colour
from moe_studio.figures.tabs import find_tab, list_available_tabs
from tests.figures.helpers import build_tab_blocks, list_diagram_texts
from tests.helpers import train_experiment


def select_elements(diagram, element_type):
    return [element for element in diagram.elements if isinstance(element, element_type)]


def list_node_texts(diagram, node):
    return [
        text.text
        for text in select_elements(diagram, TextElement)
        if node.x_range[0] < text.x < node.x_range[1] and node.y_range[0] < text.y < node.y_range[1]
    ]


def list_member_cards(diagram):
    nodes = select_elements(diagram, DiagramNode)
    return [node for node in nodes if np.ptp(node.x_range) == MEMBER_CARD_SIZE[0]]


@pytest.mark.parametrize("kind", ["bagging", "forest", "adaboost", "gradient", "stacking"])
def test_machine_with_trees_exports_tree(kind):
    scene = Scene(train_experiment("moons", machine=kind, members=3, epochs=3), View())
    (item,) = build_tab_export_items(scene, find_tab(scene, "map", "tree"))
    assert item.title.startswith("The decision tree of ")


def test_machine_without_trees_has_no_tree_tab():
    scene = Scene(train_experiment("moons", machine="bagging", member="linear", members=2), View())
    assert "tree" not in [tab.key for tab in list_available_tabs(scene)]


@pytest.mark.parametrize("data", ["speech", "vowels"])
def test_deep_tree_fits_and_highlights_path_to_prediction(data):
    run = train_experiment(data, machine="bagging", members=1)
    tree = run.folds[0].model.build_committee(0).members[0]
    for row_index in range(0, 600, 60):
        scene = Scene(run, View(row_index=row_index))
        (diagram,) = build_tab_blocks(scene, "map", "tree")
        nodes = select_elements(diagram, DiagramNode)
        assert all(0 <= node.x_range[0] < node.x_range[1] <= TREE_WIDTH + 4 for node in nodes)
        for first, second in combinations(nodes, 2):
            if first.y_range == second.y_range:
                assert first.x_range[1] < second.x_range[0] or second.x_range[1] < first.x_range[0]
        path = [node for node in nodes if node.outline.colour == PATH_STROKE.colour]
        predicted_class = tree(resolve_probe(scene).x).argmax()
        assert list_node_texts(diagram, path[-1])[0] == run.dataset.classes[predicted_class]
        assert "leaves" in list_diagram_texts(diagram)


def test_outlined_cell_contains_exactly_rows_of_probe_leaf():
    run = train_experiment("ethanol", machine="bagging", members=1, tree_depth=3)
    scene = Scene(run, View())
    (diagram,) = build_tab_blocks(scene, "map", "tree")
    outline = select_elements(diagram, Inset)[0].layers[-1]
    assert isinstance(outline, Line)
    cell = Path(np.column_stack([outline.x, outline.y])[:-1])
    tree = scene.committee.members[0]
    x = scene.train_rows.x
    expected = tree.predict_output_indices(x) == tree.predict_output_indices(resolve_probe(scene).x)
    positions = scene.projection.transform(x)
    if len(x) == 1:
        positions[1] = run.dataset.y.mean()
    assert 0 < expected.sum() < len(expected)
    assert cell.contains_points(positions.T).tolist() == expected.tolist()


def test_gate_network_shows_gate_outputs():
    scene = Scene(train_experiment("speech", machine="mixture", epochs=9), View(member_index=-1))
    texts = list_diagram_texts(build_tab_blocks(scene, "map", "inside")[0])
    expected = scene.committee.compute_soft_weights(resolve_probe(scene).x)[:, 0]
    outputs = [text[5:] for text in texts if text.startswith("g") and "exp" not in text]
    assert outputs == [f"{output:.2f}" for output in expected]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"machine": "average", "member": "mixed"}, ["MLP", "RBF network"]),
        ({"machine": "bagging"}, ["tree", "tree"]),
        ({"machine": "mixture", "member": "linear", "experts": 2}, ["linear", "linear"]),
    ],
)
def test_card_names_kind_of_member(settings, expected):
    scene = Scene(train_experiment("moons", members=2, epochs=2, **settings), View())
    (diagram,) = build_tab_blocks(scene, "map", "diagram")
    assert [list_node_texts(diagram, card)[1] for card in list_member_cards(diagram)] == expected


def test_card_lists_own_class_and_top_inputs():
    run = train_experiment("vowels", machine="mixture", epochs=20)
    for row_index in range(0, 900, 100):
        scene = Scene(run, View(row_index=row_index, layer_overrides={"background": False}))
        (diagram,) = build_tab_blocks(scene, "map", "diagram")
        predictions = compute_forward_pass(scene).predictions
        for card, outputs in zip(list_member_cards(diagram), predictions, strict=True):
            texts = list_node_texts(diagram, card)
            assert run.dataset.classes[outputs.argmax()] in texts
            assert len(set(texts) & set(scene.fold.preprocessor.input_names)) == 3


def test_repeated_palette_colours_are_replaced():
    colours = assign_distinct_colours([0, 1, 16, 32])
    assert len(set(colours.values())) == 4
    assert [colours[0], colours[1]] == [get_member_colour(0), get_member_colour(1)]


@pytest.mark.parametrize(
    ("value", "scale", "expected"),
    [
        (5.13814e-08, 1, "0"),
        (-5.13814e-08, 1, "0"),
        (5.13814e-08, 1e-7, "0.0000000513814"),
        (-1234567.8, 1, "−1234570"),
    ],
)
def test_weight_has_no_exponent(value, scale, expected):
    assert format_weight(value, scale, 6) == expected


def test_partition_strip_shows_c_means_iterations():
    scene = Scene(train_experiment("speech", epochs=2, start="random"), View())
    strip = build_step_strip(scene, find_tab(scene, "map", "partition"), [0, 3, 6])
    assert [heading.split()[-1] for heading, _ in strip.panels] == ["0", "3", "6"]
    centres = {
        tuple((handle.x, handle.y) for handle in figure.drag_handles)
        for _, (figure,) in strip.panels
    }
    assert len(centres) == 3
