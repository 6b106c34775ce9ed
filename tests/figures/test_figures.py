"""The numbers, layers and captions of single figures and tables."""

import dataclasses
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import confusion_matrix

from moe_studio.common.tasks import run_to_completion
from moe_studio.experiment.summary import summarise_run
from moe_studio.figures.export_figure import PRINT_DETAIL_SCALE
from moe_studio.figures.frame import compose_frame
from moe_studio.figures.machines.fuzzy import build_partition_tab
from moe_studio.figures.machines.mixture import build_experts_tab
from moe_studio.figures.maps import grid as grid_module
from moe_studio.figures.maps.classification import build_decisions_tab
from moe_studio.figures.maps.grid import get_bayes_predictions
from moe_studio.figures.scene.projection import Plane
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.shared import bound
from moe_studio.figures.shared.bound_chart import TermBar, TotalBar, build_bound_chart
from moe_studio.figures.shared.headline import ErrorEstimate
from moe_studio.figures.shared.row_details import build_row_details
from moe_studio.figures.shared.scores import build_confusion_tab
from moe_studio.figures.spec.description import Boxes, Points, Stroke, ViewChanges
from moe_studio.figures.spec.formatting import format_tick
from tests.helpers import make_dataset, train_experiment


@pytest.fixture(scope="module")
def run():
    return train_experiment("vowels")


@pytest.mark.parametrize(
    ("kind", "reference_type"), [("pca", PCA), ("lda", LinearDiscriminantAnalysis)]
)
def test_projection_matches_scikit_learn(run, kind, reference_type):
    scene = Scene(run, View(plane=Plane(kind)))
    x = scene.train_rows.x
    expected = reference_type(n_components=2).fit(x.T, scene.train_rows.y).transform(x.T).T
    actual = scene.projection.transform(x)
    for axis in range(2):
        assert abs(np.corrcoef(actual[axis], expected[axis])[0, 1]) > 0.9999
    np.testing.assert_allclose(
        scene.projection.transform(scene.projection.inverse_transform(actual)), actual, atol=1e-4
    )


def test_input_plane_uses_data_units(run):
    (figure,) = build_decisions_tab(
        Scene(run, View(plane=Plane("inputs", "F3", "F0"), layer_overrides={"background": True}))
    )
    points = next(layer for layer in figure.layers if isinstance(layer, Points))
    np.testing.assert_allclose(
        [points.x, points.y], run.dataset.x[points.row_indices][:, [3, 0]].T, 1e-5
    )
    assert (figure.x_axis.label, figure.y_axis.label) == ("F3 (Hz)", "F0 (Hz)")
    assert "slice" in figure.caption


def test_rings_count_full_space_misclassifications_on_slice(run):
    scene = Scene(run, View())
    rings = [layer for layer in build_decisions_tab(scene)[0].layers if isinstance(layer, Points)][
        1
    ]
    assert len(rings.x) == round(scene.measurement.error * len(scene.holdout_rows))


def test_map_subsamples_rows_until_zoomed_in(run, monkeypatch):
    monkeypatch.setattr(grid_module, "MAX_PLOTTED_ROWS", 500)
    full_scene = Scene(run, View(view_limits=((-50, 50), (-50, 50))))
    zoomed_scene = Scene(run, View(view_limits=((-0.5, 0.5), (-0.5, 0.5))))
    assert "500 of 1,520 rows" in build_partition_tab(full_scene)[0].caption
    plotted_rows = grid_module.get_plotted_rows(zoomed_scene)
    assert len(plotted_rows.row_indices) == plotted_rows.in_view_count > 0


def test_boundary_lies_where_scores_are_equal():
    grid = grid_module.get_grid(Scene(train_experiment("speech", epochs=1), View()))
    cell_x = np.tile(grid.x_centres, len(grid.y_centres))
    line = grid.build_boundary_line(np.stack([cell_x - 700, 0 * cell_x]), Stroke("foreground"))
    np.testing.assert_allclose(line.x[~np.isnan(line.x)], 700)


@pytest.mark.parametrize("shows_mean", [False, True])
def test_bars_and_table_sum_to_bound(run, shows_mean):
    summary = summarise_run(run, 7)
    figure, _, table = bound.build_bound_tab(Scene(run, View(shows_mean=shows_mean, divisor=7)))
    record = summary if shows_mean else summary["folds"][0]
    name_by_y = dict(figure.y_axis.ticks)
    labels = {name_by_y[label.y]: label.text for label in figure.layers[-1].labels}
    for column, name in enumerate(("original", "corrected", "effective"), -3):
        expected = f"{100 * record['bound'][name]:.1f}"
        assert labels[f"{name.capitalize()} bound"] == table.rows[-1].cells[column] == expected
    term_names = ["Expert 1", "Expert 2", "Expert 3", "Gate"]
    assert [labels[name] for name in term_names] == [row.cells[-2] for row in table.rows[:-1]]
    assert labels["Measured error"] == f"{100 * record['error']:.1f}"
    boxes = next(layer for layer in figure.layers if isinstance(layer, Boxes)).boxes
    term_boxes = [box for box in boxes if box.member_index is not None]
    assert sum(np.ptp(box.x_range) for box in term_boxes) == pytest.approx(
        100 * record["bound"]["corrected"]
    )


