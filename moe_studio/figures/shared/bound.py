"""The terms of the generalisation bound, compared with the measured error."""

from dataclasses import dataclass, replace
from math import nan

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.tasks import Task, run_to_completion
from moe_studio.figures.scene.scene import Scene, get_prepared_rows
from moe_studio.figures.shared.bound_chart import TermBar, TotalBar, build_bound_chart
from moe_studio.figures.shared.dependence import build_dependence_warnings
from moe_studio.figures.shared.headline import ErrorEstimate, estimate_error
from moe_studio.figures.spec.description import Block, Equation, Figure, Table, TableRow, Text
from moe_studio.figures.spec.formatting import (
    NBSP,
    format_optional_percentage,
    format_percentage_points,
)
from moe_studio.figures.spec.palette import BOUND_STROKES, make_swatch
from moe_studio.learning.bound import ORIGINAL_DIVISOR, Bound, BoundTerm
from moe_studio.learning.networks.effective_parameters import (
    MAX_EXACT_ROWS,
    MAX_MATRIX_ORDER,
    estimate_multiplications,
)
from moe_studio.machines.framework.capabilities import SetupPhaseModel
from moe_studio.machines.framework.model import GATE_INDEX

#: γ is computed synchronously if it needs at most this many multiplications.
MAX_SYNCHRONOUS_MULTIPLICATIONS = 10_000_000
BOUND_NAMES = "Original", "Corrected", "Effective"
MIXTURE_EQUATION = Equation(
    (
        r"\mathrm{error} \leq \Sigma_i\, P_i \left(\alpha_i"
        r" + \frac{1}{2}\sqrt{d_i / (c\,m_i)}\right)",
        r"+ \left(\alpha_g + \frac{1}{2}\sqrt{d_g / (c\,m_g)}\right)"
        r" \left(1 - \Sigma_i\, P_i\, \alpha_i\right)",
    ),
    "error ≤ Σ P(α + ½√(d/cm)) + (α_g + ½√(d_g/cm_g))(1 − Σ Pα)",
)
SINGLE_NETWORK_EQUATION = Equation(
    (r"\mathrm{error} \leq \alpha + \frac{1}{2}\sqrt{d / (c\,m)}",), "error ≤ α + ½√(d/cm)"
)


@dataclass(frozen=True)
class BoundContribution:
    """One network's contribution to the bound, averaged over the selected folds."""

    member_index: int
    factor: float
    row_count: float
    weight_count: float
    #: γ, or NaN.
    effective_weight_count: float
    train_error: float
    #: The weighted training error, then the weighted penalty of each of the three bounds.
    weighted_error: float
    penalties: tuple[float, float, float]


def build_bound_tab(scene: Scene) -> list[Block]:
    contributions = compute_bound_contributions(scene)
    equation = (
        MIXTURE_EQUATION
        if contributions[-1].member_index == GATE_INDEX
        else SINGLE_NETWORK_EQUATION
    )
    blocks: list[Block] = [
        _build_bound_bar_chart(scene, contributions),
        _compare_with_error(scene, contributions),
        *_get_warnings(scene),
        build_terms_table(scene, contributions),
    ]
    if scene.view.shows_bound_equation:
        blocks.append(equation)
    return blocks


def create_effective_bound_task(scene: Scene) -> Task[None] | None:
    """Return a task that measures γ in the selected folds. If cheap, run it and return `None`."""
    step = scene.fold_step
    training = scene.run.experiment.training
    if scene.is_before_training or scene.measurement.bound is None:
        return None
    pending_folds = [fold for fold in scene.selected_folds if fold.needs_effective_bound(step)]
    task = (None for fold in pending_folds for _ in fold.measure_effective_bound(training, step))
    output_count = scene.train_rows.output_count
    fold_cost = sum(
        estimate_multiplications(round(component.weight_count), component.row_count, output_count)
        for component in scene.measurement.bound.components
    )
    total_cost = len(pending_folds) * (fold_cost + 1e6)
    has_weight_decay = bool(training.resolve_weight_decay(scene.train_rows))
    if has_weight_decay and total_cost > MAX_SYNCHRONOUS_MULTIPLICATIONS:
        return task
    return run_to_completion(task)


