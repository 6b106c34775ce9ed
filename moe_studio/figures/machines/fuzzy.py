"""Figures for the paper's fuzzy mixture: its partition, its regions and its combination rules."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.formatting import format_count
from moe_studio.experiment.run import average_fold_errors
from moe_studio.figures.derivations.bound import build_bound_derivations
from moe_studio.figures.derivations.c_means import build_c_means_derivation
from moe_studio.figures.derivations.gates import (
    build_expert_selection_steps,
    build_gate_steps,
    build_gate_table,
)
from moe_studio.figures.derivations.tab import build_sum_derivation, create_derivation_tab_spec
from moe_studio.figures.diagram.machine import create_diagram_tab_specs
from moe_studio.figures.diagram.member_details import build_model_points_table
from moe_studio.figures.diagram.style import DiagramStyle
from moe_studio.figures.machines.error_breakdown import build_error_breakdown_tab
from moe_studio.figures.maps.classification import (
    MemberStyles,
    build_region_layers,
    get_member_styles,
)
from moe_studio.figures.maps.grid import COARSE_RESOLUTION, Grid, get_grid, get_plotted_rows
from moe_studio.figures.maps.rows import (
    build_background_if_visible,
    build_map_figure,
    build_member_keys,
    build_row_keys,
    build_rows_by_member,
    project_to_map,
)
from moe_studio.figures.maps.thumbnails import (
    build_thumbnail_rows,
    rasterize_rows_by_member,
    select_thumbnail_rows,
)
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import (
    MachineFigures,
    TabSpec,
    get_training_layer_overrides,
    has_bound,
    has_holdout,
    has_no_bound,
    is_trained,
)
from moe_studio.figures.shared import curves
from moe_studio.figures.shared.bars import build_error_bar_chart
from moe_studio.figures.shared.curves import CURVE_WIDTH, build_curve_figure, build_integer_axis
from moe_studio.figures.shared.forward_pass import compute_forward_pass
from moe_studio.figures.shared.tables import UNTRAINED_TEXT
from moe_studio.figures.shared.tabs import (
    BOUND_TAB,
    CONFUSION_AND_FOLDS_TABS,
    DIVISOR_TAB,
    ERROR_AND_BOUND_TABS,
    LOSS_TAB,
    MAP_TABS,
    SCORES_AND_ROW_TABS,
)
from moe_studio.figures.spec.description import (
    Block,
    DragHandle,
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
from moe_studio.figures.spec.palette import get_class_marker, make_swatch
from moe_studio.learning.clustering.cmeans import FuzzyPartition
from moe_studio.machines.framework.model import GATE_INDEX
from moe_studio.machines.fuzzy import COMBINATION_LABELS, FuzzyDiagnostics, FuzzyModel

CENTRE_MARKER = Marker("foreground", "plus")


@lru_cache(maxsize=1)
def _build_partition_background(
    partition: FuzzyPartition, iteration: int, grid: Grid, member_styles: MemberStyles
) -> list[Layer]:
    """Return the membership layers. They are cached because they do not depend on the epoch."""
    memberships = np.ascontiguousarray(partition.compute_memberships(grid.x, iteration))
    return build_region_layers(grid, memberships, member_styles)


def build_partition_tab(scene: Scene) -> list[Block]:
    model = scene.cast_model(FuzzyModel)
    iteration = scene.setup_iteration
    region_indices = model.partition.assign_regions(get_plotted_rows(scene).rows.x, iteration)
    centre_positions = project_to_map(scene, model.get_setup_points(iteration).T)
    if not scene.is_layer_visible("centres"):
        centre_positions = centre_positions[:, :0]
    x, y = centre_positions

    def build_background() -> list[Layer]:
        member_styles = get_member_styles(scene)
        return _build_partition_background(
            model.partition, iteration, get_grid(scene), member_styles
        )

    layers = [
        *build_background_if_visible(scene, build_background),
        *build_rows_by_member(scene, region_indices),
        Points(x, y, [Marker("background", "plus")], size=20),
        Points(x, y, [CENTRE_MARKER], size=15),
    ]
    legend_keys = [*build_member_keys(scene), *build_row_keys(scene, has_class_keys=False)]
    if len(x):
        legend_keys.append(LegendKey("centre", CENTRE_MARKER))
    figure = build_map_figure(
        scene,
        "Fuzzy partition",
        layers,
        legend_keys,
        caption="Each expert learns one region.",
        background_caption="Darker means a higher membership.",
    )
    centre_handles = [
        DragHandle(x[index], y[index], f"Centre {index + 1}", point_index=index)
        for index in range(len(x))
    ]
    return [replace(figure, drag_handles=[*figure.drag_handles, *centre_handles])]


def _is_partition_step_independent(scene: Scene) -> bool:
    """Return whether the partition map marks no row by its prediction."""
    return scene.view.error_part is None and not scene.is_layer_visible("mistakes")


def build_regions_tab(scene: Scene) -> list[Block]:
    model = scene.cast_model(FuzzyModel)
    partition = model.partition
    region_count = len(model.experts)
    train_regions = partition.assign_regions(scene.train_rows.x, scene.setup_iteration)
    holdout_regions = partition.assign_regions(scene.holdout_rows.x, scene.setup_iteration)
    size_rows = []
    counts_by_region = []
    for index in range(region_count):
        labels = scene.train_rows.y[train_regions == index]
        class_counts = np.bincount(labels, minlength=len(scene.dataset.classes))
        counts_by_region.append(class_counts)
        cells = [
            scene.get_member_name(index),
            f"{class_counts.sum():,}",
            f"{(holdout_regions == index).sum():,}",
            str(np.count_nonzero(class_counts)),
        ]
        swatch = make_swatch(scene.get_member_colour(index))
        size_rows.append(TableRow(cells, swatch, member_index=index))
    coefficient = partition.coefficient_history[scene.setup_iteration]
    summary = (
        f"Partition coefficient {coefficient:.2f} at fuzziness {partition.fuzziness:.2f}. It is 1 "
        f"for crisp regions, and {1 / region_count:.2f} when every row belongs to all of them "
        "equally."
    )
    return [
        Text(summary),
        Table("Sizes of the regions", ("Region of", "Training", "Holdout", "Classes"), size_rows),
        _build_class_counts_table(scene, np.transpose(counts_by_region)),
        build_model_points_table(scene),
    ]


def _build_class_counts_table(scene: Scene, counts: Array) -> Table:
    """Return the table of the training row `counts`, shaped (class, region)."""
    rows = []
    for class_index, region_counts in enumerate(counts):
        cells = [scene.dataset.classes[class_index]]
        backgrounds = [("background", 0.0)]
        for region_index, count in enumerate(region_counts):
            cells.append(f"{count:,}" if count else "")
            alpha = 0.45 * count / max(1, region_counts.sum())
            backgrounds.append((scene.get_member_colour(region_index), alpha))
        rows.append(TableRow(cells, get_class_marker(class_index), cell_backgrounds=backgrounds))
    header = ["Class, by region", *(str(index + 1) for index in range(counts.shape[1]))]
    return Table("Training rows by class and region", header, rows)


def build_combination_rules_tab(scene: Scene) -> list[Block]:
    if scene.is_before_training:
        return [UNTRAINED_TEXT]
    fold_diagnostics = scene.collect_diagnostics(FuzzyDiagnostics)
    selected_rule = scene.cast_model(FuzzyModel).combination_rule
    bars = []
    for rule, label in COMBINATION_LABELS.items():
        fold_errors = [diagnostics.error_by_rule[rule] for diagnostics in fold_diagnostics]
        error = float(average_fold_errors(scene.selected_folds, fold_errors))
        bars.append((label, error, "foreground" if rule == selected_rule else "muted"))
    description = (
        "The same experts, combined in three ways. A vote also asks each expert about rows far "
        "from its own region. The bound is derived only for a hard gate, which selects one "
        "expert."
    )
    return [
        build_error_bar_chart(scene, "Three ways to combine the experts", bars),
        Text(description, "muted"),
    ]


def build_loss_tab(scene: Scene) -> list[Block]:
    """Return the c-means objective before network training starts, and the loss afterwards."""
    if scene.is_before_training:
        return [_build_c_means_objective_figure(scene)]
    return curves.build_loss_tab(scene)


def _build_c_means_objective_figure(scene: Scene) -> Figure:
    objectives = scene.cast_model(FuzzyModel).partition.objective_history
    stroke = Stroke("foreground", CURVE_WIDTH)
    legend_key = LegendKey("mean squared distance to the centres, weighted by membership", stroke)
    return build_curve_figure(
        title="c-means objective",
        x_axis=build_integer_axis("c-means iteration", 0, len(objectives) - 1),
        y_label="Objective",
        lines=[Line(np.arange(len(objectives)), objectives, stroke, "objective")],
        cursor_x=scene.setup_iteration,
        legend_keys=[legend_key],
        caption="",
    )


def _build_region_thumbnail(scene: Scene, member_index: int) -> list[Layer]:
    """Return the thumbnail of an expert's region, or of all regions for `GATE_INDEX`."""
    partition = scene.cast_model(FuzzyModel).partition
    if not scene.is_layer_visible("background") and scene.projection.slice_note:
        plotted_rows = get_plotted_rows(scene)
        region_indices = partition.assign_regions(plotted_rows.rows.x, scene.setup_iteration)
        row_mask = (region_indices == member_index) | (member_index == GATE_INDEX)
        positions = plotted_rows.positions[:, row_mask]
        return [rasterize_rows_by_member(scene, positions, region_indices[row_mask])]
    grid = get_grid(scene, COARSE_RESOLUTION)
    memberships = partition.compute_memberships(grid.x, scene.setup_iteration)
    region_mask = True if member_index == GATE_INDEX else memberships.argmax(axis=0) == member_index
    colours = [scene.get_member_colour(index) for index in range(len(memberships))]
    return [grid.build_region_raster(memberships, colours, 2 * region_mask)]


