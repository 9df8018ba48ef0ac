"""The members' weights, and the calibration of probabilities, from held-out scores.

Held-out errors are noisy, so the weights lie half way between those that minimise them and even
ones. Arrays of scores are members by cases by outputs.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import log_softmax, softmax

from boxkernel.runtime.arrays import Floats, Indices

_OFFSET_PRECISION = 0.3


class Weighing(NamedTuple):
    """The blend is intercept + sum of weights[m] * (factors[m] * scores[m] + shifts[m])."""

    weights: Floats
    factors: Floats
    shifts: Floats
    intercept: Floats


def weigh_numbers(scores: Floats, targets: Floats, weights: Floats) -> Weighing:
    """Even weights give way where a member is plainly worse, as on a table with no noise."""
    errors = scores - targets[:, None]
    errors /= np.abs(errors).max() or 1.0
    squares = errors[..., 0] ** 2 @ weights + 1e-300
    even = (squares.min() / squares) ** 4
    shares = (even / even.sum() + _least_error(errors, weights)) / 2
    return Weighing(shares, np.ones(len(shares)), np.zeros((len(shares), 1)), np.zeros(1))


def weigh_labels(
    scores: Floats, codes: Indices, weights: Floats, in_logits: list[bool]
) -> Weighing:
    """Each member is calibrated, their logits are averaged, and the average is calibrated again."""
    classes, truth = scores.shape[2], codes[:, None] == np.arange(scores.shape[2])
    # Laplace's rule: n correct rows support no more certainty than (n + 1) / (n + 2).
    doubt = 1 / (weights.sum() + 2)
    goal = weights[:, None] * ((1 - doubt) * truth + doubt / classes)
    # A class's share rises by a half where its logit, against the mean of two, rises by about 2.
    fits = [
        _calibrate(s, goal, 1.0 if plain else 3.0)
        for s, plain in zip(scores, in_logits, strict=True)
    ]
    factors, shifts = map(np.array, zip(*fits, strict=True))
    logits = factors[:, None, None] * scores + shifts[:, None]
    shares = (1 / len(scores) + _least_error(softmax(logits, axis=2) - truth, weights)) / 2
    factor, intercept = _calibrate(np.tensordot(shares, logits, 1), goal, 1.0)
    return Weighing(shares, factor * factors, factor * shifts, intercept)


def _least_error(errors: Floats, weights: Floats) -> Floats:
    """The weights, of at least 0 and summing to 1, under which the squared error is least."""
    rows = (errors * np.sqrt(weights)[:, None]).reshape(len(errors), -1)
    products = rows @ rows.T
    products = products / (products.diagonal().min() or 1.0)
    root = np.linalg.cholesky(products + 1e-9 * np.diag(1 + products.diagonal())).T
    # The quadratic is homogeneous, so a penalty on the sum changes only the solution's scale.
    shares = nnls(np.vstack([root, np.ones(len(root))]), np.r_[np.zeros(len(root)), 1.0])[0]
    return shares / shares.sum()


def _calibrate(scores: Floats, goal: Floats, usual: float) -> tuple[float, Floats]:
    """The factor and offsets of least log loss. A handful of rows leave the factor near `usual`."""
    mass = goal.sum(axis=1, keepdims=True)
    centre = mass[:, 0] @ scores / mass.sum()
    scores, start = scores - centre, np.log(goal.sum(axis=0) / mass.sum() + 1e-12)
    start -= start.mean()

    def loss(point: Floats) -> tuple[float, Floats]:
        factor, moved = usual * np.exp(point[0]), point[1:]
        logs = log_softmax(factor * scores + start + moved, axis=1)
        slope = mass * np.exp(logs) - goal
        value = (point[0] ** 2 + _OFFSET_PRECISION * moved @ moved) / 2 - np.vdot(goal, logs)
        by_offsets = slope.sum(axis=0) + _OFFSET_PRECISION * moved
        return value, np.r_[factor * np.vdot(slope, scores) + point[0], by_offsets]

    bounds = [(-5, 5), *[(None, None)] * len(start)]
    best = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=1e-8).x
    factor = usual * float(np.exp(best[0]))
    return factor, start + best[1:] - factor * centre