def compute_bound_contributions(scene: Scene) -> list[BoundContribution]:
    """Return the contribution of each expert, and then of the gate, averaged over the folds."""
    bounds = _collect_fold_bounds(scene)
    # Each member has one list for each fold: in `terms_by_member` the factor, the weighted error
    # and the three penalties, and in `statistics_by_member` m, d, γ and α.
    terms_by_member: dict[int, list[list[float]]] = {}
    statistics_by_member: dict[int, list[list[float]]] = {}
    for bound, expert_indices in zip(bounds, scene.matched_expert_indices, strict=True):
        member_indices = [*expert_indices.tolist(), GATE_INDEX]
        original_terms = bound.compute_terms(ORIGINAL_DIVISOR)
        corrected_terms = bound.compute_terms(scene.view.divisor)
        effective_bound = bound.effective_bound
        if effective_bound:
            effective_terms = effective_bound.compute_terms(ORIGINAL_DIVISOR)
        else:
            effective_terms = [BoundTerm(nan, nan, nan)] * len(member_indices)
        for member_index, component, original, corrected, effective in zip(
            member_indices,
            bound.components,
            original_terms,
            corrected_terms,
            effective_terms,
            strict=False,
        ):
            gamma = (
                nan
                if component.effective_weight_count is None
                else component.effective_weight_count
            )
            terms_by_member.setdefault(member_index, []).append(
                [
                    original.factor,
                    original.error,
                    original.penalty,
                    corrected.penalty,
                    effective.penalty,
                ]
            )
            statistics_by_member.setdefault(member_index, []).append(
                [component.row_count, component.weight_count, gamma, component.train_error]
            )
    contributions = []
    for member_index in sorted(terms_by_member, key=lambda index: (index == GATE_INDEX, index)):
        # A fold without this expert contributes 0, so the terms still sum to the mean bound.
        mean_terms = np.sum(terms_by_member[member_index], axis=0) / len(bounds)
        factor, weighted_error, original_penalty, corrected_penalty, effective_penalty = mean_terms
        row_count, weight_count, gamma, train_error = np.mean(
            statistics_by_member[member_index], axis=0
        )
        contributions.append(
            BoundContribution(
                member_index=member_index,
                factor=factor,
                row_count=row_count,
                weight_count=weight_count,
                effective_weight_count=gamma,
                train_error=train_error,
                weighted_error=weighted_error,
                penalties=(original_penalty, corrected_penalty, effective_penalty),
            )
        )
    return contributions


def sum_bound_contributions(contributions: list[BoundContribution]) -> Array:
    """Return the original, corrected and effective bounds. The effective bound may be NaN."""
    return np.asarray(
        np.sum(
            [
                np.add(contribution.weighted_error, contribution.penalties)
                for contribution in contributions
            ],
            axis=0,
        )
    )


def build_bound_verdict(scene: Scene, contributions: list[BoundContribution]) -> Text:
    """Return the comparison with the error and any warning as one paragraph, for the terminal."""
    comparison = _compare_with_error(scene, contributions)
    text = " ".join(block.text for block in (comparison, *_get_warnings(scene)))
    return replace(comparison, text=text)


def _get_warnings(scene: Scene) -> list[Text]:
    return build_dependence_warnings(scene.dataset, scene.run.experiment.evaluation)


def _compare_with_error(scene: Scene, contributions: list[BoundContribution]) -> Text:
    if scene.is_before_training:
        return Text(
            "Nothing is trained yet: the bars show only the penalty of these regions.",
            "warning",
        )
    if not scene.run.has_holdout:
        return Text("No rows are held out, so there is no error to test the bound on.", "muted")
    original, corrected, effective = sum_bound_contributions(contributions)
    return compare_bounds_with_error(original, corrected, estimate_error(scene), effective)


def compare_bounds_with_error(
    original_bound: float,
    corrected_bound: float,
    error_estimate: ErrorEstimate,
    effective_bound: float = nan,
) -> Text:
    def describe_status(bound: float) -> str:
        if bound > 1:
            return f"is vacuous (above 100{NBSP}%)"
        difference = f"{format_percentage_points(abs(bound - error_estimate.error))} points"
        if bound >= error_estimate.error:
            return f"holds, {difference} above the error"
        if not error_estimate.is_interval:
            return f"is exceeded by {difference}"
        relation = "still inside" if bound >= error_estimate.low else "outside"
        return f"is exceeded by {difference} ({relation} the error's 95{NBSP}% interval)"

    sentence = (
        f"The original bound {describe_status(original_bound)}; "
        f"the corrected one {describe_status(corrected_bound)}."
    )
    if np.isfinite(effective_bound):
        effective_status = describe_status(effective_bound).partition(",")[0]
        sentence += f" The effective one, a heuristic, {effective_status}."
    if np.nanmin([original_bound, corrected_bound, effective_bound]) < error_estimate.error:
        return Text(sentence, "bad")
    return Text(sentence, "warning" if max(original_bound, corrected_bound) > 1 else "good")


def build_terms_table(scene: Scene, contributions: list[BoundContribution]) -> Table:
    """Return the table of terms. On the screen, it names experts by number only and omits P."""
    is_export = scene.detail_scale > 1
    rows = [_build_term_row(scene, contribution, is_export) for contribution in contributions]
    blank_cells = [""] * (6 if is_export else 5)
    total_cells = map(format_optional_percentage, sum_bound_contributions(contributions))
    rows.append(TableRow(["Bound", *blank_cells, *total_cells], is_bold=True))
    name_heading = "Expert" if len(contributions) > 1 and not is_export else ""
    tooltips_by_heading = {
        name_heading: "",
        "P": "P: the fraction of the training rows in this expert's region",
        "m": "m: the training rows that this network saw",
        "d": "d: its weights, biases included",
        "γ": "γ: its effective weights, which are those that its rows determine",
        "d/γ": "The ratio of its weights to its effective weights",
        "α %": "α: its training error, in percent",
        "Orig.": "Its term of the original bound, in percent",
        "Corr.": f"Its term of the corrected bound, with c = {scene.view.divisor:g}, in percent",
        "Eff.": "Its term of the effective bound, a heuristic with γ for d, in percent",
    }
    if not is_export:
        del tooltips_by_heading["P"]
    header = tuple(tooltips_by_heading)
    tooltips = tuple(tooltips_by_heading.values())
    caption = "P: fraction of rows, " if is_export else ""
    caption += "m: rows, d: weights, γ: effective weights, α: training error; then each term, in %."
    caption += _describe_effective_bound(scene, contributions)
    input_count = scene.train_rows.input_count
    if input_count > len(scene.dataset.columns):
        caption += f" A category is an input for each value, so d counts {input_count:,} inputs."
    if len(contributions) > 1:
        caption += scene.matching_note
    grouped_header = [
        *(("", name) for name in header[:-3]),
        *(("Term, %", name.lower()) for name in BOUND_NAMES),
    ]
    return Table(
        "Terms of the bound", header, rows, tooltips, caption, grouped_header=grouped_header
    )


