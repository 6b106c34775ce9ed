"""The saved form of a `View`."""

from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, NonNegativeInt, PositiveFloat

from moe_studio.common.records import EMPTY_DICT, JsonObject, Record, map_to_key
from moe_studio.experiment.run import Run
from moe_studio.figures.scene.projection import Plane
from moe_studio.figures.scene.scene import View
from moe_studio.figures.spec.description import ViewLimits
from moe_studio.learning.bound import CORRECTED_DIVISOR


class PlaneRecord(Record):
    """The projection plane of the map."""

    kind: Annotated[Literal["inputs", "pca", "lda"], map_to_key("kind")]
    x_input: Annotated[str, map_to_key("x")] = ""
    y_input: Annotated[str, map_to_key("y")] = ""


class ViewRecord(Record):
    """The saved form of a `View`, without the state of a hover or a drag."""

    model_config = ConfigDict(extra="ignore")

    fold_index: Annotated[NonNegativeInt, map_to_key("fold")] = 0
    step: Annotated[int | None, map_to_key("step")] = None
    shows_mean: Annotated[bool, map_to_key("mean")] = False
    divisor: Annotated[PositiveFloat, map_to_key("divisor")] = CORRECTED_DIVISOR
    plane: Annotated[PlaneRecord | None, map_to_key("plane")] = None
    view_limits: Annotated[ViewLimits | None, map_to_key("window")] = None
    member_index: Annotated[int | None, map_to_key("member")] = None
    row_index: Annotated[int | None, map_to_key("row")] = None
    node_experts: Annotated[tuple[int, int] | None, map_to_key("node")] = None
    error_part: Annotated[int | None, map_to_key("part")] = None
    tab_keys: Annotated[dict[str, str], map_to_key("tabs")] = EMPTY_DICT
    probe_inputs: Annotated[tuple[float, ...] | None, map_to_key("probe")] = None
    muted_members: Annotated[tuple[int, ...], map_to_key("muted")] = ()
    layer_overrides: Annotated[dict[str, bool], map_to_key("layers")] = EMPTY_DICT
    isolated_class: Annotated[int | None, map_to_key("only_class")] = None
    has_log_step_axis: Annotated[bool, map_to_key("log_steps")] = False
    gate_weight_index: Annotated[NonNegativeInt | None, map_to_key("gate_weight")] = None
    expert_weight_index: Annotated[NonNegativeInt | None, map_to_key("expert_weight")] = None
    shows_bound_equation: Annotated[bool, map_to_key("terms")] = False
    dependence_input: Annotated[str, map_to_key("dependence_input")] = ""

    @classmethod
    def from_view(cls, view: View) -> Self:
        plane = view.plane
        node_experts = view.node_experts
        return cls(
            fold_index=view.fold_index,
            step=view.step,
            shows_mean=view.shows_mean,
            divisor=view.divisor,
            plane=PlaneRecord(kind=plane.kind, x_input=plane.x, y_input=plane.y) if plane else None,
            view_limits=view.view_limits,
            member_index=view.member_index,
            row_index=view.row_index,
            node_experts=(node_experts.start, node_experts.stop) if node_experts else None,
            error_part=view.error_part,
            tab_keys=dict(view.tab_keys),
            probe_inputs=view.probe_inputs,
            muted_members=view.muted_members,
            layer_overrides=dict(view.layer_overrides),
            isolated_class=view.isolated_class,
            has_log_step_axis=view.has_log_step_axis,
            gate_weight_index=view.gate_weight_index,
            expert_weight_index=view.expert_weight_index,
            shows_bound_equation=view.shows_bound_equation,
            dependence_input=view.dependence_input,
        )

    def to_view(self) -> View:
        plane = self.plane
        return View(
            fold_index=self.fold_index,
            step=self.step,
            shows_mean=self.shows_mean,
            divisor=self.divisor,
            plane=Plane(plane.kind, plane.x_input, plane.y_input) if plane else None,
            view_limits=self.view_limits,
            member_index=self.member_index,
            row_index=self.row_index,
            node_experts=range(*self.node_experts) if self.node_experts else None,
            error_part=self.error_part,
            tab_keys=self.tab_keys,
            probe_inputs=self.probe_inputs,
            muted_members=self.muted_members,
            layer_overrides=self.layer_overrides,
            isolated_class=self.isolated_class,
            has_log_step_axis=self.has_log_step_axis,
            gate_weight_index=self.gate_weight_index,
            expert_weight_index=self.expert_weight_index,
            shows_bound_equation=self.shows_bound_equation,
            dependence_input=self.dependence_input,
        )


def restore_view(document: JsonObject, run: Run | None) -> View:
    """Return the saved view of `run`. An invalid view gives the default one, not an error."""
    if run is None:
        return View()
    try:
        view = ViewRecord.from_document(document).to_view()
    except ValueError:
        return View()
    has_valid_row = (view.row_index or 0) in range(len(run.dataset.y))
    return view if has_valid_row else replace(view, row_index=None)
