"""Mixture of experts figures: gate outputs, expert loads and errors, and the gate hierarchy."""

from dataclasses import replace

import numpy as np

from moe_studio.common.arrays import Array, compute_argmax
from moe_studio.common.formatting import format_list
from moe_studio.figures.derivations.gradient_step import GRADIENT_STEP_TABS
from moe_studio.figures.derivations.mixture import build_mixture_derivation
from moe_studio.figures.derivations.tab import create_derivation_tab_spec
from moe_studio.figures.diagram.machine import create_diagram_tab_specs
from moe_studio.figures.diagram.style import DiagramStyle
from moe_studio.figures.machines.likelihood import build_likelihood_tab, build_responsibilities_tab
from moe_studio.figures.maps import regression
from moe_studio.figures.maps.classification import format_node_name
from moe_studio.figures.maps.grid import get_grid, get_plotted_rows
from moe_studio.figures.maps.rows import (
    build_background_if_visible,
    build_map_figure,
    build_member_keys,
    build_row_keys,
    build_row_layers,
)
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import MachineFigures, TabSpec, get_training_layer_overrides
from moe_studio.figures.shared.curves import (
    CURVE_WIDTH,
    MAX_LEGEND_KEYS,
    build_integer_axis,
    build_timeline_curve,
    build_timeline_figure,
)
from moe_studio.figures.shared.series import compute_split_series, describe_curve_scope
from moe_studio.figures.shared.tabs import (
    CONFUSION_AND_FOLDS_TABS,
    ERROR_TAB,
    LOSS_TAB,
    MAP_TABS,
    PREDICTIONS_TAB,
    SCORES_AND_ROW_TABS,
    create_curve_tab_spec,
    has_gate_map,
)
from moe_studio.figures.spec.description import (
    Axis,
    Block,
    Box,
    Boxes,
    Figure,
    Label,
    Labels,
    Layer,
    LegendKey,
    Line,
    Link,
    Stroke,
    Table,
    TableRow,
    Text,
)
from moe_studio.figures.spec.formatting import format_error, format_percentage_points
from moe_studio.figures.spec.palette import GATE_COLOUR, build_placeholder_key, make_swatch, to_rgb
from moe_studio.learning.training.objectives import LikelihoodObjective
from moe_studio.machines.framework.model import Model
from moe_studio.machines.mixture_model import MixtureDiagnostics, MixtureModel, find_unused_experts

#: Levels of the gate tree with more nodes than this are not labelled, for lack of space.
MAX_LABELLED_NODES = 16
#: An expert of a sparse gate counts as active above this percentage of the routings.
MIN_ACTIVE_LOAD_PERCENT = 2


def build_gate_weights_tab(scene: Scene) -> list[Block]:
    series = compute_split_series(scene, lambda trace: trace.mean_gate_weights, _get_expert_indices)
    lines = []
    for index, gate_weights in enumerate(series["training"].T):
        colour = scene.get_member_colour(index)
        stroke = Stroke(colour, CURVE_WIDTH, alpha=scene.get_member_alpha(index))
        name = scene.get_member_name(index)
        lines.append(build_timeline_curve(scene, 100 * gate_weights, stroke, name))
    legend_keys = [LegendKey(line.name, line.stroke) for line in lines]
    if len(legend_keys) > 2 * MAX_LEGEND_KEYS:
        legend_keys = [build_placeholder_key(scene.model.member_noun, CURVE_WIDTH)]
    is_sparse = _is_sparse(scene)
    figure = build_timeline_figure(
        scene,
        title="The experts' loads" if is_sparse else "Mean gate outputs on the training rows",
        y_label="Routings (%)" if is_sparse else "Mean gate output (%)",
        lines=lines,
        legend_keys=legend_keys,
        caption=describe_curve_scope(scene),
    )
    return [figure]


def _get_expert_indices(model: Model) -> range:
    return range(len(model.build_committee(0).members))