def _build_fuzzy_derivation(scene: Scene) -> list[Block]:
    model = scene.cast_model(FuzzyModel)
    if scene.is_before_training:
        return build_c_means_derivation(scene, model.partition)
    forward_pass = compute_forward_pass(scene)
    if not model.is_gated:
        return [*build_sum_derivation(scene, forward_pass)]
    is_logistic = model.gate.output_name == "logistic"
    logits = model.gate.get_snapshot(scene.step).compute_net_input(forward_pass.probe.x)[:, 0]
    expert_names = [scene.get_member_name(index) for index in range(len(logits))]
    weight_steps, gate_rows = build_gate_steps(logits, expert_names, is_logistic)
    weight_steps += build_expert_selection_steps(scene, forward_pass)
    sum_derivation, products_table = build_sum_derivation(scene, forward_pass, weight_steps)
    return [
        sum_derivation,
        build_gate_table(gate_rows, is_logistic),
        products_table,
        *build_bound_derivations(scene, [*model.experts, model.gate]),
    ]


def _describe_network_size(scene: Scene, member_index: int) -> str:
    model = scene.cast_model(FuzzyModel)
    if member_index == GATE_INDEX:
        return f"d {model.gate.parameter_count:,}"
    expert = model.experts[member_index]
    return f"{format_count(expert.row_count, 'row')}, d {expert.parameter_count:,}"


