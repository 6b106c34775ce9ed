"""The explanation tabs, through real clicks."""

from moe_studio.figures.spec.description import Figure


def test_clicking_importance_bar_shows_its_partial_dependence(user):
    page = user.explore_page
    user.select_tab(page.diagnostics_panel, "Importance")
    (plot,) = page.diagnostics_panel.blocks_view.plots
    ticks = plot.figure.y_axis.ticks
    assert {name for _, name in ticks} == {column.name for column in user.workspace.dataset.columns}
    for position, name in reversed(ticks):
        x = plot.figure.x_axis.limits[1] / 2
        user.click(plot.viewport(), user.to_pixel_position(plot, x, position))
        (figure,) = page.curves_panel.blocks_view.blocks
        assert figure.title == f"Partial dependence on {name}"


def test_clicking_point_shows_contributions(user):
    row_index, pixel = user.find_rightmost_point()
    user.click(user.map_plot.viewport(), pixel)
    _, figure, table, _ = user.explore_page.diagnostics_panel.blocks_view.blocks
    assert isinstance(figure, Figure)
    values = {float(row.cells[1]) for row in table.rows[1:-1]}
    assert values == set(user.workspace.dataset.x[row_index])


def test_explanations_are_added_to_report(user):
    page = user.explore_page
    user.select_tab(page.diagnostics_panel, "Importance")
    user.add_to_report(page.diagnostics_panel)
    user.select_tab(page.curves_panel, "Partial dependence")
    user.add_to_report(page.curves_panel)
    dependence_title = page.curves_panel.blocks_view.blocks[0].title
    user.click(user.map_plot.viewport(), user.find_rightmost_point()[1])
    user.add_to_report(page.diagnostics_panel)
    titles = {item.title for item in user.workspace.state.report.items}
    assert titles >= {"Permutation importance", dependence_title, "Contributions to one prediction"}
    assert not user.workspace.error_message
