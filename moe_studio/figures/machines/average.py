"""Ensemble averaging figures: the committee compared with its members and with model selection."""

from dataclasses import replace
from typing import cast
from weakref import WeakKeyDictionary

import numpy as np

from moe_studio.common.formatting import format_count
from moe_studio.common.tasks import Task
from moe_studio.experiment.run import Fold, Run, average_fold_errors
from moe_studio.experiment.runner import rebuild_fit_context
from moe_studio.figures.derivations.tab import SUM_DERIVATION_TAB
from moe_studio.figures.diagram.machine import create_diagram_tab_specs
from moe_studio.figures.diagram.style import DiagramStyle
from moe_studio.figures.maps.boundaries import BOUNDARIES_TAB
from moe_studio.figures.maps.grid import compute_padded_range
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import MachineFigures, TabSpec, has_holdout, is_classification
from moe_studio.figures.shared import curves as shared_curves
from moe_studio.figures.shared.agreement import (
    MEAN_MEMBER_STROKE,
    THEORY_TAB,
    build_ambiguity_table,
    build_member_count_tab,
    compute_mean_member_error,
)
from moe_studio.figures.shared.bars import build_error_bar_chart
from moe_studio.figures.shared.headline import estimate_error
from moe_studio.figures.shared.series import compute_error_series
from moe_studio.figures.shared.tabs import (
    CONFUSION_AND_FOLDS_TABS,
    ERROR_TAB,
    LOSS_TAB,
    MAP_TABS,
    PREDICTIONS_TAB,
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
    Text,
)
from moe_studio.machines.average import (
    Averaging,
    AveragingModel,
    ValidationMemberErrors,
    ValidationMembers,
)

COMMITTEE_STROKE = Stroke("foreground", 2)
#: Validation members are retrained without the validation rows. They are cached outside their
#: folds, because viewing a run must not modify it.
_VALIDATION_MEMBERS_CACHE = WeakKeyDictionary[Fold, ValidationMembers]()


def build_members_tab(scene: Scene) -> list[Block]:
    bars = [
        ("Committee", estimate_error(scene).error, "foreground"),
        ("Mean member", compute_mean_member_error(scene), "muted"),
    ]
    description = "The mean member is what one network, trained once, can be expected to give."
    errors_by_fold = _collect_validation_errors(scene)
    if errors_by_fold:
        best_errors = [
            errors.evaluation_errors[errors.best_index] for errors in errors_by_fold.values()
        ]
        mean_best_error = float(average_fold_errors(list(errors_by_fold), best_errors))
        bars.append(("Best on validation", mean_best_error, "muted"))
        description += (
            " Best on validation is the usual practice: train the same networks without some of "
            "the training rows, and keep the one that does best on those"
        )
        if not scene.view.shows_mean:
            description += f" (here, number {errors_by_fold[scene.fold].best_index + 1})"
        description += "."
    elif _create_validation_task(scene):
        description += " The networks for validation are being trained."
    return [
        build_error_bar_chart(scene, "The committee against single networks", bars),
        Text(description, "muted"),
        build_ambiguity_table(scene),
    ]


def build_validation_tab(scene: Scene) -> list[Block]:
    if _create_validation_task(scene):
        return [Text("The networks are being trained again, without the validation rows.", "muted")]
    fold_errors = list(_collect_validation_errors(scene).values())
    if not fold_errors:
        return [Text("There are too few independent training rows to validate on.", "muted")]
    committee_error = scene.error_scale * estimate_error(scene).error
    x = scene.error_scale * np.hstack([errors.validation_errors for errors in fold_errors])
    y = scene.error_scale * np.hstack([errors.evaluation_errors for errors in fold_errors])
    best_mask = np.hstack(
        [np.arange(len(errors.evaluation_errors)) == errors.best_index for errors in fold_errors]
    )
    network_marker = Marker("muted", alpha=0.7)
    best_marker = Marker("foreground", "star")
    x_limits = compute_padded_range(x, 0.1)
    layers: list[Layer] = [
        Line(np.array(x_limits), np.full(2, committee_error), COMMITTEE_STROKE),
        Points(
            x,
            y,
            markers=[network_marker, best_marker],
            marker_indices=best_mask.astype(int),
            size=np.where(best_mask, 15, 8),
        ),
    ]
    unit = "error (%)" if scene.dataset.classes else "RMSE"
    figure = Figure(
        title="Validation error against holdout error",
        x_axis=Axis(f"Validation {unit}", x_limits),
        y_axis=Axis(f"Holdout {unit}", compute_padded_range(np.append(y, committee_error), 0.1)),
        layers=layers,
        legend=[
            LegendKey("a network", network_marker),
            LegendKey("best on validation", best_marker),
            LegendKey("committee", COMMITTEE_STROKE),
        ],
    )
    better_count = sum(
        int((errors.evaluation_errors < errors.evaluation_errors[errors.best_index]).sum())
        for errors in fold_errors
    )
    unselected_text = format_count(len(x) - len(fold_errors), "network")
    description = (
        f"On the holdout rows, {better_count:,} of the other {unselected_text} beat the one that "
        "did best on the validation rows of the same fold. A validation error is partly luck, "
        "and keeping one network discards the others."
    )
    return [figure, Text(description, "muted")]


