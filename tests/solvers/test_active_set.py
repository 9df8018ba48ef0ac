import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

from boxkernel.solvers.argmax import argmax
from boxkernel.solvers.pivoting.active_set import minimise_in_box
from boxkernel.solvers.solution import Stop

_argmax = numba.njit(lambda values: argmax(values))  # it can only be called from compiled code


def check_against_bvls(seed, rows, size, inside):
    random = np.random.default_rng(seed)
    A, b = random.normal(size=(rows, size)), 3 * random.normal(size=rows)
    A[:, -1] = A[:, 0]
    lower, upper = -random.random(size), random.random(size)
    x = np.where(random.random(size) < inside, 0.0, lower)
    for _ in range(2):  # as callers do: rounding in the first step is mended from a fresh gradient
        x, _ = minimise_in_box(
            A.T @ A, A.T @ (A @ x - b), x, (lower, upper), damping=1e-13, stop=Stop(0, 1), effort=0
        )
    assert np.all((lower <= x) & (x <= upper))
    best = lsq_linear(A, b, (lower, upper), method="bvls", tol=1e-14, max_iter=10_000).cost
    assert 0.5 * np.sum((A @ x - b) ** 2) == pytest.approx(best, rel=1e-8, abs=1e-9)


@settings(derandomize=True, database=None, max_examples=150, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 30), st.integers(1, 30), st.sampled_from([0, 0.5, 1]))
@pytest.mark.slow
def test_small_singular_problems_match_bvls(seed, rows, size, inside):
    check_against_bvls(seed, rows, size, inside)


@pytest.mark.parametrize("inside", [0, 0.9])
@pytest.mark.slow
def test_a_problem_of_several_blocks_matches_bvls(inside):
    check_against_bvls(0, 230, 200, inside)


@settings(derandomize=True, database=None, max_examples=100, deadline=None)
@given(st.lists(st.floats(allow_nan=False, width=32), min_size=1, max_size=40))
def test_the_integer_argmax_finds_the_largest_value(values):
    assert values[_argmax(np.array(values))] == max(values)
