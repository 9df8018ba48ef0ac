"""A log or root scale for a skewed target, on which effects that multiply come to add."""

from dataclasses import dataclass, replace

import numpy as np

from boxkernel.runtime.arrays import Floats

_SKEWED = 0.4


@dataclass(frozen=True)
class Warp:
    """A member's score s is fitted to log(y + shift), or to the square root of y.

    The mean of y is then ``factor * unwarped(s) + offset``. Past `top`, the largest score that the
    training targets have, it goes on along its tangent.
    """

    is_log: bool
    shift: float
    top: float
    factor: float = 1.0
    offset: float = 0.0

    @classmethod
    def for_target(cls, y: Floats) -> "Warp | None":
        """The scale on which y is most nearly symmetric, if y is a skewed amount."""
        if y.min() < 0 or len(np.unique(y[:1000])) < 5 or _skewness(y / y.max()) < _SKEWED:
            return None
        shift = 0.0 if y.min() > 0 else float(np.quantile(y[y > 0], 0.1))
        choices = (
            cls(True, shift, float(np.log(y.max() + shift))),
            cls(False, 0.0, float(np.sqrt(y.max()))),
        )
        return min(choices, key=lambda warp: abs(_skewness(warp(y) / (abs(warp.top) + 1))))

    def __call__(self, y: Floats) -> Floats:
        return np.log(y + self.shift) if self.is_log else np.sqrt(y)

    def mean(self, scores: Floats) -> Floats:
        inside = np.minimum(scores, self.top)
        values = np.exp(inside) if self.is_log else np.maximum(inside, 0) ** 2
        return self.factor * values + self.offset + self.slope(inside) * (scores - inside)

    def slope(self, scores: Floats) -> Floats:
        """The derivative of `mean`."""
        inside = np.minimum(scores, self.top)
        return self.factor * (np.exp(inside) if self.is_log else 2 * np.maximum(inside, 0))

    def calibrated(self, scores: Floats, y: Floats, weights: Floats) -> "Warp":
        """The Warp whose means add up to those of some held-out targets.

        Noise on the log scale multiplies the mean, and noise on the root scale adds to it.
        """
        found, wanted = (np.average(v, weights=weights) for v in (self.mean(scores), y))
        if self.is_log:
            return replace(self, factor=float((wanted + self.shift) / found), offset=-self.shift)
        return replace(self, offset=float(wanted - found))


def _skewness(values: Floats) -> float:
    centred = values - values.mean()
    return float(np.mean(centred**3) / (centred.std() ** 3 or 1.0))
