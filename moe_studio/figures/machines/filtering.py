"""Figures for boosting by filtering: the three subsets, the rows consumed, and the bound."""

from typing import cast

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.formatting import format_count
from moe_studio.figures.derivations.tab import SUM_DERIVATION_TAB
from moe_studio.figures.diagram.machine import create_diagram_tab_specs
from moe_studio.figures.diagram.style import DiagramStyle
from moe_studio.figures.maps.classification import BOUNDARY_STROKE, build_class_background
from moe_studio.figures.maps.grid import MAX_PLOTTED_ROWS, get_plotted_rows
from moe_studio.figures.maps.rows import build_class_keys, build_map_figure, get_marker_size
from moe_studio.figures.maps.thumbnails import (
    MAX_THUMBNAIL_ROWS,
    THUMBNAIL_MARKER_SIZE,
    build_thumbnail_points,
)
from moe_studio.figures.maps.tree_grid import build_model_grid
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import MachineFigures, TabSpec
from moe_studio.figures.shared.bars import build_error_bar_chart
from moe_studio.figures.shared.curves import CURVE_WIDTH, build_integer_axis
from moe_studio.figures.shared.tabs import (
    CONFUSION_AND_FOLDS_TABS,
    ERROR_TAB,
    MAP_TABS,
    SCORES_AND_ROW_TABS,
)
from moe_studio.figures.spec.description import (
    Axis,
    Block,
    Figure,
    Layer,
    LegendKey,
    Line,
    Marker,
    Points,
    Stroke,
    Table,
    TableRow,
    Text,
)
from moe_studio.figures.spec.formatting import NBSP, format_optional_percentage, format_percent
from moe_studio.figures.spec.palette import SERIES_COLOURS, get_class_marker, make_swatch
from moe_studio.figures.spec.panels import arrange_side_by_side
from moe_studio.learning.theory import compute_filtering_bound, compute_recursive_filtering_bounds
from moe_studio.machines.filtering import FilteringModel
from moe_studio.machines.framework.committee import normalise_outputs
from moe_studio.machines.framework.model import COMMITTEE_INDEX

PANEL_TITLES = (f"Member 1: any{NBSP}rows", f"Member 2: half{NBSP}hard", "Member 3: disputed")
MAX_PANEL_ROWS = MAX_PLOTTED_ROWS // len(PANEL_TITLES)
RECURSION_LEVEL_COUNT = 6
INCOMPLETE_COMMITTEE_TEXT = Text(
    "The bound 3ε² − 2ε³ is for a committee of all three members.", "muted"
)


def build_subsets_tab(scene: Scene) -> list[Block]:
    """Return one panel per member. Untrained members get empty panels, to keep the layout fixed."""
    model = scene.cast_model(FilteringModel)
    legend_keys = [*build_class_keys(scene), LegendKey("that member", BOUNDARY_STROKE)]
    figures = []
    for index, title in enumerate(PANEL_TITLES[: model.planned_round_count]):
        layers = _build_subset_layers(scene, index) if index <= scene.step else []
        figures.append(build_map_figure(scene, title, layers, legend_keys, caption=""))
    caption = (
        "Each member with its subset. Member 1 is wrong on half of the second, and members 1 and 2 "
        "disagree on the third."
    )
    if len(model.subsets[0]) > MAX_PANEL_ROWS:
        caption += f" The first {MAX_PANEL_ROWS:,} rows of each are drawn."
    return arrange_side_by_side(figures, caption)


def _build_subset_layers(scene: Scene, member_index: int) -> list[Layer]:
    """Return a member's decision regions and the rows of its training subset."""
    model = scene.cast_model(FilteringModel)
    layers: list[Layer] = []
    if scene.is_layer_visible("background"):
        grid = build_model_grid(scene, scene.get_members(member_index))
        probabilities = normalise_outputs(model.members[member_index](grid.x))
        layers += build_class_background(grid, probabilities, 0.7, BOUNDARY_STROKE)
    markers = [key.symbol for key in build_class_keys(scene) if isinstance(key.symbol, Marker)]
    markers += map(get_class_marker, range(len(markers), len(scene.dataset.classes)))
    rows = model.subsets[member_index].select_rows(slice(MAX_PANEL_ROWS))
    x, y = _project_with_jitter(scene, rows.x, seed=member_index)
    marker_size = 0.7 * get_marker_size(get_plotted_rows(scene))
    return [*layers, Points(x, y, markers, marker_indices=rows.y, size=marker_size)]


