"""Helpers and constants shared by the figures and tables of all studies."""

from collections.abc import Iterable
from math import floor, isfinite, log10

from moe_studio.experiment.paired import DifferenceInterval
from moe_studio.figures.spec.description import Link
from moe_studio.figures.spec.formatting import format_settings
from moe_studio.studies.trial_study import TrialStudy
from moe_studio.studies.trials import TrialOutcome

PENDING_TEXT = "not yet"
#: The column headings for the cells of `format_interval`, and their (group, heading) form.
INTERVAL_HEADER = ("Difference", "95 % from", "to")
INTERVAL_GROUPED_HEADER = (("", "Difference"), ("95 % interval", "low"), ("95 % interval", "high"))


def build_trial_link(trial_index: int) -> Link:
    """Return a link that opens a trial in Explore."""
    return Link("study", "trial", {"index": trial_index})


def format_interval(difference: DifferenceInterval, scale: float = 100.0) -> tuple[str, str, str]:
    """Return the mean, the lower limit and the upper limit of `difference`, times `scale`."""
    values = [scale * value for value in (difference.mean, difference.low, difference.high)]
    max_magnitude = max(abs(value) for value in values if isfinite(value)) or 1
    decimals = 1 if scale == 100 else max(0, 2 - floor(log10(max_magnitude)))
    mean_text, low_text, high_text = (
        f"{value:+z.{decimals}f}" if isfinite(value) else "–" for value in values
    )
    return mean_text, low_text, high_text


def describe_subject(study: TrialStudy) -> str:
    """Return the machine and the dataset of the first trial."""
    trial = study.trials[0]
    return f"{trial.experiment.machine.title} on {trial.loaded_data.require_dataset().name}"


def format_first_trial_settings(study: TrialStudy, trial_description: str) -> str:
    trial = study.trials[0]
    settings_text = format_settings(trial.loaded_data.require_dataset(), trial.experiment)
    return f"{settings_text} (The settings of {trial_description}.)"


def join_warnings(outcome: TrialOutcome) -> str:
    return " ".join(note.text for note in outcome.notes if note.level == "warning")


def describe_effective_bound_scope(outcomes: Iterable[TrialOutcome]) -> str:
    """Return a sentence to append to a caption if γ was measured in only some folds, else ""."""
    for outcome in outcomes:
        fold_count = len(outcome.effective_bound_totals)
        if 0 < fold_count < len(outcome.bounds):
            return f" The effective bound is the mean of the first {fold_count} folds."
    return ""
