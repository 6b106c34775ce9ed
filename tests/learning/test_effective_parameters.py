"""The effective weight count γ against a finite-difference Jacobian and ridge regression."""

from dataclasses import replace

import numpy as np
import pytest

from moe_studio.common.tasks import run_to_completion
from moe_studio.experiment.summary import summarise_run
from moe_studio.figures.frame import compose_frame
from moe_studio.figures.scene.automatic import get_automatic_values
from moe_studio.figures.scene.scene import View
from moe_studio.learning.networks import effective_parameters
from moe_studio.learning.networks.network import Architecture, InputCentring, Network
from tests.helpers import make_generated_dataset, train_and_summarise, train_experiment


def compute_gamma(network, x, weight_decay, class_mask=None):
    if class_mask is None:
        class_mask = np.ones(network.architecture.output_count, bool)
    return run_to_completion(
        effective_parameters.compute_effective_weight_count(network, class_mask, x, weight_decay)
    )


def compute_gamma_by_finite_differences(network, x, weight_decay, class_mask):
    """Return tr((H + Λ)⁻¹ H), with the Gauss-Newton matrix H built from central differences."""

    def compute_net_input(weights):
        return replace(network, weights=weights).compute_net_input(x)[class_mask]

    perturbations = 1e-6 * np.eye(network.architecture.weight_count)
    differences = [
        compute_net_input(network.weights + delta) - compute_net_input(network.weights - delta)
        for delta in perturbations
    ]
    jacobians = np.transpose(differences) / 2e-6
    is_softmax = network.output_name == "softmax"
    hessian = 0
    for jacobian, y in zip(jacobians, network(x)[class_mask].T, strict=True):
        curvature = np.diag(y) - np.outer(y, y) if is_softmax else np.diag((y * (1 - y)) ** 2)
        hessian = hessian + jacobian.T @ curvature @ jacobian
    decays = np.full(len(hessian), float(weight_decay))
    for layer in network.architecture.split_weights(decays):
        layer[:, -1] = 0
    # Directions of the biases that the rows do not determine are held fixed.
    identity = np.eye(len(hessian))
    eigenvalues, eigenvectors = np.linalg.eigh(hessian[decays == 0][:, decays == 0])
    bias_basis = identity[:, decays == 0] @ eigenvectors[:, eigenvalues > 1e-3]
    basis = np.hstack([identity[:, decays > 0], bias_basis])
    regularised = hessian + np.diag(decays)
    return np.trace(np.linalg.solve(basis.T @ regularised @ basis, basis.T @ hessian @ basis))


@pytest.mark.parametrize("output_name", ["softmax", "logistic"])
@pytest.mark.parametrize(
    ("input_count", "hidden_count", "row_count"), [(3, 4, 60), (12, 3, 7), (4, 0, 30), (9, 0, 3)]
)
def test_gamma_matches_finite_difference_jacobian(
    output_name, input_count, hidden_count, row_count
):
    rng = np.random.default_rng(row_count)
    class_mask = np.array([True, False, True, True])
    architecture = Architecture(input_count, hidden_count, 4)
    x = rng.standard_normal((input_count, row_count))
    weights = architecture.init_weights(rng, class_mask).astype(float)
    network = Network(architecture, output_name, weights, InputCentring(x[:, :1]))
    expected = compute_gamma_by_finite_differences(network, x, 0.03, class_mask)
    assert compute_gamma(network, x, 0.03, class_mask) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("block_elements", [500, 500_000])
def test_gamma_of_indicator_inputs_matches_finite_differences(monkeypatch, block_elements):
    monkeypatch.setattr(effective_parameters, "BLOCK_ELEMENTS", block_elements)
    rng = np.random.default_rng(0)
    x = np.vstack([np.eye(7)[:, rng.integers(6, size=90)] * 3 - 0.4, rng.standard_normal((2, 90))])
    class_mask = np.ones(3, bool)
    architecture = Architecture(9, 3, 3)
    weights = architecture.init_weights(rng, class_mask).astype(float)
    network = Network(architecture, "softmax", weights)
    for weight_decay in (1e-7, 0.1):
        expected = compute_gamma_by_finite_differences(network, x, weight_decay, class_mask)
        assert compute_gamma(network, x, weight_decay) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("input_count", "row_count"), [(5, 200), (40, 12)])
def test_linear_gamma_equals_ridge_degrees_of_freedom(input_count, row_count):
    x = np.random.default_rng(0).standard_normal((input_count, row_count))
    network = Network(Architecture(input_count, 0, 1), "linear", np.ones(input_count + 1))
    eigenvalues = np.linalg.svdvals(x - x.mean(axis=1, keepdims=True)) ** 2
    assert compute_gamma(network, x, 7) == pytest.approx(
        1 + (eigenvalues / (eigenvalues + 7)).sum()
    )
    assert compute_gamma(network, x, 0) is None


@pytest.mark.parametrize("row_count", [6, 80])
@pytest.mark.parametrize(("outgoing_weight", "expected"), [(1.0, 2), (1e-4, 1)])
def test_strong_decay_leaves_only_determined_biases(row_count, outgoing_weight, expected):
    """The output bias always counts. The hidden bias counts unless its unit is unused."""
    x = np.random.default_rng(0).standard_normal((8, row_count))
    weights = np.array([*[0.4] * 8, 0.1, outgoing_weight, 0])
    network = Network(Architecture(8, 1, 1), "linear", weights)
    assert compute_gamma(network, x, 1e9) == pytest.approx(expected, abs=1e-4)


