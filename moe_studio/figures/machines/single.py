"""The tabs of a single network."""

from moe_studio.figures.derivations.bound import build_bound_derivations
from moe_studio.figures.derivations.tab import build_sum_derivation, create_derivation_tab_spec
from moe_studio.figures.diagram.machine import create_diagram_tab_specs
from moe_studio.figures.diagram.style import DiagramStyle
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import MachineFigures, TabSpec, has_holdout
from moe_studio.figures.shared.bars import build_generalisation_gap_tab
from moe_studio.figures.shared.forward_pass import compute_forward_pass
from moe_studio.figures.shared.tabs import (
    BOUND_TAB,
    CONFUSION_AND_FOLDS_TABS,
    DIVISOR_TAB,
    ERROR_AND_BOUND_TABS,
    LOSS_TAB,
    MAP_TABS,
    PREDICTIONS_TAB,
    SCORES_AND_ROW_TABS,
)
from moe_studio.figures.spec.description import Block
from moe_studio.machines.single import SingleNetworkModel


def _build_network_derivation(scene: Scene) -> list[Block]:
    network = scene.cast_model(SingleNetworkModel).network
    sum_derivation, _ = build_sum_derivation(scene, compute_forward_pass(scene))
    return [sum_derivation, *build_bound_derivations(scene, [network])]


DIAGRAM_STYLE = DiagramStyle(
    get_caption=lambda _: "One network has all the weight: a committee of one."
)
FIGURES = MachineFigures(
    tabs=(
        *MAP_TABS,
        *create_diagram_tab_specs(DIAGRAM_STYLE),
        LOSS_TAB,
        *ERROR_AND_BOUND_TABS,
        *CONFUSION_AND_FOLDS_TABS,
        create_derivation_tab_spec(_build_network_derivation),
        BOUND_TAB,
        DIVISOR_TAB,
        PREDICTIONS_TAB,
        TabSpec(
            panel="diagnostics",
            key="gap",
            title="Gap",
            build_blocks=build_generalisation_gap_tab,
            conditions=(has_holdout,),
            supports_fold_mean=True,
        ),
        *SCORES_AND_ROW_TABS,
    )
)
