"""The link from a least squares machine's scores to logits."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from boxkernel.runtime.arrays import Floats

#: The least argument of the softplus. Below it, its logarithm would lose digits.
LOWEST = -16.0


@dataclass(frozen=True)
class Link:
    """logit = factor * log(softplus(sharpness * (1 + s) / 2)), for each class's score s.

    Least squares on labels of -1 and +1 makes (1 + s) / 2 estimate the class's probability, though
    it may stray below 0. A sharp link trusts that estimate, which suits noisy labels and rare
    classes. A blunt one is nearly linear in s, which suits classes that separate well.
    """

    sharpness: float
    factor: float

    @classmethod
    def unit(cls, sharpness: float) -> "Link":
        """The link under which the scores -1 and +1 stay 2 apart."""
        low, high = cls(sharpness, 1.0).mean(np.array([-1.0, 1.0]))
        return cls(sharpness, float(2 / (high - low)))

    def mean(self, scores: Floats) -> Floats:
        return self.factor * np.log(np.logaddexp(0, self._inside(scores)))

    def slope(self, scores: Floats) -> Floats:
        """The derivative of `mean`."""
        inside = self._inside(scores)
        return self.factor * self.sharpness / 2 * expit(inside) / np.logaddexp(0, inside)

    def _inside(self, scores: Floats) -> Floats:
        return np.maximum(self.sharpness / 2 * (1 + scores), LOWEST)
