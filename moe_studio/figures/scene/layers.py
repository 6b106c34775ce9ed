"""The map layers that the user can toggle, and the test of whether a slice is representative."""

from functools import lru_cache

import numpy as np

from moe_studio.common.arrays import Array, compute_argmax, select_spaced_indices
from moe_studio.experiment.run import Fold
from moe_studio.figures.scene.projection import Projection

LAYER_LABELS = {
    "training": "Training rows",
    "holdout": "Holdout rows",
    "mistakes": "Misclassified",
    "centres": "Centres",
    "background": "Background",
    "legend": "Legend",
}
#: With more rows than this, a map shows only the holdout rows by default.
MAX_ROWS_FOR_BOTH_SPLITS = 700
#: A slice is visible by default only if its agreement with the rows' predictions reaches this.
MIN_SLICE_AGREEMENT = 0.9


@lru_cache(maxsize=2)
def is_slice_representative(fold: Fold, projection: Projection, step_count: int) -> bool:
    """Return whether the predictions for rows agree with those for their projections.

    The agreement is the fraction of equal classes or, for a single output, R². For a gated model,
    the gate must agree too.
    """
    if not projection.slice_note:
        return True
    row_indices = fold.split.train_indices[
        select_spaced_indices(len(fold.split.train_indices), 200)
    ]
    x = fold.preprocessor.transform_inputs(fold.dataset.x[row_indices])
    committee = fold.model.build_committee(step_count - 1)
    x = np.hstack([x, projection.inverse_transform(projection.transform(x))])

    def compute_agreement(outputs: Array) -> float:
        row_outputs, slice_outputs = np.split(outputs, 2, axis=1)
        if len(outputs) > 1:
            return float((compute_argmax(row_outputs) == compute_argmax(slice_outputs)).mean())
        return float(1 - np.square(row_outputs - slice_outputs).mean() / (row_outputs.var() or 1))

    scores = [committee(x)]
    if fold.model.is_gated:
        scores.append(committee.compute_soft_weights(x))
    return min(map(compute_agreement, scores)) >= MIN_SLICE_AGREEMENT
