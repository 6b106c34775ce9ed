"""Gradients, optimisers and stacked training of single networks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss

from moe_studio.common.tasks import run_to_completion
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.learning.networks.network import Architecture, Network
from moe_studio.learning.training import products, stack
from moe_studio.learning.training.job import (
    NetworkGroup,
    SingleNetworkObjective,
    TrainingJob,
    TrainingSettings,
    WeightSnapshots,
)
from moe_studio.learning.training.loop import train_jobs
from moe_studio.learning.training.optimisers import Rprop
from tests.helpers import assert_gradient_matches_finite_differences, make_random_rows


def make_job(
    rows,
    hidden_count,
    output_name,
    weight_decay=0.0,
    row_weights=None,
    seed=0,
    uses_relu=False,
    **settings,
):
    architecture = Architecture(len(rows.x), hidden_count, rows.output_count, uses_relu)
    training = TrainingSettings(**settings)
    rng = np.random.default_rng(seed)
    initial_weights = architecture.init_weights(rng, rows.class_mask).astype(rows.x.dtype)
    snapshots = WeightSnapshots.from_initial_weights(initial_weights, training.epochs, 11)
    groups = (NetworkGroup(architecture, weight_decay),)
    objective = SingleNetworkObjective(output_name)
    return TrainingJob(rows, groups, objective, training, snapshots, row_weights)


def train_network(job):
    run_to_completion(train_jobs([job]))
    return Network(job.groups[0].architecture, job.objective.output_name, job.snapshots.weights[-1])


@pytest.mark.parametrize(("hidden_count", "uses_relu"), [(0, False), (3, False), (3, True)])
@pytest.mark.parametrize(
    ("output_name", "class_count"), [("softmax", 3), ("logistic", 3), ("linear", 0)]
)
@pytest.mark.parametrize("row_count", [25, 600])
def test_gradients_match_finite_differences(
    hidden_count, uses_relu, output_name, class_count, row_count, monkeypatch
):
    monkeypatch.setattr(stack, "BLOCK_ELEMENTS", 1)  # 600 rows then take three blocks.
    rng = np.random.default_rng(1)
    jobs = []
    for seed in range(3):
        rows = make_random_rows(rng, row_count - seed, 4, class_count)
        if class_count and seed == 2:
            rows = PreparedRows(rows.x, rows.y % 2, class_count)  # One class is absent.
        row_weights = rng.random(len(rows))
        jobs.append(make_job(rows, hidden_count, output_name, 0.3, row_weights, seed, uses_relu))
    assert_gradient_matches_finite_differences(jobs)


def test_loss_matches_sklearn_log_loss():
    rng = np.random.default_rng(2)
    rows = make_random_rows(rng, 40, 3, 4)
    row_weights = rng.random(40)
    job = make_job(rows, 5, "softmax", row_weights=row_weights)
    outputs = Network(job.groups[0].architecture, "softmax", job.snapshots.weights[0])(rows.x)
    expected = log_loss(rows.y, outputs.T, sample_weight=row_weights, normalize=False)
    assert run_to_completion(stack.JobStack([job]).compute_loss())[0] == pytest.approx(expected)


@pytest.mark.parametrize("optimiser", ["rprop", "gd"])
def test_linear_models_converge_to_sklearn_optimum(optimiser):
    rng = np.random.default_rng(3)
    row_weights = rng.random(200) + 0.5
    rows = make_random_rows(rng, 200, 4, 3)
    network = train_network(
        make_job(rows, 0, "softmax", 2.0, row_weights, optimiser=optimiser, epochs=400)
    )
    reference = LogisticRegression(alpha=2.0, tol=1e-9).fit(rows.x.T, rows.y, row_weights)
    np.testing.assert_allclose(network(rows.x).T, reference.predict_proba(rows.x.T), atol=1e-4)
    rows = make_random_rows(rng, 200, 4, 0)
    network = train_network(
        make_job(rows, 0, "linear", 2.0, row_weights, optimiser=optimiser, epochs=400)
    )
    reference = Ridge(alpha=2.0).fit(rows.x.T, rows.y, row_weights)
    np.testing.assert_allclose(network(rows.x)[0], reference.predict(rows.x.T), atol=1e-4)


def test_rprop_matches_published_update_rule():
    gradients = np.random.default_rng(4).choice([-2.0, 0, 0.5, 3, 3, 3], size=(200, 6))
    gradients[:, 0] = 1  # Reaches the maximum step size.
    gradients[:, 1] = np.resize([1, -1], 200)  # Reaches the minimum step size.
    weights = np.zeros((1, 6))
    optimiser = Rprop(weights)
    for gradient in gradients:
        optimiser.step(weights, gradient[None].copy())
    for weight_index, derivatives in enumerate(gradients.T):
        expected_weight = 0.0
        step_size = 0.07
        previous_derivative = 0.0
        for derivative in derivatives:
            if derivative * previous_derivative > 0:
                step_size = min(step_size * 1.2, 50)
            elif derivative * previous_derivative < 0:
                step_size = max(step_size * 0.5, 1e-6)
                derivative = 0
            expected_weight -= np.sign(derivative) * step_size
            previous_derivative = derivative
        assert weights[0, weight_index] == pytest.approx(expected_weight, rel=1e-9)


@given(st.lists(st.integers(1, 300), min_size=2, max_size=6), st.integers(0, 4))
def test_weights_are_independent_of_other_jobs_in_stack(row_counts, hidden_count):
    def make_jobs():
        rng = np.random.default_rng(5)
        row_sets = [
            make_random_rows(rng, row_count, 3, 3, np.float32)
            for row_count in [*row_counts, row_counts[0]]
        ]
        return [make_job(rows, hidden_count, "softmax", epochs=15) for rows in row_sets]

    stacked_jobs = make_jobs()
    separate_jobs = make_jobs()
    run_to_completion(train_jobs(stacked_jobs))
    for stacked_job, separate_job in zip(stacked_jobs, separate_jobs, strict=True):
        run_to_completion(train_jobs([separate_job]))
        np.testing.assert_array_equal(stacked_job.snapshots.weights, separate_job.snapshots.weights)


def test_integer_row_weights_equal_repeated_rows():
    rng = np.random.default_rng(6)
    rows = make_random_rows(rng, 30, 2, 2)
    repeat_counts = rng.integers(4, size=30)
    weighted_network = train_network(
        make_job(rows, 3, "softmax", 0.1, repeat_counts, optimiser="gd")
    )
    repeated_rows = rows.select_rows(np.repeat(np.arange(30), repeat_counts))
    repeated_network = train_network(make_job(repeated_rows, 3, "softmax", 0.1, optimiser="gd"))
    np.testing.assert_allclose(weighted_network.weights, repeated_network.weights, atol=1e-9)


@pytest.mark.parametrize("output_name", ["softmax", "logistic"])
def test_absent_class_has_zero_output(output_name):
    rows = make_random_rows(np.random.default_rng(7), 50, 2, 2, np.float32)
    rows = PreparedRows(rows.x, 2 * rows.y, 3)
    assert not train_network(make_job(rows, 3, output_name, 0.1))(100 * rows.x)[1].any()


def test_divergence_is_flagged_and_weights_stay_finite():
    rows = make_random_rows(np.random.default_rng(8), 50, 2, 0, np.float32)
    diverging_job = make_job(rows, 3, "linear", optimiser="gd", learning_rate=900)
    stable_job = make_job(rows, 3, "linear", optimiser="gd", learning_rate=0.1)
    run_to_completion(train_jobs([diverging_job, stable_job]))
    assert (diverging_job.snapshots.has_diverged, stable_job.snapshots.has_diverged) == (
        True,
        False,
    )
    assert np.isfinite(diverging_job.snapshots.weights).all()


def test_snapshots_are_subsampled_and_include_first_and_last_epoch():
    job = make_job(make_random_rows(np.random.default_rng(9), 20, 2, 2), 2, "softmax", epochs=500)
    run_to_completion(train_jobs([job]))
    assert job.snapshots.epochs.tolist() == list(range(0, 501, 50))
    assert job.snapshots.filled_count == 11


@pytest.mark.parametrize("has_packing_kernel", [False, True])
@pytest.mark.parametrize(("unit_count", "input_count"), [(1, 4), (2, 30), (30, 3), (25, 25)])
def test_product_implementations_match_einsum(
    has_packing_kernel, unit_count, input_count, monkeypatch
):
    monkeypatch.setattr(products, "has_packing_kernel", lambda: has_packing_kernel)
    rng = np.random.default_rng(0)
    x = rng.standard_normal((3, 1, input_count, 16))
    delta = rng.standard_normal((3, 2, unit_count, 16))
    gradient = np.empty((3, 2, unit_count, input_count))
    products.select_gradient_product(unit_count, input_count)(delta, x, gradient)
    np.testing.assert_allclose(gradient, np.einsum("jnur,jir->jnui", delta, x[:, 0]))
    products.select_forward_product(unit_count, input_count)(gradient, x, delta)
    np.testing.assert_allclose(delta, np.einsum("jnui,jir->jnur", gradient, x[:, 0]))