def build_expert_load_tab(scene: Scene) -> list[Block]:
    loads = 100 * scene.measurement.train_trace.mean_gate_weights
    expert_count = len(loads)
    boxes = [
        Box(
            x_range=(index + 0.6, index + 1.4),
            y_range=(0, load),
            colour=scene.get_member_colour(index),
            alpha=scene.get_member_alpha(index),
            member_index=index,
            tooltip=f"{scene.get_member_name(index)}: {load:.1f} %",
        )
        for index, load in enumerate(loads)
    ]
    x_limits = (0.4, expert_count + 0.6)
    uniform_stroke = Stroke("foreground", line_style="dashed")
    uniform_line = Line(np.array(x_limits), np.full(2, 100 / expert_count), uniform_stroke)
    figure = Figure(
        title="The load of each expert",
        x_axis=replace(build_integer_axis("Expert", 1, expert_count), limits=x_limits),
        y_axis=Axis("Routings (%)", (0, 1.1 * loads.max())),
        layers=[Boxes(boxes), uniform_line],
        legend=[LegendKey("an even load", uniform_stroke)],
    )
    active_expert_count = int((loads > MIN_ACTIVE_LOAD_PERCENT).sum())
    description = (
        f"{active_expert_count} of the {expert_count} experts get over "
        f"{MIN_ACTIVE_LOAD_PERCENT} % of the routings."
    )
    model = scene.cast_model(MixtureModel)
    active_count = model.active_parameter_count
    active_percentage = 100 * active_count / model.parameter_count
    rows = [
        TableRow(["Stored", f"{model.parameter_count:,}", "100"]),
        TableRow(["Used for one row", f"{active_count:,}", f"{active_percentage:.0f}"]),
    ]
    return [
        figure,
        Text(description, is_printed=True),
        Table("Weights used and stored", ("Weights", "Count", "%"), rows),
    ]


def build_experts_tab(scene: Scene) -> list[Block]:
    fold_diagnostics = scene.collect_diagnostics(MixtureDiagnostics)
    gate_weights = scene.compute_mean_by_expert(
        [measurement.train_trace.mean_gate_weights for measurement in scene.fold_measurements]
    )
    routed_fractions = scene.compute_mean_by_expert(
        [diagnostics.routed_fractions for diagnostics in fold_diagnostics]
    )
    error_contributions = scene.compute_mean_by_expert(
        [diagnostics.error_contributions for diagnostics in fold_diagnostics]
    )
    blocks: list[Block] = [
        _build_experts_figure(scene, gate_weights, routed_fractions, error_contributions),
        _build_experts_table(scene, gate_weights, routed_fractions, error_contributions),
    ]
    unused_indices = np.flatnonzero(find_unused_experts(gate_weights)).tolist()
    if unused_indices:
        unused_names = [scene.get_member_name(index) for index in unused_indices]
        blocks.append(Text(f"Out of use: {format_list(unused_names)}.", "warning"))
    return blocks


def _build_experts_figure(
    scene: Scene, gate_weights: Array, routed_fractions: Array, error_contributions: Array
) -> Figure:
    """Return a stacked bar for each of the three arrays, which have one value per expert."""
    error_fractions = error_contributions / (error_contributions.sum() or 1)
    boxes = [
        Box(
            x_range=(100 * fractions[:index].sum(), 100 * fractions[: index + 1].sum()),
            y_range=(y - 0.32, y + 0.32),
            colour=scene.get_member_colour(index),
            alpha=scene.get_member_alpha(index),
            member_index=index,
            tooltip=f"{scene.get_member_name(index)}: {fractions[index]:.0%}",
        )
        for index in range(len(gate_weights))
        for y, fractions in enumerate((error_fractions, routed_fractions, gate_weights))
    ]
    return Figure(
        title="Usage and error by expert",
        x_axis=Axis("Percent", (0, 101)),
        y_axis=Axis("", (-0.5, 2.5), ticks=((2, "Usage"), (1, "Rows"), (0, "Errors"))),
        layers=[Boxes(boxes)],
    )


def _build_experts_table(
    scene: Scene, gate_weights: Array, routed_fractions: Array, error_contributions: Array
) -> Table:
    """Return one row per expert. For regression, `error_contributions` are mean squared errors."""
    dataset = scene.dataset
    rows = []
    for index, contribution in enumerate(error_contributions):
        region_error_text = "–"
        if routed_fractions[index]:
            region_error = contribution / routed_fractions[index]
            if not dataset.classes:
                region_error **= 0.5
            region_error_text = format_error(dataset, region_error)
        cells = [
            scene.get_member_name(index),
            format_percentage_points(gate_weights[index]),
            format_percentage_points(routed_fractions[index]),
            region_error_text,
            format_error(dataset, contribution),
        ]
        rows.append(
            TableRow(cells, make_swatch(scene.get_member_colour(index)), member_index=index)
        )
    total_text = format_error(dataset, error_contributions.sum())
    rows.append(TableRow(["All", "100.0", "100.0", "", total_text], is_bold=True))

    split_name = scene.run.split_name
    error_headings = (
        ("Error", "Error contribution") if dataset.classes else ("RMSE", "MSE contribution")
    )
    weight_tooltip = "The gate's mean output for this expert over the training rows, in percent"
    if _is_sparse(scene):
        weight_tooltip = "Its fraction of the routings of the training rows, in percent"
    contribution_tooltip = f"What those rows add to the {split_name} error"
    if not dataset.classes:
        contribution_tooltip += ", as a mean square"
    return Table(
        title="The experts' contributions",
        header=("", "Usage", "Rows", *error_headings),
        rows=rows,
        column_tooltips=(
            "",
            weight_tooltip,
            f"The {split_name} rows on which the gate favours it, in percent",
            "The committee's error on those rows",
            contribution_tooltip,
        ),
        caption=(
            f"The whole committee's error on each {split_name} row is attributed to the expert "
            f"that the gate favours there.{scene.matching_note}"
        ),
    )


