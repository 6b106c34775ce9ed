"""Lookup of each machine kind's tabs, in the module of the same name in `figures/machines`."""

from dataclasses import replace
from importlib import import_module

from moe_studio.figures.explanation.tabs import EXPLANATION_TABS
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.scene.tab import MachineFigures, PanelName, TabSpec
from moe_studio.machines import MACHINES
from moe_studio.machines.framework.base import Machine


def load_machine_figures(machine_type: type[Machine]) -> MachineFigures:
    """Return the figures that `machine_type` declares, followed by the model-agnostic tabs."""
    module_name = machine_type.__module__.rpartition(".")[2]
    figures: MachineFigures = import_module(f"moe_studio.figures.machines.{module_name}").FIGURES
    return replace(figures, tabs=(*figures.tabs, *EXPLANATION_TABS))


def list_available_tabs(scene: Scene) -> list[TabSpec]:
    tabs = load_machine_figures(type(scene.run.experiment.machine)).tabs
    return [tab for tab in tabs if tab.is_applicable(scene)]


def find_tab(scene: Scene, panel: PanelName, tab_key: str) -> TabSpec:
    return next(
        tab for tab in list_available_tabs(scene) if (tab.panel, tab.key) == (panel, tab_key)
    )


def collect_tab_titles() -> set[str]:
    """Return the constant tab titles of all machine kinds, omitting those that name a member."""
    tabs = (tab for kind in MACHINES.values() for tab in load_machine_figures(kind).tabs)
    return {tab.title for tab in tabs if isinstance(tab.title, str)}
