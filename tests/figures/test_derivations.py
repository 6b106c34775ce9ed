"""Each number in a Working tab follows from earlier ones, and agrees with the other views."""

import numpy as np
import pytest

from moe_studio.experiment.summary import summarise_run
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.spec.description import Derivation, Table
from tests.figures.helpers import (
    build_tab_blocks,
    evaluate_expression,
    list_diagram_texts,
    verify_derivations,
)
from tests.helpers import make_dataset, train_experiment


def build_derivation_blocks(scene):
    return build_tab_blocks(scene, "curves", "working")


def find_table(blocks, title):
    return next(block for block in blocks if isinstance(block, Table) and block.title == title)


def parse_result(lines, prefix):
    return evaluate_expression(
        next(line for line in lines if line.startswith(prefix)).split(" = ")[-1]
    )


def test_m_step_shows_responsibilities_of_preceding_e_step():
    run = train_experiment(
        "tone",
        machine="mixture",
        member="linear",
        experts=2,
        start="random",
        optimiser="em",
        epochs=3,
        protocol="all",
    )
    model = run.folds[0].model
    rows = run.folds[0].prepare_rows()[0]
    expected = model.compute_responsibilities(2, rows)
    assert np.abs(expected - model.compute_responsibilities(3, rows)).max() > 0.1
    for index in range(0, len(rows), 15):
        scene = Scene(run, View(step=2, row_index=int(run.folds[0].split.train_indices[index])))
        blocks = build_derivation_blocks(scene)
        actual = [float(row.cells[-1]) for row in find_table(blocks, "The responsibilities").rows]
        assert actual == pytest.approx(expected[:, index], abs=6e-4)
        verify_derivations(blocks)


def test_regression_derivation_shows_reported_sigma():
    run = train_experiment("mcycle", machine="mixture", epochs=10)
    responsibilities = find_table(
        build_derivation_blocks(Scene(run, View(row_index=3))), "The responsibilities"
    )
    actual = [float(row.cells[responsibilities.header.index("σ")]) for row in responsibilities.rows]
    expected = [expert["sd"] for expert in summarise_run(run)["folds"][0]["experts"]]
    assert actual == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("top_k", [None, 1, 2])
@pytest.mark.parametrize("target", ["number", "softmax", "logistic"])
def test_row_log_likelihoods_sum_to_reported_total(top_k, target):
    x = np.random.default_rng(0).standard_normal((18, 2))
    is_regression = target == "number"
    dataset = make_dataset(
        x, 50 + 9 * x.prod(axis=1) if is_regression else np.arange(18) % 3, is_regression
    )
    outputs = "softmax" if is_regression else target
    run = train_experiment(
        dataset, machine="mixture", top_k=top_k, outputs=outputs, epochs=5, protocol="all"
    )
    expected = summarise_run(run)["folds"][0]["log_likelihood"]
    lines_by_row = [
        verify_derivations(build_derivation_blocks(Scene(run, View(row_index=row))))
        for row in range(18)
    ]
    assert sum(parse_result(lines, "ln(") for lines in lines_by_row) == pytest.approx(
        expected, abs=0.01
    )
    assert parse_result(lines_by_row[0], "Σ ln L") == pytest.approx(expected, abs=0.005)


def test_top_one_logit_of_absent_class_is_not_shown():
    x = np.random.default_rng(0).standard_normal((21, 2))
    run = train_experiment(
        make_dataset(x, np.array([0, 1] * 10 + [2])), machine="mixture", top_k=1, epochs=3
    )
    fold_index = next(
        index for index, fold in enumerate(run.folds) if not fold.model.class_mask.all()
    )
    scene = Scene(run, View(fold_index=fold_index, row_index=0))
    (diagram,) = build_tab_blocks(scene, "map", "diagram")
    texts = list_diagram_texts(diagram)
    assert not [
        text
        for text in texts + verify_derivations(build_derivation_blocks(scene))
        if "00000000" in text
    ]


@pytest.mark.parametrize("muted_members", [(), (1,)])
def test_multiclass_adaboost_shows_samme_and_normalised_votes(muted_members):
    scene = Scene(
        train_experiment("speech", machine="adaboost", members=3), View(muted_members=muted_members)
    )
    blocks = build_derivation_blocks(scene)
    lines = verify_derivations(blocks)
    names = [step.name for block in blocks if isinstance(block, Derivation) for step in block.steps]
    assert "½" not in " ".join([*lines, *names, *blocks[0].header])
    votes = np.delete(scene.model.vote_weights, muted_members)
    assert parse_result(lines, "Σ α") == pytest.approx(votes.sum(), abs=5e-4)
    assert parse_result(lines, "w₁") == pytest.approx(votes[0] / votes.sum(), abs=5e-4)
    right_factor, wrong_factor = (parse_result([line], "") for line in lines[3:5])
    for row in find_table(blocks, "Sample weights before and after").rows:
        outcome, weight_before, weight_after = row.cells[-3:]
        factor = wrong_factor if outcome == "wrong" else right_factor
        assert float(weight_after) == pytest.approx(float(weight_before) * factor, rel=2e-3)


def test_binary_gradient_boosting_is_shown_in_log_odds():
    run = train_experiment("moons", machine="gradient", members=1)
    fold = run.folds[0]
    rows = fold.prepare_rows()[0]
    fraction = rows.y.mean()
    initial_value = np.log(fraction / (1 - fraction))
    leaves = fold.model.members[0].predict_output_indices(rows.x)
    for index in np.unique(leaves, return_index=True)[1]:
        leaf_value = (rows.y[leaves == leaves[index]].mean() - fraction) / (
            fraction * (1 - fraction)
        )
        scene = Scene(run, View(row_index=int(fold.split.train_indices[index]), member_index=0))
        lines = verify_derivations(build_derivation_blocks(scene))
        assert parse_result(lines, "F₀") == pytest.approx(initial_value, abs=5e-4)
        assert parse_result(lines, "v =") == pytest.approx(leaf_value, abs=5e-4)
        assert parse_result(lines, "y =") == pytest.approx(
            initial_value + 0.1 * leaf_value, abs=5e-4
        )
        (rule,) = (row for row in build_tab_blocks(scene, "map", "inside")[-1].rows if row.is_bold)
        assert float(rule.cells[-1]) == pytest.approx(leaf_value, abs=5e-4)
        (diagram,) = build_tab_blocks(scene, "map", "diagram")
        texts = list_diagram_texts(diagram)
        assert evaluate_expression(texts[texts.index("log-odds") + 1]) == pytest.approx(
            leaf_value, abs=5e-4
        )
