"""The tabs of the example machine in `machine.py`."""

from moe_studio.figures.derivations.tab import build_sum_derivation, create_derivation_tab_spec
from moe_studio.figures.diagram.machine import create_diagram_tab_specs
from moe_studio.figures.diagram.style import DiagramStyle
from moe_studio.figures.scene.tab import MachineFigures, TabSpec
from moe_studio.figures.shared.forward_pass import compute_forward_pass
from moe_studio.figures.shared.tabs import (
    CONFUSION_AND_FOLDS_TABS,
    ERROR_TAB,
    MAP_TABS,
    SCORES_AND_ROW_TABS,
)
from moe_studio.figures.spec.description import Table, TableRow


def build_class_means_blocks(scene):
    """Return a table of each class's mean of the first input, in the data's units."""
    model = scene.model
    class_means = scene.fold.preprocessor.to_data_units(model.class_means.T)
    rows = [
        TableRow([class_name, f"{class_means[index, 0]:.2f}"])
        for index, class_name in enumerate(scene.dataset.classes)
        if model.class_mask[index]
    ]
    return [Table("Class means", ("Class", "First input"), rows)]


def build_derivation_blocks(scene):
    return build_sum_derivation(scene, compute_forward_pass(scene))


FIGURES = MachineFigures(
    (
        *MAP_TABS,
        *create_diagram_tab_specs(DiagramStyle()),
        ERROR_TAB,
        *CONFUSION_AND_FOLDS_TABS,
        create_derivation_tab_spec(build_derivation_blocks),
        TabSpec("diagnostics", "means", "Class means", build_class_means_blocks),
        *SCORES_AND_ROW_TABS,
    )
)
