"""Tests of the scikit-learn estimators."""

import doctest
import inspect
import re
import subprocess
import sys
from ast import literal_eval

import numpy as np
import pandas as pd
import pytest
import threadpoolctl
from joblib.externals.loky import get_reusable_executor
from sklearn.datasets import load_iris, make_classification
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import moe_studio
from moe_studio import (
    AveragingClassifier,
    AveragingRegressor,
    BoostingClassifier,
    FuzzyMixtureClassifier,
    MixtureClassifier,
    MixtureRegressor,
)
from moe_studio.common.tasks import run_to_completion
from moe_studio.estimators.base import CommitteeWarning
from moe_studio.learning.training.job import TrainingSettings
from moe_studio.machines.framework.base import FitContext
from moe_studio.machines.framework.driver import fit_models
from moe_studio.machines.single import SingleNetwork
from tests.helpers import FIXTURES_DIRECTORY, make_random_rows

pytestmark = pytest.mark.filterwarnings("ignore::moe_studio.estimators.CommitteeWarning")

ESTIMATOR_CLASSES = [getattr(moe_studio, name) for name in moe_studio.__all__ if name != "run"]


@parametrize_with_checks(
    [
        *(estimator_class() for estimator_class in ESTIMATOR_CLASSES),
        AveragingClassifier(member="mixed", members=3, combine="vote", bootstrap=True),
        AveragingRegressor(member="rbf", members=2),
        BoostingClassifier(rule="real", boost="resample", members=10),
        BoostingClassifier(boost="filter", member="linear"),
        MixtureClassifier(experts=2, depth=2, objective="squared"),
        MixtureRegressor(member="linear", experts=2, depth=2),
    ]
)
def test_estimator_passes_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator_class", ESTIMATOR_CLASSES)
def test_docstring_lists_every_parameter_with_its_default(estimator_class):
    entries = re.findall(r"(?m)^(\w+) : .*, default=(.*)$", inspect.getdoc(estimator_class))
    documented_defaults = {name: literal_eval(default_text) for name, default_text in entries}
    assert documented_defaults == estimator_class().get_params()


@pytest.mark.parametrize("estimator_class", ESTIMATOR_CLASSES)
def test_docstring_example_produces_documented_output(estimator_class):
    (example,) = doctest.DocTestFinder(recurse=False).find(estimator_class, globs={})
    results = doctest.DocTestRunner(verbose=False).run(example)
    assert results.attempted > 0
    assert results.failed == 0


@pytest.mark.slow
def test_parallel_grid_search_supports_pipelines_data_frames_and_string_labels():
    iris = load_iris(as_frame=True)
    labels = pd.Series(iris.target_names[iris.target])
    pipeline = make_pipeline(PCA(3), MixtureClassifier(random_state=0))
    parameter_grid = {"mixtureclassifier__experts": np.arange(1, 3)}
    serial_search = GridSearchCV(pipeline, parameter_grid, n_jobs=1).fit(iris.data, labels)
    parallel_search = GridSearchCV(pipeline, parameter_grid, n_jobs=2).fit(iris.data, labels)
    get_reusable_executor().shutdown()  # Other tests assert that no child process remains.
    assert parallel_search.best_score_ == serial_search.best_score_ > 0.9
    assert set(parallel_search.predict(iris.data)) == set(iris.target_names)


def test_fitted_fuzzy_mixture_exposes_bound_and_gates():
    x, y = load_iris(return_X_y=True)
    model = FuzzyMixtureClassifier(experts=2, hidden=2, random_state=0).fit(x, y)
    *experts, gate = model.bound_.parts
    assert sum(expert.row_count for expert in experts) == gate.row_count == 150
    assert model.bound_.original > model.bound_.corrected > 1 - model.score(x, y)
    assert (model.predict_gates(x).sum(axis=1) == 1).all()
    assert x.flags.writeable


def test_member_no_better_than_chance_issues_warning():
    data_frame = pd.read_csv(FIXTURES_DIRECTORY / "adaboost_chance.csv")
    x = data_frame.iloc[:, :2]
    with pytest.warns(CommitteeWarning, match="no better than chance"):
        model = BoostingClassifier(member="stump").fit(x, data_frame["lamp"])
    assert np.isfinite(model.predict_proba(x)).all()


def test_invalid_parameter_raises_value_error():
    with pytest.raises(ValueError, match="Members must be a whole number"):
        AveragingRegressor(members=0).fit([[0], [1]], [0, 1])


def test_importing_estimators_does_not_import_qt():
    code = "from moe_studio import *; import sys; sys.exit('PySide6' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_overlapping_fits_restore_blas_thread_count():
    def get_blas_thread_counts():
        return {
            pool_info["num_threads"]
            for pool_info in threadpoolctl.threadpool_info()
            if pool_info["user_api"] == "blas"
        }

    rows = make_random_rows(
        np.random.default_rng(0), row_count=20, input_count=2, class_count=2, dtype=np.float32
    )
    context = FitContext(rows, TrainingSettings(epochs=2), np.random.SeedSequence(0))
    with threadpoolctl.threadpool_limits(2, "blas"):
        first_task = fit_models(SingleNetwork(), [context])
        second_task = fit_models(SingleNetwork(), [context])
        next(first_task)
        next(second_task)
        run_to_completion(first_task)
        assert 1 in get_blas_thread_counts()
        run_to_completion(second_task)
        assert get_blas_thread_counts() == {2}


def test_predictions_do_not_depend_on_n_jobs():
    x, y = make_classification(20_000, 30, random_state=0)
    model = AveragingClassifier(members=2, epochs=3, random_state=0)
    serial_probabilities = model.fit(x, y).predict_proba(x)
    parallel_probabilities = model.set_params(n_jobs=2).fit(x, y).predict_proba(x)
    np.testing.assert_array_equal(serial_probabilities, parallel_probabilities)
