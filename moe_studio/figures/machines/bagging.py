"""Bagging and random forest figures: bootstrap samples, out-of-bag error and tree correlation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from moe_studio.common.arrays import Array, select_spaced_indices
from moe_studio.common.tasks import Task
from moe_studio.experiment.runner import refit_fold
from moe_studio.figures.derivations.tab import (
    MAX_LISTED_ROWS,
    build_sum_derivation,
    create_derivation_tab_spec,
    describe_truncation,
)
from moe_studio.figures.diagram.machine import create_diagram_tab_specs
from moe_studio.figures.diagram.style import DiagramStyle
from moe_studio.figures.maps import classification, regression
from moe_studio.figures.maps.boundaries import BOUNDARIES_TAB
from moe_studio.figures.maps.grid import FINE_RESOLUTION, get_plotted_rows
from moe_studio.figures.maps.rows import (
    UNSAMPLED_ROW_MARKER,
    build_background_if_visible,
    build_map_figure,
    build_marker_area_key,
    build_row_keys,
    build_row_markers,
    build_weighted_rows,
)
from moe_studio.figures.maps.thumbnails import (
    THUMBNAIL_MARKER_SIZE,
    build_thumbnail_rows,
    select_thumbnail_rows,
)
from moe_studio.figures.scene.fold_cache import CachedFoldResult
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import MachineFigures, TabSpec, get_training_layer_overrides
from moe_studio.figures.shared import curves
from moe_studio.figures.shared.agreement import (
    THEORY_TAB,
    build_ambiguity_table,
    compute_mean_member_error,
)
from moe_studio.figures.shared.bars import build_error_bar_chart
from moe_studio.figures.shared.curves import build_finite_points
from moe_studio.figures.shared.forward_pass import compute_forward_pass
from moe_studio.figures.shared.headline import estimate_error
from moe_studio.figures.shared.series import create_curves_task
from moe_studio.figures.shared.tabs import (
    CONFUSION_AND_FOLDS_TABS,
    ERROR_TAB,
    MAP_TABS,
    PREDICTIONS_TAB,
    SCORES_AND_ROW_TABS,
)
from moe_studio.figures.spec.arithmetic import format_fixed
from moe_studio.figures.spec.description import (
    Axis,
    Block,
    Derivation,
    DerivationStep,
    Figure,
    Layer,
    LegendKey,
    Line,
    Marker,
    Stroke,
    Table,
    TableRow,
    Text,
)
from moe_studio.figures.spec.formatting import format_error
from moe_studio.figures.spec.palette import SERIES_COLOURS
from moe_studio.machines.bagging import BaggingModel, RandomForest
from moe_studio.machines.framework.agreement import MemberAgreement, compute_error_correlation
from moe_studio.machines.framework.committee import Member

#: The Correlation tab trains up to `FOREST_COUNT` forests of `TREES_PER_FOREST` trees each.
TREES_PER_FOREST = 20
FOREST_COUNT = 6
MAX_CORRELATION_ROWS = 5000
TIME_ORDER_CAPTION = (
    "Rows in time order have no out-of-bag error: members also train on rows later than the "
    "out-of-bag rows, so it would not estimate the error of a forecast."
)


@dataclass(frozen=True)
class ForestResult:
    """The measurements of a forest whose splits each consider `max_features` inputs."""

    max_features: int
    #: The correlation ρ between the trees' outputs, or NaN if the outputs are constant.
    correlation: float
    mean_tree_error: float
    forest_error: float


def _compute_out_of_bag_errors(scene: Scene) -> Task[Array]:
    model = scene.cast_model(BaggingModel)
    return model.compute_out_of_bag_errors(scene.train_rows, scene.step_count)


OUT_OF_BAG_ERRORS = CachedFoldResult(_compute_out_of_bag_errors, lambda scene: scene.step_count)


def _compute_bootstrap_counts(scene: Scene, member_index: int) -> Array:
    """Return each plotted row's count in a member's bootstrap sample. Holdout rows have 0."""
    model = scene.cast_model(BaggingModel)
    train_counts = model.compute_sample_counts(member_index, len(scene.train_rows))
    counts = np.zeros(len(scene.dataset.y), int)
    counts[scene.fold.split.train_indices] = train_counts
    return np.asarray(counts[get_plotted_rows(scene).row_indices])


def _get_displayed_member_index(scene: Scene) -> int:
    """Return the index of the highlighted member if it exists, and otherwise of the latest."""
    member_index = scene.view.highlighted_member
    if member_index is not None and 0 <= member_index <= scene.step:
        return member_index
    return scene.step


def build_bootstrap_sample_tab(scene: Scene) -> list[Block]:
    member_index = _get_displayed_member_index(scene)
    counts = _compute_bootstrap_counts(scene, member_index)

    def build_background() -> list[Layer]:
        if scene.dataset.classes:
            return classification.build_member_background(scene, member_index, FINE_RESOLUTION)
        return regression.build_member_background(scene, member_index, FINE_RESOLUTION)

    layers = [
        *build_background_if_visible(scene, build_background),
        *build_weighted_rows(scene, counts),
        build_row_markers(scene, counts == 0, UNSAMPLED_ROW_MARKER, 0.8),
    ]
    legend_keys = [
        *build_row_keys(scene, has_class_keys=True),
        build_marker_area_key("times drawn"),
        LegendKey("out of bag", UNSAMPLED_ROW_MARKER),
    ]
    is_univariate_regression = not scene.dataset.classes and scene.train_rows.input_count == 1
    if is_univariate_regression and scene.is_layer_visible("background"):
        stroke = Stroke(scene.get_member_colour(member_index), 1.5)
        legend_keys.append(LegendKey("the member that it trains", stroke))
    is_latest = member_index == scene.step
    member_name = "the newest member" if is_latest else scene.get_member_name(member_index)
    figure = build_map_figure(
        scene,
        "A bootstrap sample",
        layers,
        legend_keys,
        caption=f"A row's area is how often it was drawn for {member_name}.",
        background_caption="The background shows that member's predictions.",
    )
    return [figure]


def build_error_tab(scene: Scene) -> list[Block]:
    """Return the error curves, with the out-of-bag curve for one fold without time order."""
    if _has_time_order(scene):
        return curves.build_error_tab(scene, caption=TIME_ORDER_CAPTION)
    if len(scene.selected_folds) > 1:
        return curves.build_error_tab(scene, caption="This fold alone has an out-of-bag curve.")
    errors = OUT_OF_BAG_ERRORS.get_result(scene)
    if errors is None:
        return curves.build_error_tab(scene)
    extra_curves = {"out-of-bag error": (errors, Stroke(SERIES_COLOURS[0], 2.2))}
    return curves.build_error_tab(scene, extra_curves, caption=_describe_out_of_bag(scene))


def _describe_out_of_bag(scene: Scene) -> str:
    """Return a caption on how dependent rows affect the out-of-bag error, or "" if none are."""
    units = scene.run.sampling_units.take(scene.fold.split.train_indices)
    if units.is_independent:
        return ""
    if scene.cast_model(BaggingModel).clusters is None:
        return (
            "This saved run sampled single rows although they are dependent, so its out-of-bag "
            "error may be too low. Train it again to sample them together."
        )
    return "Samples draw whole groups and sets of duplicates."


def _has_time_order(scene: Scene) -> bool:
    return scene.run.sampling_units.time_ranks is not None


def _create_error_curves_task(scene: Scene) -> Task[None] | None:
    if len(scene.selected_folds) > 1 or _has_time_order(scene):
        return create_curves_task(scene)
    return OUT_OF_BAG_ERRORS.create_pending_task(scene)


def build_members_tab(scene: Scene) -> list[Block]:
    bars = [
        ("Committee", estimate_error(scene).error, "foreground"),
        ("Mean member", compute_mean_member_error(scene), "muted"),
    ]
    return [
        build_error_bar_chart(scene, "The committee against its members", bars),
        build_ambiguity_table(scene),
    ]


def _run_max_features_sweep(scene: Scene) -> Task[list[ForestResult]]:
    """Train and measure one small forest for each of a geometric series of `max_features`."""
    machine = scene.run.experiment.machine
    assert isinstance(machine, RandomForest)
    feature_counts = np.geomspace(1, scene.train_rows.input_count, FOREST_COUNT).round()
    results = []
    for max_features in np.unique(feature_counts).astype(int).tolist():
        forest = replace(machine, members=TREES_PER_FOREST, split_inputs=max_features)
        fold = yield from refit_fold(scene.run, scene.fold, forest)
        agreement = cast(MemberAgreement, fold.compute_diagnostics())
        trees = fold.model.build_committee(TREES_PER_FOREST - 1).members
        results.append(
            ForestResult(
                max_features=max_features,
                correlation=_compute_tree_correlation(scene, trees),
                mean_tree_error=float(agreement.member_errors.mean()),
                forest_error=float(agreement.errors_by_size[-1]),
            )
        )
    return results


def _compute_tree_correlation(scene: Scene, trees: Sequence[Member]) -> float:
    """Return the correlation ρ of the trees' outputs on the scored rows, or NaN if constant."""
    rows = scene.scored_rows
    x = rows.x[:, select_spaced_indices(len(rows), MAX_CORRELATION_ROWS)]
    outputs = np.array([tree(x) for tree in trees])
    mean_tree_variance = outputs.var(axis=2).sum() / len(trees)
    if not mean_tree_variance:
        return np.nan
    forest_variance = outputs.mean(axis=0).var(axis=1).sum()
    return float(compute_error_correlation(forest_variance, mean_tree_variance, len(trees)))


