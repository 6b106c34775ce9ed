"""Tab specifications that any machine kind can include in its `FIGURES`."""

from collections.abc import Callable
from typing import Any

from moe_studio.figures.explanation.contributions import create_contributions_task
from moe_studio.figures.maps import classification, regression
from moe_studio.figures.maps.member_panels import (
    build_member_panels_tab,
    get_member_panel_overrides,
)
from moe_studio.figures.scene.automatic import (
    VALIDATION_CURVES,
    build_weight_decay_tab,
    has_decay_search,
)
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import (
    TabSpec,
    get_training_layer_overrides,
    has_bound,
    has_holdout,
    has_no_bound,
    has_selected_member,
    is_classification,
    is_regression,
    is_trained,
)
from moe_studio.figures.shared import bound, curves, divisor, row_details, tables
from moe_studio.figures.shared.scores import (
    build_confusion_tab,
    build_scores_tab,
    create_linear_model_task,
)
from moe_studio.figures.shared.series import create_curves_task
from moe_studio.figures.spec.description import Block
from moe_studio.machines.framework.model import COMMITTEE_INDEX


def has_gate_map(scene: Scene) -> bool:
    """Return whether the gate has a map. A one-input regression plots it below the fit instead."""
    return scene.model.is_gated and (is_classification(scene) or scene.train_rows.input_count > 1)


def _has_member_losses(scene: Scene) -> bool:
    return is_trained(scene) and COMMITTEE_INDEX not in scene.model.loss_member_indices


def _get_member_title(scene: Scene) -> str:
    return scene.get_member_name(scene.view.member_index or 0)


def create_curve_tab_spec(
    key: str, title: str, build_blocks: Callable[[Scene], list[Block]], **options: Any
) -> TabSpec:
    """Return the spec of a tab whose curves come from `series`, and so support the fold mean."""
    return TabSpec(
        panel="curves",
        key=key,
        title=title,
        build_blocks=build_blocks,
        supports_fold_mean=True,
        create_pending_task=create_curves_task,
        **options,
    )


MAP_TABS = (
    TabSpec(
        panel="map",
        key="fit",
        title="Fit",
        build_blocks=regression.build_fit_tab,
        conditions=(is_regression,),
        is_primary=True,
    ),
    TabSpec(
        panel="map",
        key="gate",
        title="Gate",
        build_blocks=classification.build_gate_tab,
        conditions=(has_gate_map,),
        uses_member_colours=True,
        get_layer_overrides=get_training_layer_overrides,
    ),
    TabSpec(
        panel="map",
        key="decisions",
        title="Decisions",
        build_blocks=classification.build_decisions_tab,
        is_primary=True,
        conditions=(is_classification,),
    ),
    TabSpec(
        panel="map",
        key="member",
        title=_get_member_title,
        build_blocks=classification.build_member_tab,
        conditions=(has_selected_member, is_classification),
    ),
    TabSpec(
        panel="map",
        key="member",
        title=_get_member_title,
        build_blocks=regression.build_member_tab,
        conditions=(has_selected_member, is_regression),
    ),
    # This tab is unlisted: only the export preview of a map offers it.
    TabSpec(
        panel="map",
        key="parts",
        title="The members and the committee",
        build_blocks=build_member_panels_tab,
        conditions=(lambda scene: len(scene.committee.members) > 1,),
        is_listed=lambda _: False,
        get_layer_overrides=get_member_panel_overrides,
    ),
)
LOSS_TAB = create_curve_tab_spec(
    "loss",
    "Loss",
    curves.build_loss_tab,
    uses_member_colours=_has_member_losses,
    uses_gate_colour=True,
)
ERROR_TAB = create_curve_tab_spec(
    "error", "Error", curves.build_error_tab, conditions=(has_no_bound,), is_primary=True
)
#: Replaces `ERROR_TAB` for a machine kind that may have a bound.
ERROR_AND_BOUND_TABS = (
    create_curve_tab_spec("errors", "Error", curves.build_error_tab, conditions=(has_bound,)),
    create_curve_tab_spec(
        "error",
        "Error and bound",
        curves.build_error_and_bound_tab,
        conditions=(has_bound,),
        is_primary=True,
    ),
    ERROR_TAB,
)
CONFUSION_AND_FOLDS_TABS = (
    TabSpec(
        panel="curves",
        key="confusion",
        title="Confusion",
        build_blocks=build_confusion_tab,
        conditions=(is_classification,),
        supports_fold_mean=True,
        supports_muting=True,
    ),
    TabSpec(
        panel="curves",
        key="folds",
        title="Folds",
        build_blocks=tables.build_folds_tab,
        supports_fold_mean=True,
        create_pending_task=tables.create_all_folds_bound_task,
    ),
)
BOUND_TAB = TabSpec(
    panel="diagnostics",
    key="bound",
    title="Bound",
    build_blocks=bound.build_bound_tab,
    conditions=(has_bound,),
    uses_member_colours=True,
    supports_fold_mean=True,
    uses_gate_colour=True,
    create_pending_task=bound.create_effective_bound_task,
    is_primary=True,
)
DIVISOR_TAB = TabSpec(
    panel="diagnostics",
    key="divisor",
    title="Divisor",
    build_blocks=divisor.build_divisor_tab,
    conditions=(has_bound, has_holdout, is_trained),
    supports_fold_mean=True,
)
PREDICTIONS_TAB = TabSpec(
    panel="diagnostics",
    key="actual",
    title="Predictions",
    build_blocks=regression.build_predictions_tab,
    conditions=(is_regression,),
    supports_muting=True,
)
#: The last tabs in the diagnostics panel of every machine kind.
SCORES_AND_ROW_TABS = (
    TabSpec(
        panel="diagnostics",
        key="scores",
        title="Scores",
        build_blocks=build_scores_tab,
        is_primary=True,
        supports_fold_mean=True,
        supports_muting=True,
        create_pending_task=create_linear_model_task,
    ),
    TabSpec(
        panel="diagnostics",
        key="decay",
        title="Weight decay",
        build_blocks=build_weight_decay_tab,
        conditions=(has_decay_search,),
        create_pending_task=VALIDATION_CURVES.create_pending_task,
    ),
    TabSpec(
        panel="diagnostics",
        key="row",
        title="Row",
        build_blocks=row_details.build_row_tab,
        create_pending_task=create_contributions_task,
        supports_muting=True,
        is_listed=lambda scene: scene.view.row_index is not None,
    ),
)
