"""AdaBoost and boosting by filtering."""

import numpy as np
import pytest
from sklearn.datasets import make_hastie_10_2
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from moe_studio.data.load import load_dataset
from moe_studio.data.preprocessing import PreparedRows
from moe_studio.learning.tree import DecisionTree
from tests.helpers import (
    FIXTURES_DIRECTORY,
    fit_full_model,
    make_dataset,
    make_generated_dataset,
    train_and_summarise,
    train_experiment,
)


@pytest.mark.parametrize("data", ["hastie", "moons", "speech"])
def test_adaboost_stumps_match_scikit_learn_in_every_round(data):
    model, rows = fit_full_model(load_dataset(data), machine="adaboost", member="stump", members=40)
    reference = AdaBoostClassifier(n_estimators=40, random_state=0).fit(rows.x.T, rows.y)
    np.testing.assert_allclose(model.weighted_errors, reference.estimator_errors_, rtol=1e-8)
    np.testing.assert_allclose(model.vote_weights, reference.estimator_weights_, rtol=1e-8)
    for step, predictions in enumerate(reference.staged_predict(rows.x.T)):
        assert (model.build_committee(step)(rows.x).argmax(axis=0) == predictions).all()


def test_tree_predictions_match_scikit_learn():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((4, 500)).astype(np.float32)
    row_weights = rng.random(500) + 0.5
    y = 2 * (x[0] * x[1] + x[2] > 0)
    tree = DecisionTree.fit(PreparedRows(x, y, class_count=3), row_weights, 3, seed=0)
    reference = DecisionTreeClassifier(max_depth=3).fit(x.T, y, row_weights)
    assert (tree(x).argmax(axis=0) == reference.predict(x.T)).all()


@pytest.mark.parametrize(("rule", "max_error"), [("discrete", 0.13), ("real", 0.065)])
@pytest.mark.slow
def test_adaboost_reaches_target_error_on_hastie_data(rule, max_error):
    """Average three samples: one sample's error varies by ±0.01, with scikit-learn too."""
    datasets = [make_dataset(*make_hastie_10_2(12_000, random_state=seed)) for seed in range(3)]
    settings = {"member": "stump", "members": 400, "protocol": "holdout", "holdout": 5 / 6}
    errors = [
        train_and_summarise(dataset, machine="adaboost", rule=rule, **settings)["error"]
        for dataset in datasets
    ]
    assert np.mean(errors) <= max_error


@pytest.mark.parametrize("member", ["stump", "tree", "linear", "mlp"])
@pytest.mark.parametrize("boost", ["reweight", "resample"])
@pytest.mark.parametrize("rule", ["discrete", "real"])
def test_weighted_errors_row_weights_and_margins_match_direct_computation(member, boost, rule):
    settings = {"member": member, "boost": boost, "rule": rule, "members": 6, "epochs": 30}
    dataset = make_generated_dataset("moons", noise=0.35)
    model, rows = fit_full_model(dataset, machine="adaboost", **settings)
    row_weights = np.ones(len(rows))
    row_indices = np.arange(len(rows))
    for step, learner in enumerate(model.members):
        probabilities = learner(rows.x).astype(float).clip(1e-6)
        is_misclassified = probabilities.argmax(axis=0) != rows.y
        error = np.average(is_misclassified, weights=row_weights)
        assert model.weighted_errors[step] == pytest.approx(error, rel=1e-4)
        np.testing.assert_allclose(
            model.compute_row_weights(step, rows), row_weights / row_weights.mean(), rtol=1e-4
        )
        if rule == "real":
            odds_against = (
                probabilities[1 - rows.y, row_indices] / probabilities[rows.y, row_indices]
            )
            row_weights *= np.sqrt(odds_against)
        else:
            row_weights *= (1 / error - 1) ** is_misclassified
    margins = model.compute_margins(step, rows)
    assert np.abs(margins).max() <= 1 + 1e-6
    assert np.mean(margins < 0) == model.compute_trace(slice(step, step + 1), rows).error[0]


@pytest.mark.parametrize("rule", ["discrete", "real"])
def test_perfect_first_member_stops_boosting_with_finite_vote_weight(rule):
    dataset = load_dataset(str(FIXTURES_DIRECTORY / "adaboost_perfect.csv"))
    summary = train_and_summarise(dataset, machine="adaboost", rule=rule)
    (member,) = summary["folds"][0]["members"]
    assert 0 < member["vote"] < 10
    assert summary["error"] == 0
    assert "every training row correctly" in summary["notes"][-1]


def test_chance_level_first_member_adds_note():
    model, rows = fit_full_model(
        load_dataset(str(FIXTURES_DIRECTORY / "adaboost_chance.csv")), machine="adaboost"
    )
    assert model.step_count == 1
    assert "no better than chance" in model.notes[0].text
    assert np.isfinite(model.build_committee(0).predict_probabilities(rows.x)).all()


@pytest.mark.parametrize("data", ["gaussians", "speech"])
def test_filtering_subsets_have_equal_sizes_and_satisfy_filters(data):
    fold = train_experiment(data, machine="filtering").folds[0]
    model = fold.model
    _, holdout_rows = fold.prepare_rows()
    _, second_subset, third_subset = model.subsets
    (subset_size,) = {len(subset) for subset in model.subsets}

    def predict_class(member_index, rows):
        return model.members[member_index](rows.x).argmax(axis=0)

    assert np.sum(predict_class(0, second_subset) != second_subset.y) == subset_size // 2
    assert np.all(predict_class(0, third_subset) != predict_class(1, third_subset))
    predictions = [predict_class(index, holdout_rows) for index in range(3)]
    expected = np.where(predictions[0] == predictions[1], predictions[0], predictions[2])
    assert (model.build_committee(2)(holdout_rows.x).argmax(axis=0) == expected).all()
    # Only a generator can supply rows beyond the training rows.
    assert (sum(model.consumed_counts) > len(fold.split.train_indices)) == (data == "gaussians")
    distinct_rows = {row.tobytes() for subset in model.subsets for row in subset.x.T}
    assert len(distinct_rows) > 2.8 * subset_size


def test_filtering_with_insufficient_rows_adds_note():
    summary = train_and_summarise(make_generated_dataset("xor", noise=0), machine="filtering")
    assert "Filtering starved" in summary["notes"][-1]
    assert summary["error"] == 0