def build_gate_tree_tab(scene: Scene) -> list[Block]:
    """Return the current fold's gate tree. Matching experts across folds would mix the branches."""
    tree = scene.cast_model(MixtureModel).gate_tree
    gate_weights = scene.measurement.train_trace.mean_gate_weights
    edges: list[Layer] = []
    boxes = []
    labels = []
    # Sorting the (first leaf, level) keys gives the nodes in depth-first order.
    rows_by_node = {}
    for level in range(tree.depth + 1):
        leaves_per_node = tree.branching ** (tree.depth - level)
        half_height = min(0.42 * leaves_per_node, 0.07 * tree.leaf_count)
        for first_leaf in range(0, tree.leaf_count, leaves_per_node):
            leaves = range(first_leaf, first_leaf + leaves_per_node)
            y = -(first_leaf + leaves_per_node / 2)
            node_weight = float(gate_weights[leaves].sum())
            node_name = format_node_name(leaves)
            member_index = first_leaf if leaves_per_node == 1 else None
            colour = GATE_COLOUR if member_index is None else scene.get_member_colour(member_index)
            is_selected = leaves == scene.view.node_experts
            link = Link("map", "node", {"node_experts": leaves})
            if level:
                leaves_per_parent = leaves_per_node * tree.branching
                parent_y = -(first_leaf - first_leaf % leaves_per_parent + leaves_per_parent / 2)
                stroke = Stroke("muted", 1 + 6 * node_weight, alpha=0.7)
                edge_x = np.array([level - 0.7, level - 0.3])
                edges.append(Line(edge_x, np.array([parent_y, y]), stroke))
            boxes.append(
                Box(
                    x_range=(level - 0.3, level + 0.3),
                    y_range=(y - half_height, y + half_height),
                    colour=colour,
                    alpha=0.85 if is_selected else 0.4,
                    member_index=member_index,
                    tooltip=f"{node_name}: {node_weight:.1%}",
                    link=link,
                )
            )
            if tree.branching**level <= MAX_LABELLED_NODES:
                labels.append(Label(level, y, f"{node_weight:.0%}"))
            rows_by_node[first_leaf, level] = TableRow(
                cells=["  " * level + node_name, format_percentage_points(node_weight)],
                marker=make_swatch(colour),
                member_index=member_index,
                is_bold=is_selected,
                link=link,
            )
    figure = Figure(
        title="The tree of gates",
        x_axis=Axis("", (-0.35, tree.depth + 0.35), ticks=()),
        y_axis=Axis("", (-tree.leaf_count, 0), ticks=()),
        layers=[*edges, Boxes(boxes), Labels(labels)],
        legend=[LegendKey("Gate", make_swatch(GATE_COLOUR, 0.4))],
        caption="Each node's mean gate output on the training rows.",
    )
    rows = [rows_by_node[node_key] for node_key in sorted(rows_by_node)]
    return [figure, Table("The nodes", ("Node (click to show)", "Gate output %"), rows)]


def _build_node_map(scene: Scene) -> Figure:
    """Return the map of the selected node's region: the sum of its experts' gate outputs."""
    leaves = scene.view.node_experts
    assert leaves is not None
    grid = get_grid(scene)
    grid_weights = scene.committee.compute_soft_weights(grid.x)
    row_weights = scene.committee.compute_soft_weights(get_plotted_rows(scene).rows.x)
    node_weights = grid_weights[leaves].sum(axis=0)
    colours = [scene.get_member_colour(index) for index in range(len(grid_weights))]
    contour = grid.compute_contour(node_weights, 0.5)
    boundary = Line(contour[:, 0], contour[:, 1], Stroke("foreground", 1.5))
    pixel_colours = to_rgb(colours)[leaves][compute_argmax(grid_weights[leaves])]
    raster = grid.build_raster(pixel_colours, 0.4 * node_weights.clip(0, 1))
    row_layers = build_row_layers(
        scene,
        colour_indices=compute_argmax(row_weights),
        colours=colours,
        highlight_mask=row_weights[leaves].sum(axis=0) > 0.5,
    )
    return build_map_figure(
        scene,
        title=format_node_name(leaves),
        layers=[*build_background_if_visible(scene, lambda: [raster, boundary]), *row_layers],
        legend_keys=[*build_member_keys(scene), *build_row_keys(scene, has_class_keys=False)],
        caption="Highlighted: the rows routed to this node.",
        background_caption=("Darker means a higher gate output for this node; the line marks 0.5."),
    )


