"""The fuzzy mixture's holdout error by source, and checks of the bound's assumptions."""

from typing import cast

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.shared.headline import get_effective_size
from moe_studio.figures.spec.description import (
    Axis,
    Block,
    Box,
    Boxes,
    Figure,
    LegendKey,
    Link,
    Table,
    TableRow,
    Text,
)
from moe_studio.figures.spec.formatting import format_percent, format_percentage_points
from moe_studio.figures.spec.palette import GATE_COLOUR, make_swatch
from moe_studio.machines.framework.model import GATE_INDEX
from moe_studio.machines.fuzzy import MISROUTED_CORRECT_INDEX, FuzzyDiagnostics


def build_error_breakdown_tab(scene: Scene) -> list[Block]:
    fold_counts = [
        diagnostics.routing_counts for diagnostics in scene.collect_diagnostics(FuzzyDiagnostics)
    ]
    # The axes are (expert, is routed correctly, is expert correct, is committee correct).
    fractions = scene.compute_mean_by_expert([counts / counts.sum() for counts in fold_counts])
    # Each component is a label and a fraction of the rows, keyed like `View.error_part`.
    components = {
        index: (f"{scene.get_member_name(index)} misclassified", fractions[index, 1, :, 0].sum())
        for index in range(len(fractions))
    }
    components[GATE_INDEX] = ("Misrouted, and wrong", fractions[:, 0, :, 0].sum())
    holdout_error = sum(fraction for _, fraction in components.values())
    components[MISROUTED_CORRECT_INDEX] = ("Misrouted, yet right", fractions[:, 0, :, 1].sum())

    rows = []
    boxes = []
    bar_end = 0.0
    for component_index, (label, fraction) in components.items():
        is_selected = component_index == scene.view.error_part
        toggled_index = None if is_selected else component_index
        link = Link("diagnostics", "breakdown", {"error_part": toggled_index})
        if component_index == MISROUTED_CORRECT_INDEX:
            swatch = make_swatch(GATE_COLOUR, 0.35)
        else:
            swatch = make_swatch(scene.get_member_colour(component_index))
        cells = [label, format_percentage_points(fraction)]
        rows.append(TableRow(cells, swatch, is_bold=is_selected, link=link))
        bar_start = bar_end
        bar_end += 100 * fraction
        boxes.append(
            Box(
                x_range=(bar_start, bar_end),
                y_range=(0.65, 1.35),
                colour=swatch.colour,
                alpha=swatch.alpha,
                tooltip=f"{label}: {format_percent(fraction)}",
                link=link,
            )
        )
    total_row = TableRow(["= holdout error", format_percentage_points(holdout_error)], is_bold=True)
    rows.insert(-1, total_row)

    expert_error = fractions[:, :, 0].sum()
    gate_error = fractions[:, 0].sum()
    predicted_error = expert_error + gate_error * (1 - expert_error)  # The paper's equation (7).
    tooltip = f"Equation (7): {format_percent(predicted_error)}"
    boxes.append(Box((0, 100 * predicted_error), (-0.35, 0.35), "foreground", tooltip=tooltip))
    figure = Figure(
        title="Sources of error",
        x_axis=Axis("Holdout rows (%)", (0, 1.05 * max(bar_end, 100 * predicted_error) or 1.0)),
        y_axis=Axis("", (-0.6, 1.6), ticks=((1, "Measured"), (0, "Predicted"))),
        layers=[Boxes(boxes)],
        legend=[
            LegendKey("misrouted", make_swatch(GATE_COLOUR)),
            LegendKey("misrouted, yet right", make_swatch(GATE_COLOUR, 0.35)),
            LegendKey("by the paper's equation (7)", make_swatch("foreground")),
        ],
    )
    header = ("Fraction of holdout rows", "%")
    description = (
        f"The paper's equation (7), from the experts' {format_percent(expert_error)} and the "
        f"gate's {format_percent(gate_error)}, predicts {format_percent(predicted_error)}; "
        f"{format_percent(holdout_error)} was measured. It counts every misrouted row as an error."
    )
    return [
        figure,
        Table(
            "Decomposition of the holdout error", header, rows, caption=scene.matching_note.strip()
        ),
        Text(f"{description} {_describe_independence_test(scene)}", "muted"),
        _build_optimism_table(scene),
    ]