def build_filters_tab(scene: Scene) -> list[Block]:
    model = scene.cast_model(FilteringModel)
    member_count = scene.step + 1
    bars = []
    rows = []
    for index, measurement in enumerate(scene.measurement_history[:member_count]):
        name = scene.get_member_name(index)
        colour = scene.get_member_colour(index)
        bars.append((name, float(measurement.evaluation_trace.member_errors[0]), colour))
        retained_count = len(model.subsets[index])
        consumed_count = model.consumed_counts[index]
        pass_rate_text = format_percent(retained_count / consumed_count)
        cells = [name, f"{retained_count:,}", f"{consumed_count:,}", pass_rate_text]
        rows.append(TableRow(cells, make_swatch(colour), member_index=index))
    bars.append((scene.get_member_name(COMMITTEE_INDEX), scene.measurement.error, "foreground"))

    total_consumed = sum(model.consumed_counts[:member_count])
    train_count = len(scene.train_rows)
    source = f"of its {train_count:,} training rows"
    if total_consumed > train_count:
        source = f"rows: its {train_count:,} training rows, and then fresh ones from the generator"
    description = (
        f"Fold {scene.fold_index + 1} consumed {total_consumed:,} {source}, to keep "
        f"{format_count(member_count * len(model.subsets[0]), 'row')}. Member 2 keeps rows so that "
        "member 1 is wrong on half of them; member 3 keeps those on which the two disagree."
    )
    return [
        build_error_bar_chart(scene, "The members and the committee", bars),
        Table("Rows consumed", ("", "Kept", "Consumed", "Passed"), rows),
        Text(description, "muted"),
    ]


def build_theory_tab(scene: Scene) -> list[Block]:
    """Return the comparison of the committee's error with the bound 3ε² − 2ε³, if that applies."""
    member_errors = cast(Array, scene.fold.compute_diagnostics(scene.step))
    if len(member_errors) < 3:
        return [INCOMPLETE_COMMITTEE_TEXT]
    rows = [
        TableRow(
            [scene.get_member_name(index), format_optional_percentage(error)],
            make_swatch(scene.get_member_colour(index)),
            member_index=index,
        )
        for index, error in enumerate(member_errors)
    ]
    table = Table(
        title="Errors on their own distributions",
        header=("", "Error on its own distribution %"),
        rows=rows,
        caption=(
            f"Each distribution is made from the {scene.run.split_name} rows, as that member's "
            "filter would."
        ),
    )
    if warning := _build_bound_warning(member_errors):
        return [warning, table]
    max_error = float(member_errors.max())
    committee_error = scene.measurement.error
    description = (
        f"No member's error exceeds ε = {format_percent(max_error)}, so the committee's is at most "
        f"{format_percent(compute_filtering_bound(max_error))}. "
        f"The measured error is {format_percent(committee_error)}."
    )
    figure = _build_bound_figure(max_error, committee_error)
    return [figure, Text(description, is_printed=True), table]


def build_recursion_tab(scene: Scene) -> list[Block]:
    """Return the bound 3ε² − 2ε³ iterated from the error of the worst member, if it applies."""
    member_errors = cast(Array, scene.fold.compute_diagnostics(scene.step))
    if len(member_errors) < 3:
        return [INCOMPLETE_COMMITTEE_TEXT]
    if warning := _build_bound_warning(member_errors):
        return [warning]
    bounds = compute_recursive_filtering_bounds(float(member_errors.max()), RECURSION_LEVEL_COUNT)
    levels = np.arange(len(bounds))
    stroke = Stroke("foreground", CURVE_WIDTH)
    marker = Marker(SERIES_COLOURS[0], "star")
    figure = Figure(
        title="Boosting applied recursively",
        x_axis=build_integer_axis("Level of recursion", 0, RECURSION_LEVEL_COUNT),
        y_axis=Axis("Error (%)", (-2, 52)),
        layers=[
            Line(levels, 100 * bounds, stroke, "3ε² − 2ε³, iterated"),
            Points(levels, 100 * bounds, [Marker("foreground")]),
            Points(np.ones(1), np.array([100 * scene.measurement.error]), [marker], size=15),
        ],
        legend=[LegendKey("3ε² − 2ε³, iterated", stroke), LegendKey("this committee", marker)],
        caption=(
            "Only level 1 was trained. The later bounds assume that every member keeps an error of "
            f"at most ε = {format_percent(bounds[0])} on its own distribution. That assumption "
            "fails before the bound is below the Bayes error."
        ),
    )
    table = Table(
        title="The bound at each level",
        header=("Level", *map(str, levels)),
        rows=[
            TableRow(["Members", *(f"{3**level:,}" for level in levels)]),
            TableRow(["Bound %", *map(format_optional_percentage, bounds)]),
        ],
    )
    return [figure, table]


