"""Shared test utilities for building data sets, training runs and calling the CLI."""

import io
import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from moe_studio.cli import main
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.dataset import Column, Dataset
from moe_studio.data.generators import SamplingSettings, generate_dataset
from moe_studio.data.load import load_dataset, load_source
from moe_studio.data.preprocessing import PreparedRows, Preprocessor
from moe_studio.data.source import DataSource
from moe_studio.experiment.experiment import SETTING_NAMES, Experiment
from moe_studio.experiment.runner import run_experiment
from moe_studio.experiment.summary import summarise_run
from moe_studio.learning.training.stack import JobStack
from moe_studio.machines.framework.base import FitContext
from moe_studio.machines.framework.driver import fit_models

FIXTURES_DIRECTORY = Path(__file__).parent / "fixtures"
FAULTS_DIRECTORY = FIXTURES_DIRECTORY / "faults"
EXTERNAL_DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "outside"


def make_dataset(x, y, is_regression=False):
    """Return a `Dataset` with inputs `x` of shape (row, input) and targets `y`."""
    x = np.array(x, float)
    y = np.array(y)
    columns = tuple(Column(f"x{index}") for index in range(x.shape[1]))
    target = Column("y")
    if not is_regression:
        class_names, y = np.unique(y, return_inverse=True)
        target = Column("y", tuple(map(str, class_names)))
    return Dataset("table", x, y, columns, target, np.arange(1, len(y) + 1))


@cache
def _load_example_dataset(name):
    dataset = load_dataset(name)
    # The cached data set is shared between tests.
    dataset.x.flags.writeable = False
    dataset.y.flags.writeable = False
    return dataset


def build_experiment(**settings):
    """Return an `Experiment`. Unlike `Experiment.from_settings`, reject unknown names."""
    unknown_names = settings.keys() - SETTING_NAMES
    if unknown_names:
        raise TypeError(f"Unknown settings: {sorted(unknown_names)}")
    return Experiment.from_settings(settings)


def assert_contains(actual, expected, path="", rel=1e-12, abs=0.0):
    """Compare nested values. `actual` may have more keys, and floats may differ by a tolerance."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{path}/{key}"
            assert_contains(actual[key], value, f"{path}/{key}", rel, abs)
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, value in enumerate(expected):
            assert_contains(actual[index], value, f"{path}/{index}", rel, abs)
    elif isinstance(expected, float):
        is_close = actual == expected or actual == pytest.approx(expected, rel, abs, nan_ok=True)
        assert is_close, f"{path}: {actual} != {expected}"
    else:
        assert actual == expected, path


def train_experiment(data, **settings):
    """Return a completed run on `data`, a `Dataset` or the name of a built-in one."""
    dataset = _load_example_dataset(data) if isinstance(data, str) else data
    return run_to_completion(run_experiment(dataset, build_experiment(**settings)))


def train_and_summarise(data, **settings):
    return summarise_run(train_experiment(data, **settings))


def make_random_rows(rng, row_count, input_count, class_count, dtype=np.float64):
    """Return random `PreparedRows`. A `class_count` of 0 gives regression targets."""
    y = rng.integers(class_count, size=row_count) if class_count else rng.standard_normal(row_count)
    return PreparedRows(rng.standard_normal((input_count, row_count)).astype(dtype), y, class_count)


def assert_gradient_matches_finite_differences(jobs):
    stack = JobStack(jobs)
    run_to_completion(stack.compute_gradient())
    numeric_gradient = np.zeros_like(stack.weights)
    for index in range(stack.weights.shape[1]):
        original_weights = stack.weights[:, index].copy()
        for sign in (1, -1):
            stack.weights[:, index] = original_weights + sign * 1e-6
            numeric_gradient[:, index] += sign * run_to_completion(stack.compute_loss()) / 2e-6
        stack.weights[:, index] = original_weights
    assert np.abs(numeric_gradient).max() > 0.01
    np.testing.assert_allclose(stack.gradient, numeric_gradient, rtol=1e-5, atol=1e-5)


def fit_full_model(dataset, **settings):
    """Return a model fitted to all rows of `dataset`, and the preprocessed rows."""
    experiment = build_experiment(**settings)
    all_indices = np.arange(len(dataset.y))
    rows = Preprocessor.fit(dataset, all_indices).transform_rows(dataset, all_indices)
    seed_sequence = np.random.SeedSequence(experiment.evaluation.seed)
    context = FitContext(rows, experiment.training, seed_sequence)
    *_, models = fit_models(experiment.machine, [context])
    return models[0], rows


def read_image(path):
    """Return the image at `path`, leaving no file open."""
    return Image.open(io.BytesIO(path.read_bytes()))


def make_generated_dataset(generator_name, **sampling):
    return generate_dataset(generator_name, SamplingSettings(**sampling))


def load_file_content(content, name="t.csv", **source_options):
    content = content.encode() if isinstance(content, str) else content
    return run_to_completion(load_source(DataSource(name, content, **source_options)))


def run_cli(capsys, *args):
    """Return the exit status and the output: parsed JSON after a successful `--json`, or text."""
    status = main([*map(str, args)])
    stdout, stderr = capsys.readouterr()
    return status, json.loads(stdout) if "--json" in args and not status else stdout + stderr


def run_cli_subprocess(*args, memory_limit_bytes=None, stdout=subprocess.PIPE, **environment):
    """Run the CLI in a subprocess with no display, optionally with an address-space limit."""
    display_variables = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    env = {
        name: value for name, value in os.environ.items() if name not in display_variables
    } | environment
    limit_command = ["prlimit", f"--as={memory_limit_bytes}"] if memory_limit_bytes else []
    args = [*limit_command, sys.executable, "-m", "moe_studio", *map(str, args)]
    return subprocess.run(
        args, env=env, stdout=stdout, stderr=subprocess.PIPE, encoding="utf-8", timeout=100
    )
