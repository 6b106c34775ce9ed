"""Parsing of a step's settings block into a `StepSetup`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from moe_studio.common.errors import InputError
from moe_studio.common.formatting import format_list
from moe_studio.data.bundled import BUNDLED_DATASETS
from moe_studio.data.generators import GENERATORS, SamplingSettings
from moe_studio.data.source import DataSource
from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.splitting.protocols import EvaluationSettings
from moe_studio.figures.scene.tab import PANEL_NAMES, PanelName
from moe_studio.figures.tabs import collect_tab_titles, load_machine_figures
from moe_studio.learning.training.job import TrainingSettings
from moe_studio.lessons.assets import resolve_asset_path
from moe_studio.lessons.rich_text import LessonError
from moe_studio.lessons.settings_block import SettingsBlock
from moe_studio.lessons.setup import EXPLORE_PAGE, StepSetup, ViewSettings
from moe_studio.machines import DEFAULT_KIND, MACHINES
from moe_studio.machines.framework.model import GATE_INDEX
from moe_studio.settings import find_setting, list_settings, normalise_setting_name
from moe_studio.studies import STUDIES

MAX_PRESENTED_PANELS = 2


def parse_step_setup(block: SettingsBlock, directory: Path | None) -> StepSetup:
    """Return the setup that `block` declares.

    `directory` contains the lesson's data files, and is `None` for a built-in lesson.
    """
    study_titles = {key: study_kind.title for key, study_kind in STUDIES.items()}
    page_key = block.pop_choice("page", {EXPLORE_PAGE: EXPLORE_PAGE} | study_titles, EXPLORE_PAGE)
    setup = StepSetup(page_key, block.line_numbers, tab_titles=tuple(block.pop_list("show")))
    study_class = None if page_key == EXPLORE_PAGE else STUDIES[page_key].load_class()
    experiment_values = {}
    if study_class is None or study_class.uses_experiment:
        source = _parse_source(block, directory)
        experiment = _parse_experiment(block)
        setup = replace(setup, source=source, experiment=experiment)
        experiment_values = experiment.to_settings()
    if study_class is None:
        setup = _parse_explore_settings(setup, block)
    else:
        study_settings: object = block.pop_settings_group(
            study_class.settings_class, experiment_values
        )
        setup = replace(setup, study_settings=study_settings)
        with block.attach_line_number(""):
            study_class.validate_settings(study_settings, setup.experiment)
    _reject_other_page_settings(block)
    block.reject_unread_names()
    return setup


def _parse_experiment(block: SettingsBlock) -> Experiment:
    machine_titles = {kind: machine_class.title for kind, machine_class in MACHINES.items()}
    machine_kind = block.pop_choice("machine", machine_titles, DEFAULT_KIND)
    return Experiment(
        machine=block.pop_settings_group(MACHINES[machine_kind]),
        training=block.pop_settings_group(TrainingSettings),
        evaluation=block.pop_settings_group(EvaluationSettings),
    )


def _parse_explore_settings(setup: StepSetup, block: SettingsBlock) -> StepSetup:
    """Return `setup` with the view settings and the suggested settings from `block`."""
    settings_classes: list[type] = [type(group) for group in setup.experiment.setting_groups]
    if setup.source is not None and setup.source.builtin_key in GENERATORS:
        settings_classes.append(SamplingSettings)
    suggested_settings = []
    for name in block.pop_list("try"):
        setting = find_setting(name, *settings_classes)
        if setting is None:
            labels = [
                valid_setting.metadata.label
                for settings_class in settings_classes
                for valid_setting in list_settings(settings_class)
            ]
            raise LessonError(
                block.line_numbers["try"],
                f"this step has no setting “{name}”. "
                f"The valid settings are {format_list(labels, len(labels))}.",
            )
        suggested_settings.append(setting.name)
    presented_titles = block.pop_list("present")
    _validate_tab_titles(setup.tab_titles, block, "show")
    _validate_tab_titles(presented_titles, block, "present")
    presented_panels = _find_panels(presented_titles or setup.tab_titles[:1], setup.experiment)
    if (
        presented_titles
        and not len(presented_titles) == len(presented_panels) <= MAX_PRESENTED_PANELS
    ):
        raise LessonError(
            block.line_numbers["present"],
            "present takes one tab of this machine, or two that are in different panels.",
        )
    return replace(
        setup,
        tab_titles=tuple(dict.fromkeys([*setup.tab_titles, *presented_titles])),
        presented_panels=presented_panels or ("map",),
        member_index=_parse_member_index(block),
        view_settings=block.pop_settings_group(ViewSettings),
        suggested_settings=tuple(suggested_settings),
    )


def _validate_tab_titles(titles: Sequence[str], block: SettingsBlock, setting_name: str) -> None:
    """Raise `LessonError` at the line of `setting_name` if no machine has one of `titles`."""
    all_titles = sorted(set(collect_tab_titles()))
    valid_titles = set(map(normalise_setting_name, all_titles))
    unknown_titles = [
        title for title in titles if normalise_setting_name(title) not in valid_titles
    ]
    if unknown_titles:
        raise LessonError(
            block.line_numbers[setting_name],
            f"Explore has no tab {format_list(unknown_titles)}. "
            f"The valid tabs are {format_list(all_titles, len(all_titles))}.",
        )


def _find_panels(titles: Sequence[str], experiment: Experiment) -> tuple[PanelName, ...]:
    """Return the panels that contain the tabs `titles` of `experiment`, in layout order."""
    # The last tab of a title wins: a hierarchy's Tree follows the Tree tab for tree members.
    panels_by_title = {
        normalise_setting_name(tab.title): tab.panel
        for tab in load_machine_figures(type(experiment.machine)).tabs
        if isinstance(tab.title, str)
    }
    panel_names = {panels_by_title.get(normalise_setting_name(title)) for title in titles}
    return tuple(name for name in PANEL_NAMES if name in panel_names)


def _parse_member_index(block: SettingsBlock) -> int | None:
    """Return the index for `inspect`, whose value is "gate" or a one-based member number."""
    text = block.pop_value("inspect").casefold()
    if not text:
        return None
    if text == "gate":
        return GATE_INDEX
    if not re.fullmatch("[1-9][0-9]{0,5}", text):
        raise LessonError(
            block.line_numbers["inspect"], f"inspect must be gate or a member's number, not {text}."
        )
    return int(text) - 1


def _reject_other_page_settings(block: SettingsBlock) -> None:
    """Raise `LessonError` if an unread setting of `block` is valid only on another page."""
    settings_classes_by_page = {
        key: study_kind.load_class().settings_class for key, study_kind in STUDIES.items()
    }
    settings_classes_by_page[EXPLORE_PAGE] = ViewSettings
    experiment_classes = *MACHINES.values(), TrainingSettings, EvaluationSettings, SamplingSettings
    for name in block.unread_names:
        page_keys = [
            page_key
            for page_key, settings_class in settings_classes_by_page.items()
            if find_setting(name, settings_class)
        ]
        if name in ("try", "present", "inspect"):
            page_keys.append(EXPLORE_PAGE)
        # If an experiment can have the setting too, the mismatch is the machine and not the page.
        if page_keys and not find_setting(name, *experiment_classes):
            raise LessonError(
                block.line_numbers[name],
                f"“{name}” is valid only in a step with “page: {page_keys[0]}”.",
            )


def _parse_source(block: SettingsBlock, directory: Path | None) -> DataSource:
    """Return the generator, bundled data set or file in `directory` that `data` names."""
    data_name = block.pop_value("data")
    builtin_sources = BUNDLED_DATASETS | GENERATORS
    keys_by_title = {
        normalise_setting_name(source.title): key for key, source in builtin_sources.items()
    }
    source_name = keys_by_title.get(normalise_setting_name(data_name), data_name.casefold())
    if source_name in GENERATORS:
        return DataSource(source_name, sampling=block.pop_settings_group(SamplingSettings))
    if source_name not in BUNDLED_DATASETS:
        with block.attach_line_number("data"):
            path = resolve_asset_path(directory, data_name)
            if path is None:
                reason = (
                    f"there is no {data_name} in the lesson's directory"
                    if data_name
                    else "this step has no “data:”"
                )
                raise InputError(
                    f"{reason}. Set data to a file name, or to one of {', '.join(builtin_sources)}."
                )
        source_name = str(path)
    target_name = block.pop_value("target")
    return DataSource(source_name, roles={target_name: "target"} if target_name else {})
