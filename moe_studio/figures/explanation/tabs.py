"""The explanation tabs, which every machine kind has without declaring them."""

from moe_studio.figures.explanation import dependence, importance
from moe_studio.figures.scene.tab import TabSpec

#: They are in different panels, so that the bars stay visible beside the curve that they select.
EXPLANATION_TABS = (
    TabSpec(
        panel="diagnostics",
        key=importance.IMPORTANCE_TAB_KEY,
        title="Importance",
        build_blocks=importance.build_importance_tab,
        supports_fold_mean=True,
        create_pending_task=importance.create_importance_task,
    ),
    TabSpec(
        panel="curves",
        key=importance.DEPENDENCE_TAB_KEY,
        title="Partial dependence",
        build_blocks=dependence.build_dependence_tab,
        supports_fold_mean=True,
        create_pending_task=dependence.create_dependence_task,
    ),
)