def _build_bound_warning(member_errors: Array) -> Text | None:
    """Return the reason why the bound does not apply to `member_errors`, or `None` if it does."""
    if np.isnan(member_errors).any():
        reason = "none of these rows passes a member's filter"
    elif member_errors.max() > 0.5:
        reason = "a member misclassifies more than half of its own distribution"
    else:
        return None
    return Text(f"The bound 3ε² − 2ε³ does not apply: {reason}.", "warning")


def _has_two_classes(scene: Scene) -> bool:
    return len(scene.dataset.classes) == 2


def _build_bound_figure(max_member_error: float, committee_error: float) -> Figure:
    epsilons = np.linspace(0, 0.5, 51)
    bounds = np.array([compute_filtering_bound(epsilon) for epsilon in epsilons])
    bound_stroke = Stroke("foreground", CURVE_WIDTH)
    member_stroke = Stroke("muted", line_style="dotted")
    marker = Marker("foreground")
    layers: list[Layer] = [
        Line(100 * epsilons, 100 * epsilons, member_stroke, "one member"),
        Line(100 * epsilons, 100 * bounds, bound_stroke, "3ε² − 2ε³"),
        Points(
            np.array([100 * max_member_error]), np.array([100 * committee_error]), [marker], size=11
        ),
    ]
    return Figure(
        title="Filtering's bound",
        x_axis=Axis("ε: the worst member's error (%)", (0, 52)),
        y_axis=Axis("Committee's error (%)", (0, 52)),
        layers=layers,
        legend=[
            LegendKey("3ε² − 2ε³", bound_stroke),
            LegendKey("one member", member_stroke),
            LegendKey("this committee", marker),
        ],
    )


def _build_filtered_row_layers(scene: Scene, member_index: int) -> list[Layer]:
    """Return thumbnail layers of the rows that a member's filter discarded and retained."""
    model = scene.cast_model(FilteringModel)
    layers: list[Layer] = []
    if member_index < len(model.discarded_inputs):
        discarded_inputs = model.discarded_inputs[member_index]
        x, y = _project_with_jitter(scene, discarded_inputs, seed=member_index + 3)
        marker = Marker("muted", "cross", alpha=0.55)
        layers.append(Points(x, y, [marker], size=THUMBNAIL_MARKER_SIZE))
    retained_rows = model.subsets[member_index].select_rows(slice(MAX_THUMBNAIL_ROWS))
    positions = _project_with_jitter(scene, retained_rows.x, seed=member_index)
    return [*layers, build_thumbnail_points(scene, positions, retained_rows.y)]


def _project_with_jitter(scene: Scene, x: Array, seed: int) -> Array:
    """Return map positions shaped (2, row). With one input, y is random to separate the rows."""
    positions = scene.projection.transform(x)
    if not scene.projection.axis_labels[1]:
        positions[1] = np.random.default_rng(seed).random(x.shape[1])
    return positions


def _describe_subset_size(scene: Scene, member_index: int) -> str:
    return format_count(len(scene.cast_model(FilteringModel).subsets[member_index]), "row")


def _describe_discarded_rows(scene: Scene, member_index: int) -> str:
    model = scene.cast_model(FilteringModel)
    discarded_count = model.consumed_counts[member_index] - len(model.subsets[member_index])
    return f"a filter discards {discarded_count:,}"


DIAGRAM_STYLE = DiagramStyle(
    get_subtitle=_describe_subset_size,
    build_row_layers=_build_filtered_row_layers,
    get_arrow_label=_describe_discarded_rows,
    get_rows_caption=lambda _: (
        "Each map has the member's subset; grey crosses are rows that its filter discarded."
    ),
)
FIGURES = MachineFigures(
    tabs=(
        TabSpec("map", "subsets", "Subsets", build_subsets_tab),
        *MAP_TABS,
        *create_diagram_tab_specs(DIAGRAM_STYLE),
        ERROR_TAB,
        *CONFUSION_AND_FOLDS_TABS,
        SUM_DERIVATION_TAB,
        TabSpec("diagnostics", "filters", "Filters", build_filters_tab),
        TabSpec("diagnostics", "theory", "Theory", build_theory_tab, (_has_two_classes,)),
        TabSpec("diagnostics", "recursion", "Recursion", build_recursion_tab, (_has_two_classes,)),
        *SCORES_AND_ROW_TABS,
    )
)