def _build_term_row(scene: Scene, contribution: BoundContribution, is_export: bool) -> TableRow:
    member_index = contribution.member_index
    name = scene.get_member_name(member_index)
    if is_export:
        cells = [name, "" if member_index == GATE_INDEX else f"{contribution.factor:.2f}"]
    else:
        cells = [name.split()[-1]]
    gamma = contribution.effective_weight_count
    cells += [
        f"{contribution.row_count:,.0f}",
        f"{contribution.weight_count:,.0f}",
        _format_compact_number(gamma),
        _format_compact_number(contribution.weight_count / gamma if gamma >= 0.05 else nan),
        "–" if scene.is_before_training else format_percentage_points(contribution.train_error),
    ]
    cells += [
        format_optional_percentage(contribution.weighted_error + penalty)
        for penalty in contribution.penalties
    ]
    return TableRow(cells, make_swatch(scene.get_member_colour(member_index)), member_index)


def _format_compact_number(value: float) -> str:
    if np.isnan(value):
        return "–"
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.1f}"


def _describe_effective_bound(scene: Scene, contributions: list[BoundContribution]) -> str:
    """Return a caption sentence on why γ is approximate or missing, or "" if none applies."""
    if np.isfinite(sum_bound_contributions(contributions)[2]):
        if any(contribution.row_count > MAX_EXACT_ROWS for contribution in contributions):
            return f" Over {MAX_EXACT_ROWS:,} rows, γ is estimated from a sample."
        return ""
    reason = _describe_missing_effective_bound(scene)
    if reason == "needs weight decay":
        return " γ is undefined without weight decay."
    if reason == "skipped":
        return f" γ is skipped where d, and rows × outputs, are both over {MAX_MATRIX_ORDER:,}."
    return ""


def _describe_missing_effective_bound(scene: Scene) -> str:
    if not scene.run.experiment.training.resolve_weight_decay(scene.train_rows):
        return "needs weight decay"
    if scene.is_before_training:
        return "not trained yet"
    is_pending = any(fold.needs_effective_bound(scene.fold_step) for fold in scene.selected_folds)
    return "…" if is_pending else "skipped"


def _collect_fold_bounds(scene: Scene) -> list[Bound]:
    bounds = [fold.get_bound(scene.fold_step) for fold in scene.selected_folds]
    if scene.is_before_training:
        bounds = []
        for fold in scene.selected_folds:
            assert isinstance(fold.model, SetupPhaseModel)
            model = scene.setup_model if fold is scene.fold else fold.model
            iteration = min(scene.setup_iteration, fold.model.setup_step_count - 1)
            bounds.append(model.compute_untrained_bound(get_prepared_rows(fold)[0], iteration))
    return [bound for bound in bounds if bound]


def _build_bound_bar_chart(scene: Scene, contributions: list[BoundContribution]) -> Figure:
    """Return the chart that itemises the corrected bound, and compares it with the other two."""
    terms = [
        TermBar(
            name=scene.get_member_name(contribution.member_index),
            member_index=contribution.member_index,
            colour=scene.get_member_colour(contribution.member_index),
            alpha=scene.get_member_alpha(contribution.member_index),
            train_error=contribution.weighted_error,
            penalty=contribution.penalties[1],
        )
        for contribution in contributions
    ]
    original, corrected, effective = sum_bound_contributions(contributions).tolist()
    missing_reason = _describe_missing_effective_bound(scene) if np.isnan(effective) else ""
    totals = [
        TotalBar("Corrected bound", BOUND_STROKES["corrected"].colour, corrected),
        TotalBar("Original bound", BOUND_STROKES["original"].colour, original),
        TotalBar("Effective bound", BOUND_STROKES["effective"].colour, effective, missing_reason),
    ]
    has_error = scene.run.has_holdout and not scene.is_before_training
    title = "The bound and the holdout error" if scene.run.has_holdout else "The bound"
    caption = f"The terms of the corrected bound, with c = {scene.view.divisor:g}."
    estimate = estimate_error(scene) if has_error else None
    return build_bound_chart(title, terms, totals, estimate, caption)
