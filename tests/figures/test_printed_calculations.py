"""Recompute the numbers of the diagram and the Working tab from their printed text alone."""

import re
from dataclasses import replace

import numpy as np
import pytest

from moe_studio.export.equation import typeset_equation
from moe_studio.figures.export_figure import build_tab_export_items
from moe_studio.figures.scene.probe import compute_probe_inputs, resolve_probe
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.spec.arithmetic import to_mathtext
from moe_studio.figures.spec.description import Derivation, Diagram, Inset, Line, Table
from moe_studio.figures.tabs import find_tab
from moe_studio.machines import MACHINES
from moe_studio.machines.framework.model import GATE_INDEX
from tests.figures.helpers import (
    assert_evaluates_to,
    build_tab_blocks,
    compute_rounding_error,
    evaluate_expression,
    list_diagram_texts,
    verify_derivations,
)
from tests.helpers import load_file_content, make_dataset, train_experiment

_rng = np.random.default_rng(0)
LETTERS_DATASET = make_dataset(_rng.standard_normal((260, 3)), np.arange(260) % 26)
CASES = [
    *((kind, "speech", {}) for kind in MACHINES),
    ("fuzzy", "ctg", {"combine": "soft", "experts": 6}),
    ("fuzzy", "speech", {"combine": "vote"}),
    ("fuzzy", "moons", {"combine": "soft", "outputs": "logistic", "gate_hidden": 0}),
    ("average", LETTERS_DATASET, {"members": 200, "hidden": 2, "validation": 0}),
    ("average", "moons", {"combine": "vote", "member": "mixed"}),
    ("average", "ethanol", {}),
    ("adaboost", "moons", {"rule": "real"}),
    ("adaboost", "moons", {"boost": "resample", "member": "linear", "members": 6}),
    ("mixture", "piecewise", {"member": "linear"}),
    ("mixture", "sine", {"objective": "squared"}),
    ("hierarchical", "ethanol", {"depth": 3, "branching": 3}),
    ("gradient", "mcycle", {"members": 10}),
    ("gradient", "moons", {"members": 10}),
    ("stacking", "ethanol", {}),
    ("bagging", "ethanol", {"member": "linear", "members": 3}),
    ("mixture", "tone", {"optimiser": "em"}),
    ("mixture", "vowels", {"top_k": 2, "experts": 6, "gate_hidden": 2}),
    ("mixture", "mcycle", {"top_k": 1, "objective": "squared"}),
    ("hierarchical", "mcycle", {"top_k": 1, "gate_hidden": 2}),
    ("mixture", "speech", {"top_k": 1}),
    ("hierarchical", "vowels", {"top_k": 1, "outputs": "logistic"}),
    ("mixture", "moons", {"top_k": 1, "objective": "squared"}),
]
CASE_NAMES = [f"{kind}-{index}" for index, (kind, _, _) in enumerate(CASES)]


def iter_random_scenes(kind, data, settings, scene_count=6):
    """Yield scenes at random steps, in turn with a free probe, a row and a muted member."""
    run = train_experiment(data, machine=kind, epochs=12, **settings)
    rng = np.random.default_rng(1)
    default_scene = Scene(run, View())
    positions = default_scene.projection.transform(default_scene.train_rows.x)
    low, high = np.percentile(positions, [0, 100], axis=1)
    for index in range(scene_count):
        step = int(rng.integers(default_scene.step_count))
        probe_inputs = compute_probe_inputs(default_scene, tuple(rng.uniform(low, high)))
        view = View(step=step, probe_inputs=probe_inputs)
        if index % 3 == 1:
            view = View(step=step, row_index=int(rng.integers(len(run.dataset.y))))
        elif index % 3 == 2:
            view = replace(view, muted_members=(0,))
        yield Scene(run, view)


