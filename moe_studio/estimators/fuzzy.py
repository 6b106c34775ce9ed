"""The mixture of experts whose regions are found by fuzzy c-means."""

from dataclasses import dataclass
from typing import Any

from sklearn.utils import Bunch

from moe_studio.common.tasks import run_to_completion
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.estimators.base import Classifier, GatedEstimator
from moe_studio.learning.training.job import TrainingSettings
from moe_studio.machines.framework.base import Machine
from moe_studio.machines.framework.capabilities import BoundedModel
from moe_studio.machines.framework.model import Model
from moe_studio.machines.fuzzy import FuzzyMixture
from moe_studio.settings import build_settings


@dataclass(kw_only=True, eq=False, repr=False)
class FuzzyMixtureClassifier(Classifier, GatedEstimator):
    """Mixture of experts classifier with regions from fuzzy c-means.

    Fuzzy c-means partitions the input space, one MLP is trained on each region, and an MLP gate
    selects the expert for each sample (Alexandre, Campilho and Kamel, 2004).

    Parameters
    ----------
    experts : int, default=3
        The number of experts. Ignored if `centres` is given.
    fuzziness : float or None, default=None
        The c-means exponent, from 1.05 to 10. Larger values increase the overlap of the regions.
        `None` selects a value that keeps the centres distinct.
    hidden : int, default=8
        The number of tanh units in each expert's hidden layer. With 0, the experts are linear.
    gate_hidden : int, default=4
        The number of tanh units in the gate's hidden layer. With 0, the gate is linear.
    combine : {"gate", "soft", "vote"}, default="gate"
        The combination rule: the gate selects one expert, the gate weights all experts, or the
        experts vote without a gate.
    start : {"spread", "random"}, default="spread"
        The initialisation. `"spread"` starts with the input space already divided among the
        experts, which trains more reliably than `"random"`. Ignored if `centres` is given.
    centres : sequence of shape (n_experts, n_features), str or None, default=None
        Fixed centres that replace c-means, in the units of `X`. A string is written like `"390,
        2450; 800, 1300"`.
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
    bound_ : Bunch or None
        The error bound, or `None` unless `combine="gate"`, the only case for which it is derived.
        `original` and `corrected` are equation (10) of the paper with divisors 1 and 18.
        `effective` is a heuristic that replaces the weight count d by the effective count γ, or
        `None` without weight decay. `parts` holds the m, d, α and γ of each network.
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
    >>> from moe_studio import FuzzyMixtureClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = FuzzyMixtureClassifier(experts=2, random_state=0).fit(X, y)
    >>> model.predict_proba(X[:2]).shape
    (2, 3)
    >>> bool(model.bound_.corrected < model.bound_.original)
    True
    """

    experts: int = FuzzyMixture.experts
    fuzziness: float | None = FuzzyMixture.fuzziness
    hidden: int = FuzzyMixture.hidden
    gate_hidden: int = FuzzyMixture.gate_hidden
    combine: str = FuzzyMixture.combine
    start: str = FuzzyMixture.start
    centres: Any = FuzzyMixture.centres

    def _build_machine(self, parameters: dict[str, Any]) -> Machine:
        return build_settings(FuzzyMixture, parameters)

    def _set_fitted_attributes(
        self, model: Model, rows: PreparedRows, training: TrainingSettings
    ) -> None:
        assert isinstance(model, BoundedModel)
        final_trace = model.compute_trace(slice(-1, None), rows).select_step(0)
        bound = model.compute_bound(final_trace)
        if bound:
            weight_decay = training.resolve_weight_decay(rows)
            bound = run_to_completion(
                model.compute_effective_bound(bound, model.step_count - 1, rows, weight_decay)
            )
        self.bound_ = Bunch(**bound.compute_totals(), parts=bound.components) if bound else None
