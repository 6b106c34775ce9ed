import numpy as np
import pytest

from moe_studio.data.generators import GENERATORS
from tests.helpers import make_generated_dataset


def test_two_gaussians_match_analytic_bayes_error_and_boundary():
    dataset = make_generated_dataset("gaussians")
    assert dataset.bayes_error == pytest.approx(0.18489, abs=1e-5)
    angles = np.linspace(0, 6, 12)
    circle = np.column_stack([-2 / 3 + 2.340 * np.cos(angles), 2.340 * np.sin(angles)])
    np.testing.assert_allclose(
        dataset.distribution.compute_conditional_mean(circle), 0.5, atol=1e-3
    )


@pytest.mark.parametrize("key", GENERATORS)
@pytest.mark.parametrize(("noise", "label_noise"), [(None, 0), (0.4, 0.2), (0, 0)])
def test_conditional_mean_achieves_bayes_error(key, noise, label_noise):
    dataset = make_generated_dataset(key, size=20_000, noise=noise, label_noise=label_noise)
    conditional_mean = dataset.distribution.compute_conditional_mean(dataset.x)
    bayes_error = dataset.bayes_error
    if dataset.classes:
        tolerance = 4 * np.sqrt(bayes_error * (1 - bayes_error) / 20_000)
        assert np.mean((conditional_mean > 0.5) != dataset.y) == pytest.approx(
            bayes_error, abs=tolerance + 1e-9
        )
    else:
        assert np.std(dataset.y - conditional_mean) == pytest.approx(bayes_error, rel=0.02)
