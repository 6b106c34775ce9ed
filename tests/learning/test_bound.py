"""The generalisation bound against published and worked values, and the error interval."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from moe_studio.learning.bound import Bound, BoundInputs, compute_error_interval


def test_bound_matches_published_sonar_values():
    bound = Bound((BoundInputs(52, 128, 0), BoundInputs(52, 128, 0)), BoundInputs(104, 380, 0))
    assert round(100 * bound.compute_total(1), 1) == 174.0
    assert round(100 * bound.compute_total(18), 1) == 41.0


def test_bound_terms_match_worked_example():
    bound = Bound(
        (BoundInputs(100, 36, 0.08), BoundInputs(300, 27, 0.04)), BoundInputs(400, 16, 0.02)
    )
    assert [term.value for term in bound.compute_terms(1)] == pytest.approx([0.095, 0.1425, 0.114])
    assert [term.error for term in bound.compute_terms(1)] == pytest.approx([0.02, 0.03, 0.019])
    assert bound.compute_total(1) == pytest.approx(0.3515)
    assert bound.compute_total(18) == pytest.approx(0.135586, abs=5e-7)


def test_single_network_bound_matches_equation_3():
    assert Bound((BoundInputs(400, 16, 0.05),)).compute_total(1) == pytest.approx(0.05 + 0.5 * 0.2)


bound_inputs = st.builds(
    BoundInputs, st.integers(1, 10_000), st.integers(1, 10_000), st.floats(0, 1)
)


@given(st.lists(bound_inputs, min_size=1, max_size=5), bound_inputs, st.floats(1, 100))
def test_bound_decreases_with_divisor_towards_equation_7_on_training_errors(experts, gate, divisor):
    bound = Bound(tuple(experts), gate)
    row_count = sum(expert.row_count for expert in experts)
    beta = sum(expert.row_count * expert.train_error for expert in experts) / row_count
    assert bound.compute_total(2 * divisor) < bound.compute_total(divisor)
    assert bound.compute_total(1e30) == pytest.approx(
        beta + gate.train_error * (1 - beta), abs=1e-9
    )


@pytest.mark.parametrize(("error_count", "row_count"), [(0, 10), (23, 304), (10, 10), (1, 2)])
def test_error_interval_matches_scipy_exact_interval(error_count, row_count):
    expected = binomtest(error_count, row_count).proportion_ci(method="exact")
    assert compute_error_interval(error_count, row_count) == pytest.approx(tuple(expected))
