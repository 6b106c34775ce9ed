"""The committee machines as scikit-learn estimators.

Parameters have the names of the command-line flags. Every estimator imputes missing values and
standardises its inputs.
"""

from moe_studio.estimators.averaging import AveragingClassifier, AveragingRegressor
from moe_studio.estimators.base import CommitteeWarning
from moe_studio.estimators.boosting import BoostingClassifier
from moe_studio.estimators.fuzzy import FuzzyMixtureClassifier
from moe_studio.estimators.mixture import MixtureClassifier, MixtureRegressor

__all__ = [
    "AveragingClassifier",
    "AveragingRegressor",
    "BoostingClassifier",
    "CommitteeWarning",
    "FuzzyMixtureClassifier",
    "MixtureClassifier",
    "MixtureRegressor",
]
