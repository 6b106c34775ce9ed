"""Composition of everything that the Explore page displays for one run and view."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from moe_studio.common.tasks import Task
from moe_studio.experiment.run import Run
from moe_studio.figures.maps.grid import get_plotted_rows
from moe_studio.figures.maps.thumbnails import build_routed_row_layers, build_thumbnail_layers
from moe_studio.figures.scene.layers import LAYER_LABELS
from moe_studio.figures.scene.projection import Plane
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.scene.tab import PANEL_NAMES, PanelName, TabSpec
from moe_studio.figures.shared.headline import build_headline
from moe_studio.figures.spec.description import (
    Block,
    Colour,
    Figure,
    Layer,
    LegendKey,
    Text,
    ViewLimits,
)
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.figures.spec.palette import get_class_colour, make_swatch
from moe_studio.figures.tabs import list_available_tabs, load_machine_figures
from moe_studio.machines.framework.model import GATE_INDEX

MAX_THUMBNAILS = 16
#: A model that adds members in rounds has thumbnails for only this many of the newest.
MAX_SEQUENTIAL_THUMBNAILS = 4
MAX_CLASS_KEYS = 6
#: The relative resolution of the map's grid while a point is dragged.
DRAG_DETAIL_SCALE = 0.4


@dataclass(frozen=True)
class PanelContent:
    """The content of one panel: its tab titles by key, and the blocks of the selected tab."""

    tab_titles: dict[str, str]
    #: The keys of the tabs in the tab bar. The More menu lists the others.
    primary_tab_keys: Sequence[str]
    #: The keys of the listed tabs that apply only once a member is selected.
    memberless_tab_keys: Sequence[str]
    selected_tab_key: str
    blocks: Sequence[Block]
    uses_probe: bool
    #: Creates the selected tab's pending task; `None` if nothing is pending.
    create_pending_task: Callable[[], Task[None] | None] | None = None


@dataclass(frozen=True)
class Thumbnail:
    """The small map of one member, or of the gate."""

    member_index: int
    title: str
    colour: Colour
    layers: Sequence[Layer]
    view_limits: ViewLimits
    has_equal_aspect: bool


@dataclass(frozen=True)
class Frame:
    """Everything that the Explore page draws. It is composed on a worker thread."""

    scene: Scene
    panels: dict[PanelName, PanelContent]
    thumbnails: Sequence[Thumbnail]
    headline: tuple[Text, Text]
    plane: Plane
    #: The map's limits without zoom, and the limits at which zooming out stops.
    default_limits: ViewLimits
    data_limits: ViewLimits
    #: The visibility of each layer of `LAYER_LABELS` that applies to this run.
    layer_visibility: dict[str, bool]
    #: The keys that the thumbnails need in addition to the map's, or `None` if the thumbnails use
    #: member colours.
    thumbnail_keys: Sequence[LegendKey] | None
    #: States how many members have a thumbnail, if some are omitted.
    thumbnail_note: str

    @property
    def has_pending_tasks(self) -> bool:
        return any(panel.create_pending_task for panel in self.panels.values())

    def run_pending_tasks(self) -> Task[None]:
        for panel in self.panels.values():
            if panel.create_pending_task:
                yield from panel.create_pending_task() or ()


def compose_frame(run: Run, view: View, previous_frame: Frame | None = None) -> Task[Frame]:
    """Build the frame for `view`, reusing the unaffected content of `previous_frame`."""
    scene = Scene(run, view, DRAG_DETAIL_SCALE if view.dragged_points else 1.0)
    reused_panels = _select_reusable_panels(scene, previous_frame)
    tab_specs = list_available_tabs(scene)
    step_independent_panels = _select_step_independent_panels(scene, previous_frame, tab_specs)
    panels = {}
    for name in PANEL_NAMES:
        panels[name] = (
            reused_panels.get(name)
            or step_independent_panels.get(name)
            or _build_panel_content(scene, name, tab_specs)
        )
        yield
    map_tab_key = panels["map"].selected_tab_key
    map_tab = next(tab for tab in tab_specs if tab.panel == "map" and tab.key == map_tab_key)
    thumbnail_keys = _build_thumbnail_keys(scene, panels["map"].blocks)
    if previous_frame and reused_panels and previous_frame.thumbnail_keys == thumbnail_keys:
        thumbnails = previous_frame.thumbnails
    else:
        thumbnails = _build_thumbnails(scene, uses_member_colours=thumbnail_keys is None)
    plotted_rows = get_plotted_rows(scene)
    return Frame(
        scene=scene,
        panels=panels,
        thumbnails=thumbnails,
        headline=build_headline(scene),
        plane=scene.projection.plane,
        default_limits=plotted_rows.default_limits,
        data_limits=plotted_rows.data_limits,
        layer_visibility=_get_layer_visibility(map_tab.configure_scene(scene)),
        thumbnail_keys=thumbnail_keys,
        thumbnail_note=_describe_thumbnail_limit(scene, thumbnails),
    )


def _get_layer_visibility(scene: Scene) -> dict[str, bool]:
    is_applicable = {
        "centres": bool(scene.points_setting_name),
        "holdout": scene.run.has_holdout,
        "mistakes": bool(scene.dataset.classes),
    }
    return {
        name: scene.is_layer_visible(name) for name in LAYER_LABELS if is_applicable.get(name, True)
    }


def _describe_thumbnail_limit(scene: Scene, thumbnails: Sequence[Thumbnail]) -> str:
    member_count = len(scene.committee.members)
    thumbnail_count = sum(thumbnail.member_index != GATE_INDEX for thumbnail in thumbnails)
    if thumbnail_count >= member_count:
        return ""
    return (
        f"{'Last' if scene.model.is_sequential else 'First'} {thumbnail_count} of {member_count:,}"
    )


def _select_reusable_panels(
    scene: Scene, previous_frame: Frame | None
) -> dict[PanelName, PanelContent]:
    """Return the panels of `previous_frame` that a drag or a finished task has not affected."""
    if previous_frame is None:
        return {}
    previous_scene = previous_frame.scene
    if previous_scene.run != scene.run or previous_scene.step_count != scene.step_count:
        return {}
    if scene.is_previewing:
        return {"curves": previous_frame.panels["curves"]}
    if previous_frame.has_pending_tasks and previous_scene.view == scene.view:
        return {
            name: panel
            for name, panel in previous_frame.panels.items()
            if not panel.create_pending_task
        }
    if (
        scene.view.probe_inputs
        and replace(previous_scene.view, probe_inputs=scene.view.probe_inputs) == scene.view
    ):
        return {
            name: panel
            for name, panel in previous_frame.panels.items()
            if name != "map" and not panel.uses_probe
        }
    return {}


def _select_step_independent_panels(
    scene: Scene, previous_frame: Frame | None, tab_specs: Sequence[TabSpec]
) -> dict[PanelName, PanelContent]:
    """Return the panels of `previous_frame` that a change of only the step has not affected."""
    if previous_frame is None:
        return {}
    previous_scene = previous_frame.scene
    if (
        previous_scene.run is not scene.run
        or previous_scene.step_count != scene.step_count
        or previous_scene.is_before_training
        or scene.is_before_training
        or replace(previous_scene.view, step=scene.view.step) != scene.view
    ):
        return {}
    return {
        tab.panel: previous_frame.panels[tab.panel]
        for tab in tab_specs
        if tab.key == previous_frame.panels[tab.panel].selected_tab_key
        and tab.is_step_independent(tab.configure_scene(scene))
    }


def _build_panel_content(
    scene: Scene, panel: PanelName, tab_specs: Sequence[TabSpec]
) -> PanelContent:
    tabs_by_key = {tab.key: tab for tab in tab_specs if tab.panel == panel}
    selected_key = scene.view.tab_keys.get(panel, "")
    if selected_key not in tabs_by_key or (panel == "map" and scene.is_before_training):
        selected_key = next(iter(tabs_by_key))
    listed_tabs = _list_panel_tabs(scene, tabs_by_key, selected_key)
    default_key = next(iter(tabs_by_key))
    selected_tab = tabs_by_key[selected_key]
    tab_scene = selected_tab.configure_scene(scene)
    create_task = partial(selected_tab.create_pending_task, tab_scene)
    # This precedes `build_blocks`, because creating a task may compute a cheap result at once.
    is_pending = create_task() is not None
    blocks = selected_tab.build_blocks(tab_scene)
    if scene.muted_members and not tab_scene.muted_members:
        blocks = [Text(f"This tab still counts {scene.muted_names}.", "muted"), *blocks]
    if panel != "map" and len(scene.selected_folds) > 1 and not selected_tab.supports_fold_mean:
        blocks = [Text(f"This tab shows fold {scene.fold_index + 1} alone.", "muted"), *blocks]
    return PanelContent(
        tab_titles={tab.key: tab.get_title(scene) for tab in listed_tabs},
        primary_tab_keys=[
            tab.key for tab in listed_tabs if tab.is_primary or tab.key == default_key
        ],
        memberless_tab_keys=[tab.key for tab in listed_tabs if tab.key not in tabs_by_key],
        selected_tab_key=selected_key,
        blocks=blocks,
        uses_probe=selected_tab.uses_probe,
        create_pending_task=create_task if is_pending else None,
    )


def _list_panel_tabs(
    scene: Scene, applicable_tabs: Mapping[str, TabSpec], selected_key: str
) -> list[TabSpec]:
    """Return the tabs to list in the panel of `applicable_tabs`, in their declared order."""
    panel = applicable_tabs[selected_key].panel
    return [
        tab
        for tab in load_machine_figures(type(scene.run.experiment.machine)).tabs
        if tab.panel == panel
        and (
            tab is applicable_tabs.get(tab.key) or (tab.selects_member and scene.committee.members)
        )
        and (tab.key == selected_key or tab.is_listed(scene))
    ]


def _build_thumbnail_keys(scene: Scene, blocks: Sequence[Block]) -> list[LegendKey] | None:
    """Return the class keys that the map's legend lacks, or `None` if there are too many."""
    map_labels = {
        key.label for block in blocks if isinstance(block, Figure) for key in block.legend
    }
    classes = scene.dataset.classes
    if not classes or classes[0] in map_labels or not scene.is_layer_visible("legend"):
        return []
    if len(classes) > MAX_CLASS_KEYS:
        return None
    return [
        LegendKey(elide_text(name, 12), make_swatch(get_class_colour(code), 0.7))
        for code, name in enumerate(classes)
    ]


