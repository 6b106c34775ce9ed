"""The probe: one point of the input space whose forward pass through the committee is shown."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from moe_studio.common.arrays import Array, select_spaced_indices
from moe_studio.data.preprocessing import MAX_Z_SCORE
from moe_studio.experiment.run import Fold
from moe_studio.figures.scene.scene import Scene, get_prepared_rows
from moe_studio.figures.spec.formatting import format_tick

#: The default probe is the candidate row whose highest gate output or class probability is nearest
#: `TARGET_TOP_PROBABILITY`, so that several members or classes contribute to its prediction.
CANDIDATE_ROW_COUNT = 300
TARGET_TOP_PROBABILITY = 0.7


@dataclass(frozen=True, eq=False)
class Probe:
    """The position of the probe in the input space."""

    #: The preprocessed inputs, shaped (input, 1).
    x: Array
    #: The inputs in the data's units.
    raw_values: Array
    #: The index of the dataset row at the probe, if any.
    row_index: int | None


def resolve_probe(scene: Scene) -> Probe:
    preprocessor = scene.fold.preprocessor
    view = scene.view
    if view.probe_inputs and len(view.probe_inputs) == len(preprocessor.input_names):
        x = preprocessor.standardise(np.array([view.probe_inputs])).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
        return Probe(x.astype(np.float32), np.array(view.probe_inputs), None)
    row_index = view.row_index
    if row_index is None:
        row_index = _select_default_probe_row(scene.fold, scene.step_count)
    x = preprocessor.transform_inputs(scene.dataset.x[row_index : row_index + 1])
    return Probe(x, preprocessor.to_data_units(x)[0], row_index)


def compute_probe_inputs(scene: Scene, position: tuple[float, float]) -> tuple[float, ...]:
    """Return the inputs, in the data's units, of the map's background at `position`."""
    x = scene.projection.inverse_transform(np.array(position)[:, None])
    return round_input_values(scene, scene.fold.preprocessor.to_data_units(x)[0])


def move_point_in_plane(
    scene: Scene, raw_values: Array, position: tuple[float, float]
) -> tuple[float, ...]:
    """Return the point `raw_values` translated parallel to the map's plane to `position`."""
    preprocessor = scene.fold.preprocessor
    projection = scene.projection
    x = preprocessor.standardise(raw_values[None])
    x = x + projection.inverse_basis @ (np.array(position)[:, None] - projection.transform(x))
    return round_input_values(scene, preprocessor.to_data_units(x)[0])


def round_input_values(scene: Scene, raw_values: Array) -> tuple[float, ...]:
    """Round `raw_values` to the displayed digits, so that the calculation uses what is printed."""
    return tuple(
        float(format_input_value(scene, index, value)) for index, value in enumerate(raw_values)
    )


def format_input_value(scene: Scene, input_index: int, value: float) -> str:
    return format_tick(float(value), float(scene.fold.preprocessor.scale[input_index]))


@lru_cache(maxsize=1)
def _select_default_probe_row(fold: Fold, step_count: int) -> int:
    candidate_indices = select_spaced_indices(len(fold.split.train_indices), CANDIDATE_ROW_COUNT)
    committee = fold.model.build_committee(step_count - 1)
    x = get_prepared_rows(fold)[0].x[:, candidate_indices]
    if fold.model.is_gated or not fold.dataset.classes:
        probabilities = committee.compute_soft_weights(x)
    else:
        probabilities = committee.predict_probabilities(x)
    distances = np.abs(probabilities.max(axis=0) - TARGET_TOP_PROBABILITY)
    return int(fold.split.train_indices[candidate_indices[distances.argmin()]])
