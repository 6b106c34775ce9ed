"""Each study's results agree with the paper, with direct training or with a reference formula."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from moe_studio.cli import main
from moe_studio.common.errors import InputError
from moe_studio.common.tasks import run_to_completion
from moe_studio.data.load import load_source, wrap_dataset
from moe_studio.data.painting import Painting
from moe_studio.data.source import DataSource
from moe_studio.experiment.experiment import Experiment
from moe_studio.experiment.history import MAX_UNPINNED_RUNS, append_run
from moe_studio.experiment.paired import compute_resampled_t_interval
from moe_studio.export.script import generate_python_script
from moe_studio.figures.machines import error_breakdown
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.figures.shared.divisor import build_divisor_tab
from moe_studio.learning.bound import Bound, BoundInputs, compute_max_divisor
from moe_studio.machines import MACHINES
from moe_studio.studies.base import StudyInputs
from moe_studio.studies.bias import BiasSettings, BiasStudy
from moe_studio.studies.comparison import Comparison, ComparisonSettings
from moe_studio.studies.replication import load_paper_dataset
from moe_studio.studies.sweep import build_sweep, parse_numeric_values
from tests.helpers import (
    EXTERNAL_DATA_DIRECTORY,
    FIXTURES_DIRECTORY,
    train_and_summarise,
    train_experiment,
)

WORKBOOK_PATH = EXTERNAL_DATA_DIRECTORY / "BreastTissue.xls"


def load_data(name):
    return run_to_completion(load_source(DataSource(name)))


def execute_script(loaded_data, experiment):
    """Run the exported script of `experiment`, and return its `result` variable."""
    namespace = {}
    exec(generate_python_script(loaded_data, experiment), namespace)
    return namespace["result"]


@pytest.mark.parametrize(
    "uses_workbook",
    [
        False,
        pytest.param(
            True, marks=pytest.mark.skipif(not WORKBOOK_PATH.exists(), reason="no workbook")
        ),
    ],
)
@pytest.mark.slow
def test_replication_matches_published_results(uses_workbook, capsys):
    data_args = [f"--data=breast-tissue={WORKBOOK_PATH}"] if uses_workbook else []
    assert main(["paper", "--json", *data_args]) == 0
    output = json.loads(capsys.readouterr().out)
    measured_rows = [row for row in output["rows"] if row["measured"]]
    assert len(output["rows"]) == 12
    assert len(measured_rows) == (10 if uses_workbook else 8)
    relative_differences = np.abs(
        [row["measured"]["original"] / row["published"]["original"] - 1 for row in measured_rows]
    )
    assert relative_differences.max() <= 0.12
    assert (relative_differences > 0.05).sum() <= 2
    for row in measured_rows:
        measured = row["measured"]
        assert measured["error"] == pytest.approx(row["published"]["error"], abs=0.06)
        if row["dataset"] == "cleveland":
            assert measured["corrected"] < measured["error"]
    assert output["claims"]["The corrected bound fails on Cleveland"] == "held"


def test_paper_dataset_with_wrong_shape_is_rejected():
    with pytest.raises(InputError, match="9 inputs and 6 classes"):
        run_to_completion(
            load_paper_dataset("breast-tissue", str(FIXTURES_DIRECTORY / "id_leak.csv"))
        )


def test_resampled_interval_is_t_interval_widened_for_overlap():
    differences = np.linspace(-0.5, 1.5, 20)
    uncorrected = compute_resampled_t_interval(differences, 0)
    corrected = compute_resampled_t_interval(differences, 1)
    expected_limits = stats.ttest_1samp(differences, 0).confidence_interval()
    assert (uncorrected.low, uncorrected.high) == pytest.approx(expected_limits)
    expected_half_width = 21**0.5 * (uncorrected.high - uncorrected.mean)
    assert corrected.high - corrected.mean == pytest.approx(expected_half_width)
    assert uncorrected.sign == 1
    assert corrected.sign == 0
    assert compute_resampled_t_interval(differences[:1], 1).sign == 0


def test_bound_equals_error_at_max_divisor():
    bound = Bound(
        experts=(BoundInputs(100, 36, 0.08), BoundInputs(300, 27, 0.04)),
        gate=BoundInputs(400, 16, 0.02),
    )
    assert compute_max_divisor([bound], [0.135586]) == pytest.approx(18, rel=1e-4)
    assert compute_max_divisor([bound], [0.05]) == np.inf


@pytest.mark.parametrize("dataset_name", ["sonar", "ctg"])
def test_error_components_sum_to_holdout_error(dataset_name):
    run = train_experiment(dataset_name, epochs=30)
    for fold in run.folds:
        routing_counts = fold.compute_diagnostics().routing_counts
        _, holdout_rows = fold.prepare_rows()
        measurement = fold.measure()
        error_count = sum(
            fold.model.find_error_component_rows(component_index, 30, holdout_rows).sum()
            for component_index in (0, 1, 2, -1)
        )
        assert error_count / len(holdout_rows) == measurement.error
        assert routing_counts[..., 0].sum() / routing_counts.sum() == measurement.error
        gate_error = routing_counts[:, 0].sum() / len(holdout_rows)
        assert gate_error == measurement.holdout_trace.member_errors[-1]
    scene = Scene(run, View(shows_mean=True))
    _, table, explanation, _ = error_breakdown.build_error_breakdown_tab(scene)
    mean_error = np.mean([fold.measure().error for fold in run.folds])
    assert table.rows[-2].cells[1] == f"{100 * mean_error:.1f}"
    assert "equation (7)" in explanation.text


def test_independence_is_rejected_only_for_correlated_errors():
    def compute_p_value(contingency_table):
        routing_counts = np.array(contingency_table)[None, :, :, None]
        return error_breakdown.compute_independence_p_value(routing_counts)

    assert compute_p_value([[20, 5], [10, 200]]) < 0.001
    assert compute_p_value([[2, 18], [20, 180]]) == 1
    assert compute_p_value([[0, 0], [20, 180]]) is None


@pytest.mark.parametrize("dataset_name", ["sonar", "mcycle"])
def test_comparison_trains_every_machine_on_same_splits(dataset_name):
    loaded_data = load_data(dataset_name)
    experiment = Experiment.create_default(loaded_data.dataset)
    experiment = experiment.with_settings({"epochs": 10, "seed": 3})
    settings = ComparisonSettings(repeats=experiment.evaluation.repeats)
    study = run_to_completion(
        Comparison.from_settings(settings, StudyInputs(loaded_data, experiment)).run()
    )
    expected_kinds = {
        kind
        for kind, machine_class in MACHINES.items()
        if loaded_data.dataset.classes or not machine_class.regression_error_message
    }
    assert {trial.experiment.machine.kind for trial in study.trials} == expected_kinds
    assert study.outcomes[-1].parameter_count == pytest.approx(
        study.outcomes[0].parameter_count, rel=0.1
    )
    reference_run = train_experiment(dataset_name, **experiment.to_settings())
    expected_indices = reference_run.folds[0].split.train_indices.tolist()
    for trial, outcome in study.list_successful_results():
        run = train_experiment(dataset_name, **trial.experiment.to_settings())
        assert outcome.holdout_errors.tolist() == [fold.measure().error for fold in run.folds]
        assert run.folds[0].split.train_indices.tolist() == expected_indices


def test_sweep_reports_invalid_point_and_continues(capsys):
    assert main(["sweep", "speech", "--vary", "experts=0,2,3", "--json", "--epochs", "9"]) == 0
    invalid_point, *valid_points = json.loads(capsys.readouterr().out)["points"]
    assert invalid_point["error"] is None
    assert invalid_point["settings"]["experts"] == 0
    assert "from 1 to 16" in invalid_point["problem"]
    assert [point["folds"] for point in valid_points] == [
        train_and_summarise("speech", experts=expert_count, epochs=9)["folds"]
        for expert_count in (2, 3)
    ]
    assert main(["sweep", "speech", "--vary", "members=1,2"]) == 2


@pytest.mark.parametrize("dataset_name", ["speech", "moons"])
def test_sweep_varies_training_rows_and_label_noise(dataset_name):
    axes = {"train_rows": [40, 200, 9000], "label_noise": [0, 0.3]}
    study = build_sweep(load_data(dataset_name), Experiment(), axes)
    outcomes = run_to_completion(study.run()).outcomes
    assert [outcome.train_row_counts[0] for outcome in outcomes[:4]] == [40, 40, 200, 200]
    assert outcomes[3].error > outcomes[2].error + 0.2
    assert "only 30" in outcomes[4].error_message


@pytest.mark.parametrize("problem", ["sine", "gaussians"])
@pytest.mark.parametrize("seed", [0, 1])
def test_decomposition_sums_to_error_and_averaging_reduces_only_variance(problem, seed):
    settings = BiasSettings(problem=problem, sets=30, members=5, epochs=300, seed=seed)
    study = run_to_completion(BiasStudy(settings).run())
    squared_bias, variance, test_error = study.curves_by_size
    component_sum = squared_bias[-1] + variance[-1] + study.noise_variance
    assert component_sum == pytest.approx(test_error[-1], rel=0.03)
    assert (np.diff(variance) < 0).all()
    assert abs(squared_bias[0] - squared_bias[-1]) < 0.2 * (variance[0] - variance[-1])
    np.testing.assert_allclose(study.member_curves_by_epoch[:, -1], study.curves_by_size[:, 0])
    np.testing.assert_allclose(study.committee_curves_by_epoch[:, -1], study.curves_by_size[:, -1])


def test_history_retains_latest_and_pinned_runs():
    loaded_data = load_data("speech")
    history = ()
    for seed in [*range(MAX_UNPINNED_RUNS + 3), MAX_UNPINNED_RUNS]:
        run = train_experiment(loaded_data.dataset, epochs=1, seed=seed)
        history = append_run(history, loaded_data, run, 0)
        history = (replace(history[0], is_pinned=True), *history[1:])
    seeds = [entry.run.experiment.evaluation.seed for entry in history]
    assert seeds == [
        0,
        *range(3, MAX_UNPINNED_RUNS),
        MAX_UNPINNED_RUNS + 1,
        MAX_UNPINNED_RUNS + 2,
        MAX_UNPINNED_RUNS,
    ]


def load_grouped_csv():
    lines = (
        f"{index * 7 % 23}.5,{'uvw'[index % 3]},s{index % 8},{'ab'[index % 2]}\n"
        for index in range(64)
    )
    content = ("p,q,who,kind\n" + "".join(lines)).encode()
    return run_to_completion(load_source(DataSource("own.csv", content, roles={"who": "group"})))


@pytest.mark.parametrize("is_builtin", [True, False])
def test_script_reproduces_sweep_point_with_label_noise(is_builtin):
    loaded_data = load_data("cleveland") if is_builtin else load_grouped_csv()
    study = run_to_completion(build_sweep(loaded_data, Experiment(), {"label_noise": [0.2]}).run())
    result = execute_script(study.trials[0].build_data(), study.trials[0].experiment)
    assert result["folds"] == study.outcomes[0].summary.to_document()["folds"]


def test_divisor_curve_is_mean_bound_of_all_folds():
    run = train_experiment("sonar", epochs=5, repeats=3)
    curve = build_divisor_tab(Scene(run, View(shows_mean=True)))[0].layers[0]
    expected = [
        np.mean([fold.measure().bound.compute_total(10**log_divisor) for fold in run.folds])
        for log_divisor in curve.x
    ]
    np.testing.assert_allclose(curve.y, 100 * np.array(expected))


def test_script_reproduces_painting_with_empty_class():
    points = np.random.default_rng(0).standard_normal((60, 2)).round(3)
    dataset = Painting(points, 1 + np.arange(60) % 2).to_dataset()
    result = execute_script(wrap_dataset(dataset), Experiment())
    assert result["folds"] == train_and_summarise(dataset)["folds"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,2,4", [1, 2, 4]),
        ("0.1, 0.5", [0.1, 0.5]),
        ("0,1; 0,5; 2", [0.1, 0.5, 2]),
        ("1;2", [1, 2]),
    ],
)
def test_sweep_values_allow_decimal_commas_between_semicolons(text, expected):
    assert parse_numeric_values(text) == expected


@pytest.mark.parametrize("text", ["0,1, 0,5", "0,5 1", "1,5 2,5"])
def test_ambiguous_commas_in_sweep_values_are_rejected(text):
    with pytest.raises(InputError, match="decimal marks"):
        parse_numeric_values(text)