def _select_validated_folds(scene: Scene) -> list[Fold]:
    """Return the selected folds that have validation rows."""
    return [
        fold
        for fold in scene.selected_folds
        if len(cast(AveragingModel, fold.model).validation_rows)
    ]


def get_validation_members(run: Run, fold: Fold) -> ValidationMembers | None:
    """Return the validation members of `fold`, or `None` if they have not been trained yet.

    Those saved in a project were validated on single rows, so they are used only if the training
    rows are independent.
    """
    model = cast(AveragingModel, fold.model)
    if (
        model.validation_members
        and run.sampling_units.take(fold.split.train_indices).is_independent
    ):
        return ValidationMembers(model.validation_members, model.validation_rows)
    return _VALIDATION_MEMBERS_CACHE.get(fold)


def _create_validation_task(scene: Scene) -> Task[None] | None:
    """Return a task that trains the missing validation members, or `None` if none is missing."""
    machine = cast(Averaging, scene.run.experiment.machine)
    untrained_folds = [
        fold
        for fold in _select_validated_folds(scene)
        if not get_validation_members(scene.run, fold)
    ]

    def train_folds() -> Task[None]:
        for fold in untrained_folds:
            context = rebuild_fit_context(scene.run, fold)
            _VALIDATION_MEMBERS_CACHE[fold] = yield from machine.train_validation_members(context)

    return train_folds() if untrained_folds else None


def _collect_validation_errors(scene: Scene) -> dict[Fold, ValidationMemberErrors]:
    """Return the validation members' errors by selected fold, or `{}` until all are trained."""
    if _create_validation_task(scene):
        return {}
    errors_by_fold = {}
    for fold in _select_validated_folds(scene):
        validation_members = get_validation_members(scene.run, fold)
        if validation_members and validation_members.networks:
            rows = fold.preprocessor.transform_rows(scene.dataset, fold.split.evaluation_indices)
            errors_by_fold[fold] = validation_members.measure_errors(
                fold.clamp_step(scene.fold_step), rows
            )
    return errors_by_fold


def _build_error_tab(scene: Scene) -> list[Block]:
    split_name = scene.run.split_name
    member_errors = compute_error_series(scene, lambda trace: trace.member_errors)[split_name]
    mean_member_curve = (member_errors.mean(axis=1), MEAN_MEMBER_STROKE)
    return shared_curves.build_error_tab(
        scene, extra_curves={f"mean member, {split_name}": mean_member_curve}
    )


DIAGRAM_STYLE = DiagramStyle(
    get_caption=lambda _: "The combination weights do not depend on the input."
)
FIGURES = MachineFigures(
    tabs=(
        replace(
            BOUNDARIES_TAB,
            conditions=(is_classification, lambda scene: scene.is_slice_representative),
        ),
        *MAP_TABS,
        replace(
            BOUNDARIES_TAB,
            conditions=(is_classification, lambda scene: not scene.is_slice_representative),
        ),
        *create_diagram_tab_specs(DIAGRAM_STYLE),
        LOSS_TAB,
        replace(ERROR_TAB, build_blocks=_build_error_tab),
        TabSpec("curves", "size", "By members", build_member_count_tab, supports_fold_mean=True),
        *CONFUSION_AND_FOLDS_TABS,
        SUM_DERIVATION_TAB,
        TabSpec(
            panel="diagnostics",
            key="members",
            title="Members",
            build_blocks=build_members_tab,
            supports_fold_mean=True,
            create_pending_task=_create_validation_task,
        ),
        TabSpec(
            panel="diagnostics",
            key="validation",
            title="Validation",
            build_blocks=build_validation_tab,
            conditions=(has_holdout, lambda scene: bool(_select_validated_folds(scene))),
            supports_fold_mean=True,
            create_pending_task=_create_validation_task,
        ),
        THEORY_TAB,
        PREDICTIONS_TAB,
        *SCORES_AND_ROW_TABS,
    )
)
