"""A trained fold as a scikit-learn estimator. scikit-learn is imported only when it is used."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Any, Self

import numpy as np

from moe_studio.common.arrays import Array, compute_argmax
from moe_studio.common.tasks import Task, run_in_thread
from moe_studio.common.threads import wait_while_paused
from moe_studio.experiment.run import Fold
from moe_studio.learning.training.blas import SINGLE_BLAS_THREAD
from moe_studio.machines.framework.committee import Committee

#: The budget of one explanation, in predictions of one member for one row.
MAX_MEMBER_PREDICTIONS = 4_800_000
#: Preprocessing dominates the cost of a smaller committee, which therefore counts as this size.
MIN_BUDGETED_MEMBERS = 40


@dataclass(frozen=True, eq=False)
class FoldEstimator:
    """The preprocessor of `fold` followed by `committee`.

    Its methods take `x` shaped (row, column) as in `Dataset`: a category is one column of codes,
    and a missing value is NaN.
    """

    fold: Fold
    committee: Committee
    #: Once this is set, predicting raises `CancelledError`.
    cancel_event: Event = field(default_factory=Event)

    @classmethod
    def from_fold(cls, fold: Fold, step: int | None = None) -> Self:
        """Return the estimator of `fold` at `step`, or at its last step if that is `None`."""
        return cls(fold, fold.model.build_committee(fold.clamp_step(step)))

    @property
    def classes_(self) -> Array:
        """The class codes, which are empty for regression."""
        return np.arange(len(self.fold.dataset.classes))

    @property
    def prediction_budget(self) -> int:
        """The number of rows that one explanation may predict, in about half a second."""
        return MAX_MEMBER_PREDICTIONS // max(len(self.committee.members), MIN_BUDGETED_MEMBERS)

    def fit(self, x: Array, y: Array) -> Self:
        """Return `self`, which is already trained. scikit-learn requires this method."""
        return self

    def predict(self, x: Array) -> Array:
        """Return each row's class code, or its prediction in the target's units."""
        outputs = self.committee(self._prepare_inputs(x))
        if len(self.classes_):
            return compute_argmax(outputs)
        return self.fold.preprocessor.to_target_units(outputs[0])

    def predict_proba(self, x: Array) -> Array:
        """Return the probabilities, or the fractions of a vote, shaped (row, class)."""
        return self.committee.predict_display_scores(self._prepare_inputs(x)).T.astype(np.float64)

    def run_cancellably[T](self, function: Callable[[Self], T]) -> Task[T]:
        """Call `function` with this estimator on a thread. Cancellation aborts its predictions."""
        estimator = replace(self, cancel_event=Event())
        try:
            with SINGLE_BLAS_THREAD:
                return (yield from run_in_thread(lambda: function(estimator)))
        finally:
            estimator.cancel_event.set()

    def _prepare_inputs(self, x: Array) -> Array:
        if self.cancel_event.is_set():
            raise CancelledError
        wait_while_paused()
        return self.fold.preprocessor.transform_inputs(x)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        estimator_type = "classifier" if len(self.classes_) else "regressor"
        return Tags(estimator_type=estimator_type, target_tags=TargetTags(required=True))
