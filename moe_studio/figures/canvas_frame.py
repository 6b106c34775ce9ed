"""The Paint page's view of a run: the background and the error of one fold at one step."""

from collections.abc import Sequence
from dataclasses import dataclass

from moe_studio.data.painting import Painting
from moe_studio.experiment.run import Run
from moe_studio.figures.maps import classification, regression
from moe_studio.figures.scene.projection import Plane
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.shared.headline import build_headline
from moe_studio.figures.spec.description import Figure, Layer, Points, Text
from moe_studio.figures.tabs import list_available_tabs


@dataclass(frozen=True)
class CanvasFrame:
    """The background layers of the canvas, their caption, and the corresponding error."""

    scene: Scene
    layers: Sequence[Layer]
    caption: str
    headline: tuple[Text, Text]


def compose_canvas_frame(run: Run, view: View, painting: Painting) -> CanvasFrame:
    plane = Plane("inputs", *painting.axis_names)
    canvas_view = View(
        fold_index=view.fold_index, step=view.step, plane=plane, view_limits=painting.view_limits
    )
    scene = Scene(run, canvas_view)
    if scene.is_before_training:
        figure = list_available_tabs(scene)[0].build_blocks(scene)[0]
    elif scene.dataset.classes:
        figure = classification.build_decisions_tab(scene)[0]
    else:
        figure = regression.build_fit_tab(scene)[0]
    assert isinstance(figure, Figure)
    # The canvas draws the rows from `painting`, which may be newer than the run.
    layers = [
        layer
        for layer in figure.layers
        if not isinstance(layer, Points) or (scene.is_before_training and layer.row_indices is None)
    ]
    caption = f"Background: fold {scene.fold_index + 1}, {scene.step_description}."
    return CanvasFrame(scene, layers, caption, build_headline(scene))
