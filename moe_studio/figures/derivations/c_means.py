"""The derivation of one fuzzy c-means iteration: distances, memberships and a centre update."""

import numpy as np

from moe_studio.common.arrays import Array, select_spaced_indices
from moe_studio.figures.derivations.tab import (
    MAX_LISTED_ROWS,
    describe_probe,
    describe_truncation,
    to_ascii_minus,
)
from moe_studio.figures.scene.probe import resolve_probe
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.arithmetic import (
    MAX_TERMS,
    format_fixed,
    format_operand,
    format_significant,
    format_truncated_sum,
)
from moe_studio.figures.spec.description import Block, Derivation, DerivationStep, Table, TableRow
from moe_studio.figures.spec.formatting import elide_text
from moe_studio.learning.clustering.centres import compute_squared_distances
from moe_studio.learning.clustering.cmeans import MAX_CMEANS_ROWS, FuzzyPartition


def build_c_means_derivation(scene: Scene, partition: FuzzyPartition) -> list[Block]:
    """Return the derivation of the probe's memberships, and of the nearest centre's update."""
    probe = resolve_probe(scene)
    centres = partition.centre_history[scene.setup_iteration]
    distances = np.sqrt(compute_squared_distances(centres, probe.x)[:, 0])
    memberships = partition.compute_memberships(probe.x, scene.setup_iteration)[:, 0]
    visible_indices = sorted(np.argsort(distances)[:MAX_TERMS])
    steps = [
        DerivationStep(
            f"Its distance to centre {index + 1}, in standard deviations",
            _format_distance_expression(scene, probe.raw_values, index),
        )
        for index in visible_indices
    ]
    exponent = 2 / (partition.fuzziness - 1)
    fuzziness_text = format_significant(partition.fuzziness, 5)
    expression = f"p = 2 / ({fuzziness_text} − 1) = {format_significant(exponent)}"
    steps.append(DerivationStep("The exponent, from the fuzziness", expression))
    for index in visible_indices:
        formula = _format_membership_expression(distances, index, exponent)
        expression = f"u_{{{index + 1}}} = {formula}{format_fixed(memberships[index])}"
        steps.append(DerivationStep(f"Its membership of region {index + 1}", expression))
    return [
        Derivation(f"c-means at {describe_probe(scene, probe)}", steps),
        *_build_centre_update_blocks(scene, partition, centre_index=int(distances.argmin())),
    ]


def _format_distance_expression(scene: Scene, raw_values: Array, centre_index: int) -> str:
    """Return the standardised distance to a centre, from `raw_values` in data units."""
    preprocessor = scene.fold.preprocessor
    scales = preprocessor.scale
    standardised_centres = scene.setup_model.get_setup_points(scene.setup_iteration)
    centre = preprocessor.to_data_units(standardised_centres.T)[centre_index]
    input_indices = np.flatnonzero(scales)
    squares = np.square((raw_values - centre)[input_indices] / scales[input_indices])
    terms = []
    for index in input_indices:
        value_text = format_significant(raw_values[index], 6)
        centre_text = format_operand(format_significant(centre[index], 6))
        terms.append(f"(({value_text} − {centre_text}) / {format_significant(scales[index])})^2")
    sum_text = format_truncated_sum(terms, squares.tolist()) or "0"
    distance_text = format_significant(squares.sum() ** 0.5, 5)
    return rf"d_{{{centre_index + 1}}} = \sqrt{{{sum_text}}} = {distance_text}"


def _format_membership_expression(distances: Array, centre_index: int, exponent: float) -> str:
    """Return the membership formula with a trailing equals sign.

    If the probe coincides with a centre, the formula would divide by zero, so "" is returned.
    """
    if distances.min() < 1e-9:
        return ""
    numerator_text = format_significant(distances[centre_index], 5)
    exponent_text = format_significant(exponent)
    terms = [
        f"({numerator_text} / {format_significant(distance, 5)})^{{{exponent_text}}}"
        for distance in distances
    ]
    with np.errstate(over="ignore"):
        ratios = np.minimum((distances[centre_index] / distances) ** exponent, 1e300)
    return f"1 / ({format_truncated_sum(terms, ratios.tolist())}) = "


def _build_centre_update_blocks(
    scene: Scene, partition: FuzzyPartition, centre_index: int
) -> list[Block]:
    """Return the next centre as the mean of the rows, weighted by membership ** fuzziness."""
    preprocessor = scene.fold.preprocessor
    train_count = len(scene.train_rows)
    sample_indices = select_spaced_indices(
        train_count, scene.limit_row_count(train_count, MAX_CMEANS_ROWS)
    )
    x = scene.train_rows.x[:, sample_indices]
    memberships = partition.compute_memberships(x, scene.setup_iteration)[centre_index]
    weights = memberships**partition.fuzziness
    total_weight = max(float(weights.sum()), 1e-300)
    raw_values = preprocessor.to_data_units(x)
    input_count = scene.limit_row_count(len(preprocessor.input_names), MAX_TERMS)
    input_names = preprocessor.input_names[:input_count]

    steps = []
    for name, weighted_sum in zip(input_names, weights @ raw_values, strict=False):
        quotient = f"{format_significant(weighted_sum, 7)} / {format_significant(total_weight, 7)}"
        mean_text = format_significant(weighted_sum / total_weight, 6)
        expression = rf"v = Σ\ w\ x / Σ\ w = {quotient} = {mean_text}"
        steps.append(DerivationStep(f"Its {elide_text(name)}", expression))

    row_numbers = scene.dataset.row_numbers[scene.fold.split.train_indices[sample_indices]]
    row_count = len(sample_indices)
    rows = []
    for index in range(scene.limit_row_count(row_count, MAX_LISTED_ROWS)):
        input_values = raw_values[index, :input_count]
        cells = [
            f"{row_numbers[index]:,}",
            *(to_ascii_minus(format_significant(value, 6)) for value in input_values),
            format_fixed(memberships[index], 4),
            format_fixed(weights[index], 4),
        ]
        rows.append(TableRow(cells))
    header = ("Row", *input_names, "Membership u", "Weight w")
    caption = f"w is u to the power {partition.fuzziness:.4g}."
    caption += describe_truncation(len(rows), row_count)
    title = (
        f"The next centre {centre_index + 1}: the mean of {row_count:,} training rows, "
        "weighted by w"
    )
    return [
        Derivation(title, steps),
        Table("The rows' pull on a centre", header, rows, caption=caption, text_columns=()),
    ]
