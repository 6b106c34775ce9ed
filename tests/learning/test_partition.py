"""Fuzzy c-means partitions and principal axes, against scikit-fuzzy and scikit-learn."""

import numpy as np
import pytest
import skfuzzy
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import load_dataset
from moe_studio.data.preprocessing import Preprocessor
from moe_studio.learning.clustering import cmeans
from moe_studio.learning.clustering.cmeans import estimate_fuzziness, fit_partition
from moe_studio.learning.principal_axes import compute_principal_axes


def load_standardised_inputs(name):
    dataset = load_dataset(name)
    return Preprocessor.fit(dataset, np.arange(len(dataset.y))).transform_inputs(dataset.x)


def cluster_rows(x, cluster_count, fuzziness=None, seed=0):
    """Return the partition of `x`, and the notes that fitting it produced."""
    notes = []
    rng = np.random.default_rng(seed)
    partition = run_to_completion(fit_partition(x, cluster_count, fuzziness, rng, notes))
    return partition, notes


@pytest.mark.parametrize(
    ("name", "expected"), [("speech", 2.0), ("cleveland", 1.36), ("ctg", 1.49), ("sonar", 1.26)]
)
def test_estimated_fuzziness_matches_reference_values(name, expected):
    assert estimate_fuzziness(load_standardised_inputs(name)) == pytest.approx(expected, abs=0.011)


def test_centres_match_converged_scikit_fuzzy():
    x = load_standardised_inputs("speech")
    partition, _ = cluster_rows(x, 3)
    centres, *_, coefficient = skfuzzy.cmeans(
        x, 3, 2, 1e-9, 999, init=partition.compute_memberships(x, 0)
    )
    np.testing.assert_allclose(partition.centre_history[-1], centres, atol=0.01)
    assert partition.coefficient_history[-1] == pytest.approx(coefficient, abs=1e-3)
    assert (np.diff(partition.objective_history) <= 1e-12).all()


def test_memberships_match_closed_form():
    x = load_standardised_inputs("speech")
    partition, _ = cluster_rows(x, 3, 1.5)
    weights = np.linalg.norm(x - partition.centre_history[-1][:, :, None], axis=1) ** -4
    np.testing.assert_allclose(
        partition.compute_memberships(x), weights / weights.sum(axis=0), atol=1e-9
    )
    assert (partition.assign_regions(x) == weights.argmax(axis=0)).all()


def test_coincident_centres_are_reported_with_fixed_fuzziness_and_avoided_with_auto():
    partition, notes = cluster_rows(load_standardised_inputs("sonar"), 3, 2.0)
    assert partition.fuzziness == 2.0
    assert "coincide" in notes[0].text
    for seed in range(5):
        partition, notes = cluster_rows(scale(load_wine().data).T, 4, seed=seed)
        distances = np.linalg.norm(
            partition.centre_history[-1][:, None] - partition.centre_history[-1], axis=2
        )
        assert np.sort(distances.ravel())[4] > 0.3
        assert not notes


def test_too_few_distinct_rows_give_fewer_regions():
    x = np.tile([[0.0, 0, 5], [0, 3, 1]], 10)
    partition, notes = cluster_rows(x, 5)
    assert sorted(np.bincount(partition.assign_regions(x))) == [10, 10, 10]
    assert np.isfinite(partition.compute_memberships(x)).all()
    assert "3 distinct rows" in notes[0].text


def test_empty_region_is_dropped(monkeypatch):
    # By symmetry, the middle centre stays at 0 and is nearest to no row.
    x = np.array([[-1.1, -1, -0.9, 0.9, 1, 1.1]])
    monkeypatch.setattr(cmeans, "init_kmeans_plus_plus", lambda *_: np.array([[-1.0], [0], [1]]))
    monkeypatch.setattr(cmeans, "MAX_ITERATIONS", 1)
    partition, notes = cluster_rows(x, 3, 2.0)
    assert np.bincount(partition.assign_regions(x)).tolist() == [3, 3]
    assert "no training rows" in notes[0].text


def test_region_order_is_stable_and_global_random_state_is_unchanged():
    x = load_standardised_inputs("speech")
    global_state = np.random.get_state()[1].copy()  # noqa: NPY002
    centres = [cluster_rows(x, 2, seed=seed)[0].centre_history[-1] for seed in range(6)]
    np.testing.assert_allclose(centres, [centres[0]] * 6, atol=0.01)
    assert (np.random.get_state()[1] == global_state).all()  # noqa: NPY002


@pytest.mark.parametrize("input_count", [8, 500])
def test_principal_axes_match_sklearn_pca(input_count):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((300, input_count)) * (1 + 20 * 0.5 ** np.arange(input_count))
    _, axes = compute_principal_axes((x - x.mean(axis=0)).T, 2)
    expected_axes = PCA(2, svd_solver="full").fit(x).components_
    np.testing.assert_allclose(np.abs((axes * expected_axes).sum(axis=1)), 1, atol=1e-6)


def test_partition_is_cached_until_an_argument_changes():
    x = np.random.default_rng(0).standard_normal((3, 60)).astype(np.float32)
    partition, _ = cluster_rows(x, 2)
    changed_x = x.copy()
    changed_x[0, 0] += 1
    assert cluster_rows(x.copy(), 2)[0] is partition
    for change in ({"x": changed_x}, {"cluster_count": 3}, {"fuzziness": 1.5}, {"seed": 1}):
        arguments = {"x": x, "cluster_count": 2} | change
        assert cluster_rows(**arguments)[0] is not partition
    for _ in range(2):  # The second call must return the cached notes.
        _, notes = cluster_rows(x, 2, fuzziness=9)
        assert "coincide" in notes[0].text
