"""Trees are drawn with their jumps at their thresholds, on the screen and in print."""

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as MatplotlibFigure
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter

from moe_studio.common.tasks import run_to_completion
from moe_studio.export.printing.layers import PrintStyle, draw_layers
from moe_studio.figures.frame import compose_frame
from moe_studio.figures.maps.grid import get_grid
from moe_studio.figures.maps.tree_grid import build_model_grid
from moe_studio.figures.scene.projection import Plane
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.spec.description import Line, Raster, Stroke
from moe_studio.gui.render.primitives.layers import build_pixel_transform, paint_layer
from tests.helpers import make_dataset, train_experiment

#: The midpoints of the gaps between the two groups of values on each axis.
X_THRESHOLD, Y_THRESHOLD = -1.795, 0.6
X_VALUES, Y_VALUES = [-6, -3, -1.8, -1.79, 1, 4], [-2, 0.5, 0.7, 3]
TREE_MACHINES = ["bagging", "forest", "adaboost", "gradient"]


def train_on_corner(machine, input_count=2, regression=False):
    """Train on a target that is 1 where each input exceeds its threshold, and 0 elsewhere."""
    x = np.array([(x, y) for x in X_VALUES for y in Y_VALUES] * 20)[:, :input_count]
    y = (x > [X_THRESHOLD, Y_THRESHOLD][:input_count]).all(axis=1)
    dataset = make_dataset(x, y.astype(float), regression)
    return train_experiment(
        dataset, machine=machine, member="tree", members=6, tree_depth=2, protocol="all"
    )


def compose_map(run, tab_key, **view_fields):
    frame = run_to_completion(compose_frame(run, View(tab_keys={"map": tab_key}, **view_fields)))
    assert frame.panels["map"].selected_tab_key == tab_key
    return frame, frame.panels["map"].blocks[0]


def assert_lines_follow_thresholds(layers, thresholds=(X_THRESHOLD, Y_THRESHOLD)):
    lines = [layer for layer in layers if isinstance(layer, Line)]
    assert lines
    for line in lines:
        starts = np.column_stack([line.x[:-1], line.y[:-1]])
        ends = np.column_stack([line.x[1:], line.y[1:]])
        is_segment = np.isfinite(starts + ends).all(axis=1)
        assert is_segment.any()
        is_on_threshold = np.isclose([starts, ends], thresholds, atol=1e-5)
        assert is_on_threshold.all(axis=0).any(axis=1)[is_segment].all()


@pytest.mark.parametrize("input_count", [1, 2])
@pytest.mark.parametrize("machine", TREE_MACHINES)
def test_class_boundaries_lie_on_thresholds(machine, input_count):
    run = train_on_corner(machine, input_count)
    frame, figure = compose_map(run, "decisions")
    assert_lines_follow_thresholds(figure.layers)
    assert_lines_follow_thresholds(frame.thumbnails[0].layers)
    assert_lines_follow_thresholds(compose_map(run, "member", member_index=0)[1].layers)


@pytest.mark.parametrize(
    ("machine", "tab_key"),
    [("bagging", "boundaries"), ("adaboost", "weights")],
)
def test_member_boundaries_lie_on_thresholds(machine, tab_key):
    assert_lines_follow_thresholds(compose_map(train_on_corner(machine), tab_key)[1].layers)


def test_filtering_subset_boundary_lies_on_the_threshold_of_its_member():
    run = train_on_corner("filtering", input_count=1)
    fold = run.folds[0]
    threshold = fold.preprocessor.to_data_units(fold.model.members[0].threshold[None, :1]).item()
    assert_lines_follow_thresholds(compose_map(run, "subsets")[1].layers, (threshold, np.inf))


def test_regression_contours_lie_on_thresholds():
    run = train_on_corner("gradient", regression=True)
    assert_lines_follow_thresholds(compose_map(run, "fit")[1].layers)


@pytest.mark.parametrize("machine", ["forest", "gradient"])
def test_regression_steps_are_vertical(machine):
    frame, figure = compose_map(train_on_corner(machine, 1, regression=True), "fit")
    lines = [layer for layer in figure.layers if isinstance(layer, Line)]
    for line in [*lines, *frame.thumbnails[0].layers]:
        (jump,) = np.flatnonzero(np.abs(np.diff(line.y)) > 1e-4)
        assert line.x[jump : jump + 2] == pytest.approx([X_THRESHOLD] * 2, abs=1e-5)


