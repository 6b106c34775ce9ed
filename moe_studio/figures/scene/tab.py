"""The types with which a machine kind declares its tabs on the Explore page."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from typing import Literal, get_args

from moe_studio.common.tasks import Task, run_to_completion
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.description import Block, Layer
from moe_studio.machines.framework.model import GATE_INDEX

type PanelName = Literal["map", "curves", "diagnostics"]
PANEL_NAMES: tuple[PanelName, ...] = get_args(PanelName.__value__)
type ScenePredicate = Callable[[Scene], bool]


@dataclass(frozen=True)
class TabSpec:
    """The declaration of one tab: its panel, its content and the conditions for showing it."""

    panel: PanelName
    #: Projects store the key, so it must not change. Lessons refer to the title.
    key: str
    title: str | Callable[[Scene], str]
    build_blocks: Callable[[Scene], list[Block]]
    conditions: tuple[ScenePredicate, ...] = ()
    #: Whether the tab's colours identify members.
    uses_member_colours: bool | ScenePredicate = False
    #: Whether the tab can show the mean over folds.
    supports_fold_mean: bool = False
    #: Whether the tab uses the gate's colour, if the gate is trained separately.
    uses_gate_colour: bool = False
    #: Whether the content depends on the probe.
    uses_probe: bool = False
    #: Whether the tab excludes muted members. Maps and tabs with `uses_probe` always do.
    supports_muting: bool = False

    #: Creates the task that computes what `build_blocks` leaves pending, or returns `None` if
    #: nothing is pending. The window draws the tab before the task runs, and again afterwards.
    create_pending_task: Callable[[Scene], Task[None] | None] = lambda _: None
    #: The condition under which the blocks are the same at every training step.
    is_step_independent: ScenePredicate = lambda _: False
    #: The condition under which the panel lists the tab while it is not selected.
    is_listed: ScenePredicate = lambda _: True
    #: Whether the tab is in the tab bar, as a panel's first tab always is. Other tabs are in the
    #: More menu.
    is_primary: bool = False
    #: Whether the tab is listed while no member is selected. Opening it selects the first member.
    selects_member: bool = False

    #: For a map: the layer visibilities that differ from the defaults, by layer name.
    get_layer_overrides: Callable[[Scene], Mapping[str, bool]] = lambda _: {}

    def build_complete_blocks(self, scene: Scene) -> list[Block]:
        """Run any pending task to completion, and return the tab's blocks."""
        if task := self.create_pending_task(scene):
            run_to_completion(task)
        return self.build_blocks(scene)

    def configure_scene(self, scene: Scene) -> Scene:
        """Return `scene` with this tab's layer overrides, unmuted if the tab ignores muting."""
        if layer_overrides := self.get_layer_overrides(scene):
            scene = copy(scene)
            scene.layer_overrides = layer_overrides
        if self.supports_muting or self.uses_probe or self.panel == "map":
            return scene
        return scene.unmuted_scene

    def is_applicable(self, scene: Scene) -> bool:
        return all(condition(scene) for condition in self.conditions)

    def list_coloured_members(self, scene: Scene) -> list[int]:
        """Return the indices of the members, and of the gate, whose colours the tab uses."""
        uses_colours = self.uses_member_colours
        if callable(uses_colours):
            uses_colours = uses_colours(scene)
        if not uses_colours:
            return []
        member_indices = list(range(len(scene.committee.members)))
        if self.uses_gate_colour and GATE_INDEX in scene.model.loss_member_indices:
            member_indices.append(GATE_INDEX)
        return member_indices

    def get_title(self, scene: Scene) -> str:
        return self.title(scene) if callable(self.title) else self.title


@dataclass(frozen=True)
class MachineFigures:
    """The figures of a machine kind, which its module in `figures/machines` names `FIGURES`."""

    #: Each panel defaults to its first applicable tab. Before training begins, the map panel shows
    #: only that tab.
    tabs: tuple[TabSpec, ...]
    #: Builds a member's thumbnail before training begins, for a model that has setup steps.
    build_setup_thumbnail: Callable[[Scene, int], list[Layer]] | None = None


def get_training_layer_overrides(scene: Scene) -> dict[str, bool]:
    """Return the layer overrides of a map that shows how the training rows are used."""
    return {"training": True, "holdout": scene.view.error_part is not None, "mistakes": False}


def is_classification(scene: Scene) -> bool:
    return bool(scene.dataset.classes)


def is_regression(scene: Scene) -> bool:
    return not scene.dataset.classes


def has_bound(scene: Scene) -> bool:
    return scene.measurement.bound is not None


def has_no_bound(scene: Scene) -> bool:
    return scene.measurement.bound is None


def is_trained(scene: Scene) -> bool:
    return not scene.is_before_training


def has_selected_member(scene: Scene) -> bool:
    return scene.view.member_index in range(len(scene.committee.members))


def has_holdout(scene: Scene) -> bool:
    return scene.run.has_holdout
