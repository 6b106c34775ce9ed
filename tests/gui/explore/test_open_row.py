"""Tests that double-clicking a row explains its prediction in a fold that holds it out."""

import numpy as np
import pytest

from moe_studio.figures.spec.description import Points
from tests.gui.user import LEFT_BUTTON
from tests.helpers import make_dataset


@pytest.fixture
def kfold_user(user):
    """A user whose run has two repeats of three folds, each with one fully grown tree."""
    user.workspace.update_settings(
        machine="bagging", members=1, protocol="kfold", folds=3, repeats=2
    )
    user.select_option(user.explore_page.settings_panel.dataset_combo, "moons")
    return user


def double_click_table_row(user, row_index):
    user.open_page("Data")
    cells_view = user.window.data_page.cells_view
    index = cells_view.model().index(row_index, 0)
    cells_view.scrollTo(index)
    position = cells_view.visualRect(index).center()
    user.click(cells_view.viewport(), position)
    user.qtbot.mouseDClick(cells_view.viewport(), LEFT_BUTTON, pos=position)
    user.wait_until_idle()
    return get_explanation(user)


def get_explanation(user):
    assert user.frame.panels["diagnostics"].selected_tab_key == "row"
    return user.frame.panels["diagnostics"].blocks[0].text


def test_table_row_opens_in_the_holdout_fold_of_the_current_repeat(kfold_user):
    user = kfold_user
    user.select_option(user.explore_page.curves_panel.timeline.fold_combo, 3)
    fold = user.workspace.run.folds[5]
    row = fold.split.holdout_indices[fold.compute_row_losses().argmax()]
    assert fold.compute_row_losses().any()
    explanation = double_click_table_row(user, int(row))
    assert user.explore_page.curves_panel.timeline.fold_combo.currentData() == 5
    assert "which is wrong" in explanation
    assert "Fold 6 did not train on this row." in explanation


def test_map_row_opens_in_its_holdout_fold_on_double_click_only(kfold_user):
    user = kfold_user
    folds = user.workspace.run.folds
    points = next(layer for layer in user.map_plot.figure.layers if isinstance(layer, Points))
    index = np.where(
        np.isin(points.row_indices, folds[0].split.train_indices), points.x, -np.inf
    ).argmax()
    row = points.row_indices[index]
    expected_fold = 1 if row in folds[1].split.holdout_indices else 2
    user.click(
        user.map_plot.viewport(),
        user.to_pixel_position(user.map_plot, points.x[index], points.y[index]),
    )
    assert f"Fold 1 trained on this row; fold {expected_fold + 1} holds" in get_explanation(user)
    position = user.to_pixel_position(user.map_plot, points.x[index], points.y[index])
    user.qtbot.mouseDClick(user.map_plot.viewport(), LEFT_BUTTON, pos=position)
    user.wait_until_idle()
    user.qtbot.mouseRelease(user.map_plot.viewport(), LEFT_BUTTON, pos=position)
    user.wait_until_idle()
    assert (user.frame.scene.fold_index, user.frame.scene.view.row_index) == (expected_fold, row)


def test_row_in_no_holdout_set_reports_training_membership(kfold_user):
    user = kfold_user
    user.workspace.update_settings(protocol="holdout", repeats=1, train_rows=30)
    user.wait_until_idle()
    split = user.workspace.run.folds[0].split
    explanation = double_click_table_row(user, int(split.train_indices[0]))
    assert "Fold 1 trained on this row; no fold holds it out." in explanation
    unused_row = np.setdiff1d(
        np.arange(len(user.workspace.dataset.y)),
        np.concatenate([split.train_indices, split.holdout_indices]),
    )[0]
    explanation = double_click_table_row(user, int(unused_row))
    assert "(unused)" in explanation
    assert "Fold 1 neither trained nor tested on this row" in explanation


@pytest.mark.parametrize("is_regression", [False, True])
def test_probe_ring_surrounds_its_row_with_one_input(user, is_regression):
    x = np.arange(40.0)
    dataset = make_dataset(x[:, None], x**2 if is_regression else x > 20, is_regression)
    user.workspace.set_dataset(
        dataset, user.workspace.experiment.with_settings({"machine": "gradient", "members": 2})
    )
    user.wait_until_idle()
    user.select_tab(user.explore_page.map_panel, "Fit" if is_regression else "Decisions")
    user.select_tab(user.explore_page.curves_panel, "Working")
    row, position = user.find_rightmost_point()
    user.click(user.map_plot.viewport(), position)
    points = next(layer for layer in user.map_plot.figure.layers if isinstance(layer, Points))
    (index,) = np.flatnonzero(points.row_indices == row)
    ring = user.map_plot.figure.layers[-1]
    assert (ring.x[0], ring.y[0]) == pytest.approx((points.x[index], points.y[index]))
