"""The elements common to all maps: rows, error rings, the true boundary, axes and legend."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.formatting import format_count
from moe_studio.figures.maps.grid import (
    PlottedRows,
    compute_row_heights,
    get_bayes_predictions,
    get_grid,
    get_plotted_rows,
)
from moe_studio.figures.scene.probe import Probe, resolve_probe
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.description import (
    Axis,
    Colour,
    DragHandle,
    Figure,
    Layer,
    LegendKey,
    Line,
    Link,
    Marker,
    Points,
    Stroke,
)
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.figures.spec.palette import (
    FADED_ALPHA,
    get_class_colour,
    get_class_marker,
    get_class_shape,
)
from moe_studio.machines.framework.capabilities import ErrorBreakdownModel
from moe_studio.machines.framework.model import GATE_INDEX

MAX_CLASS_KEYS = 30
#: At most this many rows outside the default view are marked at its edge.
MAX_EDGE_MARKERS = 200
GROUND_TRUTH_STROKE = Stroke("foreground", 1.2, "dotted")
PROBE_MARKER = Marker("foreground", is_filled=False)
SELECTED_ROW_MARKER = Marker("foreground", "square", is_filled=False)
UNSAMPLED_ROW_MARKER = Marker("muted", "cross", alpha=0.6)
OUTSIDE_ROW_MARKER = Marker("foreground", "diamond", is_filled=False)
#: No class uses the foreground colour, so the ring is visible around every class.
MISCLASSIFIED_MARKER = Marker("foreground", is_filled=False)


def build_rows_by_member(scene: Scene, member_indices: Array) -> list[Layer]:
    member_count = len(scene.committee.members)
    highlight_mask = compute_member_alphas(scene, member_count)[member_indices] == 1
    colours = [scene.get_member_colour(index) for index in range(member_count)]
    return build_row_layers(scene, member_indices, colours, highlight_mask)


def build_rows_by_class(
    scene: Scene,
    highlight_mask: Array | None = None,
    predictions: Array | None = None,
    marker_sizes: Array | None = None,
) -> list[Layer]:
    rows = get_plotted_rows(scene).rows
    highlighted_member = scene.view.highlighted_member
    if highlight_mask is None:
        highlight_mask = np.ones(len(rows), bool)
        if scene.model.is_gated and highlighted_member not in (None, GATE_INDEX):
            highlight_mask = (
                scene.committee.compute_soft_weights(rows.x).argmax(axis=0) == highlighted_member
            )
    colours = [get_class_colour(code) for code in range(rows.class_count)]
    return build_row_layers(
        scene, rows.y, colours, highlight_mask, predictions, marker_sizes, uses_class_shapes=True
    )


def build_row_layers(
    scene: Scene,
    colour_indices: Array,
    colours: Sequence[Colour],
    highlight_mask: Array,
    predictions: Array | None = None,
    marker_sizes: Array | None = None,
    uses_class_shapes: bool = False,
) -> list[Layer]:
    """Return the layers of the plotted rows, the error rings and the selected row.

    Each array has one entry for each plotted row. With `uses_class_shapes`, `colour_indices` are
    class codes. A row whose marker size is 0 is omitted.
    """
    plotted_rows = get_plotted_rows(scene)
    default_size = get_marker_size(plotted_rows)
    x, y = plotted_rows.positions
    if marker_sizes is None:
        marker_sizes = np.full(len(colour_indices), default_size)
    error_part = None if scene.is_before_training else scene.view.error_part
    if error_part is not None and isinstance(scene.model, ErrorBreakdownModel):
        component_mask = scene.model.find_error_component_rows(
            error_part, scene.step, plotted_rows.rows
        )
        highlight_mask = plotted_rows.holdout_mask & component_mask
        marker_sizes = np.where(highlight_mask, 1.6, 1) * default_size
    highlighted_class = _get_highlighted_class(scene)
    if highlighted_class is not None:
        highlight_mask = highlight_mask & (plotted_rows.rows.y == highlighted_class)
    shows_training = scene.is_layer_visible("training")
    shows_holdout = scene.is_layer_visible("holdout")
    visible_mask = np.where(plotted_rows.holdout_mask, shows_holdout, shows_training)
    visible_mask &= marker_sizes > 0
    # Holdout rows are hollow only if they must be distinguished from visible training rows.
    hollow_mask = plotted_rows.holdout_mask & shows_training
    # Each distinct combination of (colour, hollow, highlighted) becomes one marker.
    style_shape = len(colours), 2, 2
    style_codes = np.ravel_multi_index((colour_indices, hollow_mask, highlight_mask), style_shape)
    distinct_codes, marker_indices = np.unique(style_codes[visible_mask], return_inverse=True)
    distinct_styles = zip(*np.unravel_index(distinct_codes, style_shape), strict=True)
    markers = [
        Marker(
            colour=colours[colour_index],
            shape=get_class_shape(colour_index if uses_class_shapes else 0),
            is_filled=not is_hollow,
            alpha=0.95 if is_highlighted else FADED_ALPHA,
        )
        for colour_index, is_hollow, is_highlighted in distinct_styles
    ]
    layers: list[Layer] = [
        Points(
            x=x[visible_mask],
            y=y[visible_mask],
            markers=markers,
            marker_indices=marker_indices,
            size=marker_sizes[visible_mask],
            row_indices=plotted_rows.row_indices[visible_mask],
        )
    ]
    if _has_error_markers(scene) and not scene.is_before_training:
        layers.append(_build_error_markers(scene, highlight_mask, predictions))
    selected_mask = plotted_rows.row_indices == scene.view.row_index
    layers.append(
        Points(x[selected_mask], y[selected_mask], [SELECTED_ROW_MARKER], size=3 * default_size)
    )
    return layers


def _build_error_markers(scene: Scene, row_mask: Array, predictions: Array | None) -> Points:
    """Return rings on the rows in `row_mask` that are misclassified in the full input space.

    `predictions` is shaped (class, plotted row), and defaults to the committee's output.
    """
    plotted_rows = get_plotted_rows(scene)
    if predictions is None:
        predictions = scene.committee(plotted_rows.rows.x)
    error_mask = (
        row_mask
        & (plotted_rows.holdout_mask == _has_holdout_error_markers(scene))
        & (predictions.argmax(axis=0) != plotted_rows.rows.y)
    )
    # Many rings would hide the rows, so they become fainter and smaller.
    error_count = error_mask.sum()
    marker = replace(MISCLASSIFIED_MARKER, alpha=float(np.clip(80 / (1 + error_count), 0.35, 0.9)))
    if error_count > 80:
        marker_scale = 1.6
    elif scene.view.error_part is None:
        marker_scale = 2
    else:
        marker_scale = 2.8
    x, y = plotted_rows.positions[:, error_mask]
    return Points(x, y, [marker], size=marker_scale * get_marker_size(plotted_rows))


def _has_error_markers(scene: Scene) -> bool:
    return bool(scene.dataset.classes) and scene.is_layer_visible("mistakes")


def _has_holdout_error_markers(scene: Scene) -> bool:
    """Return whether the error rings mark holdout rows, instead of training rows."""
    return scene.run.has_holdout and (
        scene.is_layer_visible("holdout") or not scene.is_layer_visible("training")
    )


def _get_highlighted_class(scene: Scene) -> int | None:
    code = scene.view.isolated_class
    return code if code is not None and 0 <= code < len(scene.dataset.classes) else None


def build_weighted_rows(scene: Scene, weights: Array) -> list[Layer]:
    """Return rows with marker areas proportional to `weights`. A weight of 0 omits the row."""
    plotted_rows = get_plotted_rows(scene)
    marker_sizes = np.round(get_marker_size(plotted_rows) * np.sqrt(weights)).clip(3, 32) * (
        weights > 0
    )
    marker_sizes[plotted_rows.holdout_mask] = 0.7 * get_marker_size(plotted_rows)
    if scene.dataset.classes:
        return build_rows_by_class(scene, marker_sizes=marker_sizes)
    return build_row_layers(
        scene,
        np.zeros(len(marker_sizes), int),
        ["muted"],
        np.ones(len(marker_sizes), bool),
        marker_sizes=marker_sizes,
    )


def build_marker_area_key(quantity_name: str) -> LegendKey:
    """Return the legend key for the marker areas of `build_weighted_rows`."""
    return LegendKey(f"area: {quantity_name}", Marker("muted"), marker_scale=1.4)


def describe_member_limit(scene: Scene, max_members: int) -> str:
    """Return a sentence stating that only `max_members` are drawn, or "" if all members are."""
    member_count = len(scene.committee.members)
    if member_count <= max_members:
        return ""
    return f"The first {max_members} of {member_count:,} are drawn."


def build_row_markers(scene: Scene, row_mask: Array, marker: Marker, marker_scale: float) -> Points:
    """Return `marker` on each visible training row in `row_mask`, a mask of the plotted rows."""
    plotted_rows = get_plotted_rows(scene)
    x, y = plotted_rows.positions[
        :, row_mask & ~plotted_rows.holdout_mask & scene.is_layer_visible("training")
    ]
    return Points(x, y, [marker], size=marker_scale * get_marker_size(plotted_rows))


def get_marker_size(plotted_rows: PlottedRows) -> float:
    row_count = len(plotted_rows.row_indices)
    if row_count <= 400:
        return 8
    return 7 if row_count <= 1200 else 5.5


def build_class_keys(scene: Scene) -> list[LegendKey]:
    """Return a key for each class. Clicking a key toggles the isolation of its class."""
    classes = scene.dataset.classes
    highlighted_class = _get_highlighted_class(scene)
    keys = [
        LegendKey(
            name,
            replace(get_class_marker(code), alpha=1 if highlighted_class in (None, code) else 0.3),
            link=Link("map", None, {"isolated_class": None if code == highlighted_class else code}),
        )
        for code, name in enumerate(classes[:MAX_CLASS_KEYS])
    ]
    if len(classes) > MAX_CLASS_KEYS:
        keys.append(LegendKey(f"and {len(classes) - MAX_CLASS_KEYS} more", Marker("background")))
    return keys


def build_member_keys(scene: Scene) -> list[LegendKey]:
    member_indices = range(len(scene.committee.members))
    return [
        LegendKey(scene.get_member_name(index), Marker(scene.get_member_colour(index)))
        for index in member_indices
    ]


def build_row_keys(scene: Scene, has_class_keys: bool) -> list[LegendKey]:
    keys = build_class_keys(scene) if has_class_keys else []
    highlighted_class = _get_highlighted_class(scene)
    if highlighted_class is not None and not has_class_keys:
        reset_link = Link("map", None, {"isolated_class": None})
        keys.append(
            LegendKey(
                f"highlighted: {scene.dataset.classes[highlighted_class]}",
                Marker("muted"),
                link=reset_link,
            )
        )
    if (
        scene.run.has_holdout
        and scene.is_layer_visible("training")
        and scene.is_layer_visible("holdout")
    ):
        keys += [
            LegendKey("training", Marker("muted")),
            LegendKey("holdout", Marker("muted", is_filled=False)),
        ]
    if _has_error_markers(scene):
        split_name = "holdout" if _has_holdout_error_markers(scene) else "training"
        keys.append(
            LegendKey(f"misclassified, {split_name}", MISCLASSIFIED_MARKER, marker_scale=1.4)
        )
    return keys


def build_background_if_visible(
    scene: Scene, build_layers: Callable[[], Sequence[Layer]]
) -> list[Layer]:
    """Return the result of `build_layers`, which is called only if the background is visible."""
    return [*build_layers()] if scene.is_layer_visible("background") else []


def build_map_figure(
    scene: Scene,
    title: str,
    layers: Sequence[Layer],
    legend_keys: Sequence[LegendKey],
    caption: str,
    background_caption: str = "",
    caveat: str = "",
) -> Figure:
    """Return a map of `layers`, with the axes, overlays and caption notes common to all maps.

    If the background is hidden, `background_caption` and the keys of its lines are omitted.
    """
    plotted_rows = get_plotted_rows(scene)
    projection = scene.projection
    x_label, y_label = (elide_text(label, 44) for label in projection.axis_labels)
    x_limits, y_limits = plotted_rows.view_limits
    y_axis = Axis(y_label, y_limits)
    has_background = scene.is_layer_visible("background")
    if has_background:
        caption += f" {background_caption}"
    caption += f" {caveat}"
    has_rows = any(
        isinstance(layer, Points) and layer.row_indices is not None and len(layer.row_indices)
        for layer in layers
    )
    layers = list(layers)
    legend_keys = list(legend_keys)
    if not y_label and scene.dataset.classes:
        y_axis = Axis("", y_limits, ticks=())
        caption += " Height only spreads the rows apart."
    elif not y_label:
        target_label = scene.dataset.get_axis_label(scene.dataset.target.name)
        y_axis = Axis(elide_text(target_label, 44), y_limits)
    if scene.dataset.distribution and scene.dataset.classes and has_background:
        vertices = get_grid(scene).compute_contour(get_bayes_predictions(scene), 0.5)
        layers.append(Line(vertices[:, 0], vertices[:, 1], GROUND_TRUTH_STROKE))
        legend_keys.append(LegendKey("true boundary", GROUND_TRUTH_STROKE))
    if not has_background and (y_label or scene.dataset.classes):
        legend_keys = [key for key in legend_keys if isinstance(key.symbol, Marker)]
    if scene.view.error_part is not None and not scene.is_before_training:
        caption += " The holdout rows of the selected error component are highlighted."
    if projection.slice_note and has_background:
        caption += f" The background is a slice {projection.slice_note}"
        caption += "; rows are marked by their real values and predictions." if has_rows else "."
        caveat += " The background is a slice."
    if has_rows:
        if scene.view.row_index in plotted_rows.row_indices:
            row_label = f"row {scene.dataset.row_numbers[scene.view.row_index]:,}"
            legend_keys.append(LegendKey(row_label, SELECTED_ROW_MARKER, marker_scale=1.4))
        visible_splits = [name for name in ("training", "holdout") if scene.is_layer_visible(name)]
        if len(visible_splits) == 1 and scene.run.has_holdout:
            caption += f" {visible_splits[0].capitalize()} rows only."
        if plotted_rows.in_view_count > len(plotted_rows.row_indices):
            caption += (
                f" They are a sample, from {len(plotted_rows.row_indices):,} of "
                f"{plotted_rows.in_view_count:,} rows in view."
            )
        edge_mask = np.where(
            plotted_rows.edge_holdout_mask,
            "holdout" in visible_splits,
            "training" in visible_splits,
        )
        if edge_mask.any():
            x, y = plotted_rows.edge_positions[:, edge_mask][:, :MAX_EDGE_MARKERS]
            layers.append(Points(x, y, [OUTSIDE_ROW_MARKER], size=12))
            count_text = format_count(int(edge_mask.sum()), "outlying row")
            legend_keys.append(LegendKey(f"{count_text} beyond the edge", OUTSIDE_ROW_MARKER))
            outside_note = f" The view omits {count_text}, marked at its edge."
            caption += outside_note
            caveat += outside_note
    drag_handles = []
    if scene.view.probe_inputs or scene.view.tab_keys.get("curves") == "working":
        x, y = locate_probe(scene, resolve_probe(scene))[:, None]
        layers.append(Points(x, y, [Marker("background", is_filled=False)], size=15))
        layers += [Points(x, y, [PROBE_MARKER], size=size) for size in (17, 19)]
        legend_keys.append(LegendKey("probe: the thick ring", PROBE_MARKER, marker_scale=1.5))
        drag_handles.append(DragHandle(x[0], y[0], "The probe"))
    return Figure(
        title=title,
        x_axis=Axis(x_label, x_limits),
        y_axis=y_axis,
        layers=layers,
        legend=legend_keys if scene.is_layer_visible("legend") else (),
        caption=" ".join(caption.split()),
        is_zoomable=True,
        drag_handles=drag_handles,
        has_equal_aspect=plotted_rows.has_equal_aspect,
        caveat=caveat.strip(),
    )


def project_to_map(scene: Scene, x: Array) -> Array:
    """Return the (2, point) map positions of `x`. With one input, y is the middle of the view."""
    positions = scene.projection.transform(x)
    if not scene.projection.axis_labels[1]:
        positions[1] = np.mean(get_plotted_rows(scene).view_limits[1])
    return positions


def locate_probe(scene: Scene, probe: Probe) -> Array:
    """Return the probe's (x, y) on the map. On a row, that is the position of the row's marker."""
    position = project_to_map(scene, probe.x)[:, 0]
    if probe.row_index is not None and not scene.projection.axis_labels[1]:
        position[1] = compute_row_heights(scene.dataset)[probe.row_index]
    return position


def compute_member_alphas(scene: Scene, member_count: int) -> Array:
    if scene.view.highlighted_member == GATE_INDEX:
        return np.ones(member_count)
    return np.array([scene.get_member_alpha(index) for index in range(member_count)])