def predict_at_probe(scene):
    """Return the name and the value of the predicted output, computed as the Predict page does."""
    outputs = scene.model.build_committee(scene.step).with_muted_members(scene.muted_members)(
        resolve_probe(scene).x
    )[:, 0]
    if not scene.dataset.classes:
        return "y", float(scene.fold.preprocessor.to_target_units(outputs[0]))
    is_log_odds = scene.run.experiment.machine.kind == "gradient" and len(outputs) == 2
    index = 1 if is_log_odds else outputs.argmax()
    name = scene.dataset.classes[index].split("_")[0]  # The diagram shortens CTG's class names.
    return f"y({name})", float(outputs[index])


@pytest.mark.parametrize(("kind", "data", "settings"), CASES, ids=CASE_NAMES)
@pytest.mark.slow
def test_printed_terms_sum_to_model_prediction(kind, data, settings):
    for scene in iter_random_scenes(kind, data, settings):
        (diagram,) = build_tab_blocks(scene, "map", "diagram")
        texts = list_diagram_texts(diagram)
        start = texts.index("=") - 1
        end = next(index for index, text in enumerate(texts) if text.startswith("= "))
        name, terms, total = " ".join(texts[start : end + 1]).split(" = ")
        assert_evaluates_to(terms, total)
        expected_name, expected_output = predict_at_probe(scene)
        assert name == expected_name
        # A vote adds 0.001 times the outputs to break ties.
        assert evaluate_expression(total) == pytest.approx(
            expected_output, abs=compute_rounding_error(total) + 1.1e-3
        )
        lines = verify_derivations(build_tab_blocks(scene, "curves", "working"))
        assert f"y = {terms} = {total}".replace("+ −", "− ") in lines


def test_assert_evaluates_to_rejects_wrong_sum():
    assert_evaluates_to("0.700 × 0.640 + 0.300 × 0.610", "0.631")
    with pytest.raises(AssertionError):
        assert_evaluates_to("0.700 × 0.640 + 0.300 × 0.610", "0.636")


@pytest.mark.parametrize(("data", "experts"), [("speech", 3), ("cleveland", 6)])
def test_c_means_derivation_gives_centre_of_next_iteration(data, experts):
    run = train_experiment(data, experts=experts, epochs=1, start="random")
    scene = Scene(run, View(step=2 - run.folds[0].model.setup_step_count, row_index=5))
    blocks = build_tab_blocks(scene, "curves", "working")
    assert sum(line.startswith("u") for line in verify_derivations(blocks)) == min(4, experts)
    region = scene.model.partition.assign_regions(resolve_probe(scene).x, 2)[0]
    expected_centre = scene.fold.preprocessor.to_data_units(
        scene.model.partition.centre_history[3].T
    )[region]
    printed_centre = [
        evaluate_expression(step.expression.split(" = ")[-1]) for step in blocks[1].steps
    ]
    assert printed_centre == pytest.approx(expected_centre[: len(printed_centre)], rel=1e-4)


def test_bound_derivation_ends_in_bound_total():
    scene = Scene(train_experiment("speech", epochs=10), View(divisor=7))
    *_, count_derivation, original, corrected = blocks = build_tab_blocks(
        scene, "curves", "working"
    )
    assert "d = (2 + 1) × 4 + (4 + 1) × 3 = 27" in verify_derivations(blocks)
    assert len(count_derivation.steps) == 4
    for derivation, divisor in ((original, 1), (corrected, 7)):
        total = float(derivation.steps[-1].expression.split(" = ")[-1])
        assert total == pytest.approx(scene.measurement.bound.compute_total(divisor), abs=5e-5)


def test_responsibilities_follow_bayes_rule():
    scene = Scene(train_experiment("speech", machine="mixture", epochs=10), View(row_index=3))
    table = build_tab_blocks(scene, "curves", "working")[-1]
    x = resolve_probe(scene).x
    committee = scene.committee
    joint = committee.compute_soft_weights(x)[:, 0] * [
        member(x)[scene.dataset.y[3], 0] for member in committee.members
    ]
    assert [float(row.cells[-1]) for row in table.rows] == pytest.approx(
        joint / joint.sum(), abs=6e-4
    )