@pytest.mark.parametrize("penalty", [0.0, 0.05, 0.4, 3.0])
def test_large_bound_does_not_compress_other_bars(penalty):
    terms = [TermBar("Network", 0, "first", 1, 0.1, penalty)]
    totals = [TotalBar("Corrected", "first", 0.1 + penalty), TotalBar("Original", "second", 20.0)]
    figure = build_bound_chart("", terms, totals, ErrorEstimate(0.08, 0.06, 0.1, True), "")
    assert figure.x_axis.limits[1] < 2 * 100 * min(0.1 + penalty, 1)
    assert all(box.x_range[1] < figure.x_axis.limits[1] for box in figure.layers[0].boxes)
    assert "2000.0" in [label.text for label in figure.layers[-1].labels]
    assert "off the scale" in [key.label for key in figure.legend]


@pytest.mark.parametrize(
    ("bounds", "is_interval", "expected_text", "expected_variant"),
    [
        ((0.5, 0.25), True, "corrected one holds, 5.0 points above", "good"),
        ((1.7, 0.25), True, "original bound is vacuous", "warning"),
        ((0.5, 0.18), True, "exceeded by 2.0 points (still inside", "bad"),
        ((0.5, 0.10), True, "exceeded by 10.0 points (outside", "bad"),
        ((0.5, 0.10), False, "exceeded by 10.0 points.", "bad"),
    ],
)
def test_verdict_compares_bounds_with_error(bounds, is_interval, expected_text, expected_variant):
    verdict = bound.compare_bounds_with_error(*bounds, ErrorEstimate(0.2, 0.15, 0.26, is_interval))
    assert expected_text in verdict.text
    assert verdict.variant == expected_variant


def test_confusion_matrix_matches_scikit_learn(run):
    scene = Scene(run, View())
    expected = confusion_matrix(
        scene.holdout_rows.y, scene.committee(scene.holdout_rows.x).argmax(axis=0)
    )
    (table,) = build_confusion_tab(scene)
    assert [list(map(int, row.cells[1:])) for row in table.rows] == expected.tolist()


@pytest.mark.parametrize("kind", ["mixture", "fuzzy"])
def test_fold_mean_matches_experts_by_assigned_rows(kind):
    """The data have three distant clusters with 20, 30 and 50 % of the rows, numbered randomly."""
    rng = np.random.default_rng(0)
    cluster_indices = np.repeat(range(3), [60, 90, 150])
    x = np.array([[0, 9], [9, 0], [-6, -6]])[cluster_indices] + rng.standard_normal((300, 2))
    run = train_experiment(
        make_dataset(x, cluster_indices), machine=kind, experts=3, repeats=5, epochs=2
    )
    scene = Scene(run, View(shows_mean=True))
    for fold, matched_indices in zip(run.folds, scene.matched_expert_indices, strict=True):
        assert (
            matched_indices[fold.assign_experts()] == run.folds[0].assign_experts()
        ).mean() > 0.95
    if kind == "mixture":
        assert len({tuple(indices) for indices in scene.matched_expert_indices}) > 1
        row_percentages = sorted(
            float(row.cells[1]) for row in build_experts_tab(scene)[1].rows[:3]
        )
        assert row_percentages == pytest.approx([20, 30, 50], abs=2)


def test_voting_committee_has_no_member_probabilities_or_gate_parameters():
    run = train_experiment("speech", combine="vote", epochs=5)
    model = run.folds[0].model
    assert model.parameter_count == sum(expert.parameter_count for expert in model.experts)
    for voting_run in (run, train_experiment("speech", machine="adaboost", members=3)):
        description, predictions_table = build_row_details(Scene(voting_run, View()), 0)
        assert {row.cells[-1] for row in predictions_table.rows} <= set(voting_run.dataset.classes)
        assert "% of the vote" in description.text


@given(st.floats(-1e15, 1e15), st.floats(1e-3, 1e9))
def test_adjacent_tick_labels_are_distinct(start, step):
    step = max(step, abs(start) * 1e-12)
    values = [start, start + step]
    assert [float(format_tick(value, 5 * step)) for value in values] == pytest.approx(
        values, abs=step / 20, rel=0
    )


def test_bayes_predictions_at_print_resolution_use_under_50_mb():
    scene = Scene(train_experiment("spirals", epochs=1), View(), PRINT_DETAIL_SCALE)
    tracemalloc.start()
    get_bayes_predictions(scene)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 50e6


@pytest.mark.parametrize(("data", "has_background"), [("sonar", False), ("moons", True)])
def test_background_is_visible_by_default_only_if_slice_is_representative(data, has_background):
    (figure,) = build_decisions_tab(Scene(train_experiment(data), View()))
    assert any(hasattr(layer, "pixels") for layer in figure.layers) == has_background


def test_thumbnail_note_counts_omitted_members():
    frame = run_to_completion(
        compose_frame(train_experiment("moons", machine="average", members=20, epochs=2), View())
    )
    assert (len(frame.thumbnails), frame.thumbnail_note) == (16, "First 16 of 20")


def test_link_view_changes_are_view_fields():
    view_fields = {field.name for field in dataclasses.fields(View)}
    assert ViewChanges.__optional_keys__ - view_fields == {"index"}


def test_out_of_range_row_selection_is_cleared(run):
    frame = run_to_completion(
        compose_frame(run, View(row_index=10**6, tab_keys={"diagnostics": "row"}))
    )
    assert frame.panels["diagnostics"].blocks[0].text.startswith("Click a point")