def compute_independence_p_value(routing_counts: Array, row_weight: float = 1.0) -> float | None:
    """Return the p-value of Fisher's exact test that gate and expert errors are independent.

    Each row counts as `row_weight` independent rows. Below 1 the test is approximate. The result
    is `None` if a marginal total of the contingency table is 0.
    """
    from scipy.stats import fisher_exact

    contingency_table = routing_counts.sum(axis=(0, 3))
    if not (contingency_table.sum(axis=0).all() and contingency_table.sum(axis=1).all()):
        return None
    return float(fisher_exact(np.rint(row_weight * contingency_table)).pvalue)


def _describe_independence_test(scene: Scene) -> str:
    """Return the result of the test on the current fold only, because folds share rows."""
    counts = cast(FuzzyDiagnostics, scene.fold.compute_diagnostics(scene.step)).routing_counts
    effective_size = get_effective_size(scene, scene.fold)
    p_value = compute_independence_p_value(counts, row_weight=effective_size / counts.sum())
    prefix = f"In fold {scene.fold_index + 1}"
    if p_value is None:
        return (
            f"{prefix} the gate or the experts make no errors, so their independence cannot be "
            "tested."
        )
    test_name = "Fisher's exact test"
    if effective_size < counts.sum():
        test_name = (
            f"Fisher's test, with the rows counted as {effective_size:,.0f} independent ones"
        )
    misrouted_error = counts[:, 0, 0].sum() / counts[:, 0].sum()
    routed_error = counts[:, 1, 0].sum() / counts[:, 1].sum()
    conclusion = "refutes" if p_value < 0.05 else "does not refute"
    return (
        f"{prefix} the experts misclassify {format_percent(misrouted_error)} of misrouted rows "
        f"and {format_percent(routed_error)} of the rest. That {conclusion} independent errors "
        f"({test_name}, p = {p_value:.2g})."
    )


def _build_optimism_table(scene: Scene) -> Table:
    """Return a check of the assumption that each network's holdout error ≥ its training error."""
    # For each network, one (training error, holdout error) pair per fold.
    errors_by_member: dict[int, list[tuple[float, float]]] = {}
    for measurement, diagnostics, expert_indices in zip(
        scene.fold_measurements,
        scene.collect_diagnostics(FuzzyDiagnostics),
        scene.matched_expert_indices,
        strict=True,
    ):
        region_sizes = diagnostics.routing_counts.sum(axis=(1, 2, 3))
        for member_index, has_holdout_rows, train_error, holdout_error in zip(
            [*expert_indices.tolist(), GATE_INDEX],
            [*(region_sizes > 0), True],
            measurement.train_trace.member_errors,
            measurement.evaluation_trace.member_errors,
            strict=True,
        ):
            error_pair = (train_error, holdout_error if has_holdout_rows else np.nan)
            errors_by_member.setdefault(member_index, []).append(error_pair)

    rows = []
    for member_index in sorted(errors_by_member, key=lambda index: (index == GATE_INDEX, index)):
        train_errors, holdout_errors = np.transpose(errors_by_member[member_index])
        holdout_errors = holdout_errors[~np.isnan(holdout_errors)]
        cells = [scene.get_member_name(member_index), format_percentage_points(train_errors.mean())]
        if len(holdout_errors):
            cells.append(format_percentage_points(holdout_errors.mean()))
            if cells[-1] == cells[-2]:  # The verdict must agree with the rounded numbers.
                cells.append("equal")
            else:
                cells.append("yes" if holdout_errors.mean() > train_errors.mean() else "no")
        else:
            cells += ["–", "–"]
        swatch = make_swatch(scene.get_member_colour(member_index))
        rows.append(TableRow(cells, swatch, member_index=member_index))
    return Table(
        title="Training against holdout error",
        header=("", "Training %", "Holdout %", "Is it higher?"),
        rows=rows,
        column_tooltips=(
            "",
            "Its error on its training rows",
            "Its error on the holdout rows of its region",
            "The bound assumes that the holdout error is at least the training error",
        ),
    )