def test_softmax_output_biases_count_one_less_than_classes():
    x = np.random.default_rng(0).standard_normal((3, 50))
    network = Network(Architecture(3, 0, 4), "softmax", np.zeros(16))
    assert compute_gamma(network, x, 1e9) == pytest.approx(3, abs=1e-4)


def test_speech_network_counts_biases_in_full():
    run = train_experiment("speech", machine="single", weight_decay=0.1)
    for fold, summary in zip(run.folds, summarise_run(run)["folds"], strict=True):
        network = fold.model.network.get_snapshot(-1)
        rows = fold.prepare_rows()[0]
        network = replace(network, weights=network.weights.astype(float))
        expected = compute_gamma_by_finite_differences(
            network, rows.x.astype(float), 0.1, rows.class_mask
        )
        assert summary["experts"][0]["effective_weights"] == pytest.approx(expected, rel=1e-4)
        assert expected == pytest.approx(23.6, abs=1)


def test_subsampled_gamma_is_close_and_large_network_is_skipped(monkeypatch):
    run = train_experiment(
        make_generated_dataset("moons", size=20_000), machine="single", epochs=30
    )
    network = run.folds[0].model.network.get_snapshot(-1)
    x = run.folds[0].prepare_rows()[0].x
    exact_gamma = compute_gamma(network, x, 0.1)
    monkeypatch.setattr(effective_parameters, "MAX_EXACT_ROWS", 1000)
    assert exact_gamma != compute_gamma(network, x, 0.1) == pytest.approx(exact_gamma, rel=0.03)
    architecture = Architecture(2, 500, 2)
    assert (
        compute_gamma(Network(architecture, "softmax", np.zeros(architecture.weight_count)), x, 0.1)
        is None
    )


@pytest.mark.parametrize(
    "data", ["speech", "cleveland", "sonar", pytest.param("ctg", marks=pytest.mark.slow)]
)
def test_effective_bound_matches_finite_difference_computation(data):
    run = train_experiment(data)
    summary = summarise_run(run)
    fold = run.folds[0]
    rows = fold.prepare_rows()[0]
    weight_decay = get_automatic_values(run, 0)["weight_decay"]
    network_summaries = [*summary["folds"][0]["experts"], summary["folds"][0]["gate"]]
    bounds = []
    for network_summary, (trained_network, network_rows) in zip(
        network_summaries, fold.model.list_bound_networks(rows), strict=True
    ):
        network = trained_network.get_snapshot(-1)
        network = replace(network, weights=network.weights.astype(float))
        expected = compute_gamma_by_finite_differences(
            network, network_rows.x.astype(float), weight_decay, trained_network.class_mask
        )
        assert network_summary["effective_weights"] == pytest.approx(expected, rel=1e-4)
        bounds.append(network_summary["train_error"] + 0.5 * np.sqrt(expected / len(network_rows)))
    fractions = np.array(
        [network_summary["rows"] for network_summary in network_summaries[:-1]]
    ) / len(rows)
    expert_error = fractions @ [
        network_summary["train_error"] for network_summary in network_summaries[:-1]
    ]
    expected_bound = fractions @ bounds[:-1] + bounds[-1] * (1 - expert_error)
    assert summary["folds"][0]["bound"]["effective"] == pytest.approx(expected_bound, rel=1e-4)
    assert summary["error"] < summary["bound"]["effective"]
    for network_summary in (*summary["folds"][0]["experts"], summary["folds"][0]["gate"]):
        assert 0 <= network_summary["effective_weights"] < network_summary["weights"]


def test_effective_bound_is_null_without_weight_decay():
    summary = train_and_summarise("speech", weight_decay=0, epochs=5)
    assert summary["bound"]["effective"] is summary["folds"][0]["gate"]["effective_weights"] is None
    assert summary["bound"]["original"] > summary["bound"]["corrected"] > 0


def test_first_frame_defers_slow_gamma_computation():
    run = train_experiment("ctg", epochs=5)
    first_frame = run_to_completion(compose_frame(run, View(shows_bound_equation=True)))
    assert first_frame.panels["diagnostics"].blocks[2].rows[-1].cells[-1] == "–"
    run_to_completion(first_frame.run_pending_tasks())
    second_frame = run_to_completion(
        compose_frame(run, View(shows_bound_equation=True), first_frame)
    )
    assert not second_frame.has_pending_tasks
    assert second_frame.panels["map"] is first_frame.panels["map"]
    expected = summarise_run(run)["folds"][0]["bound"]["effective"]
    assert (
        second_frame.panels["diagnostics"].blocks[2].rows[-1].cells[-1] == f"{100 * expected:.1f}"
    )


def test_sampled_rows_are_weighted_by_inverse_probability(monkeypatch):
    """With strong decay γ − 1 is nearly a trace over λ, so it scales with the row weights."""
    x = np.random.default_rng(0).standard_normal((5, 4000))
    architecture = Architecture(5, 0, 2)
    network = Network(architecture, "softmax", np.linspace(-3, 3, architecture.weight_count))
    expected = compute_gamma_by_finite_differences(network, x, 1000, np.ones(2, bool))
    monkeypatch.setattr(effective_parameters, "MAX_EXACT_ROWS", 400)
    assert compute_gamma(network, x, 1000) - 1 == pytest.approx(expected - 1, rel=0.1)
