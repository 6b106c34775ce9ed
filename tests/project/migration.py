"""The intended changes of the migration from format 2. `test_migration.py` checks the values."""

from moe_studio.project.format_2 import HARD_GATE_NOTE

#: The current title of each report item of the fixtures whose title has changed.
RENAMED_TITLES = {
    "Where errors come from": "Sources of error",
    "The holdout error, split": "Decomposition of the holdout error",
}


def has_hard_gate(settings):
    return settings.get("top_k") == 1 and settings.get("objective") == "likelihood"


def update_expected_run(expected_run):
    """Remove γ and a top-1 log likelihood from `expected_run`, and add the top-1 note."""
    summary = expected_run["summary"]
    for record in (summary, *summary["folds"]):
        if record["bound"]:
            del record["bound"]["effective"]
    for fold in summary["folds"]:
        for network in (*fold.get("experts", ()), fold.get("gate") or {}):
            network.pop("effective_weights", None)
    if has_hard_gate(summary["settings"]):
        for fold in summary["folds"]:
            del fold["log_likelihood"]
        expected_run["notes"].append(HARD_GATE_NOTE)
        summary["notes"].append(HARD_GATE_NOTE)


def update_expected_document(document):
    """Return `document` with current titles, and without two-class boosting arrays or top-1
    losses."""
    for item in document.get("report", ()):
        item["title"] = RENAMED_TITLES.get(item["title"], item["title"])
    for run in document["runs"]:
        for fold in run["folds"]:
            model = fold["model"]
            if run["settings"]["kind"] == "gradient" and len(model["start"]) == 2:
                del model["start"], model["trees"]["outputs"]
            if has_hard_gate(model):
                fold["notes"].append({"text": HARD_GATE_NOTE})
                del fold["train_result"]["losses"], fold["holdout_result"]["losses"]
    return document
