"""Ensembles that average independently initialised networks."""

from dataclasses import dataclass
from typing import Any

from moe_studio.estimators.base import Classifier, CommitteeEstimator, Regressor
from moe_studio.machines.average import Averaging
from moe_studio.machines.framework.base import Machine
from moe_studio.settings import build_settings


@dataclass(kw_only=True, eq=False, repr=False)
class _AveragingEstimator(CommitteeEstimator):
    """The parameters that the averaging classifier and regressor share."""

    members: int = Averaging.members
    member: str = Averaging.member
    hidden: int = Averaging.hidden
    activation: str = Averaging.activation
    bootstrap: bool = Averaging.bootstrap

    def _build_machine(self, parameters: dict[str, Any]) -> Machine:
        return build_settings(Averaging, parameters | {"validation": 0})


@dataclass(kw_only=True, eq=False, repr=False)
class AveragingClassifier(Classifier, _AveragingEstimator):
    """Classifier that combines independently initialised networks by averaging or voting.

    Parameters
    ----------
    members : int, default=10
        The number of networks.
    member : {"mlp", "rbf", "mixed"}, default="mlp"
        The type of network: an MLP, an RBF network with Gaussian units at k-means centres, or the
        two types alternately.
    hidden : int, default=32
        The number of hidden units of each member. With 0, the members are linear.
    activation : {"auto", "relu", "tanh"}, default="auto"
        The activation function of the MLPs. `"auto"` selects ReLU.
    bootstrap : bool, default=False
        Whether each member is trained on its own sample, drawn with replacement.
    combine : {"average", "vote"}, default="average"
        Whether the members' outputs are averaged, or each member casts one vote.
    epochs : int, default=100
        The number of passes over the training data.
    optimiser : {"rprop", "gd"}, default="rprop"
        The training algorithm of the networks: RPROP or gradient descent.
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
    >>> from moe_studio import AveragingClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = AveragingClassifier(members=3, random_state=0).fit(X, y)
    >>> model.predict_proba(X[:2]).shape
    (2, 3)
    """

    combine: str = Averaging.combine


@dataclass(kw_only=True, eq=False, repr=False)
class AveragingRegressor(Regressor, _AveragingEstimator):
    """Regressor that averages independently initialised networks.

    Parameters
    ----------
    members : int, default=10
        The number of networks.
    member : {"mlp", "rbf", "mixed"}, default="mlp"
        The type of network: an MLP, an RBF network with Gaussian units at k-means centres, or the
        two types alternately.
    hidden : int, default=32
        The number of hidden units of each member. With 0, the members are linear.
    activation : {"auto", "relu", "tanh"}, default="auto"
        The activation function of the MLPs. `"auto"` selects tanh.
    bootstrap : bool, default=False
        Whether each member is trained on its own sample, drawn with replacement.
    epochs : int, default=100
        The number of passes over the training data.
    optimiser : {"rprop", "gd"}, default="rprop"
        The training algorithm of the networks: RPROP or gradient descent.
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
    >>> from moe_studio import AveragingRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = AveragingRegressor(members=3, random_state=0).fit(X, y)
    >>> model.predict(X[:2]).shape
    (2,)
    """
