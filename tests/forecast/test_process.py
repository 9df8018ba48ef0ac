"""The shared factor against a dense Gaussian process on each series' own values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

from boxkernel.forecast import correction
from boxkernel.forecast.mixture import LEVELS
from boxkernel.forecast.process import Process
from boxkernel.forecast.variograms import dimensions, parameters_of, variogram

PERIODS = (4.0, 12.0)


def kernels(count):
    points = np.random.default_rng(0).random((count, dimensions(PERIODS)))
    return [Process(own, PERIODS, 30) for own in parameters_of(points, PERIODS)]


def covariance(process, times):
    """Of y(t) - y(0)."""

    def gamma(lags):
        return variogram(process.parameters, PERIODS, np.abs(lags).astype(float))

    return gamma(times)[:, None] + gamma(times) - gamma(times[:, None] - times)


@pytest.mark.parametrize("count", [3, 17, 30])
@pytest.mark.parametrize("process", kernels(6))
def test_evidence_and_forecast_are_those_of_a_dense_solve(process, count):
    y, steps = np.random.default_rng(1).normal(size=31).cumsum(), np.arange(1, 7)
    changes = -np.diff(y)[None].astype(np.float32)
    whole = covariance(process, np.r_[-np.arange(1, count + 1), steps])
    past, cross, z = whole[:count, :count], whole[:count, count:], y[1 : count + 1] - y[0]
    counts = np.array([count])
    innovations, squares = process.innovations(changes, counts)
    assert squares[0] == pytest.approx(z @ np.linalg.solve(past, z), rel=1e-3)
    assert process.log_determinants[count] == pytest.approx(np.linalg.slogdet(past)[1], abs=1e-3)
    means, variances = process.predict(innovations, counts, steps)
    gains = np.linalg.solve(past, cross)
    left = whole[count:, count:] - cross.T @ gains
    assert_allclose(means[0], z @ gains, atol=5e-3)
    assert_allclose(variances[0], left.diagonal(), rtol=2e-2)
    root, sizes = process.correlation_root(count, 6), np.sqrt(left.diagonal())
    assert_allclose(root @ root.T, left / np.outer(sizes, sizes), atol=5e-3)


@pytest.mark.parametrize("process", kernels(3))
def test_a_bridge_gives_a_gap_its_expected_value(process):
    y, gaps = np.random.default_rng(1).normal(size=31).cumsum(), np.array([2, 3, 11])
    whole, known = covariance(process, -np.arange(31)), np.setdiff1d(np.arange(1, 31), gaps)
    expected = whole[gaps][:, known] @ np.linalg.solve(whole[known][:, known], y[known] - y[0])
    found = y[gaps] + process.bridge(-np.diff(y).astype(np.float32), 30, gaps)
    assert_allclose(found - y[0], expected, atol=5e-3)


def test_every_kernel_of_the_prior_is_definite():
    for process in kernels(300):
        assert np.isfinite(process.log_determinants).all()


def test_the_correction_comes_near_the_least_pinball_loss(monkeypatch):
    monkeypatch.setattr(correction, "_LANDMARKS", 0)
    monkeypatch.setattr(correction, "_RIDGE", 1e-3)
    random = np.random.default_rng(0)
    x = random.normal(size=(600, 2)).astype(np.float32)
    y = x[:, 0] + (2 + np.tanh(x[:, 1])) * random.normal(size=600) / 2
    errors = np.tile(y[:, None], len(LEVELS))
    fitted = correction.fit_correction(x, errors, np.ones(600), 600, random)
    for k in (2, 6, 10):
        level, left = LEVELS[k], y - fitted(x)[:, k]
        costs = np.r_[np.zeros(3), np.repeat([level, 1 - level], 600)]
        design = np.c_[x, np.ones(600), np.eye(600), -np.eye(600)]
        least = linprog(costs, A_eq=design, b_eq=y, bounds=[(None, None)] * 3 + [(0, None)] * 1200)
        assert np.maximum(level * left, (level - 1) * left).sum() < 1.01 * least.fun