def test_stacking_boundary_lies_on_the_thresholds_of_its_tree():
    dataset = train_on_corner("bagging").dataset
    run = train_experiment(dataset, machine="stacking", epochs=2, protocol="all")
    assert run.folds[0].model.mixing_weights[-1, 1] > 0.9
    (line,) = (
        layer for layer in compose_map(run, "decisions")[1].layers if isinstance(layer, Line)
    )
    assert np.nanmin(np.hypot(line.x - X_THRESHOLD, line.y - Y_THRESHOLD)) < 1e-3
    assert (np.nanmin(line.x), np.nanmin(line.y)) == pytest.approx((-1.795, 0.6), abs=1e-3)


def test_oblique_boundary_is_not_shifted_towards_the_less_certain_side():
    scene = Scene(train_on_corner("bagging", 2), View(plane=Plane("lda")))
    grid = build_model_grid(scene, scene.committee.members)
    is_right = np.tile(np.arange(len(grid.x_centres)) >= 50, len(grid.y_centres))
    probability = np.where(is_right, 0.52, 0)
    line = grid.build_boundary_line(np.stack([1 - probability, probability]), Stroke("foreground"))
    assert line.x[np.isfinite(line.x)] == pytest.approx(grid.x_centres[49:51].mean())


@pytest.mark.parametrize(("members", "max_mismatch"), [(1, 0), (40, 0.01)])
def test_cells_have_the_class_that_the_trees_predict(members, max_mismatch):
    scene = Scene(
        train_experiment("speech", machine="forest", members=members, protocol="holdout"), View()
    )
    grid = build_model_grid(scene, scene.committee.members)
    assert grid.x.shape[1] <= get_grid(scene).x.shape[1]
    points = np.random.default_rng(0).uniform(*np.transpose(grid.view_limits), (3000, 2)).T
    columns, rows = (np.searchsorted(grid.edges[axis], points[axis]) - 1 for axis in (0, 1))
    cell_classes = scene.committee(grid.x).argmax(axis=0)[rows * len(grid.x_centres) + columns]
    expected = scene.committee(scene.projection.inverse_transform(points)).argmax(axis=0)
    assert (cell_classes != expected).mean() <= max_mismatch


def render_on_screen(raster, size):
    image = QImage(size, size, QImage.Format.Format_RGBA8888)
    image.fill("white")
    with QPainter(image) as painter:
        paint_layer(
            painter, raster, build_pixel_transform(raster.view_limits, QRectF(image.rect()))
        )
    return np.array(image.constBits()).reshape(size, size, 4)


def render_in_print(raster, size):
    figure = MatplotlibFigure((1, 1), size)
    axes = figure.add_axes((0, 0, 1, 1))
    draw_layers(axes, [raster], PrintStyle([], False, 1))
    axes.set(xlim=raster.view_limits[0], ylim=raster.view_limits[1])
    axes.set_axis_off()
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())


@pytest.mark.parametrize("render", [render_on_screen, render_in_print])
def test_background_changes_colour_at_the_thresholds(qapp, render):
    raster = compose_map(train_on_corner("bagging"), "decisions")[1].layers[0]
    size = 1000
    assert isinstance(raster, Raster)
    pixels = render(raster, size)
    rows, columns = np.nonzero((pixels == pixels[0, -1]).all(axis=2))
    assert len(rows) == (rows.max() + 1) * (size - columns.min())  # A rectangle.
    assert abs(columns.min() - np.interp(X_THRESHOLD, raster.view_limits[0], (0, size))) <= 1
    assert abs(rows.max() + 1 - np.interp(Y_THRESHOLD, raster.view_limits[1], (size, 0))) <= 1


def test_background_outside_the_device_draws_nothing(qapp):
    raster = compose_map(train_on_corner("bagging"), "decisions")[1].layers[0]
    image = QImage(20, 20, QImage.Format.Format_RGBA8888)
    image.fill("white")
    with QPainter(image) as painter:
        paint_layer(
            painter, raster, build_pixel_transform(((50, 60), (50, 60)), QRectF(image.rect()))
        )
    assert (np.array(image.constBits()) == 255).all()
