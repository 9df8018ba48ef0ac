"""The evidence's gradient and the ridge fits, against plain linear algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from boxkernel.gp.blocks import divide
from boxkernel.gp.covariance import Covariance, Term, invert_factor
from boxkernel.gp.learning import gradient
from boxkernel.gp.prior import FeatureLayout, KernelSpec, Prior, TermSpec
from boxkernel.gp.sites import Propagated, Sites
from boxkernel.gp.solving import Sizes, solve
from boxkernel.kernels import Kernel
from boxkernel.likelihoods import Observations, Softmax

DESIGN = FeatureLayout(np.array([0, 0, 0, 1, 2, 2]), np.array([0, 1, 1, 0, 0, 0], dtype=bool))


def radial(covariance, a, b):
    terms = covariance.terms
    return sum(t.amplitude * Kernel(t.kernel, 1.0)(t.embed(a), t.embed(b)) for t in terms)


def linear(covariance, a, b):
    inputs, scales = covariance.linear_inputs, covariance.linear
    return (a[:, inputs] * scales**2) @ b[:, inputs].T + 1


def problem(rows, groups=None):
    random = np.random.default_rng(0)
    F = random.normal(size=(rows, 6))
    targets = np.sin(F[:, :1]) + F[:, 3:4] + 0.1 * random.normal(size=(rows, 1))
    return F, Observations(targets, random.uniform(0.5, 2, rows), groups), random


def fitted(covariance, likelihood, F, sizes):
    def source(rows, kind):
        return F[rows].astype(kind)

    return solve(covariance, likelihood, source, np.arange(len(F)), sizes, np.random.default_rng(0))


@pytest.mark.parametrize(
    "terms",
    [
        (TermSpec("cauchy", "apart"),),
        (TermSpec("exponential", mixing=0.1),),
        (TermSpec("gaussian", "summed", 0.1), TermSpec("exponential", start=1.0, amplitude=-1.0)),
    ],
)
@pytest.mark.slow
def test_the_gradient_is_that_of_the_evidence(terms):
    groups = np.arange(30) // 3
    F, data, random = problem(30, groups)
    prior, centred = Prior(KernelSpec("test", terms), DESIGN), data.targets - data.mean

    def evidence(parameters):
        c = prior.covariance(parameters)
        K = radial(c, F, F) + linear(c, F, F) + np.diag(c.noise / data.weights)
        K += c.shared * (groups[:, None] == groups)
        misfit = np.vdot(centred, np.linalg.solve(K, centred))
        return (30 * np.log(misfit) + np.linalg.slogdet(K)[1]) / 2

    point = 0.3 * random.normal(size=prior.size)
    found = gradient(prior, prior.covariance(point), Sites(data), F, np.arange(30))
    steps = 1e-5 * np.eye(prior.size)
    expected = [(evidence(point + step) - evidence(point - step)) / 2e-5 for step in steps]
    assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("sizes", [Sizes(200, 0, 0), Sizes(50, 40, 12), Sizes(50, 40, 12, 10**5)])
@pytest.mark.parametrize(("noise", "tolerance"), [(0.1, 2e-3), (1e-4, 1e-6)])
@pytest.mark.slow
def test_scores_and_leave_one_out_match_a_dense_solve(sizes, noise, tolerance):
    F, data, random = problem(190)
    terms = tuple(Term(k, 0.7, np.arange(6), np.full(6, 0.4)) for k in ("cauchy", "exponential"))
    c = Covariance(terms, np.array([0, 3]), np.array([0.5, 0.3]), noise, 0.0)
    posterior, left_out = fitted(c, Sites(data), F, sizes)

    every = np.r_[F, random.normal(size=(20, 6))]
    cells, K = posterior.cuts.blocks_of(terms[0].embed(every)), radial(c, every, every)
    if sizes.rank:
        marks = posterior.landmarks
        own = K[np.ix_(marks, marks)] + 0.03 * noise * np.eye(sizes.rank)
        K = np.where(cells[:, None] == cells, K, K[:, marks] @ np.linalg.solve(own, K[marks]))
    K += linear(c, every, every)
    noisy, centred = K[:190, :190] + np.diag(noise / data.weights), data.targets - data.mean
    expected = K[190:, :190] @ np.linalg.solve(noisy, centred) + data.mean
    for row, cell, score in zip(every[190:, None], cells[190:], expected, strict=True):
        centres, coef = posterior.block(cell)
        found = radial(c, row, F[centres]) @ coef
        found += row @ posterior.linear[cell] + posterior.offsets[cell]
        assert_allclose(found[0], score, atol=tolerance)
    for i in (0, 77, 189):
        rest = np.delete(np.arange(190), i)
        without = K[i, rest] @ np.linalg.solve(noisy[np.ix_(rest, rest)], centred[rest])
        assert_allclose(left_out.scores[i], without + data.mean, atol=tolerance)


def test_the_softmax_fit_is_near_the_exact_posterior_of_a_logistic_slope():
    random = np.random.default_rng(0)
    x = np.r_[half := random.normal(size=40), -half]
    labels = np.r_[heads := random.random(40) < expit(2 * half), ~heads]
    data = Observations(np.eye(2)[labels.astype(int)], np.ones(80))
    flat = Term("cauchy", 1e-6, np.arange(1), np.ones(1))
    likelihood = Propagated(data, Softmax(data.targets.shape[1]))
    for _ in range(3):
        c = Covariance((flat,), np.arange(1), np.ones(1), 1.0, 0.0)
        posterior = fitted(c, likelihood, x[:, None], Sizes(100, 0, 0))[0]
    slopes = np.linspace(-8, 8, 2001)  # the difference of two scores has the prior variance 2
    chances = expit(np.outer(slopes, np.where(labels, x, -x))).prod(axis=1)
    exact = np.average(slopes, weights=chances * np.exp(-(slopes**2) / 4))
    assert np.diff(posterior.linear[0, 0])[0] == pytest.approx(exact, rel=0.05)


def test_the_inverse_factor_and_its_refusal():
    A = np.random.default_rng(0).normal(size=(250, 300))
    matrix = A @ A.T
    expected = np.linalg.inv(np.linalg.cholesky(matrix))
    invert_factor(matrix)
    assert_allclose(np.tril(matrix), expected, atol=1e-10)
    with pytest.raises(np.linalg.LinAlgError):
        invert_factor(-np.eye(3))


@pytest.mark.parametrize("count", [1, 2, 7])
def test_blocks_are_even_and_points_find_their_own(count):
    points = np.random.default_rng(0).normal(size=(700, 3))
    cuts, cells = divide(points, count, np.random.default_rng(0))
    assert_array_equal(np.sort(np.concatenate(cells)), np.arange(700))
    for number, rows in enumerate(cells):
        assert len(rows) == 700 // count
        assert_array_equal(cuts.blocks_of(points[rows]), number)
