"""Replicate Tables 2 and 3 of Alexandre, Campilho and Kamel (2004), and test their claims."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from moe_studio.common.arrays import Array
from moe_studio.common.errors import InputError
from moe_studio.common.notes import Note, serialise_notes
from moe_studio.data.load import LoadedData, load_builtin_data, load_source
from moe_studio.data.source import DataSource
from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.paired import (
    DifferenceInterval,
    compute_resampled_t_interval,
    compute_t_half_width,
)
from moe_studio.experiment.run import compute_mean_and_sd
from moe_studio.experiment.summary import compute_mean_bounds
from moe_studio.learning.bound import CORRECTED_DIVISOR, ORIGINAL_DIVISOR
from moe_studio.settings import settings
from moe_studio.studies.base import RepeatCount, StudyInputs
from moe_studio.studies.trial_study import TrialStudy
from moe_studio.studies.trials import Trial, TrialOutcome

#: The values that are assumed for settings that the paper does not specify.
ASSUMED_SETTINGS = {
    "outputs": "logistic",
    "weight_decay": 0,
    "missing": "drop",
    "epochs": 100,
    "copies_together": False,
}
MEASURE_NAMES = ("original", "corrected", "error")

#: The number of folds per data set in which the effective bound is measured.
EFFECTIVE_FOLDS_PER_SET = 20


@dataclass(frozen=True)
class PublishedResults:
    """The paper's topology and results for one data set."""

    title: str
    hidden_count: int
    gate_hidden_count: int
    #: The mean and the standard deviation of each of `MEASURE_NAMES` in turn, in percent.
    values_by_expert_count: Mapping[int, tuple[float, ...]]
    #: The reason why the data set is not shipped, or "" if it is shipped.
    unavailable_reason: str = ""
    #: The numbers of inputs and of classes that the user's copy must have.
    expected_shape: tuple[int, int] = (0, 0)


PUBLISHED_RESULTS = {
    "breast-tissue": PublishedResults(
        title="Breast Tissue",
        hidden_count=10,
        gate_hidden_count=4,
        values_by_expert_count={
            2: (163.0, 2.3, 40.6, 3.6, 39.6, 10.7),
            3: (186.3, 3.4, 48.2, 1.2, 32.1, 8.0),
        },
        unavailable_reason=(
            "No copy was found that may be passed on. The UCI repository's workbook opens as it is."
        ),
        expected_shape=(9, 6),
    ),
    "cleveland": PublishedResults(
        title="Cleveland",
        hidden_count=5,
        gate_hidden_count=2,
        values_by_expert_count={
            2: (89.6, 4.7, 29.6, 5.9, 47.6, 0.5),
            3: (108.9, 2.3, 33.2, 0.2, 45.3, 3.8),
        },
    ),
    "ctg": PublishedResults(
        title="CTG",
        hidden_count=21,
        gate_hidden_count=4,
        values_by_expert_count={
            2: (76.1, 0.2, 21.4, 0.1, 19.3, 1.1),
            3: (88.1, 0.9, 24.1, 1.1, 20.0, 1.0),
        },
    ),
    "diabetes": PublishedResults(
        title="Diabetes",
        hidden_count=1,
        gate_hidden_count=6,
        values_by_expert_count={
            2: (50.2, 0.2, 30.2, 0.2, 27.9, 0.4),
            3: (51.1, 0.6, 25.2, 0.7, 23.1, 2.8),
        },
        unavailable_reason=(
            "Its distributors withdrew it over the participants' consent, so it is not shipped."
        ),
        expected_shape=(8, 2),
    ),
    "speech": PublishedResults(
        title="Speech",
        hidden_count=2,
        gate_hidden_count=2,
        values_by_expert_count={
            2: (29.2, 0.6, 11.3, 0.7, 9.6, 1.9),
            3: (32.9, 0.2, 11.9, 0.2, 7.9, 0.9),
        },
    ),
    "sonar": PublishedResults(
        title="Sonar",
        hidden_count=2,
        gate_hidden_count=6,
        values_by_expert_count={
            2: (174.0, 0, 41.0, 0, 20.2, 1.6),
            3: (191.1, 1.0, 45.0, 0.2, 17.3, 6.8),
        },
    ),
}
METHOD_DIFFERENCES = (
    "The paper gives the topologies, fuzzy c-means, RPROP, 100 epochs and swapped halves. The rest "
    "is assumed here: standardised inputs, all taken as numbers; complete rows only; stratified "
    "halves, split by row; tanh hidden units; logistic outputs with squared error; no weight "
    "decay; automatic fuzziness; and our own starting weights and RPROP constants.",
    "The paper's figures are one repeat, with the deviation of its two folds. Ours are "
    "the mean and the deviation over all folds of all repeats.",
    "An expert's weights are counted with an output only for each class in its region. The paper "
    "does not say so, but its tables agree.",
    "Cleveland has 297 complete rows here and 296 in the paper. CTG has 21 inputs here "
    "and 22 there. The paper calls Breast Tissue “Breast cancer”.",
)


