"""The worked gradient step is arithmetically right, and equals the update that training made."""

import numpy as np
import pytest

from moe_studio.figures.derivations.gradient_step import (
    GRADIENT_STEP_TABS,
    SETTINGS_HINT,
    build_gradient_step_hint,
)
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.spec.description import Derivation, Table, Text
from moe_studio.learning.training.job import split_weights_by_group
from tests.figures.helpers import build_tab_blocks, evaluate_expression, verify_derivations
from tests.helpers import train_experiment

LECTURE_SETTINGS = {"machine": "mixture", "objective": "squared", "optimiser": "gd", "epochs": 4}
CASES = [
    ("sine", {}),
    ("sine", {"member": "linear", "weight_decay": 0}),
    ("speech", {"experts": 5, "hidden": 2}),
    ("moons", {"outputs": "logistic", "weight_decay": 2}),
]


def build_gradient_step_blocks(scene):
    return [
        block for tab in GRADIENT_STEP_TABS for block in build_tab_blocks(scene, "curves", tab.key)
    ]


def select_blocks(blocks, block_type):
    return [block for block in blocks if isinstance(block, block_type)]


def parse_result(step):
    return evaluate_expression(step.expression.rpartition(" = ")[2])


@pytest.mark.parametrize(("data", "settings"), CASES)
def test_every_update_equals_change_made_by_training(data, settings):
    run = train_experiment(data, **LECTURE_SETTINGS, **settings)
    model = run.folds[0].model
    changes = model.snapshots.weights[2] - model.snapshots.weights[1]
    expert_changes, gate_changes = split_weights_by_group(model.groups, changes)
    blocks = build_gradient_step_blocks(Scene(run, View(step=1, member_index=1)))
    for table, expected in zip(
        select_blocks(blocks, Table), (gate_changes[0], expert_changes[1]), strict=True
    ):
        assert np.abs(expected).max() > 1e-4
        updates = [float(row.cells[-1]) for row in table.rows]
        np.testing.assert_allclose(updates, expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(("data", "settings"), CASES)
def test_selected_weight_is_derived_with_correct_arithmetic(data, settings):
    run = train_experiment(data, **LECTURE_SETTINGS, **settings)
    for table_index, table in enumerate(
        select_blocks(build_gradient_step_blocks(Scene(run, View())), Table)
    ):
        for row in (table.rows[0], table.rows[-1]):
            blocks = build_gradient_step_blocks(Scene(run, View(**row.link.view_changes)))
            verify_derivations(blocks)
            derivation = select_blocks(blocks, Derivation)[table_index - 2]
            assert derivation.title.endswith(row.cells[0])
            update, change = map(parse_result, derivation.steps[-2:])
            assert update == float(row.cells[-1])
            assert update == pytest.approx(change, rel=2e-3, abs=2e-6)


def test_error_is_summed_training_loss():
    run = train_experiment("sine", **LECTURE_SETTINGS, weight_decay=0)
    scene = Scene(run, View(step=2))
    rows = scene.train_rows
    expected = 0.5 * np.square(scene.committee(rows.x) - rows.targets).sum()
    error_step = build_gradient_step_blocks(scene)[0].steps[-2]
    assert parse_result(error_step) == pytest.approx(expected, abs=1e-3)


def test_other_optimiser_gets_hint():
    run = train_experiment("sine", **(LECTURE_SETTINGS | {"optimiser": "rprop"}))
    scene = Scene(run, View())
    assert build_gradient_step_hint(scene) == [Text(SETTINGS_HINT, "muted")]
    assert not any(tab.is_applicable(scene) for tab in GRADIENT_STEP_TABS)
