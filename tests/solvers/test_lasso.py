"""The LASSO and Huber solvers, on matrices of every kind, against recomputed certificates."""

import time

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.linear_model import Lasso

from boxkernel.gram.stored import StoredGram
from boxkernel.solvers.least_squares.design import Design
from boxkernel.solvers.least_squares.huber import solve_huber
from boxkernel.solvers.least_squares.lasso import solve_lasso
from boxkernel.solvers.solution import Status, Stop
from tests.solvers.sparse_oracles import huber_by_piqp, lasso_certificate

MATRICES = {
    "gaussian": lambda X: np.exp(-cdist(X, X, "sqeuclidean") / 3),
    "of rank 3": lambda X: X @ X.T,
    "indefinite": lambda X: np.tanh(X @ X.T - 1),
    "asymmetric": lambda X: np.exp(-cdist(X, X + 0.5)),
    "with equal columns": lambda X: np.exp(-cdist(X.round(), X.round())),
}
TIGHT = Stop(1e-8, 1000)


def problem(kind="gaussian", rows=80, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3))
    t = 2 + np.sin(2 * X[:, 0]) + X[:, 1] + 0.2 * random.standard_t(2, rows)
    return MATRICES[kind](X), t, random.uniform(0.2, 3, rows)


def solve(K, t, weights, alpha, delta=np.inf, centred=True, stop=TIGHT, start=None):
    design = Design(StoredGram(K.T.copy(), symmetric=False, spare=2**30), weights, centred)
    if delta == np.inf:
        return solve_lasso(design, t, alpha * weights.sum(), stop, start)
    return solve_huber(design, t, alpha * weights.sum(), delta, stop, start)


def certify(solution, K, t, weights, alpha, **loss):
    return lasso_certificate(
        K, t, solution.coef, solution.intercept, alpha, weights=weights, **loss
    )


@pytest.mark.parametrize("kind", MATRICES)
@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("delta", [np.inf, 0.3, 0.01])
@pytest.mark.parametrize("alpha", [1e-2, 1e-4])
@pytest.mark.slow
def test_the_gap_and_objective_stand_up_to_recomputing(kind, centred, delta, alpha):
    K, t, weights = problem(kind)
    solution = solve(K, t, weights, alpha, delta, centred)
    objective, gap = certify(solution, K, t, weights, alpha, delta=delta, centred=centred)
    assert solution.status is Status.OPTIMAL
    assert -1e-12 < gap < 2e-8
    assert solution.objective == pytest.approx(objective * weights.sum(), rel=1e-10)
    assert centred or solution.intercept == 0


@pytest.mark.parametrize("centred", [False, True])
def test_the_lasso_is_scikit_learns(centred):
    K, t, weights = problem()
    ours = solve(K, t, weights, 0.01, centred=centred)
    peer = Lasso(0.01, fit_intercept=centred, tol=1e-12, max_iter=10**6).fit(K, t, weights)
    assert_allclose(ours.coef, peer.coef_, atol=1e-6)
    assert ours.intercept == pytest.approx(peer.intercept_, abs=1e-6)


@pytest.mark.parametrize("kind", ["gaussian", "asymmetric"])
@pytest.mark.parametrize("centred", [False, True])
def test_hubers_optimum_is_a_convex_solvers(kind, centred):
    K, t, weights = problem(kind)
    settings = {"weights": weights, "centred": centred}
    coef, intercept = huber_by_piqp(K, t, 1e-3, 0.2, **settings)
    optimum, _ = lasso_certificate(K, t, coef, intercept, 1e-3, delta=0.2, **settings)
    ours = solve(K, t, weights, 1e-3, 0.2, centred)
    assert ours.objective / weights.sum() == pytest.approx(optimum, rel=1e-7)
    assert_allclose(K @ ours.coef + ours.intercept, K @ coef + intercept, atol=1e-4)


def test_a_threshold_beyond_all_errors_gives_the_squared_loss():
    K, t, weights = problem()
    assert_allclose(
        solve(K, t, weights, 0.01, 1e6).coef, solve(K, t, weights, 0.01).coef, atol=1e-6
    )


@pytest.mark.parametrize("delta", [np.inf, 0.1])
def test_a_problem_of_many_working_sets_and_its_warm_start(delta):
    K, t, weights = problem(rows=700)
    cold = solve(K, t, weights, 2e-5, delta)
    assert certify(cold, K, t, weights, 2e-5, delta=delta)[1] < 2e-8
    assert (
        solve(K, t, weights, 2e-5, delta, stop=Stop(1e-7, 1000), start=cold).n_iter
        <= 1
        < cold.n_iter
    )


@pytest.mark.slow
def test_huber_crosses_a_flat_valley():
    # A row with no neighbours costs as much to fit as to leave, since alpha * rows is delta.
    for seed in range(20):
        random = np.random.default_rng(seed)
        X, weights = random.normal(size=(100, 5)), np.ones(100)
        K = np.exp(-cdist(X, X, "sqeuclidean") / 0.18)
        t = 5 * np.sin(2 * X[:, 0]) + random.standard_t(1.5, 100)
        solution = solve(K, t, weights, 0.01, 1.0, stop=Stop(1e-6, 30))
        assert certify(solution, K, t, weights, 0.01, delta=1.0)[1] <= 1e-6


def test_the_model_is_empty_from_the_largest_correlation_up():
    K, t, weights = problem()
    shares = weights / weights.sum()
    largest = np.abs((shares * (t - shares @ t)) @ K).max()
    empty = solve(K, t, weights, 1.001 * largest)
    assert not empty.coef.any()
    assert empty.intercept == pytest.approx(shares @ t)
    assert np.count_nonzero(solve(K, t, weights, 0.999 * largest).coef) == 1


@pytest.mark.parametrize("delta", [np.inf, 0.3])
@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_units_change_nothing(delta, unit):
    K, t, weights = problem()
    scaled = solve(K, unit * t, weights, unit * 0.01, unit * delta)
    assert_allclose(scaled.coef / unit, solve(K, t, weights, 0.01, delta).coef, atol=1e-6)


@pytest.mark.parametrize("delta", [np.inf, 0.1])
@pytest.mark.parametrize("status", [Status.MAX_ITER, Status.MAX_TIME])
def test_a_solver_that_is_cut_short_reports_the_gap_left(delta, status):
    K, t, weights = problem(rows=700)
    stop = Stop(1e-8, 1) if status is Status.MAX_ITER else Stop(1e-8, 1000, time.monotonic() - 1)
    solution = solve(K, t, weights, 1e-5, delta, stop=stop)
    assert solution.status is status
    assert solution.gap == pytest.approx(certify(solution, K, t, weights, 1e-5, delta=delta)[1])
