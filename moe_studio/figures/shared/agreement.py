"""The error of an equally weighted committee by member count, compared with theory."""

from collections.abc import Callable, Mapping

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.formatting import format_count
from moe_studio.experiment.run import average_fold_errors
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import TabSpec
from moe_studio.figures.shared.curves import CURVE_WIDTH, build_curve_figure, build_integer_axis
from moe_studio.figures.spec.description import (
    Block,
    Figure,
    LegendKey,
    Line,
    Stroke,
    Table,
    TableRow,
    Text,
)
from moe_studio.figures.spec.formatting import format_percent
from moe_studio.learning.theory import compute_majority_vote_error
from moe_studio.machines.framework.agreement import MemberAgreement, compute_error_correlation

MEASURED_STROKE = Stroke("foreground", 2.2)
EXPECTED_STROKE = Stroke("muted", CURVE_WIDTH, "dotted")
MEAN_MEMBER_STROKE = Stroke("muted", CURVE_WIDTH, "dashed")


def compute_mean_member_error(scene: Scene) -> float:
    errors = [result.member_errors for result in scene.collect_diagnostics(MemberAgreement)]
    return float(average_fold_errors(scene.selected_folds, errors).mean())


def build_member_count_figure(
    title: str, y_label: str, curves: Mapping[str, tuple[Array, Stroke]], caption: str = ""
) -> Figure:
    lines = [
        Line(np.arange(1, len(y) + 1), y, stroke, name) for name, (y, stroke) in curves.items()
    ]
    keys = [LegendKey(name, stroke) for name, (_, stroke) in curves.items()]
    x_axis = build_integer_axis("Members", 1, len(lines[0].x))
    return build_curve_figure(
        title, x_axis, y_label, lines, cursor_x=None, legend_keys=keys, caption=caption
    )


def build_member_count_tab(scene: Scene) -> list[Block]:
    fold_errors = [result.errors_by_size for result in scene.collect_diagnostics(MemberAgreement)]
    errors = average_fold_errors(scene.selected_folds, fold_errors)
    scale = scene.error_scale
    curves = {
        f"committee of the first members, {scene.run.split_name}": (
            scale * errors,
            MEASURED_STROKE,
        ),
        f"mean member, {scene.run.split_name}": (
            np.full(len(errors), scale * compute_mean_member_error(scene)),
            MEAN_MEMBER_STROKE,
        ),
    }
    return [
        build_member_count_figure("Error against the number of members", scene.error_label, curves)
    ]


def build_ambiguity_table(scene: Scene) -> Table:
    member_mse, ambiguity, committee_mse = _compute_fold_mean(
        scene,
        lambda agreement: np.array(
            [agreement.mean_member_mse[-1], agreement.ambiguity, agreement.committee_mse[-1]]
        ),
    )
    decimals = max(0, 3 - int(np.floor(np.log10(max(float(member_mse), 1e-9)))))
    rows = [
        TableRow(["Mean of the members", f"{member_mse:,.{decimals}f}"]),
        TableRow(["− ambiguity", f"{ambiguity:,.{decimals}f}"]),
        TableRow(["= error of the average", f"{committee_mse:,.{decimals}f}"], is_bold=True),
    ]
    header = f"Squared error on {scene.run.split_name} rows", ""
    caption = "Ambiguity is the members' variance about their average: what averaging gains."
    return Table("Ambiguity decomposition", header, rows, caption=caption)


def build_theory_tab(scene: Scene) -> list[Block]:
    committee_mse = _compute_fold_mean(scene, lambda agreement: agreement.committee_mse)
    member_mse = _compute_fold_mean(scene, lambda agreement: agreement.mean_member_mse)
    member_counts = np.arange(1, len(member_mse) + 1)
    curves = {
        f"measured, {scene.run.split_name}": (committee_mse, MEASURED_STROKE),
        "uncorrelated errors: the members' mean / M": (member_mse / member_counts, EXPECTED_STROKE),
    }
    explanation = "There is no correlation to measure: that takes two members with errors."
    if len(member_mse) > 1 and member_mse[-1]:
        rho = compute_error_correlation(committee_mse[-1], member_mse[-1], len(member_mse))
        explanation = (
            f"The members' errors have a correlation of ρ = {rho:.2f}. Averaging removes only what "
            f"they do not share, so it leaves ρ + (1 − ρ) / {len(member_mse)} = "
            f"{committee_mse[-1] / member_mse[-1]:.2f} of their squared error, "
            f"and not {1 / len(member_mse):.2f}."
        )
    figure = build_member_count_figure("The average against the 1/M line", "Squared error", curves)
    blocks: list[Block] = [
        figure,
        Text(explanation, is_printed=True),
        _build_correlation_table(scene),
    ]
    if scene.committee.uses_voting and len(scene.dataset.classes) == 2:
        return [*_build_majority_vote_blocks(scene, member_counts), Text(explanation), blocks[-1]]
    return blocks


def _build_majority_vote_blocks(scene: Scene, member_counts: Array) -> list[Block]:
    member_error = compute_mean_member_error(scene)
    measured_errors = _compute_fold_mean(scene, lambda agreement: agreement.errors_by_size)
    expected_errors = compute_majority_vote_error(member_error, member_counts)
    curves = {
        f"measured, {scene.run.split_name}": (100 * measured_errors, MEASURED_STROKE),
        "independent voters (binomial)": (100 * expected_errors, EXPECTED_STROKE),
    }
    explanation = (
        f"If {format_count(len(member_counts), 'voter')} each had an independent error of "
        f"{format_percent(member_error)}, the majority's would be "
        f"{format_percent(expected_errors[-1])}. Here it is {format_percent(measured_errors[-1])}."
    )
    return [
        build_member_count_figure("The vote against the binomial", scene.error_label, curves),
        Text(explanation, is_printed=True),
    ]


def _build_correlation_table(scene: Scene) -> Table:
    matrix = _compute_fold_mean(scene, lambda agreement: agreement.correlations)
    member_labels = [str(index + 1) for index in range(len(matrix))]
    rows = [
        TableRow(
            [label, *("–" if np.isnan(value) else f"{100 * value:z.0f}" for value in correlations)],
            cell_backgrounds=[
                ("background", 0),
                *(("muted", 0.45 * value**2) for value in np.nan_to_num(correlations)),
            ],
        )
        for label, correlations in zip(member_labels, matrix, strict=True)
    ]
    member_count = len(scene.collect_diagnostics(MemberAgreement)[0].committee_mse)
    truncation_note = ""
    if len(matrix) < member_count:
        truncation_note = f", for the first {len(matrix)} of {member_count:,} members"
    caption = f"The correlation of each pair of members' errors, in percent{truncation_note}."
    return Table("Correlations of the members' errors", ["", *member_labels], rows, caption=caption)


def _compute_fold_mean(scene: Scene, get_value: Callable[[MemberAgreement], Array]) -> Array:
    """Return the mean of `get_value` over the folds whose result has the first fold's shape."""
    fold_values = [get_value(agreement) for agreement in scene.collect_diagnostics(MemberAgreement)]
    comparable_values = [values for values in fold_values if values.shape == fold_values[0].shape]
    return np.asarray(np.mean(comparable_values, axis=0))


THEORY_TAB = TabSpec("diagnostics", "theory", "Theory", build_theory_tab, supports_fold_mean=True)
