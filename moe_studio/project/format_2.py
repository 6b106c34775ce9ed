"""Migrate a document of format 2 to format 3. The keys here are those of the saved files."""

from moe_studio.common.records import JsonObject

#: A top-1 gate of format 2 was trained on −log g − log p, whose gradient ignores the targets.
HARD_GATE_NOTE = (
    "This top-1 gate was trained by version 0.3.0, in which the targets did not reach it and the "
    "selected expert predicts alone. Training again gives a different model."
)
#: The new start of each title of a figure or table, by its start in format 2.
TITLE_PREFIXES = {
    "What drives ": "Permutation importance for ",
    "Its inputs": "One row's inputs",
    "One row's answers": "The members' predictions",
    "From logits to shares": "From logits to gate outputs",
    "The rows' weights": "Sample weights",
    "Correlation against the inputs offered": "Correlation against features per split",
    "Forests with fewer inputs to a cut": "Forests by features per split",
    "Where errors come from": "Sources of error",
    "The holdout error, split": "Decomposition of the holdout error",
    "The experts' shares of the training rows": "Mean gate outputs on the training rows",
    "Who does the work": "Usage and error by expert",
    "The experts' parts": "The experts' contributions",
    "The out-of-fold answers": "The out-of-fold predictions",
    "The squared error, split": "Ambiguity decomposition",
    "The gap between the errors": "Generalisation gap",
}


def migrate_format_2(document: JsonObject) -> JsonObject:
    """Return `document` in format 3. It is changed in place, and no model's predictions change."""
    for run in document["runs"]:
        for fold in run["folds"]:
            if run["settings"]["kind"] == "gradient":
                _convert_to_log_odds(fold["model"])
            elif run["settings"]["kind"] in ("mixture", "hierarchical"):
                _mark_hard_gate(fold)
    for item in document.get("report", ()):
        _update_report_item(item)
    return document


def _update_report_item(item: JsonObject) -> None:
    for old_prefix, new_prefix in TITLE_PREFIXES.items():
        if item["title"].startswith(old_prefix):
            item["title"] = new_prefix + item["title"].removeprefix(old_prefix)
    if item["tab"] == "partition":
        # The strip's numbers were epochs, at all of which the partition is the same.
        item["ticks"] = []


def _convert_to_log_odds(model: JsonObject) -> None:
    """Subtract the first of two classes' logits from both, which leaves the softmax unchanged."""
    if len(model["start"]) == 2:
        model["start"] = model["start"] - model["start"][0]
        model["trees"]["outputs"] = model["trees"]["outputs"] - model["trees"]["outputs"][0]


def _mark_hard_gate(fold: JsonObject) -> None:
    """Keep a top-1 likelihood model's unscaled output. Its saved losses include −log g, which is no
    part of its predictions, so its results are measured again."""
    if fold["model"]["top_k"] == 1 and fold["model"]["objective"] == "likelihood":
        fold["model"]["hard_gate"] = True
        fold["notes"].append({"text": HARD_GATE_NOTE})
        fold["train_result"] = fold["holdout_result"] = None