@dataclass(frozen=True)
class ClaimCheck:
    """The test of one claim on one data set. The claim is that `difference` is positive."""

    claim: str
    case_label: str
    difference: DifferenceInterval

    @property
    def verdict(self) -> str:
        return {1: "held", -1: "failed", 0: "cannot tell"}[self.difference.sign]


@settings
class ReplicationSettings:
    """The settings of the Paper page."""

    repeats: RepeatCount = 10


class Replication(TrialStudy):
    """One trial for each row of the paper's two tables whose data set is available."""

    key = "paper"
    settings_class = ReplicationSettings
    uses_experiment = False

    @classmethod
    def from_settings(cls, settings: ReplicationSettings, inputs: StudyInputs) -> Self:
        return cls(
            build_replication(
                settings.repeats, seed=0, paper_data_by_key=inputs.paper_data_by_key
            ).trials
        )


def load_paper_dataset(key: str, path: str) -> Generator[float | None, None, LoadedData]:
    """Load the user's copy of the paper's data set `key` from `path`, and validate its shape."""
    published = PUBLISHED_RESULTS.get(key)
    if published is None or not published.unavailable_reason:
        valid_keys = " or ".join(
            valid_key
            for valid_key, results in PUBLISHED_RESULTS.items()
            if results.unavailable_reason
        )
        raise InputError(f"A data file can be supplied only for {valid_keys}, not {key}.")
    loaded_data = yield from load_source(DataSource(path))
    dataset = loaded_data.require_dataset()
    if (len(dataset.columns), len(dataset.classes)) != published.expected_shape:
        input_count, class_count = published.expected_shape
        raise InputError(
            f"{published.title} has {input_count} inputs and {class_count} classes, "
            f"but {dataset.name} was read as {dataset.description}."
        )
    return loaded_data


def build_replication(
    repeat_count: int, seed: int, paper_data_by_key: Mapping[str, LoadedData]
) -> Replication:
    """Return a study of the rows of the paper's tables, then of each set at default settings."""
    evaluation_values = {"repeats": repeat_count, "seed": seed}
    table_trials: list[Trial] = []
    default_trials = []
    for key, published in PUBLISHED_RESULTS.items():
        if published.unavailable_reason and key not in paper_data_by_key:
            continue
        loaded_data = paper_data_by_key.get(key) or load_builtin_data(key)
        topology = {"hidden": published.hidden_count, "gate_hidden": published.gate_hidden_count}
        base_experiment = Experiment.from_settings(ASSUMED_SETTINGS | topology | evaluation_values)
        two_expert_index = len(table_trials)
        table_trials += [
            Trial(
                label=f"{published.title}, {expert_count} experts",
                loaded_data=loaded_data,
                experiment=base_experiment.with_settings({"experts": expert_count}),
                varied_settings={"dataset": key, "experts": expert_count},
                reference_index=two_expert_index if expert_count == 3 else None,
            )
            for expert_count in published.values_by_expert_count
        ]
        default_trials.append(
            Trial(
                label=f"{published.title}, defaults",
                loaded_data=loaded_data,
                experiment=Experiment.from_settings(evaluation_values),
                varied_settings={"dataset": key},
                effective_bound_fold_count=EFFECTIVE_FOLDS_PER_SET,
            )
        )
    return Replication((*table_trials, *default_trials))


def group_outcomes_by_case(study: Replication) -> dict[tuple[str, int], TrialOutcome]:
    """Return the successful outcomes of the table rows, by data set key and expert count."""
    return {
        (trial.varied_settings["dataset"], trial.varied_settings["experts"]): outcome
        for trial, outcome in study.list_successful_results()
        if "experts" in trial.varied_settings
    }


def find_default_trials(study: Replication) -> dict[str, int]:
    """Return the index of each data set's trial with the default settings, by data set key."""
    return {
        trial.varied_settings["dataset"]: index
        for index, trial in enumerate(study.trials)
        if "experts" not in trial.varied_settings
    }


def compute_fold_measures(outcome: TrialOutcome) -> list[Array]:
    """Return an array of per-fold values for each of `MEASURE_NAMES`."""
    return [
        outcome.compute_bound_totals(ORIGINAL_DIVISOR),
        outcome.compute_bound_totals(CORRECTED_DIVISOR),
        outcome.holdout_errors,
    ]


