"""A run combined with the user's selection of fold, step and plane."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import cast

import numpy as np

from moe_studio.common.arrays import Array
from moe_studio.common.formatting import format_count, format_list
from moe_studio.data.dataset import Dataset
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.experiment.matching import match_experts
from moe_studio.experiment.run import Fold, Measurement, Run
from moe_studio.figures.scene.layers import MAX_ROWS_FOR_BOTH_SPLITS, is_slice_representative
from moe_studio.figures.scene.projection import Plane, Projection, fit_projection
from moe_studio.figures.spec.description import Colour, ViewLimits
from moe_studio.figures.spec.formatting import format_number, format_percent, get_error_unit
from moe_studio.figures.spec.palette import FADED_ALPHA, GATE_COLOUR, get_member_colour
from moe_studio.learning.bound import CORRECTED_DIVISOR
from moe_studio.machines.framework.capabilities import SetupPhaseModel
from moe_studio.machines.framework.committee import Committee, Member
from moe_studio.machines.framework.initialisation import PointList
from moe_studio.machines.framework.model import COMMITTEE_INDEX, GATE_INDEX, Model


@dataclass(frozen=True)
class View:
    """The user's display choices. None of them changes a result."""

    fold_index: int = 0
    #: A step of the timeline; `None` follows the latest.
    step: int | None = None
    #: Whether the error and the bound are averaged over the folds.
    shows_mean: bool = False
    divisor: float = CORRECTED_DIVISOR
    plane: Plane | None = None
    #: The zoomed region of the map; `None` fits the view to the rows.
    view_limits: ViewLimits | None = None
    #: The selected member, the member under the pointer, and the selected row.
    member_index: int | None = None
    highlighted_member: int | None = None
    row_index: int | None = None
    #: The experts below the selected node of a hierarchy.
    node_experts: range | None = None
    #: The component of the holdout error whose rows are highlighted.
    error_part: int | None = None
    #: The key of the selected tab, by panel name.
    tab_keys: Mapping[str, str] = field(default_factory=dict)
    #: The probe's inputs, in the data's units. `None` uses `row_index`, or else a default row.
    probe_inputs: tuple[float, ...] | None = None
    #: The members that are temporarily excluded from the committee.
    muted_members: tuple[int, ...] = ()
    #: The model's points while one of them is dragged, in the data's units.
    dragged_points: PointList | None = None
    #: The visibility of the layers of `LAYER_LABELS` that the user has toggled.
    layer_overrides: Mapping[str, bool] = field(default_factory=dict)
    #: The only class whose rows are highlighted.
    isolated_class: int | None = None
    #: Whether curves have a logarithmic axis of epochs or rounds.
    has_log_step_axis: bool = False
    #: The weights whose gradient step is derived, as indices into their tables.
    gate_weight_index: int | None = None
    expert_weight_index: int | None = None
    #: Whether the Bound tab includes its equation.
    shows_bound_equation: bool = False
    #: The input of the Partial dependence tab. Any other name selects the most important input.
    dependence_input: str = ""
    #: The keys of the data warnings that captions omit. An export copies them from the project.
    accepted_warnings: frozenset[str] = frozenset()


@lru_cache(maxsize=1)
def get_prepared_rows(fold: Fold) -> tuple[PreparedRows, PreparedRows]:
    return fold.prepare_rows()


@lru_cache(maxsize=2)
def _get_cached_projection(fold: Fold, plane: Plane | None) -> Projection:
    return fit_projection(fold, get_prepared_rows(fold)[0], plane)