MAX_FEATURES_SWEEP = CachedFoldResult(_run_max_features_sweep)


def build_correlation_tab(scene: Scene) -> list[Block]:
    results = MAX_FEATURES_SWEEP.get_result(scene)
    if results is None:
        text = "Small forests are being grown, with fewer and more features per split."
        return [Text(text, "muted")]
    positions = np.arange(len(results))
    correlations = np.array([result.correlation for result in results])
    stroke = Stroke(SERIES_COLOURS[0], 2.2)
    figure = Figure(
        title="Correlation against features per split",
        x_axis=Axis(
            label="Features per split",
            limits=(-0.3, len(results) - 0.7),
            ticks=[(index, f"{result.max_features:,}") for index, result in enumerate(results)],
            value_mapping=(positions.tolist(), [float(result.max_features) for result in results]),
        ),
        y_axis=Axis(
            "Correlation of the trees' predictions", (0, 1.1 * np.nanmax([0.1, *correlations]))
        ),
        layers=[
            Line(positions, correlations, stroke, "correlation"),
            build_finite_points(positions, correlations, Marker(stroke.colour), 7),
        ],
    )
    rows = []
    for result in results:
        cells = [
            f"{result.max_features:,}",
            "–" if np.isnan(result.correlation) else f"{result.correlation:.2f}",
            format_error(scene.dataset, result.mean_tree_error),
            format_error(scene.dataset, result.forest_error),
        ]
        rows.append(TableRow(cells))
    caption = (
        f"Forests of {TREES_PER_FOREST} trees, on the {scene.run.split_name} rows. With all "
        "features it is bagging. Fewer features help if the lower correlation outweighs the "
        "weaker trees."
    )
    header = ("Features", "Correlation", "Mean tree", "Forest")
    return [figure, Table("Forests by features per split", header, rows, caption=caption)]


