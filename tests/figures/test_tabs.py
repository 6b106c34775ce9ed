"""Every tab of every machine kind builds valid blocks for every dataset shape."""

from dataclasses import replace

import numpy as np
import pytest

from moe_studio.common.tasks import run_to_completion
from moe_studio.figures.frame import compose_frame
from moe_studio.figures.scene.scene import View
from moe_studio.figures.shared.columns import compute_column_profile
from moe_studio.figures.spec.description import Figure, Points, Table
from moe_studio.machines import MACHINES
from tests.helpers import load_file_content, make_dataset, train_experiment

_rng = np.random.default_rng(0)
DATASETS = {
    "moons": "moons",
    "hastie": "hastie",
    "cleveland": "cleveland",
    "one input": make_dataset(_rng.standard_normal((40, 1)), np.arange(40) % 2),
    "26 classes": make_dataset(_rng.standard_normal((130, 3)), np.arange(130) % 26),
    "tiny and flat": make_dataset([[1, 0], [1, 0], [1, 0], [1, 5]], [0, 1, 0, 1]),
    "sine": "sine",
    "ethanol": "ethanol",
}
CASES = [
    pytest.param(kind, data, marks=() if data in ("moons", "sine") else pytest.mark.slow)
    for kind, machine in MACHINES.items()
    for data in DATASETS
    if not (machine.regression_error_message and data in ("sine", "ethanol"))
]


def iter_all_blocks(run, view):
    """Yield the blocks of every listed tab, after its pending tasks have finished."""
    panels = run_to_completion(compose_frame(run, view)).panels
    for tab_index in range(max(len(panel.tab_titles) for panel in panels.values())):
        tab_keys = {
            name: list(panel.tab_titles)[tab_index % len(panel.tab_titles)]
            for name, panel in panels.items()
        }
        frame = run_to_completion(compose_frame(run, replace(view, tab_keys=tab_keys)))
        if frame.has_pending_tasks:
            run_to_completion(frame.run_pending_tasks())
            frame = run_to_completion(compose_frame(run, frame.scene.view, frame))
        assert not frame.has_pending_tasks
        for panel in frame.panels.values():
            assert panel.blocks
            yield from panel.blocks


@pytest.mark.parametrize(("kind", "data"), CASES)
def test_every_tab_has_finite_figures_and_complete_tables(kind, data):
    run = train_experiment(DATASETS[data], machine=kind, epochs=8, members=3)
    node_experts = range(2) if kind == "hierarchical" else None
    # This view is panned to a region without rows.
    panned_view = View(
        step=2,
        shows_mean=True,
        member_index=0,
        node_experts=node_experts,
        view_limits=((900, 901), (900, 901)),
    )
    for view in (
        View(member_index=0, row_index=1, node_experts=node_experts),
        panned_view,
        View(step=-2, shows_mean=True, highlighted_member=0, fold_index=1),
    ):
        for block in iter_all_blocks(run, view):
            if isinstance(block, Figure):
                limits = np.array([block.x_axis.limits, block.y_axis.limits])
                assert np.isfinite(limits).all()
                assert (limits[:, 0] < limits[:, 1]).all()
                point_layers = [layer for layer in block.layers if isinstance(layer, Points)]
                assert all(np.isfinite(layer.x).all() for layer in point_layers)
            elif isinstance(block, Table):
                assert {len(row.cells) for row in block.rows} == {len(block.header)}
                assert not any("nan" in cell for row in block.rows for cell in row.cells)


def test_short_loss_curve_omits_points_of_expert_without_holdout_rows():
    x = np.array([[0], [1], [2], [3], [99], [1.5], [2.5]])  # The outlier forms its own region.
    dataset = replace(make_dataset(x, np.arange(7) % 2), holdout_mask=np.arange(7) > 4)
    run = train_experiment(dataset, experts=2, epochs=2)
    figures = [block for block in iter_all_blocks(run, View()) if isinstance(block, Figure)]
    loss_figure = next(figure for figure in figures if figure.title == "Loss")
    assert any(np.isnan(layer.y).all() for layer in loss_figure.layers)
    assert all(
        np.isfinite(layer.y).all() for layer in loss_figure.layers if isinstance(layer, Points)
    )


@pytest.mark.parametrize(("max_value", "bin_count"), [(9, 10), (19, 20), (59, 20), (99, 20)])
def test_uniform_integers_give_flat_histogram(max_value, bin_count):
    text = "mark,class\n" + "".join(
        f"{7 * index % (max_value + 1)},{'ab'[index % 2]}\n" for index in range(600)
    )
    loaded_data = load_file_content(text)
    bin_counts = compute_column_profile(
        loaded_data.table.columns[0], loaded_data.roles.columns[0], uses_exact_labels=False
    ).bin_counts
    assert bin_counts.tolist() == [600 // bin_count] * bin_count
