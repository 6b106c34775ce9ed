"""The session state and the signals that the store derives from its changes."""

from dataclasses import fields, replace

import pytest

from moe_studio.data.generators import SamplingSettings
from moe_studio.data.load import NO_DATA, load_builtin_data
from moe_studio.figures.scene.scene import View
from moe_studio.gui.state.session_state import SessionState, has_same_content
from moe_studio.gui.state.store import StateStore
from moe_studio.project.contents import Project
from tests.helpers import build_experiment

PROJECT_FIELD_NAMES = [field.name for field in fields(Project)]
ALL_SIGNALS = ["replaced", "data", "settings", "history", "run", "view"]


@pytest.fixture
def store(qapp):
    return StateStore(None)


@pytest.fixture
def emitted_signals(store):
    names = []
    store.replaced.connect(lambda: names.append("replaced"))
    store.data_changed.connect(lambda: names.append("data"))
    store.settings_changed.connect(lambda: names.append("settings"))
    store.history_changed.connect(lambda: names.append("history"))
    store.run_changed.connect(lambda: names.append("run"))
    store.view_changed.connect(lambda: names.append("view"))
    return names


@pytest.mark.parametrize(
    ("changes", "expected_signals"),
    [
        ({}, []),
        ({"loaded_data": replace(NO_DATA)}, ["data", "settings"]),
        ({"pending_data": NO_DATA}, ["data"]),
        ({"experiment": build_experiment(seed=1)}, ["settings"]),
        ({"sampling": SamplingSettings(size=50)}, ["settings"]),
        ({"history": (object(),), "run": object()}, ["history", "run"]),
        ({"view": View(fold_index=1)}, ["view"]),
        ({"document_token": object()}, ALL_SIGNALS),
    ],
)
def test_store_emits_signals_of_changed_fields(store, emitted_signals, changes, expected_signals):
    store.set_state(replace(store.state, **changes))
    assert emitted_signals == expected_signals


def test_inactive_state_emits_signals_only_when_activated(store, emitted_signals):
    store.activate_state(SessionState(), is_lesson=True)
    emitted_signals.clear()
    store.set_user_state(replace(store.user_state, run=object()))
    assert emitted_signals == []
    store.activate_state(store.user_state, is_lesson=False)
    assert emitted_signals == ALL_SIGNALS


@pytest.mark.parametrize("field_name", PROJECT_FIELD_NAMES)
def test_every_project_field_except_view_and_origin_counts_as_content(field_name):
    project = Project()
    modified_project = replace(project, **{field_name: object()})
    assert has_same_content(project, modified_project) == (field_name in ("view", "origin"))


def test_session_state_copies_every_project_field():
    values = {name: object() for name in PROJECT_FIELD_NAMES}
    values["loaded_data"] = load_builtin_data("xor")
    state = SessionState.from_project(Project(**values))
    assert {name: getattr(state, name) for name in values} == values
