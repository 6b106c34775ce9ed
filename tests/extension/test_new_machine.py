"""A new kind of machine needs only its two modules and an entry in the registry."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.neighbors import NearestCentroid

import moe_studio
from moe_studio.common.errors import InputError
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import load_dataset
from moe_studio.experiment.summary import summarise_run
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.tabs import list_available_tabs, load_machine_figures
from moe_studio.machines import MACHINES
from moe_studio.project.file import open_project
from tests.extension import figures
from tests.extension.machine import NearestMean
from tests.helpers import fit_full_model, make_dataset, train_experiment

EXAMPLE_DIRECTORY = Path(__file__).parent
USAGE_SCRIPT = """
from pathlib import Path

from moe_studio.cli import main
from moe_studio.common.tasks import run_to_completion
from moe_studio.figures.frame import compose_frame
from moe_studio.project.file import open_project

main(["run", "speech", "--machine", "nearest", "--sharpness", "0.5; 2", "--save", "p.moe"])
assert main(["screenshot", "p.moe", "--out", "window.png"]) == 0
project = run_to_completion(open_project(Path("p.moe")))
panel = run_to_completion(compose_frame(project.run, project.view)).panels["diagnostics"]
print(project.experiment.machine.sharpness, panel.tab_titles["means"], len(panel.blocks[0].rows))
"""


@pytest.fixture
def registered_example(monkeypatch):
    monkeypatch.setitem(MACHINES, NearestMean.kind, NearestMean)
    # `load_machine_figures` imports the figures module that is named after the machine's module.
    monkeypatch.setitem(sys.modules, "moe_studio.figures.machines.machine", figures)


def collect_tab_keys(machine_figures):
    return {(tab.panel, tab.key) for tab in machine_figures.tabs}


@pytest.mark.usefixtures("registered_example")
def test_example_has_every_tab_that_all_machines_share():
    tab_keys = {kind: collect_tab_keys(load_machine_figures(cls)) for kind, cls in MACHINES.items()}
    example_tab_keys = tab_keys.pop("nearest")
    assert set.intersection(*tab_keys.values()) - example_tab_keys == set()


@pytest.mark.usefixtures("registered_example")
def test_example_matches_scikit_learn_after_record_round_trip():
    model, rows = fit_full_model(load_dataset("speech"), machine="nearest")
    record = model.record_class.from_document(model.to_record().to_document())
    predictions = model.from_record(record).build_committee(0)(rows.x).argmax(axis=0)
    expected = NearestCentroid().fit(rows.x.T, rows.y).predict(rows.x.T)
    np.testing.assert_array_equal(predictions, expected)


@pytest.mark.usefixtures("registered_example")
def test_example_builds_every_tab_when_fold_lacks_class():
    x = np.random.default_rng(0).standard_normal((9, 2))
    run = train_experiment(make_dataset(x, [0, 1] * 4 + [2]), machine="nearest")
    (fold_index,) = (index for index, fold in enumerate(run.folds) if not fold.model.class_mask[2])
    assert 0 <= json.loads(json.dumps(summarise_run(run), allow_nan=False))["error"] <= 1
    scene = Scene(run, View(fold_index=fold_index, member_index=0, row_index=0))
    assert [tab.key for tab in list_available_tabs(scene) if not tab.build_blocks(scene)] == []


@pytest.mark.usefixtures("registered_example")
def test_example_rejects_regression():
    with pytest.raises(InputError, match="for classes"):
        train_experiment("mcycle", machine="nearest")


@pytest.mark.slow
def test_installed_example_trains_renders_saves_and_reopens(tmp_path):
    package_copy = shutil.copytree(Path(moe_studio.__file__).parent, tmp_path / "moe_studio")
    shutil.copy(EXAMPLE_DIRECTORY / "machine.py", package_copy / "machines/nearest.py")
    shutil.copy(EXAMPLE_DIRECTORY / "figures.py", package_copy / "figures/machines/nearest.py")
    registry_path = package_copy / "machines/__init__.py"
    registry_text = registry_path.read_text().replace(
        "_MACHINE_CLASS_PATHS = (", '_MACHINE_CLASS_PATHS = ("nearest.NearestMean",'
    )
    registry_path.write_text(registry_text)
    output = subprocess.check_output([sys.executable, "-c", USAGE_SCRIPT], cwd=tmp_path, text=True)
    assert "--machine nearest --sharpness '0.5; 2.0'" in output
    assert output.endswith("(0.5, 2.0) Class means 4\n")
    with pytest.raises(InputError, match=r"newer version.*nearest"):
        run_to_completion(open_project(tmp_path / "p.moe"))
