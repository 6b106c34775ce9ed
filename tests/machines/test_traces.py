"""The shortcuts that measure a model's steps, compared with evaluating its whole committee."""

import numpy as np
import pytest

from moe_studio.learning.networks.radial_basis import RadialBasis
from moe_studio.learning.tree import DecisionTree
from moe_studio.machines.stacking import TRACE_BATCH_STEPS
from tests.helpers import make_random_rows, train_experiment


def count_evaluated_rows(monkeypatch, member_class):
    """Return a list that receives the row count of each call of a `member_class` instance."""
    row_counts = []
    original_call = member_class.__call__

    def record_call(member, x):
        row_counts.append(x.shape[1])
        return original_call(member, x)

    monkeypatch.setattr(member_class, "__call__", record_call)
    return row_counts


@pytest.mark.parametrize(
    ("data", "settings"),
    [
        ("speech", {"machine": "forest", "members": 41}),
        ("sonar", {"machine": "forest", "members": 40, "tree_depth": 2}),
        ("moons", {"machine": "bagging", "members": 30, "combine": "vote"}),
        ("moons", {"machine": "bagging", "members": 12, "member": "linear"}),
        ("moons", {"machine": "bagging", "members": 1}),
        ("mcycle", {"machine": "forest", "members": 10}),
        ("speech", {"machine": "gradient", "members": 5}),
        ("mcycle", {"machine": "gradient", "members": 5}),
    ],
)
def test_last_step_row_losses_match_whole_committee(data, settings):
    for fold in train_experiment(data, **settings).folds:
        _, rows = fold.prepare_rows()
        step_count = fold.model.step_count
        outputs = fold.model.build_committee(step_count - 1)(rows.x)
        if rows.class_count:
            expected = outputs.argmax(axis=0) != rows.y
        else:
            expected = (rows.target_scale * (outputs[0] - rows.y)) ** 2
        np.testing.assert_allclose(fold.measure().holdout_trace.row_losses, expected, rtol=1e-6)
        curve = fold.model.compute_trace(slice(0, step_count), rows).error
        assert fold.measure().error == pytest.approx(curve[-1])


def test_forest_skips_decided_rows_and_reuses_row_losses(monkeypatch):
    fold = train_experiment("moons", machine="forest", members=60).folds[0]
    _, rows = fold.prepare_rows()
    row_counts = count_evaluated_rows(monkeypatch, DecisionTree)
    fold.compute_row_losses()
    assert row_counts == []
    fold.model.compute_trace(slice(59, 60), rows)
    assert sum(row_counts) < 0.75 * 60 * len(rows)


def test_stacking_trace_evaluates_fixed_members_once_per_batch(monkeypatch):
    model = train_experiment("moons", machine="stacking", epochs=20).folds[0].model
    rows = make_random_rows(np.random.default_rng(0), 6000, 2, 2, np.float32)
    steps = range(2, 2 + model.get_trace_batch_size(len(rows)))
    expected = [rows.compute_error(model.build_committee(step)(rows.x)) for step in steps]
    tree_row_counts = count_evaluated_rows(monkeypatch, DecisionTree)
    basis_row_counts = count_evaluated_rows(monkeypatch, RadialBasis)
    trace = model.compute_trace(slice(steps.start, steps.stop), rows)
    np.testing.assert_allclose(trace.error, expected)
    assert len(steps) == TRACE_BATCH_STEPS
    assert tree_row_counts == basis_row_counts == [6000]


@pytest.mark.parametrize("row_count", [1, 300])
@pytest.mark.parametrize("steps", [slice(0, 12), slice(11, 12)])
def test_hard_gate_error_curve_matches_whole_committee(steps, row_count):
    fold = train_experiment("vowels", machine="fuzzy", experts=4, epochs=12).folds[0]
    rows = fold.prepare_rows()[1].select_rows(slice(row_count))
    expected = (fold.model.build_committee(steps)(rows.x).argmax(axis=1) != rows.y).mean(axis=1)
    np.testing.assert_array_equal(fold.model.compute_trace(steps, rows).error, expected)
