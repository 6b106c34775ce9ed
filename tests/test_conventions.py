"""Project conventions: unique names, documented classes and consistent registries."""

import ast
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import pytest

import moe_studio
import studio
from moe_studio.cli import COMMANDS
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.generators import SamplingSettings
from moe_studio.data.load import load_source
from moe_studio.data.source import DataSource
from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.splitting.protocols import EvaluationSettings
from moe_studio.figures.studies import build_study_tabs
from moe_studio.gui.shell.platform import format_platform_advice
from moe_studio.learning.training.job import TrainingSettings
from moe_studio.lessons.setup import ViewSettings
from moe_studio.machines import MACHINES
from moe_studio.machines.single import SingleNetwork
from moe_studio.settings import SettingMetadata, find_name_collisions, replace_settings, settings
from moe_studio.studies import STUDIES
from moe_studio.studies.base import StudyInputs

PUBLIC_CLASSES = [
    node
    for path in Path(moe_studio.__file__).parent.rglob("*.py")
    for node in ast.parse(path.read_text(encoding="utf-8")).body
    if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
]


def test_public_classes_have_unique_names_and_docstrings():
    name_counts = Counter(node.name for node in PUBLIC_CLASSES)
    assert [name for name, count in name_counts.items() if count > 1] == []
    assert [node.name for node in PUBLIC_CLASSES if not ast.get_docstring(node)] == []


@pytest.mark.parametrize("kind", MACHINES)
def test_machine_setting_names_do_not_collide_with_other_groups(kind):
    groups = (MACHINES[kind], TrainingSettings, EvaluationSettings, SamplingSettings, ViewSettings)
    assert find_name_collisions(*groups) == []


def test_name_collision_is_detected_and_groups_keep_separate_values():
    @settings
    class CollidingMachine(SingleNetwork):
        learning_rate: Annotated[float, SettingMetadata("Shrinkage", "", 0, 1)] = 0.1

    collisions = find_name_collisions(CollidingMachine, TrainingSettings, EvaluationSettings)
    assert collisions == ["learning_rate"]
    experiment = (
        Experiment(CollidingMachine())
        .with_settings({"epochs": 5})
        .with_setting(TrainingSettings, "learning_rate", 9)
    )
    assert (experiment.machine.learning_rate, experiment.training.learning_rate) == (0.1, 9)


@pytest.mark.parametrize("kind", STUDIES.values(), ids=STUDIES)
def test_study_matches_its_registry_entry(kind):
    study_class = kind.load_class()
    study_settings = replace_settings(study_class.settings_class(), {"vary": "experts = 1"})
    study = study_class.from_settings(
        study_settings, StudyInputs(run_to_completion(load_source(DataSource("speech"))))
    )
    assert (study.key, study.finished_count, study.is_complete) == (kind.key, 0, False)
    assert build_study_tabs(study)
    source_indices = {}
    record = study.to_record(lambda data: source_indices.setdefault(data, len(source_indices)))
    assert study_class.from_record(record, list(source_indices)).cache_key == study.cache_key
    assert (kind.key in COMMANDS) == bool(kind.command_help)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems get other advice")
def test_platform_advice_lists_qt_libraries_that_setup_installs():
    assert all(
        package in format_platform_advice() for package in studio.read_qt_libraries().values()
    )
