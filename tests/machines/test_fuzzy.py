"""The paper's machine: its published_bound results, its regions and its bound."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from tests.helpers import train_and_summarise, train_experiment

PAPER_SETTINGS = {"outputs": "logistic", "weight_decay": 0, "missing": "drop"}


@pytest.mark.parametrize("settings", [{}, PAPER_SETTINGS])
@pytest.mark.parametrize(("experts", "published_bound"), [(2, 0.292), (3, 0.329)])
def test_speech_error_and_bound_match_paper(experts, published_bound, settings):
    summary = train_and_summarise(
        "speech", experts=experts, hidden=2, gate_hidden=2, repeats=10, **settings
    )
    assert 0.065 <= summary["error"] <= 0.095
    assert summary["bound"]["original"] == pytest.approx(published_bound, abs=0.025)


@pytest.mark.parametrize("experts", [2, 3])
@pytest.mark.slow
def test_every_speech_fold_has_low_error_in_200_repeats(experts):
    summary = train_and_summarise("speech", experts=experts, hidden=2, gate_hidden=2, repeats=200)
    assert len(summary["folds"]) == 400
    assert max(fold["error"] for fold in summary["folds"]) <= 0.15


@pytest.mark.parametrize("data", ["sonar", "cleveland", "ctg"])
def test_three_regions_stay_distinct_by_default(data):
    for fold in train_experiment(data, repeats=5, epochs=1).folds:
        assert len(fold.model.experts) == 3
        assert pdist(fold.model.partition.centre_history[-1]).min() > 0.5
        assert min(expert.row_count for expert in fold.model.experts) >= 5


def test_weight_counts_match_paper_on_sonar():
    fold = train_and_summarise("sonar", experts=2, hidden=2, gate_hidden=6)["folds"][0]
    assert [expert["weights"] for expert in fold["experts"]] == [128, 128]
    assert (fold["gate"]["weights"], fold["gate"]["rows"]) == (380, 104)


def test_metrics_match_direct_computation():
    fold = train_experiment("ctg", hidden=4, epochs=40).folds[0]
    model = fold.model
    measurement = fold.measure()
    holdout_trace = measurement.holdout_trace
    train_rows, holdout_rows = fold.prepare_rows()
    expert_predictions = np.array(
        [expert.get_snapshot(-1)(holdout_rows.x).argmax(axis=0) for expert in model.experts]
    )
    selected_experts = model.gate.get_snapshot(-1)(holdout_rows.x).argmax(axis=0)
    predictions = expert_predictions[selected_experts, np.arange(len(holdout_rows))]
    assert measurement.error == np.mean(predictions != holdout_rows.y)
    train_regions = model.partition.assign_regions(train_rows.x)
    holdout_regions = model.partition.assign_regions(holdout_rows.x)
    for index, component in enumerate(measurement.bound.experts):
        train_classes = np.unique(train_rows.y[train_regions == index])
        holdout_labels = holdout_rows.y[holdout_regions == index]
        assert component.weight_count == 4 * 22 + len(train_classes) * 5
        unseen_count = np.sum(~np.isin(holdout_labels, train_classes))
        assert holdout_trace.unseen_class_counts[index] == unseen_count
        is_misclassified = expert_predictions[index, holdout_regions == index] != holdout_labels
        assert holdout_trace.member_errors[index] == is_misclassified.mean()
    assert (holdout_trace.losses < 10).all()


def test_single_network_bound_matches_formula():
    summary = train_and_summarise("speech", machine="single", hidden=3, copies_together=False)
    fold = summary["folds"][0]
    penalty = 0.5 * np.sqrt((3 * 3 + 4 * 4) / 304)
    assert fold["bound"]["original"] == pytest.approx(fold["train_error"] + penalty)


@pytest.mark.parametrize("rule", ["soft", "vote"])
def test_bound_is_absent_without_hard_gate(rule):
    summary = train_and_summarise("speech", combine=rule)
    assert summary["bound"] is None
    diagnostics = train_experiment("speech").folds[0].compute_diagnostics()
    assert summary["folds"][0]["error"] == diagnostics.error_by_rule[rule]
