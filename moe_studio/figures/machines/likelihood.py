"""A mixture's responsibility map and its log likelihood curve."""

from dataclasses import replace

import numpy as np

from moe_studio.common.arrays import compute_argmax
from moe_studio.figures.maps import regression
from moe_studio.figures.maps.classification import build_region_background
from moe_studio.figures.maps.grid import compute_padded_range, get_plotted_rows
from moe_studio.figures.maps.rows import (
    build_map_figure,
    build_member_keys,
    build_row_keys,
    build_rows_by_member,
)
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.shared.curves import (
    CURVE_WIDTH,
    build_timeline_curve,
    build_timeline_figure,
)
from moe_studio.figures.shared.tabs import has_gate_map
from moe_studio.figures.spec.description import Axis, Block, Figure, LegendKey, Stroke
from moe_studio.figures.spec.palette import SERIES_COLOURS
from moe_studio.machines.mixture_model import MixtureModel


def build_responsibilities_tab(scene: Scene) -> list[Block]:
    model = scene.cast_model(MixtureModel)
    responsibilities = model.compute_responsibilities(scene.step, get_plotted_rows(scene).rows)
    expert_indices = compute_argmax(responsibilities)
    caption = "A row's colour is the expert most responsible for it, given its target too."
    if model.uses_em and scene.step % 2:
        caption += " An E step recomputes the responsibilities."
    elif model.get_responsibility_step(scene.step) != scene.step:
        caption += " An M step fits the experts and the gate to these responsibilities."
    if has_gate_map(scene):
        layers = [
            *build_region_background(scene, scene.committee.compute_soft_weights),
            *build_rows_by_member(scene, expert_indices),
        ]
        figure = build_map_figure(
            scene,
            "Responsibilities",
            layers,
            legend_keys=[*build_member_keys(scene), *build_row_keys(scene, has_class_keys=False)],
            caption=caption,
            background_caption="The background shows the gate's choice.",
        )
        return [figure]
    *upper_figures, bottom_figure = regression.build_univariate_figures(
        scene, "Responsibilities", None, expert_indices
    )
    assert isinstance(bottom_figure, Figure)
    caption = f"{caption} {bottom_figure.caption}".strip()
    return [*upper_figures, replace(bottom_figure, caption=caption)]


def build_likelihood_tab(scene: Scene) -> list[Block]:
    """Return the training log likelihood by step, and the penalised objective if there is decay."""
    model = scene.cast_model(MixtureModel)
    row_count = len(scene.train_rows)
    target_scale = scene.fold.preprocessor.target_scale
    log_likelihoods = np.array(
        [
            model.compute_total_log_likelihood(measurement.train_trace, row_count, target_scale)
            for measurement in scene.measurement_history
        ]
    )
    name = "log likelihood of the training rows"
    lines = [build_timeline_curve(scene, log_likelihoods, Stroke("foreground", 2.2), name)]
    if any(group.weight_decay for group in model.groups):
        penalties = [model.compute_decay_penalty(step) for step in range(len(log_likelihoods))]
        stroke = Stroke(SERIES_COLOURS[0], CURVE_WIDTH)
        name = "minus weight decay: EM's objective"
        lines.append(build_timeline_curve(scene, log_likelihoods - penalties, stroke, name))
    figure = build_timeline_figure(
        scene,
        title="The likelihood",
        y_label="Log likelihood",
        lines=lines,
        legend_keys=[LegendKey(line.name, line.stroke) for line in lines],
        caption=f"Now {log_likelihoods[scene.step]:,.2f}.",
    )
    y_limits = compute_padded_range(np.hstack([line.y for line in lines]))
    return [replace(figure, y_axis=Axis(figure.y_axis.label, y_limits))]
