"""The likelihood of counts and costs: the score is the log of a rate.

A target is a count over its exposure, and its weight is that exposure.
"""

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.special import logsumexp

from boxkernel.likelihoods.base import Likelihood, Slopes
from boxkernel.runtime.arrays import Floats

#: The log of a rate stays within this, so that the rate is neither 0 nor infinite.
LOG_LIMIT = 200.0
_PRECISION = 4.0  # of the prior on a calibration's factor, about 1


class Poisson(Likelihood):
    """It assumes only that the variance is proportional to the mean, so it suits costs too."""

    def mean(self, scores: Floats) -> Floats:
        return np.exp(scores.clip(-LOG_LIMIT, LOG_LIMIT))

    def constant(self, mean: Floats) -> Floats:
        return np.log(mean + 1e-9)

    def loss(self, scores: Floats, targets: Floats) -> Floats:
        return (self.mean(scores) - targets * scores)[:, 0]

    def slopes(self, scores: Floats, targets: Floats) -> Slopes:
        rates = self.mean(scores)
        return Slopes(targets - rates, rates[:, 0], rates[:, 0])

    def variance(self, means: Floats) -> Floats:
        return means[:, 0]

    def calibration(self, scores: Floats, y: NDArray, weights: Floats) -> tuple[float, Floats]:
        """The offset makes the expected counts add up to the observed ones."""
        logs, total = scores[:, 0], weights @ y
        if not total:
            return 1.0, np.zeros(1)

        def offset(factor: float) -> float:
            return float(np.log(total) - logsumexp(factor * logs, b=weights))

        def loss(factor: float) -> float:
            prior = _PRECISION * (factor - 1) ** 2 / 2
            return prior - factor * (weights * y) @ logs - total * offset(factor)

        factor = float(scipy.optimize.minimize_scalar(loss, bounds=(0.05, 2), method="bounded").x)
        return factor, np.array([offset(factor)])