class Scene:
    """A run and a view. The run may still be training, so a scene fixes its `step_count`."""

    def __init__(self, run: Run, view: View, detail_scale: float = 1.0) -> None:
        if view.row_index is not None and view.row_index >= len(run.dataset.y):
            # The row was selected in another, larger dataset.
            view = replace(view, row_index=None)
        self.run = run
        self.view = view
        self.detail_scale = detail_scale
        self.dataset: Dataset = run.dataset
        #: The layer visibilities in which the current tab differs from the defaults.
        self.layer_overrides: Mapping[str, bool] = {}
        self.fold_index = min(view.fold_index, len(run.folds) - 1)
        self.fold = run.folds[self.fold_index]
        self.model: Model = self.fold.model
        self.step_count = self.model.step_count
        requested_step = self.step_count - 1 if view.step is None else view.step
        #: Whether `model` is a preview of the initial state for `view.dragged_points`.
        self.is_previewing = bool(
            view.dragged_points
            and view.dragged_points[0]
            and self.model_points.shape == np.shape(view.dragged_points)
        )
        if self.is_previewing:
            setup_points = self.fold.preprocessor.standardise(np.array(view.dragged_points)).T
            self.model = self.setup_model.with_setup_points(setup_points, self.train_rows)
            requested_step = -1
            self.view = replace(view, shows_mean=False)
        #: Negative during the iterations that come before training.
        self.step = max(-self.setup_step_count, min(requested_step, self.step_count - 1))

    @property
    def setup_model(self) -> SetupPhaseModel:
        """The model, for callers that know that it has a setup phase."""
        assert isinstance(self.model, SetupPhaseModel)
        return self.model

    @property
    def setup_step_count(self) -> int:
        """The number of iterations before training, or 0 if the model has no setup phase."""
        return self.model.setup_step_count if isinstance(self.model, SetupPhaseModel) else 0

    @property
    def points_setting_name(self) -> str:
        """The setting that holds the model's draggable points, or "" if it has none."""
        return self.model.points_setting_name if isinstance(self.model, SetupPhaseModel) else ""

    @property
    def is_before_training(self) -> bool:
        return self.step < 0

    @property
    def setup_iteration(self) -> int:
        """The displayed setup iteration, which is the last one once training has begun."""
        return self.setup_step_count + min(self.step, -1)

    @property
    def model_points(self) -> Array:
        """The model's points at the end of its setup phase, in the data's units."""
        if not isinstance(self.model, SetupPhaseModel):
            return np.empty((0, 0))
        return self.fold.preprocessor.to_data_units(self.model.get_setup_points(-1).T)

    @property
    def is_slice_representative(self) -> bool:
        return is_slice_representative(self.fold, self.projection, self.step_count)

    def is_layer_visible(self, layer_name: str) -> bool:
        """Return the user's visibility of `layer_name`, or else the tab's, or else the default."""
        tab_override = self.layer_overrides.get(layer_name)
        override = self.view.layer_overrides.get(layer_name, tab_override)
        if override is not None:
            return override
        if layer_name == "training":
            return len(self.dataset.y) <= MAX_ROWS_FOR_BOTH_SPLITS or not self.run.has_holdout
        return layer_name != "background" or self.is_slice_representative

    def limit_row_count(self, row_count: int, max_rows: int) -> int:
        """Return `row_count`, limited to `max_rows` on the screen but not in an export."""
        return row_count if self.detail_scale > 1 else min(row_count, max_rows)

    @property
    def step_label(self) -> str:
        if self.is_before_training and self.setup_step_count == 1:
            return "Untrained"
        if self.is_before_training:
            phase_name = self.setup_model.setup_phase_name
            return f"{phase_name} {self.setup_iteration} / {self.setup_step_count - 1}"
        name, number, last_number = self.model.get_step_label(self.step)
        return f"{name} {number:,} / {last_number:,}"

    @property
    def step_description(self) -> str:
        if self.is_before_training and self.setup_step_count == 1:
            return "before training"
        if self.is_before_training:
            return f"{self.setup_model.setup_phase_name} iteration {self.setup_iteration}"
        name, number, _ = self.model.get_step_label(self.step)
        if name == self.model.member_noun:  # "member 50" would suggest that member alone.
            return format_count(number, name.lower())
        return f"{name.lower() if name == self.model.step_unit else name} {number:,}"

    @property
    def train_rows(self) -> PreparedRows:
        return get_prepared_rows(self.fold)[0]

    @property
    def holdout_rows(self) -> PreparedRows:
        return get_prepared_rows(self.fold)[1]

    @property
    def scored_rows(self) -> PreparedRows:
        """The rows whose error is reported."""
        return self.holdout_rows if self.run.has_holdout else self.train_rows

    @property
    def projection(self) -> Projection:
        return _get_cached_projection(self.fold, self.view.plane)

    @cached_property
    def committee(self) -> Committee:
        return self.model.build_committee(max(self.step, 0)).with_muted_members(self.muted_members)

    @cached_property
    def muted_members(self) -> tuple[int, ...]:
        """The view's muted members that exist at this step, or () if no member would remain."""
        if not self.view.muted_members or self.is_before_training:
            return ()
        member_count = len(self.model.build_committee(self.step).members)
        muted_indices = tuple(
            index for index in self.view.muted_members if 0 <= index < member_count
        )
        return muted_indices if len(muted_indices) < member_count else ()

    @property
    def muted_names(self) -> str:
        return format_list(map(self.get_member_name, self.muted_members), 4)

    @cached_property
    def unmuted_scene(self) -> Scene:
        if not self.muted_members:
            return self
        return Scene(self.run, replace(self.view, muted_members=()), self.detail_scale)

    @cached_property
    def measurement_history(self) -> list[Measurement]:
        """The measurements of the current fold at each step so far."""
        return self.fold.measure_steps(range(self.step_count), get_prepared_rows(self.fold))

    @cached_property
    def measurement(self) -> Measurement:
        step = max(self.step, 0)
        return self.fold.measure_steps(range(step, step + 1), get_prepared_rows(self.fold))[0]

    @property
    def selected_folds(self) -> tuple[Fold, ...]:
        """The folds over which the error and the bound are computed."""
        if self.view.shows_mean:
            return self.run.folds[: self.run.finished_count] or self.run.folds
        return (self.fold,)

    @cached_property
    def fold_measurements(self) -> list[Measurement]:
        if not self.view.shows_mean:
            return [self.measurement]
        return [fold.measure(self.fold_step) for fold in self.selected_folds]

    def collect_diagnostics[T](self, diagnostics_type: type[T]) -> list[T]:
        """Return the model's diagnostics in each of `selected_folds`, as `diagnostics_type`."""
        return [cast(T, fold.compute_diagnostics(self.fold_step)) for fold in self.selected_folds]

    def cast_model[T](self, model_type: type[T]) -> T:
        """Return the model cast to `model_type`, for the figures of its machine kind."""
        return cast(T, self.model)

    @cached_property
    def matched_expert_indices(self) -> list[Array]:
        """For each of `selected_folds`, each expert's matching index in the displayed fold."""
        reference = self.fold if self.fold in self.selected_folds else self.selected_folds[0]
        return [match_experts(fold, reference) for fold in self.selected_folds]

    def compute_mean_by_expert(self, fold_values: Sequence[Array]) -> Array:
        """Average `fold_values`, one (expert, ...) array for each fold, after matching experts."""
        expert_count = 1 + max(
            expert_indices.max() for expert_indices in self.matched_expert_indices
        )
        total = np.zeros((expert_count, *fold_values[0].shape[1:]))
        for expert_indices, values in zip(self.matched_expert_indices, fold_values, strict=True):
            total[expert_indices] += values
        return total / len(fold_values)

    @property
    def matching_note(self) -> str:
        if len(self.selected_folds) == 1:
            return ""
        return " Experts are matched across folds by the rows they own."

    @property
    def fold_step(self) -> int | None:
        """The step at which to measure `selected_folds`; `None` selects each fold's last."""
        return None if self.view.shows_mean and self.view.step is None else max(self.step, 0)

    def get_members(self, index: int) -> Sequence[Member]:
        """Return the member at `index`, all for `COMMITTEE_INDEX`, or none for `GATE_INDEX`."""
        members = self.committee.members
        if index == GATE_INDEX:
            return ()
        return members if index == COMMITTEE_INDEX else [members[index]]

    def get_member_name(self, member_index: int) -> str:
        if member_index == GATE_INDEX:
            return "Gate"
        if member_index == COMMITTEE_INDEX:
            return "Committee"
        return self.model.get_member_name(member_index)

    def get_member_colour(self, member_index: int) -> Colour:
        if member_index == GATE_INDEX:
            return GATE_COLOUR
        if member_index == COMMITTEE_INDEX:
            return "foreground"
        return get_member_colour(member_index)

    def get_member_alpha(self, member_index: int) -> float:
        if member_index == COMMITTEE_INDEX or self.view.highlighted_member in (None, member_index):
            return 1.0
        return FADED_ALPHA

    def format_error(self, error: float) -> str:
        return format_percent(error) if self.dataset.classes else format_number(error)

    @property
    def error_label(self) -> str:
        return get_error_unit(self.dataset)[0]

    @property
    def error_scale(self) -> float:
        return get_error_unit(self.dataset)[1]