def _build_bagging_derivation(scene: Scene) -> list[Block]:
    """Return the committee's sum, and the latest member's expected and actual out-of-bag rate."""
    model = scene.cast_model(BaggingModel)
    row_count = len(scene.train_rows)
    sample_counts = model.compute_sample_counts(scene.step, row_count)
    out_of_bag_count = int((sample_counts == 0).sum())
    draw_count = model.clusters.unit_count if model.clusters else row_count
    out_of_bag_probability = (1 - 1 / draw_count) ** draw_count
    unit_noun = "cluster of dependent rows" if model.clusters else "row"
    steps = [
        DerivationStep(
            f"The probability that {draw_count:,} draws all miss one {unit_noun}",
            f"(1 − 1 / {draw_count})^{{{draw_count}}} = {format_fixed(out_of_bag_probability)}",
        ),
        DerivationStep(
            "The fraction of the rows that this sample missed",
            f"{out_of_bag_count} / {row_count} = {format_fixed(out_of_bag_count / row_count)}",
        ),
    ]
    visible_count = scene.limit_row_count(row_count, MAX_LISTED_ROWS)
    row_numbers = scene.dataset.row_numbers[scene.fold.split.train_indices[:visible_count]]
    rows = [
        TableRow([f"{row_number:,}", str(sample_count)])
        for row_number, sample_count in zip(row_numbers, sample_counts, strict=False)
    ]
    member_name = scene.get_member_name(scene.step)
    caption = describe_truncation(visible_count, row_count).strip()
    return [
        *build_sum_derivation(scene, compute_forward_pass(scene)),
        Derivation(f"The bootstrap sample of {member_name}", steps),
        Table(f"The sample of {member_name}", ("Row", "Times drawn"), rows, caption=caption),
    ]


def _build_bootstrap_row_layers(scene: Scene, member_index: int) -> list[Layer]:
    """Return thumbnail rows whose marker area is the row's count in the bootstrap sample."""
    row_indices = select_thumbnail_rows(scene)
    counts = _compute_bootstrap_counts(scene, member_index)[row_indices]
    sampled_mask = counts > 0
    marker_sizes = THUMBNAIL_MARKER_SIZE * np.sqrt(counts[sampled_mask])
    return [build_thumbnail_rows(scene, row_indices[sampled_mask], marker_sizes)]


def _can_subsample_features(scene: Scene) -> bool:
    return (
        isinstance(scene.run.experiment.machine, RandomForest) and scene.train_rows.input_count > 1
    )


DIAGRAM_STYLE = DiagramStyle(
    get_caption=lambda _: "All members have equal weights.",
    build_row_layers=_build_bootstrap_row_layers,
    get_rows_caption=lambda _: "A row's area is how often it was drawn for that member.",
)
FIGURES = MachineFigures(
    tabs=(
        *MAP_TABS,
        TabSpec(
            panel="map",
            key="sample",
            title="Sample",
            build_blocks=build_bootstrap_sample_tab,
            get_layer_overrides=get_training_layer_overrides,
        ),
        BOUNDARIES_TAB,
        *create_diagram_tab_specs(DIAGRAM_STYLE),
        replace(
            ERROR_TAB, build_blocks=build_error_tab, create_pending_task=_create_error_curves_task
        ),
        *CONFUSION_AND_FOLDS_TABS,
        create_derivation_tab_spec(_build_bagging_derivation),
        TabSpec("diagnostics", "members", "Members", build_members_tab, supports_fold_mean=True),
        TabSpec(
            panel="diagnostics",
            key="correlation",
            title="Correlation",
            build_blocks=build_correlation_tab,
            conditions=(_can_subsample_features,),
            create_pending_task=MAX_FEATURES_SWEEP.create_pending_task,
        ),
        THEORY_TAB,
        PREDICTIONS_TAB,
        *SCORES_AND_ROW_TABS,
    )
)