def _build_thumbnails(scene: Scene, uses_member_colours: bool) -> list[Thumbnail]:
    """Return the thumbnails. With `uses_member_colours` they show routing, which needs a gate."""
    if uses_member_colours and not scene.model.is_gated:
        return []
    member_indices = list(range(len(scene.committee.members)))
    if scene.model.is_sequential:
        member_indices = member_indices[-MAX_SEQUENTIAL_THUMBNAILS:]
    else:
        member_indices = member_indices[:MAX_THUMBNAILS]
    if scene.model.is_gated:
        member_indices.append(GATE_INDEX)
    plotted_rows = get_plotted_rows(scene)
    machine_figures = load_machine_figures(type(scene.run.experiment.machine))
    if machine_figures.build_setup_thumbnail and scene.is_before_training:
        build_layers = machine_figures.build_setup_thumbnail
    elif uses_member_colours:
        build_layers = build_routed_row_layers
    else:
        build_layers = build_thumbnail_layers
    return [
        Thumbnail(
            member_index=index,
            title=scene.get_member_name(index),
            colour=scene.get_member_colour(index),
            layers=build_layers(scene, index),
            view_limits=plotted_rows.view_limits,
            has_equal_aspect=plotted_rows.has_equal_aspect,
        )
        for index in member_indices
    ]
