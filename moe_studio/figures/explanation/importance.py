"""The Importance tab: the permutation importance of each input for the whole committee."""

from collections.abc import Hashable

from moe_studio.common.tasks import Task
from moe_studio.explanation.importance import (
    TOO_FEW_ROWS_MESSAGE,
    PermutationImportance,
    compute_importance,
    has_rows_to_shuffle,
)
from moe_studio.figures.explanation.bars import InputBar, build_input_bar_chart
from moe_studio.figures.scene.fold_cache import CachedFoldResult
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.description import Block, Figure, Link, Table, TableRow, Text
from moe_studio.figures.spec.formatting import elide_text, format_error
from moe_studio.figures.spec.palette import SERIES_COLOURS

IMPORTANCE_TAB_KEY = "importance"
DEPENDENCE_TAB_KEY = "dependence"
MAX_PLOTTED_INPUTS = 10
MAX_LISTED_INPUTS = 200
#: The time grows with the square of the number of inputs.
MAX_SHUFFLED_INPUTS = 1000
UNTRAINED_MESSAGE = "Nothing is trained yet at this step."


def get_selected_steps(scene: Scene) -> Hashable:
    """Return a cache key that identifies the selected folds and the step of each."""
    steps = tuple(fold.clamp_step(scene.fold_step) for fold in scene.selected_folds)
    return scene.view.shows_mean, steps


IMPORTANCE = CachedFoldResult(
    lambda scene: compute_importance(scene.selected_folds, scene.fold_step), get_selected_steps
)


def describe_unavailability(scene: Scene) -> str:
    """Return why the importance is not computed for `scene`, or "" if it is."""
    if scene.is_before_training:
        return UNTRAINED_MESSAGE
    if not has_rows_to_shuffle(scene.selected_folds):
        return TOO_FEW_ROWS_MESSAGE
    if len(scene.dataset.columns) > MAX_SHUFFLED_INPUTS:
        return (
            f"Shuffling more than {MAX_SHUFFLED_INPUTS:,} inputs can take minutes, so the window "
            "does not do it. The command line has no such limit."
        )
    return ""


def create_importance_task(scene: Scene) -> Task[None] | None:
    return None if describe_unavailability(scene) else IMPORTANCE.create_pending_task(scene)


def build_importance_tab(scene: Scene) -> list[Block]:
    if reason := describe_unavailability(scene):
        return [Text(reason, "muted")]
    importance = IMPORTANCE.get_result(scene)
    if importance is None:
        return [Text("Shuffling each input…", "muted")]
    return [_build_importance_figure(scene, importance), build_importance_table(scene, importance)]


def build_importance_table(scene: Scene, importance: PermutationImportance) -> Table:
    dataset = scene.dataset
    means = importance.means
    standard_deviations = importance.standard_deviations
    listed_count = scene.limit_row_count(len(means), MAX_LISTED_INPUTS)
    rows = [
        TableRow(
            [
                dataset.columns[index].name,
                format_error(dataset, means[index]),
                format_error(dataset, standard_deviations[index]),
            ],
            link=_build_dependence_link(scene, index),
        )
        for index in importance.ranked_columns[:listed_count]
    ]
    caption = f"{_format_increase_label(scene)}. {importance.method_description}"
    if listed_count < len(means):
        caption += f" And {len(means) - listed_count:,} more inputs."
    return Table("Permutation importance", ("Input", "Mean", "SD"), rows, caption=caption)


def _build_importance_figure(scene: Scene, importance: PermutationImportance) -> Figure:
    dataset = scene.dataset
    means = importance.means
    standard_deviations = importance.standard_deviations
    is_on_screen = scene.detail_scale <= 1
    bars = [
        InputBar(
            name=elide_text(dataset.columns[index].name, 18),
            value=scene.error_scale * means[index],
            value_text=format_error(dataset, means[index]),
            colour=SERIES_COLOURS[0],
            spread=scene.error_scale * standard_deviations[index],
            tooltip=f"Click for the partial dependence on {dataset.columns[index].name}",
            link=_build_dependence_link(scene, index) if is_on_screen else None,
        )
        for index in importance.ranked_columns[:MAX_PLOTTED_INPUTS]
    ]
    caption = importance.method_description
    if len(bars) < len(means):
        caption = f"The top {len(bars)} of {len(means):,} inputs. {caption}"
    if is_on_screen:
        caption += " Click a bar for its partial dependence."
    return build_input_bar_chart(
        "Permutation importance", _format_increase_label(scene), bars, caption
    )


def _format_increase_label(scene: Scene) -> str:
    measure_name = "error (points)" if scene.dataset.classes else "RMSE"
    return f"Increase in {scene.run.split_name} {measure_name}"


def _build_dependence_link(scene: Scene, column_index: int) -> Link:
    column_name = scene.dataset.columns[column_index].name
    return Link("curves", DEPENDENCE_TAB_KEY, {"dependence_input": column_name})