def check_claims(study: Replication) -> list[ClaimCheck]:
    """Test each claim of the paper on every case with results. Sort the checks by claim."""
    checks = []
    outcomes_by_case = group_outcomes_by_case(study)
    for (key, expert_count), outcome in outcomes_by_case.items():
        title = PUBLISHED_RESULTS[key].title
        case_label = f"{title}, {expert_count} experts"
        original_bounds, corrected_bounds, errors = compute_fold_measures(outcome)
        margin = _compute_margin_interval(original_bounds - errors, outcome)
        checks.append(ClaimCheck("The original bound always holds", case_label, margin))
        if key == "cleveland":
            margin = _compute_margin_interval(errors - corrected_bounds, outcome)
            checks.append(ClaimCheck("The corrected bound fails on Cleveland", case_label, margin))
        if expert_count == 3 and (key, 2) in outcomes_by_case:
            checks += _check_third_expert_claims(key, outcomes_by_case[key, 2], outcome)
    return sorted(checks, key=lambda check: check.claim, reverse=True)


def _check_third_expert_claims(
    key: str, two_expert_outcome: TrialOutcome, three_expert_outcome: TrialOutcome
) -> list[ClaimCheck]:
    """Test the claims that compare three experts with two on the data set `key`."""
    title = PUBLISHED_RESULTS[key].title
    checks = []
    for bound_name, divisor in (("original", ORIGINAL_DIVISOR), ("corrected", CORRECTED_DIVISOR)):
        two_expert_bounds = two_expert_outcome.compute_bound_totals(divisor)
        three_expert_bounds = three_expert_outcome.compute_bound_totals(divisor)
        increase = compute_resampled_t_interval(
            three_expert_bounds - two_expert_bounds, three_expert_outcome.holdout_ratio
        )
        claim = f"The {bound_name} bound grows with a third expert"
        checks.append(ClaimCheck(claim, title, increase))
    if key != "ctg" and three_expert_outcome.difference:
        error_decrease = -three_expert_outcome.difference
        checks.append(ClaimCheck("Three experts beat two, CTG excepted", title, error_decrease))
    return checks


def _compute_margin_interval(differences: Array, outcome: TrialOutcome) -> DifferenceInterval:
    """Return the 95 % interval of the mean of the per-fold `differences` of bound and error.

    A few folds can agree by chance, so the interval is no narrower than that of the error itself.
    """
    interval = compute_resampled_t_interval(differences, outcome.holdout_ratio)
    sample_size = outcome.sample_size
    error_variance = outcome.error * (1 - outcome.error) / sample_size
    min_half_width = compute_t_half_width(error_variance, sample_size)
    half_width = max(interval.high - interval.mean, min_half_width)
    return DifferenceInterval.from_half_width(interval.mean, half_width)


def compute_verdicts(study: Replication) -> dict[str, str]:
    """Return the overall verdict of each claim.

    A claim fails if it fails in any case, and holds only if it holds in every measured case.
    """
    verdicts_by_claim: dict[str, set[str]] = {}
    for check in check_claims(study):
        verdicts_by_claim.setdefault(check.claim, set()).add(check.verdict)
    verdicts_by_priority = ("failed", "cannot tell", "held")
    return {
        claim: min(verdicts, key=verdicts_by_priority.index)
        for claim, verdicts in verdicts_by_claim.items()
    }


def summarise_replication(study: Replication) -> dict[str, Any]:
    """Return the JSON object that `moe-studio paper --json` prints."""
    outcomes_by_case = group_outcomes_by_case(study)
    value_names = [f"{measure}{suffix}" for measure in MEASURE_NAMES for suffix in ("", "_sd")]
    rows = []
    for key, published in PUBLISHED_RESULTS.items():
        for expert_count, percentages in published.values_by_expert_count.items():
            published_values = {
                name: round(percentage / 100, 3)
                for name, percentage in zip(value_names, percentages, strict=True)
            }
            measured_values = None
            if outcome := outcomes_by_case.get((key, expert_count)):
                statistics = (
                    statistic
                    for fold_values in compute_fold_measures(outcome)
                    for statistic in compute_mean_and_sd(fold_values)
                )
                measured_values = dict(zip(value_names, statistics, strict=True))
            rows.append(
                {
                    "dataset": key,
                    "experts": expert_count,
                    "published": published_values,
                    "measured": measured_values,
                }
            )
    default_rows = []
    for key, index in find_default_trials(study).items():
        outcome = study.get_outcome(index)
        if outcome and not outcome.error_message:
            mean_bounds = compute_mean_bounds(outcome.bounds)
            default_rows.append({"dataset": key, "error": outcome.error} | mean_bounds)
    notes = serialise_notes([*map(Note, METHOD_DIFFERENCES), *study.notes])
    return {"rows": rows, "defaults": default_rows, "claims": compute_verdicts(study)} | notes