def build_node_tab(scene: Scene) -> list[Block]:
    return [_build_node_map(scene)] if has_gate_map(scene) else regression.build_node_tab(scene)


def _is_sparse(scene: Scene) -> bool:
    return scene.cast_model(MixtureModel).objective.top_k is not None


def _uses_em(scene: Scene) -> bool:
    return scene.cast_model(MixtureModel).uses_em


def _has_responsibilities(scene: Scene) -> bool:
    objective = scene.cast_model(MixtureModel).objective
    return isinstance(objective, LikelihoodObjective) and not _is_sparse(scene)


def _is_hierarchical(scene: Scene) -> bool:
    return scene.cast_model(MixtureModel).gate_tree.depth > 1


def _has_selected_node(scene: Scene) -> bool:
    leaves = scene.view.node_experts
    return leaves is not None and leaves.stop <= len(scene.committee.members)


def _get_node_title(scene: Scene) -> str:
    return format_node_name(scene.view.node_experts or range(1))


def _get_branching_factor(scene: Scene) -> int:
    return scene.cast_model(MixtureModel).gate_tree.branching if _is_hierarchical(scene) else 0


def _format_diagram_caption(scene: Scene) -> str:
    caption = "The gate sees the input too, so each expert's weight depends on it."
    if _is_hierarchical(scene):
        caption = "An expert's weight is the product of the gate outputs along its path."
    if scene.committee.combines_logits:
        caption += " Outputs are logits, which the gate scales before they become probabilities."
    return caption


DIAGRAM_STYLE = DiagramStyle(
    get_caption=_format_diagram_caption, get_branching_factor=_get_branching_factor
)
RESPONSIBILITIES_TAB = TabSpec(
    panel="map",
    key="responsibilities",
    title="Responsibility",
    build_blocks=build_responsibilities_tab,
    uses_member_colours=True,
    get_layer_overrides=get_training_layer_overrides,
)
FIGURES = MachineFigures(
    tabs=(
        replace(RESPONSIBILITIES_TAB, conditions=(_uses_em,)),
        *MAP_TABS,
        replace(
            RESPONSIBILITIES_TAB,
            conditions=(_has_responsibilities, lambda scene: not _uses_em(scene)),
        ),
        *create_diagram_tab_specs(DIAGRAM_STYLE),
        TabSpec(
            panel="map",
            key="node",
            title=_get_node_title,
            build_blocks=build_node_tab,
            conditions=(_has_selected_node,),
            uses_member_colours=True,
            get_layer_overrides=get_training_layer_overrides,
        ),
        TabSpec(
            panel="curves",
            key="likelihood",
            title="Likelihood",
            build_blocks=build_likelihood_tab,
            conditions=(_uses_em,),
        ),
        create_curve_tab_spec(
            "shares",
            "Gate outputs",
            build_gate_weights_tab,
            conditions=(_is_sparse,),
            uses_member_colours=True,
        ),
        LOSS_TAB,
        ERROR_TAB,
        create_curve_tab_spec(
            "shares",
            "Gate outputs",
            build_gate_weights_tab,
            conditions=(lambda scene: not _is_sparse(scene),),
            uses_member_colours=True,
        ),
        *CONFUSION_AND_FOLDS_TABS,
        create_derivation_tab_spec(build_mixture_derivation),
        *GRADIENT_STEP_TABS,
        TabSpec(
            panel="diagnostics",
            key="load",
            title="Load",
            build_blocks=build_expert_load_tab,
            conditions=(_is_sparse,),
            uses_member_colours=True,
        ),
        TabSpec(
            panel="diagnostics",
            key="tree",
            title="Tree",
            build_blocks=build_gate_tree_tab,
            conditions=(_is_hierarchical,),
            uses_member_colours=True,
        ),
        TabSpec(
            panel="diagnostics",
            key="experts",
            title="Experts",
            build_blocks=build_experts_tab,
            uses_member_colours=True,
            supports_fold_mean=True,
        ),
        PREDICTIONS_TAB,
        *SCORES_AND_ROW_TABS,
    )
)
