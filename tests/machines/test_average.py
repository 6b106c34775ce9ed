"""Ensemble averaging, and every machine's distance from the Bayes error."""

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss

from moe_studio.common.tasks import run_to_completion
from moe_studio.experiment.runner import rebuild_fit_context
from moe_studio.machines import MACHINES
from moe_studio.machines.framework.committee import Committee, WeightedSum, to_vote
from tests.helpers import make_generated_dataset, train_and_summarise, train_experiment

#: The Bayes error of the `gaussians` generator.
BAYES_ERROR = 0.18489


@pytest.mark.parametrize("data", ["sonar", "mcycle"])
@pytest.mark.parametrize("member", ["mlp", "rbf", "mixed"])
def test_committee_mse_equals_member_mse_minus_ambiguity(data, member):
    run = train_experiment(data, machine="average", member=member, members=4, bootstrap=True)
    fold = run.folds[0]
    agreement = fold.compute_diagnostics()
    _, holdout_rows = fold.prepare_rows()
    assert agreement.ambiguity > 0
    assert agreement.committee_mse[-1] == pytest.approx(
        agreement.mean_member_mse[-1] - agreement.ambiguity, rel=1e-9
    )
    assert agreement.errors_by_size[-1] == pytest.approx(fold.measure().error, rel=1e-5)
    if holdout_rows.class_count:
        outputs = fold.model.build_committee(-1)(holdout_rows.x)
        expected_mse = 2 * brier_score_loss(holdout_rows.y, outputs[1])
    else:
        expected_mse = fold.measure().error ** 2
    assert agreement.committee_mse[-1] == pytest.approx(expected_mse, rel=1e-4)


def test_validation_members_exclude_validation_rows_and_do_not_affect_committee():
    settings = {"machine": "average", "members": 3, "copies_together": False}
    run = train_experiment("speech", validation=0.25, **settings)
    run_without_validation = train_experiment("speech", validation=0, **settings)
    fold = run.folds[0]
    model = fold.model
    validation_rows = model.validation_rows
    context = rebuild_fit_context(run, fold)
    validation_members = run_to_completion(run.experiment.machine.train_validation_members(context))
    assert not model.validation_members
    assert model.members[0].row_count == 304
    assert validation_members.networks[0].row_count == 228
    assert len(validation_rows) == 76
    assert run.error == run_without_validation.error
    errors = [
        validation_rows.compute_error(network(validation_rows.x))
        for network in validation_members.networks
    ]
    _, holdout_rows = fold.prepare_rows()
    assert errors[validation_members.measure_errors(-1, holdout_rows).best_index] == min(errors)


def test_tied_vote_selects_larger_summed_output():
    def make_constant_member(probability):
        return lambda x: np.array([[probability], [1 - probability]])

    def predict_class(*first_class_probabilities):
        members = list(map(make_constant_member, first_class_probabilities))
        combiner = WeightedSum.create_uniform(len(members))
        return Committee(members, combiner, output_transform=to_vote)(np.zeros((1, 1))).argmax()

    assert predict_class(0.6, 0.1) == 1
    assert predict_class(0.9, 0.4) == 0
    assert predict_class(0.51, 0.51, 0.0) == 0


@pytest.mark.parametrize("kind", MACHINES)
def test_error_is_not_below_bayes_error_and_defaults_approach_it(kind):
    dataset = make_generated_dataset("gaussians", size=40_000)
    (fold,) = train_and_summarise(dataset, machine=kind, protocol="holdout", holdout=0.95)["folds"]
    assert fold["train_rows"] == 2000
    assert fold["error"] > BAYES_ERROR - 3 * np.sqrt(0.185 * 0.815 / 38_000)
    if kind in ("average", "mixture"):
        assert fold["error"] < BAYES_ERROR + 0.015
