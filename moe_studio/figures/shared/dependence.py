"""Detection of dependent rows, and the resulting warning about the bound."""

from moe_studio.data.dataset import Dataset
from moe_studio.experiment.splitting.protocols import (
    DUPLICATE_NOTE_THRESHOLD,
    EvaluationSettings,
    build_sampling_units,
)
from moe_studio.figures.spec.description import Text


def find_dependence(dataset: Dataset, evaluation: EvaluationSettings) -> str | None:
    """Return a clause on why rows are dependent, or `None`. Rare duplicates are ignored."""
    units = build_sampling_units(dataset, evaluation)
    if units.time_ranks is not None:
        return "they are in time order"
    if dataset.groups is not None and not units.is_independent:
        return "they come in groups"
    if units.unit_count <= (1 - DUPLICATE_NOTE_THRESHOLD) * units.row_count:
        return "some are duplicates"
    return None


def build_dependence_warnings(dataset: Dataset, evaluation: EvaluationSettings) -> list[Text]:
    cause = find_dependence(dataset, evaluation)
    if cause is None:
        return []
    text = f"The bound assumes independent rows, but its m counts dependent ones: {cause}."
    return [Text(text, "warning", is_printed=True)]
