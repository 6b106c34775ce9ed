"""The numbers of a format-2 project that differ from those that version 0.3.0 reported."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit
from scipy.stats import norm

from moe_studio.experiment.summary import summarise_run
from moe_studio.figures.scene.scene import Scene, View
from moe_studio.project.format_2 import migrate_format_2
from tests.figures.helpers import build_tab_blocks, evaluate_expression, verify_derivations
from tests.learning.test_effective_parameters import compute_gamma_by_finite_differences
from tests.project.helpers import save_and_reopen
from tests.project.migration import has_hard_gate
from tests.project.test_format_2 import open_fixture


def find_run(project, predicate):
    return next(
        entry.run for entry in project.history if predicate(entry.run.experiment.to_settings())
    )


@pytest.mark.parametrize("name", ["machines", "regression"])
def test_saved_top_one_model_reports_likelihood_of_its_predictions(name, tmp_path):
    run = find_run(save_and_reopen(open_fixture(name), tmp_path), has_hard_gate)
    for fold, summary in zip(run.folds, summarise_run(run)["folds"], strict=True):
        rows, _ = fold.prepare_rows()
        committee = fold.model.build_committee(-1)
        expert_indices = committee.compute_soft_weights(rows.x).argmax(axis=0)
        outputs = np.choose(expert_indices, [member(rows.x) for member in committee.members])
        if rows.class_count:
            expected = np.log(outputs[rows.y, np.arange(len(rows))])
        else:
            deviations = np.array([expert["sd"] for expert in summary["experts"]])[expert_indices]
            expected = norm.logpdf(rows.target_scale * (rows.y - outputs[0]), 0, deviations)
        assert summary["log_likelihood"] == pytest.approx(expected.sum(), rel=1e-4)
    scene = Scene(
        run, View(fold_index=len(run.folds) - 1, row_index=int(fold.split.train_indices[0]))
    )
    *_, row_line, total_line = verify_derivations(build_tab_blocks(scene, "curves", "working"))
    assert evaluate_expression(row_line.split(" = ")[-1]) == pytest.approx(expected[0], abs=1e-3)
    assert evaluate_expression(total_line.split(" = ")[-1]) == pytest.approx(
        expected.sum(), abs=0.01
    )


def test_saved_binary_gradient_boosting_is_in_log_odds(tmp_path):
    project = save_and_reopen(open_fixture("machines"), tmp_path)
    for fold in find_run(project, lambda settings: settings["machine"] == "gradient").folds:
        rows, _ = fold.prepare_rows()
        tree = fold.model.members[0]
        positive_fraction = rows.y.mean()
        leaf_indices = tree.predict_output_indices(rows.x)
        assert fold.model.initial_prediction == pytest.approx([0, logit(positive_fraction)])
        leaf_fractions = np.bincount(leaf_indices, rows.y) / np.bincount(leaf_indices)
        expected = (leaf_fractions - positive_fraction) / (
            positive_fraction * (1 - positive_fraction)
        )
        np.testing.assert_allclose(tree.outputs, [0 * expected, expected], atol=1e-5)


def test_saved_networks_count_biases_in_effective_weights():
    run = find_run(open_fixture("machines"), lambda settings: settings["machine"] == "fuzzy")
    for fold, summary in zip(run.folds, summarise_run(run)["folds"], strict=True):
        rows = fold.prepare_rows()[0]
        weight_decay = run.experiment.training.resolve_weight_decay(rows)
        network_summaries = [*summary["experts"], summary["gate"]]
        for network_summary, (trained_network, network_rows) in zip(
            network_summaries, fold.model.list_bound_networks(rows), strict=True
        ):
            snapshot = trained_network.get_snapshot(-1)
            network = replace(snapshot, weights=snapshot.weights.astype(float))
            expected = compute_gamma_by_finite_differences(
                network, network_rows.x, weight_decay, trained_network.class_mask
            )
            assert network_summary["effective_weights"] == pytest.approx(
                expected, rel=1e-4, abs=1e-6
            )


def test_report_items_get_current_titles_and_no_epoch_strip_of_partition():
    items = [
        {"tab": "inside", "title": "What drives Expert 2", "ticks": []},
        {"tab": "partition", "title": "Fuzzy partition", "ticks": [0, 50, 100]},
    ]
    assert migrate_format_2({"runs": [], "report": items})["report"] == [
        {"tab": "inside", "title": "Permutation importance for Expert 2", "ticks": []},
        {"tab": "partition", "title": "Fuzzy partition", "ticks": []},
    ]


@pytest.mark.parametrize(
    ("old_title", "new_title"),
    [
        ("The rows' weights before and after", "Sample weights before and after"),
        ("Where errors come from", "Sources of error"),
        (
            "The experts' shares of the training rows, as numbers",
            "Mean gate outputs on the training rows, as numbers",
        ),
    ],
)
def test_report_item_title_keeps_suffix_after_renamed_prefix(old_title, new_title):
    document = migrate_format_2({"runs": [], "report": [{"tab": "", "title": old_title}]})
    assert document["report"][0]["title"] == new_title
