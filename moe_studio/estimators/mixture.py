"""Mixtures of experts with softmax gates."""

from dataclasses import dataclass
from typing import Any

from moe_studio.estimators.base import Classifier, GatedEstimator, Regressor
from moe_studio.machines.framework.base import Machine
from moe_studio.machines.mixture import HierarchicalMixture, SoftmaxMixture
from moe_studio.settings import build_settings


@dataclass(kw_only=True, eq=False, repr=False)
class _MixtureEstimator(GatedEstimator):
    """The parameters that the mixture classifier and regressor share."""

    experts: int = SoftmaxMixture.experts
    member: str = SoftmaxMixture.member
    hidden: int = SoftmaxMixture.hidden
    objective: str = SoftmaxMixture.objective
    depth: int = 1
    start: str = SoftmaxMixture.start
    gate_hidden: int = SoftmaxMixture.gate_hidden
    top_k: int | None = SoftmaxMixture.top_k
    balance: float = SoftmaxMixture.balance

    def _build_machine(self, parameters: dict[str, Any]) -> Machine:
        if self.depth == 1:
            return build_settings(SoftmaxMixture, parameters)
        return build_settings(
            HierarchicalMixture, parameters | {"branching": parameters["experts"]}
        )


@dataclass(kw_only=True, eq=False, repr=False)
class MixtureClassifier(Classifier, _MixtureEstimator):
    """Mixture of experts classifier with a softmax gate.

    The experts and the gate are trained jointly (Jacobs et al., 1991).

    Parameters
    ----------
    experts : int, default=4
        The number of experts or, if `depth` is above 1, the number of branches of each gate.
    member : {"linear", "mlp"}, default="mlp"
        The type of expert.
    hidden : int, default=4
        The number of tanh units in each expert's hidden layer. Used only if `member="mlp"`.
    objective : {"likelihood", "squared"}, default="likelihood"
        The loss: the mixture's negative log-likelihood, which makes the experts specialise, or the
        squared error of their weighted sum, which makes them cooperate.
    depth : int, default=1
        The number of gate levels. Above 1, the gates form a tree: a hierarchical mixture.
    start : {"spread", "random"}, default="spread"
        The initialisation. `"spread"` starts with the input space already divided among the
        experts, which trains more reliably than `"random"`.
    gate_hidden : int, default=0
        The number of tanh units in the gate's hidden layer. With 0, the gate is linear.
    top_k : int or None, default=None
        The number of experts that a sparse gate activates for each sample. `None` activates all.
    balance : float, default=0.0
        The coefficient of the load-balancing loss. A nonzero value requires `top_k`.
    epochs : int, default=100
        The number of passes over the training data.
    optimiser : {"rprop", "gd", "em"}, default="rprop"
        The training algorithm: RPROP, gradient descent or expectation-maximisation. `"em"` requires
        `objective="likelihood"` and `top_k=None`.
    learning_rate : float, default=0.5
        The step size on the mean loss. Used only if `optimiser="gd"`.
    weight_decay : float or None, default=None
        The L2 penalty: this value times half the sum of squared weights is added to the summed
        loss. `None` selects a value that grows with the number of features.
    outputs : {"softmax", "logistic"}, default="softmax"
        The output layer of the networks: softmax with cross-entropy loss, or logistic units with
        squared error.
    random_state : int, RandomState instance or None, default=None
        The seed of all random draws. Pass an int for reproducible results.
    n_jobs : int or None, default=None
        The number of threads. `None` means 1, and -1 means all cores. The fitted model does not
        depend on this value.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names. Defined only if `X` has column names that are all strings.
    notes_ : list of str
        The messages from training. Each is also issued as a `CommitteeWarning`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from moe_studio import MixtureClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = MixtureClassifier(experts=2, random_state=0).fit(X, y)
    >>> model.predict_proba(X[:2]).shape
    (2, 3)
    >>> model.predict_gates(X[:5]).shape
    (5, 2)
    """


@dataclass(kw_only=True, eq=False, repr=False)
class MixtureRegressor(Regressor, _MixtureEstimator):
    """Mixture of experts regressor with a softmax gate.

    The experts and the gate are trained jointly (Jacobs et al., 1991).

    Parameters
    ----------
    experts : int, default=4
        The number of experts or, if `depth` is above 1, the number of branches of each gate.
    member : {"linear", "mlp"}, default="mlp"
        The type of expert.
    hidden : int, default=4
        The number of tanh units in each expert's hidden layer. Used only if `member="mlp"`.
    objective : {"likelihood", "squared"}, default="likelihood"
        The loss: the mixture's negative log-likelihood, which makes the experts specialise, or the
        squared error of their weighted sum, which makes them cooperate.
    depth : int, default=1
        The number of gate levels. Above 1, the gates form a tree: a hierarchical mixture.
    start : {"spread", "random"}, default="spread"
        The initialisation. `"spread"` starts with the input space already divided among the
        experts, which trains more reliably than `"random"`.
    gate_hidden : int, default=0
        The number of tanh units in the gate's hidden layer. With 0, the gate is linear.
    top_k : int or None, default=None
        The number of experts that a sparse gate activates for each sample. `None` activates all.
    balance : float, default=0.0
        The coefficient of the load-balancing loss. A nonzero value requires `top_k`.
    epochs : int, default=100
        The number of passes over the training data.
    optimiser : {"rprop", "gd", "em"}, default="rprop"
        The training algorithm: RPROP, gradient descent or expectation-maximisation. `"em"` requires
        `objective="likelihood"` and `top_k=None`.
    learning_rate : float, default=0.5
        The step size on the mean loss. Used only if `optimiser="gd"`.
    weight_decay : float or None, default=None
        The L2 penalty: this value times half the sum of squared weights is added to the summed
        loss. `None` selects a value that grows with the number of features.
    random_state : int, RandomState instance or None, default=None
        The seed of all random draws. Pass an int for reproducible results.
    n_jobs : int or None, default=None
        The number of threads. `None` means 1, and -1 means all cores. The fitted model does not
        depend on this value.

    Attributes
    ----------
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names. Defined only if `X` has column names that are all strings.
    notes_ : list of str
        The messages from training. Each is also issued as a `CommitteeWarning`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from moe_studio import MixtureRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = MixtureRegressor(experts=2, random_state=0).fit(X, y)
    >>> model.predict(X[:2]).shape
    (2,)
    >>> model.predict_gates(X[:5]).shape
    (5, 2)
    """
