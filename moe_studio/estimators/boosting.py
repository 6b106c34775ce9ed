"""AdaBoost and boosting by filtering."""

from dataclasses import dataclass
from typing import Any

from moe_studio.estimators.base import Classifier
from moe_studio.machines.adaboost import AdaBoost
from moe_studio.machines.filtering import FilterBoosting
from moe_studio.machines.framework.base import Machine
from moe_studio.settings import build_settings


@dataclass(kw_only=True, eq=False, repr=False)
class BoostingClassifier(Classifier):
    """Classifier that uses AdaBoost, or boosting by filtering with three members.

    Parameters
    ----------
    members : int, default=50
        The maximum number of boosting rounds, each of which adds one member. Ignored if
        `boost="filter"`.
    member : {"stump", "tree", "linear", "mlp"}, default="tree"
        The type of weak learner.
    tree_depth : int or None, default=None
        The maximum depth of a tree. `None` selects the smallest depth that gives every class a
        leaf. Used only if `member="tree"`.
    hidden : int, default=4
        The number of tanh units in each member's hidden layer. Used only if `member="mlp"`.
    boost : {"reweight", "resample", "filter"}, default="reweight"
        The algorithm: AdaBoost with sample weights, AdaBoost with samples drawn by those weights,
        or boosting by filtering.
    rule : {"discrete", "real"}, default="discrete"
        The AdaBoost variant: SAMME (Zhu et al., 2009) or, for two classes, Real AdaBoost (Friedman,
        Hastie and Tibshirani, 2000). Ignored if `boost="filter"`.
    subset : int or None, default=None
        The number of training samples for each of the three members, which is reduced if too few
        samples pass the filters. `None` selects it automatically. Used only if `boost="filter"`.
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
    >>> from moe_studio import BoostingClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = BoostingClassifier(members=10, random_state=0).fit(X, y)
    >>> model.predict_proba(X[:2]).shape
    (2, 3)
    """

    members: int = AdaBoost.members
    member: str = AdaBoost.member
    tree_depth: int | None = AdaBoost.tree_depth
    hidden: int = AdaBoost.hidden
    boost: str = AdaBoost.boost
    rule: str = AdaBoost.rule
    subset: int | None = FilterBoosting.subset

    def _build_machine(self, parameters: dict[str, Any]) -> Machine:
        if self.boost == "filter":
            return build_settings(FilterBoosting, parameters)
        return build_settings(AdaBoost, parameters)
