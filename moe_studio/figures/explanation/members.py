"""A summary of the members' predictions for one row, for a committee too large to list."""

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.description import Table, TableRow
from moe_studio.figures.spec.formatting import elide_text, format_number, format_percent
from moe_studio.figures.spec.palette import get_class_colour, make_swatch

#: A report item refers to the table by its title, which is therefore the same in every form.
MEMBERS_TABLE_TITLE = "The members' predictions"
_QUANTILE_NAMES = "Minimum", "Lower quartile", "Median", "Upper quartile", "Maximum"


def build_member_summary(scene: Scene, x: Array) -> Table:
    """Return a summary of the unmuted members' predictions for `x`, shaped (input, 1)."""
    committee = scene.committee
    active_mask = ~np.isin(np.arange(len(committee.members)), scene.muted_members)
    weights = committee.compute_mixing_weights(x)[active_mask, 0]
    if committee.initial_prediction is not None:
        terms = weights[:, None] * committee.predict_members(x)[active_mask, :, 0]
        return _summarise_corrections(scene, terms, int(committee(x).argmax()))
    outputs = np.array(
        [committee.members[index](x)[:, 0] for index in np.flatnonzero(active_mask).tolist()]
    )
    if scene.dataset.classes:
        return _summarise_votes(scene, outputs.argmax(axis=1), weights)
    preprocessor = scene.fold.preprocessor
    quantiles = np.percentile(preprocessor.to_target_units(outputs[:, 0]), [0, 25, 50, 75, 100])
    rows = [
        TableRow([name, format_number(value, preprocessor.target_scale)])
        for name, value in zip(_QUANTILE_NAMES, quantiles.tolist(), strict=True)
    ]
    return Table(MEMBERS_TABLE_TITLE, (f"Of {len(outputs):,} members", "Prediction"), rows)


def _summarise_votes(scene: Scene, votes: Array, weights: Array) -> Table:
    """Return the number and the total weight of the members that predict each class."""
    counts = np.bincount(votes)
    class_weights = np.bincount(votes, weights) / (weights.sum() or 1.0)
    rows = [
        TableRow(
            [
                elide_text(scene.dataset.classes[code]),
                f"{counts[code]:,}",
                format_percent(class_weights[code]),
            ],
            make_swatch(get_class_colour(code)),
        )
        for code in np.argsort(-class_weights, kind="stable").tolist()
        if counts[code]
    ]
    return Table(MEMBERS_TABLE_TITLE, ("Predicted class", "Members", "Weight"), rows)


def _summarise_corrections(scene: Scene, terms: Array, output_index: int) -> Table:
    """Return how many of an additive model's `terms` (member, output) raise or lower an output."""
    if scene.dataset.classes:
        # Only differences between the classes' scores affect the probabilities.
        other_terms = np.delete(terms, output_index, axis=1)
        corrections = terms[:, output_index] - other_terms.mean(axis=1)
        class_name = elide_text(scene.dataset.classes[output_index])
        caption = f"Corrections to the score of {class_name}, relative to the other classes' mean."
    else:
        corrections = terms[:, 0] * scene.fold.preprocessor.target_scale
        caption = "Corrections to the initial prediction."
    rows = [
        TableRow([name, f"{mask.sum():,}", format_number(float(corrections[mask].sum()))])
        for name, mask in (
            ("Upward", corrections > 0),
            ("Downward", corrections < 0),
            ("None", corrections == 0),
        )
        if mask.any()
    ]
    header = "Correction", "Members", "Total"
    return Table(MEMBERS_TABLE_TITLE, header, rows, caption=caption)