def _build_region_row_layers(scene: Scene, member_index: int) -> list[Layer]:
    row_indices = select_thumbnail_rows(scene)
    x = get_plotted_rows(scene).rows.x[:, row_indices]
    region_indices = scene.cast_model(FuzzyModel).partition.assign_regions(x)
    return [build_thumbnail_rows(scene, row_indices[region_indices == member_index])]


_CAPTIONS_BY_COMBINATION = {
    "gate": "The gate selects one expert: its largest output becomes 1, and the others 0.",
    "soft": "The gate sees the input too, so each expert's weight depends on it.",
    "vote": "There is no gate: every expert has one vote, wherever the probe is.",
}


def _get_diagram_caption(scene: Scene) -> str:
    return _CAPTIONS_BY_COMBINATION[scene.cast_model(FuzzyModel).combination_rule]


DIAGRAM_STYLE = DiagramStyle(
    get_caption=_get_diagram_caption,
    get_subtitle=_describe_network_size,
    build_row_layers=_build_region_row_layers,
)
FIGURES = MachineFigures(
    tabs=(
        TabSpec(
            panel="map",
            key="partition",
            title="Partition",
            build_blocks=build_partition_tab,
            is_step_independent=_is_partition_step_independent,
            uses_member_colours=True,
            get_layer_overrides=get_training_layer_overrides,
        ),
        *MAP_TABS,
        *create_diagram_tab_specs(DIAGRAM_STYLE),
        replace(LOSS_TAB, build_blocks=build_loss_tab),
        *ERROR_AND_BOUND_TABS,
        *CONFUSION_AND_FOLDS_TABS,
        create_derivation_tab_spec(_build_fuzzy_derivation),
        BOUND_TAB,
        TabSpec(
            panel="diagnostics",
            key="ways",
            title="Combining",
            build_blocks=build_combination_rules_tab,
            conditions=(has_no_bound,),
            supports_fold_mean=True,
        ),
        TabSpec(
            panel="diagnostics",
            key="breakdown",
            title="Errors",
            build_blocks=build_error_breakdown_tab,
            conditions=(has_bound, has_holdout, is_trained),
            uses_member_colours=True,
            supports_fold_mean=True,
        ),
        DIVISOR_TAB,
        TabSpec("diagnostics", "regions", "Regions", build_regions_tab),
        *SCORES_AND_ROW_TABS,
    ),
    build_setup_thumbnail=_build_region_thumbnail,
)