@pytest.mark.slow
def test_every_expression_pattern_can_be_typeset():
    expressions_by_pattern = {}
    for kind, data, settings in (
        CASES[0],
        *CASES[3:9:2],
        CASES[8],
        CASES[13],
        *CASES[17:20:2],
        *CASES[-3:-1],
    ):
        run = train_experiment(data, machine=kind, epochs=3, **settings)
        for step in (None, -1):
            for block in build_tab_blocks(Scene(run, View(step=step)), "curves", "working"):
                for derivation_step in block.steps if isinstance(block, Derivation) else ():
                    expressions_by_pattern[
                        re.sub(r"[\d.]+", "", derivation_step.expression)[:14]
                    ] = derivation_step.expression
    assert len(expressions_by_pattern) > 12
    for expression in (*expressions_by_pattern.values(), "S = 1.5e−07 + 2e12"):
        assert typeset_equation((to_mathtext(expression),), 12).coverage.any()


TEXTBOOK_CSV = "x,class\n" + "".join(f"{x},{sign}\n" for x, sign in enumerate("+++−−−+++−"))


def test_adaboost_derivation_matches_textbook_example():
    run = train_experiment(
        load_file_content(TEXTBOOK_CSV).dataset,
        machine="adaboost",
        member="stump",
        members=3,
        protocol="all",
    )
    rounds_table, _, weights_table, *_ = build_tab_blocks(Scene(run, View()), "curves", "working")
    assert [row.cells[1:] for row in rounds_table.rows] == [
        ["if x ≤ 2.5 then +, else −", "0.300", "0.847", "0.424", "0.917"],
        ["if x ≤ 8.5 then +, else −", "0.214", "1.299", "0.650", "0.821"],
        ["if x ≤ 5.5 then −, else +", "0.182", "1.504", "0.752", "0.771"],
    ]
    weights_before, weights_after = np.array(
        [row.cells[-2:] for row in weights_table.rows], float
    ).T
    assert weights_before == pytest.approx(
        np.array([3, 3, 3, 11, 11, 11, 7, 7, 7, 3]) / 66, rel=5e-4
    )
    assert weights_after[[0, 1, 2, 9]].sum() == pytest.approx(0.5)
    assert run.error == 0


def test_exported_tables_are_not_truncated():
    scene = Scene(train_experiment("moons", machine="adaboost", members=100), View())
    tabs = find_tab(scene, "curves", "working"), find_tab(scene, "diagnostics", "margins")
    tables = (
        item
        for tab in tabs
        for item in build_tab_export_items(scene, tab)
        if isinstance(item, Table)
    )
    row_counts = {table.title: len(table.rows) for table in tables}
    assert (
        row_counts["The rounds"]
        == row_counts["The members"]
        == row_counts["The products"] - 1
        == 100
    )
    assert row_counts["Sample weights before and after"] == len(scene.train_rows) > 100


@pytest.mark.parametrize(
    ("kind", "is_gated"),
    [("fuzzy", True), ("mixture", True), ("average", False), ("adaboost", False)],
)
def test_diagram_shows_gate_only_if_gated_and_collapses_extra_members(kind, is_gated):
    scene = Scene(
        train_experiment(LETTERS_DATASET, machine=kind, epochs=2, experts=12, members=12), View()
    )
    (diagram,) = build_tab_blocks(scene, "map", "diagram")
    texts = list_diagram_texts(diagram)
    assert ("Gate" in texts) == is_gated
    inset_count = sum(isinstance(element, Inset) for element in diagram.elements)
    assert inset_count + texts.count("top inputs") + texts.count("softmax") == 6 + is_gated
    assert any(text.startswith(f"{len(scene.committee.members) - 4} more") for text in texts)
    assert "26 classes, with bars for 4:" in texts
    if is_gated:
        assert (
            scene.get_member_name(
                int(scene.committee.compute_soft_weights(resolve_probe(scene).x).argmax())
            )
            in texts
        )


