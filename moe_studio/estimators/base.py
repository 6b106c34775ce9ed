"""Base classes that adapt a machine to scikit-learn's estimator API."""

import warnings
from collections import deque
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from moe_studio.common.arrays import Array
from moe_studio.common.errors import SettingError
from moe_studio.common.notes import sort_by_severity
from moe_studio.data.dataset import Column, Dataset
from moe_studio.data.preprocessing import PreparedRows, Preprocessor
from moe_studio.experiment.experiment import Experiment
from moe_studio.learning.training.job import TrainingSettings
from moe_studio.machines.framework.base import FitContext, Machine
from moe_studio.machines.framework.committee import Committee
from moe_studio.machines.framework.driver import fit_models
from moe_studio.machines.framework.model import Model
from moe_studio.settings import build_settings

_VALIDATION_OPTIONS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class CommitteeWarning(UserWarning):
    """Warning for a note from training, such as a first member that is no better than chance."""


@dataclass(kw_only=True, eq=False, repr=False)
class CommitteeEstimator(BaseEstimator):  # type: ignore[misc]
    """Base class with the training parameters and the fitting logic of all estimators."""

    epochs: int = TrainingSettings.epochs
    optimiser: str = TrainingSettings.optimiser
    learning_rate: float = TrainingSettings.learning_rate
    weight_decay: float | None = TrainingSettings.weight_decay
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None

    def _build_machine(self, parameters: dict[str, Any]) -> Machine:
        """Return the validated machine settings for the estimator's `parameters`."""
        raise NotImplementedError

    def _set_fitted_attributes(
        self, model: Model, rows: PreparedRows, training: TrainingSettings
    ) -> None:
        """Set the fitted attributes that are specific to a subclass."""

    def _fit_model(self, x: Array, y: Array, classes: tuple[str, ...] | None) -> Self:
        """Fit to validated arrays. `y` holds indices into `classes`, or numbers if it is `None`."""
        parameters = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params().items()
        }
        machine = self._build_machine(parameters)
        training = build_settings(TrainingSettings, parameters)
        violations = Experiment(machine, training).find_violated_restrictions()
        for setting_name, (restriction, _) in violations.items():
            raise SettingError(setting_name, restriction.reason)

        all_indices = np.arange(len(y))
        dataset = Dataset(
            name="X",
            x=x.view(),
            y=y.view(),
            columns=tuple(Column(str(index)) for index in range(x.shape[1])),
            target=Column("y", classes),
            row_numbers=all_indices,
        )
        preprocessor = Preprocessor.fit(dataset, all_indices)
        rows = preprocessor.transform_rows(dataset, all_indices)
        context = FitContext(rows, training, self._make_seed_sequence(), preprocessor=preprocessor)
        fit_task = fit_models(machine, [context], effective_n_jobs(self.n_jobs))
        final_models = deque(fit_task, maxlen=1).pop()

        self.preparation_ = preprocessor
        self.model_ = final_models[0]
        self.notes_ = [note.text for note in sort_by_severity(self.model_.notes)]
        self._set_fitted_attributes(self.model_, rows, training)
        for note_text in self.notes_:
            warnings.warn(note_text, CommitteeWarning, stacklevel=3)
        return self

    def _make_seed_sequence(self) -> np.random.SeedSequence:
        if self.random_state is None:
            return np.random.SeedSequence()
        if isinstance(self.random_state, Integral):
            return np.random.SeedSequence(int(self.random_state))
        return np.random.SeedSequence(check_random_state(self.random_state).randint(2**31 - 1))

    def _prepare_prediction(self, x: Any) -> tuple[Committee, Array]:
        """Return the fitted committee, and `x` preprocessed and shaped (input, row).

        The inputs are float64, so that a row's prediction does not depend on the rest of the batch.
        """
        check_is_fitted(self, "model_")
        x = validate_data(self, x, reset=False, **_VALIDATION_OPTIONS)
        committee = self.model_.build_committee(self.model_.step_count - 1)
        return committee, self.preparation_.transform_inputs(x).astype(float)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class GatedEstimator(CommitteeEstimator):
    """Base class of the estimators that combine experts with a gate."""

    def predict_gates(self, X: Any) -> Array:
        """Return the weight of each expert in the prediction for each sample.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input samples. NaN denotes a missing value.

        Returns
        -------
        weights : ndarray of shape (n_samples, n_experts)
            The mixing weights.
        """
        committee, inputs = self._prepare_prediction(X)
        return committee.compute_mixing_weights(inputs).T


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(ClassifierMixin, CommitteeEstimator):  # type: ignore[misc]
    """Base class of the classifiers."""

    outputs: str = TrainingSettings.outputs

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the classifier to the training data.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training samples. NaN denotes a missing value.
        y : array-like of shape (n_samples,)
            The class labels, which may be numbers or strings.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        X, y = validate_data(self, X, y, **_VALIDATION_OPTIONS)
        check_classification_targets(y)
        classes, class_indices = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"y must have at least two classes, but has one class: {classes[0]}.")
        self.classes_ = classes
        return self._fit_model(X, class_indices, tuple(map(str, classes)))

    def predict_proba(self, X: Any) -> Array:
        """Return the class probabilities of each sample.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input samples. NaN denotes a missing value.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`. For a committee that votes, they are the
            fractions of the vote.
        """
        committee, inputs = self._prepare_prediction(X)
        return committee.predict_probabilities(inputs).T

    def predict(self, X: Any) -> Array:
        """Return the most probable class of each sample.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input samples. NaN denotes a missing value.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The predicted labels, from `classes_`.
        """
        class_indices = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[class_indices])


class Regressor(RegressorMixin, CommitteeEstimator):  # type: ignore[misc]
    """Base class of the regressors."""

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the regressor to the training data.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training samples. NaN denotes a missing value.
        y : array-like of shape (n_samples,)
            The numeric targets.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        X, y = validate_data(self, X, y, y_numeric=True, **_VALIDATION_OPTIONS)
        return self._fit_model(X, y.astype(float), classes=None)

    def predict(self, X: Any) -> Array:
        """Return the predicted target of each sample.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input samples. NaN denotes a missing value.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The predictions, in the units of `y`.
        """
        committee, inputs = self._prepare_prediction(X)
        return self.preparation_.to_target_units(committee(inputs)[0])
