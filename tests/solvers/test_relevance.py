"""The RVM's solver against the dense formulas for the evidence, the posterior and the moves."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import expit

from boxkernel.gram.stored import StoredGram
from boxkernel.solvers.evidence.evidence_moves import make_moves
from boxkernel.solvers.evidence.posterior import Gaussian
from boxkernel.solvers.evidence.relevance import solve_classification, solve_regression
from boxkernel.solvers.solution import Status, Stop
from tests.solvers.sparse_oracles import (
    gaussian_evidence,
    gaussian_posterior,
    largest_gain,
    linearised,
)

STOP = Stop(1e-6, 1000)


def problem(seed, rows=70, skew=0.0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 2))
    K = np.exp(-cdist(X, X + skew, "sqeuclidean"))
    t = 5 + 3 * np.sin(2 * X[:, 0]) + X[:, 1] + 0.7 * random.normal(size=rows)
    return K, StoredGram(K.T.copy(), symmetric=not skew, spare=2**30), t


@pytest.mark.parametrize(("seed", "skew"), [(0, 0.0), (1, 0.0), (2, 0.4)])
def test_regression_ends_at_a_maximum_of_the_evidence_with_its_posterior(seed, skew):
    K, gram, t = problem(seed, skew=skew)
    solution = solve_regression(gram, t, np.ones(len(t)), STOP)
    F = K[:, solution.rows]
    precisions, variances = (
        solution.precisions / solution.noise**2,
        np.full(len(t), solution.noise**2),
    )
    assert solution.status is Status.OPTIMAL
    assert 3 < len(precisions) < 35
    evidence = gaussian_evidence(F, precisions, variances, t)
    assert -solution.objective == pytest.approx(evidence, abs=1e-7)
    assert largest_gain(K, solution.rows, precisions, variances, t) == pytest.approx(
        solution.gap, abs=1e-9
    )
    assert all(gaussian_evidence(F, precisions, k * variances, t) < evidence for k in (0.99, 1.01))
    mean, covariance = gaussian_posterior(F, precisions, variances, t)
    assert_allclose(np.r_[solution.coef, solution.intercept], mean, rtol=1e-7)
    assert_allclose(solution.factor.T @ solution.factor, covariance, atol=1e-8)
    design = np.c_[F, np.ones(len(t))]
    assert solution.leverage == pytest.approx(
        np.mean(np.diag(design @ covariance @ design.T) / variances)
    )


def test_a_weight_counts_as_copies_of_the_target():
    K, gram, t = problem(0)
    weights = np.random.default_rng(0).integers(1, 3, len(t))
    solution = solve_regression(gram, t, weights.astype(float), STOP)
    copies = np.repeat(np.arange(len(t)), weights)
    variances = np.full(len(copies), solution.noise**2)
    evidence = gaussian_evidence(
        K[copies][:, solution.rows], solution.precisions / variances[0], variances, t[copies]
    )
    assert -solution.objective == pytest.approx(evidence, abs=1e-7)


@pytest.mark.slow
def test_the_evidence_never_falls_in_regression():
    _, gram, t = problem(0, rows=600)
    steps = [solve_regression(gram, t, np.ones(600), Stop(1e-12, passes)) for passes in range(5)]
    assert [step.status for step in steps[:3]] == [Status.MAX_ITER] * 3
    assert all(after.objective <= before.objective for before, after in pairwise(steps))
    assert steps[2].objective < steps[1].objective < steps[0].objective


@pytest.mark.parametrize("count", [1, 5, 47, 48, 49, 150])
def test_moves_on_the_tableau_are_those_of_a_posterior_computed_afresh(count):
    K, _, t = problem(1, rows=60)
    likelihood = Gaussian((t - t.mean()) / t.std(), np.ones(60))

    def posterior(precisions):
        kept = np.flatnonzero(precisions < np.inf)
        return likelihood.posterior(kept, K[kept], precisions[kept], None)

    def moved(precisions, moves):
        post, outside = posterior(precisions), np.flatnonzero(precisions == np.inf)
        pool = np.r_[post.index, outside]
        tableau, floors = post.tableau(K[outside])
        after = precisions[pool]
        make_moves(tableau, after, floors, likelihood.noise, Stop(0.0, moves))
        return after[np.argsort(pool)]

    stepwise = empty = np.full(60, np.inf)
    for _ in range(count):
        before, stepwise = stepwise, moved(stepwise, 1)
        assert posterior(stepwise).log_evidence > posterior(before).log_evidence
    assert_allclose(moved(empty, count), stepwise, rtol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_classification_ends_at_the_mode_where_no_move_gains(seed):
    K, gram, values = problem(seed, rows=90)
    t = np.where(np.random.default_rng(seed).random(90) < expit(values - 5), 1.0, -1.0)
    solution = solve_classification(gram, t, np.ones(90), STOP)
    F, precisions = K[:, solution.rows], solution.precisions
    scores = F @ solution.coef + solution.intercept
    errors = (t > 0) - expit(scores)
    assert len(precisions) > 1
    assert_allclose(
        np.r_[errors @ F, errors.sum()], np.r_[precisions * solution.coef, 0], atol=1e-6
    )
    variances, z = linearised(scores, t)
    assert largest_gain(K, solution.rows, precisions, variances, z) < 2e-6
    _, covariance = gaussian_posterior(F, precisions, variances, z)
    peak = np.log(expit(t * scores)).sum() - precisions @ solution.coef**2 / 2
    volume = np.log(precisions).sum() + np.linalg.slogdet(covariance)[1] + np.log(2 * np.pi)
    assert -solution.objective == pytest.approx(peak + volume / 2, abs=1e-5)


def test_a_model_that_outgrows_the_memory_is_refused():
    K, _, t = problem(0, rows=300)
    gram = StoredGram(K, symmetric=True, spare=2**17 + 64 * 300 * 5)
    with pytest.raises(MemoryError, match="over 4 relevance vectors"):
        solve_regression(gram, t, np.ones(300), STOP)
