"""The likelihood of numbers: a target is its score plus normal noise."""

import numpy as np

from boxkernel.likelihoods.base import Likelihood, Slopes
from boxkernel.runtime.arrays import Floats


class Gaussian(Likelihood):
    """Least squares."""

    def mean(self, scores: Floats) -> Floats:
        return scores

    def constant(self, mean: Floats) -> Floats:
        return mean

    def loss(self, scores: Floats, targets: Floats) -> Floats:
        return (targets - scores)[:, 0] ** 2 / 2

    def slopes(self, scores: Floats, targets: Floats) -> Slopes:
        ones = np.ones(len(scores))
        return Slopes(targets - scores, ones, ones)

    def unit(self, targets: Floats) -> float:
        return float(np.std(targets)) or 1.0
