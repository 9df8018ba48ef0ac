"""The likelihood of labels: a class is drawn from the softmax of the scores, which are logits."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax

from boxkernel.likelihoods.base import Likelihood, Slopes
from boxkernel.runtime.arrays import Floats, Indices, Mask
from boxkernel.runtime.compiler import compiled

_RANGE = 8  # of the log of a calibration's factor, either way
_PRIORS = 1.0, 0.3  # the precisions of that log, and of the offsets


@dataclass(frozen=True)
class Softmax(Likelihood):
    """A target is a place among that many `classes`, and is encoded as their indicators."""

    classes: int
    is_amount = False
    blur = np.pi / 4

    @property
    def outputs(self) -> int:
        return self.classes

    @property
    def basis(self) -> Floats:
        """Two classes need only one score s, for the logits -s and s."""
        return np.array([[-1.0, 1.0]]) if self.classes == 2 else np.eye(self.classes)

    def encoded(self, y: NDArray) -> Floats:
        return 1.0 * (y[:, None] == np.arange(self.classes))

    def mean(self, scores: Floats) -> Floats:
        return softmax(scores, axis=-1)

    def constant(self, mean: Floats) -> Floats:
        logs = np.log(mean + 1e-3)
        return logs - logs.mean()

    def loss(self, scores: Floats, targets: Floats) -> Floats:
        return -(targets * log_softmax(scores, axis=1)).sum(axis=1)

    def slopes(self, scores: Floats, targets: Floats) -> Slopes:
        return Slopes(*_slopes(scores, targets))

    def calibration(self, scores: Floats, y: NDArray, weights: Floats) -> tuple[float, Floats]:
        return calibrated(scores, soft_targets(y, weights, np.ones(self.classes, dtype=bool)))


@compiled
def _slopes(scores: Floats, targets: Floats) -> tuple[Floats, Floats, Floats]:
    descent, sharpest, trace = np.empty(scores.shape), np.zeros(len(scores)), np.zeros(len(scores))
    for i in range(len(scores)):
        if scores.shape[1] == 1:
            p = 1 / (1 + np.exp(-2 * scores[i, 0]))
            descent[i, 0] = 2 * (targets[i, 1] - p)
            sharpest[i] = trace[i] = 4 * p * (1 - p)
            continue
        top, total = scores[i].max(), 0.0
        for c in range(scores.shape[1]):
            descent[i, c] = np.exp(scores[i, c] - top)
            total += descent[i, c]
        for c in range(scores.shape[1]):
            p = descent[i, c] / total
            descent[i, c] = targets[i, c] - p
            sharpest[i] = max(sharpest[i], 2 * p * (1 - p))
            trace[i] += p * (1 - p)
        sharpest[i] = min(sharpest[i], trace[i])
    return descent, sharpest, trace


def calibrated(scores: Floats, targets: Floats) -> tuple[float, Floats]:
    """The factor and offsets of least log loss. A handful of rows leave the factor near 1."""
    mass = targets.sum(axis=1)
    centre = mass @ scores / mass.sum()
    shares = np.log(targets.sum(axis=0) / mass.sum() + 1e-12)
    factor, offsets = fit_softmax(scores - centre, targets, shares - shares.mean(), _PRIORS)
    return factor, offsets - factor * centre


def soft_targets(codes: Indices, weights: Floats, present: Mask) -> Floats:
    """Weighted targets, rows by present classes.

    By Laplace's rule, n rows support a certainty of (n + 1) / (n + 2) and no more.
    """
    doubt = 1 / (max(weights.sum(), len(weights)) + 2)
    truth = codes[:, None] == np.flatnonzero(present)
    return weights[:, None] * np.where(truth, 1 - doubt, doubt / max(present.sum() - 1, 1))


def fit_softmax(
    logits: Floats,
    targets: Floats,
    offsets: Floats | None = None,
    precisions: tuple[float, float] = (0.0, 0.0),
) -> tuple[float, Floats]:
    """The factor on the logits, and the offsets, that minimise the log loss.

    The search starts from a factor of 1 and the given `offsets`. If those are None, they stay 0.
    `precisions` are those of normal priors around that start, on the log factor and each offset.
    """
    classes, mass = logits.shape[1], targets.sum(axis=1, keepdims=True)
    start = np.r_[0.0, np.zeros(classes) if offsets is None else offsets]
    prior = np.repeat(precisions, [1, classes])

    def loss(point: Floats) -> tuple[float, Floats]:
        scaled, moved = np.exp(point[0]) * logits, point - start
        logs = log_softmax(scaled + point[1:], axis=1)
        residuals = mass * np.exp(logs) - targets
        value = prior @ moved**2 / 2 - np.vdot(targets, logs)
        gradient = np.r_[np.vdot(residuals, scaled), residuals.sum(axis=0)] + prior * moved
        return value / mass.sum(), gradient / mass.sum()

    each = (0.0, 0.0) if offsets is None else (None, None)
    best = scipy.optimize.minimize(
        loss, start, jac=True, bounds=[(-_RANGE, _RANGE), *[each] * classes], tol=1e-11
    )
    return float(np.exp(best.x[0])), best.x[1:]