def test_connection_width_is_linear_in_gate_weight():
    scene = Scene(train_experiment("speech", combine="soft", epochs=20), View())
    (diagram,) = build_tab_blocks(scene, "map", "diagram")
    connections = [
        element
        for element in diagram.elements
        if isinstance(element, Line) and len(element.x) == 20
    ]
    widths = [
        line.stroke.width
        for member_index in range(3)
        for line in connections
        if line.stroke.colour == scene.get_member_colour(member_index)
    ]
    gate_weights = scene.committee.compute_soft_weights(resolve_probe(scene).x)[:, 0]
    assert np.corrcoef(widths, gate_weights)[0, 1] > 0.9999


def parse_numeric_cells(table):
    return np.array([row.cells[1:] for row in table.rows], float)


@pytest.mark.parametrize(
    ("data", "settings", "member"),
    [
        ("speech", {}, 1),
        ("speech", {}, GATE_INDEX),
        ("ethanol", {"machine": "mixture", "member": "linear"}, 0),
        ("speech", {"machine": "mixture"}, GATE_INDEX),
        ("ethanol", {"machine": "average", "member": "rbf", "hidden": 6}, 0),
    ],
)
def test_printed_weights_reproduce_member_output_from_raw_inputs(data, settings, member):
    scene = Scene(train_experiment(data, epochs=15, **settings), View(member_index=member))
    blocks = build_tab_blocks(scene, "map", "inside")
    raw_inputs = scene.dataset.x[7]
    *hidden_tables, output_table = (
        block for block in blocks if isinstance(block, Table) and block.rows[0].marker is None
    )
    assert isinstance(blocks[0], Diagram) == (bool(hidden_tables) or member == GATE_INDEX)
    activations = raw_inputs
    preprocessor = scene.fold.preprocessor
    for table in hidden_tables:
        cells = parse_numeric_cells(table)
        if table.title == "Centres":
            widths, centres = cells[:, 0], cells[:, 1:]
            distances = np.linalg.norm((raw_inputs - centres) / preprocessor.scale, axis=1)
            activations = np.exp(-0.5 * (distances / widths) ** 2)
        else:
            biases, weights = cells[:, 0], cells[:, 1:]
            activations = np.tanh(biases + weights @ raw_inputs)
    net_input = parse_numeric_cells(output_table) @ [1, *activations]
    model = scene.committee.gate if member == GATE_INDEX else scene.committee.members[member]
    expected = model(preprocessor.transform_inputs(raw_inputs[None]))[:, 0]
    if scene.dataset.classes:
        assert np.exp(net_input) / np.exp(net_input).sum() == pytest.approx(
            expected[expected > 0], abs=2e-3
        )
    else:
        assert net_input == pytest.approx(preprocessor.to_target_units(expected), abs=2e-3)


def test_printed_tree_rules_reproduce_predictions():
    scene = Scene(
        train_experiment("speech", machine="adaboost", members=3, tree_depth=3),
        View(member_index=2),
    )
    _, table = build_tab_blocks(scene, "map", "inside")
    dataset = scene.dataset
    predictions = scene.committee.members[2](scene.train_rows.x).argmax(axis=0)
    for (f1, f2), prediction in zip(
        dataset.x[scene.fold.split.train_indices], predictions, strict=True
    ):
        matching_rules = [
            row for row in table.rows if eval(row.cells[0].replace("≤", "<="), {"F1": f1, "F2": f2})
        ]
        assert [row.cells[1] for row in matching_rules] == [dataset.classes[prediction]]


def test_informative_input_has_highest_permutation_importance():
    x = np.random.default_rng(0).standard_normal((400, 80))
    scene = Scene(
        train_experiment(make_dataset(x, x[:, 71] > 0), machine="single", hidden=0),
        View(member_index=0),
    )
    figure = build_tab_blocks(scene, "map", "inside")[1]
    largest_bar, second_bar = figure.layers[0].boxes[:2]
    assert figure.y_axis.ticks[0][1] == "x71"
    assert largest_bar.x_range[1] > 3 * second_bar.x_range[1]
