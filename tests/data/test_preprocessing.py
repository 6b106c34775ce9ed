import numpy as np
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from moe_studio.data.dataset import Column, Dataset
from moe_studio.data.load import load_dataset
from moe_studio.data.preprocessing import Preprocessor
from tests.helpers import make_dataset


def test_imputation_and_scaling_match_scikit_learn():
    dataset = load_dataset("cleveland")
    row_indices = np.arange(0, 303, 2)
    reference_pipeline = make_pipeline(SimpleImputer(), StandardScaler()).fit(
        dataset.x[row_indices]
    )
    actual = Preprocessor.fit(dataset, row_indices).transform_inputs(dataset.x)
    np.testing.assert_allclose(actual.T, reference_pipeline.transform(dataset.x), atol=1e-5)


def test_level_absent_from_training_rows_has_no_indicator():
    x = np.array([[0.0], [1], [2], [np.nan], [3]])
    columns = (Column("town", ("a", "b", "c", "d")),)
    dataset = Dataset("t", x, np.arange(5) % 2, columns, Column("y", ("p", "q")), np.arange(5))
    preprocessor = Preprocessor.fit(dataset, np.arange(4))
    assert preprocessor.input_names == ("town = a", "town = b", "town = c")
    inputs = preprocessor.transform_inputs(x)
    assert not inputs[:, 3].any()
    assert (inputs[:, 4] < 0).all()


@pytest.mark.parametrize("scale_factor", [1e-200, 1e200])
def test_prepared_inputs_are_scale_invariant(scale_factor):
    x = np.random.default_rng(0).standard_normal((20, 2))
    row_indices = np.arange(20)
    unscaled_dataset = make_dataset(x, row_indices % 2)
    scaled_dataset = make_dataset(x * scale_factor, row_indices % 2)
    expected = Preprocessor.fit(unscaled_dataset, row_indices).transform_inputs(unscaled_dataset.x)
    np.testing.assert_allclose(
        Preprocessor.fit(scaled_dataset, row_indices).transform_inputs(scaled_dataset.x),
        expected,
        atol=1e-6,
    )


def test_column_constant_in_training_is_transformed_to_zero():
    dataset = make_dataset([[1, 7], [2, 7], [3, 7], [1e300, 900]], [0, 1, 0, 1])
    inputs = Preprocessor.fit(dataset, np.arange(3)).transform_inputs(dataset.x)
    assert not inputs[1].any()
    assert np.isfinite(inputs).all()
