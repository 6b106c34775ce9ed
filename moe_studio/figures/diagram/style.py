"""Machine-specific options for the block diagram that all machines share."""

from collections.abc import Callable
from dataclasses import dataclass

from moe_studio.figures.maps.grid import get_plotted_rows
from moe_studio.figures.maps.thumbnails import build_thumbnail_rows, select_thumbnail_rows
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.description import Layer


def build_assigned_row_layers(scene: Scene, member_index: int) -> list[Layer]:
    """Return the thumbnail rows that the gate assigns to a member, or all if there is no gate."""
    row_indices = select_thumbnail_rows(scene)
    if scene.model.is_gated and len(row_indices):
        x = get_plotted_rows(scene).rows.x[:, row_indices]
        assignments = scene.unmuted_scene.committee.compute_soft_weights(x).argmax(axis=0)
        row_indices = row_indices[assignments == member_index]
    return [build_thumbnail_rows(scene, row_indices)]


@dataclass(frozen=True, kw_only=True)
class DiagramStyle:
    """Optional callbacks that customise the diagram. An `int` parameter is a member index."""

    #: Returns the machine-specific sentences of the caption.
    get_caption: Callable[[Scene], str] = lambda _: ""
    #: Returns the short text beside a member's name.
    get_subtitle: Callable[[Scene, int], str] = lambda *_: ""
    #: Returns the layers that plot rows on a member's thumbnail.
    build_row_layers: Callable[[Scene, int], list[Layer]] = build_assigned_row_layers
    #: For a sequential machine: returns the label of the arrow from the previous member.
    get_arrow_label: Callable[[Scene, int], str] | None = None
    #: Returns the branch count of each gate in a hierarchy, or 0 for a flat committee.
    get_branching_factor: Callable[[Scene], int] = lambda _: 0
    #: Returns the sentence that explains the layers of `build_row_layers`.
    get_rows_caption: Callable[[Scene], str] = lambda _: ""
