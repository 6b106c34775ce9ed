"""The Row tab: the prediction for one row, and what the inputs and the members contribute."""

from dataclasses import replace

from moe_studio.common.arrays import Array
from moe_studio.experiment.run import Run
from moe_studio.figures.explanation.contributions import build_contribution_blocks
from moe_studio.figures.explanation.members import MEMBERS_TABLE_TITLE, build_member_summary
from moe_studio.figures.scene.scene import Scene
from moe_studio.figures.spec.description import Block, Figure, Table, TableRow, Text
from moe_studio.figures.spec.formatting import elide_text, format_number
from moe_studio.figures.spec.palette import make_swatch
from moe_studio.machines.framework.capabilities import SetupPhaseModel
from moe_studio.machines.framework.committee import normalise_outputs

#: The predictions of a committee with more members than this are summarised.
MAX_LISTED_MEMBERS = 16


def build_row_tab(scene: Scene) -> list[Block]:
    row_index = scene.view.row_index
    if row_index is None:
        return [Text("Click a point on the map to explain its prediction.", "muted")]
    description, predictions_table = build_row_details(scene, row_index)
    blocks = [*build_contribution_blocks(scene, row_index), predictions_table]
    if scene.detail_scale > 1:  # Each exported figure and table must be self-contained.
        blocks = [
            replace(block, caption=f"{description.text} {block.caption}".strip())
            for block in blocks
            if isinstance(block, Figure | Table)
        ]
    return [description, *blocks]


def find_holdout_fold(run: Run, row: int, fold_index: int) -> int | None:
    """Return the index of a fold that holds `row` out, or `None` if the run has none.

    A fold in the same repeat as `fold_index` is preferred.
    """
    repeat_index = run.folds[min(fold_index, len(run.folds) - 1)].split.repeat_index
    fold_indices = sorted(
        range(len(run.folds)), key=lambda index: run.folds[index].split.repeat_index != repeat_index
    )
    return next(
        (index for index in fold_indices if row in run.folds[index].split.holdout_indices), None
    )


def _describe_usage(scene: Scene, row: int) -> tuple[str, str]:
    """Return the role of `row` in the scene's fold, as one word and as a sentence."""
    run = scene.run
    split = scene.fold.split
    fold_name = f"Fold {scene.fold_index + 1}"
    if row in split.holdout_indices:
        return "holdout", f"{fold_name} did not train on this row."
    holdout_fold = find_holdout_fold(run, row, scene.fold_index)
    if holdout_fold is not None:
        other_folds = f"fold {holdout_fold + 1} holds it out"
    elif len(run.folds) < run.fold_count:
        other_folds = "no fold so far holds it out"
    else:
        other_folds = "no fold holds it out"
    if row in split.train_indices:
        return "training", f"{fold_name} trained on this row; {other_folds}."
    return "unused", f"{fold_name} neither trained nor tested on this row; {other_folds}."


def build_row_details(scene: Scene, row_index: int) -> tuple[Text, Table]:
    """Return a description of a row, and a table of each member's weight and prediction for it."""
    dataset = scene.dataset
    x = scene.fold.preprocessor.transform_inputs(dataset.x[row_index : row_index + 1])
    split_name, usage = _describe_usage(scene, row_index)
    target_text = elide_text(dataset.target.format_value(dataset.y[row_index]))
    attributes = [split_name]
    if dataset.identifier_cells and (identifier := dataset.get_identifier(row_index)):
        column_name = elide_text(dataset.identifier_cells.name)
        attributes.insert(0, f"{column_name}: {elide_text(identifier, 60)}")
    description = (
        f"Row {dataset.row_numbers[row_index]:,} ({'; '.join(attributes)}): "
        f"{elide_text(dataset.target.name)} is {target_text}."
    )
    if not scene.is_before_training:
        if scene.model.is_gated:
            verb = "picks" if scene.committee.has_hard_gate else "favours"
            expert_index = int(scene.committee.compute_soft_weights(x)[:, 0].argmax())
            description += f" The gate {verb} {scene.get_member_name(expert_index)}."
        description += f" {_describe_prediction(scene, x, row_index)}"
    return Text(f"{description} {usage}"), _build_predictions_table(scene, x)


def _describe_prediction(scene: Scene, x: Array, row_index: int) -> str:
    """Return a sentence on the committee's prediction for `x`, the inputs of `row_index`."""
    committee = scene.committee
    if not scene.dataset.classes:
        return f"The prediction is {_format_prediction(scene, committee(x))}."
    probabilities = committee.predict_probabilities(x)
    predicted_class = probabilities.argmax()
    class_name = elide_text(scene.dataset.classes[predicted_class])
    if committee.uses_voting:
        confidence = f"{committee.predict_display_scores(x)[predicted_class, 0]:.0%} of the vote"
    else:
        confidence = f"a probability of {probabilities.max():.0%}"
    outcome = "right" if predicted_class == scene.dataset.y[row_index] else "wrong"
    return f"The prediction is {class_name}, with {confidence}, which is {outcome}."


def _format_prediction(scene: Scene, outputs: Array) -> str:
    """Format `outputs`, shaped (output, 1), as a class or as a value in the target's units."""
    if not scene.dataset.classes:
        preprocessor = scene.fold.preprocessor
        value = float(preprocessor.to_target_units(outputs[0, 0]))
        return format_number(value, preprocessor.target_scale)
    probabilities = normalise_outputs(outputs)
    class_name = elide_text(scene.dataset.classes[probabilities.argmax()])
    if scene.committee.uses_voting:  # A vote ignores the member's probability.
        return class_name
    return f"{class_name} {probabilities.max():.0%}"


def _build_predictions_table(scene: Scene, x: Array) -> Table:
    model = scene.model
    committee = scene.committee
    if len(committee.members) > MAX_LISTED_MEMBERS and not scene.is_before_training:
        return build_member_summary(scene, x)
    member_indices = range(scene.limit_row_count(len(committee.members), MAX_LISTED_MEMBERS))
    columns = {"": [scene.get_member_name(index) for index in member_indices]}
    text_columns = [0]
    if isinstance(model, SetupPhaseModel):
        for name, values in model.compute_member_values(x, scene.setup_iteration).items():
            columns[name.capitalize()] = [f"{values[index, 0]:.2f}" for index in member_indices]
    if not scene.is_before_training:
        weights = committee.compute_soft_weights(x)[:, 0]
        weight_heading = "Gate" if model.is_gated else "Weight"
        columns[weight_heading] = [f"{weights[index]:.2f}" for index in member_indices]
        columns["Prediction"] = [
            _format_prediction(scene, committee.get_member_predictor(index)(x))
            for index in member_indices
        ]
        if scene.dataset.classes:
            text_columns.append(len(columns) - 1)
    rows = [
        TableRow(cells, make_swatch(scene.get_member_colour(index)), member_index=index)
        for index, cells in enumerate(zip(*columns.values(), strict=True))
    ]
    omitted_count = len(committee.members) - len(member_indices)
    caption = f"And {omitted_count:,} more." if omitted_count else ""
    return Table(
        MEMBERS_TABLE_TITLE, list(columns), rows, caption=caption, text_columns=text_columns
    )
